"""Saves and exits on a signal, even if the main thread is blocked in a write or the compiler."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue
from threading import Thread
from typing import NoReturn

from tui_evo.errors import describe_error
from tui_evo.files.writing import remove_temporary_files

EXIT_INTERRUPTED = 130
# Both delays are measured from the trigger of a `ShutdownGuard`.
_SAVE_DELAY_SECONDS = 0.25
_EXIT_DELAY_SECONDS = 1.3


def exit_now(code: int = EXIT_INTERRUPTED) -> NoReturn:
    """Remove partly written temporary files, and exit with `code` without joining any thread."""
    remove_temporary_files()
    os._exit(code)


def install_signal_handlers(callback: Callable[[], object], *, override_nohup: bool) -> None:
    """Call `callback` on SIGINT, SIGTERM and SIGHUP.

    If SIGHUP is ignored, as under `nohup`, it stays ignored unless `override_nohup` is true.
    """
    signal_numbers = [signal.SIGINT, signal.SIGTERM]
    if override_nohup or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal_numbers.append(signal.SIGHUP)
    for signal_number in signal_numbers:
        signal.signal(signal_number, _RelayedHandler(callback))


@dataclass
class _RelayedHandler:
    """A signal handler that the relay thread may also call."""

    callback: Callable[[], object]

    def __call__(self, *_: object) -> None:
        self.callback()


@cache
def start_signal_relay() -> None:
    """Start a thread that also calls the handlers of `install_signal_handlers`, once per process.

    Python runs signal handlers in the main thread, which a compiled infinite loop never releases.
    """
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(write_descriptor, False)
    signal.set_wakeup_fd(write_descriptor, warn_on_full_buffer=False)

    def dispatch_signals() -> None:
        while signal_byte := os.read(read_descriptor, 1):
            if isinstance(handler := signal.getsignal(signal_byte[0]), _RelayedHandler):
                handler()

    Thread(target=dispatch_signals, name="signals", daemon=True).start()


class ShutdownGuard:
    """A thread that requests a normal shutdown when triggered, and forces one after a timeout.

    Args:
        stop: Asks the program to stop. It is called immediately.
        save: Is called if the process is still running after `_SAVE_DELAY_SECONDS`.
        cleanup: Is called just before the forced exit, after `_EXIT_DELAY_SECONDS`.

    Attributes:
        exit_code: The code of the first trigger, or None until then.
    """

    def __init__(
        self,
        stop: Callable[[], object],
        save: Callable[[], object] = lambda: None,
        cleanup: Callable[[], object] = lambda: None,
    ) -> None:
        self._stop, self._save, self._cleanup = stop, save, cleanup
        self._triggers: SimpleQueue[int] = SimpleQueue()  # reentrant, so safe in a signal handler
        self.exit_code: int | None = None
        Thread(target=self._run, name="shutdown", daemon=True).start()

    def install_handlers(self, *, override_nohup: bool) -> None:
        """Trigger the shutdown on the signals of `install_signal_handlers`."""
        install_signal_handlers(self.trigger, override_nohup=override_nohup)

    def trigger(self, code: int = EXIT_INTERRUPTED) -> None:
        """Start the shutdown with the exit code `code`. Later calls have no effect."""
        if self.exit_code is None:
            self.exit_code = code
            self._triggers.put(code)

    def _run(self) -> None:
        code = self._triggers.get()
        deadline = time.monotonic() + _EXIT_DELAY_SECONDS
        error_message = None
        try:
            with suppress(RuntimeError):  # the event loop may already be closed
                self._stop()
            time.sleep(_SAVE_DELAY_SECONDS)
            self._save()
        except Exception as error:
            error_message = describe_error(error)
        try:
            time.sleep(max(deadline - time.monotonic(), 0))
            self._cleanup()
            if error_message:
                print(f"tui-evo: {error_message}", file=sys.stderr)
        finally:
            exit_now(code)
