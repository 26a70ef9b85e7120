import pytest

from tests.support.app_driver import launch_app
from tests.support.saved_runs import read_csv_rows, redirect_journals


@pytest.mark.usefixtures("experiments_in_this_process")
async def test_screen_runs_experiment_saves_csv_and_shows_champion(monkeypatch, tmp_path):
    redirect_journals(monkeypatch, tmp_path)
    async with launch_app(size=(80, 24)) as ui:
        await ui.press("v", "n", "e", "tab", "2", "enter", "tab", "6", "4", "enter", "tab")
        await ui.press("space")
        await ui.wait_for_text("8 of 8 runs", "strategy=climb", "clear")
        await ui.press("s")
        await ui.submit_text("results")
        await ui.wait_for_text("Saved")
        await ui.press("down", "enter")
        await ui.wait_for_text("The best of strategy=climb", "Seed ")
        await ui.press("escape", "escape", "v")
        await ui.wait_for_text("8 of 8 runs")
    assert len(read_csv_rows("results.csv")) == 8
