"""Read-only views of saved runs, which another process may be writing."""

import shlex
import time
from contextlib import suppress
from typing import NamedTuple

from tui_evo.errors import FileError, escape_unprintable
from tui_evo.evolution.state import RunState
from tui_evo.storage.run_directory import LockOwner, RunDirectory
from tui_evo.storage.run_file import RunHeader, read_header, read_run
from tui_evo.storage.world_sources import load_run_world
from tui_evo.worlds.registry import WorldSource, get_stored_name

SUMMARY_COLUMNS = "Name", "World", "Generations", "Best", "Age", "Size", "State"
_TIME_UNITS = (86400, "d"), (3600, "h"), (60, "min"), (1, "s")


class RunFollower:
    """The latest state of the run `name`, which may be a preview and is only valid for display.

    The constructor blocks until a starting run has saved generation 1. `world_source` is the world
    that the user named, if any.

    Raises:
        UserError: The run does not exist or is damaged, or its world is unavailable.
    """

    def __init__(self, name: str, world_source: WorldSource | None = None) -> None:
        self.directory = directory = RunDirectory.find(name)
        while not directory.modified_time and directory.is_running:
            time.sleep(0.1)
        self._modified_time = directory.modified_time
        self.is_running = directory.is_running
        self.lock_owner = directory.lock_owner
        self.is_deleted = False
        load_run_world(
            directory,
            world_source,
            lambda world: directory.format_command("watch", f"--world {shlex.quote(world)}"),
        )
        self.state: RunState = read_run(
            directory.newest_path, complete=False, world_source=world_source
        )

    def poll_file(self) -> None:
        """Refresh the status attributes, and reload `state` if the file has changed."""
        modified_time = self.directory.modified_time
        self.lock_owner, self.is_deleted = self.directory.lock_owner, not modified_time
        self.is_running = self.directory.is_running and not self.is_deleted
        if modified_time == self._modified_time:
            return
        try:
            state = read_run(self.directory.newest_path, complete=False)
        except FileError:  # the run was deleted, or its writer has just removed the preview
            return
        old, new = self.state.champion, state.champion
        if old and new and is_same_run(self.state, state) and old.to_json() == new.to_json():
            state = state._replace(champion=old)  # screens compare champions by identity
        self.state, self._modified_time = state, modified_time


class SavedRunReader:
    """The last complete save in `directory`, which may be older than a `RunFollower`'s state."""

    def __init__(self, directory: RunDirectory) -> None:
        self._directory, self._save_time = directory, directory.save_time
        self.state: RunState = read_run(directory.run_path)

    def poll_file(self) -> None:
        """Reload `state` if the same run has been saved again."""
        save_time = self._directory.save_time
        if save_time != self._save_time:
            with suppress(FileError):  # the run was deleted
                state, self._save_time = read_run(self._directory.run_path), save_time
                if is_same_run(self.state, state):
                    self.state = state


def is_same_run(earlier: RunState, later: RunState) -> bool:
    """Return whether `later` continues `earlier`. A new run may reuse a deleted run's name."""

    def get_identity(state: RunState) -> object:
        baseline = state.champion.baseline.to_json() if state.champion else None
        return state.world, baseline, state.settings["seed"], state.settings["strategy"]

    return earlier.generation <= later.generation and get_identity(earlier) == get_identity(later)


class RunSummary(NamedTuple):
    """One row in the list of saved runs."""

    name: str
    header: RunHeader | None  # None if the file is damaged
    modified_time: float
    size_bytes: int
    is_running: bool
    lock_owner: LockOwner | None

    @classmethod
    def from_directory(cls, directory: RunDirectory) -> RunSummary:
        """Return the summary of the run in `directory`, without loading its world."""
        is_running, header, size_bytes = directory.is_running, None, 0
        preferred_path = directory.newest_path if is_running else directory.run_path
        for path in (preferred_path, directory.run_path):  # a preview may be removed at any time
            with suppress(FileError, OSError):
                size_bytes = directory.run_path.stat().st_size
                header = header or read_header(path)
        owner = directory.lock_owner if is_running else None
        return cls(directory.name, header, directory.modified_time, size_bytes, is_running, owner)

    @property
    def state(self) -> str:
        """The value of the State column: "running", "saved" or "damaged"."""
        return "running" if self.is_running else "saved" if self.header else "damaged"

    def format_cells(self) -> list[str]:
        """Return one printable cell for each of `SUMMARY_COLUMNS`."""
        header, age_seconds = self.header, max(time.time() - self.modified_time, 1)
        age = next(
            f"{age_seconds // unit_seconds:.0f} {unit}"
            for unit_seconds, unit in _TIME_UNITS
            if age_seconds >= unit_seconds
        )
        if self.size_bytes >= 1e6:
            size = f"{self.size_bytes / 1e6:.1f} MB"
        else:
            size = f"{self.size_bytes / 1e3:.0f} kB"
        world = get_stored_name(header.world) if header else "?"
        generations = f"{header.generation:,}" if header else "?"
        best = header.best if header else "?"
        cells = self.name, world, generations, best, age, size, self.state
        return [escape_unprintable(cell) for cell in cells]
