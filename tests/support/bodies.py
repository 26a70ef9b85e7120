"""Creates bodies, and the Soda and EvoGym files that the importers read."""

import io
import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from tui_evo import Walker
from tui_evo.bodies.body import Body
from tui_evo.bodies.drawing import BLANK_BODY
from tui_evo.shapes import Disc


def get_mass_positions(replay, time):
    """Return the (x, y) of each mass that `replay` draws at `time`."""
    return [
        (shape.x, shape.y)
        for shape in replay.draw_scene(time, -1, 1).shapes
        if isinstance(shape, Disc)
    ]


def create_soda_xml(
    masses=((0, 0), (30, 0), (15, 4)),
    links=("Muscle 0 1", "Spring 1 2", "Spring 2 0"),
    mass_type="Mass",
):
    """Return Sodaconstructor XML. Each link is "TYPE A B", with a rest length of 30."""

    def format_field(name, content):
        return f'<field name="{name}">{content}</field>'

    def format_object(object_type, name, *fields):
        content = "".join(fields)
        return f'<object id="{name}" type="com.sodaplay.model.{object_type}">{content}</object>'

    parts = [
        format_object(
            mass_type,
            f"M{index}",
            format_field("x", f"<double>{x}</double>"),
            format_field("y", f"<double>{y}</double>"),
        )
        for index, (x, y) in enumerate(masses)
    ]
    for link in links:
        link_type, a, b = link.split()
        ends = format_field("a", f'<ref refid="M{a}"/>'), format_field("b", f'<ref refid="M{b}"/>')
        parts.append(
            format_object(link_type, link, *ends, format_field("restLength", "<double>30</double>"))
        )
    return format_object("Model", "model", *parts)


def create_evogym_json(**objects):
    """Return an EvoGym world of 4 × 3 voxels. Each object maps voxel indices to types."""
    documents = {
        name: {"indices": list(voxels), "types": list(voxels.values())}
        for name, voxels in objects.items()
    }
    return json.dumps({"grid_width": 4, "grid_height": 3, "objects": documents})


def load_body_text(text, encoding="utf-8"):
    """Write `text` to "file" in the working directory, and load it as a walker's body."""
    Path("file").write_text(text, encoding)
    return Walker(body="file").body


VOXEL_GRID = [[4, 0, 0], [3, 1, 2]]


TRIANGLE = (0, 0), (30, 0), (15, 4)


SIDES = "muscle 0 1 30", "spring 1 2 30", "spring 2 0 30"


def create_sodarace_model(masses=TRIANGLE, links=SIDES, gravity="down"):
    """Return a Sodarace `<model>`. Each link is "TYPE A B REST_LENGTH"."""
    nodes = "".join(f'<mass id="m{index}" x="{x}" y="{y}"/>' for index, (x, y) in enumerate(masses))
    springs = "".join(
        '<{} a="m{}" b="m{}" restlength="{}"/>'.format(*link.split()) for link in links
    )
    settings = f'<settings gravitydirection="{gravity}"/>'
    return f"<model>{settings}<nodes>{nodes}</nodes><links>{springs}</links></model>"


def create_sodarace_xml(*models):
    """Return a Sodarace `<race>` with a terrain, and one contender for each of `models`."""
    terrain = '<terrain><model><nodes><node id="n0" x="0" y="9"/></nodes></model></terrain>'
    contenders = "".join(f"<contender>{model}</contender>" for model in models)
    return f"<race>{terrain}<contenders>{contenders}</contenders></race>"


def create_npz(*arrays, save=np.savez):
    """Return the bytes of an `.npz` that holds `arrays`."""
    content = io.BytesIO()
    save(content, *arrays)
    return content.getvalue()


# A leaning frame of four links, which collapses unless it is braced.
HANGING_MODEL = create_sodarace_model(
    ((0, 0), (40, 0), (50, 40), (10, 40)),
    ("muscle 0 1 40", "spring 1 2 60", "spring 2 3 0", "spring 3 0 60"),
)


def create_drawn_body(name: str, masses: str, strokes: str) -> Body:
    """Return a new drawing. `masses` is in quarter units, and each stroke is a chain of springs."""
    points = tuple(
        tuple(int(coordinate) / 4 for coordinate in mass.split(",")) for mass in masses.split()
    )
    paths = [[int(mass) for mass in stroke.split("-")] for stroke in strokes.split()]
    springs = tuple(link for path in paths for link in pairwise(path))
    return replace(BLANK_BODY, name=name, masses=points, springs=springs)


ANIMALS = [
    create_drawn_body(
        "dog",
        "0,3 3,3 6,3 1,5 5,5 1,0 5,0 8,5 7,7",
        "0-1-2-4-3-0-5-1-6-2-7-4-8-7 3-1-4",
    ),
    create_drawn_body(
        "giraffe",
        "0,3 2,3 4,3 1,5 3,5 0,0 4,0 5,6 4,8 6,9",
        "0-1-2-4-3-0-5-1-6-2-7-4-8-7-9-8 3-1-4",
    ),
    create_drawn_body(
        "crab",
        "3,2 5,2 7,2 4,4 6,4 1,3 9,3 0,0 10,0",
        "0-1-2-4-3-0-5-3-1-4-6-2-8-6 5-7-0",
    ),
    create_drawn_body(
        "caterpillar",
        "0,0 1,2 2,0 3,2 4,0 5,2 6,0 7,2 8,0 9,3",
        "0-1-2-3-4-5-6-7-8-9 0-2-4-6-8 1-3-5-7-9",
    ),
]


def create_truss_walker(masses: int, reach: int = 2, driven: float = 0.6) -> Walker:
    """Return a walker with a jittered zigzag body, each mass linked to the next `reach`.

    The fraction `driven` of the links are springs, and the rest are bones.
    """
    rng = np.random.default_rng(masses)
    points = [(index / 2, index % 2 * 0.8) for index in range(masses)] + rng.uniform(
        0, 0.1, (masses, 2)
    )
    links = [[a, b] for a in range(masses) for b in range(a + 1, min(a + reach + 1, masses))]
    rng.shuffle(links)
    spring_count = round(len(links) * driven)
    body = {
        "masses": points.tolist(),
        "springs": links[:spring_count],
        "bones": links[spring_count:],
    }
    return Walker(body={"name": f"{masses} masses", "stiffness": 500, **body})
