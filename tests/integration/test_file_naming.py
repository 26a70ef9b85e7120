"""The titles and names of champion files and runs."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.runs import create_evolved_run
from tui_evo import Champion, Run, Walker
from tui_evo.errors import UserError
from tui_evo.storage.autosave import Autosave
from tui_evo.storage.champion_files import get_examples_directory, rename_file
from tui_evo.storage.run_directory import RunDirectory, list_run_directories

HOP, ROLL, HILLS, FLAPPY = (
    get_examples_directory() / f"{name}.json"
    for name in ("walker-hop", "walker-roll", "quadruped-hills", "flappy-arcade")
)


def test_examples_have_titles_that_save_preserves():
    assert all(
        json.loads(path.read_text())["title"] for path in get_examples_directory().glob("*.json")
    )
    Champion.load(HOP).save("copy.json")
    assert Champion.load("copy.json").title == "High hops"


def test_rename_file_never_overwrites_another_file():
    first, other = Path("one.json"), Path("other.json")
    first.write_text("1")
    other.write_text("2")
    for name in ("other", "other.json", "", "../out", "x" * 300):
        with pytest.raises(UserError):
            rename_file(first, name)
    assert rename_file(first, " new ").read_text() == "1"
    assert sorted(path.name for path in Path().iterdir()) == ["new.json", "other.json"]
    assert other.read_text() == "2"


def test_renamed_run_is_still_autosaved_and_overwrites_no_other():
    autosave, other_autosave = Autosave(), Autosave()
    run = autosave.track_run(create_evolved_run(Walker(), 1), "a")
    other_autosave.track_run(create_evolved_run(Walker(), 1), "b")
    assert (autosave.flush(), other_autosave.flush()) == (None, None)
    for old, new in (("a", "b"), ("b", "c"), ("a", "last")):
        with pytest.raises(UserError):
            autosave.rename(old, new)
    autosave.rename("a", "c")
    run.step()
    assert (autosave.close(), other_autosave.close()) == (None, None)
    autosave.rename("b", "d")
    saved = {
        directory.name: Run.load(directory.run_path).generation
        for directory in list_run_directories()
    }
    assert saved == {"c": 2, "d": 1} and not RunDirectory("a").path.exists()


def test_commands_find_a_champion_without_its_json_suffix(cli):
    shutil.copy(HOP, "best.json")
    assert cli("export", "best", "brain.py")[0] == 0
    assert cli("evolve", "--from", "best", "--generations", 1)[0] == 0
    code, _, error = cli("evolve", "--body", "best", "--generations", 1, "--out", "best.json")
    assert code and "is an input" in error
