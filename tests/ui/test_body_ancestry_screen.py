"""The ancestry screen when the body evolves."""

from PIL import Image

from tests.support.app_driver import launch_app
from tests.support.search import create_body_run
from tui_evo.render import film


async def test_screen_shows_topologies_and_exports_the_ancestry_gif(monkeypatch):
    monkeypatch.setattr(film, "FRAME_MILLISECONDS", 1500)
    run = create_body_run(8)
    async with launch_app(run) as ui:
        await ui.press("a")
        await ui.wait_for_text("Body plans", " masses · ")
        await ui.press("g")
        await ui.submit_text("line.gif")
        await ui.wait_for_text("Saved")
    with Image.open("line.gif") as gif:
        assert gif.n_frames == len(run.state.family_line()) + 2
