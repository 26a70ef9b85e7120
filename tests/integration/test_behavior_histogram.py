"""The histogram of final positions, from a run to its file and its drawing."""

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tui_evo import Run, load_world
from tui_evo.evolution import loop
from tui_evo.evolution.history import HISTOGRAM_SAMPLE_SIZE, update_behavior_histogram
from tui_evo.parallel.threads import Threads
from tui_evo.render.rasterizer import Camera
from tui_evo.render.scenes import BehaviorHistogram
from tui_evo.strategies.base import EvaluatedPopulation


def create_maze_run(generation_count, **settings):
    return create_evolved_run(load_world("maze"), generation_count, threads=1, **settings)


def test_histogram_is_saved_and_does_not_affect_evolution(monkeypatch, tmp_path):
    run = create_maze_run(3, population=40)
    run.save(tmp_path / "maze.run")
    assert run.state.behavior_histogram.sum() == 3 * HISTOGRAM_SAMPLE_SIZE
    assert np.array_equal(
        Run.load(tmp_path / "maze.run").state.behavior_histogram, run.state.behavior_histogram
    )
    monkeypatch.setattr(loop, "update_behavior_histogram", lambda *_: None)
    assert np.array_equal(
        create_maze_run(3, population=40).state.population.genomes, run.state.population.genomes
    )


def test_histogram_is_drawn_at_the_final_position():
    state = create_maze_run(1, population=8).state
    genomes = state.population.genomes[:1]
    counts = update_behavior_histogram(
        None,
        state.encoding,
        EvaluatedPopulation.from_scores(genomes, np.zeros(1)),
        (1, 1),
        Threads(1),
    )
    replay = state.record_replay(genomes[0])
    camera = Camera.fit(replay.get_framing(0), 120, 80)
    image = BehaviorHistogram(counts, state.world.descriptor_bounds).draw_behind(
        np.zeros((80, 120), np.uint8), camera
    )
    [(row, column)] = np.argwhere(image)
    assert (column, row) == pytest.approx(
        camera.project_point(*replay.get_position(replay.seconds)), abs=1
    )
