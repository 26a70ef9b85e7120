"""Draws charts of evolution in terminal cells: lineages, diversity, scores and genes."""

import math
from collections.abc import Sequence

import numpy as np

from tui_evo.analysis.explanations.figures import (
    GeneChart,
    GeneRow,
    Legend,
    Role,
    ScoreBars,
    SpeciesChart,
)
from tui_evo.arrays import FloatArray
from tui_evo.evolution.lineage import DiversitySample
from tui_evo.render.cells import (
    DOT_COLUMNS,
    DOT_ROWS,
    CellGrid,
    draw_axis_labels,
    draw_border_labels,
    draw_playhead,
)
from tui_evo.render.rasterizer import Camera, rasterize_shapes
from tui_evo.shapes import Ink, Line, get_series_ink
from tui_evo.worlds.base import World

_SHADES = "▒█▓"  # distinguishes adjacent groups without color
_AXIS_MARGIN = 6
# Pairs of the minimum number of columns per decade, and the leading digits of the ticks.
_TICK_MANTISSAS = (30, (1, 2, 5)), (16, (1, 3)), (0, (1,))

ROLE_STYLES = {  # a letter and an ink, so that no role depends on color alone
    Role.FADED: ("×", Ink.FAINT),
    Role.PLAIN: (" ", Ink.BONE),
    Role.ENTRANT: ("o", Ink.MASS),
    Role.ELITE: ("E", Ink.CONTACT),
    Role.PARENT_A: ("A", Ink.PUSH),
    Role.PARENT_B: ("B", Ink.PULL),
    Role.MUTATED: ("*", Ink.STAR),
    Role.CHILD: ("C", Ink.ACCENT),
    Role.NEW: ("+", Ink.CONTACT),
    Role.MATCHING: ("=", Ink.TEXT),
    Role.DISJOINT: ("d", Ink.STAR),
    Role.EXCESS: ("e", Ink.CONTACT),
}
_BAR_GLYPHS = " ▁▂▃▄▅▆▇█"
_MAX_BAR_WIDTH, _MAX_GENE_ROW_HEIGHT = 6, 3  # in cells


class _LogGenerationAxis:
    """A logarithmic axis of generations, since most families die out in the first few."""

    def __init__(
        self, cells: CellGrid, samples: Sequence[DiversitySample], first_generation: int
    ) -> None:
        self._first_generation, self.width = first_generation, cells.width - _AXIS_MARGIN - 2
        self._log_ages = np.log([sample.generation - first_generation + 1 for sample in samples])
        self._max_log_age = max(float(self._log_ages[-1]), math.log(10))

    def to_column(self, generation: int) -> int:
        """Return the grid column of `generation`, clamped to the axis."""
        fraction = math.log(max(generation - self._first_generation + 1, 1)) / self._max_log_age
        return _AXIS_MARGIN + round(min(fraction, 1) * (self.width - 1))

    def interpolate(self, values: Sequence[float] | np.ndarray, point_count: int) -> np.ndarray:
        """Resample `values`, one per sample, at `point_count` points across the axis.

        Points after the last sample are omitted.
        """
        ages = np.linspace(0, self._max_log_age, point_count)
        return np.asarray(
            np.interp(ages[ages <= self._log_ages[-1] + 1e-9], self._log_ages, values)
        )

    def draw_labels(self, cells: CellGrid, top_label: str, bottom_label: str) -> None:
        """Write the labels of the y axis into `cells`, and the ticks into its bottom border."""
        cells.write(1, 1, top_label, Ink.MUTED)
        cells.write(1, cells.height - 2, bottom_label, Ink.MUTED)
        decades = self._max_log_age / math.log(10) + 1e-9
        mantissas = next(
            mantissas
            for min_columns, mantissas in _TICK_MANTISSAS
            if self.width / decades >= min_columns
        )
        ages = [mantissa * 10**power for power in range(int(decades) + 1) for mantissa in mantissas]
        generations = [
            self._first_generation - 1 + age for age in ages if math.log10(age) <= decades
        ]
        draw_axis_labels(
            cells, [(self.to_column(tick), f"{tick:,}") for tick in generations], cells.width - 1
        )


def draw_families(
    cells: CellGrid,
    samples: Sequence[DiversitySample],
    first_generation: int,
    marked_generation: int,
    species: bool = False,
) -> None:
    """Draw each family's fraction of the population by generation, as a stacked area chart.

    The stacking order is fixed; the remainder at the top is the smallest groups. With `species`,
    the groups are species, in the same colors as their individuals elsewhere.
    """
    rows = cells.height - 2
    axis = _LogGenerationAxis(cells, samples, first_generation)
    groups = np.unique(np.concatenate([sample.groups for sample in samples]))
    if not len(groups):
        return
    fractions = np.zeros((len(groups), len(samples)))
    for column, sample in enumerate(samples):
        fractions[groups.searchsorted(sample.groups), column] = sample.fractions
    size_ranks = fractions.sum(axis=1).argsort(kind="stable")[::-1].argsort()  # 0 is largest
    tops = np.array([axis.interpolate(row, axis.width) for row in fractions.cumsum(axis=0)])
    for row in range(rows):
        group_indices = (tops < (rows - row - 0.5) / rows).sum(axis=0).tolist()
        for column, group_index in enumerate(group_indices):
            if group_index == len(groups):
                cells.write(_AXIS_MARGIN + column, 1 + row, "░", Ink.FAINT)
            else:
                style_index = int(groups[group_index] if species else size_ranks[group_index])
                cells.write(
                    _AXIS_MARGIN + column,
                    1 + row,
                    _SHADES[style_index % 3],
                    get_series_ink(style_index),
                )
    axis.draw_labels(cells, "100%", "  0%")
    if marked_generation >= first_generation:
        cells.write(axis.to_column(marked_generation), 1, "▼", Ink.TITLE)


def draw_diversity(
    cells: CellGrid,
    samples: Sequence[DiversitySample],
    first_generation: int,
    marked_generation: int,
) -> None:
    """Plot the diversity of `samples` by generation, with a line at `marked_generation`."""
    axis = _LogGenerationAxis(cells, samples, first_generation)
    width, height = axis.width * DOT_COLUMNS, (cells.height - 2) * DOT_ROWS
    values = axis.interpolate([sample.diversity for sample in samples], width)
    heights = values / max(values.max(), 1e-9) * (height - 1)
    curve = Line(Ink.TEXT, [(0, heights[0]), *enumerate(heights.tolist())])
    cells.draw_dots(
        _AXIS_MARGIN, 1, np.asarray(rasterize_shapes([curve], Camera(0, 0, 1, width, height)))
    )
    axis.draw_labels(cells, f"{values.max():4.2f}"[:4], "   0")
    if marked_generation >= first_generation:
        draw_playhead(cells, axis.to_column(marked_generation))


def draw_bars(cells: CellGrid, bars: ScoreBars, world: World) -> None:
    """Draw a bar for each score of `bars`, formatted as `world` does.

    If the bars do not fit, a ranking is binned, and groups are paged to the highest role.
    """
    scores, roles, group_size, note = bars.scores, bars.roles, bars.group_size, ""
    finite = scores[np.isfinite(scores)]
    low, high = (finite.min(), finite.max()) if len(finite) else (np.nan, np.nan)
    axis_labels = world.format_fitness(high), world.format_fitness(low)
    left = 3 + max(map(len, axis_labels))
    available_width, rows = cells.width - left - 2, cells.height - 3
    gap = 1 if group_size > 1 else 0
    if gap and len(scores) // group_size > (page_size := available_width // (group_size + gap)):
        first_group = int(roles.argmax()) // group_size // page_size * page_size
        group_count = len(scores) // group_size
        page = slice(first_group * group_size, (first_group + page_size) * group_size)
        scores, roles = scores[page], roles[page]
        last_group = first_group + len(scores) // group_size
        note = f" · {first_group + 1:,} to {last_group:,} of {group_count:,}"
    elif len(scores) > available_width:
        starts = np.arange(0, len(scores), bin_size := -(-len(scores) // available_width))
        top_roles = np.maximum.reduceat(roles, starts)
        scores, roles = scores[starts], np.where(top_roles > Role.PLAIN, top_roles, roles[starts])
        note = f" · a bar is the best of {bin_size:,}"
    pitch = min((available_width - gap * (len(scores) // group_size)) / len(scores), _MAX_BAR_WIDTH)
    if gap or pitch > 2:
        pitch = int(pitch)  # visible gaps need even spacing
    min_score = world.to_display_score(low)
    score_range = world.to_display_score(high) - min_score
    for index, (score, role) in enumerate(zip(scores.tolist(), roles.tolist(), strict=True)):
        column = left + int(index * pitch) + gap * (index // group_size)
        letter, ink = ROLE_STYLES[role]
        width = int((index + 1) * pitch) - int(index * pitch) - (1 if pitch >= 2 and not gap else 0)
        if np.isfinite(score):
            fraction = (
                (world.to_display_score(score) - min_score) / score_range if score_range else 0.5
            )
            _draw_bar(cells, column, rows, rows, fraction, ink, width)
        cells.write(column + (width - 1) // 2, rows + 1, letter, ink)
    for row, text in zip((1, rows), axis_labels, strict=True):
        cells.write(left - 1 - len(text), row, text, Ink.MUTED)
    title = [(bars.title, Ink.TITLE), (note, Ink.TEXT), (f" · {world.unit}", Ink.MUTED)]
    draw_border_labels(cells, 0, title)
    _draw_legend(cells, bars.legend)


def draw_species_allocation(cells: CellGrid, chart: SpeciesChart, world: World) -> None:
    """Draw a row for each species, with its best score and its member and offspring counts."""
    available_height = cells.height - 3
    selected_index = [entry.species for entry in chart.rows].index(chart.selected_species)
    rows = chart.rows[max(selected_index + 1 - available_height, 0) :][:available_height]
    pitch = min(available_height // len(rows), 2)
    max_count = max(max(entry.member_count, entry.offspring_count) for entry in rows)
    labels = [f"species {entry.species}" for entry in rows]
    score_end = 14 + max(map(len, labels))
    column_width = (cells.width - score_end - 4) // 2
    columns = score_end + 3, score_end + 3 + column_width
    cells.write(score_end - 4, 1, "best", Ink.MUTED)
    for column, heading in zip(columns, ("members", "children"), strict=True):
        cells.write(column, 1, heading, Ink.MUTED)
    for index, (entry, label) in enumerate(zip(rows, labels, strict=True)):
        row, ink = 2 + pitch * index, get_series_ink(entry.species)
        best = world.format_fitness(
            entry.best_fitness if np.isfinite(entry.best_fitness) else np.nan
        )
        cells.write(
            2, row, ("▸ " if entry.species == chart.selected_species else "  ") + label, ink
        )
        cells.write(score_end - len(best), row, best, Ink.TEXT)
        for column, count in zip(columns, (entry.member_count, entry.offspring_count), strict=True):
            bar = "▇" * -(-count * (column_width - 8) // max_count)
            cells.write(column, row, f"{bar} {count:,}" if count else "none: it ends", ink)
    draw_border_labels(cells, 0, [(chart.title, Ink.TITLE), (f" · {world.unit}", Ink.MUTED)])
    draw_border_labels(cells, cells.height - 1, [("▸ this child's", Ink.TEXT)])


def draw_genes(cells: CellGrid, chart: GeneChart) -> None:
    """Draw each row of `chart` as a bar per gene, wrapped into bands.

    Genes that do not fit are omitted.
    """
    gene_rows, gene_count = chart.rows, len(chart.rows[0].genes)
    if not gene_count:
        draw_border_labels(cells, 0, [(chart.title, Ink.TITLE), (" · none", Ink.TEXT)])
        return
    left = 3 + max(len(gene_row.label) for gene_row in gene_rows)
    available_width, rows = cells.width - left - 2, cells.height - 2
    text_rows = (
        1
        + sum(gene_row.has_role_letters for gene_row in gene_rows)
        + (chart.column_roles is not None)
    )
    band_count = max(
        min(-(-gene_count // available_width), rows // (len(gene_rows) + text_rows)), 1
    )
    bar_height = min(
        max((rows // band_count - text_rows) // len(gene_rows), 1), _MAX_GENE_ROW_HEIGHT
    )
    visible_count = min(gene_count, band_count * available_width)
    genes_per_band = -(-visible_count // band_count)
    width = min(available_width // genes_per_band, _MAX_BAR_WIDTH)
    name_width = 1 + max(map(len, chart.column_names), default=0)
    shared_magnitude = max(
        _get_max_magnitude(gene_row.genes) for gene_row in gene_rows if not gene_row.has_own_scale
    )
    row = 1 + max(rows - band_count * (bar_height * len(gene_rows) + text_rows), 0) // 2
    for start in range(0, visible_count, genes_per_band):
        band = range(start, min(start + genes_per_band, visible_count))
        labeled_genes = band[:-3:10]
        if chart.labels_all_columns:
            labeled_genes = band[
                : (available_width - name_width + 2) // width + 1 : -(-name_width // width)
            ]
        for gene in labeled_genes or band[:1]:
            name = chart.column_names[gene] if chart.column_names else f"{gene + 1:,}"
            cells.write(left + (gene - start) * width, row, name, Ink.MUTED)
        for gene_row in gene_rows:
            row += bar_height
            cells.write(2, row, gene_row.label, Ink.TEXT)
            max_magnitude = (
                _get_max_magnitude(gene_row.genes) if gene_row.has_own_scale else shared_magnitude
            )
            _draw_gene_row(cells, gene_row, band, (left, row), (width, bar_height), max_magnitude)
            row += 1 if gene_row.has_role_letters else 0
        if chart.column_roles is not None:
            row += 1
            for index, gene in enumerate(band):
                cells.write(
                    left + index * width + (width - 1) // 2,
                    row,
                    *ROLE_STYLES[chart.column_roles[gene]],
                )
        row += 1
    extent = (
        f" · all {gene_count:,}"
        if visible_count == gene_count
        else f" · the first {visible_count:,} of {gene_count:,}"
    )
    hint = " · taller is a larger number"
    hint += "".join(
        f" · {gene_row.label} has its own scale" for gene_row in gene_rows if gene_row.has_own_scale
    )
    draw_border_labels(cells, 0, [(chart.title, Ink.TITLE), (extent, Ink.TEXT), (hint, Ink.MUTED)])
    _draw_legend(cells, chart.legend)


def _get_max_magnitude(genes: FloatArray) -> float:
    return float(np.abs(np.nan_to_num(genes)).max()) or 1.0


def _draw_gene_row(
    cells: CellGrid,
    gene_row: GeneRow,
    band: range,
    origin: tuple[int, int],
    bar_size: tuple[int, int],
    max_magnitude: float,
) -> None:
    """Draw the genes in `band` from the bottom left cell `origin`; 0 is half the bar height."""
    (left, bottom), (width, bar_height) = origin, bar_size
    roles = np.broadcast_to(gene_row.roles, gene_row.genes.shape)
    for index, gene in enumerate(band):
        column, (letter, ink) = left + index * width, ROLE_STYLES[roles[gene]]
        if not np.isnan(value := gene_row.genes[gene]):
            _draw_bar(
                cells, column, bottom, bar_height, (value / max_magnitude + 1) / 2, ink, width
            )
            if gene_row.has_role_letters:
                cells.write(column + (width - 1) // 2, bottom + 1, letter, ink)


def _draw_bar(
    cells: CellGrid, column: int, bottom: int, rows: int, fraction: float, ink: Ink, width: int
) -> None:
    """Draw a vertical bar over `fraction` of `rows`, and at least an eighth of a cell."""
    eighths = 1 + round(fraction * (8 * rows - 1))
    for row in range(-(-eighths // 8)):
        cells.write(column, bottom - row, _BAR_GLYPHS[min(eighths - 8 * row, 8)] * width, ink)


def _draw_legend(cells: CellGrid, legend: Legend) -> None:
    spans = []
    for role, meaning in legend.items():
        letter, ink = ROLE_STYLES[role]
        spans += [(f" {letter.strip() or '█'}", ink), (f" {meaning} ", Ink.TEXT)]
    draw_border_labels(cells, cells.height - 1, spans)
