"""`tui-evo` without a command: starts the interactive app."""

import os
from functools import partial
from typing import Any, NoReturn

import click

from tui_evo.cli import COMMANDS, create_print_callback, print_message
from tui_evo.cli.options import (
    WorldCommand,
    add_run_options,
    add_settings_options,
    create_option,
    drop_unset_options,
)
from tui_evo.errors import SettingError
from tui_evo.files.standard_streams import resolve_descriptor
from tui_evo.jit.compiler_process import compiler_client
from tui_evo.sources import __version__
from tui_evo.ui.preferences import GLYPHS, PACE
from tui_evo.worlds.precompile import start_precompilation
from tui_evo.worlds.registry import WORLD
lazy from tui_evo.cli.loading import load_race, start_run
lazy from tui_evo.run import Run
lazy from tui_evo.storage.autosave import Autosave
lazy from tui_evo.ui.deferred_load import DeferredLoad
lazy from tui_evo.ui.launch import launch_lab, launch_race


class _AppCommand(WorldCommand):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the list of commands to `formatter`, followed by the app's options."""
        with formatter.section("Commands, each with its own --help"):
            formatter.write_dl(list(COMMANDS.items()))
        super().format_options(ctx, formatter)


@click.command(cls=_AppCommand)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@create_option(PACE)
@create_option(GLYPHS)
@add_run_options
@add_settings_options
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    is_eager=True,
    callback=create_print_callback(lambda _: f"tui-evo, version {__version__}"),
    help="Show the version and exit.",
)
def command(files: tuple[str, ...], pace: str | None, glyphs: str | None, **flags: Any) -> None:
    """Watch small neural networks learn by evolution. FILE is a champion or a body.

    A run's name stands for its champion. Several champions, up to 32, race each other.
    """
    compiler_client.is_enabled = _has_terminal()
    if flags[WORLD.name] in (None, WORLD.default):
        start_precompilation()
    if len(files) > 1:
        _start_race(files, glyphs, drop_unset_options({**flags, PACE.name: pace}))

    autosave, file = Autosave[Run](), files[0] if files else None
    try:
        subject = file or flags["resume"] or "the world"
        deferred_load = DeferredLoad(partial(start_run, autosave, flags, file), subject)
        _raise_early_errors(deferred_load)
        launch_lab(deferred_load, autosave, pace or PACE.default, glyphs)
    finally:
        autosave.close()


def _start_race(files: tuple[str, ...], glyphs: str | None, flags: dict[str, Any]) -> NoReturn:
    """Race the champions in `files`. `flags` are the options that were given."""
    world = flags.pop("world", None)
    if flags:
        name = min(flags).replace("_", "-")
        raise SettingError(f"--{name} is for a run; racers keep the settings in their files")
    deferred_load = DeferredLoad(lambda _: load_race(files, world), f"{len(files)} champions")
    _raise_early_errors(deferred_load)
    launch_race(deferred_load, glyphs)


def _raise_early_errors(deferred_load: DeferredLoad[Any]) -> None:
    """Report errors in the input before a missing terminal.

    Loading is left to the app only if it needs the compiler and there is a terminal.
    """
    if not (deferred_load.needs_compiler and _has_terminal()):
        deferred_load.finish()
        while deferred_load.notices:
            print_message(deferred_load.notices.pop(0))
    require_terminal()


def _has_terminal() -> bool:
    return os.isatty(0) and os.isatty(resolve_descriptor(1)) and os.environ.get("TERM") != "dumb"


def require_terminal() -> None:
    """Raise `SettingError` unless stdin and stdout are a capable terminal."""
    if not _has_terminal():
        raise SettingError(
            "the app needs a terminal (over SSH, add -t); "
            "without one, try 'tui-evo evolve --seconds 10 --out champion.json'"
        )
