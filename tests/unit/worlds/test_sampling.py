"""Standard errors, their formatting, and the confirmation of a mean."""

import numpy as np
import pytest

from tui_evo.worlds.sampling import ScoreEstimate, confirm_mean, estimate_mean, estimate_score


def test_estimate_mean_matches_textbook_standard_error():
    values = np.random.default_rng(1).normal(3, 2, 50)
    expected = values.mean(), values.std(ddof=1) / np.sqrt(50), 50
    assert estimate_mean(values) == pytest.approx(expected)
    assert estimate_mean(np.full(7, 0.1)) == (0.1, 0, 7)


def test_estimate_score_of_ratio_matches_empirical_deviation():
    def estimate_ratio(rng):
        samples = {"reward": rng.exponential(2, 200), "steps": rng.uniform(1, 9, 200)}
        return estimate_score(samples, lambda get: get("reward") / get("steps"), 200)

    scores, errors, _ = np.transpose(
        [estimate_ratio(np.random.default_rng(seed)) for seed in range(300)]
    )
    assert errors.mean() == pytest.approx(scores.std(), rel=0.1)


@pytest.mark.parametrize(
    ("score", "error", "expected"),
    [
        (0.0912, 0.00913, "0.0912 ± 0.0091"),
        (622.34, 15.2, "622 ± 15"),
        (500, 0, "500 ± 0"),
        (3e30, 2e29, "3e+30 ± 2e+29"),
    ],
)
def test_estimate_is_rounded_to_its_standard_error(score, error, expected):
    assert str(ScoreEstimate(score, error, 100)) == expected


@pytest.mark.parametrize(("mean", "low", "high"), [(0.68, 0, 1), (0.7, 0, 4), (0.76, 100, 200)])
def test_confirm_mean_requires_margin_above_threshold(mean, low, high):
    rng = np.random.default_rng(2)

    def sample(indices):
        return (rng.random(len(indices)) < mean).astype(float)

    assert low <= sum(confirm_mean(sample, 0.7, 100) for _ in range(200)) <= high


def test_confirm_mean_accepts_constant_score_at_threshold():
    assert confirm_mean(lambda indices: np.full(len(indices), 0.1), 0.1, 16)
