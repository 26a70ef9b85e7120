"""The panels that explain how a strategy creates offspring."""

from collections.abc import Sequence
from textwrap import wrap

from tui_evo.analysis.explanations.figures import (
    ExplanationStep,
    GeneChart,
    ScoreBars,
    SpeciesChart,
)
from tui_evo.render.cells import CellGrid, draw_border_labels
from tui_evo.render.diagrams import draw_bars, draw_genes, draw_species_allocation
from tui_evo.shapes import Ink
from tui_evo.ui.widgets.base import Panel
from tui_evo.worlds.base import World


class StepPanel(Panel):
    """The names of an explanation's steps, and the sentence of the current one."""

    def __init__(self) -> None:
        super().__init__()
        self._steps: Sequence[ExplanationStep] = ()
        self._step_index, self._status_text = 0, ""

    def show(self, steps: Sequence[ExplanationStep], step_index: int, status_text: str) -> None:
        """Show `steps[step_index]`, with `status_text` on the bottom border."""
        self._steps, self._step_index, self._status_text = steps, step_index, status_text
        self.redraw()

    def draw(self, cells: CellGrid) -> None:
        if not self._steps:
            cells.write(2, 1, "Breeding the next generation…", Ink.MUTED)
            return
        names = [
            (f"[{step.name}]", Ink.ACCENT)
            if index == self._step_index
            else (f" {step.name} ", Ink.MUTED)
            for index, step in enumerate(self._steps)
        ]
        draw_border_labels(cells, 0, names)
        lines = wrap(self._steps[self._step_index].sentence, cells.width - 4)
        for row, line in enumerate(lines[: cells.height - 2], 1):
            cells.write(2, row, line, Ink.TITLE)
        position = f"step {self._step_index + 1} of {len(self._steps)}"
        draw_border_labels(
            cells, cells.height - 1, [(self._status_text, Ink.STAR)], [(position, Ink.MUTED)]
        )


class FigurePanel(Panel):
    """The chart that accompanies an explanation step."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._world = world
        self._figure: ScoreBars | SpeciesChart | GeneChart | None = None

    def show(self, figure: ScoreBars | SpeciesChart | GeneChart | None) -> None:
        """Show `figure`, or hide the panel if it is None."""
        self._figure, self.display = figure, figure is not None
        self.set_class(isinstance(figure, GeneChart), "-genes")
        self.redraw()

    def draw(self, cells: CellGrid) -> None:
        if isinstance(self._figure, ScoreBars):
            draw_bars(cells, self._figure, self._world)
        elif isinstance(self._figure, SpeciesChart):
            draw_species_allocation(cells, self._figure, self._world)
        elif self._figure:
            draw_genes(cells, self._figure)
