"""Screens that browse a run's past individuals: the champion's ancestors, and the hall of fame."""

from bisect import bisect_right
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal

from tui_evo.analysis.sampling import SECONDS_PER_ANCESTOR, sample_ancestors
from tui_evo.evolution.history import Individual
from tui_evo.evolution.lineage import Ancestry
from tui_evo.render.network_graph import NetworkGraph
from tui_evo.shapes import Ink
from tui_evo.ui.bindings import create_arrow_bindings, create_binding
from tui_evo.ui.dialogs.save_as import save_as
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.screens.individual import INDIVIDUAL_BINDINGS, IndividualScreen, SelectedIndividual
from tui_evo.ui.session import SessionView
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.charts import (
    DiversityChart,
    FamilyChart,
    FitnessChart,
    LineagePanel,
    get_current_ancestry,
)
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.network import NetworkPanel, NetworkTopology, build_record_graph
from tui_evo.ui.widgets.replay_view import LoopingReplayView
from tui_evo.worlds.capabilities import Stochastic, supports
lazy from tui_evo.render.film import export_ancestry_gif

_CHART_INTERVAL_SECONDS = 1.0
_JUMPS_PER_TIMELINE = 20  # presses of up or down that cross the whole run


class AncestryScreen(IndividualScreen):
    """Replays the champion's ancestors, and charts family sizes and genetic diversity."""

    BINDINGS = [
        *create_arrow_bindings("Go to an older or a younger ancestor"),
        create_binding("home", "select(0)", "Founder", "Go to the founder"),
        create_binding("end", "select(-1)", "Champion", "Go to the champion"),
        create_binding(
            "space", "toggle_tour", "Tour", "Play the line from founder to champion", footer=True
        ),
        create_binding("g", "export_gif", "GIF", "Save the tour as a GIF", footer=True),
        create_binding(
            "c", "show_latest", "Newest", "Show the newest champion's line", footer=True
        ),
        *INDIVIDUAL_BINDINGS,
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]
    GUIDE = [
        (
            "Ancestry",
            "The list is the champion's family line: its fitter parent, that one's fitter parent, "
            "and so on back to a founder. Where a strategy breeds from a moving centre, the "
            "centres are the line. Scores along it may dip, since a parent need not be the best "
            "of its time. A long line is thinned, the more so the later in the run.",
        ),
        (
            "Families and diversity",
            "A family is all who descend from one founder, and each band is one's share of the "
            "population. Most die out within a few generations, so the scale is logarithmic. "
            "Genetic diversity is how much the genomes of a generation differ: selection uses it "
            "up, and mutation brings it back.",
        ),
        (
            "Body plans",
            "Where bodies evolve, each band is a body plan: all that have the same masses, springs "
            "and bones, wherever the masses lie. Each ancestor replays in its own body, and the "
            "tour stops at each plan of the line.",
        ),
    ]

    def __init__(self, session: SessionView) -> None:
        super().__init__()
        self._session, self._state = session, session.run.state
        self._champion = session.champion  # raises UserError if there is none
        self._headline = PlainText("Ancestry", classes="headline")
        self._replay_view = LoopingReplayView()
        self._lineage_panel = LineagePanel(self._state.world)
        self._charts = FamilyChart(self._state), DiversityChart()
        self._lineage: list[Individual] = []
        self._ancestry: Ancestry | None = None
        self._selected_index = 0
        self._charted_generation, self._last_chart_time = -1, -_CHART_INTERVAL_SECONDS
        self._tour_seconds: float | None = None  # time on this ancestor; None outside a tour

    def compose(self) -> ComposeResult:
        yield self._headline
        yield Horizontal(self._replay_view, self._lineage_panel, id="lineage")
        yield Horizontal(*self._charts, id="charts")
        yield Footer()

    def on_mount(self) -> None:
        self.action_show_latest()

    def update_frame(self, seconds: float) -> bool:
        state, now = self._session.run.state, self.services.get_time()
        if (
            state.generation != self._charted_generation
            and now - self._last_chart_time >= _CHART_INTERVAL_SECONDS
        ):
            self._charted_generation, self._last_chart_time = state.generation, now
            self.start_computation(
                partial(get_current_ancestry, state), self._update_charts, "charts"
            )
        if self._tour_seconds is not None:
            self._tour_seconds += seconds
            if self._tour_seconds >= SECONDS_PER_ANCESTOR:
                stops = sample_ancestors(self._lineage, self._state.encoding)
                last_index = len(self._lineage) - 1
                self._select_ancestor(
                    next((stop for stop in stops if stop > self._selected_index), last_index)
                )
                self._tour_seconds = None if self._selected_index == last_index else 0.0
        return self._replay_view.advance(seconds) or self._tour_seconds is not None

    def action_show_latest(self) -> None:
        """Load the lineage of the current champion, and select the champion."""
        state = self._session.run.state

        def show_lineage(lineage: list[Individual]) -> None:
            self._state, self._lineage = state, lineage
            self.action_select(-1)

        self.start_computation(state.family_line, show_lineage, "lineage")

    def action_move(self, dx: int, dy: int) -> None:
        """Select a younger ancestor for a positive `dx` or `dy`, or else an older one."""
        self.action_select(min(max(self._selected_index + dx + dy, 0), len(self._lineage) - 1))

    def action_select(self, index: int) -> None:
        """Stop any tour, and select the ancestor at `index`: 0 is the founder, -1 the champion."""
        if self._lineage:
            self._tour_seconds = None
            self._select_ancestor(index % len(self._lineage))

    def action_toggle_tour(self) -> None:
        """Start or stop the automatic playback from the founder to the champion."""
        if self._tour_seconds is None and self._lineage:
            self._select_ancestor(0)
            self._tour_seconds = 0.0
        else:
            self._tour_seconds = None

    def action_export_gif(self) -> None:
        """Export the tour to a GIF file that the user picks."""
        write = partial(export_ancestry_gif, self._state)
        self.start_task(save_as(self, "Save the tour", "ancestry.gif", write))

    def get_selected_individual(self) -> SelectedIndividual | None:
        if not self._lineage:
            return None
        genome, _, generation = self._lineage[self._selected_index]
        return SelectedIndividual(self._state, genome, generation)

    def _update_charts(self, ancestry: Ancestry | None) -> None:
        self._ancestry = ancestry
        for chart in self._charts:
            chart.show(
                ancestry, self._lineage[self._selected_index].generation if self._lineage else 0
            )

    def _select_ancestor(self, index: int) -> None:
        self._selected_index = index
        ancestor = self._lineage[index]
        ancestor_count = len(self._lineage)
        role = "Champion" if index == ancestor_count - 1 else "Ancestor" if index else "Founder"
        parts = "Ancestry", f"{index + 1} of {ancestor_count} in the champion's line"
        self._headline.show(
            " · ".join([*parts, *self._state.encoding.describe_parts(ancestor.genome)])
        )
        self._lineage_panel.show(self._lineage, index)
        self._update_charts(self._ancestry)
        title = [(f"{role} of generation {ancestor.generation:,}", Ink.TITLE)]
        record = partial(self._state.record_replay, ancestor.genome)
        self.start_replay(self._replay_view, record, title, self._state.world.spaces)


class TimelineScreen(IndividualScreen):
    """Replays each former champion, and marks its generation on the fitness chart."""

    BINDINGS = [
        *create_arrow_bindings("← → go from record to record; ↑ ↓ leap along the chart"),
        create_binding("home", "select(0)", "First", "Go to the first champion"),
        create_binding("end", "select(-1)", "Latest", "Go to the latest champion"),
        *INDIVIDUAL_BINDINGS,
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]
    GUIDE = [
        (
            "The timeline",
            "The line on the chart marks a generation that set a record, and above it that "
            "creature runs again. Enter branches a new run from it, to see where else it could "
            "have led; the present run stays among the saved runs. The chart stands as it was when "
            "you came in, while evolution goes on.",
        ),
        (
            "A brain that grows",
            "If the network has changed its shape since the first record, it stands beside the "
            "replay. Warm wires have weights above zero and cool ones below; a large network "
            "shows only its strongest. ★ and gold wires mark what the record before it lacked.",
        ),
    ]

    def __init__(self, session: SessionView) -> None:
        super().__init__()
        self._session, self._headline = session, PlainText(" ", classes="headline")
        champion, self._state = session.champion, session.run.state
        self._world, self._history = self._state.world, self._state.history
        self._hall_of_fame = self._history.hall_of_fame or (
            Individual(
                self._state.encoding.encode_phenotype(champion.phenotype), champion.fitness, 0
            ),
        )
        self._replay_view, self._chart = LoopingReplayView(), FitnessChart()
        self._selected_index = len(self._hall_of_fame) - 1
        first, last = (
            NetworkTopology.from_genome(self._state, self._hall_of_fame[index].genome)
            for index in (0, -1)
        )
        self._network_panel = NetworkPanel(NetworkGraph(last.network), cursor=False)
        has_topology_changed = first.links.keys() != last.links.keys()
        self._network_panel.display = has_topology_changed and self._state.encoding.has_fixed_spaces

    def compose(self) -> ComposeResult:
        yield from (
            self._headline,
            Horizontal(self._replay_view, self._network_panel),
            self._chart,
            Footer(),
        )

    def on_mount(self) -> None:
        self.action_select(self._selected_index)

    def update_frame(self, seconds: float) -> bool:
        return self._replay_view.advance(seconds)

    def get_selected_individual(self) -> SelectedIndividual:
        genome, _, generation = self._hall_of_fame[self._selected_index]
        return SelectedIndividual(self._state, genome, generation)

    def action_move(self, dx: int, dy: int) -> None:
        """Move `dx` records forward, or jump backward (`dy` 1) or forward (-1) in generations."""
        index = self._selected_index + dx - dy
        if dy:
            generations = [individual.generation for individual in self._hall_of_fame]
            target_generation = (
                generations[self._selected_index] - dy * generations[-1] / _JUMPS_PER_TIMELINE
            )
            target_index = bisect_right(generations, target_generation) - 1
            # A jump always moves by at least one record.
            index = min(index, target_index) if dy > 0 else max(index, target_index)
        self.action_select(min(max(index, 0), len(self._hall_of_fame) - 1))

    def action_select(self, index: int) -> None:
        """Select the hall-of-fame entry at `index`; -1 is the latest."""
        self._selected_index = index = index % len(self._hall_of_fame)
        individual, world = self._hall_of_fame[index], self._world
        if self._network_panel.display:
            previous_genome = self._hall_of_fame[index - 1].genome if index else None
            self._network_panel.set_graph(
                build_record_graph(self._state, individual.genome, previous_genome)
            )
        label = "validation " if supports(world, Stochastic) else ""
        self._headline.show(
            f"Timeline · record {self._selected_index + 1:,} of {len(self._hall_of_fame):,} · "
            f"{label}{world.format_fitness(individual.fitness)} {world.unit} · ← → step, ↑ ↓ leap"
        )
        self._chart.show(world, self._history, True, individual.generation)
        name = "Generation" if self._network_panel.display else "Record holder of generation"
        title = [(f"{name} {individual.generation:,}", Ink.TITLE)]
        if parts := self._state.encoding.describe_parts(individual.genome):
            title.append((f" · {', '.join(parts)}", Ink.MUTED))
        self.start_replay(
            self._replay_view,
            lambda: self._state.record_replay(individual.genome),
            title,
            world.spaces,
        )
