"""Flappy decisions a second on one core, against a plain numba loop over birds."""

import math

import numpy as np
from numba import njit

from benchmarks.ga import evolve_for_trials
from benchmarks.measure import create_random_genomes, measure_best_times, report, use_one_core
from tui_evo import Flappy
from tui_evo.networks.base import GenomeBatch
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.flappy.kernel import create_courses, simulate_courses


@njit(fastmath=True)
def simulate_reference(genomes, gap_tops, frames):
    """Return the frames that each bird survives on each course."""
    survived = np.zeros((len(genomes), len(gap_tops)))
    for bird, w in enumerate(genomes):
        for course, tops in enumerate(gap_tops):
            y, speed, pipe, left = 256.0, 0.0, 0, 500.0
            for _ in range(frames):
                a, b = 8 * (y / 512 - 0.5), 8 * ((tops[pipe] + 60) / 512 - 0.5)
                c, d = (left + 25) / 500 - 0.5, speed / 10
                lead = w[48] - w[57]
                for unit in range(8):
                    offset = 5 * unit
                    total = (
                        w[offset] * a
                        + w[offset + 1] * b
                        + w[offset + 2] * c
                        + w[offset + 3] * d
                        + w[offset + 4]
                    )
                    lead += (w[40 + unit] - w[49 + unit]) / (1 + math.exp(np.float32(-total)))
                speed = (-6.0 if lead > 0 else speed) + 0.3
                y, left = y + speed, left - 3
                if left + 50 <= 80:
                    pipe, left = pipe + 1, left + 270
                if not 15 <= y <= 497 or (left < 120 and not 15 <= y - tops[pipe] <= 105):
                    break
                survived[bird, course] += 1
    return survived


def compare_with_reference(name: str, genomes: np.ndarray) -> None:
    level, batch = Flappy().level, GenomeBatch(Flappy().default_network, genomes)
    tops, frames = create_courses(level, (0, 0), 4, 25), level.count_frames(25)
    ours, theirs = (
        simulate_courses(batch, level, tops, False, Threads(1))[:, :, 0],
        simulate_reference(genomes, tops, frames),
    )
    assert abs(ours.sum() / theirs.sum() - 1) < 0.05, "the peer plays another game"
    times = measure_best_times(
        lambda: simulate_courses(batch, level, tops, False, Threads(1)),
        lambda: simulate_reference(genomes, tops, frames),
        rounds=12,
    )
    rate, peer = ours.sum() / times[0], theirs.sum() / times[1]
    report(
        f"{name}: {rate / 1e6:.0f} M decisions/s; plain {peer / 1e6:.1f} M",
        f"{rate / peer:.1f}×",
        "5×",
    )


if __name__ == "__main__":
    use_one_core()
    compare_with_reference("random flock", create_random_genomes(1024, 58))
    compare_with_reference(
        "trained flock",
        evolve_for_trials(Flappy(), 100 * 256, population=256).state.population.genomes,
    )
