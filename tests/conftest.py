import gc
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from hypothesis import settings

import tui_evo
from tests.support.docs import EXPERIMENT_CAPS
from tests.support.paths import ROOT
from tests.support.runs import create_evolved_run
from tui_evo import Walker
from tui_evo.cli import main
from tui_evo.experiments import runner
from tui_evo.experiments.job import run_job

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.register_profile("long", max_examples=3000, deadline=None, database=None)
settings.load_profile("quick")  # or pytest --hypothesis-profile long


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(ROOT / ".pytest_cache" / "home"))
        yield


@pytest.fixture(autouse=True)
def private_directories(tmp_path, monkeypatch):
    """Give each test an empty working directory, and its own state and preferences."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("TERM", "xterm-256color")
    for name in ("NO_COLOR", "LC_ALL", "SSH_CONNECTION"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def infrequent_garbage_collection():
    """Undo the app's low threshold, and exclude the compiler's many objects from later scans."""
    gc.set_threshold(500_000)
    gc.freeze()


@pytest.fixture
def cli(capsys):
    """Return a function that runs a command in-process, and returns (code, stdout, stderr)."""

    def call(*arguments):
        handlers = {s: signal.getsignal(s) for s in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        for number, handler in handlers.items():
            signal.signal(number, handler)
        return exit.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def experiments_in_this_process(monkeypatch):
    @contextmanager
    def open_thread_executor(core_count, job_count, cluster):
        with ThreadPoolExecutor(1) as pool:
            yield lambda job, seed: pool.submit(run_job, job, seed)

    monkeypatch.setattr(runner, "_open_executor", open_thread_executor)


@pytest.fixture
def small_experiments(experiments_in_this_process, monkeypatch):
    """Limit `tui_evo.compare` to `EXPERIMENT_CAPS`."""

    def compare(*world, **settings):
        return runner.compare(*world, **settings | EXPERIMENT_CAPS)

    monkeypatch.setattr(tui_evo, "compare", compare)


@pytest.fixture
def champion():
    return create_evolved_run(Walker(), 5).champion
