"""Statistics over new episodes: the test score, and confirmation that a world is solved.

Test and confirmation episodes come from separate seed ranges, which no run trains or validates on.
Within each range, `derive_episode_offset` gives every genome its own episodes, so the sampling
errors of different champions are independent, and each result is reproducible.
"""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tui_evo.arrays import ScoreArray
from tui_evo.networks.base import GenomeBatch
from tui_evo.worlds.replay import NO_SCORE

# In standard errors. A run tests many candidates, so a false positive must be rare for each.
CONFIRMATION_MARGIN = 3.0
CONFIRMATION_DOUBLINGS = 4
# A pass/fail criterion that holds for 90% of episode batches passes this many with p = 0.006.
CONFIRMATION_BATCH_COUNT = 48


class ScoreEstimate(NamedTuple):
    """A score in the world's unit, estimated from `episodes` episodes. NaN if it has none."""

    score: float
    standard_error: float
    episodes: int

    def __str__(self) -> str:
        """Return "score ± standard error", rounded to two significant digits of the error."""
        score, error = self.score, self.standard_error
        if math.isnan(score):
            return NO_SCORE
        if not math.isfinite(error):
            return f"{score:z.6g} ± ?"
        if not 1e-6 <= error < 1e9 or abs(score) >= 1e9:
            return f"{score:z.6g} ± {error:.2g}"
        decimals = max(1 - math.floor(math.log10(error)), 0)
        return f"{score:z.{decimals}f} ± {error:.{decimals}f}"

    def to_json(self) -> dict[str, Any]:
        """Return the fields by name, with None for a value that is not finite."""
        fields = self._asdict().items()
        return {name: value if math.isfinite(value) else None for name, value in fields}


TEST_COLUMNS = "test_score", "test_standard_error", "test_episodes"  # its fields, in a CSV file


def derive_episode_offset(batch: GenomeBatch) -> int:
    """Return a 48-bit hash of the first genome, which is the same after saving and loading it."""
    genome = json.dumps(batch.network.genome_to_json(batch.genomes[0]), sort_keys=True)
    return int.from_bytes(hashlib.blake2b(genome.encode(), digest_size=6).digest())


def estimate_score(
    samples: Mapping[str, ScoreArray],
    compute_score: Callable[[Callable[[str], ScoreArray]], ScoreArray],
    episode_count: int,
) -> ScoreEstimate:
    """Return a function of the means of `samples`, with its jackknife standard error.

    `samples` maps each measure's name to shape (n,): one value for each of n >= 2 independent
    episodes, or sets of episodes. `compute_score` is called like a `Formula`, with a function from
    a name to an array of means, and works elementwise.
    """

    def compute_means(name: str) -> ScoreArray:
        """Return the mean of all samples, followed by the n leave-one-out means."""
        values = np.asarray(samples[name], np.float64)
        mean = _compute_mean(values)
        return np.append(mean, mean + (mean - values) / (len(values) - 1))

    with np.errstate(all="ignore"):
        scores = np.asarray(compute_score(compute_means), np.float64)
        replicates = scores[1:]
        deviations = replicates - _compute_mean(replicates)
    standard_error = math.hypot(*deviations) * math.sqrt(1 - 1 / len(replicates))
    score = float(scores[0]) if math.isfinite(scores[0]) else math.nan
    return ScoreEstimate(score, standard_error, episode_count)


def estimate_mean(values: ScoreArray) -> ScoreEstimate:
    """Return the mean of two or more independent `values`, with its standard error."""
    return estimate_score({"value": values}, lambda get_mean: get_mean("value"), len(values))


def confirm_mean(
    sample: Callable[[range], ScoreArray], threshold: float, initial_count: int
) -> bool:
    """Return whether the expected value of `sample` is at least `threshold`, with a margin.

    `sample(indices)` returns one independent value for each index. The test is sequential: it
    starts with `initial_count` values, and doubles the count up to `CONFIRMATION_DOUBLINGS` times
    while the mean is above `threshold` by enough to pass at the maximum count.
    """
    values = np.empty(0)
    max_count = initial_count << CONFIRMATION_DOUBLINGS
    while len(values) < max_count:
        values = np.append(values, sample(range(len(values), 2 * len(values) or initial_count)))
        if not np.isfinite(values).all():
            return _compute_mean(values) >= threshold
        mean, standard_error, _ = estimate_mean(values)
        margin = CONFIRMATION_MARGIN * standard_error
        if mean - threshold > margin:
            return True
        if not mean - threshold >= margin * math.sqrt(len(values) / max_count):
            return False
    return True  # every value equals `threshold`, as where that is the maximum score


def _compute_mean(values: ScoreArray) -> float:
    """Return a mean that has the same bits on every machine, and is exact for equal values."""
    with np.errstate(all="ignore"):
        if (values == values[0]).all():
            return float(values[0])
        return float(np.cumsum(values)[-1] / len(values))
