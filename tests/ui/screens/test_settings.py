"""The Settings screen."""

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tests.support.screen_runs import create_body_evolution_run
from tui_evo import Flappy, Run, Walker

FOCUS_OBJECTIVE_KEYS, FOCUS_HIDDEN_KEYS = ["down"] * 2, ["down"] * 7


async def test_formula_error_is_located_and_can_be_corrected():
    async with launch_app(size=(80, 24)) as ui:
        await ui.press("u", *FOCUS_OBJECTIVE_KEYS)
        await ui.wait_for_text("World", "Brain", "Search", "airborne")
        await ui.press(*"distance-2*airbornk", "enter")
        await ui.wait_for_text("▸airbornk")
        await ui.press("backspace", "e", "enter", "enter")
        await ui.wait_until(lambda: ui.run.world == Walker(objective="distance - 2 * airborne"))


async def test_network_settings_are_validated_applied_and_described_in_help():
    async with launch_app(create_evolved_run(Walker(), 1)) as ui:
        await ui.press("u", *FOCUS_HIDDEN_KEYS, "0", "enter", "down", "right", "enter")
        await ui.wait_for_text("memory needs hidden units")
        await ui.press("up", "right", "k")
        await ui.wait_for_text("--hidden 8")
        await ui.press("down", "down", *"smell", "enter")
        await ui.wait_for_text("no sense 'smell'")
        await ui.press("ctrl+u", *"clock", "enter", "enter")
        await ui.wait_until(lambda: ui.run.settings["without"] == "clock")
        guide = dict(ui.app.home_screen.build_guide())["The brain"]
        assert all(text in guide for text in ("1 hidden unit.", "memory", "away: clock"))


async def test_unknown_masked_observation_is_rejected_but_dropped_on_world_change():
    last_contact = Walker().spaces.observation_names[-1]
    async with launch_app(Run(Walker(), without=["clock", last_contact])) as ui:
        await ui.press("u", "right", "enter")
        await ui.wait_for_text(f"no sense '{last_contact}'")
        assert ui.run.world == Walker()
        await ui.press("escape")
        ui.app.session.restart(Walker(body="wedge"))
        assert ui.run.settings["without"] == "clock"
        ui.app.session.restart(Flappy())
        assert ui.run.settings["without"] == "none"


async def test_transfer_accepts_new_terrain_and_rejects_incompatible_body():
    run = create_evolved_run(Walker(), 20)
    async with launch_app(run) as ui:
        await ui.press("u", "down", "right", "right")
        await ui.wait_for_text("‹ hills ›", "The champion here")
        await ui.press("k")
        await ui.wait_until(lambda: ui.run.world == Walker(terrain="hills"))
        assert (ui.run.champion.baseline.weights == run.champion.weights).all()
        await ui.press("u", "b", "down", "down")
        await ui.wait_for_text("worm · long and low")
        await ui.press("enter", "k")
        await ui.wait_for_text("does not fit")
        await ui.press("enter")
        await ui.wait_until(lambda: ui.run.world == Walker(terrain="hills", body="worm"))


async def test_transfer_keeps_evolved_body_on_new_terrain():
    run = create_body_evolution_run()
    async with launch_app(run) as ui:
        await ui.press("u", "down", "right")
        await ui.wait_for_text("Evolve body", "The champion here")
        await ui.press("k")
        await ui.wait_until(lambda: ui.run is not run)
        assert ui.run.world.settings["terrain"] != "flat"
        assert ui.run.champion.world.body == run.champion.world.body
        assert ui.run.settings["evolve_body"]


async def test_evolve_body_is_disabled_for_unsupported_strategy_or_world():
    async with launch_app(Run(Walker(), evolve_body=True)) as ui:
        session = ui.app.session
        assert session.create_run(strategy="es").settings["evolve_body"]
        for strategy in ("neat", "novelty", "cma"):
            assert not session.create_run(strategy=strategy).settings["evolve_body"]
        session.restart(Flappy())
        await ui.press("u")
        await ui.wait_for_text("Settings", "Brain")
        assert "Evolve body" not in ui.text
