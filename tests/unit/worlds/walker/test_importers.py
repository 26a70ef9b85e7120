"""Import of Soda models and EvoGym robots."""

import io
import json
import math
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.bodies import (
    HANGING_MODEL,
    SIDES,
    TRIANGLE,
    VOXEL_GRID,
    create_evogym_json,
    create_npz,
    create_soda_xml,
    create_sodarace_model,
    create_sodarace_xml,
    load_body_text,
)
from tests.support.runs import create_genomes
from tui_evo import UserError, Walker
from tui_evo.bodies.body import Body
from tui_evo.worlds.walker.importers.fitting import _find_weakest_pair
from tui_evo.worlds.walker.simulation import simulate_passive_body
from tui_evo.worlds.walker.topology import Y


def create_header_only_npz(shape):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive, archive.open("arr_0.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
    return content.getvalue()


def load_body_bytes(content):
    Path("file").write_bytes(content)
    return Walker(body="file").body


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_soda_model_is_relaxed_and_scaled(encoding):
    body = load_body_text(create_soda_xml(((0, 0), (30, 0), (15, 4), (99, 99))), encoding)
    assert (len(body.masses), body.springs, len(body.bones)) == (3, ((0, 1),), 2)
    assert [math.dist(body.masses[a], body.masses[b]) for a, b in body.links] == pytest.approx(
        [1] * 3, abs=1e-3
    )
    assert "loose masses (1)" in body.notes[-1]


def test_soda_formats_give_same_body():
    race_body = load_body_text(create_sodarace_xml(create_sodarace_model(), HANGING_MODEL))
    assert race_body == load_body_text(create_sodarace_model()) == load_body_text(create_soda_xml())
    assert "contenders after the first (1)" in race_body.notes[-1]


def test_soda_model_is_flipped_if_gravity_points_up():
    assert load_body_text(
        create_sodarace_model(((0, 9), (30, 9), (15, 5)), gravity="up")
    ) == load_body_text(create_sodarace_model())


def test_soda_model_with_zero_rest_length_keeps_shape_and_is_braced():
    body = load_body_text(HANGING_MODEL)
    unit = (40 + math.hypot(10, 40)) / 2
    saved = np.array([(0, 0), (40, 0), (50, 40), (10, 40)])
    assert np.array(body.masses) == pytest.approx(saved / unit, abs=1e-4)
    assert simulate_passive_body(body)[-1, :, Y].max() > 0.9 * 40 / unit
    assert "Bones were added (1)" in body.notes[2]


def test_find_weakest_pair_avoids_sliver_triangles():
    chain = Body(((0, 0), (0.05, 0), (1, 1), (2, 0)), ((0, 1), (1, 2), (2, 3)))
    positions = np.array([(-1, 0), (0.05, 0), (1, 1), (2, 0)])
    # although the strain between 0 and 2 is larger
    assert _find_weakest_pair(chain, positions) == (0, 3)


def test_soda_masses_joined_by_zero_rest_length_are_merged():
    links = *SIDES[:2], "spring 3 0 30", "spring 2 3 0"
    body = load_body_text(create_sodarace_model((*TRIANGLE, (15, 4.1)), links))
    assert body == load_body_text(create_sodarace_model())
    assert "pulled onto another (1)" in body.notes[-1]


def test_unstable_import_gets_lower_stiffness():
    angles = np.arange(24) * math.tau / 24
    rim = np.column_stack([np.cos(angles), np.sin(angles)]).round(3) * 100
    pairs = [(a, b) for a in range(24) for b in range(a) if (a - b) % 3]
    links = [f"muscle {a} {b} {math.dist(rim[a], rim[b])}" for a, b in pairs]
    world = Walker(body=load_body_text(create_sodarace_model(rim, links)))
    assert world.body.stiffness < 2000
    assert np.isfinite(world.evaluate(create_genomes(world, 16))).all()


def test_evogym_corners_are_merged_and_actuators_become_springs():
    body = load_body_text(create_evogym_json(floor={0: 5, 1: 5}, robot={5: 3, 6: 4}))
    assert body.masses == ((0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (2, 1))
    assert (body.springs, len(body.bones)) == (((0, 1), (1, 4), (2, 5), (3, 4)), 7)
    assert "Left out" in body.notes[-1]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_evogym_formats_give_same_body(save):
    body = load_body_text(create_evogym_json(robot={0: 3, 1: 1, 2: 2, 4: 4}))
    assert load_body_text(json.dumps(VOXEL_GRID)) == body
    assert (
        load_body_bytes(create_npz(np.array(VOXEL_GRID, float), [[0, 3, 4], [3, 4, 5]], save=save))
        == body
    )
    assert load_body_bytes(create_npz(np.asfortranarray(VOXEL_GRID), save=save)) == body


def test_imported_bodies_are_solid():
    assert all(
        load_body_text(text).solid
        for text in (
            create_soda_xml(),
            create_sodarace_model(),
            HANGING_MODEL,
            json.dumps(VOXEL_GRID),
        )
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (create_soda_xml(mass_type="Node"), "'M0' is fixed in place"),
        (create_soda_xml(links=["Spring 0 1"]), "no muscle"),
        (create_soda_xml(links=["Muscle 0 7"]), "end b of .* is not a mass"),
        (create_soda_xml(((0, 0), ("NaN", 0), (1, 1))), "'M1' needs a finite x"),
        (f"<all>{create_soda_xml()}{create_soda_xml()}</all>", "holds 2 models"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        (create_soda_xml()[:-5], "not valid XML"),
        (create_evogym_json(one={0: 3}, two={2: 4}), "several objects have actuators"),
        (create_evogym_json(robot={0: 3, 1: 5}), "voxel 1 .* fixed in place"),
        (create_evogym_json(robot={3: 3, 4: 3}), "separate pieces"),
        (create_evogym_json(robot={0: 3, 5: 3}), "separate pieces"),
        ("[]", "not a tui-evo body"),
    ],
    ids=lambda text: text[:20],
)
def test_import_error_names_cause_for_invalid_text(text, cause):
    with pytest.raises(UserError, match=f"^file: .*{cause}"):
        load_body_text(text)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (create_sodarace_xml().encode(), "no contender"),
        (create_sodarace_model(links=["muscle 0 1 -3"]).encode(), "negative rest length"),
        (create_sodarace_model(links=["muscle 0 1 3,5"]).encode(), "decimals with a point"),
        (b"[[3, 3], [1]]", "row 1 of the voxel grid needs 2 numbers"),
        (b"[[3, 2.5]]", "holds 2.5"),
        (b"[[1, 2]]", "no voxel is an actuator"),
        (create_npz(VOXEL_GRID, [[0, 3], [3, 4]]), "separate pieces"),
        (create_npz(VOXEL_GRID, [[0], [1]]), "voxels 0 and 1 are connected, but"),
        (create_npz(np.array([[{}]])), "never unpickled"),
        (create_npz([3, 3]), "rows and columns"),
        (create_header_only_npz((10**6, 10**6)), "larger than the limit"),
        (create_header_only_npz((5, 5)), "damaged"),
        (create_npz(VOXEL_GRID)[:-30], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_import_error_names_cause_for_invalid_bytes(content, cause):
    with pytest.raises(UserError, match=f"^file: .*{cause}"):
        load_body_bytes(content)
