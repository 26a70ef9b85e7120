"""Concurrent evolution strategies with mirrored sampling, which restart when they stagnate.

At each age in `check_ages`, a search restarts unless it is still improving and ranks in the better
half of the earlier searches at that age.
"""

import math
import zlib
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey, ScoreArray
from tui_evo.genomes import Encoding
from tui_evo.genomes.body import BodyEncoding, create_sampler
from tui_evo.networks.base import clip_weights
from tui_evo.strategies.base import (
    MAX_COUNT,
    MOVED,
    RESTARTED,
    UNCHANGED,
    ArraySpec,
    EvaluatedPopulation,
    Offspring,
    Strategy,
    get_quantile,
    has_improved,
)
lazy from tui_evo.jit.random import sample_normal

INITIAL_SIGMA = 0.2  # the standard deviation of a new search's samples, in gene scales
LEARNING_RATE = 0.45  # the length of the mean's step, in standard deviations
SIGMA_DECAY_GENERATIONS = 60  # the age at which sigma has fallen by a factor of √2
RESTART_HISTORY_SIZE = 16  # the number of earlier searches whose scores each check stores
# To pass a check, a search's gain since the last one must exceed this fraction of its best score's
# lead over the upper quartile of its current samples.
MIN_GAIN = 0.1
BODY_SIZE_COUNT = 8  # the best body is kept for each mass count, modulo this
INHERITANCE_RATE = 0.85  # the fraction of body restarts that keep the parent's network


class BestScores(NamedTuple):
    """Each search's best score, in columns of shape (searches,)."""

    current: ScoreArray  # since its last check
    previous: ScoreArray  # between its last two checks


@dataclass(frozen=True, slots=True)
class EsState:
    """The concurrent searches, and the scores that decide on their restarts."""

    means: FloatArray  # (searches, genes)
    ages: FloatArray  # (searches,) generations since each started
    best_scores: BestScores
    restart_history: ScoreArray  # (checks, RESTART_HISTORY_SIZE) best scores of earlier searches


@dataclass(frozen=True, slots=True)
class BodyEsState(EsState):
    """The state for evolving bodies.

    `restart_history` has an extra first axis, indexed by `2 * body size + inherited`.
    """

    inherited: FloatArray  # (searches,) 1 if the search started with its parent's network, else 0
    elites: FloatArray  # (BODY_SIZE_COUNT, genes) the best genome of each size
    elite_scores: ScoreArray  # (BODY_SIZE_COUNT,)


class EvolutionStrategy[StateT: EsState = EsState](Strategy[StateT]):
    """Splits the population among `search_count` independent searches, each with one mean."""

    summary = "the strongest, with nothing to tune"
    explanation = (
        "The population is shared among a few searches. Each keeps one central genome, tries "
        "pairs of opposite random changes to it, and moves the centre towards the better of each "
        "pair, in steps that shrink with age. A search soon settles on one way of moving, so one "
        "that lags behind earlier searches of its age, or stops gaining, makes way for a new "
        "start. That is why the median dips while the best so far climbs."
    )
    supports_body_evolution = True
    stagnation_hint = "new starts go on; wait, or stop here"
    check_ages = tuple(50 * 2**check for check in range(20))  # when a search may restart
    STATE_CLASS: ClassVar[type[EsState]] = EsState

    @classmethod
    def select_variant(cls, encoding: Encoding) -> type[Strategy]:
        return BodyEvolutionStrategy if isinstance(encoding, BodyEncoding) else cls

    @property
    def search_count(self) -> int:
        """The number of searches that share the population."""
        return max(math.isqrt(self.population_size // 16), 1)

    @property
    def pair_count(self) -> int:
        """The number of mirrored pairs of each search."""
        return self.population_size // (2 * self.search_count)

    def get_state_spec(self) -> dict[str, ArraySpec]:
        return {
            "centres": ArraySpec("means", (self.search_count, self.encoding.genome_size)),
            "ages": ArraySpec("ages", (self.search_count,), 0, MAX_COUNT),
            "levels": ArraySpec.for_scores(
                "best_scores", (self.search_count, 2), columns=BestScores
            ),
            "rivals": ArraySpec.for_scores(
                "restart_history", (len(self.check_ages), RESTART_HISTORY_SIZE)
            ),
        }

    def get_stored_genomes(self, state: StateT) -> dict[str, FloatArray]:
        return {"centres": state.means}

    def ask(self, state: StateT, population: EvaluatedPopulation, key: RandomKey) -> Offspring:
        """Return each search's samples, then their mirror images. Spare rows repeat the means."""
        means, (search_count, genome_size) = state.means, state.means.shape
        noise = sample_normal(key, search_count * self.pair_count, genome_size).reshape(
            search_count, -1, genome_size
        )
        sigmas = INITIAL_SIGMA / np.sqrt(1 + state.ages / SIGMA_DECAY_GENERATIONS)
        noise *= sigmas[:, None, None] * self.encoding.get_gene_scales(means)[:, None]
        genomes = np.empty((self.population_size, genome_size), np.float32)
        samples = self._get_sample_view(genomes)
        spare = genomes[2 * search_count * self.pair_count :]
        np.add(means[:, None], noise, out=samples[:, 0])
        np.subtract(means[:, None], noise, out=samples[:, 1])
        parents = _assign_searches(self.population_size, search_count, self.pair_count)
        spare[:] = means[parents[self.population_size - len(spare) :, 0]]
        return Offspring(clip_weights(genomes), parents)

    def get_parent_pool(self, state: StateT, population: EvaluatedPopulation) -> FloatArray:
        return state.means

    def get_pool_replacements(
        self, before: StateT | None, after: StateT, population: EvaluatedPopulation
    ) -> IndexArray:
        return np.where(after.ages > 0, MOVED, RESTARTED)

    def init_state(self, ancestor: FloatArray | None, population: EvaluatedPopulation) -> StateT:
        """Return a state whose means are all `ancestor`, or else zero."""
        state = self.create_default_state()
        if ancestor is not None:
            state.means[:] = ancestor
        return state

    def tell(self, state: StateT, population: EvaluatedPopulation) -> StateT:
        """Move each mean along its rank-weighted gradient, and run the restart checks due."""
        search_count, pair_count = self.search_count, self.pair_count
        scores = population.scores[: 2 * search_count * pair_count].reshape(search_count, -1)
        ranks = (-scores).argsort(axis=1, kind="stable").argsort(axis=1)
        weights = _compute_rank_weights(2 * pair_count)[ranks]
        pair_weights = weights[:, :pair_count] - weights[:, pair_count:]
        pair_weights *= (
            LEARNING_RATE
            / 2
            / np.sqrt((pair_weights * pair_weights).sum(axis=1, keepdims=True) + 1e-12)
        )
        samples = self._get_sample_view(population.genomes)
        steps = samples[:, 0] - samples[:, 1]
        steps *= pair_weights[:, :, None]
        current, previous = state.best_scores
        state = replace(
            state,
            means=clip_weights(state.means + steps.sum(axis=1)),
            ages=state.ages + 1,
            best_scores=BestScores(np.maximum(current, scores.max(axis=1)), previous),
        )
        for search, age in enumerate(state.ages.tolist()):
            if age in self.check_ages:
                state = self._check_search(
                    state, search, self.check_ages.index(age), scores[search]
                )
        return state

    def _check_search(self, state: StateT, search: int, check: int, scores: ScoreArray) -> StateT:
        """Return a copy of `state` in which `search` has passed `check`, or has restarted."""
        state = deepcopy(state)
        current, previous = state.best_scores
        history = self._get_restart_history(state, search)[check]
        if _run_restart_check(current[search], previous[search], history, scores):
            current[search], previous[search] = -np.inf, current[search]
        else:
            self._reset_mean(state, search)
            state.ages[search], current[search], previous[search] = 0, -np.inf, -np.inf
        return state

    def _get_restart_history(self, state: StateT, search: int) -> ScoreArray:
        """Return a view of the scores that `search` must match, with one row for each check."""
        return state.restart_history

    def _reset_mean(self, state: StateT, search: int) -> None:
        """Set the mean from which `search` restarts, in place."""
        state.means[search] = 0

    def _get_sample_view(self, genomes: FloatArray) -> FloatArray:
        """Return a view of `genomes` without spare rows, of shape (searches, 2, pairs, genes)."""
        search_count, pair_count = self.search_count, self.pair_count
        return genomes[: 2 * search_count * pair_count].reshape(search_count, 2, pair_count, -1)


class BodyEvolutionStrategy(EvolutionStrategy[BodyEsState]):
    """`es` for bodies: a search tunes one topology's shape and network, and a restart mutates it.

    A mutated body scores low until its network has adapted. So each gets a whole search, and is
    compared only with searches that had as many masses and the same kind of initial network.
    """

    encoding: BodyEncoding

    explanation = (
        "The population is shared among a few searches. Each tunes one body's shape and brain "
        "together: it tries pairs of opposite random changes, and moves towards the better of "
        "each pair. A search that lags or stops gaining makes way for a new one, which begins "
        "from one of the best bodies so far with a mass or a link added, moved or taken away."
    )
    # A shape and a network take longer to co-adapt than a network alone takes to learn.
    check_ages = tuple(3 * age for age in EvolutionStrategy.check_ages)
    STATE_CLASS = BodyEsState

    def get_state_spec(self) -> dict[str, ArraySpec]:
        history_shape = 2 * BODY_SIZE_COUNT, len(self.check_ages), RESTART_HISTORY_SIZE
        return super().get_state_spec() | {
            "rivals": ArraySpec.for_scores("restart_history", history_shape),
            "inherited": ArraySpec("inherited", (self.search_count,), 0, 1),
            "best": ArraySpec("elites", (BODY_SIZE_COUNT, self.encoding.genome_size)),
            "best_scores": ArraySpec.for_scores("elite_scores", (BODY_SIZE_COUNT,)),
        }

    def get_stored_genomes(self, state: BodyEsState) -> dict[str, FloatArray]:
        return super().get_stored_genomes(state) | {"best": state.elites}

    def init_state(
        self, ancestor: FloatArray | None, population: EvaluatedPopulation
    ) -> BodyEsState:
        """Start from `ancestor`, or else from the initial body or the best random ones."""
        state = self.create_default_state()
        state.means[:] = state.elites[:] = self.encoding.initial_genome
        if ancestor is not None:
            state.means[:], state.inherited[:] = ancestor, 1
        elif self.encoding.has_random_founders:
            for search, founder in enumerate(
                population.genomes[population.ranking[: self.search_count]]
            ):
                state.means[search] = self.encoding.mutate_morphology(
                    founder, 0, lambda: 0, inherit=False
                )
        return state

    def tell(self, state: BodyEsState, population: EvaluatedPopulation) -> BodyEsState:
        """Keep the best genome of each body size, and then update the searches."""
        sizes = self.encoding.count_masses(population.genomes) % BODY_SIZE_COUNT
        scores = population.scores
        improved_rows = np.flatnonzero(scores > state.elite_scores[sizes])
        if len(improved_rows):
            elites, elite_scores = state.elites.copy(), state.elite_scores.copy()
            for row in improved_rows[scores[improved_rows].argsort(kind="stable")]:
                elites[sizes[row]], elite_scores[sizes[row]] = population.genomes[row], scores[row]
            state = replace(state, elites=elites, elite_scores=elite_scores)
        return super().tell(state, population)

    def get_parent_pool(self, state: BodyEsState, population: EvaluatedPopulation) -> FloatArray:
        """Return the means, and then the elites, which are the parents of restarts."""
        return np.concatenate([state.means, state.elites])

    def get_pool_replacements(
        self, before: BodyEsState | None, after: BodyEsState, population: EvaluatedPopulation
    ) -> IndexArray:
        mean_origins = super().get_pool_replacements(before, after, population)
        elite_origins = np.full(len(after.elites), UNCHANGED)
        if before:
            for row in np.flatnonzero(after.elite_scores > before.elite_scores):
                elite_origins[row] = (population.genomes == after.elites[row]).all(axis=1).argmax()
            for search in np.flatnonzero(mean_origins == RESTARTED):
                parent = self.encoding.find_parent(after.means[search], after.elites)
                if parent is not None:  # a new child of that elite's row in the pool
                    mean_origins[search] = len(population.scores) + len(mean_origins) + parent
        return np.concatenate([mean_origins, elite_origins])

    def _get_restart_history(self, state: BodyEsState, search: int) -> ScoreArray:
        size = int(self.encoding.count_masses(state.means[search])) % BODY_SIZE_COUNT
        return np.asarray(state.restart_history[2 * size + int(state.inherited[search])])

    def _reset_mean(self, state: BodyEsState, search: int) -> None:
        """Restart from a random elite, biased toward the best, with 0 to 3 structural mutations."""
        scores = state.elite_scores
        sample = create_sampler((zlib.crc32(state.means[search].tobytes()), 0), search)
        ranking = (-scores).argsort(kind="stable")[: max((scores > -np.inf).sum(), 1)]
        uniform, inherit = sample(), sample() < INHERITANCE_RATE
        parent = state.elites[ranking[int(len(ranking) * uniform * uniform)]]
        state.means[search] = self.encoding.mutate_morphology(
            parent, int(4 * sample()), sample, inherit
        )
        state.inherited[search] = inherit


def _run_restart_check(
    best_score: float, previous_best: float, history: ScoreArray, scores: ScoreArray
) -> bool:
    """Return whether a search continues, and push its `best_score` onto `history` in place."""
    is_in_better_half = 2 * (history > best_score).sum() <= (history > -np.inf).sum()
    history[:] = *history[1:], best_score
    return bool(
        is_in_better_half
        and has_improved(best_score, previous_best, get_quantile(scores, 0.75), MIN_GAIN)
    )


@cache
def _assign_searches(population_size: int, search_count: int, pair_count: int) -> IndexArray:
    """Return the `parents` array, of shape (population_size, 2): each row's search, twice."""
    spare = np.arange(population_size - 2 * search_count * pair_count) % search_count
    return np.concatenate([np.arange(search_count).repeat(2 * pair_count), spare])[:, None].repeat(
        2, axis=1
    )


@cache
def _compute_rank_weights(sample_count: int) -> FloatArray:
    """Return log-rank weights of shape (sample_count,), best first; the worse half gets 0."""
    weights = np.log((sample_count / 2 + 1) / np.arange(1, sample_count + 1)).clip(0)
    return np.asarray(weights.round(6), np.float32)  # rounding hides differences between libms
