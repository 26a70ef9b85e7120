"""Gymnasium's CartPole-v1."""

from typing import NamedTuple

from tui_evo.kit import cos, sin

SENSES = ("position", "speed", "angle", "spin")
CONTROLS = ("push",)
STEPS, EPISODES = 500, 1

GRAVITY, CART, POLE, HALF_LENGTH, FORCE, TICK = 9.8, 1.0, 0.1, 0.5, 10.0, 0.02
PER_MASS = 1 / (CART + POLE)


class State(NamedTuple):
    x: float
    speed: float
    angle: float
    spin: float


def start(random):
    return State(*(random.uniform(-0.05, 0.05) for _ in range(4)))


def sense(state):
    return state


def step(state, controls):
    x, speed, angle, spin = state
    force = FORCE if controls[0] > 0 else -FORCE
    sine, cosine = sin(angle), cos(angle)
    shove = (force + POLE * HALF_LENGTH * spin**2 * sine) * PER_MASS
    turn = (GRAVITY * sine - cosine * shove) / (HALF_LENGTH * (4 / 3 - POLE * PER_MASS * cosine**2))
    push = shove - POLE * HALF_LENGTH * PER_MASS * turn * cosine
    state = State(x + TICK * speed, speed + TICK * push, angle + TICK * spin, spin + TICK * turn)
    return state, 1.0, abs(state.x) > 2.4 or abs(state.angle) > 0.2095
