"""Validation and the JSON form of a body."""

import json
import math

import numpy as np
import pytest

from tests.support.paths import DATA_DIRECTORY
from tui_evo import UserError, Walker
from tui_evo.bodies.body import Body

BODY_PATH = DATA_DIRECTORY / "body-1.json"
BODY_DOCUMENT = json.loads(BODY_PATH.read_text())
MASSES = BODY_DOCUMENT["masses"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"masses": [*MASSES, [3, 3]]}, "mass 3 is loose"),
        (
            {"masses": [*MASSES, [3, 3], [4, 3]], "bones": [[3, 4]]},
            "nothing joins mass 3 to mass 0",
        ),
        ({"springs": [], "bones": [[0, 1], [1, 2]]}, "no spring for its brain"),
        ({"springs": [[0, 1], [1, 1]]}, "spring 1 .* zero length"),
        ({"bones": [[2, 1]]}, "bone 0 .* duplicates spring 1"),
        ({"bones": [[2, -1]]}, "bone 0 names mass -1"),
        ({"masses": [[0, 0], [math.inf, 0], [1, 1]]}, "mass 1 .* must be finite"),
        ({"stiffness": 90_000}, "blows up while settling, first at mass"),
        ({"masses": [[0, 0]] * 257}, "257 masses; the limit is 256"),
        ({"bones": [[0, 2]] * 1023}, "the limit is 1,024"),
        ({"mass": 2}, "unknown field `mass`"),
        ({"version": 3}, "newer tui-evo"),
    ],
)
def test_validation_error_names_invalid_part(change, cause):
    with pytest.raises(UserError, match=cause):
        Walker(body=BODY_DOCUMENT | change)


def test_body_accepts_numpy_scalars_and_arrays():
    fields = {
        "masses": np.array(MASSES),
        "springs": [(np.int32(a), np.float32(b)) for a, b in BODY_DOCUMENT["springs"]],
        "bones": np.array(BODY_DOCUMENT["bones"]),
        "stiffness": np.int64(BODY_DOCUMENT["stiffness"]),
    }
    assert Walker(body=fields) == Walker(body=Body(**fields)) == Walker(body=BODY_DOCUMENT)


@pytest.mark.parametrize("version", [1, 2])
def test_to_json_preserves_format_version_and_solid_flag(version):
    path = DATA_DIRECTORY / f"body-{version}.json"
    body = Walker(body=path).body
    assert body.solid == (version == 2)
    assert body.to_json() == json.loads(path.read_text())
