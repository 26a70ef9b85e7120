"""Kernels that relate parents to offspring: selection, variation and descendant counts."""

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey
from tui_evo.jit.batches import count_trailing_zeros
from tui_evo.jit.decorators import inline, kernel
from tui_evo.jit.random import (
    derive_stream,
    draw_bits,
    get_normal_quantiles,
    to_bounded_int,
    to_normal,
)
from tui_evo.jit.seeds import PARENT_SELECTION_POSITION

_NO_ENTRANTS = np.empty((0, 0, 0), np.int64)
_BLOCK_SIZE = 64  # genes for each uint64 mutation mask


def select_by_tournament(
    ranking: IndexArray,
    count: int,
    key: RandomKey,
    elite_count: int,
    tournament_size: int,
    crossover: bool,
    entrants: IndexArray = _NO_ENTRANTS,
) -> IndexArray:
    """Return the parents of `count` offspring, with shape (count, 2).

    Args:
        ranking: The candidates' indices, best first.
        count: The number of offspring.
        key: Determines the random numbers.
        elite_count: The first offspring copy this many top candidates, without a tournament.
        tournament_size: Each parent is the best of this many random candidates.
        crossover: If false, an offspring's two parents are the same.
        entrants: Shape (n, 2, tournament_size). Receives the ranks that were drawn for the first
            n offspring.
    """
    parents = np.empty((count, 2), np.int64)
    parent_count = 2 if crossover else 1
    _run_tournaments(ranking, key, elite_count, tournament_size, parent_count, parents, entrants)
    return parents


@kernel
def _run_tournaments(
    ranking: IndexArray,
    key: RandomKey,
    elite_count: int,
    tournament_size: int,
    parent_count: int,
    parents: IndexArray,
    entrants: IndexArray,
) -> None:
    for child in range(parents.shape[0]):
        if child < elite_count:
            parents[child, 0] = parents[child, 1] = ranking[child]
            continue
        for parent in range(parent_count):
            stream = draw_bits(derive_stream(key, child), PARENT_SELECTION_POSITION - parent)
            best_rank = len(ranking)
            for entrant in range(tournament_size):
                rank = to_bounded_int(draw_bits(stream, entrant), len(ranking))
                best_rank = rank if rank < best_rank else best_rank
                if child < entrants.shape[0]:
                    entrants[child, parent, entrant] = rank
            parents[child, parent] = parents[child, 1] = ranking[best_rank]


def cross_and_mutate(
    parent_pool: FloatArray,
    parents: IndexArray,
    key: RandomKey,
    elite_count: int,
    mutation_rate: float,
    mutation_size: float,
    weight_limit: float,
) -> FloatArray:
    """Return offspring of shape (n, genes), by uniform crossover and Gaussian mutation.

    Args:
        parent_pool: Genomes of shape (candidates, genes).
        parents: Shape (n, 2), each offspring's rows in `parent_pool`.
        key: Determines the random numbers.
        elite_count: The first offspring, this many, are not mutated.
        mutation_rate: The probability that a gene mutates.
        mutation_size: The standard deviation of a mutation.
        weight_limit: Mutated genes are clipped to this magnitude.
    """
    offspring = np.empty((len(parents), parent_pool.shape[1]), np.float32)
    mutation = float(mutation_rate), float(mutation_size), float(weight_limit)
    quantiles = get_normal_quantiles()
    _cross_and_mutate(parent_pool, parents, offspring, key, elite_count, mutation, quantiles)
    return offspring


@kernel
def _cross_and_mutate(
    parent_pool: FloatArray,
    parents: IndexArray,
    offspring: FloatArray,
    key: RandomKey,
    elite_count: int,
    mutation: tuple[float, float, float],  # rate, size and weight limit
    quantiles: FloatArray,
) -> None:
    sigma, limit = np.float32(mutation[1]), np.float32(mutation[2])
    for child in range(offspring.shape[0]):
        stream, first, second = derive_stream(key, child), parents[child, 0], parents[child, 1]
        threshold = np.uint64(0 if child < elite_count else mutation[0] * 2**32)
        for start in range(0, offspring.shape[1], _BLOCK_SIZE):
            genes = offspring[child, start : start + _BLOCK_SIZE]
            first_genes, second_genes = parent_pool[first, start:], parent_pool[second, start:]
            mutation_mask = _cross_block(first_genes, second_genes, genes, stream, start, threshold)
            while mutation_mask:
                gene = count_trailing_zeros(mutation_mask)
                mutation_mask &= mutation_mask - np.uint64(1)
                weight = genes[gene] + sigma * to_normal(draw_bits(stream, start + gene), quantiles)
                weight = weight if weight < limit else limit
                genes[gene] = weight if weight > -limit else -limit


@inline
def _cross_block(
    first_genes: FloatArray,
    second_genes: FloatArray,
    out: FloatArray,
    stream: np.uint64,
    start: int,
    threshold: np.uint64,
) -> np.uint64:
    """Fill `out` by crossover, and return a mask with a bit set for each gene to mutate.

    The loop has no branch, so that it vectorizes.
    """
    mutation_mask = np.uint64(0)
    for gene in range(len(out)):
        bits = draw_bits(stream, start + gene)  # the top 32 decide mutation, and bit 31 the parent
        from_first = np.float32(np.int32(bits >> np.uint64(31) & np.uint64(1)))
        from_second = np.float32(1) - from_first
        out[gene] = first_genes[gene] * from_first + second_genes[gene] * from_second
        mutation_mask |= np.uint64(bits >> np.uint64(32) < threshold) << np.uint64(gene)
    return mutation_mask


@kernel
def accumulate_descendant_counts(parents: IndexArray, counts: IndexArray) -> None:
    """Add to each individual's element of `counts` those of all its descendants.

    `parents` holds each individual's parent, which has a lower index, or -1 for a founder.
    """
    for child in range(len(parents) - 1, -1, -1):
        if parents[child] >= 0:
            counts[parents[child]] += counts[child]
