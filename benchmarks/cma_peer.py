"""Squared error of `cma` and of pycma on curve fits, at equal population and trials.

The strategy was tuned on seeds from 7000.
"""

from statistics import median

import cma
import numpy as np

from benchmarks.measure import report
from tui_evo import Run
from tui_evo.arrays import ScoreArray
from tui_evo.networks.base import WEIGHT_LIMIT, GenomeBatch
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.base import World

SEEDS, POPULATION, GENERATIONS = range(101, 106), 64, 250
X = np.linspace(-1, 1, 21)
CURVES = {
    "parabola": (X, X * X - 0.5),
    "parabola, input × 100": (100 * X, X * X - 0.5),
    "parabola, input × 0.1": (0.1 * X, X * X - 0.5),
    "parabola, input + 3": (X + 3, X * X - 0.5),
    "sine": (X, 0.8 * np.sin(6 * X + 1)),
}


class CurveFit(World):
    name = "curve"
    summary = "fits a curve with 8 hidden units"
    spaces = SpaceSpec(observation_names=("x",), action_names=("y",))

    def __init__(self, inputs: ScoreArray, targets: ScoreArray) -> None:
        super().__init__()
        self.x_values, self.targets = inputs, targets

    def score(self, batch: GenomeBatch, threads: Threads) -> ScoreArray:
        return -self.compute_errors(batch.genomes.astype(float))

    def compute_errors(self, genomes: ScoreArray) -> ScoreArray:
        """Return the summed squared error of each row of `genomes`."""
        genes = genomes[..., None]
        hidden = np.tanh(genes[:, 0:16:2] * self.x_values + genes[:, 1:16:2])
        outputs = np.tanh((hidden * genes[:, 16:24]).sum(axis=1) + genes[:, 24])
        return np.asarray(((outputs - self.targets) ** 2).sum(axis=1))


def run_cma(world: CurveFit, seed: int) -> float:
    """Return the lowest error that our strategy reaches."""
    run = Run(world, strategy="cma", population=POPULATION, seed=seed, threads=1)
    return -max(run.step().champion.fitness for _ in range(GENERATIONS))


def run_pycma(world: CurveFit, seed: int) -> float:
    """Return the lowest error that pycma reaches, within the same weight limit."""
    bounds = [-WEIGHT_LIMIT, WEIGHT_LIMIT]
    options = {"bounds": bounds, "popsize": POPULATION, "seed": seed, "verbose": -9}
    search = cma.CMAEvolutionStrategy(np.zeros(world.genome_size), 0.5, options)
    for _ in range(GENERATIONS):
        genomes = search.ask()
        search.tell(genomes, world.compute_errors(np.array(genomes)).tolist())
    return float(search.best.f)


if __name__ == "__main__":
    for name, curve in CURVES.items():
        ours, theirs = (
            median(optimize(CurveFit(*curve), seed) for seed in SEEDS)
            for optimize in (run_cma, run_pycma)
        )
        report(f"{name}: median error", f"{ours:.2g}", f"pycma's {theirs:.2g}")
