"""Behavior that every registered screen must have."""

import pytest

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Flappy, Run, Walker
from tui_evo.ui.screens.main import MainScreen
from tui_evo.ui.screens.registry import SCREENS

CHAMPION_SCREENS = [
    entry for entry in SCREENS.values() if entry.is_read_only and entry.name != "Breeding"
]


@pytest.mark.parametrize("entry", SCREENS.values(), ids=SCREENS)
async def test_registered_screen_fits_80x24_with_help_and_palette(entry):
    world = next(filter(entry.is_available, (Walker(), Flappy())))
    async with launch_app(create_evolved_run(world, 2), (80, 24)) as ui:
        await ui.press(entry.key)
        await ui.wait_until(lambda: isinstance(ui.app.screen, entry.get_screen_class()))
        screen = ui.app.screen
        await ui.wait_for_text("? Help")
        assert all(screen.region.contains_region(child.region) for child in screen.children)
        titles = [command.title for command in ui.app.get_system_commands(screen)]
        assert "Help (?): Explain this screen" in titles
        await ui.press("question_mark")
        await ui.wait_for_text(screen.build_guide()[0][0], "↑↓ scroll")


def test_registered_screen_keys_are_unique():
    main_keys = [key for binding in MainScreen.BINDINGS for key in binding.key.split(",")]
    assert [entry.name for entry in SCREENS.values() if main_keys.count(entry.key) != 1] == []


@pytest.mark.parametrize("key", [entry.key for entry in CHAMPION_SCREENS])
async def test_opening_screen_reports_error_without_champion(key):
    async with launch_app(Run(Walker())) as ui:
        await ui.press(key)
        await ui.wait_for_text("There is no champion yet")
