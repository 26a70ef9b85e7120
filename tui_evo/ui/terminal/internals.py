"""Wrappers for all private Textual and asyncio names that the app uses.

No other module may access one, so a library upgrade affects only this file.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rich.segment import Segment
from textual._ansi_sequences import SYNC_END, SYNC_START
from textual._compositor import ChopsUpdate, LayoutUpdate
from textual._path import CSSPathType
from textual._styles_cache import StylesCache
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.driver import Driver
from textual.drivers.linux_driver import LinuxDriver
from textual.events import Key
from textual.filter import Monochrome
from textual.geometry import Region
from textual.screen import Screen
from textual.widget import Widget

__all__ = ["CSSPathType", "XTermParser"]

LineUpdate = tuple[int, int, Iterable[Segment]]  # column, row and content


def get_driver(app: App[Any]) -> Driver | None:
    """Return the driver of `app`, or None before it runs."""
    return app._driver


def is_app_running(app: App[Any]) -> bool:
    """Return whether `app` has started and has not begun to shut down."""
    return app._running and not app._closed


def exit_from_thread(app: App[Any]) -> None:
    """Schedule `app.exit` on its event loop. Safe to call from any thread."""
    if app._loop:
        app._loop.call_soon_threadsafe(app.exit)


def drop_monochrome_filter(app: App[Any]) -> None:
    """Remove Textual's NO_COLOR filter; `ScreenBuffer` omits the colors instead."""
    app._filters = [
        line_filter for line_filter in app._filters if not isinstance(line_filter, Monochrome)
    ]


def redirect_display(
    app: App[Any], paint: Callable[[Screen[Any], Iterator[LineUpdate]], None]
) -> None:
    """Make `app` pass its screen updates to `paint` instead of writing them to the terminal."""

    def handle_update(screen: Screen[Any], update: object) -> None:
        if update is not None and not app._batch_count and is_app_running(app):
            paint(screen, _iter_line_updates(update))

    app._display = handle_update  # type: ignore[method-assign,assignment]


def _iter_line_updates(update: object) -> Iterator[LineUpdate]:
    if isinstance(update, LayoutUpdate):
        for row, strips in enumerate(update.strips):
            yield 0, row, (segment for strip in strips for segment in strip)
    elif isinstance(update, ChopsUpdate):
        for row, start, end in update.spans:
            for column, strip in update.chops[row].items():
                if strip is not None and start - strip.cell_length < column < end:
                    yield column, row, strip


def wrap_synchronized_update(app: App[Any], frame: str) -> str:
    """Return `frame` in synchronized-output markers, if the terminal supports them."""
    return f"{SYNC_START}{frame}{SYNC_END}" if app._sync_available else frame


def load_styles(screen: Screen[Any]) -> None:
    """Load `screen.CSS_PATH` now; Textual loads it only after composing the screen's widgets."""
    screen.app._load_screen_css(screen)


def get_visible_widgets(screen: Screen[Any]) -> dict[Widget, tuple[Region, Region]]:
    """Return each visible widget's region and clip region, from front to back."""
    return screen._compositor.visible_widgets


def release_closed_widgets() -> None:
    """Clear an `lru_cache` that retains the rendered lines of 1,024 widgets, even closed ones."""
    StylesCache.get_inner_outer.cache_clear()


def parse_key_sequence(parser: XTermParser, sequence: str) -> list[Key]:
    """Return the keys that `sequence` encodes; none if it is unknown.

    `parser.feed` would emit each character of an unknown sequence as a key.
    """
    return list(parser._sequence_to_key_events(sequence))


def has_ready_tasks() -> bool:
    """Return whether the running event loop has other callbacks ready to run."""
    return bool(asyncio.get_running_loop()._ready)  # type: ignore[attr-defined]


def set_output_file(driver: LinuxDriver, file: Any) -> None:
    """Make `driver` write to `file`."""
    driver._file = file


def count_queued_writes(driver: LinuxDriver) -> int:
    """Return the number of writes that `driver` has not yet passed to the terminal."""
    return driver._writer_thread._queue.qsize() if driver._writer_thread else 0


def remove_write_queue_limit(driver: LinuxDriver) -> None:
    """Make the write queue unbounded, so that a stalled terminal cannot block the event loop."""
    if driver._writer_thread:
        driver._writer_thread._queue.maxsize = 0


def is_reading_input(driver: LinuxDriver) -> bool:
    """Return whether the input thread of `driver` is alive."""
    return driver._key_thread is not None and driver._key_thread.is_alive()
