"""Seeds reproduce release 1.0.0, and files of every format version load without loss."""

import json
from hashlib import sha256

import pytest

from tests.support.crash_recovery import get_run_fingerprint
from tests.support.paths import DATA_DIRECTORY
from tests.support.runs import create_evolved_run
from tui_evo import Champion, Flappy, Run, Walker
from tui_evo.evolution.history import History
from tui_evo.storage.champion_files import get_examples_directory

RELEASE_1_RESULTS = json.loads((DATA_DIRECTORY / "release-1.0.0.json").read_text())
RELEASE_1_WORLDS = {"walker": Walker(), "robust walker": Walker(robust=True), "flappy": Flappy()}
VERSION_1_RUNS = {
    "run-1.run": (Walker(), "ga"),
    "run-1-es.run": (Walker(body="wedge", terrain="hills", robust=True), "es"),
    "run-1-map-elites.run": (Flappy(gap=100), "map-elites"),
}
VERSION_2_WORLD = Walker(objective="distance - 2 * airborne")
VERSION_2_NETWORK = {"hidden": 3, "memory": True, "without": "contact"}
WORLD_FILE_DIRECTORY = DATA_DIRECTORY / "world-file"
WORLD_PATH = WORLD_FILE_DIRECTORY / "drift.py"


@pytest.mark.parametrize("case", RELEASE_1_RESULTS)
def test_seed_reproduces_release_1(case):
    world_name, strategy = case.split(", ")
    world = RELEASE_1_WORLDS[world_name]
    # 55 generations include the first restart check of `es`, at 50.
    run = create_evolved_run(world, 55, strategy=strategy, population=9, seed=7)
    population = run.state.population
    digest = sha256(population.genomes.tobytes() + population.scores.astype(float).tobytes())
    assert [run.champion.fitness, digest.hexdigest()[:16]] == RELEASE_1_RESULTS[case]


@pytest.mark.parametrize(
    "path",
    [DATA_DIRECTORY / "champion-1.json", *sorted(get_examples_directory().glob("*.json"))],
    ids=lambda path: path.stem,
)
def test_stored_champion_reproduces_its_scores(path):
    stored, champion = json.loads(path.read_text()), Champion.load(path)
    assert champion.fitness == stored["champion"]["fitness"]
    assert champion.baseline.fitness == stored["baseline"]["fitness"]


@pytest.mark.parametrize("name", VERSION_1_RUNS)
def test_version_1_run_equals_new_run(name):
    world, strategy = VERSION_1_RUNS[name]
    reference = create_evolved_run(world, 6, population=4, strategy=strategy)
    loaded = Run.load(DATA_DIRECTORY / name)
    if world.has_harder_training:  # version 1 defined the median differently, so drop it
        for run in (loaded, reference):
            recent, _, _, records, hall_of_fame = run.state.history
            points = ([point[:3] for point in series] for series in (recent, records))
            run.state = run.state._replace(history=History(*points, hall_of_fame=hall_of_fame))
    if strategy == "map-elites":  # version 1 stored the archive's scores as float32
        scores = reference.state.strategy_state.scores
        scores[:] = scores.astype("float32")
    assert get_run_fingerprint(loaded) == get_run_fingerprint(reference)


def test_version_2_champion_loads_without_loss():
    path = DATA_DIRECTORY / "champion-2.json"
    champion = Champion.load(path)
    assert (champion.world, champion.brain.settings) == (VERSION_2_WORLD, VERSION_2_NETWORK)
    stored, document = json.loads(path.read_text()), champion.to_document()
    for key in ("settings", "champion", "baseline"):
        assert document[key] == stored[key]


def test_version_2_run_resumes_like_uninterrupted_run():
    run = Run.load(DATA_DIRECTORY / "run-2.run")
    reference = create_evolved_run(
        VERSION_2_WORLD, 10, strategy="es", population=6, **VERSION_2_NETWORK
    )
    assert (run.generation, run.world) == (6, reference.world)
    for _ in range(4):
        run.step()
    assert (run.state.population.genomes == reference.state.population.genomes).all()
    assert run.state.history.all_points == reference.state.history.all_points
    assert run.champion.brain == reference.champion.brain


def test_version_2_run_with_overflowed_scores_resumes():
    run = Run.load(WORLD_FILE_DIRECTORY / "run-2-large-scores.run", world=WORLD_PATH)
    champion = Champion.load(WORLD_FILE_DIRECTORY / "champion-2-drift.json")
    assert run.champion.fitness == champion.stored_scores["champion"] < -1e30
    assert run.step().generation == 5


def test_version_3_files_load_without_loss():
    run = Run.load(WORLD_FILE_DIRECTORY / "run-3.run", world=WORLD_PATH)
    champion = Champion.load(WORLD_FILE_DIRECTORY / "champion-3.json")
    assert run.stale_fitness is None
    assert run.champion.to_document() == champion.to_document()
    assert run.step().generation == 5
