"""The layout and help that the main screen and the watch screen share."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget

from tui_evo.evolution.state import RunState
from tui_evo.networks.base import HIDDEN, MEMORY, NO_OBSERVATIONS, WITHOUT
from tui_evo.render.network_graph import NetworkGraph
from tui_evo.render.scenes import HISTOGRAM_LEGEND
from tui_evo.text import format_count
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.dialogs.save_as import (
    SAVE_CHART_BINDING,
    export_champion,
    save_champion,
    save_run_chart,
)
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.themes import get_ink_variable
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.charts import FitnessChart
from tui_evo.ui.widgets.key_bars import NavigationBar
from tui_evo.ui.widgets.network import HasStableNodeIds
from tui_evo.ui.widgets.replay_pair import ReplayPair
from tui_evo.ui.widgets.status import StatusLine
from tui_evo.ui.worker import ChampionTester, RunStatus
from tui_evo.worlds.base import Guide, World
from tui_evo.worlds.capabilities import Stochastic, supports

_TEST_SCORE_SECTION = (
    "Test score",
    "Episodes vary, and the champion was chosen for doing well on a fixed validation set, which "
    "the chart shows. The header has its test score: the mean on new episodes, with its standard "
    "error.",
)


_CHART_INTERVAL_SECONDS = 0.5  # plotext takes several milliseconds per redraw
_STATUS_INTERVAL_SECONDS = 0.18

SAVE_BINDING = create_binding("s", "save", "Save", "Save the champion as a JSON file", footer=True)
QUIT_BINDING = create_binding("q", "app.quit", "Quit", "Quit", footer=True)
REPLAY_BINDINGS = [
    create_binding(
        "z", "toggle_full_screen", "Full screen", "Give the champion the whole window, or go back"
    ),
    create_binding("plus,equals_sign", "zoom(1)", "Zoom in", "Move the camera closer"),
    create_binding("minus", "zoom(-1)", "Zoom out", "Move the camera away"),
    create_binding(
        "m", "export", "Export", "Export the champion: a GIF, its brain as .py or .c, or a .csv"
    ),
    create_binding("c", "show_latest", "Newest", "Replay the newest champion now"),
    create_binding(
        "h", "toggle_chart_range", "Whole run", "Chart the whole run, or the last 500 generations"
    ),
    SAVE_CHART_BINDING,
    create_binding("p", "toggle_freeze", "Freeze", "Freeze or unfreeze the replays"),
]


class Dashboard(AnimatedScreen[None]):
    """A status line, a navigation bar, two replays, a notice and a fitness chart.

    Args:
        screen_bindings: The bindings that the navigation bar lists.
        chart_hint: The text that the chart shows while it is empty.
    """

    CSS_PATH = None  # Its rules are in app.tcss.

    def __init__(self, screen_bindings: Sequence[Binding], chart_hint: str = "") -> None:
        super().__init__()
        self._navigation_bar = NavigationBar(screen_bindings)
        self._status_line = StatusLine()
        self._replays = ReplayPair()
        self._chart = FitnessChart(chart_hint)
        self._notice = PlainText(id="notice")
        self._tester = ChampionTester()
        self._run_name = ""
        self._shows_whole_run = self._was_running = False
        # The sum of frame durations. A key press adds none, so it triggers no throttled redraw.
        self._animation_time = 0.0
        self._last_chart_time = self._last_status_time = -1.0

    def compose_panels(self, *side_widgets: Widget) -> ComposeResult:
        """Yield the dashboard's widgets, with `side_widgets` to the right of the chart."""
        yield from (
            self._status_line,
            self._navigation_bar,
            Horizontal(self._replays, id="top"),
            self._notice,
        )
        yield Horizontal(self._chart, *side_widgets, id="bottom")

    def on_unmount(self) -> None:
        self._tester.close()

    def clear_run(self) -> None:
        """Discard the replays and the test score of the run that was shown."""
        self._replays.clear()
        self._tester.close()
        self._tester = ChampionTester()

    def get_status(self) -> RunStatus:
        """Return the current status of the displayed run."""
        raise NotImplementedError

    def has_error(self, status: RunStatus) -> bool:
        """Return whether `build_notice` reports a failure of evolution or of saving."""
        return False

    def build_notice(self, status: RunStatus) -> str:
        """Return the text under the replays."""
        raise NotImplementedError

    def build_guide(self) -> Guide:
        return build_dashboard_guide(self.get_status().state)

    def show_status(self, status: RunStatus, seconds: float, run_name: str, hint: str = "") -> bool:
        """Update the widgets from `status`, and return whether anything is animating.

        The replays advance by `seconds`, and show `hint` while there is no champion.
        """
        self._animation_time += seconds
        self._run_name = run_name
        state, now = status.state, self._animation_time
        self._replays.advance(state, seconds, hint)
        self._tester.update(state.champion, status.running)
        if status.running != self._was_running:
            self._was_running, self._last_status_time = status.running, -1.0
            self.refresh_bindings()
        if not status.running or now - self._last_status_time >= _STATUS_INTERVAL_SECONDS:
            self._last_status_time = now
            test = self._tester.latest
            self._status_line.show_status(status, run_name, self.services.get_time(), test)
            notice = self.build_notice(status) or (
                "z goes back." if self._replays.shows_champion_only else ""
            )
            self._notice.set_class(has_error := self.has_error(status), "-error")
            if test and test.error and not has_error:
                notice = f"The test failed: {test.error}"
            self._notice.show(self._append_legend(notice, state.world))
        if not status.running or now - self._last_chart_time >= _CHART_INTERVAL_SECONDS:
            self._last_chart_time = now
            self._chart.show(state.world, state.history, self._shows_whole_run)
        return status.running or self._replays.is_animating

    def _append_legend(self, notice: str, world: World) -> Content:
        """Return `notice`, followed by the right-aligned legend of `world` if it fits."""
        legend_items = (
            (*world.legend, *HISTOGRAM_LEGEND) if self._replays.shows_histogram else world.legend
        )
        entries = (Content.styled(text, get_ink_variable(ink)) for ink, text in legend_items)
        legend, line = Content("  ").join(entries), Content(notice)
        gap = self.app.size.width - 2 - line.cell_length - len(legend)
        return line + " " * gap + legend if gap >= 2 else line

    def action_zoom(self, direction: int) -> None:
        """Zoom the replays in (`direction` 1) or out (-1)."""
        self._replays.zoom(direction)

    def action_toggle_full_screen(self) -> None:
        """Switch between the dashboard and the champion's replay alone."""
        self._replays.shows_champion_only = not self._replays.shows_champion_only
        self.set_class(self._replays.shows_champion_only, "-full-screen")

    def action_save(self) -> None:
        """Save the champion to a file that the user picks."""
        self.start_task(save_champion(self, self.get_status().state.champion))

    def action_export(self) -> None:
        """Export the champion in the format of the file suffix that the user picks."""
        self.start_task(export_champion(self, self.get_status().state.champion))

    def action_save_chart(self) -> None:
        """Save the fitness chart to a file that the user picks."""
        self.start_task(save_run_chart(self, self.get_status().state, self._run_name))

    def action_show_latest(self) -> None:
        """Restart the replays with the current champion."""
        self._replays.restart(self.get_status().state)

    def action_toggle_chart_range(self) -> None:
        """Switch the chart between the whole run and the recent generations."""
        self._shows_whole_run, self._last_chart_time = not self._shows_whole_run, -1.0

    def action_toggle_freeze(self) -> None:
        """Pause or resume the replays; evolution is unaffected."""
        self._replays.is_paused = not self._replays.is_paused


def build_dashboard_guide(state: RunState) -> Guide:
    """Return the help sections for the world, network and strategy of `state`, and the controls."""
    world = state.champion.world if state.champion else state.world  # may have an evolved body
    return [
        *world.get_guide(),
        *state.encoding.build_guide(state.champion.phenotype if state.champion else None),
        ("The brain", _describe_network(state)),
        ("How selection works", state.strategy.explanation),
        (
            "The chart",
            "Best so far is the champion's score, and never falls. Best and median are those of "
            "each generation, and a mark along the bottom is a new record. "
            "A new champion takes the stage when the replays start again.",
        ),
        *([_TEST_SCORE_SECTION] if supports(world, Stochastic) else []),
        (
            "The controls",
            "↑ and ↓ choose a control, ← and → step it, digits type a value, Enter applies it "
            "and Esc cancels. The panel says what it does, and when; 1→7 is a change that is not "
            "in force yet. Pace never changes a result: the settings and the seed fix the whole "
            "run.",
        ),
        (
            "Files",
            "The run saves itself every few seconds and when you leave, so reset, open and quit "
            "lose nothing: l lists all runs. "
            "A champion file holds the champion and the best of generation 1. Opening one scores "
            "both again, and starting then breeds from the champion. A path that is pasted or "
            "dropped on the terminal opens too. Nothing leaves this machine.",
        ),
    ]


def _describe_network(state: RunState) -> str:
    masked_names = state.settings[WITHOUT.name]
    sentences = (
        _describe_neat_network(state)
        if isinstance(state.encoding, HasStableNodeIds)
        else _describe_fixed_network(state)
    )
    if masked_names != NO_OBSERVATIONS:
        sentences.append(f"These senses are taken away: {masked_names.replace(',', ', ')}.")
    return " ".join([*sentences, "u chooses another brain."])


def _describe_neat_network(state: RunState) -> list[str]:
    sentences = ["The senses begin wired straight to the controls, and evolution shapes the rest."]
    if state.champion:
        sentences.append(
            f"The champion has {NetworkGraph(state.champion.network).describe_size()}."
        )
    if state.settings[MEMORY.name]:
        sentences.append("It has memory: a link may lead back, with the value of the step before.")
    return sentences


def _describe_fixed_network(state: RunState) -> list[str]:
    if hidden_count := state.settings[HIDDEN.name]:
        units = format_count(hidden_count, "hidden unit")
        sentences = [f"The senses reach the controls through {units}."]
    else:
        sentences = ["The senses are wired straight to the controls."]
    if state.settings[MEMORY.name]:
        sentences.append("It has memory: hidden units also hear their own last values.")
    if not state.encoding.has_fixed_spaces:
        network = state.champion.brain if state.champion else state.encoding.network
        owner = "The champion's" if state.champion else "The first"
        return [
            *sentences,
            f"{owner} brain has {network.genome_size:,} genes; its size follows the body.",
        ]
    return [*sentences, f"A genome has {state.encoding.genome_size:,} genes."]
