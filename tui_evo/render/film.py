"""Exports a champion, its ancestry or a race as a GIF, from the same shapes as the app."""

import math
import textwrap
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from tui_evo.analysis.race import Race
from tui_evo.analysis.sampling import SECONDS_PER_ANCESTOR, sample_ancestors
from tui_evo.errors import UserError
from tui_evo.evolution.champion import Champion
from tui_evo.evolution.state import RunState
from tui_evo.files.paths import PathLike
from tui_evo.files.writing import open_atomic
from tui_evo.render.colors import get_color
from tui_evo.render.race_replay import RaceReplay
from tui_evo.render.rasterizer import Camera, rasterize_mesh, rasterize_shapes
from tui_evo.render.scenes import create_trail
from tui_evo.shapes import Disc, Ink, Label
from tui_evo.worlds.plotted import record_safely
from tui_evo.worlds.replay import FailedReplay, Replay

FRAME_MILLISECONDS = 30  # GIF durations are multiples of 10 ms
MAX_SECONDS = 8
MAX_RACE_SECONDS = 30
_RESULT_MILLISECONDS = 3000  # duration of a race's last frame
_CHAMPION_SECONDS = 4  # at the end of its ancestry
_NOTE_LINE_LENGTH = 80
WIDTH, HEIGHT = 640, 400
_SUPERSAMPLING = 2  # panels are drawn at this scale and downsampled, for antialiasing
_LINE_HEIGHT = 26 * _SUPERSAMPLING
_STROKE_WIDTH = 2 * _SUPERSAMPLING
_FONT_SIZE = 14 * _SUPERSAMPLING
_CHARACTER_WIDTH = 8 * _SUPERSAMPLING  # an average
# The font lacks these characters.
_GLYPH_FALLBACKS = str.maketrans({"→": " > ", "←": " < ", "✓": "ok", "✗": "no", "…": ".."})


def export_gif(champion: Champion, path: PathLike) -> list[str]:
    """Write `champion` beside its baseline. Return a notice for each truncation and failure.

    A replay that cannot be drawn is plotted. Raises `UserError` if the champion's own trial
    cannot be recorded.
    """
    world = champion.world
    clips = [
        (
            f"{role}, generation {individual.generation:,}",
            record_safely(individual.record_replay, world.spaces),
        )
        for role, individual in (("First champion", champion.baseline), ("Champion", champion))
    ]
    _require_recording(clips[-1][1])
    seconds = min(max(replay.seconds for _, replay in clips), MAX_SECONDS)
    size = (WIDTH // 2, HEIGHT) if world.is_tall else (WIDTH, HEIGHT // 2)
    stack = np.hstack if world.is_tall else np.vstack

    def render_frame(time: float) -> np.ndarray:
        panels = (
            _render_panel(title, replay, replay.wrap_time(time), seconds, *size)
            for title, replay in clips
        )
        return stack([_downsample(panel) for panel in panels])

    _save_gif(
        path, render_frame, [(time, FRAME_MILLISECONDS) for time in _get_frame_times(seconds)]
    )
    return _list_notices((replay, seconds) for _, replay in clips)


def export_ancestry_gif(state: RunState, path: PathLike) -> list[str]:
    """Write the champion's ancestors in turn, each in its own body. See `export_gif`."""
    if state.champion is None:
        raise UserError("the run has no champion yet")
    lineage = state.family_line()
    ancestors = [lineage[index] for index in sample_ancestors(lineage, state.encoding)]
    frames: list[tuple[str, Replay, float, float]] = []  # title, replay, time, duration
    for number, (genome, _, generation) in enumerate(ancestors, 1):
        is_champion = number == len(ancestors)
        role = "Champion" if is_champion else f"Ancestor {number} of {len(ancestors) - 1}"
        title = ", ".join(
            [role, f"generation {generation:,}", *state.encoding.describe_parts(genome)]
        )
        replay = record_safely(partial(state.record_replay, genome), state.world.spaces)
        seconds = _CHAMPION_SECONDS if is_champion else SECONDS_PER_ANCESTOR
        frames += [
            (title, replay, replay.wrap_time(time), seconds) for time in _get_frame_times(seconds)
        ]
    _require_recording(frames[-1][1])
    height = HEIGHT if state.world.is_tall else HEIGHT * 2 // 3

    def render_frame(index: float) -> np.ndarray:
        return _downsample(_render_panel(*frames[int(index)], WIDTH, height))

    _save_gif(path, render_frame, [(index, FRAME_MILLISECONDS) for index in range(len(frames))])
    return _list_notices((replay, seconds) for _, replay, _, seconds in frames)


def export_race_gif(race: Race, path: PathLike) -> list[str]:
    """Write the track above the standings, and then the result. See `export_gif`."""
    replay, seconds = RaceReplay(race), min(race.seconds, MAX_RACE_SECONDS)
    skipped = [f"{len(race.skipped)} skipped"] if race.skipped else []
    notes = textwrap.wrap(". ".join([*race.describe_differences(), *skipped]), _NOTE_LINE_LENGTH)
    height = HEIGHT if race.world.is_tall else HEIGHT * 2 // 3

    def render_frame(time: float) -> np.ndarray:
        title = "Result" if time == race.seconds else f"Race, {time:.1f} s"
        track = _render_panel(
            title, replay, time, seconds, WIDTH, height, replay.get_followed_racer(time).ink
        )
        panels = track, _render_standings(race, time, notes)
        return np.vstack([_downsample(panel) for panel in panels])

    timeline = [(time, FRAME_MILLISECONDS) for time in _get_frame_times(seconds)]
    _save_gif(path, render_frame, [*timeline, (race.seconds, _RESULT_MILLISECONDS)])
    return [*race.describe_skipped(), *_list_notices([(replay, seconds)])]


def _require_recording(replay: Replay) -> None:
    if isinstance(replay, FailedReplay) and replay.failure:
        raise UserError(replay.failure)


def _describe_truncation(replay: Replay, shown_seconds: float) -> str:
    """Return which part of its trial `shown_seconds` of `replay` cover; empty if all of it."""
    covers_replay = (
        shown_seconds + FRAME_MILLISECONDS / 2000 >= replay.seconds - replay.hold_seconds
    )
    return replay.truncation if covers_replay else f"first {shown_seconds:g} s"


def _list_notices(clips: Iterable[tuple[Replay, float]]) -> list[str]:
    """Return the distinct failures and truncations of `clips`: (replay, seconds shown)."""
    notices = []
    for replay, seconds in clips:
        if replay.failure:
            notices.append(f"the GIF falls back to plots: {replay.failure}")
        if truncation := _describe_truncation(replay, seconds):
            notices.append(f"the GIF shows only the {truncation} of a longer trial")
    return [*dict.fromkeys(notices)]


def _render_standings(race: Race, time: float, notes: list[str]) -> Image.Image:
    """Return a panel with the standings at `time`, in up to three columns, above `notes`."""
    columns = min(math.ceil(len(race.racers) / 4), 3)
    rows, column_width = math.ceil(len(race.racers) / columns), WIDTH * _SUPERSAMPLING // columns
    row_height = _LINE_HEIGHT * 3 // 4 // _SUPERSAMPLING * _SUPERSAMPLING
    panel = Image.new(
        "L", (WIDTH * _SUPERSAMPLING, (rows + len(notes)) * row_height + _LINE_HEIGHT // 2)
    )
    for index, standing in enumerate(race.get_standings(time)):
        x, y, racer = index // rows * column_width, index % rows * row_height, standing.racer
        name, score_x = racer.label, x + min(column_width - _FONT_SIZE // 2, 20 * _FONT_SIZE)
        while (
            name
            and x + 2 * _FONT_SIZE + _measure_text(f"{name}  {standing.formatted_score}") > score_x
        ):
            name = name[:-1]
        _draw_text(panel, str(standing.rank), x + 3 * _FONT_SIZE // 2, y, Ink.MUTED, align=1)
        _draw_text(panel, name, x + 2 * _FONT_SIZE, y, racer.ink, align=0)
        _draw_text(panel, standing.formatted_score, score_x, y, Ink.TEXT, align=1)
    for row, note in enumerate(notes, rows):
        _draw_text(panel, note, _LINE_HEIGHT // 3, row * row_height, Ink.STAR, align=0)
    return panel


def _get_frame_times(seconds: float) -> list[float]:
    count = max(round(seconds * 1000 / FRAME_MILLISECONDS), 1)
    return [index * FRAME_MILLISECONDS / 1000 for index in range(count)]


def _save_gif(
    path: PathLike, render_frame: Callable[[float], np.ndarray], timeline: list[tuple[float, int]]
) -> None:
    """Write a looping GIF. `timeline` pairs an argument of `render_frame` with milliseconds."""

    def create_image(time: float) -> Image.Image:
        image = Image.fromarray(render_frame(time))
        image.putpalette(_create_palette())
        return image

    images = (create_image(time) for time, _ in timeline)
    first = next(images)
    with open_atomic(path) as file:
        timing = {"duration": [milliseconds for _, milliseconds in timeline], "loop": 0}
        first.save(file, "GIF", save_all=True, append_images=images, optimize=False, **timing)


def _render_panel(
    title: str,
    replay: Replay,
    time: float,
    shown_seconds: float,
    width: int,
    height: int,
    trail_ink: Ink = Ink.STAR,
) -> Image.Image:
    """Return a supersampled frame of `replay`, of which the GIF has the first `shown_seconds`."""
    time, width, height = min(time, replay.seconds), width * _SUPERSAMPLING, height * _SUPERSAMPLING
    panel = replay.call_with_fallback(
        lambda shown: _render_scene(title, shown, replay.failure, time, width, height, trail_ink)
    )
    if truncation := _describe_truncation(replay, shown_seconds):
        left, top = width - _LINE_HEIGHT // 3 - _measure_text(truncation), _LINE_HEIGHT * 3 // 4
        panel.paste(int(Ink.PAPER), (left - _STROKE_WIDTH, _LINE_HEIGHT, width, top + _LINE_HEIGHT))
        _draw_text(panel, truncation, left, top, Ink.MUTED, align=0)
    return panel


def _render_scene(
    title: str,
    replay: Replay,
    failure: str | None,
    time: float,
    width: int,
    height: int,
    trail_ink: Ink,
) -> Image.Image:
    """Return a panel with `replay` at `time`, between its title and its ticks or `failure`."""
    margin, scene_width = _LINE_HEIGHT // 3, width - 2 * (_LINE_HEIGHT // 3)
    lines = textwrap.wrap(
        failure or "", scene_width // _CHARACTER_WIDTH, max_lines=3, placeholder="..."
    )
    scene_height = height - (1 + max(len(lines), 1)) * _LINE_HEIGHT
    replay = replay.resize(scene_width // _CHARACTER_WIDTH, scene_height // (2 * _CHARACTER_WIDTH))
    camera = Camera.fit(replay.get_framing(time), scene_width, scene_height)
    scene = replay.draw_mesh_scene(time, camera.left, camera.right)
    panel = Image.new("L", (width, height))
    for index, line in enumerate(lines, 1):
        _draw_text(panel, line, margin, scene_height + index * _LINE_HEIGHT, Ink.ACCENT, align=0)
    trail = [
        Disc(point.ink, *point.points[0], _STROKE_WIDTH / 2 / camera.scale)
        for point in create_trail(replay, time, trail_ink)
    ]
    image = rasterize_shapes(
        scene.shapes, camera, _STROKE_WIDTH, background=rasterize_shapes(trail, camera)
    )
    if scene.mesh:
        image = rasterize_mesh(image, scene.mesh, camera, _STROKE_WIDTH)
    panel.paste(image, (margin, _LINE_HEIGHT))
    _draw_text(panel, title, margin, 0, Ink.TITLE, align=0)
    _draw_text(panel, replay.format_progress(time), width - margin, 0, Ink.STAR, align=1)
    for x, label in scene.ticks:
        column = margin + camera.project_point(x, 0)[0]
        _draw_text(panel, label, column, height - _LINE_HEIGHT, Ink.MUTED, align=0.5)
    _draw_labels(panel, scene.labels, camera, margin)
    return panel


def _draw_labels(panel: Image.Image, labels: Iterable[Label], camera: Camera, margin: int) -> None:
    """Draw each of `labels` that is in view and overlaps no earlier one."""
    drawn: list[tuple[int, int, int]] = []  # column, row, half width
    for ink, x, y, text, anchor in labels:
        text = text.translate(_GLYPH_FALLBACKS)
        column, row = camera.project_point(x, y)
        half_width = _measure_text(text) // 2 + _STROKE_WIDTH
        column += round((1 - 2 * anchor) * half_width)
        row = min(max(row, _LINE_HEIGHT // 2), camera.height)
        overlaps = any(
            abs(column - other_column) < half_width + other_half_width
            and abs(row - other_row) < _FONT_SIZE
            for other_column, other_row, other_half_width in drawn
        )
        if half_width <= column <= camera.width - half_width and not overlaps:
            drawn.append((column, row, half_width))
            x, y = margin + column, row + _LINE_HEIGHT
            panel.paste(
                int(Ink.PAPER),
                (
                    x - half_width,
                    y - _FONT_SIZE // 2,
                    x + half_width,
                    y + _FONT_SIZE // 2 + _STROKE_WIDTH,
                ),
            )
            _draw_text(panel, text, margin + column, row + _LINE_HEIGHT // 2, ink, align=0.5)


def _measure_text(text: str) -> int:
    return sum(_render_glyph(char).width for char in text)


def _draw_text(panel: Image.Image, text: str, x: int, y: int, ink: Ink, align: float) -> None:
    """Draw `text` with its top at `y`. `align` is the fraction of its width left of `x`."""
    mask = _render_text(text)
    panel.paste(int(ink), (x - round(align * mask.width), y), mask)


@lru_cache(maxsize=128)
def _render_text(text: str) -> Image.Image:
    """Return a mask of `text`, composed of cached glyphs, since font rendering is slow."""
    mask, x = Image.new("1", (_measure_text(text), _LINE_HEIGHT)), 0
    for glyph in map(_render_glyph, text):
        mask.paste(glyph, (x, 0))
        x += glyph.width
    return mask


@lru_cache(maxsize=128)
def _render_glyph(char: str) -> Image.Image:
    font = ImageFont.load_default(_FONT_SIZE)
    mask = Image.new("1", (round(font.getlength(char)) + 1, _LINE_HEIGHT))
    ImageDraw.Draw(mask).text((0, _LINE_HEIGHT // 2), char, 1, font, anchor="lm")
    return mask


def _downsample(panel: Image.Image) -> np.ndarray:
    """Return a palette index for each 2 × 2 block: 5 * its highest ink + its covered pixels."""
    pairs = np.asarray(panel).view(np.uint16)  # contiguous rows are much faster than strides
    corners = [
        (half >> shift).astype(np.uint8) for half in (pairs[::2], pairs[1::2]) for shift in (0, 8)
    ]
    covered = sum((corner > Ink.PAPER.value).view(np.uint8) for corner in corners)
    return np.asarray(np.maximum.reduce(corners) * np.uint8(5) + covered)


@cache
def _create_palette() -> bytes:
    """Return RGB triples: five blends of each ink with the background, for `_downsample`."""
    colors = np.array([ImageColor.getrgb(get_color(ink)) for ink in Ink])
    background, coverage = colors[Ink.PAPER], np.linspace(0, 1, 5)[:, None]
    return bytes((background + (colors[:, None] - background) * coverage).round().astype(np.uint8))
