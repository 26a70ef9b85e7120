"""The base class of worlds that score a genome by its mean over seeded episodes."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from tui_evo.arrays import FloatArray, RandomKey, ScoreArray
from tui_evo.jit.seeds import CONFIRMATION_SEED, TEST_SEED
from tui_evo.networks.base import GenomeBatch
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import HasDescriptors, Solvable, Stochastic
from tui_evo.worlds.objective import ObjectiveChoice
from tui_evo.worlds.sampling import (
    CONFIRMATION_BATCH_COUNT,
    ScoreEstimate,
    confirm_mean,
    derive_episode_offset,
    estimate_score,
)


class EpisodicWorld[Episodes, Results](World, HasDescriptors, Stochastic, Solvable):
    """Implements the objective, training, validation, the test score and the solved criterion.

    A subclass creates and runs episodes. `Episodes` is its type for a batch of episodes, and
    `Results` its type for the outcome of every genome in every episode of a batch.
    """

    objective: ClassVar[ObjectiveChoice]  # one of `SETTINGS`; a formula overrides `unit`
    is_tall = True
    validation_candidate_count = 15

    test_sample_count: int  # independent samples in the test score
    episodes_per_sample = 1
    # The mean reward that solves the world. If None, `is_criterion_met` decides.
    reward_threshold: float | None = None
    confirmation_sample_count = 100  # initial size of the test against `reward_threshold`
    confirmation_thread_count: ClassVar[int | None] = 1  # None chooses it automatically

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        self.formula = self.objective.parse_formula(self.settings["objective"])
        if self.formula:
            self.unit = self.objective.get_unit(self.formula)

    @abstractmethod
    def create_standard_episodes(self) -> Episodes:
        """Return the fixed episodes that select the champion."""

    @abstractmethod
    def create_training_episodes(self, key: RandomKey) -> Episodes:
        """Return the episodes of the generation that `key` names."""

    @abstractmethod
    def run_episodes(
        self,
        batch: GenomeBatch,
        episodes: Episodes,
        threads: Threads,
        with_behaviors: bool = False,
    ) -> Results:
        """Run every genome in every episode. `compute_behaviors` requires `with_behaviors`."""

    @abstractmethod
    def compute_reward(self, results: Results) -> ScoreArray:
        """Return the fitness under the named objective, with shape (genomes,)."""

    @abstractmethod
    def compute_measure(self, results: Results, name: str) -> ScoreArray:
        """Return the objective's measure `name`, with shape (genomes,)."""

    @abstractmethod
    def compute_behaviors(self, results: Results) -> ScoreArray:
        """Return the behavior descriptors, with shape (genomes, traits)."""

    @abstractmethod
    def sample_measures(
        self, batch: GenomeBatch, seed: int, indices: range, names: Sequence[str], threads: Threads
    ) -> Mapping[str, ScoreArray]:
        """Return one genome's measures `names`, each with shape (len(indices),).

        `seed` is `TEST_SEED` or `CONFIRMATION_SEED`, and each index names one independent sample.
        """

    def is_criterion_met(self, batch: GenomeBatch, fitness: float) -> bool:
        """Return whether one genome, of standard `fitness`, passes on the standard episodes."""
        raise NotImplementedError

    def is_confirmation_batch_passed(self, batch: GenomeBatch, offset: int, index: int) -> bool:
        """Return whether one genome passes on batch `index` of the new episodes from `offset`."""
        raise NotImplementedError

    @cached_property
    def standard_episodes(self) -> Episodes:
        """The cached result of `create_standard_episodes`."""
        return self.create_standard_episodes()

    def compute_fitness(self, results: Results) -> ScoreArray:
        """Return the objective's value, with shape (genomes,)."""
        if self.formula:
            return np.asarray(self.formula(partial(self.compute_measure, results)))
        return self.compute_reward(results)

    def compute_test_score(self, get_mean: Callable[[str], ScoreArray]) -> ScoreArray:
        """Return the score in `unit`, elementwise, from means of what `sample_measures` returns."""
        return np.asarray(self.formula(get_mean) if self.formula else get_mean("reward"))

    def evaluate_episodes(
        self,
        batch: GenomeBatch,
        episodes: Episodes,
        threads: Threads,
        with_behaviors: bool = False,
    ) -> list[ScoreArray]:
        """Return a list of the fitness and, if `with_behaviors`, the behavior descriptors."""
        results = self.run_episodes(batch, episodes, threads, with_behaviors)
        return self.reduce_results(results, with_behaviors)

    def reduce_results(self, results: Results, with_behaviors: bool) -> list[ScoreArray]:
        """Return what `evaluate_episodes` returns for `results`."""
        fitness = self.compute_fitness(results)
        return [fitness, self.compute_behaviors(results)] if with_behaviors else [fitness]

    def score(self, batch: GenomeBatch, threads: Threads) -> ScoreArray:
        return self.evaluate_episodes(batch, self.standard_episodes, threads)[0]

    def evaluate_training(self, batch: GenomeBatch, key: RandomKey, threads: Threads) -> ScoreArray:
        return self.evaluate_episodes(batch, self.create_training_episodes(key), threads)[0]

    def evaluate_with_descriptors(
        self, batch: GenomeBatch, key: RandomKey, threads: Threads
    ) -> tuple[ScoreArray, FloatArray]:
        episodes = self.create_training_episodes(key)
        fitness, behaviors = self.evaluate_episodes(batch, episodes, threads, with_behaviors=True)
        return fitness, behaviors.astype(np.float32)

    def run_test(self, batch: GenomeBatch, threads: Threads) -> ScoreEstimate:
        offset, sample_count = derive_episode_offset(batch), self.test_sample_count
        indices = range(offset, offset + sample_count)
        names = sorted(self.formula.metric_names) if self.formula else ["reward"]
        samples = self.sample_measures(batch.first_only, TEST_SEED, indices, names, threads)
        return estimate_score(
            samples, self.compute_test_score, sample_count * self.episodes_per_sample
        )

    def is_solved_by(self, batch: GenomeBatch, fitness: float) -> bool:
        batch, threshold = batch.first_only, self.reward_threshold
        if threshold is None:
            is_passed = self.is_criterion_met(batch, fitness)
        elif self.formula:
            threads = Threads(self.confirmation_thread_count)
            results = self.run_episodes(batch, self.standard_episodes, threads)
            is_passed = bool(self.compute_reward(results)[0] >= threshold)
        else:
            is_passed = bool(fitness >= threshold)
        return is_passed and (Stochastic not in self.capabilities or self._confirm_solved(batch))

    def _confirm_solved(self, batch: GenomeBatch) -> bool:
        """Return whether one genome also meets the solved criterion on new episodes."""
        offset = derive_episode_offset(batch)
        if self.reward_threshold is None:
            return all(
                self.is_confirmation_batch_passed(batch, offset, index)
                for index in range(CONFIRMATION_BATCH_COUNT)
            )

        def sample_rewards(indices: range) -> ScoreArray:
            indices = range(offset + indices.start, offset + indices.stop)
            threads = Threads(self.confirmation_thread_count)
            samples = self.sample_measures(batch, CONFIRMATION_SEED, indices, ["reward"], threads)
            return samples["reward"]

        return confirm_mean(sample_rewards, self.reward_threshold, self.confirmation_sample_count)
