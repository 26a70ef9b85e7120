"""Nonparametric statistics for comparing arms: median intervals and Mann-Whitney tests.

The tests check these against SciPy, which is not imported here because it slows numba's startup.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FAMILYWISE_ERROR_RATE = 0.05  # the probability of any false positive in one experiment
CONFIDENCE = 0.95
_MAX_EXACT_SAMPLE_SIZE = 8

Sample = NDArray[np.float64]


class RankTest(NamedTuple):
    """The result of a Mann-Whitney U test."""

    win_rate: float  # U / (m * n): the fraction of pairs that the first sample wins; a tie is half
    p_value: float


def compute_median_interval(scores: Sample) -> tuple[float, float]:
    """Return two order statistics of `scores` that form a confidence interval for the median."""
    ordered, (trim_count, _) = np.sort(scores), _find_interval_rank(len(scores))
    return float(ordered[trim_count]), float(ordered[-1 - trim_count])


def compute_interval_confidence(size: int) -> float:
    """Return the coverage probability of `compute_median_interval` for `size` scores.

    It is at least `CONFIDENCE` for 6 or more. With fewer, even the full range has less coverage.
    """
    return _find_interval_rank(size)[1]


@lru_cache
def _find_interval_rank(size: int) -> tuple[int, float]:
    """Return the number k of scores to trim at each end, and the resulting coverage probability.

    For any distribution, the number of scores below the median is Binomial(size, 1/2).
    """
    k, binomial, tail_count, outcome_count = 0, 1, 1, 1 << size
    while True:
        binomial = binomial * (size - k) // (k + 1)  # C(size, k + 1)
        if 1 - 2 * (tail_count + binomial) / outcome_count < CONFIDENCE:
            return k, 1 - 2 * tail_count / outcome_count
        k, tail_count = k + 1, tail_count + binomial


def run_mann_whitney_test(first: Sample, second: Sample) -> RankTest:
    """Return the two-sided Mann-Whitney U test of the samples `first` and `second`.

    The p-value is exact for a small sample without ties. Otherwise it is the normal
    approximation, with corrections for ties and continuity.
    """
    ordered = np.sort(second)
    u = float((ordered.searchsorted(first) + ordered.searchsorted(first, "right")).sum()) / 2
    m, n = sorted((len(first), len(second)))
    pair_count, size = m * n, m + n
    _, tie_sizes = np.unique(np.concatenate([first, second]), return_counts=True)
    if len(tie_sizes) == 1:
        p_value = 1.0
    elif len(tie_sizes) == size and m <= _MAX_EXACT_SAMPLE_SIZE:
        counts = _count_orderings_by_u(m, n)
        p_value = 2 * sum(counts[: int(min(u, pair_count - u)) + 1]) / sum(counts)
    else:
        tie_correction = float((tie_sizes**3 - tie_sizes).sum()) / (size * (size - 1))
        variance = pair_count * (size + 1 - tie_correction) / 12
        p_value = math.erfc((abs(u - pair_count / 2) - 0.5) / math.sqrt(2 * variance))
    return RankTest(u / pair_count, min(p_value, 1.0))


@lru_cache
def _count_orderings_by_u(m: int, n: int) -> list[int]:
    """Return the number of orderings of samples of sizes `m` and `n` that give each value of U.

    These are the coefficients of the Gaussian binomial (m + n choose m) as a polynomial in q.
    """
    counts = [1] + [0] * (m * n)
    for i in range(1, m + 1):  # multiply by (1 - q^(n + i)) / (1 - q^i)
        for u in reversed(range(n + i, len(counts))):
            counts[u] -= counts[u - n - i]
        for u in range(i, len(counts)):
            counts[u] += counts[u - i]
    return counts


def format_verdict(scores_by_scale: Mapping[str, Mapping[str, Sample]]) -> str:
    """Return sentences that say which arms are significantly better than others.

    `scores_by_scale` maps each score scale to its arms' scores, by label; higher is better. All
    pairs within each scale are tested, with a Bonferroni correction.
    """
    pair_count = sum(math.comb(len(arms), 2) for arms in scores_by_scale.values())
    if not pair_count:
        if len(scores_by_scale) > 1:
            return "Scores of different worlds or objectives are not ranked against each other."
        return "There is one arm, and nothing to compare it with."
    verdicts = {
        scale: _format_scale_verdict(arms, FAMILYWISE_ERROR_RATE / pair_count)
        for scale, arms in scores_by_scale.items()
        if len(arms) > 1
    }
    if len(scores_by_scale) == 1:
        return next(iter(verdicts.values()))
    parts = (f"For {scale}: {text}" for scale, text in verdicts.items())
    return " ".join([*parts, "Different worlds or objectives are not ranked against each other."])


def _format_scale_verdict(arms: Mapping[str, Sample], alpha: float) -> str:
    worse_arms: dict[str, list[str]] = {label: [] for label in arms}
    for first, second in combinations(arms, 2):
        test = run_mann_whitney_test(arms[first], arms[second])
        if test.p_value < alpha:
            better, worse = (first, second) if test.win_rate > 0.5 else (second, first)
            worse_arms[better].append(worse)
    best = max(arms, key=lambda label: (len(worse_arms[label]), np.median(arms[label])))
    if not worse_arms[best]:
        # Check whether even two completely separated samples of this size would be significant.
        lower, upper = np.arange(2.0 * len(arms[best])).reshape(2, -1)
        if run_mann_whitney_test(lower, upper).p_value >= alpha:
            return "There is no clear difference, and with so few seeds hardly any could show."
        return "There is no clear difference: seeds alone could make gaps like these."
    undecided = [label for label in arms if label != best and label not in worse_arms[best]]
    if not undecided:
        return f"{best} is clearly the best."
    return (
        f"{best} clearly beats {_join_labels(worse_arms[best])}, "
        f"but shows no clear difference from {_join_labels(undecided)}."
    )


def _join_labels(labels: Sequence[str]) -> str:
    return " and ".join(labels) if len(labels) <= 2 else f"{labels[0]} and {len(labels) - 1} others"
