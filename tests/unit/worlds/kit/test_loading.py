"""Loading world files and their helper modules, without compiling them."""

from pathlib import Path

import pytest

from tests.support.kit_samples import MINIMAL_SOURCE, REWARD_LINE, load_source
from tests.support.world_files import unload_worlds as unload_worlds
from tests.support.world_files import write_route
from tui_evo import UserError, load_world
from tui_evo.worlds.kit import diagnostics
from tui_evo.worlds.kit.diagnostics import WorldError
from tui_evo.worlds.kit.loading import load_class_from_source


def test_worlds_in_different_directories_keep_their_own_helpers():
    for steps in (5, 6):
        Path(f"in{steps}").mkdir()
        Path(f"in{steps}/helper.py").write_text(f"STEPS = {steps}")
        Path(f"in{steps}/mine.py").write_text(MINIMAL_SOURCE + "from helper import STEPS")
    assert [load_world(f"in{index}/mine.py").definition.max_steps for index in (5, 6, 5)] == [
        5,
        6,
        5,
    ]


def test_digest_changes_when_helper_is_edited():
    source, digests = MINIMAL_SOURCE + "import helper", set()
    for reward in (1, 2):
        Path("helper.py").write_text(f"GAIN = {reward}")
        digests.add(load_class_from_source(source, str(Path("mine.py").absolute())).digest)
    assert len(digests) == 2


def test_reload_uses_recorded_helper_and_rejects_edited_data():
    write_route("sys.path", 1.0)
    script = load_world("drift.py").script
    write_route("sys.path", 2.0)
    assert script.reload().module.origin.X == 1
    write_route("data at import", 1.0)
    script = load_world("drift.py").script
    write_route("data at import", 2.0)
    with pytest.raises(UserError, match=r"origin\.txt has changed"):
        script.reload()


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (MINIMAL_SOURCE + "while True: pass", 14),
        (MINIMAL_SOURCE.replace(REWARD_LINE, f"    while True: pass\n{REWARD_LINE}"), 12),
    ],
    ids=["import", "step"],
)
def test_loading_times_out_on_infinite_loop(source, line, monkeypatch):
    monkeypatch.setattr(diagnostics, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(WorldError, match=f"line {line}: this was still running"):
        load_source(source)
