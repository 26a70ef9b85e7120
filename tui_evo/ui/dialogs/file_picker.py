"""The dialog that selects a file to open or save, by browsing or by typing a path."""

import os
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.events import Click
from textual.widgets import Input, OptionList

from tui_evo.errors import UserError, escape_unprintable, wrap_file_errors
from tui_evo.files.paths import expand_user_path
from tui_evo.files.reading import open_regular_file
from tui_evo.files.writing import require_writable
from tui_evo.ui.dialogs import ConfirmDialog
from tui_evo.ui.dialogs.paths import abbreviate_path, get_working_directory, parse_path
from tui_evo.ui.screens.base import Dialog
from tui_evo.ui.widgets.base import PlainText

# A longer list is slow to lay out, and typing a prefix is faster than scrolling.
MAX_LISTED_ENTRIES = 200


class Entry(NamedTuple):
    """A row of the file list."""

    label: str
    path: Path
    is_directory: bool


class EntryList(OptionList, can_focus=False):
    """The file list. It never takes the focus, which stays on the path input."""

    def on_click(self, event: Click) -> None:
        if event.style.meta.get("option", 0) >= self.option_count:
            event.prevent_default()  # Textual crashes on a click on a removed option.


class PathInput(Input):
    """The input field for a file name or path."""

    def check_consume_key(self, key: str, character: str | None) -> bool:
        """Let an enabled binding for space take precedence over typing a space."""
        return key != "space" and super().check_consume_key(key, character)


class FilePicker(Dialog[Path | None]):
    """Returns the selected path, or None if canceled.

    Args:
        title: The dialog's title.
        suffixes: The suffixes of the listed files. The first is the default when saving.
        default_name: The initial file name for saving. If it is empty, the dialog opens a file.
        shortcuts: Directories to list first, by label.
    """

    AUTO_FOCUS = "Input"
    KEY_HINTS = "↑↓ browse · tab complete · enter choose · esc cancel"
    BINDINGS = [
        Binding("escape", "dismiss(None)", "Cancel"),
        Binding("tab", "complete", "Complete", priority=True),
        *(
            Binding(key, f"move({offset})", show=False, priority=True)
            for key, offset in {"up": -1, "down": 1, "pageup": -10, "pagedown": 10}.items()
        ),
    ]

    def __init__(
        self,
        title: str,
        suffixes: tuple[str, ...],
        default_name: str = "",
        shortcuts: Mapping[str, Path] | None = None,
    ) -> None:
        super().__init__()
        self._title, self._suffixes, self._default_name = title, suffixes, default_name
        self._shortcuts = shortcuts or {}
        self._directory = get_working_directory()
        self._cached_listing: tuple[Path, list[tuple[bool, str]]] | None = None
        self._entries: list[Entry] = []
        self._input = PathInput(default_name, "type a name or path, or choose below", compact=True)
        self._input.cursor_blink = False
        self._directory_label, self._message = PlainText(id="directory"), PlainText(id="message")
        self._options = EntryList(compact=True)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = self._title
            box.border_subtitle = self.KEY_HINTS
            yield from (self._directory_label, self._input, *self._compose_entries(), self._message)

    def _compose_entries(self) -> ComposeResult:
        yield self._options

    def _format_label(self, entry: Entry) -> Content:
        return Content.styled(escape_unprintable(entry.label), "bold" if entry.is_directory else "")

    def on_mount(self) -> None:
        self._update_entries()

    def on_input_changed(self) -> None:
        self._update_entries()

    def on_input_submitted(self) -> None:
        if self._options.highlighted is not None:
            self._options.action_select()
        elif self._input.value.strip():
            self.start_task(self._select_path(None))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < len(self._entries):
            self.start_task(self._select_path(self._entries[event.option_index].path))

    def action_move(self, offset: int) -> None:
        """Move the highlight down by `offset` rows. Moving above the first row clears it."""
        index = offset + (-1 if self._options.highlighted is None else self._options.highlighted)
        self._options.highlighted = (
            min(index, len(self._entries) - 1) if index >= 0 and self._entries else None
        )

    def action_complete(self) -> None:
        """Extend the input to the longest common prefix of the matching names."""
        directory_text, names = self._find_matches()
        completion = _find_common_prefix(
            [f"{name}/" if is_directory else name for is_directory, name in names]
        )
        if (
            completion
            and escape_unprintable(completion) == completion
            and len(directory_text + completion) >= len(self._input.value)
        ):
            self._input.value = directory_text + completion
            self._input.cursor_position = len(self._input.value)

    def _find_matches(self) -> tuple[str, list[tuple[bool, str]]]:
        """Return the input's directory part, and (is_directory, name) for each completion."""
        text = "" if self._input.value == self._default_name else self._input.value
        directory_text, slash, prefix = ("~/" if text == "~" else text).rpartition("/")
        try:
            directory = self._directory / expand_user_path(directory_text + slash)
            if self._cached_listing is None or self._cached_listing[0] != directory:
                with wrap_file_errors(abbreviate_path(directory, 40)):
                    self._cached_listing = directory, self._scan_directory(directory)
        except UserError as error:
            self._cached_listing = None
            self._message.show(str(error))
            return directory_text + slash, []
        return directory_text + slash, [
            (is_directory, name)
            for is_directory, name in self._cached_listing[1]
            if name.startswith(prefix) and (prefix or not name.startswith("."))
        ]

    def _scan_directory(self, directory: Path) -> list[tuple[bool, str]]:
        """Return (is_directory, name) for the subdirectories, then the matching files."""
        with os.scandir(directory) as entries:
            listing = [(_is_directory(entry), entry.name) for entry in entries]
        matches = [
            (is_directory, name)
            for is_directory, name in listing
            if is_directory or name.lower().endswith(self._suffixes)
        ]
        return sorted(matches, key=lambda item: (not item[0], item[1].casefold()))

    def _update_entries(self) -> None:
        self._message.show("")
        _, names = self._find_matches()
        directory = self._cached_listing[0] if self._cached_listing else self._directory
        previous_entries = self._entries
        self._entries = [
            Entry(f"{name}/" if is_directory else name, directory / name, is_directory)
            for is_directory, name in names[:MAX_LISTED_ENTRIES]
        ]
        if self._input.value in ("", self._default_name):
            shortcuts = {**self._shortcuts, "../": self._directory.parent}.items()
            self._entries[:0] = [
                Entry(label, path, True) for label, path in shortcuts if path != directory
            ]
        if len(names) > MAX_LISTED_ENTRIES:
            self._message.show(
                f"{len(names) - MAX_LISTED_ENTRIES:,} more: type the start of a name"
            )
        self._directory_label.show(escape_unprintable(abbreviate_path(self._directory, 66)))
        if self._entries != previous_entries:
            self._options.set_options(map(self._format_label, self._entries))
        self._options.highlighted = None

    async def _select_path(self, path: Path | None) -> None:
        """Enter `path` if it is a directory; otherwise validate it and close the dialog.

        If `path` is None, it is parsed from the input.
        """
        try:
            optional_suffixes = () if self._default_name else self._suffixes
            path = path or parse_path(self._input.value, self._directory, optional_suffixes)
            if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
                self._directory = Path(os.path.realpath(path))
                self._input.value = self._default_name
                self._update_entries()
                return
            if not self._default_name:
                with wrap_file_errors(path.name):
                    open_regular_file(path).close()
            else:
                if not (os.path.lexists(path) or path.name.lower().endswith(self._suffixes)):
                    path = path.with_name(path.name + self._suffixes[0])
                require_writable(path)
                confirmation = ConfirmDialog(f"{path.name} already exists. Replace it?", "Replace")
                if os.path.lexists(path) and not await self.show_dialog(confirmation):
                    return
        except UserError as error:
            self._message.show(str(error))
        else:
            self.close(path)


def _is_directory(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a symlink loop, or a target without permission
        return False


def _find_common_prefix(names: list[str]) -> str:
    columns = zip(*names, strict=False)
    matching_columns = takewhile(lambda column: len(set(column)) == 1, columns)
    return "".join(column[0] for column in matching_columns)
