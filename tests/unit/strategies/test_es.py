"""The evolution strategy."""

import numpy as np

from tests.support.runs import create_evolved_run
from tests.support.search import ObjectiveWorld


def test_samples_are_mirrored_and_stagnant_searches_restart():
    run = create_evolved_run(
        ObjectiveWorld(lambda genomes: np.ones(len(genomes))), 2, strategy="es"
    )
    samples = run.state.population.genomes.reshape(2, 2, 16, 158)
    assert (samples[:, 0] == -samples[:, 1]).all()
    for _ in range(100):
        run.step()
    assert run.state.strategy_state.ages.tolist() == [1, 1]
