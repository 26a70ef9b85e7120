"""How many trials NEAT needs on the published tasks, and without each of its parts.

python -m benchmarks.neat [seeds]
"""

import sys
from statistics import mean

from tui_evo import Run, Walker, load_world
from tui_evo.worlds.base import World

FIRST_SEED, MAX_TRIALS, WALKER_TRIALS = 101, 250_000, 100_000
WALKER_SEED_COUNT = 5  # seeds


def count_trials_to_solve(world: World, seed: int, **settings: bool) -> int:
    run = Run(world, strategy="neat", seed=seed, threads=1, **settings)
    while not run.state.trials_to_solve and run.trials < MAX_TRIALS:
        run.step()
    return min(run.trials, MAX_TRIALS)


def evolve_walker(strategy: str, seed: int) -> float:
    run = Run(Walker(), strategy=strategy, seed=seed, threads=1)
    while (report := run.step()).trials < WALKER_TRIALS:
        pass
    return report.champion.fitness


def main(count: int = 40) -> None:
    seeds, poles = range(FIRST_SEED, FIRST_SEED + count), load_world("poles")
    tasks: dict[str, tuple[World, dict[str, bool]]] = {
        "XOR": (load_world("xor"), {}),
        "Two poles": (poles, {}),
        "Two poles, no velocities": (poles.replace_settings(velocities=False), {"memory": True}),
    }
    for ablation in ("growth", "species", "crossover"):
        tasks[f"Two poles, no {ablation}"] = poles, {ablation: False}
    for name, (world, settings) in tasks.items():
        trials = [count_trials_to_solve(world, seed, **settings) for seed in seeds]
        print(f"{name}: {mean(trials):,.0f} trials, {trials.count(MAX_TRIALS)} failed", flush=True)
    for strategy in ("neat", "ga"):
        scores = [evolve_walker(strategy, seed) for seed in seeds[:WALKER_SEED_COUNT]]
        print(f"Walker, {strategy}: {mean(scores):.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
