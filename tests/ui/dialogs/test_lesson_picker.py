"""Opening lessons in the app."""

import re
from pathlib import Path

import pytest

from tests.support.app_driver import launch_app
from tests.support.lessons import SECTIONS, assert_printed_in_order, parse_table_values
from tests.support.runs import create_evolved_run
from tui_evo import Run, Walker
from tui_evo.classroom.lessons import LESSONS

pytestmark = pytest.mark.usefixtures("experiments_in_this_process", "isolated_journals")


@pytest.fixture
def isolated_journals(tmp_path, monkeypatch):
    monkeypatch.setattr("tui_evo.experiments.journal.user_cache_path", lambda name: tmp_path / name)


async def test_lesson_uses_default_settings_and_saves_previous_run():
    previous_run = create_evolved_run(Walker(terrain="hills"), 3, mutation=0.5, seed=7)
    async with launch_app(previous_run, size=(80, 24)) as ui:
        await ui.press("y")
        await ui.wait_for_text("Lessons", LESSONS[0].question)
        await ui.press("3", "enter")
        await ui.wait_until(lambda: ui.run is not previous_run)
        assert ui.run.world == Walker()
        assert ui.run.settings == Run(Walker(), strategy="es").settings
        await ui.press("y")
        await ui.wait_for_text(LESSONS[2].question)
    [saved_path] = Path("../state").rglob("saved.run")
    assert Run.load(saved_path).champion.fitness == previous_run.champion.fitness


async def test_lesson_experiment_shows_documented_results_and_keeps_them():
    [verdict] = re.findall(r"^> (.*)", SECTIONS[5], re.MULTILINE)
    async with launch_app() as ui:
        await ui.press("y")
        await ui.wait_for_text(LESSONS[0].question)
        await ui.press(*["down"] * 5, "enter")
        await ui.wait_for_text("Compare until solved", "species=on,off")
        await ui.press("space")
        await ui.wait_for_text(verdict)
        assert_printed_in_order(parse_table_values(SECTIONS[5]), ui.text.replace("│", " "))
        await ui.press("escape", "v")
        await ui.wait_for_text("Compare until solved", verdict)
        await ui.press("escape", "y")
        await ui.wait_for_text(LESSONS[5].question)
        await ui.press("enter")
        await ui.wait_for_text("Compare until solved", verdict)


async def test_rocket_lesson_writes_template_without_overwriting_existing_file():
    async with launch_app() as ui:
        await ui.press("y", "9", "enter")
        await ui.wait_for_text("Wrote rocket.py")
        assert ui.run.world.name == "rocket"
        Path("rocket.py").write_text("mine")
        await ui.press("y", "enter")
        await ui.wait_for_text("rocket.py is Python code")
        assert Path("rocket.py").read_text() == "mine"
