"""Process-wide performance settings for the app."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

_GC_THRESHOLD = 1000  # allocations between collections; frees closed screens promptly


def set_max_frame_rate() -> None:
    """Raise Textual's frame rate limit. Must be called before Textual is imported.

    Screens set their own frame rate; this only reduces the delay between a change and its paint.
    """
    os.environ.setdefault("TEXTUAL_FPS", "500")


def shorten_gil_switch_interval() -> None:
    """Reduce GIL latency, since the worker reacquires the GIL after kernel calls of 0.2 ms."""
    sys.setswitchinterval(0.00002)
    with suppress(OSError):  # Linux's default slack is 50 µs; new threads inherit this value
        Path("/proc/self/timerslack_ns").write_text("1000")


def freeze_loaded_objects() -> None:
    """Exclude existing objects from garbage collection, since scanning them would drop frames."""
    gc.freeze()


def lower_gc_threshold() -> None:
    """Collect garbage more often. Call this after startup, which it would slow."""
    gc.set_threshold(_GC_THRESHOLD)
