"""Parallel efficiency and false-positive rate of `compare`, and the time of a GIF export."""

import json
import os
import subprocess
from pathlib import Path
from time import perf_counter

from benchmarks.app import APP
from benchmarks.measure import measure_best_times, report
from tui_evo import compare
from tui_evo.experiments.statistics import format_verdict
from tui_evo.storage.champion_files import get_examples_directory

EXPERIMENT_COUNT, SEEDS = 200, 20


def measure_compare_time(threads: int) -> tuple[float, float]:
    """Return the command's wall time, and the sum of its runs' times."""
    flags = f"compare --vary mutation=0.02,0.1,0.3 --seeds 20 --trials 50000 --threads {threads}"
    start = perf_counter()
    output = subprocess.check_output([*APP, *flags.split(), "--json"])
    return perf_counter() - start, json.loads(output)["seconds"]


def collect_scores(strategy: str, seeds: int):
    """Return scores of shape (experiments, SEEDS), from disjoint seeds."""
    [arm] = compare(vary={"strategy": [strategy]}, seeds=seeds, trials=2000).arms
    return arm.scores.reshape(-1, SEEDS)


def count_significant_results(first_arms, second_arms) -> int:
    pairs = zip(first_arms, second_arms, strict=True)
    return sum(
        "clearly" in format_verdict({"": {"one": one, "other": other}}) for one, other in pairs
    )


if __name__ == "__main__":
    for name in ("walker-roll", "flappy-arcade"):
        gif = Path(os.environ["XDG_STATE_HOME"], "out.gif")
        command = [*APP, "export", get_examples_directory() / f"{name}.json", gif]
        [seconds] = measure_best_times(
            lambda command=command: subprocess.check_output(command), rounds=3
        )
        report(f"GIF of {name}", f"{seconds:.1f} s, {gif.stat().st_size / 1e6:.1f} MB", "3 s, 2 MB")
    (one, _), (two, runs) = map(
        min,
        zip(*((measure_compare_time(1), measure_compare_time(2)) for _ in range(2)), strict=True),
    )
    report(
        f"3 arms × 20 seeds: {one:.1f} s on one core, {two:.1f} on two", f"{one / two:.2f}×", "1.8×"
    )
    report(
        "  against the runs' own times divided by the cores", f"{two / (runs / 2):.2f}×", "1.15×"
    )
    random = collect_scores("random", EXPERIMENT_COUNT * SEEDS)
    ga = collect_scores("ga", 2 * EXPERIMENT_COUNT * SEEDS)
    report(
        "ga against itself: significant in 200 experiments",
        f"{count_significant_results(ga[:EXPERIMENT_COUNT], ga[EXPERIMENT_COUNT:])}",
        "10",
    )
    report(
        "ga against random",
        f"{count_significant_results(ga[:EXPERIMENT_COUNT], random)}",
        "200",
    )
