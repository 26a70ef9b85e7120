"""The "save as" flows: ask for a path, then write a champion, an export or a chart there."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tui_evo.errors import UserError
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.state import RunState
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.screens.base import BaseScreen
from tui_evo.ui.session import require_champion
lazy from tui_evo.export import formats
lazy from tui_evo.export.chart_files import save_chart
lazy from tui_evo.export.charts import create_comparison_chart, create_run_chart
lazy from tui_evo.ui.dialogs.file_picker import FilePicker

if TYPE_CHECKING:
    from tui_evo.experiments.comparison import Comparison

SAVE_CHART_BINDING = create_binding(
    "j", "save_chart", "Save chart", "Save the chart for a report: .svg, .png or .csv"
)
_CHART_DIALOG_TITLE = "Save the chart: .svg or .png picture, .csv curves"
_CHART_SUFFIXES = ".svg", ".png", ".csv"


async def save_as(
    screen: BaseScreen[Any],
    title: str,
    default_name: str,
    write: Callable[[Path], Sequence[str] | None],
    suffixes: tuple[str, ...] = (),
) -> None:
    """Ask for a path and, unless the user cancels, call `write(path)` in a thread.

    Args:
        screen: The screen that opens the file picker.
        title: The picker's title.
        default_name: The proposed file name.
        write: Writes the file, and may return notices to show.
        suffixes: The allowed suffixes; by default, that of `default_name`.
    """
    picker = FilePicker(title, suffixes or (Path(default_name).suffix,), default_name)
    path = await screen.show_dialog(picker)
    if path is not None:
        screen.services.write_file(path, write)


async def save_champion(screen: BaseScreen[Any], champion: Champion | None) -> None:
    """Ask for a path and save `champion` as JSON. Raise `UserError` if it is None."""
    champion = require_champion(champion)
    await save_as(screen, "Save the champion", f"{_format_file_stem(champion)}.json", champion.save)


async def export_champion(screen: BaseScreen[Any], champion: Champion | None) -> None:
    """Ask for a path and export `champion` in its format. Raise `UserError` if it is None."""
    champion = require_champion(champion)
    title = "Export: .gif animation, .py or .c brain, .csv trial"
    write = partial(formats.export_champion, champion)
    await save_as(
        screen, title, f"{_format_file_stem(champion)}.gif", write, tuple(formats.EXPORT_FORMATS)
    )


def _format_file_stem(champion: Champion) -> str:
    return f"{champion.world.name}-{champion.world.format_fitness(champion.fitness)}"


async def save_run_chart(screen: BaseScreen[Any], state: RunState, run_name: str) -> None:
    """Ask for a path and save the run's fitness chart. Raise `UserError` at generation 0."""

    def write(path: Path) -> None:  # runs in a thread, so the lazy imports do not block the UI
        save_chart(create_run_chart(state, run_name), path)

    if not state.generation:
        raise UserError("There is nothing to chart before generation 1.")
    await save_as(
        screen, _CHART_DIALOG_TITLE, f"{state.world.name}-chart.svg", write, _CHART_SUFFIXES
    )


async def save_comparison_chart(screen: BaseScreen[Any], comparison: Comparison) -> None:
    """Ask for a path and save the chart of `comparison`."""

    def write(path: Path) -> None:
        save_chart(create_comparison_chart(comparison), path)

    await save_as(screen, _CHART_DIALOG_TITLE, "experiment.svg", write, _CHART_SUFFIXES)
