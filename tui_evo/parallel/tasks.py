"""Background tasks, which never delay exit, and timeouts for user code that may never return."""

import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
lazy import asyncio
lazy import ctypes

_POLL_SECONDS = 0.25


def start_background_task[T](call: Callable[[], T], name: str = "background") -> Future[T]:
    """Run `call()` in a new daemon thread called `name`.

    `ThreadPoolExecutor` joins its threads at exit, so it cannot run a call that may never return.

    Returns:
        A future that cannot be canceled. It receives the result or any exception, including the
        `SystemExit` that a world's code may raise.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run_task() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_task, name=name, daemon=True).start()
    return future


async def run_in_background[T](call: Callable[[], T]) -> T:
    """Await `call()` in a background task. Cancellation discards the result; the call continues."""
    return await asyncio.wrap_future(start_background_task(call))


class UserCodeTimeout(BaseException):
    """User code exceeded its timeout. It is not an `Exception`, which that code might catch."""


class Timeout:
    """A context manager that raises `UserCodeTimeout` inside its block after `seconds`.

    The block runs in the caller's thread at full speed, and blocks may nest. Native code is not
    interrupted: the exception is raised when it returns. A debugger disables the timeout.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __enter__(self) -> None:
        if sys.gettrace() is None:
            _watchdog.add_timeout(self, time.monotonic() + self._seconds)

    def __exit__(self, *exception_info: object) -> None:
        _watchdog.remove_timeout(self)


def call_native_with_timeout[T](call: Callable[[], T], seconds: float) -> T:
    """Return `call()`, which may run native code that `Timeout` cannot interrupt.

    Raises:
        UserCodeTimeout: After `seconds`. The call continues in a background task.
    """
    task = start_background_task(call)
    if not wait([task], seconds).done:
        raise UserCodeTimeout
    return task.result()


class _Watchdog:
    """Raises `UserCodeTimeout` in each thread whose deadline has passed."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)  # threads do not survive a fork

    def reset(self) -> None:
        self._deadlines: dict[Timeout, tuple[float, int]] = {}  # monotonic time and thread ID
        self._lock, self._has_deadlines = threading.Lock(), threading.Event()
        self._task: Future[None] | None = None

    def add_timeout(self, timeout: Timeout, deadline: float) -> None:
        with self._lock:
            self._deadlines[timeout] = deadline, threading.get_ident()
            self._task = self._task or start_background_task(self._enforce_deadlines, "watchdog")
            self._has_deadlines.set()

    def remove_timeout(self, timeout: Timeout) -> None:
        with self._lock:
            self._deadlines.pop(timeout, None)

    def _enforce_deadlines(self) -> None:
        while self._has_deadlines.wait():
            time.sleep(_POLL_SECONDS)
            with self._lock:
                now = time.monotonic()
                for timeout, (deadline, thread_id) in list(self._deadlines.items()):
                    if deadline < now and not sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID):
                        del self._deadlines[timeout]
                        ctypes.pythonapi.PyThreadState_SetAsyncExc(
                            ctypes.c_ulong(thread_id), ctypes.py_object(UserCodeTimeout)
                        )
                if not self._deadlines:
                    self._has_deadlines.clear()


_watchdog = _Watchdog()
