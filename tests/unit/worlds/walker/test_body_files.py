"""Built-in bodies and hand-written body files."""

import json

import numpy as np
import pytest

from tests.support.bodies import (
    get_mass_positions,
    load_body_text,
)
from tests.support.paths import DATA_DIRECTORY
from tui_evo import UserError, Walker
from tui_evo.worlds.walker.body_files import BUILT_IN_BODIES
from tui_evo.worlds.walker.simulation import require_stable

BODY_PATH = DATA_DIRECTORY / "body-1.json"
BODY_DOCUMENT = json.loads(BODY_PATH.read_text())


@pytest.mark.parametrize(
    ("strict", "lenient"),
    [
        ('"springs"', '// the corners\n/* and now */ "springs"'),
        ("]]", "],],"),
        ('"masses"', '"Masses"'),
        ("[0, 1]", "[0.00, 1e0]"),
    ],
)
def test_lenient_json_loads_same_body_as_strict_json(strict, lenient):
    text = json.dumps(BODY_DOCUMENT)
    assert strict in text
    assert (
        load_body_text(text.replace(strict, lenient, 1).replace(",,", ",")).to_json()
        == BODY_DOCUMENT
    )


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('{"masses": [[0, 0], [0,5, 0,8]]}', "mass 1 has 4 numbers.* decimals with a point"),
        ('{"name": "é",\n"stiffness": 200,5}', r"decimals with a point.*line 2, column 18"),
        ("{“masses”: []}", "straight double quotes"),
        ("{masses: []}", "each key in double quotes"),
        ('{"masses": [["0", 0]]}', "without quotes"),
        ("```json\n{}\n```", "remove the lines"),
        ('{"masses": [(0, 0)]}', "square brackets"),
        ('{"masses": [[.5, 0]]}', "as in 5, 0.5"),
        ('{"masses": [[0; 0]]}', "not semicolons"),
        ('{"masses": [[0, -Infinity]]}', "must be finite"),
        ('# mine\n{"masses": []}', "with //"),
        ('{"masses": [], "Masses": []}', "'masses' appears twice"),
    ],
)
def test_json_syntax_error_includes_hint(text, hint):
    with pytest.raises(UserError, match=hint):
        load_body_text(text)


@pytest.mark.parametrize("body", BUILT_IN_BODIES)
def test_built_in_body_is_stable_and_keeps_its_height(body):
    world = Walker(body=body)
    require_stable(world.body)
    heights = [y for _, y in get_mass_positions(world.replay(np.zeros((1, world.genome_size))), 6)]
    # "random" is drawn on one corner, and tips onto a side
    min_ratio = 0.85 if body == "random" else 0.9
    assert max(heights) > min_ratio * max(y for _, y in world.body.masses)
