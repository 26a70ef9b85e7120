"""A table of plain text with a row cursor."""

from collections.abc import Sequence

from rich.text import Text
from textual.widgets import DataTable


class Table(DataTable[Text]):
    """A bordered `DataTable` whose cells are never parsed as markup."""

    def __init__(self, title: str, headings: Sequence[str]) -> None:
        super().__init__(cursor_type="row", classes="box")
        self.border_title, self.headings = title, headings

    def on_mount(self) -> None:
        self.set_rows([])  # Textual crashes on a click in the header of a table without columns

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "select_cursor"  # the screen binds Enter, so its footer lists it

    def set_rows(self, rows: Sequence[Sequence[str | Text]]) -> None:
        """Replace all rows, keeping the cursor's row index."""
        cursor_row = self.cursor_row
        self.clear(columns=True)
        lines = [[Text.assemble(cell) for cell in row] for row in (self.headings, *rows)]
        for column in zip(*lines, strict=True):
            # Textual measures columns lazily, and a cell drawn before that stays clipped.
            self.add_column(column[0], width=max(cell.cell_len for cell in column))
        self.add_rows(lines[1:])
        self.move_cursor(row=cursor_row)
