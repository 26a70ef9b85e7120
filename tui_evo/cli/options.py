"""Click options that commands share, generated from the declarations of settings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import pairwise, takewhile
from typing import Any

import click

from tui_evo.evolution.settings import RUN_SETTINGS
from tui_evo.experiments.flags import parse_vary
from tui_evo.settings import Setting, Switch
from tui_evo.worlds.base import THREADS, World
from tui_evo.worlds.registry import WORLD, WORLDS, resolve_world_class
from tui_evo.worlds.world_file import reject_reserved_settings

_FILES_KEY, _WORLD_OPTIONS_KEY = "tui_evo.files", "tui_evo.world_options"  # in `Context.meta`
_WORLD_COMMAND_NAMES = "app", "evolve", "compare"  # the instances of WorldCommand

json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")


def create_option[F: Callable[..., Any]](setting: Setting) -> Callable[[F], F]:
    """Return a decorator that adds the option of `setting`; its value is parsed, or None."""

    def parse(context: click.Context, _: object, text: str | None) -> Any:
        _record_file(context, [setting], text)
        return None if text is None else setting.parse(text)

    return _build_option(setting, _format_help(setting), parse)


def _create_world_option[F: Callable[..., Any]](
    owners: Mapping[type[World], Setting], selected: Sequence[type[World]]
) -> Callable[[F], F]:
    """Return one option for the same-named settings in `owners`. The world validates its text.

    Help describes it for the `selected` worlds, and hides it if none of them has the setting.
    """

    def record_file(context: click.Context, _: object, text: str | None) -> str | None:
        _record_file(context, owners.values(), text)
        return text

    help_text = "\n\n".join(
        f"({world.name}) {_format_help(setting)}"
        for world, setting in owners.items()
        if world in selected
    )
    return _build_option(next(iter(owners.values())), help_text, record_file)


def _record_file(context: click.Context, settings: Iterable[Setting], text: str | None) -> None:
    """Record `text` for `get_option_files` if any of `settings` reads it as a path."""
    if text is not None and any(setting.is_path(text) for setting in settings):
        context.meta.setdefault(_FILES_KEY, []).append(text)


def _format_help(setting: Setting) -> str:
    if setting.default is None:
        return setting.help
    return f"{setting.help}  [default: {setting.format_value(setting.default)}]"


def _build_option[F: Callable[..., Any]](
    setting: Setting, description: str, callback: Callable[..., Any]
) -> Callable[[F], F]:
    switch_arguments: dict[str, Any] = (
        {"is_flag": False, "flag_value": "on"} if isinstance(setting, Switch) else {}
    )
    return click.option(
        setting.flag,
        metavar=setting.metavar,
        help=description,
        hidden=not description,
        callback=callback,
        **switch_arguments,
    )


def get_option_files() -> list[str]:
    """Return the paths that the running command received as values of settings."""
    return list(click.get_current_context().meta.get(_FILES_KEY, []))


def add_settings_options[F: Callable[..., Any]](command: F) -> F:
    """Add the options that every run has. `WorldCommand` adds those of the worlds."""
    for setting in reversed((WORLD, *RUN_SETTINGS, THREADS)):
        command = create_option(setting)(command)
    return command


def _create_world_options(selected: Sequence[type[World]]) -> list[click.Parameter]:
    """Return options for the settings of the `selected` worlds and, hidden, of the built-in ones.

    Where worlds share a setting's name, the first one determines the option's metavar.
    """
    owners: dict[str, dict[type[World], Setting]] = {}
    for world in (*selected, *WORLDS.values()):
        for setting in world.SETTINGS:
            owners.setdefault(setting.name, {})[world] = setting
    placeholder_command = click.Command(None)
    for settings_by_world in owners.values():
        _create_world_option(settings_by_world, selected)(placeholder_command)
    return placeholder_command.params


def add_stored_world_option[F: Callable[..., Any]](command: F) -> F:
    """Add `--world` to a `command` that reads champions or runs of one world."""
    description = "The file that its world came from, which is run."
    return create_option(replace(WORLD, default=None, help=description))(command)


def add_stored_worlds_option[F: Callable[..., Any]](command: F) -> F:
    """Add a repeatable `--world`, passed as `worlds`, to a `command` that reads many champions."""

    def parse(context: click.Context, _: object, texts: tuple[str, ...]) -> list[str]:
        for text in texts:
            _record_file(context, [WORLD], text)
        return [WORLD.parse(text) for text in texts]

    description = "A file that a champion's world came from, which is run. Repeat it for several."
    return click.option(
        WORLD.flag, "worlds", metavar=WORLD.metavar, multiple=True, help=description, callback=parse
    )(command)


def add_run_options[F: Callable[..., Any]](command: F) -> F:
    """Add `--name` and `--resume` to `command`."""
    name = click.option("--name", metavar="NAME", help="Save the run under this name.")
    resume = click.option("--resume", metavar="NAME", help="Continue this saved run, or 'last'.")
    return name(resume(command))


def drop_unset_options(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the items of `flags` whose value is not None."""
    return {name: value for name, value in flags.items() if value is not None}


class WorldCommand(click.Command):
    """A command that also accepts the settings of the worlds in `--world` and `--vary`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Load the worlds that `args` name and create their options, then parse `args`."""
        varied_worlds = parse_vary(_iter_flag_values("--vary", args)).get(WORLD.name, [])
        last_world = list(_iter_flag_values(WORLD.flag, args))[-1:]
        world_classes = [resolve_world_class(world) for world in last_world + varied_worlds]
        for world_class in world_classes:
            if world_class not in WORLDS.values():
                reject_reserved_settings(world_class, _get_reserved_names())
        ctx.meta[_WORLD_OPTIONS_KEY] = _create_world_options(world_classes)
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """Return the command's parameters, with the worlds' options after `--world`."""
        params = super().get_params(ctx)
        insert_index = [param.name for param in params].index(WORLD.name) + 1
        return [
            *params[:insert_index],
            *ctx.meta.get(_WORLD_OPTIONS_KEY, ()),
            *params[insert_index:],
        ]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the options to `formatter`, and how to list those of a world."""
        super().format_options(ctx, formatter)
        formatter.write_paragraph()
        formatter.write_text(
            f"For a world's own options, name it: {ctx.command_path} --world {WORLD.default} --help"
        )


def _iter_flag_values(flag: str, arguments: Sequence[str]) -> Iterator[str]:
    """Yield each value of `flag` in `arguments`, given as `FLAG VALUE` or `FLAG=VALUE`."""
    for previous, argument in pairwise(
        ["", *takewhile(lambda argument: argument != "--", arguments)]
    ):
        if previous == flag:
            yield argument
        elif argument.startswith(f"{flag}="):
            yield argument.removeprefix(f"{flag}=")


def _get_reserved_names() -> set[str]:
    """Return the parameter names of every `WorldCommand`, so that all accept the same worlds."""
    commands = [
        import_module(f"tui_evo.cli.commands.{name}").command for name in _WORLD_COMMAND_NAMES
    ]
    names = (
        name
        for command in commands
        for param in command.params
        for name in (param.name, *param.opts)
    )
    return {"help", *(name.lstrip("-").replace("-", "_") for name in names)}
