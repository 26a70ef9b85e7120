"""Scores have the same bits in any batch and on any number of threads."""

import numpy as np
import pytest

from tests.support.golden_scores import GOLDEN_SCORES, WORLDS, compute_scores
from tests.support.runs import create_genomes
from tui_evo import Walker


def test_scores_and_runs_match_golden_file():
    assert compute_scores() == GOLDEN_SCORES


@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
def test_evaluate_is_independent_of_order_batch_and_threads(world):
    genomes = create_genomes(world, 75)
    expected = world.evaluate(genomes, threads=1)
    assert (world.evaluate(genomes[::-1], threads=3) == expected[::-1]).all()
    assert (world.evaluate(genomes[31:34]) == expected[31:34]).all()
    assert world.evaluate(genomes[74:])[0] == expected[74]


def test_evaluate_is_independent_of_slicing(monkeypatch):
    genomes = create_genomes(Walker(), 7)
    expected = Walker().evaluate(genomes)
    monkeypatch.setattr("tui_evo.parallel.threads._WORK_PER_SLICE", 1)  # 64 genomes a slice
    scores = Walker().evaluate(np.tile(genomes, (30, 1)), threads=2)
    assert (scores.reshape(30, 7) == expected).all()
