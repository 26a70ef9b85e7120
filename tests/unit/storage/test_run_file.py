from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.crash_recovery import get_run_fingerprint
from tests.support.paths import DATA_DIRECTORY
from tests.support.runs import create_evolved_run
from tests.support.saved_runs import edit_run_member
from tui_evo import Flappy, Run, UserError, Walker

RUN_PATH = DATA_DIRECTORY / "run-1.run"


@pytest.mark.parametrize("world", [Walker(), Flappy(gap=150)], ids=repr)
@pytest.mark.parametrize("saved_generation", [0, 4])
def test_resumed_run_equals_uninterrupted_run(world, saved_generation):
    create_evolved_run(world, saved_generation, seed=5).save("a.run")
    resumed = Run.load("a.run", threads=3)
    while resumed.generation < 7:
        resumed.step()
    reference = create_evolved_run(world, 7, seed=5)
    assert get_run_fingerprint(resumed) == get_run_fingerprint(reference)
    assert np.array_equal(resumed.state.initial_sample, reference.state.initial_sample)


def test_corrupted_file_is_rejected_or_loads_unchanged():
    original, expected = RUN_PATH.read_bytes(), get_run_fingerprint(Run.load(RUN_PATH))

    @settings(max_examples=150)
    @given(st.integers(0, len(original) - 1), st.integers(1, 255), st.booleans())
    def check_corruption(offset, bit_mask, is_truncated):
        content = bytearray(original)
        content[offset] ^= bit_mask
        Path("a.run").write_bytes(content[:offset] if is_truncated else content)
        try:
            assert get_run_fingerprint(Run.load("a.run")) == expected
        except UserError as error:
            assert str(error).startswith("a.run: ")

    check_corruption()


@pytest.mark.parametrize(
    ("member", "edit", "message"),
    [
        ("run.json", lambda data: data.replace(b'"version": 1', b'"version": 99'), "newer tui-evo"),
        ("genomes.f4", lambda data: data[:-632], "wrong size"),
        ("genomes.f4", lambda data: b"\xff" * len(data), "impossible values"),
        ("recent.f8", lambda data: b"\xff" * len(data), "impossible values"),
    ],
)
def test_load_rejects_valid_zip_with_invalid_member(member, edit, message):
    with pytest.raises(UserError, match=message):
        Run.load(edit_run_member(RUN_PATH, member, edit))


@pytest.mark.parametrize(
    "name", ["genomes", "weights", "memory/centres", "memory/best", "baseline_weights"]
)
def test_load_rejects_invalid_gene_in_body_evolution_run(name):
    # A weight of 9 is out of range, and a body genome starts with its mass count.
    first_gene = np.float32(9 if name == "baseline_weights" else 0).tobytes()
    source = DATA_DIRECTORY / "run-2-body.run"
    with pytest.raises(UserError, match="the run is damaged"):
        Run.load(edit_run_member(source, f"{name}.f4", lambda data: first_gene + data[4:]))
