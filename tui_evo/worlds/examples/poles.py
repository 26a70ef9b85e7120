"""A cart balances two poles at once.

The poles fall at different rates, which is what makes it possible. Without velocities the
network must be recurrent. The task is Wieland's (1991), as Stanley and Miikkulainen (2002) ran it,
with the fitness and the test of Gruau et al. (1996). Units are SI, with angles in radians.
"""

from collections.abc import Callable, Sequence
from itertools import product
from math import pi
from typing import Any, NamedTuple

from tui_evo.kit import (
    Box,
    Disc,
    Ending,
    Fixed,
    Ink,
    Line,
    Measure,
    Number,
    Polygon,
    Random,
    Shape,
    Switch,
    Trait,
    cos,
    sin,
)

SETTINGS = (
    Number("poles", 2, "Poles on the cart.", 1, 2),
    Switch("velocities", True, "Whether speeds are sensed; without them a brain needs --memory."),
)
CONTROLS = ("push",)
KEYS = {"left": {"push": -1}, "right": {"push": 1}}
RATE = 50
EPISODES = 1
DEFAULTS = {"population": 150}
MEASURES = {
    "survived": Measure("steps", "how long the poles stayed up"),
    "wobble": Measure("", "the mean of |position| + |speed| + the long pole's |angle| + |spin|"),
}
BEHAVIOUR = (Trait("last position", -2.4, 2.4), Trait("last speed", -3, 3))

DEGREE = pi / 180
GRAVITY, HINGE_FRICTION, CART_MASS, MAX_FORCE = -9.8, 2e-6, 1.0, 10.0
LONG_MASS, LONG_HALF_LENGTH = 0.1, 0.5
SHORT_MASS, SHORT_HALF_LENGTH = 0.01, 0.05
MAX_POSITION, MAX_ANGLE = 2.4, 36 * DEGREE  # limits on |x| and on each pole's |angle|
DT = 0.01  # seconds; a step is two integration steps
LONG_EPISODE_STEPS, SHORT_EPISODE_STEPS = 100_000, 1000
LOOKBACK = 100  # `earlier` is this many steps before the last state
START_FRACTIONS, MIN_BALANCED_STARTS = (0.05, 0.25, 0.5, 0.75, 0.95), 200

CAMERA = Fixed(-2.75, -0.35, 2.75, 1.25)


class State(NamedTuple):
    """The cart's and the poles' positions and velocities, and the episode's totals."""

    x: float = 0.0
    speed: float = 0.0
    long_angle: float = 0.0
    long_spin: float = 0.0
    short_angle: float = 0.0
    short_spin: float = 0.0
    survived: float = 0.0  # steps
    wobble: float = 0.0  # summed over the steps survived
    push: float = 0.0


# a State's first six fields, or their derivatives
Motion = tuple[float, float, float, float, float, float]


def senses(settings: Any) -> tuple[str | None, ...]:
    """Return the name of each value of `sense`, or None where the settings omit it."""
    has_velocities, has_short_pole = settings.velocities, settings.poles == 2
    return (
        "position",
        "speed" if has_velocities else None,
        "long angle",
        "long spin" if has_velocities else None,
        "short angle" if has_short_pole else None,
        "short spin" if has_short_pole and has_velocities else None,
    )


def steps(settings: Any) -> int:
    """Return the episode length."""
    return LONG_EPISODE_STEPS if settings.velocities else SHORT_EPISODE_STEPS


def unit(settings: Any) -> str:
    """Return the unit of fitness."""
    return "steps" if settings.velocities else "points"


def start(random: Random) -> State:
    """Return the state at rest, with the long pole tilted by 1°."""
    return State(long_angle=DEGREE)


def sense(state: State) -> Motion:
    """Return the positions and velocities, scaled as in the paper."""
    return (
        state.x / 4.8,
        state.speed / 2,
        state.long_angle / 0.52,
        state.long_spin / 2,
        state.short_angle / 0.52,
        state.short_spin / 2,
    )


def step(state: State, controls: Sequence[float], world: Any) -> tuple[State, float, bool]:
    """Return the next state, no reward, and whether a limit was exceeded."""
    push, has_two_poles = controls[0], world.poles == 2
    motion = integrate_rk4(state[:6], MAX_FORCE * push, has_two_poles)
    x, speed, angle, spin, short_angle, short_spin = integrate_rk4(
        motion, MAX_FORCE * push, has_two_poles
    )
    has_failed = abs(x) > MAX_POSITION or abs(angle) > MAX_ANGLE or abs(short_angle) > MAX_ANGLE
    survived = state.survived if has_failed else state.survived + 1
    wobble = state.wobble if has_failed else state.wobble + get_deviation(x, speed, angle, spin)
    next_state = State(x, speed, angle, spin, short_angle, short_spin, survived, wobble, push)
    return next_state, 0.0, has_failed


def get_deviation(x: float, speed: float, angle: float, spin: float) -> float:
    """Return one step's term of the wobble."""
    return abs(x) + abs(speed) + abs(angle) + abs(spin)


def integrate_rk4(motion: Motion, force: float, has_two_poles: bool) -> Motion:
    """Return `motion` after one fourth-order Runge-Kutta step of DT."""
    k1 = compute_derivatives(motion, force, has_two_poles)
    k2 = compute_derivatives(add_scaled(motion, k1, DT / 2), force, has_two_poles)
    k3 = compute_derivatives(add_scaled(motion, k2, DT / 2), force, has_two_poles)
    k4 = compute_derivatives(add_scaled(motion, k3, DT), force, has_two_poles)
    return add_scaled(
        motion,
        add_scaled(add_scaled(k1, k4, 1.0), add_scaled(k2, k3, 1.0), 2.0),
        DT / 6,
    )


def add_scaled(a: Motion, b: Motion, scale: float) -> Motion:
    """Return a + scale · b."""
    return (
        a[0] + scale * b[0],
        a[1] + scale * b[1],
        a[2] + scale * b[2],
        a[3] + scale * b[3],
        a[4] + scale * b[4],
        a[5] + scale * b[5],
    )


def compute_derivatives(motion: Motion, force: float, has_two_poles: bool) -> Motion:
    """Return the time derivative of `motion`, with `force` on the cart."""
    _, speed, long_angle, long_spin, short_angle, short_spin = motion
    long_force, long_mass, long_cos, long_pull = compute_pole_terms(
        long_angle, long_spin, LONG_MASS, LONG_HALF_LENGTH
    )
    short_force, short_mass, short_cos, short_pull = compute_pole_terms(
        short_angle, short_spin, SHORT_MASS, SHORT_HALF_LENGTH
    )
    if not has_two_poles:
        short_force = short_mass = short_cos = short_pull = 0.0
    acceleration = (force + long_force + short_force) / (CART_MASS + long_mass + short_mass)
    long_acceleration = -0.75 / LONG_HALF_LENGTH * (acceleration * long_cos + long_pull)
    short_acceleration = -0.75 / SHORT_HALF_LENGTH * (acceleration * short_cos + short_pull)
    return speed, acceleration, long_spin, long_acceleration, short_spin, short_acceleration


def compute_pole_terms(
    angle: float, spin: float, mass: float, half_length: float
) -> tuple[float, float, float, float]:
    """Return a pole's force on the cart, effective mass, cosine, and gravity and friction term."""
    sine, cosine = sin(angle), cos(angle)
    pull = HINGE_FRICTION / (mass * half_length) * spin + GRAVITY * sine
    force = mass * half_length * spin * spin * sine + 0.75 * mass * cosine * pull
    return force, mass * (1 - 0.75 * cosine * cosine), cosine, pull


def fitness(state: State, earlier: State, world: Any) -> float:
    """Return the steps survived or, without velocities, Gruau's fitness, which penalizes wobble."""
    if world.velocities:
        return state.survived
    wobble = state.wobble - earlier.wobble
    if state.survived - earlier.survived < LOOKBACK:
        # The last step failed and is excluded, so the window starts at `earlier` itself.
        wobble += get_deviation(earlier.x, earlier.speed, earlier.long_angle, earlier.long_spin)
    damping_score = 0.75 / wobble if state.survived >= LOOKBACK else 0.0
    return 0.1 * state.survived / SHORT_EPISODE_STEPS + 0.9 * damping_score


def measure(state: State) -> tuple[float, float]:
    """Return the MEASURES of a final state."""
    return state.survived, state.wobble / max(state.survived, 1.0)


def behaviour(state: State) -> tuple[float, float]:
    """Return the cart's final position and speed."""
    return state.x, state.speed


def solved(trial: Callable[..., Sequence[Ending]], world: Any) -> bool:
    """Return whether the poles stay up for 100,000 steps and, without velocities, generalize."""
    [ending] = trial(steps=LONG_EPISODE_STEPS)
    if ending.state.survived < LONG_EPISODE_STEPS:
        return False
    return bool(world.velocities) or count_balanced_starts(trial) >= MIN_BALANCED_STARTS


def count_balanced_starts(trial: Callable[..., Sequence[Ending]]) -> int:
    """Return how many of Gruau's 625 initial states the network balances for 1,000 steps."""
    bounds = 2.16, 1.35, 3.6 * DEGREE, 8.6 * DEGREE
    values = [[bound * (2 * fraction - 1) for fraction in START_FRACTIONS] for bound in bounds]
    endings = trial([State(*each) for each in product(*values)], SHORT_EPISODE_STEPS)
    return sum(ending.state.survived == SHORT_EPISODE_STEPS for ending in endings)


def place(state: State) -> tuple[float, float]:
    """Return the cart's position."""
    return state.x, 0.0


def scenery() -> list[Shape]:
    """Return the track and its end stops."""
    end = MAX_POSITION + 0.25
    return [
        Line(Ink.GROUND, [(-end, -0.25), (end, -0.25)]),
        Box(Ink.OBSTACLE, -end - 0.06, -0.25, -end, 0.05),
        Box(Ink.OBSTACLE, end, -0.25, end + 0.06, 0.05),
    ]


def draw(state: State, world: Any) -> list[Shape]:
    """Return the cart, its force and the poles. The short pole is enlarged four times."""
    x, pole_offset = state.x, 0.14 if world.poles == 2 else 0.0
    push_x = x - 0.25 if state.push > 0 else x + 0.25
    shapes: list[Shape] = [
        Line(Ink.PULL, [(push_x, -0.08), (push_x - 0.6 * state.push, -0.08)], dotted=True),
        Box(Ink.SLACK, x - 0.25, -0.15, x + 0.25, 0.0),
        Disc(Ink.MASS, x - 0.15, -0.19, 0.05),
        Disc(Ink.MASS, x + 0.15, -0.19, 0.05),
        draw_pole(Ink.STAR, x - pole_offset, state.long_angle, 2 * LONG_HALF_LENGTH),
    ]
    if world.poles == 2:
        shapes.append(
            draw_pole(Ink.PUSH, x + pole_offset, state.short_angle, 8 * SHORT_HALF_LENGTH)
        )
    return shapes


def draw_pole(ink: Ink, x: float, angle: float, length: float) -> Shape:
    """Return a pole that is hinged at (x, 0)."""
    tip_x, tip_y, half_width = x + length * sin(angle), length * cos(angle), 0.02
    return Polygon(
        ink,
        [
            (x - half_width, 0),
            (x + half_width, 0),
            (tip_x + half_width, tip_y),
            (tip_x - half_width, tip_y),
        ],
    )
