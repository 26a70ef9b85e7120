"""The Population screen: a grid of one generation's replays, or the MAP-Elites archive."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

from textual.app import ComposeResult
from textual.containers import Horizontal

from tui_evo.analysis.sampling import MAX_SAMPLE_SIZE, PopulationSample, sample_population
from tui_evo.errors import UserError
from tui_evo.evolution.state import RunState
from tui_evo.genomes.body import BodyEncoding
from tui_evo.shapes import Ink
from tui_evo.strategies.base import HasGridArchive
from tui_evo.ui.bindings import create_arrow_bindings, create_binding
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.screens.individual import INDIVIDUAL_BINDINGS, IndividualScreen, SelectedIndividual
from tui_evo.ui.session import SessionView, require_champion
from tui_evo.ui.widgets.archive import ArchiveHeatMap, BodyArchiveGrid
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.charts import FamilyChart, get_current_ancestry
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.population_grid import PopulationGrid
from tui_evo.ui.widgets.replay_view import LoopingReplayView

_ARCHIVE_INTERVAL_SECONDS = 0.5  # minimum time between redraws of the archive
_MIN_REPLAY_SECONDS = 5.0  # minimum time before newer individuals are shown


class PopulationScreen(IndividualScreen):
    """Shows a sample of the population, or the archive, and can enlarge the selected replay.

    Raises:
        UserError: The run has no champion or no population yet.
    """

    BINDINGS = [
        *create_arrow_bindings("Choose a creature"),
        create_binding(
            "z",
            "toggle_enlarged",
            "Enlarge",
            "Enlarge this creature, or show all again",
            footer=True,
        ),
        create_binding(
            "m",
            "toggle_archive",
            "Map/mosaic",
            "Swap the map of niches and the mosaic",
            footer=True,
        ),
        create_binding(
            "pagedown", "scroll_pages(1)", "Next page", "Show the next page of creatures"
        ),
        create_binding(
            "pageup", "scroll_pages(-1)", "Previous page", "Show the previous page of creatures"
        ),
        *INDIVIDUAL_BINDINGS,
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]
    GUIDE = [
        (
            "The mosaic",
            "One generation, best first, each creature with its rank and its score in training. "
            "Those that are faded and marked × leave no child in the next breeding. Species, if "
            f"there are any, stand together in one colour. Of more than {MAX_SAMPLE_SIZE} "
            f"creatures you see {MAX_SAMPLE_SIZE}, at evenly spaced ranks. While evolution goes "
            "on, a newer generation takes over every few seconds, unless a creature is enlarged.",
        ),
        (
            "Species",
            "Where creatures have species, the chart gives each a band in the colour of its "
            "tiles, as tall as its share of the population. Generations run from left to right on "
            "a logarithmic scale.",
        ),
        (
            "The map",
            "A strategy that keeps niches has a map too. Each cell holds the best creature found "
            "with those two traits; denser and warmer is better, and a dot is a niche not yet "
            "found.",
        ),
        (
            "Bodies that evolve",
            "Bodies with the same links share a plan, which takes the place of a species; the best "
            "of each plan come first. The map becomes a zoo: more links to the right, taller "
            "bodies higher up. Each drawing is the best body of a few neighbouring niches, at "
            "rest, above its score.",
        ),
    ]

    def __init__(self, session: SessionView) -> None:
        super().__init__()
        self._session, state = session, session.run.state
        require_champion(state.champion)
        if not state.population:
            raise UserError("There is no population yet: press space to breed one.")
        self._headline = PlainText(" ", classes="headline")
        self._grid, self._replay_view = PopulationGrid(), LoopingReplayView()
        self._species_chart = FamilyChart(state)
        self._has_species = state.population.species is not None
        self._archive_panel = _create_archive_panel(state)
        self._active_archive, self._is_enlarged = self._archive_panel, False
        self._selected_elite: SelectedIndividual | None = None
        self._sampled_state: RunState | None = None  # the last state that sampling was started for
        self._is_sampling = False
        self._last_archive_time = self._elite_start_time = 0.0

    def compose(self) -> ComposeResult:
        yield self._headline
        with Horizontal():
            yield from (self._replay_view, self._grid)
            if self._archive_panel:
                yield self._archive_panel
        yield self._species_chart
        yield Footer()

    def on_mount(self) -> None:
        self._update_visibility()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "toggle_archive":
            return self._archive_panel is not None
        if action == "scroll_pages":
            return self._active_archive is None
        return super().check_action(action, parameters)

    def update_frame(self, seconds: float) -> bool:
        state = self._session.run.state
        if self._active_archive:
            self._update_archive(self._active_archive, state)
        else:
            self._update_grid(state)
        if self._replay_view.display:
            self._replay_view.advance(seconds)
        else:
            self._grid.advance(seconds)
        return True

    def _update_archive(self, archive: ArchiveHeatMap, state: RunState) -> None:
        """Redraw `archive` from `state`, and replace an outdated replay, each at a limited rate."""
        now = self.services.get_time()
        if state is not archive.state and now - self._last_archive_time > _ARCHIVE_INTERVAL_SECONDS:
            archive.state, self._last_archive_time = state, now
            archive.redraw()
        is_stale = self._selected_elite and self._selected_elite.state is not archive.state
        if (
            is_stale
            and not self._is_enlarged
            and now - self._elite_start_time > _MIN_REPLAY_SECONDS
        ):
            self._replay_selection()
        self._headline.show(f"Population · {archive.format_summary()}")

    def _update_grid(self, state: RunState) -> None:
        """Start sampling `state` in a thread, if the grid's sample is missing or outdated."""
        sample = self._grid.sample
        is_due = sample is None or (self._grid.time > _MIN_REPLAY_SECONDS and not self._is_enlarged)
        if is_due and state is not self._sampled_state and not self._is_sampling:
            self._sampled_state, self._is_sampling = state, True
            self.start_computation(
                partial(_sample_for_grid, state, lambda: self.is_running),
                self._show_sample,
                "sample",
            )
        self._headline.show(_format_headline(sample) if sample else "Population")

    def _show_sample(self, sample: PopulationSample) -> None:
        self._is_sampling = False
        if self._is_enlarged and self._grid.sample:  # The user enlarged one during sampling.
            self._sampled_state = self._grid.sample.state
            return
        self._grid.show(sample)
        if self._has_species:
            self.start_computation(
                partial(get_current_ancestry, sample.state), self._species_chart.show, "chart"
            )
        if self._is_enlarged:
            self._replay_selection()

    def _update_visibility(self) -> None:
        self._replay_view.display = self._is_enlarged or self._active_archive is not None
        self._grid.display = not self._replay_view.display
        self._species_chart.display = self._has_species and self._active_archive is None
        if self._archive_panel:
            self._archive_panel.display = self._active_archive is not None and not self._is_enlarged
        self._replay_selection()

    def _replay_selection(self) -> None:
        if archive := self._active_archive:
            self._selected_elite = SelectedIndividual(
                archive.state, archive.selected_genome, archive.state.generation
            )
            self._elite_start_time = self.services.get_time()
            record = partial(archive.state.record_replay, archive.selected_genome)
            title = "Chosen" if isinstance(archive, BodyArchiveGrid) else "Best of its niche"
            self.start_replay(
                self._replay_view, record, [(title, Ink.ACCENT)], archive.state.world.spaces
            )
        elif self._is_enlarged and (member := self._grid.selected_member):
            self.start_replay(self._replay_view, lambda: member.replay, self._grid.format_title())

    def action_move(self, dx: int, dy: int) -> None:
        """Move the selection `dx` cells right and `dy` down."""
        if self._active_archive is None:
            self._grid.move_cursor(dx, dy)
        elif self._active_archive.move_cursor(dx, dy):
            self._active_archive.redraw()
        self._show_selection()

    def action_scroll_pages(self, offset: int) -> None:
        """Scroll the grid forward by `offset` pages."""
        self._grid.scroll_pages(offset)
        self._show_selection()

    def _show_selection(self) -> None:
        if self._replay_view.display:
            self._replay_selection()
        else:
            self._grid.redraw()

    def action_toggle_enlarged(self) -> None:
        """Switch between the overview and the selected individual's replay alone."""
        self._is_enlarged = not self._is_enlarged
        self._update_visibility()

    def action_toggle_archive(self) -> None:
        """Switch between the archive and the population grid."""
        self._active_archive = None if self._active_archive else self._archive_panel
        self._is_enlarged = False
        self._update_visibility()

    def get_selected_individual(self) -> SelectedIndividual | None:
        if self._active_archive:
            return self._selected_elite
        sample, member = self._grid.sample, self._grid.selected_member
        if sample and member:
            return SelectedIndividual(sample.state, member.genome, sample.state.generation)
        return None


def _sample_for_grid(state: RunState, should_continue: Callable[[], bool]) -> PopulationSample:
    """Return a sample of the population in display order.

    Where bodies evolve, the best individual of each topology comes first, because one topology
    would often fill the first page.
    """
    sample = sample_population(state, should_continue)
    if not state.encoding.has_own_species:
        return sample
    groups = [[*group] for _, group in groupby(sample.members, lambda member: member.species)]
    best_members = [group[0] for group in groups]
    other_members = [member for group in groups for member in group[1:]]
    return sample._replace(members=best_members + other_members)


def _create_archive_panel(state: RunState) -> ArchiveHeatMap | None:
    """Return the panel for the strategy's grid archive, or None if it has none."""
    strategy, encoding = state.strategy, state.encoding
    if not isinstance(strategy, HasGridArchive):
        return None
    if isinstance(encoding, BodyEncoding):
        return BodyArchiveGrid(state, strategy, encoding)
    return ArchiveHeatMap(state, strategy)


def _format_headline(sample: PopulationSample) -> str:
    state, sample_size = sample.state, len(sample.members)
    assert state.population
    population_size = len(state.population.scores)
    summary = (
        f"{population_size:,} creatures"
        if sample_size == population_size
        else f"{sample_size} of {population_size:,}, evenly by rank"
    )
    if state.population.species is not None:
        species_count, encoding = len(set(state.population.species.tolist())), state.encoding
        noun = encoding.species_singular if species_count == 1 else encoding.species_plural
        summary += f" · {species_count:,} {noun}"
    return f"Population · generation {state.generation:,} · {summary} · {state.world.unit}"
