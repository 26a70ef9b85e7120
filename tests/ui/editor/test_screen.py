"""The body editor."""

from dataclasses import replace

import pytest
from textual.events import MouseMove

from tests.support.app_driver import launch_app
from tests.support.bodies import ANIMALS
from tests.support.runs import create_evolved_run
from tui_evo import Walker
from tui_evo.bodies.body import Body
from tui_evo.bodies.drawing import BLANK_BODY
from tui_evo.ui.editor.canvas import Canvas
from tui_evo.ui.editor.drafts import EditHistory, load_recent_drafts
from tui_evo.ui.editor.guide import TOOL_BINDINGS

DRAW_TRIANGLE_KEYS = "n space right right right right space up up left left space b tab space"


async def test_keyboard_drawing_can_be_tested_saved_evolved_and_reopened():
    drawn_body = Body(((0, 0), (1, 0), (0.5, 0.5)), ((0, 1), (1, 2)), ((2, 0),), 800, solid=True)
    async with launch_app() as ui:
        await ui.press("e", *DRAW_TRIANGLE_KEYS.split(), "space", "x")
        await ui.wait_for_text("2 masses")
        await ui.press("u", "u", "r", "d")
        await ui.wait_for_text("Drop test · d goes back")
        await ui.press("s")
        await ui.submit_text("mine")
        await ui.wait_for_text("Saved ")
        assert [*ui.app._notifications][-1].message.endswith("/mine.json")  # the toast may wrap it
        await ui.press("enter")
        await ui.wait_until(lambda: ui.run.generation > 2)
        assert ui.run.world.body == Walker(body="mine.json").body == drawn_body
    async with launch_app() as ui:
        await ui.press("e")
        await ui.wait_for_text("3 masses, 2 springs, 1 bone")


async def test_mouse_draws_drags_and_erases():
    async with launch_app() as ui:
        await ui.press("e", "n")
        for offset in ((30, 20), (46, 20), (38, 14), (30, 20)):
            await ui.pilot.click(Canvas, offset)
        await ui.wait_for_text("3 masses, 3 springs")
        top_mass = load_recent_drafts(1)[0].body.masses[2]
        await ui.pilot.mouse_down(Canvas, (38, 14))
        await ui.pilot._post_mouse_events([MouseMove], Canvas, (38, 10), button=1)
        await ui.pilot.mouse_up(Canvas, (38, 10))
        assert load_recent_drafts(1)[0].body.masses[2] == (
            top_mass[0],
            pytest.approx(top_mass[1] + 0.5),
        )
        await ui.pilot.click(Canvas, (38, 10), button=3)
        await ui.wait_for_text("3 masses, 2 springs")


async def test_draft_persists_across_new_draft_and_app_restart():
    async with launch_app() as ui:
        await ui.press("e", *DRAW_TRIANGLE_KEYS.split(), "n", "escape", "e")
        await ui.wait_for_text("0 masses")
        await ui.press("u")
        await ui.wait_for_text("3 masses, 2 springs, 1 bone")
        await ui.press("n", "space")
        await ui.wait_for_text("1 mass,")
    async with launch_app() as ui:
        await ui.press("e")
        await ui.wait_for_text("1 mass,")
        await ui.press("o")
        await ui.wait_for_text("your drawings")
        await ui.press("end", "enter")
        await ui.wait_for_text("3 masses, 2 springs, 1 bone")


async def test_evolve_rejects_body_with_disconnected_mass():
    async with launch_app() as ui:
        await ui.press("e", "left", "left", "space", "enter")
        await ui.wait_for_text("Not yet: mass 4 is loose")
        assert ui.run.world == Walker()


async def test_shift_arrow_moves_cursor_four_steps():
    async with launch_app() as ui:
        await ui.press("e", "n", "space", "shift+right", "space", "shift+up", "left", "space")
        await ui.wait_for_text("3 masses")
        assert load_recent_drafts(1)[0].body.masses == ((0, 0), (1, 0), (0.75, 1))


async def test_shake_test_reports_unconstrained_mass_and_solid_can_be_toggled():
    async with launch_app() as ui:
        await ui.press("e", "space", "left", "left", "space", "d")
        await ui.wait_for_text("Flops at mass 4:", "springs · stiffness 200")
        await ui.press("f", "left", "space")
        await ui.wait_for_text("6 masses", "solid, stiffness 800")
        await ui.press("f")
        await ui.wait_for_text("Not solid")


async def test_stiffness_is_automatic_until_set_manually():
    giraffe = ANIMALS[1]
    EditHistory.from_body(BLANK_BODY).start_draft(replace(giraffe, name=BLANK_BODY.name))
    async with launch_app() as ui:
        await ui.press("e", "d")
        await ui.wait_for_text("stiffness 1200 (auto)", "Nothing sank")
        await ui.press("minus", "d")
        await ui.wait_for_text("Sinks or tips to")
        await ui.press("enter")
        await ui.wait_until(lambda: ui.run.world.body == giraffe)


@pytest.mark.parametrize("strategy", ["ga", "neat"])
async def test_evolve_body_starts_from_drawing_and_editor_imports_result(strategy):
    async with launch_app(create_evolved_run(Walker(), 1, strategy=strategy)) as ui:
        await ui.press("e", *DRAW_TRIANGLE_KEYS.split())
        drawn_body = load_recent_drafts(1)[0].body
        await ui.press("i")
        await ui.wait_until(lambda: ui.run.settings["evolve_body"] and ui.run.generation > 0)
        await ui.wait_until(lambda: ui.run.champion.world.body != drawn_body)
        assert ui.run.world.body == drawn_body
        await ui.press("e")
        await ui.wait_for_text("Editor ·", "solid", "This is the champion's body")
        evolved_body = load_recent_drafts(1)[0].body
        assert evolved_body != drawn_body
        await ui.press("enter")
        await ui.wait_until(lambda: ui.run.world.body == evolved_body)
        assert not ui.run.settings["evolve_body"]


async def test_every_tool_binding_runs_its_action():
    async with launch_app() as ui:
        await ui.press("e")
        for binding in TOOL_BINDINGS:
            assert await ui.app.run_action(binding.action, ui.app.screen), binding.action
