"""The table of hooks."""

import re

import pytest

from tests.support.paths import ROOT
from tui_evo.worlds.kit.script import HOOKS


@pytest.mark.parametrize("hook_name", HOOKS)
def test_hook_is_documented(hook_name):
    manual = (ROOT / "docs/reference/kit.md").read_text()
    assert re.search(rf"\b{hook_name}\(", manual)
