"""Kernels that rasterize thousands of lines and discs. A higher ink covers a lower one."""

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import IndexArray
from tui_evo.jit.decorators import inline, kernel

InkArray = NDArray[np.uint8]


@kernel
def draw_lines(
    image: InkArray, points: IndexArray, links: IndexArray, inks: InkArray, thickness: int
) -> None:
    """Draw a line for each link, clipped to `image`.

    Args:
        image: Shape (rows, columns).
        points: Shape (points, 2), a column and a row.
        links: Shape (lines, 2), indices into `points`.
        inks: Shape (lines,).
        thickness: The lines' width in pixels.
    """
    for line in range(len(links)):
        a, b = links[line, 0], links[line, 1]
        is_steep = abs(points[b, 1] - points[a, 1]) > abs(points[b, 0] - points[a, 0])
        major_axis, minor_axis = (1, 0) if is_steep else (0, 1)
        if points[a, major_axis] > points[b, major_axis]:
            a, b = b, a
        start, stop = points[a, major_axis], points[b, major_axis]
        slope = (points[b, minor_axis] - points[a, minor_axis]) / max(stop - start, 1)
        width = int(thickness * np.sqrt(1 + slope * slope) + 0.5)
        # The axes of `image` are in the opposite order to those of `points`.
        for major in range(max(start, 0), min(stop + 1, image.shape[minor_axis])):
            edge = int(np.floor(points[a, minor_axis] + slope * (major - start) - width / 2 + 1))
            for minor in range(edge, edge + width):
                column, row = minor if is_steep else major, major if is_steep else minor
                _draw_pixel(image, column, row, inks[line])


@kernel
def draw_discs(image: InkArray, corners: IndexArray, inks: InkArray, diameter: int) -> None:
    """Draw discs of `diameter` pixels. `corners` (discs, 2) has their top left column and row."""
    center = (diameter - 1) / 2
    for disc in range(len(corners)):
        for row in range(diameter):
            for column in range(diameter):
                x, y = column - center, row - center
                if 4 * (x * x + y * y) <= diameter * diameter:
                    left, top = corners[disc, 0], corners[disc, 1]
                    _draw_pixel(image, left + column, top + row, inks[disc])


@inline
def _draw_pixel(image: InkArray, column: int, row: int, ink: np.uint8) -> None:
    if 0 <= row < image.shape[0] and 0 <= column < image.shape[1]:
        image[row, column] = ink if ink > image[row, column] else image[row, column]
