"""The table widget on the Compare and Runs screens."""

from tests.support.app_driver import launch_app
from tui_evo.ui.widgets.table import Table


async def test_empty_table_accepts_click_and_reports_no_results():
    async with launch_app() as ui:
        await ui.press("v")
        await ui.wait_for_text("Median", "Interval")
        await ui.pilot.click("Table", offset=(4, 1))
        await ui.press("enter")
        await ui.wait_for_text("There are no results yet")


async def test_set_rows_widens_columns_before_next_render():
    async with launch_app() as ui:
        await ui.press("l")
        await ui.wait_for_text("none yet")
        table = ui.app.screen.query_one(Table)
        table.set_rows([["a name far longer than its heading", *"abcdef"]])
        assert "than its heading" in table.render_line(1).text
