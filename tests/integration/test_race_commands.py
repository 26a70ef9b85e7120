"""Races from the command line."""

from pathlib import Path

import pytest
from PIL import Image

from tui_evo.analysis.race import Race
from tui_evo.storage.champion_files import get_examples_directory

HOP, ROLL, HILLS, FLAPPY = (
    get_examples_directory() / f"{name}.json"
    for name in ("walker-hop", "walker-roll", "quadruped-hills", "flappy-arcade")
)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([HOP, FLAPPY], "one world"),
        ([HOP] * 33, "up to 32 champions, not 33"),
        ([HOP, "absent.json"], "absent.json: no such file"),
        ([HOP, ROLL, "--gravity", 3], "--gravity is for a run"),
        (["export", HOP, ROLL, "out.csv"], "ends in .gif"),
    ],
)
def test_invalid_race_gets_a_one_line_error(cli, arguments, cause):
    code, _, error = cli(*arguments)
    assert code and cause in error and error.count("\n") == 1


def test_exported_gif_holds_its_final_frame(cli, monkeypatch):
    monkeypatch.setattr("tui_evo.render.film.MAX_RACE_SECONDS", 0.3)
    code, _, error = cli("export", HOP, HILLS, "race.gif")
    assert code == 0 and "Terrain differs" in error
    with Image.open("race.gif") as gif:
        gif.seek(10)
        assert (gif.n_frames, gif.info["duration"]) == (11, 3000)


def test_race_skips_and_names_unusable_files(cli, monkeypatch):
    monkeypatch.setattr("tui_evo.render.film.MAX_RACE_SECONDS", 0.1)
    Path("torn.json").write_text("{")
    paths = [FLAPPY, "torn.json", HOP, "absent.json", ROLL]
    race = Race.load(paths)
    assert [racer.label for racer in race.racers] == ["A walker-hop", "B walker-roll"]
    code, _, error = cli("export", *paths, "race.gif")
    assert code == 0 and error.count("Skipped: ") == 3
    assert all(name in error for name in ("torn.json", "absent.json", Path(FLAPPY).stem))
