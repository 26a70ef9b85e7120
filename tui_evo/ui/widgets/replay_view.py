"""Panels that draw a replay."""

import textwrap
from collections.abc import Iterable
from functools import partial

from tui_evo.render import scenes
from tui_evo.render.cells import (
    DOT_COLUMNS,
    DOT_ROWS,
    CellGrid,
    Spans,
    create_bordered_grid,
    draw_axis_labels,
    draw_border_labels,
    format_score_bar,
    write_centered,
)
from tui_evo.render.rasterizer import Camera
from tui_evo.shapes import Framing, Ink, Label, Scene, Shape
from tui_evo.ui.widgets.base import MIN_PANEL_HEIGHT, MIN_PANEL_WIDTH, Panel
from tui_evo.worlds.replay import Replay

_MIN_BAR_WIDTH = 8  # cells


class ReplayView(Panel):
    """One frame of a replay, with its title, score, time and axis labels."""

    def __init__(self, ink: Ink = Ink.STAR, tag: str = "") -> None:
        """`ink` colors the main individual, its trail and its score; `tag` is written above it."""
        super().__init__()
        self.ink, self._tag = ink, tag
        self.ghost_replay: Replay | None = None  # drawn faintly, and on the score bar
        self.histogram: scenes.BehaviorHistogram | None = None  # drawn behind the replay
        self.replay: Replay | None = None
        self.magnification = 1.0
        self._title: Spans = ()
        self._time = 0.0
        self._banner = ""
        self._port: str | None = None

    def annotate(self, port: str | None) -> None:
        """Label the body's parts, and highlight that of the observation or action `port`.

        If `port` is None, the annotations are removed.
        """
        if port != self._port:
            self._port = port
            self.redraw()

    def show(self, replay: Replay, time: float, title: Spans, banner: str = "") -> None:
        """Draw `replay` at `time` seconds, clamped to its end, with `banner` above the scene."""
        inputs = replay, min(time, replay.seconds), title, banner
        if inputs != (self.replay, self._time, self._title, self._banner):
            self.replay, self._time, self._title, self._banner = inputs
            self.redraw()

    @property
    def _peers(self) -> list[ReplayView]:
        """The visible sibling views. They share a scale, though their sizes may differ by 1."""
        return [view for view in self.siblings if isinstance(view, ReplayView) and view.display]

    def _get_shared_framing(self, replay: Replay) -> Framing:
        """Return the framing of `replay`, tall enough for every peer's individual too."""
        framing = replay.get_framing(self._time)
        if framing.is_centered:
            return framing
        replays = [peer.replay for peer in self._peers if peer.replay and not peer.replay.failure]
        heights = [peer_replay.get_framing(0).height for peer_replay in replays]
        return framing._replace(height=max([framing.height, *heights]))

    def on_resize(self) -> None:
        for peer in self._peers:
            peer.redraw()

    def draw(self, cells: CellGrid) -> None:
        if self.replay:
            self.replay.call_with_fallback(partial(self._draw_replay, cells, self.replay))

    def _draw_replay(self, cells: CellGrid, original: Replay, replay: Replay) -> None:
        """Draw `replay`, which is `original` or, after a failure, its fallback."""
        time, failure = self._time, original.failure
        sizes = [view.size for view in (self, *self._peers)]
        width, height = map(min, zip(*sizes, strict=True))
        if width < MIN_PANEL_WIDTH or height < MIN_PANEL_HEIGHT:
            return
        ghost, histogram = (None, None) if failure else (self.ghost_replay, self.histogram)
        caption = replay.get_caption(time)
        row_count = height - (3 if caption or (failure and self._banner and height > 4) else 2)
        top = cells.height - 1 - row_count
        if failure:
            row_count -= _write_failure(cells, failure, max_line_count=row_count - 1)
        image_size = (width - 2) * DOT_COLUMNS, row_count * DOT_ROWS
        replay = replay.resize(width - 2, row_count)
        framing, (x, y) = self._get_shared_framing(replay), replay.get_position(time)
        camera = Camera.fit_zoomed(
            framing, *image_size, self.magnification if replay.is_zoomable else 1, (x, y)
        )
        scene = replay.draw_scene(time, camera.left, camera.right)
        annotations = Scene([]) if self._port is None else replay.draw_annotations(time, self._port)
        foreground = [
            shape._replace(ink=self.ink) if shape.ink is Ink.STAR else shape
            for shape in scenes.remove_tiny_masses(scene.shapes, camera)
        ]
        background: list[Shape] = [*scenes.create_trail(replay, time, self.ink)]
        if ghost and ghost.seconds:
            background += ghost.call_with_fallback(lambda source: scenes.create_ghost(source, time))
        image = scenes.rasterize_layers([*foreground, *annotations.shapes], background, camera)
        cells.draw_dots(1, top, histogram.draw_behind(image, camera) if histogram else image)
        tags = []
        if self._tag and replay.is_moving:
            tags.append(
                Label(self.ink, *scenes.get_label_position(replay, time, camera), self._tag)
            )
        _write_labels(cells, [*tags, *annotations.labels, *scene.labels], camera, top)

        time_label = f"{time:.1f} s" if replay.seconds else ""
        ticks = [
            (1 + camera.project_point(x, 0)[0] // DOT_COLUMNS, label) for x, label in scene.ticks
        ]
        draw_axis_labels(cells, ticks, cells.width - (len(time_label) + 4 if time_label else 1))
        truncation = [(original.truncation, Ink.MUTED)]
        draw_border_labels(cells, cells.height - 1, truncation, [(time_label, Ink.TEXT)])
        draw_border_labels(cells, 0, self._title, [(replay.format_progress(time), self.ink)])
        if caption and not self._banner:
            cells.write(2, 1, caption[0], Ink.ACCENT)
            cells.write(cells.width - 2 - len(caption[1]), 1, caption[1], Ink.TEXT)
        if self._banner:
            write_centered(cells, 1, f" {self._banner} ", Ink.ACCENT)
        elif ghost and replay.seconds:
            self._draw_score_bar(cells, replay, ghost)

    def _draw_score_bar(self, cells: CellGrid, replay: Replay, ghost: Replay) -> None:
        """Draw both running scores in the top right corner, or between the caption's parts."""
        start, end = cells.width * 2 // 3, cells.width - 2
        if caption := replay.get_caption(0):  # at time 0, so that the bar does not move
            start, end = len(caption[0]) + 4, end - len(caption[1]) - 2
        if end - start >= _MIN_BAR_WIDTH:
            scores = replay.get_running_score(self._time), ghost.get_running_score(self._time)
            bar = format_score_bar(end - start, *scores, (replay.result, ghost.result), self.ink)
            for column, (char, ink) in enumerate(bar, start):
                cells.write(column, 1, char, ink)


def _write_failure(cells: CellGrid, message: str, max_line_count: int) -> int:
    """Clear the panel, write `message` above its bottom border, and return the line count."""
    blank = create_bordered_grid(cells.width, cells.height)
    cells.codes[:], cells.inks[:] = blank.codes, blank.inks
    lines = textwrap.wrap(message, cells.width - 4, max_lines=max_line_count, placeholder="…")
    for row, line in enumerate(lines, cells.height - 1 - len(lines)):
        cells.write(2, row, line, Ink.ACCENT)
    return len(lines)


def _write_labels(cells: CellGrid, labels: Iterable[Label], camera: Camera, top: int) -> None:
    """Write `labels` at their world positions, skipping any that overlap or do not fit."""
    occupied = set[tuple[int, int]]()
    for ink, x, y, text, anchor in labels:
        dot_x, dot_y = camera.project_point(x, y)
        column = 1 + dot_x // DOT_COLUMNS - int(len(text) * anchor)
        row = min(max(top + dot_y // DOT_ROWS, top), cells.height - 2)
        span = {(column + offset, row) for offset in range(len(text) + 1)}
        if 0 < column < cells.width - len(text) and not span & occupied:
            occupied |= span
            cells.write(column, row, text, ink)


class LoopingReplayView(ReplayView):
    """A replay view that keeps its own time and loops."""

    def play(self, replay: Replay, title: Spans) -> None:
        """Show `replay` from the start."""
        self.show(replay, 0.0, title)

    def advance(self, seconds: float) -> bool:
        """Advance by `seconds`, and return whether there is a replay with nonzero duration."""
        if self.replay is None or not self.replay.seconds:
            return False
        self.show(self.replay, (self._time + seconds) % self.replay.seconds, self._title)
        return True
