"""Flappy Bird's settings, scores and replays."""

import numpy as np
import pytest

from tests.support.runs import create_batch, create_evolved_run
from tui_evo import Champion, Flappy
from tui_evo.parallel.threads import Threads
from tui_evo.storage.champion_files import get_examples_directory
from tui_evo.worlds.flappy.replay import FlappyReplay


@pytest.fixture
def solved_champion():
    return Champion.load(get_examples_directory() / "flappy-arcade.json")


def test_training_courses_vary_and_champion_uses_standard_courses():
    world, run = Flappy(), create_evolved_run(Flappy(), 12)
    genomes = run.state.population.genomes
    assert (
        world.evaluate_training(create_batch(world, genomes), (1, 1), Threads())
        != world.evaluate_training(create_batch(world, genomes), (1, 2), Threads())
    ).any()
    assert run.champion.fitness == world.evaluate([run.champion.weights])[0]
    assert all(
        point.median <= point.best <= point.best_so_far for point in run.state.history.all_points
    )


def test_perfect_fitness_is_25_pipes_plus_tie_break(solved_champion):
    assert solved_champion.world.format_fitness(solved_champion.fitness) == "25.0"
    assert 0 < solved_champion.fitness - solved_champion.world.level.count_frames(25) < 1
    assert (
        solved_champion.world.record_policy_episode(solved_champion.batch, 1, is_long=False).result
        == 25
    )


def test_explicit_default_gap_gives_equal_world():
    assert Flappy(gap=120) == Flappy() != Flappy(gap=110)


@pytest.mark.parametrize(
    ("survived", "stage"), [(40, "flailing"), (126, "level flight"), (157, "threading")]
)
def test_caption_reports_stage_of_median_bird(survived, stage):
    frames = np.float32([300, 10, survived, survived, survived])
    replay = FlappyReplay(Flappy().level, np.zeros(25), np.zeros((5, 301)), frames)
    assert replay.get_caption(0.5) == (stage, "4 alive")


def test_keyboard_episode_reproduces_policy_episode(solved_champion):
    replay = solved_champion.world.record_policy_episode(solved_champion.batch, 3, is_long=False)
    rises = np.diff(replay._heights[0])
    presses = [(frame / 60, "space") for frame in np.flatnonzero(abs(rises - 5.7) < 0.01)]
    assert (
        solved_champion.world.record_keyboard_episode(presses, 3)._heights == replay._heights
    ).all()
    assert solved_champion.world.record_keyboard_episode([], 3).result == 0
