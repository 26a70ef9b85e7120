"""A user's world file in commands, stored files and jobs."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pytest

from tests.support.docs import extract_examples, run_command
from tests.support.kit_samples import MINIMAL_SOURCE
from tests.support.paths import ROOT
from tests.support.runs import create_evolved_run
from tests.support.world_files import EDITED_PUCK_SOURCE, PUCK_SOURCE
from tests.support.world_files import puck as puck
from tests.support.world_files import unload_worlds as unload_worlds
from tui_evo import Champion, Run, load_world
from tui_evo.experiments.job import decode_result, encode_job, run_job
from tui_evo.experiments.plan import make_plan
from tui_evo.storage.run_directory import RunDirectory
from tui_evo.worlds import registry

EVOLVE = "evolve", "--generations", 2


def test_champion_stores_world_name_and_digest_but_no_path(puck):
    stored = json.loads(Path("c.json").read_text())
    assert stored["world"] == {"name": "puck", "digest": load_world(puck).digest, "wind": 0.5}
    assert stored["settings"]["population"] == 12
    assert str(Path.cwd()).encode() not in RunDirectory("mine").run_path.read_bytes()


@pytest.mark.parametrize(
    "command",
    [
        ("score", "c.json"),
        ("exam", "c.json"),
        ("export", "c.json", "c.csv"),
        ("export", "c.json", "c.json", "race.gif"),
        (*EVOLVE, "--from", "c.json"),
    ],
)
def test_champion_opens_only_with_world_flag(puck, cli, command):
    code, _, stderr = cli(*command)
    assert (code, stderr.count("\n")) == (1, 1)
    assert "--world puck.py" in stderr
    assert not registry._loaded_classes
    assert cli(*command, "--world", "puck.py")[0] == 0


@pytest.mark.parametrize("name", ["unsafe.py", "gym:unsafe:Task-v0", " GYM:unsafe:Task-v0"])
def test_stored_world_name_never_runs_code(puck, cli, monkeypatch, name):
    Path("unsafe.py").write_text("open('executed', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    stored = json.loads(Path("c.json").read_text()) | {"world": {"name": name}}
    Path("c.json").write_text(json.dumps(stored))
    assert cli("score", "c.json")[0] == cli("unsafe.py")[0] == 1
    assert not Path("executed").exists()


def test_edit_requires_transfer_but_line_endings_do_not(puck, cli):
    puck.write_bytes(b"\xef\xbb\xbf" + PUCK_SOURCE.replace("\n", "\r\n").encode())
    before = Champion.load("c.json", world=puck)
    puck.write_text(EDITED_PUCK_SOURCE)
    assert "puck.py has changed" in cli("score", "c.json", "--world", puck)[2]
    transfer = *EVOLVE, "--from", "c.json", "--world", puck, "--out"
    assert "is an input" in cli(*transfer, "c.json")[2]
    assert "carried over" in cli(*transfer, "d.json")[2]
    after = Champion.load("d.json", world=puck)
    assert after.baseline.fitness == pytest.approx(before.fitness + 20)


def test_renamed_run_resumes_exactly_from_other_directory_and_after_edit(
    puck, cli, unload_worlds, monkeypatch
):
    uninterrupted, file = create_evolved_run(load_world(puck, wind=0.5), 4), puck.absolute()
    directory = RunDirectory("mine")
    directory.acquire(new=False)
    directory.move_to(RunDirectory("ours")).release()
    unload_worlds()
    monkeypatch.chdir("..")
    assert cli("evolve", "--resume", "ours", "--generations", 3)[0] == 0
    unload_worlds()
    file.write_text(EDITED_PUCK_SOURCE)
    code, _, stderr = cli("evolve", "--resume", "ours", "--generations", 4)
    assert (code, "puck.py has changed" in stderr) == (1, True)
    suggested_command = shlex.split(stderr.rpartition(": tui-evo ")[2])
    assert cli(*suggested_command)[0] == 0
    resumed = Run.load(RunDirectory("ours").run_path)
    assert (
        resumed.state.population.genomes.tolist() == uninterrupted.state.population.genomes.tolist()
    )


def test_file_with_built_in_name_is_distinct_from_built_in_world(cli, champion, unload_worlds):
    Path("walker.py").write_text(PUCK_SOURCE)
    champion.save("built-in.json")
    create_evolved_run(load_world("walker.py"), 1).champion.save("mine.json")
    assert Champion.load("built-in.json").world == champion.world
    assert "its world is walker, not" in cli("score", "built-in.json", "--world", "walker.py")[2]
    assert "its world is walker.py" in cli("score", "mine.json", "--world", "walker")[2]


def test_help_lists_world_settings_and_export_refuses_to_overwrite_world(puck, cli):
    assert "--wind" not in cli("evolve", "--help")[1]
    assert "A steady push" in cli("evolve", "--help", "--world=puck.py")[1]
    assert "is an input" in cli("export", "c.json", puck, "--world", puck)[2]


@pytest.mark.parametrize("name", ["seed", "out", "csv", "digest"])
def test_setting_with_reserved_name_is_rejected(cli, name):
    Path("puck.py").write_text(PUCK_SOURCE.replace("wind", name))
    code, _, stderr = cli(*EVOLVE, "--world", "puck.py")
    assert code == 2
    assert f"'{name}' clashes" in stderr


def test_lazy_import_of_helper_is_compiled_and_edit_is_detected():
    def evaluate_with_helper(keyword, gain):
        Path("gains.py").write_text(f"GAIN = {gain}")
        Path("helper.py").write_text(f"{keyword}from gains import GAIN\ndef bonus(): return GAIN")
        source = MINIMAL_SOURCE.replace("= 1.0", "= bonus()") + f"{keyword}from helper import bonus"
        Path("dot.py").write_text(source)
        world = load_world("dot.py")
        return world.evaluate([[0.0] * world.genome_size])[0]

    assert [
        evaluate_with_helper("", 2.0),
        evaluate_with_helper("lazy ", 2.0),
        evaluate_with_helper("lazy ", 3.0),
    ] == [40, 40, 60]


def test_job_includes_world_source_and_helpers(puck, unload_worlds):
    def create_job():
        return encode_job(make_plan({"wind": [0.5]}, 1, 24, {"world": "puck.py"}).arms[0])

    Path("helper.py").write_text("STEPS = 20")
    puck.write_text(PUCK_SOURCE.replace("STEPS = 20", "from helper import STEPS"))
    first = create_job()
    Path("helper.py").write_text("STEPS = 30")
    assert create_job() != first
    Path("helper.py").unlink()
    puck.unlink()
    unload_worlds()
    expected = json.loads(Path("c.json").read_text())["champion"]["fitness"]
    assert decode_result(run_job(first, 1)).curve[-1] == expected


def test_make_plan_omits_hidden_from_neat_arm():
    plan = make_plan({"strategy": ["ga", "neat"]}, 1, 64, {"hidden": 2})
    assert [arm.display_settings.get("hidden") for arm in plan.arms] == [2, None]


def test_new_writes_learnable_world_and_overwrites_only_with_force(cli):
    assert cli("new", "rocket.py")[0] == 0
    champion = create_evolved_run(load_world("rocket.py"), 60).champion
    assert champion.fitness > champion.baseline.fitness + 20
    Path("rocket.py").write_text("mine")
    assert cli("new", "rocket.py")[0] == 1
    assert Path("rocket.py").read_text() == "mine"
    assert cli("new", "rocket.py", "--force")[0] == 0


@pytest.mark.usefixtures("small_experiments")
def test_custom_world_tutorial_runs_as_written(cli):
    """Append each block that starts with a file name to that file, and run the other blocks."""
    tutorial = (ROOT / "docs/tutorials/custom-world.md").read_text()
    tutorial = tutorial.replace("```py", "```python").replace("```shell", "```sh")
    for example in extract_examples(tutorial):
        if isinstance(example, list):
            run_command(cli, example)
        elif name := re.match(r"# (\w+\.py)", example):
            with Path(name[1]).open("a") as file:
                file.write(example)
        else:
            Path("script.py").write_text(example)
            runpy.run_path("script.py")
    assert Champion.load("small.json", world="puck.py").world.settings["wind"] == 0.5
