"""The main screen's setting controls."""

from tests.support.app_driver import launch_app


async def test_controls_apply_stepped_and_typed_values_and_reject_invalid_ones():
    async with launch_app() as ui:
        await ui.press("right")
        await ui.wait_for_text("‹ 128 ›", "Enter applies")
        assert ui.run.settings["population"] == 64
        await ui.press("enter")
        await ui.wait_until(lambda: ui.run.settings["population"] == 128)
        await ui.press("3", "enter")
        await ui.wait_for_text("population must be a whole number")
        await ui.press("down", *".25", "enter", "down", "7", "enter", "down", "left")
        await ui.wait_until(lambda: ui.run.settings["mutation"] == 0.25)
        assert (ui.run.settings["seed"], ui.app.session.worker.pace) == (1, "fast")
        await ui.press("r")
        await ui.wait_until(lambda: ui.run.settings["seed"] == 7)
        assert (ui.run.settings["population"], ui.run.settings["mutation"]) == (128, 0.25)
