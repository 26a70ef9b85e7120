"""Inspects a Gymnasium environment: its spaces, observation scales, time limit and speed."""

import math
import warnings
from contextlib import closing
from dataclasses import dataclass, replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tui_evo.errors import SettingError
from tui_evo.networks.spaces import ActionSpace, BoxActionSpace, DiscreteActionSpace, SpaceSpec
from tui_evo.worlds.capabilities import Trait
from tui_evo.worlds.gym.environments import check_result, make_environment, wrap_environment_errors
from tui_evo.worlds.gym.global_random import seed_global_random
from tui_evo.worlds.gym.probing import check_reproducibility, find_fixed_episode_end
from tui_evo.worlds.gym.specs import SpecReference, create_reference, find_env_spec, is_builtin

if TYPE_CHECKING:  # `dataclass` would resolve a lazy import in a field's annotation
    from gymnasium import Env, Space
    from gymnasium.envs.registration import EnvSpec

DEFAULT_MAX_EPISODE_STEPS = 1000  # for an environment with no time limit
MAX_OBSERVATION_SIZE, MAX_ACTION_SIZE = 1024, 256
_SAMPLED_STEPS, _SAMPLE_SEED = 200, 0
_MIN_OBSERVATION_SCALE = 1 / 16  # a smaller scale would need weights beyond their limit

_LANDER_OBSERVATIONS = "x, y, speed x, speed y, angle, spin, leg left, leg right"
_KNOWN_NAMES = {  # of observations and of actions; Gymnasium's spaces have none
    "CartPole": ("position, speed, angle, spin", "left, right"),
    "Acrobot": (
        "cos upper, sin upper, cos lower, sin lower, spin upper, spin lower",
        "back, rest, forth",
    ),
    "MountainCar": ("position, speed", "left, coast, right"),
    "MountainCarContinuous": ("position, speed", "push"),
    "Pendulum": ("cos, sin, spin", "torque"),
    "LunarLander": (_LANDER_OBSERVATIONS, "coast, left engine, main engine, right engine"),
    "LunarLanderContinuous": (_LANDER_OBSERVATIONS, "main engine, side engines"),
}
_ACTION_KEYS = {  # the key of each discrete action; empty for the no-op
    "CartPole": ("left", "right"),
    "Acrobot": ("left", "", "right"),
    "MountainCar": ("left", "", "right"),
    "LunarLander": ("", "left", "up", "right"),
}


def _get_action_names(spec: EnvSpec, count: int, action_space: ActionSpace) -> tuple[str, ...]:
    first = action_space.start if isinstance(action_space, DiscreteActionSpace) else 0
    return _get_known_names(spec, 1, count) or _create_numbered_names("action", first, count)


def get_action_keys(spec: EnvSpec, count: int) -> tuple[str, ...]:
    """Return the key of each of `count` discrete actions; "" for the no-op."""
    known = _ACTION_KEYS.get(spec.name) if _get_known_names(spec, 1, count) else None
    return known or ("", *map(str, range(1, count)))


def _get_known_names(spec: EnvSpec, space_index: int, count: int) -> tuple[str, ...]:
    """Return the names of observations (`space_index` 0) or actions (1), if `count` are known."""
    if spec.namespace or spec.name not in _KNOWN_NAMES:
        return ()
    names = tuple(_KNOWN_NAMES[spec.name][space_index].split(", "))
    return names if len(names) == count else ()


def _create_numbered_names(prefix: str, first: int, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix} {first + number}" for number in range(count))


@dataclass(frozen=True)
class EnvironmentInfo:
    """The properties of an environment, as `inspect_environment` finds them."""

    spec: EnvSpec  # always with a time limit
    spaces: SpaceSpec
    descriptors: tuple[Trait, Trait]
    rate: int  # steps per second
    can_render: bool
    step_seconds: float  # measured, so it may affect scheduling but never results
    reference: SpecReference | None = None  # None if episodes must stay in this process
    has_default_limit: bool = False  # whether DEFAULT_MAX_EPISODE_STEPS replaces a missing limit
    is_reproducible: bool = True

    def replace_time_limit(self, max_episode_steps: int) -> EnvironmentInfo:
        """Return a copy with episodes of at most `max_episode_steps`."""
        return replace(
            self,
            spec=replace(self.spec, max_episode_steps=max_episode_steps),
            reference=self.reference
            and self.reference._replace(max_episode_steps=max_episode_steps),
            has_default_limit=False,
        )


def inspect_environment(id: str) -> EnvironmentInfo:
    """Load the environment `id`, "Name" or "module:Name", and probe it with random actions.

    Raises `SettingError` if it is missing, fails, or has unsupported spaces.
    """
    try:
        from gymnasium.error import DependencyNotInstalled
    except ImportError:
        raise SettingError("gym: worlds need Gymnasium: pip install '.[gym]' in tui-evo") from None
    module, _, name = id.rpartition(":")
    with wrap_environment_errors(id), warnings.catch_warnings(action="ignore"):
        with seed_global_random(_SAMPLE_SEED):
            try:
                registered = find_env_spec(module, name)
                spec = replace(
                    registered,
                    max_episode_steps=registered.max_episode_steps or DEFAULT_MAX_EPISODE_STEPS,
                )
                environment = make_environment(spec)
            except (DependencyNotInstalled, ImportError) as error:
                raise SettingError(f"gym:{id} needs another package: {error}") from None
            with closing(environment):
                info = _inspect_spaces(spec, environment)
        info = replace(info, reference=create_reference(module, spec))
        if not registered.max_episode_steps:
            info = _detect_time_limit(info)
        return info if is_builtin(spec) else _detect_reproducibility(info)


def _detect_time_limit(info: EnvironmentInfo) -> EnvironmentInfo:
    """Return `info` with a limit that lets a self-truncating environment run to its end."""
    end = find_fixed_episode_end(info.spec)
    if end and (end.truncated or end.step_count >= DEFAULT_MAX_EPISODE_STEPS):
        return info.replace_time_limit(max(end.step_count, DEFAULT_MAX_EPISODE_STEPS))
    return replace(info, has_default_limit=True)


def _detect_reproducibility(info: EnvironmentInfo) -> EnvironmentInfo:
    """Return `info` with `is_reproducible` set, and no workers if only they change results."""
    in_process, in_worker = check_reproducibility(
        info.spec, info.reference, info.spaces, info.step_seconds
    )
    can_use_workers = in_worker is not None and (in_worker or not in_process)
    return replace(
        info,
        reference=info.reference if can_use_workers else None,
        is_reproducible=in_process and in_worker is not False,
    )


def _inspect_spaces(spec: EnvSpec, environment: Env[Any, Any]) -> EnvironmentInfo:
    from gymnasium import spaces

    observation_space = environment.observation_space
    action_count, action_space = _convert_action_space(spec.id, environment.action_space)
    if isinstance(observation_space, spaces.Discrete):
        observation_size, start_state = int(observation_space.n), int(observation_space.start)
    elif isinstance(observation_space, spaces.Box):
        observation_size, start_state = math.prod(observation_space.shape), None
    else:
        raise _create_unsupported_error(spec.id, "observations", observation_space)
    for size, limit, role in (
        (observation_size, MAX_OBSERVATION_SIZE, "senses"),
        (action_count, MAX_ACTION_SIZE, "controls"),
    ):
        if not 1 <= size <= limit:
            raise SettingError(f"gym:{spec.id} has {size:,} {role}; a brain takes 1 to {limit:,}")

    sample, step_seconds = _sample_observations(spec.id, environment)
    if not np.isfinite(sample).all():
        raise SettingError(f"gym:{spec.id} gave an observation that is not a finite number")
    if isinstance(observation_space, spaces.Box):
        observation_names = _get_known_names(spec, 0, observation_size) or _create_numbered_names(
            "observation", 0, observation_size
        )
        scales = tuple(map(_round_scale, np.sqrt((sample * sample).mean(axis=0)).tolist()))
        ranges = [
            Trait(name, max(float(low), -4 * scale), min(float(high), 4 * scale))
            for name, low, high, scale in zip(
                observation_names,
                np.ravel(observation_space.low),
                np.ravel(observation_space.high),
                scales,
                strict=True,
            )
        ]
    else:
        first = int(observation_space.start)
        observation_names = _create_numbered_names("state", first, observation_size)
        scales, ranges = (), [Trait("state", first, first + observation_size - 1)]
    space_spec = SpaceSpec(
        observation_names,
        _get_action_names(spec, action_count, action_space),
        scales,
        is_discrete_action=isinstance(action_space, DiscreteActionSpace),
        action_space=action_space,
        discrete_observation_start=start_state,
    )
    rate = max(round(environment.metadata.get("render_fps") or 30), 1)
    can_render = "rgb_array" in environment.metadata.get("render_modes", ())
    return EnvironmentInfo(
        spec, space_spec, _create_descriptors(ranges), rate, can_render, step_seconds
    )


def _convert_action_space(id: str, space: Space[Any]) -> tuple[int, ActionSpace]:
    """Return the number of network outputs, and the decoder from outputs to actions."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return int(space.n), DiscreteActionSpace(int(space.start))
    if not isinstance(space, spaces.Box):
        raise _create_unsupported_error(id, "actions", space)
    if space.low.dtype.name not in ("float16", "float32", "float64") or not space.is_bounded():
        raise SettingError(f"gym:{id} needs a Box of actions that are real numbers within bounds")
    low, high = (tuple(bound.ravel().tolist()) for bound in (space.low, space.high))
    return len(low), BoxActionSpace(low, high, space.shape, space.low.dtype.name)


def _create_unsupported_error(id: str, role: str, space: object) -> SettingError:
    return SettingError(
        f"gym:{id} has {type(space).__name__} {role}; only Box and Discrete ones are supported"
    )


def _sample_observations(id: str, environment: Env[Any, Any]) -> tuple[NDArray[np.float64], float]:
    """Return (steps, width) observations, the same each time, and the mean seconds of a step."""
    from gymnasium.wrappers import TimeLimit

    space = environment.observation_space
    environment.action_space.seed(_SAMPLE_SEED)
    check_result(id, "reset", environment.reset(seed=_SAMPLE_SEED), space)
    sample, seconds = [], 0.0
    for _ in range(_SAMPLED_STEPS):
        start_time = perf_counter()
        action = environment.action_space.sample()
        try:
            result = environment.step(action)
        except TypeError, ValueError:
            if isinstance(environment, TimeLimit):  # it unpacks the result before we can check it
                check_result(id, "step", environment.env.step(action), space)
            raise
        seconds += perf_counter() - start_time
        check_result(id, "step", result, space)
        observation, _, terminated, truncated, _ = result
        sample.append(np.array(observation, float).ravel())
        if terminated or truncated:
            environment.reset()
    return np.array(sample), seconds / _SAMPLED_STEPS


def _round_scale(magnitude: float) -> float:
    """Round `magnitude` up to a power of two, which hides differences between machines."""
    return max(2.0 ** math.ceil(math.log2(magnitude)), _MIN_OBSERVATION_SCALE) if magnitude else 1.0


def _create_descriptors(ranges: list[Trait]) -> tuple[Trait, Trait]:
    """Return descriptors for the means of the first two observations.

    With a single observation, they are its mean and its last value.
    """
    first, second = (
        trait if trait.low < trait.high else trait._replace(high=trait.low + 1)
        for trait in (ranges * 2)[:2]
    )
    statistic = "mean" if len(ranges) > 1 else "last"
    return first._replace(name=f"mean {first.name}"), second._replace(
        name=f"{statistic} {second.name}"
    )
