"""Generalization of Flappy Bird champions to unseen courses."""

from benchmarks.ga import evolve_for_trials
from benchmarks.measure import report
from tui_evo import Flappy

if __name__ == "__main__":
    for level in ("arcade", "classic"):
        world = Flappy(level=level)
        champions = [
            evolve_for_trials(world, 150 * 64, seed=seed).champion for seed in range(1, 11)
        ]
        pipes = sorted(world.evaluate_unseen_courses(each.batch, 200, 1000) for each in champions)
        summary = (
            f"{sum(each >= 950 for each in pipes)} of 10 (worst: {pipes[0]:.0f}, {pipes[1]:.0f})"
        )
        report(f"{level}: seeds that pass 950 of 1,000 unseen pipes", summary, "9")
