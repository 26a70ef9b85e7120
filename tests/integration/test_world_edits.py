"""An edit of a world file or its inputs is detected, and a champion is transferred by name."""

import copy
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.runs import create_evolved_run
from tests.support.world_files import (
    DATA_PATH_CODE,
    DRIFT_SOURCE,
    ROUTES,
    SAMPLE_DIRECTORY,
    UNSCALED_SOURCE,
    find_commands,
    write_route,
    write_world,
)
from tests.support.world_files import unload_worlds as unload_worlds
from tui_evo import Champion, Run, UserError, load_world, verify
from tui_evo.experiments.job import decode_result, encode_job, run_job
from tui_evo.experiments.journal import ResultJournal
from tui_evo.experiments.plan import make_plan
from tui_evo.storage.run_directory import RunDirectory
from tui_evo.worlds import inputs

EVOLVE = "evolve", "--population", 8, "--generations"


def reverse_spaces(source):
    """Return an equivalent source with its observations and actions in reverse order."""
    for old, new in (
        ('"offset", "bias"', '"bias", "offset"'),
        ("state.x, -0.5", "-0.5, state.x"),
        ('"push", "brake"', '"brake", "push"'),
        ("0.3 * controls[0] - 0.1 * controls[1]", "0.3 * controls[1] - 0.1 * controls[0]"),
    ):
        source = source.replace(old, new)
    return source


def install_release_2_run():
    directory = RunDirectory("old")
    directory.world_directory.mkdir(parents=True)
    shutil.copy(SAMPLE_DIRECTORY / "run-2-large-scores.run", directory.run_path)
    shutil.copy(SAMPLE_DIRECTORY / "drift.py", directory.world_directory)
    (directory.world_directory / "origin").write_text(str(Path("drift.py").absolute()))


@pytest.mark.parametrize("route", ROUTES)
def test_edited_input_is_reported_with_working_commands(cli, unload_worlds, route):
    write_route(route, 1.0)
    assert cli(*EVOLVE, 2, "--world", "drift.py", "--name", "mine", "--out", "c.json")[0] == 0
    uninterrupted = create_evolved_run(load_world("drift.py"), 3, population=8).champion
    name = write_route(route, 9.0)
    unload_worlds()
    assert f"{name} has changed" in cli("score", "c.json", "--world", "drift.py")[2]
    unload_worlds()
    code, _, message = cli("evolve", "--resume", "mine", "--generations", 3, "--json")
    assert (code, f"{name} has changed" in message) == (1, True)
    transfer, resume_copy = find_commands(message)
    unload_worlds()
    assert json.loads(cli(*resume_copy)[1])["champion"]["fitness"] == uninterrupted.fitness
    unload_worlds()
    code, output, _ = cli(*transfer, "--json")
    assert code == 0
    assert json.loads(output)["champion"]["fitness"] < -300  # x starts at 9, and moves 0.4 a step


@pytest.mark.parametrize("arguments", [("export", "mine", "b.py"), ("chart", "mine", "c.csv")])
def test_suggested_command_keeps_output_path(cli, unload_worlds, arguments):
    write_world()
    cli(*EVOLVE, 2, "--world", "drift.py", "--name", "mine")
    write_world(statement="x = 2.0")
    unload_worlds()
    *_, command = find_commands(cli(*arguments, "--world=drift.py")[2])
    assert cli(*command)[0] == 0
    assert Path(arguments[-1]).exists()


def test_comments_docstrings_and_formatting_do_not_count_as_edits(cli, unload_worlds):
    write_route("import in start", 1.0)
    cli(*EVOLVE, 2, "--world", "drift.py", "--name", "mine", "--out", "c.json")
    source = Path("drift.py").read_text().replace("A point", "A dot").replace('"bias"', "'bias',\n")
    Path("drift.py").write_text(source.replace("(state):", '(state):  # why\n    """What."""'))
    Path("origin.py").write_text("X = (1.00)  # metres")
    for command in ("verify", "c.json"), ("evolve", "--resume", "mine", "--generations", 3):
        unload_worlds()
        assert cli(*command, "--world", "drift.py")[::2] == (0, "")


def test_data_over_size_limit_is_checked_but_not_copied(monkeypatch):
    monkeypatch.setattr(inputs, "MAX_COPIED_BYTES", 2)
    write_route("data at import", 1.0)
    run = create_evolved_run(load_world("drift.py"), 1, population=8)
    assert [*run.world.files] == ["drift.py"]
    run.save("saved.run")
    write_route("data at import", 2.0)
    with pytest.raises(UserError, match=r"origin\.txt has changed"):
        Run.load("saved.run", world="drift.py")


def test_symlinked_world_imports_helpers_of_its_target():
    for directory, value in ("first", 1.0), ("second", 2.0):
        Path(directory).mkdir()
        write_world(statement="from origin import X as x", path=f"{directory}/drift.py")
        Path(directory, "origin.py").write_text(f"X = {value}")
    Path("link.py").symlink_to("second/drift.py")
    worlds = [load_world(path) for path in ("first/drift.py", "link.py")]
    assert [each.evaluate(np.zeros((1, each.genome_size)))[0] for each in worlds] == [-10, -40]
    assert [*worlds[1].files] == ["link.py", "origin.py"]


@pytest.mark.parametrize("strategy", ["ga", "map-elites"])
def test_resume_rescores_run_after_environment_variable_change(
    cli, unload_worlds, monkeypatch, strategy
):
    write_world(statement='x = float(os.environ.get("ORIGIN", 1))')
    cli(*EVOLVE, 2, "--world", "drift.py", "--name", "mine", "--strategy", strategy)
    monkeypatch.setenv("ORIGIN", "9")
    unload_worlds()
    assert "cannot be checked here" in cli("verify", "mine")[1]
    code, _, message = cli("evolve", "--resume", "mine", "--generations", 3)
    state = Run.load(RunDirectory("mine").run_path).state
    assert (code, "scored afresh" in message) == (0, True)
    scores = [each.fitness for each in (state.champion, *state.history.hall_of_fame)]
    assert max(*scores, *getattr(state.strategy_state, "scores", ())) < -300


@pytest.mark.parametrize(("edit", "reused_count"), [("comment", 1), ("data", 0), ("variable", 0)])
def test_journal_reuses_results_only_for_unchanged_world(
    edit, reused_count, unload_worlds, monkeypatch, tmp_path
):
    def create_job():
        unload_worlds()
        plan = make_plan({"population": [8]}, 1, 16, {"world": "drift.py"})
        return encode_job(plan.arms[0])

    monkeypatch.setattr("tui_evo.experiments.journal.user_cache_path", lambda name: tmp_path / name)
    statement = f'x = float({DATA_PATH_CODE}.read_text()) * float(os.environ.get("ORIGIN", 1))'
    write_world(statement=statement)
    Path("origin.txt").write_text("1")
    job = create_job()
    with ResultJournal([job], 1) as journal:
        journal.write(0, 1, decode_result(run_job(job, 1)))
    write_world("# a comment", statement)
    Path("origin.txt").write_text("2" if edit == "data" else "1")
    monkeypatch.setenv("ORIGIN", "2" if edit == "variable" else "1")
    with ResultJournal([create_job()], 1) as journal:
        assert len([*journal.read()]) == reused_count


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("mine", ()),
        ("c.json", ("--hidden", 0)),
        ("c.json", ("--memory", "--without", "bias")),
        ("mine", ("--strategy", "neat")),
    ],
    ids=str,
)
def test_transfer_reorders_weights_by_name(cli, unload_worlds, source, flags):
    Path("drift.py").write_text(UNSCALED_SOURCE)
    cli(*EVOLVE, 4, "--world", "drift.py", "--name", "mine", "--out", "c.json", *flags)
    before = Champion.load("c.json")
    Path("drift.py").write_text(reverse_spaces(UNSCALED_SOURCE))
    unload_worlds()
    assert cli(*EVOLVE, 1, "--from", source, "--world", "drift.py", "--out", "d.json")[0] == 0
    after = Champion.load("d.json").baseline
    assert after.policy()([0.25, 1])[::-1] == pytest.approx(before.policy()([1, 0.25]), abs=1e-5)
    assert before.transfer_to_world(after.world).fitness == pytest.approx(before.fitness, rel=1e-4)
    assert verify("d.json", "c.json")[0].verdict != "edited"

    Path("drift.py").write_text(UNSCALED_SOURCE.replace('"brake"', '"drag"'))
    code, _, message = cli(*EVOLVE, 1, "--from", source, "--world", "drift.py")
    assert (code, "'drag'" in message) == (1, True)


@pytest.mark.parametrize(("has_copy", "factor"), [(False, 1), (True, 2)])
def test_transfer_infers_order_of_release_2_file(cli, has_copy, factor):
    sample = SAMPLE_DIRECTORY / "champion-2-drift.json"
    expected = factor * json.loads(sample.read_text())["champion"]["fitness"]
    if has_copy:
        install_release_2_run()
    Path("drift.py").write_text(reverse_spaces(DRIFT_SOURCE).replace("1e40", f"{factor}e40"))
    for source in sample, "old" if has_copy else SAMPLE_DIRECTORY / "run-2-large-scores.run":
        output = cli(*EVOLVE, 1, "--from", source, "--world", "drift.py", "--json")[1]
        assert json.loads(output)["baseline"]["fitness"] == pytest.approx(expected, rel=1e-4)


def test_transfer_rejects_release_2_file_with_ambiguous_order(cli):
    arguments = (
        *EVOLVE,
        1,
        "--from",
        SAMPLE_DIRECTORY / "champion-2-drift.json",
        "--world",
        "drift.py",
    )
    Path("drift.py").write_text(DRIFT_SOURCE.replace("1e40", "1.001e40"))
    assert cli(*arguments)[0] == 0
    Path("drift.py").write_text(reverse_spaces(Path("drift.py").read_text()))
    code, _, message = cli(*arguments)
    assert (code, "(offset, bias) and (push, brake)" in message) == (1, True)


def test_release_2_files_open_after_comment_is_added(cli, unload_worlds):
    install_release_2_run()
    Path("drift.py").write_text(f"{DRIFT_SOURCE}# a comment\n")
    assert cli("verify", SAMPLE_DIRECTORY / "champion-2-drift.json", "--world", "drift.py")[0] == 0
    unload_worlds()
    assert cli("evolve", "--resume", "old", "--generations", 5)[::2] == (0, "")


@pytest.mark.parametrize(
    ("statement", "other_platform_verdict"),
    [("x = 1.0", "edited"), ("import math; x = math.exp(0.1)", "cannot be checked here")],
)
def test_verify_excuses_mismatch_only_for_libm_on_other_platform(
    statement, other_platform_verdict, monkeypatch
):
    write_world(statement=statement)
    create_evolved_run(load_world("drift.py"), 2, population=8).champion.save("c.json")
    document = json.loads(Path("c.json").read_text())
    document["champion"]["fitness"] += 1e-9
    Path("d.json").write_text(json.dumps(document))
    assert [each.verdict for each in verify("c.json", "d.json")] == ["reproduced", "edited"]
    monkeypatch.setattr("tui_evo.analysis.verification.get_platform_digest", lambda: "0" * 32)
    assert [each.verdict for each in verify("c.json", "d.json")] == [
        "reproduced",
        other_platform_verdict,
    ]


@pytest.mark.parametrize("name", ["xor", "drift.py"])
def test_run_survives_pickle_and_deepcopy(name, unload_worlds):
    write_route("data in start", 1.0)
    run = create_evolved_run(load_world(name), 2, population=8)
    content, duplicate = pickle.dumps(run), copy.deepcopy(run)
    assert duplicate.world == pickle.loads(content).champion.world == run.world
    expected = run.step().median
    assert duplicate.step().median == expected
    unload_worlds()
    for path in "drift.py", "origin.txt":
        Path(path).unlink()
    assert pickle.loads(content).step().median == expected
