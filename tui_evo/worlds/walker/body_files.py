"""Loads bodies: built-in ones, body and champion files, and other programs' files."""

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from tui_evo.bodies.body import RANDOM_BODY_NAME, Body
from tui_evo.errors import (
    SettingError,
    UserError,
    escape_unprintable,
    quote_value,
    wrap_file_errors,
)
from tui_evo.files.paths import PathLike, resolve_input_path
from tui_evo.files.reading import parse_json, read_bytes
from tui_evo.settings import Choice
lazy from tui_evo.worlds.walker.importers.evogym import read_grid, read_npz, read_world
lazy from tui_evo.worlds.walker.importers.soda import read_soda
lazy from tui_evo.worlds.walker.simulation import require_stable

BUILT_IN_BODIES = {
    "box": "four masses, six springs",
    "wedge": "the simplest: a triangle",
    "worm": "long and low, with many feet",
    "biped": "a trunk on two legs",
    "quadruped": "a long back on four legs",
    "wheel": "a rim on driven spokes",
    RANDOM_BODY_NAME: "with Evolve body on, each founder is drawn by chance",
}
_ZIP_MAGIC = b"PK"


@cache
def load_built_in_body(name: str) -> Body:
    """Return the body `name`, a key of `BUILT_IN_BODIES`."""
    return Body.from_json(parse_json((Path(__file__).parent / f"bodies/{name}.json").read_bytes()))


def validate_body(body: Body) -> Body:
    """Return `body` if it is well formed and numerically stable, or raise `SettingError`."""
    body.validate()
    # Tests cover the built-in bodies, so that a launch need not compile.
    if body not in map(load_built_in_body, BUILT_IN_BODIES):
        require_stable(body)
    return body


def parse_body(content: bytes, file_name: str) -> Body | None:
    """Return the body in the file `content`, or None for JSON or a zip in another format.

    The caller must pass the result to `validate_body`. `file_name` gives the default name.

    Raises:
        UserError: If the content is malformed.
    """
    name = escape_unprintable(Path(file_name).stem[:60])
    # The importers are lazy imports, because they load numba.
    if content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
        return _finish_import(read_soda(content), name)
    if content.startswith(_ZIP_MAGIC):
        body = read_npz(content)
        return _finish_import(body, name) if body else None
    match document := parse_json(content):
        case {"grid_width": _} | [[*_], *_]:
            read = read_grid if isinstance(document, list) else read_world
            return _finish_import(read(document), name)
        case {"format": format_name} if format_name != "tui-evo-body":
            return None
        case {"format": _} | {"masses": _} | {"springs": _}:
            return Body.from_json({"name": name} | document)
    return None


def _finish_import(body: Body, name: str) -> Body:
    first, *others = body.notes
    notes = f"{first} All have a stiffness of {body.stiffness:,g}.", *others
    return replace(body, name=name, notes=notes)


def read_body(path: PathLike) -> Body:
    """Return the validated body in the body, champion, Soda or EvoGym file at `path`.

    Raises:
        UserError: If the file is unreadable or holds no valid body.
    """
    with wrap_file_errors(path):
        content = read_bytes(path)
        body = parse_body(content, os.fspath(path)) or _parse_champion_body(content)
        if body is None:
            raise UserError("not a tui-evo body or champion, a Soda model or an EvoGym robot")
        return validate_body(body)


def _parse_champion_body(content: bytes) -> Body | None:
    match None if content.startswith(_ZIP_MAGIC) else parse_json(content):
        case {"format": "tui-evo-champion", "world": {"name": str(name)} as world}:
            if name.strip().lower() != "walker":
                raise UserError(f"a champion of {quote_value(name)} has no body")
            return BODY.from_json(world.get(BODY.name, BODY.default))
    return None


@dataclass(frozen=True, eq=False)
class BodyChoice(Choice):
    """The `body` setting: a built-in name, a file path, a JSON document or a `Body`."""

    @property
    def metavar(self) -> str:
        return "NAME|FILE"

    def is_path(self, value: Any) -> bool:
        if isinstance(value, str):
            return value.strip().lower() not in self.choices
        return isinstance(value, os.PathLike)

    def parse(self, value: Any) -> Body:
        if self.is_path(value):
            if not os.path.lexists(resolve_input_path(value)) and str(value).isalpha():
                raise SettingError(f"body must be a file, or {self.allowed_values}, not {value!r}")
            return read_body(value)
        if isinstance(value, str):
            return load_built_in_body(super().parse(value))
        if isinstance(value, Body):  # its fields may be lists or arrays
            fields = {key: field for key, field in vars(value).items() if key != "notes"}
            return validate_body(replace(Body.from_json(fields), notes=value.notes))
        if not isinstance(value, dict):
            self.raise_invalid_value(value)
        return validate_body(Body.from_json(value))

    def step_value(self, value: Body, direction: int) -> Body:
        is_built_in = value.name in self.choices
        return load_built_in_body(
            super().step_value(value.name, direction) if is_built_in else self.default
        )

    def format_value(self, value: Body | str) -> str:
        return value if isinstance(value, str) else value.name

    def to_json(self, value: Body) -> dict[str, Any]:
        return value.to_json()

    def from_json(self, stored: Any) -> Body:
        """Return the stored body. A string is only ever a built-in name, never a path to open."""
        return (
            load_built_in_body(super().parse(stored))
            if isinstance(stored, str)
            else self.parse(stored)
        )


BODY = BodyChoice(
    "body",
    "box",
    f"{', '.join(BUILT_IN_BODIES)}, or a body, champion, Soda or EvoGym file.",
    BUILT_IN_BODIES,
)
