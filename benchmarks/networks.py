"""Trial time by network size and objective, and gaits from recurrent memory alone."""

from functools import partial

import numpy as np

from benchmarks.ga import evolve_for_trials
from benchmarks.measure import create_random_genomes, measure_best_times, report, use_one_core
from tui_evo import Walker
from tui_evo.networks.mlp import MlpSpec
from tui_evo.worlds.walker.objectives import OBJECTIVES

GENOMES, HIDDEN = 2048, (0, 1, 2, 4, 8, 16, 32, 64)
FORMULAS = "distance / masses", "distance - 2 * airborne", "min(distance, 9 * height) - abs(turns)"
TRIALS, SEEDS = 100_000, range(101, 116)


def measure_trial_times(pairs: list[tuple[Walker, MlpSpec]]) -> list[float]:
    calls = [
        partial(world.evaluate, create_random_genomes(GENOMES, brain.genome_size), 1, brain=brain)
        for world, brain in pairs
    ]
    return [time / GENOMES for time in measure_best_times(*calls)]


def measure_network_sizes(memory: bool) -> None:
    world = Walker()
    counts = HIDDEN[1:] if memory else HIDDEN
    networks = [MlpSpec(spaces=world.spaces, hidden=count, memory=memory) for count in counts]
    for brain, time in zip(
        networks, measure_trial_times([(world, each) for each in networks]), strict=True
    ):
        name = f"{brain.hidden} units" + (" with memory" if memory else "")
        report(
            f"{name}: {brain.genome_size:,} weights, {time * 1e6:.1f} µs a trial",
            f"{time / brain.genome_size * 1e9:.1f} ns a weight",
            "no rise with size" if brain is networks[-1] else "",
        )


def measure_objectives() -> None:
    worlds = {objective: Walker(objective=objective) for objective in (*OBJECTIVES, *FORMULAS)}
    pairs = [(world, world.default_network) for world in worlds.values()]
    times = dict(zip(worlds, measure_trial_times(pairs), strict=True))
    slowest = max(times[name] for name in OBJECTIVES)
    for objective, time in times.items():
        report(
            f"{objective}: {time * 1e6:.2f} µs a trial",
            f"{time / slowest:.2f}× the slowest named objective",
            "1×" if objective in FORMULAS else "",
        )


def measure_memory_only_gait() -> None:
    settings = {"without": "clock,strain,contact", "memory": True, "strategy": "es"}
    scores = [
        evolve_for_trials(Walker(), TRIALS, seed=seed, **settings).champion.fitness
        for seed in SEEDS
    ]
    spread = f"{np.median(scores):.1f} ({min(scores):.1f} to {max(scores):.1f})"
    report(f"memory and no senses: median of {len(SEEDS)} seeds, {TRIALS:,} trials", spread, "20")


if __name__ == "__main__":
    use_one_core()
    measure_network_sizes(memory=False)
    measure_network_sizes(memory=True)
    measure_objectives()
    measure_memory_only_gait()
