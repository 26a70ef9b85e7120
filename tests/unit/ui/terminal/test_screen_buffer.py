"""The screen buffer's output, checked with a terminal emulator."""

from unicodedata import normalize

import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.color import ColorSystem
from rich.segment import Segment
from rich.style import Style

from tui_evo.ui.terminal.screen_buffer import ScreenBuffer

STYLES = [Style.parse(name) for name in ("none", "red", "bold blue on green", "reverse", "on red")]
EDITS = st.tuples(
    st.integers(0, 9), st.integers(0, 2), st.text("ab ⣿", max_size=8), st.sampled_from(STYLES)
)


@given(st.lists(st.lists(EDITS, max_size=4), max_size=6))
def test_incremental_flushes_equal_full_repaint(frames):
    def get_visible_cells(screen):
        cells = [screen.buffer[y][x] for y in range(3) for x in range(12)]
        return [(cell.bg, cell.reverse) if cell.data == " " else cell for cell in cells]

    buffer, screen, fresh = (
        ScreenBuffer(ColorSystem.EIGHT_BIT),
        pyte.Screen(13, 3),
        pyte.Screen(13, 3),
    )
    buffer.resize(12, 3)
    for edits in [*frames, []]:
        for column, row, text, style in edits:
            buffer.write_segments(column, row, [Segment(text, style)])
        pyte.Stream(screen).feed(buffer.flush_changes())
    assert buffer.flush_changes() == ""
    buffer.invalidate()
    pyte.Stream(fresh).feed(buffer.flush_changes())
    assert get_visible_cells(screen) == get_visible_cells(fresh)


@pytest.mark.parametrize("name", ["か\u3099x", "e\u0301日x", "日本e\u0301e\u0301x"])
def test_wide_and_combining_characters_keep_their_columns(name):
    buffer, screen = ScreenBuffer(None), pyte.Screen(12, 1)
    buffer.resize(12, 1)
    for text in (f"{name}1", f"{name}2"):
        buffer.write_segments(0, 0, [Segment(text)])
        pyte.Stream(screen).feed(buffer.flush_changes())
    row = "".join(screen.buffer[0][column].data for column in range(12))
    assert normalize("NFD", row).rstrip() == f"{name}2"
