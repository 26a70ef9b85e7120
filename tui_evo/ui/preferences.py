"""The app's own settings, which never affect a result, and the file that stores some of them."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from platformdirs import user_config_path

from tui_evo.errors import UserError
from tui_evo.files.reading import convert_document, parse_json, read_bytes
from tui_evo.files.writing import write_json
from tui_evo.settings import ApplyTime, Choice

PACE = Choice(
    "pace",
    "watch",
    "How fast generations follow each other.",
    {
        "watch": "slow enough to follow",
        "fast": "100 generations a second",
        "max": "as fast as the machine allows",
    },
    applies=ApplyTime.NOW,
)
GLYPHS = Choice(
    "glyphs",
    "braille",
    "What pictures are drawn with; it is remembered.",
    {
        "braille": "the finest dots",
        "blocks": "quarter blocks, for a font without braille",
        "ascii": "plain characters, for any terminal",
    },
    applies=ApplyTime.NOW,
)


class Preferences(msgspec.Struct):
    """The contents of `preferences.json`."""

    theme: Literal["dark", "light"] = "dark"
    glyphs: Literal["braille", "blocks", "ascii"] = "braille"

    def resolve_glyphs(self) -> str:
        """Return `glyphs`, with ASCII instead of braille if the terminal is known to lack it."""
        lacks_braille = os.environ.get("TERM") in ("linux", "vt100", "vt220")
        lacks_braille |= os.environ.get("LC_ALL") in ("C", "POSIX")
        lacks_braille |= not (sys.__stdout__ and sys.__stdout__.encoding.lower().startswith("utf"))
        return "ascii" if lacks_braille and self.glyphs == "braille" else self.glyphs


def load_preferences() -> Preferences:
    """Return the saved preferences, or the defaults if the file is missing or invalid."""
    try:
        return convert_document(parse_json(read_bytes(_get_preferences_path())), Preferences)
    except OSError, UserError:
        return Preferences()


def save_preferences(**changes: str) -> None:
    """Update the fields in `changes` in the preferences file, ignoring write errors."""
    with suppress(OSError, UserError):  # the change still applies until the app exits
        _get_preferences_path().parent.mkdir(parents=True, exist_ok=True)
        write_json(_get_preferences_path(), msgspec.structs.asdict(load_preferences()) | changes)


def _get_preferences_path() -> Path:
    return user_config_path("tui-evo") / "preferences.json"
