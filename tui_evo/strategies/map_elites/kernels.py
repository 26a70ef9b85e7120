"""The compiled loops of MAP-Elites: selection, variation and the competition for cells."""

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, RandomKey, ScoreArray
from tui_evo.jit.decorators import kernel
from tui_evo.jit.random import derive_stream, draw_uniform, fill_normal
from tui_evo.jit.seeds import ELITE_CHOICE_STREAM
from tui_evo.networks.base import WEIGHT_LIMIT

# The range of the isotropic noise, in gene scales. Small values refine a cell; large ones explore.
MIN_ISO_SIGMA, MAX_ISO_SIGMA = 0.1, 0.4
LINE_SIGMA = 0.2  # the standard deviation of the step along the line between the parents


@kernel
def sample_parents(
    filled_cells: IndexArray, key: RandomKey, parents: IndexArray, sigmas: FloatArray
) -> None:
    """Fill `parents`, of shape (n, 2), with random cells, and `sigmas` with n noise sizes."""
    for child in range(len(parents)):
        for parent in range(2):
            uniform = draw_uniform(derive_stream(key, ELITE_CHOICE_STREAM + parent), child)
            parents[child, parent] = filled_cells[int(uniform * len(filled_cells))]
        uniform = draw_uniform(derive_stream(key, ELITE_CHOICE_STREAM + 2), child)
        sigmas[child] = MIN_ISO_SIGMA + (MAX_ISO_SIGMA - MIN_ISO_SIGMA) * uniform * uniform


@kernel
def apply_iso_line_mutation(
    offspring: FloatArray,
    elites: FloatArray,
    parents: IndexArray,
    sigmas: FloatArray,
    scales: FloatArray,
    key: RandomKey,
    quantiles: FloatArray,
    noise: FloatArray,
) -> None:
    """Apply the Iso+LineDD operator (Vassiliades and Mouret 2018) to `offspring` in place.

    Each row starts as a copy of its first parent. It moves along the line to its second parent, and
    gets isotropic noise of its sigma times `scales`, which has one row or n. `noise` is scratch
    space of shape (genes + 1,).
    """
    limit = np.float32(WEIGHT_LIMIT)
    for child in range(len(offspring)):
        fill_normal(derive_stream(key, child), quantiles, noise)
        genome, mate, normals = offspring[child], elites[parents[child, 1]], noise[1:]
        line_step = np.float32(LINE_SIGMA) * noise[0]
        sigma, scale = sigmas[child], scales[child % len(scales)]
        for gene in range(len(genome)):
            value = genome[gene] + (mate[gene] - genome[gene]) * line_step
            value += normals[gene] * sigma * scale[gene]
            genome[gene] = limit if value > limit else -limit if value < -limit else value


@kernel
def find_improved_cells(
    descriptors: FloatArray,
    scores: ScoreArray,
    ranking: IndexArray,
    ranges: ScoreArray,
    grid_size: int,
    cell_scores: ScoreArray,
    winners: IndexArray,
) -> None:
    """Set `winners[cell]` to the best row in that cell that exceeds `cell_scores[cell]`.

    `winners` must start negative. `ranges`, of shape (2, 2), has each descriptor's low and high.
    """
    for row in ranking:
        cell = 0
        for axis in (1, 0):
            low, high = ranges[axis, 0], ranges[axis, 1]
            position = (descriptors[row, axis] - low) / (high - low) * grid_size
            # A descriptor outside its range is clamped to the nearest cell.
            last_index = grid_size - 1
            index = last_index if position > last_index else int(position) if position > 0 else 0
            cell = grid_size * cell + index
        if winners[cell] < 0 and scores[row] > cell_scores[cell]:
            winners[cell] = row
