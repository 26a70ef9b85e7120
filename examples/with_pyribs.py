"""MAP-Elites from pyribs evolves walkers. Open the best with: tui-evo pyribs.json

The two measures are how far each walks on ice and over hills, so the archive shows which gaits
carry over.
"""

import numpy as np
from ribs.archives import GridArchive
from ribs.emitters import GaussianEmitter
from ribs.schedulers import Scheduler

from tui_evo import Champion, Walker

world, elsewhere = Walker(), [Walker(friction=0.1), Walker(terrain="hills")]
genes = world.genome_size
archive = GridArchive(solution_dim=genes, dims=(20, 20), ranges=[(-10, 20)] * 2, seed=1)
emitter = GaussianEmitter(archive, sigma=0.3, x0=np.zeros(genes), bounds=[(-5, 5)] * genes, seed=1)
scheduler = Scheduler(archive, [emitter])

first = None
for _ in range(100):
    genomes = scheduler.ask()
    measures = np.column_stack([other.evaluate(genomes) for other in elsewhere])
    scheduler.tell(world.evaluate(genomes), measures)
    first = archive.best_elite["solution"] if first is None else first

champion = Champion.from_weights(world, archive.best_elite["solution"], baseline=first)
champion.save("pyribs.json")
print(f"{len(archive)} kinds; from {champion.baseline.fitness:.1f} to {champion.fitness:.1f}")
