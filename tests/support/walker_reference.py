"""A float64 reference implementation of the walker, which imports nothing from the product."""

import cmath
import math
from itertools import combinations, pairwise, takewhile

BOX = {
    "masses": [(0, 0), (1, 0), (1, 0.7), (0, 0.7)],
    "springs": [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (1, 3)],
}
DT = 1 / 120


def apply_layer(weights, inputs, unit_count):
    """Return the outputs of a tanh layer. Each unit's weights end with its bias."""
    rows = [weights[index * (len(inputs) + 1) :][: len(inputs) + 1] for index in range(unit_count)]
    return [math.tanh(sum(map(float.__mul__, row, [*inputs, 1.0], strict=True))) for row in rows]


def compute_wave(x, length, phase, rising_fraction):
    """Return a triangle wave in [0, 1]."""
    position = (x / length + phase) % 1
    return (
        position / rising_fraction
        if position < rising_fraction
        else (1 - position) / (1 - rising_fraction)
    )


def compute_hill_height(x):
    peak = compute_wave(x, 8, -1 / 16, 0.5)
    return 0.8 * peak * peak * (3 - 2 * peak)


def compute_stair_height(x):
    treads, remainder = divmod(x - 1.5, 2)
    return 0.15 + 0.2 * (treads + min(remainder * 16, 1))


TERRAINS = {
    "flat": lambda x: 0.0,
    "slope": lambda x: 0.15 * x,
    "hills": compute_hill_height,
    "steps": compute_stair_height,
    "rough": lambda x: (
        0.16 * compute_wave(x, 2.3, 0.1, 0.5)
        + 0.09 * compute_wave(x, 0.97, 0.4, 0.35)
        + 0.04 * compute_wave(x, 0.41, 0.7, 0.6)
    ),
}


def move_on_terrain(x, y, vx, vy, ground, friction):
    """Return a mass's (x, y, vx, vy) after one step with contact against `ground`."""
    run = math.copysign(max(abs(vx * DT), 0.01), -1 if vx < 0 else 1)
    angle = math.atan((ground(x + run) - ground(x)) / run)
    local_velocity = complex(vx, vy) * cmath.rect(1, -angle)
    impulse = max(-(y - ground(x)) * math.cos(angle) / DT - local_velocity.imag, 0)
    friction_impulse = max(-friction * impulse, min(local_velocity.real, friction * impulse))
    velocity = (local_velocity + complex(-friction_impulse, impulse)) * cmath.rect(1, angle)
    x += velocity.real * DT
    return x, max(y + velocity.imag * DT, ground(x)), velocity.real, velocity.imag


def compute_area_forces(body, x, y):
    """Return the force on each mass of a solid body, as x + iy."""
    links = {frozenset(link) for link in [*body["springs"], *body.get("bones", [])]}
    triangles = [
        corners
        for corners in combinations(range(len(x)), 3)
        if all(frozenset(side) in links for side in combinations(corners, 2))
    ]
    max_triangle_count = max(
        sum(mass in corners for corners in triangles) for mass in range(len(x))
    )
    area_stiffness = min(4 * body["stiffness"], 20_000 / max_triangle_count)
    forces = [0j] * len(x)
    for corners in triangles:
        drawn = [complex(*body["masses"][mass]) for mass in corners]
        current = [complex(x[mass], y[mass]) for mass in corners]
        drawn_area, area = (((b - a).conjugate() * (c - a)).imag for a, b, c in (drawn, current))
        sides = sum(abs(a - b) ** 2 for a, b in combinations(drawn, 2))
        magnitude = (
            area_stiffness * min(max(0.75 - area / drawn_area, 0), 1.75) * drawn_area / sides
        )
        for index, mass in enumerate(corners):
            forces[mass] += magnitude * 1j * (current[index - 1] - current[index - 2])
    return forces


def simulate_episode(
    genome, body=BOX, steps=720, gravity=9.8, friction=0.9, terrain="flat", action_log=None
):
    """Return the masses' (x, y) after settling and after each step.

    Each step's actions are appended to `action_log`, if it is given.
    """
    ground, contact_distance = TERRAINS[terrain], 0 if terrain == "flat" else 0.002
    genome = [float(weight) for weight in genome]
    springs, links = body["springs"], [*body["springs"], *body.get("bones", [])]
    x = [float(x - min(body["masses"])[0]) for x, _ in body["masses"]]
    lowest = min(y - ground(mass_x) for mass_x, (_, y) in zip(x, body["masses"], strict=True))
    y = [float(y - lowest) for _, y in body["masses"]]
    vx, vy = [0.0] * len(x), [0.0] * len(x)
    rest_lengths = [math.dist(body["masses"][a], body["masses"][b]) for a, b in links]
    positions = []
    for step in range(-round(1 / DT), steps):
        lengths = [math.sqrt((x[b] - x[a]) ** 2 + (y[b] - y[a]) ** 2 + 1e-12) for a, b in links]
        outputs = [0.0] * len(links)
        if step >= 0:
            phase = 2 * math.pi * 1.5 * step * DT
            strains = [lengths[index] / rest_lengths[index] - 1 for index in range(len(springs))]
            contacts = [
                float(h - ground(mass_x) <= contact_distance)
                for mass_x, h in zip(x, y, strict=True)
            ]
            inputs = [math.sin(phase), math.cos(phase), *strains, *contacts]
            hidden = apply_layer(genome, inputs, 8)
            outputs[: len(springs)] = apply_layer(
                genome[8 * (len(inputs) + 1) :], hidden, len(springs)
            )
            if action_log is not None:
                action_log.append(outputs[: len(springs)])
        old_vx, old_vy = vx[:], vy[:]
        for (a, b), length, rest, output in zip(links, lengths, rest_lengths, outputs, strict=True):
            ux, uy = (x[b] - x[a]) / length, (y[b] - y[a]) / length
            length_rate = (old_vx[b] - old_vx[a]) * ux + (old_vy[b] - old_vy[a]) * uy
            tension = (
                body.get("stiffness", 200) * (length - rest * (1 + 0.25 * output)) + 4 * length_rate
            )
            for mass, sign in ((a, 1), (b, -1)):
                vx[mass] += sign * tension * ux * DT
                vy[mass] += sign * tension * uy * DT
        if body.get("solid"):
            for mass, force in enumerate(compute_area_forces(body, x, y)):
                vx[mass] += force.real * DT
                vy[mass] += force.imag * DT
        for mass in range(len(x)):
            vy[mass] -= gravity * DT
            if terrain != "flat":
                moved = move_on_terrain(x[mass], y[mass], vx[mass], vy[mass], ground, friction)
                x[mass], y[mass], vx[mass], vy[mass] = moved
                continue
            impulse = max(-y[mass] / DT - vy[mass], 0)
            vy[mass] += impulse
            vx[mass] -= max(-friction * impulse, min(vx[mass], friction * impulse))
            x[mass] += vx[mass] * DT
            y[mass] = 0.0 if impulse > 0 else y[mass] + vy[mass] * DT
        if step >= -1:
            positions.append(list(zip(x, y, strict=True)))
    return positions


def compute_distance(positions):
    """Return the displacement in x of the center of mass, from the first step to the last."""
    first, last = (
        sum(x for x, _ in points) / len(points) for points in (positions[0], positions[-1])
    )
    return last - first


def compute_scores(genome, body=BOX):
    """Return each objective's score on flat ground."""
    action_log = [[0.0] * len(body["springs"])]
    positions = simulate_episode(genome, body, action_log=action_log)
    changes = [abs(a - b) for pair in pairwise(action_log) for a, b in zip(*pair, strict=True)]
    mean_y = sum(y for _, y in body["masses"]) / len(body["masses"])
    rises = [y - mean_y for _, y in body["masses"]]

    def is_upright(points):
        uprightness = sum(rise * y for rise, (_, y) in zip(rises, points, strict=True))
        return uprightness >= sum(rise**2 for rise in rises) / 2

    return {
        "distance": compute_distance(positions),
        "jump": max(min(y for _, y in points) for points in positions),
        "efficient": compute_distance(positions) / (sum(changes) / 4 / len(body["springs"]) + 5),
        "upright": compute_distance(list(takewhile(is_upright, positions))),
    }
