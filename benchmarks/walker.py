"""Walker trials a second on one core, against hand-tuned JAX at its best batch size."""

import numpy as np

from benchmarks.measure import create_random_genomes, measure_best_times, report, use_one_core
from tui_evo import Walker


def compare_with_jax(world: Walker, batches: tuple[int, ...], target: str, rounds: int) -> None:
    from benchmarks.jax_peer import create_evaluator

    peer, genomes = create_evaluator(world.body), create_random_genomes(1024, world.genome_size)
    gentle = genomes[: batches[0]] / 20
    assert np.median(abs(peer(gentle) - world.evaluate(gentle))) < 0.05, "the peer differs"
    ours, *theirs = measure_best_times(
        lambda: world.evaluate(genomes, threads=1),
        *(lambda size=size: np.asarray(peer(genomes[:size])) for size in batches),
        rounds=rounds,
    )
    rate = len(genomes) / ours
    peer_rate, batch = max((size / time, size) for size, time in zip(batches, theirs, strict=True))
    report(
        f"{world.body.name}: {rate:,.0f} trials/s; JAX {peer_rate:,.0f} (batch {batch})",
        f"{rate / peer_rate:.2f}×",
        target,
    )


if __name__ == "__main__":
    use_one_core()
    compare_with_jax(Walker(), (32, 64, 128, 256, 512, 1024), "3.75×; 5× on Zen 5", rounds=150)
