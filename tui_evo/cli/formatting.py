"""Prints results on stdout, and progress and notices on stderr."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from tui_evo.cli import print_message, print_result
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.phenotype import EvaluatedPhenotype
from tui_evo.files.standard_streams import get_stdout
from tui_evo.parallel.threads import Threads, never_stop
from tui_evo.render.cells import CellGrid, get_glyph_fallbacks
from tui_evo.render.colors import get_color
from tui_evo.shapes import Ink
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import Stochastic, supports


def create_progress_bar(*, timed: bool = True) -> Progress:
    """Return a transient progress bar, shown only on a terminal; `timed` adds the time left."""
    console = Console(stderr=True)
    time_columns = [TimeRemainingColumn()] if timed else []
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        *time_columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    )


def print_json(document: object) -> None:
    """Print `document` as one line of JSON. Raises ValueError for NaN or infinity."""
    print_result(json.dumps(document, allow_nan=False))


def print_notes(worlds: Iterable[World]) -> None:
    """Print each distinct note of `worlds` on stderr."""
    for note in dict.fromkeys(note for world in worlds for note in world.notes):
        print_message(note)


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print aligned `rows` under `columns`. No cell is wrapped or cut, so it can be copied."""
    widths = [max(map(cell_len, column)) for column in zip(columns, *rows, strict=True)]
    for row in (columns, *rows):
        print_result("  ".join(map(set_cell_size, row, widths, strict=True)).rstrip())


def print_cells(cells: CellGrid) -> None:
    """Print `cells` in color, in ASCII if stdout's encoding is not Unicode."""
    console = Console(file=get_stdout(), width=cells.width)
    glyphs = get_glyph_fallbacks("braille" if console.encoding.startswith("utf") else "ascii")
    for row in range(cells.height):
        spans = [
            (text.translate(glyphs), _get_terminal_style(Ink(ink)))
            for text, ink in cells.iter_spans(row)
        ]
        console.print(Text.assemble(*spans))


def run_tests(
    champion: Champion,
    should_stop: Callable[[], bool] = never_stop,
    thread_count: int | None = None,
) -> None:
    """Compute and cache the test scores of `champion` and its baseline.

    Raises `Interrupted` once `should_stop` returns true, and `UserError` if the world's code fails.
    """
    for individual in (champion, champion.baseline):
        individual.run_test(Threads(thread_count, should_stop))


def serialize_scores(champion: Champion) -> dict[str, Any]:
    """Return the scores of `champion` and its baseline, as `--json` prints them."""
    world = champion.world
    individuals = {
        role: {
            "test": individual.cached_test and individual.cached_test.to_json(),
            "fitness": _get_finite_or_none(individual.fitness),
            "score": _get_finite_or_none(world.to_display_score(individual.fitness)),
            "generation": individual.generation,
        }
        for role, individual in (("champion", champion), ("baseline", champion.baseline))
    }
    return {"world": world.name, "unit": world.unit, **individuals}


def print_scores(champion: Champion) -> None:
    """Print one line for `champion` and one for its baseline."""
    for role, individual in (("champion", champion), ("baseline", champion.baseline)):
        print_result(f"{role}  {format_result(individual)}")


def format_result(individual: EvaluatedPhenotype) -> str:
    """Return the score of `individual` and its source, led by the test score if cached."""
    world, test = individual.world, individual.cached_test
    fitness = world.format_fitness(individual.fitness)
    origin = f"generation {individual.generation:,}"
    if test:
        unit = "" if math.isnan(test.score) else f" {world.unit}"
        return f"{test}{unit}  (test of {test.episodes:,} episodes; validation {fitness}; {origin})"
    unit = "" if math.isnan(individual.fitness) else f" {world.unit}"
    label = "validation, not tested; " if supports(world, Stochastic) else ""
    return f"{fitness:>6}{unit}  ({label}{origin})"


def _get_finite_or_none(score: float) -> float | None:
    return score if math.isfinite(score) else None


def _get_terminal_style(ink: Ink) -> str:
    """Return the style of `ink`. Text keeps the default color, as the background is unknown."""
    return "" if ink in (Ink.TITLE, Ink.TEXT, Ink.MASS) else get_color(ink)
