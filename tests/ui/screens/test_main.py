"""The main screen. Update the snapshots with `make test ARGS=--snapshot-update`."""

import pytest

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tests.support.screen_runs import create_body_evolution_run
from tui_evo import Flappy, Walker

parametrize_size = pytest.mark.parametrize("size", [(80, 24), (120, 36)], ids=["80x24", "120x36"])


@parametrize_size
async def test_main_screen_before_the_start(size, snapshot):
    async with launch_app(size=size) as ui:
        await ui.wait_for_text("Press space", "q Quit")
        assert await ui.wait_for_frame() == snapshot


@parametrize_size
@pytest.mark.parametrize("world", [Walker(), Flappy()], ids=lambda world: world.name)
async def test_main_screen_in_mid_replay(world, size, snapshot):
    now = [0.0]
    async with launch_app(create_evolved_run(world, 40), size, clock=lambda: now[0]) as ui:
        await ui.wait_for_text("0.0 s", "q Quit", f"{world.name}-1")  # the first save names the run
        await ui.wait_for_text("  test " if world.name == "flappy" else "  best ")
        now[0] = 2.5
        await ui.wait_for_text("2.5 s")
        assert await ui.wait_for_frame() == snapshot


@pytest.mark.parametrize("height", [34, 35, 36])
async def test_baseline_and_champion_replays_use_same_scale(height):
    async with launch_app(size=(80, height)) as ui:
        await ui.wait_for_text("Press space to start")
        baseline_axis, champion_axis = (
            row[:53] for row in (await ui.wait_for_frame()).splitlines() if "─ 0 ─" in row
        )
        assert baseline_axis == champion_axis


async def test_control_edits_survive_focus_change_and_stay_pending_until_applied():
    async with launch_app() as ui:
        await ui.press("right", "down", *".5", "down")
        await ui.wait_for_text("64→128", "Enter applies")
        await ui.wait_until(lambda: ui.run.settings["mutation"] == 0.5)
        await ui.press("7", "down")
        await ui.wait_for_text("1→7")
        assert (ui.run.settings["population"], ui.run.settings["seed"]) == (64, 1)
        await ui.press("r")
        await ui.wait_for_text("‹ 128 ›", "‹ 7 ›")
        assert (ui.run.settings["population"], ui.run.settings["seed"]) == (128, 7)
        await ui.press("down", "right", "up", "enter")
        await ui.wait_until(lambda: ui.run.settings["strategy"] != "ga")


async def test_main_timeline_and_brain_screens_show_evolved_body():
    run = create_body_evolution_run()
    body = run.champion.world.body
    size_label = f"{len(body.masses)} masses, {len(body.links)} links"
    async with launch_app(run, size=(160, 40)) as ui:
        await ui.wait_for_text(
            "evolving body on flat", f"now {size_label}", "Best so far · generation"
        )
        await ui.press("t")
        await ui.wait_for_text("Record holder", size_label)
        await ui.press("escape", "b")
        await ui.wait_for_text("Brain ·", f"of {run.champion.fitness:.2f}")
