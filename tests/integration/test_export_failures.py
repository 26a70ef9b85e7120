"""Exports of a world whose drawing code or replay fails, or whose trial is long."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.replay_failures import DRAWN_SOURCE, evolve_world, raise_error
from tui_evo import UserError
from tui_evo.analysis.race import Race
from tui_evo.export.formats import export_champion
from tui_evo.render import film
from tui_evo.render.race_replay import RaceReplay
from tui_evo.worlds.capabilities import Trace
from tui_evo.worlds.kit.drawn import DrawnReplay
from tui_evo.worlds.replay import BlankReplay

BROKEN_FUNCTIONS = {
    "draw": "def draw(state): return Disc(Ink.STAR, 0, 0, 1 / (state.age - 3))",
    "scenery": "def scenery(): raise SystemExit",
    "marks": "def marks(state): return None",
    "place": "def place(state): return 1",
    "camera": "def camera(): return {}['key']",
}


@pytest.mark.parametrize("name", BROKEN_FUNCTIONS)
def test_gif_falls_back_to_plots_when_drawing_function_fails(name):
    champion = evolve_world(f"{DRAWN_SOURCE}{BROKEN_FUNCTIONS[name]}\n").champion
    [notice] = export_champion(champion, "trial.gif")
    assert notice.startswith(f"the GIF falls back to plots: mine.py, line 16: {name} ")
    with Image.open("trial.gif") as gif:
        assert gif.n_frames > 10
    assert export_champion(champion, "trial.csv") == []
    assert len(Path("trial.csv").read_text().splitlines()) == 21


@pytest.mark.parametrize("path", ["trial.gif", "trial.csv"])
def test_export_raises_user_error_when_trial_raises(path, monkeypatch):
    champion = evolve_world().champion
    for method in ("record_replay", "record_trace"):
        monkeypatch.setattr(type(champion.world), method, raise_error)
    with pytest.raises(UserError, match="RuntimeError: boom"):
        export_champion(champion, path)
    assert not list(Path().iterdir())


def test_race_falls_back_to_plots_and_keeps_standings(monkeypatch):
    champion = evolve_world().champion
    race = Race([("a", champion), ("b", champion)])
    monkeypatch.setattr(DrawnReplay, "get_position", raise_error)
    assert "boom" in film.export_race_gif(race, "race.gif")[0]
    labels = RaceReplay(race).get_fallback().draw_scene(0, 0, 1).labels
    assert [label.text.split()[0] for label in labels] == ["x", "push"]
    assert [standing.score for standing in race.get_standings(race.seconds)] == [20, 20]


def test_trial_csv_has_every_step_with_exact_values(monkeypatch):
    champion, step_count = evolve_world().champion, 30_000
    rng = np.random.default_rng(0)
    observations, actions = rng.normal(size=(2, step_count, 1)).astype(np.float32)
    state = {
        "real": rng.normal(size=step_count) * 10.0 ** rng.integers(-300, 300, step_count),
        "board": rng.integers(-(2**63), 2**63, step_count),
        "alive": rng.random(step_count) < 0.5,
    }
    trace = Trace(BlankReplay(), 30, observations, actions, state)
    monkeypatch.setattr(type(champion.world), "record_trace", lambda world, batch: trace)
    export_champion(champion, "trial.csv")
    header, *rows = csv.reader(Path("trial.csv").read_text().splitlines())
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert [*map(float, columns["time"])] == [step / 30 for step in range(step_count)]
    assert np.array_equal(np.array(columns["x"], np.float32), observations[:, 0])
    assert [*map(float, columns["real"])] == state["real"].tolist()
    assert [*map(int, columns["board"])] == state["board"].tolist()
    assert [*map(int, columns["alive"])] == state["alive"].tolist()
