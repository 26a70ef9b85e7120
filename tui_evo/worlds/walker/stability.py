"""Stiffness limits of the integrator, and tests of whether a body keeps its shape."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import cast

import numpy as np
from numpy.typing import NDArray

from tui_evo.bodies.body import Body
from tui_evo.bodies.drawing import BLANK_BODY
from tui_evo.bodies.rigidity import (
    MIN_STANDING_HEIGHT_RATIO,
    RigidityDefects,
    build_rigidity_matrix,
    find_inverted_triangles,
    find_unconstrained_masses,
)
from tui_evo.errors import SettingError
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.mlp import MlpSpec
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import ShakeResult, Trace, Traceable
from tui_evo.worlds.walker.config import DAMPING, STEPS_PER_SECOND
from tui_evo.worlds.walker.observations import CLOCK

# Fractions of the critical stiffness, at which the body as drawn diverges. A network can bend the
# body until its links align, which makes its fastest mode up to twice as stiff.
_MAX_EVOLVABLE_FRACTION, _SAFE_FRACTION = 0.5, 0.2
_HIGHER_STIFFNESSES = 1200.0, 1600.0, 2000.0, 3000.0
_LOWER_STIFFNESSES = 400.0, 200.0, 100.0, 50.0
_SHAKE_COUNT = 8
_MAX_CLOCK_WEIGHT = 3.0


def find_stiffness(world: World, body: Body) -> float:
    """Return the lowest stiffness at which `body` stands on flat ground in the walker `world`.

    The lowest is best, since stiffer springs can invert the body's triangles. A body that stands
    at none gets a blank drawing's stiffness, or a lower one if that is too stiff to evolve.
    """
    for stiffness in (BLANK_BODY.stiffness, *_HIGHER_STIFFNESSES):
        candidate = replace(body, stiffness=stiffness)
        if not _is_evolvable(world, candidate):
            break
        if measure_height_ratio(world, candidate) >= MIN_STANDING_HEIGHT_RATIO:
            return stiffness
    for stiffness in (BLANK_BODY.stiffness, *_LOWER_STIFFNESSES):
        if _is_evolvable(world, replace(body, stiffness=stiffness)):
            return stiffness
    return _LOWER_STIFFNESSES[-1]


def measure_height_ratio(world: World, body: Body) -> float:
    """Return the minimum height of `body` over its drawn height, with all actions at 0.

    The episode runs on flat ground, with the other settings of the walker `world`.
    """
    drawn_height = np.ptp(np.array(body.masses)[:, 1])
    if not drawn_height:
        return 1.0
    flat_world = world.replace_settings(body=body, terrain="flat")
    network = MlpSpec(spaces=flat_world.spaces, hidden=1)
    weights = np.zeros((1, network.genome_size), np.float32)
    positions = _get_positions(
        cast(Traceable, flat_world).record_trace(GenomeBatch(network, weights))
    )
    return float(min(np.ptp(positions[:, :, 1], axis=1), default=0) / drawn_height)


def run_shake_test(world: World, body: Body) -> ShakeResult:
    """Drive each spring of `body`, the walker `world`'s own, by the clock at a random phase.

    Returns the result of the episode in which the most triangles invert. The seed is fixed.
    """
    network, rng = MlpSpec(spaces=world.spaces, hidden=0), np.random.default_rng(0)
    clock_columns = world.spaces.find_observations(CLOCK.name)
    spring_count, episodes = len(body.springs), []
    for _ in range(_SHAKE_COUNT):
        weights = np.zeros((spring_count, network.genome_size // spring_count), np.float32)
        weights[:, clock_columns] = rng.uniform(
            -_MAX_CLOCK_WEIGHT, _MAX_CLOCK_WEIGHT, (spring_count, len(clock_columns))
        )
        trace = cast(Traceable, world).record_trace(GenomeBatch(network, weights.reshape(1, -1)))
        episodes.append((find_inverted_triangles(body, _get_positions(trace)), trace.replay))
    inverted_triangles, replay = max(episodes, key=lambda episode: len(episode[0]))
    defects = RigidityDefects(tuple(inverted_triangles), find_unconstrained_masses(body))
    return ShakeResult(replay, defects, measure_height_ratio(world, body))


def _get_positions(trace: Trace) -> NDArray[np.floating]:
    """Return the positions of the masses, of shape (steps, masses, 2)."""
    coordinates = np.column_stack([*trace.state.values()])
    return coordinates.reshape(len(coordinates), len(trace.state) // 2, 2)


def _is_evolvable(world: World, body: Body) -> bool:
    try:
        world.replace_settings(body=body, terrain="flat").require_evolvable()
    except SettingError:
        return False
    return True


def compute_safe_stiffness(body: Body) -> float:
    """Return a multiple of 50 at which `body` is stable under any actions; 0 if there is none."""
    return max(math.floor(_SAFE_FRACTION * _compute_critical_stiffness(body) / 50) * 50.0, 0.0)


def require_evolvable(body: Body) -> None:
    """Raise `SettingError` if a network could make the simulation of `body` diverge."""
    if body.stiffness > _MAX_EVOLVABLE_FRACTION * _compute_critical_stiffness(body):
        raise SettingError(
            f"a stiffness of {body.stiffness:,g} is too stiff to evolve: a brain could win by "
            f"blowing the body up; {describe_stability_fix(body)}"
        )


def require_evolvable_body(body: Body, max_links_per_mass: int) -> None:
    """Raise `SettingError` if `body` is too stiff for some shape with `max_links_per_mass`."""
    # the bound for a hub with collinear links, and its neighbors
    max_eigenvalue = max_links_per_mass + 2
    max_stiffness = (
        math.floor(_MAX_EVOLVABLE_FRACTION * _compute_stiffness_limit(max_eigenvalue) / 50) * 50
    )
    if body.stiffness > max_stiffness:
        raise SettingError(
            f"a stiffness of {body.stiffness:,g} is too stiff for a body that evolves, whose "
            f"masses may gain links; a stiffness of {max_stiffness:,} would do"
        )


def describe_stability_fix(body: Body) -> str:
    """Return the clause of an error message that says how to make `body` stable."""
    stiffness = compute_safe_stiffness(body)
    if 0 < stiffness < body.stiffness:
        return f"a stiffness of {stiffness:,g} would do"
    return "join fewer links at its busiest masses"


@lru_cache(maxsize=64)
def _compute_critical_stiffness(body: Body) -> float:
    """Return the stiffness above which the simulation of `body`, as drawn, diverges."""
    lengths = np.array([math.dist(body.masses[a], body.masses[b]) for a, b in body.links])
    directions = build_rigidity_matrix(body) / lengths[:, None]
    return _compute_stiffness_limit(float(np.linalg.norm(directions, 2)) ** 2)


def _compute_stiffness_limit(max_eigenvalue: float) -> float:
    # The step is stable while eigenvalue · (stiffness · dt² + 2 · damping · dt) < 4.
    return round((4 / max_eigenvalue - 2 * DAMPING / STEPS_PER_SECOND) * STEPS_PER_SECOND**2, 3)
