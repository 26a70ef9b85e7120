"""Races: their standings, names and differences."""

import shutil
from pathlib import Path

import pytest

from tui_evo import Champion, Walker
from tui_evo.analysis.race import Race
from tui_evo.render.colors import get_color
from tui_evo.render.race_replay import RaceReplay
from tui_evo.shapes import SERIES_INKS, Ink
from tui_evo.storage.champion_files import get_examples_directory

HOP, ROLL, HILLS, FLAPPY = (
    get_examples_directory() / f"{name}.json"
    for name in ("walker-hop", "walker-roll", "quadruped-hills", "flappy-arcade")
)


def test_racer_colors_are_distinct_and_fit_a_gif_palette():
    assert [len({get_color(ink, dark) for ink in SERIES_INKS}) for dark in (True, False)] == [
        32,
        32,
    ]
    assert len(Ink) * 5 <= 256


def test_final_standings_equal_the_champions_scores():
    race = Race.load([HOP, ROLL, HOP])
    hop, roll = (Champion.load(path).fitness for path in (HOP, ROLL))
    standings = race.get_standings(race.seconds)
    assert [standing.score for standing in standings] == pytest.approx([roll, hop, hop], abs=1e-3)
    assert [(standing.rank, standing.racer.letter) for standing in standings] == [
        (1, "B"),
        (2, "A"),
        (2, "C"),
    ]
    assert race.describe_differences() == []
    assert {shape.ink for shape in RaceReplay(race).draw_scene(0, -5, 5).shapes} >= set(
        SERIES_INKS[:3]
    )


def test_load_names_files_with_equal_names_by_directory():
    for directory_name in ("ann", "bo"):
        Path(directory_name).mkdir()
        shutil.copy(HOP, f"{directory_name}/best.json")
    race = Race.load(["ann/best.json", "bo/best.json"])
    assert [racer.label for racer in race.racers] == ["A ann/best", "B bo/best"]


def test_differing_settings_are_described_and_objectives_ranked_separately():
    hop = Champion.load(HOP)
    other = hop.transfer_to_world(Walker(gravity=1.6, objective="airborne"))
    race = Race([("a", hop), ("b", Champion.load(HILLS)), ("c", other)])
    assert "Terrain differs: flat (AC), hills (B)" in race.describe_differences()
    assert "Gravity differs: 9.80 (AB), 1.60 (C)" in race.describe_differences()
    assert [standing.rank for standing in race.get_standings(5)] == [1, 2, 1]
