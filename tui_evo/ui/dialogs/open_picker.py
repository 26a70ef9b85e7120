"""The Open dialog: a file picker that also previews, renames and races files."""

import os
from functools import partial
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import OptionList

from tui_evo.analysis.race import Race, validate_racer_count
from tui_evo.errors import UserError, escape_unprintable
from tui_evo.evolution.champion import Champion
from tui_evo.files.paths import is_same_file
from tui_evo.parallel.tasks import run_in_background
from tui_evo.storage.champion_files import (
    DATA_SUFFIXES,
    get_examples_directory,
    open_data_file,
    rename_file,
)
from tui_evo.ui.dialogs import TextEntryDialog
from tui_evo.ui.dialogs.file_picker import Entry, FilePicker
from tui_evo.ui.screens.race import ChampionRaceScreen
from tui_evo.ui.widgets.preview import Preview, PreviewContent
from tui_evo.worlds.registry import WORLD, resolve_world_class
from tui_evo.worlds.world_file import WORLD_FILE_SUFFIX, is_world_file

_PREVIEW_HINT = (
    "Choose a file with ↑↓ to see it move. Mark several with space, and enter races them."
)


class OpenPicker(FilePicker):
    """Returns the path of a champion, body or world file, or None if canceled."""

    KEY_HINTS = "↑↓ browse · enter choose · space mark to race · ^r rename · esc cancel"
    BINDINGS = [
        Binding("space", "toggle_mark", "Mark", priority=True),
        Binding("ctrl+r,f2", "rename", "Rename", priority=True),
    ]

    def __init__(self) -> None:
        super().__init__(
            "Open",
            (*DATA_SUFFIXES, WORLD_FILE_SUFFIX),
            "",
            {"★ Examples": get_examples_directory()},
        )
        self._marked_paths: list[Path] = []
        self._preview = Preview()

    def _compose_entries(self) -> ComposeResult:
        yield Horizontal(self._options, self._preview)

    @property
    def _highlighted_file(self) -> Path | None:
        """The highlighted path, or None if there is none or it is a directory."""
        index = self._options.highlighted
        if index is None or self._entries[index].is_directory:
            return None
        return self._entries[index].path

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # While `toggle_mark` is disabled, space goes to the input.
        return action not in ("toggle_mark", "rename") or self._highlighted_file is not None

    def _format_label(self, entry: Entry) -> Content:
        if entry.path in self._marked_paths:
            return Content.styled(f"● {escape_unprintable(entry.label)}", "bold")
        return super()._format_label(entry)

    def _update_entries(self) -> None:
        super()._update_entries()
        self._update_preview()

    def action_move(self, offset: int) -> None:
        super().action_move(offset)
        if self._options.highlighted is None:  # OptionList posts no message in this case.
            self._update_preview()

    @on(OptionList.OptionHighlighted)
    def _update_preview(self) -> None:
        if path := self._highlighted_file:
            self._preview.load(partial(_load_preview, path))
        else:
            self._preview.show_message(_PREVIEW_HINT)

    def action_toggle_mark(self) -> None:
        """Add the highlighted file to the race, or remove it."""
        path, index = self._highlighted_file, self._options.highlighted
        if path is None or index is None:
            return
        with self.report_user_errors():
            if path in self._marked_paths:
                self._marked_paths.remove(path)
            else:
                validate_racer_count(len(self._marked_paths) + 1)
                self._marked_paths.append(path)
        self._options.replace_option_prompt_at_index(
            index, self._format_label(self._entries[index])
        )
        hint = "enter races them" if len(self._marked_paths) > 1 else "mark another to race them"
        self._message.show(
            f"{len(self._marked_paths)} marked: {hint}" if self._marked_paths else ""
        )

    def action_rename(self) -> None:
        """Prompt for a new name for the highlighted file, unless it is a bundled example."""
        if path := self._highlighted_file:
            if is_same_file(path.parent, get_examples_directory()):
                self._message.show("The examples keep their names. Open one, and save it as yours.")
            else:
                hint = Content("The file stays in its folder, and never replaces another.")
                self.app.push_screen(
                    TextEntryDialog("Rename", path.name, hint, partial(self._rename_file, path))
                )

    def _rename_file(self, path: Path, name: str) -> None:
        new_path = rename_file(path, name)
        self._marked_paths = [
            new_path if marked_path == path else marked_path for marked_path in self._marked_paths
        ]
        self._cached_listing = None
        self._update_entries()
        paths = [entry.path for entry in self._entries]
        self._options.highlighted = paths.index(new_path) if new_path in paths else None

    async def _select_path(self, path: Path | None) -> None:
        """Race the marked files if there are at least two; otherwise select `path`."""
        if len(self._marked_paths) < 2 or path is None or os.path.isdir(path):  # noqa: PTH112
            await super()._select_path(path)
            return
        try:
            race = await run_in_background(partial(Race.load, [*self._marked_paths]))
        except UserError as error:
            self._message.show(str(error))
        else:
            if self.is_active:
                self.app.push_screen(ChampionRaceScreen(race))


def _load_preview(path: Path) -> PreviewContent:
    """Return the preview of the file at `path`. A world file is never executed."""
    if is_world_file(path):
        return PreviewContent.from_message(
            "Python code, so there is no preview. Enter asks before running it."
        )
    try:
        content = open_data_file(path)
    except UserError as error:  # The dialog already shows the directory.
        raise UserError(str(error).removeprefix(f"{path.parent}/")) from None
    if isinstance(content, Champion):
        return PreviewContent.from_champion(content)
    return PreviewContent.from_world(resolve_world_class(content.pop(WORLD.name))(**content))
