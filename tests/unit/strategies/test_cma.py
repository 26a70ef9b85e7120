"""CMA-ES and its Cholesky kernels."""

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tests.support.search import Parabola, SolvableParabola
from tests.support.worlds import Hover
from tui_evo import Run
from tui_evo.strategies.base import EvaluatedPopulation
from tui_evo.strategies.cma.kernels import add_outer_products, apply_cholesky, solve_cholesky


def test_cholesky_kernels_match_numpy():
    vectors, weights = np.random.default_rng(0).normal(size=(3, 5)), np.array([0.5, 2.0, -0.05])
    factor, transformed = np.eye(5), vectors.copy()
    add_outer_products(factor, vectors.copy(), weights)
    assert factor == pytest.approx(np.linalg.cholesky(np.eye(5) + vectors.T * weights @ vectors))
    apply_cholesky(factor, transformed)
    assert transformed == pytest.approx(vectors @ factor.T)
    solve_cholesky(factor, transformed)
    assert transformed == pytest.approx(vectors)


def test_tell_restarts_when_scores_stagnate():
    strategy = Run(Hover(), strategy="cma", hidden=0, population=12).state.strategy
    strategy_state, restarts = strategy.init_state(None, None), []
    for generation in range(1, 114):
        genomes = strategy.ask(strategy_state, None, (1, generation)).genomes
        strategy_state = strategy.tell(
            strategy_state, EvaluatedPopulation.from_scores(genomes, np.ones(12))
        )
        if not strategy_state.mean.any():
            restarts.append(generation)
    assert restarts == [51, 62, 113]  # a general search, a symmetric one, a general one


@pytest.mark.parametrize("world_class", [Parabola, SolvableParabola])
def test_search_fits_a_target_that_needs_biases(world_class):
    assert create_evolved_run(world_class(), 250, strategy="cma").champion.fitness > -0.005


def test_search_converges_to_an_optimum_at_the_weight_limit():
    strategy = Run(Parabola(), strategy="cma").state.strategy
    strategy_state, target = strategy.init_state(None, None), np.resize([5.0, -5.0], 25)
    errors = []
    for generation in range(200):
        genomes = strategy.ask(strategy_state, None, (1, generation)).genomes
        scores = -((genomes - target) ** 2).sum(axis=1)
        strategy_state = strategy.tell(
            strategy_state, EvaluatedPopulation.from_scores(genomes, scores)
        )
        errors.append(-scores.max())
    assert min(errors) < 1e-6


def test_search_resolves_tiny_weights():
    strategy = Run(Parabola(), strategy="cma", hidden=1, population=12).state.strategy
    strategy_state, target = strategy.init_state(None, None), np.array([3e-7, -1e-7, 2e-7, -4e-7])
    for generation in range(150):
        genomes = strategy.ask(strategy_state, None, (1, generation)).genomes
        strategy_state = strategy.tell(
            strategy_state,
            EvaluatedPopulation.from_scores(genomes, -((genomes - target) ** 2).sum(axis=1)),
        )
        if strategy_state.mean == pytest.approx(target, rel=0.01):
            return
    pytest.fail(f"the mean ended at {strategy_state.mean}")
