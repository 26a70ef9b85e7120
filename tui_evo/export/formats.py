"""Exports a champion as a GIF, source code or a CSV, chosen by the file's suffix."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from tui_evo.errors import SettingError, UserError
from tui_evo.evolution.champion import Champion
from tui_evo.export.policy_source import generate_c_source, generate_python_source
from tui_evo.export.trajectory_csv import get_trajectory_format, write_trajectory_csv
from tui_evo.files.paths import PathLike, is_stream
from tui_evo.files.reading import C_POLICY_FILE, GIF_FILE, PYTHON_POLICY_FILE, FileFormat
from tui_evo.files.writing import open_atomic
from tui_evo.networks.base import NeuronGraph
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.base import World
lazy from tui_evo.render.film import export_gif

Writer = Callable[[Champion, PathLike], list[str]]  # returns notices for the user


class ExportFormat(NamedTuple):
    """How to write one type of export, and to recognize an earlier one."""

    get_file_format: Callable[[World], FileFormat]  # of the files that it may replace
    write: Writer


def _write_gif(champion: Champion, path: PathLike) -> list[str]:
    """Call `export_gif`, which a direct reference in `EXPORT_FORMATS` would import eagerly."""
    return export_gif(champion, path)


def _write_csv(champion: Champion, path: PathLike) -> list[str]:
    write_trajectory_csv(champion, path)
    return []


def _create_source_writer(generate: Callable[[NeuronGraph, str], str]) -> Writer:
    def write(champion: Champion, path: PathLike) -> list[str]:
        text = generate(champion.network, _describe_origin(champion))
        with open_atomic(path) as file:
            file.write(text.encode())
        return []

    return write


def _describe_origin(champion: Champion) -> str:
    with suppress(UserError):  # the score is then labeled as a validation score
        champion.run_test(Threads(1))
    score, world = champion.describe_score(), champion.world
    return f"From generation {champion.generation:,}. Its score: {score} ({world.score_scale})."


EXPORT_FORMATS = {
    ".gif": ExportFormat(lambda _: GIF_FILE, _write_gif),
    ".py": ExportFormat(
        lambda _: PYTHON_POLICY_FILE, _create_source_writer(generate_python_source)
    ),
    ".c": ExportFormat(lambda _: C_POLICY_FILE, _create_source_writer(generate_c_source)),
    ".csv": ExportFormat(get_trajectory_format, _write_csv),
}


def resolve_export_format(path: PathLike) -> ExportFormat:
    """Return the format for the suffix of `path`; GIF for a stream with no known suffix.

    Raises `SettingError` for any other path.
    """
    name = os.fspath(path)
    for suffix, export_format in EXPORT_FORMATS.items():
        if name.lower().endswith(suffix):
            return export_format
    if is_stream(path):
        return EXPORT_FORMATS[".gif"]
    raise SettingError(
        "an export needs a name that ends in .gif (an animation), .py or .c (the brain) "
        f"or .csv (its trial), not {name}"
    )


def export_champion(champion: Champion, path: PathLike) -> list[str]:
    """Write `champion` in the format of `path`. Return notices of truncations and failures."""
    return resolve_export_format(path).write(champion, path)
