"""Combines a family tree and its pending generations into one table of individuals."""

from collections.abc import Sequence
from inspect import unwrap
from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, ScoreArray
from tui_evo.evolution.lineage.family_tree import (
    FAMILY_STRIDE,
    NO_INDEX,
    FamilyTree,
    GenerationRecord,
    LineageTable,
)
from tui_evo.genomes import Encoding
from tui_evo.jit.decorators import kernel
from tui_evo.strategies.base import MOVED, UNCHANGED


class LineageIndex(NamedTuple):
    """A table of individuals, with references to their genomes, which are not copied.

    Attributes:
        individuals: The tree's ancestors, then its pool, then each pending generation.
        first_indices: The row of each pending generation's first offspring.
        pool_indices: The rows that form the parent pool after the last generation.
        champion_index: The champion's row, or `NO_INDEX`.
        genome_arrays: The genomes of the tree's ancestors and of its pool, followed by those of
            each generation's offspring and updated pool.
        genome_locations: For each individual, an index in `genome_arrays` and a row of that array.
    """

    individuals: LineageTable
    first_indices: IndexArray
    pool_indices: IndexArray
    champion_index: int
    genome_arrays: list[FloatArray]
    genome_locations: IndexArray

    def gather_genomes(self, rows: IndexArray) -> FloatArray:
        """Return the genomes of `rows` of `individuals`, with shape (len(rows), genome_size)."""
        arrays = self.genome_arrays
        genomes = [arrays[array][row] for array, row in self.genome_locations[rows].tolist()]
        return np.concatenate([np.empty(0, np.float32), *genomes]).reshape(-1, arrays[0].shape[1])


def build_lineage_index(
    tree: FamilyTree,
    pool_genomes: FloatArray,
    records: Sequence[GenerationRecord],
    encoding: Encoding,
) -> LineageIndex:
    """Return the index of all individuals in `tree` and in the later generations `records`.

    `pool_genomes` has the genomes of `tree.pool`, and `records` must not be empty.
    """
    generations, parent_pairs, populations, replacements, pools, champion_offsets = zip(
        *records, strict=True
    )
    # A second parent that contributed no gene does not count as a parent.
    parent_pairs = tuple(
        encoding.filter_compatible_parents(pool, pairs) if len(pool) else pairs
        for pool, pairs in zip((pool_genomes, *pools), parent_pairs, strict=False)
    )
    sizes = np.array([len(pairs) for pairs in parent_pairs])
    if replacements[0] is None:
        replacement_table = np.empty((len(records), 0), np.int64)
    else:
        replacement_table = np.array(replacements)

    ancestor_count, pool_size = len(tree.genomes), len(tree.pool.parents)
    count = ancestor_count + pool_size
    capacity = count + sizes.sum() + replacement_table.size
    individuals = LineageTable._make(np.empty(capacity, column.dtype) for column in tree.pool)
    for column, ancestors, pool in zip(individuals, tree.ancestors, tree.pool, strict=True):
        column[:ancestor_count], column[ancestor_count:count] = ancestors, pool
    locations = np.empty((capacity, 2), np.int64)
    locations[:count, 0] = np.arange(count) >= ancestor_count
    locations[:count, 1] = np.arange(count) - ancestor_count * locations[:count, 0]
    pool_indices = np.full(max(pool_size, sizes.max(), replacement_table.shape[1]), NO_INDEX)
    pool_indices[:pool_size] = np.arange(ancestor_count, count)
    first_indices = np.empty(len(records), np.int64)

    # Generation 1 is interpreted, so that saving it compiles nothing.
    is_first_generation = count == 0 and len(records) == 1
    append_generations = unwrap(_append_generations) if is_first_generation else _append_generations
    count = append_generations(
        np.array(generations),
        sizes,
        np.concatenate(parent_pairs),
        np.concatenate([population.scores for population in populations], dtype=float),
        replacement_table,
        count,
        pool_indices,
        individuals,
        locations,
        first_indices,
    )

    champion_index = tree.champion_index
    for first_index, offset in zip(first_indices.tolist(), champion_offsets, strict=True):
        if offset != NO_INDEX:
            champion_index = first_index + offset
    genome_arrays = [tree.genomes, pool_genomes]
    for population, pool in zip(populations, pools, strict=True):
        genome_arrays += population.genomes, pool
    return LineageIndex(
        LineageTable._make(column[:count] for column in individuals),
        first_indices,
        pool_indices[: replacement_table.shape[1] or sizes[-1]],
        champion_index,
        genome_arrays,
        locations,
    )


@kernel
def _append_generations(
    generations: IndexArray,
    sizes: IndexArray,
    parent_pairs: IndexArray,
    scores: ScoreArray,
    replacements: IndexArray,
    count: int,
    pool: IndexArray,
    individuals: LineageTable,
    locations: IndexArray,
    first_indices: IndexArray,
) -> int:
    """Append g generations with n offspring in all to `individuals`, and return its new count.

    Args:
        generations: Shape (g,): the generation numbers.
        sizes: Shape (g,): the number of offspring in each generation.
        parent_pairs: Shape (n, 2): each offspring's parents, as rows of the pool at that time.
        scores: Shape (n,): each offspring's training score.
        replacements: Shape (g, pool_size), from `Strategy.get_pool_replacements`; or (g, 0) if
            the offspring replace the whole pool.
        count: The number of rows of `individuals` that are already filled.
        pool: The row of `individuals` for each row of the pool. Updated in place.
        individuals: Output.
        locations: Output; see `LineageIndex.genome_locations`.
        first_indices: Output of shape (g,); see `LineageIndex.first_indices`.
    """
    offset, pool_size = 0, replacements.shape[1]
    for step in range(len(generations)):
        first_index, size, generation = count, sizes[step], generations[step]
        for row in range(size):  # append the offspring
            parent, mate = parent_pairs[offset + row, 0], parent_pairs[offset + row, 1]
            if parent != NO_INDEX:
                parent, mate = pool[parent], pool[mate]
                if individuals.fitness[mate] > individuals.fitness[parent]:
                    parent = mate
            individuals.parents[count], individuals.fitness[count] = parent, scores[offset + row]
            locations[count, 0], locations[count, 1] = 2 * step + 2, row
            count += 1
        for row in range(pool_size or size):  # move offspring into the pool
            source = replacements[step, row] if pool_size else row
            if source >= 0 and source < size:
                pool[row] = first_index + source
        for row in range(pool_size):  # append new pool members that were never evaluated
            source = replacements[step, row]
            if source < UNCHANGED or source >= size or pool[row] == NO_INDEX:
                parent = pool[source - size] if source >= size else NO_INDEX
                individuals.parents[count] = pool[row] if source == MOVED else parent
                individuals.fitness[count], pool[row] = -np.inf, count
                locations[count, 0], locations[count, 1] = 2 * step + 3, row
                count += 1
        for index in range(first_index, count):
            parent = individuals.parents[index]
            if parent == NO_INDEX:
                individuals.families[index] = generation * FAMILY_STRIDE + index - first_index
            else:
                individuals.families[index] = individuals.families[parent]
            individuals.generations[index] = generation
        first_indices[step], offset = first_index, offset + size
    return count
