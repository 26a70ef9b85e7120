"""Evaluates genomes in a world file: fitness, measures, descriptors and the solved criterion."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from itertools import batched
from time import perf_counter
from typing import Any, ClassVar

import numpy as np

from tui_evo.arrays import RandomKey, ScoreArray
from tui_evo.jit.compiler_process import CompileRequest
from tui_evo.jit.seeds import CONFIRMATION_SEED, STANDARD_SEED
from tui_evo.networks.base import GenomeBatch, NetworkSpec
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.capabilities import Solvable, Stochastic, Trait
from tui_evo.worlds.episodic import EpisodicWorld
from tui_evo.worlds.kit.api import Ending
from tui_evo.worlds.kit.definition import Definition, Episode
from tui_evo.worlds.kit.diagnostics import guard_user_code
from tui_evo.worlds.kit.interpreter import probe_hooks
from tui_evo.worlds.kit.results import (
    OBSERVATION_SUMS_ROW,
    STATE_ROW,
    STEP_COUNT_ROW,
    TOTAL_REWARD_ROW,
)
from tui_evo.worlds.kit.script import Script
lazy from tui_evo.worlds.kit.cross_check import CrossChecker
lazy from tui_evo.worlds.kit.engine import Engine

MAX_CHUNK_VALUES = 2**22  # of genomes × episodes × rows, which bounds the memory of scoring
# The minimum size of a test; smaller where each episode has its own `setup`.
MIN_TEST_EPISODES, MIN_TEST_GENERATED_EPISODES = 1000, 200
MIN_TEST_SETS = 16  # a set of `EPISODES` episodes is one independent sample


class ScoringWorld(EpisodicWorld[Sequence[Episode], ScoreArray]):
    """The base of `KitWorld` that runs and scores episodes.

    Its results are the final rows of `results.py`, with shape (genomes, episodes, rows).
    """

    script: Script  # an instance may have a copy, with globals of its own
    # The settings are appended to its arguments. A user's file has none, so that it runs only once.
    compile_request: ClassVar[CompileRequest | None] = None

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        values = tuple((each.name, self.settings[each.name]) for each in self.script.settings)
        self.definition = definition = _create_definition(self.script, values)
        self.script, self.spaces = definition.script, definition.spaces
        self.defaults = definition.defaults
        self.descriptors = self.script.traits or self._create_default_descriptors()
        if not self.formula:
            self.unit = definition.unit
        if not definition.is_stochastic:
            self.validation_candidate_count = 0
        self.reward_threshold = None if definition.has_solved_hook else definition.reward_threshold
        self.episodes_per_sample = definition.episode_count
        min_count = MIN_TEST_GENERATED_EPISODES if definition.is_generated else MIN_TEST_EPISODES
        self.test_sample_count = max(-(-min_count // definition.episode_count), MIN_TEST_SETS)
        self.confirmation_sample_count = max(self.test_sample_count // 4, MIN_TEST_SETS)
        self._fitness_row = STATE_ROW + len(definition.fields)
        # The results of the last batch's best genome, so that `solved` need not run it again.
        self._best_results: dict[tuple[NetworkSpec, bytes], ScoreArray] = {}
        self.restrict_capabilities(
            {
                Solvable: definition.reward_threshold is not None or definition.has_solved_hook,
                Stochastic: definition.is_stochastic,
            }
        )

    def create_standard_episodes(self) -> Sequence[Episode]:
        return self.definition.create_episode_sets(STANDARD_SEED)

    def create_training_episodes(self, key: RandomKey) -> Sequence[Episode]:
        if not self.definition.is_stochastic:
            return self.standard_episodes
        return self.definition.create_episodes(key, self.definition.episode_count)

    def run_episodes(
        self,
        batch: GenomeBatch,
        episodes: Sequence[Episode],
        threads: Threads,
        with_behaviors: bool = False,
    ) -> ScoreArray:
        return self._engine.run_episodes(batch, episodes, self.definition.max_steps, threads)

    def evaluate_episodes(
        self,
        batch: GenomeBatch,
        episodes: Sequence[Episode],
        threads: Threads,
        with_behaviors: bool = False,
    ) -> list[ScoreArray]:
        """Evaluate in chunks of bounded memory, and cross-check against the interpreter."""
        definition, start_time = self.definition, perf_counter()
        definition.require_unchanged_globals()
        chunk_size = max(MAX_CHUNK_VALUES // (len(episodes) * self._engine.row_count), 1)
        chunks = []
        for first in range(0, max(len(batch), 1), chunk_size):
            chunk = GenomeBatch(batch.network, batch.genomes[first : first + chunk_size])
            results = self.run_episodes(chunk, episodes, threads)
            chunks.append(self.reduce_results(results, with_behaviors))
            if definition.has_solved_hook and not definition.is_stochastic and len(chunk):
                best = chunks[-1][0].argmax()
                key = chunk.network, chunk.genomes[best].tobytes()
                self._best_results = {key: results[best].copy()}
        outputs = [np.concatenate(column) for column in zip(*chunks, strict=True)]
        seconds = perf_counter() - start_time
        self._cross_checker.check_within_budget(batch, outputs[0], episodes, seconds)
        return outputs

    def validate_policy(self, batch: GenomeBatch) -> None:
        self._cross_checker.check(batch, self.definition.display_episode)

    def compute_reward(self, results: ScoreArray) -> ScoreArray:
        definition, scores = self.definition, results[..., self._fitness_row]
        if not definition.has("combine") or scores.shape[1] < definition.episode_count:
            return _compute_episode_mean(scores)
        sets = scores.reshape(-1, definition.episode_count)
        combined = definition.call("combine", sets, world=definition.display_episode.world)
        if np.shape(combined) != (len(sets),):
            self.script.raise_error_at(
                "combine", "combine must return one score for each row of scores"
            )
        return _compute_episode_mean(np.asarray(combined, np.float64).reshape(len(scores), -1))

    def compute_measure(self, results: ScoreArray, name: str) -> ScoreArray:
        if name in self.script.measures:
            return _compute_episode_mean(results[..., self._get_result_row("measure", name)])
        if name == "reward":
            return self.compute_reward(results)
        return _compute_episode_mean(results[..., STEP_COUNT_ROW])

    def compute_behaviors(self, results: ScoreArray) -> ScoreArray:
        if self.script.traits:
            first = self._get_result_row("behaviour", self.descriptors[0].name)
            return _compute_episode_mean(results[..., first : first + len(self.descriptors)])
        sums = results[..., OBSERVATION_SUMS_ROW : OBSERVATION_SUMS_ROW + 2]
        descriptors = sums / results[..., [STEP_COUNT_ROW]]
        if len(self.spaces.observation_names) == 1:
            descriptors[..., 1] = results[..., STEP_COUNT_ROW]
        return _compute_episode_mean(descriptors)

    def sample_measures(
        self, batch: GenomeBatch, seed: int, indices: range, names: Sequence[str], threads: Threads
    ) -> dict[str, ScoreArray]:
        """Take each set of `EPISODES` episodes as one sample."""
        size = self.episodes_per_sample
        # Each generated episode holds its own arrays, so few are created at a time.
        chunk_size = 1 if self.definition.is_generated else -(-MIN_TEST_EPISODES // size)
        chunks = []
        for chunk in batched(indices, chunk_size, strict=False):
            keys = [(seed, index) for index in chunk]
            episodes = [each for key in keys for each in self.definition.create_episodes(key, size)]
            results = self.run_episodes(batch, episodes, threads).reshape(len(keys), size, -1)
            chunks.append([self.compute_measure(results, name) for name in names])
        return dict(zip(names, np.hstack(chunks), strict=True))

    def is_criterion_met(self, batch: GenomeBatch, fitness: float) -> bool:
        return self._call_solved(batch, self.standard_episodes)

    def is_confirmation_batch_passed(self, batch: GenomeBatch, offset: int, index: int) -> bool:
        set_count = len(self.standard_episodes) // self.episodes_per_sample
        first_index = offset + index * set_count
        episodes = self.definition.create_episode_sets(CONFIRMATION_SEED, first_index)
        return self._call_solved(batch, episodes)

    def compute_endings(
        self,
        batch: GenomeBatch,
        starts: Sequence[Any] | None = None,
        steps: int | None = None,
        *,
        episodes: Sequence[Episode] = (),
    ) -> list[Ending]:
        """Run the first genome, and return each episode's ending. This is the hook's `trial`.

        Args:
            starts: The States to start from, in place of `episodes`.
            steps: The step limit, by default `STEPS`.
            episodes: The episodes to run, by default the standard ones.
        """
        definition, episodes = self.definition, episodes or self.standard_episodes
        if starts is not None:
            world = definition.display_episode.world
            episodes = [Episode(definition.State(*start), world) for start in starts]
        if not episodes:
            return []
        steps = definition.max_steps if steps is None else max(0, int(steps))
        results = self._best_results.get((batch.network, batch.genomes[:1].tobytes()))
        if results is None or starts is not None or steps != definition.max_steps:
            [results] = self._engine.run_episodes(batch.first_only, episodes, steps, Threads(1))
        return [
            Ending(
                definition.decode_state(rows[STATE_ROW : self._fitness_row]),
                int(rows[STEP_COUNT_ROW]),
                float(rows[TOTAL_REWARD_ROW]),
            )
            for rows in results
        ]

    @cached_property
    def _engine(self) -> Engine:
        if request := self.compile_request:
            stored = {
                each.name: each.to_json(self.settings[each.name]) for each in self.script.settings
            }
            request = request._replace(arguments=(*request.arguments, stored))
        return Engine(self.definition, request)

    @cached_property
    def _cross_checker(self) -> CrossChecker:
        return CrossChecker(self.definition, self._engine)

    def _call_solved(self, batch: GenomeBatch, episodes: Sequence[Episode]) -> bool:
        """Return the result of the file's `solved`, whose `trial()` runs `episodes`."""
        trial = partial(self.compute_endings, batch, episodes=episodes)
        world = self.definition.display_episode.world
        return bool(self.definition.call("solved", trial, world=world))

    def _create_default_descriptors(self) -> tuple[Trait, ...]:
        """Return the means of the first two observations; with one, its mean and the length."""
        traits = []
        for index, name in enumerate(self.spaces.observation_names[:2]):
            scale = self.spaces.get_observation_scale(index)
            traits.append(Trait(f"mean {name}", -scale, scale))
        return (*traits, Trait("steps", 0, self.definition.max_steps))[:2]

    def _get_result_row(self, hook: str, name: str) -> int:
        return self._fitness_row + 1 + self.script.result_columns.index((hook, name))


@lru_cache(maxsize=32)
def _create_definition(script: Script, settings: tuple[tuple[str, Any], ...]) -> Definition:
    """Return the definition for `settings`, after probing its hooks in CPython."""
    if script.reload and script.may_change_globals:
        script = script.reload()
    with guard_user_code(script.file):
        definition = Definition(script, dict(settings))
        probe_hooks(definition)
    return definition


def _compute_episode_mean(values: ScoreArray) -> ScoreArray:
    """Return the mean over axis 1, summed in order. `np.mean` picks its order by the shape."""
    with np.errstate(all="ignore"):
        return np.asarray(np.cumsum(values, axis=1)[:, -1] / values.shape[1])
