"""The replay of a world file that defines `draw`."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from time import perf_counter
from typing import Any, Self

from tui_evo.shapes import Framing, Ink, Line, Scene, Shape
from tui_evo.worlds.kit.api import Fixed, Following
from tui_evo.worlds.kit.drawing import Bounds, DrawCallbacks, Figure, Point
from tui_evo.worlds.replay import StepReplay

_HOLD_SECONDS = 0.8  # the last frame is held, so that it is visible before playback loops
_CAMERA_SAMPLE_COUNT = 32  # steps whose bounds determine an automatic camera
_CAMERA_MARGIN = 1.12  # size of an automatic camera, relative to those bounds
_MIN_SIZE_FRACTION = 1 / 12  # of the view; a smaller individual is drawn as a dot, or followed
_CLIP_RADIUS = 12  # view sizes in each direction: more than the widest view shows when zoomed out
_POPULATION_BUDGET_SECONDS = 0.006  # per frame; individuals beyond this budget are drawn as dots
_SLOW_DRAW_SECONDS = 0.02  # a slower `draw` is called for only some steps
_MAX_CACHED_FIGURES = 16
_MAX_MARK_COUNT = 400  # shapes; older ones are dropped
_MARK_STEP_COUNT = 3001  # only the marks of this many recent states are drawn
_CROSS_DOTS = 1  # half the width of the cross that marks the end of an individual's episode


class DrawnReplay(StepReplay):
    """Draws recorded states. Index 0 is the main individual, and the rest are a population sample.

    Args:
        callbacks: The file's drawing hooks.
        get_state: Returns the State for `(index, step)`, with `step` from 0 to `lengths[index]`.
        lengths: The number of recorded steps of each individual.
        rate: Steps per second.
        get_score: Returns the main individual's score after a number of steps.
        format_score: Returns a score as text.
        uses_future_steps: Whether an automatic camera may use steps after the current one.
    """

    hold_seconds = _HOLD_SECONDS

    def __init__(
        self,
        callbacks: DrawCallbacks,
        get_state: Callable[[int, int], Any],
        lengths: Sequence[int],
        rate: float,
        get_score: Callable[[int], float],
        format_score: Callable[[float], str],
        uses_future_steps: bool = True,
    ) -> None:
        self._callbacks, self._get_state, self._lengths = callbacks, get_state, lengths
        super().__init__(
            rate, max(lengths), lambda step: get_score(min(step, lengths[0])), format_score
        )
        self._uses_future_steps = uses_future_steps
        self.seconds = self.seconds + _HOLD_SECONDS if self.last_step > 1 else 0.0
        self.is_moving = callbacks.has_position_hook or self.last_step > 1
        self._figures: dict[int, Figure] = {}  # of the main individual, by step
        self._sampled_bounds: list[Bounds | None] = []  # cumulative, up to each sample
        self._draw_seconds = math.inf  # of the fastest call so far
        self._camera, self._scenery = callbacks.get_camera(), callbacks.draw_scenery()
        self._min_scale = callbacks.get_min_scale()
        self._close_up: Following | None = None  # the largest view that respects the minimum scale
        self._mark_figures: dict[int, Figure] = {}  # of the main individual, by step
        self._final_positions: list[tuple[int, Point]] = []  # (length, position) of the others
        self._initial_bounds = _remove_faint_shapes(self._get_figure(0)).bounds
        self._get_figure(lengths[0])
        self._max_drawn_count = int(_POPULATION_BUDGET_SECONDS / max(self._draw_seconds, 1e-6))

    @property
    def world_error(self) -> str | None:
        return self._callbacks.error_message

    def resize(self, columns: int, rows: int) -> Self:
        if not self._min_scale:
            return self
        width, height = max(2 * columns - 1, 1), max(4 * rows - 1, 1)  # in dots
        resized = copy(self)
        resized._close_up = Following(width / self._min_scale, height / self._min_scale)
        return resized

    def get_framing(self, time: float) -> Framing:
        camera = self._camera or self._fit_camera(self._get_main_step(time))
        if isinstance(camera, Following):
            return Framing.from_center(*self.get_position(time), *camera)
        left, bottom, right, top = camera
        if self._close_up:
            (x, y), (width, height) = self.get_position(time), self._close_up
            if width < right - left or height < top - bottom:
                x, y = _clamp_center(x, width, left, right), _clamp_center(y, height, bottom, top)
                return Framing.from_center(x, y, width, height)
        return Framing.from_center(*Bounds(*camera).center, right - left, top - bottom)

    def get_position(self, time: float) -> Point:
        step = self._get_main_step(time)
        if self._callbacks.has_position_hook:
            return self._callbacks.get_positions([self._get_state(0, step)])[0]
        bounds = _remove_faint_shapes(self._get_figure(step)).bounds
        return bounds.center if bounds else (0.0, 0.0)

    def draw_individual(self, time: float) -> Sequence[Shape]:
        """Omit faint shapes, such as sensor rays, which would clutter an overlay or a race."""
        shapes = self._get_figure(self._get_main_step(time)).clip(self._get_clip_window(time))
        return [shape for shape in shapes if shape.ink is not Ink.FAINT]

    def draw_scenery(self, time: float, left: float, right: float) -> Scene:
        window = self._get_clip_window(time)
        margin = (right - left) / 2
        window = window._replace(
            left=max(window.left, left - margin), right=min(window.right, right + margin)
        )
        return Scene(self._scenery.clip(window), labels=self._scenery.labels)

    def draw_scene(self, time: float, left: float, right: float) -> Scene:
        scenery = self.draw_scenery(time, left, right)
        figure = self._get_figure(self._get_main_step(time))
        shapes = [*scenery.shapes, *self._draw_marks(time), *self.draw_population(time)]
        shapes += figure.clip(self._get_clip_window(time))
        if self.world_error:
            return Scene([])
        return Scene(shapes, labels=[*figure.labels, *scenery.labels])

    def draw_population(self, time: float) -> Sequence[Shape]:
        if len(self._lengths) == 1 or not self.seconds:
            return ()
        step, window = self.get_step(time), self._get_clip_window(time)
        active = [index for index in range(1, len(self._lengths)) if step < self._lengths[index]]
        states = _filter_finite([self._get_state(index, step) for index in active])
        drawn_count = self._count_drawn_individuals()
        shapes = [
            shape._replace(ink=Ink.FLOCK)
            for state in states[:drawn_count]
            for shape in _remove_faint_shapes(self._callbacks.draw(state)).clip(window)
        ]
        if self._callbacks.has_position_hook:
            shapes += _draw_markers(
                Ink.FLOCK, self._callbacks.get_positions(states[drawn_count:]), window
            )
            final_positions = [
                position for length, position in self._get_final_positions() if length <= step
            ]
            radius = _CROSS_DOTS / self._min_scale if self._min_scale else 0.0
            shapes += _draw_markers(Ink.PULL, final_positions, window, radius)
        return shapes

    def get_caption(self, time: float) -> tuple[str, str] | None:
        if len(self._lengths) == 1 or not self.seconds:
            return None
        step = min(self.get_step(time), self.last_step - 1)
        return "", f"{sum(length > step for length in self._lengths)} going"

    def _draw_marks(self, time: float) -> list[Shape]:
        if not self._callbacks.has_marks_hook:
            return []
        state_count, window = self._get_main_step(time) + 1, self._get_clip_window(time)
        recent = range(max(state_count - _MARK_STEP_COUNT, 0), state_count)
        if len(self._mark_figures) > 2 * _MARK_STEP_COUNT:
            # Delete in place, because the copies from `resize` share this dict.
            for step in self._mark_figures.keys() - recent:
                del self._mark_figures[step]
        missing = [step for step in recent if step not in self._mark_figures]
        figures = self._callbacks.draw_marks([self._get_state(0, step) for step in missing])
        self._mark_figures.update(zip(missing, figures, strict=True))
        marks = [shape for step in recent for shape in self._mark_figures[step].clip(window)]
        return marks[-_MAX_MARK_COUNT:]

    def _get_final_positions(self) -> list[tuple[int, Point]]:
        if self._final_positions:
            return self._final_positions
        final_states = [
            (length, self._get_state(index, length))
            for index, length in enumerate(self._lengths)
            if index
        ]
        final_states = [
            (length, state) for length, state in final_states if _filter_finite([state])
        ]
        positions = self._callbacks.get_positions([state for _, state in final_states])
        self._final_positions += zip((length for length, _ in final_states), positions, strict=True)
        return self._final_positions

    def _count_drawn_individuals(self) -> int:
        """Return how many of the population sample are drawn in full, rather than as dots."""
        framing = self.get_framing(0)
        min_size = _MIN_SIZE_FRACTION * max(framing.width, framing.height)
        is_tiny = not self._min_scale and (
            self._initial_bounds is None or self._initial_bounds.size < min_size
        )
        if self._callbacks.has_position_hook and is_tiny:
            return 0
        return self._max_drawn_count

    def _get_main_step(self, time: float) -> int:
        return min(self.get_step(time), self._lengths[0])

    def _get_figure(self, step: int) -> Figure:
        if _SLOW_DRAW_SECONDS < self._draw_seconds < math.inf and step < self._lengths[0]:
            step -= step % math.ceil(8 * self._draw_seconds * self.rate)
        if step not in self._figures:
            if len(self._figures) >= _MAX_CACHED_FIGURES:
                del self._figures[next(iter(self._figures))]
            start_time = perf_counter()
            self._figures[step] = self._callbacks.draw(self._get_state(0, step))
            self._draw_seconds = min(self._draw_seconds, perf_counter() - start_time)
        return self._figures[step]

    def _get_clip_window(self, time: float) -> Bounds:
        x, floor, _, width, height, *_ = self.get_framing(time)
        radius = _CLIP_RADIUS * max(width, height)
        return Bounds(x - radius, floor - radius, x + radius, floor + radius)

    def _fit_camera(self, step: int) -> Fixed | Following:
        """Return a camera that shows the whole episode, or follows if that area is too large."""
        stride = max(self._lengths[0] // _CAMERA_SAMPLE_COUNT, 1)
        sample_count = (self._lengths[0] if self._uses_future_steps else step) // stride + 1
        for sample in range(len(self._sampled_bounds), sample_count):
            previous = self._sampled_bounds[-1] if sample else self._scenery.bounds
            self._sampled_bounds.append(
                Bounds.from_union([previous, self._get_figure(sample * stride).bounds])
            )
        bounds = Bounds.from_union(
            [self._sampled_bounds[sample_count - 1], self._get_figure(step).bounds]
        )
        if bounds is None or bounds.size < 1e-9:
            return Following(1, 1)
        view_width = self._initial_bounds.size / _MIN_SIZE_FRACTION if self._initial_bounds else 0.0
        first = self._sampled_bounds[0]
        if first and view_width > 1e-9 and bounds.size > 2 * max(view_width, first.size):
            return Following(view_width, view_width / 2)
        (x, y), min_size = bounds.center, bounds.size / 8
        half_width = _CAMERA_MARGIN * max(bounds.right - bounds.left, min_size) / 2
        half_height = _CAMERA_MARGIN * max(bounds.top - bounds.bottom, min_size) / 2
        return Fixed(x - half_width, y - half_height, x + half_width, y + half_height)


def _remove_faint_shapes(figure: Figure) -> Figure:
    solid = [shape for shape in figure.shapes if shape.ink is not Ink.FAINT]
    return figure if len(solid) == len(figure.shapes) else Figure(solid)


def _clamp_center(target: float, size: float, low: float, high: float) -> float:
    """Return the center nearest `target` of an interval of `size` within [`low`, `high`].

    An interval that does not fit is centered on that range.
    """
    slack = max(high - low - size, 0) / 2
    return min(max(target, (low + high) / 2 - slack), (low + high) / 2 + slack)


def _filter_finite(states: Sequence[Any]) -> list[Any]:
    return [state for state in states if math.isfinite(sum(state))]


def _draw_markers(
    ink: Ink, positions: Sequence[Point], window: Bounds, radius: float = 0.0
) -> list[Shape]:
    """Return a dot at each position in `window`, or a cross if `radius` is positive."""
    left, bottom, right, top = window
    return [
        Line(ink, [(x - radius, y - rise), (x + radius, y + rise)])
        for x, y in positions
        if left < x < right and bottom < y < top
        for rise in {radius, -radius}
    ]
