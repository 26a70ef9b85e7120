"""Novelty search."""

import numpy as np
import pytest

from tests.support.lineage import preview_next_generation
from tests.support.runs import create_evolved_run
from tui_evo import load_world
from tui_evo.analysis.explanations import explain_offspring
from tui_evo.strategies import novelty
from tui_evo.strategies.novelty.kernels import compute_sparseness


def create_maze_run(generation_count, **settings):
    return create_evolved_run(load_world("maze"), generation_count, threads=1, **settings)


@pytest.mark.parametrize(("count", "dimension_count"), [(200, 1), (200, 2), (200, 5), (6, 2)])
def test_compute_sparseness_returns_the_mean_neighbor_distance(count, dimension_count):
    points = np.random.default_rng(0).random((count, dimension_count)).round(1).astype(np.float32)
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2))[:, 1:16]
    actual = compute_sparseness(points, points, np.arange(count), 15)
    assert actual == pytest.approx(distances.mean(axis=1), abs=1e-6)


def test_parents_have_the_highest_novelty_and_champion_is_the_fittest():
    run = create_maze_run(2, strategy="novelty", population=40)
    state = run.state
    parents = state.strategy.ask(state.strategy_state, state.population, (1, 3)).parents
    assert set(parents.ravel()) == set(np.argsort(-state.population.selection_scores)[:4])
    assert run.champion.fitness >= state.population.scores.max()


def test_restart_interval_grows(monkeypatch):
    monkeypatch.setattr(novelty, "RESTART_INTERVAL", 2)
    run, archive_sizes = create_maze_run(0, strategy="novelty", population=8), []
    for _ in range(6):
        run.step()
        archive_sizes.append(run.state.strategy_state.archive_size)
    assert archive_sizes == [8, 16, 8, 16, 24, 32]
    preview = preview_next_generation(run)
    assert "no parent" in explain_offspring(preview, 0)[0].sentence


def test_full_archive_keeps_the_newest_descriptors(monkeypatch):
    monkeypatch.setattr(novelty, "ARCHIVE_CAPACITY", 10)
    state = create_maze_run(3, strategy="novelty", population=8).state
    assert (len(state.strategy_state.archive), state.strategy_state.archive_size) == (10, 10)
    assert np.array_equal(state.strategy_state.archive[:8], state.population.descriptors)
