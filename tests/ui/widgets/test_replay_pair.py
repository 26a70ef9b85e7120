"""The main screen's two replays."""

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Run, Walker
from tui_evo.ui.widgets.replay_pair import ReplayPair
from tui_evo.ui.widgets.replay_view import ReplayView


async def test_new_champion_is_deferred_until_requested():
    async with launch_app(create_evolved_run(Walker(), 1), clock=lambda: 0.0) as ui:
        await ui.wait_for_text("Best so far · generation 1 ")
        await ui.press("space")
        await ui.wait_for_text("new one waiting")
        await ui.press("space", "c")
        await ui.wait_for_text(f"Best so far · generation {ui.run.champion.generation:,} ")


async def test_minus_zooms_out_and_leaving_full_screen_restores_control_focus():
    async with launch_app(create_evolved_run(Walker(), 3), clock=lambda: 0.0) as ui:
        await ui.wait_for_text("0.0 s", "▲ record", "━ best so far")
        assert "─ best " not in ui.text.replace(
            "─ best so", ""
        )  # with elitism, the two curves coincide
        await ui.press("down", "minus", "z", "7")
        await ui.wait_until(lambda: "Controls" not in ui.text and "First champion" not in ui.text)
        assert ui.app.screen.query("ReplayView").last().magnification < 1
        await ui.press("z")
        await ui.wait_for_text("Chance that a gene changes", "from next breeding", "‹ 0.10 ›")


async def test_champion_view_shows_score_bar_fills_pair_and_clamps_zoom(champion):
    async with launch_app(Run(Walker(), ancestor=champion)) as ui:
        await ui.press("n")
        await ui.wait_for_text("━●")
        pair = ui.app.screen.query_one(ReplayPair)
        champion_view = pair.query(ReplayView).last()
        pair.shows_champion_only = True
        await ui.wait_until(lambda: champion_view.size == pair.size)
        for _ in range(9):
            pair.zoom(1)
        assert champion_view.magnification == 3
