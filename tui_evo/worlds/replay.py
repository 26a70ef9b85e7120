"""The base classes of replays: recorded trials that the app and the GIF export play back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Self

from tui_evo.errors import describe_error, escape_unprintable
from tui_evo.shapes import Framing, Ink, Label, Scene, Shape

NO_SCORE = "no score"


class Replay(ABC):
    """A recorded trial. `time` is in seconds from 0; after the end, the last frame is shown.

    The main individual is the first genome of the recorded batch. The others are its population
    sample.
    """

    seconds: float
    result: float  # in the world's unit
    description = ""  # one sentence about the recording
    annotation_help = ""  # explains `draw_annotations` in the network view
    is_moving = True  # whether to draw a trail and a name label at `get_position`
    is_zoomable = True
    hold_seconds = 0.0  # the part of `seconds` after the trial's end, showing its last frame
    truncation = ""  # such as "first 3,000 steps", if the trial is longer than the recording
    error_message: str | None = None  # of a failure outside the replay, such as in the rasterizer
    get_plots: Callable[[], Replay] | None = None  # the same trial as plots

    @property
    def world_error(self) -> str | None:
        """The error that the world's code raised while playing or drawing, or None."""
        return None

    @property
    def failure(self) -> str | None:
        """The error that makes the fallback necessary, or None."""
        return self.world_error or self.error_message

    def get_fallback(self) -> Replay:
        """Return the replay to show after a failure. It has none of the world's drawings."""
        return self.get_plots() if self.get_plots else PageReplay(self.seconds, self.result)

    def call_with_fallback[T](self, function: Callable[[Replay], T]) -> T:
        """Return `function(self)`, or `function` of the fallback if any call has failed.

        A failure is permanent, and `failure` describes it.
        """
        if not self.failure:
            try:
                result = function(self)
            except (Exception, SystemExit) as error:
                self.error_message = f"The replay cannot be drawn: {describe_error(error)}"
            else:
                if not self.failure:
                    return result
        try:
            return function(self.get_fallback())
        except Exception, SystemExit:  # plots still call the world's code for the running score
            return function(PageReplay(self.seconds, self.result))

    @abstractmethod
    def get_framing(self, time: float) -> Framing:
        """Return the region that the camera should show."""

    def resize(self, columns: int, rows: int) -> Replay:
        """Return the replay laid out for a view of `columns` × `rows` character cells."""
        return self

    def draw_individual(self, time: float) -> Sequence[Shape]:
        """Return the shapes of the main individual."""
        return ()

    def draw_population(self, time: float) -> Sequence[Shape]:
        """Return the shapes of the population sample."""
        return ()

    def draw_scenery(self, time: float, left: float, right: float) -> Scene:
        """Return the ground and the obstacles from x = `left` to x = `right`."""
        return Scene([])

    def draw_scene(self, time: float, left: float, right: float) -> Scene:
        """Return the scenery from `left` to `right`, with all individuals."""
        scenery = self.draw_scenery(time, left, right)
        shapes = [*scenery.shapes, *self.draw_population(time), *self.draw_individual(time)]
        return replace(scenery, shapes=shapes)

    def draw_mesh_scene(self, time: float, left: float, right: float) -> Scene:
        """Like `draw_scene`, but a large body may be a mesh, which rasterizes much faster."""
        return self.draw_scene(time, left, right)

    def get_position(self, time: float) -> tuple[float, float]:
        """Return the position (x, y) of the main individual."""
        framing = self.get_framing(time)
        return framing.x, framing.floor + framing.height / 2

    def get_running_score(self, time: float) -> float:
        """Return the score up to `time`, in the world's unit."""
        return self.result * time / self.seconds if time < self.seconds else self.result

    @abstractmethod
    def format_progress(self, time: float) -> str:
        """Return the score up to `time` as short text."""

    def wrap_time(self, time: float) -> float:
        """Return `time` wrapped to the replay's duration, for looped playback."""
        return time % self.seconds if 0 < self.seconds < time else time

    def get_caption(self, time: float) -> tuple[str, str] | None:
        """Return the left and right text of a line above the view, or None."""
        return None

    def draw_annotations(self, time: float, selected_name: str) -> Scene:
        """Return labels for the parts that observations and actions are named after.

        The part for the observation or action `selected_name` is highlighted.
        """
        return Scene([])


class StepReplay(Replay):
    """A replay of discrete steps, from 0 to `last_step`, with a score after each."""

    def __init__(
        self,
        rate: float,
        last_step: int,
        get_score: Callable[[int], float],
        format_score: Callable[[float], str],
    ) -> None:
        """`rate` is in steps per second. `get_score(step)` is the score after `step` steps."""
        self.rate, self.last_step = rate, last_step
        self.get_score, self.format_score = get_score, format_score
        self.seconds, self.result = last_step / rate, get_score(last_step)

    def count_steps(self, time: float) -> int:
        """Return the number of whole steps in `time` seconds, which may exceed `last_step`."""
        return int(time * self.rate + 1e-6)

    def get_step(self, time: float) -> int:
        """Return the step to show at `time`, from 0 to `last_step`."""
        if time >= self.seconds:
            return self.last_step
        return min(max(self.count_steps(time), 0), self.last_step)

    def get_running_score(self, time: float) -> float:
        return self.get_score(self.get_step(time))

    def format_progress(self, time: float) -> str:
        return self.format_score(self.get_running_score(time)) if self.last_step else ""


class PageReplay(Replay):
    """A replay laid out in character cells, filling its view. A cell is 2 units wide, 4 high."""

    is_moving = is_zoomable = False
    columns, rows = 60, 12

    def __init__(self, seconds: float, result: float) -> None:
        self.seconds, self.result = seconds, result

    def format_progress(self, time: float) -> str:
        return ""

    def resize(self, columns: int, rows: int) -> Self:
        page = copy(self)
        page.columns, page.rows = max(columns, 1), max(rows, 1)
        return page

    def get_framing(self, time: float) -> Framing:
        width, height = 2 * self.columns - 1, 4 * self.rows - 1
        return Framing.from_center(width / 2, height / 2, width, height)

    def get_cell_position(self, column: int, row: int) -> tuple[float, float]:
        """Return the coordinates (x, y) of a cell's top left corner. Row 0 is at the top."""
        return 2 * column, 4 * (self.rows - row) - 1

    def create_label(self, ink: Ink, column: int, row: int, text: str) -> Label:
        """Return a left-aligned label that starts at the cell (`column`, `row`)."""
        x, top = self.get_cell_position(column, row)
        return Label(ink, x, top - 2, text, anchor=0)


class BlankReplay(Replay):
    """A replay of zero duration that draws nothing."""

    def __init__(self, result: float = 0.0, progress_text: str = "") -> None:
        self.seconds, self.result, self._progress_text = 0.0, result, progress_text

    def get_framing(self, time: float) -> Framing:
        return Framing(0, 0, 0, 1, 1)

    def format_progress(self, time: float) -> str:
        return self._progress_text


class FailedReplay(BlankReplay):
    """A placeholder for a recording that failed with the error `message`. Its result is NaN."""

    def __init__(self, message: str) -> None:
        super().__init__(math.nan)
        self._message = escape_unprintable(message)

    @property
    def world_error(self) -> str | None:
        return self._message
