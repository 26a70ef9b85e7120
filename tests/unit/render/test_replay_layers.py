"""Framing, layering and labeling of a replay's scene."""

import math

import numpy as np
import pytest

from tui_evo import Run, load_world
from tui_evo.render.cells import format_score_bar
from tui_evo.render.rasterizer import Camera
from tui_evo.render.scenes import get_label_position, rasterize_layers, remove_tiny_masses
from tui_evo.shapes import Box, Disc, Ink, Polygon


def test_label_position_is_one_row_above_pole_tip():
    replay = Run(load_world("poles"), population=4).step().champion.record_replay()
    camera = Camera.fit(replay.get_framing(0), 76, 76)
    points = [
        point
        for shape in replay.draw_individual(0)
        if isinstance(shape, Polygon)
        for point in shape.points
    ]
    tip_y = camera.project_point(*max(points, key=lambda point: point[1]))[1]
    label_y = camera.project_point(*get_label_position(replay, 0, camera))[1]
    assert tip_y - label_y == pytest.approx(4, abs=1)


@pytest.mark.parametrize("image_size", [(40, 12), (340, 64)])
def test_camera_keeps_constant_scale_and_whole_body_in_view(champion, image_size):
    replay, scales = champion.record_replay(), set()
    for time in np.arange(0, 6, 0.05):
        camera = Camera.fit(replay.get_framing(time), *image_size)
        scales.add(camera.scale)
        masses = [
            camera.project_point(shape.x, shape.y)
            for shape in replay.draw_individual(time)
            if isinstance(shape, Disc)
        ]
        assert (np.array(masses) >= 0).all()
        assert (np.array(masses) < image_size).all()
    assert len(scales) == 1


def test_running_score_equals_distance_traveled(champion):
    replay = champion.record_replay()
    assert replay.get_running_score(99) == replay.result
    assert replay.get_running_score(3) == pytest.approx(
        replay.get_position(3)[0] - replay.get_position(0)[0], abs=1e-3
    )


@pytest.mark.parametrize(
    ("score", "ghost_score", "expected"),
    [(4, 2, "━━○━●┄┄┄┄"), (0, 0, "●┄┄┄┄┄┄┄┄"), (4, -8, "○┄┄┄━━●┄┄"), (math.nan, 8, "●┄┄┄┄┄┄┄○")],
)
def test_score_bar_marks_both_scores(score, ghost_score, expected):
    assert (
        "".join(mark for mark, _ in format_score_bar(9, score, ghost_score, [8], Ink.STAR))
        == expected
    )


def test_remove_tiny_masses_keeps_few_or_large_masses():
    masses = [Disc(Ink.MASS, x, 0, 0.05) for x in range(20)]
    far, near = (Camera(0, 0, scale, 40, 20) for scale in (5, 50))
    assert remove_tiny_masses(masses, far) == []
    assert remove_tiny_masses(masses, near) == masses
    assert remove_tiny_masses(masses[:4], far) == masses[:4]


def test_rasterize_layers_keeps_foreground_ink_over_background():
    image = rasterize_layers(
        [Box(Ink.BONE, 0, 0, 0, 0)], [Box(Ink.STAR, 0, 0, 3, 3)], Camera(0, 0, 1, 4, 4)
    )
    assert image[:, :2].max() == Ink.BONE
    assert (image[:, 2:] == Ink.STAR).all()
