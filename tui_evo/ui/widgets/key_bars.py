"""Clickable bars of key bindings: the footer and the navigation bar."""

from collections.abc import Sequence
from itertools import batched

from textual.binding import Binding
from textual.content import Content
from textual.events import Click
from textual.widget import Widget

from tui_evo.ui.bindings import is_binding_enabled

_Row = list[tuple[Binding, Content]]  # each binding with its label


class KeyBar(Widget):
    """Rows of labeled bindings. Clicking a label presses its key."""

    ALLOW_SELECT = False

    def render(self) -> Content:
        return Content("\n").join(
            Content.assemble(*(label for _, label in row)) for row in self._build_rows()
        )

    def on_click(self, event: Click) -> None:
        end = 0
        for binding, label in self._build_rows()[event.y]:
            end += label.cell_length
            if event.x < end:
                self.app.simulate_key(binding.key)
                return

    def _build_rows(self) -> list[_Row]:
        raise NotImplementedError

    def _format_label(self, binding: Binding, min_width: int = 0) -> Content:
        key = self.app.get_key_display(binding), "bold $accent"
        label = Content.assemble(" ", key, f" {binding.description} ")
        return label.pad_right(max(min_width - len(label), 0))


class Footer(KeyBar):
    """The bottom line, which lists the screen's main keys.

    Textual's `Footer` creates a widget for each key on every focus change, and never frees them.
    """

    def __init__(self, optional_bindings: Sequence[Binding] = ()) -> None:
        """List `optional_bindings` after the main keys, as far as they fit."""
        super().__init__()
        self._optional_bindings = optional_bindings

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def _build_rows(self) -> list[_Row]:
        bindings = (active.binding for active in self.screen.active_bindings.values())
        labels = [(binding, self._format_label(binding)) for binding in bindings if binding.show]
        available_width = self.size.width - sum(len(label) for _, label in labels)
        for binding in self._optional_bindings:
            label = self._format_label(binding)
            if len(label) <= available_width and is_binding_enabled(self.screen, binding):
                labels.append((binding, label))
                available_width -= len(label)
        return [labels]


class NavigationBar(KeyBar):
    """The keys that open other screens, in one row or, in a narrow window, in aligned rows."""

    def __init__(self, bindings: Sequence[Binding]) -> None:
        super().__init__()
        self._screen_bindings = bindings

    def on_resize(self) -> None:
        self.refresh(layout=True)

    def _build_rows(self) -> list[_Row]:
        bindings = [
            binding for binding in self._screen_bindings if is_binding_enabled(self.screen, binding)
        ]
        widths = [len(self._format_label(binding)) for binding in bindings]
        column_widths = _compute_column_widths(widths, self.app.size.width)
        return [
            [
                (binding, self._format_label(binding, width))
                for binding, width in zip(row, column_widths, strict=False)
            ]
            for row in batched(bindings, len(column_widths), strict=False)
        ]


def _compute_column_widths(label_widths: list[int], available_width: int) -> list[int]:
    """Return the column widths of a layout of labels in one row, or else in two rows or more."""
    label_count = len(label_widths)
    if sum(label_widths) <= available_width:
        padding = min((available_width - sum(label_widths)) // label_count, 2)
        return [width + padding for width in label_widths]
    for column_count in range((label_count + 1) // 2, 0, -1):
        column_widths = [max(label_widths[index::column_count]) for index in range(column_count)]
        if sum(column_widths) <= available_width:
            break
    padding = (available_width - sum(column_widths)) // column_count
    return [width + padding for width in column_widths]
