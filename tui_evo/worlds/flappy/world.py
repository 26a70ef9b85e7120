"""The Flappy Bird world: its settings, courses, evaluation, replays and help text."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from tui_evo.arrays import FloatArray, RandomKey, ScoreArray
from tui_evo.jit.seeds import CONFIRMATION_SEED, STANDARD_SEED, UNSEEN_SEED
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.parallel.threads import Threads
from tui_evo.settings import Choice, Number
from tui_evo.shapes import Ink
from tui_evo.worlds.base import Guide
from tui_evo.worlds.capabilities import (
    Condition,
    Playable,
    SupportsCurriculum,
    SupportsGeneralizationTest,
    Trace,
    Traceable,
    Trait,
)
from tui_evo.worlds.episodic import EpisodicWorld
from tui_evo.worlds.flappy.replay import FlappyReplay
from tui_evo.worlds.flappy.rules import (
    FIRST_OBSERVATION,
    FLAP,
    FLAPS,
    FRAMES_PER_SECOND,
    GAP_MIDDLE,
    GLIDE,
    HEIGHT,
    LEVELS,
    OBJECTIVE,
    OFFSET_SUM,
    PIPE_COUNT,
    ROW_COUNT,
    SAMPLED_ROWS,
    SPEED,
    SURVIVED,
    compute_frames_survived,
    compute_measure,
    compute_measure_from_means,
    convert_frames_to_pipes,
)
from tui_evo.worlds.replay import Replay
lazy from tui_evo.worlds.flappy.kernel import create_courses, record_trajectories, simulate_courses

GUIDE: Guide = [
    (
        "What you see",
        "On the left is the flock of generation 1; on the right, the latest, on the same course. "
        "The large bird with a trail is the champion. The others fly level with it, but are shown "
        "up to a second late so that you can tell them apart, and those that die fall away. On "
        "the bar, ● is this flock and ○ the first, which replays whenever it has died out. "
        "A population above 64 shows a sample, from best to worst. The caption names what most "
        "birds do: flailing (they leave the field before the first pipe), level flight (they "
        "reach it and hit it) or threading (they pass pipes).",
    ),
    (
        "Senses and controls",
        "The brain runs 60 times a second. Its weights are the genome.\n"
        "• Bird depth: how far the bird is below (+) or above (-) the middle of the field.\n"
        "• Gap depth: the same for the middle of the next gap.\n"
        "• Pipe distance: where the next pipe is, from left (-) to right (+).\n"
        "• Bird speed: falling (+) or rising (-).\n"
        "• Flap and glide, the controls: the bird flaps when flap is the larger.",
    ),
    (
        "Fitness",
        "Fitness is the time survived, shown as pipes out of 25. Ties go to the bird that died "
        "nearer the gap, or finished with more room. Each generation trains on 4 new courses, so "
        "that it cannot learn one by heart. The champion is chosen on 32 fixed standard courses, "
        "so that a lucky course crowns nobody.",
    ),
    (
        "What this model leaves out",
        "Birds do not see each other, or any pipe but the next. There is no guarantee of "
        "improvement.",
    ),
]


LEVEL = Choice(
    "level",
    "arcade",
    "The field, the pipes and how a flap works.",
    {"arcade": "a broad bird and narrow gaps", "classic": "a point-sized bird and wide gaps"},
)
GAP = Number(
    "gap",
    None,
    "Pixels between pipes; 120 on arcade, 200 on classic.",
    60,
    300,
    tuple(range(60, 301, 10)),
)

LONG_PIPE_COUNT = 1000
TRAINING_COURSES, STANDARD_COURSES, CANDIDATE_COURSES = 4, 32, 1024
EXAM_COURSES, TEST_COURSES = 32, 1000
# slow enough that each learning stage lasts a replay
_DISPLAY_RATES = {"arcade": 1, "classic": 1 / 3}


class Flappy(
    EpisodicWorld[FloatArray, FloatArray],
    Traceable,
    SupportsGeneralizationTest,
    Playable,
    SupportsCurriculum,
):
    """Flappy Bird, where an episode is one course and fitness is the time survived.

    The keyword arguments are the `SETTINGS`: `level`, `gap` and `objective`. An invalid one raises
    `UserError`.
    """

    name = "flappy"
    summary = "a flock of birds learns to fly through pipes"
    SETTINGS = (LEVEL, GAP, OBJECTIVE)
    legend = ((Ink.STAR, "▶ champion"), (Ink.FLOCK, "• flock"), (Ink.FAINT, "• fallen"))
    display_sample_size = 64
    objective = OBJECTIVE
    unit = "pipes"
    test_sample_count = TEST_COURSES
    key_descriptions = frozendict({"space": "flaps"})
    difficulty_description = "narrower gap"
    descriptors = Trait("flaps a second", 0, 8), Trait("px above gap", -80, 80)
    spaces = SpaceSpec(
        observation_names=("bird depth", "gap depth", "pipe distance", "bird speed"),
        action_names=("flap", "glide"),
        is_discrete_action=True,
        uses_sigmoid=True,
    )

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        level = LEVELS[self.settings["level"]]
        if self.settings["gap"] == level.gap:
            # the canonical form of the default gap
            super().__init__(**{**self.settings, "gap": None})
        self.level = level._replace(gap=float(self.settings["gap"] or level.gap))
        self.display_generation_rate = _DISPLAY_RATES[self.settings["level"]]

    def get_setting_value(self, name: str) -> Any:
        return int(self.level.gap) if name == GAP.name else super().get_setting_value(name)

    def create_standard_episodes(self) -> FloatArray:
        """Return the courses with the steepest drops and climbs, which are rare and hardest."""
        candidates = create_courses(self.level, (STANDARD_SEED, 0), CANDIDATE_COURSES, PIPE_COUNT)
        falls = np.diff(candidates[:, :PIPE_COUNT])
        drops = np.argsort(-falls.max(axis=1), kind="stable")
        climbs = np.argsort(falls.min(axis=1), kind="stable")
        return candidates[[*drops[: STANDARD_COURSES // 2], *climbs[: STANDARD_COURSES // 2]]]

    def create_training_episodes(self, key: RandomKey) -> FloatArray:
        return create_courses(self.level, key, TRAINING_COURSES, PIPE_COUNT)

    def run_episodes(
        self,
        batch: GenomeBatch,
        episodes: FloatArray,
        threads: Threads,
        with_behaviors: bool = False,
    ) -> FloatArray:
        return simulate_courses(
            batch, self.level, episodes, with_behaviors or bool(self.formula), threads
        )

    def compute_reward(self, results: FloatArray) -> ScoreArray:
        return compute_frames_survived(results)

    def compute_measure(self, results: FloatArray, name: str) -> ScoreArray:
        return compute_measure(results, self.level, name)

    def compute_behaviors(self, results: FloatArray) -> ScoreArray:
        totals = results.sum(axis=1)
        sums = np.column_stack([totals[:, FLAPS] * FRAMES_PER_SECOND, -totals[:, OFFSET_SUM]])
        return np.asarray(sums / np.maximum(totals[:, [SURVIVED]], 1))

    def sample_measures(
        self, batch: GenomeBatch, seed: int, indices: range, names: Sequence[str], threads: Threads
    ) -> dict[str, ScoreArray]:
        """Return the `SAMPLED_ROWS` in place of `names`, since the measures are not plain means."""
        gap_tops = create_courses(self.level, (seed, indices.start), len(indices), PIPE_COUNT)
        [results] = self.run_episodes(batch, gap_tops, threads)
        rows = SAMPLED_ROWS if self.formula else {"frames": SURVIVED}
        return {name: results[:, row].astype(np.float64) for name, row in rows.items()}

    def compute_test_score(self, get_mean: Callable[[str], ScoreArray]) -> ScoreArray:
        get_measure = partial(compute_measure_from_means, get_mean, TEST_COURSES, self.level)
        return np.asarray(self.formula(get_measure) if self.formula else get_measure("pipes"))

    def is_criterion_met(self, batch: GenomeBatch, fitness: float) -> bool:
        if self.formula:
            return self._can_complete_courses(batch, self.standard_episodes)
        return self.is_mastered(fitness)

    def is_confirmation_batch_passed(self, batch: GenomeBatch, offset: int, index: int) -> bool:
        key = CONFIRMATION_SEED, offset + index
        return self._can_complete_courses(
            batch, create_courses(self.level, key, STANDARD_COURSES, PIPE_COUNT)
        )

    def record_replay(self, batch: GenomeBatch) -> Replay:
        return self._record_course(batch, self._display_course)

    def record_trace(self, batch: GenomeBatch) -> Trace:
        [trajectory], [survived] = record_trajectories(
            batch.first_only, self.level, self._display_course, ROW_COUNT
        )
        trajectory = trajectory[: min(int(survived) + 1, len(trajectory) - 1)]
        return Trace(
            self.record_replay(batch.first_only),
            FRAMES_PER_SECOND,
            observations=trajectory[:, FIRST_OBSERVATION:],
            actions=trajectory[:, FLAP:FIRST_OBSERVATION],
            state={
                "y": trajectory[:, HEIGHT],
                "speed": trajectory[:, SPEED],
                "gap_y": trajectory[:, GAP_MIDDLE],
            },
            event_title="Wingbeats",
            event_tracks={"flap": (trajectory[:, FLAP] > trajectory[:, GLIDE]).astype(np.float32)},
        )

    def iter_test_conditions(self, batch: GenomeBatch) -> Iterator[Condition]:
        conditions = {"new courses": (self, PIPE_COUNT)}
        if not self.formula:  # a formula need not scale with the course length
            conditions["1,000 pipes, per 25"] = self, LONG_PIPE_COUNT
        for narrowing in (10, 20, 30):
            if (gap := int(self.level.gap) - narrowing) >= GAP.low:
                conditions[f"a gap of {gap}"] = self.replace_settings(gap=gap), PIPE_COUNT
        for name, (world, pipe_count) in conditions.items():
            score = world.evaluate_unseen_courses(batch, EXAM_COURSES, pipe_count)
            record = partial(world.record_policy_episode, batch, 0, pipe_count > PIPE_COUNT)
            yield Condition(name, score * PIPE_COUNT / pipe_count, record)

    def to_display_score(self, fitness: float) -> float:
        return fitness if self.formula else float(convert_frames_to_pipes(fitness, self.level))

    def format_score(self, score: float) -> str:
        if self.formula:
            return super().format_score(score)
        return f"{int(score * 10) / 10:.1f}"  # round down: 25.0 means a complete course

    def get_initial_replay(self) -> Replay:
        level = self.level
        heights = np.full((1, 1), level.height / 2, np.float32)
        tops = np.full(PIPE_COUNT, (level.height - level.gap) / 2, np.float32)
        return FlappyReplay(level, tops, heights, np.zeros(1, np.float32))

    def get_guide(self) -> Guide:
        return [*GUIDE[:-1], OBJECTIVE.get_guide_section(), GUIDE[-1]]

    def describe_subject(self) -> str:
        return f"{self.settings['level']}, gap {self.level.gap:.0f}"

    def describe_task(self) -> str:
        return "fly through the pipes"

    def get_overfitting_hint(self) -> str:
        return "Evolve for longer, or train on a narrower gap: k in the app, or --gap."

    def is_mastered(self, fitness: float) -> bool:
        return not self.formula and fitness >= self.level.count_frames(PIPE_COUNT)

    def create_harder_world(self) -> Self | None:
        gap = max(self.level.gap - 10, GAP.low)
        return self.replace_settings(gap=gap) if gap < self.level.gap else None

    def record_policy_episode(self, batch: GenomeBatch, course: int, is_long: bool) -> Replay:
        return self._record_course(
            batch, self._create_unseen_course(course, LONG_PIPE_COUNT if is_long else PIPE_COUNT)
        )

    def record_keyboard_episode(self, presses: Sequence[tuple[float, str]], course: int) -> Replay:
        flaps = np.zeros(self.level.count_frames(PIPE_COUNT), np.float32)
        frames = [round(time * FRAMES_PER_SECOND) for time, _ in presses]
        flaps[[frame for frame in frames if frame < len(flaps)]] = 1
        placeholder = GenomeBatch(self.default_network, np.zeros((1, self.genome_size)))
        return self._record_course(
            placeholder, self._create_unseen_course(course, PIPE_COUNT), flaps
        )

    def evaluate_unseen_courses(
        self, batch: GenomeBatch, course_count: int, pipe_count: int
    ) -> float:
        """Return the first genome's mean whole pipes, or formula score, on held-out courses."""
        gap_tops = create_courses(self.level, (UNSEEN_SEED, 0), course_count, pipe_count)
        results = self.run_episodes(batch, gap_tops, Threads(1))
        if self.formula:
            return float(self.compute_fitness(results)[0])
        passed = [self.level.count_pipes_passed(int(frames)) for frames in results[0, :, SURVIVED]]
        return float(np.mean(passed))

    @cached_property
    def _display_course(self) -> FloatArray:
        """The standard course whose first gap is at the upper quartile of y."""
        first_gaps = self.standard_episodes[:, 0]
        return np.asarray(self.standard_episodes[first_gaps.argsort()[STANDARD_COURSES * 3 // 4]])

    def _create_unseen_course(self, course: int, pipe_count: int) -> FloatArray:
        return np.asarray(create_courses(self.level, (UNSEEN_SEED, course), 1, pipe_count)[0])

    def _can_complete_courses(self, batch: GenomeBatch, gap_tops: FloatArray) -> bool:
        results = self.run_episodes(batch, gap_tops, Threads(1))
        return bool(results[0, :, SURVIVED].min() >= self.level.count_frames(PIPE_COUNT))

    def _record_course(
        self, batch: GenomeBatch, gap_tops: FloatArray, *presses: FloatArray
    ) -> Replay:
        trajectory, survived = record_trajectories(
            batch, self.level, gap_tops, HEIGHT + 1, *presses
        )
        return FlappyReplay(self.level, gap_tops[:-1], trajectory[:, :, HEIGHT], survived)
