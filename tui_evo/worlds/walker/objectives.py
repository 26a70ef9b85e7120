"""The walker's objectives and formula measures, as functions of the kernel's metric rows."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, ScoreArray
from tui_evo.bodies.body import Body
from tui_evo.worlds.objective import Measure, ObjectiveChoice
from tui_evo.worlds.walker.config import ALL_METRICS, DISTANCE_ONLY
from tui_evo.worlds.walker.topology import (
    AIRBORNE_TIME,
    DISTANCE,
    DISTANCE_PER_STROKE,
    MAX_CLEARANCE,
    ROTATION,
    STROKES,
    UPRIGHT_DISTANCE,
    UPRIGHT_TIME,
)


class Objective(NamedTuple):
    """A named objective, whose score is the metric in `row`."""

    row: int
    unit: str
    meaning: str
    rule: str  # help text that follows "Fitness is"
    is_cumulative: bool = True  # whether it grows with the episode's duration


OBJECTIVES = {
    "distance": Objective(
        DISTANCE, "widths", "go far", "how far its centre of mass moves to the right."
    ),
    "jump": Objective(
        MAX_CLEARANCE,
        "widths high",
        "clear the ground",
        "the greatest height of its lowest mass above the ground, so stretching up earns nothing.",
        is_cumulative=False,
    ),
    "efficient": Objective(
        DISTANCE_PER_STROKE,
        "widths a stroke",
        "go far on few strokes",
        "the distance divided by its strokes plus 5. A stroke is the average spring going from "
        "shortest to longest and back; the 5 keeps a single lazy tumble from winning.",
        is_cumulative=False,
    ),
    "upright": Objective(
        UPRIGHT_DISTANCE,
        "widths upright",
        "go far without tipping",
        "the distance that it covers before it first tips by 60° or sinks to half its height.",
    ),
}

MEASURES = {
    "distance": Measure("widths", "how far its centre of mass moves to the right"),
    "airborne": Measure("seconds airborne", "how long no mass touches the ground"),
    "height": Measure("widths high", "the greatest height of its lowest mass above the ground"),
    "turns": Measure("turns", "how far it rolls forward about its centre; backward is negative"),
    "effort": Measure("strokes", "how often the average spring goes from short to long and back"),
    "upright_time": Measure(
        "seconds upright", "how long it is neither tipped by 60° nor half sunk"
    ),
    "masses": Measure("masses", "how many the body has"),
    "links": Measure("links", "how many springs and bones the body has"),
}
OBJECTIVE = ObjectiveChoice.create(
    {name: entry.meaning for name, entry in OBJECTIVES.items()}, MEASURES
)

_MEASURE_ROWS = {
    "distance": DISTANCE,
    "airborne": AIRBORNE_TIME,
    "height": MAX_CLEARANCE,
    "turns": ROTATION,
    "effort": STROKES,
    "upright_time": UPRIGHT_TIME,
}


class Scorer:
    """Converts metric rows to scores, by a named objective or a formula.

    Attributes:
        metric_level: `DISTANCE_ONLY`, or `ALL_METRICS` if the score depends on any other metric.
    """

    def __init__(self, objective: str, body: Body) -> None:
        self.formula = OBJECTIVE.parse_formula(objective)
        self._objective = OBJECTIVES.get(objective)
        self._counts = {"masses": len(body.masses), "links": len(body.links)}
        if self.formula:
            self.unit = OBJECTIVE.get_unit(self.formula)
            rows = {
                _MEASURE_ROWS[name] for name in self.formula.metric_names & _MEASURE_ROWS.keys()
            }
        else:
            self.unit, rows = OBJECTIVES[objective].unit, {OBJECTIVES[objective].row}
        self.metric_level = ALL_METRICS if rows - {DISTANCE} else DISTANCE_ONLY

    def __call__(self, metrics: FloatArray) -> ScoreArray:
        """Return scores of shape (n,) for `metrics` of shape (n, at least METRIC_ROWS)."""
        if self._objective:
            return metrics[:, self._objective.row].astype(float)
        assert self.formula
        return np.asarray(self.formula(partial(self._compute_measure, metrics)))

    def normalize_duration(self, score: float, duration_factor: int) -> float | None:
        """Scale `score`, from an episode `duration_factor` times as long, to the standard duration.

        Returns None for a formula, whose dependence on duration is unknown.
        """
        if self._objective:
            return score / duration_factor if self._objective.is_cumulative else score
        return score if duration_factor == 1 else None

    def _compute_measure(self, metrics: FloatArray, name: str) -> ScoreArray:
        if name in self._counts:
            return np.full(len(metrics), float(self._counts[name]))
        values = metrics[:, _MEASURE_ROWS[name]].astype(float)
        return values / math.tau if name == "turns" else values
