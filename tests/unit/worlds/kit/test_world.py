"""The parts of a world file's world that need no kernel."""

from threading import Event

from tests.support.kit_samples import MINIMAL_SOURCE, create_random_batch, load_source
from tui_evo.worlds.capabilities import Playable, supports
from tui_evo.worlds.kit import diagnostics


def test_single_step_instance_is_not_playable():
    multi_step = load_source(MINIMAL_SOURCE)
    single_step = load_source(MINIMAL_SOURCE.replace("20", "1"))
    assert supports(multi_step, Playable) and not supports(single_step, Playable)
    assert multi_step.capabilities - single_step.capabilities == {Playable}
    assert Playable in type(single_step).capabilities


def test_format_fitness_omits_decimals_of_integers():
    world = load_source(MINIMAL_SOURCE)
    assert [*map(world.format_fitness, (1e5, -0.0, 2.5))] == ["100,000", "0", "2.50"]


def test_played_episode_reports_error_or_timeout(monkeypatch):
    world, release = load_source(MINIMAL_SOURCE), Event()
    monkeypatch.setattr(diagnostics, "TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(
        world, "record_trajectory", lambda *_: world.script.raise_error_at("step", "it is wrong")
    )
    replay = world.record_policy_episode(create_random_batch(world, 1), 1, is_long=False)
    assert replay.world_error == "mine.py, line 11: it is wrong"
    monkeypatch.setattr(world, "record_trajectory", lambda *_: release.wait(20))
    assert "does each loop end?" in world.record_keyboard_episode([], 1).world_error
    release.set()
