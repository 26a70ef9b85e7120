"""The `compare` command and function, with jobs run in this process."""

import json
from pathlib import Path

import pytest

from tests.support.runs import create_evolved_run
from tests.support.saved_runs import read_csv_rows, redirect_journals
from tui_evo import Flappy, Walker, compare
from tui_evo.experiments import runner
from tui_evo.experiments.comparison import RESULTS_CSV
from tui_evo.experiments.plan import make_plan
from tui_evo.experiments.runner import Experiment
from tui_evo.files.writing import write_json
from tui_evo.parallel.threads import Interrupted


@pytest.fixture(autouse=True)
def isolated_experiments(experiments_in_this_process, monkeypatch, tmp_path):
    redirect_journals(monkeypatch, tmp_path)


def assert_evolve_reproduces(cli, rows):
    for row in rows:
        settings = {name: cell for name, cell in row.items() if name not in ("score", "unit")}
        flags = [f"--{name.replace('_', '-')}={cell}" for name, cell in settings.items()]
        output = json.loads(cli("evolve", *flags, "--json")[1])
        assert output["champion"]["score"] == float(row["score"])


def create_body_document(name, base="wedge"):
    return Walker(body=base).body.to_json() | {"name": name}


def test_evolve_reproduces_every_row(cli):
    write_json("=kite.json", create_body_document("kite"))
    flags = "--vary population=8,20 --vary body==kite.json,worm --seeds 2 --seed 7 --trials 75"
    code, stdout, _ = cli("compare", *flags.split(), "--csv", "rows.csv", "--json")
    rows, output = read_csv_rows("rows.csv"), json.loads(stdout)
    assert (code, len(rows), len(output["arms"]), len(output["pairs"])) == (0, 8, 4, 6)
    assert {(row["seed"], row["trials"]) for row in rows} == {("7", "80"), ("8", "80")}
    assert (rows[0]["body"], output["arms"][0]["confidence"]) == ("./=kite.json", 0.5)
    assert_evolve_reproduces(cli, rows)


def test_rows_reproduce_networks_and_formulas_are_ranked_separately(cli):
    vary = "objective=-effort,+ min(distance, 5)", "without=none,clock+strain", "memory=on"
    flags = [f"--vary={item}" for item in (*vary, "hidden=3")]
    _, stdout, _ = cli("compare", *flags, "--seeds=1", "--trials=64", "--csv=rows.csv", "--json")
    rows, pairs = read_csv_rows("rows.csv"), json.loads(stdout)["pairs"]
    assert [row["objective"] for row in rows[::2]] == ["(-effort)", "(+min(distance, 5))"]
    objectives = [{label.split(" without")[0] for label in pair["arms"]} for pair in pairs]
    assert [*map(len, objectives)] == [1, 1]
    assert "without=clock+strain" in pairs[0]["arms"][1]
    assert_evolve_reproduces(cli, rows)


def test_rows_reproduce_body_evolution(cli):
    flags = "--vary evolve-body=on,off --body random --seeds 1 --population 8 --trials 24"
    assert cli("compare", *flags.split(), "--csv", "rows.csv")[0] == 0
    rows = read_csv_rows("rows.csv")
    assert [row["evolve_body"] for row in rows] == ["on", "off"]
    assert rows[0]["score"] != rows[1]["score"]
    assert_evolve_reproduces(cli, rows)


def test_row_has_path_of_body_file_with_built_in_name(cli):
    write_json("mine.json", create_body_document("biped"))
    flags = "--body mine.json --vary elites=1 --seeds 2 --trials 64 --csv rows.csv"
    code, stdout, _ = cli("compare", *flags.split())
    rows = read_csv_rows("rows.csv")
    assert (code, rows[0]["body"]) == (0, "mine.json")
    assert "(50%)" in stdout
    assert "95%" not in stdout
    assert_evolve_reproduces(cli, rows)


def test_rows_reproduce_body_given_as_path_dict_object_or_name(cli):
    write_json("biped", create_body_document("box"))
    write_json("changed.json", create_body_document("changed") | {"stiffness": 170})
    unsaved = [create_body_document("worm") | {"stiffness": value} for value in (150, 160)]
    bodies = [Path("biped"), "changed.json", unsaved[0], Walker(body=unsaved[1]).body, "worm"]
    comparison = compare(vary={"body": bodies}, seeds=1, trials=8, population=8)
    write_json("changed.json", create_body_document("changed", "box"))
    Path("out").mkdir()
    comparison.save_csv("out/rows.csv")
    assert len({arm.label for arm in comparison.arms}) == 5
    assert len(list(Path("out").glob("*.json"))) == 3
    assert_evolve_reproduces(cli, read_csv_rows("out/rows.csv") + comparison.rows)


@pytest.mark.parametrize(
    "flags", ["--vary elites=1 --body a.json", "--vary body=box,a.json", "--vary elites=1"]
)
def test_csv_never_overwrites_body_file(cli, flags):
    write_json("a.json", create_body_document("a"))
    code, _, stderr = cli("compare", *flags.split(), "--csv", "./a.json")
    assert code > 0
    assert json.loads(Path("a.json").read_text()) == create_body_document("a")
    assert ("is an input" in stderr) == ("a.json" in flags)


def test_csv_overwrites_earlier_results(cli):
    Path("rows.csv").write_text("world,population,body,seed,trials,score,unit\n")
    assert cli("compare", "--vary=elites=1", "--seeds=1", "--trials=64", "--csv=rows.csv")[0] == 0
    assert RESULTS_CSV.matches(Path("rows.csv"))
    assert len(read_csv_rows("rows.csv")) == 1


def test_results_are_printed_when_csv_write_fails(cli):
    flags = "--vary elites=1 --seeds 1 --trials 64 --csv /dev/full"
    code, stdout, stderr = cli("compare", *flags.split())
    assert (code, "elites=1" in stdout, "no space" in stderr) == (1, True, True)


def test_verdict_prefers_ga_to_random_search(cli):
    code, stdout, _ = cli("compare", "--vary=strategy=random,ga", "--seeds=6", "--trials=2500")
    assert (code, stdout.splitlines()[-1]) == (0, "strategy=ga is clearly the best.")
    assert "Median best so far" in stdout


def test_arm_scores_curves_and_champion_match_separate_runs():
    world = Flappy(gap=90)
    comparison = compare(world, vary={"mutation": [0.1, 0.5]}, seeds=3, trials=256)
    champions = [
        create_evolved_run(world, 4, mutation=0.5, seed=seed).champion for seed in (1, 2, 3)
    ]
    fitness = sorted(champion.fitness for champion in champions)
    arm = comparison.arms[1]
    assert arm.scores.tolist() == [champion.test.score for champion in champions]
    assert arm.quartiles[1, -1] == world.to_display_score(fitness[1])
    assert arm.champion.fitness == fitness[-1]
    assert "so few seeds" in comparison.verdict


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary mutation=0.1,7", "from 0 to 1, not '7'"),
        ("--vary mutation", "as in mutation=0.02,0.1"),
        ("--vary color=red", "no setting 'color'"),
        ("--vary mutation=0.1,0.10", "same value twice"),
        ("--vary population=100,1,000", "write 1000"),
        ("--vary mutation=0.1,0.2 --mutation 0.3", "both varied and fixed"),
        ("--vary mutation=0.1,0.2 --strategy es", "mutation makes no difference"),
        ("--vary population=64,4 --elites 5", "elites must be fewer"),
        ("--vary hidden=0,8 --vary memory=on,off", "(in the arm hidden=0 memory=on)"),
        ("--vary without=none,smell", "no sense 'smell'"),
        ("--vary world=walker,flappy --without clock", "(in the arm world=flappy)"),
        ("--vary world=walker,flappy --objective speed", "no world takes 'speed'"),
        ("--vary objective=distance,pipes", "no measure 'pipes'"),
        ("--vary objective=distance,min(distance,5", "lacks its partner"),
        ("--vary seed=1,4294967295", "last seed"),
        ("--vary mutation=0.1 --csv no/x.csv", "folder does not exist"),
    ],
)
def test_invalid_flags_are_rejected_before_any_run(cli, monkeypatch, flags, message):
    monkeypatch.delattr(Experiment, "run")
    code, stdout, stderr = cli("compare", *flags.split())
    assert (code > 0, stdout, stderr.count("\n")) == (True, "", 1)
    assert message in stderr


def test_resumed_experiment_repeats_no_finished_run(monkeypatch):
    plan = make_plan({"tournament": [2, 5]}, 4, 16, {"population": 8})
    interrupted = Experiment(plan)
    with pytest.raises(Interrupted):
        interrupted.run(should_stop=lambda: interrupted.finished_count >= 3)
    decoded, decode_result = [], runner.decode_result
    monkeypatch.setattr(
        runner, "decode_result", lambda text: decoded.append(text) or decode_result(text)
    )
    resumed = Experiment(plan).run()
    assert (interrupted.finished_count, len(decoded)) == (3, 5)
    assert resumed.rows == Experiment(plan).run().rows


def test_smaller_experiment_preserves_journal_of_larger_one():
    plan = make_plan({"tournament": [2, 5]}, 7, 8, {"population": 8})
    interrupted, resumed = Experiment(plan), Experiment(plan)
    with pytest.raises(Interrupted):
        interrupted.run(should_stop=lambda: interrupted.finished_count >= 10)
    assert len(Experiment(plan._replace(seed_count=3)).run().rows) == 6
    with pytest.raises(Interrupted):
        resumed.run(should_stop=lambda: True)
    assert resumed.finished_count == interrupted.finished_count == 10
