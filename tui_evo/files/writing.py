"""Writes files atomically, and formats JSON and CSV for them."""

import csv
import errno
import io
import json
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from tui_evo.errors import UserError, wrap_file_errors
from tui_evo.files.paths import (
    PathLike,
    expand_user_path,
    find_descriptor,
    is_stream,
    require_regular_file,
)

SPREADSHEET_FORMULA_PREFIXES = "=", "+", "-", "@"
_MAX_BUFFERED_BYTES = 16 * 2**20  # a stream's content beyond this goes to a temporary file
_temporary_paths: set[Path] = set()  # of writes in progress


@contextmanager
def open_atomic(path: PathLike, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Yield a binary file whose content replaces `path` only if the block succeeds.

    Args:
        path: The destination. A pipe or device is written to, and not replaced.
        durable: Whether to sync the file and its directory to disk.

    Raises:
        FileError: If `path` cannot be written.
    """
    if is_stream(path):
        # The content is buffered, because writers may seek, and a failed one must send nothing.
        with SpooledTemporaryFile(_MAX_BUFFERED_BYTES) as buffer:
            yield buffer
            buffer.seek(0)
            with wrap_file_errors(path), open_output_stream(path) as stream:
                shutil.copyfileobj(buffer, stream)
        return
    with wrap_file_errors(path), _open_temporary_file(path) as (target_path, temporary_path, file):
        yield file
        file.flush()
        if durable:
            os.fsync(file.fileno())
        temporary_path.replace(target_path)
        if durable:
            _sync_directory(target_path.parent)


def write_json(path: PathLike, document: object, *, durable: bool = True) -> None:
    """Write `document` with `open_atomic`, indented, with each list of numbers on one line."""
    text = json.dumps(document, indent=1, allow_nan=False)
    text = re.sub(r"\[\n([-+.,\de\s]+)\]", lambda match: f"[{' '.join(match[1].split())}]", text)
    with open_atomic(path, durable=durable) as file:
        file.write(f"{text}\n".encode())


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return `rows` as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_escape_formula, row) for row in rows)
    return buffer.getvalue()


def open_output_stream(path: PathLike) -> IO[bytes]:
    """Open the stream `path` for appending.

    A descriptor is duplicated, because reopening /dev/stdout would lose its offset in a file.
    """
    descriptor = find_descriptor(path)
    if descriptor is None:
        return expand_user_path(path).open("ab")
    return os.fdopen(os.dup(descriptor), "wb")


def require_writable_stream(path: PathLike) -> None:
    """Raise `FileError` if the stream `path` is not writable.

    It is not opened, because closing a pipe would signal end of file to its reader.
    """
    descriptor = find_descriptor(path)
    with wrap_file_errors(path):
        if descriptor is not None:
            os.write(descriptor, b"")
        elif not os.access(expand_user_path(path), os.W_OK):
            raise UserError("permission denied")


def require_writable(path: PathLike) -> None:
    """Raise `FileError` unless a regular file can be written at `path`."""
    with wrap_file_errors(path), _open_temporary_file(path):
        pass


def remove_temporary_files() -> None:
    """Delete the temporary files of writes in progress, before the process exits abruptly."""
    for temporary_path in _temporary_paths.copy():
        with suppress(OSError):
            temporary_path.unlink()


def prune_directory(directory: Path, max_count: int) -> None:
    """Delete all but the `max_count` most recently modified files in a cache `directory`."""
    newest_first = sorted(directory.iterdir(), key=lambda path: -path.stat().st_mtime)
    for path in newest_first[max_count:]:
        path.unlink()


def _escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(SPREADSHEET_FORMULA_PREFIXES)
    return f"'{cell}" if is_formula else cell


@contextmanager
def _open_temporary_file(path: PathLike) -> Iterator[tuple[Path, Path, IO[bytes]]]:
    """Yield the real path of `path`, a temporary path beside it, and that file, open to write."""
    target_path = Path(os.path.realpath(expand_user_path(path)))  # writes through symbolic links
    target_exists = target_path.exists()
    if target_exists:
        require_regular_file(target_path)
        if not os.access(target_path, os.W_OK):
            raise UserError("the file is read-only")
    elif not target_path.parent.is_dir():
        raise UserError("its folder does not exist")
    temporary_path = target_path.with_name(f".{target_path.name[:48]}.{os.urandom(4).hex()}.draft")
    _temporary_paths.add(temporary_path)
    try:
        with temporary_path.open("xb") as file:
            if target_exists:
                temporary_path.chmod(stat.S_IMODE(target_path.stat().st_mode))
            yield target_path, temporary_path, file
    finally:
        temporary_path.unlink(missing_ok=True)
        _temporary_paths.discard(temporary_path)


def _sync_directory(directory: Path) -> None:
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some file systems cannot sync a directory, and a write-only one cannot be opened.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EACCES):
            raise
