"""Every strategy in whole runs: invariance, resuming and search quality."""

from dataclasses import fields, replace

import numpy as np
import pytest

from tests.support.crash_recovery import get_run_fingerprint
from tests.support.runs import create_evolved_run
from tests.support.search import ObjectiveWorld, Parabola, SolvableParabola
from tui_evo import Run, UserError, Walker
from tui_evo.evolution.state import describe_stagnation
from tui_evo.strategies import STRATEGIES
from tui_evo.worlds.registry import WORLD, WORLDS

BODY_STRATEGIES = [
    name for name, strategy in STRATEGIES.items() if strategy.supports_body_evolution
]
# (scale, offset). Scores are multiples of 2**-12 below 2**10 in size, so each transform is exact.
TRANSFORMS = [(1, 128), (1, -(2.0**39)), (2.0**1013, 0), (2.0**-900, 0)]
parametrize_strategies = pytest.mark.parametrize("strategy", STRATEGIES)


def record_genomes(strategy, generation_count, scale, offset):
    """Return every generation's genomes under a quantized, transformed objective."""

    def evaluate(genomes, key=None, threads=None):
        genes = genomes[:, -200:].astype(float)
        error = abs(genes - 0.5).clip(max=4).mean(axis=1)
        return np.round((2 - 256 * error) * 2**12) / 2**12 * scale + offset

    strategy.encoding.evaluate_training = evaluate
    strategy.encoding.evaluate_with_descriptors = lambda genomes, *_: (
        evaluate(genomes),
        genomes[:, -2:].copy(),
    )
    population = strategy.evaluate(
        None, strategy.create_first_generation(None, (1, 1)).genomes, (1, 1), None
    )
    strategy_state, generations = strategy.init_state(None, population), []
    for generation in range(2, generation_count + 1):
        genomes = strategy.ask(strategy_state, population, (1, generation)).genomes
        population = strategy.evaluate(strategy_state, genomes, (1, generation), None)
        strategy_state = strategy.tell(strategy_state, population)
        generations.append(genomes)
    return np.array(generations)


def has_odd_checksum(genomes):
    """Return a mask that is true for about half of the genomes of any encoding."""
    return genomes.view(np.uint32).sum(axis=-1) % 2 == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "world_class"),
    [
        *((name, SolvableParabola) for name in STRATEGIES),
        ("cma", Parabola),
        *((name, Walker) for name in BODY_STRATEGIES),
    ],
)
def test_genomes_are_invariant_to_score_offset_and_scale(name, world_class):
    has_body = world_class is Walker
    run = Run(world_class(), strategy=name, population=8, evolve_body=has_body)
    generation_count = {"es": 320 if has_body else 220, "cma": 250}.get(name, 40)  # past restarts
    expected = record_genomes(run.state.strategy, generation_count, 1, 0)
    for scale, offset in TRANSFORMS:
        actual = record_genomes(run.state.strategy, generation_count, scale, offset)
        assert np.array_equal(actual, expected), (scale, offset)


@parametrize_strategies
def test_resumed_robust_run_equals_the_uninterrupted_run(strategy):
    world = Walker(terrain="hills", robust=True)
    run = create_evolved_run(world, 48, strategy=strategy, population=5)
    run.save("part.run")
    resumed = Run.load("part.run")
    for _ in range(7):  # es checks its searches in between
        run.step()
        resumed.step()
    assert get_run_fingerprint(resumed) == get_run_fingerprint(run)


@parametrize_strategies
@pytest.mark.parametrize("invalid_score", [np.nan, np.inf, -np.inf])
def test_non_finite_scores_reach_neither_history_nor_champion(strategy, invalid_score, monkeypatch):
    monkeypatch.setitem(WORLDS, ObjectiveWorld.name, ObjectiveWorld)
    monkeypatch.setitem(WORLD.choices, ObjectiveWorld.name, ObjectiveWorld.summary)
    world = ObjectiveWorld(
        lambda genomes: np.where(has_odd_checksum(genomes), invalid_score, genomes[:, 0])
    )
    run = create_evolved_run(world, 30, strategy=strategy, population=32)
    world.objective = lambda genomes: np.full(len(genomes), invalid_score)
    for _ in range(30):
        assert run.step().best is None
    assert np.isfinite(run.state.history.all_points).all()
    assert not has_odd_checksum(run.state.history.hall_of_fame[-1].genome)
    run.save("odd.run")
    assert np.isfinite(Run.load("odd.run").step().best)


def test_es_outperforms_ga_and_ga_outperforms_random_search():
    def get_median_fitness(strategy):
        runs = (
            create_evolved_run(Walker(), 150, strategy=strategy, seed=seed) for seed in (1, 2, 3)
        )
        return np.median([run.champion.fitness for run in runs])

    assert (
        get_median_fitness("es")
        > 1.5 * get_median_fitness("ga")
        > 2.25 * get_median_fitness("random")
    )


def test_load_rejects_nan_in_the_strategy_state():
    run = create_evolved_run(Walker(), 3, strategy="es")
    run.state.strategy_state.means[0, 0] = np.nan
    run.save("bad.run")
    with pytest.raises(UserError, match="centres holds impossible values"):
        Run.load("bad.run")


@pytest.mark.parametrize(
    "name", [name for name, strategy in STRATEGIES.items() if strategy.STATE_CLASS]
)
def test_state_round_trips_through_a_run_file(name):
    run = create_evolved_run(Walker(), 3, strategy=name, population=8)
    run.save("saved.run")
    expected, actual = run.state.strategy_state, Run.load("saved.run").state.strategy_state
    for field in fields(expected):
        expected_value, actual_value = getattr(expected, field.name), getattr(actual, field.name)
        assert type(actual_value) is type(expected_value), field.name
        np.testing.assert_array_equal(actual_value, expected_value, field.name, strict=True)


def test_load_rejects_an_infinite_count_in_the_strategy_state():
    run = create_evolved_run(Walker(), 1, strategy="neat", population=8)
    strategy_state = replace(run.state.strategy_state, restart_count=np.inf)
    run.state = run.state._replace(strategy_state=strategy_state)
    run.save("bad.run")
    with pytest.raises(UserError, match="progress holds impossible values"):
        Run.load("bad.run")


def test_evolve_warns_about_a_setting_that_the_strategy_ignores(cli):
    code, _, errors = cli("evolve", "--generations", 1, "--strategy", "es", "--elites", 1)
    assert (code, errors) == (0, "tui-evo: --elites makes no difference to the strategy es\n")


def test_stagnation_message_reports_generation_count():
    flat_world = ObjectiveWorld(lambda genomes: np.ones(len(genomes)))
    assert describe_stagnation(create_evolved_run(flat_world, 199).state) is None
    assert describe_stagnation(create_evolved_run(flat_world, 250).state).startswith(
        "No record for 200 generations: try"
    )
    assert "diversity is gone" in describe_stagnation(
        create_evolved_run(Walker(), 400, mutation=0).state
    )
