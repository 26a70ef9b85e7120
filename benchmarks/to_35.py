"""Wall time to a distance of 35 on one core: es against evosax on hand-tuned JAX."""

import math
from functools import partial
from time import perf_counter

import numpy as np

from benchmarks.measure import report, use_one_core
from tui_evo import Run, Walker

GOAL, MAX_TRIALS, SEEDS = 35, 100_000, range(101, 116)


def run_es(seed: int):
    run = Run(Walker(), strategy="es", seed=seed, threads=1)
    while run.trials < MAX_TRIALS:
        yield run.step().champion.fitness


def measure_median_seconds(search) -> float:
    def measure_seconds(seed: int) -> float:
        start = perf_counter()
        return perf_counter() - start if any(best >= GOAL for best in search(seed)) else math.inf

    measure_seconds(0)  # compiles
    return np.median([measure_seconds(seed) for seed in SEEDS])


if __name__ == "__main__":
    use_one_core()
    from benchmarks.evosax_peers import Peer, iter_best_scores
    from benchmarks.jax_peer import create_evaluator

    evaluate, genes = create_evaluator(Walker().body), Walker().genome_size
    peers = [Peer("PGPE", 32, 0.3, 0.08), Peer("PGPE", 32, 0.1, 0.03), Peer("PGPE", 64, 0.3, 0.08)]
    peer_seconds, peer = min(
        (
            measure_median_seconds(
                partial(iter_best_scores, each, evaluate, genes, trials=MAX_TRIALS)
            ),
            each,
        )
        for each in peers
    )
    es_seconds = measure_median_seconds(run_es)
    report(
        f"es {es_seconds:.3f} s; {peer} {peer_seconds:.2f} s",
        f"1/{peer_seconds / es_seconds:.0f}",
        "1/5",
    )
