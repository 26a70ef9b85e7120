"""Worlds in one file beside gymnax on one core, and the wait from a saved edit to generation 1.

    python -m benchmarks.kit PYTHON      which has gymnax 1.1, and so is 3.14 or older

Only the steps of episodes that are still going count for the kit, but all count for gymnax.
"""

import subprocess
import sys
from pathlib import Path
from time import perf_counter, time_ns

import numpy as np

from benchmarks.measure import create_random_genomes, measure_best_times, report, use_one_core
from tui_evo import Run
from tui_evo.worlds.kit.loading import load_class_from_source

HERE = Path(__file__).parent
TASKS = {
    "cartpole": "CartPole-v1",
    "acrobot": "Acrobot-v1",
    "mountain_car": "MountainCarContinuous-v0",
}


def read_source(name):
    return (HERE / "kit_worlds" / f"{name}.py").read_text()


def measure_steps_per_second(name):
    world_class = load_class_from_source(read_source(name), f"{name}.py")
    world = world_class(objective="steps")
    genomes = create_random_genomes(256, world.genome_size)
    if name == "cartpole":  # a random brain drops the pole at once
        run = Run(world_class(), strategy="es", threads=1)
        for _ in range(100):
            run.step()
        genomes = run.champion.batch.genomes + 0.01 * genomes
    steps = np.sum(world.evaluate(genomes, 1)) * len(world.standard_episodes)
    return steps / measure_best_times(lambda: world.evaluate(genomes, 1), rounds=10)[0]


def measure_edit_latency(name):
    """An edit that no cache has seen, in a process that has run the world before."""
    edited = read_source(name).replace("def sense(state):", "def unedited(state):")
    edited += f"\ndef sense(state):\n    edit = {time_ns()}\n    return unedited(state)\n"
    start = perf_counter()
    Run(load_class_from_source(edited, f"{name}.py")()).step()
    return perf_counter() - start


def main():
    use_one_core()
    if len(sys.argv) != 2:
        sys.exit("usage: python -m benchmarks.kit PYTHON")
    python = sys.argv[1]
    for name, task in TASKS.items():
        ours = measure_steps_per_second(name)
        report(f"{task}, kit", f"{ours / 1e6:.0f} million steps a second")
        peer = subprocess.check_output([python, "-P", HERE / "gymnax_peer.py", task], text=True)
        for method, theirs in zip(("step", "step_env"), map(float, peer.split()), strict=True):
            figures = f"{theirs / 1e6:.1f} million; the kit does {ours / theirs:.1f}×"
            report(f"{task}, gymnax's {method}", figures, "8×" if name == "cartpole" else "")
        report(
            f"{task}, from an edit to generation 1", f"{measure_edit_latency(name):.1f} s", "3 s"
        )


if __name__ == "__main__":
    main()
