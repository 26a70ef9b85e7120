"""Closing screens and showing dialogs."""

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Flappy
from tui_evo.ui.dialogs import ConfirmDialog


async def test_closed_screen_ignores_dismiss_and_show_dialog():
    async with launch_app(create_evolved_run(Flappy(), 2)) as ui:
        await ui.press("u")
        await ui.wait_for_text("‹ 120 ›")
        screen = ui.app.screen
        for _ in range(2):
            await screen.action_dismiss()
        assert await screen.show_dialog(ConfirmDialog("Sure?", "Yes")) is None
        assert ui.app.screen_stack == [ui.app.home_screen]
