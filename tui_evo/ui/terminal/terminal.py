"""The app's output path and job control."""

import asyncio
import os
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol, cast

from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS
from rich.segment import Segment
from textual.app import App
from textual.geometry import Region, Size
from textual.screen import Screen
from textual.widget import Widget

from tui_evo.ui.terminal import internals
from tui_evo.ui.terminal.driver import TerminalDriver
from tui_evo.ui.terminal.screen_buffer import ScreenBuffer

_MAX_QUEUED_WRITES = 8  # beyond this, changes accumulate in the screen buffer
_COALESCE_SECONDS = 0.004  # lets Textual add its own widgets to the same frame


class Terminal:
    """Sends the terminal only changed cells, no faster than it accepts them, and handles Ctrl+Z."""

    def __init__(self, app: App[Any], set_suspended: Callable[[bool], None]) -> None:
        """Take over the output of `app`.

        `set_suspended` is called with True before the process stops, and False after it continues.
        """
        self._app, self._set_suspended = app, set_suspended
        self.window_size: Size | None = None  # None until the first resize event
        # The themes fit the 256-color palette, whose codes are half as long as true color's.
        color_system = None if app.no_color else COLOR_SYSTEMS.get(app.console.color_system or "")
        self._buffer = ScreenBuffer(color_system and min(color_system, ColorSystem.EIGHT_BIT))
        self._suspended_seconds = 0.0
        self._flush_timer: asyncio.Handle | None = None
        internals.drop_monochrome_filter(app)
        internals.redirect_display(app, self._paint)

    @property
    def _driver(self) -> TerminalDriver | None:
        """The app's driver, or None if the app is headless."""
        driver = internals.get_driver(self._app)
        return driver if isinstance(driver, TerminalDriver) else None

    def get_time(self) -> float:
        """Return monotonic seconds, excluding the time for which the process was suspended."""
        return monotonic() - self._suspended_seconds

    @property
    def is_connection_busy(self) -> bool:
        """Whether a frame sent now would queue behind earlier output."""
        driver = self._driver
        return driver is not None and (
            internals.count_queued_writes(driver) > 0 or driver.flow_controller.is_congested
        )

    def set_glyphs(self, glyphs: str) -> None:
        """Redraw the screen with the glyph set named `glyphs`."""
        self._buffer.glyphs = glyphs
        if self._app.screen_stack:
            self._app.screen.refresh(layout=True)

    def resize(self, size: Size) -> None:
        """Record the window's new `size`, and make the next frame a full repaint."""
        self.window_size = size
        self._buffer.invalidate()

    def install_job_control_handlers(self) -> None:
        """Handle SIGTSTP and SIGCONT on the running event loop."""
        if self._driver:
            call_soon = asyncio.get_running_loop().call_soon_threadsafe
            signal.signal(signal.SIGTSTP, lambda *_: call_soon(self.suspend))
            signal.signal(signal.SIGCONT, lambda *_: call_soon(self._handle_sigcont))

    def suspend(self) -> None:
        """Stop the process as a shell job, and repaint once it is in the foreground again."""
        if self._driver:
            start_time = monotonic()
            self._set_suspended(True)
            self._driver.stop_job()
            self._suspended_seconds += monotonic() - start_time
            self._set_suspended(False)
            self._buffer.invalidate()
            self._flush()

    def _handle_sigcont(self) -> None:
        self._set_suspended(False)
        if self._driver and self._driver.restore_raw_mode():
            self._buffer.invalidate()
            self._flush()

    def extend_exit_timeout(self) -> None:
        """Wait longer for acknowledgments on exit, since a key press shows a live connection."""
        if self._driver:
            self._driver.uses_long_timeout = True

    def wait_for_restore(self) -> None:
        """Sleep until the driver's deadline for restoring the terminal.

        Call this before ending the process from another thread, since replies may be in flight.
        """
        if self._driver:
            time.sleep(max(self._driver.restore_deadline - monotonic(), 0))

    def write_rows_directly(self, widget: Widget, rows: Mapping[int, list[Segment]]) -> bool:
        """Send whole `rows` of `widget`, keyed by index, bypassing Textual's slow compositor.

        Return False, without writing, if the widget may be covered or clipped.
        """
        if not (self._driver and widget.screen.is_active):
            return False
        front_regions: list[Region] = []
        for other, (region, clip) in internals.get_visible_widgets(widget.screen).items():
            if other is widget:
                if not clip.contains_region(region) or any(map(region.overlaps, front_regions)):
                    return False
                for row, segments in rows.items():
                    self._buffer.write_segments(region.x, region.y + row, segments)
                self._schedule_flush(_COALESCE_SECONDS)
                return True
            front_regions.append(region)
        return False

    def _paint(self, screen: Screen[Any], updates: Iterable[internals.LineUpdate]) -> None:
        self._buffer.resize(*(self.window_size or screen.outer_size))
        for column, row, segments in updates:
            self._buffer.write_segments(column, row, segments)
        self._flush()

    def _flush(self) -> None:
        driver = self._driver
        if not (
            driver and internals.is_app_running(self._app) and internals.is_reading_input(driver)
        ):
            return
        if internals.count_queued_writes(driver) > _MAX_QUEUED_WRITES:
            self._schedule_flush(0.1)
        elif changes := self._buffer.flush_changes():
            driver.write(
                driver.flow_controller.add_ack_request(
                    internals.wrap_synchronized_update(self._app, changes)
                )
            )

    def _schedule_flush(self, delay_seconds: float) -> None:
        self._flush_timer = self._flush_timer or asyncio.get_running_loop().call_later(
            delay_seconds, self._flush_on_timer
        )

    def _flush_on_timer(self) -> None:
        self._flush_timer = None
        self._flush()


class _HasTerminal(Protocol):
    terminal: Terminal


def get_terminal(widget: Widget) -> Terminal:
    """Return the `Terminal` of the app that contains `widget`."""
    return cast(_HasTerminal, widget.app).terminal


def unset_size_variables() -> None:
    """Unset COLUMNS and LINES, since Textual and Rich prefer even stale ones to the real size."""
    with suppress(OSError):
        if all(os.get_terminal_size()):  # a serial line has no size
            os.environ.pop("COLUMNS", None)
            os.environ.pop("LINES", None)
