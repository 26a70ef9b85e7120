"""The results of an experiment, as statistics, table rows, JSON and CSV."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from platformdirs import user_state_path

from tui_evo.evolution.champion import Champion
from tui_evo.experiments.flags import get_arm_flags
from tui_evo.experiments.job import JobResult, compute_checkpoints
from tui_evo.experiments.plan import Arm, list_setting_names
from tui_evo.experiments.statistics import (
    Sample,
    compute_interval_confidence,
    compute_median_interval,
    format_verdict,
    run_mann_whitney_test,
)
from tui_evo.files.paths import PathLike, expand_user_path, is_stream
from tui_evo.files.reading import FileFormat, create_prefix_matcher
from tui_evo.files.writing import format_csv, open_atomic
from tui_evo.worlds.capabilities import Stochastic, supports
from tui_evo.worlds.sampling import TEST_COLUMNS, ScoreEstimate, estimate_mean

COLUMNS = "Arm", "Runs", "Median", "Interval", "Best", "Unit"
TESTED_COLUMNS = "Arm", "Runs", "Test mean", "Median", "Interval", "Unit"
SOLVING_COLUMNS = "Arm", "Solved", "Mean", "Median", "Interval", "Unit"
RESULTS_CSV = FileFormat(
    "an experiment's CSV",
    create_prefix_matcher(rb"world,[\w,]+,trials,score,unit(,solved|,test_[\w,]+)?\r?\n"),
)


@dataclass(frozen=True, eq=False)
class ArmResult:
    """The finished runs of one arm.

    A score is the champion's fitness in the world's unit, or its test score in a stochastic world.
    With `until_solved`, it is the number of trials to a solution, and lower is better.
    """

    arm: Arm
    results: Mapping[int, JobResult]  # by seed; only the best result retains its champion

    def add_result(self, seed: int, result: JobResult) -> ArmResult:
        """Return a copy that includes `result` for `seed`."""
        results = {**self.results, seed: result}

        def get_sort_key(seed: int) -> tuple[bool, float, int]:
            is_solved = self.arm.until_solved and results[seed].solved is not None
            return is_solved, results[seed].curve[-1], -seed

        if self.results and seed not in self.results:
            worse_seed = min(seed, self._best_seed, key=get_sort_key)
            results[worse_seed] = msgspec.structs.replace(results[worse_seed], champion=None)
        return ArmResult(self.arm, results)

    @property
    def unit(self) -> str:
        """The unit of `scores`."""
        return "trials" if self.arm.until_solved else self.arm.world.unit

    @property
    def label(self) -> str:
        """The arm's varied settings, as `name=value` pairs."""
        return self.arm.label

    @property
    def flags(self) -> dict[str, Any]:
        """The values of the `evolve` flags that reproduce the arm."""
        return get_arm_flags(self.arm, _get_default_copy_directory())

    @cached_property
    def seeds(self) -> list[int]:
        """The finished seeds in ascending order, which is the order of all per-seed values."""
        return sorted(self.results)

    @cached_property
    def solved(self) -> list[int | None]:
        """Each seed's trials to its first solution, or None if it found none."""
        return [self.results[seed].solved for seed in self.seeds]

    @property
    def share_solved(self) -> float:
        """The fraction of seeds that found a solution."""
        return 1 - self.solved.count(None) / len(self.solved)

    @property
    def is_tested(self) -> bool:
        """Whether `scores` are test scores."""
        return supports(self.arm.world, Stochastic) and not self.arm.until_solved

    @cached_property
    def scores(self) -> Sample:
        """Each seed's score. A missing test score is -inf, so that it ranks last."""
        if not self.is_tested:
            return self.validation_scores
        tests = (self.results[seed].test or {} for seed in self.seeds)
        scores = np.array([test.get("score") for test in tests], float)
        return np.where(np.isnan(scores), -np.inf, scores)

    @cached_property
    def validation_scores(self) -> Sample:
        """Each seed's score in the standard trial, or its trials to solve (at most the budget)."""
        if self.arm.until_solved:
            return np.array([trials or self.arm.trials for trials in self.solved], float)
        to_display_score = self.arm.world.to_display_score
        return np.array([to_display_score(self.results[seed].curve[-1]) for seed in self.seeds])

    @property
    def ranking_scores(self) -> Sample:
        """`scores`, negated if necessary so that higher is better."""
        return -self.scores if self.arm.until_solved else self.scores

    @property
    def mean(self) -> float:
        """The mean of `scores`."""
        return float(np.mean(self.scores))

    @property
    def standard_error(self) -> float:
        """The standard error of `mean`: over seeds, or over a single seed's test; else NaN."""
        if len(self.scores) > 1:
            return estimate_mean(self.scores).standard_error
        error = (self.results[self.seeds[0]].test or {}).get("standard_error")
        return math.nan if error is None else float(error)

    @property
    def median(self) -> float:
        """The median of `scores`."""
        return float(np.median(self.scores))

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The lower and upper bounds of a confidence interval for the median."""
        return compute_median_interval(self.scores)

    @property
    def confidence(self) -> float:
        """The probability that `interval` contains the true median."""
        return compute_interval_confidence(len(self.scores))

    @property
    def checkpoints(self) -> list[int]:
        """The trial totals at which the learning curves are sampled."""
        return compute_checkpoints(self.arm.trials, self.arm.settings["population"])

    @cached_property
    def quartiles(self) -> Sample:
        """The quartiles of the seeds' learning curves, with shape (3, len(checkpoints))."""
        to_display_score = self.arm.world.to_display_score
        curves = [[*map(to_display_score, result.curve)] for result in self.results.values()]
        return np.quantile(curves, [0.25, 0.5, 0.75], axis=0)

    @cached_property
    def champion(self) -> Champion:
        """The fittest champion of all seeds. Test scores are ignored, so they stay unbiased."""
        return Champion.from_document(self.results[self._best_seed].champion)

    @property
    def _best_seed(self) -> int:
        return next(seed for seed, result in self.results.items() if result.champion)

    def format_cells(self, with_mean: bool = False) -> list[str]:
        """Return a row for `Comparison.columns`. Pass `with_mean` if any arm is tested."""
        run_count = len(self.results)
        if not run_count:
            cells = ["0", "", "", ""]
        elif self.arm.until_solved:
            solved = f"{run_count - self.solved.count(None)} of {run_count}"
            interval = self._format_interval(",.0f")
            cells = [solved, f"{self.mean:,.0f}", f"{self.median:,.0f}", interval]
        else:
            median, interval = f"{self.median:z.2f}", self._format_interval("z.2f")
            if with_mean or self.is_tested:
                mean = ScoreEstimate(self.mean, self.standard_error, run_count)
                cells = [str(run_count), str(mean), median, interval]
            else:
                cells = [str(run_count), median, interval, f"{self.scores.max():z.2f}"]
        return [self.label, *cells, self.unit]

    def _format_interval(self, format_spec: str) -> str:
        (low, high), percent = self.interval, math.floor(100 * self.confidence)
        return f"{low:{format_spec}} to {high:{format_spec}} ({percent}%)" if percent else ""

    def to_json(self) -> dict[str, Any]:
        """Return one element of "arms" in the output of `compare --json`."""
        low, median, high = self.quartiles.tolist()
        document = {
            "label": self.label,
            "settings": self.flags,
            "unit": self.unit,
            "trials": self.arm.trials,
            "median": _to_finite(self.median),
            "interval": tuple(map(_to_finite, self.interval)),
            "confidence": self.confidence,
            "scores": [*map(_to_finite, self.scores.tolist())],
            "curve": {"trials": self.checkpoints, "low": low, "median": median, "high": high},
        }
        if self.arm.until_solved:
            document.update(mean=self.mean, share_solved=self.share_solved, solved=self.solved)
        if self.is_tested:
            document.update(
                mean=_to_finite(self.mean),
                standard_error=_to_finite(self.standard_error),
                validation_scores=self.validation_scores.tolist(),
            )
        return document


@dataclass(frozen=True, eq=False)
class Comparison:
    """The results of all arms of an experiment."""

    arms: Sequence[ArmResult]

    @property
    def until_solved(self) -> bool:
        """Whether scores are trials to a first solution."""
        return any(result.arm.until_solved for result in self.arms)

    @property
    def is_tested(self) -> bool:
        """Whether any arm has test scores."""
        return any(result.is_tested for result in self.arms)

    @property
    def columns(self) -> tuple[str, ...]:
        """The headings of the summary table."""
        if self.is_tested:
            return TESTED_COLUMNS
        return SOLVING_COLUMNS if self.until_solved else COLUMNS

    def format_rows(self) -> list[list[str]]:
        """Return each arm's cells under `columns`."""
        return [result.format_cells(self.is_tested) for result in self.arms]

    @property
    def arms_by_scale(self) -> dict[str, list[ArmResult]]:
        """The arms grouped by score scale. Only arms in one group are ranked together."""
        groups: dict[str, list[ArmResult]] = {}
        for result in self.arms:
            groups.setdefault(result.arm.scale, []).append(result)
        return groups

    @cached_property
    def verdict(self) -> str:
        """Sentences that say which arms are significantly better than others."""
        scores_by_scale = {
            scale: {result.label: result.ranking_scores for result in results}
            for scale, results in self.arms_by_scale.items()
        }
        return format_verdict(scores_by_scale)

    @property
    def seconds(self) -> float:
        """The sum of all runs' durations."""
        return sum(result.seconds for arm in self.arms for result in arm.results.values())

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One dict for each run, keyed by CSV column. A setting that the run ignores is None."""
        return self._build_rows(_get_default_copy_directory())

    @property
    def pairwise_tests(self) -> list[dict[str, Any]]:
        """The labels, win rate and p-value for each pair of arms on the same scale."""
        return [
            {
                "arms": [first.label, second.label],
                **run_mann_whitney_test(first.ranking_scores, second.ranking_scores)._asdict(),
            }
            for results in self.arms_by_scale.values()
            for first, second in combinations(results, 2)
        ]

    def to_json(self) -> dict[str, Any]:
        """Return the output of `compare --json`."""
        return {
            "verdict": self.verdict,
            "seconds": self.seconds,
            "arms": [result.to_json() for result in self.arms],
            "pairs": self.pairwise_tests,
            "rows": self.rows,
        }

    def save_csv(self, path: PathLike) -> None:
        """Write `rows` to `path`. A body or world that has no file is written beside it."""
        with open_atomic(path) as file:
            rows = self.rows if is_stream(path) else self._build_rows(expand_user_path(path).parent)
            file.write(format_csv([rows[0], *(row.values() for row in rows)]).encode())

    def _build_rows(self, copy_directory: Path) -> list[dict[str, Any]]:
        used_names = {name for result in self.arms for name in result.arm.display_settings}
        all_names = list_setting_names(type(result.arm.world) for result in self.arms)
        names = [name for name in all_names if name in used_names and name != "seed"]
        rows = []
        for result in self.arms:
            flags = get_arm_flags(result.arm, copy_directory)
            for seed, score in zip(result.seeds, result.validation_scores.tolist(), strict=True):
                row = {name: flags.get(name) for name in names}
                row.update(seed=seed, trials=result.arm.trials, score=score, unit=result.unit)
                if self.until_solved:
                    row["solved"] = result.results[seed].solved
                if self.is_tested:
                    test = result.results[seed].test or dict.fromkeys(ScoreEstimate._fields)
                    row.update(zip(TEST_COLUMNS, test.values(), strict=True))
                rows.append(row)
        return rows


def _to_finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _get_default_copy_directory() -> Path:
    """Return the directory for copies of bodies and worlds when there is no CSV file."""
    return user_state_path("tui-evo") / "compared"
