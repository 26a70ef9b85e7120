"""Parsing and stepping the values of settings."""

import pytest

from tui_evo.errors import SettingError
from tui_evo.kit import File
from tui_evo.settings import Choice, Number


def test_choice_parse_returns_declared_name_for_any_case():
    mode = Choice("mode", "Easy", "", {"Easy": "", "HARD": ""})
    assert [mode.parse(text) for text in ("Easy", " easy", "Hard")] == ["Easy", "Easy", "HARD"]
    assert mode.step_value("Easy", 1) == "HARD"
    assert File("level", "Easy", "", {"Easy": ""}, bytes.decode).parse("easy") == "Easy"


def test_choice_parse_requires_exact_case_when_ambiguous():
    unit = Choice("unit", "mW", "", {"mW": "", "MW": ""})
    assert (unit.parse("mW"), unit.parse("MW")) == ("mW", "MW")
    with pytest.raises(SettingError, match="mW or MW"):
        unit.parse("mw")


@pytest.mark.parametrize(
    ("default", "low", "high", "expected"),
    [
        (0.3, 0.0, 0.9, [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]),
        (0.0025, -0.0015, 0.004, [-0.0015, -0.001, 0, 0.001, 0.002, 0.0025, 0.003, 0.004]),
        (200.0, 50.0, 600.0, [50, 100, 200, 300, 400, 500, 600]),
        (2, 1, 4, [1, 2, 3, 4]),
    ],
)
def test_number_step_value_visits_round_values_and_default(default, low, high, expected):
    setting = Number("wind", default, "", low, high)
    assert [setting.step_value(value, 1) for value in expected] == [*expected[1:], high]
    assert [setting.step_value(value, -1) for value in expected] == [low, *expected[:-1]]
