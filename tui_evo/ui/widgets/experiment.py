"""The widgets of the compare screen: an experiment's form and its chart."""

from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input

from tui_evo.experiments.comparison import Comparison
from tui_evo.experiments.plan import BUDGET, SEEDS
from tui_evo.render.cells import CellGrid, write_centered
from tui_evo.shapes import Ink
from tui_evo.ui.widgets.base import Panel, PlainText
from tui_evo.ui.widgets.plot import draw_comparison
from tui_evo.ui.widgets.settings import SettingChosen, Stepper

SUGGESTED_VARIATIONS = (
    "mutation=0.02,0.1,0.3",
    "strategy=random,climb,ga,es",
    "population=16,64,256",
    "crossover=on,off",
    "tournament=1,3,8 elites=0,2",
)


class ComparisonChart(Panel):
    """The curves of an experiment's arms, or a hint while there are none."""

    def __init__(self) -> None:
        super().__init__()
        self._inputs: tuple[Comparison, int] | None = None

    def show(self, comparison: Comparison, selected_index: int) -> None:
        """Plot `comparison`, emphasizing the arm at `selected_index`."""
        if (comparison, selected_index) != self._inputs:
            self._inputs = comparison, selected_index
            self.redraw()

    def draw(self, cells: CellGrid) -> None:
        row = cells.height // 2 - 1
        if self._inputs is None:
            write_centered(cells, row, "One run proves nothing. Space runs many.", Ink.ACCENT)
            write_centered(cells, row + 1, "n suggests another question; e edits it.", Ink.MUTED)
            return
        comparison, selected_index = self._inputs
        draw_comparison(cells, comparison, selected_index)
        if not any(arm.results for arm in comparison.arms):
            write_centered(cells, row, "The curves appear as runs finish.", Ink.MUTED)
            write_centered(cells, row + 1, "A world that is new here compiles first.", Ink.MUTED)


class ExperimentQuery(NamedTuple):
    """An experiment's inputs: the `--vary` text, the seed count and the trials per run."""

    vary: str = SUGGESTED_VARIATIONS[0]
    seeds: int = SEEDS.default
    trials: int = BUDGET.default


class ExperimentForm(Horizontal):
    """Edits an `ExperimentQuery`."""

    def __init__(self, query: ExperimentQuery) -> None:
        super().__init__(classes="box")
        self.input = Input(query.vary, "name=value,value", compact=True, max_length=2000)
        self.input.cursor_blink = self.input.select_on_focus = False
        self._seeds, self._trials = (
            Stepper(setting, "", eager=True) for setting in (SEEDS, BUDGET)
        )
        self._seeds.value, self._trials.value = query.seeds, query.trials

    def compose(self) -> ComposeResult:
        yield from (PlainText("Vary"), self.input, self._seeds, self._trials)

    @property
    def experiment_query(self) -> ExperimentQuery:
        """The form's current values."""
        return ExperimentQuery(self.input.value, self._seeds.value, self._trials.value)

    def show_next_suggestion(self) -> None:
        """Replace the text with the next of `SUGGESTED_VARIATIONS`, cyclically."""
        text = self.input.value
        index = SUGGESTED_VARIATIONS.index(text) if text in SUGGESTED_VARIATIONS else -1
        self.input.value = SUGGESTED_VARIATIONS[(index + 1) % len(SUGGESTED_VARIATIONS)]

    def on_setting_chosen(self, event: SettingChosen) -> None:
        (self._seeds if event.setting is SEEDS else self._trials).show(event.value)
