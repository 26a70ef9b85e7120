"""The directories of named runs, each locked by the process that writes it."""

import errno
import fcntl
import os
import re
import shlex
import shutil
import signal
import time
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

import msgspec
from platformdirs import user_state_path
lazy from filelock import BaseFileLock, FileLock, SoftFileLock

from tui_evo.errors import (
    FileError,
    SettingError,
    UserError,
    escape_unprintable,
    quote_value,
    wrap_file_errors,
)
from tui_evo.files.reading import read_bytes
from tui_evo.files.writing import open_atomic

LATEST_RUN_ALIAS = "last"
MAX_NAME_BYTES = 240
STOP_TIMEOUT_SECONDS = 15.0  # for a lock owner to notice a stop request and save
_LOCK_TIMEOUT_SECONDS = 0.3  # `is_running` in another process takes the lock briefly


class RunLockedError(FileError):
    """The name belongs to another run, or the run is locked by another process."""


class LockOwner(msgspec.Struct, frozen=True):
    """The process that has locked a run directory."""

    pid: Annotated[int, msgspec.Meta(gt=0)]
    host: str
    token: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}$")]  # unique to each acquisition

    def __str__(self) -> str:
        return f"process {self.pid} on {escape_unprintable(self.host[:64])}"

    def terminate_if_suspended(self, lock_path: Path) -> None:
        """Send SIGTERM and SIGCONT if the owner is suspended, so that it saves and exits.

        A suspended process cannot poll for stop requests. The PID may be stale or from another
        host, so the process is only signaled if /proc shows that it has `lock_path` open.
        """
        process_directory = Path(f"/proc/{self.pid}")
        with suppress(OSError):
            state = (process_directory / "stat").read_bytes().rpartition(b")")[2].split()[0]
            open_paths = (link.resolve() for link in process_directory.glob("fd/*"))
            if state == b"T" and lock_path.resolve() in open_paths:
                os.kill(self.pid, signal.SIGTERM)
                os.kill(self.pid, signal.SIGCONT)


class RunDirectory:
    """The directory of the run `name`, which need not exist yet.

    Attributes:
        name: The run's name, in Unicode normal form C.
        path: The directory. Its name is `name` with unsafe characters percent-encoded.
        run_path: The last complete save.
        preview_path: A smaller and more frequent save, for `tui-evo watch`.
        world_directory: The origin and sources of the world, if that is user code.

    Raises:
        SettingError: `name` is blank, unprintable or too long.
    """

    def __init__(self, name: str) -> None:
        self.name = unicodedata.normalize("NFC", name)
        if not name.strip() or escape_unprintable(name) != name:
            raise SettingError(f"a run's name must be printable text, not {quote_value(name)}")
        encoded_name = re.sub(r"[%/]|^\.", lambda match: f"%{ord(match[0]):02X}", self.name)
        if len(encoded_name.encode()) > MAX_NAME_BYTES:
            raise SettingError(f"a run's name may take at most {MAX_NAME_BYTES} bytes")
        self.path = get_runs_directory() / encoded_name
        self.run_path = self.path / "saved.run"
        self.preview_path = self.path / "preview"
        self.world_directory = self.path / "world"
        self._owner_path = self.path / "holder"
        self._lock: BaseFileLock | None = None
        self._stop_request_path: Path | None = None

    @classmethod
    def find(cls, name: str) -> RunDirectory:
        """Return the existing run `name`, or the newest for "last"; else raise FileError."""
        if name == LATEST_RUN_ALIAS:
            if directories := list_run_directories():
                return directories[0]
            raise FileError("there is no saved run yet")
        directory = cls(name)
        if not (directory.modified_time or directory.is_running):
            raise FileError(f"there is no run named {name!r}; 'tui-evo runs' lists them")
        return directory

    @property
    def is_acquired(self) -> bool:
        """Whether this object owns the lock."""
        return self._lock is not None

    @property
    def save_time(self) -> float:
        """The modification time of the last complete save, or 0 if there is none."""
        return _get_mtime(self.run_path)

    @property
    def modified_time(self) -> float:
        """The modification time of `newest_path`, or 0 if there is no complete save."""
        return self.save_time and _get_mtime(self.newest_path)

    @property
    def newest_path(self) -> Path:
        """The newer of `run_path` and `preview_path`."""
        return max(self.run_path, self.preview_path, key=_get_mtime)

    @property
    def is_running(self) -> bool:
        """Whether any process, including this one, owns the lock."""
        lock = _create_lock(self.path)
        try:
            if self.path.is_dir():
                lock.acquire(blocking=False)
                lock.release()
        except OSError as error:
            return isinstance(error, TimeoutError)
        return False

    @property
    def lock_owner(self) -> LockOwner | None:
        """The last process that acquired the lock. It may be stale unless `is_running`."""
        try:
            return msgspec.json.decode(read_bytes(self._owner_path), type=LockOwner)
        except OSError, UserError, msgspec.DecodeError:
            return None

    @property
    def is_stop_requested(self) -> bool:
        """Whether `stop_owner` has been called for this object's acquisition of the lock."""
        return self._stop_request_path is not None and bool(_get_mtime(self._stop_request_path))

    def format_command(self, subcommand: str, flags: str = "") -> str:
        """Return a shell command that passes this run's name to `subcommand`, after `flags`."""
        separator = "--" if self.name.startswith("-") else None
        words = "tui-evo", subcommand, flags, separator, shlex.quote(self.name)
        return " ".join(filter(None, words))

    def format_resume_command(self, flags: str = "") -> str:
        """Return the shell command that resumes this run in the app, with `flags`."""
        return " ".join(filter(None, ("tui-evo", flags, "--resume", shlex.quote(self.name))))

    def create_locked_error(self) -> RunLockedError:
        """Return an error that names the lock's owner and the command that stops it."""
        return RunLockedError(
            f"the run {self.name!r} is open in {self.lock_owner or 'another process'}; "
            f"to have it save and exit: {self.format_command('runs --stop')}"
        )

    def acquire(self, *, new: bool) -> None:
        """Create the directory if necessary, and lock it for writing.

        Raises:
            RunLockedError: It is already locked, or `new` is true and it contains a run.
            FileError: It cannot be created.
        """
        with wrap_file_errors(get_runs_directory()):
            get_runs_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = _create_lock(self.path)
            with suppress(TimeoutError):
                lock.acquire(_LOCK_TIMEOUT_SECONDS)
        if not lock.is_locked:
            raise self.create_locked_error()
        if new and self.modified_time:
            lock.release()
            raise RunLockedError(
                f"a run named {self.name!r} exists; --resume it, or choose another name"
            )
        owner = LockOwner(os.getpid(), os.uname().nodename, token=os.urandom(8).hex())
        self._lock, self._stop_request_path = lock, self._get_stop_request_path(owner)
        with suppress(OSError, FileError):  # the first save reports an unwritable directory
            self._remove_transient_files()  # the previous owner may have been killed
            with open_atomic(self._owner_path, durable=False) as file:
                file.write(msgspec.json.encode(owner))

    def release(self) -> None:
        """Release the lock if this object owns it, and remove the directory if it has no save."""
        lock, self._lock, self._stop_request_path = self._lock, None, None
        if lock:
            with suppress(OSError):
                self._remove_transient_files()
                if not self.run_path.exists():
                    shutil.rmtree(self.path)
            lock.release()

    def stop_owner(self) -> None:
        """Ask the lock's owner to save and exit, and wait until it releases the lock.

        The request is a file, so it also reaches another host that shares the directory.

        Raises:
            FileError: The owner is unknown, or still has the lock after `STOP_TIMEOUT_SECONDS`.
        """
        owner, deadline = self.lock_owner, time.monotonic() + STOP_TIMEOUT_SECONDS
        if not self.is_running:
            return
        if owner is None:
            raise FileError(f"the process that has {self.name!r} open cannot be identified")
        with wrap_file_errors(self.path):
            self._get_stop_request_path(owner).touch()
        lock_path = Path(_create_lock(self.path).lock_file)
        while self.is_running and self.lock_owner in (owner, None):
            if time.monotonic() > deadline:
                raise FileError(
                    f"{owner} has not released {self.name!r}: it may be suspended, or unable to "
                    f"save. It will stop when it can; on that host, try: kill -CONT {owner.pid}"
                )
            owner.terminate_if_suspended(lock_path)
            time.sleep(0.05)

    def move_to(self, target: RunDirectory) -> RunDirectory:
        """Move this acquired run to `target`, release this directory, and return `target` acquired.

        Raises:
            RunLockedError: `target` is locked or contains a run.
            FileError: The move failed.
        """
        if target.modified_time:
            raise RunLockedError(f"a run named {target.name!r} exists; choose another name")
        target.acquire(new=True)
        try:
            with wrap_file_errors(self.name):
                if self.world_directory.exists():
                    shutil.copytree(
                        self.world_directory, target.world_directory, dirs_exist_ok=True
                    )
                self.run_path.rename(target.run_path)
        except FileError:
            target.release()
            raise
        self.release()
        return target

    def delete(self) -> None:
        """Delete the run and its directory, or raise RunLockedError if it is open."""
        self.acquire(new=False)
        try:
            with wrap_file_errors(self.run_path):
                self.run_path.unlink(missing_ok=True)
        finally:
            self.release()

    def _get_stop_request_path(self, owner: LockOwner) -> Path:
        return self.path / f"stop-{owner.token}"

    def _remove_transient_files(self) -> None:
        for pattern in (self.preview_path.name, self._owner_path.name, "stop-*", ".*.draft"):
            for path in self.path.glob(pattern):
                path.unlink(missing_ok=True)


def get_runs_directory() -> Path:
    """Return the parent of all run directories, in the user's state directory."""
    return user_state_path("tui-evo") / "runs"


def list_run_directories() -> list[RunDirectory]:
    """Return the directory of every saved run, newest first."""
    directories = []
    with suppress(OSError):
        for path in get_runs_directory().iterdir():
            with suppress(SettingError):
                directories.append(RunDirectory(unquote(path.name)))
    saved = (directory for directory in directories if directory.modified_time)
    return sorted(saved, key=lambda directory: -directory.modified_time)


def acquire_numbered_directory(prefix: str) -> RunDirectory:
    """Acquire a new directory named `prefix`-N, where N exceeds that of every such saved run."""
    prefix = escape_unprintable(prefix).replace(":", "-")[:50]  # colons break scp and some disks
    pattern = re.compile(rf"{re.escape(prefix)}-(\d{{1,9}})")
    matches = (pattern.fullmatch(directory.name) for directory in list_run_directories())
    number = max((int(match[1]) for match in matches if match), default=0)
    while True:
        number += 1
        with suppress(RunLockedError):
            directory = RunDirectory(f"{prefix}-{number}")
            directory.acquire(new=True)
            return directory


def _create_lock(directory: Path) -> BaseFileLock:
    """Return an flock-based lock, or a PID file lock if the file system lacks flock."""
    if _supports_system_locks(directory.parent):
        return FileLock(directory / "lock", thread_local=False)
    return SoftFileLock(directory / "soft-lock", thread_local=False)


def _supports_system_locks(directory: Path) -> bool:
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        finally:
            os.close(descriptor)
    except OSError as error:
        return error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)
    return True


def _get_mtime(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
