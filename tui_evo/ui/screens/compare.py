"""The Compare screen, which runs an experiment over many seeds, and its champion viewer."""

from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.widgets import Input

from tui_evo.errors import UserError
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.settings import require_solvable
from tui_evo.experiments.comparison import COLUMNS, Comparison
from tui_evo.experiments.flags import parse_vary, split_grid
from tui_evo.experiments.plan import make_plan
from tui_evo.experiments.runner import Experiment
from tui_evo.parallel.tasks import run_in_background
from tui_evo.parallel.threads import Interrupted
from tui_evo.render.colors import get_color
from tui_evo.shapes import Ink, get_series_ink
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.dialogs.save_as import (
    SAVE_CHART_BINDING,
    save_as,
    save_champion,
    save_comparison_chart,
)
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.screens.dashboard import SAVE_BINDING
from tui_evo.ui.session import Session
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.experiment import ComparisonChart, ExperimentForm, ExperimentQuery
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.plot import load_plotext
from tui_evo.ui.widgets.replay_view import LoopingReplayView
from tui_evo.ui.widgets.table import Table

_PADDING = 2  # columns around each table column, and around the table
_REFRESH_INTERVAL_SECONDS = 0.4


@dataclass
class CompareState:
    """The form values and the experiment that persist while the screen is closed."""

    query: ExperimentQuery = field(default_factory=ExperimentQuery)
    until_solved: bool = False
    experiment: Experiment | None = None


class CompareScreen(AnimatedScreen[None]):
    """Runs an experiment in the background, and shows each arm's curve and statistics."""

    AUTO_FOCUS = "Table"
    BINDINGS = [
        create_binding(
            "space", "start", "Run", "Run the experiment, or go on with it", footer=True
        ),
        create_binding("space", "stop", "Stop", "Stop; finished runs are kept", footer=True),
        create_binding("n", "suggest", "Next idea", "Suggest another question", footer=True),
        create_binding(
            "e", "edit", "Edit", "Type what to vary; Tab reaches seeds and trials", footer=True
        ),
        create_binding(
            "u",
            "toggle_until_solved",
            "Until solved",
            "Compare trials to a first solution, or scores",
        ),
        create_binding(
            "enter", "watch_champion", "Watch", "Watch this arm's best creature", footer=True
        ),
        create_binding("s", "save", "CSV", "Save a row for each run as CSV", footer=True),
        SAVE_CHART_BINDING,
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]
    GUIDE = [
        (
            "Experiments",
            "Each value of a varied setting is an arm, and all other settings are those of your "
            "present run. Write any setting as its flag is named, as in terrain=flat,hills; "
            "several, with spaces between, make a grid. Every arm gets the same seeds and the same "
            "number of trials. After u, each run ends at its first solution, and the arm that "
            "needs fewer trials wins; a run that finds none counts as all of its trials.",
        ),
        (
            "Reading it",
            "A line is an arm's median, and dots enclose the middle half of its seeds. The "
            "interval holds the true median with the chance shown beside it, which reaches 95% "
            "from 6 seeds up. The verdict waits for the last run, and "
            "where no arm is really better it claims a difference at most 1 time in 20. Where "
            "episodes vary, the table and the verdict use test scores, and the curves validation "
            "scores.",
        ),
    ]

    def __init__(self, session: Session, state: CompareState | None = None) -> None:
        """Show and update `state`; by default, the one that the session keeps for this screen."""
        super().__init__()
        self._session, self._stop_event = session, Event()
        self._state: CompareState = state or session.screen_states.setdefault(
            CompareScreen, CompareState()
        )
        self._form, self._chart = ExperimentForm(self._state.query), ComparisonChart()
        self._table = Table("Arms", COLUMNS[:-1])
        self._headline, self._verdict = PlainText(" ", classes="headline"), PlainText(id="notice")
        self._displayed_results: Comparison | None = None
        self._is_experiment_running, self._last_refresh_time = False, 0.0

    def compose(self) -> ComposeResult:
        yield from (self._headline, self._form, self._chart, self._table, self._verdict)
        yield Footer([SAVE_CHART_BINDING])

    def on_unmount(self) -> None:
        self._stop_event.set()
        self._state.query = self._form.experiment_query

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_running = self._is_experiment_running
        return {"start": not is_running, "stop": is_running}.get(action, True)

    def update_frame(self, seconds: float) -> bool:
        experiment, now = self._state.experiment, self.services.get_time()
        title = "Compare until solved" if self._state.until_solved else "Compare"
        if experiment is None:
            self._headline.show(f"{title} · {self._session.run.world.name}")
        elif (
            not self._is_experiment_running
            or now - self._last_refresh_time > _REFRESH_INTERVAL_SECONDS
        ):
            self._last_refresh_time = now
            is_finished = experiment.finished_count == experiment.run_count
            suffix = "" if self._is_experiment_running or is_finished else " · stopped"
            self._headline.show(f"{title} · {experiment.progress}{suffix}")
            if experiment.results is not self._displayed_results:
                self._show_results(experiment.results, is_finished)
        if self._displayed_results:
            self._chart.show(self._displayed_results, self._table.cursor_row)
        return False

    def _show_results(self, results: Comparison, is_finished: bool) -> None:
        self._displayed_results, is_dark = results, self.app.current_theme.dark
        rows: list[list[Any]] = []
        for index, (label, *cells) in enumerate(results.format_rows()):
            name = Text.assemble(
                (f"{index + 1} ━ ", get_color(get_series_ink(index), is_dark)), label
            )
            rows.append([name, *cells[:-1]])
        _, *other_columns = zip(results.columns[:-1], *rows, strict=True)
        reserved_width = (
            sum(max(map(len, column)) + _PADDING for column in other_columns) + 3 * _PADDING
        )
        for name, *_ in rows:
            name.truncate(self.size.width - reserved_width, overflow="ellipsis")
        self._table.headings = results.columns[:-1]
        self._table.set_rows(rows)
        self._table.styles.height = min(len(rows), self.size.height // 4) + 3
        self._verdict.show(results.verdict if is_finished else "")

    def on_resize(self) -> None:
        self._displayed_results = None  # forces the table to be rebuilt for the new size
        self.request_frame()

    def on_data_table_row_highlighted(self) -> None:
        self.request_frame()

    @on(Input.Submitted)
    def action_start(self) -> None:
        """Start the form's experiment, stopping any that is running."""
        self._stop_event.set()
        self._stop_event = Event()
        self.start_task(
            self._run_experiment(self._form.experiment_query, self._stop_event), "experiment"
        )

    async def _run_experiment(self, query: ExperimentQuery, stop_event: Event) -> None:
        session = self._session
        base_settings = session.settings | session.run.world.to_settings()
        vary = parse_vary(split_grid(query.vary))
        plan = await run_in_background(
            lambda: make_plan(
                vary, *query[1:], {}, base_settings, until_solved=self._state.until_solved
            )
        )
        await load_plotext()
        self._state.experiment = experiment = Experiment(plan, keep_journal=True)
        self._state.query = query
        self._table.focus()
        self._set_experiment_running(True)
        try:
            with suppress(Interrupted):
                await run_in_background(
                    lambda: experiment.run(session.run.threads, None, stop_event.is_set)
                )
        finally:
            if self.is_attached and experiment is self._state.experiment:
                self._set_experiment_running(False)

    def _set_experiment_running(self, is_running: bool) -> None:
        self._is_experiment_running = is_running
        self.refresh_bindings()

    def action_toggle_until_solved(self) -> None:
        """Switch between comparing scores and trials to a solution, and restart."""
        require_solvable(self._session.run.world)
        self._state.until_solved = not self._state.until_solved
        self.action_start()

    def action_stop(self) -> None:
        """Stop the experiment, keeping its finished runs."""
        self._stop_event.set()

    def action_suggest(self) -> None:
        """Fill the form with the next suggested variation."""
        self._form.show_next_suggestion()

    def action_edit(self) -> None:
        """Focus the form's text input."""
        self._form.input.focus()

    @on(Table.RowSelected)
    def action_watch_champion(self) -> None:
        """Replay the best champion of the highlighted arm."""

        async def open_champion() -> None:
            arm = self._require_results().arms[self._table.cursor_row]
            if arm.results:
                champion = await run_in_background(lambda: arm.champion)
                self.app.push_screen(ArmChampionScreen(champion, f"The best of {arm.label}"))

        self.start_task(open_champion(), "watch_champion")

    def action_save(self) -> None:
        """Save one CSV row per run to a file that the user picks."""
        write = self._require_results().save_csv
        self.start_task(save_as(self, "Save the results", "experiment.csv", write))

    def action_save_chart(self) -> None:
        """Save the comparison chart to a file that the user picks."""
        self.start_task(save_comparison_chart(self, self._require_results()))

    def _require_results(self) -> Comparison:
        """Return the displayed results; raise `UserError` if no run has finished."""
        results = self._displayed_results
        if not (results and any(arm.results for arm in results.arms)):
            raise UserError("There are no results yet: press space.")
        return results


class ArmChampionScreen(AnimatedScreen[None]):
    """Loops the replay of an arm's best `champion` under `headline`."""

    BINDINGS = [SAVE_BINDING, AnimatedScreen.HELP_BINDING, AnimatedScreen.BACK_BINDING]
    GUIDE = [
        ("An arm's best", "The best creature of all this arm's runs, and the seed that bred it.")
    ]

    def __init__(self, champion: Champion, headline: str) -> None:
        super().__init__()
        self._champion, self._replay_view = champion, LoopingReplayView()
        self._headline = PlainText(headline, classes="headline")

    def compose(self) -> ComposeResult:
        yield from (self._headline, self._replay_view, Footer())

    def on_mount(self) -> None:
        champion = self._champion
        title = [
            (f"Seed {champion.run_settings['seed']}, generation {champion.generation:,}", Ink.TITLE)
        ]
        self.start_replay(self._replay_view, champion.record_replay, title, champion.world.spaces)

    def update_frame(self, seconds: float) -> bool:
        return self._replay_view.advance(seconds)

    def action_save(self) -> None:
        """Save the champion to a file that the user picks."""
        self.start_task(save_champion(self, self._champion))
