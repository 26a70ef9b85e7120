"""The Brain screen: the champion's network beside its replay, with node ablation."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from tui_evo.evolution.state import RunState
from tui_evo.render.network_graph import NetworkGraph
from tui_evo.shapes import Ink
from tui_evo.ui.bindings import create_arrow_bindings, create_binding
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.session import SessionView
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.network import (
    AblationResult,
    EventTrackPanel,
    NetworkPanel,
    build_record_graph,
    run_ablation,
)
from tui_evo.ui.widgets.replay_view import ReplayView
from tui_evo.worlds.base import Guide
from tui_evo.worlds.capabilities import Stochastic, Traceable, supports

_SLOWDOWN_FACTORS = (1, 4, 16)
_MIN_CHAMPION_SECONDS = 3.0  # minimum time before a newer champion is shown


class BrainScreen(AnimatedScreen[None]):
    """Animates the champion's activations, and re-evaluates a copy with nodes ablated."""

    BINDINGS = [
        create_binding(
            "enter", "toggle_node", "Off/on", "Switch this sense or unit off, or on", footer=True
        ),
        create_binding(
            "a", "enable_all_nodes", "All on", "Switch everything on again", footer=True
        ),
        create_binding(
            "w",
            "toggle_diagram",
            "Weights",
            "Show the weights as a heat map, or as wires",
            footer=True,
        ),
        create_binding(
            "space", "toggle_pause", "Pause", "Pause the replay, or play it", footer=True
        ),
        create_binding("n", "step(1)", "Step", "Go one step of the brain forward", footer=True),
        create_binding("p", "step(-1)", "Step back", "Go one step back"),
        create_binding(
            "s", "cycle_speed", "Slow", "Play at full speed, a quarter or a sixteenth", footer=True
        ),
        create_binding("c", "show_latest", "Newest", "Show the newest champion now"),
        *create_arrow_bindings("Choose a sense, a unit, a control or a weight"),
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]
    GUIDE = [
        (
            "The brain",
            "Signals flow from the senses on the left, through any hidden units, to the controls. "
            "Each bar is a value at this step: warm above zero, cool below. Grey wires are the "
            "strongest of each node. The chosen node shows many more of its own, warm "
            "while they raise what they feed and cool while they lower it. A dotted green wire is "
            "memory: it carries the value of the step before. A sense that was taken away is dim "
            "and has no wires. Where the largest control wins, ◆ marks it.",
        ),
        (
            "New champions",
            "The newest champion takes over every few seconds, unless the replay is paused or "
            "something is off. Where brains grow, ★ and gold wires mark the units and links that "
            "the record holder before it lacked.",
        ),
        (
            "The heat map",
            "Each patch is the weight from its row to its column: the more solid, the more it can "
            "do, given how far its row usually swings. Negative ones are cool and have a minus. "
            "Rows that begin with 'last' are memory. A large brain scrolls with the arrows.",
        ),
        (
            "Switching off",
            "Nothing listens to a sense or a unit that is off. The trial runs again at once, and "
            "the top line gives the new score. This is done to a copy: the champion never changes.",
        ),
    ]

    def __init__(self, session: SessionView) -> None:
        super().__init__()
        self._session, champion = session, session.champion  # raises UserError if there is none
        state = session.run.state
        self._champion, self._graph = state.champion or champion, _build_champion_graph(state)
        self._champion_seconds = 0.0
        self._network_panel = NetworkPanel(self._graph)
        self._replay_view, self._event_panel = ReplayView(), EventTrackPanel()
        self._headline = PlainText(" ", classes="headline")
        self._event_panel.display = supports(champion.world, Traceable)
        self._ablation: AblationResult | None = None
        self._ablated_nodes = frozenset[int]()
        self._time, self._slowdown, self._is_paused = 0.0, _SLOWDOWN_FACTORS[0], False
        self._displayed_step: int | None = None

    def compose(self) -> ComposeResult:
        yield self._headline
        yield Horizontal(Vertical(self._replay_view, self._event_panel), self._network_panel)
        yield Footer()

    def build_guide(self) -> Guide:
        replay_help = self._ablation.replay.annotation_help if self._ablation else ""
        return [*self.GUIDE, ("The replay", replay_help)] if replay_help else self.GUIDE

    def on_mount(self) -> None:
        self._start_ablation()

    def update_frame(self, seconds: float) -> bool:
        self._headline.show(self._format_headline())
        if self._ablation is None:
            return True
        self._champion_seconds += seconds
        is_pinned = self._is_paused or self._ablated_nodes
        if self._champion_seconds > _MIN_CHAMPION_SECONDS and not is_pinned:
            self.action_show_latest()
        replay, trace = self._ablation.replay, self._ablation.trace
        ablated_count = len(self._ablation.ablated_nodes)
        is_animating = bool(replay.seconds) and not self._is_paused
        if is_animating:
            self._time = (self._time + seconds / self._slowdown) % replay.seconds
        title = f"With {ablated_count} off" if ablated_count else "Champion"
        self._replay_view.annotate(
            self._graph.network.node_names[self._network_panel.selected_node]
        )
        self._replay_view.show(replay, self._time, [(title, Ink.TITLE)])
        step = min(round(self._time * trace.rate), len(trace.observations) - 1) if trace else 0
        if step != self._displayed_step:
            self._displayed_step = step
            self._network_panel.show(self._ablation.get_snapshot(step))
            if trace:
                self._event_panel.show(trace, step)
        return is_animating

    def _format_headline(self) -> Content:
        world, ablation = self._champion.world, self._ablation
        label = "validation" if supports(world, Stochastic) else "champion"
        line = Content(
            f"Brain · {label} {world.format_fitness(self._champion.fitness)} {world.unit}"
        )
        if ablation and ablation.ablated_nodes:
            score = world.format_fitness(ablation.fitness)
            ablation_label = f"with {len(ablation.ablated_nodes)} off: {score}"
            line = Content.assemble(line, " · ", (ablation_label, "bold $ink-star"))
        speed_label = f" · 1/{self._slowdown} speed" if self._slowdown > 1 else ""
        return (
            line
            + (" · paused" if self._is_paused else speed_label)
            + f" · {self._graph.describe_size()}"
        )

    def _start_ablation(self) -> None:
        self.start_computation(
            partial(run_ablation, self._champion, self._ablated_nodes),
            self._show_ablation,
            "ablation",
        )

    def action_show_latest(self) -> None:
        """Show the run's current champion, unless a new ablation starts before it has loaded."""
        state, self._champion_seconds = self._session.run.state, 0.0
        champion = state.champion
        if champion is None or champion is self._champion:
            return

        def show_champion(result: tuple[NetworkGraph, AblationResult]) -> None:
            self._champion, self._ablated_nodes = champion, frozenset()
            self._graph, ablation = result
            self._network_panel.set_graph(self._graph)
            self._time = min(self._time, ablation.replay.seconds)
            self._show_ablation(ablation)

        self.start_computation(
            lambda: (_build_champion_graph(state), run_ablation(champion, set())),
            show_champion,
            "ablation",
        )

    def _show_ablation(self, ablation: AblationResult) -> None:
        if self._ablation is None:
            trace = ablation.trace
            self._event_panel.display = bool(trace and trace.event_title)
            # Two spare rows, because ablation can add event tracks.
            row_count = len(trace.event_tracks) + 2 if trace else 0
            self._event_panel.styles.height = min(row_count, self.size.height // 4) + 2
        self._ablation, self._displayed_step = ablation, None

    def action_move(self, dx: int, dy: int) -> None:
        """Move the selection `dx` columns right and `dy` rows down."""
        self._network_panel.move_cursor(dx, dy)

    def action_toggle_diagram(self) -> None:
        """Switch between the node diagram and the weight heat map."""
        self._network_panel.toggle_diagram()

    def action_toggle_node(self) -> None:
        """Ablate or restore the selected input or hidden node, and re-evaluate."""
        node = self._network_panel.selected_node
        if node in self._graph.output_nodes:
            self.notify_info("Only senses and hidden units switch off.")
        elif node in self._graph.masked_inputs:
            self.notify_info("This brain evolved without that sense.")
        else:
            self._ablated_nodes ^= {node}
            self._start_ablation()

    def action_enable_all_nodes(self) -> None:
        """Restore all ablated nodes, and re-evaluate."""
        self._ablated_nodes = frozenset()
        self._start_ablation()

    def action_toggle_pause(self) -> None:
        """Pause or resume the replay."""
        self._is_paused = not self._is_paused

    def action_step(self, offset: int) -> None:
        """Pause, and move the replay by `offset` network steps."""
        if self._ablation and (trace := self._ablation.trace):
            step = (round(self._time * trace.rate) + offset) % len(trace.observations)
            self._is_paused, self._time = True, step / trace.rate

    def action_cycle_speed(self) -> None:
        """Select the next slowdown factor."""
        index = _SLOWDOWN_FACTORS.index(self._slowdown)
        self._slowdown = _SLOWDOWN_FACTORS[(index + 1) % len(_SLOWDOWN_FACTORS)]


def _build_champion_graph(state: RunState) -> NetworkGraph:
    """Return the champion's graph, marking the nodes and links that the previous one lacked."""
    assert state.champion
    hall_of_fame = state.history.hall_of_fame
    previous_genome = hall_of_fame[-2].genome if len(hall_of_fame) > 1 else None
    return build_record_graph(
        state, state.encoding.encode_phenotype(state.champion.phenotype), previous_genome
    )
