"""Recovery from SIGKILL, memory over a million generations, and the cost of saving."""

import contextlib
import os
import resource
from pathlib import Path
from time import perf_counter

from benchmarks.measure import report
from tests.support.crash_recovery import kill_repeatedly
from tui_evo import Run, Walker
from tui_evo.storage.autosave import (
    MAX_SAVE_INTERVAL_SECONDS,
    MIN_SAVE_INTERVAL_SECONDS,
    SAVE_BYTES_PER_SECOND,
)


def measure_save_cost(run: Run) -> None:
    start = perf_counter()
    run.save("timed.run")
    seconds, size = perf_counter() - start, Path("timed.run").stat().st_size
    interval = min(
        max(size / SAVE_BYTES_PER_SECOND, MIN_SAVE_INTERVAL_SECONDS), MAX_SAVE_INTERVAL_SECONDS
    )
    report(
        f"population {run.settings['population']:,}: {size / 1e6:.2f} MB in {seconds:.3f} s, "
        f"every {interval:.0f} s",
        f"{seconds / interval:.2%} of the time",
        "2%",
    )


def run_million_generations() -> None:
    run = Run(Walker(), threads=1)
    for total in (100_000, 1_000_000):
        while run.generation < total:
            run.step()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        report(f"peak memory after {total:,} generations", f"{peak:.0f} MB")
    measure_save_cost(run)


if __name__ == "__main__":
    with contextlib.chdir(os.environ["XDG_STATE_HOME"]):
        run_million_generations()
        large = Run(Walker(), population=100_000)
        large.step()
        measure_save_cost(large)
        report("200 kills, each resumed exactly", f"{kill_repeatedly(200)} occurred during a save")
