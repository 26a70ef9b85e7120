"""An error in a world file is reported with its file and line."""

import math

import pytest

from tests.support.kit_samples import (
    MINIMAL_SOURCE,
    REWARD_LINE,
    create_random_batch,
    evaluate_source,
    load_source,
)
from tui_evo.parallel.threads import Threads
from tui_evo.worlds.kit import diagnostics
from tui_evo.worlds.kit.diagnostics import WorldError


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(random):", "(random)", "line 7: this is not Python"),
        ("from typing", "from typo", "line 2: No module named 'typo'"),
        ("SENSES, ", "import sys; sys.exit()\nSENSES, ", "line 3: a world may not exit"),
        ("def sense", "def sens", "py: a world needs `def sense(state):`"),
        ("class State", "class Stat", "py: a world needs `class State"),
        ('("x",)', '("x")', "line 3: SENSES must be a tuple"),
        (", 20", ", 0", "line 3: STEPS must be a whole number"),
        ("x: float", "x: list", "line 4: the field x must be a float"),
        ("(state, controls)", "(state)", "line 11: step must take (state, controls)"),
        ("State(0)", "(0, 0)", "line 8: start returned (0, 0) in place of a State"),
        ("(state.x,)", "state.x, 1", "line 10: sense returned 2 values, but SENSES names 1"),
        (", gain, False", "", "line 13: step returned something other than three"),
        ("age + 1", "age + 0.5", "line 13: step returned a State whose age is 0.5"),
        ("= 1.0", "= 1 / state.x", "line 12: division by zero"),
        ("= 1.0", "= 1e999 * 0", "line 12: step returned a reward of nan"),
        (
            "= 1.0",
            "= __import__('random').random()",
            "line 12: the call of __import__ cannot be compiled",
        ),
        ("State(0)", "State(random.shuffle([1]))", "line 8: random has no shuffle"),
        ("State(0)", "State(numpy.random.rand())", "line 7: start gave two results"),
        ("gain = 1.0", "state.x = gain = 1", "line 12: `state.x` cannot be assigned to"),
        (", STEPS =", ", STEP =", "py: a world needs a line such as STEPS"),
        # No probed step reaches these errors.
        ("= 1.0", "= numpy.random.rand() if state.age > 99 else 1", "line 12: only start and"),
        ("= 1.0", "= gian if state.age > 99 else 1", "line 12: the name gian is not defined"),
        ("= 1.0", "= state.y if state.age > 99 else 1", "line 12: `gain = state.y if state.age"),
        ("= 1.0", "= 1; state.age > 99 and LOG.append(1)", "line 12: a step cannot change LOG"),
        ("= 1.0", "= TABLE[state.age > 99]", "line 12: TABLE is or holds a dict"),
        (
            "= 1.0",
            "= 1\n    if state.age > 99: return state, 1",
            "each result of a function, one type",
        ),
        ("= 1.0", "= len(sorted({1: 2}, key=str))", "line 12: `{1: 2}` cannot be compiled"),
    ],
)
def test_error_reports_file_line_and_cause(old, new, message):
    with pytest.raises(WorldError) as raised:
        evaluate_source(
            MINIMAL_SOURCE.replace(old, new) + "import numpy\nLOG, TABLE = [], {0: 1, 1: 2}"
        )
    assert str(raised.value).startswith("mine.py") and message in str(raised.value)


@pytest.mark.parametrize(
    ("age", "message"),
    [
        (100, "line 12: step returned a reward of nan"),
        (200, "line 13: index 200 is out of bounds"),
        (300, "line 14: this was still running"),
    ],
)
def test_error_in_compiled_step_reports_its_line(age, message, monkeypatch):
    monkeypatch.setattr(diagnostics, "TIMEOUT_SECONDS", 0.5)
    body = (
        "    gain = 1e999 * (100 - state.age)\n"
        "    if state.age == 200: gain = TABLE[state.age]\n"
        "    while state.age == 300: gain += 1\n"
    )
    world = load_source(
        MINIMAL_SOURCE.replace(REWARD_LINE, body) + "import numpy\nTABLE = numpy.ones(9)"
    )
    with pytest.raises(WorldError, match=f"^mine.py, {message}"):
        world.compute_endings(create_random_batch(world, 1), [(0.0, age)])


def test_division_by_zero_is_an_error_but_infinite_reward_is_not():
    source = MINIMAL_SOURCE.replace("= 1.0", "= 1e999 / (world.by - 1) if state.age > 9 else 1")
    source = source.replace("controls):", "controls, world):")
    source += "from tui_evo.kit import Number\nSETTINGS = (Number('by', 2.0, '', 0.0, 2.0),)"
    infinite, invalid = load_source(source), load_source(source, by=1)
    assert infinite.score(create_random_batch(infinite, 1), Threads(1))[0] == math.inf
    with pytest.raises(WorldError, match="line 12: division by zero"):
        invalid.score(create_random_batch(invalid, 1), Threads(1))
