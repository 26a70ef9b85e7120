"""The app as a whole: run control, quitting, small windows, help and cleanup."""

import asyncio
import gc
import threading

import pytest
from textual._styles_cache import StylesCache
from textual.events import Key
from textual.widget import Widget
from textual.widgets._toast import Toast

from tests.support.app_driver import launch_app
from tests.support.crash_recovery import get_run_fingerprint
from tests.support.runs import create_evolved_run
from tui_evo import Flappy, Run, Walker
from tui_evo.analysis.sampling import PopulationSample
from tui_evo.storage.autosave import Autosave
from tui_evo.storage.monitoring import RunFollower
from tui_evo.ui.screens.base import BaseScreen
from tui_evo.ui.screens.registry import SCREENS
from tui_evo.ui.screens.watch import WatchScreen


async def test_space_toggles_evolution_and_n_steps_one_generation():
    async with launch_app() as ui:
        await ui.wait_for_text("Generation 0", "Press space", "space Start")
        await ui.press("n")
        await ui.wait_for_text("Generation 1 ", "First champion · generation 1")
        await ui.press("space")
        await ui.wait_until(lambda: ui.run.generation > 20)
        await ui.wait_for_text("running", "space Pause")
        await ui.press("space")
        await ui.wait_for_text("paused")
        assert get_run_fingerprint(ui.run) == get_run_fingerprint(
            create_evolved_run(Walker(), ui.run.generation)
        )


async def test_reset_needs_no_confirmation_and_runs_screen_restores_run():
    async with launch_app(create_evolved_run(Walker(), 3)) as ui:
        await ui.press("r")
        await ui.wait_for_text("Generation 0")
        await ui.press("l")
        await ui.wait_for_text("walker-1", "saved")
        await ui.press("enter")
        await ui.wait_for_text("Generation 3")
    async with launch_app() as ui:
        await ui.wait_for_text("To continue walker-1 (generation 3")
        await ui.press("l")
        await ui.wait_for_text("walker-1")
        await ui.press("d", "left", "enter")
        await ui.wait_for_text("none yet")


async def test_quit_asks_for_confirmation_only_while_saving_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("tui_evo.storage.autosave.MIN_SAVE_INTERVAL_SECONDS", 0.1)
    (tmp_path / "state").touch()
    async with launch_app(create_evolved_run(Walker(), 2)) as ui:
        await ui.wait_for_text("NOT SAVED")
        await ui.press("space", "q")
        await ui.wait_for_text("cannot be saved")
        await ui.press("escape")
        generation = ui.run.generation
        (tmp_path / "state").unlink()
        await ui.wait_until(lambda: "NOT SAVED" not in ui.text and ui.run.generation > generation)
        await ui.press("q")
        await ui.wait_until(lambda: ui.app.return_code == 0)


async def test_small_window_shows_warning_while_evolution_continues():
    async with launch_app(Run(Walker()), size=(50, 12)) as ui:
        await ui.press("space")
        await ui.wait_for_text("needs 80×24")
        await ui.wait_until(lambda: ui.run.generation > 3)
        await ui.pilot.resize_terminal(80, 24)
        await ui.wait_for_text("Controls")


@pytest.mark.parametrize(
    ("world_class", "size"), [(Walker, (2, 30)), (Walker, (100, 2)), (Flappy, (1, 1))]
)
async def test_every_screen_opens_in_tiny_window(world_class, size):
    world = world_class()
    keys = [entry.key for entry in SCREENS.values() if entry.is_available(world)]
    async with launch_app(create_evolved_run(world, 1, population=8), size=size) as ui:
        for key in [*keys, "o", "question_mark", "ctrl+p"]:
            await ui.press(key)
            await ui.wait_until(lambda: len(ui.app.screen_stack) == 2)
            await ui.press("escape")
            await ui.wait_until(lambda: len(ui.app.screen_stack) == 1)
        await ui.press("g")
        await ui.pilot.resize_terminal(80, 24)
        await ui.press("escape")
        await ui.wait_for_text("Controls")


async def test_idle_screen_does_not_change_between_frames():
    async with launch_app() as ui:
        await ui.wait_until(lambda: not ui.app.session.worker.get_status().compiling)
        before = await ui.wait_for_frame()
        assert not ui.app.screen.update_frame(5)
        assert await ui.wait_for_frame() == before


async def test_ctrl_q_drops_queued_keys_after_timeout(monkeypatch):
    monkeypatch.setattr("tui_evo.ui.terminal.input.QUIT_TIMEOUT_SECONDS", 0)
    async with launch_app() as ui:
        for key in ("w", "ctrl+q"):
            assert ui.app.input_queue.try_enqueue(Key(key, None))
        await ui.wait_until(lambda: ui.app.return_code == 0)
        assert isinstance(ui.run.world, Walker)


async def test_help_and_palette_list_only_enabled_bindings():
    async with launch_app(size=(120, 50)) as ui:
        titles = [command.title for command in ui.app.get_system_commands(ui.app.screen)]
        assert "Start (space): Start evolving" in titles
        assert not any(title.startswith("Pause") for title in titles)
        await ui.press("question_mark")
        await ui.wait_for_text("What you see", "Evolve one generation")
        await ui.press("escape", "ctrl+p", *"theme")
        await ui.wait_for_text("Switch between")
        await ui.press("enter")
        await ui.wait_until(lambda: ui.app.theme == "light")
    async with launch_app() as ui:
        assert ui.app.theme == "light"


async def test_closed_screens_leak_no_widgets():
    async def count_widgets_after(visit_count):
        for _ in range(visit_count):
            await ui.press("down", "l", "escape")
            await ui.pilot.pause()
        gc.collect()
        return sum(isinstance(instance, Widget | StylesCache) for instance in gc.get_objects())

    async with launch_app(size=(80, 24)) as ui:
        before = await count_widgets_after(2)
        assert await count_widgets_after(20) < before + 60  # the last screen may remain


async def test_closed_population_screen_frees_sample_with_gc_disabled():
    def count_samples():
        return sum(type(instance) is PopulationSample for instance in gc.get_objects())

    async with launch_app(create_evolved_run(Walker(), 1, population=8)) as ui:
        gc.collect()
        gc.disable()
        try:
            before = count_samples()
            await ui.press("g", "escape", "g")  # the first visit ends during recording
            await ui.wait_for_text("#1 ")
            await ui.press("escape")
            await ui.wait_until(lambda: count_samples() <= before)
        finally:
            gc.enable()


async def test_computation_result_is_dropped_while_screen_closes():
    closing, computed, results = threading.Event(), threading.Event(), []

    def compute_after_close():
        closing.wait()
        computed.set()

    class SlowUnmountWidget(Widget):
        async def on_unmount(self):
            closing.set()
            await asyncio.to_thread(computed.wait)
            await asyncio.sleep(0.1)

    async with launch_app() as ui:
        await ui.app.push_screen(screen := BaseScreen())
        await screen.mount(SlowUnmountWidget())
        screen.start_computation(compute_after_close, results.append, "test")
        await ui.app.pop_screen()
        assert computed.is_set() and not results


async def test_toast_that_expires_during_creation_does_not_block_app(monkeypatch):
    toasts, original_init = [], Toast.__init__

    def init_with_expired_notification(toast, notification):
        notification.raised_at -= notification.timeout + 0.001
        original_init(toast, notification)
        toasts.append(toast)

    monkeypatch.setattr(Toast, "__init__", init_with_expired_notification)
    async with launch_app() as ui:
        await ui.press("s")
        await ui.wait_until(lambda: toasts and not ui.app.screen.query(Toast))
        await ui.press("n")
        await ui.wait_for_text("Generation 1 ")


async def test_watched_run_opens_read_only_screens_and_rejects_changes():
    autosave = Autosave()
    autosave.track_run(create_evolved_run(Walker(), 9))
    autosave.close()
    async with launch_app() as ui:
        ui.app.push_screen(WatchScreen(RunFollower("last")))
        await ui.wait_for_text("Generation 9", "t Timeline")
        assert "u Settings" not in ui.text
        await ui.press("t")
        await ui.wait_for_text("Record holder")
        await ui.press("enter")
        await ui.wait_for_text("only being watched")
        for key, name in (
            (entry.key, entry.name) for entry in SCREENS.values() if entry.is_read_only
        ):
            await ui.press("escape", key)
            await ui.wait_until(lambda: len(ui.app.screen_stack) == 3)
            await ui.wait_for_text(f"{name} ·")
