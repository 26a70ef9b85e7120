"""The walker's physics, against the float64 reference."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support import walker_reference as reference
from tests.support.bodies import ANIMALS, get_mass_positions
from tests.support.runs import create_genomes
from tui_evo import Walker

DOG = ANIMALS[0]


def test_distance_matches_reference_for_small_weights():
    genomes = create_genomes(Walker(), 8, 0.3)
    expected = [
        reference.compute_distance(reference.simulate_episode(genome)) for genome in genomes
    ]
    assert Walker().evaluate(genomes) == pytest.approx(expected, abs=0.05)


def test_early_positions_match_reference_for_large_weights():
    for genome in create_genomes(Walker(), 6, 2.0):
        replay = Walker().replay(genome[None])
        expected = reference.simulate_episode(genome, steps=30)[-1]
        assert np.allclose(get_mass_positions(replay, 30 / 120), expected, atol=0.005)


@pytest.mark.parametrize("terrain", reference.TERRAINS)
@pytest.mark.parametrize("body", ["box", "biped"])
def test_positions_match_reference_on_each_terrain(terrain, body):
    physics = {"terrain": terrain, "gravity": 7, "friction": 0.5}
    world = Walker(body=body, **physics)
    for genome in create_genomes(world, 2, 0.5):
        expected = reference.simulate_episode(genome, world.body.to_json(), 40, **physics)[-1]
        assert np.allclose(
            get_mass_positions(world.replay(genome[None]), 40 / 120), expected, atol=0.01
        )


def test_friction_stops_sliding_only_above_grade():
    def get_center_xs(friction):
        replay = Walker(terrain="slope", friction=friction).replay(np.zeros((1, 158)))
        return [np.mean(get_mass_positions(replay, time), axis=0)[0] for time in (4, 5, 6)]

    assert np.ptp(get_center_xs(0.2)) < 0.01
    angle = np.arctan(0.15)
    acceleration = 9.8 * (np.sin(angle) - 0.1 * np.cos(angle)) * np.cos(angle)
    assert np.diff(get_center_xs(0.1), 2) == pytest.approx(-acceleration, rel=0.02)


@pytest.mark.parametrize("stiffness", [800, 2000])  # at 2000, the area stiffness is capped
def test_solid_body_matches_reference_and_differs_from_non_solid(stiffness):
    world = Walker(body=replace(DOG, stiffness=stiffness))
    body = world.body.to_json()
    for genome in create_genomes(world, 2, 2.0):
        masses = get_mass_positions(world.replay(genome[None]), 20 / 120)
        assert np.allclose(masses, reference.simulate_episode(genome, body, 20)[-1], atol=0.005)
        non_solid = reference.simulate_episode(genome, body | {"solid": False}, 20)[-1]
        assert not np.allclose(masses, non_solid, atol=0.02)
