"""A walker whose simulation diverges gets no score, so evolution cannot exploit divergence."""

import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest

from tests.support.bodies import get_mass_positions
from tests.support.paths import DATA_DIRECTORY
from tests.support.runs import create_evolved_run
from tui_evo import Champion, Run, UserError, Walker


def create_walker(body_name, stiffness, **settings):
    return Walker(body=replace(Walker(body=body_name).body, stiffness=stiffness), **settings)


@pytest.mark.parametrize(
    ("body_name", "objective"),
    [
        *((name, each) for name in ("box", "wheel") for each in ("distance", "efficient")),
        *((name, each) for name in ("wedge", "quadruped") for each in ("jump", "upright")),
    ],
)
def test_champion_does_not_diverge_at_any_accepted_stiffness(body_name, objective):
    suggested_stiffnesses = []
    for stiffness in (1000, 4000, 6000, 9000, 20_000):
        try:
            world = create_walker(body_name, stiffness, objective=objective)
            champion = create_evolved_run(world, 25).champion
        except UserError as error:
            suggestion = re.search(r"a stiffness of ([\d,]+) would do", str(error))[1]
            suggested_stiffnesses.append(int(suggestion.replace(",", "")))
            continue
        body, replay = champion.body, champion.record_replay()
        assert (replay.seconds, replay.result) == (6, champion.fitness)
        positions = np.array([get_mass_positions(replay, step / 120) for step in range(0, 721, 40)])
        lengths = np.linalg.norm(np.diff(positions[:, body.links], axis=2), axis=3)
        max_rest_length = max(math.dist(body.masses[a], body.masses[b]) for a, b in body.links)
        assert lengths.max() <= 3 * max_rest_length
    assert 1 <= len(suggested_stiffnesses) <= 3
    world = create_walker(body_name, suggested_stiffnesses[0])
    assert create_evolved_run(world, 1).champion.fitness > 0


def test_stored_champion_that_diverges_loads_without_score(cli):
    path = DATA_DIRECTORY / "champion-1-blown-up.json"
    champion = Champion.load(path)
    replay = champion.record_replay()
    assert json.loads(path.read_text())["champion"]["fitness"] > 1e5
    assert math.isnan(champion.fitness)
    assert (replay.seconds < 6, replay.format_progress(0)) == (True, "no score")
    assert "no score" in cli("score", path)[1]
    assert json.loads(cli("score", path, "--json")[1])["champion"]["fitness"] is None
    assert cli("exam", path)[0] == cli("export", path, "out.gif")[0] == 0
    champion.save("copy.json")
    assert (Champion.load("copy.json").weights == champion.weights).all()


def test_version_1_run_loses_scores_of_diverged_trials():
    run = Run.load(DATA_DIRECTORY / "run-1-blown-up.run")
    assert math.isnan(run.champion.fitness)
    run.save("copy.run")
    run = Run.load("copy.run")
    while run.step().best is None:
        assert run.generation < 999
    assert run.champion.fitness == run.world.evaluate([run.champion.weights])[0] < 1000
