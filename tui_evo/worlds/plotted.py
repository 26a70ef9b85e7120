"""Plots of an episode's observations and actions: the replay of a world that is not drawn.

They are also the fallback after an error in a world's code, which must not end the program.
"""

import math
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tui_evo.errors import describe_error, escape_unprintable
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.shapes import Ink, Label, Line, Scene, Shape, get_series_ink
from tui_evo.worlds.replay import NO_SCORE, FailedReplay, PageReplay, Replay, StepReplay

_WINDOW_STEPS = 240  # a longer episode scrolls
_MIN_SECONDS = 1.0
_MIN_PLOT_COLUMNS = 34  # of one plot and its label, when several are side by side
_MIN_LABELED_COLUMNS = 28  # a narrower plot has no label
_MAX_NAME_COLUMNS, _VALUE_COLUMNS = 16, 7


class _Curve(NamedTuple):
    name: str
    ink: Ink
    values: NDArray[np.float64]
    heights: NDArray[np.float64]  # `values` scaled to [0, 1]


class PlottedReplay(StepReplay, PageReplay):
    """A grid of scrolling plots, one per observation and action. The result is the total reward.

    Args:
        spaces: The names of the observations and actions.
        observations: Shape (steps, observations).
        actions: Shape (steps, actions).
        rewards: Shape (steps,).
        rate: Steps per second.
    """

    def __init__(
        self,
        spaces: SpaceSpec,
        observations: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        rate: float,
    ) -> None:
        totals = np.cumsum([0.0, *np.asarray(rewards, float)])
        super().__init__(rate, len(totals) - 1, totals.item, _format_total_reward)
        self.seconds = max(self.seconds, _MIN_SECONDS) if self.last_step > 1 else 0.0
        observations = np.asarray(observations, float).reshape(
            self.last_step, len(spaces.observation_names)
        )
        actions = np.asarray(actions, float).reshape(self.last_step, len(spaces.action_names))
        self._observation_curves = [
            _create_curve(name, get_series_ink(index), observations[:, index])
            for index, name in enumerate(spaces.observation_names)
        ]
        self._action_curves = [
            _create_curve(name, Ink.STAR, actions[:, index], min_amplitude=1.0)
            for index, name in enumerate(spaces.action_names)
        ]

    @classmethod
    def create_empty(cls, spaces: SpaceSpec) -> Self:
        """Return a replay of zero steps, which shows only the names in `spaces`."""
        return cls(spaces, [], [], [], 1)

    def draw_scenery(self, time: float, left: float, right: float) -> Scene:
        grid_columns = max(self.columns // _MIN_PLOT_COLUMNS, 1)
        curves, omitted_count = self._select_curves(grid_columns * self.rows)
        grid_columns = min(grid_columns, math.ceil(len(curves) / max(self.rows // 2, 1)))
        grid_rows = math.ceil((len(curves) + bool(omitted_count)) / grid_columns)
        width, height = self.columns // grid_columns, self.rows // grid_rows
        step = min(self.get_step(time), self.last_step - 1)
        name_width = min(max(len(curve.name) for curve in curves), _MAX_NAME_COLUMNS, width // 3)
        margin = name_width + _VALUE_COLUMNS + 2 if width >= _MIN_LABELED_COLUMNS else 0
        top = (self.rows - grid_rows * height) // 2
        shapes: list[Shape] = []
        labels: list[Label] = []
        for index, curve in enumerate(curves):
            column, row = index // grid_rows * width, top + index % grid_rows * height
            shapes += self._draw_curve(
                curve, step, column + margin, row, width - margin - 1, height
            )
            if margin:
                value = _format_value(curve.values[step]) if self.last_step else ""
                name = _shorten_name(curve.name, name_width)
                text = f"{name:<{name_width}}{value:>{_VALUE_COLUMNS}}"
                labels.append(
                    self.create_label(curve.ink, column + 1, row + (height - 1) // 2, text)
                )
        if omitted_count and margin:
            column, row = len(curves) // grid_rows * width, top + len(curves) % grid_rows * height
            labels.append(
                self.create_label(Ink.MUTED, column + 1, row, f"and {omitted_count} more")
            )
        return Scene(shapes, labels=labels)

    def replace_scoring(
        self, get_score: Callable[[int], float], format_score: Callable[[float], str]
    ) -> Self:
        """Return a copy with another `get_score` and `format_score`, as in `StepReplay`."""
        plots = copy(self)
        plots.get_score, plots.format_score = get_score, format_score
        plots.result = get_score(self.last_step)
        return plots

    def attach_error(self, message: str) -> Self:
        """Return a copy that is shown with `message`, the reason why the world is not drawn."""
        plots = copy(self)
        plots.error_message = escape_unprintable(message)
        return plots

    def get_fallback(self) -> Replay:
        return self

    def _select_curves(self, capacity: int) -> tuple[list[_Curve], int]:
        """Return the curves that fit in `capacity` plots, and the number omitted.

        Actions get up to half of the plots, however many observations there are.
        """
        count = len(self._observation_curves) + len(self._action_curves)
        if count <= capacity:
            return [*self._observation_curves, *self._action_curves], 0
        if capacity == 1:
            return self._action_curves[:1], 0
        capacity -= 1  # for the label "and N more"
        actions = self._action_curves[
            : max(capacity // 2, capacity - len(self._observation_curves), 1)
        ]
        return [*self._observation_curves[: capacity - len(actions)], *actions], count - capacity

    def _draw_curve(
        self, curve: _Curve, step: int, column: int, row: int, columns: int, rows: int
    ) -> list[Shape]:
        left, top = self.get_cell_position(column, row)
        right, below = self.get_cell_position(column + columns, row + rows)
        bottom = below + (2 if rows > 1 else 1)
        if step < 0:
            middle = (top + bottom) / 2
            return [Line(Ink.FAINT, [(left, middle), (right, middle)], dotted=True)]
        window = min(max(self.last_step - 1, 1), _WINDOW_STEPS)
        heights = curve.heights[max(step - window, 0) : step + 1]
        xs = left + np.arange(len(heights)) * (right - left) / window
        ys = bottom + heights * (top - bottom)
        points = list(zip(xs.tolist(), ys.tolist(), strict=True))
        return [Line(curve.ink, [*points, points[-1]])]


def _create_curve(
    name: str, ink: Ink, values: NDArray[np.float64], min_amplitude: float = 0.0
) -> _Curve:
    """Return a curve scaled to its own range, which includes 0 and ±`min_amplitude`."""
    finite = np.where(np.isfinite(values), values, 0.0)
    low, high = finite.min(initial=-min_amplitude), finite.max(initial=min_amplitude)
    heights = (finite - low) / (high - low) if high > low else np.full_like(finite, 0.5)
    return _Curve(escape_unprintable(name), ink, values, heights)


def _shorten_name(name: str, width: int) -> str:
    """Return `name` in at most `width` characters, keeping its end, which may be an index."""
    return name if len(name) <= width else f"{name[: width - 3]}…{name[-2:]}"


def _format_total_reward(score: float) -> str:
    return NO_SCORE if math.isnan(score) else f"{score:z,.1f}"


def _format_value(value: float) -> str:
    if abs(value) < 100:
        return f"{value:z.2f}"
    return f"{value:.0f}" if abs(value) < 1e5 else f"{value:.0e}"


def record_safely(record: Callable[[], Replay], spaces: SpaceSpec | None = None) -> Replay:
    """Return `record()`, or `create_failed_replay` of any error that it raises."""
    try:
        return record()
    except (Exception, SystemExit) as error:
        return create_failed_replay(describe_error(error), spaces)


def create_failed_replay(message: str, spaces: SpaceSpec | None) -> Replay:
    """Return a replay that shows `message`, and an empty plot for each name in `spaces`."""
    replay = FailedReplay(message)
    if spaces:
        replay.get_plots = partial(PlottedReplay.create_empty, spaces)
    return replay
