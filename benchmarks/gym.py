"""Trials for `es` to solve Gymnasium tasks, checked with the exported policy in plain Gymnasium.

    python -m benchmarks.gym CartPole-v1 Acrobot-v1 --seeds 101 102 103 --seconds 60

A run ends when the world confirms a solution, or at the limit. It uses one process, and seconds
are CPU time, from creating the world to the end of that confirmation.
"""

import argparse
import time

import gymnasium
import numpy as np

from tui_evo import Run
from tui_evo.export.policy_source import generate_python_source
from tui_evo.worlds.gym.world import create_gym_world_class

TEST_SEEDS = range(100)


def evolve(environment_id, seed, seconds):
    start_time = time.process_time()
    run = Run(create_gym_world_class(environment_id)(), strategy="es", seed=seed, threads=1)
    while not run.state.trials_to_solve and time.process_time() - start_time < seconds:
        run.step()
    return run, time.process_time() - start_time


def evaluate_exported_policy(environment_id, champion):
    module = {}
    exec(
        generate_python_source(champion.brain.build_graph(champion.weights), environment_id), module
    )
    policy, environment, total = module["Policy"](), gymnasium.make(environment_id), 0.0
    for seed in TEST_SEEDS:
        observation, _ = environment.reset(seed=seed)
        policy.reset()
        is_done = False
        while not is_done:
            action = np.array(policy(observation))[()]
            observation, reward, terminated, truncated, _ = environment.step(action)
            total, is_done = total + reward, terminated or truncated
    return total / len(TEST_SEEDS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(101, 106))
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    print("| Task | Seed | Seconds | Trials | Mean reward | Solved |\n|---|---|---|---|---|---|")
    for environment_id in options.ids:
        for seed in options.seeds:
            run, seconds = evolve(environment_id, seed, options.seconds)
            reward = evaluate_exported_policy(environment_id, run.state.solver or run.champion)
            solved = "yes" if reward >= gymnasium.spec(environment_id).reward_threshold else "no"
            cells = (
                environment_id,
                seed,
                f"{seconds:.1f}",
                f"{run.trials:,}",
                f"{reward:.1f}",
                solved,
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
