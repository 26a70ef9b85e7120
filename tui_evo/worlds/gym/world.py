"""A Gymnasium environment as a world: scores, behavior descriptors and replays."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray, RandomKey, ScoreArray
from tui_evo.errors import UserError
from tui_evo.jit.seeds import (
    GYM_BUILTIN_STANDARD_SEEDS,
    GYM_CONFIRMATION_SEEDS,
    GYM_EXAM_SEEDS,
    GYM_PLAY_SEEDS,
    GYM_RESERVED_SEEDS,
    GYM_STANDARD_SEEDS,
    GYM_TEST_SEEDS,
    TEST_SEED,
)
from tui_evo.networks.base import GenomeBatch
from tui_evo.parallel.threads import Threads
from tui_evo.settings import Number
from tui_evo.worlds.base import Guide, World
from tui_evo.worlds.capabilities import (
    Condition,
    Playable,
    Solvable,
    SupportsGeneralizationTest,
    Trace,
    Traceable,
)
from tui_evo.worlds.episodic import EpisodicWorld
from tui_evo.worlds.gym.episodes import EpisodeResults, run_episodes
from tui_evo.worlds.gym.inspection import EnvironmentInfo, inspect_environment
from tui_evo.worlds.gym.interactive import (
    KeyMap,
    LiveReplay,
    is_playable,
    render_calibration_frames,
)
from tui_evo.worlds.gym.replay import RenderedEpisode, SilhouetteReplay, render_episode
from tui_evo.worlds.gym.specs import is_builtin
from tui_evo.worlds.objective import Measure, ObjectiveChoice
from tui_evo.worlds.plotted import PlottedReplay
from tui_evo.worlds.replay import FailedReplay, Replay

OBJECTIVE = ObjectiveChoice.create(
    {"reward": "the environment's own reward"},
    {
        "reward": Measure("reward", "the sum of an episode's rewards"),
        "steps": Measure("steps", "how long an episode lasts"),
    },
)

MAX_EPISODE_STEPS = Number(
    "max_episode_steps",
    None,
    "Truncate an episode after this many steps; by default at the environment's time limit.",
    1,
    1_000_000,
    stops=(100, 200, 500, 1000, 2000, 5000, 10_000, 100_000),
)

TRAINING_EPISODES = 2
_EXAM_GROUP_SIZE = 25  # episodes
_TEST_EPISODES, _LONG_TEST_EPISODES, _LONG_EPISODE_STEPS = 200, 100, 500


class GymWorld(
    EpisodicWorld[Sequence[int], EpisodeResults], Traceable, SupportsGeneralizationTest, Playable
):
    """The base of the classes that `create_gym_world_class` creates. Episodes are seeds."""

    environment_info: EnvironmentInfo  # on the class, with the default time limit

    SETTINGS = (OBJECTIVE, MAX_EPISODE_STEPS)
    is_bit_reproducible = False
    objective = OBJECTIVE
    unit = "reward"
    confirmation_thread_count = None
    validation_candidate_count = 2
    _keyboard_episode: tuple[int, LiveReplay] | None = None  # the latest, with its course

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        if max_episode_steps := self.settings[MAX_EPISODE_STEPS.name]:
            self.environment_info = self.environment_info.replace_time_limit(max_episode_steps)
        is_long = self.get_setting_value(MAX_EPISODE_STEPS.name) > _LONG_EPISODE_STEPS
        self.test_sample_count = _LONG_TEST_EPISODES if is_long else _TEST_EPISODES
        self.reward_threshold = self.environment_info.spec.reward_threshold
        self.restrict_capabilities(
            {
                Solvable: self.reward_threshold is not None,
                Playable: is_playable(type(self).environment_info),
            }
        )
        self.notes = tuple(self._generate_notes())
        self.descriptors = self.environment_info.descriptors

    def create_standard_episodes(self) -> Sequence[int]:
        return (
            GYM_BUILTIN_STANDARD_SEEDS
            if is_builtin(self.environment_info.spec)
            else GYM_STANDARD_SEEDS
        )

    def create_training_episodes(self, key: RandomKey) -> Sequence[int]:
        """Return 32-bit seeds outside `GYM_RESERVED_SEEDS`."""
        seeds = np.random.SeedSequence(key).generate_state(TRAINING_EPISODES).tolist()
        return [
            seed + len(GYM_RESERVED_SEEDS) if seed in GYM_RESERVED_SEEDS else seed for seed in seeds
        ]

    def run_episodes(
        self,
        batch: GenomeBatch,
        episodes: Sequence[int],
        threads: Threads,
        with_behaviors: bool = False,
    ) -> EpisodeResults:
        return run_episodes(self.environment_info, batch, episodes, threads)

    def compute_reward(self, results: EpisodeResults) -> ScoreArray:
        return self.compute_measure(results, "reward")

    def compute_measure(self, results: EpisodeResults, name: str) -> ScoreArray:
        return np.asarray(getattr(results, name).mean(axis=1))

    def compute_behaviors(self, results: EpisodeResults) -> ScoreArray:
        return self.compute_measure(results, "behavior")

    def compute_fitness(self, results: EpisodeResults) -> ScoreArray:
        """Return NaN for a genome with a NaN reward, even if the formula omits the reward."""
        return np.where(
            np.isnan(results.reward).any(axis=1), np.nan, super().compute_fitness(results)
        )

    def sample_measures(
        self, batch: GenomeBatch, seed: int, indices: range, names: Sequence[str], threads: Threads
    ) -> dict[str, ScoreArray]:
        seed_range = GYM_TEST_SEEDS if seed == TEST_SEED else GYM_CONFIRMATION_SEEDS
        seeds = [seed_range[index % len(seed_range)] for index in indices]
        results = self.run_episodes(batch, seeds, threads)
        is_failed = np.isnan(results.reward[0])
        return {name: np.where(is_failed, np.nan, getattr(results, name)[0]) for name in names}

    def record_replay(self, batch: GenomeBatch) -> Replay:
        return self.record_trace(batch).replay

    def record_trace(self, batch: GenomeBatch) -> Trace:
        return self._record_seeded_trace(batch, self.standard_episodes[0])

    def iter_test_conditions(self, batch: GenomeBatch) -> Iterator[Condition]:
        """Yield nothing if no seed changes the episode, since none would then be new."""
        standard = run_episodes(
            self.environment_info, batch.first_only, self.standard_episodes[:1], Threads()
        )
        exam = run_episodes(self.environment_info, batch.first_only, GYM_EXAM_SEEDS, Threads())
        if all((new == known).all() for new, known in zip(exam, standard, strict=True)):
            return
        for start in range(0, len(GYM_EXAM_SEEDS), _EXAM_GROUP_SIZE):
            group = slice(start, start + _EXAM_GROUP_SIZE)
            seeds = GYM_EXAM_SEEDS[group]
            results = EpisodeResults(*(values[:, group] for values in exam))
            yield Condition(
                f"new episodes {start + 1} to {start + _EXAM_GROUP_SIZE}",
                float(self.compute_fitness(results)[0]),
                partial(self._record_worst_replay, batch, seeds, results),
            )

    def get_initial_replay(self) -> Replay:
        return PlottedReplay.create_empty(self.spaces)

    def get_guide(self) -> Guide:
        rule = (
            f"Fitness is the mean of the summed reward, in episodes of at most "
            f"{self.environment_info.spec.max_episode_steps:,} steps. Each generation trains on "
            f"{TRAINING_EPISODES} new episodes. Champions are judged on {len(GYM_STANDARD_SEEDS)} "
            "fixed ones, and a replay shows the first of those."
        )
        return [*super().get_guide(), ("Fitness", rule), OBJECTIVE.get_guide_section()]

    def describe_subject(self) -> str:
        return self.environment_info.spec.id

    def describe_task(self) -> str:
        return f"earn reward in {self.environment_info.spec.id}"

    def get_setting_value(self, name: str) -> Any:
        if name == MAX_EPISODE_STEPS.name:
            return self.environment_info.spec.max_episode_steps
        return super().get_setting_value(name)

    def _generate_notes(self) -> Iterator[str]:
        if self.environment_info.has_default_limit:
            yield (
                f"{self.name} has no time limit, so episodes are truncated after "
                f"{self.environment_info.spec.max_episode_steps:,} steps; "
                f"{MAX_EPISODE_STEPS.flag} changes that"
            )
        if not self.environment_info.is_reproducible:
            yield (
                f"{self.name} is not reproducible: the same seed and actions gave different "
                "episodes, so scores will not repeat; take its random numbers from "
                "self.np_random, and call super().reset(seed=seed)"
            )

    def _record_worst_replay(
        self, batch: GenomeBatch, seeds: Sequence[int], results: EpisodeResults
    ) -> Replay:
        return self._record_seeded_trace(batch, seeds[int(results.reward.argmin())]).replay

    def _record_steps(self, batch: GenomeBatch, seed: int) -> list[NDArray[Any]]:
        """Return an episode's observations, network outputs and rewards, with a row per step."""
        recorded_steps = list[tuple[Any, ...]]()
        run_episodes(
            self.environment_info,
            batch.first_only,
            [seed],
            Threads(1),
            lambda *step: recorded_steps.append(step),
        )
        return [np.concatenate(values) for values in zip(*recorded_steps, strict=True)]

    def _record_seeded_trace(self, batch: GenomeBatch, seed: int) -> Trace:
        """Trace the episode of `seed`. Its replay is plots if the environment cannot render."""
        info = self.environment_info
        observations, outputs, rewards = self._record_steps(batch, seed)
        scores = self._compute_running_scores(rewards)
        assert info.spaces.action_space
        plots = self._create_plots(observations, outputs, rewards)
        replay: Replay = plots
        if info.can_render:
            try:
                steps, frames = render_episode(
                    info, seed, info.spaces.action_space.decode_batch(outputs)
                )
                replay = SilhouetteReplay(
                    steps, frames, info.rate, scores.tolist(), self.format_fitness
                )
                replay.get_plots = lambda: plots
            except UserError as error:
                replay = plots.attach_error(_describe_render_error(info, error))
        if info.has_default_limit and len(rewards) == info.spec.max_episode_steps:
            replay.truncation = f"truncated at {len(rewards):,} steps"
        return Trace(replay, info.rate, observations, outputs, {"reward": rewards})

    def _compute_running_scores(self, rewards: ScoreArray) -> ScoreArray:
        """Return the score at the start and after each step."""
        totals = np.append(0, rewards.cumsum())
        step_counts = np.arange(float(len(totals)))
        return self.compute_fitness(
            EpisodeResults(totals[:, None], step_counts[:, None], np.empty(0))
        )

    def _create_plots(
        self, observations: FloatArray, outputs: FloatArray, rewards: ScoreArray
    ) -> PlottedReplay:
        plots = PlottedReplay(
            self.spaces, observations, outputs, rewards, self.environment_info.rate
        )
        return plots.replace_scoring(
            self._compute_running_scores(rewards).item, self.format_fitness
        )

    @property
    def key_descriptions(self) -> Mapping[str, str]:
        return self._key_map.descriptions

    def record_keyboard_episode(self, presses: Sequence[tuple[float, str]], course: int) -> Replay:
        actions = self._key_map.compute_actions(presses)
        if (
            self._keyboard_episode
            and self._keyboard_episode[0] == course
            and self._keyboard_episode[1].replace_actions(actions)
        ):
            return self._keyboard_episode[1]
        self._keyboard_episode = None
        try:
            self._keyboard_episode = (
                course,
                self._create_live_replay(course, actions, self._key_map.rate),
            )
        except UserError as error:
            return FailedReplay(_describe_render_error(self.environment_info, error))
        return self._keyboard_episode[1]

    def record_policy_episode(self, batch: GenomeBatch, course: int, is_long: bool) -> Replay:
        """Replay `batch` on `course`. `is_long` only selects the environment's own step rate."""
        assert self.spaces.action_space
        try:
            observations, outputs, rewards = self._record_steps(batch, _get_course_seed(course))
        except UserError as error:
            return FailedReplay(str(error))
        rate = self.environment_info.rate if is_long else self._key_map.rate
        plots = self._create_plots(observations, outputs, rewards)
        try:
            replay = self._create_live_replay(
                course, self.spaces.action_space.decode_batch(outputs), rate
            )
        except UserError as error:
            return plots.attach_error(_describe_render_error(self.environment_info, error))
        replay.get_plots = lambda: plots
        replay.result = self._compute_score(rewards.cumsum()[-1], len(rewards))
        return replay

    @cached_property
    def _key_map(self) -> KeyMap:
        return KeyMap(self.environment_info)

    def _create_live_replay(self, course: int, actions: NDArray[Any], rate: int) -> LiveReplay:
        seed = _get_course_seed(course)
        frames = render_calibration_frames(self.environment_info, seed)
        return LiveReplay(
            RenderedEpisode(self.environment_info, seed),
            frames,
            actions,
            rate,
            self._compute_score,
            self.format_fitness,
        )

    def _compute_score(self, reward: float, steps: int) -> float:
        results = EpisodeResults(np.array([[reward]]), np.array([[float(steps)]]), np.empty(0))
        return float(self.compute_fitness(results)[0])


def _get_course_seed(course: int) -> int:
    return GYM_PLAY_SEEDS[course % len(GYM_PLAY_SEEDS)]


def _describe_render_error(info: EnvironmentInfo, error: UserError) -> str:
    is_mujoco = "mujoco" in str(info.spec.entry_point)
    if (
        is_mujoco
        and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"}
        and sys.platform == "linux"
    ):
        return "MuJoCo cannot render without a display; MUJOCO_GL=egl may work"
    return f"Cannot render: {error}"


@cache
def create_gym_world_class(id: str) -> type[World]:
    """Return the world class for a Gymnasium `id`. "module:Name" imports that module.

    Raises `SettingError` as `inspect_environment` does.
    """
    info = inspect_environment(id)
    module, separator, _ = id.rpartition(":")
    if id != (versioned_id := module + separator + info.spec.id):
        return create_gym_world_class(versioned_id)  # so that saved files name the version
    members = {
        "name": f"gym:{id}",
        "summary": f"Gymnasium's {info.spec.id}",
        "environment_info": info,
        "spaces": info.spaces,
        "defaults": {"population": 48},  # one `es` search; episodes are expensive
    }
    return type(GymWorld.__name__, (GymWorld,), members)
