"""The screen that explains the next generation."""

import numpy as np

from tests.support.app_driver import launch_app
from tests.support.lineage import preview_next_generation
from tests.support.runs import create_evolved_run
from tests.support.search import get_first_figure
from tui_evo import Walker
from tui_evo.analysis.explanations.figures import Role
from tui_evo.ui.screens.breeding import BreedingScreen
from tui_evo.ui.session import ReadOnlySession


async def test_keys_change_settings_and_the_previewed_child_joins_the_population():
    run = create_evolved_run(Walker(), 3)
    async with launch_app(run, size=(80, 24)) as ui:
        await ui.press("d")
        await ui.wait_for_text("[Elites]", "child 3 of 64")
        await ui.press("right", "down", "right_square_bracket")
        await ui.wait_for_text("child 4 of 64", "A tournament draws 4")
        await ui.press("right", "right", "right", "plus")
        await ui.wait_for_text("15% chance", "* mutated")
        shown = get_first_figure(preview_next_generation(run), 3, "Mutation").rows[-1]
        await ui.wait_for_text(f"this time {(shown.roles == Role.MUTATED).sum()}")
        await ui.press("n")
        await ui.wait_for_text("That child now ranks", "generation 5")
    assert np.array_equal(run.state.population.genomes[3], shown.genes)


async def test_read_only_run_is_followed_without_editing_keys():
    watched = create_evolved_run(Walker(), 3)
    async with launch_app() as ui:
        await ui.app.push_screen(BreedingScreen(ReadOnlySession(watched)))
        await ui.wait_for_text("[Elites]", "generation 4")
        assert "Evolve" not in ui.text
        watched.step()
        await ui.wait_for_text("That child now ranks")


async def test_evolution_pauses_while_the_screen_is_open():
    async with launch_app(create_evolved_run(Walker(), 1), pace="watch") as ui:
        worker = ui.app.session.worker
        await ui.press("space", "d")
        await ui.wait_for_text("[Elites]")
        assert not worker.get_status().running
        await ui.press("escape")
        await ui.wait_until(lambda: worker.get_status().running)
