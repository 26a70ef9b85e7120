"""MAP-Elites."""

import numpy as np
import pytest

from tests.support.runs import create_batch, create_evolved_run
from tui_evo import Flappy, Walker
from tui_evo.parallel.threads import Threads
from tui_evo.strategies.map_elites import GRID_SIZE


@pytest.mark.parametrize("world", [Walker(), Flappy()], ids=lambda world: world.name)
def test_archive_cells_match_their_descriptors_and_never_worsen(world):
    run = create_evolved_run(world, 20, strategy="map-elites")
    earlier_scores = run.state.strategy_state.scores
    for _ in range(20):
        run.step()
    archive = run.state.strategy_state
    [filled] = np.isfinite(archive.scores).nonzero()
    assert len(filled) > 40
    assert (archive.scores >= earlier_scores).all()
    scores, descriptors = world.evaluate_with_descriptors(
        create_batch(world, archive.elites[filled]), (1, 0), Threads()
    )
    assert (scores == archive.scores[filled]).all()
    for values, descriptor, indices in zip(
        descriptors.T, world.descriptors, divmod(filled, GRID_SIZE)[::-1], strict=True
    ):
        edges = np.linspace(descriptor.low, descriptor.high, GRID_SIZE + 1)[1:-1]
        assert (np.digitize(values, edges) == indices).all()
