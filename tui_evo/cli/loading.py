"""Loads the champions, races and runs that command-line arguments name.

A champion argument is a champion file, a run file, or the name of a saved run.
"""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from tui_evo.analysis.race import Race
from tui_evo.cli import print_message
from tui_evo.cli.options import drop_unset_options
from tui_evo.errors import FileError, SettingError, UserError, wrap_file_errors
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.state import RunState
from tui_evo.files.paths import PathLike, expand_user_path
from tui_evo.files.reading import CHAMPION_FILE, RUN_FILE
from tui_evo.run import Run, apply_to_resumed, create_run
from tui_evo.storage.autosave import Autosave
from tui_evo.storage.champion_files import open_data_file, open_in_edited_world
from tui_evo.storage.run_directory import RunDirectory
from tui_evo.storage.run_file import read_run
from tui_evo.storage.world_sources import accept_legacy_digests, load_run_world
from tui_evo.strategies import get_unused_settings
from tui_evo.worlds.base import World
from tui_evo.worlds.registry import (
    WORLD,
    WorldSource,
    resolve_optional_world_class,
    resolve_stored_class,
    resolve_world_class,
    serialize_world,
)

Notify = Callable[[str], None]  # shows a notice to the user


def find_saved_run(name: str) -> RunDirectory | None:
    """Return the saved run called `name`, or None if there is none or a file has that name."""
    try:
        path = expand_user_path(name)
        is_file = os.path.lexists(path) and not os.path.isdir(path)  # noqa: PTH112 (never raises)
        return None if is_file else RunDirectory.find(name)
    except UserError:
        return None


def is_run(name: str) -> bool:
    """Return whether `name` is the name of a saved run or the path of a run file."""
    try:
        return find_saved_run(name) is not None or RUN_FILE.matches(expand_user_path(name))
    except UserError, OSError:  # the loader reports it
        return False


def resolve_source_path(name: str) -> PathLike:
    """Return the path that is read for `name`, which no output may overwrite."""
    directory = find_saved_run(name)
    return directory.run_path if directory else name


def get_command_formatter() -> Callable[[str], str] | None:
    """Return a function that repeats the running command with a given `--world`, if one runs."""
    context = click.get_current_context(silent=True)
    if context is None or not context.obj:
        return None
    arguments: list[str] = context.obj
    end = arguments.index("--") if "--" in arguments else len(arguments)
    replaces_world = "worlds" not in context.params or len(context.params["worlds"]) == 1
    retained = [
        argument
        for previous, argument in zip(["", *arguments], arguments[:end], strict=False)
        if not (replaces_world and WORLD.flag in (previous, argument.partition("=")[0]))
    ]
    return lambda world: shlex.join([*retained, WORLD.flag, world, *arguments[end:]])


def load_run(name: str, world: WorldSource | None, command: str) -> RunState:
    """Load the run file or saved run `name`.

    `world` is the value of `--world`. `command` is named in the `FileError` that is raised if
    `name` is a champion.
    """
    if not os.path.isfile(expand_user_path(name)):  # noqa: PTH113 (never raises)
        directory = RunDirectory.find(name)
        load_run_world(directory, world, get_command_formatter())
        return read_run(directory.run_path, world_source=world)
    with wrap_file_errors(name):
        is_champion = CHAMPION_FILE.matches(expand_user_path(name))
    if is_champion:
        raise FileError(
            f"{name} is a champion, and {command} takes a run; 'tui-evo runs' lists them"
        )
    world_class = resolve_optional_world_class(world)
    accept_legacy_digests()
    return read_run(name, world_source=world_class)


def load_champion(name: str, world: WorldSource | None, command: str) -> Champion:
    """Load and rescore the champion of the file or saved run `name`. See `load_run`.

    A run's champion can be superseded later, so it is marked as not from a file: its descendants
    then embed its provenance.
    """
    world_class = resolve_optional_world_class(world)
    if not is_run(name):
        accept_legacy_digests()
        return Champion.load(name, world=world_class)
    champion = load_run(name, world_class, command).champion
    if champion is None:
        raise FileError(f"{name}: the run has no champion yet")
    with wrap_file_errors(name):
        return replace(
            Champion.from_document(champion.to_document(), world_class), is_from_file=False
        )


def load_race(paths: Sequence[str], world: str | None) -> Race:
    """Return a race of the champion files or runs in `paths`. `world` is `--world`'s value."""
    world_class = resolve_optional_world_class(world)  # champions need it loaded

    def load_entrant(path: str) -> Champion:
        champion = load_champion(path, world_class, "score")
        with wrap_file_errors(path):  # raises if the champion is of another world
            resolve_stored_class(serialize_world(champion.world), world_class)
        return champion

    return Race.load(paths, load_entrant)


def start_run(
    autosave: Autosave[Run],
    flags: Mapping[str, Any],
    ancestor: str | None,
    notify: Notify = print_message,
) -> Run:
    """Create or resume the run that `flags` describe, and register it with `autosave`.

    Args:
        autosave: Saves the run from now on.
        flags: The options that the app and `evolve` share; None where not given.
        ancestor: A champion, body or run to start from.
        notify: Receives each notice for the user.

    Raises:
        UserError: If the flags conflict or a file cannot be loaded.
    """
    settings = drop_unset_options(flags)
    name, resume, threads = (settings.pop(key, None) for key in ("name", "resume", "threads"))
    world_class = resolve_optional_world_class(settings.get(WORLD.name))
    if resume is None:
        run = _start_new_run(autosave, name, settings, world_class, threads, ancestor, notify)
    elif ancestor is not None:
        raise SettingError("--resume continues a run, so it cannot start --from a file too")
    else:
        directory = _find_run_to_resume(resume)
        if name is not None and RunDirectory(name).name != directory.name:
            raise SettingError("--name cannot change: a resumed run keeps its name")
        run = _resume_run(autosave, directory, settings, world_class, threads, notify)
    strategy = run.settings["strategy"]
    for setting in get_unused_settings(strategy):
        if flags[setting.name] is not None:
            notify(f"{setting.flag} makes no difference to the strategy {strategy}")
    return run


def is_champion_of_world(champion: str | None, world: str | None) -> bool:
    """Return whether `champion` was saved in `world`; true if either is None."""
    if champion is None or world is None:
        return True
    try:
        load_champion(champion, world, "--resume")
    except UserError:
        return False
    return True


def _start_new_run(
    autosave: Autosave[Run],
    name: str | None,
    settings: dict[str, Any],
    world_class: type[World] | None,
    threads: int | None,
    ancestor: str | None,
    notify: Notify,
) -> Run:
    """Create a run from `settings` and from the champion or body in `ancestor`, if given."""
    loaded = {} if ancestor is None else _load_ancestor(ancestor, world_class, notify)
    if isinstance(loaded, Champion):
        run = autosave.track_run(create_run(settings, loaded, threads), name)
        if type(run.world) is not type(loaded.world):
            notify(f"{ancestor} is of {loaded.world.name}, so it is carried over and scored afresh")
        previous, current = loaded.run_settings.get("strategy"), run.settings["strategy"]
        if "strategy" not in settings and previous not in (None, current):
            notify(
                f"{ancestor} was bred by {previous}, but this run uses {current}; "
                "--strategy chooses"
            )
        return run
    for key in loaded.keys() & settings.keys():
        setting = (
            WORLD if key == WORLD.name else resolve_world_class(loaded[WORLD.name]).get_setting(key)
        )
        if loaded[key] != setting.parse(settings[key]):
            raise SettingError(f"--{key} differs from what {ancestor} holds")
    run = create_run(settings | loaded, None, threads)
    for note in run.world.notes:
        notify(note)
    return autosave.track_run(run, name)


def _resume_run(
    autosave: Autosave[Run],
    directory: RunDirectory,
    settings: dict[str, Any],
    world_class: type[World] | None,
    threads: int | None,
    notify: Notify,
) -> Run:
    """Load the run in `directory`, apply `settings` to it, and register it with `autosave`."""

    def read(path: Path) -> Run:
        load_run_world(directory, world_class, get_command_formatter())
        return Run.load(path, threads=threads)

    loaded = autosave.load(directory.name, read)
    apply_to_resumed(loaded.run, settings)
    if notice := loaded.run.describe_rescoring():
        notify(notice)
    return autosave.resume(loaded)


def _load_ancestor(
    path: str, world_class: type[World] | None, notify: Notify
) -> Champion | dict[str, Any]:
    """Return the champion in `path` or, for a body file, the world settings that select it."""
    if (
        world_class
        and world_class.inputs
        and (transferred := open_in_edited_world(resolve_source_path(path), world_class))
    ):
        champion, notice = transferred
        notify(notice)
        return champion
    return load_champion(path, None, "--resume") if is_run(path) else open_data_file(path)


def _find_run_to_resume(name: str) -> RunDirectory:
    try:
        return RunDirectory.find(name)
    except UserError:
        if not os.path.lexists(name):
            raise
        raise FileError(
            f"--resume takes a run's name, and {name} is a file; to breed from a champion: "
            f"tui-evo evolve --from {shlex.quote(name)} --generations 100"
        ) from None
