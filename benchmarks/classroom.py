"""CPU, memory and output of one app, evolving at pace `watch` in a window of 120×36."""

import re
from pathlib import Path

from benchmarks.app import drain, start_app
from benchmarks.launch import read_cpu_seconds
from benchmarks.measure import report

SECONDS = 10

if __name__ == "__main__":
    with start_app() as terminal:
        drain(terminal, 2)
        before = read_cpu_seconds(terminal)
        sent = len(drain(terminal, SECONDS))
        report("processor", f"{(read_cpu_seconds(terminal) - before) / SECONDS:.1%} of a core")
        report("output", f"{sent / SECONDS / 1000:.0f} kB/s")
        memory = Path(f"/proc/{terminal.process.pid}/smaps_rollup").read_text()
        for name, field in (("resident", "Rss"), ("of which not shared", "Anonymous")):
            kilobytes = int(re.search(rf"{field}:\s+(\d+)", memory)[1])
            report(name, f"{kilobytes / 1024:.0f} MB")
