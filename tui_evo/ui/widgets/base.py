"""The two base widgets: `PlainText` for text and `Panel` for drawings."""

from rich.segment import Segment
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tui_evo.render.cells import CellGrid, create_bordered_grid
from tui_evo.ui.terminal.terminal import get_terminal
from tui_evo.ui.themes import get_ink_styles

MIN_PANEL_WIDTH, MIN_PANEL_HEIGHT = 12, 4  # cells; a smaller panel shows only its border


class PlainText(Widget):
    """Text that is never parsed as markup, and is hidden while empty."""

    ALLOW_SELECT = False

    def __init__(self, text: str | Content = "", id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.text = Content.assemble(text)
        self.set_class(not text, "-empty")

    def show(self, text: str | Content) -> None:
        """Replace the text, with a new layout only if the height may change."""
        content = Content.assemble(text)
        if not content.is_same(self.text):
            keeps_height = self.styles.height is not None and not self.styles.height.is_auto
            keeps_height |= self._is_one_line(content) and self._is_one_line(self.text)
            self.text = content
            self.set_class(not content, "-empty")
            self.refresh(layout=not keeps_height)

    def _is_one_line(self, text: Content) -> bool:
        return 0 < text.cell_length <= self.size.width and "\n" not in text.plain

    def render(self) -> Content:
        return self.text


class Panel(Widget):
    """A bordered widget that draws into a `CellGrid` and repaints only the rows that changed."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._cells = CellGrid(0, 0)

    def draw(self, cells: CellGrid) -> None:
        """Draw the content into `cells`, which already has the border."""
        raise NotImplementedError

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        """Call `draw`, and send the changed rows to the terminal."""
        width, height = self.size
        if width < MIN_PANEL_WIDTH or height < MIN_PANEL_HEIGHT:
            return
        old_cells, cells = self._cells, create_bordered_grid(width, height)
        self.draw(cells)
        self._cells = cells
        if old_cells.codes.shape != cells.codes.shape:
            self.refresh()
            return
        is_row_changed = ((old_cells.codes != cells.codes) | (old_cells.inks != cells.inks)).any(
            axis=1
        )
        rows = {row: self._render_row(cells, row) for row in is_row_changed.nonzero()[0].tolist()}
        if rows and not get_terminal(self).write_rows_directly(self, rows):
            self.refresh(*(Region(0, row, width, 1) for row in rows))

    def render_lines(self, crop: Region) -> list[Strip]:
        # Panels have no padding, outline or tint, so Textual's styling pass would only cost time.
        cells = self._cells
        if (cells.width, cells.height) != self.size:
            cells = create_bordered_grid(*self.size)  # until the resize event arrives
        rows = (self._render_row(cells, row) for row in crop.line_range)
        return [Strip(row, cells.width).crop(crop.x, crop.right) for row in rows]

    def _render_row(self, cells: CellGrid, row: int) -> list[Segment]:
        styles = get_ink_styles(self.app.current_theme.dark)
        return [Segment(text, styles[ink]) for text, ink in cells.iter_spans(row)]
