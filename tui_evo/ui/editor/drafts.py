"""The editor's undo history and its autosaved drafts.

Each draft has a unique file, so concurrent apps never overwrite each other's drawings.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from tui_evo.bodies.body import Body
from tui_evo.bodies.drawing import Drawing
from tui_evo.errors import UserError, wrap_file_errors
from tui_evo.files.reading import parse_json, read_bytes
from tui_evo.files.writing import write_json

_MAX_UNDO_COUNT = 1000


class Draft(NamedTuple):
    """An autosaved body and its file's modification time."""

    body: Body
    modified_at: datetime


class Revision(NamedTuple):
    """One version of a drawing, and the path of the draft that it belongs to."""

    drawing: Drawing
    path: Path


@dataclass
class EditHistory:
    """The current revision, with undo and redo stacks.

    Every change is saved to the draft's file. An invalid body or a failed write raises `UserError`.
    """

    current: Revision
    undo_stack: list[Revision] = field(default_factory=list)
    redo_stack: list[Revision] = field(default_factory=list)

    @classmethod
    def from_body(cls, body: Body) -> EditHistory:
        """Return a history that starts with `body`. No file is written until the first edit."""
        return cls(Revision(Drawing(body), _create_draft_path()))

    def apply_edit(self, drawing: Drawing, *, undoable: bool = True) -> None:
        """Replace the current drawing. Unless `undoable`, this adds no undo step."""
        self._set_revision(Revision(drawing, self.current.path), undoable)

    def start_draft(self, body: Body) -> None:
        """Start a new draft from `body`, leaving the previous draft's file unchanged."""
        self._set_revision(
            Revision(Drawing(replace(body, notes=())), _create_draft_path()), undoable=True
        )

    def undo(self) -> None:
        """Restore the previous revision, if any."""
        self._restore_revision(self.undo_stack, self.redo_stack)

    def redo(self) -> None:
        """Restore the last undone revision, if any."""
        self._restore_revision(self.redo_stack, self.undo_stack)

    def _set_revision(self, revision: Revision, undoable: bool) -> None:
        revision.drawing.body.validate_parts()
        previous, self.current = self.current, revision
        if revision.drawing.body != previous.drawing.body:
            if undoable:
                self.undo_stack = [*self.undo_stack, previous][-_MAX_UNDO_COUNT:]
                self.redo_stack = []
            self._save_draft()

    def _restore_revision(self, source: list[Revision], target: list[Revision]) -> None:
        if source:
            target.append(self.current)
            self.current = source.pop()
            self._save_draft()

    def _save_draft(self) -> None:
        body, path = self.current.drawing.body, self.current.path
        if body.masses or path.exists():
            with wrap_file_errors(path):
                path.parent.mkdir(parents=True, exist_ok=True)
            write_json(path, body.to_json(), durable=False)


def load_recent_drafts(max_count: int) -> list[Draft]:
    """Return up to `max_count` drafts, newest first, skipping empty, invalid and duplicate ones."""
    timestamped_paths = []
    for path in _get_drafts_directory().glob("drawing*.json"):
        with suppress(OSError):
            timestamped_paths.append((path.stat().st_mtime, path))
    drafts: dict[Body, Draft] = {}
    for timestamp, path in sorted(timestamped_paths, reverse=True):
        with suppress(OSError, UserError):
            body = Body.from_json(parse_json(read_bytes(path)))
            body.validate_parts()
            if body.masses:
                drafts.setdefault(body, Draft(body, datetime.fromtimestamp(timestamp)))
        if len(drafts) == max_count:
            break
    return list(drafts.values())


def _create_draft_path() -> Path:
    file_name = f"drawing-{datetime.now():%Y%m%d-%H%M%S-%f}-{os.urandom(3).hex()}.json"
    return _get_drafts_directory() / file_name


def _get_drafts_directory() -> Path:
    return user_state_path("tui-evo")
