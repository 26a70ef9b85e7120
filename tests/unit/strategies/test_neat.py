"""NEAT's speciation, selection and restarts."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tui_evo import Run, load_world
from tui_evo.strategies.base import EvaluatedPopulation
from tui_evo.strategies.neat import MAX_STAGNATION_GENERATIONS
from tui_evo.strategies.neat.state import MAX_LABEL

XOR = load_world("xor")


def create_neat_run(generation_count, **settings):
    return create_evolved_run(XOR, generation_count, strategy="neat", threads=1, **settings)


def test_species_and_crossover_can_be_disabled():
    for is_enabled in (True, False):
        state = create_neat_run(8, species=is_enabled, crossover=is_enabled).state
        first_parents, second_parents = state.strategy.ask(
            state.strategy_state, state.population, (1, 9)
        ).parents.T
        assert (
            (len({*state.population.species}) > 1)
            == (first_parents != second_parents).any()
            == is_enabled
        )
        assert (
            state.population.species[first_parents] == state.population.species[second_parents]
        ).all()


def test_crossover_keeps_the_links_of_the_fitter_parent():
    state = create_neat_run(8).state
    strategy, population = state.strategy, state.population
    for child, (first_parent, second_parent) in enumerate(
        strategy.ask(state.strategy_state, population, (1, 9)).parents
    ):
        assert population.scores[first_parent] >= population.scores[second_parent]
        pair = (
            strategy.get_unmutated_offspring(state.strategy_state, population, (1, 9), child),
            population.genomes[first_parent],
        )
        actual, expected = (
            [link.innovation for link in state.encoding.get_link_genes(genome)] for genome in pair
        )
        assert actual == expected


@pytest.mark.parametrize("score", [-3.0, np.nan])
def test_ask_returns_valid_offspring_after_negative_or_nan_scores(score):
    state = create_neat_run(8).state
    population = EvaluatedPopulation.from_scores(
        state.population.genomes, np.full(150, score)
    )._replace(species=state.population.species)
    offspring = state.strategy.ask(
        state.strategy.tell(state.strategy_state, population), population, (1, 9)
    )
    assert 0 <= offspring.parents.min() <= offspring.parents.max() < 150
    state.encoding.validate_genomes(offspring.genomes)


def test_species_labels_wrap_around_and_are_saved():
    run = create_neat_run(1)
    strategy_state = replace(run.state.strategy_state, last_label=MAX_LABEL - 1)
    run.state = run.state._replace(strategy_state=strategy_state)
    for _ in range(30):
        run.step()
        living = [label for label in run.state.strategy_state.species.labels if label]
        assert len({*living}) == len(living)
    assert 0 < run.state.strategy_state.last_label < 200
    run.save("neat.run")
    assert np.array_equal(
        Run.load("neat.run").state.population.species, run.state.population.species
    )


def test_unsolved_run_restarts_and_never_grows_without_growth():
    state = create_neat_run(60, seed=3, growth=False).state
    assert (bool(state.trials_to_solve), state.strategy_state.restart_count) == (False, 2)
    assert not state.champion.network.hidden_neurons


def test_solved_run_has_hidden_nodes_and_stops_restarting():
    state = create_neat_run(60, seed=3).state
    assert state.trials_to_solve and state.strategy_state.restart_count <= 1
    assert state.solver.network.hidden_neurons


def test_resume_is_exact_across_a_restart():
    uninterrupted = Run(
        load_world("xor"), strategy="neat", memory=True, growth=False, population=20
    )
    while (
        uninterrupted.state.generation == 0
        or uninterrupted.state.strategy_state.stagnation_count < MAX_STAGNATION_GENERATIONS
    ):
        assert uninterrupted.step().generation < 40
    uninterrupted.save("stuck.run")
    resumed = Run.load("stuck.run")
    for _ in range(3):
        uninterrupted.step()
        resumed.step()
    assert resumed.state.strategy_state.restart_count == 1
    assert np.array_equal(uninterrupted.state.population.genomes, resumed.state.population.genomes)
