"""The Exam screen."""

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Walker


async def test_exam_replays_highlighted_condition():
    async with launch_app(create_evolved_run(Walker(), 9), size=(80, 24)) as ui:
        await ui.press("x")
        await ui.wait_for_text("weights nudged", "median")
        await ui.press("down")
        await ui.wait_for_text("Half the time step")


async def test_exam_keeps_threshold_mark_visible_after_shrinking():
    async with launch_app(create_evolved_run(Walker(), 9), size=(200, 30), clock=lambda: 0.0) as ui:
        await ui.press("x")
        await ui.wait_for_text("┼")
        await ui.pilot.resize_terminal(80, 24)
        await ui.wait_for_text("100%  ━━━━━━┼━ ")
