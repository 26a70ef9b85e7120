"""Counter-based random numbers (SplitMix64), identical on every machine and in every release.

A stream is a uint64 derived from a seed, a generation and an index, and can be read at any
position. There is no generator state, so a saved run needs only its seed and generation.
"""

from functools import cache
from statistics import NormalDist

import numpy as np

from tui_evo.arrays import FloatArray, RandomKey
from tui_evo.jit.decorators import inline, kernel

_QUANTILE_BITS = 14
_QUANTILE_MASK = np.uint64((1 << _QUANTILE_BITS) - 1)


@cache
def get_normal_quantiles() -> FloatArray:
    """Return the lookup table for `to_normal`: evenly spaced quantiles of the standard normal."""
    count, inverse_cdf = 1 << _QUANTILE_BITS, NormalDist().inv_cdf
    probabilities = ((rank + 0.5) / count for rank in range(count // 2))
    lower_half = np.array([*map(inverse_cdf, probabilities)], np.float32)
    return np.concatenate([lower_half, -lower_half[::-1]])


@inline
def draw_bits(stream: np.uint64, position: int) -> np.uint64:
    """Return the 64 random bits at `position` in `stream`."""
    bits = stream + np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def derive_stream(key: RandomKey, index: int) -> np.uint64:
    """Return stream number `index` of `key`. `seeds.py` lists the reserved indices."""
    return draw_bits(draw_bits(draw_bits(np.uint64(0), key[0]), key[1]), index)


@inline
def to_bounded_int(bits: np.uint64, limit: int) -> int:
    """Return a uniform integer in [0, limit), from the top 32 of `bits`."""
    return int(np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)))


@inline
def draw_uniform(stream: np.uint64, position: int) -> float:
    """Return a uniform sample in [0, 1), from the top 24 bits at `position` in `stream`."""
    return float(np.float64(draw_bits(stream, position) >> np.uint64(40))) / (1 << 24)


@inline
def to_normal(bits: np.uint64, quantiles: FloatArray) -> np.float32:
    """Return a standard normal sample, from the lowest 14 of `bits`."""
    return np.float32(quantiles[bits & _QUANTILE_MASK])


@inline
def fill_normal(stream: np.uint64, quantiles: FloatArray, out: FloatArray) -> None:
    """Fill `out` with standard normal samples from the first positions of `stream`."""
    # The table lookup has its own loop, so that the first one vectorizes.
    for index in range(len(out)):
        out[index] = np.int32(draw_bits(stream, index) & _QUANTILE_MASK)
    for index in range(len(out)):
        out[index] = quantiles[np.uint32(out[index])]


def sample_uniform(
    key: RandomKey, row_count: int, column_count: int, first_stream: int = 0
) -> FloatArray:
    """Return a matrix of uniform samples in [-1, 1). Row i uses stream `first_stream + i`."""
    out = np.empty((row_count, column_count), np.float32)
    _fill_uniform_rows(key, first_stream, out)
    return out


def sample_normal(key: RandomKey, row_count: int, column_count: int) -> FloatArray:
    """Return a matrix of standard normal samples. Row i uses stream i."""
    out = np.empty((row_count, column_count), np.float32)
    _fill_normal_rows(key, get_normal_quantiles(), out)
    return out


@kernel
def _fill_uniform_rows(key: RandomKey, first_stream: int, out: FloatArray) -> None:
    for row in range(out.shape[0]):
        stream = derive_stream(key, first_stream + row)
        for column in range(out.shape[1]):
            out[row, column] = 2 * draw_uniform(stream, column) - 1.0


@kernel
def _fill_normal_rows(key: RandomKey, quantiles: FloatArray, out: FloatArray) -> None:
    for row in range(out.shape[0]):
        fill_normal(derive_stream(key, row), quantiles, out[row])
