"""Start-up time, and CPU use when idle."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import monotonic

from benchmarks.app import APP, drain, start_app, strip_escapes
from benchmarks.measure import measure_best_times, report
from tests.support.terminal import Terminal

FIRST_SCORE = rb"best \d"
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Generation 0")
Empty().run()
"""


def measure_time_to_text(
    command: list[str], pattern: bytes, env: dict[str, str] | None = None
) -> float:
    """Return the seconds until `pattern` appears. Space is pressed at the first frame."""
    start, has_pressed = monotonic(), False
    with Terminal(command, env=env) as terminal:
        while not re.search(pattern, strip_escapes(terminal.output)):
            assert terminal.process.poll() is None, strip_escapes(terminal.output).decode()
            drain(terminal, 0.002)
            if not has_pressed and (
                has_pressed := b"Generation 0" in strip_escapes(terminal.output)
            ):
                terminal.send_keys(" ")
        return monotonic() - start


def read_cpu_seconds(terminal: Terminal) -> float:
    tasks = Path(f"/proc/{terminal.process.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


if __name__ == "__main__":
    [help_seconds] = measure_best_times(lambda: subprocess.check_output([*APP, "--help"]), rounds=8)
    report("--help", f"{help_seconds:.2f} s", "0.2")
    commands = APP, [sys.executable, "-c", EMPTY_APP]
    rounds = [[measure_time_to_text(each, b"Generation 0") for each in commands] for _ in range(10)]
    ours, empty = map(min, zip(*rounds, strict=True))
    report(f"first frame: {ours:.2f} s; an empty app {empty:.2f} s", f"{ours / empty:.2f}×", "1.5×")
    warm = min(measure_time_to_text(APP, FIRST_SCORE) for _ in range(5))
    report("generation 1 is shown after", f"{warm:.2f} s", "1.5")
    with tempfile.TemporaryDirectory() as caches:
        cold = min(
            measure_time_to_text(APP, FIRST_SCORE, {"XDG_CACHE_HOME": f"{caches}/{n}"})
            for n in "ab"
        )
    report("  with nothing cached", f"{cold:.2f} s", "5")
    with start_app() as terminal:
        terminal.send_keys(" p")
        drain(terminal, 7)
        before = read_cpu_seconds(terminal)
        drain(terminal, 10)
        report(
            "a paused, still app uses",
            f"{(read_cpu_seconds(terminal) - before) / 10:.2%} of a core",
            "1%",
        )
