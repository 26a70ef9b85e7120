"""Which files a command's outputs may replace, and outputs that fail."""

import errno
import json
import os
import stat
import sys
from pathlib import Path

import pytest

from tui_evo import Champion, Walker
from tui_evo.files.writing import write_json

EVOLVE = "evolve", "--generations", 2, "--population", 8


@pytest.mark.parametrize("reader", ["--body", "--from"])
@pytest.mark.parametrize("writer", ["--out", "--history"])
@pytest.mark.parametrize("alias", ["./body.json", "soft", "hard"])
def test_output_cannot_replace_input(cli, reader, writer, alias):
    write_json("body.json", Walker().body.to_json())
    before = Path("body.json").read_bytes()
    Path("soft").symlink_to("body.json")
    Path("hard").hardlink_to("body.json")
    code, _, error = cli(*EVOLVE, reader, "body.json", writer, alias)
    assert (code > 0, "--force" in error, Path(alias).read_bytes()) == (True, True, before)


@pytest.mark.parametrize(("flag", "own", "other"), [("--out", "c", "h"), ("--history", "h", "c")])
def test_output_replaces_other_format_only_with_force(cli, flag, own, other):
    cli(*EVOLVE, "--out", "c", "--history", "h")
    before = {name: Path(name).read_bytes() for name in "ch"}
    assert cli(*EVOLVE, "--seed", 2, flag, own)[0] == 0
    assert cli(*EVOLVE, "--seed", 2, flag, other)[0] == 1
    assert before[own] != Path(own).read_bytes()
    assert before[other] == Path(other).read_bytes()
    assert cli(*EVOLVE, "--seed", 2, flag, other, "--force")[0] == 0
    assert Path(other).read_bytes() == Path(own).read_bytes()


def test_out_replaces_ancestor_only_in_same_world(cli, champion):
    champion.save("c.json")
    flags = *EVOLVE, "--from", "c.json", "--out", "c.json"
    assert cli(*flags)[0] == 0
    assert "is an input" in cli(*flags, "--terrain", "hills")[2]
    assert Champion.load("c.json").world == Walker()


def test_outputs_accept_file_descriptor_and_pipe(cli):
    Path("log").write_text("earlier\n")
    reader, writer = os.pipe()
    with Path("log").open("a") as log:
        flags = "--out", f"/dev/fd/{log.fileno()}", "--history", f"/dev/fd/{writer}"
        assert cli(*EVOLVE, *flags)[0] == 0
    os.close(writer)
    first, rest = Path("log").read_text().split("\n", 1)
    assert (first, json.loads(rest)["format"]) == ("earlier", "tui-evo-champion")
    with os.fdopen(reader) as rows:
        assert len(rows.readlines()) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_results_are_printed_when_champion_write_fails(cli):
    code, out, error = cli(*EVOLVE, "--name", "n", "--out", "/dev/full")
    assert (code, "champion" in out, "saved as n" in out) == (1, True, True)
    assert error == "tui-evo: /dev/full: no space left on device\n"


def test_save_succeeds_when_directory_fsync_fails(champion, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    champion.save("c.json")
    assert Champion.load("c.json").fitness == champion.fitness
