"""World files and example worlds in the app."""

import pytest

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tests.support.world_files import EDITED_PUCK_SOURCE, PUCK_SOURCE
from tests.support.world_files import puck as puck
from tests.support.world_files import unload_worlds as unload_worlds
from tui_evo import Run, Walker, load_world
from tui_evo.worlds import registry


async def test_world_picker_shows_preview_and_escape_keeps_run():
    async with launch_app(run := Run(Walker())) as ui:
        await ui.press("w")
        await ui.wait_for_text("● walker", "flappy", "An example: ")
        await ui.press("down", "escape")
        assert ui.run is run


async def test_keyboard_play_uses_world_key_map():
    now = [0.0]
    async with launch_app(create_evolved_run(load_world("poles"), 1), clock=lambda: now[0]) as ui:
        await ui.press("f")
        await ui.wait_for_text("← push -1 · → push +1", "Ready in 3")
        now[0] = 3.01
        await ui.wait_until(lambda: "Ready" not in ui.text)
        before = ui.app.screen._player_replay.get_position(0.1)
        await ui.press("right")
        assert ui.app.screen._player_replay.get_position(0.1)[0] > before[0]


async def test_reload_applies_edit_and_keeps_run_on_error(puck):
    first = create_evolved_run(load_world(puck, wind=0.5), 2)
    async with launch_app(first) as app:
        puck.write_text(PUCK_SOURCE.replace("def sense(state):", "def sense(state)"))
        await app.press("ctrl+r")
        await app.wait_for_text("puck.py, line 18")
        assert app.run is first
        puck.write_text(EDITED_PUCK_SOURCE)
        await app.press("ctrl+r")
        await app.wait_for_text("carried")
        assert app.run.champion.fitness == pytest.approx(first.champion.fitness + 20)
        puck.write_text(PUCK_SOURCE.replace('"gap"', '"place"'))
        await app.press("ctrl+r")
        await app.wait_until(lambda: app.run.champion is None)
        assert app.run.world.settings["wind"] == 0.5


async def test_app_runs_world_file_only_after_confirmation(puck):
    async with launch_app() as app:
        await app.press("l")
        await app.wait_for_text("A preview would run puck.py")
        await app.press("escape", "o")
        await app.submit_text("puck.py")
        await app.wait_for_text("is Python code")
        assert not registry._loaded_classes
        await app.press("left", "enter")
        await app.wait_until(lambda: app.run.world.name == "puck")
        assert app.run.settings["population"] == 12
