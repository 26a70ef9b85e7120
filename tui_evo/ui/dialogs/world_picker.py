"""The dialog that selects a world, with a preview of a champion in it."""

from collections.abc import Sequence
from functools import cache, partial

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import OptionList

from tui_evo.errors import escape_unprintable
from tui_evo.evolution.champion import Champion
from tui_evo.run import Run
from tui_evo.storage.champion_files import get_examples_directory
from tui_evo.ui.screens.base import Dialog
from tui_evo.ui.widgets.preview import Preview, PreviewContent, describe_champion
from tui_evo.worlds.base import World
from tui_evo.worlds.plotted import record_safely
from tui_evo.worlds.registry import WORLDS
from tui_evo.worlds.world_file import FileWorld


class WorldPicker(Dialog[type[World] | None]):
    """Returns the selected world class, or None if canceled.

    Args:
        runs: The session's open runs, at most one per world class.
        current_run: The run whose world is highlighted first.
    """

    CSS = """
    WorldPicker.-short .dialog, WorldPicker.-tall .dialog, WorldPicker.-taller .dialog {
        width: 96%; max-width: 150; height: 96%; max-height: 42; padding: 0 1;
    }
    WorldPicker .dialog OptionList {
        width: 22; height: 100%; margin-right: 1; padding-top: 1;
        text-wrap: nowrap; text-overflow: ellipsis;
    }
    WorldPicker .dialog Preview PlainText { height: 3; }
    """
    BINDINGS = [
        Binding("escape", "dismiss(None)", "Cancel"),
        Binding("w", "highlight_next", "Next"),
    ]

    def __init__(self, runs: Sequence[Run], current_run: Run) -> None:
        super().__init__()
        self._runs = {type(run.world): run for run in runs}
        self._world_classes = [*dict.fromkeys([*WORLDS.values(), *self._runs])]
        self._current_class = type(current_run.world)
        self._options = OptionList(*map(self._format_label, self._world_classes), compact=True)
        self._options.highlighted = self._world_classes.index(self._current_class)
        self._preview = Preview()
        self._load_cached_preview = cache(_load_preview)

    def compose(self) -> ComposeResult:
        with Horizontal(classes="dialog") as box:
            box.border_title = "Worlds"
            box.border_subtitle = "↑↓ look · enter switch · esc cancel"
            yield from (self._options, self._preview)

    def on_mount(self) -> None:
        self.call_after_refresh(self._update_preview)

    def _format_label(self, world_class: type[World]) -> Content:
        marker = (
            "●" if world_class is self._current_class else "○" if world_class in self._runs else " "
        )
        name = world_class.path.name if issubclass(world_class, FileWorld) else world_class.name
        return Content(f"{marker} {escape_unprintable(name)}")

    @on(OptionList.OptionHighlighted)
    def _update_preview(self) -> None:
        world_class = self._world_classes[self._options.highlighted or 0]
        self._preview.load(
            partial(self._load_cached_preview, world_class, self._runs.get(world_class))
        )

    def action_highlight_next(self) -> None:
        """Highlight the next world."""
        self._options.action_cursor_down()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close(self._world_classes[event.option_index])


def _load_preview(world_class: type[World], run: Run | None) -> PreviewContent:
    """Return a preview of the champion of `run`, else of an example, else of the initial state."""
    champion = run.champion if run else None
    source = "Your champion" if champion else "An example"
    if champion := champion or _load_example_champion(world_class):
        world, record = champion.world, champion.record_replay
        caption = f"{source}: {describe_champion(champion)}"
    else:
        world = run.world if run else world_class()
        record, caption = world.get_initial_replay, "No champion yet"
    summary = world_class.summary[:1].upper() + world_class.summary[1:]
    description = Content.assemble(
        (escape_unprintable(summary), "bold $ink-title"),
        "\n",
        (escape_unprintable(caption), "$ink-star"),
    )
    return PreviewContent(record_safely(record, world.spaces), description)


def _load_example_champion(world_class: type[World]) -> Champion | None:
    if world_class not in WORLDS.values():
        return None
    paths = sorted(
        get_examples_directory().glob(f"{world_class.name}*.json"), key=lambda path: path.stem
    )
    return Champion.load(paths[0]) if paths else None
