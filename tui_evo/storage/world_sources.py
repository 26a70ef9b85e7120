"""Records the origin and the source of a run's user-defined world in its run directory.

The run file contains neither, because it may be shared, and opening it must never run code.
"""

import glob
import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tui_evo.errors import FileError, UserError, wrap_file_errors
from tui_evo.files.writing import open_atomic
from tui_evo.storage.run_directory import RunDirectory, list_run_directories
from tui_evo.storage.run_file import read_header
from tui_evo.worlds.base import World
from tui_evo.worlds.inputs import hash_source
from tui_evo.worlds.registry import (
    SourceChangedError,
    WorldSource,
    deserialize_world,
    find_loaded_class,
    get_loaded_classes,
    get_stored_name,
    get_world_reference,
    is_user_code,
    resolve_world_class,
    serialize_world,
)
from tui_evo.worlds.world_file import FileWorld, open_world_file, read_source, write_sources
lazy from tui_evo.worlds.kit.loading import hash_texts

_ORIGIN_FILE_NAME = "origin"


def save_world_sources(directory: RunDirectory, world: World) -> None:
    """Record in `directory` where `world` was loaded from, unless it is built in.

    A world file's source and data files are copied too, so that the run survives their editing.
    """
    if not is_user_code(serialize_world(world)):
        return
    if isinstance(world, FileWorld):
        if world.path.resolve().is_relative_to(directory.world_directory.resolve()):
            return
        write_sources(directory.world_directory, world.path, world.files)
    path = directory.world_directory / _ORIGIN_FILE_NAME
    origin = os.fsencode(get_world_reference(type(world)))
    with wrap_file_errors(path):
        if not (path.exists() and path.read_bytes() == origin):
            path.parent.mkdir(exist_ok=True)
            with open_atomic(path) as file:
                file.write(origin)


def load_run_world(
    directory: RunDirectory,
    world_source: WorldSource | None = None,
    format_command: Callable[[str], str] | None = None,
) -> None:
    """Load the user code that the run in `directory` needs, if any.

    Args:
        directory: The run's directory.
        world_source: The world that the user named. The default is the recorded origin.
        format_command: Returns the user's command with a given `--world` value, for the error
            message. The default command resumes the run in the app.

    Raises:
        FileError: The world cannot be loaded, or has changed since the run was saved.
    """
    stored_world = read_header(directory.run_path).world
    if not is_user_code(stored_world) or (world_source is None and find_loaded_class(stored_world)):
        return
    if world_source is None:
        with suppress(OSError):
            world_source = os.fsdecode((directory.world_directory / _ORIGIN_FILE_NAME).read_bytes())
    try:
        world_class = resolve_world_class(world_source) if world_source else None
        accept_legacy_digests()
        deserialize_world(stored_world, world_class)
    except UserError as error:
        message = str(error)
        if isinstance(error, SourceChangedError):
            cause = f"{error.file_name} has changed since {directory.name} was saved"
            message = f"{cause}; {error.suggest_command(directory.name)}"
        if copy := _find_loadable_copy(directory, stored_world):
            if format_command:
                command = format_command(str(copy))
            else:
                command = directory.format_resume_command(f"--world {shlex.quote(str(copy))}")
            message += f"; to go on with its source as it was: {command}"
        elif isinstance(error, SourceChangedError):
            for path in _find_copies(directory, error.file_name):
                message += f"; the run's copy of that file is {path}"
        raise FileError(message) from None


def accept_legacy_digests() -> None:
    """Let loaded worlds open release 2.0.0's files after an edit of comments or formatting.

    That release hashed the exact text, so this needs a saved run's copy of that text.
    """
    for world_class in get_loaded_classes():
        if not issubclass(world_class, FileWorld):
            continue
        expected_hashes = [hash_source(text) for text in world_class.legacy_sources.values()]
        for texts in _read_copies([*world_class.legacy_sources]):
            digest = hash_texts(texts)
            with suppress(SyntaxError):
                if (
                    digest not in world_class.accepted_digests
                    and [*map(hash_source, texts)] == expected_hashes
                ):
                    world_class.accepted_digests.append(digest)


def find_legacy_source(stored_world: Mapping[str, Any], world_class: type[World]) -> str | None:
    """Return the source of a world that release 2.0.0 serialized, if any saved run has a copy."""
    helper_names = [*world_class.legacy_sources][1:] if issubclass(world_class, FileWorld) else []
    copies = _read_copies([Path(get_stored_name(stored_world)).name, *helper_names])
    digest = stored_world.get("digest")
    return next((texts[0] for texts in copies if hash_texts(texts) == digest), None)


def _read_copies(file_names: Sequence[str]) -> Iterator[list[str]]:
    """Yield the texts of `file_names` from each saved run that has copies of them all."""
    for directory in list_run_directories():
        with suppress(UserError):
            yield [read_source(directory.world_directory / name) for name in file_names]


def _find_copies(directory: RunDirectory, file_name: str) -> Iterator[Path]:
    return directory.world_directory.rglob(glob.escape(Path(file_name).name))


def _find_loadable_copy(directory: RunDirectory, stored_world: Mapping[str, Any]) -> Path | None:
    """Return the run's copy of its world file, if that still matches `stored_world`.

    It does not if it reads an edited file by a path that is not relative to `__file__`.
    """
    for path in _find_copies(directory, get_stored_name(stored_world)):
        with suppress(UserError):
            deserialize_world(stored_world, open_world_file(path))
            return path
    return None
