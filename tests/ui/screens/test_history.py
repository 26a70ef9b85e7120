"""The Timeline screen."""

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Walker


async def test_timeline_branches_run_from_earlier_champion():
    run = create_evolved_run(Walker(), 40)
    individual = run.state.history.hall_of_fame[1]
    async with launch_app(run) as ui:
        await ui.press("t", "home", "right")
        await ui.wait_for_text(
            f"Record holder of generation {individual.generation} ", f"{individual.fitness:.2f}"
        )
        await ui.press("enter")
        await ui.wait_until(lambda: ui.run is not run)
        assert (ui.run.generation, ui.run.champion.fitness) == (0, individual.fitness)
