"""`tui-evo evolve`: its results, its history and its starting points."""

import csv
import json
from pathlib import Path

from tests.support.runs import create_evolved_run
from tui_evo import Walker

EVOLVE = "evolve", "--generations", 2


def test_evolve_and_score_match_python_api(cli):
    code, out, _ = cli("evolve", "--trials", 200, "--seed", 5, "--out", "c.json", "--json")
    result, run = json.loads(out), create_evolved_run(Walker(), 4, seed=5)
    assert (code, result["generations"], result["trials"]) == (0, 4, 256)
    assert result["champion"]["fitness"] == run.champion.fitness
    scored = json.loads(cli("score", "c.json", "--json")[1])
    assert (scored["champion"], scored["baseline"]) == (result["champion"], result["baseline"])


def test_history_has_row_for_every_generation(cli):
    cli("evolve", "--generations", 520, "--population", 4, "--history", "h.csv")
    rows = list(csv.DictReader(Path("h.csv").read_text().splitlines()))
    assert [int(row["generation"]) for row in rows] == list(range(1, 521))


def test_from_keeps_baseline(cli, champion):
    champion.save("c.json")
    result = json.loads(cli("evolve", "--from", "c.json", "--seconds", 0.01, "--json")[1])
    assert result["baseline"]["fitness"] == champion.baseline.fitness
    assert result["champion"]["fitness"] >= champion.fitness


def test_new_history_of_resumed_run_includes_earlier_generations(cli):
    cli(*EVOLVE, "--name", "n", "--history", "old.csv")
    cli(*EVOLVE, "--resume", "n", "--history", "new.csv")
    assert Path("new.csv").read_text() == Path("old.csv").read_text()


def test_from_transfers_champion_or_names_missing_observation(cli, champion):
    champion.save("c.json")
    result = json.loads(cli(*EVOLVE, "--from", "c.json", "--terrain", "hills", "--json")[1])
    assert result["baseline"]["fitness"] == Walker(terrain="hills").evaluate([champion.weights])[0]
    assert "the sense 'strain" in cli(*EVOLVE, "--from", "c.json", "--body", "biped")[2]
    assert "the sense '" in cli(*EVOLVE, "--from", "c.json", "--world", "flappy")[2]


def test_from_reports_change_of_strategy(cli, monkeypatch):
    ancestor = create_evolved_run(Walker(), 2, strategy="es").champion
    monkeypatch.setattr("tui_evo.cli.loading.open_data_file", lambda _: ancestor)
    assert "bred by es, but this run uses ga" in cli(*EVOLVE, "--from", "c.json")[2]
    assert cli(*EVOLVE, "--from", "c.json", "--strategy", "ga")[2] == ""


def test_resume_suggests_from_for_file(cli, champion):
    champion.save("c.json")
    assert "--from c.json" in cli(*EVOLVE, "--resume", "c.json")[2]
