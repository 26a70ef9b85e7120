"""Detection of inverted triangles and unconstrained masses."""

import numpy as np
import pytest

from tui_evo.bodies.body import Body
from tui_evo.bodies.rigidity import (
    find_inverted_triangles,
    find_unconstrained_masses,
)


@pytest.mark.parametrize(("height", "expected"), [(0.02, []), (0.2, [(0, 1, 2)])])
def test_find_inverted_triangles_ignores_degenerate_triangle(height, expected):
    body = Body(((0, 0), (1, 0), (0.5, height)), ((0, 1), (1, 2), (2, 0)))
    assert find_inverted_triangles(body, np.array([body.masses]) * (1, -1)) == expected


def test_find_unconstrained_masses_reports_hinged_parts():
    masses = (0, 0), (1, 0), (1, 1), (0, 1), (2, 1), (2, 2)
    square, tail = ((0, 1), (1, 2), (2, 3), (3, 0)), ((2, 4), (4, 5), (5, 2))
    assert find_unconstrained_masses(Body(masses[:4], square)) == (2, 3)
    assert find_unconstrained_masses(Body(masses, square + tail, ((0, 2),))) == (4, 5)
    assert find_unconstrained_masses(Body(masses, square + tail, ((0, 2), (1, 4)))) == ()
