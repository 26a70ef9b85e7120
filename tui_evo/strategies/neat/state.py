"""NEAT's state and parameters, which the strategy and its kernels share."""

from dataclasses import dataclass
from typing import NamedTuple

from tui_evo.arrays import ScoreArray
from tui_evo.strategies.base import MAX_COUNT

MAX_SPECIES = 32
MAX_LABEL = MAX_COUNT - 1  # species labels start at 1, and wrap around after this one


class SelectionParams(NamedTuple):
    """The parameters of speciation and parent selection."""

    target_species_count: int = 4  # the compatibility threshold adapts to reach this
    rank_exponent: int = 4  # fitness = (fraction of the population tied or beaten) ** this
    survival_fraction: float = 0.1  # the fraction of a species that reproduces
    min_offspring: float = 2.0  # a species that is allocated no more than this goes extinct
    max_stagnation: int = 15  # generations without improvement before a species goes extinct
    crossover_rate: float = 0.75  # the probability of drawing a second parent


class SpeciesTable(NamedTuple):
    """Columns of shape (MAX_SPECIES,): a row for each living species, best first, then zeros."""

    labels: ScoreArray
    shared_fitness: ScoreArray  # offspring are allocated in proportion to this
    stagnation_counts: ScoreArray  # generations since `best_scores` improved
    best_scores: ScoreArray


@dataclass(frozen=True, slots=True)
class NeatState:
    """The species, and the progress that decides on a restart."""

    species: SpeciesTable
    compatibility_threshold: float  # the paper's δt, rounded to float32
    last_label: int  # of the newest species
    best_score: float  # at the last gain
    stagnation_count: int  # generations since then
    restart_count: int
