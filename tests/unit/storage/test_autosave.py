import pytest

from tests.support.runs import create_evolved_run
from tests.support.saved_runs import shorten_autosave_intervals, start_autosave
from tests.support.terminal import wait_until
from tui_evo import Run, UserError, Walker
from tui_evo.storage.autosave import _TrackedRun
from tui_evo.storage.run_directory import RunDirectory, get_runs_directory


def test_run_at_generation_zero_leaves_no_directory():
    start_autosave(Run(Walker())).close()
    assert not any(get_runs_directory().iterdir())


@pytest.mark.parametrize(
    ("population", "expected_save_counts"), [(64, range(110, 130)), (4096, range(15, 22))]
)
def test_save_if_due_limits_write_rate(population, expected_save_counts, monkeypatch):
    run, writes = create_evolved_run(Walker(), 1, population=population), []

    def record_write(path, state, durable=True):
        size = 35_000 + state.population.genomes.nbytes
        writes.append((durable, size))
        return size

    monkeypatch.setattr("tui_evo.storage.autosave.write_run", record_write)
    tracked, duration_seconds = _TrackedRun(run, None), 600
    for tick in range(4 * duration_seconds):
        run.state = run.state._replace(generation=tick + 1)
        tracked.save_if_due(tick / 4, force=False)
    assert sum(durable for durable, _ in writes) in expected_save_counts
    assert sum(size for _, size in writes) / duration_seconds < 100_000


def test_stop_request_is_deferred_until_failing_save_succeeds(monkeypatch):
    shorten_autosave_intervals(monkeypatch)
    run, directory = create_evolved_run(Walker(), 1), RunDirectory("n")
    autosave = start_autosave(run)
    with monkeypatch.context() as patch:
        patch.setattr("tui_evo.storage.autosave.write_run", lambda *_, **__: 1 / 0)
        patch.setattr("tui_evo.storage.run_directory.STOP_TIMEOUT_SECONDS", 0.05)
        run.step()
        wait_until(lambda: "ZeroDivisionError" in str(autosave.failure))
        with pytest.raises(UserError, match="has not released"):
            directory.stop_owner()
    wait_until(lambda: not directory.is_running)
    assert autosave.failure is None
    assert Run.load(directory.run_path).generation == 2
