"""Drawing primitives. Coordinates are in the world's units, with x to the right and y up."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Ink(IntEnum):
    """A color, named by its role. If several fall in one terminal cell, the highest is shown."""

    PAPER = 0
    FAINT = 1
    GROUND = 2
    OBSTACLE = 3
    BONE = 4
    SLACK = 5
    PUSH = 6
    PULL = 7
    FLOCK = 8
    MASS = 9
    CONTACT = 10
    STAR = 11
    MUTED = 12
    TEXT = 13
    TITLE = 14
    ACCENT = 15
    # Categorical colors, as for racers or families. A GIF's palette can hold 51 inks in all.
    SERIES_0 = 16
    SERIES_1 = 17
    SERIES_2 = 18
    SERIES_3 = 19
    SERIES_4 = 20
    SERIES_5 = 21
    SERIES_6 = 22
    SERIES_7 = 23
    SERIES_8 = 24
    SERIES_9 = 25
    SERIES_10 = 26
    SERIES_11 = 27
    SERIES_12 = 28
    SERIES_13 = 29
    SERIES_14 = 30
    SERIES_15 = 31
    SERIES_16 = 32
    SERIES_17 = 33
    SERIES_18 = 34
    SERIES_19 = 35
    SERIES_20 = 36
    SERIES_21 = 37
    SERIES_22 = 38
    SERIES_23 = 39
    SERIES_24 = 40
    SERIES_25 = 41
    SERIES_26 = 42
    SERIES_27 = 43
    SERIES_28 = 44
    SERIES_29 = 45
    SERIES_30 = 46
    SERIES_31 = 47


SERIES_INKS = tuple(ink for ink in Ink if ink >= Ink.SERIES_0)


def get_series_ink(index: int) -> Ink:
    """Return the ink for series number `index`. Low indices differ most, and the inks repeat."""
    return SERIES_INKS[index % len(SERIES_INKS)]


class Line(NamedTuple):
    """A polyline through `points`."""

    ink: Ink
    points: Sequence[tuple[float, float]]
    dotted: bool = False  # distinguishes lines on a terminal without color


class Disc(NamedTuple):
    """A filled circle centered at (x, y)."""

    ink: Ink
    x: float
    y: float
    radius: float


class Box(NamedTuple):
    """An axis-aligned rectangle."""

    ink: Ink
    left: float
    bottom: float
    right: float
    top: float
    filled: bool = True


class Polygon(NamedTuple):
    """A polygon with the vertices `points`."""

    ink: Ink
    points: Sequence[tuple[float, float]]


Shape = Line | Disc | Box | Polygon


class Mesh(NamedTuple):
    """Discs and the lines between them, as arrays, for drawing thousands at once."""

    points: NDArray[np.float32]  # shape (points, 2)
    point_inks: NDArray[np.uint8]
    radius: float
    links: NDArray[np.int64]  # shape (links, 2), indices into `points`
    link_inks: NDArray[np.uint8]


class Tick(NamedTuple):
    """A labeled mark on the ground at `x`."""

    x: float
    label: str


class Label(NamedTuple):
    """Text at the point (x, y)."""

    ink: Ink
    x: float
    y: float
    text: str
    anchor: float = 0.5  # the point's position along the text, from 0 (left) to 1 (right)


class Framing(NamedTuple):
    """The region that a camera must show."""

    x: float  # the subject's position, shown at the fraction `anchor` of the view's width
    floor: float  # the y at the view's bottom edge, unless `top` would then be out of view
    top: float  # the y that must stay in view
    width: float  # the minimum width and height to show, which determine the scale
    height: float
    headroom: float = 1.0  # a tall view may show this multiple of `height`
    anchor: float = 0.5
    is_centered: bool = False  # for a world without ground: center between `floor` and `top`

    @classmethod
    def from_center(cls, x: float, y: float, width: float, height: float) -> Framing:
        """Return a framing of at least `width` by `height`, centered at (x, y)."""
        return cls(x, y - height / 2, y + height / 2, width, height, is_centered=True)


@dataclass(frozen=True)
class Scene:
    """Everything to draw in one frame."""

    shapes: Sequence[Shape]
    ticks: Sequence[Tick] = ()
    labels: Sequence[Label] = ()  # of two that would touch, only the earlier is shown
    mesh: Mesh | None = None  # only from `Replay.draw_mesh_scene`
