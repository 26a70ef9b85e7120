"""Verification of champions from their provenance."""

import csv
import json
from pathlib import Path

import pytest

from tests.support.paths import DATA_DIRECTORY
from tui_evo import Champion, Run, Walker, __version__, load_world, verify
from tui_evo.evolution import provenance
from tui_evo.strategies import STRATEGIES
from tui_evo.worlds import registry
from tui_evo.worlds.examples import xor

SAMPLE = DATA_DIRECTORY / "champion-2-recipe.json"


def advance_run(run, generation_count=3):
    for _ in range(generation_count):
        run.step()
    return run


def save_champion(champion, name="champion.json"):
    champion.save(name)
    return name


def get_verdicts(*paths, **options):
    return [str(result.verdict) for result in verify(*paths, **options)]


def write_edited_copy(edit, source=SAMPLE):
    document = json.loads(Path(source).read_text())
    edit(document)
    Path("edited.json").write_text(json.dumps(document))
    return "edited.json"


@pytest.mark.parametrize(
    "settings",
    [{"strategy": name} for name in STRATEGIES]
    + [
        {"strategy": name, "evolve_body": True}
        for name, strategy in STRATEGIES.items()
        if strategy.supports_body_evolution
    ],
    ids=str,
)
def test_any_individual_of_a_reconfigured_and_resumed_run_is_reproduced(settings):
    run = advance_run(Run(Walker(), population=8, **settings), 2)
    run.configure(mutation=0.5)
    run.save("half.run")
    state = advance_run(Run.load("half.run"), 2).state
    parent_pool = state.strategy.get_parent_pool(state.strategy_state, state.population)
    if settings.get("strategy") == "map-elites":
        parent_pool = state.strategy_state.elites[state.strategy_state.scores > float("-inf")]
    individuals = [(state.population.genomes[-1], 4), (parent_pool[-1], 4)]
    for genome, _, generation in (state.history.hall_of_fame[0], *state.family_line()):
        individuals.append((genome, generation))
    champions = [state.champion, *(state.create_champion(*item) for item in individuals)]
    files = [save_champion(item, f"{index}.json") for index, item in enumerate(champions)]
    assert {*verify(*files)} == {("reproduced", "")}


def test_title_affects_neither_verdict_nor_fingerprint():
    titled = write_edited_copy(lambda document: document.update(title="Mine"))
    assert get_verdicts(SAMPLE, titled) == ["reproduced"] * 2
    assert Champion.load(titled).fingerprint == Champion.load(SAMPLE).fingerprint


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda document: document["champion"].update(fitness=99), "score"),
        (lambda document: document["baseline"].update(fitness="low"), "score"),
        (lambda document: document["champion"]["weights"].reverse(), "weights"),
        (lambda document: document["baseline"]["weights"].reverse(), "baseline"),
        (lambda document: document["champion"].update(generation=1), "generation"),
        (lambda document: document["world"].update(terrain="hills"), "world"),
        (lambda document: document["settings"].update(seed=9), "settings"),
        (lambda document: document["recipe"].pop("changes"), "weights"),
        (lambda document: document["recipe"].pop("settings"), "breeds nothing"),
        (lambda document: document["recipe"]["settings"].update(threads=1), "impossible"),
        (lambda document: document["recipe"].update(creature="0" * 32), "no such creature"),
    ],
)
def test_edited_field_is_detected_and_named(edit, reason):
    [result] = verify(write_edited_copy(edit))
    assert result.verdict == "edited"
    assert reason in result.reason


def test_edited_body_is_detected():
    def move_mass(document):
        document["world"]["body"]["masses"][0][0] -= 0.01

    run = advance_run(Run(Walker(), population=8, evolve_body=True))
    [result] = verify(write_edited_copy(move_mass, save_champion(run.champion)))
    assert result == ("edited", "not as its recipe gives: body")


def test_child_requires_the_parent_file_and_inherits_its_verdict():
    def save_child(path, name):
        parent = Champion.load(path).transfer_to_world(Walker(terrain="hills"))
        return save_champion(
            advance_run(Run(parent.world, ancestor=parent, population=8)).champion, name
        )

    child = save_child(SAMPLE, "child.json")
    assert get_verdicts(child) == ["bred from a file that was not given"]
    assert get_verdicts(child, SAMPLE) == ["reproduced"] * 2
    forged = write_edited_copy(lambda document: document["champion"]["weights"].reverse())
    assert get_verdicts(save_child(forged, "forged-child.json"), forged) == ["edited"] * 2


def test_child_that_overwrites_its_parent_embeds_the_parent_provenance():
    save_champion(Champion.load(SAMPLE), "mine.json")
    for world in Walker(terrain="hills"), Walker():
        parent = Champion.load("mine.json").transfer_to_world(world)
        run = Run(world, ancestor=parent, population=8)
        for _ in range(2):  # the second save replaces the first, and no longer the parent
            assert get_verdicts(save_champion(advance_run(run).champion, "mine.json")) == [
                "reproduced"
            ]


def test_provenance_at_the_stage_limit_refers_to_the_parent_file(monkeypatch):
    monkeypatch.setattr(provenance, "MAX_STAGES", 1)
    parent = Champion.load(save_champion(Champion.load(SAMPLE)))
    child = save_champion(parent.transfer_to_world(Walker(terrain="hills")))
    assert get_verdicts(child) == ["bred from a file that was not given"]


def test_other_release_explains_different_weights_but_not_a_false_score():
    def set_release(document):
        assert document["recipe"]["release"] == __version__
        document["recipe"]["release"] = "9.0.0"

    path = write_edited_copy(
        set_release, save_champion(advance_run(Run(Walker(), population=8)).champion)
    )
    assert get_verdicts(path) == ["reproduced"]
    [result] = verify(
        write_edited_copy(lambda document: document["recipe"]["settings"].update(seed=9), path)
    )
    assert result.verdict == "cannot be checked here"
    assert "9.0.0" in result.reason
    assert get_verdicts(
        write_edited_copy(lambda document: document["champion"].update(fitness=99), path)
    ) == ["edited"]


def test_branch_from_an_unsaved_individual_needs_no_other_file():
    state = advance_run(Run(Walker(), population=8)).state
    parent = state.create_champion(state.population.genomes[-1], 3)
    branch = advance_run(Run(Walker(), ancestor=parent, population=8, seed=2))
    assert get_verdicts(save_champion(branch.champion)) == ["reproduced"]


def test_old_and_unreadable_files_each_get_a_verdict():
    state = advance_run(Run.load(DATA_DIRECTORY / "run-1.run"), 1).state
    resumed = save_champion(state.create_champion(state.population.genomes[0], state.generation))
    verdicts = get_verdicts(DATA_DIRECTORY / "champion-1.json", "absent.json", resumed)
    assert verdicts == ["no recipe", "unreadable", "no recipe"]


def test_platform_dependent_world_is_not_checkable(monkeypatch):
    monkeypatch.setattr(Walker, "is_bit_reproducible", False)
    assert get_verdicts(
        write_edited_copy(lambda document: document["champion"].update(fitness=9))
    ) == ["cannot be checked here"]


def test_timeout_reason_names_the_limit_and_its_flag():
    [result] = verify(
        write_edited_copy(lambda document: document["recipe"].update(generations=10**12))
    )
    assert result.verdict == "too long"
    assert "300 s; --max-seconds" in result.reason


def test_run_drops_its_provenance_beyond_the_change_limit(monkeypatch):
    monkeypatch.setattr(provenance, "MAX_CHANGES", 1)
    run = Run(Walker(), population=8)
    run.configure(mutation=0.5)
    run.configure(elites=1)
    assert run.state.provenance.changes == (
        provenance.SettingsChange(1, {"mutation": 0.5, "elites": 1}),
    )
    advance_run(run, 1).configure(mutation=0.25)
    assert advance_run(run, 1).state.provenance is None


def test_world_file_is_executed_only_when_named(monkeypatch):
    Path("mine.py").write_text(Path(xor.__file__).read_text())
    monkeypatch.setattr(registry, "_loaded_classes", {})
    champion = save_champion(advance_run(Run(load_world("mine.py"), population=8)).champion)
    registry._loaded_classes.clear()
    assert "never runs code" in verify(champion)[0].reason
    assert get_verdicts(champion, SAMPLE, world="mine.py") == ["reproduced"] * 2


def test_verify_command_exits_0_only_if_all_are_reproduced(cli):
    cli("evolve", "--generations", 2, "--population", 8, "--name", "mine")
    cli("evolve", "--generations", 6, "--resume", "mine", "--mutation", 0.5)
    code, table, _ = cli("verify", "mine", SAMPLE)
    assert (code, table.count("reproduced")) == (0, 2)
    assert "changed on the way: mutation" in table

    forged = write_edited_copy(lambda document: document["champion"].update(fitness=99))
    code, _, errors = cli("verify", SAMPLE, "absent.json", forged, "--csv", "class.csv")
    rows = list(csv.DictReader(Path("class.csv").read_text().splitlines()))
    assert code == 1
    assert "absent.json" in errors
    assert [row["verdict"] for row in rows] == ["reproduced", "unreadable", "edited"]
    assert (rows[2]["claimed"], rows[2]["duplicate_of"]) == ("99.0", str(SAMPLE))


def test_child_of_a_run_is_reproduced_after_that_run_continues(cli):
    cli("evolve", "--generations", 1, "--population", 8, "--name", "mine")
    cli("evolve", "--generations", 5, "--from", "mine", "--seed", 2, "--out", "child.json")
    cli("evolve", "--generations", 9, "--resume", "mine")
    assert get_verdicts("child.json") == ["reproduced"]


def test_score_and_verify_commands_accept_several_world_files(cli, monkeypatch):
    monkeypatch.setattr(registry, "_loaded_classes", {})
    for name in "ada", "ben":
        Path(f"{name}.py").write_text(f"{Path(xor.__file__).read_text()}# by {name}\n")
        save_champion(
            advance_run(Run(load_world(f"{name}.py"), population=8)).champion, f"{name}.json"
        )
    for command in "score", "verify":
        registry._loaded_classes.clear()
        worlds = "--world", "ada.py", "--world", "ben.py"
        assert cli(command, "ada.json", "ben.json", SAMPLE, *worlds)[0] == 0


def test_provenance_that_names_an_empty_archive_cell_is_edited():
    state = advance_run(
        Run(Walker(), population=8, strategy="map-elites", evolve_body=True), 1
    ).state
    zero_digest = provenance.compute_genome_digest(state.population.genomes[0] * 0)
    forged = write_edited_copy(
        lambda document: document["recipe"].update(creature=zero_digest),
        save_champion(state.champion),
    )
    assert get_verdicts(forged) == ["edited"]
