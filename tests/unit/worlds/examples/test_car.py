"""The car's rules in plain Python, against references that use no gates or wall windows."""

import hashlib
import math
from functools import cache

import numpy as np
import pytest

from tests.support.paths import SNAPSHOTS_DIRECTORY
from tui_evo import Champion
from tui_evo.kit import Random
from tui_evo.worlds.examples import car

SNAPSHOT = SNAPSHOTS_DIRECTORY / "car.json"
get_track = cache(car.generate_track)


def to_complex(points):
    return points[:, 0] + 1j * points[:, 1]


def get_all_walls(track):
    sides = to_complex(track.left), to_complex(track.right)
    return np.concatenate(sides), np.concatenate([np.roll(side, -1) for side in sides])


def find_crossings(origin, direction, track):
    """Return the distance to each wall that the ray hits, in multiples of `direction`."""
    one, other = ((ends - origin) / direction for ends in get_all_walls(track))
    hit = one.imag * other.imag < 0
    one, other = one[hit], other[hit]
    distances = one.real + (other.real - one.real) * one.imag / (one.imag - other.imag)
    return distances[distances > 0]


def simulate_car(track, driver, state=None):
    states = [state or car.start(Random((0, 0), 0), track)]
    for _ in range(car.STEPS):
        state, reward, has_ended = car.step(states[-1], driver(car.sense(states[-1], track)), track)
        assert reward == state.laps - states[-1].laps
        states.append(state)
        if has_ended:
            break
    return states


def create_driver(speed):
    """Return a policy that steers toward open road at `speed` m/s."""

    def compute_actions(observations):
        steer = 2 * (observations[3] - observations[1]) + 2 * (observations[4] - observations[0])
        return max(-1, min(steer, 1)), max(-1, min(speed - 10 * (observations[5] + 1), 1))

    return compute_actions


def test_tracks_have_lap_length_bend_both_ways_and_never_cross():
    directions = set()
    for track in map(get_track, range(60)):
        centerline = to_complex(track.left + track.right) / 2
        steps = np.roll(centerline, -1) - centerline
        assert abs(steps).sum() == pytest.approx(car.LAP_LENGTH)
        turns = np.angle(steps / np.roll(steps, 1))
        assert min(turns[turns > 0].sum(), -turns[turns < 0].sum()) > 1
        directions.add(round(turns.sum() / math.tau))
        for one, other in zip(*get_all_walls(track), strict=True):
            origin = one + (other - one) * (1e-3 + 1e-9j)  # offset from this wall and its neighbors
            assert not (find_crossings(origin, 0.998 * (other - one), track) < 1).any()
    assert directions == {-1, 1}


def test_generate_track_matches_golden_digest():
    assert hashlib.sha256(get_track(1).nearby.tobytes()).hexdigest()[:16] == "4a04db83ce6e6a0c"


@pytest.mark.parametrize("seed", range(3))
def test_ray_distances_match_brute_force_search(seed):
    track = get_track(seed)
    states = simulate_car(track, create_driver(15))
    assert states[-1].laps > 1
    for state in states[::5]:
        origin, expected = complex(state.x, state.y), []
        for angle in car.RAY_ANGLES:
            direction = np.exp(1j * (state.heading + angle))
            expected.append(min(find_crossings(origin, direction, track).min(), car.RAY_LENGTH))
        actual = 10 * (np.array(car.sense(state, track)[:5]) + np.array([1, 1, 2, 1, 1]))
        assert actual == pytest.approx(expected)


def test_laps_track_distance_and_decrease_in_reverse():
    track = get_track(0)
    states = simulate_car(track, create_driver(15))
    distance = abs(np.diff([complex(state.x, state.y) for state in states])).sum()
    assert states[-1].laps * car.LAP_LENGTH == pytest.approx(distance, rel=0.1)
    reversed_state = states[200]._replace(
        heading=states[200].heading + math.pi, speed=0.0, slide=0.0
    )
    final_state = simulate_car(track, lambda observations: (0, 1), reversed_state)[-1]
    assert final_state.laps < reversed_state.laps


def test_circling_parking_and_reversing_earn_no_laps():
    for controls in (1, 0.1), (-1, 0.1), (0, 0), (0, -1):
        states = simulate_car(get_track(0), lambda observations, controls=controls: controls)
        assert len(states) < car.STEPS / 2
        assert states[-1].laps < 0.02


def test_car_without_braking_crashes_without_tunneling():
    for track in map(get_track, range(10)):
        *_, before, last = simulate_car(track, create_driver(100))
        assert last.crashed
        assert last.laps < 1
        assert last.skid_time > 0
        origin = complex(before.x, before.y)
        assert find_crossings(origin, complex(last.x, last.y) - origin, track).min() > 1


def test_acceleration_is_limited_by_grip():
    states = simulate_car(get_track(0), create_driver(22))
    positions = np.array([complex(state.x, state.y) for state in states])
    drag = car.ENGINE * (states[-1].top_speed / car.TOP_SPEED) ** 2
    assert car.SLIDING_GRIP < abs(np.diff(positions, 2)).max() * car.RATE**2 <= car.GRIP + drag


def test_example_champion_completes_unseen_track():
    policy = Champion.load(SNAPSHOT).policy()
    last = simulate_car(
        get_track(0), lambda observations: [float(action) for action in policy(observations)]
    )[-1]
    assert last.laps > 1.2
    assert not last.crashed
