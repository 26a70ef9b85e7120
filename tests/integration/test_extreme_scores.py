"""Runs and champions can be saved and loaded with any floating-point scores."""

import math
import sys

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.paths import DATA_DIRECTORY
from tui_evo import Champion, Run, load_world
from tui_evo.evolution.loop import NoFiniteScoreError
from tui_evo.strategies import STRATEGIES

MAX_FLOAT = sys.float_info.max
EXTREMES = [MAX_FLOAT, 1e300, 3.5e38, 1e30, 2.0**63, 1.0, 0.0, 1e-46, 5e-324, math.inf, math.nan]
SCORES = st.sampled_from([*EXTREMES, *(-value for value in EXTREMES)]) | st.floats()


def patch_scores(patch, world_class, values):
    """Make `world_class` score each genome with one of `values`, chosen by the genome's bits."""

    def get_scores(_world, batch, *_):
        indices = batch.genomes.view(np.uint32).sum(axis=1, dtype=np.uint64) // 7 % len(values)
        return np.array(values)[indices]

    def evaluate_with_descriptors(world, batch, *_):
        with np.errstate(all="ignore"):
            descriptors = batch.genomes[:, 3:5] * np.resize(values, 2).astype(np.float32)
        return get_scores(world, batch), descriptors

    patch.setattr(world_class, "score", get_scores)
    patch.setattr(world_class, "evaluate_training", get_scores)
    patch.setattr(world_class, "evaluate_with_descriptors", evaluate_with_descriptors)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_run_and_champion_round_trip_with_any_scores(strategy):
    world = load_world(DATA_DIRECTORY / "world-file" / "drift.py")

    @settings(max_examples=settings().max_examples // 2)
    @given(st.lists(SCORES, min_size=1, max_size=5))
    @example([MAX_FLOAT, -MAX_FLOAT, math.nan])
    @example([-MAX_FLOAT])
    def check_round_trip(values):
        with pytest.MonkeyPatch.context() as patch:
            patch_scores(patch, type(world), values)
            run = Run(world, strategy=strategy, population=8)
            try:
                for _ in range(4):
                    run.step()
            except NoFiniteScoreError:
                return
            run.save("saved.run")
            run.champion.save("champion.json")
            loaded, champion = Run.load("saved.run"), Champion.load("champion.json")
            assert champion.stored_scores["champion"] == run.champion.fitness
            assert loaded.champion.fitness == run.champion.fitness
            assert loaded.state.history.all_points == run.state.history.all_points
            run.step()
            loaded.step()
            assert np.array_equal(loaded.state.population.genomes, run.state.population.genomes)

    check_round_trip()
