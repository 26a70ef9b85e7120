"""The Textual application: themes, the command palette, file writes, and startup and exit."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.dom import DOMNode
from textual.events import Event, Key, Resize
from textual.geometry import Size
from textual.notifications import Notification, Notify
from textual.screen import Screen

from tui_evo.errors import UserError, describe_error, escape_unprintable
from tui_evo.parallel.shutdown import EXIT_INTERRUPTED
from tui_evo.parallel.tasks import run_in_background
from tui_evo.ui import preferences
from tui_evo.ui.bindings import create_binding, is_binding_enabled, normalize_caps_lock
from tui_evo.ui.dialogs import ConfirmDialog
from tui_evo.ui.dialogs.paths import abbreviate_path
from tui_evo.ui.preferences import GLYPHS
from tui_evo.ui.screens.base import AnimatedScreen, AppServices, BaseScreen, get_layout_size
from tui_evo.ui.session import Session
from tui_evo.ui.terminal import internals
from tui_evo.ui.terminal.driver import TerminalDriver
from tui_evo.ui.terminal.input import InputQueue
from tui_evo.ui.terminal.terminal import Terminal, unset_size_variables
from tui_evo.ui.themes import THEMES
lazy from tui_evo.storage.monitoring import RunFollower
lazy from tui_evo.ui.dialogs import HelpDialog
lazy from tui_evo.ui.screens.watch import WatchScreen

_FILE_WRITE_GROUP = "writing"  # the Textual worker group that quitting waits for
_MIN_TOAST_SECONDS = 0.01


class SafeNotification(Notification):
    """A notification whose remaining time is always positive.

    Textual's can expire while its toast is being created. The toast's timer then gets a negative
    interval and busy-loops forever.
    """

    @property
    def time_left(self) -> float:
        return max(super().time_left, _MIN_TOAST_SECONDS)

    @property
    def has_expired(self) -> bool:
        return self.time_left <= _MIN_TOAST_SECONDS


class LabApp(App[None]):
    """The application, which provides `AppServices` to its screens.

    Attributes:
        request_exit: Called with the exit code to quit. The launcher replaces it.
        after_first_frame: An optional coroutine function to run once the first frame is shown.
    """

    TITLE = "tui-evo"
    CSS_PATH = "app.tcss"
    BINDINGS = [
        create_binding(
            "ctrl+t", "toggle_theme", "Theme", "Switch between the dark and the light theme"
        ),
        create_binding(
            "ctrl+g", "next_glyphs", "Glyphs", "Draw with braille, blocks or plain ASCII"
        ),
        create_binding("ctrl+p", "command_palette", "Palette", "Search all commands"),
        Binding(
            "ctrl+z",
            "suspend_process",
            "Suspend",
            False,
            priority=True,
            tooltip="Suspend to the shell; fg comes back",
        ),
        Binding("ctrl+q", "quit", show=False, priority=True),
        Binding("ctrl+c", f"quit({EXIT_INTERRUPTED})", show=False, priority=True),
    ]

    def __init__(
        self, home_screen: AnimatedScreen[None], session: Session | None, glyphs: str | None
    ) -> None:
        """Create the app with the saved theme.

        Args:
            home_screen: The first screen.
            session: The runs to evolve, or None if the app only watches a run or shows a race.
            glyphs: The glyph set to use and save, or None to use the saved one.
        """
        unset_size_variables()
        super().__init__(driver_class=TerminalDriver)
        self.terminal = Terminal(self, self.set_suspended)
        self.input_queue = InputQueue(self._dispatch_input)
        self.home_screen, self.session = home_screen, session
        self.request_exit: Callable[[int], None] = lambda exit_code: self.exit(
            return_code=exit_code
        )
        self.after_first_frame: Callable[[], Awaitable[None]] | None = None
        self.startup_error: UserError | None = None  # raised by the launcher after the app exits
        self.animation_level = "none"
        self._is_quitting = False
        for theme in THEMES:
            self.register_theme(theme)
        saved = preferences.load_preferences()
        self.set_reactive(LabApp.theme, saved.theme)  # assigning would parse all styles twice
        self.stylesheet.set_variables(self.get_css_variables())
        self._glyphs = glyphs or saved.resolve_glyphs()
        self.terminal.set_glyphs(self._glyphs)
        if glyphs:
            preferences.save_preferences(glyphs=glyphs)

    def get_default_screen(self) -> AnimatedScreen[None]:
        return self.home_screen

    @property
    def window_size(self) -> Size:
        """The terminal's actual size."""
        return self.terminal.window_size or super().size

    @property
    def size(self) -> Size:
        """The size that screens are laid out at, which may exceed a small window."""
        return get_layout_size(self.window_size)

    @property
    def is_connection_busy(self) -> bool:
        """Whether a frame sent now would queue behind earlier output."""
        return self.terminal.is_connection_busy

    def get_time(self) -> float:
        """Return monotonic seconds, excluding the time for which the process was suspended."""
        return self.terminal.get_time()

    async def on_event(self, event: Event) -> None:
        """Apply the minimum size to resize events, and queue input events."""
        if isinstance(event, Resize):
            self.terminal.resize(event.size)
            event.size = event.virtual_size = event.container_size = self.size
            if self.screen_stack and isinstance(self.screen, BaseScreen):
                self.screen.call_later(self.screen.update_size_warning)
        if not self.input_queue.try_enqueue(event):
            await super().on_event(event)

    async def _dispatch_input(self, event: Event) -> None:
        if isinstance(event, Key):
            event = normalize_caps_lock(event, self.screen)
        await super().on_event(event)

    def on_mount(self) -> None:
        self.terminal.install_job_control_handlers()
        self.run_worker(self.input_queue.dispatch_events(), group="keys")

    def on_ready(self) -> None:
        if self.session:  # after the first frame, which must not wait for the compiler
            self.session.worker.start()
        if self.after_first_frame:
            self.run_worker(self.after_first_frame())

    async def replace_home(
        self, home_screen: AnimatedScreen[None], session: Session | None
    ) -> None:
        """Close any dialogs, make `home_screen` the base screen, and start `session`'s worker."""
        while self.screen is not self.home_screen:
            await self.pop_screen()
        self.home_screen, self.session = home_screen, session
        await self.push_screen(home_screen)
        if session:
            session.worker.start()

    def on_notify(self, event: Notify) -> None:
        event.notification = SafeNotification(**vars(event.notification))

    def set_suspended(self, is_suspended: bool) -> None:
        """Suspend evolution and save the open runs, or resume evolution."""
        if self.session:
            self.session.worker.set_suspended(is_suspended)
            if is_suspended:  # a suspended job is often killed or sent SIGHUP
                self.session.autosave.flush()

    def exit_from_thread(self) -> None:
        """Stop evolution and exit. Safe to call from any thread."""
        if self.session:
            self.session.worker.close()
        internals.exit_from_thread(self)

    async def run_action(
        self, action: Any, default_namespace: DOMNode | None = None, namespaces: Any = None
    ) -> bool:
        """Run `action`, show any `UserError`, and request a frame so that its effect shows."""
        try:
            is_handled = await super().run_action(action, default_namespace, namespaces)
        except UserError as error:
            self.notify_error(error)
            is_handled = True
        if is_handled and self.screen_stack and isinstance(self.screen, AnimatedScreen):
            self.screen.request_frame()
        return is_handled

    def write_file(self, path: Path, write: Callable[[Path], Sequence[str] | None]) -> None:
        """Call `write(path)` in a thread, and show its error or the notices that it returns.

        The write continues if the screen closes, and quitting waits for it.
        """

        async def write_and_notify() -> None:
            try:
                notices = await run_in_background(lambda: write(path))
            except Exception as error:
                self.notify_error(describe_error(error))
            else:
                if notices:
                    self.notify("\n".join(notices), severity="warning", markup=False, timeout=15)
                self.notify(f"Saved {escape_unprintable(abbreviate_path(path, 60))}", markup=False)

        self.run_worker(write_and_notify(), name=path.name, group=_FILE_WRITE_GROUP)

    def notify_error(self, error: object) -> None:
        """Show `error` as plain text in an error toast."""
        self.notify(str(error), severity="error", markup=False, timeout=8)

    def show_help(self, screen: AnimatedScreen[Any]) -> None:
        """Open a dialog with the guide of `screen` and its enabled key bindings."""
        self.push_screen(HelpDialog(screen.build_guide(), self.get_enabled_bindings(screen)))

    def open_watch_screen(self, follower: RunFollower) -> None:
        """Show the run that `follower` reads, which another process is evolving."""
        self.push_screen(WatchScreen(follower))

    def get_enabled_bindings(self, screen: Screen[Any]) -> list[Binding]:
        """Return the enabled bindings of `screen` and the app that have help text."""
        return [
            binding
            for owner in (screen, self)
            for binding in owner.BINDINGS
            if isinstance(binding, Binding)
            and binding.tooltip
            and is_binding_enabled(owner, binding)
        ]

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Yield a palette command for each enabled binding and each glyph set."""
        for binding in self.get_enabled_bindings(screen):
            if binding.action != "command_palette":
                owner = self if binding in self.BINDINGS else screen
                # The palette searches only titles, so the title includes the tooltip.
                title = (
                    f"{binding.description} ({self.get_key_display(binding)}): {binding.tooltip}"
                )
                yield SystemCommand(title, "", partial(self.run_action, binding.action, owner))
        for glyphs, description in GLYPHS.choices.items():
            yield SystemCommand(
                f"Glyphs: {glyphs}, {description}", "", partial(self.set_glyphs, glyphs)
            )

    def get_key_display(self, binding: Binding) -> str:
        """Return the display text of only the first of `binding`'s keys."""
        return super().get_key_display(
            binding.with_key(binding.key.split(",")[0], binding.key_display)
        )

    def action_suspend_process(self) -> None:
        self.terminal.suspend()

    def action_toggle_theme(self) -> None:
        self.theme = "light" if self.current_theme.dark else "dark"
        preferences.save_preferences(theme=self.theme)

    def action_next_glyphs(self) -> None:
        self.set_glyphs(GLYPHS.step_value(self._glyphs, 1))

    def set_glyphs(self, glyphs: str) -> None:
        """Draw with the glyph set named `glyphs`, and save that preference."""
        self._glyphs = glyphs
        self.terminal.set_glyphs(glyphs)
        preferences.save_preferences(glyphs=glyphs)

    async def action_quit(self, exit_code: int = 0) -> None:
        """Save and quit. A second request quits without waiting."""
        if self._is_quitting:
            self.request_exit(exit_code)
        else:
            self.run_worker(self._save_and_quit(exit_code))

    async def _save_and_quit(self, exit_code: int) -> None:
        """Finish file writes, save the open runs and exit. Ask for confirmation if saving fails."""
        self._is_quitting = True
        if exit_code != EXIT_INTERRUPTED:
            self.terminal.extend_exit_timeout()
            for write_worker in [
                worker for worker in self.workers if worker.group == _FILE_WRITE_GROUP
            ]:
                file_name = escape_unprintable(write_worker.name)
                self.notify(f"Finishing {file_name}; q quits now", markup=False)
                await write_worker.wait()
        if self.session:
            self.session.worker.set_suspended(True)
            failure = await run_in_background(self.session.autosave.flush)
            question = f"The run cannot be saved ({failure}). Quit and lose it?"
            if failure and not await self.push_screen_wait(ConfirmDialog(question, "Quit")):
                self._is_quitting = False
                self.session.worker.set_suspended(False)
                return
        self.request_exit(exit_code)


_: type[AppServices] = LabApp  # makes mypy check that LabApp implements the protocol
