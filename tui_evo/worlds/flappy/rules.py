"""Flappy Bird's levels, state rows and scoring. Units are pixels and frames, with y down.

`results` is the final state of each episode, of shape (genomes, courses, rows).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, ScoreArray
from tui_evo.worlds.objective import Measure, ObjectiveChoice

FRAMES_PER_SECOND = 60
PIPE_COUNT = 25  # per course

# State rows. Each holds one value per SIMD lane.
SURVIVED, TIE_BREAK, FLAPS, OFFSET_SUM = range(4)  # OFFSET_SUM: OFFSET summed over frames
# CLEARANCE_SUM is the distance to the nearer pipe, summed over FRAMES_IN_GAP.
CLEARANCE_SUM, FRAMES_IN_GAP = range(4, 6)
# OFFSET is the bird's y minus GAP_MIDDLE.
HEIGHT, SPEED, GAP_MIDDLE, OFFSET, MIN_CLEARANCE, ALIVE = range(6, 12)
FLAP, GLIDE, FIRST_OBSERVATION = range(12, 15)  # the network's rows start with its actions
ROW_COUNT = FIRST_OBSERVATION + 4


class Level(NamedTuple):
    """The geometry and physics of one variant of the game."""

    width: float
    height: float
    bird_x: float
    half_width: float
    half_height: float
    flap_retention: float  # a flap sets v to v · flap_retention + flap
    flap: float
    gravity: float  # each frame sets v to (v + gravity) · drag
    drag: float
    ceiling: float  # with floor, the range of the bird's center
    floor: float
    pipe_width: float
    gap: float
    spacing: float
    speed: float
    highest_top: float  # of a gap
    lowest_bottom: float

    def count_frames(self, pipe_count: int) -> int:
        """Return the frames survived by a bird that passes `pipe_count` pipes and hits the next."""
        distance = self.width + pipe_count * self.spacing - self.bird_x - self.half_width
        return math.floor(distance / self.speed)

    def count_pipes_passed(self, frames: int) -> int:
        """Return the number of pipes behind the bird after `frames` frames."""
        distance = (
            frames * self.speed + self.bird_x - self.half_width - self.width - self.pipe_width
        )
        return max(math.floor(distance / self.spacing) + 1, 0)


LEVELS = {
    "arcade": Level(
        width=500.0,
        height=512.0,
        bird_x=100.0,
        half_width=20.0,
        half_height=15.0,
        flap_retention=0.0,
        flap=-6.0,
        gravity=0.3,
        drag=1.0,
        ceiling=15.0,
        floor=497.0,
        pipe_width=50.0,
        gap=120.0,
        spacing=270.0,
        speed=3.0,
        highest_top=50.0,
        lowest_bottom=462.0,
    ),
    "classic": Level(
        width=800.0,
        height=600.0,
        bird_x=64.0,
        half_width=0.0,
        half_height=0.0,
        flap_retention=1.0,
        flap=-12.0,
        gravity=0.8,
        drag=0.9,
        ceiling=10.0,
        floor=580.0,
        pipe_width=30.0,
        gap=200.0,
        spacing=300.0,
        speed=3.0,
        highest_top=50.0,
        lowest_bottom=500.0,
    ),
}


OBJECTIVE = ObjectiveChoice.create(
    {"pipes": "fly far"},
    {
        "pipes": Measure("pipes", "how many it passes in the average course, out of 25"),
        "flaps": Measure("flaps", "how many it makes in the average course"),
        "room": Measure("pixels", "its mean distance from the nearer pipe while inside a gap"),
    },
)
SAMPLED_ROWS = {"frames": SURVIVED, "flaps": FLAPS, "room": CLEARANCE_SUM, "inside": FRAMES_IN_GAP}


def compute_frames_survived(results: FloatArray) -> ScoreArray:
    """Return each genome's mean frames survived, plus the tie-break of its worst course.

    The tie-break is worth less than one frame of one course.
    """
    frames = results[:, :, SURVIVED].sum(axis=1, dtype=float)
    return np.asarray((frames + results[:, :, TIE_BREAK].min(axis=1)) / results.shape[1])


def convert_frames_to_pipes(frames: Any, level: Level) -> Any:
    """Return the inverse of `Level.count_frames`, interpolated and clipped to [0, PIPE_COUNT]."""
    pipes = (frames - level.count_frames(0)) / (level.spacing / level.speed)
    return np.minimum(np.maximum(pipes, 0.0), PIPE_COUNT)


def compute_measure(results: FloatArray, level: Level, name: str) -> ScoreArray:
    """Return each genome's value of the formula measure `name`."""

    def sum_row(row: int) -> ScoreArray:
        return np.asarray(results[:, :, row].sum(axis=1, dtype=float))

    if name == "pipes":
        return np.asarray(convert_frames_to_pipes(compute_frames_survived(results), level))
    if name == "flaps":
        return np.asarray(sum_row(FLAPS) / results.shape[1])
    return np.asarray(sum_row(CLEARANCE_SUM) / np.maximum(sum_row(FRAMES_IN_GAP), 1))


def compute_measure_from_means(
    get_mean: Callable[[str], ScoreArray], course_count: int, level: Level, name: str
) -> ScoreArray:
    """Return the measure `name` from means over `course_count` courses of the `SAMPLED_ROWS`."""
    if name == "pipes":
        return np.asarray(convert_frames_to_pipes(get_mean("frames"), level))
    if name == "flaps":
        return get_mean("flaps")
    return np.asarray(get_mean("room") / np.maximum(get_mean("inside"), 1 / course_count))
