"""Environments in worker processes. Networks stay in the parent, so a worker needs no compiler."""

import atexit
import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_evo.errors import UserError
from tui_evo.parallel.processes import WorkerProcess
from tui_evo.parallel.tasks import UserCodeTimeout
from tui_evo.worlds.gym.environments import (
    DONE,
    REWARD,
    EnvironmentBatch,
    GlobalRandomUsed,
    StepRows,
    wrap_environment_errors,
)
from tui_evo.worlds.gym.rendering import RenderingEnvironment
from tui_evo.worlds.gym.specs import SpecReference

_RENDER_TIMEOUT_SECONDS = 60  # for one call to an environment that renders

type _PackedArray = tuple[bytes, str, tuple[int, ...]]  # which pickles faster than an array

# A worker that has rendered holds graphics state that may crash it, so it never scores episodes.
_idle_scorers, _idle_renderers = deque[WorkerProcess](), deque[WorkerProcess]()
os.register_at_fork(after_in_child=_idle_scorers.clear)
os.register_at_fork(after_in_child=_idle_renderers.clear)


@atexit.register
def stop_idle_workers() -> None:
    """Kill every worker that is not in use."""
    for idle in _idle_scorers, _idle_renderers:
        with suppress(IndexError):
            while True:
                idle.pop().close()


def _acquire_worker(idle: deque[WorkerProcess]) -> WorkerProcess:
    try:
        return idle.pop()
    except IndexError:
        return WorkerProcess()


class WorkerEnvironmentBatch:
    """An `EnvironmentBatch` whose episodes are split among `worker_count` processes.

    With `render`, it acts as a `RenderingEnvironment`, and each call has a timeout.
    """

    def __init__(
        self,
        reference: SpecReference,
        worker_count: int,
        poll: Callable[[], None] = lambda: None,
        *,
        isolate_random: bool = True,
        render: bool = False,
    ) -> None:
        self._arguments = reference, isolate_random, render
        self._worker_count, self._poll = worker_count, poll
        self._idle = _idle_renderers if render else _idle_scorers
        self._timeout_seconds = _RENDER_TIMEOUT_SECONDS if render else math.inf
        self._episode_slices: dict[WorkerProcess, slice] = {}

    def reset(self, seeds: Sequence[int]) -> StepRows:
        """Acquire the workers, start an episode for each of `seeds`, and return their rows."""
        boundaries = [
            len(seeds) * index // self._worker_count for index in range(self._worker_count + 1)
        ]
        for start, end in pairwise(boundaries):
            worker = _acquire_worker(self._idle)
            self._episode_slices[worker] = slice(start, end)
            worker.send_call(_start_episodes, *self._arguments, seeds[start:end])
        self._rows = np.concatenate(
            [self._receive_array(worker) for worker in self._episode_slices]
        )
        return self._rows

    def step(self, actions: NDArray[Any]) -> StepRows:
        """Apply one of `actions` to each episode, as `EnvironmentBatch.step` does."""
        rows = self._rows
        busy = {
            worker: episodes
            for worker, episodes in self._episode_slices.items()
            if not rows[episodes, DONE].all()
        }
        for worker, episodes in busy.items():
            worker.send_call(_step_episodes, _pack_array(actions[episodes]))
        rows[:, REWARD] = 0
        for worker, episodes in busy.items():
            rows[episodes] = self._receive_array(worker)
        return rows

    def render(self) -> NDArray[np.uint8]:
        """Return the current frame of the only episode."""
        [worker] = self._episode_slices
        worker.send_call(_render_frame)
        return self._receive_array(worker).copy()

    def close(self) -> None:
        """Release the workers, and kill any whose last request failed or is pending."""
        while self._episode_slices:
            worker, _ = self._episode_slices.popitem()
            if worker.is_alive and not worker.is_busy:
                self._idle.append(worker)
            else:
                worker.close()

    def _receive_array(self, worker: WorkerProcess) -> NDArray[Any]:
        try:
            return _unpack_array(worker.receive_result(self._poll, self._timeout_seconds))
        except UserCodeTimeout:
            seconds = self._timeout_seconds
            raise UserError(f"an environment did not return within {seconds:g} s") from None
        except UserError, GlobalRandomUsed:
            worker.close()
            raise


def _pack_array(array: NDArray[Any]) -> _PackedArray:
    return array.tobytes(), array.dtype.str, array.shape


def _unpack_array(packed: _PackedArray) -> NDArray[Any]:
    """Return a read-only view of `packed`."""
    content, dtype, shape = packed
    return np.ndarray(shape, dtype, content)


# The rest of this module runs in a worker process.

_environments: EnvironmentBatch | None = None


def _start_episodes(
    reference: SpecReference, isolate_random: bool, render: bool, seeds: Sequence[int]
) -> _PackedArray:
    global _environments
    if _environments:
        with suppress(UserError, GlobalRandomUsed):  # their results are no longer needed
            _environments.close()
    with wrap_environment_errors(reference.id):
        spec = reference.load_spec()
    _environments = (
        RenderingEnvironment(spec)
        if render
        else EnvironmentBatch(spec, isolate_random=isolate_random)
    )
    return _pack_array(_environments.reset(seeds))


def _step_episodes(actions: _PackedArray) -> _PackedArray:
    assert _environments
    return _pack_array(_environments.step(_unpack_array(actions).copy()))


def _render_frame() -> _PackedArray:
    assert isinstance(_environments, RenderingEnvironment)
    return _pack_array(_environments.render())
