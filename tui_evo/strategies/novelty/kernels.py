"""The mean distance of points to their k nearest neighbors."""

import math

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray, ScoreArray
from tui_evo.jit.decorators import inline, kernel


def compute_sparseness(
    points: FloatArray, references: FloatArray, self_indices: IndexArray, neighbor_count: int
) -> ScoreArray:
    """Return each point's mean distance to its nearest references, with shape (n,).

    Args:
        points: Shape (n, dimensions).
        references: Shape (m, dimensions).
        self_indices: Each point's own row in `references`, which is skipped, or -1.
        neighbor_count: The number of neighbors. If there are fewer references, all are used.
    """
    axis = int(np.ptp(references, axis=0).argmax())
    order = references[:, axis].argsort(kind="stable")
    references, means = references[order], np.empty(len(points))
    starts = references[:, axis].searchsorted(points[:, axis])
    _scan_neighbors(
        points, references, order, self_indices, starts, axis, np.empty(neighbor_count), means
    )
    return means


@kernel
def _scan_neighbors(
    points: FloatArray,
    references: FloatArray,
    original_rows: IndexArray,
    self_indices: IndexArray,
    starts: IndexArray,
    axis: int,
    nearest: ScoreArray,
    means: ScoreArray,
) -> None:
    """Fill `means`, scanning outward from `starts` in `references`, which are sorted by `axis`.

    A scan ends once the offset along `axis` alone exceeds every distance in `nearest`.
    """
    for point in range(len(points)):
        for index in range(len(nearest)):
            nearest[index] = math.inf  # squared distances, in ascending order
        for direction in (-1, 1):
            reference = starts[point] + (direction - 1) // 2
            while 0 <= reference < len(references):
                axis_offset = np.float64(references[reference, axis]) - points[point, axis]
                if axis_offset * axis_offset >= nearest[-1]:
                    break
                squared_distance = 0.0
                for dimension in range(points.shape[1]):
                    offset = np.float64(references[reference, dimension]) - points[point, dimension]
                    squared_distance += offset * offset
                if (
                    squared_distance < nearest[-1]
                    and original_rows[reference] != self_indices[point]
                ):
                    _insert_sorted(squared_distance, nearest)
                reference += direction
        total, found_count = 0.0, 0
        while found_count < len(nearest) and nearest[found_count] < math.inf:
            total += math.sqrt(nearest[found_count])
            found_count += 1
        means[point] = total / max(found_count, 1)


@inline
def _insert_sorted(squared_distance: float, nearest: ScoreArray) -> None:
    index = len(nearest) - 1
    while index > 0 and nearest[index - 1] > squared_distance:
        nearest[index] = nearest[index - 1]
        index -= 1
    nearest[index] = squared_distance
