"""The walker's named objectives."""

import numpy as np
import pytest

from tests.support import walker_reference as reference
from tests.support.runs import create_genomes
from tui_evo import Champion, Walker
from tui_evo.storage.champion_files import get_examples_directory


@pytest.mark.parametrize("objective", ["distance", "jump", "efficient", "upright"])
def test_objective_score_matches_reference(objective):
    world = Walker(objective=objective)
    genomes = create_genomes(world, 9, 0.7)
    scores, expected = (
        world.evaluate(genomes),
        [reference.compute_scores(genome)[objective] for genome in genomes],
    )
    assert np.median(abs(scores - expected)) < 0.01 * abs(scores).max()
    assert world.evaluate(genomes[:1] * 0)[0] == pytest.approx(0, abs=1e-3)
    assert world.replay(genomes[:1]).result == scores[0]


def test_upright_objective_penalizes_rolling_gait():
    rolling_champion = Champion.load(get_examples_directory() / "walker-roll.json")
    assert (
        Walker(objective="upright").evaluate([rolling_champion.weights])[0]
        < rolling_champion.fitness / 5
    )
