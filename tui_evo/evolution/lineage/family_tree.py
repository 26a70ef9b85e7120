"""The ancestors of a run's parent pool and champion, pruned to bounded memory."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, ScoreArray
from tui_evo.strategies.base import EvaluatedPopulation
lazy from tui_evo.jit.genetics import accumulate_descendant_counts

NO_INDEX = -1
FAMILY_STRIDE = 2**20  # a founder's family ID is generation * FAMILY_STRIDE + its index
MIN_ANCESTORS, MAX_ANCESTORS = 96, 512  # bounds on a tree's capacity
MAX_GENOME_BYTES = 1_000_000  # of all ancestors; sets the capacity within those bounds
EPOCH_RATIO = 1.05  # an epoch ends when the generation number has grown by this factor


class GenerationRecord(NamedTuple):
    """The data from one generation that the family tree needs.

    Attributes:
        generation: The generation number.
        parents: Shape (n, 2): each offspring's parents, as rows of the previous parent pool.
        population: The n evaluated offspring.
        pool_replacements: The result of `Strategy.get_pool_replacements`. A value of n + r means
            a new child of row r of the updated pool.
        pool_genomes: The parent pool after this generation.
        champion_index: The offspring that became the champion, or `NO_INDEX`.
    """

    generation: int
    parents: IndexArray
    population: EvaluatedPopulation
    pool_replacements: IndexArray | None
    pool_genomes: FloatArray
    champion_index: int


class LineageTable(NamedTuple):
    """A table of individuals. Each field is a column of shape (individual_count,)."""

    parents: IndexArray  # the fitter parent, or the nearest retained ancestor, or `NO_INDEX`
    generations: IndexArray
    families: IndexArray  # the family ID of the founder that it descends from
    fitness: ScoreArray  # the training score; -inf if not finite or never evaluated

    @classmethod
    def create_founders(
        cls, generation: int, first_family: int, fitness: ScoreArray
    ) -> LineageTable:
        """Return one parentless individual for each `fitness`, with consecutive family IDs."""
        count = len(fitness)
        families = first_family + np.arange(count)
        return cls(np.full(count, NO_INDEX), np.full(count, generation), families, fitness)

    def select_rows(self, rows: IndexArray) -> LineageTable:
        """Return the table of `rows`. The values in `parents` are not renumbered."""
        return LineageTable(
            self.parents[rows], self.generations[rows], self.families[rows], self.fitness[rows]
        )


class FamilyTree(NamedTuple):
    """A strategy's parent pool with its ancestors. All indices are rows of `ancestors`."""

    ancestors: LineageTable  # parents precede their children
    genomes: FloatArray  # shape (ancestor_count, genome_size)
    pool: LineageTable
    champion_index: int = NO_INDEX

    def trace_champion_line(self) -> list[int]:
        """Return the rows of `ancestors` from the champion's founder to the champion itself."""
        rows, row = [], self.champion_index
        while row != NO_INDEX:
            rows.append(row)
            row = int(self.ancestors.parents[row])
        return rows[::-1]


def prune_tree(
    individuals: LineageTable,
    pool_indices: IndexArray,
    champion_index: int,
    gather_genomes: Callable[[IndexArray], FloatArray],
    genome_size: int,
) -> FamilyTree:
    """Return the tree of the ancestors of the pool and the champion, thinned to its capacity.

    Args:
        individuals: All known individuals, with parents before their children.
        pool_indices: The rows of `individuals` that form the parent pool.
        champion_index: The champion's row, or `NO_INDEX`.
        gather_genomes: Returns the genomes of n rows, with shape (n, genome_size).
        genome_size: The number of float32 genes in a genome.
    """
    pool = individuals.select_rows(pool_indices)
    tips = np.append(pool.parents, champion_index)
    tip_counts = _count_descendant_tips(individuals.parents, tips)
    ancestor_rows = np.flatnonzero(tip_counts > 0)

    def to_ancestor_indices(rows: IndexArray) -> IndexArray:
        return np.where(rows == NO_INDEX, NO_INDEX, ancestor_rows.searchsorted(rows))

    ancestors, tips = individuals.select_rows(ancestor_rows), to_ancestor_indices(tips)
    parents = to_ancestor_indices(ancestors.parents)
    capacity = min(max(MAX_GENOME_BYTES // (4 * genome_size), MIN_ANCESTORS), MAX_ANCESTORS)
    retained = _select_retained_rows(
        parents, ancestors.generations, tip_counts[ancestor_rows], int(tips[-1]), capacity
    )
    new_indices = _find_nearest_retained(parents, retained)
    return FamilyTree(
        ancestors.select_rows(retained)._replace(parents=new_indices[parents[retained]]),
        gather_genomes(ancestor_rows[retained]),
        pool._replace(parents=new_indices[tips[:-1]]),
        int(new_indices[tips[-1]]),
    )


def _select_retained_rows(
    parents: IndexArray,
    generations: IndexArray,
    tip_counts: IndexArray,
    champion_index: int,
    capacity: int,
) -> IndexArray:
    """Return the rows to retain. Founders and the champion's line may exceed `capacity`."""
    rows = np.arange(len(parents))
    is_required = (parents == NO_INDEX) | (rows == champion_index)
    if len(rows) > capacity:  # retain one ancestor per epoch in each line
        epochs = np.floor(np.log(generations) / np.log(EPOCH_RATIO))
        rows = rows[is_required | (epochs != epochs[parents])]
    if len(rows) > capacity:  # lines with few descendants are the likeliest to die out
        is_required |= _count_descendant_tips(parents, np.array([champion_index])) > 0
        is_required[rows[np.argsort(-tip_counts[rows], kind="stable")[:capacity]]] = True
        rows = rows[is_required[rows]]
    return rows


def _count_descendant_tips(parents: IndexArray, tips: IndexArray) -> IndexArray:
    """Return, for each individual, how many of `tips` are that individual or its descendants."""
    counts = np.bincount(tips[tips != NO_INDEX], minlength=len(parents))
    # Skip the kernel if all are founders, so that saving generation 1 compiles nothing.
    if parents.max(initial=NO_INDEX) > NO_INDEX:
        accumulate_descendant_counts(parents, counts)
    return counts


def _find_nearest_retained(parents: IndexArray, retained: IndexArray) -> IndexArray:
    """Return, for each individual, the index in `retained` of itself or its nearest ancestor.

    An extra last element maps `NO_INDEX` to `NO_INDEX`.
    """
    indices = np.full(len(parents) + 1, NO_INDEX)
    indices[retained] = np.arange(len(retained))
    pointers = np.append(parents, NO_INDEX)
    pointers[retained] = retained
    for _ in range(len(parents).bit_length()):  # pointer jumping doubles the distance each time
        pointers = pointers[pointers]
    return indices.take(pointers)
