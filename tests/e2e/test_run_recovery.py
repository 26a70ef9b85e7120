"""Runs survive kills, signals, stop requests and write errors."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.crash_recovery import kill_repeatedly
from tests.support.runs import run_in_new_process
from tests.support.saved_runs import read_csv_rows
from tests.support.terminal import Terminal, wait_until
from tui_evo import Run
from tui_evo.storage.run_directory import LockOwner, RunDirectory

EVOLVE_COMMAND = sys.executable, "-m", "tui_evo", "evolve"
requires_proc = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def test_killed_run_resumes_and_history_has_each_generation_once():
    assert kill_repeatedly(3) >= 2
    generations = [int(row["generation"]) for row in read_csv_rows("history.csv")]
    assert generations == list(range(1, len(generations) + 1))


def test_write_error_preserves_previous_save(cli):
    cli("evolve", "--generations", 1, "--name", "n")
    result = subprocess.run(
        [*EVOLVE_COMMAND, "--resume", "n", "--generations", "9"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "9 generations" in result.stdout) == (1, True)
    assert "not saved" in result.stderr
    assert Run.load(RunDirectory("n").run_path).generation == 1


def test_evolve_ignores_sighup_under_nohup_and_exits_despite_full_pipe():
    os.mkfifo("pipe")
    flags = "--seconds 99 --name n --population 4 --history pipe --out c.json"
    command = ["nohup", *EVOLVE_COMMAND, *flags.split()]
    with subprocess.Popen(command) as process, Path("pipe").open() as pipe:
        pipe.readline(), pipe.readline()
        process.send_signal(signal.SIGHUP)
        assert all(pipe.readline() for _ in range(3000))  # more than a pipe's buffer
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.terminate()
        assert process.wait(20) == 130
    assert Run.load(RunDirectory("n").run_path).generation > 3000
    assert Path("c.json").exists()


def test_ancestry_flush_needs_no_kernel_beyond_those_of_step():
    # With seed 0, the best individual of the warm-up run is a founder, so it has no ancestors.
    program = """if True:
        from numba.core.dispatcher import Dispatcher
        from tui_evo import Run
        from tui_evo.worlds.registry import resolve_world_class
        run = Run(resolve_world_class("xor")(), strategy="neat", seed=0)
        for _ in range(10):
            run.step()
        Dispatcher.compile = None
        print(len(run.state.family_line()))
    """
    assert int(run_in_new_process(program)) > 1


@requires_proc
def test_stop_makes_suspended_lock_owner_save_and_exit(cli):
    cli("evolve", "--trials", 9000)  # fills the kernel cache, so that the child never compiles
    directory = RunDirectory("n")
    command = [*EVOLVE_COMMAND, "--seconds", "99", "--name", "n"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: directory.modified_time)
            process.send_signal(signal.SIGSTOP)
            code, _, stderr = cli("runs", "--stop", "n")
            stdout, _ = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (code, process.returncode) == (0, 130)
    assert f"process {process.pid} on" in stderr
    assert f"{Run.load(directory.run_path).generation:,} generations" in stdout


@requires_proc
def test_stop_terminates_app_suspended_to_its_shell():
    with Terminal(["bash", "--norc", "--noediting", "-ib"]) as terminal:
        terminal.send_keys(f"{sys.executable} -m tui_evo --name n\n")
        terminal.wait_for("Generation 0")
        terminal.send_keys("\x1a")
        terminal.wait_for("Stopped")
        RunDirectory("n").stop_owner()
        terminal.wait_for("Exit 130")


@requires_proc
def test_process_with_owner_pid_but_without_lock_is_not_signaled(monkeypatch, tmp_path):
    kill_calls = []
    with subprocess.Popen(["sleep", "99"]) as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        owner = LockOwner(process.pid, os.uname().nodename, "0" * 16)
        with monkeypatch.context() as patch:
            patch.setattr(os, "kill", lambda *arguments: kill_calls.append(arguments))
            owner.terminate_if_suspended(tmp_path / "lock")
        process.kill()
    assert kill_calls == []
