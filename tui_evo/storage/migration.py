"""Updates the scores of a stored run when the world no longer reproduces them."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tui_evo.arrays import FloatArray
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.history import Individual
from tui_evo.evolution.phenotype import evaluate_phenotype
from tui_evo.evolution.state import RunState
from tui_evo.parallel.threads import Threads
from tui_evo.strategies.base import EvaluatedPopulation, Rescorer


def discard_diverged_scores(state: RunState) -> RunState:
    """Return `state` without the scores of diverged simulations, which format version 1 stored.

    The individuals remain, with a fitness of NaN, or of -inf where they are ranked.
    """

    def mask_diverged(genomes: FloatArray, scores: Any, fill_value: float = math.nan) -> Any:
        has_diverged = np.isnan(state.encoding.evaluate_fitness(genomes, Threads()))
        return np.where(has_diverged, fill_value, scores)

    if champion := state.champion:
        genomes = np.array([champion.weights, champion.baseline.weights])
        scores = mask_diverged(genomes, [champion.fitness, champion.baseline.fitness])
        fitness, baseline_fitness = scores.tolist()
        baseline = replace(champion.baseline, fitness=baseline_fitness)
        state = state._replace(champion=replace(champion, fitness=fitness, baseline=baseline))
    if hall_of_fame := state.history.hall_of_fame:
        genomes = np.array([individual.genome for individual in hall_of_fame])
        scores = mask_diverged(genomes, [individual.fitness for individual in hall_of_fame])
        hall_of_fame = tuple(
            individual._replace(fitness=score)
            for individual, score in zip(hall_of_fame, scores.tolist(), strict=True)
        )
        state = state._replace(history=state.history._replace(hall_of_fame=hall_of_fame))
    if population := state.population:
        scores = mask_diverged(population.genomes, population.scores)
        population = EvaluatedPopulation.from_scores(population.genomes, scores)
        state = state._replace(population=population)
    return _rescore_strategy_state(state, partial(mask_diverged, fill_value=-math.inf))


def rescore_if_stale(state: RunState) -> RunState:
    """Return `state` itself if its champion and baseline reproduce their stored fitness.

    Otherwise the world has changed without changing its digest, for example through a library or
    a bug fix. Every stored genome is then evaluated again, and the provenance is dropped.
    """
    champion = state.champion
    if champion is None:
        return state
    best, baseline = (
        evaluate_phenotype(*each.phenotype, each.generation)
        for each in (champion, champion.baseline)
    )
    stored_scores = champion.fitness, champion.baseline.fitness
    if np.array_equal((best.fitness, baseline.fitness), stored_scores, equal_nan=True):
        return state
    encoding, threads = state.encoding, Threads()
    key = state.settings["seed"], state.generation

    def evaluate_individual(individual: Individual) -> Individual:
        phenotype = evaluate_phenotype(*encoding.decode_genome(individual.genome), 0)
        return individual._replace(fitness=phenotype.fitness)

    def evaluate_population(genomes: FloatArray) -> EvaluatedPopulation:
        scores = encoding.evaluate_training(genomes, key, threads)
        return EvaluatedPopulation.from_scores(genomes, scores)

    hall_of_fame = tuple(map(evaluate_individual, state.history.hall_of_fame))
    population, solution = state.population, state.solution
    if population:
        rescored = evaluate_population(population.genomes)
        population = population._replace(scores=rescored.scores, ranking=rescored.ranking)
    if solution:
        solver = evaluate_individual(solution.solver)
        is_still_solved = solver.fitness >= solution.solver.fitness
        solution = solution._replace(solver=solver) if is_still_solved else None
    state = _rescore_strategy_state(state, lambda genomes, _: evaluate_population(genomes).scores)
    return state._replace(
        champion=Champion.from_phenotypes(best, baseline, champion.run_settings),
        history=state.history._replace(hall_of_fame=hall_of_fame),
        population=population,
        solution=solution,
        provenance=None,
    )


def _rescore_strategy_state(state: RunState, rescore: Rescorer) -> RunState:
    if state.strategy_state is None:
        return state
    return state._replace(
        strategy_state=state.strategy.rescore_state(state.strategy_state, rescore)
    )
