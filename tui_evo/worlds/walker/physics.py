"""The passes of one physics step, on SIMD lanes: ground contact, links, triangles and metrics.

A pass takes `(parameters, rows, topology, constants)`, the arrays that `topology.py` describes.
"""

from tui_evo.jit.batches import for_each
from tui_evo.jit.decorators import FloatPointer, IntPointer, inline
from tui_evo.jit.lanes import (
    Lanes,
    Rows,
    allocate_registers,
    broadcast,
    clamp,
    fma,
    insert_barrier,
    maximum,
    minimum,
    skip_rows,
    sqrt,
    where,
)
from tui_evo.worlds.walker import terrain
from tui_evo.worlds.walker.config import CONTACT_DISTANCE, MIN_AREA_RATIO
from tui_evo.worlds.walker.topology import (
    ACTION_ROW,
    ACTION_TENSION,
    AIRBORNE_TIME,
    ALWAYS_UPRIGHT,
    AREA_STIFFNESS,
    CONTACT_ROW,
    CORNERS_OFFSET,
    COUPLING,
    DISTANCE_PER_STROKE,
    DT,
    ENDS,
    FRICTION_COEFFICIENT,
    GRADE,
    GRAVITY_STEP,
    GROUND,
    HAS_TERRAIN,
    INCIDENCE_STARTS_OFFSET,
    INCIDENCES_OFFSET,
    INITIAL_STATE,
    INVERSE_AREA,
    INVERSE_LENGTH,
    LAST_ACTION,
    LINK_COUNT,
    LINK_PARAMETERS,
    LINK_ROW,
    LINK_ROWS,
    LINK_STRIDE,
    MASS_COUNT,
    MASS_ROWS,
    MAX_CLEARANCE,
    METRIC_ROWS,
    PEAK_TENSION,
    ROTATION,
    SPRING_COUNT,
    STRAIN_ROW,
    STRAIN_TENSION,
    STROKES,
    TENSION,
    TRIANGLE_COUNT,
    TRIANGLE_PARAMETERS,
    TRIANGLE_STRIDE,
    UPRIGHT_DISTANCE,
    UPRIGHT_TIME,
    UPRIGHT_WEIGHTS,
    UX,
    UY,
    VX,
    VY,
    WAVE_TABLE_SIZE,
    WAVES,
    ParameterPointer,
    X,
    Y,
)

_compute_height = inline(terrain.compute_height)

_MIN_PROBE_DISTANCE = 0.01  # the shortest distance over which a slope is sampled
_STROKE_OFFSET = 5.0  # added to the stroke count, so that one passive tumble is not "efficient"


@inline
def get_mass_rows(rows: Rows, index: int) -> Rows:
    """Return the MASS_ROWS rows of mass `index`."""
    return skip_rows(rows, METRIC_ROWS + MASS_ROWS * index)


@inline
def apply_friction(tangent_velocity: Lanes, impulse: Lanes, friction: Lanes) -> Lanes:
    """Return `tangent_velocity` after Coulomb friction, given the normal `impulse`."""
    return clamp(
        broadcast(0.0),
        fma(impulse, -friction, tangent_velocity),
        fma(impulse, friction, tangent_velocity),
    )


@inline
def move_on_flat(mass: Rows, vx: Lanes, vy: Lanes, friction: Lanes) -> Lanes:
    """Advance `mass` by one step on flat ground. Return 1 in the lanes where it has contact."""
    free_y = mass[Y] + vy
    y = maximum(free_y, 0.0)
    impulse = y - free_y
    vx = apply_friction(vx, impulse, friction)
    mass[X], mass[Y], mass[VX], mass[VY] = mass[X] + vx, y, vx, vy + impulse
    return where(free_y <= 0.0, 1.0, 0.0)


def move_on_terrain(
    parameters: ParameterPointer, rows: Rows, topology: IntPointer, constants: FloatPointer
) -> None:
    """Advance all masses on terrain. Three short loops let the processor overlap the masses."""
    for_each(topology, topology[MASS_COUNT], probe_terrain, (rows, topology, constants))
    friction = broadcast(parameters[FRICTION_COEFFICIENT])
    for_each(topology, topology[MASS_COUNT], resolve_collision, (rows, topology, friction))
    for_each(topology, topology[MASS_COUNT], resolve_penetration, (rows, topology, constants))


@inline
def get_ground_height(x: Lanes, topology: IntPointer, constants: FloatPointer) -> Lanes:
    """Return the terrain's height at `x`."""
    ground: Lanes = _compute_height(
        x, constants[GRADE], constants, WAVES, topology[WAVE_TABLE_SIZE]
    )
    return ground


@inline
def get_probe_offset(vx: Lanes) -> Lanes:
    """Return `vx`, with a magnitude of at least `_MIN_PROBE_DISTANCE`."""
    return where(vx < 0.0, minimum(vx, -_MIN_PROBE_DISTANCE), maximum(vx, _MIN_PROBE_DISTANCE))


@inline
def probe_terrain(index: int, rows: Rows, topology: IntPointer, constants: FloatPointer) -> None:
    """Store the terrain's rise in front of mass `index`, using its contact row as scratch space."""
    mass = get_mass_rows(rows, index)
    next_height = get_ground_height(mass[X] + get_probe_offset(mass[VX]), topology, constants)
    rows[topology[CONTACT_ROW] + index] = next_height - mass[GROUND]


@inline
def resolve_collision(index: int, rows: Rows, topology: IntPointer, friction: Lanes) -> None:
    """Apply contact and friction to mass `index`, and advance it by one step.

    The surface is the secant from the ground under the mass to the ground at its next position, so
    a fast mass cannot tunnel through the face of a step.
    """
    mass, rise = get_mass_rows(rows, index), rows[topology[CONTACT_ROW] + index]
    vx, vy = mass[VX], mass[VY]
    run = get_probe_offset(vx)
    inverse_length = where(vx < 0.0, -1.0, 1.0) / sqrt(fma(run, run, rise * rise))
    cos, sin = run * inverse_length, rise * inverse_length
    tangent, normal = fma(vx, cos, vy * sin), fma(vy, cos, -vx * sin)
    impulse = maximum(fma(mass[GROUND] - mass[Y], cos, -normal), 0.0)
    tangent, normal = apply_friction(tangent, impulse, friction), normal + impulse
    vx = where(impulse > 0.0, fma(tangent, cos, -normal * sin), vx)
    vy = where(impulse > 0.0, fma(tangent, sin, normal * cos), vy)
    mass[X], mass[Y], mass[VX], mass[VY] = mass[X] + vx, mass[Y] + vy, vx, vy


@inline
def resolve_penetration(
    index: int, rows: Rows, topology: IntPointer, constants: FloatPointer
) -> None:
    """Lift mass `index` out of the ground, and write its contact observation."""
    mass = get_mass_rows(rows, index)
    ground = get_ground_height(mass[X], topology, constants)
    y = maximum(mass[Y], ground)
    mass[Y], mass[GROUND] = y, ground
    rows[topology[CONTACT_ROW] + index] = where(y - ground <= CONTACT_DISTANCE, 1.0, 0.0)


def apply_area_forces(
    parameters: ParameterPointer, rows: Rows, topology: IntPointer, constants: FloatPointer
) -> None:
    """Run `apply_area_force` on every triangle of a solid body."""
    for_each(topology, topology[TRIANGLE_COUNT], apply_area_force, (parameters, rows, topology))


@inline
def apply_area_force(
    index: int, parameters: ParameterPointer, rows: Rows, topology: IntPointer
) -> None:
    """Accelerate the corners of triangle `index` along its area's gradient, if it is compressed."""
    first = topology[CORNERS_OFFSET] + 3 * index
    offset = topology[TRIANGLE_PARAMETERS] + TRIANGLE_STRIDE * index
    a = skip_rows(rows, topology[first])
    b = skip_rows(rows, topology[first + 1])
    c = skip_rows(rows, topology[first + 2])
    ux, uy, vx, vy = b[X] - a[X], b[Y] - a[Y], c[X] - a[X], c[Y] - a[Y]
    area_ratio = (ux * vy - uy * vx) * parameters[offset + INVERSE_AREA]
    impulse = (
        clamp(MIN_AREA_RATIO - area_ratio, 0.0, 1.0 + MIN_AREA_RATIO)
        * parameters[offset + AREA_STIFFNESS]
    )
    a[VX], a[VY] = fma(impulse, uy - vy, a[VX]), fma(impulse, vx - ux, a[VY])
    b[VX], b[VY] = fma(impulse, vy, b[VX]), fma(-impulse, vx, b[VY])
    c[VX], c[VY] = fma(-impulse, uy, c[VX]), fma(impulse, ux, c[VY])


def measure_links(
    parameters: ParameterPointer, rows: Rows, topology: IntPointer, constants: FloatPointer
) -> None:
    """Run `measure_link` on every link, and update the peak tension."""
    peak_tension = allocate_registers()
    peak_tension[0] = rows[PEAK_TENSION]
    for_each(
        topology, topology[LINK_COUNT], measure_link, (parameters, rows, topology, peak_tension)
    )
    rows[PEAK_TENSION] = peak_tension[0]


def move_masses(
    parameters: ParameterPointer, rows: Rows, topology: IntPointer, constants: FloatPointer
) -> None:
    """Apply actions, link forces and gravity. On terrain, this updates only the velocities."""
    for_each(topology, topology[SPRING_COUNT], apply_action, (parameters, rows, topology))
    for_each(topology, topology[MASS_COUNT], move_mass, (parameters, rows, topology, constants))


@inline
def measure_link(
    index: int, parameters: ParameterPointer, rows: Rows, topology: IntPointer, peak_tension: Rows
) -> None:
    """Write the direction, the strain and the unactuated tension of link `index`."""
    a = skip_rows(rows, topology[ENDS + 2 * index])
    b = skip_rows(rows, topology[ENDS + 2 * index + 1])
    link = skip_rows(rows, topology[LINK_ROW] + LINK_ROWS * index)
    offset = topology[LINK_PARAMETERS] + LINK_STRIDE * index
    dx, dy = b[X] - a[X], b[Y] - a[Y]
    length = sqrt(fma(dx, dx, fma(dy, dy, 1e-12)))
    scale = parameters[COUPLING] / length
    ux, uy = dx * scale, dy * scale
    strain = fma(length, parameters[offset + INVERSE_LENGTH], -1.0)
    elastic = strain * parameters[offset + STRAIN_TENSION]
    tension = fma(b[VX] - a[VX], ux, fma(b[VY] - a[VY], uy, elastic))
    if index < topology[SPRING_COUNT]:
        rows[topology[STRAIN_ROW] + index] = strain
    link[UX], link[UY], link[TENSION] = ux, uy, tension
    # In this argument order, a later NaN does not overwrite the peak.
    peak_tension[0] = maximum(elastic, peak_tension[0])
    insert_barrier()


@inline
def apply_action(
    index: int, parameters: ParameterPointer, rows: Rows, topology: IntPointer
) -> None:
    """Add the tension that the action of spring `index` causes by changing its rest length."""
    link = skip_rows(rows, topology[LINK_ROW] + LINK_ROWS * index)
    action_tension = parameters[topology[LINK_PARAMETERS] + LINK_STRIDE * index + ACTION_TENSION]
    link[TENSION] = fma(rows[topology[ACTION_ROW] + index], action_tension, link[TENSION])


@inline
def move_mass(
    index: int,
    parameters: ParameterPointer,
    rows: Rows,
    topology: IntPointer,
    constants: FloatPointer,
) -> None:
    """Accelerate mass `index`. Gathering its links' forces keeps its velocity in registers."""
    mass, start = get_mass_rows(rows, index), topology[INCIDENCE_STARTS_OFFSET] + index
    vx, vy, signs = mass[VX], mass[VY], WAVES + topology[WAVE_TABLE_SIZE]
    for incidence in range(topology[start], topology[start + 1]):
        link = skip_rows(rows, topology[topology[INCIDENCES_OFFSET] + incidence])
        tension = link[TENSION] * constants[signs + incidence]
        vx, vy = fma(tension, link[UX], vx), fma(tension, link[UY], vy)
    if topology[HAS_TERRAIN]:
        mass[VX], mass[VY] = vx, vy - parameters[GRAVITY_STEP]
    else:
        rows[topology[CONTACT_ROW] + index] = move_on_flat(
            mass, vx, vy - parameters[GRAVITY_STEP], broadcast(parameters[FRICTION_COEFFICIENT])
        )


@inline
def compute_distance(parameters: ParameterPointer, rows: Rows, topology: IntPointer) -> Lanes:
    """Return the displacement in x of the center of mass since the episode's start."""
    total = broadcast(0.0)
    for index in range(topology[MASS_COUNT]):
        total += get_mass_rows(rows, index)[X] - parameters[INITIAL_STATE + MASS_ROWS * index + X]
    return total / topology[MASS_COUNT]


def update_descriptor_metrics(
    parameters: ParameterPointer, rows: Rows, topology: IntPointer, constants: FloatPointer
) -> None:
    """Update the maximum clearance, the airborne time and the rotation after a step."""
    mass_count = topology[MASS_COUNT]
    clearance, sum_x, sum_y = broadcast(1e9), broadcast(0.0), broadcast(0.0)
    for index in range(mass_count):
        mass = get_mass_rows(rows, index)
        clearance = minimum(clearance, mass[Y] - mass[GROUND])
        sum_x, sum_y = sum_x + mass[X], sum_y + mass[Y]
    momentum = broadcast(0.0)
    inertia = broadcast(1e-12)
    center_x = sum_x / mass_count
    center_y = sum_y / mass_count
    for index in range(mass_count):
        mass = get_mass_rows(rows, index)
        x, y = mass[X] - center_x, mass[Y] - center_y
        momentum = fma(y, mass[VX], fma(-x, mass[VY], momentum))
        inertia = fma(x, x, fma(y, y, inertia))
    rows[MAX_CLEARANCE] = maximum(rows[MAX_CLEARANCE], clearance)
    rows[AIRBORNE_TIME] += where(clearance > CONTACT_DISTANCE, parameters[DT], 0.0)
    rows[ROTATION] += momentum / inertia


def update_other_metrics(
    parameters: ParameterPointer, rows: Rows, topology: IntPointer, constants: FloatPointer
) -> None:
    """Update the stroke and upright metrics after a step."""
    uprightness, change = broadcast(0.0), broadcast(0.0)
    for index in range(topology[MASS_COUNT]):
        y = get_mass_rows(rows, index)[Y]
        uprightness = fma(y, parameters[topology[UPRIGHT_WEIGHTS] + index], uprightness)
    for index in range(topology[SPRING_COUNT]):
        link = skip_rows(rows, topology[LINK_ROW] + LINK_ROWS * index)
        action = rows[topology[ACTION_ROW] + index]
        change += abs(action - link[LAST_ACTION])
        link[LAST_ACTION] = action

    distance = compute_distance(parameters, rows, topology)
    rows[STROKES] += change / (4 * topology[SPRING_COUNT])
    rows[DISTANCE_PER_STROKE] = distance / (rows[STROKES] + _STROKE_OFFSET)
    always_upright = where(uprightness < 0.5, 0.0, rows[ALWAYS_UPRIGHT])
    rows[ALWAYS_UPRIGHT] = always_upright
    rows[UPRIGHT_TIME] += where(uprightness < 0.5, 0.0, parameters[DT])
    rows[UPRIGHT_DISTANCE] = where(always_upright > 0.0, distance, rows[UPRIGHT_DISTANCE])
