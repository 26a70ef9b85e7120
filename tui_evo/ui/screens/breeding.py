"""The Breeding screen: a step-by-step explanation of one offspring of the next generation."""

from functools import partial

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from tui_evo.analysis.explanations import explain_offspring
from tui_evo.analysis.explanations.figures import (
    ExplanationStep,
    GeneChart,
    ReplayGroup,
    ScoreBars,
    SpeciesChart,
)
from tui_evo.analysis.explanations.offspring import GenerationPreview, find_rank
from tui_evo.errors import UserError
from tui_evo.parallel.threads import Threads
from tui_evo.render.cells import Spans
from tui_evo.render.diagrams import ROLE_STYLES
from tui_evo.strategies.options import ELITES, MUTATION, TOURNAMENT
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.session import Session, SessionView
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.explanation import FigurePanel, StepPanel
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.replay_view import ReplayView
from tui_evo.worlds.plotted import record_safely
from tui_evo.worlds.replay import Replay

_ADJUSTABLE_SETTINGS = {setting.name: setting for setting in (MUTATION, TOURNAMENT)}
_RESERVED_ROWS = 6  # the headline, the step panel and the footer
_ROWS_PER_FIGURE = 13
_MIN_FULL_TITLE_WIDTH = 34  # columns; a narrower view shows only its title's last word


def _create_binding_pair(
    keys: str, key_display: str, action: str, name: str, tooltip: str
) -> list[Binding]:
    """Return bindings for two space-separated `keys`, which fill `{}` in `action` with -1 and 1.

    Help and the footer list the pair once, as `key_display`.
    """
    backward_key, forward_key = keys.split()
    return [
        Binding(forward_key, action.format(1), name, key_display=key_display, tooltip=tooltip),
        Binding(backward_key, action.format(-1), show=False),
    ]


class BreedingScreen(AnimatedScreen[None]):
    """Explains an offspring using the run's actual random numbers. It pauses the run while open."""

    BINDINGS = [
        *_create_binding_pair("left right", "←→", "move_step({})", "Step", "Go through the steps"),
        *_create_binding_pair(
            "up down", "↑↓", "move_offspring({})", "Child", "Follow another child"
        ),
        create_binding(
            "n", "evolve", "Evolve", "Evolve one generation, with this child in it", footer=True
        ),
        *_create_binding_pair(
            "minus plus", "-+", "step_setting('mutation', {})", "Mutation", "Change mutation"
        ),
        *_create_binding_pair(
            "left_square_bracket right_square_bracket",
            "[]",
            "step_setting('tournament', {})",
            "Tournament",
            "Change the size of tournaments",
        ),
        Binding("equals_sign", "step_setting('mutation', 1)", show=False),  # + without Shift
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]
    GUIDE = [
        (
            "One breeding, step by step",
            "This is how one child of the next generation comes about. Nothing is staged: the "
            "draws are the run's own, and after n this very child is in the population. "
            "Evolution waits while you look, and settings changed here stay changed. A gene is "
            "one number of the brain, drawn as a bar that is half full at zero. Scores are those "
            "of training, which may use other courses than the replays.",
        ),
        (
            "Bodies",
            "Where bodies evolve, the first genes are each mass's x and y. The step Body names "
            "what was added, removed, moved or turned, and lights it in the parent and the child. "
            "Most children keep their parent's parts: follow a few to meet one that does not.",
        ),
        (
            "Links",
            "Where brains grow, each column is a link, named by its ends: s is a sense, u a hidden "
            "unit and c a control. Its innovation number follows from those ends, so it is the "
            "same in every creature. A gap is a link that the creature lacks.",
        ),
    ]

    def __init__(self, session: SessionView) -> None:
        super().__init__()
        self._session, self._state = session, session.run.state
        # A read-only session has no worker.
        self._worker = session.worker if isinstance(session, Session) else None
        state = self._state
        if not state.population:
            raise UserError("There is no population yet: press space to breed one.")
        self._headline, self._step_panel = PlainText(" ", classes="headline"), StepPanel()
        self._bar_panel, self._gene_panel = FigurePanel(state.world), FigurePanel(state.world)
        self._replay_views = [ReplayView() for _ in range(3)]
        self._replay_row = Horizontal(*self._replay_views)
        self._replayed_genomes: list[bytes] = []  # the genomes in the replay views
        self._replays: list[Replay] = []
        self._titles: list[Spans] = []
        self._time = 0.0
        self._preview: GenerationPreview | None = None
        self._steps: list[ExplanationStep] = []
        self._step_index, self._rank_message = 0, ""
        self._offspring_index = (
            state.settings[ELITES.name] if ELITES in state.strategy.SETTINGS else 0
        )
        if state.population.species is not None and not state.encoding.has_own_species:
            # Skip the elites: one unchanged genome per species.
            self._offspring_index = len({*state.population.species.tolist()})
        self._is_computing_preview = self._was_running = False

    def compose(self) -> ComposeResult:
        yield from (
            self._headline,
            self._step_panel,
            self._bar_panel,
            self._gene_panel,
            self._replay_row,
            Footer(),
        )

    def on_mount(self) -> None:
        if self._worker:
            self._was_running = self._worker.get_status().running
            self._worker.set_running(False)
        self._start_preview()
        self._update_figures()

    def on_unmount(self) -> None:
        if self._worker and self._was_running:
            self._worker.set_running(True)

    def on_resize(self) -> None:
        self._update_figures()

    def update_frame(self, seconds: float) -> bool:
        if self._session.run.state is not self._state and not self._is_computing_preview:
            self._start_preview()
        duration = max((replay.seconds for replay in self._replays), default=0)
        self._time = (self._time + seconds) % duration if duration else 0.0
        for replay_view, replay, title in zip(
            self._replay_views, self._replays, self._titles, strict=False
        ):
            replay_view.show(replay, self._time, title)
        return duration > 0

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("step_setting", "evolve") and not self._worker:
            return False
        return (
            action != "step_setting"
            or _ADJUSTABLE_SETTINGS[str(parameters[0])] in self._state.strategy.SETTINGS
        )

    def action_move_step(self, direction: int) -> None:
        """Show the next (`direction` 1) or previous (-1) step of the explanation."""
        if self._steps:
            self._step_index = (self._step_index + direction) % len(self._steps)
            self._update_figures()

    def action_move_offspring(self, direction: int) -> None:
        """Explain the next (`direction` 1) or previous (-1) offspring."""
        self._offspring_index += direction
        self._rank_message = ""
        self._update_explanation()

    def action_evolve(self) -> None:
        """Advance the run by one generation."""
        if self._worker:
            self._worker.request_step()

    def action_step_setting(self, name: str, direction: int) -> None:
        """Raise (`direction` 1) or lower (-1) the run's setting `name` by one step."""
        setting = _ADJUSTABLE_SETTINGS[name]
        self._session.apply_setting(
            setting, setting.step_value(self._session.settings[name], direction)
        )

    def _start_preview(self) -> None:
        """Compute the next generation's offspring in a thread, without advancing the run."""
        state = self._state = self._session.run.state
        if state.population:
            self._is_computing_preview = True
            random_key = state.settings["seed"], state.generation + 1
            compute_preview = partial(
                GenerationPreview.compute,
                state.strategy,
                state.strategy_state,
                state.population,
                random_key,
                Threads(1),
            )
            self.start_computation(compute_preview, self._set_preview, "preview")

    def _set_preview(self, preview: GenerationPreview) -> None:
        """Show `preview`, with the selected offspring's rank if it has just been evaluated."""
        previous_preview, self._preview, self._is_computing_preview = self._preview, preview, False
        self._rank_message = ""
        offspring_index = self._offspring_index
        population = preview.previous
        if (
            previous_preview
            and previous_preview.generation + 1 == preview.generation
            and np.array_equal(previous_preview.offspring.genomes, population.genomes)
        ):
            rank = find_rank(offspring_index, population.ranking) + 1
            self._rank_message = (
                f"That child now ranks {rank:,} in generation {previous_preview.generation:,}"
            )
        self._update_explanation()

    def _update_explanation(self) -> None:
        if not self._preview:
            return
        self._offspring_index %= self._preview.strategy.population_size
        self._steps = explain_offspring(self._preview, self._offspring_index)
        self._step_index = min(self._step_index, len(self._steps) - 1)
        strategy = self._preview.strategy
        parts = [
            "Breeding",
            f"child {self._offspring_index + 1:,} of {strategy.population_size:,}",
            f"generation {self._preview.generation:,}",
            *(
                f"{name} {setting.format_value(strategy.settings[name])}"
                for name, setting in _ADJUSTABLE_SETTINGS.items()
                if setting in strategy.SETTINGS
            ),
        ]
        self._headline.show(" · ".join(parts))
        self._update_figures()

    def _update_figures(self) -> None:
        available_rows = self.services.window_size.height - _RESERVED_ROWS
        max_figure_count = max(available_rows // _ROWS_PER_FIGURE, 1)
        figures = self._steps[self._step_index].figures[:max_figure_count] if self._steps else ()
        self._step_panel.show(self._steps, self._step_index, self._rank_message)
        bar_charts = (figure for figure in figures if isinstance(figure, ScoreBars | SpeciesChart))
        self._bar_panel.show(next(bar_charts, None))
        gene_charts = (figure for figure in figures if isinstance(figure, GeneChart))
        self._gene_panel.show(next(gene_charts, None))
        self._update_replays([figure for figure in figures if isinstance(figure, ReplayGroup)])

    def _update_replays(self, groups: list[ReplayGroup]) -> None:
        """Show one view per individual in `groups`, and record the replays if they changed."""
        individuals = [individual for group in groups for individual in group.individuals]
        self._replay_row.display = bool(individuals)
        for index, replay_view in enumerate(self._replay_views):
            replay_view.display = is_used = index < len(individuals)
            replay_view.annotate(individuals[index].highlighted_port if is_used else None)
        genomes = [individual.genome.tobytes() for individual in individuals]
        if genomes != self._replayed_genomes:
            self._replayed_genomes, self._replays, state = genomes, [], self._state
            recorders = [
                partial(state.record_replay, individual.genome) for individual in individuals
            ]
            self.start_computation(
                lambda: [record_safely(record, state.world.spaces) for record in recorders],
                self._set_replays,
                "replay",
            )
        is_narrow = self.services.window_size.width < _MIN_FULL_TITLE_WIDTH * len(individuals)
        self._titles = []
        for individual in individuals:
            name = individual.name.split()[-1] if is_narrow else individual.name
            self._titles.append([(name, ROLE_STYLES[individual.role][1])])

    def _set_replays(self, replays: list[Replay]) -> None:
        self._replays, self._time = replays, 0.0
