"""Charts of a run over its generations: fitness, families, diversity and lineage."""

import math
import sys
from collections.abc import Sequence

import numpy as np

from tui_evo.evolution.history import MAX_RECENT_POINTS, History, Individual
from tui_evo.evolution.lineage import MAX_FAMILIES, Ancestry, DiversitySample
from tui_evo.evolution.state import RunState
from tui_evo.render.cells import (
    BRAILLE_BASE,
    CellGrid,
    draw_border_labels,
    draw_playhead,
    get_left_label_width,
    write_centered,
)
from tui_evo.shapes import Ink
from tui_evo.ui.widgets.base import Panel
from tui_evo.ui.widgets.plot import Curve, load_plotext, plot_curves
from tui_evo.worlds.base import World
lazy from tui_evo.render.diagrams import draw_diversity, draw_families

_LEGEND = {Ink.STAR: "━ best so far", Ink.TEXT: "─ best", Ink.FLOCK: "┄ median"}
_FITNESS_TITLE, _RECORD_MARKER = "Fitness", "▲"


def get_current_ancestry(state: RunState) -> Ancestry | None:
    """Return the run's ancestry with pending generations flushed, or None if it has none.

    Diversity samples become sparse in a long run, so if the current generation has species but no
    sample, one is appended with NaN for its diversity.
    """
    if state.ancestry is None:
        return None
    ancestry = state.ancestry.flush_pending_generations(state.encoding)
    is_sampled = any(sample.generation == state.generation for sample in ancestry.diversity_samples)
    if is_sampled or state.population is None or state.population.species is None:
        return ancestry
    labels, counts = np.unique(state.population.species, return_counts=True)
    latest = DiversitySample(state.generation, math.nan, labels, counts / counts.sum())
    return ancestry._replace(diversity_samples=(*ancestry.diversity_samples, latest))


class AncestryChart(Panel):
    """The base of the charts that draw an `Ancestry`."""

    def __init__(self) -> None:
        super().__init__()
        self.ancestry: Ancestry | None = None
        self.marked_generation = 0

    def show(self, ancestry: Ancestry | None, marked_generation: int = 0) -> None:
        """Draw `ancestry`, from `get_current_ancestry`, with a marker at `marked_generation`."""
        self.ancestry, self.marked_generation = ancestry, marked_generation
        self.redraw()


class FamilyChart(AncestryChart):
    """Each family's or species' fraction of the population, by generation."""

    def __init__(self, state: RunState) -> None:
        super().__init__()
        self._species_title = state.encoding.species_plural.capitalize()

    def draw(self, cells: CellGrid) -> None:
        ancestry = self.ancestry
        title = self._species_title if ancestry and ancestry.has_species else "Families"
        title_spans = [(title, Ink.TITLE), (" · share by generation", Ink.MUTED)]
        if ancestry and ancestry.diversity_samples:
            draw_families(
                cells,
                ancestry.diversity_samples,
                ancestry.first_generation,
                self.marked_generation,
                ancestry.has_species,
            )
            count = len(ancestry.diversity_samples[-1].groups)
            count_label = f"{count}{'+' if count == MAX_FAMILIES else ''} alive"
            draw_border_labels(cells, 0, title_spans, [(count_label, Ink.TEXT)])
        else:
            draw_border_labels(cells, 0, title_spans)
            write_centered(
                cells, cells.height // 2, "They show from the next generation.", Ink.MUTED
            )


class DiversityChart(AncestryChart):
    """Genetic diversity by generation."""

    def draw(self, cells: CellGrid) -> None:
        draw_border_labels(cells, 0, [("Genetic diversity", Ink.TITLE)])
        if self.ancestry is None:
            return
        samples = self.ancestry.diversity_samples
        if known := [sample for sample in samples if not math.isnan(sample.diversity)]:
            draw_diversity(cells, known, self.ancestry.first_generation, self.marked_generation)


class LineagePanel(Panel):
    """The ancestors around the selected one, oldest first, each with a bar for its score."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._world = world
        self._lineage: Sequence[Individual] = ()
        self._selected_index = 0

    def show(self, lineage: Sequence[Individual], selected_index: int) -> None:
        """Show `lineage`, scrolled to the ancestor at `selected_index`."""
        self._lineage, self._selected_index = lineage, selected_index
        self.redraw()

    def draw(self, cells: CellGrid) -> None:
        lineage, world, row_count = self._lineage, self._world, cells.height - 2
        draw_border_labels(
            cells, 0, [("Family line", Ink.TITLE), (" · generation, score", Ink.MUTED)]
        )
        if not lineage:
            return
        scores = np.nan_to_num([world.to_display_score(ancestor.fitness) for ancestor in lineage])
        origin = min(scores.min(), 0)
        bar_fractions = (scores - origin) / max(scores.max() - origin, 1e-9)
        start = min(max(self._selected_index - row_count // 2, 0), max(len(lineage) - row_count, 0))
        generation_width = len(f"{lineage[-1].generation:,}")
        for row, index in enumerate(range(start, min(start + row_count, len(lineage))), 1):
            is_selected, ancestor = index == self._selected_index, lineage[index]
            marker = "★" if index == len(lineage) - 1 else "●" if index else "○"
            pointer, score = "▸" if is_selected else " ", world.format_fitness(ancestor.fitness)
            text = f"{pointer}{marker} {ancestor.generation:>{generation_width},} {score:>8} "
            cells.write(1, row, text, Ink.ACCENT if is_selected else Ink.TEXT)
            bar = "━" * round(bar_fractions[index] * (cells.width - len(text) - 3))
            cells.write(1 + len(text), row, bar, Ink.STAR if is_selected else Ink.BONE)


class FitnessChart(Panel):
    """The best-so-far, best and median fitness by generation."""

    def __init__(self, hint: str = "") -> None:
        """`hint` is shown while there is nothing to plot."""
        super().__init__()
        self._hint = hint
        self._world: World | None = None
        self._history = History()
        self._shows_whole_run, self._marked_generation = False, 0
        self._can_plot = "plotext" in sys.modules

    def show(
        self, world: World, history: History, show_whole_run: bool, marked_generation: int = 0
    ) -> None:
        """Plot all of `history` or its recent part, marking `marked_generation` unless 0."""
        options = world, show_whole_run, marked_generation
        previous_options = self._world, self._shows_whole_run, self._marked_generation
        if history is not self._history or options != previous_options:
            self._history = history
            self._world, self._shows_whole_run, self._marked_generation = options
            self.redraw()
            if history.recent and not self._can_plot:
                self.run_worker(self._load_plotext())

    async def _load_plotext(self) -> None:
        """Import plotext once there are scores; doing so earlier would delay generation 1."""
        await load_plotext()
        self._can_plot = True
        self.redraw()

    def draw(self, cells: CellGrid) -> None:
        if self._world is None:
            return
        range_label = (
            "whole run" if self._shows_whole_run else f"last {MAX_RECENT_POINTS} generations"
        )
        title = [
            (_FITNESS_TITLE, Ink.TITLE),
            *((f" · {part}", Ink.MUTED) for part in (self._world.unit, range_label)),
        ]
        points = self._history.all_points if self._shows_whole_run else self._history.recent
        if not (points and self._can_plot):
            draw_border_labels(cells, 0, title)
            row = (cells.height - 1) // 2
            write_centered(cells, row, "Each generation's scores will appear here.", Ink.MUTED)
            write_centered(cells, row + 1, self._hint, Ink.MUTED)
            return
        to_display_score = self._world.to_display_score
        table = np.array(points).T  # rows: generation, best so far, best, median
        generations = np.linspace(table[0, 0], table[0, -1], min(cells.width, len(points)))
        best_so_far, best, median = (
            [to_display_score(score) for score in np.interp(generations, table[0], scores).tolist()]
            for scores in table[1:]
        )
        curves = [
            Curve(Ink.FLOCK, generations, median, dotted=True),
            Curve(Ink.TEXT, generations, best),
            Curve(Ink.STAR, generations, best_so_far),
        ]
        axis = plot_curves(cells, curves, generations[0], max(generations[-1], 10))
        drawn_inks = cells.inks[1:-1][cells.codes[1:-1] > BRAILLE_BASE]
        legend = [(text, ink) for ink, text in _LEGEND.items() if ink in drawn_inks]
        for generation in table[0, 1:][np.diff(table[1]) > 0]:
            cells.write(axis.get_column(generation), cells.height - 2, _RECORD_MARKER, Ink.STAR)
        if table[1, -1] > table[1, 0]:
            legend.append((f"{_RECORD_MARKER} record", Ink.STAR))
        spaced = [(f"  {text}", ink) for text, ink in legend[1:]]
        legend = [*legend[:1], *spaced]
        while legend and get_left_label_width(cells, legend) < len(_FITNESS_TITLE):
            legend.pop()
        draw_border_labels(cells, 0, title, legend)
        if self._marked_generation:
            draw_playhead(cells, axis.get_column(self._marked_generation))
