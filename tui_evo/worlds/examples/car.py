"""Cars learn to race round tracks that they have never seen.

A car sees the walls through five rangefinders, and crashes when it touches one. Its tires have
limited grip for turning and braking together, so it must slow down before a bend.
Fitness is the laps that it drives in 25 seconds. Lengths are in meters, and angles in radians.
"""

from collections.abc import Callable, Sequence
from math import floor
from random import Random as SeededRandom
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_evo import kit
from tui_evo.kit import Ink, Line, Measure, Polygon, Random, Shape, Trait, cos, sin, sqrt

SENSES = ("far left", "left", "ahead", "right", "far right", "speed", "slide")
CONTROLS = ("steer", "throttle")  # steer is to the right; a negative throttle brakes
KEYS = {
    "left": {"steer": -1},
    "right": {"steer": 1},
    "up": {"throttle": 1},
    "down": {"throttle": -1},
}
SETTINGS = (kit.Number("track", 1, "Chooses the tracks that are shown and judged.", 0, 999_999),)
RATE = 20
STEPS = 25 * RATE
EPISODES = 2
DEFAULTS = {"population": 256}
UNIT = "laps"
FLOCK = 12
MEASURES = {
    "laps": Measure("laps", "how far round the track it got"),
    "finished": Measure("", "the share of tracks on which it finished a lap"),
    "crashed": Measure("", "the share of tracks on which it hit a wall"),
    "skidding": Measure("", "the share of its time spent skidding"),
    "top_speed": Measure("m/s", "the fastest that it went"),
}
TALLY = "finished"
BEHAVIOUR = (Trait("top speed", 0, 40), Trait("skidding", 0, 1))

LAP_LENGTH = 360.0  # the length of the centerline
ROAD_HALF_WIDTH = 5.0
MIN_BEND_RADIUS = 7.0  # of the centerline
MIN_ROAD_SEPARATION = 3.0  # between the edges of two stretches of road
COLUMNS, ROWS, SIDES = 5, 2, 16  # a track outlines cells of this grid, with SIDES edges
GATE_COUNT = 4 * SIDES

CAR_RADIUS = 1.0
ENGINE, BRAKES = 14.0, 22.0  # m/s²
GRIP, SLIDING_GRIP = 24.0, 18.0  # m/s²: the tires' maximum, and in a skid
TOP_SPEED = 40.0  # m/s, where drag equals ENGINE; too slow to tunnel through a wall
TURNING_RADIUS = 5.0
OVERSTEER = 1.2  # at speed, full steering demands this multiple of GRIP
# An episode ends if the car falls behind one that starts at 2 m/s after 5 s.
MIN_MEAN_SPEED, GRACE_SECONDS = 2.0, 5.0
RAY_ANGLES = (1.2, 0.45, 0.0, -0.45, -1.2)  # to the left of the heading
RAY_LENGTH = 40.0
GATES_BEFORE, GATES_AFTER = 3, 13  # rays reach no wall beyond these gates

Array = NDArray[np.float64]
Point = tuple[float, float]


class Track(NamedTuple):
    """Gate n stands across the road from left[n] to right[n]. Walls join each post to the next."""

    left: Array  # (GATE_COUNT, 2)
    right: Array
    nearby: Array  # (GATE_COUNT, walls, 4): the walls around each gate, in pairs along the road


class State(NamedTuple):
    """The car's state, with its velocity in its own frame."""

    x: float
    y: float
    heading: float
    speed: float = 0.0  # m/s, forwards
    slide: float = 0.0  # m/s, to the left
    skid: float = 0.0  # seconds that this skid has lasted, or 0
    crashed: float = 0.0  # 1 or 0
    laps: float = 0.0
    time: float = 0.0
    skid_time: float = 0.0
    top_speed: float = 0.0


# Track generation uses only + - * / and sqrt, which give the same bits on every machine.


def setup(settings: Any, random: Random) -> Track:
    """Return the episode's track, which depends on the `track` setting and on `random`."""
    return generate_track(settings.track * 2**32 + int(random.uniform(0, 2**32)))


def generate_track(seed: int) -> Track:
    """Return the track for `seed`, by rejection sampling. It starts on its straightest part."""
    draw_uniform = SeededRandom(seed).random
    while True:
        corners = generate_outline(draw_uniform)
        if len(corners) != SIDES:
            continue
        centerline = smooth_outline(
            np.array([(x + 0.4 * draw_uniform(), y + 0.4 * draw_uniform()) for x, y in corners])
        )
        centerline *= (
            LAP_LENGTH / np.cumsum(compute_lengths(centerline - np.roll(centerline, 1, 0)))[-1]
        )
        if is_drivable(centerline):
            break
    if draw_uniform() < 0.5:
        centerline = centerline[::-1]
    if draw_uniform() < 0.5:
        centerline = centerline * (1, -1)
    centerline = np.roll(centerline, -int(np.argmax(compute_straightness(centerline))), 0)
    tangents = np.roll(centerline, -1, 0) - np.roll(centerline, 1, 0)
    normals = (
        tangents[:, ::-1] * (-ROAD_HALF_WIDTH, ROAD_HALF_WIDTH) / compute_lengths(tangents)[:, None]
    )
    left, right = centerline + normals, centerline - normals
    window = (np.arange(GATE_COUNT)[:, None] + np.arange(-GATES_BEFORE, GATES_AFTER)) % GATE_COUNT
    walls = [np.hstack([posts, np.roll(posts, -1, 0)])[window] for posts in (left, right)]
    return Track(left, right, np.stack(walls, 2).reshape(GATE_COUNT, -1, 4))


def generate_outline(draw_uniform: Callable[[], float]) -> list[tuple[int, int]]:
    """Return the grid points around a random polyomino whose columns each overlap the previous."""
    lower: list[tuple[int, int]] = []
    upper: list[tuple[int, int]] = []
    low, high = 0, ROWS
    for x in range(COLUMNS):
        bottom = int(draw_uniform() * high)
        min_top = max(bottom, low) + 1
        low, high = bottom, min_top + int(draw_uniform() * (ROWS + 1 - min_top))
        lower += [(x, low), (x + 1, low)]
        upper += [(x, high), (x + 1, high)]
    corners, path = lower + upper[::-1], []
    for (x, y), (next_x, next_y) in zip(corners, corners[1:] + corners[:1], strict=True):
        if next_x != x:
            path.append((x, y))
        path += [(x, level) for level in range(y, next_y, 1 if next_y > y else -1)]
    return path


def smooth_outline(corners: Array) -> Array:
    """Return a smooth loop with four points per corner, of shape (4 · corners, 2)."""
    points = np.repeat(corners, 4, 0)
    for _ in range(8):
        points = (np.roll(points, 1, 0) + 2 * points + np.roll(points, -1, 0)) / 4
    return points


def is_drivable(centerline: Array) -> bool:
    """Return whether the track bends both ways, never too tightly, and never nears itself."""
    before, after = centerline - np.roll(centerline, 1, 0), np.roll(centerline, -1, 0) - centerline
    turn = before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]
    curvature = (
        2
        * turn
        / (compute_lengths(before) * compute_lengths(after) * compute_lengths(before + after))
    )
    if abs(curvature).max() > 1 / MIN_BEND_RADIUS or curvature.min() > -0.25 / MIN_BEND_RADIUS:
        return False
    is_near = (
        compute_lengths(centerline[:, None] - centerline)
        < 2 * ROAD_HALF_WIDTH + MIN_ROAD_SEPARATION
    )
    one, other = is_near.nonzero()
    return bool(((one - other + 6) % GATE_COUNT <= 12).all())


def compute_straightness(centerline: Array) -> Array:
    """Return, for each gate, the chord length from two gates before it to eight after it."""
    return compute_lengths(np.roll(centerline, -8, 0) - np.roll(centerline, 2, 0))


def compute_lengths(vectors: Array) -> Array:
    """Return the lengths of `vectors`, of shape (..., 2)."""
    x, y = vectors[..., 0], vectors[..., 1]
    return np.sqrt(x * x + y * y)


# Dynamics


def start(random: Random, world: Track) -> State:
    """Return a car at rest in the middle of gate 0."""
    (left_x, left_y), (right_x, right_y) = world.left[0], world.right[0]
    heading = kit.atan2(right_x - left_x, left_y - right_y)
    return State((left_x + right_x) / 2, (left_y + right_y) / 2, heading)


def sense(state: State, world: Track) -> tuple[float, ...]:
    """Return the SENSES, scaled to about -1..1."""
    walls = world.nearby[floor(state.laps * GATE_COUNT) % GATE_COUNT]
    return (
        cast_ray(state, RAY_ANGLES[0], walls) / 10 - 1,
        cast_ray(state, RAY_ANGLES[1], walls) / 10 - 1,
        cast_ray(state, RAY_ANGLES[2], walls) / 10 - 2,
        cast_ray(state, RAY_ANGLES[3], walls) / 10 - 1,
        cast_ray(state, RAY_ANGLES[4], walls) / 10 - 1,
        state.speed / 10 - 1,
        state.slide / 5,
    )


def cast_ray(state: State, angle: float, walls: kit.Walls) -> float:
    """Return the distance to the nearest wall, at `angle` to the left of the heading."""
    return kit.ray(state.x, state.y, state.heading + angle, walls, RAY_LENGTH)


def step(state: State, controls: Sequence[float], world: Track) -> tuple[State, float, bool]:
    """Return the next state, the laps gained, and whether the episode has ended."""
    steer, throttle = controls[0], controls[1]

    # Rotate the body, which leaves the velocity unchanged in the world frame.
    max_turn_rate = min(state.speed / TURNING_RADIUS, OVERSTEER * GRIP / max(state.speed, 1.0))
    turn = -steer * max_turn_rate / RATE
    heading = state.heading + turn
    speed = state.speed * cos(turn) + state.slide * sin(turn)
    slide = state.slide * cos(turn) - state.speed * sin(turn)

    # The tires accelerate the car and cancel the slide. If that exceeds GRIP, they skid.
    forward = ENGINE * throttle if throttle > 0 else max(BRAKES * throttle, -speed * RATE)
    sideways = -slide * RATE
    demand = sqrt(forward * forward + sideways * sideways)
    skidding = demand > GRIP
    grip_fraction = SLIDING_GRIP / demand if skidding else 1.0
    drag = ENGINE * speed * abs(speed) / (TOP_SPEED * TOP_SPEED)
    speed += (grip_fraction * forward - drag) / RATE
    slide += grip_fraction * sideways / RATE

    x = state.x + (speed * cos(heading) - slide * sin(heading)) / RATE
    y = state.y + (speed * sin(heading) + slide * cos(heading)) / RATE
    gate = floor(state.laps * GATE_COUNT)
    adjacent_walls = world.nearby[gate % GATE_COUNT][2 * GATES_BEFORE - 2 : 2 * GATES_BEFORE + 6]
    crashed = 1.0 if kit.distance_to(x, y, adjacent_walls) < CAR_RADIUS else 0.0
    laps = compute_laps(x, y, gate, world)
    skid = state.skid + 1 / RATE if skidding else 0.0
    skid_time = state.skid_time + 1 / RATE if skidding else state.skid_time
    time, top_speed = state.time + 1 / RATE, max(state.top_speed, speed)
    next_state = State(x, y, heading, speed, slide, skid, crashed, laps, time, skid_time, top_speed)
    return (
        next_state,
        laps - state.laps,
        crashed > 0 or laps * LAP_LENGTH < MIN_MEAN_SPEED * (time - GRACE_SECONDS),
    )


def compute_laps(x: float, y: float, gate: int, world: Track) -> float:
    """Return the progress in laps. Gates count only in order, and negatively in reverse."""
    if compute_gate_offset(x, y, gate + 1, world) >= 0:
        gate += 1
    elif compute_gate_offset(x, y, gate, world) < 0:
        gate -= 1
    behind = compute_gate_offset(x, y, gate, world)
    remaining = -compute_gate_offset(x, y, gate + 1, world)
    return (gate + behind / (behind + remaining)) / GATE_COUNT


def compute_gate_offset(x: float, y: float, gate: int, world: Track) -> float:
    """Return the signed distance of (x, y) past `gate`, times the gate's width."""
    left_x, left_y = world.left[gate % GATE_COUNT, 0], world.left[gate % GATE_COUNT, 1]
    right_x, right_y = world.right[gate % GATE_COUNT, 0], world.right[gate % GATE_COUNT, 1]
    return float((right_x - left_x) * (y - left_y) - (right_y - left_y) * (x - left_x))


# Scoring


def measure(state: State) -> tuple[float, ...]:
    """Return the MEASURES of a final state."""
    finished = 1.0 if state.laps >= 1 else 0.0
    return state.laps, finished, state.crashed, state.skid_time / state.time, state.top_speed


def behaviour(state: State) -> tuple[float, float]:
    """Return the BEHAVIOUR descriptors of a final state."""
    return state.top_speed, state.skid_time / state.time


def solved(trial: Callable[[], Sequence[kit.Ending]]) -> bool:
    """Return whether the car completes a lap of every standard track without a crash."""
    return all(ending.state.laps >= 1 and not ending.state.crashed for ending in trial())


# Drawing

BODY = ((3.0, 0.0), (1.2, 1.2), (-2.2, 1.3), (-2.2, -1.3), (1.2, -1.2))  # enlarged for visibility
REAR_TIRES = ((-2.0, 1.0), (-2.0, -1.0))
LEAST_SCALE = 1.3  # dots per meter; if the whole track needs fewer, the camera follows the car
RAY_DRAW_OFFSET = 6.0  # rays start this far out, so that they do not obscure the car


def camera(world: Track) -> kit.Fixed:
    """Return a view of the whole track."""
    posts = np.vstack([world.left, world.right])
    return kit.Fixed(*(posts.min(0) - 1).tolist(), *(posts.max(0) + 1).tolist())


def scenery(world: Track) -> list[Shape]:
    """Return the walls and the start line."""
    left, right = world.left.tolist(), world.right.tolist()
    walls = [Line(Ink.OBSTACLE, posts + posts[:1]) for posts in (left, right)]
    return [*walls, Line(Ink.MASS, [left[0], right[0]], dotted=True)]


def place(state: State) -> Point:
    """Return the car's position."""
    return state.x, state.y


def draw(state: State, world: Track) -> list[Shape]:
    """Return the car and its rays."""
    body = [transform_to_world(state, *corner) for corner in BODY]
    if state.crashed:
        return [Polygon(Ink.PULL, body)]
    walls = world.nearby[floor(state.laps * GATE_COUNT) % GATE_COUNT]
    shapes: list[Shape] = [Polygon(Ink.STAR, body)]
    for angle in RAY_ANGLES:
        length = cast_ray(state, angle, walls)
        if length > RAY_DRAW_OFFSET:
            ends = [
                transform_to_world(state, distance * cos(angle), distance * sin(angle))
                for distance in (RAY_DRAW_OFFSET, length)
            ]
            shapes.append(Line(Ink.FAINT, ends, dotted=True))
    return shapes


def marks(state: State) -> list[Shape]:
    """Return the skid marks that the rear tires left in this step."""
    if not state.skid:
        return []
    back, lateral = state.speed / RATE, state.slide / RATE
    return [
        Line(
            Ink.BONE,
            [transform_to_world(state, x - back, y - lateral), transform_to_world(state, x, y)],
        )
        for x, y in REAR_TIRES
    ]


def transform_to_world(state: State, forward: float, left: float) -> Point:
    """Return the world position of a point in the car's frame."""
    dx, dy = cos(state.heading), sin(state.heading)
    return state.x + forward * dx - left * dy, state.y + forward * dy + left * dx
