"""Converts between experiments and command-line text: `--vary` values in, `evolve` flags out."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from tui_evo.errors import (
    SettingError,
    UserError,
    escape_unprintable,
    quote_value,
    wrap_file_errors,
)
from tui_evo.experiments.plan import Arm
from tui_evo.files.paths import expand_user_path
from tui_evo.files.writing import SPREADSHEET_FORMULA_PREFIXES, write_json
from tui_evo.settings import Choice
from tui_evo.worlds.objective import ObjectiveChoice
from tui_evo.worlds.registry import WORLD
from tui_evo.worlds.world_file import FileWorld, contains_sources, get_copy_path, write_sources


def split_grid(line: str) -> list[str]:
    """Split `line` into items for `parse_vary`, at each space that precedes `NAME=`."""
    return re.split(r"\s+(?=[\w-]+\s*=)", line.strip())


def parse_vary(items: Iterable[str]) -> dict[str, list[str]]:
    """Return the values by setting name, from `items` of the form NAME=VALUE,VALUE.

    A comma inside parentheses is not a separator.

    Raises:
        SettingError: A value is empty or has a thousands separator, or a name is repeated.
    """
    vary: dict[str, list[str]] = {}
    for item in items:
        name, _, text = item.partition("=")
        name = name.strip().lstrip("-").replace("-", "_").lower()
        values = [_strip_quotes(value) for value in _split_values(_strip_quotes(text).rstrip(","))]
        if not all(values):
            raise SettingError(f"vary a setting as in mutation=0.02,0.1, not {quote_value(item)}")
        if name in vary:
            raise SettingError(f"{name} is varied twice; list all its values at once")
        if any(_is_thousands_separator(*pair) for pair in pairwise(values)):
            raise SettingError(
                f"commas separate the values, so write 1000, not 1,000, in {quote_value(item)}"
            )
        vary[name] = values
    return vary


def _split_values(text: str) -> list[str]:
    depths = accumulate({"(": 1, ")": -1}.get(char, 0) for char in text)
    commas = [index for index, depth in enumerate(depths) if text[index] == "," and depth <= 0]
    return [text[start + 1 : end] for start, end in pairwise([-1, *commas, len(text)])]


def _strip_quotes(text: str) -> str:
    """Remove enclosing quotes. A shell would do so, but the app's input field does not."""
    return re.sub(r"""^(["'])([^"']*)\1$""", r"\2", text.strip()).strip()


def _is_thousands_separator(before: str, after: str) -> bool:
    return bool(re.search(r"(?<![.\w])\d+$", before) and re.match(r"0\d\d(?![.\w])", after))


def get_arm_flags(arm: Arm, output_directory: Path) -> dict[str, Any]:
    """Return the values of the `evolve` flags that reproduce `arm`, by setting name.

    A body or world without a built-in name or an unchanged file is written to `output_directory`.

    Raises:
        UserError: Such a copy cannot be written, or its path has other content.
    """
    flags = dict(arm.display_settings)
    if isinstance(arm.world, FileWorld):
        flags[WORLD.name] = _get_world_flag(arm.world, flags[WORLD.name], output_directory)
    for setting in arm.world.SETTINGS:
        value = arm.world.get_setting_value(setting.name)
        is_formula = isinstance(setting, ObjectiveChoice)
        if isinstance(setting, Choice) and not isinstance(value, str):
            flags[setting.name] = _get_choice_flag(setting, value, arm.files, output_directory)
        elif is_formula and value.startswith(SPREADSHEET_FORMULA_PREFIXES):
            flags[setting.name] = f"({value})"  # equivalent, but not evaluated by a spreadsheet
    return flags


def _get_world_flag(world: FileWorld, path: str, output_directory: Path) -> str:
    """Return `path` if it still has the source of `world`, or else the path of a copy."""
    if contains_sources(expand_user_path(path).parent, world.files):
        return _escape_path(WORLD, path)
    identity = json.dumps([world.digest, world.inputs.digests]).encode()
    directory = output_directory / hashlib.sha256(identity).hexdigest()[:12]
    if not os.path.lexists(directory):
        write_sources(directory, world.path, world.files)
    copy_path = get_copy_path(directory, world.path, world.files)
    if not contains_sources(copy_path.parent, world.files):
        raise UserError(f"{directory} differs from the world that ran; move it or save elsewhere")
    return _escape_path(WORLD, str(copy_path))


def _get_choice_flag(
    setting: Choice, value: Any, paths: Sequence[str], output_directory: Path
) -> str:
    """Return one of `paths` or a built-in name that parses to `value`, or else a copy's path."""
    for text in (*(_escape_path(setting, path) for path in paths), *setting.choices):
        if _is_parsed_as(setting, text, value):
            return text
    document = setting.to_json(value)
    name = re.sub(r"\W+", "-", setting.format_value(value))[:30].strip("-") or setting.name
    digest = hashlib.sha256(json.dumps(document).encode()).hexdigest()[:12]
    copy_path = output_directory / f"{name}-{digest}.json"
    if not os.path.lexists(copy_path):
        with wrap_file_errors(output_directory):
            output_directory.mkdir(parents=True, exist_ok=True)
        write_json(copy_path, document)
    text = _escape_path(setting, str(copy_path))
    if not _is_parsed_as(setting, text, value):
        raise UserError(
            f"{copy_path} differs from the {setting.name} that ran; move it or save elsewhere"
        )
    return text


def _escape_path(setting: Choice, path: str) -> str:
    """Prefix `path` with ./ if it would be read as a built-in name or a spreadsheet formula."""
    is_formula = path.strip().startswith((*SPREADSHEET_FORMULA_PREFIXES, "'"))
    is_ambiguous = is_formula or setting.find_name(path) is not None
    return escape_unprintable(f"./{path}" if is_ambiguous else path)


def _is_parsed_as(setting: Choice, text: str, value: Any) -> bool:
    with suppress(UserError):
        return bool(setting.parse(text) == value)
    return False
