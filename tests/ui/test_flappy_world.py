"""Flappy Bird in the app."""

import pytest

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Champion, Flappy, Run, Walker
from tui_evo.storage.champion_files import get_examples_directory


@pytest.fixture
def solved_champion():
    return Champion.load(get_examples_directory() / "flappy-arcade.json")


async def test_switching_worlds_keeps_both_runs():
    async with launch_app(create_evolved_run(Walker(), 3)) as driver:
        await driver.press("w", "down", "enter", "n")
        await driver.wait_for_text("flappy", "Generation 1 ", "First flock", "flailing")
        await driver.press("w", "up", "enter")
        await driver.wait_for_text("walker", "Generation 3 ")
        await driver.press("w", "w", "enter")
        await driver.wait_for_text("flappy", "Generation 1 ")


async def test_large_population_is_labeled_as_sample():
    async with launch_app(
        create_evolved_run(Flappy(), 1, population=500), clock=lambda: 0.0
    ) as driver:
        await driver.wait_for_text("Sample: 64 of 500", "64 alive")


async def test_solved_champion_is_shown_alone_and_offered_harder_world(solved_champion):
    async with launch_app(Run(solved_champion.world, ancestor=solved_champion)) as driver:
        await driver.wait_for_text(
            " pipe", "Best so far · generation", "All standard courses finished"
        )
        assert "alive" not in driver.text
        await driver.press("i")
        await driver.wait_for_text("Endless play")
        await driver.press("escape", "k")
        await driver.wait_until(lambda: driver.run.world == Flappy(gap=110))
        assert (driver.run.champion.weights == solved_champion.weights).all()


async def test_play_screen_shows_countdown_then_both_scores(solved_champion):
    now = [0.0]
    async with launch_app(
        Run(solved_champion.world, ancestor=solved_champion), clock=lambda: now[0]
    ) as driver:
        await driver.press("f", "s")
        await driver.wait_for_text("Ready in 3", "half speed", "Play against")
        now[0] = 20
        await driver.wait_for_text("The champion wins", "you 0, the champion 25")
