"""The behavior that every strategy shares."""

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tests.support.search import ObjectiveWorld
from tests.support.worlds import Hover
from tui_evo import Run, UserError, Walker
from tui_evo.strategies import STRATEGIES
from tui_evo.strategies.base import has_improved

parametrize_strategies = pytest.mark.parametrize("strategy", STRATEGIES)


@parametrize_strategies
@pytest.mark.parametrize("population", [4, 5, 31, 1001])
def test_ask_returns_valid_genomes_for_any_population_size(strategy, population):
    run = Run(ObjectiveWorld(), strategy=strategy, population=population)
    for _ in range(10):
        run.step()
        genomes = run.state.population.genomes
        assert genomes.shape == (population, run.state.encoding.genome_size)
        assert genomes.dtype == np.float32
        run.state.encoding.validate_genomes(genomes)
    assert run.trials == 10 * population


@parametrize_strategies
def test_different_seeds_give_different_populations(strategy):
    first, other = (
        create_evolved_run(ObjectiveWorld(), 3, strategy=strategy, seed=seed) for seed in (3, 4)
    )
    assert (first.state.population.genomes != other.state.population.genomes).any()


@pytest.mark.parametrize("strategy", sorted(STRATEGIES.keys() - {"random", "neat"}))
def test_run_from_ancestor_samples_around_it(strategy, champion):
    run = create_evolved_run(Walker(), 2, strategy=strategy, ancestor=champion)
    assert np.corrcoef(run.state.population.genomes.mean(axis=0), champion.weights)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("score", "previous", "baseline", "expected"),
    [
        (10, 4, 0, True),
        (10, 5, 0, False),
        (10, 10, 20, False),
        (1.7e308, -1.7e308, -1.7e308, True),
        (0, -np.inf, 0, True),
        (-np.inf, -np.inf, -np.inf, False),
    ],
)
def test_has_improved_measures_gain_against_the_lead_over_the_baseline(
    score, previous, baseline, expected
):
    assert has_improved(score, previous, baseline, 0.5) is expected


@pytest.mark.parametrize(
    ("world", "settings", "message"),
    [
        (Hover(), {"strategy": "novelty"}, "traits of behaviour, which hover lacks"),
        (Hover(), {"strategy": "cma", "hidden": 64, "memory": True}, "up to 500 genes"),
        (Hover(), {"strategy": "cma", "population": 2000}, "population of up to 1,024"),
    ],
)
def test_create_encoding_names_the_unsupported_setting(world, settings, message):
    with pytest.raises(UserError, match=message):
        Run(world, **settings)
