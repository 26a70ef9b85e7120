"""The table of built-in worlds, and the conversion of worlds to and from references and JSON.

Resolving a reference that the user gives may run code. Deserializing a stored world never does:
its class must be loaded already.
"""

import copyreg
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import decode_source
from pathlib import Path
from typing import Any, cast

from tui_evo.errors import SettingError, UserError, quote_value
from tui_evo.files.paths import PathLike
from tui_evo.files.reading import convert_document
from tui_evo.settings import Choice
from tui_evo.worlds.base import World
from tui_evo.worlds.examples import car, maze, poles, xor
from tui_evo.worlds.flappy.world import Flappy
from tui_evo.worlds.inputs import WorldInputs
from tui_evo.worlds.kit.loading import load_class_from_module
from tui_evo.worlds.kit.world import KitWorld
from tui_evo.worlds.walker.world import Walker
from tui_evo.worlds.world_file import (
    INPUTS_KEY,
    STORED_KEYS,
    WORLD_FILE_SUFFIX,
    FileWorld,
    Sources,
    is_world_file,
    open_sources,
    open_world_file,
)
lazy from tui_evo.worlds.gym.world import create_gym_world_class

WORLDS: dict[str, type[World]] = {
    "walker": Walker,
    "flappy": Flappy,
    "car": load_class_from_module(car),
    "maze": load_class_from_module(maze),
    "poles": load_class_from_module(poles),
    "xor": load_class_from_module(xor),
}

GYM_PREFIX = "gym:"

WorldSource = PathLike | World | type[World]

_loaded_classes: dict[type[World], None] = {}  # an ordered set, most recently requested last


class SourceChangedError(UserError):
    """A stored world's source, helper or data file differs from that of `world_class`."""

    def __init__(self, file_name: str, world_class: type[World]) -> None:
        super().__init__(f"{file_name} has changed since this was saved")
        self.file_name, self.world_class = file_name, world_class

    def suggest_command(self, source: PathLike) -> str:
        """Return advice on transferring the champion of the file or named run `source`."""
        flags = "--from", os.fspath(source), WORLD.flag, get_world_reference(self.world_class)
        command = f"tui-evo evolve {shlex.join(flags)} --generations 100"
        return f"to carry its champion over to the edited world: {command}"


@contextmanager
def suggest_transfer(path: PathLike) -> Iterator[None]:
    """Add to a SourceChangedError the command that transfers the champion in `path`."""
    try:
        yield
    except SourceChangedError as error:
        raise UserError(f"{error}; {error.suggest_command(path)}") from None


class _WorldChoice(Choice):
    """The `--world` setting. Its value is a string, and parsing it runs no code."""

    @property
    def metavar(self) -> str:
        return "NAME|FILE.py|gym:ID"

    @property
    def allowed_values(self) -> str:
        return f"{', '.join(self.choices)}, a {WORLD_FILE_SUFFIX} file or {GYM_PREFIX}ID"

    def is_path(self, value: Any) -> bool:
        is_text = isinstance(value, str | os.PathLike)
        return is_text and not str(value).lower().startswith(GYM_PREFIX) and is_world_file(value)

    def parse(self, value: Any) -> Any:
        if isinstance(value, World) or (isinstance(value, type) and issubclass(value, World)):
            return get_world_reference(resolve_world_class(value))
        if self.is_path(value):
            return os.fspath(value)
        if isinstance(value, str) and value.strip().lower().startswith(GYM_PREFIX):
            return GYM_PREFIX + value.strip()[len(GYM_PREFIX) :]
        return super().parse(value)


WORLD = _WorldChoice(
    "world",
    "walker",
    f"What evolves: {', '.join(WORLDS)}, a Python file (which is run), or a Gymnasium task.",
    {name: world.summary for name, world in WORLDS.items()},
)


def resolve_world_class(source: object) -> type[World]:
    """Return the class for `source`: a world, a class, or a value of `--world`.

    A world file or a Gymnasium module is run, and its class is registered as loaded.

    Raises:
        UserError: `source` is unknown, or its code fails to load.
    """
    if isinstance(source, World):
        return type(source)
    if isinstance(source, type) and issubclass(source, World):
        return source
    text = WORLD.parse(source)
    if text in WORLDS:
        return WORLDS[text]
    world_class = open_world_file(text) if WORLD.is_path(text) else _load_gym_class(text)
    return _register_class(world_class)


def _register_class(world_class: type[World]) -> type[World]:
    _loaded_classes.pop(world_class, None)
    _loaded_classes[world_class] = None
    copyreg.pickle(world_class, _reduce_world)
    return world_class


def get_loaded_classes() -> list[type[World]]:
    """Return the world files and Gymnasium tasks loaded by this process, most recent first."""
    return [*_loaded_classes][::-1]


def resolve_optional_world_class(source: WorldSource | None) -> type[World] | None:
    """Return `resolve_world_class(source)`, or None if `source` is None."""
    return None if source is None else resolve_world_class(source)


def _load_gym_class(name: str) -> type[World]:
    """Load `gym:ID`. For `gym:module:ID`, record the files that importing and probing read."""
    identifier = name.removeprefix(GYM_PREFIX)
    module_name = identifier.rpartition(":")[0]
    if not module_name:
        return create_gym_world_class(identifier)
    inputs = WorldInputs(Path(module_name).absolute())
    world_class = inputs.record_reads(lambda: create_gym_world_class(identifier))
    if world_class.inputs:  # a cached class, whose inputs are already recorded
        return world_class
    if file := getattr(sys.modules.get(module_name), "__file__", None):
        paths = [Path(file).absolute(), *(each.path for each in inputs.files.values())]
        inputs = WorldInputs(paths[0])
        for path in paths:
            inputs.record_file(path)
    world_class.inputs = inputs
    return world_class


def _reduce_world(world: World) -> tuple[Callable[..., World], tuple[Any, ...]]:
    """Pickle and copy a world whose class was made at run time, and so cannot be imported."""
    files = world.files if isinstance(world, FileWorld) else None
    arguments = get_world_reference(type(world)), files, _get_class_identity(type(world))
    return _restore_world, (*arguments, dict(world.settings))


def _restore_world(
    reference: str, files: Sources | None, identity: dict[str, Any], settings: dict[str, Any]
) -> World:
    if files is None:
        world_class = resolve_world_class(reference)
    else:
        path = Path(reference)
        text = decode_source(files[path.name])
        loaded = [
            world_class
            for world_class in get_loaded_classes()
            if issubclass(world_class, FileWorld) and is_stored_as(world_class, identity)
        ]
        loaded.sort(key=lambda world_class: (world_class.path != path, world_class.source != text))
        world_class = loaded[0] if loaded else _register_class(open_sources(path, files))
    world = world_class(**settings)
    require_unchanged(world_class, identity, complete=True)
    return world


for _world_class in WORLDS.values():
    if issubclass(_world_class, KitWorld):
        copyreg.pickle(cast(type[World], _world_class), _reduce_world)


def load_world(world: PathLike, /, **settings: Any) -> World:
    """Return a world with `settings`.

    Args:
        world: A built-in world's name, `gym:ID`, or the path of a Python file, which is run.

    Raises:
        UserError: The world cannot be loaded, or a setting is invalid.
    """
    return resolve_world_class(world)(**settings)


def get_world_reference(world_class: type[World]) -> str:
    """Return the value of `--world` that selects `world_class` from any directory."""
    return str(world_class.path) if issubclass(world_class, FileWorld) else world_class.name


def _get_class_identity(world_class: type[World]) -> dict[str, Any]:
    stored: dict[str, Any] = {"name": world_class.name}
    if issubclass(world_class, FileWorld):
        stored["digest"] = world_class.accepted_digests[0]
    if world_class.inputs and (digests := world_class.inputs.digests):
        stored[INPUTS_KEY] = [list(each) for each in digests]
    return stored


def serialize_world(world: World) -> dict[str, Any]:
    """Return JSON with the name, the digests of user files, and the non-default settings.

    Raises:
        SettingError: The class of `world` is neither built in nor loadable by reference.
    """
    stored = _get_class_identity(type(world))
    is_loadable = isinstance(world, FileWorld) or world.name.startswith(GYM_PREFIX)
    if not is_loadable and WORLDS.get(world.name) is not type(world):
        raise SettingError(
            f"the world {type(world).__name__} cannot be saved or sent to a worker: "
            "it would not open as itself"
        )
    for setting in world.SETTINGS:
        value = world.settings[setting.name]
        default = None if setting.default is None else setting.parse(setting.default)
        if value not in (None, default):
            stored[setting.name] = setting.to_json(value)
    return stored


def deserialize_world(stored: Mapping[str, Any], source: WorldSource | None = None) -> World:
    """Return the world that `serialize_world` stored. `source` is as in `resolve_stored_class`.

    An unknown key raises SettingError, because it could change the score.
    """
    world_class = resolve_stored_class(stored, source)
    declarations = {setting.name: setting for setting in world_class.SETTINGS}
    world = world_class(
        **{
            key: declarations[key].from_json(value) if key in declarations else value
            for key, value in stored.items()
            if key not in STORED_KEYS
        }
    )
    if world_class.inputs:
        # `setup` and `start` may have read more files.
        require_unchanged(world_class, stored, complete=True)
    return world


def create_with_stored_settings(world_class: type[World], stored: Mapping[str, Any]) -> World:
    """Return an instance of `world_class` with the `stored` settings that it still accepts."""
    settings = {}
    for setting in world_class.SETTINGS:
        if setting.name in stored:
            with suppress(UserError):
                settings[setting.name] = setting.from_json(stored[setting.name])
    return world_class(**settings)


def get_stored_name(stored: Mapping[str, Any]) -> str:
    """Return the name of the `stored` world, as `--world` takes it."""
    return f"{stored.get('name')}{WORLD_FILE_SUFFIX if 'digest' in stored else ''}"


def is_user_code(stored: Mapping[str, Any]) -> bool:
    """Return whether the `stored` world is a world file or a Gymnasium task in a user's module."""
    name = str(stored.get("name")).strip().lower()
    return "digest" in stored or (
        name.startswith(GYM_PREFIX) and ":" in name.removeprefix(GYM_PREFIX)
    )


def find_loaded_class(stored: Mapping[str, Any]) -> type[World] | None:
    """Return the most recently loaded class that matches the `stored` world, or None."""
    return next(
        (world_class for world_class in get_loaded_classes() if is_stored_as(world_class, stored)),
        None,
    )


def is_stored_as(world_class: type[World], stored: Mapping[str, Any]) -> bool:
    """Return whether `world_class` is the `stored` world, unchanged."""
    try:
        require_unchanged(world_class, stored)
    except UserError:
        return False
    return True


def require_unchanged(
    world_class: type[World], stored: Mapping[str, Any], *, complete: bool = False
) -> None:
    """Check that `world_class` is the `stored` world.

    A file is identified by its source, so it may be moved or renamed. `complete` means that a world
    has been constructed with the stored settings, so that a missing input is a change too.

    Raises:
        SourceChangedError: `world_class` is an edited version of the stored world.
        UserError: It is a different world.
    """
    if issubclass(world_class, FileWorld):
        matches = stored.get("digest") in world_class.accepted_digests
        if not matches and "digest" in stored and world_class.name == stored.get("name"):
            raise SourceChangedError(world_class.path.name, world_class)
    else:
        matches = "digest" not in stored and world_class.name == stored.get("name")
    if not matches:
        raise UserError(
            f"its world is {get_stored_name(stored)}, not {get_world_reference(world_class)}"
        )
    expected = convert_document(stored.get(INPUTS_KEY, []), list[tuple[str, str]])
    if world_class.inputs and (
        name := world_class.inputs.find_changed_file(expected, complete=complete)
    ):
        raise SourceChangedError(name, world_class)


def resolve_stored_class(
    stored: Mapping[str, Any], source: WorldSource | None = None
) -> type[World]:
    """Return the class of the `stored` world, running no user code other than `source`.

    Raises:
        UserError: `source`, the world that the user asked for, does not match; or it is None, and
            the stored world is user code that is not loaded.
    """
    if "name" not in stored:
        raise SettingError("the world has no name")
    name = get_stored_name(stored)
    if source is not None:
        world_class = resolve_world_class(source)
        require_unchanged(world_class, stored)
        return world_class
    if not is_user_code(stored):
        if WORLD.is_path(WORLD.parse(stored["name"])):
            raise SettingError(f"the world {quote_value(name)} has no digest")
        return resolve_world_class(stored["name"])
    if loaded := find_loaded_class(stored):
        return loaded
    for world_class in get_loaded_classes():
        if world_class.name == stored["name"]:
            require_unchanged(world_class, stored)
    raise UserError(
        f"its world is {name}, and opening a file never runs code; "
        f"if you trust that code, add --world {shlex.quote(name)}"
    )
