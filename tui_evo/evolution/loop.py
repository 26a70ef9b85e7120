"""The ask-evaluate-tell step that computes the next state of a run."""

import math
from time import perf_counter

import numpy as np

from tui_evo.errors import UserError
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.history import HistoryPoint, Individual, update_behavior_histogram
from tui_evo.evolution.lineage import Ancestry
from tui_evo.evolution.lineage.family_tree import NO_INDEX, GenerationRecord
from tui_evo.evolution.phenotype import EvaluatedPhenotype
from tui_evo.evolution.state import GenerationReport, RunState, Solution
from tui_evo.genomes import Encoding
from tui_evo.networks.base import GenomeBatch
from tui_evo.parallel.threads import Threads
from tui_evo.strategies.base import EvaluatedPopulation, Offspring
from tui_evo.worlds.capabilities import Solvable, supports


class NoFiniteScoreError(UserError):
    """No genome of generation 1 has a finite score, so the run has no champion."""


def run_generation(state: RunState, threads: Threads) -> tuple[RunState, GenerationReport]:
    """Create and evaluate the generation after `state`, and return the new state and a report.

    Raises:
        Interrupted: `threads` was stopped.
        NoFiniteScoreError: The run has no champion after this generation.
    """
    start_time = perf_counter()
    encoding, world, strategy = state.encoding, state.world, state.strategy
    generation = state.generation + 1
    key = state.settings["seed"], generation
    if state.population is None:
        ancestor = encoding.encode_phenotype(state.champion.phenotype) if state.champion else None
        offspring = Offspring.from_founders(strategy.create_first_generation(ancestor, key).genomes)
        population = strategy.evaluate(state.strategy_state, offspring.genomes, key, threads)
        strategy_state = strategy.init_state(ancestor, population)
    else:
        offspring = strategy.ask(state.strategy_state, state.population, key)
        population = strategy.evaluate(state.strategy_state, offspring.genomes, key, threads)
        strategy_state = strategy.tell(state.strategy_state, population)
    if (species := encoding.get_species_labels(population.genomes)) is not None:
        population = population._replace(species=species)

    best_index, best, median = _select_best(encoding, population, threads)
    best_genome = population.genomes[best_index]
    champion, history = state.champion, state.history
    # `not <=` is also true if the champion's fitness is NaN.
    if best is not None and (champion is None or not best <= champion.fitness):
        phenotype = EvaluatedPhenotype(
            *encoding.decode_genome(best_genome), best, state.earlier_generations + generation
        )
        baseline = champion.baseline if champion else phenotype
        provenance = state.provenance and state.provenance.truncate(generation)
        champion = Champion.from_phenotypes(phenotype, baseline, state.settings, provenance)
    if champion is None:
        raise NoFiniteScoreError("no genome of generation 1 has a finite score")
    is_new_champion = champion is not state.champion

    if best is not None and median is not None:
        history = history.add_point(HistoryPoint(generation, champion.fitness, best, median))
    if is_new_champion or generation == 1:
        genome = encoding.encode_phenotype(champion.phenotype)
        history = history.add_record(Individual(genome, champion.fitness, generation))

    record = GenerationRecord(
        generation,
        offspring.parents,
        population,
        strategy.get_pool_replacements(state.strategy_state, strategy_state, population),
        strategy.get_parent_pool(strategy_state, population),
        champion_index=int(best_index) if is_new_champion else NO_INDEX,
    )
    ancestry = state.ancestry or Ancestry.from_founders(population.genomes[:0], 0)

    initial_sample = state.initial_sample
    if state.champion is None and world.display_sample_size:
        initial_sample = population.sample_by_rank(world.display_sample_size).genomes

    trials = state.trials + len(population.genomes)
    if best is not None and not state.solution:
        state = _check_solution(state, Individual(best_genome, best, generation), trials)
    if state.solution:
        strategy_state = strategy.update_solved_state(strategy_state)

    next_state = state._replace(
        champion=champion,
        generation=generation,
        trials=trials,
        history=history,
        population=population,
        strategy_state=strategy_state,
        initial_sample=initial_sample,
        behavior_histogram=update_behavior_histogram(
            state.behavior_histogram, encoding, population, key, threads
        ),
        ancestry=ancestry.add_generation(record, encoding),
        seconds=state.seconds + perf_counter() - start_time,
    )
    return next_state, GenerationReport(generation, trials, best, median, champion)


def _check_solution(state: RunState, best: Individual, trials: int) -> RunState:
    """Return `state`, with `best` as its solution if it solves the world. Counts no trial."""
    world, last_tested = state.world, state.last_tested_genome
    if not supports(world, Solvable):
        return state
    if last_tested is not None and np.array_equal(last_tested, best.genome):
        return state
    best = best._replace(genome=best.genome.copy())  # a view would retain the whole population
    _, network, weights = state.encoding.decode_genome(best.genome)
    if world.is_solved_by(GenomeBatch(network, weights[None]), best.fitness):
        return state._replace(solution=Solution(trials, best), last_tested_genome=None)
    return state._replace(last_tested_genome=best.genome)


def _select_best(
    encoding: Encoding, population: EvaluatedPopulation, threads: Threads
) -> tuple[int, float | None, float | None]:
    """Return the best individual's index, its fitness and the median; None for a non-finite score.

    If the world's training trials differ from its standard trial, the top candidates and the
    median individual are evaluated again in the standard trial.
    """
    scores, ranking, world = population.scores, population.ranking, encoding.world
    is_all_finite = scores[ranking[-1]] > -math.inf
    finite_count = len(scores) if is_all_finite else int((scores > -math.inf).sum())
    upper_median, lower_median = ranking[(finite_count - 1) // 2], ranking[finite_count // 2]
    if not world.validation_candidate_count:
        median = scores[upper_median] / 2 + scores[lower_median] / 2  # their sum could overflow
        return ranking[0], _to_finite(scores[ranking[0]]), _to_finite(median)
    genomes = population.genomes[[*ranking[: world.validation_candidate_count], upper_median]]
    fitness = encoding.evaluate_fitness(genomes, threads)
    candidates = EvaluatedPopulation.from_scores(genomes[:-1], fitness[:-1])
    best = candidates.scores[candidates.ranking[0]]
    median = fitness[-1]
    if world.has_harder_training or math.isnan(median):
        median = scores[upper_median]
    return ranking[candidates.ranking[0]], _to_finite(best), _to_finite(min(median, best))


def _to_finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
