"""Saves runs periodically from a background thread, so that evolution never waits for I/O."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock, Thread
from time import monotonic
from typing import Any, NamedTuple, Protocol

from tui_evo.errors import (
    FileError,
    SettingError,
    describe_error,
    escape_unprintable,
    wrap_file_errors,
)
from tui_evo.evolution.state import RunState
from tui_evo.storage.run_directory import (
    LATEST_RUN_ALIAS,
    RunDirectory,
    RunLockedError,
    acquire_numbered_directory,
    get_runs_directory,
)
from tui_evo.storage.run_file import create_preview, write_run
from tui_evo.storage.world_sources import save_world_sources

# The interval after a write is its size divided by the byte rate, within these bounds.
MIN_SAVE_INTERVAL_SECONDS = 5.0
MAX_SAVE_INTERVAL_SECONDS = 600.0
MIN_PREVIEW_INTERVAL_SECONDS = 1.0
SAVE_BYTES_PER_SECOND = 75_000
PREVIEW_BYTES_PER_SECOND = 20_000
POLL_SECONDS = 0.25
STOPPED_ON_REQUEST = "stopped, as another tui-evo asked"

Version = tuple[int, Mapping[str, Any]]  # generation and settings, which identify a run's state


class HasRunState(Protocol):
    """The interface of `Run` that autosave needs. `Run` itself is in a higher layer."""

    @property
    def state(self) -> RunState:
        """The current state."""


class LoadedRun[Run: HasRunState](NamedTuple):
    """A run whose directory is not locked yet, so that it can be discarded without cleanup."""

    run: Run
    directory: RunDirectory
    save_time: float  # of the file, before it was read
    version: Version  # when it was read


@dataclass(frozen=True)
class SaveFailure:
    """Why a run could not be saved. `reason` is `message` without the path or exception type."""

    message: str
    reason: str

    @classmethod
    def from_exception(cls, error: Exception) -> SaveFailure:
        """Return a description of `error` that keeps no reference to its traceback."""
        reason = error.reason if isinstance(error, FileError) else escape_unprintable(error)
        return cls(describe_error(error), reason)

    def __str__(self) -> str:
        return self.message


@dataclass
class _TrackedRun:
    run: HasRunState
    directory: RunDirectory | None  # None until an unnamed run's first save
    saved_version: Version | None = None
    previewed_generation: int = 0
    next_save_time: float = 0.0
    next_preview_time: float = 0.0
    is_closing: bool = False  # stop tracking it after the next successful save
    failure: SaveFailure | None = None

    def save_if_due(self, now: float, force: bool) -> None:
        """If the run has changed, write the save or preview that is due at the monotonic `now`."""
        state, version = self.run.state, _get_version(self.run)
        if not state.generation or version == self.saved_version:
            return
        if force or now >= self.next_save_time:
            self._save(state, version, now)
        elif (
            now >= self.next_preview_time
            and state.generation != self.previewed_generation
            and not self.failure
        ):
            self._write_preview(state, now)

    def _save(self, state: RunState, version: Version, now: float) -> None:
        self.next_save_time = now + MIN_SAVE_INTERVAL_SECONDS
        try:
            with wrap_file_errors(get_runs_directory()):
                directory = self._acquire_directory()
            save_world_sources(directory, state.world)
            size = write_run(directory.run_path, state)
        except Exception as error:
            self.failure = SaveFailure.from_exception(error)
            return
        self.saved_version, self.previewed_generation = version, state.generation
        self.failure = None
        interval = max(size / SAVE_BYTES_PER_SECOND, MIN_SAVE_INTERVAL_SECONDS)
        self.next_save_time = now + min(interval, MAX_SAVE_INTERVAL_SECONDS) - POLL_SECONDS

    def _write_preview(self, state: RunState, now: float) -> None:
        self.previewed_generation, size = state.generation, 0
        with suppress(Exception):  # the next save reports the error
            path = self._acquire_directory().preview_path
            size = write_run(path, create_preview(state), durable=False)
        interval = max(size / PREVIEW_BYTES_PER_SECOND, MIN_PREVIEW_INTERVAL_SECONDS)
        self.next_preview_time = now + interval

    def _acquire_directory(self) -> RunDirectory:
        """Return the run's locked directory, creating it again if it was deleted."""
        if self.directory and not (self.directory.is_acquired and self.directory.path.is_dir()):
            self.directory.release()
            try:
                self.directory.acquire(new=True)
            except RunLockedError:  # another run took the name while it was not locked
                self.directory = None
        self.directory = self.directory or acquire_numbered_directory(self.run.state.world.name)
        return self.directory


class Autosave[Run: HasRunState]:
    """Locks and saves the runs that this process has open. The constructor starts its thread.

    Attributes:
        on_stop_request: Is called on that thread, after a save, for `tui-evo runs --stop`.
        stop_requested: Whether such a request has been accepted.
    """

    def __init__(self) -> None:
        self._tracked: dict[Run, _TrackedRun] = {}  # shared between threads: iterate over copies
        self._write_lock, self._closed = Lock(), Event()
        self._thread_failure: SaveFailure | None = None
        self.on_stop_request: Callable[[], object] = lambda: None
        self.stop_requested = False
        Thread(target=self._poll_until_closed, name="autosave", daemon=True).start()

    @property
    def failure(self) -> SaveFailure | None:
        """Why a run's latest save failed, or None if none did."""
        failures = (tracked.failure for tracked in [*self._tracked.values()] if tracked.failure)
        return next(failures, self._thread_failure)

    def get_name(self, run: Run) -> str | None:
        """Return the name under which `run` is saved, or None until it has one."""
        tracked = self._tracked.get(run)
        return tracked.directory.name if tracked and tracked.directory else None

    def is_tracking(self, name: str) -> bool:
        """Return whether this object saves a run called `name`."""
        return any(self.get_name(run) == name for run in [*self._tracked])

    def track_run(self, run: Run, name: str | None = None) -> Run:
        """Save `run` from now on, under `name` or else a numbered name, and return it.

        Raises:
            RunLockedError: `name` belongs to another run.
            SettingError: `name` is invalid.
        """
        directory = None if name is None else _get_new_directory(name)
        if directory:
            _acquire_if_writable(directory, new=True)
        self._tracked.setdefault(run, _TrackedRun(run, directory)).is_closing = False
        return run

    def load(self, name: str, read: Callable[[Path], Run]) -> LoadedRun[Run]:
        """Load the run `name` with `read`, without locking it. Pass the result to `resume`.

        This is the slow step of resuming. A run that is already tracked is not read again.

        Raises:
            RunLockedError: Another process has the run open.
        """
        directory = RunDirectory.find(name)
        with self._write_lock:
            for run, tracked in [*self._tracked.items()]:
                if self.get_name(run) == directory.name:
                    tracked.is_closing = False
                    return LoadedRun(run, directory, directory.save_time, _get_version(run))
        if directory.is_running:
            raise directory.create_locked_error()
        save_time = directory.save_time
        run = read(directory.run_path)
        return LoadedRun(run, directory, save_time, _get_version(run))

    def resume(self, loaded: LoadedRun[Run]) -> Run:
        """Lock and track a run from `load`, and return it.

        Raises:
            RunLockedError: Another process has locked or changed the run since it was loaded.
        """
        run, directory, save_time, version = loaded
        if run in self._tracked:
            return run
        _acquire_if_writable(directory, new=False)
        if directory.save_time != save_time:
            directory.release()
            raise RunLockedError(
                f"another process changed the run {directory.name!r} just now; try again"
            )
        self._tracked[run] = _TrackedRun(
            run,
            directory,
            saved_version=version,
            previewed_generation=version[0],
            next_save_time=monotonic() + MIN_SAVE_INTERVAL_SECONDS,
        )
        return run

    def replace(self, old: Run, new: Run) -> None:
        """Track `new`, and save and unlock `old`. An `old` at generation 0 passes on its name."""
        tracked = self._tracked[old]
        if not old.state.generation and new not in self._tracked:
            self._tracked[new], tracked.directory = _TrackedRun(new, tracked.directory), None
        tracked.is_closing, tracked.next_save_time = True, 0.0
        self.track_run(new)

    def rename(self, name: str, new_name: str) -> None:
        """Rename the saved run `name`. If it is tracked, saving continues under `new_name`.

        Raises:
            RunLockedError: Another process has the run open, or `new_name` exists.
        """
        source, target = RunDirectory(name), _get_new_directory(new_name)
        if target.name == source.name:
            return
        with self._write_lock:
            for tracked in [*self._tracked.values()]:
                directory = tracked.directory
                if directory and directory.is_acquired and directory.name == source.name:
                    tracked.directory = directory.move_to(target)
                    return
        source.acquire(new=False)
        try:
            source.move_to(target).release()
        finally:
            source.release()

    def mark_changed(self, run: Run) -> None:
        """Have the next flush save `run`, although its generation and settings are unchanged."""
        with self._write_lock:
            self._tracked[run].saved_version = None

    def flush(self) -> SaveFailure | None:
        """Save every changed run now, and return `failure`."""
        self._save_all(force=True)
        return self.failure

    def close(self) -> SaveFailure | None:
        """Stop the thread, flush, unlock every run that was saved, and return `failure`."""
        self._closed.set()
        for tracked in [*self._tracked.values()]:
            tracked.is_closing = True
        return self.flush()

    def _poll_until_closed(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            try:
                self._save_all(force=False)
                self._handle_stop_request()
                self._thread_failure = None
            except Exception as error:
                self._thread_failure = SaveFailure.from_exception(error)

    def _handle_stop_request(self) -> None:
        """Accept a stop request only after a successful save: no user may be there to confirm."""
        is_requested = any(
            tracked.directory and tracked.directory.is_stop_requested
            for tracked in [*self._tracked.values()]
        )
        if is_requested and not (self.stop_requested or self.failure or self.flush()):
            self.stop_requested = True
            self.on_stop_request()

    def _save_all(self, force: bool) -> None:
        with self._write_lock:
            for run, tracked in [*self._tracked.items()]:
                is_closing = tracked.is_closing
                tracked.save_if_due(monotonic(), force or (is_closing and not tracked.failure))
                if is_closing and not tracked.failure:
                    del self._tracked[run]
                    if tracked.directory:
                        tracked.directory.release()


def _get_version(run: HasRunState) -> Version:
    return run.state.generation, run.state.settings


def _get_new_directory(name: str) -> RunDirectory:
    if name == LATEST_RUN_ALIAS:
        raise SettingError(f"the name {name!r} is reserved for the latest run; choose another")
    return RunDirectory(name)


def _acquire_if_writable(directory: RunDirectory, *, new: bool) -> None:
    """Lock `directory`, ignoring I/O errors, which the first save will report."""
    try:
        directory.acquire(new=new)
    except RunLockedError:
        raise
    except FileError:
        pass
