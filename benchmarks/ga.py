"""The walker's distance under the genetic algorithm."""

import numpy as np

from benchmarks.measure import report
from tui_evo import Run, Walker
from tui_evo.worlds.base import World


def evolve_for_trials(world: World, trials: int, **settings: object) -> Run:
    run = Run(world, **settings)
    while run.trials < trials:
        run.step()
    return run


if __name__ == "__main__":
    scores = [
        evolve_for_trials(Walker(), 100_000, seed=seed).champion.fitness for seed in range(1, 16)
    ]
    spread = f"{np.median(scores):.1f} ({min(scores):.1f} to {max(scores):.1f})"
    report("walker, median of 15 seeds after 100,000 trials", spread, "25")
