"""The dialog that selects a built-in body, a draft or a body file."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import OptionList

from tui_evo.bodies.body import Body
from tui_evo.bodies.drawing import Drawing
from tui_evo.parallel.tasks import run_in_background
from tui_evo.shapes import Ink
from tui_evo.storage.champion_files import DATA_SUFFIXES
from tui_evo.ui.dialogs.file_picker import FilePicker
from tui_evo.ui.editor.canvas import Canvas
from tui_evo.ui.editor.drafts import Draft
from tui_evo.ui.screens.base import Dialog
from tui_evo.ui.widgets.replay_view import LoopingReplayView
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import HasBody, supports


class BodyPicker(Dialog[Body | None]):
    """Previews the bodies of `world` and the `drafts`; returns one, or None if canceled."""

    BINDINGS = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(self, world: World, drafts: Sequence[Draft] = ()) -> None:
        super().__init__()
        self._world, self._replay_view, self._canvas = world, LoopingReplayView(), Canvas()
        assert supports(world, HasBody)
        self._setting = world.body_setting
        self._labels = [*self._setting.choices, "from a file…"]
        self._drafts = dict(enumerate(drafts, start=len(self._labels)))  # by option index

    def compose(self) -> ComposeResult:
        dates = [f"{draft.modified_at:%b %d %H:%M}" for draft in self._drafts.values()]
        self._canvas.display = False
        with Horizontal(classes="dialog") as box:
            box.border_title = "Bodies and your drawings" if dates else "Bodies"
            box.border_subtitle = "↑↓ look · enter choose · esc cancel"
            yield OptionList(*map(Content, self._labels + dates), compact=True)
            yield from (self._replay_view, self._canvas)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        name, draft = str(event.option.prompt), self._drafts.get(event.option_index)
        self._replay_view.visible = name in self._setting.choices
        self._replay_view.display, self._canvas.display = not draft, bool(draft)
        if draft:
            self._canvas.show(Drawing(draft.body), draft.body.masses[0])
        elif name in self._setting.choices:
            title = [(name, Ink.TITLE), (f" · {self._setting.choices[name]}", Ink.MUTED)]
            self._replay_view.play(
                self._world.replace_settings(body=name).get_initial_replay(), title
            )

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if draft := self._drafts.get(event.option_index):
            self.close(draft.body)
        elif (name := str(event.option.prompt)) in self._setting.choices:
            self.close(self._setting.parse(name))
        else:
            self.start_task(self._load_body_file())

    async def _load_body_file(self) -> None:
        if path := await self.show_dialog(FilePicker("Open a body", DATA_SUFFIXES)):
            body = await run_in_background(lambda: self._setting.parse(path))
            self.notify_import_notes(body.notes)
            self.close(body)
