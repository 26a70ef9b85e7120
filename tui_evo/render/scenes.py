"""Rasterizes replays for the terminal: layers, trails, behavior histograms and thumbnails."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray
from tui_evo.bodies.body import Body
from tui_evo.render.cells import DOT_COLUMNS, DOT_ROWS
from tui_evo.render.rasterizer import Camera, rasterize_shapes
from tui_evo.shapes import Box, Disc, Framing, Ink, Line, Shape
from tui_evo.worlds.replay import Replay

_DENSE_BIN_FACTOR = 8  # a bin is dense at this multiple of the mean nonzero count
HISTOGRAM_LEGEND = (Ink.PUSH, "• one ended here"), (Ink.PULL, "• many did")

_MIN_MASS_DIAMETER = 1.75  # pixels; a smaller mass would only hide the links that meet in it
_MAX_TINY_MASSES = 6
_TRAIL_RATE, _TRAIL_LENGTH = 12, 12  # points per second; points in total

_MIN_TILE_WIDTH, _MIN_TILE_HEIGHT = 13, 6  # cells; a smaller tile is illegible
_SCENERY_INKS = [Ink.FAINT, Ink.GROUND, Ink.OBSTACLE]


class BehaviorHistogram(NamedTuple):
    """A 2-D histogram of the positions at which individuals ended their trials."""

    counts: FloatArray  # (bins, bins), bottom row first
    area: tuple[float, float, float, float]  # left, bottom, right, top, in world units

    def draw_behind(self, image: NDArray[np.uint8], camera: Camera) -> NDArray[np.uint8]:
        """Return `image` with the histogram drawn in the terminal cells that it leaves empty."""
        left, bottom, right, top = self.area
        bin_rows, bin_columns = self.counts.nonzero()
        counts, bin_count = self.counts[bin_rows, bin_columns], len(self.counts)
        x = left + (bin_columns + 0.5) / bin_count * (right - left)
        y = bottom + (bin_rows + 0.5) / bin_count * (top - bottom)
        columns, rows = camera.project_points(np.column_stack([x, y])).T
        is_visible = (
            (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
        )
        inks = np.where(
            counts * len(counts) >= _DENSE_BIN_FACTOR * counts.sum(), Ink.PULL, Ink.PUSH
        )
        histogram = np.zeros_like(image)
        pixels = rows[is_visible], columns[is_visible]
        np.maximum.at(histogram, pixels, inks[is_visible].astype(np.uint8))
        return _fill_empty_cells(image, histogram)


def remove_tiny_masses(shapes: Sequence[Shape], camera: Camera) -> Sequence[Shape]:
    """Return `shapes` without the masses that are too small to draw, if there are many."""
    min_radius = _MIN_MASS_DIAMETER / camera.scale / 2

    def is_tiny_mass(shape: Shape) -> bool:
        is_mass = shape.ink in (Ink.MASS, Ink.CONTACT)
        return is_mass and isinstance(shape, Disc) and shape.radius < min_radius

    retained = [shape for shape in shapes if not is_tiny_mass(shape)]
    return retained if len(shapes) - len(retained) > _MAX_TINY_MASSES else shapes


def create_trail(replay: Replay, time: float, ink: Ink) -> list[Line]:
    """Return the individual's positions at regular times before `time`, as single points."""
    if not replay.is_moving:
        return []
    end_index = math.floor(time * _TRAIL_RATE)
    indices = range(max(end_index - _TRAIL_LENGTH, 0), end_index)
    positions = (replay.get_position(index / _TRAIL_RATE) for index in indices)
    return [Line(ink, [position, position]) for position in positions]


def get_label_position(replay: Replay, time: float, camera: Camera) -> tuple[float, float]:
    """Return the world point one text row above the individual, where a label hides nothing."""
    x, y = replay.get_position(time)
    # The ink excludes sensor rays.
    tops = [_get_top(shape) for shape in replay.draw_individual(time) if shape.ink is Ink.STAR]
    return x, max([y, *tops]) + DOT_ROWS / camera.scale


def _get_top(shape: Shape) -> float:
    if isinstance(shape, Disc):
        return shape.y + shape.radius
    return shape.top if isinstance(shape, Box) else max(y for _, y in shape.points)


def create_ghost(replay: Replay, time: float, ink: Ink = Ink.FAINT) -> list[Shape]:
    """Return the individual's shapes at `time`, all in one `ink`."""
    return [shape._replace(ink=ink) for shape in replay.draw_individual(min(time, replay.seconds))]


def rasterize_layers(
    front: Sequence[Shape], back: Sequence[Shape], camera: Camera
) -> NDArray[np.uint8]:
    """Return a (height, width) image of `front` over `back`."""
    image = np.asarray(rasterize_shapes(front, camera))
    return _fill_empty_cells(image, np.asarray(rasterize_shapes(back, camera))) if back else image


def _fill_empty_cells(front: NDArray[np.uint8], back: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return `front` with `back` in the terminal cells that it leaves empty; a cell has one ink."""
    rows = front.reshape(-1, DOT_ROWS, front.shape[1]).max(axis=1)
    is_occupied = (rows[:, ::DOT_COLUMNS] | rows[:, 1::DOT_COLUMNS]) > 0
    return np.where(is_occupied.repeat(DOT_COLUMNS, axis=1).repeat(DOT_ROWS, axis=0), front, back)


class TileGrid(NamedTuple):
    """A page of tiles. Each has a gutter on its left and a caption below."""

    columns: int
    rows: int
    width: int  # of a tile, in cells
    height: int

    @classmethod
    def fit(cls, count: int, width: int, height: int, framing: Framing) -> TileGrid:
        """Return the grid for `count` tiles in `width` × `height` cells.

        It has the fewest pages and, among those, shows `framing` at the largest scale.
        """
        max_columns, max_rows = max(width // _MIN_TILE_WIDTH, 1), max(height // _MIN_TILE_HEIGHT, 1)
        tiles_per_page = math.ceil(count / math.ceil(count / (max_columns * max_rows)))
        grids = [
            cls(columns, rows, width // columns, height // rows)
            for columns in range(1, max_columns + 1)
            if (rows := math.ceil(tiles_per_page / columns)) <= max_rows
        ]
        return max(grids, key=lambda grid: Camera.fit(framing, *grid.image_size).scale)

    @property
    def tile_count(self) -> int:
        """The number of tiles on a page."""
        return self.columns * self.rows

    @property
    def image_size(self) -> tuple[int, int]:
        """The (width, height) of a tile's image, in pixels."""
        return (self.width - 1) * DOT_COLUMNS, (self.height - 1) * DOT_ROWS

    def get_tile_origin(self, tile_index: int) -> tuple[int, int]:
        """Return the (column, row) of a tile's top left cell."""
        row, column = divmod(tile_index, self.columns)
        return column * self.width, row * self.height


def render_thumbnail(
    replay: Replay, time: float, size: tuple[int, int], tint: Ink | None
) -> NDArray[np.uint8]:
    """Return a small image of `replay`, looping, at `time`. `size` is (width, height).

    The individual is drawn in the one ink `tint`, which is most legible at this size. With `tint`
    None, the whole image is faded.
    """
    time = time % replay.seconds if replay.seconds else 0.0
    return replay.call_with_fallback(lambda shown: _rasterize_thumbnail(shown, time, size, tint))


def _rasterize_thumbnail(
    replay: Replay, time: float, size: tuple[int, int], tint: Ink | None
) -> NDArray[np.uint8]:
    replay = replay.resize(size[0] // DOT_COLUMNS, size[1] // DOT_ROWS)
    camera = Camera.fit(replay.get_framing(time), *size)
    pixels = rasterize_shapes(
        remove_tiny_masses(_get_thumbnail_shapes(replay, time, camera), camera), camera, solid=True
    ).tobytes()
    if replay.is_moving or tint is None:  # a scene that fills the tile keeps its own inks
        pixels = pixels.translate(_create_tint_table(tint))
    return np.frombuffer(pixels, np.uint8).reshape(camera.height, camera.width)


def render_body(body: Body, size: tuple[int, int], ink: Ink) -> NDArray[np.uint8]:
    """Return an image of the links of `body` at rest, with a margin of one pixel.

    `size` is (width, height), in pixels.
    """
    masses = np.array(body.masses)
    center = (masses.min(axis=0) + masses.max(axis=0)) / 2
    extent = np.maximum(np.ptp(masses, axis=0), 1e-6) * size / np.maximum(np.array(size) - 3, 1)
    camera = Camera.fit(Framing.from_center(*center.tolist(), *extent.tolist()), *size)
    links = [Line(ink, [body.masses[a], body.masses[b]]) for a, b in body.links]
    return np.asarray(rasterize_shapes(links, camera, solid=True))


def _get_thumbnail_shapes(replay: Replay, time: float, camera: Camera) -> Sequence[Shape]:
    """Return the scene's shapes. A course that is wholly in view is faint, for contrast."""
    if not (replay.is_moving and replay.get_framing(time).is_centered):
        return replay.draw_scene(time, camera.left, camera.right).shapes
    scenery = replay.draw_scenery(time, camera.left, camera.right).shapes
    individual = (shape._replace(ink=Ink.STAR) for shape in replay.draw_individual(time))
    return [*(shape._replace(ink=Ink.FAINT) for shape in scenery), *individual]


@cache
def _create_tint_table(tint: Ink | None) -> bytes:
    """Return a `bytes.translate` table that maps the individual's inks to `tint`."""
    inks = bytearray([Ink.BONE if tint is None else tint] * 256)
    inks[Ink.PAPER] = Ink.PAPER
    for ink in _SCENERY_INKS:
        inks[ink] = Ink.FAINT if tint is None else ink
    return bytes(inks)
