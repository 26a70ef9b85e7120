"""Stores the result of each finished run, so that an interrupted experiment can resume."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from platformdirs import user_cache_path

from tui_evo.errors import UserError
from tui_evo.evolution.champion import Champion
from tui_evo.experiments.job import JobResult
from tui_evo.worlds.registry import is_user_code

RETENTION_DAYS = 90

Entry = tuple[int, int, JobResult]  # arm index, seed, result


class ResultJournal:
    """An append-only file in the user's cache, with one checksummed line for each finished run.

    It is a context manager that locks one journal: an unfinished one of an identical experiment,
    or a new one. It reads all journals of the same `jobs`, but appends to and deletes only that
    one. I/O errors are ignored, since a lost result is simply computed again.

    Args:
        jobs: The encoded job of each arm.
        seed_count: The number of runs in each arm.
    """

    def __init__(self, jobs: Sequence[str], seed_count: int) -> None:
        self._directory = user_cache_path("tui-evo") / "experiments"
        identity = "\n".join(map(_get_job_identity, jobs))
        self._jobs_digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
        self._name_prefix = f"{self._jobs_digest}-{seed_count}"
        self._path = self._directory / f"{self._name_prefix}-{os.urandom(8).hex()}.jsonl"
        self._lock_descriptor: int | None = None
        self._written_runs: set[tuple[int, int]] = set()

    def __enter__(self) -> Self:
        with suppress(OSError):
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not any(map(self._try_lock, self._directory.glob(f"{self._name_prefix}-*.jsonl"))):
                self._try_lock(self._path, os.O_CREAT)
            self._path.touch()
            self._remove_expired()
            self._truncate_stale()
        self._written_runs = {(index, seed) for index, seed, _ in _read_entries(self._path)}
        return self

    def __exit__(self, *_: object) -> None:
        if not self._written_runs:
            self.discard()
        if self._lock_descriptor is not None:
            os.close(self._lock_descriptor)

    def read(self) -> Iterator[Entry]:
        """Yield the entries of every journal of the same jobs. A run may appear more than once."""
        for path in self._list_related_journals():
            yield from _read_entries(path)

    def write(self, arm_index: int, seed: int, result: JobResult) -> None:
        """Append `result`, unless this journal already has that run."""
        if (arm_index, seed) in self._written_runs:
            return
        self._written_runs.add((arm_index, seed))
        entry = msgspec.json.encode((arm_index, seed, result))
        with suppress(OSError), self._path.open("ab") as file:
            # The leading newline terminates any partial line from a crash.
            file.write(b"\n" + _compute_checksum(entry) + b" " + entry)

    def discard(self) -> None:
        """Delete this journal's file."""
        with suppress(OSError):
            self._path.unlink()

    def _list_related_journals(self) -> list[Path]:
        return list(self._directory.glob(f"{self._jobs_digest}-*.jsonl"))

    def _try_lock(self, path: Path, open_flags: int = 0) -> bool:
        """Lock `path` and use it as this journal. Return False if another experiment has it."""
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDWR | open_flags, 0o600)
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if path.exists():  # its previous owner may just have deleted it
                    self._path, self._lock_descriptor = path, descriptor
                    return True
            os.close(descriptor)
        return False

    def _truncate_stale(self) -> None:
        """Empty each related journal in which a champion no longer reproduces its fitness."""
        for path in self._list_related_journals():
            if any(_is_stale(result) for _, _, result in _read_entries(path)):
                os.truncate(path, 0)

    def _remove_expired(self) -> None:
        cutoff_time = time.time() - RETENTION_DAYS * 24 * 3600
        for path in self._directory.glob("*.jsonl"):
            if path.stat().st_mtime < cutoff_time:
                path.unlink()


def _get_job_identity(job: str) -> str:
    """Return `job` without a world's source, whose digests ignore comments and formatting."""
    return repr(msgspec.json.decode(job, type=dict) | {"source": None})


def _is_stale(result: JobResult) -> bool:
    """Return whether the champion's fitness has changed. Only user code can do so undetected."""
    if result.champion is None or not is_user_code(result.champion["world"]):
        return False
    try:
        return bool(Champion.from_document(result.champion).mismatched_scores)
    except UserError:
        return True


def _read_entries(path: Path) -> Iterator[Entry]:
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            checksum, _, entry = line.rstrip().partition(b" ")
            if checksum == _compute_checksum(entry):
                yield msgspec.json.decode(entry, type=Entry)


def _compute_checksum(entry: bytes) -> bytes:
    return hashlib.sha256(entry).hexdigest()[:16].encode()
