"""Drives the real app, with its real worker, through Textual's pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

import plotext  # noqa: F401  (so that a chart is in the first frame that has scores)
from textual.events import Key

from tui_evo import Run, Walker
from tui_evo.storage.autosave import Autosave
from tui_evo.ui.app import LabApp
from tui_evo.ui.screens.main import MainScreen
from tui_evo.ui.session import Session


class AppDriver:
    """Sends input to a headless app, and reads its screen as text."""

    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def run(self):
        return self.app.session.run

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def wait_for_frame(self):
        """Return the screen's text once all changes so far are drawn."""
        for _ in range(2):  # one refresh for the layout, and one for what depends on it
            self.app.screen.request_frame()
            await self.app.screen.wait_for_refresh()
        return self.text

    async def press(self, *keys):
        """Send `keys` in one batch, as a slow connection does, and wait until they take effect."""
        for key in keys:
            await self.app.on_event(Key(key, None))
        dispatched = asyncio.create_task(self.app.input_queue.join())
        await self.wait_until(lambda: dispatched.done() or self.app.return_code is not None)
        dispatched.cancel()

    async def submit_text(self, text):
        """Replace the focused input's content with `text`, and press Enter."""
        await self.wait_until(lambda: hasattr(self.app.focused, "cursor_position"))
        await self.press("end", "ctrl+u", *text, "enter")

    async def wait_until(self, condition):
        """Poll until `condition()` is true. On timeout, fail with the screen's text."""
        deadline = time.monotonic() + 25
        while not condition():
            assert time.monotonic() < deadline, f"timed out on this screen:\n{self.text}"
            await asyncio.sleep(0.01)

    async def wait_for_text(self, *texts):
        """Wait until the screen contains all of `texts` at once."""
        await self.wait_until(lambda: all(text in self.text for text in texts))


@asynccontextmanager
async def launch_app(run=None, size=(120, 36), pace="max", clock=None):
    """Yield an `AppDriver` on the main screen for `run`. `clock` replaces the app's time source."""
    # `App.run` sets this task factory, but `run_test` does not.
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    session = Session(run or Run(Walker()), Autosave(), pace)
    app = LabApp(MainScreen(session), session, None)
    if clock:
        app.get_time = clock
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            yield AppDriver(app, pilot)
    finally:
        session.close()
