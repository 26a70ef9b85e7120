"""The real app in a pseudo-terminal: frame rate, key latency and memory."""

import json
import re
import subprocess
import sys
from pathlib import Path
from time import monotonic

import numpy as np

from benchmarks.measure import report
from tests.support.terminal import Terminal

APP = [sys.executable, "-m", "tui_evo"]
FRAME_START = b"\x1b[?2026h"


def start_app(*arguments: str, size: tuple[int, int] = (120, 36)) -> Terminal:
    terminal = Terminal([*APP, *arguments], size)
    terminal.wait_for("Generation 0")
    terminal.send_keys("\x1b[?2026;2$y ")  # report synchronized output, which marks each frame
    terminal.wait_for(r"best \d.*\n(?s:.*)\d\.\d s")
    return terminal


def drain(terminal: Terminal, seconds: float) -> bytes:
    start, end = len(terminal.output), monotonic() + seconds
    while monotonic() < end:
        terminal.read_and_reply(min(seconds, 0.02))
    return bytes(terminal.output[start:])


def strip_escapes(output: bytes) -> bytes:
    """Return the text in `output`, with a space for each run of spaces and escape sequences."""
    return re.sub(rb"(\x1b\[[\d;?]*[A-Za-z]| )+", b" ", output)


def measure_key_latencies(terminal: Terminal, count: int = 40) -> np.ndarray:
    """Return the seconds from each key press in a control until its hint changes."""
    times = []
    for attempt in range(count):
        drain(terminal, 0.113)
        key, response = (("7", rb"Enter"), ("\x7f", rb"starts"))[attempt % 2]
        start, output_bytes = monotonic(), b""
        terminal.send_keys(key)
        while response not in output_bytes:
            output_bytes += drain(terminal, 0.0005)
        times.append(monotonic() - start)
    return np.array(times)


def read_peak_megabytes(terminal: Terminal) -> float:
    status = Path(f"/proc/{terminal.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def measure_max_pace(*arguments: str) -> None:
    with start_app("--pace", "max", *arguments) as terminal:
        name = " ".join(arguments) or "defaults"
        frames = drain(terminal, 8).count(FRAME_START) / 8
        keys = measure_key_latencies(terminal) * 1000
        report(f"{name}: frames a second at 120×36, pace max", f"{frames:.1f}", "30")
        report("  key latency (median, worst)", f"{np.median(keys):.0f}, {keys.max():.0f} ms", "50")
        report("  peak memory", f"{read_peak_megabytes(terminal):.0f} MB")


def compare_with_evolve(*arguments: str) -> None:
    """Report generations a second over alternating runs. The app is paused while `evolve` runs."""
    evolve, app = np.zeros(2), np.zeros(3)  # generations, seconds and frames
    with start_app("--pace", "max", *arguments) as terminal:
        generation = _pause_app(terminal)
        for _ in range(16):
            command = [*APP, "evolve", "--seconds", "1.5", "--json", *arguments]
            headless = json.loads(subprocess.check_output(command))
            evolve += headless["generations"], headless["seconds"]
            start_time, before = monotonic(), generation
            terminal.send_keys(" p")
            frames = drain(terminal, 1.5).count(FRAME_START)
            seconds, generation = monotonic() - start_time, _pause_app(terminal)
            app += generation - before, seconds, frames
    ours, theirs = app[0] / app[1], evolve[0] / evolve[1]
    report(
        f"{' '.join(arguments) or 'defaults'}: {ours:,.0f} gen/s; evolve {theirs:,.0f}",
        f"{ours / theirs:.0%} at {app[2] / app[1]:.0f} frames a second",
        "85% at 30",
    )


def _pause_app(terminal: Terminal) -> int:
    """Pause the app, and return its generation. A theme change forces a full repaint."""
    terminal.send_keys(" p")
    drain(terminal, 0.2)
    terminal.send_keys("\x14")
    matches = re.findall(rb"Generation ([\d,]+) ", strip_escapes(drain(terminal, 0.5)))
    return int(matches[-1].replace(b",", b""))


def get_cursor_keys() -> list[tuple[bytes, bytes]]:
    """Return keys for the mosaic, each with the output that shows that the cursor moved."""
    return [(key, "╰".encode()) for key in (b"\x1b[C", b"\x1b[D")] * 15


def measure_mosaic(*arguments: str) -> None:
    with start_app("--pace", "max", *arguments, size=(200, 50)) as terminal:
        terminal.send_keys("g")
        drain(terminal, 2)
        output, times = drain(terminal, 8), []
        for key, response in get_cursor_keys():
            drain(terminal, 0.113)
            start, output_bytes = monotonic(), b""
            terminal.send_keys(key)
            while response not in output_bytes:
                output_bytes += drain(terminal, 0.0005)
            times.append(1000 * (monotonic() - start))
        name, frames = " ".join(arguments) or "defaults", output.count(FRAME_START) / 8
        report(f"{name}: mosaic at 200×50, pace max: frames a second", f"{frames:.1f}", "30")
        report("  times that tiles began to take turns", str(output.count(b"turns")), "0")
        report(
            "  key latency (median, worst)", f"{np.median(times):.0f}, {max(times):.0f} ms", "50"
        )


def measure_each_screen() -> None:
    with start_app(
        "--pace", "max", "--strategy", "map-elites", "--body", "quadruped", size=(200, 50)
    ) as terminal:
        for name, key in {
            "main": "",
            "brain": "b",
            "map of niches": "g",
            "timeline": "t",
            "exam": "x",
            "settings": "u",
        }.items():
            terminal.send_keys(key)
            drain(terminal, 3)
            frames = drain(terminal, 3).count(FRAME_START) / 3
            report(f"{name} at 200×50, pace max: frames a second", f"{frames:.1f}", "30")
            terminal.send_keys("\x1b" * bool(key))
            drain(terminal, 0.5)


if __name__ == "__main__":
    compare_with_evolve()
    compare_with_evolve("--population", "4096")
    measure_each_screen()
    measure_mosaic()
    measure_mosaic("--world", "flappy")
    measure_max_pace()
    measure_max_pace("--world", "flappy")
    measure_max_pace("--population", "100000")
