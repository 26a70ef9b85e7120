"""Plays random episodes at load, to find an environment's time limit and its reproducibility."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from gymnasium.envs.registration import EnvSpec

from tui_evo.errors import UserError
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.worlds.gym.environments import (
    DONE,
    EnvironmentBatch,
    StepRows,
    make_environment,
    retry_with_isolation,
    wrap_environment_errors,
)
from tui_evo.worlds.gym.global_random import seed_global_random
from tui_evo.worlds.gym.specs import SpecReference
from tui_evo.worlds.gym.workers import WorkerEnvironmentBatch, stop_idle_workers

_MAX_DETECTED_LIMIT, _LIMIT_EPISODE_COUNT = 20_000, 3
_REPEATED_SEEDS = range(1, 9)
_REPEAT_SECONDS, _MIN_REPEATED_STEPS, _MAX_REPEATED_STEPS = 0.2, 3, 200


class EpisodeEnd(NamedTuple):
    """The length of an episode, and whether it was truncated rather than terminated."""

    step_count: int
    truncated: bool


class Reproducibility(NamedTuple):
    """Whether episodes repeat exactly, given their seeds and actions."""

    in_process: bool
    in_worker: bool | None  # None if no worker can run the environment


def find_fixed_episode_end(spec: EnvSpec) -> EpisodeEnd | None:
    """Return how every random episode of `spec` ends, or None if they differ or do not end."""
    ends = set[EpisodeEnd | None]()
    for seed in range(_LIMIT_EPISODE_COUNT):
        try:
            with wrap_environment_errors(spec.id), seed_global_random(seed):
                ends.add(_find_episode_end(spec, seed))
        except UserError:  # such as an overflow, at a step that no scored episode reaches
            return None
        if None in ends or len(ends) > 1:
            return None
    return ends.pop()


def _find_episode_end(spec: EnvSpec, seed: int) -> EpisodeEnd | None:
    with closing(make_environment(replace(spec, max_episode_steps=None))) as environment:
        environment.action_space.seed(seed)
        environment.reset(seed=seed)
        for step_count in range(1, _MAX_DETECTED_LIMIT + 1):
            _, _, terminated, truncated, _ = environment.step(environment.action_space.sample())
            if terminated or truncated:
                return EpisodeEnd(step_count, bool(truncated))
    return None


def check_reproducibility(
    spec: EnvSpec, reference: SpecReference | None, spaces: SpaceSpec, step_seconds: float
) -> Reproducibility:
    """Play the same episodes twice in this process, and once in a new worker from `reference`.

    `step_seconds` bounds their length, so that a slow environment still loads quickly.
    """
    assert spaces.action_space
    budgeted_steps = _REPEAT_SECONDS / (step_seconds * len(_REPEATED_SEEDS))
    step_count = int(np.clip(budgeted_steps, _MIN_REPEATED_STEPS, _MAX_REPEATED_STEPS))
    shape = step_count, len(_REPEATED_SEEDS), len(spaces.action_names)
    outputs = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    actions = np.array([spaces.action_space.decode_batch(step_outputs) for step_outputs in outputs])

    def record(
        create: Callable[[bool], EnvironmentBatch | WorkerEnvironmentBatch],
        order: slice = slice(None),
    ) -> StepRows:
        seeds, ordered_actions = list(_REPEATED_SEEDS[order]), actions[:, order]
        rows = retry_with_isolation(
            spec, lambda isolate: _record_rows(create(isolate), seeds, ordered_actions)
        )
        return rows[:, order]

    def create_local(isolate: bool) -> EnvironmentBatch:
        return EnvironmentBatch(spec, isolate_random=isolate)

    expected = record(create_local)
    # The reverse order exposes state that instances share.
    in_process = np.array_equal(record(create_local, slice(None, None, -1)), expected, True)
    if reference:
        stop_idle_workers()  # they have an older sys.path and os.environ
        with suppress(UserError):
            actual = record(
                lambda isolate: WorkerEnvironmentBatch(reference, 1, isolate_random=isolate)
            )
            return Reproducibility(in_process, np.array_equal(actual, expected, True))
    return Reproducibility(in_process, None)


def _record_rows(
    environments: EnvironmentBatch | WorkerEnvironmentBatch,
    seeds: Sequence[int],
    actions: NDArray[Any],
) -> StepRows:
    """Return (steps, episodes, columns). `actions` is (steps, episodes, ...)."""
    with closing(environments):
        history = [environments.reset(seeds).copy()]
        for step_actions in actions:
            if history[-1][:, DONE].all():
                break
            history.append(environments.step(step_actions.copy()).copy())
    return np.array(history)
