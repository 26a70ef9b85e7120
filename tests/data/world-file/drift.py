"""A point is steered to a target. SCALE makes every score larger than 1e30 in magnitude."""

from typing import NamedTuple

SENSES = ("offset", "bias")
CONTROLS = ("push", "brake")
STEPS = 10
SCALE = 1e40


class State(NamedTuple):
    x: float


def start(random):
    return State(1.0)


def sense(state):
    return state.x, -0.5


def step(state, controls):
    x = state.x + 0.3 * controls[0] - 0.1 * controls[1]
    return State(x), -SCALE * x * x, False
