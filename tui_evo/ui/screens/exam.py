"""The Exam screen: the champion's scores in conditions that it never trained in."""

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from tui_evo.analysis.generalization import (
    MIN_FRACTION,
    PASS_THRESHOLD,
    Grade,
    compute_retained_fractions,
    format_exam_rows,
    judge_exam,
    run_exam,
)
from tui_evo.errors import describe_error
from tui_evo.parallel.tasks import run_in_background
from tui_evo.parallel.threads import Threads
from tui_evo.shapes import Ink
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.session import SessionView
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.replay_view import LoopingReplayView
from tui_evo.ui.widgets.table import Table
from tui_evo.worlds.capabilities import Condition

_VERDICT_ROWS = 14  # fits the longest verdict at the minimum window width
_GRADE_STYLES = {Grade.OVERFITTED: "bold $error", Grade.MIXED: "bold $warning"}


def _format_bar(fraction: float, bar_width: int) -> str:
    """Return a bar that crosses the threshold mark if and only if `fraction` passes."""
    threshold_column, filled_width = int(bar_width * PASS_THRESHOLD), round(bar_width * fraction)
    if fraction >= PASS_THRESHOLD:
        return "━" * threshold_column + "┼" + "━" * (filled_width - threshold_column - 1)
    return ("━" * min(filled_width, threshold_column)).ljust(threshold_column) + "│"


class ExamScreen(AnimatedScreen[None]):
    """Runs the generalization test in a thread, and replays the highlighted condition."""

    BINDINGS = [AnimatedScreen.HELP_BINDING, AnimatedScreen.BACK_BINDING]
    GUIDE = [
        (
            "The exam",
            "Evolution rewards whatever works in the one trial that it is given, quirks of the "
            "simulation included. Here the champion meets conditions that no run trains on, and "
            "Kept is its score there as a share of its own; where rewards are costs, both are "
            "counted from what doing nothing scores. ↑ and ↓ replay each. It passes "
            f"if the median is at least {PASS_THRESHOLD:.0%}, the line across the bars, and no "
            f"condition is below {MIN_FRACTION:.0%}. Where episodes vary, its test score must "
            f"keep {PASS_THRESHOLD:.0%} too. A creature "
            "that fails after a small change was exploiting a quirk. The settings (u) may offer "
            "harder training, to breed one that does not.",
        )
    ]

    def __init__(self, session: SessionView) -> None:
        super().__init__()
        self._champion = session.champion
        self._table = Table("Conditions", ("Condition", "Score", "Kept", "Pass"))
        self._replay_view = LoopingReplayView()
        self._verdict = PlainText("Sitting the exam…", id="verdict", classes="box")
        self._title = f"Exam · the champion of generation {self._champion.generation:,}"
        self._headline = PlainText(self._title, classes="headline")
        self._results: list[Condition] = []

    def compose(self) -> ComposeResult:
        yield from (self._headline, self._replay_view)
        yield Horizontal(self._table, self._verdict, id="results")
        yield Footer()

    def on_mount(self) -> None:
        self._verdict.border_title = "Verdict"
        self.start_task(self._load_results(), "exam")

    async def _load_results(self) -> None:
        try:
            results = await run_in_background(self._run_exam)
        except Exception as error:  # User code in a world can raise any exception.
            self._verdict.show(
                Content.assemble(("The exam failed. ", "bold $error"), describe_error(error))
            )
        else:
            self._show_results(results)

    def _run_exam(self) -> list[Condition]:
        self._champion.run_test(Threads(1))
        return run_exam(self._champion)

    def update_frame(self, seconds: float) -> bool:
        return self._replay_view.advance(seconds)

    def on_resize(self) -> None:
        if self._results:
            self._show_results(self._results)  # The bar width depends on the window width.

    def _show_results(self, results: list[Condition]) -> None:
        self._results, bar_width = results, max(self.size.width * 2 // 3 - 45, 7)
        fractions = (
            min(max(fraction or 0, 0), 1) for fraction in compute_retained_fractions(results)
        )
        rows = [
            (*row, _format_bar(fraction, bar_width))
            for row, fraction in zip(format_exam_rows(results), fractions, strict=True)
        ]
        self._table.set_rows(rows)
        self.query_one("#results").styles.height = max(len(rows) + 3, _VERDICT_ROWS)
        champion = self._champion
        if champion.cached_test:
            self._headline.show(f"{self._title} · test {champion.describe_score()}")
        verdict = judge_exam(results, champion.world, champion.cached_test)
        style = _GRADE_STYLES.get(verdict.grade, "bold")
        self._verdict.show(Content.assemble((f"{verdict.grade}. ", style), verdict.reason))

    def on_data_table_row_highlighted(self, event: Table.RowHighlighted) -> None:
        if self._results:
            condition = self._results[event.cursor_row]
            title = [(condition.name.capitalize(), Ink.TITLE)]
            self.start_replay(
                self._replay_view, condition.replay, title, self._champion.world.spaces
            )
