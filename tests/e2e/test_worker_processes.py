"""Worker processes and the executor that is built on them."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tests.support.paths import ROOT
from tui_evo.errors import SettingError
from tui_evo.parallel.processes import ProcessExecutor, WorkerError, WorkerProcess
from tui_evo.parallel.tasks import (
    UserCodeTimeout,
    call_native_with_timeout,
)

ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}


@pytest.fixture
def worker():
    with closing(WorkerProcess()) as worker:
        yield worker


def call_worker(worker, function, *arguments):
    worker.send_call(function, *arguments)
    return worker.receive_result()


def test_worker_raises_package_errors_and_wraps_others(worker):
    with pytest.raises(SettingError, match=r"^bad$"):
        call_worker(worker, exec, "from tui_evo.errors import SettingError as E; raise E('bad')")
    with pytest.raises(WorkerError, match="ZeroDivisionError"):
        call_worker(worker, divmod, 1, 0)
    with pytest.raises(WorkerError, match=r"SystemExit\(3\)"):
        call_worker(worker, sys.exit, 3)
    assert call_worker(worker, divmod, 7, 2) == (3, 1)


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [(os._exit, 7, "exit code 7"), (signal.raise_signal, signal.SIGKILL, "Killed.*--threads")],
)
def test_worker_death_names_the_cause(worker, function, argument, message):
    with pytest.raises(WorkerError, match=message):
        call_worker(worker, function, argument)


def test_worker_stays_busy_after_timeout(worker):
    worker.send_call(time.sleep, 60)
    with pytest.raises(UserCodeTimeout):
        worker.receive_result(timeout_seconds=0.1)
    assert worker.is_busy


def test_executor_writes_worker_output_to_stderr_on_exit(capsys):
    with ProcessExecutor(1) as executor:
        assert executor.submit(os.write, 1, b"warning\n").result() == 8
        assert capsys.readouterr() == ("", "")
    assert capsys.readouterr() == ("", "warning\n")


def test_executor_needs_no_main_guard_and_ignores_current_directory(tmp_path):
    script = tmp_path / "scripts" / "main.py"
    script.parent.mkdir()
    script.write_text(
        "from tui_evo.parallel.processes import ProcessExecutor\n"
        "with ProcessExecutor(2) as executor:\n"
        "    print(*executor.map(abs, [-1, -2, -3]))\n"
    )
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    output = subprocess.check_output([sys.executable, script], cwd=tmp_path, env=ENVIRONMENT)
    assert output == b"1 2 3\n"


def test_busy_worker_exits_when_parent_is_killed(tmp_path):
    os.mkfifo(fifo_path := tmp_path / "fifo")
    worker_code = f"import time; fifo = open({str(fifo_path)!r}, 'w'); time.sleep(60)"
    parent_code = (
        "from tui_evo.parallel.processes import WorkerProcess\n"
        f"(worker := WorkerProcess()).send_call(exec, {worker_code!r}); worker.receive_result()"
    )
    with (
        subprocess.Popen([sys.executable, "-c", parent_code], env=ENVIRONMENT) as parent,
        fifo_path.open() as fifo,
    ):
        parent.kill()
        assert call_native_with_timeout(fifo.read, 10) == ""  # end of file: the worker has exited
