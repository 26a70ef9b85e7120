"""Parses the lessons page, and checks output against its tables."""

import re

from tests.support.paths import ROOT

LESSONS_PAGE = ROOT / "docs/tutorials/lessons.md"


# One per lesson, in order.
SECTIONS = re.split(r"^## ", LESSONS_PAGE.read_text(), flags=re.MULTILINE)[1:]


def parse_table_values(section):
    """Return the non-empty cells after the first, for each body row of the table in `section`."""
    rows = re.findall(r"^\|(.*)\|$", section, re.MULTILINE)[2:]
    return [[cell.strip() for cell in row.split("|")[1:] if cell.strip()] for row in rows]


def assert_printed_in_order(rows, output):
    """Assert that successive lines of `output`, outside any chart, contain the cells of `rows`."""
    lines = iter(line for line in output.splitlines() if not line.startswith(tuple("╭│╰")))
    for row in rows:
        pattern = ".*".join(rf"(?<!\S){re.escape(cell)}(?!\S)" for cell in row)
        assert any(re.search(pattern, line) for line in lines), f"{row} is not next in\n{output}"
