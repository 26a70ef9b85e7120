"""What a world prints never reaches stdout or a worker's protocol."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import ROOT

PRINTING_MODULE = """
import atexit, ctypes, os, sys
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

def write_everywhere():
    print("by print")
    sys.__stdout__.write("by stream\\n")
    os.write(1, b"by descriptor\\n")
    ctypes.CDLL(None).puts(b"by C")

write_everywhere()
os.system("echo by child")
atexit.register(print, "at exit")

class Printing(CartPoleEnv):
    def reset(self, **arguments):
        write_everywhere()
        return super().reset(**arguments)

gymnasium.register("Printing-v0", Printing, max_episode_steps=3)
"""
WORLD_FLAGS = "--world", "gym:printing:Printing-v0"


@pytest.fixture
def run_cli(monkeypatch):
    """Return a function that runs a command in a new process, with `printing.py` beside it."""
    Path("printing.py").write_text(PRINTING_MODULE)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(*arguments):
        command = [sys.executable, "-P", "-m", "tui_evo", *arguments, *WORLD_FLAGS]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    return run


def test_stdout_contains_only_results(run_cli):
    flags = "--generations", "1", "--threads", "2", "--out", "/dev/stdout", "--json"
    process = run_cli("evolve", *flags)
    champion, end = json.JSONDecoder().raw_decode(process.stdout)
    assert "format" in champion
    assert json.loads(process.stdout[end:])["champion"]["fitness"] == 3
    sources = "by print", "by stream", "by descriptor", "by C", "by child", "at exit"
    assert all(source in process.stderr for source in sources)


def test_help_goes_to_stdout_without_world_output(run_cli):
    stdout = run_cli("evolve", "--help").stdout
    assert stdout.startswith("Usage: tui-evo evolve")
    assert "by descriptor" not in stdout


def test_comparison_workers_tolerate_world_output(run_cli):
    flags = "--vary", "elites=0,1", "--seeds", "2", "--trials", "8", "--population", "4"
    assert (
        len(json.loads(run_cli("compare", *flags, "--threads", "1", "--json").stdout)["arms"]) == 2
    )
