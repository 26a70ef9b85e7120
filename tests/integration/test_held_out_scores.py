"""Test scores and confirmed solutions, in worlds whose episodes vary."""

import csv
import json
import threading
from pathlib import Path

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tui_evo import Champion, Flappy, Run, UserError, Walker, compare, load_world
from tui_evo.experiments.comparison import RESULTS_CSV, ArmResult, Comparison
from tui_evo.experiments.job import JobResult
from tui_evo.experiments.plan import make_plan
from tui_evo.parallel.threads import Threads
from tui_evo.ui import worker
from tui_evo.worlds.flappy.kernel import create_courses
from tui_evo.worlds.sampling import ScoreEstimate

# The reward is noise whose sign the policy cannot predict, so every genome's expected score is 0.
LOTTERY_SOURCE = """
from typing import NamedTuple
SENSES, CONTROLS, STEPS, SOLVED = ("cue",), ("bet",), 1, 0.03
OFFSET = 0.0
class State(NamedTuple):
    cue: float
    payoff: float
    offset: float
def start(random): return State(random.uniform(-1, 1), random.uniform(-1, 1), OFFSET)
def sense(state): return (state.cue,)
def step(state, controls): return state, state.payoff * (controls[0] + state.offset), True
"""


@pytest.fixture
def lottery():
    Path("lottery.py").write_text(LOTTERY_SOURCE)
    return load_world("lottery.py")


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_held_out_score_is_unbiased_where_fitness_is_biased(lottery):
    states = [create_evolved_run(lottery, 15, seed=seed).state for seed in range(12)]
    z_scores = [each.champion.test.score / each.champion.test.standard_error for each in states]
    assert min(each.champion.fitness for each in states) > 0.03  # above SOLVED, by selection alone
    assert not any(each.solution for each in states)
    assert abs(np.mean(z_scores)) < 3 / np.sqrt(len(states))
    assert 0.5 < np.std(z_scores) < 1.6  # so each champion has its own episodes


def test_combine_and_formula_apply_to_test_episodes():
    source = LOTTERY_SOURCE.replace(
        "OFFSET = 0.0", "OFFSET = 1.0"
    )  # so zero weights earn the payoff
    Path("worst.py").write_text(f"{source}\ndef combine(scores): return scores.min(axis=1)\n")
    world = load_world("worst.py", objective="reward * reward")
    score, error, episodes = Champion.from_weights(world, np.zeros(world.genome_size)).test
    assert episodes == 1000
    assert 0 < error < 0.04
    assert score == pytest.approx(0.6**2, abs=3 * error)  # the minimum of 4 has a mean of -0.6


@pytest.mark.parametrize("objective", ["pipes", "room - flaps / 10"])
def test_flappy_test_score_agrees_with_other_courses(objective):
    world = Flappy(objective=objective)
    champion = create_evolved_run(world, 8).champion
    flights = world.run_episodes(
        champion.batch, create_courses(world.level, (2**40, 0), 3000, 25), Threads(1)
    )
    expected = world.to_display_score(world.compute_fitness(flights)[0])
    assert champion.test.score == pytest.approx(expected, abs=4 * champion.test.standard_error)


def test_reading_test_score_does_not_change_run(lottery):
    run = Run(lottery)
    for _ in range(5):
        assert run.step().champion.test
    assert np.array_equal(
        run.state.population.genomes, create_evolved_run(lottery, 5).state.population.genomes
    )


@pytest.mark.parametrize("strategy", ["ga", "neat"])
def test_commands_report_same_test_score(cli, lottery, strategy):
    flags = "--world", "lottery.py", "--strategy", strategy, "--generations", 9, "--out", "c.json"
    reported = json.loads(cli("evolve", *flags, "--json")[1])["champion"]
    champion = Champion.load("c.json")
    assert reported["test"] == champion.test._asdict()
    assert reported["score"] == champion.fitness != champion.test.score
    assert cli("score", "c.json")[1].startswith(f"champion  {champion.test} points")
    assert str(champion.test) in cli("runs")[1]
    assert str(champion.test) in cli("score", "c.json", "last", "--csv", "scores.csv")[1]
    assert {float(row["test_score"]) for row in read_csv("scores.csv")} == {champion.test.score}


def test_until_solved_reports_test_score_of_champion(cli):
    flags = "--world=flappy", "--gap=300", "--until-solved", "--out=c.json", "--json"
    reported = json.loads(cli("evolve", *flags)[1])["champion"]["test"]
    assert reported == Champion.load("c.json").test._asdict()


def test_error_in_test_episode_still_saves_and_reports_champion(cli, monkeypatch):
    def raise_error(*_):
        raise UserError("line 7: division by zero")

    monkeypatch.setattr(Flappy, "run_test", raise_error)
    for command in ("evolve --world=flappy --generations=1 --out=c.json", "score c.json"):
        code, stdout, stderr = cli(*command.split())
        assert code == 1
        assert "validation, not tested" in stdout
        assert "the test failed: line 7" in stderr


def test_fixed_episodes_have_no_test_score(cli):
    assert create_evolved_run(Walker(robust=True), 1).champion.test is None
    assert json.loads(cli("evolve", "--generations", 1, "--json")[1])["champion"]["test"] is None


@pytest.mark.usefixtures("experiments_in_this_process")
def test_compare_reports_same_test_score_as_evolve(lottery):
    results = compare(lottery, vary={"population": [64]}, seeds=2, trials=128, threads=1)
    champions = [create_evolved_run(lottery, 2, seed=seed).champion for seed in (1, 2)]
    assert results.arms[0].scores.tolist() == [each.test.score for each in champions]
    results.save_csv("rows.csv")
    assert RESULTS_CSV.matches(Path("rows.csv"))
    assert [(float(row["score"]), float(row["test_score"])) for row in read_csv("rows.csv")] == [
        (each.fitness, each.test.score) for each in champions
    ]


def test_compare_ranks_by_test_score_with_missing_score_last():
    def make_arm(arm, fitness, test_scores):
        tests = [ScoreEstimate(score, 0.1, 1000).to_json() for score in test_scores]
        return ArmResult(
            arm, {seed: JobResult([fitness], 0, None, test=test) for seed, test in enumerate(tests)}
        )

    first, second = make_plan({"mutation": [0.1, 0.2]}, 6, 64, {"world": "flappy"}).arms
    results = Comparison(
        [make_arm(first, 2000, [np.nan, 1, 2, 3, 4, 5]), make_arm(second, 900, range(6, 12))]
    )
    assert results.verdict == "mutation=0.2 is clearly the best."
    assert results.format_rows()[1][2] == "8.50 ± 0.76"
    assert (
        json.loads(json.dumps(results.to_json(), allow_nan=False))["arms"][0]["scores"][0] is None
    )


def test_tester_throttles_only_while_running_and_reports_errors(lottery, monkeypatch):
    def update(champion, is_running):
        tester.update(champion, is_running)
        for thread in threading.enumerate():
            if thread.name == "test":
                thread.join()

    monkeypatch.setattr(worker, "MAX_DUTY_CYCLE", 1e-9)
    tester = worker.ChampionTester()
    first, second, third = (create_evolved_run(lottery, 1, seed=seed).champion for seed in range(3))
    update(first, True)
    update(second, True)
    assert tester.latest.estimate == first.test
    update(second, False)
    assert tester.latest.estimate == second.test
    monkeypatch.setattr(lottery, "run_test", lambda *_: 1 / 0)
    update(third, False)
    assert "division by zero" in tester.latest.error
