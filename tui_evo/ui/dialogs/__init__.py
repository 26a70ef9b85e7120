"""Modal dialogs. This module has the generic ones: confirmation, help and text entry."""

from collections.abc import Callable, Sequence

from textual import widgets
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
lazy from textual.widgets import TextArea

from tui_evo.errors import UserError, escape_unprintable
from tui_evo.ui.screens.base import Dialog
from tui_evo.ui.widgets.base import PlainText
from tui_evo.worlds.base import Guide


class Button(widgets.Button, inherit_css=False):
    """A button without Textual's default CSS, which is slower to parse than the first screen's."""


class ConfirmDialog(Dialog[bool]):
    """Asks `question`, and returns True if the user presses the `confirm_label` button.

    No single letter confirms, because some terminals send a dropped path as key presses.
    """

    AUTO_FOCUS = "#no"
    BINDINGS = [
        Binding("escape", "dismiss(False)", "Cancel"),
        Binding("left,right,up,down", "app.focus_next", show=False),
    ]

    def __init__(self, question: str, confirm_label: str) -> None:
        super().__init__()
        self._question, self._confirm_label = question, confirm_label

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_subtitle = "←→ choose · enter confirm · esc cancel"
            yield PlainText(escape_unprintable(self._question))
            with Horizontal():
                yield Button(self._confirm_label, id="yes")
                yield Button("Cancel", id="no")

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.close(event.button.id == "yes")


class HelpDialog(Dialog[None]):
    """Shows a screen's `guide`, with its key `bindings` after the first section."""

    BINDINGS = [Binding("escape,question_mark,q", "dismiss", "Close")]

    def __init__(self, guide: Guide, bindings: Sequence[Binding]) -> None:
        super().__init__()
        self._guide, self._listed_bindings = guide, bindings

    def compose(self) -> ComposeResult:
        key_list = Content("\n").join(
            Content.assemble(
                (f"{self.app.get_key_display(binding):>7}  ", "$accent"),
                binding.tooltip or binding.description,
            )
            for binding in self._listed_bindings
        )
        first_section, *other_sections = self._guide
        sections: list[tuple[str, str | Content]] = [
            first_section,
            ("Keys", key_list),
            *other_sections,
        ]
        with VerticalScroll(classes="dialog") as box:
            box.border_title, box.border_subtitle = "Help", "↑↓ scroll · esc close"
            for heading, text in sections:
                yield PlainText(
                    Content.assemble((heading, "bold $ink-star"), "\n", text), classes="section"
                )


class TextEntryDialog(Dialog[None]):
    """Edits `text`, with `hints` on the valid input, and passes the result to `submit`.

    If `submit` raises `UserError`, the dialog shows the error and stays open.
    """

    AUTO_FOCUS = "TextArea"
    BINDINGS = [
        Binding("enter", "accept", "Accept", priority=True),
        Binding("escape", "dismiss", "Cancel", priority=True),
    ]

    def __init__(
        self, title: str, text: str, hints: Content, submit: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._title, self._hints, self._submit = title, hints, submit
        self._text_area = TextArea(text, compact=True, highlight_cursor_line=False)
        self._text_area.cursor_blink = False
        self._error_message = PlainText(classes="error-message")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = self._title
            box.border_subtitle = "enter accept · ctrl+u clear · esc cancel"
            yield from (self._text_area, self._error_message)
            yield VerticalScroll(PlainText(self._hints))

    def on_mount(self) -> None:
        self._text_area.move_cursor(self._text_area.document.end)

    def action_accept(self) -> None:
        """Submit the text, and close the dialog unless it is rejected."""
        try:
            self._submit(self._text_area.text)
        except UserError as error:
            self._error_message.show(str(error))
        else:
            self.close(None)
