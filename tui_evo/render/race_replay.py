"""A race as one replay."""

from collections.abc import Sequence
from copy import copy
from statistics import fmean

from tui_evo.analysis.race import Race, Racer, describe_world_settings
from tui_evo.render.scenes import create_ghost
from tui_evo.shapes import Framing, Ink, Label, Scene, Shape
from tui_evo.worlds.replay import Replay

_SMOOTHING_RATE, _SMOOTHING_STEPS = 30, 15  # the camera averages over 15 steps at 30 per second
_MAX_VIEW_FACTOR = 7  # the widest view, as a multiple of one racer's framing
_MAX_NAMED_RACERS = 8  # in a larger race, labels are only letters
_MAX_LABEL_LENGTH = 18


class RaceReplay(Replay):
    """All racers in one scene, each in its own ink, with a camera that follows one."""

    def __init__(self, race: Race, followed: Racer | None = None) -> None:
        """Follow the racer `followed`, or the current leader if it is None."""
        self.race, self._followed = race, followed
        self.seconds = race.seconds
        self.result = race.get_standings(race.seconds)[0].score
        self._leaders: dict[int, Racer] = {}  # by smoothing step
        self._world_settings = {
            racer.letter: tuple(describe_world_settings(racer.world).values())
            for racer in race.racers
        }
        self.is_moving = all(racer.replay.is_moving for racer in race.racers)
        self.is_zoomable = all(racer.replay.is_zoomable for racer in race.racers)
        self._replays = {racer.letter: racer.replay for racer in race.racers}
        self.truncation = next(
            filter(None, (replay.truncation for replay in self._replays.values())), ""
        )

    @property
    def world_error(self) -> str | None:
        return next(filter(None, (racer.replay.failure for racer in self.race.racers)), None)

    def get_fallback(self) -> Replay:
        """Return the race as the plots of the racer in view."""
        plots = copy(self)
        plots._replays = {letter: replay.get_fallback() for letter, replay in self._replays.items()}
        plots.is_moving = plots.is_zoomable = False
        return plots

    def resize(self, columns: int, rows: int) -> Replay:
        resized = copy(self)
        resized._replays = {
            letter: replay.resize(columns, rows) for letter, replay in self._replays.items()
        }
        return resized

    def get_followed_racer(self, time: float) -> Racer:
        """Return the racer that the camera follows at `time`."""
        step = max(round(time * _SMOOTHING_RATE), 0)
        if step not in self._leaders:
            self._leaders[step] = (
                self._followed or self.race.get_standings(step / _SMOOTHING_RATE)[0].racer
            )
        return self._leaders[step]

    def get_framing(self, time: float) -> Framing:
        """Return the followed racer's smoothed framing, widened to include the others."""
        framings = {
            racer.letter: self._replays[racer.letter].get_framing(_clamp_time(racer, time))
            for racer in self.race.racers
        }
        recent = [
            framings[self.get_followed_racer(time - step / _SMOOTHING_RATE).letter]
            for step in range(_SMOOTHING_STEPS)
        ]
        x, floor, top, width, height, headroom, anchor, _ = map(fmean, zip(*recent, strict=True))
        if recent[0].is_centered:
            return Framing.from_center(x, (floor + top) / 2, width, height)
        smoothed = Framing(x, floor, top, width, height, headroom, anchor)
        width = max(framing.width for framing in framings.values())
        height = max(framing.height for framing in framings.values())
        if self.race.world.is_tall:
            return smoothed._replace(width=width, height=height)
        min_x = min(framing.x for framing in framings.values())
        max_x = max(framing.x for framing in framings.values())
        view_width = min(max_x - min_x + 2 * width, _MAX_VIEW_FACTOR * width)
        max_offset = max(view_width / 2 - width, 0)
        x = min(max((max_x + min_x) / 2, smoothed.x - max_offset), smoothed.x + max_offset)
        floor = min(
            framing.floor
            for framing in framings.values()
            if abs(framing.x - x) <= view_width or framing in recent
        )
        return smoothed._replace(x=x, floor=floor, width=view_width, height=height)

    def draw_individual(self, time: float) -> Sequence[Shape]:
        followed = self.get_followed_racer(time)
        return create_ghost(followed.replay, time, followed.ink)

    def get_position(self, time: float) -> tuple[float, float]:
        followed = self.get_followed_racer(time)
        return self._replays[followed.letter].get_position(_clamp_time(followed, time))

    def draw_scenery(self, time: float, left: float, right: float) -> Scene:
        """Return the followed racer's scenery, over faint copies of any that differ from it."""
        followed = self.get_followed_racer(time)
        courses = {self._world_settings[racer.letter]: racer for racer in self.race.racers}
        del courses[self._world_settings[followed.letter]]
        other_shapes = [
            shape._replace(ink=Ink.FAINT)
            for racer in courses.values()
            for shape in self._replays[racer.letter]
            .draw_scenery(_clamp_time(racer, time), left, right)
            .shapes
        ]
        scenery = self._replays[followed.letter].draw_scenery(
            _clamp_time(followed, time), left, right
        )
        return Scene([*other_shapes, *scenery.shapes], scenery.ticks, scenery.labels)

    def draw_scene(self, time: float, left: float, right: float) -> Scene:
        followed = self.get_followed_racer(time)
        if not self.is_moving:  # full-view scenes would hide each other
            return self._replays[followed.letter].draw_scene(
                _clamp_time(followed, time), left, right
            )
        scenery = self.draw_scenery(time, left, right)
        shapes, labels = [*scenery.shapes], []
        for index, racer in sorted(
            enumerate(self.race.racers), key=lambda item: item[1] is not followed
        ):
            x, y = racer.replay.get_position(_clamp_time(racer, time))
            framing = racer.replay.get_framing(_clamp_time(racer, time))
            if left - framing.width < x < right + framing.width:
                shapes += create_ghost(racer.replay, time, racer.ink)
                if framing.is_centered:
                    y += framing.height * (0.08 + 0.06 * (index % 3))
                elif self.race.world.is_tall:  # racers are stacked vertically
                    x += framing.width * (0.12 + 0.09 * (index % 4))
                else:
                    y += framing.height * (0.45 + 0.12 * (index % 3))
                if self._can_show_name(racer):
                    labels.append(Label(racer.ink, x, y, racer.label[:_MAX_LABEL_LENGTH]))
                labels.append(Label(racer.ink, x, y, racer.letter))  # shown if the name collides
        return Scene(shapes, scenery.ticks, [*labels, *scenery.labels])

    def format_progress(self, time: float) -> str:
        followed = self.get_followed_racer(time)
        progress = self._replays[followed.letter].format_progress(_clamp_time(followed, time))
        return f"{followed.letter}: {progress}"

    def _can_show_name(self, racer: Racer) -> bool:
        """Return whether to label `racer` by name. Only ASCII is sure to be one cell wide."""
        is_small_race = len(self.race.racers) <= _MAX_NAMED_RACERS
        return is_small_race and racer.name.isascii() and not self.race.world.is_tall


def _clamp_time(racer: Racer, time: float) -> float:
    return min(time, racer.replay.seconds)
