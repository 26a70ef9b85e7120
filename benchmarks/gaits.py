"""Whether each built-in body, and any body file named, stands and learns."""

import sys

import numpy as np

from benchmarks.ga import evolve_for_trials
from benchmarks.measure import report
from tui_evo import Walker
from tui_evo.shapes import Disc
from tui_evo.worlds.walker.body_files import BUILT_IN_BODIES

if __name__ == "__main__":
    for body in sys.argv[1:] or BUILT_IN_BODIES:
        world = Walker(body=body)
        passive = world.replay(np.zeros((1, world.genome_size), np.float32)).draw_scene(6, 0, 1)
        height = np.ptp([shape.y for shape in passive.shapes if isinstance(shape, Disc)])
        height_fraction = height / np.ptp([y for _, y in world.body.masses])
        champions = [evolve_for_trials(world, 100_000, seed=seed).champion for seed in range(1, 6)]
        gain = np.median([each.fitness / each.baseline.fitness for each in champions])
        distance = np.median([each.fitness for each in champions])
        report(
            f"{world.body.name}: keeps {height_fraction:.0%} of its height; goes {distance:.1f}",
            f"{gain:.1f}×",
            "3×",
        )
