"""Races: the replays of several champions of one world, ranked on a shared clock."""

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

from tui_evo.errors import FileError, SettingError, UserError, escape_unprintable
from tui_evo.evolution.champion import Champion
from tui_evo.files.paths import PathLike
from tui_evo.shapes import Ink, get_series_ink
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import HasBody, Stochastic, supports
from tui_evo.worlds.plotted import record_safely
from tui_evo.worlds.replay import NO_SCORE, FailedReplay, Replay

LETTERS = ascii_uppercase + "abdefg"  # identify racers without color
MAX_RACERS = len(LETTERS)


class Racer(NamedTuple):
    """One champion in a race, with its recorded replay."""

    letter: str
    name: str
    ink: Ink
    world: World
    replay: Replay

    @property
    def label(self) -> str:
        """The letter and the name, such as "A walker-hop"."""
        return f"{self.letter} {self.name}"


class Standing(NamedTuple):
    """A racer's rank and score at one time."""

    rank: int  # from 1, among racers with the same score scale; ties have equal ranks
    racer: Racer
    score: float  # so far, in its world's unit

    @property
    def formatted_score(self) -> str:
        """The score as display text, or `NO_SCORE` if it is NaN."""
        return NO_SCORE if math.isnan(self.score) else self.racer.world.format_score(self.score)


class Race:
    """Up to `MAX_RACERS` champions, each replayed independently with its own world settings."""

    def __init__(
        self, entrants: Sequence[tuple[str, Champion]], load_errors: Sequence[str] = ()
    ) -> None:
        """Race the `entrants` (name, champion) of their most common world.

        `skipped` has `load_errors`, and a message for each entrant that has another world or whose
        replay raises. Raises `SettingError` if that leaves fewer than two racers.
        """
        validate_racer_count(len(entrants))
        self.skipped = [*load_errors]
        self.racers: list[Racer] = []
        world_counts = Counter(champion.world.name for _, champion in entrants)
        reference_name, reference = max(
            entrants, key=lambda entrant: world_counts[entrant[1].world.name]
        )
        for name, champion in entrants:
            if champion.world.name != reference.world.name:
                message = (
                    f"a race needs one world, but {reference_name} is of {reference.world.name} "
                    f"and {name} is of {champion.world.name}"
                )
                self.skipped.append(escape_unprintable(message))
            elif isinstance(replay := record_safely(champion.record_replay), FailedReplay):
                self.skipped.append(escape_unprintable(f"{name}: {replay.failure}"))
            else:
                index = len(self.racers)
                self.racers.append(
                    Racer(
                        LETTERS[index],
                        escape_unprintable(name),
                        get_series_ink(index),
                        champion.world,
                        replay,
                    )
                )
        if self.skipped and len(self.racers) < 2:
            raise SettingError(self.skipped[0])
        self.world = self.racers[0].world
        self.seconds = max(racer.replay.seconds for racer in self.racers)
        self._racers_by_scale: dict[str, list[Racer]] = {}
        for racer in self.racers:
            self._racers_by_scale.setdefault(racer.world.score_scale, []).append(racer)

    @classmethod
    def load[P: PathLike](
        cls, paths: Sequence[P], load_champion: Callable[[P], Champion] = Champion.load
    ) -> Race:
        """Race the champions at `paths`. One whose loading raises `UserError` is skipped.

        Each is named after its file. Where files share a name, their directories are added.
        """
        validate_racer_count(len(paths))
        files = [Path(path).absolute() for path in paths]
        names = [file.name.removesuffix(".json") for file in files]
        if len(set(names)) < len(set(files)):
            common = os.path.commonpath(files)
            names = [str(file.relative_to(common)).removesuffix(".json") for file in files]
        entrants, load_errors = [], []
        for name, path in zip(names, paths, strict=True):
            try:
                entrants.append((name, load_champion(path)))
            except UserError as error:
                load_errors.append(str(error))
        if not entrants:
            raise FileError(load_errors[0])
        return cls(entrants, load_errors)

    def describe_skipped(self) -> list[str]:
        """Return a line for each entrant that does not race."""
        return [f"Skipped: {message}" for message in self.skipped]

    def get_standings(self, time: float) -> list[Standing]:
        """Return the standings at `time` seconds, grouped by score scale, best first.

        Ties are ordered by final result.
        """
        standings = []
        for racers in self._racers_by_scale.values():
            entries = [(racer.replay.get_running_score(time), racer) for racer in racers]
            entries.sort(
                key=lambda entry: (_get_sort_key(entry[0]), _get_sort_key(entry[1].replay.result))
            )
            sort_keys = [_get_sort_key(score) for score, _ in entries]
            standings += [
                Standing(sort_keys.index(_get_sort_key(score)) + 1, racer, score)
                for score, racer in entries
            ]
        return standings

    def describe_differences(self) -> list[str]:
        """Return a line for each setting that differs among racers, and notes on the ranking."""
        lines = []
        for name in describe_world_settings(self.world):
            letters_by_value: dict[str, str] = {}
            for racer in self.racers:
                value = describe_world_settings(racer.world)[name]
                letters_by_value[value] = letters_by_value.get(value, "") + racer.letter
            if len(letters_by_value) > 1:
                values = (f"{value} ({letters})" for value, letters in letters_by_value.items())
                lines.append(escape_unprintable(f"{name} differs: {', '.join(values)}"))
        if len(self._racers_by_scale) > 1:
            lines.append("Each objective is ranked by itself")
        if supports(self.world, Stochastic):
            lines.append("This is one episode; 'tui-evo score' ranks by test scores")
        return lines


def describe_world_settings(world: World) -> dict[str, str]:
    """Return the formatted settings of `world` by label, omitting the body."""
    body_setting = world.body_setting if supports(world, HasBody) else None
    return {
        setting.label: setting.format_value(world.get_setting_value(setting.name))
        for setting in world.SETTINGS
        if setting is not body_setting
    }


def validate_racer_count(count: int) -> None:
    """Raise `SettingError` unless `count` is from 1 to `MAX_RACERS`."""
    if not 1 <= count <= MAX_RACERS:
        raise SettingError(f"a race takes up to {MAX_RACERS} champions, not {count:,}")


def _get_sort_key(score: float) -> float:
    """Return a key that sorts the best score first, and NaN last."""
    return math.inf if math.isnan(score) else -score
