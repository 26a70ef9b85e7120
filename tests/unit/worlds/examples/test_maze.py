"""Parsing of maze files."""

from pathlib import Path

import pytest

from tui_evo import UserError, load_world
from tui_evo.worlds.examples import maze

MAZE_TEXT = (
    "0\n60\n5\n20 20\n30\n100 60\n0 0\n0 0 120 0\n120 0 120 80\n120 80 0 80\n0 80 0 0\n60 0 50 40\n"
)


def load_maze_text(text=MAZE_TEXT, encoding="utf-8"):
    Path("room.txt").write_bytes(text.encode(encoding))
    return load_world("maze", maze="room.txt")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MAZE_TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        (MAZE_TEXT.replace(" ", "\t"), "utf-16"),
        (MAZE_TEXT.replace(" ", ", "), "utf-8"),
        ("# café\n\n" + MAZE_TEXT.replace("60\n5", "60.0  # steps\n5"), "cp1252"),
    ],
)
def test_maze_file_is_independent_of_encoding_and_separators(text, encoding):
    assert load_maze_text(text, encoding) == load_maze_text()


@pytest.mark.parametrize("second_list", ["", "0\n", "2\n20 20 55 60\n55 60 100 60\n"])
@pytest.mark.parametrize(
    ("header", "step_count"),
    [
        ("5\n20 20\n30\n100 60\n", 400),
        ("# walls\n5\n# start\n20 20\n30 // heading\n100 60\n\n", 400),
        ("5 20 20 30 100 60\n", 400),
        ("5\n20 20\n30\n100 60\n0 0\n", 400),
        ("60\n5\n20 20\n30\n100 60\n0 0\n", 60),
        ("0 60 5 20 20 30 100 60 0 0\n", 60),
        ("3\n0\n60\n5\n20 20\n30\n100 60\n0 0\n", 60),
    ],
)
def test_parse_maze_file_accepts_each_header_layout(header, step_count, second_list):
    walls = MAZE_TEXT.split("\n", 7)[-1]
    expected = [0, step_count, 5, 20, 20, 30, 100, 60, 0, 0, *map(float, walls.split())]
    assert maze.parse_maze_file((header + walls + second_list).encode()) == expected


def test_parse_maze_file_resolves_ambiguous_header_by_line_breaks():
    text = "21\n20 20\n0\n100 60\n" + "0 0 120 0\n" * 21
    assert maze.parse_maze_file(text.encode())[:8] == [0, 400, 21, 20, 20, 0, 100, 60]
    with pytest.raises(ValueError, match="expected the wall count alone on its line"):
        maze.parse_maze_file(text.replace("\n", " ").encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("50 40", "50 4O", "line 12: '4O' is not a number"),
        ("50 40", "50,5 40", "line 12: expected 4 numbers .* found 5"),
        ("0 0 120 0", "0 0 120", "line 8: expected 4 numbers .* found 3"),
        ("60\n5\n", "60\n6\n", "wall count is 6, but the list has 5 segments"),
        ("0\n60\n5\n", "4\n", "wall count is 4, but the list has 5 segments"),
        ("50 40", "50 40\n2\n1 2 3 4", "count on line 13 is 2, but the list has 1"),
        ("100 60", "100", r"line 6: expected the goal \(x y\) .* found 100"),
        (MAZE_TEXT, "5\n20 20\n", "ends before the heading"),
        (MAZE_TEXT, "# no numbers", "ends before the wall count"),
        ("50 40", "50 nan", "must lie within"),
        ("0\n60\n", "0\n1e5\n", "10,000 steps"),
        ("20 20", "5 20", "start in a wall"),
    ],
)
def test_invalid_maze_error_names_cause(old, new, message):
    with pytest.raises(UserError, match=f"room.txt: .*{message}"):
        load_maze_text(MAZE_TEXT.replace(old, new))
