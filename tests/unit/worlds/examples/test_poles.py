"""The solved criterion of pole balancing."""

import math

import pytest

from tui_evo.worlds.examples import poles
from tui_evo.worlds.kit.api import Ending


@pytest.mark.parametrize(
    ("steps_survived", "balanced_count", "expected"),
    [(100_000, 200, True), (100_000, 199, False), (99_999, 625, False)],
)
def test_solved_without_velocities_requires_long_episode_and_200_starts(
    steps_survived, balanced_count, expected
):
    def run_episodes(states=None, steps=None):
        if states is None:
            return [Ending(poles.State(survived=min(steps_survived, steps)), steps, 0)]
        assert len(set(states)) == 625
        max_state = 1.944, 1.215, math.radians(3.24), math.radians(7.74), 0, 0
        assert max(states)[:6] == pytest.approx(max_state)
        return [
            Ending(poles.State(survived=steps - (index >= balanced_count)), 0, 0)
            for index in range(625)
        ]

    class NoVelocitySettings:
        velocities = False

    assert poles.solved(run_episodes, NoVelocitySettings) is expected
