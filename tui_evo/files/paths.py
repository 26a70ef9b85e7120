"""Resolves and classifies the paths that users give."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tui_evo.errors import UserError
from tui_evo.files.standard_streams import resolve_descriptor

PathLike = str | os.PathLike[str]

_MAX_SYMLINKS = 40  # Linux's limit


def expand_user_path(path: PathLike) -> Path:
    """Return `path` with `~` expanded. An unknown `~name` is unchanged, as in a shell.

    Raises:
        UserError: If `path` contains a null character.
    """
    text = os.fspath(path)
    if "\0" in text:
        raise UserError("a path cannot hold a zero byte")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib's raises on an unknown name)


def resolve_input_path(path: PathLike, suffixes: Sequence[str] = (".json",)) -> Path:
    """Return `path` if it exists, or else the first file that it names with one of `suffixes`.

    Saving adds a missing suffix, so reading accepts the same name. With no match, return `path`.
    """
    expanded_path = expand_user_path(path)
    if os.path.lexists(expanded_path):
        return expanded_path
    candidates = (Path(f"{expanded_path}{suffix}") for suffix in suffixes)
    return next(filter(os.path.isfile, candidates), expanded_path)


def is_same_file(first: PathLike, second: PathLike) -> bool:
    """Return whether two paths name one file, through any link, even if it does not exist yet."""
    first_path, second_path = (
        expand_user_path(path if (fd := find_descriptor(path)) is None else f"/dev/fd/{fd}")
        for path in (first, second)
    )
    try:
        return first_path.samefile(second_path)
    except OSError:
        return os.path.realpath(first_path) == os.path.realpath(second_path)


def find_descriptor(path: PathLike) -> int | None:
    """Return this process's descriptor for a `path` such as /dev/stdout or /dev/fd/3, or None."""
    link = expand_user_path(path)
    with suppress(OSError):  # not a symbolic link
        for _ in range(_MAX_SYMLINKS):
            if link.name.isdecimal() and link.parent.samefile("/dev/fd"):
                return resolve_descriptor(int(link.name))
            link = link.parent / link.readlink()
    return None


def is_stream(path: PathLike) -> bool:
    """Return whether `path` is a pipe, a device, or an open descriptor, even of a regular file."""
    try:
        mode = expand_user_path(path).stat().st_mode
    except OSError:
        return False
    return find_descriptor(path) is not None or not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def require_regular_file(path: Path) -> None:
    """Raise `UserError` if `path` is not a regular file, or `OSError` if it does not exist."""
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):
        raise UserError("a folder, not a file" if stat.S_ISDIR(mode) else "not a regular file")
