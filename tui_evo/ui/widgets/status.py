"""The dashboard's status text: the header line, and the notice below the replays."""

from collections import deque

from textual.content import Content

from tui_evo.evolution.state import RunState, describe_stagnation
from tui_evo.storage.autosave import SaveFailure
from tui_evo.storage.monitoring import RunSummary
from tui_evo.storage.run_directory import list_run_directories
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.worker import ChampionTest, Phase, RunStatus
from tui_evo.worlds.capabilities import Playable, Stochastic, SupportsCurriculum, supports

_RATE_WINDOW_SECONDS = 2.0  # over which the generation rate is averaged
_WIDE_LAYOUT_WIDTH = 110  # columns from which the program's name and longer labels are shown
_RATE_WIDTH = 14  # columns reserved for the generation rate


def format_resume_hint() -> str:
    """Return how to resume or watch the latest saved run, or "" if there is none. Reads files."""
    directories = list_run_directories()
    summary = RunSummary.from_directory(directories[0]) if directories else None
    if summary is None or summary.header is None:
        return ""
    name, _, generations, best, *_ = summary.format_cells()
    if summary.is_running:
        owner = summary.lock_owner or "another process"
        return f"To watch or stop {name}, open in {owner}, press l."
    return f"To continue {name} (generation {generations}, {best}), press l and Enter."


def format_start_hint(state: RunState) -> str:
    """Return what pressing space will do, for display before generation 1."""
    if state.champion:
        return "Press space to evolve on from this champion."
    if state.settings[EVOLVE_BODY.name]:
        return f"Press space: {state.settings['population']:,} creatures evolve body and brain."
    task = f"{state.settings['population']:,} random brains try to {state.world.describe_task()}"
    suffix = ", again and again" if state.settings["strategy"] == "random" else "; the best breed"
    return f"Press space: {task}{suffix}."


def format_notice(status: RunStatus, save_failure: SaveFailure | None, description: str) -> str:
    """Return the most important notice: an error, a milestone, stagnation or `description`.

    `description` is the replay's own text.
    """
    state, world = status.state, status.state.world
    if save_failure:
        return f"NOT SAVED, trying again: {save_failure}"
    if status.error_message:
        return (
            f"Evolution stopped: {status.error_message}. "
            "The last whole generation is shown; s saves it."
        )
    if (
        state.champion
        and supports(world, SupportsCurriculum)
        and world.is_mastered(state.champion.fitness)
    ):
        endless_hint = "i endless, " if supports(world, Playable) else ""
        description = (
            f"All standard courses finished! {endless_hint}k {world.difficulty_description}"
        )
    elif state.trials_to_solve:
        description = f"Solved after {state.trials_to_solve:,} trials! {description}"
    elif stagnation_message := describe_stagnation(state):
        return stagnation_message
    population = state.settings["population"]
    if state.generation and 0 < world.display_sample_size < population:
        return f"Sample: {world.display_sample_size} of {population:,}. {description}"
    return description


class StatusLine(PlainText):
    """The header: the run's name, phase, generation, rate and score, shortened to fit."""

    def __init__(self) -> None:
        super().__init__(" ")
        self._rate_samples: deque[tuple[float, int]] = deque()  # (time, generation) at each change

    def show_status(
        self, status: RunStatus, run_name: str, now: float, test: ChampionTest | None = None
    ) -> None:
        """Show `status` at time `now`, in seconds. `test` is the latest finished champion test."""
        state, width = status.state, self.app.size.width - 2  # known before any layout
        world, phase = state.world, status.phase
        color = {Phase.RUNNING: "$accent", Phase.STOPPED: "$error"}.get(phase, "$ink-muted")
        generation = Content.styled(f"Generation {state.generation:,}", "bold")
        result = Content.assemble(
            "  ",
            _format_score(state, test, width),
            Content(world.unit).truncate(width // 5, ellipsis=True).stylize("$ink-muted"),
        )
        label = Content(run_name or world.name).truncate(max(width // 6, 13), ellipsis=True)
        run_text = Content.assemble((label.plain, "bold"), " · ", (phase.value, color))
        strategy = f" · {state.settings['strategy']}"
        if width >= _WIDE_LAYOUT_WIDTH:
            run_text = Content.assemble(("tui-evo", "bold $accent"), " · ", run_text)
        available_width = (
            width - len(generation) - len(result) - run_text.cell_length - len(strategy) - 5
        )
        subject = _format_subject(state, available_width)
        if len(subject) > available_width and state.generation:
            short = Content.styled(f"Gen {state.generation:,}", "bold")
            available_width, generation = available_width + len(generation) - len(short), short
        if not label.plain.startswith(subject):  # such as "car-1" and "car"
            run_text += (
                " · " + Content(subject).truncate(max(available_width, 1), ellipsis=True).plain
            )
        left, right = run_text + strategy, generation + result
        trials, rate = f"{state.trials:,} trials", self._update_rate(status, now)
        for progress in (f"{trials} · {rate}   " if rate else f"{trials}   ", f"{rate}   ", ""):
            gap = width - left.cell_length - len(progress) - len(right)
            if gap >= 2 or not progress:
                self.show(Content.assemble(left, " " * gap, (progress, "$ink-muted"), right))
                return

    def _update_rate(self, status: RunStatus, now: float) -> str:
        """Record the generation at `now`, and return the rate as text, or "" if it is unknown."""
        samples, generation = self._rate_samples, status.state.generation
        if not status.running or (samples and generation < samples[-1][1]):
            samples.clear()
        if status.running and not (samples and samples[-1][1] == generation):
            samples.append((now, generation))
        while len(samples) > 2 and now - samples[1][0] > _RATE_WINDOW_SECONDS:
            samples.popleft()
        if len(samples) < 3 or samples[-1][0] <= samples[0][0]:
            return ""
        rate = (samples[-1][1] - samples[0][1]) / (samples[-1][0] - samples[0][0])
        return f"{rate:,.0f} gen/s" if rate >= 3 else f"{rate:.1f} gen/s"


def _format_score(state: RunState, test: ChampionTest | None, width: int) -> tuple[str, str]:
    """Return the text that precedes the unit, and its style.

    In a stochastic world this is the test score, labeled if it is an earlier champion's.
    """
    champion = state.champion
    if champion is None:
        return "scored in ", "$ink-muted"
    fitness = state.world.format_fitness(champion.fitness)
    if not supports(state.world, Stochastic):
        return f"best {fitness} ", "bold $ink-star"
    if test is None or test.estimate is None:
        return f"validation {fitness} ", "$ink-muted"
    if test.matches_champion(champion):
        return f"test {test.estimate} ", "bold $ink-star"
    label = f"gen {test.champion.generation:,}" if width >= _WIDE_LAYOUT_WIDTH else "last"
    return f"{label} test {test.estimate} ", "$ink-muted"


def _format_subject(state: RunState, available_width: int) -> str:
    """Return what is being evolved, with the champion's structure if that fits."""
    subject = state.encoding.describe_subject()
    if state.champion and (parts := state.encoding.describe_phenotype(state.champion.phenotype)):
        detailed = f"{subject}, now {', '.join(parts)}"
        if len(detailed) + _RATE_WIDTH <= available_width:
            return detailed
    return subject
