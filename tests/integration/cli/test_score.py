"""`tui-evo score`: its table, CSV and JSON, and runs as champions."""

import csv
import json
from pathlib import Path

import pytest

from tests.support.runs import create_evolved_run
from tui_evo import Champion, Walker


@pytest.fixture
def champion_files(champion):
    champion.save("ann.json")
    create_evolved_run(Walker(gravity=5), 2, seed=7, hidden=3).champion.save("=bob\x1b.json")
    document = champion.to_document()
    document["champion"]["fitness"] = 99
    Path("cy.json").write_text(json.dumps(document))
    Path("bad.json").write_text("{")
    return "ann.json", "bad.json", "=bob\x1b.json", "cy.json"


def test_table_shows_stored_scores_settings_and_duplicates_despite_invalid_file(
    cli, champion_files
):
    code, out, errors = cli("score", *champion_files)
    _, ann, bad, bob, cy = out.splitlines()
    assert code == 1
    assert errors.startswith("tui-evo: bad.json: ")
    assert ann.endswith(Walker().unit)
    assert "cannot be read" in bad
    assert bob.startswith("=bob\\x1b.json")
    assert bob.endswith("gravity=5.00 hidden=3 seed=7")
    assert "99.00" in cy
    assert "claim differs; duplicate of ann.json" in cy


def test_csv_has_column_per_changed_setting_and_escapes_names(cli, champion_files, champion):
    for _ in range(2):  # the second call replaces the first's file
        cli("score", *champion_files, "--csv", "marks.csv")
    ann, bad, bob, cy = csv.DictReader(Path("marks.csv").read_text().splitlines())
    assert float(ann["claimed"]) == float(cy["score"]) == champion.fitness
    assert (cy["claimed"], cy["duplicate_of"]) == ("99.0", "ann.json")
    assert (bob["file"], bob["seed"], ann["seed"]) == ("'=bob\\x1b.json", "7", "")
    assert bad["error"].startswith("bad.json: ")
    assert "is an input" in cli("score", "ann.json", "--csv", "ann.json")[2]
    assert "not a CSV of scores" in cli("score", "ann.json", "--csv", "cy.json")[2]


def test_json_is_object_for_one_file_and_list_for_several(cli, champion_files):
    single = json.loads(cli("score", "ann.json", "--json")[1])
    ann, bad, _, cy = json.loads(cli("score", *champion_files, "--json")[1])
    assert ann.items() >= single.items()
    assert (bad["score"], cy["claimed"]) == (None, 99)
    assert json.loads(cli("score", "ann.json", "--json", "--csv", "one.csv")[1]) == ann


def test_run_file_is_accepted_as_champion_but_not_conversely(cli):
    run = create_evolved_run(Walker(), 2)
    run.save("mine.run")
    run.champion.save("mine.json")
    assert cli("score", "mine.run") == cli("score", "mine.json")
    assert cli("evolve", "--from", "mine.run", "--generations", 1)[0] == 0
    assert "is a champion, and chart takes a run" in cli("chart", "mine.json", "c.csv")[2]


def test_score_reports_edited_fitness_of_single_file(cli, champion_files):
    assert cli("score", "ann.json")[2] == ""
    code, out, errors = cli("score", "cy.json")
    assert (code, out) == cli("score", "ann.json")[:2]
    assert "claims 99.00" in errors


def test_run_name_is_accepted_as_champion_unless_file_has_that_name(cli, champion):
    cli("evolve", "--generations", 2, "--seed", 3, "--name", "mine", "--out", "c.json")
    Path("mine").mkdir()
    for command in ("score", "exam"):
        assert cli(command, "mine") == cli(command, "last") == cli(command, "c.json")
    assert cli("export", "mine", "brain.py")[0] == 0
    assert cli("evolve", "--from", "mine", "--generations", 1, "--out", "next.json")[0] == 0
    assert Champion.load("next.json").fitness >= Champion.load("c.json").fitness
    Path("mine").rmdir()
    champion.save("mine")
    assert json.loads(cli("score", "mine", "--json")[1])["champion"]["fitness"] == champion.fitness
