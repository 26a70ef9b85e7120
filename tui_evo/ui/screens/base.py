"""Base classes of all screens: dialogs, background tasks, notifications and the frame loop."""

import asyncio
import gc
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any, ClassVar, Protocol, cast

from textual.events import ScreenResume
from textual.geometry import Size
from textual.messages import Prune
from textual.screen import ModalScreen, Screen

from tui_evo.errors import UserError
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.parallel.tasks import run_in_background
from tui_evo.render.cells import Spans
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.terminal.internals import (
    CSSPathType,
    is_app_running,
    load_styles,
    release_closed_widgets,
)
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.replay_view import LoopingReplayView
from tui_evo.worlds.base import Guide
from tui_evo.worlds.plotted import record_safely
from tui_evo.worlds.replay import Replay
lazy from tui_evo.storage.monitoring import RunFollower

MIN_WIDTH, MIN_HEIGHT = 80, 24
FRAMES_PER_SECOND = 30
_IDLE_FRAME_SECONDS = 0.25  # frame interval while nothing is animating
_MIN_FRAME_GAP_SECONDS = 0.004  # leaves the event loop time for input and output
_GC_DELAY_SECONDS = 0.05  # lets the screen below be painted first
_FULL_RATE_SECONDS = 0.5  # duration of the full frame rate after `request_frame`


def get_layout_size(window_size: Size) -> Size:
    """Return `window_size`, raised to the minimum size. A smaller window crops the layout."""
    return Size(max(window_size.width, MIN_WIDTH), max(window_size.height, MIN_HEIGHT))


class AppServices(Protocol):
    """The part of the app that screens use. It avoids an import cycle with the app's module."""

    @property
    def home_screen(self) -> AnimatedScreen[None]:
        """The app's base screen, which cannot be dismissed."""

    @property
    def window_size(self) -> Size:
        """The terminal's actual size, which may be below the layout size."""

    @property
    def is_connection_busy(self) -> bool:
        """Whether the terminal is lagging, so that frames should be skipped."""

    def get_time(self) -> float:
        """Return the animation clock, in seconds."""

    def notify_error(self, error: object) -> None:
        """Show `error` in a toast."""

    def write_file(self, path: Path, write: Callable[[Path], Sequence[str] | None]) -> None:
        """Call `write(path)` in a thread, and show the warnings that it returns."""

    def show_help(self, screen: AnimatedScreen[Any]) -> None:
        """Open the help dialog for `screen`."""

    def open_watch_screen(self, follower: RunFollower) -> None:
        """Open a read-only screen for the run that `follower` reads."""


class BaseScreen[T](Screen[T]):
    """A screen or dialog that closes with a result of type `T`."""

    CSS_PATH: ClassVar[CSSPathType | None] = Path(__file__).parent.parent / "screens.tcss"
    ALLOW_SELECT = False
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall"), (40, "-taller")]

    @property
    def services(self) -> AppServices:
        """The app."""
        return cast(AppServices, self.app)

    def on_compose(self) -> None:
        """Set the size class now, so that Textual styles the screen once instead of three times."""
        if self is not self.services.home_screen:  # The first frame must not wait for screens.tcss.
            load_styles(self)
        height = self.app.size.height
        self.add_class(
            [name for min_height, name in self.VERTICAL_BREAKPOINTS if min_height <= height][-1]
        )

    def on_screen_resume(self, event: ScreenResume) -> None:
        event.refresh_styles &= self.stack_updates > 0
        self.update_size_warning()

    async def on_prune(self, event: Prune) -> None:
        """Cancel the workers, which Textual would keep running while it removes the widgets."""
        for node in self.walk_children(with_self=True):
            self.workers.cancel_node(node)

    def on_unmount(self) -> None:
        release_closed_widgets()
        # A closed screen leaves megabytes of reference cycles, and full collections are rare.
        asyncio.get_running_loop().call_later(_GC_DELAY_SECONDS, gc.collect)

    def update_size_warning(self) -> None:
        """Cover the screen with a warning if the window is too small, or else hide the warning."""
        width, height = window_size = self.services.window_size
        overflow = get_layout_size(window_size) - window_size
        warning = self.query_one_optional("#too-small", PlainText)
        if not any(overflow):
            if warning:
                warning.show("")
            return
        if not warning:
            self.mount(warning := PlainText("", id="too-small"))
        warning.styles.padding = 0, overflow.width, overflow.height, 0
        requirement = f"tui-evo needs {MIN_WIDTH}×{MIN_HEIGHT}."
        warning.show(f"This window is {width}×{height};\n{requirement}\nEvolution goes on.")

    def close(self, result: T) -> None:
        """Dismiss the screen with `result`, unless it is already closed or covered."""
        if self.is_active:
            self.dismiss(result)

    async def show_dialog[A](self, dialog: Dialog[A]) -> A | None:
        """Show `dialog` and return its result, or return None if this screen is not active.

        This replaces `push_screen_wait`, which exits the app if it is canceled in one of the app's
        pending callbacks.
        """
        if not self.is_active:
            return None
        results = asyncio.Queue[A | None]()
        self.app.push_screen(dialog, results.put_nowait)
        return await results.get()

    async def action_dismiss(self, result: Any = None) -> None:
        """Close with `result`. A repeated key press does not close the screen below."""
        self.close(result)

    def request_frame(self) -> None:
        """Request a redraw after a state change. Only animated screens need to act on it."""

    @contextmanager
    def report_user_errors(self) -> Iterator[None]:
        """Catch a `UserError` raised in the block, and show it in a toast.

        An action does not need this: the app reports the `UserError` that it raises.
        """
        try:
            yield
        except UserError as error:
            self.services.notify_error(error)

    def notify_info(self, message: str) -> None:
        """Show `message` in a toast, as plain text."""
        self.notify(message, markup=False)

    def notify_import_notes(self, notes: Sequence[str]) -> None:
        """Show a body importer's `notes`, if any, in one toast."""
        if notes:
            self.notify("\n".join(notes), title="Imported", markup=False, timeout=15)

    def start_task(self, task: Awaitable[Any], group: str | None = None) -> None:
        """Run `task` in a worker, canceling any other task in `group`.

        When `task` ends, its `UserError`, if any, is shown and a frame is requested.
        """

        async def run_task() -> None:
            with self.report_user_errors():
                await task
            self.request_frame()

        self.run_worker(run_task(), group=group or "default", exclusive=group is not None)

    def start_computation(
        self, compute: Callable[[], Any], on_result: Callable[[Any], None], group: str
    ) -> None:
        """Call `compute` in a thread, and then `on_result` with its result on the event loop.

        The result is discarded if a newer task starts in `group`.
        """

        async def compute_and_apply() -> None:
            on_result(await run_in_background(compute))

        self.start_task(compute_and_apply(), group)


class Dialog[T](BaseScreen[T], ModalScreen[T]):
    """A modal dialog over another screen."""


class AnimatedScreen[T](BaseScreen[T]):
    """A full-window screen with a frame loop, which calls `update_frame`.

    `GUIDE` holds the (heading, text) sections of its help.
    """

    HELP_BINDING = create_binding(
        "question_mark", "help", "Help", "Explain this screen", footer=True
    )
    BACK_BINDING = create_binding("escape", "dismiss", "Back", "Go back", footer=True)
    GUIDE: ClassVar[Guide] = []

    def build_guide(self) -> Guide:
        """Return the help sections. Override this if they depend on the screen's state."""
        return self.GUIDE

    def start_replay(
        self,
        replay_view: LoopingReplayView,
        record: Callable[[], Replay],
        title: Spans,
        spaces: SpaceSpec | None = None,
    ) -> None:
        """Call `record` in a thread, and loop its replay in `replay_view` under `title`.

        `spaces` is passed to `record_safely`.
        """
        self.start_computation(
            lambda: record_safely(record, spaces),
            lambda replay: replay_view.play(replay, title),
            f"play {id(replay_view)}",
        )

    def update_frame(self, seconds: float) -> bool:
        """Advance the screen by `seconds`, and return whether anything is animating."""
        return False

    def on_mount(self) -> None:
        self._last_frame_time = self._last_request_time = self.services.get_time()
        self._full_rate_event = asyncio.Event()
        self._full_rate_event.set()
        self.run_worker(self._run_frame_loop(), group="frames")

    async def _run_frame_loop(self) -> None:
        """Run frames until canceled. Textual's timer would skip two frames after a late one."""
        deadline = monotonic()
        while True:
            deadline = max(deadline + 1 / FRAMES_PER_SECOND, monotonic() + _MIN_FRAME_GAP_SECONDS)
            await asyncio.sleep(deadline - monotonic())
            if not self._full_rate_event.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._full_rate_event.wait(), _IDLE_FRAME_SECONDS)
                deadline = monotonic()
            if is_app_running(self.app):  # On exit, screens are closed one at a time.
                self._run_frame()

    def on_screen_resume(self, event: ScreenResume) -> None:
        self._last_frame_time = self.services.get_time()
        self.request_frame()

    def request_frame(self) -> None:
        """Run a frame now, and use the full frame rate for the next `_FULL_RATE_SECONDS`."""
        if self.is_mounted:
            self._last_request_time = self.services.get_time()
            if self.is_active and self.services.is_connection_busy:
                self.update_frame(0)  # Show the key's effect without advancing the animation.
            self._run_frame()

    def _run_frame(self) -> None:
        now = self.services.get_time()
        if self.services.is_connection_busy:
            return
        is_animating = self.is_active and self.update_frame(now - self._last_frame_time)
        self._last_frame_time = now
        if is_animating or now - self._last_request_time < _FULL_RATE_SECONDS:
            self._full_rate_event.set()
        else:
            self._full_rate_event.clear()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Disable `BACK_BINDING` on the home screen."""
        return action != "dismiss" or self is not self.services.home_screen

    def action_help(self) -> None:
        """Open the help dialog."""
        self.services.show_help(self)
