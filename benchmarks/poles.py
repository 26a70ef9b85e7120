"""Trials to balance two poles without velocities. The strategy was tuned on seeds from 7000."""

from collections.abc import Iterable
from statistics import mean, median
from typing import Any

from benchmarks.measure import report
from tui_evo import Run, load_world
from tui_evo.worlds.base import World

SEEDS, MAX_TRIALS = range(101, 141), 250_000


def report_trials_to_solve(
    label: str, target: str, world: World, seeds: Iterable[int] = SEEDS, **settings: Any
) -> None:
    """Report the mean trials to a solution. A failure counts as `MAX_TRIALS`."""
    trials = []
    for seed in seeds:
        run = Run(world, seed=seed, threads=1, **settings)
        while not run.state.trials_to_solve and run.trials < MAX_TRIALS:
            run.step()
        trials.append(run.state.trials_to_solve)
    counted = [each or MAX_TRIALS for each in trials]
    measured = f"{mean(counted):,.0f} (median {median(counted):,.0f}; max {max(counted):,}; "
    report(f"{label}: mean trials", f"{measured}{trials.count(None)} failures)", target)


if __name__ == "__main__":
    world = load_world("poles", velocities=False)
    settings: dict[str, Any] = {"strategy": "cma", "hidden": 2, "memory": True, "population": 12}
    report_trials_to_solve("cma", "1,700", world, [*SEEDS, *range(201, 241)], **settings)
