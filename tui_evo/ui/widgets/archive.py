"""Views of a MAP-Elites archive: a heat map of scores, and a grid of evolved bodies."""

import math

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.evolution.state import RunState
from tui_evo.genomes.body import BodyEncoding
from tui_evo.render.cells import CellGrid, draw_border_labels
from tui_evo.render.scenes import TileGrid, render_body
from tui_evo.shapes import Ink
from tui_evo.strategies.base import GridArchive, HasGridArchive
from tui_evo.ui.widgets.base import Panel
from tui_evo.ui.widgets.population_grid import draw_tile_cursor

# From low to high. The shade gets denser too, so that the scale is legible without color.
_HEAT_SCALE = (
    ("░", Ink.FLOCK),
    ("▒", Ink.FLOCK),
    ("▒", Ink.ACCENT),
    ("▓", Ink.ACCENT),
    ("▓", Ink.STAR),
    ("█", Ink.STAR),
    ("█", Ink.PULL),
)
_HEAT_MAP_MARGIN, _GRID_MARGIN = 6, 5  # columns for the y-axis labels
_MIN_TILE_WIDTH, _MIN_TILE_HEIGHT = 11, 6  # cells in which a body is still recognizable


def find_nearest_in_direction(
    columns: IndexArray, rows: IndexArray, dx: int, dy: int
) -> int | None:
    """Return the index of the nearest offset in the direction (`dx`, `dy`), or None.

    `columns` and `rows` are offsets from the cursor, of shape (n,). `rows` increases upward and
    `dy` downward. Lateral distance counts three times as much as forward distance.
    """
    forward, lateral = columns * dx - rows * dy, abs(columns * dy + rows * dx)
    if not (forward > 0).any():
        return None
    return int(np.where(forward > 0, forward + 3 * lateral, np.inf).argmin())


class ArchiveHeatMap(Panel):
    """The best score in each niche, with a cursor that moves between occupied niches."""

    def __init__(self, state: RunState, strategy: HasGridArchive) -> None:
        super().__init__()
        self.state, self._strategy = state, strategy
        self._cursor_niche = int(self._archive.scores.argmax())

    @property
    def _archive(self) -> GridArchive:
        return self._strategy.get_archive(self.state.strategy_state)

    @property
    def selected_genome(self) -> FloatArray:
        """The best genome under the cursor."""
        return np.asarray(self._archive.genomes[self._cursor_niche])

    def format_summary(self) -> str:
        """Return the archive's coverage and a description of the selection."""
        grid_size, x_trait, y_trait, scores, _ = self._archive
        row, column = divmod(self._cursor_niche, grid_size)
        center = ", ".join(
            f"{trait.low + (trait.high - trait.low) * (index + 0.5) / grid_size:z.1f} {trait.name}"
            for trait, index in ((x_trait, column), (y_trait, row))
        )
        return f"{np.isfinite(scores).sum()} of {len(scores)} niches · {center}"

    def move_cursor(self, dx: int, dy: int) -> bool:
        """Move to the nearest occupied niche in a direction, and return whether there was one."""
        grid_size = self._archive.grid_size
        occupied = np.flatnonzero(np.isfinite(self._archive.scores))
        rows = occupied // grid_size - self._cursor_niche // grid_size
        columns = occupied % grid_size - self._cursor_niche % grid_size
        nearest = find_nearest_in_direction(columns, rows, dx, dy)
        if nearest is not None:
            self._cursor_niche = int(occupied[nearest])
        return nearest is not None

    def draw(self, cells: CellGrid) -> None:
        world = self.state.world
        grid_size, x_trait, y_trait, *_ = self._archive
        scores = {
            niche: world.to_display_score(score)
            for niche, score in enumerate(self._archive.scores.tolist())
            if score > -np.inf
        }
        low, high = min(scores.values(), default=0), max(scores.values(), default=0)
        niche_width = max((cells.width - _HEAT_MAP_MARGIN - 2) // grid_size, 1)
        inner_height = cells.height - 2
        height = inner_height if inner_height >= 2 * grid_size else grid_size
        top = 1 + (inner_height - height) // 2
        left = (
            _HEAT_MAP_MARGIN + (cells.width - _HEAT_MAP_MARGIN - 2 - niche_width * grid_size) // 2
        )
        for line in range(height):
            row = grid_size - 1 - line * grid_size // height
            for column, niche in enumerate(range(row * grid_size, (row + 1) * grid_size)):
                text, ink = "·".center(niche_width), Ink.FAINT
                if niche == self._cursor_niche:
                    text, ink = f"[{' ' * (niche_width - 2)}]", Ink.TITLE
                elif niche in scores:
                    fraction = (scores[niche] - low) / (high - low or 1)
                    shade, ink = _HEAT_SCALE[
                        min(int(fraction * len(_HEAT_SCALE)), len(_HEAT_SCALE) - 1)
                    ]
                    text = shade * niche_width
                cells.write(left + column * niche_width, top + line, text, ink)
        for fraction in (0, 0.25, 0.5, 0.75, 1):
            label = f"{y_trait.high - (y_trait.high - y_trait.low) * fraction:>4g}"
            cells.write(left - 5, top + min(int(fraction * height), height - 1), label, Ink.MUTED)
        legend = [(f"{low:z.0f} ", Ink.MUTED), *_HEAT_SCALE, (f" {high:z.0f}", Ink.MUTED)]
        draw_border_labels(cells, 0, [(f"↑ {y_trait.name}", Ink.TITLE)], legend)
        x_label = [
            (f"{x_trait.name} →", Ink.TITLE),
            (f" {x_trait.low:g} to {x_trait.high:g}", Ink.MUTED),
        ]
        draw_border_labels(cells, cells.height - 1, right=x_label)


class BodyArchiveGrid(ArchiveHeatMap):
    """A grid of tiles, each of which shows the best body in a block of niches."""

    def __init__(self, state: RunState, strategy: HasGridArchive, encoding: BodyEncoding) -> None:
        super().__init__(state, strategy)
        self.styles.width = "2fr"
        self._encoding = encoding
        self._grid = TileGrid(self._archive.grid_size, self._archive.grid_size, 0, 0)

    @property
    def selected_genome(self) -> FloatArray:
        niche = self._find_best_niches()[self._get_tile(self._cursor_niche)]
        return np.asarray(self._archive.genomes[niche])

    def _get_tile(self, niche: int) -> tuple[int, int]:
        """Return the column of the tile that contains `niche`, and its row from the bottom."""
        grid_size = self._archive.grid_size
        row, column = divmod(niche, grid_size)
        return column * self._grid.columns // grid_size, row * self._grid.rows // grid_size

    def _find_best_niches(self) -> dict[tuple[int, int], int]:
        """Return the best niche of each occupied tile."""
        scores = self._archive.scores
        worst_first = (niche for niche in scores.argsort().tolist() if scores[niche] > -np.inf)
        return {self._get_tile(niche): niche for niche in worst_first}

    def format_summary(self) -> str:
        scores, parts = self._archive.scores, self._encoding.describe_parts(self.selected_genome)
        coverage = f"{np.isfinite(scores).sum()} of {len(scores)} niches"
        return f"{coverage} · {', '.join(parts)} · {self.state.world.unit}"

    def move_cursor(self, dx: int, dy: int) -> bool:
        best_niches = self._find_best_niches()
        columns, rows = (np.array([*best_niches]) - self._get_tile(self._cursor_niche)).T
        nearest = find_nearest_in_direction(columns, rows, dx, dy)
        if nearest is not None:
            self._cursor_niche = [*best_niches.values()][nearest]
        return nearest is not None

    def draw(self, cells: CellGrid) -> None:
        grid_size, x_trait, y_trait, scores, genomes = self._archive
        width, height = cells.width - _GRID_MARGIN - 2, cells.height - 3
        # Limit the columns, so that each covers at least one whole link count.
        size_count = min(grid_size, int(x_trait.high - x_trait.low))
        columns = min(max(width // _MIN_TILE_WIDTH, 1), max(size_count // 2, 1))
        rows = min(max(height // _MIN_TILE_HEIGHT, 1), grid_size)
        grid = self._grid = TileGrid(columns, rows, width // columns, height // rows)
        if grid.height < 2 or grid.width < 2:
            return
        top = 1 + height % rows
        best_niches, best_niche = self._find_best_niches(), int(scores.argmax())

        def get_tile_origin(column: int, row: int) -> tuple[int, int]:
            return _GRID_MARGIN + column * grid.width, top + (rows - 1 - row) * grid.height

        for column, row in np.ndindex(columns, rows):
            left, line = get_tile_origin(column, row)
            if (niche := best_niches.get((column, row))) is None:
                cells.write(left + grid.width // 2, line + grid.height // 2, "·", Ink.FAINT)
                continue
            body = self._encoding.decode_body(genomes[niche])
            ink = Ink.STAR if niche == best_niche else Ink.FLOCK
            cells.draw_dots(left + 1, line, render_body(body, grid.image_size, ink))
            score = self.state.world.format_fitness(float(scores[niche]))
            caption = (f"★ {score}" if niche == best_niche else score).center(grid.width - 1)
            cells.write(left + 1, line + grid.height - 1, caption[: grid.width - 1], Ink.TEXT)

        draw_tile_cursor(cells, *get_tile_origin(*self._get_tile(self._cursor_niche)), grid)
        self._draw_axis_labels(cells, top)
        draw_border_labels(cells, 0, [(f"↑ {y_trait.name}", Ink.TITLE)], [("★ best", Ink.STAR)])
        draw_border_labels(cells, cells.height - 1, right=[(f"{x_trait.name} →", Ink.TITLE)])

    def _draw_axis_labels(self, cells: CellGrid, top: int) -> None:
        (grid_size, x_trait, y_trait, *_), grid = self._archive, self._grid

        def get_edge_fraction(tile: int, tile_count: int) -> float:
            """Return the fraction of a trait's range that lies below `tile`."""
            return math.ceil(tile * grid_size / tile_count) / grid_size

        for column in range(grid.columns):
            start, stop = (
                math.ceil(
                    x_trait.low
                    + (x_trait.high - x_trait.low) * get_edge_fraction(index, grid.columns)
                )
                for index in (column, column + 1)
            )
            label = f"{start}-{stop - 1}" if stop - start > 1 else str(start)
            left = _GRID_MARGIN + 1 + column * grid.width
            cells.write(left, cells.height - 2, f" {label} ".center(grid.width - 1, "─"), Ink.MUTED)
        for row in range(grid.rows):
            lower_bound = y_trait.low + (y_trait.high - y_trait.low) * get_edge_fraction(
                row, grid.rows
            )
            line = top + (grid.rows - row) * grid.height - 1
            cells.write(1, line, f"{lower_bound:4.1f}", Ink.MUTED)
