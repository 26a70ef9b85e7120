"""Flappy Bird's courses, and its physics against the float64 reference."""

import numpy as np
import pytest

from tests.support import flappy_reference as reference
from tests.support.runs import create_batch, create_evolved_run, create_genomes
from tui_evo import Flappy
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.flappy.kernel import create_courses, simulate_courses
from tui_evo.worlds.flappy.rules import SURVIVED


@pytest.mark.parametrize("level", ["arcade", "classic"])
def test_frames_survived_match_reference(level):
    world = Flappy(level=level)
    genomes = np.vstack(
        [
            create_evolved_run(world, 30).state.population.sample_by_rank(24).genomes,
            create_genomes(world, 8),
        ]
    )
    gap_tops, max_frames = create_courses(world.level, (5, 5), 3, 4), world.level.count_frames(4)
    results = simulate_courses(
        create_batch(world, genomes), world.level, gap_tops, False, Threads()
    )
    actual = results[:, :, SURVIVED]
    expected = [
        [
            reference.count_frames_survived(genome, course, level, max_frames)
            for course in gap_tops.tolist()
        ]
        for genome in genomes.tolist()
    ]
    assert (actual == expected).mean() > 0.95  # a near-tie between the outputs may go either way
    assert actual.min() < 100
    assert actual.max() == max_frames


@pytest.mark.parametrize(
    ("settings", "max_top"), [({}, 342), ({"gap": 60}, 402), ({"level": "classic"}, 300)]
)
def test_create_courses_covers_gap_range(settings, max_top):
    gap_tops = create_courses(Flappy(**settings).level, (1, 1), 100, 25)
    assert (gap_tops.min(), gap_tops.mean(), gap_tops.max()) == pytest.approx(
        (50, 25 + max_top / 2, max_top), abs=5
    )
    assert 50 <= gap_tops.min() < gap_tops.max() <= max_top
