"""The walker and Flappy Bird with runs, files, commands and the compiler."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support import walker_reference as reference
from tests.support.bodies import (
    create_soda_xml,
    get_mass_positions,
)
from tests.support.paths import DATA_DIRECTORY
from tests.support.runs import create_evolved_run, create_genomes
from tui_evo import Champion, Flappy, Run, UserError, Walker
from tui_evo.worlds.walker import kernel

BODY_PATH = DATA_DIRECTORY / "body-1.json"
BODY_DOCUMENT = json.loads(BODY_PATH.read_text())


@pytest.mark.parametrize(
    "settings",
    [
        {"body": "biped"},
        {
            "body": replace(Walker().body, solid=True),
            "terrain": "hills",
            "objective": "distance + airborne + turns + effort + upright_time",
        },
    ],
    ids=["plain", "every pass"],
)
def test_unrolled_physics_gives_identical_scores(settings, monkeypatch):
    world, scores, unroll_counts = Walker(**settings), set(), []
    monkeypatch.setattr(kernel, "_episode_counts", Counter())
    for threshold in (10**9, 0):
        monkeypatch.setattr(kernel, "_UNROLL_AFTER_EPISODES", threshold)
        scores.add(world.evaluate(create_genomes(world, 40)).tobytes())
        unroll_counts.append(kernel._build_unrolled_routines.cache_info().misses)
    assert len(scores) == 1
    assert unroll_counts[1] > unroll_counts[0]


@pytest.mark.parametrize("terrain", reference.TERRAINS)
def test_evolved_walker_neither_penetrates_terrain_nor_is_ejected(terrain):
    world = Walker(terrain=terrain)
    replay = world.replay(create_evolved_run(world, 150).champion.weights[None])
    positions = np.array([get_mass_positions(replay, step / 120) for step in range(721)])
    assert replay.result > 8
    assert min(y - reference.TERRAINS[terrain](x) for x, y in positions.reshape(-1, 2)) > -1e-4
    assert abs(np.diff(positions, axis=0)).max() < 0.25


def test_champion_and_run_files_embed_body_and_terrain():
    Path("mine.json").write_bytes(BODY_PATH.read_bytes())
    run = create_evolved_run(
        Walker(body="mine.json", terrain="steps", objective="jump", gravity=5), 2
    )
    run.champion.save("c.json")
    run.save("r.run")
    Path("mine.json").unlink()
    assert Champion.load("c.json").world == Run.load("r.run").world == run.world
    assert Champion.load("c.json").fitness == run.champion.fitness
    assert (run.world.body.to_json(), run.world.genome_size) == (BODY_DOCUMENT, 82)


def test_champion_file_rejects_path_as_body(champion):
    champion.save("c.json")
    document = json.loads(Path("c.json").read_text())
    document["world"]["body"] = str(BODY_PATH)
    with pytest.raises(UserError, match="body must be box"):
        Champion.from_document(document)


def test_evolve_prints_import_notes_and_rejects_unknown_body(cli):
    Path("model.xml").write_text(create_soda_xml())
    code, _, notes = cli("evolve", "--body", "model.xml", "--generations", 1)
    assert (code, "Muscles became springs (1)" in notes) == (0, True)
    assert cli("evolve", "--body", "wrom", "--generations", 1)[0] == 2
    assert cli("evolve", "--body", "gone.json", "--generations", 1)[0] == 1


def test_commands_report_flappy_score_in_pipes(cli):
    cli("evolve", "--world", "flappy", "--gap", 200, "--generations", 30, "--out", "c.json")
    assert Champion.load("c.json").world == Flappy(gap=200)
    assert "champion  25 ± 0 pipes" in cli("score", "c.json")[1]
    assert json.loads(cli("score", "c.json", "--json")[1])["champion"]["score"] == 25
    assert "walker world has no setting 'gap'" in cli("evolve", "--gap", 99, "--trials", 1)[2]
