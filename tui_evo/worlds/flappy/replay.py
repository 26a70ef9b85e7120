"""Draws recorded Flappy Bird episodes. Here y is up, and x is the distance along the course."""

import math
from collections.abc import Iterable

import numpy as np

from tui_evo.arrays import FloatArray
from tui_evo.shapes import Box, Framing, Ink, Line, Polygon, Scene, Shape, Tick
from tui_evo.worlds.flappy.rules import FRAMES_PER_SECOND, Level
from tui_evo.worlds.replay import StepReplay

STAGES = (
    ("flailing", "most birds leave the field before the first pipe"),
    ("level flight", "most birds reach the first pipe, and hit it"),
    ("threading", "most birds pass pipes"),
)
_FALL_FRAMES = 50
_RESTING_HEIGHT = 15
_GROUP_LAGS = (64, 120, 176)  # pixels by which each display group trails the first bird
_MIN_SEPARATION = 44  # pixels; a bird closer to another of its group is not drawn
_BIRD_OUTLINE = (
    (-32, 7),
    (-12, 3),
    (6, 5),
    (14, 12),
    (21, 9),
    (31, 4),
    (18, -1),
    (4, -10),
    (-12, -7),
)


class FlappyReplay(StepReplay):
    """A replay of one or more birds on one course, with the first bird highlighted."""

    def __init__(
        self, level: Level, gap_tops: FloatArray, ys: FloatArray, frames_survived: FloatArray
    ) -> None:
        """Take `gap_tops` (pipes,), `ys` (birds, frames + 1) with y down, and frames per bird."""
        self._level, self._gap_tops = level, gap_tops
        self._heights = level.height - ys
        self._frames_survived = frames_survived.astype(int)
        self._last_frame = ys.shape[1] - 1
        last_step = int(self._frames_survived.max())
        super().__init__(FRAMES_PER_SECOND, last_step, level.count_pipes_passed, _format_pipes)
        self.seconds = (
            last_step + (0 if last_step == self._last_frame else _FALL_FRAMES)
        ) / self.rate
        self._stage = ""
        if len(frames_survived) > 1:
            median = int(np.sort(frames_survived)[len(frames_survived) // 2])
            stage_index = (median >= level.count_frames(0)) + (level.count_pipes_passed(median) > 0)
            self._stage, explanation = STAGES[stage_index]
            self.description = f"{self._stage.capitalize()}: {explanation}."

    def get_framing(self, time: float) -> Framing:
        height = self._level.height
        x = self._get_x(self.get_step(time))
        anchor = 0.45 if len(self._frames_survived) > 1 else 0.3
        return Framing(x, -0.04 * height, 0, 0.88 * height, 1.05 * height, anchor=anchor)

    def draw_scenery(self, time: float, left: float, right: float) -> Scene:
        level = self._level
        shapes: list[Shape] = [Line(Ink.GROUND, [(left, 0), (right, 0)])]
        step = level.spacing / 3
        for count in range(math.floor(left / step) - 1, math.ceil(right / step) + 1):
            x = (level.width + level.pipe_width / 2) % step + count * step
            shapes.append(Line(Ink.GROUND, [(x, 0), (x, -level.height)]))
        ticks = []
        first = max(math.floor((left - level.width - level.pipe_width) / level.spacing) + 1, 0)
        last = min(math.floor((right - level.width) / level.spacing), len(self._gap_tops) - 1)
        for pipe in range(first, last + 1):
            start = level.width + pipe * level.spacing
            end, top = start + level.pipe_width, level.height - float(self._gap_tops[pipe])
            shapes.append(Box(Ink.OBSTACLE, start, top, end, 4 * level.height))
            shapes.append(Box(Ink.OBSTACLE, start, 0, end, top - level.gap))
            ticks.append(Tick((start + end) / 2, str(pipe + 1)))
        return Scene(shapes, ticks)

    def draw_individual(self, time: float) -> list[Shape]:
        x, y, alive = self._get_pose(0, self.count_steps(time))
        if not alive:
            return [
                Polygon(Ink.MUTED, _translate_points(_BIRD_OUTLINE, x, max(y, _RESTING_HEIGHT)))
            ]
        wing = (-8, 0), (-16, -30 if self._is_rising(0, self.count_steps(time)) else 32), (6, 0)
        return [Polygon(Ink.STAR, _translate_points(part, x, y)) for part in (_BIRD_OUTLINE, wing)]

    def draw_population(self, time: float) -> list[Shape]:
        """Draw the other birds. All have the same x, so each group is delayed to separate them."""
        shapes: list[Shape] = []
        for group, lag in enumerate(_GROUP_LAGS):
            frame = self.count_steps(time) - round(lag / self._level.speed)
            drawn_heights: list[float] = []
            birds = range(1 + group, len(self._frames_survived), len(_GROUP_LAGS))
            for bird in sorted(birds, key=self._frames_survived.item, reverse=True):
                x, y, alive = self._get_pose(bird, frame)
                is_gone = not alive and (
                    y < 0 or frame - self._frames_survived[bird] >= _FALL_FRAMES
                )
                if is_gone or any(abs(y - other) < _MIN_SEPARATION for other in drawn_heights):
                    continue
                drawn_heights.append(y)
                tip = -12 if self._is_rising(bird, frame) else 12
                wings = (-15, tip / 2), (0, -tip / 2), (15, tip / 2)
                shapes.append(
                    Line(Ink.FLOCK if alive else Ink.FAINT, _translate_points(wings, x, y))
                )
        return shapes

    def get_position(self, time: float) -> tuple[float, float]:
        frame = min(self.count_steps(time), int(self._frames_survived[0]))
        return self._get_x(frame), self._heights.item(0, frame)

    def count_steps(self, time: float) -> int:
        """Return the nearest frame."""
        return round(time * self.rate)

    def get_caption(self, time: float) -> tuple[str, str]:
        alive = (self._frames_survived >= min(self.count_steps(time), self._last_frame)).sum()
        return self._stage, f"{alive} alive" if len(self._frames_survived) > 1 else ""

    def _get_x(self, frame: int) -> float:
        return self._level.bird_x + self._level.speed * frame

    def _get_pose(self, bird: int, frame: int) -> tuple[float, float, bool]:
        """Return (x, y, is alive). A dead bird bounces back and falls."""
        frames_survived = self._frames_survived.item(bird)
        last = min(frame, frames_survived)
        fall_frames = min(frame - last, _FALL_FRAMES) if frames_survived < self._last_frame else 0
        y = self._heights.item(bird, max(last, 0)) - 0.25 * fall_frames**2
        return self._get_x(last) - fall_frames, y, not fall_frames

    def _is_rising(self, bird: int, frame: int) -> bool:
        if not 0 < frame <= self._frames_survived[bird]:
            return False
        return bool(self._heights[bird, frame] > self._heights[bird, frame - 1])


def _format_pipes(pipe_count: float) -> str:
    return f"{pipe_count} {'pipe' if pipe_count == 1 else 'pipes'}"


def _translate_points(
    points: Iterable[tuple[float, float]], x: float, y: float
) -> list[tuple[float, float]]:
    return [(x + dx, y + dy) for dx, dy in points]
