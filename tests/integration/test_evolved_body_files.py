"""Files and commands for runs with `--evolve-body`."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.crash_recovery import get_run_fingerprint
from tests.support.paths import DATA_DIRECTORY
from tests.support.runs import create_evolved_run
from tui_evo import Champion, Run, UserError, Walker
from tui_evo.genomes.body import create_sampler
from tui_evo.parallel.threads import Threads

CHAMPION_PATH = DATA_DIRECTORY / "champion-2-body.json"


@pytest.fixture(scope="module")
def champion():
    return Champion.load(CHAMPION_PATH)


def test_stored_run_resumes_with_distinct_bodies():
    run = Run.load(DATA_DIRECTORY / "run-2-body.run")
    saved_generation = run.generation
    assert run.champion.baseline.body != run.champion.body
    assert Champion.from_document(run.champion.to_document()).fitness == run.champion.fitness
    assert run.step().generation == saved_generation + 1


@pytest.mark.parametrize("evolve_body", [False, True])
@pytest.mark.parametrize("strategy", ["ga", "es", "map-elites"])
def test_resume_preserves_baseline_of_ancestor(champion, strategy, evolve_body):
    settings = {"strategy": strategy, "evolve_body": evolve_body, "population": 8}
    reference, resumed = (Run(champion.world, ancestor=champion, **settings) for _ in range(2))
    for _ in range(3):
        resumed.save("a.run")
        resumed = Run.load("a.run")
        resumed.step()
        reference.step()
    assert get_run_fingerprint(resumed) == get_run_fingerprint(reference)
    assert resumed.champion.to_document() == reference.champion.to_document()
    assert resumed.champion.to_document()["baseline"] == champion.to_document()["baseline"]


def test_from_flag_transfers_evolved_body_to_other_terrain(cli, champion):
    flags = "--terrain hills --evolve-body --generations 1 --population 8 --out c.json"
    assert cli("evolve", "--from", CHAMPION_PATH, *flags.split())[0] == 0
    baseline = Champion.load("c.json").baseline
    assert baseline.world == champion.world.replace_settings(terrain="hills")
    assert baseline.fitness == baseline.world.evaluate([champion.weights])[0]


@pytest.mark.parametrize("command", ["score", "exam"])
def test_command_reports_scores_of_evolved_bodies(cli, champion, command):
    output = json.loads(cli(command, CHAMPION_PATH, "--json")[1])
    assert output["champion"]["fitness"] == champion.fitness
    assert output["baseline"]["fitness"] == champion.baseline.fitness


@pytest.mark.parametrize(
    "flags", ["--world flappy", "--world xor --strategy ga", "--strategy neat", "--strategy cma"]
)
def test_evolve_body_error_names_unsupported_world_or_strategy(cli, flags):
    code, _, stderr = cli("evolve", "--evolve-body", "--generations", 1, *flags.split())
    assert code == 2
    assert "--evolve-body" in stderr
    assert flags.split()[1] in stderr


def test_formula_uses_part_counts_of_each_body():
    encoding = Run(Walker(objective="100 * masses + links"), evolve_body=True).state.encoding
    samplers = (create_sampler((1, 1), index) for index in range(12))
    genomes = np.array([encoding.create_random_genome(sampler) for sampler in samplers])
    bodies = map(encoding.decode_body, genomes)
    expected = [100 * len(body.masses) + len(body.links) for body in bodies]
    assert len(set(expected)) > 2
    assert encoding.evaluate_fitness(genomes, Threads(1)).tolist() == expected


def test_robust_champion_round_trips_with_same_scores():
    world = Walker(body="random", robust=True)
    document = create_evolved_run(world, 3, evolve_body=True, population=8).champion.to_document()
    assert Champion.from_document(document).to_document() == document


@pytest.mark.parametrize("name", ["champion-1.json", "champion-2-body.json"])
def test_body_setting_accepts_champion_file(name):
    assert Walker(body=DATA_DIRECTORY / name).body == Champion.load(DATA_DIRECTORY / name).body


def test_body_setting_rejects_champion_without_body():
    Path("bird.json").write_text('{"format": "tui-evo-champion", "world": {"name": "flappy"}}')
    with pytest.raises(UserError, match=r"bird\.json: a champion of .flappy. has no body"):
        Walker(body="bird.json")
