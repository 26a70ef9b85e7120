"""Sends random keys, clicks and resizes to the real app.

Usage: python -m tests.support.monkey SECONDS [SEED [FLAG…]]
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path

from tests.support.terminal import Terminal
from tui_evo import Run
from tui_evo.storage.run_directory import list_run_directories
from tui_evo.ui.screens.registry import SCREENS
from tui_evo.worlds.registry import resolve_world_class

ARROWS = ["\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"]
# No q, which quits, and no / or ~, so that files are saved only in the working directory.
KEYS = [*"abcdefghijklmnoprstuvwxyz0123456789,-=?[", *"  \r\r\t\x7f\x14\x07", *ARROWS * 3, "\x1b[H"]
SIZES = (80, 24), (80, 24), (120, 36), (200, 50), (97, 29), (81, 45), (60, 20), (10, 3)
ESCAPE = "\x1b[27u"


def run_monkey(seed, presses, seconds=float("inf"), flags=()):
    """Send input until `presses` or `seconds` is reached, and return the number of presses.

    Fail if the app exits early, or if a saved run does not open afterward.
    """
    rng, deadline, press_count = random.Random(seed), time.monotonic() + seconds, 0
    with Terminal(
        [sys.executable, "-m", "tui_evo", "--pace", "fast", *flags], (80, 24)
    ) as terminal:
        terminal.wait_for("Generation 0")
        terminal.send_keys(" ")
        terminal.wait_for(r"(best|test) -?\d")
        while press_count < presses and time.monotonic() < deadline:
            screen_key = rng.choice(
                [*(entry.key for entry in SCREENS.values()), "w", "n", " ", "o"]
            )
            inputs = [_generate_input(rng, terminal) for _ in range(25)]
            for key in [*[ESCAPE] * 3, "n", screen_key, *inputs]:
                terminal.send_keys(key)
                press_count += 1
                time.sleep(rng.choice([0, 0.02, 0.08]))
                while terminal.read_and_reply(0):
                    pass
                if terminal.process.poll() is not None:
                    code = terminal.wait_for_exit()
                    raise AssertionError(f"{terminal.output.decode(errors='replace')}exit {code}")
                del terminal.output[:-200_000]
        terminal.send_keys("\x11")
        assert terminal.wait_for_exit(40) == 0, terminal.text
    if "--world" in flags:
        # A world file's runs can be opened only after the file is loaded.
        resolve_world_class(flags[flags.index("--world") + 1])
    assert all(Run.load(directory.run_path).generation for directory in list_run_directories())
    assert list_run_directories()
    return press_count


def _generate_input(rng, terminal):
    """Return a random key or click, or resize `terminal` and return an empty string."""
    sample = rng.random()
    if sample < 0.04:
        terminal.resize(*rng.choice(SIZES))
        return ""
    if sample < 0.12:
        column, row = rng.randint(1, 80), rng.randint(4, 19)  # never on a footer's Quit
        click = f"{rng.choice([0, 0, 2])};{column};{row}"
        return f"\x1b[<{click}M\x1b[<{click}m"
    return rng.choice(KEYS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:  # it saves files and deletes runs
        os.environ.update(XDG_STATE_HOME=home, XDG_CONFIG_HOME=home)
        Path(home, *"abcde").mkdir(parents=True)
        os.chdir(Path(home, *"abcde"))
        seed = int(sys.argv[2]) if sys.argv[2:] else 1
        print(run_monkey(seed, 10**9, float(sys.argv[1]), sys.argv[3:]), "presses, no crash")
