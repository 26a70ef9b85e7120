"""Trials to a first solution: in a run, in its file, and in `evolve` and `compare`."""

import json

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tests.support.saved_runs import read_csv_rows
from tui_evo import Champion, Flappy, Run, compare
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import Solvable
from tui_evo.worlds.registry import WORLD, WORLDS


class WeightSum(World, Solvable):
    """Fitness is the sum of the weights. Only 15 to 20 is a solution, and evolution exceeds it."""

    name = "weight-sum"
    summary = "maximize the sum of the weights"
    spaces = SpaceSpec(observation_names=("unused",), action_names=("unused",))

    def score(self, batch, threads):
        return batch.genomes.sum(axis=1, dtype=float)

    def is_solved_by(self, batch, fitness):
        return 15 < fitness < 20


@pytest.fixture(autouse=True)
def registered_world(monkeypatch):
    monkeypatch.setitem(WORLDS, WeightSum.name, WeightSum)
    monkeypatch.setitem(WORLD.choices, WeightSum.name, WeightSum.summary)


def test_first_solution_survives_fitter_champion_and_resume():
    run = create_evolved_run(WeightSum(), 60)
    first = next(point for point in run.state.history.recent if 15 < point.best < 20)
    assert run.state.trials_to_solve == 64 * first.generation > 64
    assert run.state.solver.fitness == first.best < 20 < run.champion.fitness
    for saved_generation in (first.generation - 1, first.generation, 59):
        create_evolved_run(WeightSum(), saved_generation).save("a.run")
        resumed = Run.load("a.run")
        resumed.step()
        assert resumed.state.trials_to_solve == run.state.trials_to_solve
        assert resumed.state.solver.to_document() == run.state.solver.to_document()


def test_unchanged_best_genome_is_not_tested_again(monkeypatch):
    run, calls = create_evolved_run(WeightSum(), 2, mutation=0, crossover=False), []
    monkeypatch.setattr(WeightSum, "is_solved_by", lambda *arguments: calls.append(arguments))
    run.step()
    assert (run.state.trials_to_solve, calls) == (None, [])


def test_evolve_stops_at_first_solution_and_writes_solver(cli):
    solver = create_evolved_run(WeightSum(), 60).state.solver
    command = "evolve", "--json", "--out", "c.json"
    stopped = json.loads(cli(*command, "--world", WeightSum.name, "--until-solved")[1])
    assert stopped["solved"] == stopped["trials"] == 64 * solver.generation
    continued = json.loads(cli(*command, "--resume", "last", "--generations", 60)[1])
    assert continued["solved"] == stopped["solved"] < continued["trials"]
    assert Champion.load("c.json").fitness > solver.fitness
    assert cli(*command, "--resume", "last", "--until-solved", "--force")[0] == 0
    assert np.array_equal(Champion.load("c.json").weights, solver.weights)


def test_trial_limit_ends_unsolved_run(cli):
    flags = "--world", WeightSum.name, "--until-solved", "--trials", 1, "--json"
    code, stdout, _ = cli("evolve", *flags)
    assert (code, json.loads(stdout)["solved"]) == (0, None)


@pytest.mark.parametrize("command", ["evolve", "compare --vary mutation=0.1,0.2"])
def test_until_solved_rejects_world_without_criterion(cli, command):
    code, _, stderr = cli(*command.split(), "--until-solved")
    assert code == 2
    assert "the walker world has no criterion" in stderr
    assert "walker" not in cli("runs")[1]


def test_flappy_criterion_is_independent_of_objective():
    solver = create_evolved_run(Flappy(), 18, seed=101).state.solver
    for world in (Flappy(), Flappy(objective="pipes - flaps")):
        is_solved = [
            world.is_solved_by(phenotype.batch, world.evaluate([phenotype.weights])[0])
            for phenotype in (solver, solver.baseline)
        ]
        assert is_solved == [True, False]


@pytest.mark.usefixtures("experiments_in_this_process")
def test_compare_reports_same_trials_as_evolve(cli):
    comparison = compare("flappy", vary={"strategy": ["ga"]}, seeds=1, until_solved=True, gap=300)
    stdout = cli("evolve", "--world=flappy", "--gap=300", "--until-solved", "--json")[1]
    expected_trials = json.loads(stdout)["solved"]
    assert comparison.to_json()["arms"][0]["solved"] == [expected_trials]
    comparison.save_csv("rows.csv")
    [row] = read_csv_rows("rows.csv")
    assert (int(row["solved"]), row["unit"]) == (expected_trials, "trials")
