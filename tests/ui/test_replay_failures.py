"""Screens show an error in a world's drawing code or replay, and the app keeps running."""

import pytest

from tests.support.app_driver import launch_app
from tests.support.replay_failures import DRAWN_SOURCE, evolve_world, raise_error
from tui_evo.export.formats import export_champion
from tui_evo.render import film
from tui_evo.ui.screens.registry import SCREENS
from tui_evo.worlds.kit.drawn import DrawnReplay

SCREENS_WITHOUT_INITIAL_REPLAY = {"Breeding", "Compare", "Runs"}


@pytest.mark.parametrize("phase", ["recording", "drawing"])
async def test_every_screen_shows_replay_error_with_plots(phase, monkeypatch):
    run = evolve_world()
    if phase == "recording":
        for method in (
            "record_replay",
            "record_trace",
            "get_initial_replay",
            "record_keyboard_episode",
        ):
            monkeypatch.setattr(type(run.world), method, raise_error)
        monkeypatch.setattr(run.world, "record_policy_episode", raise_error)
    else:
        monkeypatch.setattr(DrawnReplay, "get_framing", raise_error)
    async with launch_app(run) as ui:
        await ui.wait_for_text("RuntimeError:", "boom", "push")
        keys = [
            entry.key
            for entry in SCREENS.values()
            if entry.is_available(run.world) and entry.name not in SCREENS_WITHOUT_INITIAL_REPLAY
        ]
        for key in [*keys, "w"]:
            await ui.press(key)
            await ui.wait_until(lambda: ui.app.screen is not ui.app.home_screen)
            await ui.wait_for_text("RuntimeError:", "boom")
            await ui.press("escape")
        await ui.press("d")
        await ui.wait_for_text("step 1 of")
        for _ in range(len(ui.app.screen._steps)):
            await ui.press("right")
            if ui.app.screen._replay_row.display:
                break
        await ui.wait_for_text("boom")


async def test_truncated_replay_is_labeled_in_app_and_gif(monkeypatch):
    run = evolve_world(DRAWN_SOURCE + "STEPS = 5000\n")
    async with launch_app(run, size=(80, 24)) as ui:
        await ui.wait_for_text("first 3,000 steps")
    monkeypatch.setattr(film, "MAX_SECONDS", 0.1)
    notices = export_champion(run.champion, "trial.gif")
    assert notices == ["the GIF shows only the first 0.1 s of a longer trial"]
