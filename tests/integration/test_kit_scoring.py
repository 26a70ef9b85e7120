"""Scores, trajectories and criteria of compiled world files."""

import tracemalloc

import numpy as np
import pytest

from tests.support.kit_samples import (
    FULL_FEATURED_SOURCE,
    MINIMAL_SOURCE,
    create_random_batch,
    evaluate_source,
    load_source,
)
from tests.support.runs import create_evolved_run
from tui_evo import Run, load_world
from tui_evo.jit.seeds import UNSEEN_SEED
from tui_evo.jit.transpiler import backend
from tui_evo.networks.base import GenomeBatch
from tui_evo.networks.inference import Policy
from tui_evo.parallel.threads import Interrupted, Threads
from tui_evo.worlds.capabilities import Solvable, supports
from tui_evo.worlds.kit import loading
from tui_evo.worlds.kit.loading import load_class_from_source


def test_kernel_matches_cpython_bit_for_bit():
    world = load_source(FULL_FEATURED_SOURCE)
    module, lengths = world.definition.module, set()
    for genome in create_random_batch(world, 2).genomes:
        batch = GenomeBatch(world.default_network, [genome])
        policy, endings = Policy(batch), world.compute_endings(batch)
        for (state, room), ending in zip(world.standard_episodes, endings, strict=True):
            total, steps, is_terminated = 0.0, 0, False
            while steps < module.STEPS and not is_terminated:
                left, _, right, home = module.sense(state, room)
                state, reward, is_terminated = module.step(
                    state, policy([left, right, home]).tolist(), room
                )
                total, steps = total + reward, steps + 1
            assert ending == (state, steps, total)
            lengths.add(steps)
    assert module.STEPS in lengths and len(lengths) > 2


def test_scores_are_independent_of_batch_and_thread_count():
    world = load_source(FULL_FEATURED_SOURCE)
    genomes = create_random_batch(world, 70).genomes
    expected = world.evaluate(genomes, 1)
    assert len(set(expected)) > 10
    assert (world.evaluate(genomes[::-1], 3)[::-1] == expected).all()
    assert world.evaluate(genomes[37:38])[0] == expected[37]


def test_trajectory_matches_scored_episode():
    world = load_source(FULL_FEATURED_SOURCE)
    batch = create_random_batch(world, 40)
    trajectory = world.record_trajectory(batch)
    for genome in (0, 39):
        ending = world.compute_endings(GenomeBatch(batch.network, batch.genomes[[genome]]))[0]
        assert trajectory.lengths[genome] == ending.steps
        assert trajectory.states[genome, -1].item() == ending.state
        assert trajectory.rewards[genome].sum() == pytest.approx(ending.reward)
    assert (Policy(batch)(trajectory.observations[0, 0]) == trajectory.actions[0, 0]).all()


def test_long_episode_is_truncated_in_trajectory_but_not_in_score():
    world = load_source(MINIMAL_SOURCE.replace("20", "5000"))
    trajectory = world.record_trajectory(create_random_batch(world, 1), actions=[[1.0], [0.5]])
    assert trajectory.states.shape == (1, 3001) and trajectory.result == 5000
    assert trajectory.states["x"][0, :4].tolist() == [0, 1, 1.5, 1.5]


def test_training_episodes_vary_only_in_stochastic_world():
    for source, is_stochastic in ((FULL_FEATURED_SOURCE, True), (MINIMAL_SOURCE, False)):
        world = load_source(source)
        first, second = (
            world.evaluate_training(create_random_batch(world, 3), (1, index), Threads(1))
            for index in (1, 2)
        )
        assert (first != second).any() == bool(world.validation_candidate_count) == is_stochastic


def test_formula_descriptors_and_defaults_come_from_file():
    world = load_source(FULL_FEATURED_SOURCE, objective="steps - 2 * bumps")
    batch = create_random_batch(world, 1)
    expected = np.mean(
        [ending.steps - 2 * ending.state.bumps for ending in world.compute_endings(batch)]
    )
    assert world.score(batch, Threads(1))[0] == pytest.approx(expected)
    assert world.evaluate_with_descriptors(batch, (1, 1), Threads(1))[1].shape == (1, 2)
    assert Run(world).settings["population"] == 10
    assert Run(world, population=12).settings["population"] == 12


def test_world_is_solvable_only_with_criterion():
    assert not supports(load_source(MINIMAL_SOURCE), Solvable)
    world = load_source(MINIMAL_SOURCE + "SOLVED = 20")
    batch = create_random_batch(world, 1)
    assert world.is_solved_by(batch, 20) and not world.is_solved_by(batch, 19)
    hook = "def solved(trial): return trial([State(0, 5)], 100)[0].state.age == 105"
    assert load_source(MINIMAL_SOURCE + hook).is_solved_by(batch, 0)


def test_condition_counts_episodes_with_nonzero_measure():
    world = load_source(FULL_FEATURED_SOURCE + "TALLY = 'bumps'")
    batch = create_random_batch(world, 1)
    world.standard_episodes = world.definition.create_episode_sets(UNSEEN_SEED)
    count = sum(ending.state.bumps > 0 for ending in world.compute_endings(batch))
    [condition] = world.iter_test_conditions(batch)
    assert condition.name == f"{count} of 18 unseen bumps"
    assert 0 < count < 18


def test_score_raises_interrupted_on_stop_request():
    world = load_source(MINIMAL_SOURCE.replace("20", "100_000"))
    stop_flags = iter([False, True])
    with pytest.raises(Interrupted):
        world.score(create_random_batch(world, 100), Threads(1, lambda: next(stop_flags)))


def test_kernel_is_loaded_from_cache_after_first_compilation(monkeypatch):
    world_class = load_class_from_source(FULL_FEATURED_SOURCE, "mine.py")
    assert load_class_from_source(FULL_FEATURED_SOURCE, "mine.py") is world_class
    first = evaluate_source(FULL_FEATURED_SOURCE)
    monkeypatch.setattr(loading, "_class_cache", {})
    monkeypatch.setattr(backend, "_KERNELS", {})
    assert evaluate_source(FULL_FEATURED_SOURCE) == first
    [kernel] = backend._KERNELS.values()
    assert kernel.stats.cache_hits and not kernel.stats.cache_misses


def test_evaluate_bounds_memory_for_many_episodes():
    world = load_source(MINIMAL_SOURCE.replace("20", "1") + "EPISODES = 1000")
    genomes = create_random_batch(world, 4000).genomes
    world.evaluate(genomes[:1])
    tracemalloc.start()
    world.evaluate(genomes)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 100e6  # all 4 million episodes at once would take 320 MB


def test_replay_shows_running_value_of_fitness_hook():
    replay = create_evolved_run(load_world("poles"), 1).champion.record_replay()
    assert replay.format_progress(0.2) == "10 steps"
