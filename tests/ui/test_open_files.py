"""Saving and opening files through the picker, or by pasting a path."""

from pathlib import Path

import pytest
from textual.events import Paste

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Champion, Walker


async def test_save_confirms_overwrite_and_saved_file_opens():
    Path("mine.json").write_text("old")
    async with launch_app(create_evolved_run(Walker(), 3)) as ui:
        await ui.press("s")
        await ui.submit_text("mine.json")
        await ui.wait_for_text("already exists")
        await ui.press("y", "enter")
        assert Path("mine.json").read_text() == "old"
        await ui.press("enter", "left", "enter")
        await ui.wait_for_text("Saved")
        fitness = Champion.load("mine.json").fitness
        await ui.press("o", "m", "tab", "enter")
        await ui.wait_for_text("Generation 0", f"best {fitness:.2f}")


async def test_open_picker_lists_unusual_file_names_and_opens_example():
    for name in ["[b]old[", "\x1b[2J", "\udcff", *(f"file{n}" for n in range(2000))]:
        Path(f"{name}.json").touch()
    Path("loop").symlink_to("loop")
    async with launch_app() as ui:
        await ui.press("o")
        await ui.wait_for_text("[b]old[.json", r"\x1b[2J.json", "1,803 more")
        await ui.submit_text("loop/[/x]")
        await ui.wait_for_text("too many levels")
        await ui.submit_text("")
        await ui.press("down", "enter", "w", "down", "enter")
        await ui.wait_for_text("First champion · generation 1")


@pytest.mark.parametrize(
    "pasted_text", ["a b.json", "'a b.json' ", "a\\ b.json\n", "file://{}/a%20b.json"]
)
async def test_pasted_path_opens_champion(champion, pasted_text):
    champion.save("a b.json")
    async with launch_app() as ui:
        ui.app.post_message(Paste(pasted_text.format(Path.cwd())))
        await ui.wait_for_text(f"best {champion.fitness:.2f}")


async def test_invalid_file_leaves_run_unchanged():
    Path("bad.json").write_text("{")
    run = create_evolved_run(Walker(), 2)
    async with launch_app(run) as ui:
        ui.app.post_message(Paste("bad.json"))
        await ui.wait_for_text("cut off")
        assert ui.run is run
