"""Sources of small world files, and functions that load and evaluate them."""

import numpy as np

from tui_evo.networks.base import GenomeBatch
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.kit.loading import load_class_from_source

MINIMAL_SOURCE = '''"""A dot goes right."""
from typing import NamedTuple
SENSES, CONTROLS, STEPS = ("x",), ("push",), 20
class State(NamedTuple):
    x: float
    age: int = 0
def start(random):
    return State(0)
def sense(state):
    return (state.x,)
def step(state, controls):
    gain = 1.0
    return State(state.x + controls[0], state.age + 1), gain, False
'''
REWARD_LINE = "    gain = 1.0\n"

FULL_FEATURED_SOURCE = '''"""A robot roams."""
import math
from typing import NamedTuple
import numpy as np
from tui_evo import kit
from tui_evo.kit import *
SETTINGS = (Number("pace", 0.3, "Speed.", 0.0, 1.0),)
SENSES, CONTROLS = ("left", None, "right", "home"), ("turn", "go")
STEPS, EPISODES, SOLVED, DEFAULTS = 30, 3, 1e9, {"population": 10}
MEASURES = {"bumps": Measure("bumps", "how often it hit a wall")}
BEHAVIOUR = (Trait("x", -2, 2), Trait("y", -2, 2))
ANGLES, BONUS = [-1, 0, 0.5], np.array([0.5, 0.25])
class Room(NamedTuple):
    walls: Walls
    pace: float
class State(NamedTuple):
    x: float
    y: float
    heading: float
    bumps: int = 0
    stuck: bool = False
def setup(settings, random):
    side = random.uniform(1, 2)
    return Room(walls_from([(side, -9, side, 9), (-9, 1, 9, 2), (-1, -9, -1, 9)]), settings.pace)
def start(random):
    return State(0, 0, random.normal(0, 2))
def sense(state, world):
    rays = [ray(state.x, state.y, state.heading + angle, world.walls, 5) for angle in ANGLES]
    return [*rays, atan2(state.y, state.x)]
def step(state, controls, world):
    heading, pace = state.heading + controls[0], world.pace * (1 + controls[1])
    x, y = state.x + pace * kit.cos(heading), state.y + pace * sin(heading)
    if distance_to(x, y, world.walls) < 0.3:
        return state._replace(bumps=state.bumps + 1, stuck=True), 0, state.bumps > 3
    gain = exp(-math.sqrt(x * x + y * y)) + BONUS[state.bumps % 2]
    return State(x, y, heading, bumps=state.bumps), gain, False
def measure(state):
    return (state.bumps,)
def behaviour(state):
    return state.x, state.y
'''

_COMMON_PYTHON_STEP = """\
    x, y = min(FOOD, key=lambda food: math.dist(food, (state.age, 0)))
    gain = x + y * TABLE["y"] + 2.0**-state.age + math.log(state.age + 1, 3)
    for bound in (0, 0.5):
        gain += np.clip(state.age - 3, bound, 4) + math.isclose(state.age / 10, bound)
    gain += np.clip(state.age, None, 2) + math.fmod(-state.age, 3) + max((x, -y), key=abs)
    gain += delay if (delay := math.fabs(state.age - 17.5)) < 2 else 0
"""
# Its rewards do not depend on the actions.
COMMON_PYTHON_SOURCE = (
    MINIMAL_SOURCE.replace(REWARD_LINE, _COMMON_PYTHON_STEP)
    + "import math, numpy as np\nFOOD, TABLE = [(0, 1), (4.5, 9), (9, 3)], {'y': 0.1}"
)


def load_source(source, **settings):
    """Return the world that `source` defines, as if it were the file mine.py."""
    return load_class_from_source(source, "mine.py")(**settings)


def create_random_batch(world, count):
    """Return `count` normally distributed genomes for `world`, from a fixed seed."""
    genomes = np.random.default_rng(0).normal(size=(count, world.genome_size))
    return GenomeBatch(world.default_network, genomes)


def evaluate_source(source):
    """Return the fitness of a random genome in the world that `source` defines."""
    world = load_source(source)
    return world.score(create_random_batch(world, 2), Threads(1))[0]
