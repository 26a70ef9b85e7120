"""Kills `evolve` at random times while it saves continuously, and checks each save."""

import os
import random
import signal
import subprocess
import sys
import time

from tui_evo import Run, Walker
from tui_evo.storage.run_directory import RunDirectory

FREQUENT_AUTOSAVE_PROGRAM = """
from tui_evo.cli import main
from tui_evo.storage import autosave
autosave.MIN_SAVE_INTERVAL_SECONDS = autosave.POLL_SECONDS = 0
autosave.SAVE_BYTES_PER_SECOND = 1e12
main()
"""
POPULATION = 256


def get_run_fingerprint(run):
    """Return a value that is equal for two runs only if their states are bit-identical."""
    state, history = run.state, run.state.history
    strategy_arrays = state.strategy.serialize_state(state.strategy_state)
    return (
        (state.generation, state.trials, dict(state.settings)),
        (history.recent, history.older, history.stride, history.records),
        (state.population.genomes.tobytes(), state.population.scores.tobytes()),
        state.champion.weights.tobytes(),
        [individual.genome.tobytes() for individual in history.hall_of_fame],
        {name: array.tobytes() for name, array in strategy_arrays.items()},
    )


def is_saving(directory):
    return any(directory.path.glob(".saved*.draft"))


def suspend_during_save(process, directory):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        if is_saving(directory):
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            if is_saving(directory):
                return
            process.send_signal(signal.SIGCONT)


def kill_repeatedly(kill_count):
    """Kill and resume a run, comparing each save with an uninterrupted run.

    The run writes history.csv. Returns the number of kills that interrupted a save.
    """
    rng, directory = random.Random(1), RunDirectory("killed")
    reference = Run(Walker(), population=POPULATION)
    command = [sys.executable, "-c", FREQUENT_AUTOSAVE_PROGRAM, "evolve", "--seconds=99"]
    flags, interrupted_save_count = ["--name=killed", f"--population={POPULATION}"], 0
    for kill_index in range(kill_count):
        previous_time = directory.modified_time
        with subprocess.Popen([*command, "--history=history.csv", *flags]) as process:
            while directory.modified_time == previous_time:
                assert process.poll() is None
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.05))
            if kill_index % 2 == 0:  # a random time rarely hits a save on a fast disk
                suspend_during_save(process, directory)
            process.kill()
        interrupted_save_count += is_saving(directory)
        resumed = Run.load(directory.run_path)
        while reference.generation < resumed.generation:
            reference.step()
        assert get_run_fingerprint(resumed) == get_run_fingerprint(reference)
        flags = ["--resume=killed", f"--threads={rng.randint(1, 3)}"]
    return interrupted_save_count
