"""Gymnasium's Acrobot-v1."""

from math import floor, pi
from typing import NamedTuple

from tui_evo.kit import clamp, cos, sin

SENSES = ("cos upper", "sin upper", "cos lower", "sin lower", "upper spin", "lower spin")
CONTROLS = ("left", "rest", "right")
STEPS, EPISODES = 500, 1
TICK, GRAVITY = 0.2, 9.8


class State(NamedTuple):
    upper: float
    lower: float
    upper_spin: float
    lower_spin: float


def start(random):
    return State(*(random.uniform(-0.1, 0.1) for _ in range(4)))


def sense(state):
    upper, lower, upper_spin, lower_spin = state
    return cos(upper), sin(upper), cos(lower), sin(lower), upper_spin, lower_spin


def step(state, controls):
    left, rest, right = controls
    torque = -1.0 if left >= max(rest, right) else 0.0 if rest >= right else 1.0
    k1 = compute_derivatives(state, torque)
    k2 = compute_derivatives(add_scaled(state, k1, TICK / 2), torque)
    k3 = compute_derivatives(add_scaled(state, k2, TICK / 2), torque)
    k4 = compute_derivatives(add_scaled(state, k3, TICK), torque)
    new = add_scaled(
        state, add_scaled(add_scaled(add_scaled(k1, k2, 2.0), k3, 2.0), k4, 1.0), TICK / 6
    )
    new = State(
        wrap_angle(new.upper),
        wrap_angle(new.lower),
        clamp(new.upper_spin, -4 * pi, 4 * pi),
        clamp(new.lower_spin, -9 * pi, 9 * pi),
    )
    is_done = -cos(new.upper) - cos(new.upper + new.lower) > 1
    return new, 0.0 if is_done else -1.0, is_done


def compute_derivatives(state, torque):
    upper, lower, upper_spin, lower_spin = state
    d1, d2 = 3.5 + cos(lower), 1.25 + 0.5 * cos(lower)
    phi2 = 0.5 * GRAVITY * sin(upper + lower)
    phi1 = -(0.5 * lower_spin + upper_spin) * lower_spin * sin(lower)
    phi1 += 1.5 * GRAVITY * sin(upper) + phi2
    lower_turn = torque + d2 / d1 * phi1 - 0.5 * upper_spin**2 * sin(lower) - phi2
    lower_turn /= 1.25 - d2**2 / d1
    return State(upper_spin, lower_spin, -(d2 * lower_turn + phi1) / d1, lower_turn)


def add_scaled(state, rate, time):
    return State(*[state[field] + time * rate[field] for field in range(4)])


def wrap_angle(angle):
    return angle - 2 * pi * floor((angle + pi) / (2 * pi))
