"""Streams one row for each generation of a run to a CSV file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from tui_evo.errors import UserError, wrap_file_errors
from tui_evo.evolution.state import GenerationReport, RunState
from tui_evo.files.paths import PathLike, expand_user_path, is_stream
from tui_evo.files.reading import FileFormat, create_prefix_matcher
from tui_evo.files.writing import open_output_stream

HEADER = b"generation,trials,best_so_far,best,median\n"
HISTORY_CSV = FileFormat("a history CSV", create_prefix_matcher(HEADER.strip() + rb"\r?\n"))
_MAX_ROW_BYTES = 200


class HistoryWriter:
    """Appends rows to an open history CSV. Create one with `open_history_csv`."""

    def __init__(self, path: PathLike, file: IO[bytes], state: RunState) -> None:
        self._path, self._file, self._state = path, file, state

    def write_row(self, report: GenerationReport) -> None:
        """Write and flush the row for `report`, or raise FileError."""
        scores = report.champion.fitness, report.best, report.median
        with wrap_file_errors(self._path):
            self._file.write(_format_row(self._state, report.generation, *scores))
            self._file.flush()


@contextmanager
def open_history_csv(
    path: PathLike, state: RunState, *, force: bool = False
) -> Iterator[HistoryWriter]:
    """Yield a writer for the generations after `state`.

    If `path` is this run's history, it is continued. A new file starts with `state.history`.

    Raises:
        FileError: `path` cannot be written; or the run is resumed, `path` has other content, and
            `force` is false.
    """
    with wrap_file_errors(path):
        file = _open_file(expand_user_path(path), state, force)
        file.flush()
    try:
        yield HistoryWriter(path, file, state)
    finally:
        with suppress(OSError):  # `write_row` flushes, so it has already reported this error
            file.close()


def _open_file(path: Path, state: RunState, force: bool) -> IO[bytes]:
    saved_rows = {
        point.generation: _format_row(state, *point) for point in state.history.all_points
    }
    if state.generation and not is_stream(path) and path.is_file() and path.stat().st_size:
        if file := _resume_file(path, state.generation, saved_rows):
            return file
        if not force:
            raise UserError(
                "this is not the history of the resumed run; choose another name, or add --force"
            )
    file = open_output_stream(path) if is_stream(path) else path.open("wb")
    file.writelines([HEADER, *saved_rows.values()])
    return file


def _resume_file(path: Path, generation: int, saved_rows: dict[int, bytes]) -> IO[bytes] | None:
    """Open `path` for appending after `generation`; return None if it contradicts `saved_rows`.

    After a crash, the file may end before or after the last save, so it is truncated or extended.
    """
    with path.open("rb") as file:
        if file.readline(_MAX_ROW_BYTES) != HEADER:
            return None
        valid_bytes, last_generation = len(HEADER), 0
        while (row := file.readline(_MAX_ROW_BYTES)).endswith(b"\n"):
            first_cell = row.partition(b",")[0]
            if not first_cell.isdigit():
                return None
            if int(first_cell) > generation:
                break
            last_generation = int(first_cell)
            if saved_rows.get(last_generation, row) != row:
                return None
            valid_bytes += len(row)
    output = path.open("ab")
    output.truncate(valid_bytes)
    output.writelines(row for number, row in saved_rows.items() if number > last_generation)
    return output


def _format_row(state: RunState, generation: int, *scores: float | None) -> bytes:
    cells = ("" if score is None else repr(state.world.to_display_score(score)) for score in scores)
    trials = generation * state.settings["population"]
    return f"{generation},{trials},{','.join(cells)}\n".encode()
