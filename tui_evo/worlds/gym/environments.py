"""Creates and steps Gymnasium environments, and checks their results against its API.

It also runs in worker processes, so it must not depend on networks or the compiler.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import gymnasium
lazy from gymnasium import Env, Space
lazy from gymnasium.envs.registration import EnvSpec
lazy from gymnasium.spaces import Discrete

from tui_evo.errors import SettingError, UserError, quote_value
from tui_evo.worlds.gym.global_random import (
    EpisodeRandomState,
    GlobalRandomSnapshot,
    preserve_global_random,
)
from tui_evo.worlds.gym.specs import is_builtin

# One row per episode: the last reward, whether it has ended, and the flattened observation.
StepRows = NDArray[np.float64]
REWARD, DONE, OBSERVATION = 0, 1, 2

_global_random_ids: set[str] = set()  # environments seen to use the global generators

_RESULT_FIELDS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}


def check_result(id: str, method: str, result: Any, observation_space: Space[Any]) -> None:
    """Raise SettingError if `result` is not what `method`, "reset" or "step", must return."""
    if error := _find_error(_RESULT_FIELDS[method], result, observation_space):
        raise SettingError(f"gym:{id}: {method}() returned {error}")


def _find_error(fields: tuple[str, ...], result: Any, space: Space[Any]) -> str | None:
    expected = f"expected the tuple ({', '.join(fields)})"
    if not isinstance(result, tuple | list):
        return f"{_describe_value(result)}; {expected}"
    if len(result) != len(fields) or (len(result) == 2 and np.isscalar(result[1])):
        return f"{len(result)} values, {quote_value(result)}; {expected}"
    observation = result[0]
    if _get_numeric_size(observation) != math.prod(space.shape or ()):
        return (
            f"{_describe_value(observation)} as observation; "
            f"expected numbers of shape {space.shape}, as observation_space declares"
        )
    if isinstance(space, Discrete):
        state = np.ravel(observation).item()
        if state not in range(space.start, space.start + space.n):
            return f"the observation {state}, which is not in observation_space {space}"
    for field, value in zip(fields[1:-1], result[1:-1], strict=True):
        if value is None and field != "reward":
            continue
        if _get_numeric_size(value) != 1 or np.ndim(value):
            expected_type = "float" if field == "reward" else "bool"
            return f"{_describe_value(value)} as {field}; expected a {expected_type}"
    return None


def _get_numeric_size(value: Any) -> int | None:
    """Return the element count of `value`, or None if it is not a regular array of numbers."""
    if value is None or isinstance(value, str):
        return None
    try:
        return np.asarray(value, float).size
    except TypeError, ValueError, OverflowError:
        return None


def _describe_value(value: Any) -> str:
    return (
        f"an array of shape {value.shape}" if isinstance(value, np.ndarray) else quote_value(value)
    )


class GlobalRandomUsed(Exception):
    """Episodes without `isolate_random` used a global generator, so their results are invalid."""


@contextmanager
def wrap_environment_errors(id: str) -> Iterator[None]:
    """Convert any exception from the environment `id` to a one-line `SettingError`."""
    try:
        yield
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        if type(error).__module__.startswith("tui_evo."):  # such as Interrupted
            raise
        message = " ".join(str(error).split())
        raise SettingError(f"gym:{id} raised {type(error).__name__}: {message}") from None


def make_environment(spec: EnvSpec, **options: Any) -> Env[Any, Any]:
    """Return `gymnasium.make(spec, **options)`, without Gymnasium's environment checker."""
    return gymnasium.make(spec, disable_env_checker=True, **options)


def retry_with_isolation[T](spec: EnvSpec, run: Callable[[bool], T]) -> T:
    """Return `run(isolate_random)`, with isolation only if the environment turns out to need it.

    Isolation costs about 20 µs a step, and changes nothing for any other environment.
    """
    if spec.id not in _global_random_ids:
        try:
            return run(False)
        except GlobalRandomUsed:
            _global_random_ids.add(spec.id)
    return run(True)


class EnvironmentBatch:
    """Episodes that step together, each in a new environment so that they are independent.

    Args:
        spec: The environment to create.
        poll: Called before each call to an environment; it may raise to cancel.
        isolate_random: Whether each episode has its own state of the global generators. If not, the
            last `step` or `close` raises `GlobalRandomUsed` if they were used.
        options: Passed to `gymnasium.make`.
    """

    def __init__(
        self,
        spec: EnvSpec,
        poll: Callable[[], None] = lambda: None,
        *,
        isolate_random: bool,
        **options: Any,
    ) -> None:
        self._spec, self._poll, self._options = spec, poll, options
        self._active: dict[int, Env[Any, Any]] = {}
        self._isolate_random = isolate_random
        self._random_states: list[AbstractContextManager[None]] = []
        is_safe = isolate_random or is_builtin(spec)
        self._snapshot = None if is_safe else GlobalRandomSnapshot.capture()

    def reset(self, seeds: Sequence[int]) -> StepRows:
        """Start an episode for each of `seeds`, and return their rows, which `step` reuses."""
        observations = []
        self._random_states = [
            EpisodeRandomState(seed) if self._isolate_random else nullcontext() for seed in seeds
        ]
        with wrap_environment_errors(self._spec.id), self._preserve_random():
            for episode, seed in enumerate(seeds):
                self._poll()
                with self._random_states[episode]:
                    environment = self._active[episode] = make_environment(
                        self._spec, **self._options
                    )
                    result = environment.reset(seed=seed)
                check_result(self._spec.id, "reset", result, environment.observation_space)
                observations.append(np.ravel(result[0]))
            self._rows = np.column_stack([np.zeros((len(seeds), OBSERVATION)), observations])
        return self._rows

    def step(self, actions: NDArray[Any]) -> StepRows:
        """Apply one of `actions` to each episode, and return the updated rows.

        An episode that has ended gets reward 0. One that returns a non-finite number ends with
        reward NaN.
        """
        rows, active = self._rows, list(self._active)
        rows[:, REWARD] = 0
        if not active:
            return rows
        episode_actions = actions.tolist() if actions.dtype.kind == "i" else actions
        results = []
        with wrap_environment_errors(self._spec.id), self._preserve_random():
            for episode, environment in self._active.items():
                self._poll()
                if self._isolate_random:
                    with self._random_states[episode]:
                        results.append(environment.step(episode_actions[episode]))
                else:
                    results.append(environment.step(episode_actions[episode]))
            try:
                observations, rewards, terminated, truncated, _ = zip(*results, strict=True)
                rows[active, REWARD] = rewards
                rows[active, DONE] = np.logical_or(terminated, truncated)
                rows[active, OBSERVATION:] = np.reshape(observations, (len(active), -1))
            except TypeError, ValueError:
                self._check_step_results(results)
                raise
            if not (finite := np.isfinite(rows)).all():
                self._check_step_results(results)  # None converts to NaN
                is_invalid = ~finite.all(axis=1)
                rows[is_invalid] = 0
                rows[is_invalid, :OBSERVATION] = np.nan, True
            for episode in np.compress(rows[active, DONE], active).tolist():
                self._finish_episode(episode)
        if not self._active:
            self._check_global_random()
        return rows

    def close(self) -> None:
        """Close the environments of all unfinished episodes."""
        with wrap_environment_errors(self._spec.id), self._preserve_random():
            for episode in list(self._active):
                self._finish_episode(episode)
        self._check_global_random()

    def _finish_episode(self, episode: int) -> None:
        with self._random_states[episode]:
            self._active.pop(episode).close()

    def _check_step_results(self, results: list[Any]) -> None:
        for environment, result in zip(self._active.values(), results, strict=True):
            check_result(self._spec.id, "step", result, environment.observation_space)

    def _preserve_random(self) -> AbstractContextManager[None]:
        return preserve_global_random() if self._isolate_random else nullcontext()

    def _check_global_random(self) -> None:
        snapshot, self._snapshot = self._snapshot, None
        # Another thread may have detected the use, and already restored the generators.
        if snapshot and (not snapshot.is_current() or self._spec.id in _global_random_ids):
            _global_random_ids.add(self._spec.id)
            snapshot.restore()
            raise GlobalRandomUsed
