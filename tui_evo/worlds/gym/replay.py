"""Replays of rendered episodes, as silhouettes: moving pixels are the individual."""

import math
import weakref
from bisect import bisect_right
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from tui_evo.errors import UserError
from tui_evo.shapes import Box, Framing, Ink, Scene, Shape
from tui_evo.worlds.gym.environments import DONE, REWARD
from tui_evo.worlds.gym.inspection import EnvironmentInfo
from tui_evo.worlds.gym.rendering import RenderingEnvironment
from tui_evo.worlds.gym.workers import WorkerEnvironmentBatch
from tui_evo.worlds.replay import StepReplay

Frames = NDArray[np.uint8]  # (frames, rows, columns, 3)

Mask = NDArray[np.bool_]  # (rows, columns), from the top left
Rectangles = NDArray[np.int16]  # (n, 4): left, bottom, right and top, in pixels

_MIN_CONTRAST = 48  # of 255, in any color channel
_OUTLINE_RADIUS = 8  # pixels; a static area with a larger inner radius is drawn as an outline
_MARGIN = 6  # pixels in view around all motion
_MIN_VIEW_FRACTION = 0.4  # of the frame's width and height
_FREQUENT_MOTION_FRACTION = 0.2  # of the frames
_MAX_RECTANGLES = 1000

_MAX_FRAMES, _MAX_FRAMES_PER_SECOND = 125, 25


class RenderedEpisode:
    """One episode, in an environment that renders. Each method may raise UserError.

    It runs in a worker process if possible, because graphics drivers crash and hang.
    """

    def __init__(self, info: EnvironmentInfo, seed: int) -> None:
        self.is_done = False
        self._environment: RenderingEnvironment | WorkerEnvironmentBatch
        if reference := info.reference:
            self._environment = WorkerEnvironmentBatch(reference, 1, render=True)
            weakref.finalize(self, self._environment.close)
        else:
            self._environment = RenderingEnvironment(info.spec)
        self._environment.reset([seed])

    def step(self, action: Any) -> float:
        """Apply `action`, update `is_done`, and return the reward."""
        row = self._environment.step(np.array([action]))[0]
        self.is_done = bool(row[DONE])
        return float(row[REWARD])

    def render(self, shape: tuple[int, ...] | None = None) -> NDArray[np.uint8]:
        """Return a small RGB frame, resized to the (rows, columns, 3) of `shape` if given."""
        frame = self._environment.render()
        if shape is None or shape == frame.shape:
            return frame
        return np.asarray(Image.fromarray(frame).resize((shape[1], shape[0])))

    def close(self) -> None:
        """Close the environment, or release its worker."""
        self._environment.close()


def render_episode(
    info: EnvironmentInfo, seed: int, actions: NDArray[Any], max_frames: int = _MAX_FRAMES
) -> tuple[list[int], Frames]:
    """Replay `actions` from `seed`, and return the rendered steps' indices and their frames.

    Steps are skipped to give about `max_frames` at most. Raises `UserError` if rendering fails.
    """
    stride = max(math.ceil(len(actions) / max_frames), info.rate // _MAX_FRAMES_PER_SECOND, 1)
    with closing(RenderedEpisode(info, seed)) as episode:
        frames = {0: episode.render()}
        for step, action in enumerate(actions, 1):
            episode.step(action)
            if step % stride == 0 or episode.is_done or step == len(actions):
                frames[step] = episode.render(frames[0].shape)
            if episode.is_done:
                break
    if all((frame == frame[0, 0]).all() for frame in frames.values()):
        raise UserError(f"gym:{info.spec.id}: render() returned only blank frames")
    return list(frames), np.array(list(frames.values()))


class SilhouetteReplay(StepReplay):
    """A replay that separates rendered frames into a moving individual and static scenery."""

    def __init__(
        self,
        steps: list[int],
        frames: Frames,
        rate: int,
        scores: list[float],
        format_score: Callable[[float], str],
    ) -> None:
        """`steps` has each frame's step. `scores[n]` is the score after n steps."""
        super().__init__(rate, steps[-1], scores.__getitem__, format_score)
        self._steps, self._scores = steps, scores
        self.result = scores[-1]
        self._background_frame = _create_background(frames[0])
        self._static_frame, scenery = _estimate_static_frame(frames, self._background_frame)
        moving = [_compare_frames(frame, self._static_frame) for frame in frames]
        self._interior = interior = _find_interior(
            scenery, np.mean(moving, axis=0) > _FREQUENT_MOTION_FRACTION
        )
        self._scenery = Scene(
            _create_boxes(
                Ink.GROUND, _split_into_rectangles(_extract_outlines(scenery & ~interior))
            )
        )
        self._silhouettes = [_split_into_rectangles(mask | interior) for mask in moving]
        self._framing = _fit_framing(np.any(moving, axis=0) | interior)

    def get_framing(self, time: float) -> Framing:
        return self._framing

    def draw_individual(self, time: float) -> list[Shape]:
        return _create_boxes(Ink.STAR, self._get_silhouette(time))

    def draw_scenery(self, time: float, left: float, right: float) -> Scene:
        return self._scenery

    def get_position(self, time: float) -> tuple[float, float]:
        if not len(rectangles := self._get_silhouette(time)):
            return super().get_position(time)
        return float(rectangles[:, ::2].mean()), float(rectangles[:, 1::2].mean())

    def count_steps(self, time: float) -> int:
        """Return the nearest step."""
        return round(time * self.rate)

    def _extract_silhouette(self, frame: NDArray[np.uint8]) -> Rectangles:
        """Return the individual in a new `frame`, where it may have left its static pixels."""
        return _split_into_rectangles(
            (_compare_frames(frame, self._static_frame) | self._interior)
            & _compare_frames(frame, self._background_frame)
        )

    def _get_silhouette(self, time: float) -> Rectangles:
        step = self.get_step(time)
        return self._silhouettes[bisect_right(self._steps, step) - 1]


def _compare_frames(frame: NDArray[np.uint8], other: NDArray[np.uint8]) -> Mask:
    """Return the pixels at which `frame` and `other` clearly differ."""
    exceeds_contrast = np.maximum(frame, other) - np.minimum(frame, other) > _MIN_CONTRAST
    return np.asarray(
        exceeds_contrast[..., 0] | exceeds_contrast[..., 1] | exceeds_contrast[..., 2]
    )


def _create_background(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return a frame filled with the most common color of `frame`."""
    colors, counts = np.unique(frame[::4, ::4].reshape(-1, 3), axis=0, return_counts=True)
    return np.tile(colors[counts.argmax()], (*frame.shape[:2], 1))


def _estimate_static_frame(
    frames: Frames, background: NDArray[np.uint8]
) -> tuple[NDArray[np.uint8], Mask]:
    """Return the frame without moving objects, and where it differs from `background`."""
    static_frame = background.copy()
    scenery = np.all([_compare_frames(frame, static_frame) for frame in frames], axis=0)
    static_frame[scenery] = np.median(frames[:: len(frames) // 9 + 1, scenery], axis=0)
    return static_frame, scenery


def _find_interior(static: Mask, frequently_moving: Mask) -> Mask:
    """Return the static pixels that belong to the individual, which never uncovers them.

    They form patches, thicker than lines and thinner than terrain, that touch `frequently_moving`.
    """
    terrain = _dilate(~_dilate(~static, _OUTLINE_RADIUS), 3 * _OUTLINE_RADIUS)
    patches = _dilate(~_dilate(~static, 1), 1) & ~terrain
    interior = _dilate(frequently_moving, 2) & patches
    while ((expanded := _dilate(interior, 1) & patches) != interior).any():
        interior = expanded
    return _dilate(interior, 1) & static


def _extract_outlines(mask: Mask) -> Mask:
    """Return `mask` with large areas reduced to outlines, so they do not hide the individual."""
    eroded = ~_dilate(~mask, _OUTLINE_RADIUS)
    return mask & ~_dilate(eroded, _OUTLINE_RADIUS - 1)


def _dilate(mask: Mask, radius: int) -> Mask:
    image = Image.fromarray(mask).convert("L")
    return np.asarray(image.filter(ImageFilter.BoxBlur(radius))) > 0


def _split_into_rectangles(mask: Mask) -> Rectangles:
    """Cover `mask` with its rows' runs, merging each with an identical run in the row below."""
    padded = np.zeros((mask.shape[0], mask.shape[1] + 2), bool)
    padded[:, 1:-1] = mask[::-1]
    rows, edges = np.nonzero(padded[:, 1:] != padded[:, :-1])
    rectangles: list[list[int]] = []
    open_rectangles: dict[tuple[int, int], list[int]] = {}
    for row, left, end in np.column_stack([rows[::2], edges[::2], edges[1::2]]).tolist():
        below = open_rectangles.get((left, end))
        if below and below[3] == row - 1:
            below[3] = row
        else:
            rectangles.append([left, row, end - 1, row])
            open_rectangles[left, end] = rectangles[-1]
    return np.array(rectangles[:: len(rectangles) // _MAX_RECTANGLES + 1], np.int16).reshape(-1, 4)


def _create_boxes(ink: Ink, rectangles: Rectangles) -> list[Shape]:
    """Return boxes that nearly reach their pixels' edges, so neighbors touch at any scale."""
    return [
        Box(ink, *bounds) for bounds in (rectangles + np.array([-0.4, -0.4, 0.4, 0.4])).tolist()
    ]


def _fit_framing(visited: Mask) -> Framing:
    x, width = _fit_interval(visited)
    y, height = _fit_interval(visited[::-1].T)
    return Framing(x, y - height / 2, y - height / 2, width, height)


def _fit_interval(visited: Mask) -> tuple[float, float]:
    """Return the center and length of a view that includes the `visited` columns."""
    columns, frame_width = np.flatnonzero(visited.any(axis=0)).tolist(), visited.shape[1]
    first, last = (columns[0], columns[-1]) if columns else (0, frame_width)
    length = min(max(last - first + 2 * _MARGIN, frame_width * _MIN_VIEW_FRACTION), frame_width)
    return min(max((first + last) / 2, length / 2), frame_width - length / 2), length
