"""Adapts an imported body to this simulator: chooses its stiffness, and adds bracing bones."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tui_evo.bodies.body import MAX_LINKS, MIN_STIFFNESS, Body, Link
from tui_evo.errors import SettingError
from tui_evo.worlds.walker.simulation import require_stable, simulate_passive_body
from tui_evo.worlds.walker.stability import compute_safe_stiffness
from tui_evo.worlds.walker.topology import X, Y

_MIN_HEIGHT_RATIO = 0.9  # of the drawn height
_MAX_BRACES = 128
_MIN_BRACE_LENGTH, _MIN_BRACE_STRAIN = 0.5, 0.1
_SLIVER_LENGTH = 0.1  # a triangle with a shorter side cannot resist inversion
_IMPORT_STIFFNESS = 2000.0  # at the default of 200, imported bodies collapse
_MAX_STIFFNESS_RATIO = 2  # the largest evolvable multiple of `compute_safe_stiffness`


def fit_stiffness(body: Body) -> Body:
    """Return `body` at the import stiffness, or at a safe one if that is unstable."""
    body = replace(body, stiffness=_IMPORT_STIFFNESS)
    body.validate()
    if body.stiffness <= _MAX_STIFFNESS_RATIO * compute_safe_stiffness(body):
        with suppress(SettingError):
            require_stable(body)
            return body
    return set_safe_stiffness(body)


def set_safe_stiffness(body: Body) -> Body:
    """Return `body` at its safe stiffness, capped at the import stiffness."""
    body.validate()
    stiffness = min(_IMPORT_STIFFNESS, max(compute_safe_stiffness(body), float(MIN_STIFFNESS)))
    return replace(body, stiffness=stiffness)


def add_braces(body: Body) -> Body:
    """Return `body` with bones added until it stands, or with none if that does not succeed.

    Each bone joins the pair of masses whose distance changed most as the body collapsed.
    """
    height = np.ptp(np.array(body.masses)[:, Y])
    candidate = body = set_safe_stiffness(body)
    for _ in range(min(_MAX_BRACES, MAX_LINKS - len(body.links))):
        states = simulate_passive_body(candidate)
        has_collapsed = states[:, :, Y].max(axis=1) < _MIN_HEIGHT_RATIO * height
        if not has_collapsed.any():
            softer = set_safe_stiffness(candidate)  # more bones lower the safe stiffness
            if softer.stiffness >= candidate.stiffness:
                return candidate
            candidate = softer
            continue
        brace = _find_weakest_pair(candidate, states[has_collapsed.argmax()])
        if brace is None:
            break
        candidate = replace(candidate, bones=(*candidate.bones, brace))
    return body


def _find_weakest_pair(body: Body, state: NDArray[np.float64]) -> Link | None:
    """Return the unlinked pair with the largest strain in `state`; None if all are small."""
    before = _compute_pairwise_distances(np.array(body.masses))
    after = _compute_pairwise_distances(state)
    strains = np.where(
        before < _MIN_BRACE_LENGTH, 0, abs(after - before) / np.maximum(before, _MIN_BRACE_LENGTH)
    )
    linked = np.zeros(strains.shape, bool)
    for a, b in body.links:
        linked[a, b] = linked[b, a] = True
    # pairs whose brace would close a sliver triangle
    slivers = linked @ (linked & (before < _SLIVER_LENGTH))
    strains[linked | slivers | slivers.T] = 0
    a, b = divmod(int(strains.argmax()), len(strains))
    return (a, b) if strains[a, b] > _MIN_BRACE_STRAIN else None


def _compute_pairwise_distances(points: NDArray[np.float64]) -> NDArray[np.float64]:
    dx, dy = (points[:, axis, None] - points[:, axis] for axis in (X, Y))
    return np.sqrt(dx * dx + dy * dy)
