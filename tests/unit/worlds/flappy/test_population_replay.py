"""The Flappy replay of several birds."""

import numpy as np

from tui_evo import Flappy
from tui_evo.worlds.flappy.replay import FlappyReplay


def create_replay(survival_steps):
    depths = np.full((len(survival_steps), 301), 256.0)
    return FlappyReplay(Flappy().level, np.zeros(25), depths, np.float32(survival_steps))


def test_draw_population_shows_few_disjoint_birds_for_identical_paths():
    replay = create_replay([300] * 64)
    spans = sorted(
        (min(x for x, _ in bird.points), max(x for x, _ in bird.points))
        for bird in [*replay.draw_population(2), replay.draw_individual(2)[0]]
    )
    assert len(spans) == 4
    assert (np.diff(np.ravel(spans)) > 0).all()


def test_wrap_time_loops_after_replay_ends():
    replay = create_replay([10, 10])
    assert [replay.wrap_time(time) for time in (0.5, 1, 2.25)] == [0.5, 1, 0.25]
