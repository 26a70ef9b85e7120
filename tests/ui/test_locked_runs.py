"""The app's handling of runs that are locked, loading or being replaced."""

import os
from threading import Event

import pytest

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tests.support.saved_runs import shorten_autosave_intervals, start_autosave
from tui_evo import Flappy, Run, Walker
from tui_evo.storage.autosave import Autosave
from tui_evo.storage.monitoring import RunFollower
from tui_evo.storage.run_directory import RunDirectory
from tui_evo.ui.screens.watch import WatchScreen
from tui_evo.ui.worker import EvolutionWorker


@pytest.fixture(autouse=True)
def short_autosave_intervals(monkeypatch):
    shorten_autosave_intervals(monkeypatch)


def test_switch_run_discards_pending_step():
    worker, next_run, is_idle = EvolutionWorker(Run(Walker()), "max"), Run(Walker()), Event()
    worker.request_step()
    worker.switch_run(next_run)
    worker._wakeup.wait = lambda _: (is_idle.set(), worker.close())
    worker.start()
    assert is_idle.wait(60)
    assert next_run.generation == 0


async def test_runs_screen_stops_lock_owner_and_resumes_run():
    start_autosave(create_evolved_run(Walker(), 3))
    async with launch_app() as ui:
        await ui.press("l")
        await ui.wait_for_text(f"s stops process {os.getpid()}")
        await ui.press("s")
        await ui.wait_for_text("save n and exit?")
        await ui.press("left", "enter")
        await ui.wait_for_text("is saved and free")
        await ui.wait_until(lambda: "s stops process" not in ui.text)  # the list has reloaded
        await ui.press("enter")
        await ui.wait_until(lambda: ui.run.generation == 3)


async def test_closing_runs_screen_during_load_leaves_run_unlocked(monkeypatch):
    start_autosave(create_evolved_run(Walker(), 3)).close()
    load_started, screen_closed, load_finished, load = Event(), Event(), Event(), Autosave.load

    def load_after_close(*arguments):
        load_started.set()
        screen_closed.wait(30)
        loaded = load(*arguments)
        load_finished.set()
        return loaded

    monkeypatch.setattr(Autosave, "load", load_after_close)
    async with launch_app() as ui:
        await ui.press("l")
        await ui.wait_for_text("Runs · 1")
        await ui.press("enter")
        await ui.wait_until(load_started.is_set)
        await ui.press("escape")
        await ui.wait_until(lambda: not any(worker.group == "open" for worker in ui.app.workers))
        screen_closed.set()
        await ui.wait_until(load_finished.is_set)
        assert (RunDirectory("n").is_running, ui.run.generation) == (False, 0)


async def test_watch_screen_shows_end_deletion_and_reused_name(monkeypatch):
    monkeypatch.setattr("tui_evo.ui.screens.watch._POLL_SECONDS", 0.01)
    start_autosave(create_evolved_run(Walker(), 3), "a b").close()
    async with launch_app() as ui:
        ui.app.push_screen(WatchScreen(RunFollower("a b")))
        await ui.wait_for_text("a b · ended", "tui-evo --resume 'a b'", "Best so far · generation")
        await ui.press("p")
        RunDirectory("a b").delete()
        await ui.wait_for_text("has been deleted")
        start_autosave(create_evolved_run(Flappy(), 1), "a b").close()
        await ui.wait_for_text("First flock", "Flock 1")
