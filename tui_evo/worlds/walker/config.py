"""A body, a terrain and physical constants, converted to the kernels' inputs.

This module does not import numba, because a body is displayed before anything is compiled.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.bodies.body import Body
from tui_evo.worlds.walker.observations import CORE_SENSORS, Sensor
from tui_evo.worlds.walker.terrain import TERRAINS, Terrain, compute_height
from tui_evo.worlds.walker.topology import (
    ACTION_TENSION,
    AREA_STIFFNESS,
    COUPLING,
    DISTANCE,
    DT,
    FRICTION_COEFFICIENT,
    GRADE,
    GRAVITY_STEP,
    GROUND,
    INITIAL_STATE,
    INVERSE_AREA,
    INVERSE_LENGTH,
    LINK_PARAMETERS,
    LINK_STRIDE,
    MASS_ROWS,
    MAX_TENSION,
    METRIC_ROWS,
    PEAK_TENSION,
    STRAIN_TENSION,
    TENSION_LIMIT,
    TRIANGLE_PARAMETERS,
    TRIANGLE_STRIDE,
    UPRIGHT_WEIGHTS,
    WAVE_TABLE_SIZE,
    WAVES,
    Topology,
    X,
    Y,
)

Points = NDArray[np.float64]  # (masses, 2)

STEPS_PER_SECOND = 120
SETTLING_SECONDS, TRIAL_SECONDS = 1, 6
CLOCK_HERTZ = 1.5
GRAVITY, FRICTION = 9.8, 0.9
CONTACT_DISTANCE = 0.002  # the largest gap that counts as contact on terrain

MIN_AREA_RATIO = 0.75  # of its drawn area; a solid body's triangle resists below this
AREA_STIFFNESS_RATIO = 4.0  # a triangle's stiffness over the body's
MAX_AREA_STIFFNESS = 20_000.0  # summed over the triangles at one mass; keeps the step stable
DISTANCE_ONLY, WITH_DESCRIPTORS, ALL_METRICS = range(3)  # metric levels; each metric costs time
DAMPING = 4.0
ACTUATION_RANGE = 0.25  # the relative change in rest length for an action of 1
DIVERGENCE_STRETCH = 2.0  # in lengths of the longest link; a larger stretch means divergence


def write_parameters(
    parameter_rows: FloatArray,
    shapes: NDArray[np.float64],
    topology: IndexArray,
    constants: FloatArray,
    ends: IndexArray,
    corners: IndexArray,
    coefficients: tuple[float, float, float, float],
    rate: int,
) -> None:
    """Compute the parameter vector of each shape. `simulation` also compiles this function.

    Args:
        parameter_rows: The zeroed output, of shape (n, parameter count).
        shapes: Mass positions of shape (n, masses, 2), which are moved onto the ground in place.
        topology: `Topology.table`. `constants`, `ends` and `corners` are its other arrays.
        coefficients: Gravity, friction, link stiffness and area stiffness.
        rate: Steps per second.
    """
    gravity, friction, stiffness, area_stiffness = coefficients
    coupling, squared_rate = math.sqrt(DAMPING / rate), rate * rate
    for index in range(len(parameter_rows)):
        parameters, points = parameter_rows[index], shapes[index]
        parameters[DT], parameters[COUPLING] = 1 / rate, coupling
        parameters[GRAVITY_STEP] = gravity / squared_rate
        parameters[FRICTION_COEFFICIENT] = friction
        _write_initial_state(parameters, points, topology, constants)
        _write_upright_weights(parameters[topology[UPRIGHT_WEIGHTS] :], points)
        for link in range(len(ends)):
            a = points[ends[link, 0]]
            b = points[ends[link, 1]]
            offset = topology[LINK_PARAMETERS] + LINK_STRIDE * link
            dx, dy = b[X] - a[X], b[Y] - a[Y]
            rest_length = np.sqrt(dx * dx + dy * dy)
            tension = rest_length * stiffness / (squared_rate * coupling)
            parameters[offset + INVERSE_LENGTH] = 1 / rest_length
            parameters[offset + STRAIN_TENSION] = tension
            parameters[offset + ACTION_TENSION] = -ACTUATION_RANGE * tension
            parameters[MAX_TENSION] = max(DIVERGENCE_STRETCH * tension, parameters[MAX_TENSION])
        for triangle in range(len(corners)):
            a, b = points[corners[triangle, 0]], points[corners[triangle, 1]]
            c = points[corners[triangle, 2]]
            offset = topology[TRIANGLE_PARAMETERS] + TRIANGLE_STRIDE * triangle
            ux, uy, vx, vy = b[X] - a[X], b[Y] - a[Y], c[X] - a[X], c[Y] - a[Y]
            area = ux * vy - uy * vx
            squared_side_sum = 2 * (ux * (ux - vx) + uy * (uy - vy) + vx * vx + vy * vy)
            parameters[offset + INVERSE_AREA] = area / (area * area + 1e-12)
            parameters[offset + AREA_STIFFNESS] = (
                area / squared_side_sum * (area_stiffness / squared_rate)
            )


def _write_initial_state(
    parameters: FloatArray, points: Points, topology: IndexArray, constants: FloatArray
) -> None:
    """Translate `points` to start at x = 0 and touch the ground, and store them."""
    left = clearance = math.inf
    for point in points:
        left = min(left, point[X])
    for mass, point in enumerate(points):
        point[X] -= left
        ground = compute_height(
            point[X], constants[GRADE], constants, WAVES, topology[WAVE_TABLE_SIZE]
        )
        parameters[INITIAL_STATE + MASS_ROWS * mass + GROUND] = ground
        clearance = min(clearance, point[Y] - ground)
    for mass, point in enumerate(points):
        point[Y] -= clearance
        parameters[INITIAL_STATE + MASS_ROWS * mass + X] = point[X]
        parameters[INITIAL_STATE + MASS_ROWS * mass + Y] = point[Y]


def _write_upright_weights(weights: FloatArray, points: Points) -> None:
    """Write the weights that regress the masses' current heights on their drawn heights."""
    total = sum_of_squares = 0.0
    for point in points:
        total += point[Y]
    mean_y = total / len(points)
    for point in points:
        sum_of_squares += (point[Y] - mean_y) * (point[Y] - mean_y)
    if sum_of_squares > 1e-9:
        for mass, point in enumerate(points):
            weights[mass] = (point[Y] - mean_y) / sum_of_squares


PARAMETER_HELPERS = compute_height, _write_initial_state, _write_upright_weights


class Perturbation(NamedTuple):
    """A deviation from the standard episode, for robust training or the generalization test."""

    substeps: int = 1  # per standard step
    gravity: float = 1.0  # a multiplier, as is friction
    friction: float = 1.0
    push: float = 0.0  # initial velocity in x
    length: int = 1  # a multiple of the standard duration


NO_PERTURBATION = Perturbation()

TRAINING_PERTURBATIONS = tuple(
    Perturbation(substeps, gravity, friction, push)
    for substeps in (3, 5)
    for gravity, friction, push in (
        (1.05, 1.1, 0.3),
        (0.95, 1.1, -0.3),
        (1.05, 0.9, -0.3),
        (0.95, 0.9, 0.3),
    )
)

TEST_PERTURBATIONS = {
    "half the time step": Perturbation(substeps=2),
    "a quarter of the step": Perturbation(substeps=4),
    "pushed forward at start": Perturbation(push=1.0),
    "pushed back at start": Perturbation(push=-1.0),
    "a third less friction": Perturbation(friction=2 / 3),
    "a third more friction": Perturbation(friction=4 / 3),
    "a fifth less gravity": Perturbation(gravity=0.8),
    "a fifth more gravity": Perturbation(gravity=1.2),
    "5× as long, per 6 s": Perturbation(length=5),
}


class SimulationConfig(NamedTuple):
    """Everything that a kernel needs to simulate a body, except the network."""

    topology: Topology
    rate: int  # steps per second
    gravity: float
    friction: float
    parameters: FloatArray  # (1 or genomes, parameter count)
    clock: FloatArray  # (steps, 2): sine and cosine

    @property
    def initial_state(self) -> FloatArray:
        """A view of the first parameter vector's initial state, of shape (masses, MASS_ROWS)."""
        end = self.topology.parameter_layout.uprights
        return self.parameters[0, INITIAL_STATE:end].reshape(-1, MASS_ROWS)

    def replace_initial_state(self, state: FloatArray) -> SimulationConfig:
        """Return a copy that starts from `state`, of shape (masses, MASS_ROWS)."""
        config = self._replace(parameters=self.parameters.copy())
        config.initial_state[:] = state
        return config

    def compute_ground_height(self, x: NDArray[np.floating]) -> NDArray[np.floating]:
        """Return the terrain's height at each `x`."""
        grade, waves = self.topology.grade, self.topology.waves
        return np.asarray(compute_height(x, grade, waves, 0, len(waves)))


def create_config(
    body: Body,
    terrain: Terrain = TERRAINS["flat"],
    gravity: float = GRAVITY,
    friction: float = FRICTION,
    rate: int = STEPS_PER_SECOND,
    sensors: Sequence[Sensor] = CORE_SENSORS,
) -> SimulationConfig:
    """Return the config of the settling phase: `body` at rest as drawn, touching the ground."""
    no_parameters, clock = np.empty((0, 0), np.float32), compute_clock_table(SETTLING_SECONDS, rate)
    config = SimulationConfig(
        Topology(body, terrain, sensors), rate, gravity, friction, no_parameters, clock
    )
    return config._replace(parameters=compute_parameters([body.masses], config, body.stiffness))


def compute_parameters(
    shapes: ArrayLike,
    config: SimulationConfig,
    stiffness: float,
    write: Callable[..., None] = write_parameters,
) -> FloatArray:
    """Return parameters of shape (n, parameter count) for `shapes` of shape (n, masses, 2).

    `write` is `write_parameters` or its compiled form.
    """
    topology, points = config.topology, np.array(shapes, float)
    parameters = np.zeros((len(points), topology.parameter_layout.end), np.float32)
    area_stiffness = min(
        AREA_STIFFNESS_RATIO * stiffness, MAX_AREA_STIFFNESS / topology.max_triangles_per_mass
    )
    coefficients = (
        float(config.gravity),
        float(config.friction),
        float(stiffness),
        float(area_stiffness),
    )
    tables = topology.table, topology.constants, topology.ends, topology.corners
    write(parameters, points, *tables, coefficients, config.rate)
    return parameters


def get_mass_states(trajectory: FloatArray, config: SimulationConfig) -> FloatArray:
    """Return a view of `trajectory`, of shape (steps, masses, MASS_ROWS)."""
    mass_rows = trajectory[:, METRIC_ROWS : config.topology.layout.links]
    return mass_rows.reshape(len(trajectory), -1, MASS_ROWS)


def has_diverged(metrics: FloatArray) -> NDArray[np.bool_]:
    """Return, for each row of `metrics`, whether a link exceeded its limit or a value is NaN."""
    return ~(metrics[:, PEAK_TENSION] <= metrics[:, TENSION_LIMIT]) | np.isnan(metrics[:, DISTANCE])


@cache
def compute_clock_table(seconds: int, rate: int) -> FloatArray:
    """Return the clock's sine and cosine at each step, of shape (seconds · rate, 2)."""
    phase = 2 * np.pi * CLOCK_HERTZ * np.arange(seconds * rate) / rate
    # Rounding removes the last bits, in which math libraries differ.
    return np.column_stack([np.sin(phase), np.cos(phase)]).round(7).astype(np.float32)
