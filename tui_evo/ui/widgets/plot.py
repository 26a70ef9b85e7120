"""Line plots in a `CellGrid`, for the app and the `compare` command.

plotext draws the curves. The axis labels are drawn here, so that a plot fits in a few rows.
"""

import math
import re
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy import plotext

from tui_evo.parallel.tasks import run_in_background
from tui_evo.render.cells import DOT_COLUMNS, CellGrid, draw_axis_labels, draw_border_labels
from tui_evo.shapes import Ink, get_series_ink
lazy from tui_evo.experiments.comparison import ArmResult, Comparison

_STYLED_SPAN = re.compile(r"((?:\x1b\[[\d;]*m)*)([^\x1b]*)")
_COLOR_CODE = re.compile(r"38;5;(\d+)")
_INK_COLOR_OFFSET = 100  # an ink passes through plotext as the color index ink + this
_MAX_MAGNITUDE = 1e300  # beyond this, the range of two values could overflow
_MIN_TICK_GAP = 5  # columns between the labels of the x axis
_MAX_CURVE_COUNT = 12
_SOLVED_POINT_COUNT = 200


class Curve(NamedTuple):
    """A series of points to plot; `x` and `y` have shape (n,)."""

    ink: Ink
    x: ArrayLike  # increasing
    y: ArrayLike
    dotted: bool = False
    name: str = ""  # drawn on the curve and at its end


class XAxis(NamedTuple):
    """Maps x in [`low`, `high`] to `width` columns that begin at column `start`."""

    low: float
    high: float
    start: int
    width: int

    def get_column(self, x: float) -> int:
        """Return the column of `x`."""
        return self.start + round((x - self.low) / (self.high - self.low) * (self.width - 1))


class YScale(NamedTuple):
    """Maps y to rows, such that round values fall on the centers of evenly spaced rows."""

    units_per_row: float
    bottom: int  # the center of the lowest row, in rows above zero
    row_count: int
    rows_per_tick: int

    @property
    def low(self) -> float:
        """The value at the bottom edge."""
        return (self.bottom - 0.5) * self.units_per_row

    @property
    def high(self) -> float:
        """The value at the top edge."""
        return self.low + self.row_count * self.units_per_row

    def get_row(self, value: float) -> int:
        """Return the row of `value`, counted from the top and clamped to the plot."""
        return min(max(int((self.high - value) / self.units_per_row), 0), self.row_count - 1)

    def get_tick_labels(self) -> dict[int, str]:
        """Return the label of each row that has a tick."""
        levels = enumerate(reversed(range(self.bottom, self.bottom + self.row_count)))
        return {
            row: f"{level * self.units_per_row:z,g}"
            for row, level in levels
            if level % self.rows_per_tick == 0
        }


def _choose_y_scale(low: float, high: float, row_count: int) -> YScale:
    """Return the tightest scale that covers [`low`, `high`], preferring three ticks or more.

    The range must include zero.
    """
    power = 10.0 ** math.floor(math.log10((high - low) / row_count))
    min_rows_per_tick = 1 if row_count < 7 else 2
    scales = (
        YScale(step / rows_per_tick, round(low * rows_per_tick / step), row_count, rows_per_tick)
        for step in (multiplier * power for multiplier in (1, 2, 5, 10, 20, 50, 100))
        for rows_per_tick in range(
            min_rows_per_tick, max((row_count - 1) // 2, min_rows_per_tick) + 1
        )
    )
    covering = (scale for scale in scales if scale.high >= high)
    return min(covering, key=lambda scale: (len(scale.get_tick_labels()) < 3, scale.units_per_row))


async def load_plotext() -> None:
    """Import plotext in a thread, since the import takes as long as several frames."""
    await run_in_background(lambda: import_module("plotext"))


def _drop_non_finite(curve: Curve) -> Curve:
    """Return `curve` without NaN, infinite or huge values, on which plotext aborts the process."""
    x, y = np.asarray(curve.x, float), np.asarray(curve.y, float)
    is_finite = abs(y) < _MAX_MAGNITUDE
    return curve._replace(x=x[is_finite], y=y[is_finite])


def _draw_curve_names(cells: CellGrid, curves: Sequence[Curve], axis: XAxis, scale: YScale) -> None:
    """Write each name on its curve, at staggered columns, and at its end, for use without color."""
    free_rows = set(range(scale.row_count))
    for index, curve in enumerate(reversed(curves)):
        x, y = np.asarray(curve.x, float), np.asarray(curve.y, float)
        for half in (0, 1):
            label_x = x[0] + (x[-1] - x[0]) * (half + (index + 1) / (len(curves) + 1)) / 2
            row = scale.get_row(float(np.interp(label_x, x, y)))
            cells.write(axis.get_column(label_x), 1 + row, curve.name, curve.ink)
        if (row := scale.get_row(y[-1])) in free_rows:
            free_rows.remove(row)
            cells.write(axis.start + axis.width + 1, 1 + row, curve.name[:3], curve.ink)


def plot_curves(cells: CellGrid, curves: Sequence[Curve], x_low: float, x_high: float) -> XAxis:
    """Plot `curves` inside the border of `cells`, later ones on top, and label both axes.

    The x axis covers `x_low` to `x_high`, and is returned. The y axis always includes zero.
    """
    row_count = cells.height - 2
    curves = [curve for curve in map(_drop_non_finite, curves) if np.size(curve.x)]
    values = np.concatenate([[0.0, 0.01], *(np.asarray(curve.y) for curve in curves)])
    scale = _choose_y_scale(values.min(), values.max(), row_count)
    low, high, labels = scale.low, scale.high, scale.get_tick_labels()
    named = [curve for curve in curves if curve.name]
    names_width = 3 if named else 0
    margin = max(map(len, labels.values())) + 3
    axis = XAxis(x_low, max(x_high, x_low + 1), margin, cells.width - margin - 2 - names_width)

    for row, line in enumerate(_render_with_plotext(curves, axis, low, high, row_count)):
        column = margin
        for escapes, text in _STYLED_SPAN.findall(line):
            ink = int(match[1]) - _INK_COLOR_OFFSET if (match := _COLOR_CODE.search(escapes)) else 0
            cells.write(column, 1 + row, text.replace("⠀", " "), max(ink, 0))
            column += len(text)
    for row, label in labels.items():
        cells.write(margin - 1 - len(label), 1 + row, label, Ink.MUTED)
    _draw_curve_names(cells, named, axis, scale)
    max_tick_count = axis.width // (len(f"{axis.high:,.0f}") + _MIN_TICK_GAP)
    spacing = max(round(_choose_tick_step(axis.high - axis.low, max(max_tick_count, 2))), 1)
    ticks = range(math.ceil(axis.low / spacing) * spacing, int(axis.high) + 1, spacing)
    draw_axis_labels(
        cells, [(axis.get_column(tick), f"{tick:,}") for tick in ticks], cells.width - 1
    )
    return axis


def _render_with_plotext(
    curves: Sequence[Curve], axis: XAxis, low: float, high: float, row_count: int
) -> list[str]:
    """Return the lines of the plot area, in which ANSI color codes encode the inks."""
    plotext.terminal.limit(False, False)
    figure = plotext.figure.clear().theme("colorless").plot_size(axis.width, row_count).axes(False)
    figure.ruler("x").lim(axis.low, axis.high).frequency(0).alignment(lim="edge")
    figure.ruler("y").lim(low, high).frequency(0).alignment(lim="edge")
    for ink, curve_x, curve_y, dotted, _ in curves:
        x, y = np.asarray(curve_x, float), np.asarray(curve_y, float)
        dot_count = (x[-1] - x[0]) / (axis.high - axis.low) * axis.width * DOT_COLUMNS
        # plotext's time grows with the point count, so resample to one point per column.
        resampled_x = np.linspace(x[0], x[-1], int(dot_count / 2) + 2)
        resampled_y = np.interp(resampled_x, x, y)
        marker = plotext.marker("braille", plotext.pixel(_INK_COLOR_OFFSET + ink))
        signal = figure.signal(resampled_x.tolist(), resampled_y.tolist(), marker=marker)
        figure.draw(signal.lines(not dotted))
    return str(figure.build().string()).splitlines()


def _choose_tick_step(span: float, max_intervals: int) -> float:
    """Return the smallest 1, 2 or 5 × 10ⁿ that splits `span` into `max_intervals` or fewer."""
    power = 10.0 ** math.floor(math.log10(span / max_intervals))
    return next(
        multiplier * power
        for multiplier in (1, 2, 5, 10)
        if multiplier * power * max_intervals >= span * 0.999
    )


def draw_comparison(cells: CellGrid, comparison: Comparison, selected_index: int) -> None:
    """Plot into `cells` the arms that have results on the selected arm's score scale."""
    arms, scale = comparison.arms, comparison.arms[selected_index].arm.scale
    indices = [index for index, arm in enumerate(arms) if arm.results and arm.arm.scale == scale]
    draw = _draw_solved_percentages if comparison.until_solved else _draw_medians
    draw(cells, arms, indices, selected_index)


def _draw_medians(
    cells: CellGrid, arms: Sequence[ArmResult], indices: list[int], selected_index: int
) -> None:
    """Plot the median best fitness of the arms at `indices`, and the selected arm's quartiles."""
    selected, ink = arms[selected_index], get_series_ink(selected_index)
    unit = selected.arm.world.unit
    title = [("Median best so far", Ink.TITLE), (f" · {unit} by trials", Ink.MUTED)]
    draw_border_labels(cells, 0, title, [(f"┄ middle half of {selected_index + 1}", ink)])
    if not indices:
        return
    curves = []
    if selected_index in indices:
        curves = [Curve(ink, selected.checkpoints, y, dotted=True) for y in selected.quartiles[::2]]
    for index in sorted(indices, key=lambda i: -abs(i - selected_index))[-_MAX_CURVE_COUNT:]:
        arm = arms[index]
        curves.append(
            Curve(get_series_ink(index), arm.checkpoints, arm.quartiles[1], name=str(index + 1))
        )
    plot_curves(cells, curves, 0, selected.arm.trials)


def _draw_solved_percentages(
    cells: CellGrid, arms: Sequence[ArmResult], indices: list[int], selected_index: int
) -> None:
    """Plot the percentage of solved seeds of the arms at `indices`, the selected arm on top."""
    draw_border_labels(cells, 0, [("Seeds solved", Ink.TITLE), (" · % by trials", Ink.MUTED)], [])
    if not indices:
        return
    max_trials = int(max(arms[index].scores.max() for index in indices))
    totals = np.linspace(0, max_trials, _SOLVED_POINT_COUNT)
    curves = []
    for index in sorted(indices, key=lambda i: i == selected_index):
        solved = np.sort([trials for trials in arms[index].solved if trials])
        percentages = 100 * solved.searchsorted(totals, "right") / len(arms[index].solved)
        curves.append(Curve(get_series_ink(index), totals, percentages, name=str(index + 1)))
    plot_curves(cells, curves, 0, max_trials)
