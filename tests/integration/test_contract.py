"""The contract of every world, network and strategy. Newly registered ones are included."""

import json
from copy import deepcopy
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from tests.support.crash_recovery import get_run_fingerprint
from tests.support.worlds import Hover
from tui_evo import Champion, Run, UserError, Walker
from tui_evo.jit.lanes import LANES
from tui_evo.networks.inference import BatchPolicy
from tui_evo.parallel.threads import Threads
from tui_evo.strategies import STRATEGIES, STRATEGY
from tui_evo.strategies.base import NO_PARENT
from tui_evo.strategies.ga import GeneticAlgorithm
from tui_evo.worlds.capabilities import Traceable, supports
from tui_evo.worlds.flappy.rules import SURVIVED
from tui_evo.worlds.kit.world import KitWorld
from tui_evo.worlds.registry import WORLD, WORLDS

POPULATION, GENERATIONS, SEED = 7, 4, 5


class InvertedSelection(GeneticAlgorithm):
    """Selects the least fit individuals as parents."""

    def evaluate(self, strategy_state, genomes, key, threads):
        evaluated = super().evaluate(strategy_state, genomes, key, threads)
        return evaluated._replace(selection_scores=-evaluated.scores)


NETWORK_SETTINGS = {
    "default": lambda world: {},
    "direct": lambda world: {"hidden": 0},
    "memory": lambda world: {"hidden": 5, "memory": True},
    "without": lambda world: {"without": world.spaces.observation_names[0]},
}
# walkers with body evolution, by initial body
EVOLVING_BODIES = {"evolving box": "box", "evolving random": "random"}
for_each_world = pytest.mark.parametrize("world_name", [*WORLDS, "hover"])
for_each_network = pytest.mark.parametrize("network_name", NETWORK_SETTINGS)

# Covers every pair of world, network and strategy. Only the cheapest world gets every triple.
COMBINATIONS = [
    (world, network, strategy)
    for world in [*WORLDS, "hover"]
    for network in NETWORK_SETTINGS
    for strategy in [*STRATEGIES, "inverted"]
    if world == "xor" or network == "default" or strategy == STRATEGY.default
]


@pytest.fixture(autouse=True)
def register_test_extensions(monkeypatch):
    monkeypatch.setitem(WORLDS, "hover", Hover)
    monkeypatch.setitem(WORLD.choices, "hover", Hover.summary)
    monkeypatch.setitem(STRATEGIES, "inverted", InvertedSelection)
    monkeypatch.setitem(STRATEGY.choices, "inverted", InvertedSelection.summary)


@cache
def get_world(name):
    return Walker(body=EVOLVING_BODIES[name]) if name in EVOLVING_BODIES else WORLDS[name]()


def create_run(world_name, network_name, strategy, threads):
    world = get_world(world_name)
    network = NETWORK_SETTINGS[network_name](world) | {"evolve_body": world_name in EVOLVING_BODIES}
    return Run(
        world, strategy=strategy, population=POPULATION, seed=SEED, threads=threads, **network
    )


@cache
def get_uninterrupted_run(world_name, network_name, strategy):
    """Return a run that was never saved, and its state after each generation."""
    run, states = create_run(world_name, network_name, strategy, threads=1), []
    for _ in range(GENERATIONS):
        run.step()
        states.append(run.state)
    return run, states


def is_equal(one, other):
    return np.array_equal(one, other, equal_nan=True)


def evaluate_display_course(champion):
    world = champion.world
    results = world.run_episodes(champion.batch, world._display_course[None], Threads(1))
    return world.level.count_pipes_passed(int(results[0, 0, SURVIVED]))


# By world name: the evaluation kernel's score for the replayed episode, where fitness spans
# several.
DISPLAY_EPISODE_EVALUATORS = {"flappy": evaluate_display_course}


def evaluate_display_episode(champion):
    world = champion.world
    results = world.run_episodes(champion.batch, [world.definition.display_episode], Threads(1))
    return world.compute_fitness(results)[0]


def check_resuming(run, resumed):
    for _ in range(GENERATIONS):
        resumed.step()
        if resumed.generation % 2:
            resumed.save("part.run")
            saved, resumed = resumed, Run.load("part.run", threads=2)
            assert get_run_fingerprint(resumed) == get_run_fingerprint(saved)
    assert (resumed.world, resumed.champion.brain) == (run.world, run.champion.brain)
    assert get_run_fingerprint(resumed) == get_run_fingerprint(run)


def check_champion(champion):
    champion.save("champion.json")
    loaded = Champion.load("champion.json")  # which re-evaluates it
    assert (loaded.world, loaded.brain) == (champion.world, champion.brain)
    assert loaded.to_document() == champion.to_document()
    if evaluate := DISPLAY_EPISODE_EVALUATORS.get(champion.world.name):
        assert loaded.record_replay().result == evaluate(champion)
    elif isinstance(champion.world, KitWorld) and champion.world.validation_candidate_count:
        assert loaded.record_replay().result == evaluate_display_episode(champion)
    else:
        assert loaded.record_replay().result == champion.world.to_display_score(champion.fitness)


def check_parents(before, after):
    """Assert that replacing a member of the parent pool changes exactly its recorded offspring."""
    strategy, key = before.strategy, (SEED, after.generation)
    offspring = strategy.ask(before.strategy_state, before.population, key)
    assert is_equal(offspring.genomes, after.population.genomes)
    assert offspring.parents.shape == (POPULATION, 2)
    [replacement] = before.encoding.init_population(1, (SEED + 1, 1))
    for row in {0, *offspring.parents.ravel().tolist()} - {NO_PARENT}:
        strategy_state, population = deepcopy((before.strategy_state, before.population))
        strategy.get_parent_pool(strategy_state, population)[row] = replacement
        changed = (strategy.ask(strategy_state, population, key).genomes != offspring.genomes).any(
            axis=1
        )
        assert is_equal(changed, (offspring.parents == row).any(axis=1))


def check_fitness(states):
    """Assert that scores, history and champions use the world's fitness, not selection scores."""
    best_so_far = -np.inf
    for state in states:
        fitness = state.encoding.evaluate_fitness(state.population.genomes, Threads(1))
        fitness[np.isnan(fitness)] = -np.inf
        point = state.history.recent[-1]
        if state.world.validation_candidate_count:
            assert point.best in fitness
        else:
            assert is_equal(state.population.scores, fitness)
            assert point.best == fitness.max()
        best_so_far = max(best_so_far, point.best)
        assert state.champion.fitness == point.best_so_far == best_so_far


@pytest.mark.parametrize(("world_name", "network_name", "strategy"), COMBINATIONS)
def test_run_satisfies_contract_or_error_names_incompatibility(world_name, network_name, strategy):
    try:
        fresh, error_message = create_run(world_name, network_name, strategy, threads=3), ""
    except UserError as error:
        fresh, error_message = None, str(error)
    if fresh is None:
        assert strategy != STRATEGY.default, error_message
        assert strategy in error_message
        assert any(
            name in error_message
            for name in (world_name, *NETWORK_SETTINGS[network_name](get_world(world_name)))
        )
        return
    run, states = get_uninterrupted_run(world_name, network_name, strategy)
    check_resuming(run, fresh)
    check_champion(run.champion)
    check_parents(*states[-2:])
    check_fitness(states)


@pytest.mark.parametrize(
    ("world_name", "network_name", "strategy"),
    [
        *(
            ("evolving random", "default", name)
            for name, strategy_class in STRATEGIES.items()
            if strategy_class.supports_body_evolution
        ),
        *(("evolving box", network, STRATEGY.default) for network in NETWORK_SETTINGS),
    ],
)
def test_body_evolution_satisfies_contract(world_name, network_name, strategy):
    run, states = get_uninterrupted_run(world_name, network_name, strategy)
    check_resuming(run, create_run(world_name, network_name, strategy, threads=3))
    check_champion(run.champion)
    check_fitness(states)


@for_each_network
@pytest.mark.parametrize("world_name", [*WORLDS, "hover", "evolving random"])
def test_score_is_independent_of_batch_and_thread_count(world_name, network_name):
    encoding = create_run(world_name, network_name, STRATEGY.default, 1).state.encoding
    genomes = encoding.init_population(2 * LANES + 3, (SEED, 1))
    for evaluate in (
        encoding.evaluate_fitness,
        lambda rows, threads: encoding.evaluate_training(rows, (SEED, 1), threads),
    ):
        scores = evaluate(genomes, Threads(1))
        if (world_name, network_name) != ("xor", "without"):  # one bit alone always scores 4
            assert len(set(scores.tolist())) > 1
        assert is_equal(evaluate(genomes, Threads(3)), scores)
        assert is_equal(evaluate(genomes[::-1], Threads(2))[::-1], scores)
        for row in (0, LANES, len(genomes) - 1):
            assert is_equal(evaluate(genomes[[row]], Threads(1)), scores[[row]])


@for_each_network
@pytest.mark.parametrize(
    "world_name", [name for name in WORLDS if supports(get_world(name), Traceable)]
)
def test_trace_actions_match_network_outputs(world_name, network_name):
    champion = get_uninterrupted_run(world_name, network_name, STRATEGY.default)[0].champion
    trace, policy = champion.world.record_trace(champion.batch), BatchPolicy(champion.batch)
    assert is_equal(
        [policy.compute_outputs(observation[None])[0] for observation in trace.observations],
        trace.actions,
    )


@for_each_world
def test_selection_uses_selection_scores_if_present(world_name):
    for before, after in pairwise(get_uninterrupted_run(world_name, "default", "inverted")[1]):
        assert is_equal(
            after.population.genomes[0],
            before.population.genomes[before.population.scores.argmin()],
        )


@for_each_world
def test_commands_reproduce_run_in_each_world(world_name, cli):
    flags = f"--world {world_name} --hidden 5 --memory --population {POPULATION} --seed {SEED}"
    assert cli("evolve", *flags.split(), "--generations", 2, "--name", "short")[0] == 0
    assert (
        cli("evolve", "--resume", "short", "--generations", GENERATIONS, "--out", "c.json")[0] == 0
    )
    code, stdout, _ = cli("score", "c.json", "--json")
    champion = get_uninterrupted_run(world_name, "memory", STRATEGY.default)[0].champion
    assert (code, json.loads(stdout)["champion"]["fitness"]) == (0, champion.fitness)


def test_same_setting_name_is_validated_per_world(cli):
    evolve = "evolve", "--generations", 1, "--out", "c.json"
    assert cli(*evolve, "--world", "hover", "--gravity", -0.5)[0] == 0
    assert Champion.load("c.json").world == Hover(gravity=-0.5) != Hover()
    assert "from -1 to 0.05, not '9'" in cli(*evolve, "--world", "hover", "--gravity", 9)[2]
    assert "from 0.1 to 50, not '-0.5'" in cli(*evolve, "--gravity", -0.5)[2]
    assert "no setting 'friction'" in cli(*evolve, "--world", "hover", "--friction", 1)[2]
    assert cli("exam", "c.json")[0] == 0
