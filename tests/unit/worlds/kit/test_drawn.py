"""Cameras, markers and errors in the replay of a world file's drawing hooks."""

from typing import NamedTuple

import numpy as np
import pytest

from tui_evo.render.rasterizer import Camera, rasterize_shapes
from tui_evo.shapes import Framing, Ink
from tui_evo.worlds.kit.drawing import DrawCallbacks
from tui_evo.worlds.kit.drawn import DrawnReplay

POSITION_HOOK = "def place(state): return state.x, state.y\n"
DRAW_HOOK = "def draw(state): return [Disc(Ink.STAR, state.x, state.y, 0.5)]\n"


class State(NamedTuple):
    x: float
    y: float


def create_replay(source, lengths=(10,)):
    """Return a replay in which individual n moves right along y = n, at 10 units per second."""
    namespace = {}
    exec(compile(f"from tui_evo.kit import *\n{source}", "rocket.py", "exec"), namespace)
    callbacks = DrawCallbacks(namespace, "rocket.py")
    return DrawnReplay(callbacks, lambda index, step: State(step, index), lengths, 10, float, str)


def rasterize_replay(replay, time, width=120, height=60):
    camera = Camera.fit(replay.get_framing(time), width, height)
    return np.asarray(
        rasterize_shapes(replay.draw_scene(time, camera.left, camera.right).shapes, camera)
    )


@pytest.mark.parametrize("size", [(200, 40), (41, 200), (64, 64), (24, 20)])
def test_fixed_camera_shows_whole_rectangle_centered(size):
    source = "CAMERA = Fixed(-3, 5, 7, 9)\ndef draw(state): return Box(Ink.STAR, *CAMERA, False)"
    dots = rasterize_replay(create_replay(source), 0, *size)
    rows, columns = dots.nonzero()
    assert abs(rows.min() + rows.max() - (size[1] - 1)) <= 1
    assert abs(columns.min() + columns.max() - (size[0] - 1)) <= 1
    assert dots[[rows.min(), rows.max()], columns.min() : columns.max()].all()
    assert dots[rows.min() : rows.max(), [columns.min(), columns.max()]].all()


def test_following_camera_centers_main_individual():
    replay = create_replay(f"CAMERA = Following(8, 4)\n{POSITION_HOOK}{DRAW_HOOK}")
    assert replay.get_framing(0.7) == Framing.from_center(7, 0, 8, 4)


def test_automatic_camera_fits_short_path_and_follows_long_path():
    short, long = create_replay(DRAW_HOOK), create_replay(DRAW_HOOK, [500])
    assert short.get_framing(0) == short.get_framing(1)
    assert rasterize_replay(short, 0).sum() == pytest.approx(
        rasterize_replay(short, 1).sum(), rel=0.1
    )
    assert (long.get_framing(30).x, long.get_framing(30).width) == (300, 12)


def test_draw_population_marks_final_positions():
    replay = create_replay(f"CAMERA = Fixed(0, 0, 20, 20)\n{POSITION_HOOK}{DRAW_HOOK}", [10, 3, 8])
    markers = {(marker.ink, marker.points[0]) for marker in replay.draw_population(0.5)}
    assert markers == {(Ink.PULL, (3, 1)), (Ink.FLOCK, (5, 2))}
    assert replay.get_caption(0.5)[1] == "2 going"


def test_camera_follows_within_bounds_below_minimum_scale():
    replay = create_replay(
        f"CAMERA, LEAST_SCALE = Fixed(0, -1, 10, 1), 5\n{POSITION_HOOK}{DRAW_HOOK}"
    )
    assert replay.resize(26, 4).get_framing(0.7) == Framing.from_center(5, 0, 10, 2)
    assert [replay.resize(8, 4).get_framing(time) for time in (0.7, 1)] == [
        Framing.from_center(x, 0, 3, 3) for x in (7, 8.5)
    ]


def test_marks_accumulate_until_replay_restarts():
    replay = create_replay(f"{DRAW_HOOK}def marks(state): return Disc(Ink.BONE, state.x, 0, 1)")
    for time, expected in (0.3, [0, 1, 2, 3]), (0.1, [0, 1]):
        shapes = replay.draw_scene(time, 0, 10).shapes
        assert [shape.x for shape in shapes if shape.ink is Ink.BONE] == expected


def test_single_step_replay_has_zero_duration():
    assert create_replay(DRAW_HOOK, [1]).seconds == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("return 1 / 0", "line 3: draw stopped at ZeroDivisionError"),
        ("raise SystemExit", "line 3: draw stopped at SystemExit"),
        ("pass", "line 2: draw must return a list of shapes, not None"),
        ("return [(1, 2)]", "(1, 2), which is not a Line"),
        ("return [Disc(Ink.STAR, float('nan'), 0, 1)]", "the number nan"),
        ("return [Disc(Ink.STAR, 0, 0, 1e300)]", "the number 1e+300"),
        ("return [Disc('red', 0, 0, 1)]", "'red' in place of an ink"),
        ("return [Disc(Ink.RED, 0, 0, 1)]", "line 3: draw asked for Ink.RED; some inks are"),
        ("return [Line(Ink.STAR, [1, 2])]", "1 in place of a point"),
        ("return [Polygon(Ink.STAR, [])]", "two or more points"),
        ("return iter(lambda: Disc(Ink.STAR, 0, 0, 1), None)", "more than 20,000 points"),
    ],
)
def test_draw_error_reports_file_and_line(line, message):
    replay = create_replay(f"def draw(state):\n    {line}")
    assert replay.world_error.startswith("rocket.py, line ")
    assert message in replay.world_error
    assert not rasterize_replay(replay, 0).any()


def test_draw_times_out_on_infinite_loop(monkeypatch):
    monkeypatch.setattr("tui_evo.worlds.kit.drawing.DRAW_TIMEOUT_SECONDS", 0.05)
    replay = create_replay("def draw(state):\n    while True: pass")
    assert "line 3: draw took more than" in replay.world_error


@pytest.mark.parametrize(
    ("shape", "coverage"),
    [
        ("Line(Ink.STAR, [(-1e11, 0), (1e11, 0)])", 1 / 60),
        ("Box(Ink.STAR, 1e11, 0, -1e11, -1e11)", 1 / 2),
        ("Polygon(Ink.STAR, [(-1e11, 0), (1e11, 0), (0, 1e11)])", 1 / 2),
        ("Disc(Ink.STAR, 0, 0, 1e11)", 1),
        ("Disc(Ink.STAR, 1e11, 0, 1)", 0),
    ],
)
def test_huge_shape_is_clipped_to_view(shape, coverage):
    replay = create_replay(f"CAMERA = Fixed(-1, -1, 1, 1)\ndef draw(state): return [{shape}]")
    assert (rasterize_replay(replay, 0) > 0).mean() == pytest.approx(
        coverage, abs=0.01 + coverage / 40
    )
