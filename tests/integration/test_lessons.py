"""The commands on the lessons page print the results that the page gives."""

import re

import pytest

from tests.support.docs import extract_examples
from tests.support.lessons import SECTIONS, assert_printed_in_order, parse_table_values
from tui_evo.classroom.lessons import LESSONS

pytestmark = pytest.mark.usefixtures("experiments_in_this_process", "isolated_journals")


@pytest.fixture
def isolated_journals(tmp_path, monkeypatch):
    monkeypatch.setattr("tui_evo.experiments.journal.user_cache_path", lambda name: tmp_path / name)


# The lesson picker's test runs the Species experiment, and checks it against the same table.
SECTIONS_BY_TITLE = {
    lesson.title: section
    for lesson, section in zip(LESSONS, SECTIONS, strict=True)
    if lesson.title != "Species"
}


@pytest.mark.parametrize("section", SECTIONS_BY_TITLE.values(), ids=SECTIONS_BY_TITLE)
def test_lesson_commands_print_documented_values_and_verdict(section, cli):
    output = ""
    for arguments in extract_examples(section):
        exit_code, stdout, stderr = cli(*arguments)
        assert exit_code == 0, stderr
        output += stdout
    rows = parse_table_values(section)
    assert rows
    assert_printed_in_order(rows, output)
    for verdict in re.findall(r"^> (.*)", section, re.MULTILINE):
        assert verdict in output


@pytest.mark.parametrize("rows", [[["1.5"]], [["2", "11.5"]], [["3"], ["11.5"]]])
def test_assert_printed_in_order_rejects_partial_or_reordered_values(rows):
    assert_printed_in_order([["11.5", "2"], ["3"]], "a 11.5 2\nb 3")
    with pytest.raises(AssertionError):
        assert_printed_in_order(rows, "a 11.5 2\nb 3")
