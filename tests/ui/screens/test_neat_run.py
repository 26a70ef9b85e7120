"""A NEAT run on the Brain, Timeline, Population and Breeding screens."""

from tests.support.app_driver import launch_app
from tests.support.screen_runs import create_neat_run, get_neat_state
from tui_evo.ui.widgets.network import build_record_graph


async def test_screens_show_neat_topology_and_species():
    run = create_neat_run(1)
    async with launch_app(run, size=(80, 24)) as ui:
        await ui.press("b")
        await ui.wait_for_text("0 hidden units, 2 links")
        run.state = get_neat_state()
        size_label = build_record_graph(run.state, run.champion.weights, None).describe_size()
        await ui.press("c")
        await ui.wait_for_text(size_label)
        await ui.press("escape", "t")
        await ui.wait_for_text("Timeline", size_label)
        await ui.press("home")
        await ui.wait_for_text("0 hidden units, 2 links")
        await ui.press("escape", "g")
        await ui.wait_for_text("Species · share by generation", "alive", "Rank 1 ")
        await ui.press("escape", "d")
        await ui.wait_for_text("[Species]", "members", "children")
