"""The memory layout that the walker's kernels share, and the indices into its four arrays.

- `rows`: the current state of a batch. A row holds one value for each SIMD lane.
- `topology`: integers that say which masses are linked, and where everything else is stored.
- `constants`: the terrain, and the sign of each link at each of its masses.
- `parameters`: physical coefficients, and everything that depends on the masses' positions.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.bodies.body import Body
from tui_evo.worlds.walker.observations import CLOCK, CONTACT, STRAIN, ObservationLayout, Sensor
from tui_evo.worlds.walker.terrain import Terrain

ParameterPointer = Any  # in a kernel: a pointer to scalars that all lanes share, or to rows

# State rows, in order: the metrics, the masses, the links, the actions, the observations.
DISTANCE, MAX_CLEARANCE, DISTANCE_PER_STROKE, UPRIGHT_DISTANCE = range(4)
AIRBORNE_TIME, ROTATION, STROKES, ALWAYS_UPRIGHT = range(4, 8)  # seconds, radians, strokes, 1 or 0
UPRIGHT_TIME = 8  # seconds
PEAK_TENSION, TENSION_LIMIT, METRIC_ROWS = range(9, 12)  # elastic tensions, to detect divergence
# The rows of one mass. Velocities are per step, which saves every multiplication by dt.
X, Y, VX, VY, GROUND, MASS_ROWS = range(6)  # GROUND: the terrain's height under the mass
# The rows of one link. It changes its ends' velocities by TENSION · U, where U is its direction
# times COUPLING.
UX, UY, TENSION, LAST_ACTION, LINK_ROWS = range(5)

# Parameters, in order: these scalars, the masses' initial state, and a `ParameterLayout`.
# COUPLING is √(damping · dt): U enters the damping term twice, so that needs no other factor.
DT, COUPLING, GRAVITY_STEP, FRICTION_COEFFICIENT, MAX_TENSION, INITIAL_STATE = range(6)
# The parameters of one link: 1 / rest length, and the tension per unit of strain and of action.
INVERSE_LENGTH, STRAIN_TENSION, ACTION_TENSION, LINK_STRIDE = range(4)
# The parameters of one triangle: 1 / twice its signed area, and its resistance to compression.
INVERSE_AREA, AREA_STIFFNESS, TRIANGLE_STRIDE = range(3)

# The topology table, in order: counts, first rows, a `ParameterLayout`, offsets, and four lists.
MASS_COUNT, LINK_COUNT, SPRING_COUNT, TRIANGLE_COUNT, WAVE_TABLE_SIZE, HAS_TERRAIN = range(6)
LINK_ROW, ACTION_ROW, CLOCK_ROW, STRAIN_ROW, CONTACT_ROW, OBSERVATION_ROW = range(6, 12)
UPRIGHT_WEIGHTS, LINK_PARAMETERS, TRIANGLE_PARAMETERS, PARAMETER_COUNT = range(12, 16)
# The lists: the first row of each link's ends (at ENDS) and of each triangle's corners; then the
# mass-link incidences in CSR form: masses + 1 start indices, and the first row of each link.
CORNERS_OFFSET, INCIDENCE_STARTS_OFFSET, INCIDENCES_OFFSET, ENDS = range(16, 20)

# Constants: the grade, the wave table, and each incidence's sign (+1 at a link's first end).
GRADE, WAVES = range(2)


class StateLayout(NamedTuple):
    """The first row of each section of the state. The network's rows start at `actions`."""

    links: int
    actions: int
    observations: int
    end: int


class ParameterLayout(NamedTuple):
    """The offset of each section of a parameter vector."""

    uprights: int  # a weight per mass; their dot product with y is 1 as drawn, and 0 on its side
    links: int  # LINK_STRIDE values per link
    triangles: int  # TRIANGLE_STRIDE values per triangle
    end: int


class Topology:
    """The tables that all bodies with the same links share, on one terrain.

    Attributes:
        ends: The mass indices of each link, of shape (links, 2).
        corners: The mass indices of each triangle, of shape (triangles, 3); empty unless solid.
        table: The kernels' `topology` array.
        constants: The kernels' `constants` array.
    """

    def __init__(self, body: Body, terrain: Terrain, sensors: Sequence[Sensor]) -> None:
        mass_count = len(body.masses)
        self.ends: IndexArray = np.array(body.links, np.int64)  # springs come first
        triangles = body.triangles if body.solid else []
        self.corners: IndexArray = np.array(triangles, int).reshape(-1, 3)
        self.max_triangles_per_mass = np.bincount(self.corners.ravel()).max(initial=1)
        self.grade, self.waves = np.float32(terrain.grade), terrain.build_wave_table()
        self.is_flat = not (terrain.grade or terrain.waves)

        link_count = len(self.ends)
        spring_count = len(body.springs)
        triangle_count = len(self.corners)
        row_counts = METRIC_ROWS + MASS_ROWS * mass_count, LINK_ROWS * link_count, spring_count
        self.observations = ObservationLayout(sensors, range(mass_count), body.springs)
        self.layout = StateLayout(
            *accumulate([*row_counts, len(self.observations.spaces.observation_names)])
        )
        sensor_rows = [self.get_sensor_rows(sensor).start for sensor in (CLOCK, STRAIN, CONTACT)]
        first_rows = self.layout.links, self.layout.actions, *sensor_rows, self.layout.observations
        parameter_counts = (
            INITIAL_STATE + MASS_ROWS * mass_count,
            mass_count,
            LINK_STRIDE * link_count,
        )
        self.parameter_layout = ParameterLayout(
            *accumulate([*parameter_counts, TRIANGLE_STRIDE * triangle_count])
        )

        incident_links, sides = np.divmod(self.ends.ravel().argsort(kind="stable"), 2)
        offsets = np.cumsum([ENDS + self.ends.size, self.corners.size, mass_count + 1])
        counts = (
            mass_count,
            link_count,
            spring_count,
            triangle_count,
            len(self.waves),
            not self.is_flat,
        )
        self.table: IndexArray = np.concatenate(
            [
                [*counts, *first_rows, *self.parameter_layout, *offsets],
                METRIC_ROWS + MASS_ROWS * np.append(self.ends, self.corners),
                np.cumsum([0, *np.bincount(self.ends.ravel(), minlength=mass_count)]),
                self.layout.links + LINK_ROWS * incident_links,
            ]
        )
        self.constants: FloatArray = np.array([self.grade, *self.waves, *1 - 2 * sides], np.float32)

    def get_sensor_rows(self, sensor: Sensor) -> slice:
        """Return the rows of the simulation state that hold the values of `sensor`."""
        indices, first_row = self.observations.slices[sensor], self.layout.observations
        return slice(first_row + indices.start, first_row + indices.stop)
