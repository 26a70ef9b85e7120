"""Tunes each evosax peer for each budget, on seeds that benchmarks/search.py does not use."""

from functools import partial
from itertools import product

import numpy as np

from benchmarks.evosax_peers import Peer, iter_best_scores
from benchmarks.measure import report
from tui_evo import Walker

BUDGETS = {100_000: ((32, 64, 128), 12), 1_000_000: ((64, 256, 512), 6)}  # populations, seeds
FIRST_SEED = 5000


def measure_median_best(peer: Peer, trials: int, seeds: range) -> float:
    world = Walker()
    evaluate = partial(world.evaluate, threads=1)
    return np.median(
        [max(iter_best_scores(peer, evaluate, world.genome_size, seed, trials)) for seed in seeds]
    )


def list_candidates(name: str, populations: tuple[int, ...]) -> list[Peer]:
    if name == "Sep-CMA-ES":
        return [Peer(name, *each) for each in product(populations, (0.1, 0.3, 1.0))]
    return [Peer(name, *each) for each in product(populations, (0.1, 0.2, 0.3), (0.03, 0.08))]


if __name__ == "__main__":
    for (trials, (populations, count)), name in product(
        BUDGETS.items(), ("PGPE", "Open-ES", "Sep-CMA-ES")
    ):
        # A third of the seeds screen the candidates, and new seeds select among the best three.
        screening_seeds, selection_seeds = (
            range(FIRST_SEED, FIRST_SEED + count // 3),
            range(FIRST_SEED + 100, FIRST_SEED + 100 + count),
        )
        ranked = sorted(
            list_candidates(name, populations),
            key=lambda peer: -measure_median_best(peer, trials, screening_seeds),
        )
        score, best = max(
            (measure_median_best(peer, trials, selection_seeds), peer) for peer in ranked[:3]
        )
        report(f"{trials:,} trials: {best}", f"{score:.1f}")
