"""Evolving bodies beside fixed ones, by `es`, with as many trials on each side.

    python -m benchmarks.evolving_bodies [TRIALS [TASK ...]]

A task is one of those below, `random`, `robust`, `cost`, or a body's file. Figures are medians.
"""

import math
import sys
from dataclasses import replace
from itertools import combinations
from statistics import median

import numpy as np

from benchmarks.measure import measure_best_times, report
from tests.support.bodies import ANIMALS
from tui_evo import Run, Walker
from tui_evo.analysis.generalization import compute_retained_fraction, run_exam

SEEDS = range(101, 111)
DOG = replace(ANIMALS[0], stiffness=Walker().find_stiffness(ANIMALS[0]))
TASKS = {
    "flat": ({}, "1.3×"),
    "steps": ({"terrain": "steps"}, "1.3×"),
    "jump": ({"objective": "jump"}, "1.3×"),
    "biped": ({"body": "biped"}, "1.5×"),
    "wedge": ({"body": "wedge"}, "1.5×"),
    "dog": ({"body": DOG}, "1.5×"),
}
BUILT_IN_BODIES = "box", "biped", "wedge", "quadruped", "worm", "wheel"


def evolve_champion(world, trials, seed, **settings):
    run = Run(world, strategy="es", seed=seed, threads=1, **settings)
    while run.trials < trials:
        run.step()
    return run.champion


def measure_median_fitness(world, trials, **settings):
    return median(evolve_champion(world, trials, seed, **settings).fitness for seed in SEEDS)


def compute_span(body):
    return max(math.dist(*pair) for pair in combinations(body.masses, 2))


def compare_with_built_in_bodies(trials):
    box = Walker().body
    report(
        "random", f"{measure_median_fitness(Walker(body='random'), trials, evolve_body=True):.1f}"
    )
    for name in BUILT_IN_BODIES:
        body = Walker(body=name).body
        scale = compute_span(box) / compute_span(body)
        masses = tuple((x * scale, y * scale) for x, y in body.masses)
        scaled = replace(body, masses=masses, stiffness=box.stiffness)
        report(
            f"{name}, at the box's span",
            f"{measure_median_fitness(Walker(body=scaled), trials):.1f}",
        )


def measure_retention_at_quarter_step(trials):
    fractions = []
    for seed in SEEDS:
        standard, *others = run_exam(
            evolve_champion(Walker(robust=True), trials, seed, evolve_body=True)
        )
        [quarter] = [each for each in others if "quarter" in each.name.lower()]
        fractions.append(compute_retained_fraction(quarter, standard))
    report("robust, kept at a quarter step", f"{median(fractions):.0%}", "85%")


def measure_cost(trials):
    """Report the time of late generations, relative to the same bodies without evolution."""
    for population in (64, 1024):
        settings = {"strategy": "es", "population": population, "threads": 1}
        run = Run(Walker(), evolve_body=True, **settings)
        while run.trials < trials:
            run.step()
        last, genome = run.state.population, run.state.encoding
        _, rows, counts = np.unique(last.species, return_index=True, return_counts=True)
        fixed = [Run(genome.decode_genome(last.genomes[row]).world, **settings) for row in rows]
        for each in fixed:
            each.step()
        evolving, *fixed_times = measure_best_times(
            *map(create_generation_runner, (run, *fixed)), rounds=40
        )
        ratio = evolving / np.average(fixed_times, weights=counts)
        report(f"cost at {population}, with {len(fixed)} plans", f"{ratio:.2f}×", "1.5×")


def create_generation_runner(run):
    """Return a function that repeats the same eight generations, so the bodies do not drift."""
    state = run.state

    def run_generations():
        run.state = state
        for _ in range(8):
            run.step()

    return run_generations


def main():
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000
    special_tasks = {
        "random": compare_with_built_in_bodies,
        "robust": measure_retention_at_quarter_step,
        "cost": measure_cost,
    }
    for task in sys.argv[2:] or [*TASKS, *special_tasks]:
        if task in special_tasks:
            special_tasks[task](trials)
            continue
        settings, target = TASKS.get(task, ({"body": task}, "1.5×"))
        world = Walker(**settings)
        fixed, evolving_fitness = (
            measure_median_fitness(world, trials),
            measure_median_fitness(world, trials, evolve_body=True),
        )
        report(
            task,
            f"{evolving_fitness:.1f} against {fixed:.1f}: {evolving_fitness / fixed:.2f}×",
            target,
        )


if __name__ == "__main__":
    main()
