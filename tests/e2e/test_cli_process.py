"""The command line as a process: imports, signals and failing streams."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tui_evo import Champion


def run_cli(code, *arguments, **streams):
    command = [sys.executable, "-c", f"{code}\nfrom tui_evo.cli import main\nmain()", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=100, **streams)


def test_app_suggests_evolve_without_terminal():
    process = subprocess.run([sys.executable, "-m", "tui_evo"], capture_output=True, text=True)
    assert process.returncode == 2
    assert "tui-evo evolve" in process.stderr


def test_help_imports_neither_numba_nor_textual():
    command = [sys.executable, "-X", "importtime", "-m", "tui_evo", "--help"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert "--population" in process.stdout
    assert "click" in process.stderr
    assert "numba" not in process.stderr
    assert "textual" not in process.stderr


def test_evolve_writes_champion_after_sigint():
    command = [
        "-m",
        "tui_evo",
        "evolve",
        "--seconds",
        "99",
        "--out",
        "c.json",
        "--history",
        "/dev/stdout",
    ]
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as process:
        process.stdout.readline(), process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert Champion.load("c.json").fitness > 0


def test_chart_commands_and_app_do_not_import_matplotlib():
    modules = "tui_evo.cli.commands.chart, tui_evo.cli.commands.compare, tui_evo.ui.launch"
    check = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("arguments", ["--help", "runs --json"])
def test_failing_stdout_gives_one_line(arguments):
    with Path("/dev/full").open("w") as full:
        process = run_cli("", *arguments.split(), stdout=full)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert "no space left" in process.stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_in_callback_exits_and_removes_temporary_file(signal_number):
    """The compiler calls back into Python through ctypes, which swallows exceptions."""
    code = f"""
import ctypes, signal, tui_evo.cli.commands.runs
from tui_evo.files.writing import open_atomic
def work():
    with open_atomic("out.gif"):
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal({int(signal_number)}))()
    return []
tui_evo.cli.commands.runs.list_run_directories = work"""
    process = run_cli(code, "runs")
    assert (process.returncode, process.stderr, list(Path().iterdir())) == (130, "", [])


def test_windows_is_rejected_in_one_line():
    process = run_cli("import sys; sys.platform = 'win32'; sys.modules['fcntl'] = None", "--help")
    assert (process.returncode, process.stderr.count("\n"), "WSL" in process.stderr) == (1, 1, True)
