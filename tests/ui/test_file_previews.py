"""Previewing, renaming and racing from the lists of files and runs."""

import shutil
from pathlib import Path

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Champion, Walker
from tui_evo.storage.champion_files import get_examples_directory

HOP, ROLL, HILLS, FLAPPY = (
    get_examples_directory() / f"{name}.json"
    for name in ("walker-hop", "walker-roll", "quadruped-hills", "flappy-arcade")
)


async def test_open_dialog_previews_renames_and_races_champions():
    shutil.copy(HOP, "a.json")
    shutil.copy(ROLL, "b.json")
    Path("c.json").write_text("")
    async with launch_app() as ui:
        await ui.press("o")
        await ui.wait_for_text("c.json")
        await ui.press("down", "down", "down")
        await ui.wait_for_text("High hops", "body box", "seed 3")
        await ui.press("space", "down", "space", "down")
        await ui.wait_for_text("the file is empty", "2 marked")
        await ui.press("up", "ctrl+r")
        await ui.wait_for_text("never replaces")
        await ui.press("ctrl+u", *"bo", "enter")
        await ui.wait_for_text("● bo.json")
        await ui.press("enter")
        await ui.wait_for_text("Standings")
        await ui.press("e")
        await ui.wait_for_text("1 B bo", "2 A a  22.16")


async def test_run_list_previews_and_renames_a_run():
    async with launch_app(create_evolved_run(Walker(), 2)) as ui:
        await ui.press("l")
        await ui.wait_for_text("walker-1", "body box")
        await ui.press("n")
        await ui.wait_for_text("never replaces")
        await ui.press("ctrl+u", *"mine", "enter")
        await ui.wait_until(lambda: ui.app.session.autosave.is_tracking("mine"))
        await ui.wait_for_text("mine", "body box")


async def test_open_dialog_finds_a_champion_without_its_json_suffix():
    shutil.copy(HOP, "best.json")
    async with launch_app() as ui:
        await ui.press("o")
        await ui.submit_text("best")
        await ui.wait_until(lambda: ui.run.champion)
        assert ui.run.champion.fitness == Champion.load(HOP).fitness
