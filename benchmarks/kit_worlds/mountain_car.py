"""Gymnasium's MountainCarContinuous-v0."""

from typing import NamedTuple

from tui_evo.kit import clamp, cos

SENSES = ("position", "speed")
CONTROLS = ("push",)
STEPS, EPISODES = 999, 1


class State(NamedTuple):
    x: float
    speed: float


def start(random):
    return State(random.uniform(-0.6, -0.4), 0)


def sense(state):
    return state.x, state.speed


def step(state, controls):
    push = controls[0]
    speed = clamp(state.speed + 0.0015 * push - 0.0025 * cos(3 * state.x), -0.07, 0.07)
    x = clamp(state.x + speed, -1.2, 0.6)
    if x == -1.2 and speed < 0:
        speed = 0
    if x >= 0.45 and speed >= 0:
        return State(x, speed), 100 - 0.1 * push**2, True
    return State(x, speed), -0.1 * push**2, False
