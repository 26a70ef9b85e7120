"""Loads, identifies and copies users' world files. Only `open_world_file` runs one."""

import os
from collections.abc import Container
from contextlib import suppress
from functools import cache
from importlib import resources
from importlib.util import decode_source
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from tokenize import detect_encoding
from typing import TYPE_CHECKING, Any, ClassVar

from tui_evo.errors import SettingError, UserError, wrap_file_errors
from tui_evo.files.paths import PathLike, expand_user_path
from tui_evo.files.reading import open_regular_file, read_bytes
from tui_evo.files.writing import open_atomic
from tui_evo.worlds.base import World
from tui_evo.worlds.inputs import WorldInputs, hash_content, hash_source
lazy from tui_evo.worlds.kit.loading import hash_texts, load_class_from_source

if TYPE_CHECKING:
    from tui_evo.worlds.kit.world import KitWorld

WORLD_FILE_SUFFIX = ".py"
INPUTS_KEY = "input-files"  # not an identifier, so it cannot be a setting's name
STORED_KEYS = "name", "digest", INPUTS_KEY  # of a stored world; the rest are its settings

Sources = dict[str, bytes]  # a world's file, helpers and data, by path relative to its directory


class FileWorld(World):
    """A mixin that identifies a user's world by its path and digests, as well as by its name."""

    path: ClassVar[Path]
    source: ClassVar[str]
    inputs: ClassVar[WorldInputs]
    digest: ClassVar[str]  # of the source and the inputs that it read while loading
    # Stored digests that identify this source; the first is the one to store.
    accepted_digests: ClassVar[list[str]]
    legacy_sources: ClassVar[dict[str, str]]  # the texts in release 2.0.0's digest, by path

    @property
    def files(self) -> Sources:
        """The world's file, and those of its inputs that are within the size limit."""
        encoding, _ = detect_encoding(BytesIO(self.source.encode()).readline)
        inputs = self.inputs.files.items()
        return {
            self.path.name: self.source.encode(encoding),
            **{name: file.content for name, file in inputs if file.content is not None},
        }

    @property
    def score_scale(self) -> str:
        return f"{self.path.name} {self.digest[:6]}{super().score_scale.removeprefix(self.name)}"

    def to_settings(self) -> dict[str, Any]:
        return super().to_settings() | {"world": type(self)}  # the file may have changed since


def is_world_file(path: PathLike) -> bool:
    """Return whether `path` has the suffix of a world file."""
    return str(path).lower().endswith(WORLD_FILE_SUFFIX)


def read_source(path: PathLike) -> str:
    """Return the source at `path`, decoded as Python would, with universal newlines.

    Raises:
        UserError: The file cannot be read or decoded.
    """
    with wrap_file_errors(path):
        try:
            with open_regular_file(path) as file:
                # `read_bytes` rejects an empty file, but a helper's __init__.py may be one.
                is_empty = not file.read(1)
            return "" if is_empty else decode_source(read_bytes(path))
        except SyntaxError, UnicodeDecodeError:
            raise UserError("not text in UTF-8") from None


def write_template(path: str | Path) -> None:
    """Write the example world that `tui-evo new` provides to `path`, atomically."""
    with open_atomic(path) as file:
        file.write(resources.read_binary("tui_evo.worlds.kit", "rocket.py.txt"))


def open_world_file(path: PathLike) -> type[FileWorld]:
    """Run the file at `path`, and return its world class. Raises UserError if it is invalid."""
    source, file = read_source(path), expand_user_path(path).absolute()
    return _create_file_class(load_class_from_source(source, str(file)), file)


@cache
def _create_file_class(world_class: type[KitWorld], path: Path) -> type[FileWorld]:
    helpers = {
        os.path.relpath(file, path.parent): text
        for file, text in world_class.script.sources.items()
        if file != world_class.script.file and Path(file).is_relative_to(path.parent)
    }
    names = sorted(
        helpers, key=lambda name: name.removesuffix(WORLD_FILE_SUFFIX).removesuffix("/__init__")
    )
    legacy_sources = {path.name: world_class.source, **{name: helpers[name] for name in names}}
    attributes = {
        "path": path,
        "inputs": world_class.inputs,
        "accepted_digests": [hash_source(world_class.source), hash_texts(legacy_sources.values())],
        "legacy_sources": legacy_sources,
    }
    file_class: type[FileWorld] = type(world_class.__name__, (FileWorld, world_class), attributes)
    reject_reserved_settings(file_class, STORED_KEYS)
    return file_class


def open_sources(path: Path, files: Sources) -> type[FileWorld]:
    """Run the world at `path` if its directory still has `files`, or else a temporary copy."""
    if contains_sources(path.parent, files):
        return open_world_file(path)
    directory = _create_temporary_directory(path, frozendict(files))
    return open_world_file(write_sources(Path(directory.name), path, files))


@cache
def _create_temporary_directory(*_key: object) -> TemporaryDirectory[str]:
    """Return a directory that the cache keeps until exit, as a world may read it at any time."""
    return TemporaryDirectory(prefix="tui-evo-")


def contains_sources(directory: Path, files: Sources) -> bool:
    """Return whether `directory` has `files`, ignoring comments and formatting in Python files."""
    with suppress(UserError, OSError):
        for name, content in files.items():
            with open_regular_file(directory / name) as file:
                actual = file.read()
            if actual != content and hash_content(name, actual) != hash_content(name, content):
                return False
        return True
    return False


def get_copy_path(directory: Path, path: Path, files: Sources) -> Path:
    """Return the path of the copy of `path`, nested so that all `files` stay in `directory`."""
    depth = max(Path(name).parts.count(os.pardir) for name in files)
    parts = Path(os.path.normpath(path)).parts[1:]
    return directory.joinpath(*("_",) * (depth + 1 - len(parts)), *parts[-1 - depth :])


def write_sources(directory: Path, path: Path, files: Sources) -> Path:
    """Copy the `files` of the world at `path` into `directory`, and return the copy's path."""
    copy = get_copy_path(directory, path, files)
    for name, content in files.items():
        target = Path(os.path.normpath(copy.parent / name))
        if not contains_sources(target.parent, {target.name: content}):
            with wrap_file_errors(directory):
                target.parent.mkdir(parents=True, exist_ok=True)
            with open_atomic(target) as file:
                file.write(content)
    return copy


def reject_reserved_settings(world_class: type[World], reserved_names: Container[str]) -> None:
    """Raise SettingError if a setting of `world_class` has one of `reserved_names`."""
    for setting in world_class.SETTINGS:
        if setting.name in reserved_names:
            owner = (
                world_class.path.name if issubclass(world_class, FileWorld) else world_class.name
            )
            raise SettingError(
                f"{owner}: the setting {setting.name!r} clashes with one of tui-evo's own; "
                "give it another name"
            )
