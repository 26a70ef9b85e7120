"""The linear algebra of CMA-ES, in plain loops, since BLAS results vary by processor.

A covariance matrix C is stored as its Cholesky factor: the lower triangular A with C = A Aᵀ.
`factor` has shape (n, n), and `vectors` has shape (count, n).
"""

import math

from tui_evo.arrays import ScoreArray
from tui_evo.jit.decorators import kernel


@kernel
def apply_cholesky(factor: ScoreArray, vectors: ScoreArray) -> None:
    """Replace each row z of `vectors` with A z."""
    for vector in vectors:
        for row in range(len(factor) - 1, -1, -1):
            total = 0.0
            for column in range(row + 1):
                total += factor[row, column] * vector[column]
            vector[row] = total


@kernel
def solve_cholesky(factor: ScoreArray, vectors: ScoreArray) -> None:
    """Replace each row y of `vectors` with the solution z of A z = y."""
    for vector in vectors:
        for row in range(len(factor)):
            residual = vector[row]
            for column in range(row):
                residual -= factor[row, column] * vector[column]
            vector[row] = residual / factor[row, row]


@kernel
def add_outer_products(factor: ScoreArray, vectors: ScoreArray, weights: ScoreArray) -> None:
    """Update `factor` in place for C += w v vᵀ, for each weight w and row v.

    `vectors` is overwritten. If C stops being positive definite, `factor` gets NaN.
    """
    for index in range(len(vectors)):
        vector, weight = vectors[index], weights[index]
        for column in range(len(factor)):
            old_diagonal, pivot = factor[column, column], vector[column]
            new_diagonal = factor[column, column] = math.sqrt(
                old_diagonal * old_diagonal + weight * pivot * pivot
            )
            multiplier = pivot / old_diagonal
            ratio = new_diagonal / old_diagonal
            coefficient = weight * pivot / new_diagonal
            for row in range(column + 1, len(factor)):
                vector[row] -= multiplier * factor[row, column]
                factor[row, column] = ratio * factor[row, column] + coefficient * vector[row]
            weight /= ratio * ratio
