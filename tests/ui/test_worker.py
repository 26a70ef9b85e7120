"""How the app reports a failed or unresponsive evolution thread."""

import threading

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Walker


async def test_worker_error_is_shown_and_last_generation_can_be_saved():
    run = create_evolved_run(Walker(), 2)
    run.step = lambda _: 1 / 0
    async with launch_app(run) as ui:
        await ui.press("space")
        await ui.wait_for_text("ZeroDivisionError", "Generation 2")
        await ui.press("s", "enter")
        await ui.wait_for_text("Saved")


async def test_worker_heartbeat_timeout_is_reported(monkeypatch):
    monkeypatch.setattr("tui_evo.ui.worker.HEARTBEAT_TIMEOUT_SECONDS", 0.05)
    run, release = create_evolved_run(Walker(), 2), threading.Event()
    run.step = lambda _: release.wait()
    async with launch_app(run) as ui:
        await ui.press("space")
        await ui.wait_for_text("has not answered", "Generation 2")
    release.set()
