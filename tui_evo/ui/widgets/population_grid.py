"""A paged grid of animated thumbnails, one for each sampled individual."""

import math
from collections import deque
from itertools import islice

import numpy as np

from tui_evo.analysis.sampling import PopulationSample, SampledIndividual
from tui_evo.render.cells import (
    DOT_COLUMNS,
    DOT_ROWS,
    CellGrid,
    Spans,
    draw_border_labels,
    write_centered,
)
from tui_evo.render.scenes import TileGrid, render_thumbnail
from tui_evo.shapes import Ink, get_series_ink
from tui_evo.ui.widgets.base import Panel

_SLOW_FRAME_SECONDS = 0.1  # a longer frame overloaded the connection or the CPU
_MIN_TILES_PER_FRAME = 2.0
_RECOVERY_FACTOR = 1.08  # multiplies the tiles per frame after each frame that is on time


def draw_tile_cursor(cells: CellGrid, left: int, top: int, grid: TileGrid) -> None:
    """Draw brackets around the tile of `grid` whose top left cell is (`left`, `top`)."""
    for row, sides in enumerate(["╭╮", *["││"] * (grid.height - 2), "╰╯"], top):
        cells.write(left, row, sides[0], Ink.ACCENT)
        cells.write(left + grid.width, row, sides[1], Ink.ACCENT)


class PopulationGrid(Panel):
    """Replays a `PopulationSample` in tiles, with a cursor.

    When frames are slow, each repaints only some tiles, round-robin, to keep key latency low.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sample: PopulationSample | None = None
        self.time = 0.0
        self._cursor = 0
        self._grid = TileGrid(1, 1, 0, 0)
        self._layout_key = 0, 0, 0  # member count, width and height
        self._page = range(0)  # indices of the visible members
        self._dots = np.zeros((0, 0), np.uint8)
        self._captions = CellGrid(0, 0)
        self._paint_queue = deque[int]()  # the page's indices, least recently painted first
        self._tiles_per_frame = math.inf
        self._due_tile_count = 0

    @property
    def selected_member(self) -> SampledIndividual | None:
        """The individual under the cursor, or None before there is a sample."""
        return self.sample.members[self._cursor] if self.sample else None

    def show(self, sample: PopulationSample) -> None:
        """Replay `sample` from the start."""
        self.sample, self.time = sample, 0.0
        self._cursor = min(self._cursor, len(sample.members) - 1)

    def on_unmount(self) -> None:
        """Release the replays: an idle widget's last message can keep this one alive."""
        self.sample = None

    def advance(self, seconds: float) -> None:
        """Advance the replays by `seconds`, and adapt the tiles per frame to that frame time."""
        self.time += seconds
        if seconds and self._page:
            tile_count = min(self._tiles_per_frame, len(self._page))
            if seconds > _SLOW_FRAME_SECONDS:
                self._tiles_per_frame = max(
                    tile_count * 0.8 * _SLOW_FRAME_SECONDS / seconds, _MIN_TILES_PER_FRAME
                )
            else:
                self._tiles_per_frame = tile_count * _RECOVERY_FACTOR
            self._due_tile_count = int(self._tiles_per_frame)
        self.redraw()

    def move_cursor(self, dx: int, dy: int) -> None:
        """Move the cursor `dx` tiles right and `dy` tiles down."""
        self._move_by(dx + dy * self._grid.columns)

    def scroll_pages(self, page_count: int) -> None:
        """Move the cursor by `page_count` pages; backward if it is negative."""
        self._move_by(page_count * self._grid.tile_count)

    def _move_by(self, offset: int) -> None:
        if self.sample and self._cursor + offset > -self._grid.tile_count:
            self._cursor = min(max(self._cursor + offset, 0), len(self.sample.members) - 1)

    def format_title(self) -> Spans:
        """Return the selected individual's rank, score, structure or species, and child count."""
        member = self.selected_member
        assert self.sample and member
        encoding = self.sample.state.encoding
        details = [encoding.world.format_fitness(member.fitness)]
        if parts := encoding.describe_parts(member.genome):
            details.append(", ".join(parts))
        elif member.species is not None:
            details.append(f"species {member.species}")
        if (count := member.offspring_count) is not None:
            children = {0: "no child", 1: "1 child"}.get(count, f"{count:,} children")
            details.append(f"leaves {children}")
        spans = [(f" · {detail}", Ink.TEXT) for detail in details]
        return [(f"Rank {member.rank:,}", Ink.ACCENT), *spans]

    def draw(self, cells: CellGrid) -> None:
        if self.sample is None:
            write_centered(cells, cells.height // 2, "Recording the creatures…", Ink.MUTED)
            return
        members = self.sample.members
        self._update_layout(members, cells.width - 3, cells.height - 2)
        due_indices = list(islice(self._paint_queue, self._due_tile_count))
        self._paint_queue.rotate(-len(due_indices))
        self._due_tile_count = 0
        for index in {*due_indices, self._cursor}:
            self._paint_tile(self.sample, index)

        grid, captions = self._grid, self._captions
        left, top = (cells.width - 1 - captions.width) // 2, (cells.height - captions.height) // 2
        cells.draw_dots(left, top, self._dots)
        caption_rows = np.arange(grid.height - 1, captions.height, grid.height)
        area = top + caption_rows, slice(left, left + captions.width)
        cells.codes[area] = captions.codes[caption_rows]
        cells.inks[area] = captions.inks[caption_rows]
        column, row = grid.get_tile_origin(self._cursor - self._page.start)
        draw_tile_cursor(cells, left + column, top + row, grid)
        self._draw_labels(cells, members)

    def _update_layout(self, members: list[SampledIndividual], width: int, height: int) -> None:
        """Start a blank page if the size has changed or the cursor has left the current page."""
        if self._layout_key != (len(members), width, height):
            self._layout_key, self._page = (len(members), width, height), range(0)
            framing = members[0].replay.call_with_fallback(lambda replay: replay.get_framing(0))
            self._grid = TileGrid.fit(len(members), width, height, framing)
        if self._cursor in self._page:
            return
        grid = self._grid
        start = self._cursor - self._cursor % grid.tile_count
        self._page = range(start, min(start + grid.tile_count, len(members)))
        self._paint_queue = deque(self._page)
        self._due_tile_count = int(min(self._tiles_per_frame, grid.tile_count))
        width, height = grid.columns * grid.width, grid.rows * grid.height
        self._captions = CellGrid(width, height)
        self._dots = np.zeros((height * DOT_ROWS, width * DOT_COLUMNS), np.uint8)

    def _paint_tile(self, sample: PopulationSample, index: int) -> None:
        """Paint the image and caption of the member at `index` together, so that they match."""
        member, grid = sample.members[index], self._grid
        column, row = grid.get_tile_origin(index - self._page.start)
        tint = Ink.FLOCK if member.species is None else get_series_ink(member.species)
        is_childless = member.offspring_count == 0
        image = render_thumbnail(
            member.replay, self.time, grid.image_size, None if is_childless else tint
        )
        x, y = (column + 1) * DOT_COLUMNS, row * DOT_ROWS
        self._dots[y : y + image.shape[0], x : x + image.shape[1]] = image

        caption_width, caption_row = grid.width - 1, row + grid.height - 1
        mark = "×" if is_childless else "#"
        score = sample.state.world.format_fitness(member.fitness)
        caption = f"{mark}{member.rank} {score}"
        if len(caption) > caption_width:  # the border gives the rank too
            caption = f"× {score}" if is_childless else score
        ink = Ink.MUTED if is_childless else Ink.TEXT
        if member.species is not None:
            ink = tint
        self._captions.write(
            column + 1, caption_row, caption.center(caption_width)[:caption_width], ink
        )

    def _draw_labels(self, cells: CellGrid, members: list[SampledIndividual]) -> None:
        page_count = math.ceil(len(members) / self._grid.tile_count)
        page = f"page {self._page.start // self._grid.tile_count + 1} of {page_count}"
        draw_border_labels(
            cells, 0, self.format_title(), [(page, Ink.TEXT)] if page_count > 1 else []
        )
        legend = "× faded: leaves no child"
        if members[0].offspring_count is None:
            legend = "None fades: this strategy breeds from what it remembers"
        throttle_label = (
            [("tiles take turns", Ink.MUTED)] if self._tiles_per_frame < len(self._page) else []
        )
        failures = (member.replay.failure for member in (members[self._cursor], *members))
        if failure := next(filter(None, failures), ""):
            draw_border_labels(cells, cells.height - 1, [(failure, Ink.ACCENT)])
        else:
            truncation = members[self._cursor].replay.truncation
            right = throttle_label or [(truncation, Ink.MUTED)]
            draw_border_labels(cells, cells.height - 1, [(legend, Ink.MUTED)], right)
