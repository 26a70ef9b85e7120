"""Runs the compiled hooks in CPython, which defines their meaning and gives an error its line.

`Interpreter` calls the hooks and validates their results. `Fallback` uses it to repeat, on the
kernel's own rows, the calls that compiled code has deferred.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tui_evo.arrays import FloatArray, ScoreArray
from tui_evo.errors import quote_value
from tui_evo.jit.seeds import STANDARD_SEED
from tui_evo.parallel.tasks import Timeout, UserCodeTimeout
from tui_evo.parallel.threads import Interrupted, WorkCounter
from tui_evo.worlds.kit import diagnostics
from tui_evo.worlds.kit.api import Random
from tui_evo.worlds.kit.definition import Definition, is_number, is_sequence
from tui_evo.worlds.kit.results import (
    ALIVE_ROW,
    DEFERRED,
    FINISH_PHASE,
    OBSERVATION_SUMS_ROW,
    REWARD_ROW,
    SENSE_PHASE,
    STATE_ROW,
    STEP_COUNT_ROW,
    TOTAL_REWARD_ROW,
)
from tui_evo.worlds.kit.script import HOOKS

_PROBED_STEP_COUNT, _PROBED_START_COUNT = 2, 32
_MAX_OBSERVATION = float(np.finfo(np.float32).max)
# `call_routine` passes two unused pointers, then the phase, the batch, a first lane and a count.
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 4)
_COUNTER_END = 2**62  # past any batch, so that no thread claims more work


class Interpreter:
    """The compiled hooks of `definition`, for episodes whose `world` argument is `world`.

    Each method raises WorldError if the hook raises or returns an invalid result.
    """

    def __init__(self, definition: Definition, world: Any) -> None:
        self._definition, self._world = definition, world

    def sense(self, state: Any) -> list[float]:
        """Return the observations of `state`, without those whose name is None."""
        names = self._definition.observation_names
        values = self._call("sense", partial(_find_row_error, "SENSES", names), state)
        return [float(value) for value, name in zip(values, names, strict=True) if name]

    def step(self, state: Any, actions: Sequence[float]) -> tuple[Any, float, bool]:
        """Return the next state, the reward, and whether the episode has terminated."""
        state, reward, is_terminated = self._call(
            "step", self._find_step_error, state, tuple(actions)
        )
        return state, float(reward), bool(is_terminated)

    def finish(self, state: Any, earlier: Any, total_reward: float) -> list[float]:
        """Return the fitness, the measures and the traits of an episode that ended in `state`."""
        script, results = self._definition.script, [total_reward]
        if script.has("fitness"):
            results = [self._call("fitness", _find_number_error, state, earlier=earlier)]
        for hook, names in script.result_names.items():
            find_error = partial(_find_row_error, HOOKS[hook].names_constant, names)
            results.extend(self._call(hook, find_error, state))
        return [*map(float, results)]

    def _call(
        self, hook: str, find_error: Callable[[Any], str | None], *arguments: Any, **optional: Any
    ) -> Any:
        call = partial(self._definition.call, hook, *arguments, world=self._world, **optional)
        if error := find_error(result := call()):
            raise diagnostics.locate_invalid_result(
                self._definition.get(hook), call, f"{hook} returned {error}"
            )
        return result

    def _find_step_error(self, result: Any) -> str | None:
        definition = self._definition
        if not is_sequence(result) or len(result) != 3 or isinstance(result, definition.State):
            return (
                "something other than three values: the next State, a reward and whether it is over"
            )
        state, reward, is_terminated = result
        if error := definition.find_state_error(state):
            return error
        if error := _find_number_error(reward):
            return f"a reward of {error}"
        if not is_number(is_terminated):
            return f"{quote_value(is_terminated)} for whether it is over, not True or False"
        return None


def probe_hooks(definition: Definition) -> None:
    """Run a few steps with all actions at 0 and at each limit. Raises WorldError for an error."""
    _require_repeatable_start(definition)
    interpreter = Interpreter(definition, definition.display_episode.world)
    for level in (0.0, 1.0, -1.0):
        state = definition.display_episode.start
        actions = [level] * len(definition.spaces.action_names)
        with np.errstate(all="ignore"):
            for _ in range(min(_PROBED_STEP_COUNT, definition.max_steps)):
                interpreter.sense(state)
                state, _, is_terminated = interpreter.step(state, actions)
                if is_terminated:
                    break
            interpreter.finish(state, definition.display_episode.start, 0.0)


def _require_repeatable_start(definition: Definition) -> None:
    """Raise WorldError if `setup` or `start` is not a deterministic function of its arguments.

    A champion would otherwise get a different score in each evaluation.
    """
    key, (start, world) = (STANDARD_SEED, 0), definition.display_episode
    hint = "take all random numbers from its parameter `random`"
    repeated = definition.create_world_argument(Random(key, 0, "setup"))
    if not all(map(partial(np.array_equal, equal_nan=True), world, repeated, strict=False)):
        definition.script.raise_error_at("setup", f"setup gave two results for one episode; {hint}")
    for _ in range(_PROBED_START_COUNT):
        if definition.call("start", Random(key, 0), world=world) != start:
            definition.script.raise_error_at(
                "start", f"start gave two results for one episode; {hint}"
            )


def _find_number_error(value: Any) -> str | None:
    if not is_number(value) or value != value:
        return f"{quote_value(value)}, not a number"
    is_too_large = isinstance(value, int) and value.bit_length() >= 1024
    return "an int that is too large for a float" if is_too_large else None


def _find_row_error(constant: str | None, names: Sequence[str | None], values: Any) -> str | None:
    if not is_sequence(values):
        return f"{quote_value(values)} in place of a tuple; one value alone needs a comma after it"
    if len(values) != len(names):
        count = "1 value" if len(values) == 1 else f"{len(values)} values"
        return f"{count}, but {constant} names {len(names)}"
    for name, value in zip(names, values, strict=True):
        if name and _find_number_error(value):
            return f"{quote_value(value)} for {name}, not a number"
        if name and constant == "SENSES" and math.fabs(value) > _MAX_OBSERVATION:
            return f"{value:g} for {name}, which is too large for a brain"
    return None


class Fallback:
    """The callback of one kernel call. After an error it ends every episode that it is given.

    Args:
        rows: Shape (batches, rows, lanes), laid out as in `results.py`.
        network_rows: Shape (batches, rows, lanes). The actions come first, then the observations.
        history: Shape (batches, lookback, fields, lanes), a ring buffer of recent states.
        counter: The counter from which threads claim episodes.
        should_defer_all: Whether every call is deferred, and not only those marked `DEFERRED`.
        should_stop: Returns whether to raise `Interrupted`.
    """

    def __init__(
        self,
        definition: Definition,
        world: Any,
        rows: ScoreArray,
        network_rows: FloatArray,
        history: ScoreArray,
        counter: WorkCounter,
        should_defer_all: bool,
        should_stop: Callable[[], bool],
    ) -> None:
        self._definition, self._interpreter = definition, Interpreter(definition, world)
        self._rows, self._network_rows = rows, network_rows
        self._history, self._counter = history, counter
        self._should_defer_all, self._should_stop = should_defer_all, should_stop
        self._state_rows = slice(STATE_ROW, STATE_ROW + len(definition.fields))

    def call_kernel(self, kernel: Callable[[int], None]) -> None:
        """Call `kernel` with the callback's address, and raise what the callback first raised."""
        errors: list[BaseException] = []

        def handle_call(
            _result: int, _exception: int, phase: int, batch: int, first: int, count: int
        ) -> int:
            lanes = slice(first, first + count)
            try:
                if not errors:
                    with Timeout(diagnostics.TIMEOUT_SECONDS):
                        self._run_calls(phase, batch, lanes)
            except BaseException as error:  # nothing can propagate through the kernel
                errors.append(error)
            if errors:
                self._rows[batch, ALIVE_ROW, lanes], self._counter[0] = 0.0, _COUNTER_END
            return 0

        callback = _CALLBACK(handle_call)
        kernel(ctypes.c_void_p.from_buffer(callback).value or 0)
        if errors and isinstance(errors[0], UserCodeTimeout):
            raise diagnostics.to_world_error(errors[0], self._definition.script.file)
        if errors:
            raise errors[0]

    def _run_calls(self, phase: int, batch: int, lanes: slice) -> None:
        if self._should_stop():
            raise Interrupted
        with np.errstate(all="ignore"):
            for lane in range(lanes.start, lanes.stop):
                rows, network_rows = self._rows[batch, :, lane], self._network_rows[batch, :, lane]
                if phase == FINISH_PHASE:
                    self._run_finish(rows, self._history[batch, :, :, lane])
                elif rows[ALIVE_ROW] == DEFERRED or (self._should_defer_all and rows[ALIVE_ROW]):
                    run_hook = self._run_sense if phase == SENSE_PHASE else self._run_step
                    run_hook(rows, network_rows)

    def _run_sense(self, rows: ScoreArray, network_rows: FloatArray) -> None:
        observations = self._interpreter.sense(
            self._definition.decode_state(rows[self._state_rows])
        )
        action_count = len(self._definition.spaces.action_names)
        network_rows[action_count : action_count + len(observations)] = observations
        first, second, *others = (*observations, 0.0)
        rows[OBSERVATION_SUMS_ROW:STATE_ROW] += first, second, sum(others)
        rows[ALIVE_ROW] = 1.0

    def _run_step(self, rows: ScoreArray, network_rows: FloatArray) -> None:
        definition = self._definition
        actions = network_rows[: len(definition.spaces.action_names)].tolist()
        state = definition.decode_state(rows[self._state_rows])
        state, reward, is_terminated = self._interpreter.step(state, actions)
        rows[self._state_rows] = definition.encode_states([state])[0]
        rows[ALIVE_ROW], rows[REWARD_ROW] = not is_terminated, reward
        rows[TOTAL_REWARD_ROW] += reward
        rows[STEP_COUNT_ROW] += 1

    def _run_finish(self, rows: ScoreArray, history: ScoreArray) -> None:
        decode_state, step_count = self._definition.decode_state, int(rows[STEP_COUNT_ROW])
        earlier = None
        if len(history):
            earlier = decode_state(
                history[step_count % len(history) if step_count >= len(history) else 0]
            )
        state = decode_state(rows[self._state_rows])
        rows[self._state_rows.stop :] = self._interpreter.finish(
            state, earlier, float(rows[TOTAL_REWARD_ROW])
        )
