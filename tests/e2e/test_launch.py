"""The first frame never waits for the compiler, even if the opened file needs it."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.paths import DATA_DIRECTORY, ROOT
from tests.support.runs import create_evolved_run, run_in_new_process
from tests.support.terminal import Terminal
from tui_evo import Walker

# Runs the app with a kernel cache that misses, and blocks, until a file named `go` exists.
BLOCKED_COMPILER_PROGRAM = """
import os
from tests.support.terminal import wait_until
from tui_evo.cli import main
from tui_evo.jit import cache

read = cache._read_entry
cache._read_entry = lambda *args: read(*args) if os.path.exists("go") else None
load = cache.KernelCache.load_overload

def load_slowly(*args):
    if compiled := load(*args):
        return compiled
    wait_until(lambda: os.path.exists("go"))
    return load(*args)

cache.KernelCache.load_overload = load_slowly
main()
"""
# Fails if this process compiles anything itself.
NO_LOCAL_COMPILER_PROGRAM = """
from numba.core.dispatcher import _FunctionCompiler
from tui_evo import Run, Walker, load_world
from tui_evo.jit.compiler_process import compiler_client
from tui_evo.worlds.precompile import start_precompilation

_FunctionCompiler.compile = None
compiler_client.is_enabled = True
start_precompilation()
Run(Walker(terrain="slope"), population=5000).step()
load_world("xor").evaluate([[0] * load_world("xor").genome_size])
"""


def launch_with_blocked_compiler(*arguments):
    command = [sys.executable, "-c", BLOCKED_COMPILER_PROGRAM, *map(str, arguments)]
    return Terminal(command, (80, 24), env={"PYTHONPATH": str(ROOT)})


def test_loading_screen_handles_keys_until_champion_opens(champion):
    champion.save("c.json")
    with launch_with_blocked_compiler("c.json") as terminal:
        terminal.wait_for("Opening c.json")
        terminal.send_keys(" ?")
        terminal.wait_for("machine code")
        Path("go").touch()
        terminal.wait_for("Generation [1-9]")
        terminal.send_keys("q")
        assert terminal.wait_for_exit() == 0


@pytest.mark.parametrize(
    "arguments",
    [["c.json", "c.json"], [DATA_DIRECTORY / "body-1.json"], ["kept"], ["--resume", "kept"]],
)
def test_race_body_or_run_can_be_quit_while_compiling(cli, arguments):
    cli("evolve", "--generations", 2, "--name", "kept", "--out", "c.json")
    with launch_with_blocked_compiler(*arguments) as terminal:
        terminal.wait_for("q Quit")
        terminal.send_keys("q")
        assert terminal.wait_for_exit() == 0


def test_error_after_compiling_exits_with_one_line_message():
    document = create_evolved_run(Walker(), 1).champion.to_document()
    document["baseline"] = {"weights": [0.5]}
    Path("c.json").write_text(json.dumps(document))
    with launch_with_blocked_compiler("c.json") as terminal:
        terminal.wait_for("Opening c.json")
        Path("go").touch()
        assert terminal.wait_for_exit() == 1
        assert terminal.is_cooked
        assert b"tui-evo: c.json: the baseline" in terminal.output
        assert b"Traceback" not in terminal.output


def test_compiler_process_compiles_all_kernels_of_built_in_worlds(tmp_path):
    run_in_new_process(NO_LOCAL_COMPILER_PROGRAM, XDG_CACHE_HOME=str(tmp_path / "cache"))
    # A second entry would mean that the precompiled kernel was not used.
    assert len(list((tmp_path / "cache").rglob("run_episodes-*"))) == 1
