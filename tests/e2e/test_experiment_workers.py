"""Experiments in worker processes, and on a real Dask scheduler and workers on 127.0.0.1."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple

import pytest
lazy from distributed import Client

from tests.support.saved_runs import redirect_journals
from tests.support.terminal import wait_until
from tui_evo import UserError, compare
from tui_evo.experiments.job import encode_job, get_build_id
from tui_evo.experiments.plan import make_plan
from tui_evo.experiments.runner import Experiment, open_cluster
from tui_evo.parallel import processes

LOOPBACK_FLAGS = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen


def find_unused_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


@contextmanager
def start_dask(*arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_FLAGS]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def start_worker(address, *flags):
    return start_dask("worker", address, "--no-nanny", "--nthreads", "1", *flags)


@contextmanager
def start_cluster():
    address = find_unused_address()
    port = address.rpartition(":")[2]
    with start_dask("scheduler", "--port", port) as scheduler, start_worker(address):
        yield Cluster(address, scheduler)


@contextmanager
def add_second_worker(address, *flags):
    with Client(address, timeout=30) as client:
        with start_worker(address, *flags) as worker:
            client.wait_for_workers(2, timeout=60)
            yield worker
        wait_until(lambda: len(client.nthreads()) == 1)


@pytest.fixture(scope="module")
def address():
    """The address of a shared scheduler with one worker."""
    with start_cluster() as cluster:
        yield cluster.address


@pytest.fixture(autouse=True)
def private_journals(monkeypatch, tmp_path):
    redirect_journals(monkeypatch, tmp_path)


def test_cluster_matches_local_processes_when_worker_is_killed(address):
    plan = make_plan({"strategy": ["ga", "es"]}, 8, 640, {})
    experiment = Experiment(plan)
    with add_second_worker(address) as worker:

        def kill_worker_midway():
            if experiment.finished_count >= 4:
                worker.kill()
            return False

        rows = experiment.run(cluster=address, should_stop=kill_worker_midway).rows
        assert worker.wait(5) < 0
    assert rows == Experiment(plan).run(threads=2).rows


def test_error_names_worker_with_other_version(address):
    preload = "import tui_evo.sources as sources; sources.__version__ = '0.1'"
    with (
        add_second_worker(address, "--preload", preload),
        pytest.raises(UserError, match=r"the worker tcp://127.* has tui-evo 0\.1\+.*this is \d"),
    ):
        Experiment(make_plan({"elites": [1]}, 1, 64, {})).run(cluster=address)


def test_job_error_is_raised_unchanged(address):
    [arm] = make_plan({"elites": [1]}, 1, 64, {}).arms
    job = encode_job(arm).replace(get_build_id(), "0.1")
    with open_cluster(address) as submit, pytest.raises(UserError, match=r"^a worker has tui-evo"):
        submit(job, 1).result(60)


def test_lost_scheduler_is_reported_in_one_line_and_journal_is_kept(tmp_path):
    journal_directory = tmp_path / "tui-evo" / "experiments"
    flags = "compare --vary elites=1,2 --seeds 200 --trials 6400 --cluster"
    with (
        start_cluster() as cluster,
        subprocess.Popen(
            [sys.executable, "-m", "tui_evo", *flags.split(), cluster.address],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
        ) as process,
    ):
        wait_until(lambda: any(path.stat().st_size for path in journal_directory.glob("*")), 60)
        cluster.scheduler.kill()
        _, stderr = process.communicate(timeout=60)
    assert (process.returncode, stderr.count("\n")) == (1, 1), stderr
    assert f"lost the scheduler at {cluster.address}" in stderr
    [journal] = journal_directory.iterdir()
    assert journal.stat().st_size > 0


def test_tls_without_certificates_is_rejected_in_one_line(cli):
    address = find_unused_address().replace("tcp", "tls")
    code, _, stderr = cli("compare", "--vary", "elites=1", "--cluster", address)
    assert (code, stderr.count("\n"), "needs certificates" in stderr) == (2, 1, True)


def test_unreachable_scheduler_is_reported_in_one_line_and_process_exits():
    program = """if True:
        from tui_evo.cli import main
        from tui_evo.experiments import runner
        runner.CLUSTER_TIMEOUT_SECONDS = 1
        main()
    """
    address = find_unused_address()
    command = [sys.executable, "-c", program, "compare", "--vary=elites=1,2", "--cluster", address]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == f"tui-evo: no Dask scheduler answers at {address}\n"


def test_error_includes_stderr_of_crashed_local_worker(monkeypatch):
    monkeypatch.setattr(processes, "_WORKER_SCRIPT", "import missing")
    with pytest.raises(UserError, match=r"exit code 1.*No module named 'missing'"):
        compare(vary={"elites": [1]}, seeds=3)
