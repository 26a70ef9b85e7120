import dataclasses
from functools import partial
from itertools import count

import numpy as np
import pytest

from tests.support.crash_recovery import get_run_fingerprint
from tests.support.runs import create_batch, create_evolved_run
from tui_evo import Flappy, Run, UserError, Walker, compare
from tui_evo.parallel.threads import Interrupted


class NonFiniteWalker(Walker):
    """A walker in which every second score is NaN or infinite."""

    def score(self, batch, threads):
        scores = super().score(batch, threads).copy()
        scores[1::4], scores[3::4] = np.nan, np.inf
        return scores


def test_seed_determines_run_at_any_thread_count():
    single_thread, three_threads, other_seed = (
        get_run_fingerprint(create_evolved_run(Walker(), 4, seed=seed, threads=threads))
        for seed, threads in [(3, 1), (3, 3), (4, 1)]
    )
    assert single_thread == three_threads != other_seed


def test_baseline_is_best_of_generation_one_and_champion_is_best_of_all():
    run = Run(Walker())
    reports = [run.step() for _ in range(40)]
    assert run.champion.baseline.fitness == reports[0].best
    assert run.champion.fitness == max(report.best for report in reports) > 1.5 * reports[0].best
    assert run.champion.fitness == Walker().evaluate([run.champion.weights])[0]
    assert reports[-1].median == pytest.approx(np.median(run.state.population.scores))
    assert (reports[-1].generation, reports[-1].trials) == (40, 40 * 64)


def test_report_and_champion_are_immutable():
    report = Run(Walker()).step()
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.best = 99
    with pytest.raises(ValueError, match="read-only"):
        report.champion.weights[0] = 1


def test_step_leaves_state_unchanged_when_interrupted():
    run, poll_counter = create_evolved_run(Walker(), 1, population=6000, threads=1), count()
    state = run.state
    with pytest.raises(Interrupted):
        run.step(lambda: next(poll_counter) > 0)
    assert run.state is state
    reference = Run(Walker(), population=6000)
    reference.step()
    assert run.step().median == reference.step().median


def test_configure_applies_mutation_rate_to_next_generation():
    run = create_evolved_run(Walker(), 3)
    parents = run.state.population.genomes
    run.configure(mutation=0)
    run.step()
    for child_genes, parent_genes in zip(run.state.population.genomes.T, parents.T, strict=True):
        assert np.isin(child_genes, parent_genes).all()


def test_configure_rejects_new_population_size():
    with pytest.raises(UserError, match="population is 64 for the whole"):
        create_evolved_run(Walker(), 1).configure(population=8)


def test_first_generation_is_ancestor_and_its_mutants(champion):
    run = create_evolved_run(Walker(), 1, ancestor=champion, seed=9)
    is_unchanged = run.state.population.genomes == champion.weights
    assert is_unchanged[0].all()
    assert is_unchanged[1:].mean() == pytest.approx(0.9, abs=0.02)
    assert run.champion.baseline is champion.baseline


def test_champion_generation_continues_from_ancestor_after_resume(champion):
    run = create_evolved_run(Walker(), 3, ancestor=champion, seed=2)
    run.save("a.run")
    resumed = Run.load("a.run")
    while resumed.champion.fitness == run.champion.fitness:
        resumed.step()
    assert champion.generation > 0
    assert resumed.champion.generation == champion.generation + resumed.generation


def test_history_excludes_non_finite_scores():
    run = create_evolved_run(NonFiniteWalker(), 5)
    assert not np.isfinite(run.state.population.scores).all()
    assert np.isfinite(run.state.history.all_points).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"population": 3}, "population must be a whole number from 4 to 100,000, not 3"),
        ({"population": 6.5}, "whole number"),
        ({"mutation": float("nan")}, "mutation must be a number from 0 to 1"),
        ({"seed": True}, "seed must be"),
        ({"threads": 0}, "threads must be"),
        ({"mutatoin": 0.1}, "no setting 'mutatoin'"),
    ],
)
def test_constructor_rejects_invalid_setting(settings, message):
    with pytest.raises(UserError, match=message):
        Run(Walker(), **settings)


@pytest.mark.parametrize("world", [Walker(robust=True), Flappy()], ids=["robust", "flappy"])
def test_median_never_exceeds_best(world):
    history = create_evolved_run(world, 40, population=16, mutation=0.5).state.history
    assert all(point.median <= point.best <= point.best_so_far for point in history.all_points)


def test_world_subclass_is_not_serialized_as_its_base_class():
    run = create_evolved_run(NonFiniteWalker(), 1)
    assert NonFiniteWalker() != Walker() != NonFiniteWalker()
    for save in (run.save, run.champion.save, lambda _: compare(run.world, vary={"elites": [1]})):
        with pytest.raises(UserError, match="the world NonFiniteWalker cannot be saved"):
            save("out")


@pytest.mark.parametrize("world", [Walker(), Flappy()], ids=lambda world: world.name)
def test_genome_of_wrong_size_is_rejected_before_any_kernel(world):
    for function in (world.replay, partial(create_batch, world)):
        with pytest.raises(UserError, match="genomes must be numbers of shape"):
            function(np.zeros((1, 7), np.float32))
