"""Checks a compiled episode against CPython, one step at a time.

Each step starts from the recorded state and actions, so chaos cannot hide or fake a difference.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from time import perf_counter, thread_time
from typing import Any

import numpy as np

from tui_evo.arrays import ScoreArray
from tui_evo.networks.base import GenomeBatch
from tui_evo.worlds.kit.definition import Definition, Episode
from tui_evo.worlds.kit.diagnostics import guard_user_code
from tui_evo.worlds.kit.engine import Engine
from tui_evo.worlds.kit.interpreter import Interpreter
from tui_evo.worlds.kit.results import (
    ALIVE_ROW,
    MAX_RECORDED_STEPS,
    STATE_ROW,
    STEP_COUNT_ROW,
    TOTAL_REWARD_ROW,
    Trajectory,
    decode_trajectory,
)

_BUDGET_FRACTION = 0.01  # of the time spent evaluating
# Steps are checked from each end of an episode; fewer where CPython is slow.
_MIN_STEPS_PER_END, _MAX_STEPS_PER_END, _MAX_SECONDS_PER_END = 5, 100, 0.003
_TOLERANCE, _OBSERVATION_TOLERANCE = 1e-9, 1e-6  # relative; observations are recorded as float32
_PERTURBATIONS = 1 - 1e-13, 1 + 1e-13  # factors that reveal a result's sensitivity to rounding


class CrossChecker:
    """Checks the episodes of one `engine`. Its methods raise WorldError where CPython differs."""

    def __init__(self, definition: Definition, engine: Engine) -> None:
        self._definition, self._engine = definition, engine
        self._budget_seconds = 0.0
        self._check_count = 0
        self._lock = Lock()

    def check_within_budget(
        self, batch: GenomeBatch, fitness: ScoreArray, episodes: Sequence[Episode], seconds: float
    ) -> None:
        """Check the fittest genome on the first call, and later whenever the time budget allows.

        `seconds` is the duration of the evaluation that gave `fitness`; it adds to the budget.
        """
        self._budget_seconds += _BUDGET_FRACTION * seconds if self._check_count else 0.0
        if self._budget_seconds >= 0 and len(batch) and self._lock.acquire(blocking=False):
            try:
                start_time = perf_counter()
                best = GenomeBatch(batch.network, batch.genomes[[fitness.argmax()]])
                self.check(best, episodes[self._check_count % len(episodes)])
                self._budget_seconds -= perf_counter() - start_time
                self._check_count += 1
            finally:
                self._lock.release()

    def check(self, batch: GenomeBatch, episode: Episode) -> None:
        """Check the first and the last steps of the first genome's `episode`, and its results."""
        definition = self._definition
        step_count = min(definition.max_steps, MAX_RECORDED_STEPS)
        final_rows, buffer = self._engine.record_episode(
            batch.first_only, episode, step_count + 1, None, step_count
        )
        trajectory = decode_trajectory(definition, buffer, final_rows, episode, math.nan)
        checker = _TrajectoryChecker(definition, trajectory, final_rows[0, 0])
        length, deadline = int(trajectory.lengths[0]), thread_time() + _MAX_SECONDS_PER_END

        def check_step(step: int) -> None:
            with guard_user_code(definition.script.file):
                checker.check_step(step)

        with np.errstate(all="ignore"):
            checked_count = 0
            while checked_count < min(length, _MAX_STEPS_PER_END) and (
                checked_count < _MIN_STEPS_PER_END or thread_time() < deadline
            ):
                check_step(checked_count)
                checked_count += 1
            for step in range(max(length - checked_count, checked_count), length):
                check_step(step)
            with guard_user_code(definition.script.file):
                checker.check_finish()


class _TrajectoryChecker:
    """Repeats the calls of the first genome in `trajectory`, and compares their results."""

    def __init__(
        self, definition: Definition, trajectory: Trajectory, final_rows: ScoreArray
    ) -> None:
        self._definition, self._trajectory, self._final_rows = definition, trajectory, final_rows
        self._interpreter = Interpreter(definition, trajectory.episode.world)
        self._state = trajectory.episode.start  # CPython's latest, whose float fields may hold ints

    def check_step(self, step: int) -> None:
        definition, trajectory = self._definition, self._trajectory
        state, actions = self._get_state(step), trajectory.actions[0, step].tolist()
        observations = trajectory.observations[0, step].tolist()
        self._compare(
            "sense",
            definition.spaces.observation_names,
            observations,
            self._interpreter.sense,
            state,
        )

        def run_step(state: Any) -> list[Any]:
            self._state, reward, is_terminated = self._interpreter.step(state, actions)
            return [*self._state, reward, is_terminated]

        is_terminated = (
            step + 1 == self._final_rows[STEP_COUNT_ROW] and not self._final_rows[ALIVE_ROW]
        )
        compiled = [
            *trajectory.states[0, step + 1].tolist(),
            float(trajectory.rewards[0, step]),
            bool(is_terminated),
        ]
        names = *definition.fields, "the reward", "whether it is over"
        self._compare("step", names, compiled, run_step, state)

    def check_finish(self) -> None:
        definition, script, rows = self._definition, self._definition.script, self._final_rows
        step_count = int(rows[STEP_COUNT_ROW])
        earlier = self._get_state(max(step_count - definition.lookback, 0))
        finish = partial(
            self._interpreter.finish, earlier=earlier, total_reward=float(rows[TOTAL_REWARD_ROW])
        )
        names = "the fitness", *(name for _, name in script.result_columns)
        compiled = rows[STATE_ROW + len(definition.fields) :].tolist()
        hook = next(filter(script.has, ("fitness", *script.result_names, "step")))
        self._compare(hook, names, compiled, finish, self._get_state(step_count))

    def _get_state(self, step: int) -> Any:
        recorded = self._definition.create_state(self._trajectory.states[0, step].tolist())
        pairs = zip(self._state, recorded, strict=True)
        return recorded._make(
            interpreted if interpreted == value else value for interpreted, value in pairs
        )

    def _compare(
        self,
        hook: str,
        names: Sequence[str],
        compiled: list[Any],
        run: Callable[[Any], list[Any]],
        state: Any,
    ) -> None:
        expected = run(state)
        if expected == compiled:
            return
        magnitudes = [
            abs(value) for value in state if isinstance(value, float) and math.isfinite(value)
        ]
        tolerance = _OBSERVATION_TOLERANCE if hook == "sense" else _TOLERANCE
        is_close = partial(_is_close, tolerance, _TOLERANCE * max([1.0, *magnitudes]))
        for index, name in enumerate(names):
            if is_close(expected[index], compiled[index]):
                continue
            perturbed = (run(_scale_floats(state, factor))[index] for factor in _PERTURBATIONS)
            # A result that is sensitive to rounding may differ without being an error.
            if all(is_close(expected[index], value) for value in perturbed):
                self._definition.script.raise_error_at(
                    hook,
                    f"compiled, {hook} gives {compiled[index]!r} for {name}, but CPython gives "
                    f"{expected[index]!r}; does each State field hold its declared type?",
                )


def _is_close(relative: float, absolute: float, expected: Any, actual: Any) -> bool:
    if isinstance(expected, float):
        return math.isclose(expected, actual, rel_tol=relative, abs_tol=absolute)
    return bool(expected == actual)


def _scale_floats(state: Any, factor: float) -> Any:
    return state._make(value * factor if isinstance(value, float) else value for value in state)
