from itertools import pairwise

from tui_evo import Run, Walker
from tui_evo.evolution.history import History, HistoryPoint


def test_add_point_retains_last_500_and_downsamples_older_evenly():
    history = History()
    for generation in range(1, 20_001):
        history = history.add_point(HistoryPoint(generation, 0, 0, 0))
    assert [point.generation for point in history.recent] == list(range(19_501, 20_001))
    older = [point.generation for point in history.older]
    assert older[0] == 1
    assert 250 <= len(older) <= 500
    assert {later - earlier for earlier, later in pairwise(older)} == {history.stride}


def test_history_retains_every_record_when_hall_of_fame_is_full(monkeypatch):
    limits = {"HALL_OF_FAME_BYTES": 0, "MIN_HALL_OF_FAME_SIZE": 4, "MAX_RECENT_POINTS": 6}
    for name, limit in limits.items():
        monkeypatch.setattr(f"tui_evo.evolution.history.{name}", limit)
    run = Run(Walker(), population=32)
    record_generations = sorted({run.step().champion.generation for _ in range(50)})
    history = run.state.history
    assert [point.generation for point in history.records] == record_generations
    assert set(history.records) <= set(history.all_points)
    assert len(record_generations) > len(history.hall_of_fame) == 4
    assert history.hall_of_fame[0].generation == 1
    assert history.hall_of_fame[-1].fitness == run.champion.fitness
