"""Finds the parts of a body that do not keep their shape."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tui_evo.bodies.body import Body

MIN_STANDING_HEIGHT_RATIO = 0.75  # of the drawn height; a lower body has collapsed
_MAX_INVERTED_FRACTION = 0.25  # of an episode; a triangle inverted for longer is a defect
_MIN_ASPECT_RATIO = 0.05  # height over longest side; a flatter triangle is degenerate
_TOLERANCE = 1e-6


class RigidityDefects(NamedTuple):
    """The parts of a body that deform, by mass index."""

    inverted_triangles: tuple[tuple[int, int, int], ...] = ()
    unconstrained_masses: tuple[int, ...] = ()  # masses outside the largest rigid component


NO_DEFECTS = RigidityDefects()


def find_inverted_triangles(
    body: Body, positions: NDArray[np.floating]
) -> list[tuple[int, int, int]]:
    """Return the triangles that stay inverted in `positions`, of shape (steps, masses, 2).

    Degenerate triangles are excluded: three collinear masses may bend to either side.
    """
    triangles = body.triangles
    corners = np.array(triangles, int).reshape(-1, 3)
    points = np.array(body.masses)[corners]
    drawn_areas, sides = _compute_double_areas(points), points - np.roll(points, 1, axis=1)
    is_degenerate = abs(drawn_areas) < _MIN_ASPECT_RATIO * (sides * sides).sum(axis=2).max(axis=1)
    inverted_fractions = (_compute_double_areas(positions[:, corners]) * drawn_areas < 0).mean(0)
    is_defect = (inverted_fractions > _MAX_INVERTED_FRACTION) & ~is_degenerate
    return [triangles[index] for index in np.flatnonzero(is_defect)]


def build_rigidity_matrix(body: Body) -> NDArray[np.float64]:
    """Return the Jacobian of half the squared link lengths, of shape (links, 2 · masses)."""
    points = np.array(body.masses, float)
    matrix = np.zeros((len(body.links), *points.shape))
    for index, (a, b) in enumerate(body.links):
        matrix[index, a] = points[a] - points[b]
        matrix[index, b] = points[b] - points[a]
    return matrix.reshape(len(body.links), -1)


def find_unconstrained_masses(body: Body) -> tuple[int, ...]:
    """Return the masses that can move, with no change in link length, against the largest part."""
    points, rigidity_matrix = np.array(body.masses, float), build_rigidity_matrix(body)
    # Project a random velocity onto the rigidity matrix's null space, which moves every hinge.
    motion = np.random.default_rng(0).normal(size=points.size)
    motion -= np.linalg.lstsq(rigidity_matrix, rigidity_matrix @ motion, rcond=_TOLERANCE)[0]
    positions, velocities = points @ (1, 1j), motion.reshape(-1, 2) @ (1, 1j)
    components = []  # for each link, a mask of the masses that move rigidly with it
    for a, b in body.links:
        rotation = (velocities[b] - velocities[a]) / (positions[b] - positions[a])
        components.append(
            abs(velocities - velocities[a] - rotation * (positions - positions[a])) < _TOLERANCE
        )
    return tuple(np.flatnonzero(~max(components, key=np.count_nonzero)).tolist())


def _compute_double_areas(corners: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return twice the signed areas of triangles of shape (..., 3, 2)."""
    u, v = (corners[..., corner, :] - corners[..., 0, :] for corner in (1, 2))
    return np.asarray(u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0])
