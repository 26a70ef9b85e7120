"""A robot feels its way through a maze to a goal.

Fitness is its final proximity to the goal, which is deceptive: dead ends are local optima. The
robot is that of Lehman and Stanley (2011). As in their files, y is down, and angles are in degrees
clockwise.
"""

import json
import re
from collections.abc import Sequence
from itertools import accumulate, takewhile
from math import hypot, pi
from typing import Any, NamedTuple

from tui_evo.kit import (
    Disc,
    File,
    Fixed,
    Ink,
    Label,
    Line,
    Measure,
    Random,
    Shape,
    Trait,
    Walls,
    clamp,
    cos,
    distance_to,
    ray,
    sin,
    sqrt,
    walls_from,
)

RADIUS, RANGE, GOAL_RADIUS = 8.0, 100.0, 5.0
MAX_SPEED, MAX_TURN = 3.0, 3.0  # per step
DEGREE = pi / 180
MAX_WALLS, MAX_STEPS, MAX_COORDINATE = 1000, 10_000, 100_000

# In file order: a flag, steps, wall count, start x y, heading, goal x y, unused x y, walls.
MAZES = {
    "trap": """0 400 12   110 82  0   226 96   0 0
        0 0 260 0   260 0 260 160   260 160 0 160   0 160 0 0
        55 52 200 62   200 62 204 104   204 104 70 114   204 104 190 160
        120 0 98 26   175 60 150 32   0 112 36 126   200 62 232 44""",
    "easy": """0 400 7   28 30  0   232 130   0 0
        0 0 260 0   260 0 260 160   260 160 0 160   0 160 0 0
        85 0 70 75   120 160 135 95   200 0 180 70""",
}
HEADER_SIZE = 10  # numbers before the walls
DEFAULT_STEPS = 400.0  # for a file whose header has no step count
# A file's header is up to this many lines of one number, of which the last is the wall count and
# the one before it the step count. The pose lines follow, and then an optional unused point.
MAX_SCALAR_LINES = 4
POSE_LINES = (("the start (x y)", 2), ("the heading", 1), ("the goal (x y)", 2))


class Row(NamedTuple):
    """The numbers on one line of a maze file."""

    line_number: int
    numbers: list[float]


def parse_maze_file(content: bytes) -> list[float]:
    """Return a maze file's numbers in the layout of `MAZES`, or raise ValueError with the cause."""
    rows = parse_rows(content)
    numbers = [number for row in rows for number in row.numbers]
    scalar_count, header_size = detect_layout(rows, numbers)
    scalars, pose = numbers[:scalar_count], numbers[scalar_count:header_size]
    wall_count = scalars[-1]
    check_count("walls", wall_count, MAX_WALLS)
    if not has_segments(numbers[header_size:], wall_count):
        raise ValueError(describe_segment_error(rows, header_size, int(wall_count)))
    header = [*[0.0, DEFAULT_STEPS][: max(3 - scalar_count, 0)], *scalars[-3:], *pose, 0.0, 0.0]
    numbers = header[:HEADER_SIZE] + numbers[header_size : header_size + 4 * int(wall_count)]
    build_maze(numbers)
    return numbers


def parse_rows(content: bytes) -> list[Row]:
    """Return the lines that hold numbers. `#` and `//` start a comment."""
    rows = []
    text = content.decode(json.detect_encoding(content), errors="replace")
    for line_number, line in enumerate(text.splitlines(), 1):
        numbers = []
        for word in re.findall(r'[^\s,;"]+', re.split("#|//", line)[0]):
            try:
                numbers.append(float(word))
            except ValueError:
                raise ValueError(
                    f"line {line_number}: {word[:20]!r} is not a number; a comment starts with #"
                ) from None
        if numbers:
            rows.append(Row(line_number, numbers))
    return rows


def detect_layout(rows: list[Row], numbers: list[float]) -> tuple[int, int]:
    """Return how many numbers precede the start position, and how many precede the walls."""
    widths = [len(row.numbers) for row in rows]
    scalar_count = len([*takewhile(lambda width: width == 1, widths[:MAX_SCALAR_LINES])])
    error = describe_header_error(rows, scalar_count)
    if error is None:
        has_point = scalar_count > 2 or widths[scalar_count + 3 : scalar_count + 4] == [2]
        return scalar_count, scalar_count + 5 + 2 * has_point
    # The lines are wrapped in another way, so only the wall count can identify the layout.
    layouts = [
        (count, size)
        for count, size in ((1, 6), (3, HEADER_SIZE))
        if len(numbers) > size and has_segments(numbers[size:], numbers[count - 1])
    ]
    if len(layouts) != 1:
        raise ValueError(error)
    return layouts[0]


def describe_header_error(rows: list[Row], scalar_count: int) -> str | None:
    """Return the first difference of `rows` from a header with one item per line, if any."""
    expected_lines = [("the wall count", 1)] * max(scalar_count, 1) + [*POSE_LINES]
    for (name, width), row in zip(expected_lines, rows, strict=False):
        if len(row.numbers) != width:
            found = " ".join(f"{number:g}" for number in row.numbers[:8])
            return f"line {row.line_number}: expected {name} alone on its line, found {found}"
    if len(rows) < len(expected_lines):
        return f"the file ends before {expected_lines[len(rows)][0]}"
    return None


def has_segments(numbers: list[float], wall_count: float) -> bool:
    """Return whether `numbers` is `wall_count` segments, and optionally a second counted list."""
    if not 1 <= wall_count <= len(numbers) / 4 or wall_count % 1:
        return False
    rest = numbers[4 * int(wall_count) :]
    return not rest or (rest[0].is_integer() and 4 * rest[0] == len(rest) - 1)


def describe_segment_error(rows: list[Row], header_size: int, wall_count: int) -> str:
    """Return why the rows after the first `header_size` numbers fail `has_segments`."""
    offsets = accumulate(len(row.numbers) for row in rows)
    body = [row for row, offset in zip(rows, offsets, strict=True) if offset > header_size]
    source, expected_count, found_count = "the header's wall count", float(wall_count), 0
    for index, (line_number, numbers) in enumerate(body):
        if len(numbers) == 4:
            found_count += 1
        elif len(numbers) == 1 and index == wall_count:
            source, expected_count = f"the segment count on line {line_number}", numbers[0]
            found_count = 0
        elif len(numbers) == 1 and index + 1 < len(body):
            break
        else:
            return (
                f"line {line_number}: expected 4 numbers (x1 y1 x2 y2), found {len(numbers)}; "
                "decimals take a point"
            )
    return f"{source} is {expected_count:g}, but the list has {found_count} segments"


def check_count(name: str, count: float, max_count: int) -> None:
    """Raise ValueError unless `count` is an integer from 1 to `max_count`."""
    if not 1 <= count <= max_count or count % 1:
        raise ValueError(f"a maze has from 1 to {max_count:,} {name}, not {count:g}")


SETTINGS = (
    File(
        "maze",
        "trap",
        "A maze of ours, or a file in Lehman's format.",
        {"trap": "the way to the goal leads away from it first", "easy": "three short walls"},
        parse_maze_file,
    ),
)
SENSES = (
    *("wall left", "wall half left", "wall ahead", "wall half right", "wall right", "wall behind"),
    *("goal ahead", "goal right", "goal behind", "goal left"),
)
CONTROLS = ("turn", "throttle")
KEYS = {
    "left": {"turn": -1},
    "right": {"turn": 1},
    "up": {"throttle": 1},
    "down": {"throttle": -1},
}
EPISODES = 1
UNIT = "% near"
SOLVED = 100
FLOCK = 250
DEFAULTS = {"population": 250, "mutation": 0.3, "mutation_size": 0.5}
MEASURES = {
    "distance": Measure("", "how far from the goal it ended"),
    "arrived": Measure("", "1 if it reached the goal"),
    "bumps": Measure("steps", "how often a wall stopped it"),
}
BEHAVIOUR = (Trait("across", 0, 1), Trait("up", 0, 1))  # as fractions of the maze's longer side


class Maze(NamedTuple):
    """The walls, the start pose, the goal and their bounding box."""

    walls: Walls
    start_x: float
    start_y: float
    heading: float
    goal_x: float
    goal_y: float
    left: float
    top: float
    width: float
    height: float


class State(NamedTuple):
    """The robot's pose and velocity, and its number of collisions."""

    x: float
    y: float
    heading: float
    speed: float = 0.0
    turn: float = 0.0
    bumps: float = 0.0


def get_maze_numbers(settings: Any) -> Sequence[float]:
    """Return the numbers of the `maze` setting, in the layout of `MAZES`."""
    maze = settings.maze
    return [*map(float, MAZES[maze].split())] if isinstance(maze, str) else maze


def build_maze(numbers: Sequence[float]) -> Maze:
    """Return the maze for `numbers`, in the layout of `MAZES`, or raise ValueError."""
    if len(numbers) < HEADER_SIZE:
        raise ValueError(f"a maze begins with {HEADER_SIZE} numbers, but there are {len(numbers)}")
    if not all(abs(number) <= MAX_COORDINATE for number in numbers):
        raise ValueError(f"a maze's numbers must lie within ±{MAX_COORDINATE:,}")
    _, step_count, wall_count, x, y, heading, goal_x, goal_y, _, _, *coordinates = numbers
    check_count("steps", step_count, MAX_STEPS)
    check_count("walls", wall_count, MAX_WALLS)
    if len(coordinates) != 4 * wall_count:
        raise ValueError(
            f"the wall count is {wall_count:g}, which needs {4 * wall_count:g} numbers "
            f"after the first {HEADER_SIZE}, but there are {len(coordinates)}"
        )
    walls = walls_from(coordinates[offset : offset + 4] for offset in range(0, len(coordinates), 4))
    if distance_to(x, y, walls) < RADIUS:
        raise ValueError(f"the robot, of radius {RADIUS:g}, would start in a wall")
    xs, ys = [x, goal_x, *coordinates[::2]], [y, goal_y, *coordinates[1::2]]
    width, height = max(xs) - min(xs), max(ys) - min(ys)
    return Maze(walls, x, y, heading, goal_x, goal_y, min(xs), min(ys), width, height)


def setup(settings: Any) -> Maze:
    """Return the maze that the settings select."""
    return build_maze(get_maze_numbers(settings))


def steps(settings: Any) -> int:
    """Return the maze's episode length."""
    setup(settings)  # validates the numbers
    return int(get_maze_numbers(settings)[1])


def start(random: Random, world: Maze) -> State:
    """Return the robot at rest in the start pose."""
    return State(world.start_x, world.start_y, world.heading)


def sense(state: State, world: Maze) -> tuple[float, ...]:
    """Return six wall distances in 0..1, and a one-hot code of the goal's quadrant."""
    to_x, to_y = world.goal_x - state.x, world.goal_y - state.y
    along_x, along_y = cos(state.heading * DEGREE), sin(state.heading * DEGREE)
    forward, right = to_x * along_x + to_y * along_y, to_y * along_x - to_x * along_y
    return (
        cast_ray(state, -90, world),
        cast_ray(state, -45, world),
        cast_ray(state, 0, world),
        cast_ray(state, 45, world),
        cast_ray(state, 90, world),
        cast_ray(state, 180, world),
        1.0 if -forward <= right < forward else 0.0,
        1.0 if -right < forward <= right else 0.0,
        1.0 if forward < right <= -forward else 0.0,
        1.0 if right <= forward < -right else 0.0,
    )


def cast_ray(state: State, angle: float, world: Maze) -> float:
    """Return the distance to the nearest wall at `angle` to the heading, as a fraction of RANGE."""
    return ray(state.x, state.y, (state.heading + angle) * DEGREE, world.walls, RANGE) / RANGE


def step(state: State, controls: Sequence[float], world: Maze) -> tuple[State, float, bool]:
    """Return the next state, no reward, and whether the robot has reached the goal."""
    turn = clamp(state.turn + controls[0] / 2, -MAX_TURN, MAX_TURN)
    speed = clamp(state.speed + controls[1] / 2, -MAX_SPEED, MAX_SPEED)
    x = state.x + speed * cos(state.heading * DEGREE)
    y = state.y + speed * sin(state.heading * DEGREE)
    bumps = state.bumps
    if distance_to(x, y, world.walls) < RADIUS:
        x, y, bumps = state.x, state.y, bumps + 1
    next_state = State(x, y, state.heading + turn, speed, turn, bumps)
    return next_state, 0.0, compute_goal_distance(next_state, world) < GOAL_RADIUS


def compute_goal_distance(state: State, world: Maze) -> float:
    """Return the distance from the robot to the goal."""
    to_x, to_y = world.goal_x - state.x, world.goal_y - state.y
    return sqrt(to_x * to_x + to_y * to_y)


def fitness(state: State, world: Maze) -> float:
    """Return 100 at the goal, falling to 0 at a distance of the maze's diagonal."""
    distance = compute_goal_distance(state, world)
    diagonal = sqrt(world.width * world.width + world.height * world.height)
    return 100.0 if distance < GOAL_RADIUS else 100 * (1 - distance / diagonal)


def measure(state: State, world: Maze) -> tuple[float, float, float]:
    """Return the MEASURES of a final state."""
    distance = compute_goal_distance(state, world)
    return distance, (1.0 if distance < GOAL_RADIUS else 0.0), state.bumps


def behaviour(state: State, world: Maze) -> tuple[float, float]:
    """Return the final position, relative to `behaviour_area`."""
    side = max(world.width, world.height)
    return (state.x - world.left) / side, (world.top + world.height - state.y) / side


# Drawing has y up, so these functions negate y.


def place(state: State) -> tuple[float, float]:
    """Return the robot's position."""
    return state.x, -state.y


def behaviour_area(world: Maze) -> Fixed:
    """Return the square that the BEHAVIOUR descriptors span."""
    side, bottom = max(world.width, world.height), -world.top - world.height
    return Fixed(world.left, bottom, world.left + side, bottom + side)


def camera(world: Maze) -> Fixed:
    """Return a view of the whole maze."""
    margin = 0.02 * hypot(world.width, world.height)
    right, bottom = world.left + world.width, world.top + world.height
    return Fixed(world.left - margin, -bottom - margin, right + margin, -world.top + margin)


def scenery(world: Maze) -> list[Shape | Label]:
    """Return the walls, the start and the goal."""
    return [
        *(Line(Ink.OBSTACLE, [(x1, -y1), (x2, -y2)]) for x1, y1, x2, y2 in world.walls.tolist()),
        Line(
            Ink.BONE,
            create_circle(State(world.start_x, world.start_y, 0), GOAL_RADIUS),
            dotted=True,
        ),
        Disc(Ink.CONTACT, world.goal_x, -world.goal_y, GOAL_RADIUS),
        Label(Ink.CONTACT, world.goal_x, -world.goal_y - 3 * GOAL_RADIUS, "goal"),
    ]


def draw(state: State, world: Maze) -> list[Shape]:
    """Return the robot and its rays."""
    rays = [
        [
            get_polar_point(state, angle, RADIUS),
            get_polar_point(state, angle, RANGE * cast_ray(state, angle, world)),
        ]
        for angle in (-90, -45, 0, 45, 90, 180)
    ]
    return [
        *(Line(Ink.FAINT, points, dotted=True) for points in rays),
        Line(Ink.STAR, create_circle(state, RADIUS)),
        Line(Ink.STAR, [place(state), get_polar_point(state, 0, RADIUS)]),
    ]


def create_circle(state: State, radius: float) -> list[tuple[float, float]]:
    """Return the points of a circle of `radius` around the robot."""
    return [get_polar_point(state, angle, radius) for angle in range(0, 361, 20)]


def get_polar_point(state: State, angle: float, length: float) -> tuple[float, float]:
    """Return the drawing position at `length` from the robot, at `angle` to its heading."""
    direction = (state.heading + angle) * DEGREE
    return state.x + length * cos(direction), -state.y - length * sin(direction)
