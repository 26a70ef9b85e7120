import random
import re

import numpy as np
import pytest

from tui_evo import UserError, Walker
from tui_evo.formula import MAX_LENGTH, Formula

METRICS = {"distance": np.array([6.0, -2.0]), "effort": np.array([4.0, 0.0])}


def evaluate_formula(text):
    return Formula(text, METRICS)(METRICS.get)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("distance - 2 * effort", [-2, -2]),
        ("distance - effort - 1", [1, -3]),
        ("distance / 2 / 4", [0.75, -0.25]),
        ("-distance^2", [-36, -4]),
        ("min(distance, effort, 3) + max(0,5*distance)", [33, -2]),
        ("max(distance-1,0,effort)", [5, 0]),
        ("abs(distance) * (effort + .5e1)", [54, 10]),
        (" = Distance\u00a0×\n2 − EFFORT ÷ 4 ", [11, -4]),
        ("distance / effort", [1.5, np.nan]),
        ("min(effort / effort, 5)", [1, np.nan]),
        ("effort * 1e40", [np.nan, 0]),
    ],
)
def test_formula_returns_expected_evaluate_formula(text, expected):
    np.testing.assert_array_equal(evaluate_formula(text), expected)


@pytest.mark.parametrize(
    ("marked_text", "cause"),
    [
        ("2 * ▸distanse", "did you mean distance?"),
        ("  = effort^2  +  ▸Zeal", "the measures are distance, effort"),
        ("distance -▸", "is missing"),
        ("distance ▸effort", "is missing"),
        ("2▸(distance)", "is missing"),
        ("distance▸(2)", "is missing"),
        ("min▸(distance, 5", "lacks its partner"),
        ("distance▸)", "lacks its partner"),
        ("distance ▸% 2", "'%' has no place"),
        ("distance ▸// 2", "one /"),
        ("distance * 0▸,5", "write 0.5"),
        ("min(distance, 2▸,5)", "write 0.5"),
        ("min(distance, 1▸,000)", "1000, not 1,000"),
        ("distance * ▸05", "cannot begin with 0"),
        ("distance * ▸1e999", "too large"),
        ("distance ** ▸0.5", "whole number from 1 to 8"),
        ("1 + ▸sqrt(distance)", "the functions are"),
        ("▸min(distance)", "the functions are"),
        ("▸distance.real", "only numbers"),
        ("▸distance if effort else 0", "only numbers"),
    ],
)
def test_error_marks_column_of_invalid_token(marked_text, cause):
    with pytest.raises(UserError, match=re.escape(cause)) as error_info:
        evaluate_formula(marked_text.replace("▸", ""))
    before, after = marked_text.split("▸")
    assert f"column {len(before) + 1} ({before}▸{after[:24]})" in str(error_info.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("distance+" * 10**6, "the limit is 1,000"),
        ("(" * 400 + "distance" + ")" * 400, "more than 100 deep"),
        ("-" * 990 + "distance", "more than 100 deep"),
        ("distance" + "+1" * 490, "more than 100 deep"),
        ("min(distance" + ",.1" * 320 + ")", "with its spaces"),
        ("distance * 9**9**9**9", "a power must be"),
        ("1 + 2", "names no measure"),
    ],
    ids=range(7),
)
def test_formula_is_rejected_if_too_long_too_deep_or_constant(text, cause):
    with pytest.raises(UserError, match=cause):
        evaluate_formula(text)


@pytest.mark.parametrize("text", ["print(distance)", "distance + exit()", "distance.fill(0)"])
def test_formula_is_never_executed_as_python(text, capsys):
    with pytest.raises(UserError):
        evaluate_formula(text)
    assert (capsys.readouterr().out, METRICS["distance"][0]) == ("", 6)


def test_unknown_objective_error_lists_named_objectives():
    with pytest.raises(UserError, match="distance, jump, efficient, upright or a formula"):
        Walker(objective="jumps")


def test_random_text_is_rejected_printably_or_round_trips():
    tokens = [*METRICS, *METRICS, *"+-*/(),.^= 20İ\0", "min(", "abs(", "1e9", " if ", "not ", "1j"]
    rng, accepted_count = random.Random(1), 0
    for _ in range(5000):
        text = "".join(rng.choices(tokens, k=rng.randint(0, 6)))
        try:
            canonical_text = Formula(text, METRICS).text
        except UserError as error:
            assert str(error).isprintable()
        else:
            accepted_count += 1
            assert len(canonical_text) <= MAX_LENGTH
            assert Formula(f"({canonical_text})", METRICS).text == canonical_text
            np.testing.assert_array_equal(evaluate_formula(canonical_text), evaluate_formula(text))
    assert accepted_count > 100
