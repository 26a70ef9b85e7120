"""Projects world coordinates to pixels, and rasterizes shapes into images of ink values."""

from collections.abc import Iterable
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from tui_evo.shapes import Box, Disc, Framing, Line, Mesh, Shape
lazy from tui_evo.render.raster_kernel import draw_discs, draw_lines

_MAX_HEIGHT_WITHOUT_HEADROOM = 32  # pixels


class Camera(NamedTuple):
    """An orthographic view of the world, with y up, as an image with row 0 at the top."""

    left: float  # world coordinates of the lower left corner
    bottom: float
    scale: float  # pixels per world unit
    width: int  # of the image, in pixels
    height: int

    @classmethod
    def fit(cls, framing: Framing, width: int, height: int) -> Camera:
        """Return the closest camera that shows `framing` in `width` × `height` pixels."""
        if framing.is_centered:
            return cls._fit_centered(framing, width, height)
        headroom = min(max(height / _MAX_HEIGHT_WITHOUT_HEADROOM, 1), framing.headroom)
        scale = min(width / framing.width, height / (framing.height * headroom))
        left = framing.x - width / scale * framing.anchor
        bottom = max(framing.floor, framing.top - (height - 1) / scale)
        # Snap to whole pixels, so that static objects do not flicker as the camera moves.
        return cls(round(left * scale) / scale, round(bottom * scale) / scale, scale, width, height)

    @classmethod
    def _fit_centered(cls, framing: Framing, width: int, height: int) -> Camera:
        """Return a camera with the edges of `framing` on or within the outermost pixels."""
        x_span, y_span = max(width - 1, 1), max(height - 1, 1)
        scale = min(x_span / framing.width, y_span / framing.height)
        left = framing.x * scale - x_span * framing.anchor
        bottom = (framing.floor + framing.top) / 2 * scale - y_span / 2
        return cls(round(left) / scale, round(bottom) / scale, scale, width, height)

    @classmethod
    def fit_zoomed(
        cls, framing: Framing, width: int, height: int, factor: float, focus: tuple[float, float]
    ) -> Camera:
        """Return `fit` magnified by `factor`, keeping the world point `focus` in view.

        Unless `framing` is centered, its x stays in the same column, and a camera that zooms in
        rises as needed to bring `focus` down to the middle row.
        """
        if framing.is_centered:
            center = focus if factor > 1 else (framing.x, (framing.floor + framing.top) / 2)
            view = Framing.from_center(*center, framing.width / factor, framing.height / factor)
            return cls.fit(view, width, height)
        camera = cls.fit(framing, width, height)
        scale = camera.scale * factor
        left, bottom = framing.x - (framing.x - camera.left) / factor, camera.bottom
        if factor > 1:
            bottom = max(bottom, focus[1] - height / scale / 2)
        return cls(round(left * scale) / scale, round(bottom * scale) / scale, scale, width, height)

    @property
    def right(self) -> float:
        """The world x coordinate of the right edge."""
        return self.left + self.width / self.scale

    def project_point(self, x: float, y: float) -> tuple[int, int]:
        """Return the (column, row) of a world point, counted from the top left."""
        column, row_from_bottom = (x - self.left) * self.scale, (y - self.bottom) * self.scale
        return round(column), self.height - 1 - round(row_from_bottom)

    def project_points(self, points: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return `project_point` of each row of `points`; both have shape (n, 2)."""
        pixels = np.rint((points - (self.left, self.bottom)) * self.scale).astype(
            np.int64, order="C"
        )
        pixels[:, 1] = self.height - 1 - pixels[:, 1]
        return pixels


def rasterize_shapes(
    shapes: Iterable[Shape],
    camera: Camera,
    line_width: int = 1,
    *,
    solid: bool = False,
    background: Image.Image | None = None,
) -> Image.Image:
    """Return an image of the camera's size with `shapes`, higher inks over lower ones.

    Args:
        shapes: In world coordinates.
        camera: The view.
        line_width: In pixels.
        solid: Whether to draw dotted lines as solid, as very small images need.
        background: An image to draw into in place; by default a blank one.
    """
    image = background or Image.new("L", (camera.width, camera.height))
    draw, project = ImageDraw.Draw(image), camera.project_point
    for shape in sorted(shapes, key=attrgetter("ink")):  # `match` would take twice as long
        if isinstance(shape, Line):
            pixels = [project(x, y) for x, y in shape.points]
            if solid or not shape.dotted:
                draw.line(pixels, shape.ink, line_width)
            else:
                for start, end in pairwise(pixels):
                    _draw_dotted_line(draw, start, end, shape.ink, line_width)
        elif isinstance(shape, Disc):
            ink, x, y, radius = shape
            size, offset = _measure_disc(radius, camera)
            column, row = project(x - offset, y + offset)
            corners = column, row, column + size - 1, row + size - 1
            (draw.ellipse if size > 3 else draw.rectangle)(corners, ink)
        elif isinstance(shape, Box):
            corners = *project(shape.left, shape.top), *project(shape.right, shape.bottom)
            draw.rectangle(corners, shape.ink if shape.filled else None, shape.ink, line_width)
        else:
            draw.polygon([project(x, y) for x, y in shape.points], shape.ink)
    return image


def rasterize_mesh(image: Image.Image, mesh: Mesh, camera: Camera, line_width: int) -> Image.Image:
    """Return a copy of `image` with `mesh` drawn on it. `line_width` is in pixels."""
    inks, points = np.array(image), mesh.points.astype(float)
    size, offset = _measure_disc(mesh.radius, camera)
    draw_lines(inks, camera.project_points(points), mesh.links, mesh.link_inks, line_width)
    draw_discs(
        inks, camera.project_points(points + np.array([-offset, offset])), mesh.point_inks, size
    )
    return Image.fromarray(inks)


def _measure_disc(radius: float, camera: Camera) -> tuple[int, float]:
    """Return the diameter in pixels, and the world distance from center to first pixel."""
    size = max(round(2 * radius * camera.scale), 2)
    return size, (size - 1) / 2 / camera.scale


def _draw_dotted_line(
    draw: ImageDraw.ImageDraw,
    start: tuple[int, int],
    end: tuple[int, int],
    ink: int,
    line_width: int,
) -> None:
    (x, y), dx, dy = start, end[0] - start[0], end[1] - start[1]
    count = min(max(abs(dx), abs(dy), 2 * line_width) // (2 * line_width), 1000)
    pixels = [
        (round(x + dx * index / count), round(y + dy * index / count)) for index in range(count + 1)
    ]
    if line_width == 1:
        draw.point(pixels, ink)
    else:
        for center in pixels:
            draw.circle(center, line_width / 2, ink)
