"""Saves a `Chart` as SVG, PNG or CSV, chosen by the file's suffix.

Images are drawn by matplotlib, which is imported on first use, on a white background.
"""

import io
import math
import os
import textwrap
import warnings
from collections.abc import Iterator
from threading import Lock
from typing import Any

lazy from matplotlib import style
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator

from tui_evo.errors import SettingError, escape_unprintable
from tui_evo.export.charts import Chart, Plot
from tui_evo.files.paths import PathLike, is_stream
from tui_evo.files.reading import FileFormat, create_prefix_matcher
from tui_evo.files.writing import format_csv, open_atomic
from tui_evo.render.colors import get_color
from tui_evo.shapes import Ink, get_series_ink

MAX_PLOTS = 8  # per image
_CREATOR = "A chart by tui-evo"  # metadata that identifies an image as replaceable
_CSV_COLUMNS = "plot", "curve", "x_label", "x", "y_label", "y", "low", "high"

CHART_FORMATS = {
    ".svg": FileFormat("a chart", create_prefix_matcher(rb"(?s)<\?xml.*" + _CREATOR.encode())),
    ".png": FileFormat("a chart", create_prefix_matcher(rb"(?s)\x89PNG.*" + _CREATOR.encode())),
    ".csv": FileFormat(
        "a chart's CSV", create_prefix_matcher(",".join(_CSV_COLUMNS).encode() + rb"\r?\n")
    ),
}

_WIDTH, _PLOT_HEIGHT, _LINE_HEIGHT = 7.0, 3.8, 0.2  # inches
_TITLE_LINE_LENGTH, _LEGEND_LINE_LENGTH, _CAPTION_LINE_LENGTH = 60, 84, 100  # characters
_MAX_BANDS = 6  # more would hide each other
_LINE_STYLES = "-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1))  # distinguishable in grayscale
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",  # keeps text as text elements
    "svg.hashsalt": "tui-evo",  # makes the output deterministic
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titlelocation": "left",
    "axes.xmargin": 0,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.12,
    "grid.color": "#e4e4e4",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "savefig.dpi": 200,
}
_style_lock = Lock()  # matplotlib's style is process-wide


def _render_chart(chart: Chart, image_format: str) -> bytes:
    """Return `chart` as an "svg" or "png" file."""
    content = io.BytesIO()
    metadata = {"Creator": _CREATOR, "Date": None}
    with _style_lock, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _create_figure(chart).savefig(content, format=image_format, metadata=metadata)
    return content.getvalue()


def _create_figure(chart: Chart) -> Figure:
    """Stack each plot above its legend, with the caption at the bottom."""
    caption = _wrap_text(chart.caption, _CAPTION_LINE_LENGTH, 6)
    if any(map(_has_visible_bands, chart.plots)):
        caption = f"Shaded: the middle half of the seeds.\n{caption}"
    heights = [
        height for plot in chart.plots for height in (_PLOT_HEIGHT, _compute_legend_height(plot))
    ]
    total_height = sum(heights) + _LINE_HEIGHT * len(caption.splitlines())
    figure = Figure((_WIDTH, total_height), layout="constrained")
    grid = figure.add_gridspec(
        len(heights) + 1, height_ratios=[*heights, total_height - sum(heights)]
    )
    subfigures = [figure.add_subfigure(grid[row]) for row in range(grid.nrows)]
    for plot, plot_area, legend_area in zip(
        chart.plots, subfigures[:-1:2], subfigures[1::2], strict=True
    ):
        axes = plot_area.subplots()
        _draw_plot(axes, plot)
        legend_area.legend(
            axes.lines, _format_legend_labels(plot), loc="center", ncols=_count_legend_columns(plot)
        )
    muted = get_color(Ink.MUTED, dark=False)
    subfigures[-1].text(0.5, 0.5, caption, ha="center", va="center", size=8, color=muted)
    return figure


def _draw_plot(axes: Axes, plot: Plot) -> None:
    for index, curve in enumerate(plot.curves):
        color = get_color(get_series_ink(index), dark=False)
        axes.plot(
            curve.x,
            curve.y,
            color=color,
            linestyle=_LINE_STYLES[index % len(_LINE_STYLES)],
            drawstyle="steps-post" if curve.stepped else "default",
            marker="o" if len(curve.x) == 1 else "",
        )
        if curve.band and _has_visible_bands(plot):
            axes.fill_between(curve.x, *curve.band, color=color, alpha=0.15, linewidth=0)
    axes.set_title(_wrap_text(plot.title, _TITLE_LINE_LENGTH, 3))
    axes.set_xlabel(plot.x_label)
    axes.set_ylabel(escape_unprintable(plot.y_label))
    axes.set_xlim(0, 1.02 * max(curve.x[-1] for curve in plot.curves))
    if plot.y_limits:
        axes.set_ylim(plot.y_limits)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")


def _has_visible_bands(plot: Plot) -> bool:
    return len(plot.curves) <= _MAX_BANDS and any(curve.band for curve in plot.curves)


def _format_legend_labels(plot: Plot) -> list[str]:
    return [_wrap_text(curve.name, _LEGEND_LINE_LENGTH, 4) for curve in plot.curves]


def _count_legend_columns(plot: Plot) -> int:
    column_width = max(map(len, _format_legend_labels(plot))) + 4  # including the line sample
    return max(1, min(len(plot.curves), _LEGEND_LINE_LENGTH // column_width))


def _compute_legend_height(plot: Plot) -> float:
    line_count = sum(len(name.splitlines()) for name in _format_legend_labels(plot))
    return _LINE_HEIGHT * (math.ceil(line_count / _count_legend_columns(plot)) + 0.5)


def _wrap_text(text: str, line_length: int, max_lines: int) -> str:
    return textwrap.fill(
        escape_unprintable(text), line_length, max_lines=max_lines, placeholder=" …"
    )


def resolve_chart_suffix(path: PathLike, plot_count: int = 1) -> str:
    """Return the key of `CHART_FORMATS` for `path`; ".csv" for a stream with no known suffix.

    Raises `SettingError` for any other suffix, or an image with `plot_count` over `MAX_PLOTS`.
    """
    name = os.fspath(path)
    suffix = next((known for known in CHART_FORMATS if name.lower().endswith(known)), None)
    if suffix is None and not is_stream(path):
        raise SettingError(f"a chart needs a name that ends in .svg, .png or .csv, not {name}")
    if suffix in (".svg", ".png") and plot_count > MAX_PLOTS:
        raise SettingError(
            f"a picture holds up to {MAX_PLOTS} worlds or objectives, not {plot_count:,}; "
            "a .csv holds them all"
        )
    return suffix or ".csv"


def save_chart(chart: Chart, path: PathLike) -> None:
    """Write `chart` to `path` atomically. Raises as `resolve_chart_suffix` does."""
    suffix = resolve_chart_suffix(path, len(chart.plots))
    if suffix == ".csv":
        content = format_csv([_CSV_COLUMNS, *_iter_csv_rows(chart)]).encode()
    else:
        content = _render_chart(chart, suffix.removeprefix("."))
    with open_atomic(path) as file:
        file.write(content)


def _iter_csv_rows(chart: Chart) -> Iterator[list[object]]:
    for plot in chart.plots:
        for curve in plot.curves:
            title, name, y_label = map(escape_unprintable, (plot.title, curve.name, plot.y_label))
            for x, *values in zip(curve.x, curve.y, *(curve.band or ()), strict=True):
                y, *edges = (value if math.isfinite(value) else None for value in values)
                yield [title, name, plot.x_label, x, y_label, y, *(edges or (None, None))]
