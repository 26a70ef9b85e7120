"""Line plots in a cell grid."""

import numpy as np
import pytest

from tui_evo.render.cells import create_bordered_grid
from tui_evo.shapes import get_series_ink
from tui_evo.ui.widgets.plot import Curve, plot_curves


def plot_to_lines(curves, height):
    cells = create_bordered_grid(80, height)
    plot_curves(cells, curves, 0, 100)
    return ["".join(map(chr, row)) for row in cells.codes[1:-1]]


@pytest.mark.parametrize("invalid", [np.nan, np.inf, -np.inf, 1.7e308])
def test_plot_curves_skips_non_finite_and_huge_values(invalid):
    ink = get_series_ink(0)
    curves = [Curve(ink, [0, 50, 100], [1, invalid, 9]), Curve(ink, [0, 100], [invalid, invalid])]
    assert plot_to_lines(curves, 12) == plot_to_lines([Curve(ink, [0, 100], [1, 9])], 12)


@pytest.mark.parametrize("height", [6, 8, 13, 30])
@pytest.mark.parametrize(
    ("low", "high"), [(0, 0.7), (0, 10.8), (-3, 25), (-900, 0), (-120, 83), (0, 4e5)]
)
def test_plot_curves_spaces_y_ticks_evenly(height, low, high):
    rows = plot_to_lines([Curve(get_series_ink(0), [0, 100], [low, high])], height)
    labels = ("".join(char for char in row if char in "0123456789.-") for row in rows)
    ticks = np.array([(row, float(label)) for row, label in enumerate(labels) if label])
    steps = np.diff(ticks, axis=0)
    assert len(steps) >= 2
    assert np.allclose(steps, steps[0])


def test_plot_curves_names_each_of_coincident_curves():
    curves = [
        Curve(get_series_ink(index), [0, 100], [0, 5], name=name)
        for index, name in enumerate("abcdef")
    ]
    text = "".join(plot_to_lines(curves, 8))
    assert all(name in text for name in "abcdef")
