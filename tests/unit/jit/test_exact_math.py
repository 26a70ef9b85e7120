import math

import numpy as np
import pytest

from tui_evo import kit
from tui_evo.kit import Random


def test_kit_random_covers_every_integer_and_item():
    random = Random((0, 0), 0)
    assert {random.randint(-1, 2) for _ in range(99)} == {-1, 0, 1, 2}
    assert {random.choice("abc") for _ in range(99)} == {*"abc"}


@pytest.mark.parametrize("name", ["sin", "cos", "atan", "exp"])
def test_function_matches_math_module(name):
    for x in np.random.default_rng(0).normal(0, [[1], [30], [150]], (3, 500)).ravel().tolist():
        assert getattr(kit, name)(x) == pytest.approx(getattr(math, name)(x), rel=1e-15, abs=6e-16)


def test_atan2_matches_math_module_in_every_quadrant():
    for y in (-3, -0.1, 0, 0.7, 1):
        for x in (-2, -1, 0, 0.2, 1):
            assert kit.atan2(y, x) == pytest.approx(math.atan2(y, x), abs=1e-15)


def test_ray_and_distance_to_find_nearest_wall():
    walls = kit.walls_from([(3, -3, 3, 3), (3, 3, -3, 3), (5, -9, 5, 9)])
    assert kit.ray(0, 0, 0, walls, 9) == 3 and kit.ray(0, 0, math.pi, walls, 9) == 9
    assert kit.ray(0, 0, math.pi / 4, walls, 9) == pytest.approx(math.sqrt(18))
    assert kit.distance_to(0, 2, walls) == 1 and kit.distance_to(-6, 7, walls) == 5
