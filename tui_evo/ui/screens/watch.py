"""The read-only dashboard of a run that another process is evolving."""

import asyncio

from textual.app import ComposeResult

from tui_evo.parallel.tasks import run_in_background
from tui_evo.storage.monitoring import RunFollower, SavedRunReader, is_same_run
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.screens.dashboard import QUIT_BINDING, REPLAY_BINDINGS, SAVE_BINDING, Dashboard
from tui_evo.ui.screens.registry import SCREENS
from tui_evo.ui.session import ReadOnlySession
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.worker import RunStatus

_POLL_SECONDS = 0.5
_SCREEN_BINDINGS = [entry.binding for entry in SCREENS.values() if entry.is_read_only]


class WatchScreen(Dashboard):
    """Polls `follower` for the run's saved state, and offers the read-only screens."""

    BINDINGS = [
        SAVE_BINDING,
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
        QUIT_BINDING,
        *_SCREEN_BINDINGS,
        *REPLAY_BINDINGS,
    ]

    def __init__(self, follower: RunFollower) -> None:
        super().__init__(_SCREEN_BINDINGS)
        # Polled while another screen covers this one.
        self._run_reader: SavedRunReader | None = None
        self._follower, self._displayed_state = follower, follower.state

    def compose(self) -> ComposeResult:
        yield from (*self.compose_panels(), Footer(REPLAY_BINDINGS))

    def on_mount(self) -> None:
        self.start_task(self._poll_run())

    async def _poll_run(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await run_in_background(self._follower.poll_file)
            if self.is_active:
                self._run_reader = None
            elif self._run_reader:
                await run_in_background(self._run_reader.poll_file)

    def action_open_screen(self, name: str) -> None:
        """Load the complete saved run in a thread, and open the screen `name` on it."""
        self.start_task(self._open_screen(name), "open_screen")

    async def _open_screen(self, name: str) -> None:
        reader = await run_in_background(lambda: SavedRunReader(self._follower.directory))
        if self.is_active:
            self.app.push_screen(SCREENS[name].get_screen_class()(ReadOnlySession(reader)))
            self._run_reader = reader

    def get_status(self) -> RunStatus:
        follower = self._follower
        return RunStatus(follower.state, follower.is_running, False, ended=not follower.is_running)

    def build_notice(self, status: RunStatus) -> str:
        follower = self._follower
        if status.running:
            owner = follower.lock_owner or "another process"
            return f"Watching {owner}, read-only. {self._replays.remark}"
        if follower.is_deleted:
            return "This run has been deleted; s still saves its champion."
        command = follower.directory.format_resume_command()
        return f"No process is evolving this run. To continue: {command}"

    def update_frame(self, seconds: float) -> bool:
        status, previous_state = self.get_status(), self._displayed_state
        if status.state is not previous_state and not is_same_run(previous_state, status.state):
            self.clear_run()
        self._displayed_state = status.state
        return self.show_status(status, seconds, self._follower.directory.name)
