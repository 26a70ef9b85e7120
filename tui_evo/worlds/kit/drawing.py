"""Calls a world file's drawing hooks, and validates, measures and clips the shapes they return."""

import inspect
import math
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

from tui_evo.errors import describe_error, escape_unprintable, quote_value
from tui_evo.parallel.tasks import Timeout, UserCodeTimeout
from tui_evo.shapes import Box, Disc, Ink, Label, Line, Polygon, Shape
from tui_evo.worlds.kit.api import Fixed, Following
from tui_evo.worlds.kit.script import Caller, select_hooks

Point = tuple[float, float]

DRAW_TIMEOUT_SECONDS = 2.0  # for one call to a drawing hook
MAX_POINT_COUNT = 20_000  # in one figure
MAX_COORDINATE = 1e12
_CIRCLE_SIDES = 720  # of the polygon that replaces a large disc for clipping


class InvalidShapeError(Exception):
    """An invalid result of a drawing hook. The message is a clause that follows the hook's name."""


class Bounds(NamedTuple):
    """An axis-aligned rectangle."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def from_union(cls, rectangles: Iterable[Bounds | None]) -> Bounds | None:
        """Return the bounding box of the `rectangles` other than None; None if there are none."""
        sides = [*zip(*filter(None, rectangles), strict=True)]
        return cls(min(sides[0]), min(sides[1]), max(sides[2]), max(sides[3])) if sides else None

    @property
    def center(self) -> Point:
        """The midpoint (x, y)."""
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    @property
    def size(self) -> float:
        """The length of the longer side."""
        return max(self.right - self.left, self.top - self.bottom)

    def contains(self, other: Bounds) -> bool:
        """Return whether `other` is entirely inside this rectangle."""
        is_x_within = self.left <= other.left and other.right <= self.right
        return is_x_within and self.bottom <= other.bottom and other.top <= self.top

    def has_overlap(self, other: Bounds) -> bool:
        """Return whether `other` has any point in common with this rectangle."""
        is_x_within = self.left <= other.right and other.left <= self.right
        return is_x_within and self.bottom <= other.top and other.bottom <= self.top


class Figure:
    """The validated shapes and labels in `items`, which is one of them or an iterable of them.

    Raises:
        InvalidShapeError: An item cannot be drawn, or there are over `MAX_POINT_COUNT` points.
    """

    def __init__(self, items: object = ()) -> None:
        if isinstance(items, Shape | Label):
            items = [items]
        if not isinstance(items, Iterable):
            raise InvalidShapeError(f"must return a list of shapes, not {quote_value(items)}")
        self.shapes: list[Shape] = []
        self.labels: list[Label] = []
        self._bounds: list[Bounds] = []
        point_count = 0
        for each in islice(items, MAX_POINT_COUNT + 1):
            if isinstance(each, Label):
                self.labels.append(_parse_label(each))
            else:
                shape, bounds = _parse_shape(each)
                self.shapes.append(shape)
                self._bounds.append(bounds)
            point_count += len(each.points) if isinstance(each, Line | Polygon) else 1
            if point_count > MAX_POINT_COUNT:
                raise InvalidShapeError(f"gave more than {MAX_POINT_COUNT:,} points")
        self.bounds = Bounds.from_union(self._bounds)

    def clip(self, window: Bounds) -> Sequence[Shape]:
        """Return the shapes clipped to `window`; off-screen area is slow to rasterize too."""
        if self.bounds is None or window.contains(self.bounds):
            return self.shapes
        clipped = []
        for shape, bounds in zip(self.shapes, self._bounds, strict=True):
            if window.contains(bounds):
                clipped.append(shape)
            elif window.has_overlap(bounds):
                clipped += _clip_shape(shape, window)
        return clipped


def parse_number(value: Any) -> float:
    """Return `value` as a float within ±`MAX_COORDINATE`, or raise InvalidShapeError."""
    try:
        parsed = float(value)
    except TypeError, ValueError, OverflowError:
        raise InvalidShapeError(f"gave {quote_value(value)} in place of a number") from None
    if not -MAX_COORDINATE < parsed < MAX_COORDINATE:
        raise InvalidShapeError(f"gave the number {parsed:g}, which cannot be drawn")
    return parsed


def parse_point(value: Any) -> Point:
    """Return `value` as a pair of valid coordinates, or raise InvalidShapeError."""
    try:
        x, y = value
    except TypeError, ValueError:
        raise InvalidShapeError(f"gave {quote_value(value)} in place of a point (x, y)") from None
    return parse_number(x), parse_number(y)


def _parse_ink(value: object) -> Ink:
    if not isinstance(value, Ink):
        raise InvalidShapeError(f"gave {quote_value(value)} in place of an ink, such as Ink.STAR")
    return value


def _parse_label(label: Label) -> Label:
    text = escape_unprintable(str(label.text)[:200])
    return Label(
        _parse_ink(label.ink),
        parse_number(label.x),
        parse_number(label.y),
        text,
        parse_number(label.anchor),
    )


def _parse_shape(shape: object) -> tuple[Shape, Bounds]:
    if isinstance(shape, Line | Polygon):
        ink = _parse_ink(shape.ink)
        points = (
            [parse_point(each) for each in shape.points] if hasattr(shape.points, "__len__") else []
        )
        if len(points) < 2:
            raise InvalidShapeError(
                f"gave a {type(shape).__name__} without a list of two or more points"
            )
        xs, ys = zip(*points, strict=True)
        bounds = Bounds(min(xs), min(ys), max(xs), max(ys))
        if isinstance(shape, Line):
            return Line(ink, points, bool(shape.dotted)), bounds
        return Polygon(ink, points), bounds
    if isinstance(shape, Disc):
        x, y, radius = parse_number(shape.x), parse_number(shape.y), abs(parse_number(shape.radius))
        bounds = Bounds(x - radius, y - radius, x + radius, y + radius)
        return Disc(_parse_ink(shape.ink), x, y, radius), bounds
    if isinstance(shape, Box):
        left, right = sorted((parse_number(shape.left), parse_number(shape.right)))
        bottom, top = sorted((parse_number(shape.bottom), parse_number(shape.top)))
        bounds = Bounds(left, bottom, right, top)
        return Box(_parse_ink(shape.ink), *bounds, bool(shape.filled)), bounds
    raise InvalidShapeError(
        f"gave {quote_value(shape)}, which is not a Line, Disc, Box, Polygon or Label"
    )


def _clip_shape(shape: Shape, window: Bounds) -> list[Shape]:
    if isinstance(shape, Box):
        left, bottom = max(shape.left, window.left), max(shape.bottom, window.bottom)
        right, top = min(shape.right, window.right), min(shape.top, window.top)
        return [Box(shape.ink, left, bottom, right, top, shape.filled)]
    if isinstance(shape, Line):
        pieces = (
            _clip_outline(segment, window, is_closed=False) for segment in pairwise(shape.points)
        )
        return [shape._replace(points=piece) for piece in pieces if len(piece) > 1]
    if isinstance(shape, Disc):
        ink, x, y, radius = shape
        if radius < window.size / 8:
            return [shape]
        angles = (math.tau * side / _CIRCLE_SIDES for side in range(_CIRCLE_SIDES))
        shape = Polygon(ink, [(x + radius * math.cos(a), y + radius * math.sin(a)) for a in angles])
    points = _clip_outline(shape.points, window, is_closed=True)
    return [Polygon(shape.ink, points)] if len(points) > 1 else []


def _clip_outline(outline: Sequence[Point], window: Bounds, is_closed: bool) -> list[Point]:
    """Clip `outline` to each side of `window` in turn (Sutherland-Hodgman)."""
    points = [*outline]
    for side, limit in enumerate(window):
        axis, inward_sign = side % 2, 1 if side < 2 else -1
        clipped = []
        for index, end in enumerate(points):
            start = points[index - 1] if index or is_closed else end
            before, after = (start[axis] - limit) * inward_sign, (end[axis] - limit) * inward_sign
            if (before < 0) != (after < 0):
                fraction = before / (before - after)
                x, y = (a + fraction * (b - a) for a, b in zip(start, end, strict=True))
                clipped.append((x, y))
            if after >= 0:
                clipped.append(end)
        points = clipped
    return points


class DrawCallbacks:
    """The drawing hooks in `namespace`, the globals of a world file.

    Each hook receives those `optional` arguments that it names. The first error or timeout is kept
    in `error_message`; after it, no hook is called and every result is empty.
    """

    def __init__(self, namespace: Mapping[str, Any], file_name: str, **optional: object) -> None:
        self.error_message: str | None = None
        self._file_name, self._camera = file_name, namespace.get("CAMERA")
        self._min_scale = namespace.get("LEAST_SCALE", 0)
        self._functions = {
            name: _bind_optional_arguments(namespace[name], len(hook.parameters), optional)
            for name, hook in select_hooks(Caller.RENDERER).items()
            if callable(namespace.get(name))
        }

    @property
    def has_position_hook(self) -> bool:
        """Whether the file defines `place`."""
        return "place" in self._functions

    @property
    def has_marks_hook(self) -> bool:
        """Whether the file defines `marks`."""
        return "marks" in self._functions

    def draw_marks(self, states: Sequence[Any]) -> list[Figure]:
        """Return the result of `marks` for each of `states`."""
        empty = [Figure()] * len(states)
        return self._call("marks", lambda marks: [Figure(marks(each)) for each in states], empty)

    def get_min_scale(self) -> float:
        """Return `LEAST_SCALE`, in dots per world unit, or 0 if there is no minimum."""
        try:
            return max(parse_number(self._min_scale), 0.0)
        except InvalidShapeError as error:
            self.error_message = escape_unprintable(f"{self._file_name}: LEAST_SCALE {error}")
            return 0.0

    def draw(self, state: Any) -> Figure:
        """Return the result of `draw` for `state`."""
        return self._call("draw", lambda draw: Figure(draw(state)), Figure())

    def draw_scenery(self) -> Figure:
        """Return the result of `scenery`."""
        return self._call("scenery", lambda scenery: Figure(scenery()), Figure())

    def get_positions(self, states: Sequence[Any]) -> list[Point]:
        """Return the result of `place` for each of `states`."""
        origins = [(0.0, 0.0)] * len(states)
        return self._call(
            "place", lambda place: [parse_point(place(each)) for each in states], origins
        )

    def get_camera(self) -> Fixed | Following | None:
        """Return the result of `camera`, or else `CAMERA`, or else None."""
        if "camera" in self._functions or self._camera is None:
            return self._call("camera", lambda camera: _parse_camera(camera()), None)
        try:
            return _parse_camera(self._camera)
        except InvalidShapeError as error:
            self.error_message = escape_unprintable(f"{self._file_name}: CAMERA {error}")
            return None

    def _call[T](self, name: str, convert: Callable[[Callable[..., Any]], T], default: T) -> T:
        function = self._functions.get(name)
        if self.error_message or function is None:
            return default
        try:
            with Timeout(DRAW_TIMEOUT_SECONDS):
                return convert(function)
        except (Exception, SystemExit, UserCodeTimeout) as error:
            self.error_message = self._describe_error(name, function.func, error)
            return default

    def _describe_error(self, name: str, function: Callable[..., Any], error: BaseException) -> str:
        if isinstance(error, UserCodeTimeout):
            detail = f"took more than {DRAW_TIMEOUT_SECONDS:g} seconds; is there an endless loop?"
        elif isinstance(error, InvalidShapeError):
            detail = str(error)
        elif isinstance(error, AttributeError) and error.obj is Ink:
            detail = (
                f"asked for Ink.{error.name}; some inks are STAR, GROUND, OBSTACLE, PUSH and PULL"
            )
        else:
            detail = f"stopped at {describe_error(error)[:300]}"
        location = self._file_name
        if code := getattr(function, "__code__", None):
            lines = [
                line
                for frame, line in traceback.walk_tb(error.__traceback__)
                if frame.f_code.co_filename == code.co_filename
            ]
            location += f", line {lines[-1] if lines else code.co_firstlineno}"
        return escape_unprintable(f"{location}: {name} {detail}")


def _bind_optional_arguments(
    function: Callable[..., Any], positional_count: int, optional: Mapping[str, object]
) -> partial[Any]:
    parameters = [*inspect.signature(function).parameters][positional_count:]
    return partial(function, **{name: optional[name] for name in parameters if name in optional})


def _parse_camera(camera: object) -> Fixed | Following:
    parsed: Fixed | Following
    if isinstance(camera, Fixed):
        parsed = Fixed(*map(parse_number, camera))
        width, height = parsed.right - parsed.left, parsed.top - parsed.bottom
    elif isinstance(camera, Following):
        parsed = width, height = Following(*map(parse_number, camera))
    else:
        raise InvalidShapeError(f"gave {quote_value(camera)}, which is neither Fixed nor Following")
    if min(width, height) < 1e-9:
        raise InvalidShapeError("must have a width and a height above zero")
    return parsed
