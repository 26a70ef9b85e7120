"""Worker processes, which call functions for their parent, and an executor built on them.

`multiprocessing` imports the user's main script again. loky leaves workers behind when the parent
is killed, imports modules from the current directory, and starts two more processes.
"""

import math
import operator
import os
import pickle
import select
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import cache, partial
from typing import IO, Any, cast
lazy from concurrent.futures import ThreadPoolExecutor
lazy from queue import SimpleQueue

from tui_evo.errors import UserError, escape_unprintable
from tui_evo.files.standard_streams import get_stdout, reserve_stdout
from tui_evo.parallel.tasks import UserCodeTimeout, start_background_task

_WORKER_SCRIPT = f"import sys, {__name__} as worker; worker.serve_requests(int(sys.argv[1]))"
_POLL_SECONDS = 0.05
_PARENT_POLL_SECONDS = 0.25
_MAX_OUTPUT_LINES = 200
_LENGTH_BYTES = 8  # of the header before each message

# Pickle imports a function's module each time, which costs too much for each Gymnasium step.
_pickle_function, _unpickle_function = cache(pickle.dumps), cache(pickle.loads)


class WorkerError(UserError):
    """A worker process could not start, died, or raised an exception from outside this package."""


class WorkerProcess:
    """A child process that runs one call at a time, and exits when its parent does.

    Functions, arguments and results are pickled through private pipes, so functions must be
    importable. The worker has the `sys.path` and environment of the time it was started.

    Args:
        detached: If true, the worker receives no terminal signals (Ctrl+C, Ctrl+Z), and its output
            is discarded. Otherwise it is in the parent's process group, and its output is captured.

    Attributes:
        is_busy: Whether a call has been sent whose reply has not been received.
        output_lines: The last lines captured from stdout and stderr.

    Raises:
        WorkerError: If the process cannot start.
    """

    def __init__(self, *, detached: bool = True) -> None:
        try:
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-c", _WORKER_SCRIPT, str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL if detached else subprocess.PIPE,
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=detached,
            )
        except OSError as error:
            cause = error.strerror
            raise WorkerError(f"cannot start a worker ({cause}); try fewer --threads") from None
        self._requests = cast(IO[bytes], process.stdin)
        self._replies = cast(IO[bytes], process.stdout)
        self.is_busy = False
        self.output_lines = deque[str](maxlen=_MAX_OUTPUT_LINES)
        lines = (line.decode(errors="replace").rstrip() for line in process.stderr or ())
        self._output_reader = start_background_task(partial(self.output_lines.extend, lines))

    @property
    def is_alive(self) -> bool:
        """Whether the process is still running."""
        return self._process.poll() is None

    def send_call(self, function: Callable[..., object], *arguments: object) -> None:
        """Start the module-level `function(*arguments)` in the worker, which must not be busy."""
        request = pickle.dumps((_pickle_function(function), arguments))
        self.is_busy = True
        with suppress(BrokenPipeError):  # `receive_result` reports the worker's death
            _write_message(self._requests, request)

    def receive_result(
        self, poll: Callable[[], None] = lambda: None, timeout_seconds: float = math.inf
    ) -> Any:
        """Wait for the pending call and return its result.

        Args:
            poll: Called before and during the wait, which it may end by raising an exception.
            timeout_seconds: The maximum time to wait.

        Raises:
            UserCodeTimeout: After `timeout_seconds`. The worker remains busy.
            WorkerError: If the worker died, or the call raised an exception whose class this
                package does not define. The package's own exceptions are raised unchanged.
        """
        deadline = time.monotonic() + timeout_seconds
        poll()
        while not select.select([self._replies], [], [], _POLL_SECONDS)[0]:
            poll()
            if time.monotonic() > deadline:
                raise UserCodeTimeout
        if (reply := _read_message(self._replies)) is None:
            raise WorkerError(self._describe_exit())
        result, error = pickle.loads(reply)
        self.is_busy = False
        if error:
            raise error
        return result

    def kill(self) -> None:
        """Send SIGKILL. Another thread may be waiting in `receive_result`."""
        self._process.kill()

    def close(self) -> None:
        """Kill the process, wait for it and close its pipes."""
        self.kill()
        self._output_reader.result()
        with suppress(OSError), self._process:  # flushing a broken pipe raises OSError
            pass

    def _describe_exit(self) -> str:
        exit_code = self._process.wait()
        self._output_reader.result()
        cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
        message = f"a worker process died ({cause})"
        if exit_code == -signal.SIGKILL:
            return f"{message}; if memory ran out, try fewer --threads"
        last_line = next(filter(None, reversed(self.output_lines)), "")
        return f"{message}: {last_line}" if last_line else message


class ProcessExecutor(Executor):
    """An executor with `worker_count` worker processes. Futures raise as `receive_result` does.

    Leaving its `with` block cancels pending calls and kills the workers. If the block succeeded,
    their output is then written to stderr; earlier, it would overwrite the app or a progress bar.

    Raises:
        WorkerError: If a process cannot start.
    """

    def __init__(self, worker_count: int) -> None:
        self._threads = ThreadPoolExecutor(worker_count, "worker")
        self._workers: list[WorkerProcess] = []
        self._idle_workers = SimpleQueue[WorkerProcess]()
        try:
            for _ in range(worker_count):
                self._workers.append(WorkerProcess(detached=False))
                self._idle_workers.put(self._workers[-1])
        except BaseException:
            self.shutdown()
            raise

    def submit[**P, T](
        self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Return a future for `function(*args, **kwargs)`, which the next idle worker runs."""
        return self._threads.submit(self._call_worker, partial(function, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Cancel pending calls and kill the workers, regardless of `wait` and `cancel_futures`."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()
        for worker in self._workers:
            worker.close()

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self.shutdown()
        if error_type is None:
            for lines in dict.fromkeys(tuple(worker.output_lines) for worker in self._workers):
                for line in lines:
                    print(escape_unprintable(line), file=sys.stderr)

    def _call_worker(self, call: Callable[[], object]) -> Any:
        worker = self._idle_workers.get()
        try:
            worker.send_call(operator.call, call)
            return worker.receive_result()
        finally:
            self._idle_workers.put(worker)


def serve_requests(parent_pid: int) -> None:
    """Run a worker's main loop, until stdin closes or the process `parent_pid` exits."""
    reserve_stdout()
    requests, replies = sys.stdin.buffer, get_stdout().buffer
    start_background_task(partial(_exit_with_parent, parent_pid))
    while request := _read_message(requests):
        pickled_function, arguments = pickle.loads(request)
        function = _unpickle_function(pickled_function)
        try:
            reply = pickle.dumps((function(*arguments), None))
        except (Exception, SystemExit) as error:
            is_own = type(error).__module__.startswith("tui_evo.")  # others may not unpickle
            wrapped_error = WorkerError(f"a worker process failed with {error!r}")
            reply = pickle.dumps((None, error if is_own else wrapped_error))
        _write_message(replies, reply)
    os._exit(0)  # without waiting for threads that user code has started


def _write_message(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(_LENGTH_BYTES) + message)
    pipe.flush()


def _read_message(pipe: IO[bytes]) -> bytes | None:
    """Return the next message, or None if the writer closed `pipe` before completing one."""
    length = int.from_bytes(pipe.read(_LENGTH_BYTES))
    message = pipe.read(length)
    return message if 0 < length == len(message) else None


def _exit_with_parent(parent_pid: int) -> None:
    """Poll from a thread, because the main thread does not read stdin during a call."""
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(0)
