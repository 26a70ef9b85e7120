"""The classes that world files import."""

from pathlib import Path

import pytest

from tui_evo import UserError, kit


def test_file_setting_stores_content_and_rejects_stored_path():
    setting = kit.File("maze", "easy", "Which maze.", {"easy": ""}, lambda data: [int(data)])
    Path("mine.txt").write_text("7")
    value = setting.parse("mine.txt")
    assert setting.to_json(value) == {"name": "mine", "content": [7]}
    assert setting.from_json(setting.to_json(value)) == value
    with pytest.raises(UserError):
        setting.from_json("mine.txt")
