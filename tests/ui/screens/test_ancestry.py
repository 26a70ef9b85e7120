from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Champion, Walker


async def test_screen_replays_and_saves_selected_ancestor():
    run = create_evolved_run(Walker(), 20)
    ancestor = run.state.family_line()[1]
    async with launch_app(run) as ui:
        await ui.press("a")
        await ui.wait_for_text("Families", "Genetic diversity", "Champion of generation")
        await ui.press("home", "right")
        await ui.wait_for_text(f"Ancestor of generation {ancestor.generation} ")
        await ui.press("s")
        await ui.submit_text("ancestor.json")
        await ui.wait_for_text("Saved")
    assert Champion.load("ancestor.json").fitness == ancestor.fitness
