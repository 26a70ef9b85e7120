"""The Runs screen: resume, watch, stop, rename or delete a saved run."""

from functools import partial
from pathlib import Path

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.events import ScreenResume

from tui_evo.errors import escape_unprintable
from tui_evo.parallel.tasks import run_in_background
from tui_evo.run import Run
from tui_evo.storage.monitoring import SUMMARY_COLUMNS, RunFollower, RunSummary
from tui_evo.storage.run_directory import RunDirectory, list_run_directories
from tui_evo.storage.run_file import read_header, read_run
from tui_evo.storage.world_sources import load_run_world
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.dialogs import ConfirmDialog, TextEntryDialog
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.session import Session
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.preview import Preview, PreviewContent
from tui_evo.ui.widgets.table import Table
from tui_evo.worlds.registry import find_loaded_class, get_stored_name, is_user_code

_OTHER_COLUMNS_WIDTH = 64


class RunsScreen(AnimatedScreen[None]):
    """Lists the saved runs, and previews the highlighted one's champion."""

    BINDINGS = [
        create_binding(
            "enter", "open", "Continue", "Continue this run, or watch it if busy", footer=True
        ),
        create_binding(
            "s",
            "stop",
            "Stop",
            "Have the process that holds this run save it and exit",
            footer=True,
        ),
        create_binding("n", "rename", "Rename", "Give this run another name", footer=True),
        create_binding("d", "delete", "Delete", "Delete this run, after asking", footer=True),
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]
    GUIDE = [
        (
            "Runs",
            "Every run saves itself, every few seconds and whenever the program ends, and goes on "
            "exactly as if it had never stopped. One that another process is evolving can be "
            "watched, or stopped: that process saves it and exits, and you can carry on here. "
            "Nothing is deleted unless you ask.",
        )
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._table = session, Table("Saved runs", SUMMARY_COLUMNS)
        self._headline = PlainText("Runs", classes="headline")
        self._summaries: list[RunSummary] = []
        self._preview = Preview()
        self._previewed_name: str | None = None

    def compose(self) -> ComposeResult:
        yield from (self._headline, self._table, self._preview, Footer())

    @on(ScreenResume)
    def _load_summaries(self) -> None:
        def read_summaries() -> list[RunSummary]:
            self._session.autosave.flush()
            return [RunSummary.from_directory(directory) for directory in list_run_directories()]

        self.start_computation(read_summaries, self._show_summaries, "list")

    def _show_summaries(self, summaries: list[RunSummary]) -> None:
        self._summaries, rows = summaries, []
        for summary in summaries:
            name, *cells, state = summary.format_cells()
            label = Text(name)
            label.truncate(max(self.size.width - _OTHER_COLUMNS_WIDTH, 12), overflow="ellipsis")
            is_open_here = self._session.autosave.is_tracking(summary.name)
            rows.append([label.plain, *cells, "open" if is_open_here else state])
        self._table.set_rows(rows)
        self._show_selection()

    @on(Table.RowHighlighted)
    def _show_selection(self) -> None:
        """Update the headline and the preview for the highlighted run."""
        details = str(len(self._summaries) or "none yet: a run is saved from generation 1")
        if summary := self._get_locked_selection():
            details += f" · s stops {summary.lock_owner or 'the process'}, which has this one open"
        self._headline.show(f"Runs · {details}")
        name = self._selection.name if self._selection else ""
        if name != self._previewed_name:
            self._previewed_name = name
            if name:
                self._preview.load(partial(_load_preview, name))
            else:
                self._preview.show_message("A saved run's champion shows here.")

    @property
    def _selection(self) -> RunSummary | None:
        """The highlighted run, or None if there are no runs."""
        return self._summaries[self._table.cursor_row] if self._summaries else None

    def _get_locked_selection(self) -> RunSummary | None:
        """Return the highlighted run if another process has locked it, or else None."""
        summary = self._selection
        if summary and summary.is_running and not self._session.autosave.is_tracking(summary.name):
            return summary
        return None

    def action_stop(self) -> None:
        """After confirmation, stop the process that has locked the highlighted run."""
        if summary := self._get_locked_selection():
            self.start_task(self._stop_owner(summary))
        else:
            self.notify_info("No other process has this run open.")

    @on(Table.RowSelected)
    def action_open(self) -> None:
        """Resume or watch the highlighted run."""
        if self._selection:
            self.start_task(self._open_run(self._selection.name), "open")

    def action_rename(self) -> None:
        """Prompt for a new name for the highlighted run, unless another process has locked it."""
        if summary := self._get_locked_selection():
            self.services.notify_error(
                f"{summary.lock_owner or 'Another process'} has this run open; s stops it."
            )
        elif self._selection:
            name = self._selection.name
            hint = Content("The name that --resume and watch take. It never replaces another run.")
            rename = partial(self._session.autosave.rename, name)
            self.app.push_screen(
                TextEntryDialog("Rename", name, hint, lambda new_name: rename(new_name.strip()))
            )

    def action_delete(self) -> None:
        """After confirmation, delete the highlighted run."""
        if self._selection:
            self.start_task(self._delete_run(self._selection.name))

    async def _open_run(self, name: str) -> None:
        """Resume the run `name`, or watch it if another process has locked it."""
        session = self._session

        def load_run(path: Path) -> Run:
            load_run_world(RunDirectory(name))
            return Run.load(path, threads=session.run.threads)

        if RunDirectory(name).is_running and not session.autosave.is_tracking(name):
            self.services.open_watch_screen(await run_in_background(lambda: RunFollower(name)))
        else:
            # Esc can cancel loading, so the run is locked only afterward.
            loaded = await run_in_background(lambda: session.autosave.load(name, load_run))
            session.switch_run(session.autosave.resume(loaded))
            if notice := session.run.describe_rescoring():
                self.notify_info(notice)
            self.close(None)

    async def _stop_owner(self, summary: RunSummary) -> None:
        owner = summary.lock_owner or "the other process"
        confirmation = ConfirmDialog(f"Have {owner} save {summary.name} and exit?", "Stop it")
        if await self.show_dialog(confirmation):
            self.notify_info(f"Waiting for {owner}")
            await run_in_background(RunDirectory(summary.name).stop_owner)
            self.notify_info(f"{summary.name} is saved and free: Enter continues it.")
            self._load_summaries()

    async def _delete_run(self, name: str) -> None:
        if self._session.autosave.is_tracking(name):
            self.services.notify_error(
                "This run is open. Begin another in its world first, with r."
            )
        elif await self.show_dialog(ConfirmDialog(f"Delete {name} for good?", "Delete")):
            await run_in_background(RunDirectory(name).delete)
            self._load_summaries()


def _load_preview(name: str) -> PreviewContent:
    """Return the preview of the run `name`. User code that is not yet loaded is never executed."""
    stored_world = read_header(RunDirectory(name).run_path).world
    if is_user_code(stored_world) and not find_loaded_class(stored_world):
        world_name = escape_unprintable(get_stored_name(stored_world))
        return PreviewContent.from_message(
            f"A preview would run {world_name}. Enter runs it, and opens this run."
        )
    state = read_run(RunDirectory(name).run_path, complete=False)
    if state.champion is None:
        return PreviewContent.from_world(state.world)
    return PreviewContent.from_champion(state.champion)
