"""Users' worlds in child processes: imports, edits, workers and shutdown."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.kit_samples import FULL_FEATURED_SOURCE
from tests.support.runs import run_in_new_process
from tests.support.terminal import Terminal
from tests.support.world_files import EDITED_PUCK_SOURCE, PUCK_SOURCE, find_commands
from tests.support.world_files import puck as puck
from tests.support.world_files import unload_worlds as unload_worlds
from tui_evo import Run, compare, load_world
from tui_evo.storage.run_directory import RunDirectory

INFINITE_LOOP_SOURCE = f"""{PUCK_SOURCE}
original_step = step

def start(random):
    if not random._name.startswith("1 9 "):  # seed 1, generation 9
        return State(random.uniform(-1, 1), 0.0)
    open("stuck", "w").close()
    return State(99.0, 0.0)

def step(state, controls, world):
    for _ in range(10**18 if state.x > 50 else 0):
        state = State(abs(state.x - 1.1) * 0.9, 0.0)
    return original_step(state, controls, world)
"""


def test_loading_world_does_not_import_numba():
    program = (
        "import sys; from tui_evo.worlds.kit.loading import load_class_from_source;"
        f"load_class_from_source({FULL_FEATURED_SOURCE!r}, 'mine.py')();"
        "sys.exit('numba' in sys.modules)"
    )
    run_in_new_process(program)


def test_resume_detects_edited_gymnasium_module():
    pytest.importorskip("gymnasium")
    source = (
        "import gymnasium\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "gymnasium.register('Short-v0', CartPoleEnv, max_episode_steps={})\n"
    )

    def run_command(*arguments):
        command = sys.executable, "-Bm", "tui_evo", *arguments
        return subprocess.run(command, capture_output=True, text=True, check=False)

    Path("short.py").write_text(source.format(5))
    flags = "--world", "gym:short:Short-v0", "--population", "4", "--generations", "1"
    assert run_command("evolve", *flags, "--name", "mine").returncode == 0
    Path("short.py").write_text(source.format(3))
    message = run_command("evolve", "--resume", "mine", "--generations", "2").stderr
    assert "short.py has changed" in message
    [command] = find_commands(message)
    output = run_command(*command[:-1], "1", "--json").stdout
    assert json.loads(output)["champion"]["fitness"] == 3


def test_compare_rows_reproduce_after_world_is_edited(puck, cli):
    results = compare("puck.py", vary={"wind": [0, 1]}, seeds=1, trials=24, threads=1)
    assert results.arms[0].champion.world == load_world(puck, wind=0)
    for source in (PUCK_SOURCE, EDITED_PUCK_SOURCE):
        puck.write_text(source)
        results.save_csv("rows.csv")
        row = next(csv.DictReader(Path("rows.csv").read_text().splitlines()))
        assert (row["world"] == "puck.py") == (source == PUCK_SOURCE)
        flags = [f"--{name}={row[name]}" for name in ("world", "wind", "seed", "trials")]
        scores = json.loads(cli("evolve", *flags, "--json")[1])
        assert scores["champion"]["score"] == pytest.approx(float(row["score"]))


@pytest.mark.parametrize(
    ("command", "keys", "code"),
    [("evolve --generations 999", "\x03", 130), ("--pace max", "q", 0)],
    ids=["evolve", "app"],
)
def test_quit_saves_run_during_infinite_loop(command, keys, code):
    Path("puck.py").write_text(INFINITE_LOOP_SOURCE)
    flags = *command.split(), "--world", "puck.py", "--name", "mine"
    with Terminal([sys.executable, "-m", "tui_evo", *flags]) as terminal:
        if keys == "q":
            terminal.wait_for("Generation 0")
            terminal.send_keys(" ")
        terminal.wait_until(Path("stuck").exists)
        terminal.send_keys(keys)
        assert terminal.wait_for_exit() == code
    assert Run.load(RunDirectory("mine").run_path, world="puck.py").generation > 5
