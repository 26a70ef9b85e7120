"""CMA-ES from pycma evolves a walker. Open the result with: tui-evo pycma.json"""

import cma
import numpy as np

from tui_evo import Champion, Walker

world = Walker()
options = {"bounds": [-5, 5], "popsize": 64, "CMA_diagonal": True, "seed": 1, "verbose": -9}
search = cma.CMAEvolutionStrategy(np.zeros(world.genome_size), 0.3, options)

first = None
for _ in range(100):
    genomes = search.ask()
    search.tell(genomes, list(-world.evaluate(genomes)))  # pycma minimises
    first = search.best.x if first is None else first

champion = Champion.from_weights(world, search.best.x, baseline=first)
champion.save("pycma.json")
print(f"from {champion.baseline.fitness:.1f} to {champion.fitness:.1f} {world.unit}")
