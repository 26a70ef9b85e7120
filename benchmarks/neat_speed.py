"""Whole generations of `neat` beside neat-python's, on one core, at a population of 150.

    python -m benchmarks.neat_speed [SEEDS [TASK ...]]

Timed are breeding, speciation, trials and all records, from generation 1 until a solution is found,
or for 100 generations. Loading and compiling are not. Trials lengthen as a run learns, and the two
learn at different rates, so steps a second and the time to a solution are given too.

On Flappy both stop once a bird finishes its four training courses. Ours also flies its best 15 over
32 more courses in each generation, which takes time but counts as no trial and no step.
"""

import sys
from itertools import islice
from time import perf_counter

import numpy as np

from benchmarks import neat_peer
from benchmarks.measure import report, use_one_core
from tui_evo import Run
from tui_evo.worlds.registry import resolve_world_class

POPULATION, MAX_GENERATIONS, FIRST_SEED = 150, 100, 5000
TARGETS = {"xor": "20×", "poles": "200×", "flappy": "200×"}
STEPS = {  # of a generation, from its scores
    "xor": lambda scores: 4 * len(scores),
    "poles": lambda scores: scores.sum() + (scores < neat_peer.LONG_TRIAL).sum(),
    "flappy": lambda scores: np.floor(neat_peer.COURSES * scores).sum(),
}


def iter_generations(name, population, seed):
    run = Run(
        resolve_world_class(name)(), strategy="neat", population=population, seed=seed, threads=1
    )
    run.compile_kernels()

    def yield_generations():
        while True:
            run.step()
            scores = run.state.population.scores
            solved = (
                scores.max() >= neat_peer.FRAMES if name == "flappy" else run.state.trials_to_solve
            )
            yield len(scores), STEPS[name](scores), bool(solved)

    return yield_generations()


def measure_run(evolution):
    """Return the seconds, trials and steps of `evolution`, and whether it solved the task."""
    counts, start = [], perf_counter()
    for trials, steps, solved in islice(evolution, MAX_GENERATIONS):
        counts.append((trials, steps))
        if solved:
            break
    return perf_counter() - start, *np.sum(counts, axis=0), solved


def main():
    use_one_core()
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 5
    for name in sys.argv[2:] or TARGETS:
        measure_run(iter_generations(name, POPULATION, 0))  # loads every kernel
        runs = [
            [
                measure_run(side(name, POPULATION, seed))
                for side in (iter_generations, neat_peer.iter_generations)
            ]
            for seed in range(FIRST_SEED, FIRST_SEED + seeds)
        ]
        totals = np.sum(runs, axis=0)
        for side, (seconds, trials, steps, solved) in zip(
            ("ours", "neat-python"), totals, strict=True
        ):
            rates = f"{trials / seconds:,.0f} trials and {steps / seconds:,.0f} steps a second"
            report(f"{name}, {side}", rates)
            report("", f"{seconds / seeds:.3f} s a run; {solved:.0f} of {seeds} solved")
        ours, theirs = totals[:, 1:3] / totals[:, :1]
        trials, steps = ours / theirs
        report(f"{name}, trials a second, ours over theirs", f"{trials:.0f}×", TARGETS[name])
        report(f"{name}, steps a second, ours over theirs", f"{steps:.0f}×")


if __name__ == "__main__":
    main()
