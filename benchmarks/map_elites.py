"""map-elites against pyribs's MAP-Elites, on the same grid and trials."""

from functools import partial

import numpy as np
from ribs.archives import GridArchive
from ribs.emitters import GaussianEmitter, IsoLineEmitter
from ribs.schedulers import Scheduler

from benchmarks.ga import evolve_for_trials
from benchmarks.measure import report
from tui_evo import Walker
from tui_evo.networks.base import GenomeBatch
from tui_evo.parallel.threads import Threads
from tui_evo.strategies.map_elites import GRID_SIZE

TRIALS, BATCH, SEEDS = 100_000, 64, range(101, 106)
EMITTERS = {
    **{f"Gaussian {size}": partial(GaussianEmitter, sigma=size) for size in (0.1, 0.3)},
    **{f"iso+line {size}": partial(IsoLineEmitter, iso_sigma=size) for size in (0.05, 0.1, 0.3)},
}


def run_map_elites(seed: int) -> tuple[int, float]:
    scores = evolve_for_trials(
        Walker(), TRIALS, strategy="map-elites", seed=seed
    ).state.strategy_state.scores
    return np.isfinite(scores).sum(), scores[np.isfinite(scores)].sum()


def run_pyribs(emitter: partial, seed: int) -> tuple[int, float]:
    world = Walker()
    genes, ranges = world.genome_size, [(trait.low, trait.high) for trait in world.descriptors]
    archive = GridArchive(solution_dim=genes, dims=(GRID_SIZE, GRID_SIZE), ranges=ranges, seed=seed)
    first = np.random.default_rng(seed).uniform(-1, 1, (BATCH, genes))
    limits = {"bounds": [(-5, 5)] * genes, "batch_size": BATCH, "seed": seed}
    scheduler = Scheduler(archive, [emitter(archive, initial_solutions=first, **limits)])
    for _ in range(0, TRIALS, BATCH):
        batch = GenomeBatch(world.default_network, scheduler.ask())
        scheduler.tell(*world.evaluate_with_descriptors(batch, (seed, 0), Threads(1)))
    return len(archive), archive.data("objective").sum()


if __name__ == "__main__":
    peers = {f"pyribs, {name}": partial(run_pyribs, each) for name, each in EMITTERS.items()}
    for name, search in {"map-elites": run_map_elites, **peers}.items():
        cells, total = np.median([search(seed) for seed in SEEDS], axis=0)
        report(name, f"{cells:.0f} cells, summing to {total:,.0f}")
