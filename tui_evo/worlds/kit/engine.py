"""Compiles a world file's kernel, and runs genomes through episodes on it."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray, ScoreArray
from tui_evo.jit.compiler_process import CompileRequest
from tui_evo.jit.lanes import ALIGNMENT, LANES
from tui_evo.jit.transpiler.backend import Linker
from tui_evo.jit.transpiler.errors import UnsupportedConstructError
from tui_evo.networks.base import GenomeBatch
from tui_evo.parallel.threads import Threads, WorkCounter, never_stop
from tui_evo.worlds.kit.api import to_compiled_value
from tui_evo.worlds.kit.definition import Definition, Episode
from tui_evo.worlds.kit.interpreter import Fallback
from tui_evo.worlds.kit.kernel import INTERLEAVED_BATCH_COUNT, create_kernel, generate_adapters
from tui_evo.worlds.kit.results import OBSERVATION_SUMS_ROW, STATE_ROW

_NO_ACTIONS, _NO_TRAJECTORY = np.empty((0, 0), np.float32), np.empty((0, 0, 0))
_WORK_PER_SECOND = 30e9  # in the work units of `Threads`
_DEFAULT_STEP_WORK = 30_000  # the assumed work of a step, until an evaluation has been timed


class Engine:
    """The compiled form of `definition`. Its methods raise WorldError for an error in the file.

    With a `request`, the compiler process builds the kernel. `results.py` describes the rows.
    """

    def __init__(self, definition: Definition, request: CompileRequest | None) -> None:
        self._request = request
        self._definition, script = definition, definition.script
        self.row_count = STATE_ROW + len(script.field_types) + 1 + len(script.result_columns)
        self._kernels: dict[tuple[Any, ...], Any] = {}  # by the types of the `world` argument
        self._seconds_per_episode: float | None = None  # in the last evaluation

    def run_episodes(
        self, batch: GenomeBatch, episodes: Sequence[Episode], max_steps: int, threads: Threads
    ) -> ScoreArray:
        """Run every genome in every episode; return the final rows, (genomes, episodes, rows)."""
        if not self._definition.is_generated:
            return self._run_parallel(batch, episodes, max_steps, threads)
        return np.hstack(
            [self._run_parallel(batch, [each], max_steps, threads) for each in episodes]
        )

    def record_episode(
        self,
        batch: GenomeBatch,
        episode: Episode,
        frame_count: int,
        actions: FloatArray | None,
        max_steps: int,
    ) -> tuple[ScoreArray, ScoreArray]:
        """Run every genome in `episode`, and record the first `frame_count` states.

        Args:
            actions: Shape (max_steps, actions), to override the network's; or None.

        Returns:
            The final rows, (genomes, 1, rows), and the recording, with shape
            (genomes, frame_count, rows + actions + observations).
        """
        spaces = self._definition.spaces
        frame_size = self.row_count + len(spaces.action_names) + len(spaces.observation_names)
        final_rows = np.empty((len(batch), 1, self.row_count))
        trajectory = np.zeros((len(batch), frame_count, frame_size))
        actions = _NO_ACTIONS if actions is None else actions
        self._call_kernel(
            batch, [episode], max_steps, final_rows, actions=actions, trajectory=trajectory
        )
        self._require_valid_results(batch, [episode], max_steps, final_rows, actions)
        return final_rows, trajectory

    def _run_parallel(
        self, batch: GenomeBatch, episodes: Sequence[Episode], max_steps: int, threads: Threads
    ) -> ScoreArray:
        final_rows = np.empty((len(batch), len(episodes), self.row_count))
        errors: list[BaseException] = []
        seconds: list[float] = []

        def run_slice(indices: slice, counter: WorkCounter) -> None:
            subset, start_time = GenomeBatch(batch.network, batch.genomes[indices]), perf_counter()
            try:
                if not errors:
                    self._call_kernel(
                        subset,
                        episodes,
                        max_steps,
                        final_rows[indices],
                        counter,
                        threads.should_stop,
                    )
            except BaseException as error:  # raised once the other threads have stopped
                errors.append(error)
            seconds.append(perf_counter() - start_time)

        if not self._kernels:  # so that one thread compiles, and the time is not counted
            self._call_kernel(
                GenomeBatch(batch.network, batch.genomes[:0]), episodes, max_steps, final_rows[:0]
            )
        if self._seconds_per_episode is None:
            work = max_steps * (batch.network.step_cost + _DEFAULT_STEP_WORK)
        else:  # episodes grow longer as a run learns, so assume at least a tenth of max_steps
            min_work = max_steps * batch.network.step_cost // 10
            work = max(int(self._seconds_per_episode * _WORK_PER_SECOND), min_work, 1)
        threads.run_parallel(len(batch), work * len(episodes), run_slice)
        if errors:
            raise errors[0]
        self._seconds_per_episode = sum(seconds) / max(1, len(batch) * len(episodes))
        self._require_valid_results(batch, episodes, max_steps, final_rows, _NO_ACTIONS)
        return final_rows

    def _call_kernel(
        self,
        batch: GenomeBatch,
        episodes: Sequence[Episode],
        max_steps: int,
        final_rows: ScoreArray,
        counter: WorkCounter | None = None,
        should_stop: Callable[[], bool] = never_stop,
        *,
        actions: FloatArray = _NO_ACTIONS,
        trajectory: ScoreArray = _NO_TRAJECTORY,
        should_defer_all: bool = False,
    ) -> None:
        definition, world = self._definition, episodes[0].world
        network = batch.network.compile_network(batch.genomes)
        counter = np.zeros(1, np.int64) if counter is None else counter
        world_fields = tuple(map(to_compiled_value, world))
        start_states = definition.encode_states([episode.start for episode in episodes])
        network_rows = _allocate_aligned(
            (INTERLEAVED_BATCH_COUNT, network.row_count, LANES), np.float32
        )
        rows = _allocate_aligned((INTERLEAVED_BATCH_COUNT, self.row_count, LANES), np.float64)
        history = np.zeros(
            (INTERLEAVED_BATCH_COUNT, definition.lookback, start_states.shape[1], LANES)
        )
        arguments = (
            network,
            counter,
            network_rows.reshape(-1),
            rows.reshape(INTERLEAVED_BATCH_COUNT, -1),
            world_fields,
            start_states,
            max_steps,
            actions,
            final_rows.reshape(-1, self.row_count),
            trajectory,
            history,
            should_defer_all,
        )
        kernel = self._get_kernel(world_fields, (*arguments, 0))
        fallback = Fallback(
            definition, world, rows, network_rows, history, counter, should_defer_all, should_stop
        )
        fallback.call_kernel(lambda callback: kernel(*arguments, callback))

    def _get_kernel(self, world_fields: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
        key = tuple(map(_get_type_key, world_fields))
        if key not in self._kernels:
            try:
                self._kernels[key] = self._compile(arguments, allocates=False)
            except UnsupportedConstructError:
                with self._definition.script.wrap_transpiler_errors():
                    self._kernels[key] = self._compile(arguments, allocates=True)
        return self._kernels[key]

    def _compile(self, arguments: tuple[Any, ...], allocates: bool) -> Any:
        program, hooks = self._definition.translate(allocates)
        linker = Linker(program, *generate_adapters(self._definition, hooks))
        return linker.compile_kernel(create_kernel(linker), arguments, self._request)

    @cached_property
    def _float_rows(self) -> NDArray[np.intp]:
        fields = enumerate(self._definition.script.field_types.values(), STATE_ROW)
        int_rows = [row for row, field_type in fields if field_type is not float]
        return np.delete(np.arange(self.row_count), int_rows)

    def _require_valid_results(
        self,
        batch: GenomeBatch,
        episodes: Sequence[Episode],
        max_steps: int,
        final_rows: ScoreArray,
        actions: FloatArray,
    ) -> None:
        """Raise for a NaN or an infinite observation, at the line that CPython finds."""
        if np.isfinite(final_rows).all():
            return
        is_invalid = np.isnan(final_rows[..., self._float_rows]).any(axis=2)
        is_invalid |= np.isinf(final_rows[..., OBSERVATION_SUMS_ROW:STATE_ROW]).any(axis=2)
        for genome, episode in np.argwhere(is_invalid)[:1]:
            single = GenomeBatch(batch.network, batch.genomes[[genome]])
            final_row = np.empty((1, self.row_count))
            self._call_kernel(
                single,
                [episodes[episode]],
                max_steps,
                final_row,
                actions=actions,
                should_defer_all=True,
            )
            self._definition.script.raise_error_at(
                "step", "the episode's result is NaN, not a number"
            )


def _get_type_key(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim
    return tuple(map(type, value)) if isinstance(value, tuple) else type(value)


def _allocate_aligned(shape: tuple[int, int, int], dtype: type[np.floating]) -> Any:
    size = math.prod(shape)
    memory = np.zeros(size + LANES, dtype)
    return memory[-memory.ctypes.data % ALIGNMENT // memory.itemsize :][:size].reshape(shape)
