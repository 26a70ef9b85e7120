"""es against evosax's strategies on our kernel, on seeds that played no part in any tuning."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.evosax_peers import Peer, iter_best_scores
from benchmarks.ga import evolve_for_trials
from benchmarks.measure import report
from tui_evo import Flappy, Walker, compare

FIRST_SEED = 101
SEEDS = {100_000: 30, 1_000_000: 15}
TUNED = {  # by search_tuning.py; the last of each is another setting known to do well
    100_000: [
        Peer("PGPE", 32, 0.3, 0.08),
        Peer("Open-ES", 32, 0.1, 0.03),
        Peer("Sep-CMA-ES", 64, 0.1),
        Peer("PGPE", 32, 0.1, 0.03),
    ],
    1_000_000: [
        Peer("PGPE", 64, 0.3, 0.03),
        Peer("Open-ES", 64, 0.3, 0.03),
        Peer("Sep-CMA-ES", 64, 0.3),
        Peer("PGPE", 256, 0.3, 0.03),
    ],
}
OTHER_WORLDS = {"body": "biped"}, {"body": "wheel"}, {"terrain": "hills"}


def run_peer(peer: Peer, trials: int, seed: int, scaled: bool) -> float:
    world = Walker()
    scales = world.default_network.gene_scales if scaled else 1

    def evaluate(genomes):
        return world.evaluate(np.clip(np.asarray(genomes) * scales, -5, 5), threads=1)

    return max(iter_best_scores(peer, evaluate, world.genome_size, seed, trials))


def compare_with_peers(pool: ProcessPoolExecutor, trials: int) -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + SEEDS[trials])
    # The last shows how much of es's lead is its gene scales.
    for peer, scaled in [*((each, False) for each in TUNED[trials]), (TUNED[trials][0], True)]:
        jobs = [pool.submit(run_peer, peer, trials, seed, scaled) for seed in seeds]
        name = f"{peer}{' with our gene scales' if scaled else ''}, {trials:,} trials"
        report(name, f"{np.median([job.result() for job in jobs]):.1f}")
    half = compare(vary={"strategy": ["es"]}, seed=FIRST_SEED, seeds=len(seeds), trials=trials // 2)
    report(f"es, {trials // 2:,} trials", f"{half.arms[0].median:.1f}", "the best peer's")


if __name__ == "__main__":
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for trials in SEEDS:
            compare_with_peers(pool, trials)
    for world in OTHER_WORLDS:
        both = compare(vary={"strategy": ["es", "ga"]}, seed=FIRST_SEED, seeds=15, **world)
        medians = ", ".join(f"{arm.median:.1f}" for arm in both.arms)
        report(f"{world}, 50,000 trials: es, ga", f"{medians}; {both.verdict}")
    for level in ("arcade", "classic"):
        world = Flappy(level=level)
        runs = [
            evolve_for_trials(world, 9600, strategy="es", seed=FIRST_SEED + index)
            for index in range(10)
        ]
        finished = sum(world.is_mastered(run.champion.fitness) for run in runs)
        passed = np.median(
            [world.evaluate_unseen_courses(run.champion.batch, 20, 1000) for run in runs]
        )
        report(
            f"es on {level}, 150 generations",
            f"{finished} of 10 finish; {passed:.0f} of 1,000 new pipes",
        )
