"""Loads the app's initial run or files in a thread, so that compilation delays no frame."""

from collections.abc import Callable
from threading import Event

from tui_evo.jit import compiler_process
from tui_evo.parallel.tasks import start_background_task


class DeferredLoad[T]:
    """A background load that pauses before it compiles a kernel, until `finish` is called.

    The constructor returns once `load` has either completed or paused.

    Args:
        load: Returns the loaded value. Its argument is a callback that appends to `notices`.
        subject: What is being loaded, for display.
    """

    def __init__(self, load: Callable[[Callable[[str], None]], T], subject: str) -> None:
        self.subject = subject
        self.notices: list[str] = []
        self._paused_or_done, self._may_compile = Event(), Event()
        compiler_process.compile_listeners.append(self._pause_before_compile)
        self._result = start_background_task(lambda: load(self.notices.append), "deferred-load")
        self._result.add_done_callback(self._handle_done)
        self._paused_or_done.wait()

    @property
    def needs_compiler(self) -> bool:
        """Whether the load is incomplete, because it needs a kernel that is not cached."""
        return not self._result.done()

    def finish(self) -> T:
        """Allow compilation, wait for the load, and return its result or raise its exception."""
        self._may_compile.set()
        return self._result.result()

    def _pause_before_compile(self) -> None:
        self._paused_or_done.set()
        self._may_compile.wait()

    def _handle_done(self, _future: object) -> None:
        compiler_process.compile_listeners.remove(self._pause_before_compile)
        self._paused_or_done.set()
