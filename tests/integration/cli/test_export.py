"""`tui-evo export`: GIFs, trajectory CSVs and replaced files."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

from tui_evo import Champion
from tui_evo.render.colors import get_color
from tui_evo.shapes import Ink
from tui_evo.storage.champion_files import get_examples_directory


def run_policy(policy, observations):
    policy(observations[-1])
    policy.reset()
    return np.array([policy(row) for row in observations])


@pytest.mark.parametrize(
    ("name", "seconds", "ink"), [("walker-roll", 6, Ink.MASS), ("flappy-arcade", 8, Ink.STAR)]
)
def test_gif_loops_in_real_time_and_shows_baseline_and_champion(cli, name, seconds, ink):
    assert cli("export", get_examples_directory() / f"{name}.json", "out.gif")[0] == 0
    with Image.open("out.gif") as gif:
        duration = sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif))
        assert (gif.info["loop"], duration) == (0, pytest.approx(1000 * seconds, abs=30))
        frames = []
        for item in (0, 5, gif.n_frames - 1):
            gif.seek(item)
            frames.append(np.asarray(gif.convert("RGB")))
    has_ink = (np.array(frames) == ImageColor.getrgb(get_color(ink))).all(axis=3)
    halves = np.split(has_ink, 2, axis=2 if name.startswith("flappy") else 1)
    first, best = (half[:, 26:-26] for half in halves)  # without the lines of text
    for panel in (first, best):
        assert panel[0].any()
        assert (panel[0] != panel[1]).any()
    assert (first[-1] != best[-1]).any()


@pytest.mark.parametrize(
    ("name", "state_column"), [("walker-roll", "y3"), ("flappy-arcade", "gap_y")]
)
def test_csv_contains_trajectory(cli, name, state_column):
    path = get_examples_directory() / f"{name}.json"
    assert cli("export", path, "TRIAL.CSV")[0] == 0
    header, *rows = csv.reader(Path("TRIAL.CSV").read_text().splitlines())
    champion, table = Champion.load(path), np.array(rows, np.float32)
    trace, space_spec = champion.world.record_trace(champion.batch), champion.world.spaces
    assert header == ["time", *space_spec.observation_names, *space_spec.action_names, *trace.state]
    assert np.allclose(table[:, 0] * trace.rate, range(len(trace.observations)))
    observations, actions, _ = np.hsplit(
        table[:, 1:], [len(space_spec.observation_names), -len(trace.state)]
    )
    assert np.array_equal(run_policy(champion.policy(), observations), actions)
    assert np.array_equal(table[:, header.index(state_column)], trace.state[state_column])


@pytest.mark.parametrize("name", ["mine.py", "mine.c", "mine.csv"])
def test_export_replaces_other_format_only_with_force(cli, name):
    walker, flappy = (
        get_examples_directory() / f"{item}.json" for item in ("walker-roll", "flappy-arcade")
    )
    Path(name).write_text("time,mine\n")
    code, _, errors = cli("export", walker, name)
    assert (code, "--force" in errors, Path(name).read_text()) == (1, True, "time,mine\n")
    assert cli("export", walker, name, "--force")[0] == cli("export", flappy, name)[0] == 0
    assert "bird depth" in Path(name).read_text()


@pytest.mark.parametrize(("name", "message"), [("c.py", "of its own"), ("c.json", ".py or .c")])
def test_export_rejects_champion_as_output(cli, champion, name, message):
    champion.save("saved.json")
    Path("saved.json").rename(name)
    code, _, errors = cli("export", name, name)
    assert (code, message in errors) == (2, True)
