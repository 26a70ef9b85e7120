"""The shake test and the choice of stiffness."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.support.bodies import ANIMALS
from tui_evo import Walker
from tui_evo.bodies.drawing import Drawing
from tui_evo.bodies.rigidity import (
    MIN_STANDING_HEIGHT_RATIO,
    RigidityDefects,
)
from tui_evo.errors import SettingError
from tui_evo.worlds.walker.stability import measure_height_ratio

DOG = ANIMALS[0]


def test_shake_test_finds_inverted_triangles_unless_solid():
    soft = replace(DOG, solid=False, stiffness=200)
    assert Walker(body=soft).run_shake_test().weak_spots.inverted_triangles
    solid = Drawing(soft).toggle_solid().body
    assert solid == DOG
    assert Walker(body=solid).run_shake_test().weak_spots == RigidityDefects()


def test_find_stiffness_increases_only_if_body_collapses():
    world, giraffe, caterpillar = Walker(terrain="slope"), ANIMALS[1], ANIMALS[3]
    assert world.find_stiffness(caterpillar) == caterpillar.stiffness
    stiffened = replace(giraffe, stiffness=world.find_stiffness(giraffe))
    assert (
        measure_height_ratio(world, giraffe)
        < MIN_STANDING_HEIGHT_RATIO
        < measure_height_ratio(world, stiffened)
    )


def test_find_stiffness_decreases_until_hub_is_evolvable():
    rim = [(math.cos(angle), math.sin(angle)) for angle in np.arange(48) / 48 * math.tau]
    links = [link for mass in range(48) for link in ((mass, 48), (mass, (mass + 1) % 48))]
    wheel = replace(DOG, masses=(*rim, (0, 0)), springs=tuple(links))
    with pytest.raises(SettingError):
        Walker(body=wheel).require_evolvable()
    Walker(body=replace(wheel, stiffness=Walker().find_stiffness(wheel))).require_evolvable()
