"""How much of its size a drawn animal keeps under its `ga` champion, solid and not."""

from dataclasses import replace

import numpy as np

from benchmarks.measure import report
from tests.support.bodies import ANIMALS
from tui_evo import Run, Walker
from tui_evo.bodies.body import Body

SEEDS, TRIALS = (101, 102, 103), 20_000


def compute_size(points: np.ndarray) -> np.ndarray:
    """Return the root mean square distance of points (..., masses, 2) from their centroid."""
    return np.sqrt(points.var(axis=-2).sum(axis=-1))


def measure_size_retention(body: Body, seed: int) -> tuple[float, float]:
    """Return the champion's relative mean size in its trial's second half, and its fitness."""
    run = Run(Walker(body=body), seed=seed)
    while run.trials < TRIALS:
        run.step()
    champion = run.champion
    state = run.world.record_trace(champion.batch).state
    path = np.column_stack([*state.values()]).reshape(-1, len(body.masses), 2)
    return compute_size(path[len(path) // 2 :]).mean() / compute_size(
        np.array(body.masses)
    ), champion.fitness


def measure(body: Body) -> None:
    sizes, distances = zip(*(measure_size_retention(body, seed) for seed in SEEDS), strict=True)
    name = f"{body.name}, {'solid' if body.solid else 'not solid'} at {body.stiffness:g}"
    report(f"{name}: size kept", " ".join(f"{each:.2f}" for each in sizes))
    report(f"{name}: median distance", f"{np.median(distances):.1f}")


if __name__ == "__main__":
    for animal in ANIMALS:
        measure(replace(animal, stiffness=Walker().find_stiffness(animal)))
        measure(replace(animal, solid=False, stiffness=200))
