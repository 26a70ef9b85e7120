"""Compiles kernels in a separate process. Importing this module does not import numba.

Compiling permanently adds 80 MB to a process. The app therefore delegates it to a worker, which
fills the cache and exits when idle.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from tui_evo.errors import UserError
from tui_evo.parallel.processes import WorkerProcess
from tui_evo.parallel.threads import count_usable_cores

_IDLE_TIMEOUT_SECONDS = 20  # after which SIGALRM ends the compiler process


class CompileRequest(NamedTuple):
    """The call `module.function(*arguments)`, which compiles a kernel. Arguments are JSON data."""

    module: str
    function: str
    arguments: tuple[Any, ...] = ()


def get_cache_directory() -> Path:
    """Return the directory of the user's kernel cache, which may not exist yet."""
    return user_cache_path("tui-evo") / "kernels"


class CompilerClient:
    """Sends requests to a compiler process, if `is_enabled` is set and the cache is writable."""

    def __init__(self) -> None:
        self.is_enabled = False
        self._worker: WorkerProcess | None = None

    def start_precompile(self, kernel_name: str, request: CompileRequest) -> None:
        """Start compiling on another core, unless the cache has an entry for `kernel_name`."""
        if count_usable_cores() > 1 and not any(get_cache_directory().glob(f"{kernel_name}-*")):
            self._send_request(kernel_name, request, in_fork=True)

    def compile(self, kernel_name: str, request: CompileRequest) -> None:
        """Wait until the compiler process has executed `request`.

        A failure is ignored: the caller then compiles the kernel itself, and gets the error.
        """
        if worker := self._send_request(kernel_name, request, in_fork=False):
            with suppress(UserError):
                worker.receive_result()

    def _send_request(
        self, kernel_name: str, request: CompileRequest, in_fork: bool
    ) -> WorkerProcess | None:
        """Return the worker that received `request`, or None if it cannot be delegated."""
        if not self.is_enabled:
            return None
        with suppress(OSError, UserError):
            get_cache_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(get_cache_directory(), os.W_OK):
                if self._worker is None or not self._worker.is_alive:
                    self._worker = WorkerProcess()
                elif self._worker.is_busy:  # `start_precompile` does not wait for its reply
                    self._worker.receive_result()
                self._worker.send_call(_handle_request, kernel_name, request, in_fork)
                return self._worker
        return None


compiler_client = CompilerClient()
# Each is called in the thread that is about to compile, and may block it.
compile_listeners: list[Callable[[], None]] = []

# The rest of this module runs in the compiler process.

_fork_pids: dict[str, int] = {}  # by kernel name


def _handle_request(kernel_name: str, request: CompileRequest, in_fork: bool) -> None:
    """Execute `request`. With `in_fork`, return at once; the kernel's next request waits for it."""
    signal.alarm(0)
    try:
        _load_compiler()
        if not in_fork:
            if kernel_name in _fork_pids:
                os.waitpid(_fork_pids.pop(kernel_name), 0)
            _execute_request(request)
        elif pid := os.fork():
            _fork_pids[kernel_name] = pid
        else:
            try:
                _execute_request(request)
            finally:
                os._exit(0)  # the app waits for this process, and a normal exit is slow
    finally:
        signal.alarm(_IDLE_TIMEOUT_SECONDS)


@cache
def _load_compiler() -> None:
    """Initialize numba before any fork, so that forks do not repeat the work."""
    gc.disable()
    sys.modules["scipy"] = None  # type: ignore[assignment]  # numba would import it needlessly
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()


def _execute_request(request: CompileRequest) -> None:
    getattr(import_module(request.module), request.function)(*request.arguments)
