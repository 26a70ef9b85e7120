"""Selects the individuals to replay: a sample of a population, or of the champion's ancestors."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray
from tui_evo.evolution.history import Individual
from tui_evo.evolution.state import RunState
from tui_evo.genomes import Encoding
from tui_evo.strategies.base import NO_PARENT, EvaluatedPopulation
from tui_evo.worlds.plotted import record_safely
from tui_evo.worlds.replay import Replay

MAX_SAMPLE_SIZE = 64
MAX_SAMPLED_ANCESTORS = 12
SECONDS_PER_ANCESTOR = 1.5  # of playback, on screen or in a GIF


class SampledIndividual(NamedTuple):
    """One member of a `PopulationSample`, with its recorded replay."""

    rank: int  # in the whole population, from 1
    genome: FloatArray
    fitness: float  # in training; NaN if it has no score
    offspring_count: int | None  # None if the strategy's parent pool is not the population
    species: int | None
    replay: Replay


class PopulationSample(NamedTuple):
    """A sample of the population of `state`."""

    state: RunState
    members: list[SampledIndividual]


def sample_population(
    state: RunState, should_continue: Callable[[], bool] = lambda: True
) -> PopulationSample:
    """Record up to `MAX_SAMPLE_SIZE` individuals at evenly spaced ranks.

    They are sorted best first, and grouped by species if there are any. `state` must have a
    population. An individual is omitted if `should_continue` returns False before its recording.
    """
    population = state.population
    assert population
    count = len(population.ranking)
    ranks = np.linspace(0, count - 1, min(count, MAX_SAMPLE_SIZE)).round().astype(int)
    rows, offspring_counts = population.ranking[ranks], _count_offspring(state, population)
    members = [
        SampledIndividual(
            rank=int(rank) + 1,
            genome=population.genomes[row],
            fitness=float(population.scores[row])
            if math.isfinite(population.scores[row])
            else math.nan,
            offspring_count=None if offspring_counts is None else int(offspring_counts[row]),
            species=None if population.species is None else int(population.species[row]),
            replay=record_safely(
                partial(state.record_replay, population.genomes[row]), state.world.spaces
            ),
        )
        for rank, row in zip(ranks, rows, strict=True)
        if should_continue()
    ]
    species_order = list(dict.fromkeys(member.species for member in members))
    return PopulationSample(
        state, sorted(members, key=lambda member: species_order.index(member.species))
    )


def _count_offspring(state: RunState, population: EvaluatedPopulation) -> NDArray[np.intp] | None:
    """Return each individual's offspring count in the next generation, if it is in the pool."""
    strategy = state.strategy
    if strategy.get_parent_pool(state.strategy_state, population) is not population.genomes:
        return None
    key = state.settings["seed"], state.generation + 1
    first_parents, second_parents = strategy.ask(state.strategy_state, population, key).parents.T
    parents = np.concatenate([first_parents, second_parents[second_parents != first_parents]])
    return np.bincount(parents[parents != NO_PARENT], minlength=len(population.genomes))


def sample_ancestors(line: Sequence[Individual], encoding: Encoding) -> list[int]:
    """Return up to `MAX_SAMPLED_ANCESTORS` sorted indices into the family `line`.

    They are its two ends, the last ancestor of each species, and others at even intervals.
    """
    indices = {0, len(line) - 1}
    labels = encoding.get_species_labels(np.array([ancestor.genome for ancestor in line]))
    if labels is not None:
        indices |= _select_evenly(
            np.flatnonzero(np.diff(labels)).tolist(), MAX_SAMPLED_ANCESTORS - 2
        )
    remaining = [index for index in range(len(line)) if index not in indices]
    return sorted(indices | _select_evenly(remaining, MAX_SAMPLED_ANCESTORS - len(indices)))


def _select_evenly(indices: list[int], count: int) -> set[int]:
    """Return up to `count` evenly spaced items of `indices`."""
    return {
        indices[(2 * step + 1) * len(indices) // (2 * count)] for step in range(count) if indices
    }
