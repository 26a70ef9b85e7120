"""The app's memory after many visits to each screen: python -m benchmarks.visits [VISITS]"""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from time import monotonic

from benchmarks.measure import report
from tests.support.monkey import ESCAPE
from tests.support.terminal import Terminal
from tui_evo import Walker
from tui_evo.ui.screens.registry import SCREENS

_WALKER_SCREEN_KEYS = [entry.key for entry in SCREENS.values() if entry.is_available(Walker())]
WALKER_KEYS = [*_WALKER_SCREEN_KEYS, *"oswy?", "\x10"]
FLAPPY_KEYS = [entry.key for entry in SCREENS.values() if entry.key not in WALKER_KEYS]
SCREEN_BYTES = 2500  # more than a frame of motion


def press(terminal: Terminal, key: str, is_done: Callable[[bytearray], bool]) -> None:
    terminal.output.clear()
    terminal.send_keys(key)
    deadline = monotonic() + 30
    while not is_done(terminal.output):
        assert monotonic() < deadline, f"{key!r} changed no screen"
        terminal.read_and_reply()


def visit(terminal: Terminal, keys: list[str], visits: int) -> None:
    for key in keys:
        for _ in range(visits):
            press(terminal, key, lambda output: len(output) > SCREEN_BYTES)
            press(terminal, ESCAPE, lambda output: b"Quit" in output)
        status = Path(f"/proc/{terminal.process.pid}/status").read_text()
        peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1000
        report(f"peak memory after {visits} more visits, by {key!r}", f"{peak:.0f} MB", "200 MB")


if __name__ == "__main__":
    for world, keys in (("walker", WALKER_KEYS), ("flappy", FLAPPY_KEYS)):
        with Terminal([sys.executable, "-m", "tui_evo", "--world", world]) as terminal:
            terminal.wait_for("Generation 0")
            terminal.send_keys("n")
            terminal.wait_for("Generation 1")
            visit(terminal, keys, int(sys.argv[1]) if sys.argv[1:] else 500)
