"""The walker's replay."""

import numpy as np
import pytest

from tests.support.bodies import get_mass_positions
from tui_evo import Walker
from tui_evo.shapes import Ink, Line


def test_replay_displacement_equals_fitness(champion):
    replay = Walker().replay(champion.weights[None])
    start, end = (np.mean(get_mass_positions(replay, time), axis=0)[0] for time in (0, 6))
    assert end - start == pytest.approx(champion.fitness, abs=1e-5)
    assert replay.format_progress(6) == f"{champion.fitness:.2f} of {champion.fitness:.2f}"


def test_replay_draws_contact_tension_and_compression(champion):
    replay = Walker().replay(champion.weights[None])
    shapes = [
        shape for time in np.arange(0, 6, 0.1) for shape in replay.draw_scene(time, 0, 1).shapes
    ]
    assert {Ink.MASS, Ink.CONTACT, Ink.PULL, Ink.PUSH} <= {shape.ink for shape in shapes}
    assert {shape.ink for shape in shapes if isinstance(shape, Line) and shape.dotted} == {Ink.PUSH}
