"""Prevents a command's output files from overwriting its inputs or files of another format.

A command takes `@force_option`, calls `check_output_files` before its work, and prints its results
even if a file then fails: `try: save() finally: report()`.
"""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import click

from tui_evo.cli.options import get_option_files
from tui_evo.errors import SettingError, UserError, wrap_file_errors
from tui_evo.files.paths import (
    PathLike,
    expand_user_path,
    is_same_file,
    is_stream,
    resolve_input_path,
)
from tui_evo.files.reading import CHAMPION_FILE, FileFormat
from tui_evo.files.writing import require_writable, require_writable_stream
lazy from tui_evo.evolution.champion import require_champion_suffix

force_option = click.option(
    "--force", is_flag=True, help="Let an output replace an input, or a file of another kind."
)
_FORCE_HINT = "choose another name, or add --force"


class OutputFile(NamedTuple):
    """A file that a command will write, and the format that it may replace without `--force`."""

    flag: str  # its name in error messages, such as "--out"
    path: str | None  # None if it was not requested
    file_format: FileFormat


def check_output_files(
    *outputs: OutputFile, inputs: Iterable[PathLike | None] = (), force: bool
) -> None:
    """Raise `UserError` now for any of `outputs` that would fail or destroy data later.

    Paths given as settings, such as `--body`, are added to `inputs`. With `force`, an output may
    replace an input or a file of another format.
    """
    requested = [
        (flag, path, file_format) for flag, path, file_format in outputs if path is not None
    ]
    sources = [
        resolve_input_path(source)
        for source in (*inputs, *get_option_files())
        if source is not None
    ]
    for (flag, path, _), (other_flag, other_path, _) in combinations(requested, 2):
        if is_same_file(path, other_path) and not (is_stream(path) and is_stream(other_path)):
            raise SettingError(f"{other_flag} needs a file of its own, but {flag} names it too")
    for flag, path, file_format in requested:
        if file_format is CHAMPION_FILE:
            require_champion_suffix(path)
        if not force and any(is_same_file(path, source) for source in sources):
            raise SettingError(
                f"{flag} needs a file of its own, but {path} is an input; {_FORCE_HINT}"
            )
        if is_stream(path):
            require_writable_stream(path)
        else:
            require_writable(path)
            if not force:
                _require_format(path, file_format)


def _require_format(path: str, file_format: FileFormat) -> None:
    with wrap_file_errors(path):
        target = expand_user_path(path)
        if target.exists() and target.stat().st_size and not file_format.matches(target):
            raise UserError(f"it exists and is not {file_format.description}; {_FORCE_HINT}")
