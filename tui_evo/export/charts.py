"""The data and labels of the charts of a run or an experiment, independent of file format."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tui_evo.errors import UserError
from tui_evo.evolution.settings import format_settings, get_non_default_settings
from tui_evo.evolution.state import RunState
from tui_evo.experiments.comparison import ArmResult, Comparison

Values = Sequence[float]


class Curve(NamedTuple):
    """A named series of points."""

    name: str
    x: Values
    y: Values
    band: tuple[Values, Values] | None = None  # lower and upper bounds of a shaded area
    stepped: bool = False  # each value holds until the next


class Plot(NamedTuple):
    """Curves that share a pair of axes."""

    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    y_limits: tuple[float, float] | None = None  # None fits the curves


class Chart(NamedTuple):
    """Plots stacked vertically above a caption."""

    plots: Sequence[Plot]
    caption: str


def create_run_chart(state: RunState, name: str) -> Chart:
    """Return the scores of a run by generation. Raises `UserError` before generation 1."""
    if not state.history.all_points:
        raise UserError("there is nothing to chart before generation 1")
    world = state.world
    generations, *scores = zip(*state.history.all_points, strict=True)
    best_so_far, best, median = (
        [world.to_display_score(score) for score in series] for series in scores
    )
    curves = [
        Curve("best so far", generations, best_so_far, stepped=True),
        Curve("best of the generation", generations, best, stepped=True),
        Curve("median of the generation", generations, median),
    ]
    title = f"{name}: {world.score_scale}" if name else world.score_scale
    caption = f"{state.generation:,} generations, {state.trials:,} trials. "
    changed = format_settings(get_non_default_settings(world, state.settings))
    caption += f"Settings at the end: {changed}" if changed else "Default settings at the end."
    return Chart([Plot(title, "Generation", f"Score ({world.unit})", curves)], caption)


def create_comparison_chart(results: Comparison) -> Chart:
    """Return a plot for each score scale of `results`, omitting arms with no finished run."""
    started = Comparison([result for result in results.arms if result.results])
    create_plot = _create_solved_plot if started.until_solved else _create_median_plot
    counts = [len(result.results) for result in results.arms]
    if min(counts) == max(counts):
        caption = f"Seeds in each arm: {counts[0]:,}."
    else:
        caption = f"Seeds in each arm: {min(counts):,} to {max(counts):,}."
    if shared := format_settings(_get_shared_settings(started.arms)):
        caption += f" All arms: {shared}"
    return Chart(
        [create_plot(scale, arms) for scale, arms in started.arms_by_scale.items()], caption
    )


def _get_shared_settings(arms: Sequence[ArmResult]) -> dict[str, str]:
    """Return the non-default settings that have the same value in all `arms`."""
    first, *others = (
        get_non_default_settings(result.arm.world, result.arm.settings) for result in arms
    )
    return {
        name: value
        for name, value in first.items()
        if all(other.get(name) == value for other in others)
    }


def _create_median_plot(scale: str, arms: Sequence[ArmResult]) -> Plot:
    """Plot the median best score of each arm by trials, with its interquartile range."""
    curves = []
    for result in arms:
        low, median, high = result.quartiles.tolist()
        curves.append(Curve(result.label, result.checkpoints, median, (low, high)))
    return Plot(scale, "Trials", f"Median best so far ({arms[0].unit})", curves)


def _create_solved_plot(scale: str, arms: Sequence[ArmResult]) -> Plot:
    """Plot the percentage of each arm's seeds that have found a solution, by trials."""
    max_trials = int(max(result.scores.max() for result in arms))
    curves = []
    for result in arms:
        solved = sorted(trials for trials in result.solved if trials)
        totals = sorted({0, *solved, min(max_trials, result.arm.trials)})
        percent = 100 * np.searchsorted(solved, totals, "right") / len(result.solved)
        curves.append(Curve(result.label, totals, percent.tolist(), stepped=True))
    return Plot(scale, "Trials", "Seeds solved (%)", curves, y_limits=(-2, 102))
