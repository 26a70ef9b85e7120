"""The genetic algorithm and its baselines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.runs import create_evolved_run
from tui_evo import Run, UserError, Walker
from tui_evo.strategies.base import EvaluatedPopulation


def create_offspring(parents, scores=None, seed=1, **settings):
    parents = np.array(parents, np.float32)
    scores = np.arange(len(parents), dtype=np.float32) if scores is None else np.float32(scores)
    run = Run(Walker(), population=len(parents), **settings)
    return run.state.strategy.ask(
        None, EvaluatedPopulation.from_scores(parents, scores), (seed, 2)
    ).genomes


def create_indexed_parents(count):
    """Return parents whose genes all equal index / count. By default, later ones rank higher."""
    return np.repeat(np.arange(count)[:, None] / count, 158, axis=1)


@given(st.integers(4, 80), st.floats(0, 1), st.integers(0, 2**32 - 1))
def test_ask_keeps_two_elites_and_respects_the_weight_limit(population, mutation, seed):
    rng = np.random.default_rng(seed)
    parents = rng.uniform(-6, 6, (population, 158)).clip(-5, 5).astype(np.float32)
    scores = rng.permutation(population)
    offspring = create_offspring(parents, scores, seed, mutation=mutation)
    assert offspring.shape == parents.shape
    assert (offspring[:2] == parents[np.argsort(-scores)[:2]]).all()
    assert abs(offspring).max() <= 5


def test_crossover_takes_half_the_genes_from_each_parent():
    offspring = create_offspring(create_indexed_parents(2000), mutation=0)[2:]
    assert max(len(set(child)) for child in offspring.tolist()) == 2
    from_better = (offspring == offspring.max(axis=1, keepdims=True)).mean(axis=1)
    assert np.median(from_better) == pytest.approx(0.5, abs=0.01)
    assert np.std(from_better[from_better < 1]) == pytest.approx(0.5 / 158**0.5, rel=0.1)


def test_tournament_selects_the_best_of_three():
    ranks = create_offspring(create_indexed_parents(8000), mutation=0)[2:, 0]
    for quantile in (0.5, 0.8, 0.9):
        assert (ranks < quantile).mean() == pytest.approx(quantile**3, abs=0.015)


@pytest.mark.parametrize("mutation", [0.02, 0.1, 1])
def test_mutation_is_gaussian_at_the_given_rate(mutation):
    offspring = create_offspring(np.zeros((4000, 158)), mutation=mutation)[2:]
    noise = offspring[offspring != 0]
    assert noise.size / offspring.size == pytest.approx(mutation, rel=0.03)
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.3), abs=0.007)
    assert (abs(noise) > 0.6).mean() == pytest.approx(0.0455, abs=0.005)


def test_non_finite_scores_rank_last():
    offspring = create_offspring(create_indexed_parents(5), [np.inf, -9, np.nan, -8, -np.inf])
    assert offspring[:2, 0].tolist() == pytest.approx([0.6, 0.2])


def test_first_generation_is_uniform_from_minus_one_to_one():
    run = Run(Walker(), population=500)
    run.step()
    counts, _ = np.histogram(run.state.population.genomes, 10, (-1, 1))
    assert counts.sum() == 500 * 158
    assert counts == pytest.approx(7900, rel=0.04)


def test_ask_applies_elites_tournament_crossover_and_mutation_size():
    parents = create_indexed_parents(4000)
    offspring = create_offspring(parents, mutation=0, elites=7, tournament=1, crossover=False)
    assert (offspring[:7] == np.float32(parents[:-8:-1])).all()
    assert (np.ptp(offspring, axis=1) == 0).all()
    assert offspring[7:].mean() == pytest.approx(0.5, abs=0.02)
    noise = create_offspring(parents * 0, mutation=1, mutation_size=0.05, elites=0)
    assert noise.std() == pytest.approx(0.05, rel=0.01)
    with pytest.raises(UserError, match="elites must be fewer than the population of 4, not 4"):
        Run(Walker(), population=4, elites=4)


def test_hill_climbing_mutates_only_the_best_genome():
    first = create_evolved_run(Walker(), 1).champion.weights
    genomes = create_evolved_run(Walker(), 2, strategy="climb").state.population.genomes
    assert (genomes[0] == first).all()
    assert (genomes[1:] != first).mean() == pytest.approx(0.1, abs=0.01)
