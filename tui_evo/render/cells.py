"""A grid of terminal cells, its borders and labels, and fallbacks for missing glyphs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from tui_evo.shapes import Ink

DOT_COLUMNS, DOT_ROWS = 2, 4  # braille dots per cell
BRAILLE_BASE = 0x2800
DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], np.uint8)
_SPACE = ord(" ")

Spans = Sequence[tuple[str, Ink]]  # consecutive pieces of one line of text


class CellGrid:
    """A grid of characters, each with one ink.

    Attributes:
        codes: Unicode code points, of shape (height, width).
        inks: `Ink` values, of the same shape.
    """

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.codes = np.full((height, width), _SPACE, "<u4")
        self.inks = np.zeros((height, width), np.uint8)

    def write(self, column: int, row: int, text: str, ink: int) -> None:
        """Write `text` from a cell, clipped to the grid. Each character must be one cell wide."""
        text, column = text[max(-column, 0) : max(self.width - column, 0)], max(column, 0)
        if text and 0 <= row < self.height:
            span = row, slice(column, column + len(text))
            self.codes[span], self.inks[span] = np.frombuffer(text.encode("utf-32-le"), "<u4"), ink

    def draw_dots(self, column: int, row: int, image: ArrayLike) -> None:
        """Draw `image` as braille, with its top left at a cell.

        `image` holds inks, with shape (4 * rows, 2 * columns). A cell takes its highest ink.
        """
        dots = np.asarray(image)
        rows, columns = dots.shape[0] // DOT_ROWS, dots.shape[1] // DOT_COLUMNS
        by_cell = dots.reshape(rows, DOT_ROWS, columns, DOT_COLUMNS)
        by_dot = by_cell.transpose(1, 3, 0, 2).reshape(DOT_ROWS * DOT_COLUMNS, rows, columns)
        bits = ((by_dot > Ink.PAPER) * DOT_BITS.reshape(-1, 1, 1)).sum(axis=0, dtype="<u4")
        area = slice(row, row + rows), slice(column, column + columns)
        self.codes[area] = np.where(bits, bits + BRAILLE_BASE, _SPACE)
        self.inks[area] = by_dot.max(axis=0)

    def iter_spans(self, row: int) -> Iterator[tuple[str, int]]:
        """Yield `row` as (text, ink) spans. Spaces join the previous span, to make fewer spans."""
        text = self.codes[row].tobytes().decode("utf-32-le")
        start, current_ink = 0, int(self.inks[row, 0])
        for column, ink in enumerate(self.inks[row].tobytes()):
            if ink != current_ink and text[column] != " ":
                yield text[start:column], current_ink
                start, current_ink = column, ink
        yield text[start:], current_ink


def draw_border_labels(cells: CellGrid, row: int, left: Spans = (), right: Spans = ()) -> None:
    """Write `left` and `right` into the border at `row`.

    If `left` does not fit, its spans after the first are dropped, lowest ink first, and then the
    first is truncated.
    """
    _write_spans(cells, cells.width - 3 - _measure_spans(right), row, right)
    left, available_width = list(left), get_left_label_width(cells, right)
    while len(left) > 1 and _measure_spans(left) > available_width:
        left.remove(min(reversed(left[1:]), key=lambda span: span[1]))
    if left and len(left[0][0]) > available_width:
        left = [(left[0][0][: max(available_width - 1, 0)] + "…", left[0][1])]
    _write_spans(cells, 1, row, left)


def get_left_label_width(cells: CellGrid, right: Spans) -> int:
    """Return the number of columns available for a border's left label beside `right`."""
    return cells.width - 4 - (_measure_spans(right) + 3 if _measure_spans(right) else 0)


def draw_axis_labels(cells: CellGrid, ticks: Iterable[tuple[int, str]], end: int) -> None:
    """Center each (column, label) of `ticks` on the bottom border.

    A label is skipped if it would overlap the previous one or pass the column `end`.
    """
    first_free_column = 1
    for column, label in ticks:
        start = column - len(label) // 2 - 1
        if start >= first_free_column and start + len(label) + 2 <= end:
            cells.write(start, cells.height - 1, f" {label} ", Ink.MUTED)
            first_free_column = start + len(label) + 1


def format_score_bar(
    width: int, score: float, rival_score: float, bounds: Iterable[float], ink: Ink
) -> Spans:
    """Return a bar of `width` cells, with ● at `score` and ○ at `rival_score`.

    Its range includes 0, both scores and all finite `bounds`.
    """
    values = [0.0, *filter(math.isfinite, (score, rival_score, *bounds))]
    low, high = min(values), max(values)

    def to_column(value: float) -> int:
        finite_value = value if math.isfinite(value) else 0.0
        return round((finite_value - low) / (high - low) * (width - 1)) if high > low else 0

    start, end = sorted((to_column(0.0), to_column(score)))
    glyphs = [("━", ink) if start <= column <= end else ("┄", Ink.FAINT) for column in range(width)]
    glyphs[to_column(rival_score)] = "○", Ink.MUTED
    glyphs[to_column(score)] = "●", ink
    return glyphs


def draw_playhead(cells: CellGrid, column: int) -> None:
    """Draw a vertical line through the empty cells of `column`, inside the border."""
    for row in range(1, cells.height - 1):
        if cells.codes[row, column] == _SPACE:
            cells.write(column, row, "│", Ink.TITLE)


def write_centered(cells: CellGrid, row: int, text: str, ink: Ink) -> None:
    """Write `text` in the middle of `row`."""
    cells.write((cells.width - len(text)) // 2, row, text, ink)


def _measure_spans(spans: Spans) -> int:
    return sum(len(text) for text, _ in spans)


def _write_spans(cells: CellGrid, column: int, row: int, spans: Spans) -> None:
    """Write `spans` between two spaces, unless they have no text."""
    if _measure_spans(spans):
        for text, ink in ((" ", Ink.TEXT), *spans, (" ", Ink.TEXT)):
            cells.write(column, row, text, ink)
            column += len(text)


def create_bordered_grid(width: int, height: int) -> CellGrid:
    """Return an empty grid whose outermost cells are a rounded border."""
    cells = CellGrid(width, height)
    cells.codes[:, [0, -1]], cells.inks[:, [0, -1]] = ord("│"), Ink.FAINT
    cells.write(0, 0, f"╭{'─' * (width - 2)}╮", Ink.FAINT)
    cells.write(0, height - 1, f"╰{'─' * (width - 2)}╯", Ink.FAINT)
    return cells


_QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
# The braille patterns that each character resembles: four rows of two dots, from the top.
_ASCII_DOT_PATTERNS = {
    "'": ("10 00 00 00", "01 00 00 00", "10 10 00 00", "01 01 00 00"),
    ".": ("00 00 00 10", "00 00 00 01", "00 00 10 00", "00 00 01 00"),
    "-": ("00 11 00 00", "00 00 11 00"),
    "_": ("00 00 00 11",),
    '"': ("11 00 00 00",),
    ",": ("00 00 10 10", "00 00 01 01"),
    "|": ("10 10 10 10", "01 01 01 01"),
    "/": ("01 01 10 10", "00 01 10 00"),
    "\\": ("10 10 01 01", "00 10 01 00"),
    "o": ("00 11 11 00", "00 00 11 11"),
    "*": ("11 11 00 00",),
    "#": ("11 11 11 11",),
}
_ASCII_FALLBACKS = {  # replacement: the characters that it replaces
    "+": "╭╮╰╯┌┐└┘┬┴├┤┼±",
    "-": "─▔–—",
    "=": "━▒",
    "_": "▁▂",
    "|": "│┃▏▎▍▌▐▊",
    ".": "┄·…░",
    "<": "‹←",
    ">": "›→▶▸⏎",
    "^": "↑▲",
    "v": "↓▼",
    "x": "×",
    "*": "★•◆",
    "o": "●○°▃▄",
    "%": "▓▅▆",
    "#": "█▇▀",
}


class _AsciiTable(dict[int, str]):
    """A translation table that maps every unlisted non-ASCII character to "?"."""

    def __missing__(self, code: int) -> str:
        return chr(code) if code < 128 else "?"


@cache
def get_glyph_fallbacks(glyphs: str) -> dict[int, str]:
    """Return a `str.translate` table for the glyph set "braille", "blocks" or "ascii".

    "blocks" replaces braille with quadrant blocks, and "ascii" every non-ASCII character.
    """
    patterns = {BRAILLE_BASE + bits: (bits & DOT_BITS) > 0 for bits in range(256)}
    if glyphs == "blocks":
        return {
            code: _QUADRANTS[dots.reshape(2, 2, 2).any(axis=1).ravel() @ [1, 2, 4, 8]]
            for code, dots in patterns.items()
        }
    if glyphs == "ascii":
        chars = [char for char, texts in _ASCII_DOT_PATTERNS.items() for _ in texts]
        char_patterns = np.array(
            [
                [*map(int, "".join(text.split()))]
                for texts in _ASCII_DOT_PATTERNS.values()
                for text in texts
            ]
        )
        nearest = {
            code: chars[(char_patterns != dots.ravel()).sum(axis=1).argmin()] if dots.any() else " "
            for code, dots in patterns.items()
        }
        return _AsciiTable(
            {
                ord(char): replacement
                for replacement, originals in _ASCII_FALLBACKS.items()
                for char in originals
            }
            | nearest
        )
    return {}
