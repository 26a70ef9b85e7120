"""The app's keys that export a champion or a chart."""

from pathlib import Path
from xml.etree import ElementTree

from PIL import Image

from tests.support.app_driver import launch_app
from tests.support.runs import create_evolved_run
from tui_evo import Walker


def read_svg_text(svg):
    return " ".join(ElementTree.parse(svg).getroot().itertext())


async def test_chart_key_saves_svg_of_run():
    async with launch_app(create_evolved_run(Walker(), 2)) as ui:
        await ui.press("j")
        await ui.submit_text("mine")
        await ui.wait_for_text("Saved")
    assert "2 generations" in read_svg_text("mine.svg")


async def test_export_key_writes_gif_and_c():
    async with launch_app(create_evolved_run(Walker(), 3)) as ui:
        await ui.press("m")
        await ui.submit_text("film")
        await ui.wait_for_text("Saved")
        await ui.press("m")
        await ui.submit_text("brain.c")
        await ui.wait_for_text("/brain.c")
    assert "policy_step" in Path("brain.c").read_text()
    with Image.open("film.gif") as gif:
        assert gif.n_frames == 200
