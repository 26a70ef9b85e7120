import numpy as np
import pytest
from scipy import stats

from tui_evo.experiments.statistics import (
    compute_interval_confidence,
    compute_median_interval,
    format_verdict,
    run_mann_whitney_test,
)


@pytest.mark.parametrize("level_count", [2, 5, 10**9], ids=["many ties", "some ties", "no ties"])
def test_mann_whitney_test_matches_scipy(level_count):
    rng = np.random.default_rng(level_count)
    for sizes in [*((n, n) for n in (*range(1, 11), 20, 500)), (3, 40), (30, 8), (9, 12)]:
        for shift in (0, level_count // 2, level_count):
            first, second = (rng.integers(level_count, size=size) * 1.0 for size in sizes)
            first += shift
            if len({*first, *second}) > 1:
                actual = run_mann_whitney_test(first, second)
                expected = stats.mannwhitneyu(first, second)
                assert actual.p_value == pytest.approx(expected.pvalue, rel=1e-9, abs=0)
                assert actual.win_rate * np.prod(sizes) == pytest.approx(expected.statistic)


def test_mann_whitney_test_finds_no_difference_in_constant_samples():
    assert run_mann_whitney_test(np.ones(9), np.ones(9)) == (0.5, 1)


@pytest.mark.parametrize("size", [*range(1, 25), 100, 10_000])
def test_median_interval_and_confidence_match_scipy(size):
    ranks = np.arange(size, dtype=float)
    low, high = compute_median_interval(ranks[::-1])
    confidence = compute_interval_confidence(size)
    assert confidence == pytest.approx(1 - 2 * stats.binom.cdf(low, size, 0.5))
    assert (confidence >= 0.95) == (size >= 6)
    expected = stats.quantile_test(ranks).confidence_interval() if size >= 6 else (0, size - 1)
    assert (low, high) == tuple(expected)


@pytest.mark.parametrize("size", [2, 3, 4, 7, 20])
def test_median_interval_has_its_stated_coverage(size):
    samples = np.random.default_rng(size).lognormal(size=(3000, size))
    coverage = np.mean([low < 1 < high for low, high in map(compute_median_interval, samples)])
    assert coverage == pytest.approx(compute_interval_confidence(size), abs=0.025)


def test_verdict_finds_difference_despite_ties():
    scores = {"a": np.array([100.0] * 15 + [3, 9, 20, 41, 77]), "b": np.full(20, 100.0)}
    assert format_verdict({"": scores}) == "b is clearly the best."


@pytest.mark.parametrize("arm_count", [2, 6])
def test_verdict_false_positive_rate_is_about_five_percent(arm_count):
    rng = np.random.default_rng(arm_count)
    experiments = [
        {str(arm): rng.lognormal(size=20) for arm in range(arm_count)} for _ in range(1000)
    ]
    positive_count = sum("clearly" in format_verdict({"scale": arms}) for arms in experiments)
    assert 10 < positive_count < 60


def test_verdict_ranks_arms_only_within_one_scale():
    low, high = np.arange(20.0), np.arange(20.0) + 99
    assert "clearly" not in format_verdict({"pipes": {"a": low}, "widths": {"b": high}})
    verdict = format_verdict({"widths": {"a": low, "b": high, "c": high + 1}})
    assert verdict == "c clearly beats a, but shows no clear difference from b."
