"""A double buffer of terminal cells, which encodes only the cells that changed."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, compress, count
from operator import ne
from typing import NamedTuple

from rich.cells import cell_len
from rich.color import Color, ColorSystem
from rich.segment import Segment
from rich.style import Style

from tui_evo.render.cells import get_glyph_fallbacks

_ATTRIBUTE_CODES = {"bold": "1", "dim": "2", "italic": "3", "underline": "4", "reverse": "7"}
_NARROW_TEXT = re.compile("[ -~─-▟⠀-⣿]*")  # ASCII, box, block and braille: one cell each
_MAX_REPRINT_GAP = 3  # blank cells that take fewer bytes to print than to skip


class SgrState(NamedTuple):
    """A style as the parameters of an SGR (Select Graphic Rendition) escape sequence."""

    attributes: str
    background: str
    foreground: str | None  # None for a space, where it is invisible


Cell = tuple[str, SgrState]  # a wide character's second cell holds ""
_DEFAULT_SGR = SgrState("", "49", "39")
_BLANK: Cell = " ", SgrState("", "49", None)
_UNKNOWN: Cell = "\0", _DEFAULT_SGR


class ScreenBuffer:
    """The cells to show (the back buffer) and those last sent (the front buffer)."""

    def __init__(self, color_system: ColorSystem | None) -> None:
        """Create an empty buffer. If `color_system` is None, the output has no colors."""
        self.glyphs = "braille"
        self._color_system = color_system
        self._back_buffer: list[list[Cell]] = []
        self._front_buffer: list[list[Cell]] = []
        self._dirty_rows: set[int] = set()
        self._sgr: SgrState | None = None

    def resize(self, width: int, height: int) -> None:
        """Set the size in cells. A change of size clears the buffer."""
        if len(self._back_buffer) != height or (height and len(self._back_buffer[0]) != width):
            self._back_buffer = [[_BLANK] * width for _ in range(height)]
            self.invalidate()

    def invalidate(self) -> None:
        """Mark the terminal's content as unknown, so that the next flush repaints every cell."""
        self._front_buffer = [[_UNKNOWN] * len(row) for row in self._back_buffer]
        self._dirty_rows = set(range(len(self._back_buffer)))
        self._sgr = None

    def write_segments(self, column: int, row: int, segments: Iterable[Segment]) -> None:
        """Write `segments` to the back buffer from (`column`, `row`), clipped to its size."""
        if row >= len(self._back_buffer):
            return
        cells: list[Cell] = []
        for text, style, _ in segments:
            if _NARROW_TEXT.fullmatch(text):
                cells += map(
                    _get_narrow_cells(style, self._color_system, self.glyphs).__getitem__, text
                )
            else:
                cells += _convert_to_cells(text, style, self._color_system, self.glyphs)
        line = self._back_buffer[row]
        del cells[max(len(line) - column, 0) :]
        if not cells:
            return
        end = column + len(cells)
        if cell_len(cells[-1][0]) > 1:  # a wide character clipped by the window's edge
            cells[-1] = _BLANK
        if not line[column][0]:  # erase a wide character that is half overwritten
            line[column - 1] = _BLANK
        if end < len(line) and not line[end][0]:
            line[end] = _BLANK
        line[column:end] = cells
        self._dirty_rows.add(row)

    def flush_changes(self) -> str:
        """Return the output that brings the terminal up to date, and record it as sent."""
        output: list[str] = []
        for row in sorted(self._dirty_rows):
            if self._back_buffer[row] != self._front_buffer[row]:
                self._update_row(row, output)
        self._dirty_rows.clear()
        return "".join(output)

    def _update_row(self, row: int, output: list[str]) -> None:
        """Append to `output` the cursor moves, styles and characters that update `row`."""
        back_row, front_row = self._back_buffer[row], self._front_buffer[row]
        cursor = None
        for column in _group_by_color(
            back_row, compress(count(), map(ne, back_row, front_row, strict=True))
        ):
            char, sgr = back_row[column]
            if not char:
                continue
            if cursor is None:
                output.append(f"\x1b[{row + 1};{column + 1}H")
            elif cursor < column <= cursor + _MAX_REPRINT_GAP and all(
                gap_char == " " and gap_sgr[:2] == sgr[:2]
                for gap_char, gap_sgr in back_row[cursor:column]
            ):
                for gap_char, gap_sgr in back_row[cursor:column]:
                    output.append(self._switch_sgr(gap_sgr) + gap_char)
            elif cursor < column:
                output.append(f"\x1b[{column - cursor}C")
            elif cursor > column:
                output.append(f"\x1b[{column + 1}G")
            output.append(char if sgr is self._sgr else self._switch_sgr(sgr) + char)
            cursor = column + (1 if back_row[(column + 1) % len(back_row)][0] else 2)
        self._front_buffer[row] = back_row.copy()

    def _switch_sgr(self, sgr: SgrState) -> str:
        sequence, self._sgr = _encode_sgr_change(self._sgr, sgr)
        return sequence


def _group_by_color(row: list[Cell], columns: Iterable[int]) -> Iterable[int]:
    """Return `columns` with graphics grouped by color, and text first in its original order.

    A cursor move takes a third of the bytes of a color change.
    """
    groups: dict[str | None, list[int]] = {}
    group = text_group = groups[None] = []
    for column in columns:
        char, sgr = row[column]
        if char != " ":  # a space joins the preceding group
            group = groups.setdefault(sgr.foreground, []) if "─" <= char <= "⣿" else text_group
        group.append(column)
    return chain.from_iterable(groups.values())


@lru_cache(maxsize=4096)
def _encode_sgr_change(old: SgrState | None, new: SgrState) -> tuple[str, SgrState]:
    """Return the shortest escape sequence from `old` to `new`, and the resulting state."""
    codes = []
    if old is None or old.attributes != new.attributes:
        codes, old = ["0" + new.attributes], _DEFAULT_SGR
    if new.foreground is None:
        new = new._replace(foreground=old.foreground)
    codes += [
        code for code, old_code in zip(new[1:], old[1:], strict=True) if code and code != old_code
    ]
    return (f"\x1b[{';'.join(codes)}m" if codes else ""), new


class _NarrowCellCache(dict[str, Cell]):
    """The cell of each character in one style. Animations repeat characters, but not strings."""

    def __init__(self, style: Style | None, color_system: ColorSystem | None, glyphs: str) -> None:
        self._conversion_args = style, color_system, glyphs

    def __missing__(self, char: str) -> Cell:
        [self[char]] = _convert_to_cells(char, *self._conversion_args)
        return self[char]


_get_narrow_cells = lru_cache(maxsize=256)(_NarrowCellCache)


@lru_cache(maxsize=4096)
def _convert_to_cells(
    text: str, style: Style | None, color_system: ColorSystem | None, glyphs: str
) -> tuple[Cell, ...]:
    """Return one cell for each column of `text`, with `glyphs` fallbacks substituted."""
    sgr, blank = _convert_style(style or Style(), color_system)
    if glyphs == "ascii":
        text = "".join(char * cell_len(char) for char in text)
    if glyphs != "braille":
        text = text.translate(get_glyph_fallbacks(glyphs))
    if all(cell_len(char) == 1 for char in set(text)):
        return tuple([blank if char == " " else (char, sgr) for char in text])
    cells: list[Cell] = []
    for char in text:
        width = cell_len(char)
        if width:
            cells += [(char, sgr), ("", sgr)][:width]
        elif cells:
            base = -1 if cells[-1][0] else -2
            cells[base] = cells[base][0] + char, sgr
    return (*cells, *[blank] * cell_len(text))[: cell_len(text)]


@lru_cache(maxsize=1024)
def _convert_style(style: Style, color_system: ColorSystem | None) -> tuple[SgrState, Cell]:
    """Return the SGR state of `style`, and a blank cell in that style."""

    def format_color(color: Color | None, foreground: bool) -> str:
        if color is None or color_system is None:
            return "39" if foreground else "49"
        return ";".join(color.downgrade(color_system).get_ansi_codes(foreground))

    attributes = "".join(
        f";{code}" for name, code in _ATTRIBUTE_CODES.items() if getattr(style, name)
    )
    sgr = SgrState(attributes, format_color(style.bgcolor, False), format_color(style.color, True))
    is_visible_on_space = style.reverse or style.underline
    return sgr, (" ", sgr if is_visible_on_space else SgrState("", sgr.background, None))
