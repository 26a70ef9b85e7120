"""Robust champions against ordinary ones, at a quarter of the time step."""

import numpy as np

from benchmarks.ga import evolve_for_trials
from benchmarks.measure import report
from tui_evo import Walker
from tui_evo.analysis.generalization import run_exam

TRIALS, SEEDS = 50_000, range(101, 116)


def measure_at_quarter_step(robust: bool, trials: int, strategy: str) -> tuple[float, float]:
    """Return the median score at a quarter step, and its median fraction of the fitness."""
    rows = []
    for seed in SEEDS:
        run = evolve_for_trials(Walker(robust=robust), trials, seed=seed, strategy=strategy)
        scores = {each.name: each.score for each in run_exam(run.champion)}
        quarter = scores["a quarter of the step"]
        rows.append((quarter, quarter / run.champion.fitness))
    return np.median(rows, axis=0)


if __name__ == "__main__":
    # A robust trial is 2 simulations, with 5 times the steps of a standard one.
    arms = {"robust": 1, "ordinary, as many simulations": 2, "ordinary, as many steps": 5}
    for strategy in ("ga", "es"):
        for name, budget_factor in arms.items():
            score, retention = measure_at_quarter_step(
                budget_factor == 1, TRIALS * budget_factor, strategy
            )
            report(
                f"{strategy}, {name}",
                f"{score:.1f}, {retention:.0%} kept",
                "85%" if budget_factor == 1 else "",
            )
