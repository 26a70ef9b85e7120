"""Parses typed, pasted or dropped paths, and abbreviates paths for display."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tui_evo.errors import UserError
from tui_evo.files.paths import expand_user_path, resolve_input_path

MAX_PATH_LENGTH = 4096


def get_working_directory() -> Path:
    """Return the working directory, or the home directory if it has been deleted."""
    try:
        return Path.cwd()
    except OSError:  # it has been deleted
        return Path.home()


def parse_path(text: str, directory: Path, suffixes: Sequence[str] = ()) -> Path:
    """Return the path that `text` names, relative to `directory`.

    The first of these that exists is returned: `text` verbatim, stripped, and shell-unquoted.
    Otherwise enclosing quotes are removed, a `file://` URL is decoded, and the first of `suffixes`
    that names an existing file is appended.

    Raises:
        UserError: If `text` is blank, too long or has several lines.
    """
    trimmed = text.strip()
    if not trimmed or len(text) > MAX_PATH_LENGTH or "\n" in trimmed or "\r" in trimmed:
        raise UserError("that is not the path of one file")
    candidates = [text, trimmed]
    with suppress(ValueError):
        [unquoted] = shlex.split(trimmed)
        candidates.append(unquoted)
        trimmed = unquoted if trimmed[0] in "'\"" else trimmed
    with suppress(ValueError):
        if trimmed.startswith("file://"):
            trimmed = unquote(urlsplit(trimmed).path, errors="surrogateescape")
    for path in (directory / expand_user_path(candidate) for candidate in candidates):
        if os.path.lexists(path):
            return path
    return resolve_input_path(directory / expand_user_path(trimmed), suffixes)


def abbreviate_path(path: Path, max_length: int) -> str:
    """Return `path` with `~` for the home directory, truncated on the left to `max_length`."""
    text = f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
    text = text.removesuffix("/.")
    return text if len(text) <= max_length else "…" + text[1 - max_length :]
