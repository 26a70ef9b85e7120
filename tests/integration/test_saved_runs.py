"""Naming, listing, resuming, locking and deleting runs with the `evolve` and `runs` commands."""

import errno
import fcntl
import json
import os
from pathlib import Path

import pytest

from tests.support.runs import create_evolved_run
from tests.support.saved_runs import shorten_autosave_intervals, start_autosave
from tui_evo import Run, Walker
from tui_evo.storage.run_directory import RunDirectory, get_runs_directory, list_run_directories


def test_resume_treats_limits_as_totals_and_applies_or_rejects_settings(cli):
    def resume(flags):
        return cli("evolve", "--resume", "last", "--json", *flags.split())

    cli("evolve", "--generations", 3, "--name", "n")
    assert json.loads(resume("--generations 2")[1])["generations"] == 3
    assert json.loads(resume("--generations 5 --mutation 0.5 --seed 1")[1])["trials"] == 320
    assert Run.load(RunDirectory("n").run_path).settings["mutation"] == 0.5
    for flag in ("--seed 2", "--population 8", "--world flappy", "--name m", "--from x"):
        code, _, stderr = resume(f"--generations 9 {flag}")
        assert (code, flag.split()[0] in stderr) == (2, True)
    Path("other.csv").write_text("mine")
    assert resume("--generations 9 --history other.csv")[0] == 1
    assert Path("other.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["../up", "/abs", "..", "a%2Fb", "[b]夜 run", "-x"])
def test_run_name_is_literal_text_and_is_never_reused(cli, name):
    assert cli("evolve", "--generations", 1, f"--name={name}")[0] == 0
    [directory] = list_run_directories()
    assert directory.path.parent == get_runs_directory()
    assert name in cli("runs")[1]
    assert "exists" in cli("evolve", "--generations", 2, f"--name={name}")[2]
    assert json.loads(cli("runs", "--json")[1])["runs"][0]["generations"] == 1
    assert cli("runs", "--delete", "--", name, "absent")[0] == 1
    assert cli("runs", "--delete", "--", name)[0] == 0
    assert not any(get_runs_directory().iterdir())


def test_locked_run_cannot_be_resumed_or_deleted(cli):
    autosave = start_autosave(create_evolved_run(Walker(), 1))
    owner = f"process {os.getpid()} on {os.uname().nodename}"
    assert f"running  {owner}" in cli("runs")[1]
    assert owner in cli("evolve", "--resume", "n", "--generations", 2)[2]
    assert "runs --stop n" in cli("runs", "--delete", "n")[2]
    autosave.close()
    assert cli("evolve", "--resume", "n", "--generations", 2)[0] == 0


def test_damaged_run_is_listed_but_not_resumed_or_modified(cli):
    cli("evolve", "--generations", 1, "--name", "n")
    path = RunDirectory("n").run_path
    path.write_bytes(b"PK broken")
    assert "damaged" in cli("runs")[1]
    code, _, stderr = cli("evolve", "--resume", "n", "--generations", 2)
    assert (code, "damaged" in stderr) == (1, True)
    assert path.read_bytes() == b"PK broken"


def test_stop_before_generation_one_does_not_suggest_resume(cli, monkeypatch):
    directory = RunDirectory("new")
    directory.acquire(new=True)
    monkeypatch.setattr(RunDirectory, "stop_owner", lambda _: directory.release())
    code, _, stderr = cli("runs", "--stop", "new")
    assert (code, "--resume" in stderr, "nothing was saved" in stderr) == (0, False, True)


@pytest.mark.filterwarnings("error")
def test_locking_works_when_system_call_is_unsupported(cli, monkeypatch):
    def raise_unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    shorten_autosave_intervals(monkeypatch)
    cli("evolve", "--generations", 1, "--name", "old")
    monkeypatch.setattr(fcntl, "flock", raise_unsupported)
    start_autosave(create_evolved_run(Walker(), 1))
    assert (RunDirectory("old").is_running, RunDirectory("n").is_running) == (False, True)
    assert cli("runs", "--stop", "n")[0] == 0
    assert cli("evolve", "--resume", "n", "--generations", 2)[::2] == (0, "")
