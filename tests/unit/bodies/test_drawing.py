"""Editing operations on a body."""

from tui_evo.bodies.body import Body
from tui_evo.bodies.drawing import Drawing


def test_reflection_shares_axis_masses_and_erase_renumbers_links():
    mirrored = Drawing(Body(((0, 0), (1, 0), (1, 1)), ((0, 1), (1, 2)), ((0, 2),))).add_reflection(
        1
    )
    assert mirrored.body == Body(
        ((0, 0), (1, 0), (1, 1), (2, 0)), ((0, 1), (1, 2), (3, 1)), ((0, 2), (3, 2))
    )
    assert mirrored.erase_at(0).body == Body(((1, 0), (1, 1), (2, 0)), ((0, 1), (2, 0)), ((2, 1),))
    assert mirrored._replace(selected_mass=2).erase_at(0).body.bones == ((3, 2),)
