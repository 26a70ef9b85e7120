"""Runs networks in Gymnasium episodes. Results do not depend on batching or worker count."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, ScoreArray
from tui_evo.networks.base import GenomeBatch
from tui_evo.parallel.threads import Interrupted, Threads, count_usable_cores
from tui_evo.worlds.gym.environments import (
    DONE,
    OBSERVATION,
    REWARD,
    EnvironmentBatch,
    retry_with_isolation,
)
from tui_evo.worlds.gym.inspection import EnvironmentInfo
from tui_evo.worlds.gym.specs import is_builtin
from tui_evo.worlds.gym.workers import WorkerEnvironmentBatch
lazy from tui_evo.jit.lanes import LANES
lazy from tui_evo.networks.inference import BatchPolicy

_MAX_BATCH_SIZE = 256  # environments
_MIN_SECONDS_PER_WORKER = 0.0004  # of work per step; a message costs a tenth of that

# Receives each step's observations, network outputs and rewards.
StepCallback = Callable[[FloatArray, FloatArray, ScoreArray], None]


class EpisodeResults(NamedTuple):
    """Arrays of shape (genomes, episodes); `behavior` has shape (genomes, episodes, 2)."""

    reward: ScoreArray
    steps: ScoreArray
    behavior: ScoreArray


def run_episodes(
    info: EnvironmentInfo,
    batch: GenomeBatch,
    seeds: Sequence[int],
    threads: Threads,
    on_step: StepCallback | None = None,
) -> EpisodeResults:
    """Run one episode for each genome of `batch` and each of `seeds`.

    Raises `Interrupted` once `threads.should_stop` returns true, and `UserError` if the environment
    fails.
    """
    episode_count = len(batch) * len(seeds)
    results = np.empty((episode_count, 4))
    for start in range(0, episode_count, _MAX_BATCH_SIZE):
        episodes = np.arange(start, min(start + _MAX_BATCH_SIZE, episode_count))
        episode_batch = GenomeBatch(batch.network, batch.genomes[episodes // len(seeds)])
        episode_seeds = [seeds[index] for index in (episodes % len(seeds)).tolist()]
        run_batch = partial(_run_batch, info, episode_batch, episode_seeds, threads, on_step)
        # `on_step` must see each step once, so its episodes are never retried.
        results[episodes] = (
            run_batch(not is_builtin(info.spec))
            if on_step
            else retry_with_isolation(info.spec, run_batch)
        )
    table = results.reshape(len(batch), len(seeds), 4)
    return EpisodeResults(table[:, :, 0], table[:, :, 1], table[:, :, 2:])


def _run_batch(
    info: EnvironmentInfo,
    batch: GenomeBatch,
    seeds: list[int],
    threads: Threads,
    on_step: StepCallback | None,
    isolate_random: bool,
) -> ScoreArray:
    """Run each genome with its seed. Return rows of reward, step count and two descriptors."""
    spaces, episode_count = info.spaces, len(seeds)
    assert spaces.action_space
    lane_slices = [slice(start, start + LANES) for start in range(0, episode_count, LANES)]
    policies = [
        BatchPolicy(GenomeBatch(batch.network, batch.genomes[lane_slice]))
        for lane_slice in lane_slices
    ]
    outputs = np.zeros((episode_count, len(spaces.action_names)), np.float32)
    reward, steps = np.zeros((2, episode_count))
    observation_sums = np.zeros((episode_count, 2))
    with closing(
        _create_environments(info, episode_count, threads, isolate_random)
    ) as environments:
        rows = environments.reset(seeds)
        while (is_active := rows[:, DONE] == 0).any():
            observations = spaces.encode_observations(rows[:, OBSERVATION:])
            for lane_slice, policy in zip(lane_slices, policies, strict=True):
                if is_active[lane_slice].any():
                    outputs[lane_slice] = policy.compute_outputs(observations[lane_slice])
            np.add(
                observation_sums,
                rows[:, OBSERVATION : OBSERVATION + 2],
                out=observation_sums,
                where=is_active[:, None],
            )
            rows = environments.step(spaces.action_space.decode_batch(outputs))
            reward += rows[:, REWARD]
            steps += is_active
            if on_step:
                on_step(observations, outputs.copy(), rows[:, REWARD].copy())
    behavior = observation_sums / steps[:, None]
    if rows.shape[1] == OBSERVATION + 1:
        behavior[:, 1] = rows[:, OBSERVATION]
    return np.column_stack([reward, steps, behavior])


def _create_environments(
    info: EnvironmentInfo, episode_count: int, threads: Threads, isolate_random: bool
) -> EnvironmentBatch | WorkerEnvironmentBatch:
    """Return a batch in this process, or in workers if that is faster or isolation needs it."""

    def poll() -> None:
        if threads.should_stop():
            raise Interrupted

    useful_worker_count = int(episode_count * info.step_seconds / _MIN_SECONDS_PER_WORKER)
    worker_count = min(
        threads.count or min(useful_worker_count, count_usable_cores()), episode_count
    )
    # In a worker, no other thread can draw from the global generators during an episode.
    if (worker_count > 1 or isolate_random) and (reference := info.reference):
        return WorkerEnvironmentBatch(
            reference, max(worker_count, 1), poll, isolate_random=isolate_random
        )
    return EnvironmentBatch(info.spec, poll, isolate_random=isolate_random)
