"""The Population screen: its grid and its archive views."""

import numpy as np

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tests.support.screen_runs import create_body_evolution_run
from tui_evo import Champion, Walker
from tui_evo.ui.widgets.archive import BodyArchiveGrid
from tui_evo.ui.widgets.population_grid import PopulationGrid


async def test_grid_samples_large_population_and_pages_to_lowest_rank():
    run = create_evolved_run(Walker(), 3, population=200)
    async with launch_app(run, size=(80, 24)) as ui:
        await ui.press("g")
        await ui.wait_for_text("64 of 200", "Rank 1 ", "page 1 of 5")
        await ui.press(*["pagedown"] * 5)
        await ui.wait_for_text("Rank 200", "page 5 of 5", "×200")
        await ui.press("z")
        await ui.wait_until(lambda: "page 5" not in ui.text and "Rank 200" in ui.text)
        await ui.press("enter")
        await ui.wait_until(lambda: ui.run is not run)
        assert ui.run.champion.fitness == run.state.population.scores.min()


async def test_grid_shows_new_generation_and_labels_nan_score():
    run = create_evolved_run(Walker(), 2)
    async with launch_app(run, size=(200, 50)) as ui:
        await ui.press("g")
        await ui.wait_for_text("generation 2 ", "64 creatures")
        run.step()
        population = run.state.population
        scores = np.where(np.arange(64) == 5, np.nan, population.scores)
        run.state = run.state._replace(
            population=population.from_scores(population.genomes, scores)
        )
        ui.app.screen.query_one(PopulationGrid).advance(6)
        await ui.wait_for_text("generation 3 ", "×64 no score", "tiles take turns")


async def test_archive_saves_selected_elite_and_toggles_to_grid():
    run = create_evolved_run(Walker(), 30, strategy="map-elites")
    async with launch_app(run) as ui:
        await ui.press("g")
        await ui.wait_for_text("of 256 niches", "turns forward")
        await ui.press("left", "s")
        await ui.submit_text("elite.json")
        await ui.wait_for_text("Saved")
        await ui.press("m")
        await ui.wait_for_text("Rank 1 ", "None fades")
    saved = Champion.load("elite.json")
    assert saved.fitness in run.state.strategy_state.scores
    assert saved.fitness < run.champion.fitness
    assert saved.baseline.fitness == run.champion.baseline.fitness


async def test_grid_lists_best_of_each_body_topology_first():
    run = create_body_evolution_run()
    topologies = set(run.state.population.species.tolist())
    async with launch_app(run) as ui:
        await ui.press("g")
        await ui.wait_for_text(f"{len(topologies)} body plans", "Rank 1 ", " links")
        members = ui.app.screen.query_one(PopulationGrid).sample.members
        assert {member.species for member in members[: len(topologies)]} == topologies
        await ui.press("right", "enter")
        await ui.wait_until(lambda: ui.run is not run)
        assert ui.run.champion.world.body == run.state.encoding.decode_body(members[1].genome)


async def test_body_archive_orders_by_link_count_and_saves_selected_body():
    run = create_evolved_run(Walker(body="random"), 3, evolve_body=True, strategy="map-elites")
    async with launch_app(run) as ui:
        await ui.press("g")
        await ui.wait_for_text("height to width", "links →", f"★ {run.champion.fitness:.2f}")
        archive_grid = ui.app.screen.query_one(BodyArchiveGrid)
        await ui.press(*["right"] * 6)
        max_link_count = len(run.state.encoding.decode_body(archive_grid.selected_genome).links)
        await ui.press(*["left"] * 6, "s")
        body = run.state.encoding.decode_body(archive_grid.selected_genome)
        assert len(body.links) < max_link_count
        await ui.submit_text("elite.json")
        await ui.wait_for_text("Saved")
    saved_body = Champion.load("elite.json").world.body
    assert saved_body.links == body.links
    assert np.array_equal(saved_body.masses, body.masses)
