"""Exports an individual's trial as a CSV, with a row for each step."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_evo.errors import UserError, describe_error, escape_unprintable
from tui_evo.evolution.phenotype import EvaluatedPhenotype
from tui_evo.files.paths import PathLike
from tui_evo.files.reading import FileFormat, create_prefix_matcher
from tui_evo.files.writing import format_csv, open_atomic
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import Traceable, supports
from tui_evo.worlds.registry import WORLDS

_SIGNATURE_OBSERVATION_COUNT = 2  # the leading observations that all of a world's bodies share
_BLOCK_CELL_COUNT = 50_000  # formatted at a time, which bounds the memory for text


def write_trajectory_csv(individual: EvaluatedPhenotype, path: PathLike) -> None:
    """Write every step of the trial of `individual` to `path`, a block of rows at a time.

    Each number reads back as the same value of its column's dtype; booleans are 0 and 1.
    Raises `UserError` if the trial cannot be recorded.
    """
    world = individual.world
    if not supports(world, Traceable):
        raise UserError(f"the {world.name} world keeps no record of a trial's steps")
    try:
        trace, spaces = world.record_trace(individual.batch), individual.brain.spaces
    except (Exception, SystemExit) as error:
        raise UserError(describe_error(error)) from error
    header = {"time": None}  # an ordered set
    for prefix, names in (
        ("sense", spaces.observation_names),
        ("control", spaces.action_names),
        ("state", trace.state),
    ):
        for name in map(escape_unprintable, names):
            header[_make_unique_name(name, prefix, header)] = None
    times = np.arange(len(trace.observations)) / trace.rate
    columns = [times, *trace.observations.T, *trace.actions.T, *trace.state.values()]
    row_count = max(_BLOCK_CELL_COUNT // len(columns), 1)
    with open_atomic(path) as file:
        file.write(format_csv([header]).encode())
        for start in range(0, len(times), row_count):
            cells = (_format_numbers(column[start : start + row_count]) for column in columns)
            file.write("".join(f"{','.join(row)}\n" for row in zip(*cells, strict=True)).encode())


def _format_numbers(values: NDArray[Any]) -> list[str]:
    """Return the shortest text of each value that parses back to it in the same dtype."""
    numbers = values.astype(np.int8) if values.dtype == bool else values
    return [*numbers.astype(str).tolist()]


def _make_unique_name(name: str, prefix: str, used_names: dict[str, None]) -> str:
    while name in used_names:
        name = f"{prefix} {name}"
    return name


def get_trajectory_format(world: World) -> FileFormat:
    """Return the format of trajectory CSVs from `world` or from a built-in world.

    Many unrelated tables start with `time`, so the first observation names must follow it.
    """

    def is_trajectory_csv(path: Path) -> bool:
        worlds = world, *(world_class() for world_class in WORLDS.values())
        headers = (
            format_csv(
                [["time", *candidate.spaces.observation_names[:_SIGNATURE_OBSERVATION_COUNT]]]
            )
            for candidate in worlds
        )
        return any(
            create_prefix_matcher(re.escape(f"{header[:-1]},".encode()))(path) for header in headers
        )

    return FileFormat("a trial's CSV", is_trajectory_csv)
