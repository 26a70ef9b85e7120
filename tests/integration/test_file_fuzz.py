"""A corrupted file gives a result or a clear error, in bounded memory and time."""

import io
import json
import re
import resource
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.bodies import (
    HANGING_MODEL,
    VOXEL_GRID,
    create_evogym_json,
    create_npz,
    create_soda_xml,
    create_sodarace_model,
    create_sodarace_xml,
)
from tests.support.paths import DATA_DIRECTORY
from tui_evo import Champion, Run, UserError
from tui_evo.evolution.state import describe_stagnation
from tui_evo.run import create_run
from tui_evo.storage.champion_files import open_data_file
from tui_evo.ui.dialogs.paths import parse_path

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MAX_EXTRA_BYTES, MAX_CPU_SECONDS = 2 * 10**9, 30
SAMPLE_TEXTS = {
    "champion": (DATA_DIRECTORY / "champion-1.json").read_text(),
    "body": (DATA_DIRECTORY / "body-1.json").read_text(),
    "grown champion": (DATA_DIRECTORY / "champion-2-neat.json").read_text(),
    "evolved champion": (DATA_DIRECTORY / "champion-2-body.json").read_text(),
    "solid body": (DATA_DIRECTORY / "body-2.json").read_text(),
    "soda": create_soda_xml(),
    "evogym": create_evogym_json(robot={0: 3, 1: 4, 5: 1}),
    "grid": json.dumps(VOXEL_GRID),
    "sodarace": create_sodarace_xml(create_sodarace_model()),
    "zero rest": HANGING_MODEL,
}
JSON_SAMPLE_NAMES = (
    "champion",
    "grown champion",
    "evolved champion",
    "body",
    "solid body",
    "evogym",
    "grid",
)
RUN_PATHS = sorted(DATA_DIRECTORY.glob("*.run"))
EDGE_VALUES = [
    0,
    -1,
    1,
    2,
    0.5,
    1e-9,
    1e-300,
    1e308,
    999.9,
    10**40,
    True,
    None,
    "",
    "box",
    "es",
    "\x1b[2J",
    "\ud800",
]
JSON_VALUES = st.recursive(
    st.sampled_from(EDGE_VALUES),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["name", "body", "gap", "robust", "masses"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)
fuzz_settings = settings(
    max_examples=settings().max_examples // 2,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@contextmanager
def assert_result_or_user_error():
    """Allow the block to raise only a printable `UserError`, and limit its memory and time."""
    limits, statm = resource.getrlimit(resource.RLIMIT_AS), Path("/proc/self/statm")
    if statm.exists():
        used_bytes = int(statm.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used_bytes + MAX_EXTRA_BYTES, limits[1]))
    start_time = time.process_time()
    try:
        yield
    except UserError as error:
        assert not re.search(r"[\0-\x1f]", str(error))
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    assert time.process_time() - start_time < MAX_CPU_SECONDS  # detects only a hang


def create_run_from_file(content):
    Path("file").write_bytes(content)
    data = open_data_file("file")
    return create_run({}, data) if isinstance(data, Champion) else create_run(data)


def evolve_and_draw(content):
    """Open `content`, run one generation, draw its champion, and return the world."""
    run = create_run_from_file(content)
    champion = run.step().champion
    replay = champion.world.record_replay(champion.batch)
    replay.draw_scene(1, replay.get_framing(1).x - 1, replay.get_framing(1).x + 1)
    return run.world


def assert_file_works_or_is_rejected(content):
    with assert_result_or_user_error():
        evolve_and_draw(content)


def read_zip_members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as source:
        return {name: source.read(name) for name in source.namelist()}


def create_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for member in members.items():
            archive.writestr(*member)
    return content.getvalue()


def resume_and_reload(content):
    Path("file").write_bytes(content)
    run = Run.load("file")
    describe_stagnation(run.state)
    run.step()
    run.save("resaved")
    return Run.load("resaved")


def format_lenient_json(document, random):
    """Return `document` as JSON with comments, trailing commas, capitals and redundant zeros."""
    space = random.choice(["", " ", "\r\n\t", " // a, [b\n", '/* "c" */'])
    comma = random.choice(["", ","]) if document else ""
    if isinstance(document, dict):
        case = random.choice([str.lower, str.upper, str.title])
        pairs = (
            f'"{case(key)}":{space}{format_lenient_json(value, random)}'
            for key, value in document.items()
        )
        return f"{{{','.join(pairs)}{comma}{space}}}"
    if isinstance(document, list):
        return f"[{space}{','.join(format_lenient_json(item, random) for item in document)}{comma}]"
    return json.dumps(document) + (
        random.choice(["", ".00", "e0"]) if type(document) is int else ""
    )


@pytest.mark.parametrize("sample_name", SAMPLE_TEXTS)
def test_unmodified_sample_opens(sample_name):
    assert evolve_and_draw(SAMPLE_TEXTS[sample_name].encode()).genome_size > 0


@pytest.mark.parametrize("run_path", RUN_PATHS, ids=lambda path: path.name)
def test_unmodified_run_resumes(run_path):
    run = resume_and_reload(create_zip(read_zip_members(run_path.read_bytes())))
    assert run.generation == Run.load(run_path).generation + 1


@pytest.mark.parametrize("sample_name", JSON_SAMPLE_NAMES)
def test_lenient_json_gives_same_world(sample_name):
    expected = create_run_from_file(SAMPLE_TEXTS[sample_name].encode()).world
    for seed in range(5):
        text = format_lenient_json(json.loads(SAMPLE_TEXTS[sample_name]), Random(seed))
        assert create_run_from_file(text.encode()).world == expected


def mutate_document(document, data):
    """Return `document` with one random value, at any depth, replaced or deleted."""
    if not (document and isinstance(document, dict | list)) or not data.draw(st.integers(0, 5)):
        return data.draw(JSON_VALUES)
    key = data.draw(
        st.sampled_from(list(document) if isinstance(document, dict) else range(len(document)))
    )
    if data.draw(st.integers(0, 9)):
        document[key] = mutate_document(document[key], data)
    else:
        del document[key]
    return document


@pytest.mark.parametrize("sample_name", JSON_SAMPLE_NAMES)
@fuzz_settings
@given(data=st.data())
def test_json_with_replaced_value_works_or_is_rejected(sample_name, data):
    assert_file_works_or_is_rejected(
        json.dumps(mutate_document(json.loads(SAMPLE_TEXTS[sample_name]), data)).encode()
    )


@pytest.mark.parametrize("sample_name", SAMPLE_TEXTS)
@fuzz_settings
@given(data=st.data())
def test_text_with_replaced_bytes_works_or_is_rejected(sample_name, data):
    parts = re.split(rb"(-?[\d.]+)", SAMPLE_TEXTS[sample_name].encode())
    for _ in range(data.draw(st.integers(1, 3))):
        replacement = data.draw(
            st.sampled_from(EDGE_VALUES).map(lambda value: json.dumps(value).encode())
            | st.binary(max_size=4)
        )
        parts[data.draw(st.integers(0, len(parts) - 1))] = replacement
    assert_file_works_or_is_rejected(b"".join(parts))


@fuzz_settings
@given(data=st.data())
def test_corrupt_npz_with_valid_checksums_works_or_is_rejected(data):
    members = read_zip_members(create_npz(VOXEL_GRID, [[0, 3, 4], [3, 4, 5]]))
    assert len(evolve_and_draw(create_zip(members)).body.masses) == 10
    name = data.draw(st.sampled_from(list(members)))
    offset, replacement = (
        data.draw(st.integers(0, len(members[name]))),
        data.draw(st.binary(max_size=2)),
    )
    members[name] = (
        members[name][:offset] + replacement + members[name][offset + len(replacement) :]
    )
    assert_file_works_or_is_rejected(create_zip(members))


@pytest.mark.parametrize("run_path", RUN_PATHS, ids=lambda path: path.name)
@fuzz_settings
@given(data=st.data())
def test_corrupt_run_with_valid_checksums_resumes_or_is_rejected(run_path, data):
    members = read_zip_members(run_path.read_bytes())
    name = data.draw(st.sampled_from(["run.json"] * 5 + list(members)))
    content = members[name]
    if name == "run.json":
        members[name] = json.dumps(mutate_document(json.loads(content), data))
    else:
        offset = data.draw(st.integers(0, len(content) // 4)) * 4
        removed_count = data.draw(st.sampled_from([4, 4, 4, len(content)]))
        members[name] = (
            content[:offset]
            + data.draw(st.binary(min_size=4, max_size=4))[: 4 * (removed_count == 4)]
            + content[offset + removed_count :]
        )
    with assert_result_or_user_error():
        resume_and_reload(create_zip(members))


@given(
    st.lists(
        st.sampled_from(["file://", "~", "'", '"', "\\", " ", "/", "%", "[", "\0"]) | st.text()
    )
)
def test_pasted_path_opens_or_is_rejected(pieces):
    with assert_result_or_user_error():
        open_data_file(parse_path("".join(pieces), Path("/no/such/directory")))
