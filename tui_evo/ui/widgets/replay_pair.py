"""The main screen's replays of the baseline and the champion."""

from typing import NamedTuple

import numpy as np
from textual.app import ComposeResult
from textual.containers import Container

from tui_evo.arrays import FloatArray
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.phenotype import EvaluatedPhenotype
from tui_evo.evolution.state import RunState
from tui_evo.parallel.tasks import run_in_background
from tui_evo.render.cells import Spans
from tui_evo.render.scenes import BehaviorHistogram
from tui_evo.shapes import Ink
from tui_evo.ui.widgets.replay_view import ReplayView
from tui_evo.worlds.capabilities import HasSpatialDescriptors, supports
from tui_evo.worlds.plotted import record_safely
from tui_evo.worlds.replay import FailedReplay, Replay

_MAX_STALE_SECONDS = 8  # after which a newer recording interrupts a long replay
_MAGNIFICATIONS = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0)


class PairRecording(NamedTuple):
    """The two replays that a `ReplayPair` shows. `champion` is None before generation 1."""

    champion: Champion | None
    sample_generation: int  # 0 if the replay shows only the champion
    baseline_replay: Replay
    champion_replay: Replay

    @property
    def seconds(self) -> float:
        """The duration of the longer replay."""
        return max(self.baseline_replay.seconds, self.champion_replay.seconds)


def record_pair(state: RunState, champion: Champion) -> PairRecording:
    """Record `champion` and its baseline, each with its population sample if the world has one."""
    world, generation = state.world, _get_sample_generation(state)
    sample = (
        state.population.sample_by_rank(world.display_sample_size).genomes
        if state.population and generation
        else None
    )
    return PairRecording(
        champion,
        generation,
        _record_with_sample(champion.baseline, state.initial_sample),
        _record_with_sample(champion, sample),
    )


def _get_sample_generation(state: RunState) -> int:
    return state.generation if state.world.display_sample_size else 0


def _create_histogram(state: RunState) -> BehaviorHistogram | None:
    if state.behavior_histogram is None or not supports(state.world, HasSpatialDescriptors):
        return None
    return BehaviorHistogram(state.behavior_histogram, state.world.descriptor_bounds)


def _record_with_sample(leader: EvaluatedPhenotype, sample: FloatArray | None) -> Replay:
    """Record `leader` as the first individual among `sample`, of shape (n, genome_size).

    It replaces its own row of `sample` or, if it has none, the first (best) row.
    """
    if sample is None:
        return record_safely(leader.record_replay, leader.world.spaces)
    leader_index = (sample == leader.weights).all(axis=1).argmax()
    genomes = np.vstack([leader.weights, np.delete(sample, leader_index, axis=0)])
    replay = record_safely(lambda: leader.world.replay(genomes, brain=leader.brain))
    if not isinstance(replay, FailedReplay):
        return replay
    solo_replay = _record_with_sample(leader, None)  # the error may be in another genome's episode
    solo_replay.error_message = replay.failure
    return solo_replay


class ReplayPair(Container):
    """Two replay views on one clock. The shorter replay loops until the longer one ends."""

    def __init__(self) -> None:
        super().__init__()
        self.is_paused = False
        self._views = ReplayView(), ReplayView()
        self._recording: PairRecording | None = None
        self._time = 0.0
        self._is_recording = False

    def compose(self) -> ComposeResult:
        yield from self._views

    @property
    def is_animating(self) -> bool:
        """Whether a replay is playing or being recorded."""
        return self._is_recording or bool(
            self._recording and self._recording.seconds and not self.is_paused
        )

    @property
    def remark(self) -> str:
        """The description of the champion's replay."""
        return self._recording.champion_replay.description if self._recording else ""

    @property
    def shows_histogram(self) -> bool:
        """Whether the histogram of final positions is drawn behind the champion."""
        return self._views[1].histogram is not None

    @property
    def shows_champion_only(self) -> bool:
        """Whether the champion's view fills the widget."""
        return not self._views[0].display

    @shows_champion_only.setter
    def shows_champion_only(self, champion_only: bool) -> None:
        self._views[0].display = not champion_only

    def zoom(self, direction: int) -> None:
        """Zoom one step in (`direction` 1) or out (-1)."""
        index = _MAGNIFICATIONS.index(self._views[0].magnification) + direction
        for view in self._views:
            view.magnification = _MAGNIFICATIONS[min(max(index, 0), len(_MAGNIFICATIONS) - 1)]
            view.redraw()

    def clear(self) -> None:
        """Discard the replays and cancel any recording, as when the run is replaced."""
        self.workers.cancel_node(self)
        self._recording, self._is_recording = None, False
        for view in self._views:
            view.replay = None  # or the view drawn first would use the old world's scale

    def advance(self, state: RunState, seconds: float, hint: str) -> None:
        """Advance the clock by `seconds`, and record anew at the end of a stale replay.

        `hint` is shown as a banner while there is no champion.
        """
        if self._recording is None:
            initial_replay = record_safely(state.world.get_initial_replay, state.world.spaces)
            self._recording = PairRecording(None, 0, initial_replay, initial_replay)
            self._time = 0.0
            self.set_class(state.world.is_tall, "-side-by-side")
        if not self.is_paused:
            self._time += seconds
        recording = self._recording
        has_new_champion = state.champion is not recording.champion
        is_stale = has_new_champion or _get_sample_generation(state) != recording.sample_generation
        if is_stale and self._time >= min(recording.seconds, _MAX_STALE_SECONDS):
            self.restart(state)
        elif self._time >= recording.seconds:
            self._time = 0.0
        is_narrow = 0 < self._views[0].size.width < 34  # 0 until it is laid out
        baseline_title, champion_title = _format_titles(
            recording, state, has_new_champion, is_narrow
        )
        baseline_view, champion_view = self._views
        baseline, champion = recording.baseline_replay, recording.champion_replay
        champion_view.ghost_replay = baseline
        champion_view.histogram = _create_histogram(state)
        banner = "" if recording.champion else hint
        baseline_view.show(baseline, baseline.wrap_time(self._time), baseline_title)
        champion_view.show(champion, champion.wrap_time(self._time), champion_title, banner)

    def restart(self, state: RunState) -> None:
        """Record the champion of `state` in a thread, and then play it from the start."""
        if state.champion and not self._is_recording:
            self._is_recording = True
            self.run_worker(self._record(state, state.champion))

    async def _record(self, state: RunState, champion: Champion) -> None:
        self._recording = await run_in_background(lambda: record_pair(state, champion))
        self._time, self._is_recording = 0.0, False


def _format_titles(
    recording: PairRecording, state: RunState, has_new_champion: bool, is_narrow: bool
) -> tuple[Spans, Spans]:
    if state.initial_sample is not None:
        baseline_title = [("First flock", Ink.TITLE)]
    else:
        baseline_title = [("First best" if is_narrow else "First champion", Ink.TITLE)]
    champion_title = [("Best so far", Ink.TITLE)]
    if champion := recording.champion:
        baseline_title.append((f" · generation {champion.baseline.generation:,}", Ink.MUTED))
        champion_title.append((f" · generation {champion.generation:,}", Ink.MUTED))
        if recording.sample_generation:
            champion_title = [(f"Flock {recording.sample_generation:,}", Ink.TITLE)]
        for title, individual in ((baseline_title, champion.baseline), (champion_title, champion)):
            if parts := state.encoding.describe_phenotype(individual.phenotype):
                title.append((f" · {', '.join(parts)}", Ink.MUTED))
        if has_new_champion:
            champion_title.append((" · new one waiting", Ink.ACCENT))
    return baseline_title, champion_title
