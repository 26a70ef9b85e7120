"""World files on disk for tests, and the fixtures that load and unload them."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.paths import DATA_DIRECTORY
from tui_evo.worlds import registry
from tui_evo.worlds.kit import loading

SAMPLE_DIRECTORY = DATA_DIRECTORY / "world-file"
DRIFT_SOURCE = (SAMPLE_DIRECTORY / "drift.py").read_text()
UNSCALED_SOURCE = DRIFT_SOURCE.replace("1e40", "1.0")
DATA_PATH_CODE = 'pathlib.Path(__file__).with_name("origin.txt")'
# By route: the file with the start position, its format, and the code that reads it.
ROUTES = {
    "data at import": ("origin.txt", "{}", f"X = float({DATA_PATH_CODE}.read_text())", "x = X"),
    "data in start": (
        "origin.txt",
        "{}",
        "import numpy",
        f"x = float(numpy.loadtxt({DATA_PATH_CODE}))",
    ),
    "import in start": ("origin.py", "X = {}", "", "from origin import X as x"),
    "sys.path": (
        "../lib/origin.py",
        "X = {}",
        'sys.path.append(str(pathlib.Path(__file__).parent.parent / "lib")); import origin',
        "x = origin.X",
    ),
}


def write_world(header="", statement="x = 1.0", path="drift.py"):
    start = f"{statement}\n    return State(x)"
    source = UNSCALED_SOURCE.replace("return State(1.0)", start)
    Path(path).write_text(f"{source}import os, pathlib, sys\n{header}\n")


def write_route(route, value):
    name, template, header, statement = ROUTES[route]
    write_world(header, statement)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(template.format(value))
    return name


def find_commands(message):
    return [shlex.split(each) for each in re.findall(r": tui-evo ([^;\n]*)", message)]


PUCK_SOURCE = '''"""A puck slides to its mark."""
from typing import NamedTuple
from tui_evo.kit import Disc, Ink, Number

SENSES = ("gap", "speed")
CONTROLS = ("push",)
STEPS = 20
SETTINGS = (Number("wind", 0.25, "A steady push.", 0.0, 1.0),)
DEFAULTS = {"population": 12}

class State(NamedTuple):
    x: float
    speed: float

def start(random):
    return State(random.uniform(-1, 1), 0.0)

def sense(state):
    return state.x, state.speed

def step(state, controls, world):
    speed = state.speed + 0.1 * (controls[0] + world.wind)
    return State(state.x + 0.1 * speed, speed), 1 - abs(state.x), False

def draw(state):
    return [Disc(Ink.STAR, state.x, 0, 0.1)]
'''
EDITED_PUCK_SOURCE = PUCK_SOURCE.replace("1 - abs", "2 - abs")


@pytest.fixture(autouse=True)
def unload_worlds(monkeypatch):
    """Start with no world loaded, as in a new process; return a function that restores that."""
    monkeypatch.setattr(registry, "_loaded_classes", {})
    monkeypatch.setattr(loading, "_class_cache", {})

    def unload():
        registry._loaded_classes.clear()
        loading._class_cache.clear()

    return unload


@pytest.fixture
def puck(cli, unload_worlds):
    """Write puck.py, evolve the run `mine` and the champion c.json in it, and return its path."""
    Path("puck.py").write_text(PUCK_SOURCE)
    flags = "--world", "puck.py", "--wind", 0.5, "--name", "mine", "--out", "c.json"
    assert cli("evolve", "--generations", 2, *flags)[0] == 0
    unload_worlds()
    return Path("puck.py")
