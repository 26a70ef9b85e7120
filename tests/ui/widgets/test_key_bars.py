"""The footer and the navigation bar."""

import pytest

from tests.support.app_driver import launch_app
from tui_evo import Flappy, Run, Walker
from tui_evo.ui.screens.registry import SCREENS


async def test_footer_click_runs_binding():
    async with launch_app() as ui:
        await ui.wait_for_text("n Step")
        await ui.pilot.click(offset=(ui.text.splitlines()[-1].index("Step"), 35))
        await ui.wait_for_text("Generation 1 ")


@pytest.mark.parametrize("world", [Walker(), Flappy()], ids=lambda world: world.name)
async def test_navigation_bar_lists_every_screen_and_handles_click_when_narrow(world):
    async with launch_app(Run(world), (80, 24)) as ui:
        entries = [entry for entry in SCREENS.values() if entry.is_available(world)]
        await ui.wait_for_text(*(f"{entry.key} {entry.name}" for entry in entries))
        await ui.wait_for_text(
            f"{world.describe_subject()} · ga", world.unit, "64 random brains try to"
        )
        await ui.pilot.click(offset=(ui.text.splitlines()[2].index("Runs"), 2))
        await ui.wait_for_text("none yet")
