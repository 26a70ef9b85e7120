"""CMA-ES with active updates and restarts, in the notation of Hansen's tutorial (2016)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey, ScoreArray
from tui_evo.errors import SettingError
from tui_evo.genomes import Encoding
from tui_evo.jit.exact_math import exp
from tui_evo.networks.base import WEIGHT_LIMIT, clip_weights
from tui_evo.strategies.base import (
    MAX_COUNT,
    MOVED,
    RESTARTED,
    ArraySpec,
    EvaluatedPopulation,
    Offspring,
    Strategy,
    get_quantile,
    has_improved,
)
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import Solvable, supports
lazy from tui_evo.jit.random import sample_normal
lazy from tui_evo.strategies.cma.kernels import add_outer_products, apply_cholesky, solve_cholesky

MAX_GENES, MAX_POPULATION = 500, 1024  # a generation's work grows as population × genes²
# Searches alternate between two types. A general one suits any task. A symmetric one has biases
# near 0, so mirrored observations give mirrored actions, which solves control tasks far sooner.
# These are initial standard deviations; that for weights is divided by √(their neuron's inputs).
GENERAL_WEIGHT_STDS, GENERAL_BIAS_STD = (1.0, 0.25, 2.0), 0.7  # searches cycle through the three
SYMMETRIC_WEIGHT_STD, SYMMETRIC_BIAS_STD = 2.0, 0.001
WARM_START_SIGMA = 0.1  # the initial sigma around an ancestor; otherwise it is 1
MIN_GAIN = 0.15  # a fraction of the best score's lead over a median; see `_update_progress`
STAGNATION_TRIALS_PER_GENE, MIN_STAGNATION_GENERATIONS = 30, 10
CONVERGENCE_FACTOR = 5  # on both limits, for a search that runs to convergence
PROBE_SEARCH_COUNT = 8  # see `_should_converge`
_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-12, 1e6  # a search that leaves this range has diverged


class CmaParams(NamedTuple):
    """The constants for one population size and genome size."""

    weights: ScoreArray  # by rank: the better half sums to 1, and the rest are negative
    mu_eff: float  # the variance effective selection mass
    c_sigma: float  # the learning rate of `p_sigma`
    d_sigma: float  # the damping of `sigma`
    c_c: float  # the learning rate of `p_c`
    c_1: float  # the learning rate of the rank-one update
    c_mu: float  # the learning rate of the rank-mu update


@dataclass(frozen=True, slots=True)
class CmaState:
    """The search distribution N(mean, sigma² A Aᵀ), and the progress that decides on a restart."""

    mean: FloatArray  # (genes,)
    sigma: float  # the step size, rounded to float32
    cholesky: FloatArray  # (genes, genes) the lower triangular A
    p_sigma: FloatArray  # (genes,) the evolution path for `sigma`
    p_c: FloatArray  # (genes,) the evolution path for the covariance
    best_score: float  # of this search at its last gain; -inf just after a restart
    stagnation_count: int  # generations since that gain
    restart_count: int
    baseline: float  # see `_update_progress`
    record: float  # the highest `best_score` of earlier searches


class CmaEs(Strategy[CmaState]):
    """Samples from one multivariate normal distribution, and adapts its full covariance."""

    summary = "CMA-ES, for small brains"
    explanation = (
        "Every genome is drawn from one cloud around a centre. The centre moves towards the better "
        "half, and the cloud stretches along the directions that did well and shrinks along the "
        "others, so it learns which genes must change together. A search that stops gaining "
        "starts again. It suits small brains and small populations."
    )
    stagnation_hint = "try fewer hidden units, or the strategy es"
    STATE_CLASS = CmaState

    @classmethod
    def create_encoding(cls, world: World, settings: Mapping[str, Any]) -> Encoding:
        encoding = super().create_encoding(world, settings)
        if encoding.genome_size > MAX_GENES:
            raise SettingError(
                f"cma takes up to {MAX_GENES} genes, but this brain has {encoding.genome_size:,}; "
                "choose fewer hidden units, or the strategy es"
            )
        if settings["population"] > MAX_POPULATION:
            raise SettingError(
                f"cma takes a population of up to {MAX_POPULATION:,}, not "
                f"{settings['population']:,}; choose a smaller one, or the strategy es"
            )
        return encoding

    def get_state_spec(self) -> dict[str, ArraySpec]:
        genome_size = self.encoding.genome_size
        return {
            "centre": ArraySpec(("mean",), (1, genome_size)),
            "sigma": ArraySpec(("sigma",), (1,), _MIN_MAGNITUDE / 2, _MAX_MAGNITUDE, default=1.0),
            "factor": ArraySpec(
                "cholesky", (genome_size, genome_size), -_MAX_MAGNITUDE, _MAX_MAGNITUDE
            ),
            "paths": ArraySpec(
                ("p_sigma", "p_c"), (2, genome_size), -_MAX_MAGNITUDE, _MAX_MAGNITUDE
            ),
            "level": ArraySpec.for_scores(("best_score",), (1,)),
            "waited": ArraySpec(("stagnation_count",), (1,), 0, MAX_COUNT),
            "starts": ArraySpec(("restart_count",), (1,), 0, MAX_COUNT, required=False),
            "baseline": ArraySpec.for_scores(("baseline",), (1,), required=False),
            "record": ArraySpec.for_scores(("record",), (1,), required=False),
        }

    def init_state(self, ancestor: FloatArray | None, population: EvaluatedPopulation) -> CmaState:
        """Return a search around `ancestor`, or else around zero. `population` is not used."""
        if ancestor is None:
            return self._create_search(0, -np.inf)
        state = self._create_search(2 if self._is_symmetric(0) else 0, -np.inf)  # a general one
        mean, sigma = np.array(ancestor, np.float32), float(np.float32(WARM_START_SIGMA))
        return replace(state, mean=mean, sigma=sigma)

    def ask(self, state: CmaState, population: EvaluatedPopulation, key: RandomKey) -> Offspring:
        y = sample_normal(key, self.population_size, self.encoding.genome_size).astype(float)
        apply_cholesky(state.cholesky.astype(float), y)
        genomes = (state.mean + state.sigma * y).astype(np.float32)
        return Offspring(clip_weights(genomes), np.zeros((self.population_size, 2), np.int64))

    def get_parent_pool(self, state: CmaState, population: EvaluatedPopulation) -> FloatArray:
        return state.mean[None]

    def get_pool_replacements(
        self, before: CmaState | None, after: CmaState, population: EvaluatedPopulation
    ) -> IndexArray:
        return np.array([MOVED if after.best_score > -np.inf else RESTARTED])

    def tell(self, state: CmaState, population: EvaluatedPopulation) -> CmaState:
        """Update the distribution. Restart if the search stagnates or leaves its valid range."""
        with np.errstate(all="ignore"):
            state = self._update_progress(self._update_distribution(state, population), population)
        arrays = state.mean, state.cholesky, state.p_sigma, state.p_c
        is_valid = _MIN_MAGNITUDE / 2 <= state.sigma <= _MAX_MAGNITUDE and all(
            abs(array).max() <= _MAX_MAGNITUDE for array in arrays
        )
        if is_valid and state.stagnation_count < self._get_stagnation_limit(state):
            return state
        record = max(state.record, state.best_score)
        return self._create_search((state.restart_count + 1) % MAX_COUNT, record)

    def _is_symmetric(self, start_index: int) -> bool:
        """Return whether a search is symmetric: odd ones are, and a solvable world's first."""
        return start_index % 2 == 1 or (
            start_index == 0 and supports(self.encoding.world, Solvable)
        )

    def _should_converge(self, state: CmaState) -> bool:
        """Return whether the current search is general, and is not just a probe.

        In a solvable world, the first `PROBE_SEARCH_COUNT` are probes until they hold the record.
        """
        start_index = state.restart_count
        is_probe = supports(self.encoding.world, Solvable) and start_index < PROBE_SEARCH_COUNT
        has_record = state.best_score > state.record
        return not self._is_symmetric(start_index) and (has_record or not is_probe)

    def _create_search(self, start_index: int, record: float) -> CmaState:
        if self._is_symmetric(start_index):
            weight_std, bias_std = SYMMETRIC_WEIGHT_STD, SYMMETRIC_BIAS_STD
        else:
            general_count = start_index // 2 - self._is_symmetric(0)
            weight_std = GENERAL_WEIGHT_STDS[general_count % len(GENERAL_WEIGHT_STDS)]
            bias_std = GENERAL_BIAS_STD
        stds = np.full(self.encoding.genome_size, bias_std, np.float32)
        for neuron in self.encoding.network.build_graph(stds).neurons:
            stds[neuron.gene_indices] = weight_std / sqrt(max(len(neuron.gene_indices), 1))
        cholesky = np.diag(stds * self.encoding.get_gene_scales(stds[None])[0])
        initial = self.create_default_state()
        return replace(initial, cholesky=cholesky, restart_count=start_index, record=record)

    def _update_progress(self, state: CmaState, population: EvaluatedPopulation) -> CmaState:
        """Return `state` with a new `best_score`, `stagnation_count` and `baseline`.

        `baseline` is a search's first median, so the search ends once its gains are small. If it
        runs to convergence, `baseline` is its highest median instead, and a new one also counts as
        a gain, so that one lucky sample does not end it.
        """
        best, median = float(population.scores.max()), get_quantile(population.scores, 0.5)
        best_score, count, baseline = state.best_score, state.stagnation_count + 1, state.baseline
        if median > baseline and (baseline == -np.inf or self._should_converge(state)):
            baseline, count = median, 0
        is_general = not self._is_symmetric(state.restart_count)
        takes_record = is_general and best > state.record >= best_score
        if takes_record or has_improved(best, best_score, baseline, MIN_GAIN):
            best_score, count = best, 0
        return replace(state, best_score=best_score, stagnation_count=count, baseline=baseline)

    def _get_stagnation_limit(self, state: CmaState) -> float:
        """Return the number of generations without a gain that ends the current search."""
        trial_count = STAGNATION_TRIALS_PER_GENE * self.encoding.genome_size
        limit = max(trial_count / self.population_size, MIN_STAGNATION_GENERATIONS)
        return CONVERGENCE_FACTOR * limit if self._should_converge(state) else limit

    def _update_distribution(self, state: CmaState, population: EvaluatedPopulation) -> CmaState:
        """Return `state` with a new mean, step size, covariance and evolution paths."""
        n, mu = self.encoding.genome_size, self.population_size // 2
        params = compute_params(self.population_size, n)
        mean, cholesky = state.mean.astype(float), state.cholesky.astype(float)
        x = population.genomes[population.ranking]
        y = (x - mean) / state.sigma
        z = y.copy()
        solve_cholesky(cholesky, z)
        # Clipping to the weight limit can move a sample far outside a narrow distribution, and make
        # sigma diverge. So cap its Mahalanobis length, as for injected solutions (Hansen 2011).
        is_clipped = (abs(x) >= WEIGHT_LIMIT).any(axis=1)
        max_length = sqrt(n) + 2 * n / (n + 2)
        lengths = np.sqrt(_sum_in_order((z * z).T))
        shrinkage = np.where(is_clipped, max_length / np.maximum(lengths, max_length), 1.0)[:, None]
        y, z = shrinkage * y, shrinkage * z
        y_w, z_w = (_sum_in_order(params.weights[:mu, None] * steps[:mu]) for steps in (y, z))

        p_sigma = _update_path(state.p_sigma, z_w, params.c_sigma, params.mu_eff)
        chi_n = sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))  # E‖N(0, I)‖
        norm_ratio = sqrt(_sum_in_order(p_sigma * p_sigma)) / chi_n
        h_sigma = not norm_ratio > 1.4 + 2 / (n + 1)  # False while sigma is far too small
        p_c = _update_path(state.p_c, y_w if h_sigma else np.zeros(n), params.c_c, params.mu_eff)

        weights = params.c_mu * params.weights
        weights[mu:] *= ~is_clipped[mu:]  # clipped samples get no negative weight
        cholesky *= sqrt(max(1 - params.c_1 - _sum_in_order(weights), _MIN_MAGNITUDE))
        weights[mu:] *= n / (_sum_in_order((z[mu:] * z[mu:]).T) + _MIN_MAGNITUDE)
        add_outer_products(cholesky, np.vstack([p_c, y]), np.append(params.c_1, weights))
        sigma = state.sigma * exp(min(params.c_sigma / params.d_sigma * (norm_ratio - 1), 1.0))
        return replace(
            state,
            mean=clip_weights((mean + state.sigma * y_w).astype(np.float32)),
            sigma=float(np.float32(sigma)),
            cholesky=cholesky.astype(np.float32),
            p_sigma=p_sigma.astype(np.float32),
            p_c=p_c.astype(np.float32),
        )


def _update_path(path: FloatArray, step: ScoreArray, c: float, mu_eff: float) -> ScoreArray:
    """Return the evolution path after `step`, at learning rate `c`, in float64."""
    return np.asarray((1 - c) * path.astype(float) + sqrt(c * (2 - c) * mu_eff) * step)


def _sum_in_order(values: ScoreArray) -> Any:
    """Return the sequential sum over axis 0, which has the same bits on every processor."""
    return np.cumsum(values, axis=0)[-1]


@cache
def compute_params(population_size: int, n: int) -> CmaParams:
    """Return the tutorial's default parameters for genomes of `n` genes."""
    raw_weights = np.log((population_size + 1) / 2 / np.arange(1, population_size + 1))
    raw_weights = raw_weights.round(6)  # rounding hides differences between libms
    halves = np.split(raw_weights, [population_size // 2])
    positive, negative = (half / abs(_sum_in_order(half)) for half in halves)
    mu_eff, mu_eff_minus = (1 / float(_sum_in_order(half * half)) for half in (positive, negative))
    c_sigma = (mu_eff + 2) / (n + mu_eff + 5)
    c_1 = 2 / ((n + 1.3) * (n + 1.3) + mu_eff)
    c_mu = min(2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) * (n + 2) + mu_eff), 1 - c_1)
    negative *= min(
        1 + c_1 / c_mu, 1 + 2 * mu_eff_minus / (mu_eff + 2), (1 - c_1 - c_mu) / (n * c_mu)
    )
    return CmaParams(
        weights=np.concatenate([positive, negative]),
        mu_eff=mu_eff,
        c_sigma=c_sigma,
        d_sigma=1 + 2 * max(sqrt((mu_eff - 1) / (n + 1)) - 1, 0) + c_sigma,
        c_c=(4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n),
        c_1=c_1,
        c_mu=c_mu,
    )
