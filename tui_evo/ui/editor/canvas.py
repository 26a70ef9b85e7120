"""The editor's canvas widget, and the pen that turns keys and clicks on it into edits."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from textual import events
from textual.message import Message

from tui_evo.bodies.body import Body, Point
from tui_evo.bodies.drawing import Drawing
from tui_evo.bodies.rigidity import NO_DEFECTS, RigidityDefects
from tui_evo.render.cells import (
    DOT_COLUMNS,
    DOT_ROWS,
    CellGrid,
    draw_axis_labels,
    draw_border_labels,
    write_centered,
)
from tui_evo.render.rasterizer import Camera, rasterize_shapes
from tui_evo.shapes import Disc, Ink, Line, Shape
from tui_evo.ui.editor.drafts import EditHistory
from tui_evo.ui.widgets.base import Panel

_MIN_GRID_STEP = 0.25
_MIN_VIEW_SIZE = 4.0, 2.25  # (width, height), in world units
_MAX_LABELED_MASSES = 40
_LEFT_BUTTON, _RIGHT_BUTTON = 1, 3


def _compute_spring_points(start: Point, end: Point, scale: float) -> list[Point]:
    """Return the polyline of a spring with up to three coils, at `scale` dots per world unit.

    The coils are off center, because diagonal links cross at their midpoints.
    """
    origin, direction = complex(*start), complex(*end) - complex(*start)
    dot_length = abs(direction) * scale
    bend_count = 2 * min(int(dot_length // 14), 3)
    if not bend_count:
        return [start, end]
    # Offsets in dots from the coils' center: real along the spring, imaginary across it.
    coils = [
        complex(3 * bend - 1.5 * (bend_count - 1), 2 * (-1) ** bend) for bend in range(bend_count)
    ]
    points = [
        origin + direction * (0.35 + offset / dot_length)
        for offset in (-1.5 * bend_count, *coils, 1.5 * bend_count)
    ]
    return [start, *((point.real, point.imag) for point in points), end]


class MouseGesture(Enum):
    """A mouse action on the canvas."""

    PRESS = auto()
    DRAG = auto()
    RELEASE = auto()
    ERASE = auto()  # a press of the right button


@dataclass
class CanvasMouseEvent(Message):
    """Posted for a mouse `gesture` at `point`, in world coordinates."""

    point: Point
    gesture: MouseGesture


class Canvas(Panel):
    """Draws a grid, a drawing and a cursor, and posts `CanvasMouseEvent` messages."""

    def __init__(self) -> None:
        super().__init__()
        self._drawing, self._cursor = Drawing(Body()), (0.0, 0.0)
        self._defects = NO_DEFECTS
        self._camera = Camera(0, 0, 16, 0, 0)

    @property
    def grid_step(self) -> float:
        """The distance between cursor positions in world units; at least one cell's height."""
        return max(_MIN_GRID_STEP, DOT_ROWS / self._camera.scale)

    def snap_to_grid(self, point: Point) -> Point:
        """Return the cursor position nearest to `point`."""
        (x, y), step = point, self.grid_step
        return round(x / step) * step, round(y / step) * step

    def show(self, drawing: Drawing, cursor: Point, defects: RigidityDefects = NO_DEFECTS) -> None:
        """Display `drawing` with `defects` marked and the cursor at `cursor`."""
        self._drawing, self._cursor, self._defects = drawing, cursor, defects
        self.redraw()

    def draw(self, cells: CellGrid) -> None:
        self._camera = self._fit_camera(
            (cells.width - 2) * DOT_COLUMNS, (cells.height - 2) * DOT_ROWS
        )
        camera, tick_spacing = self._camera, 4 * self.grid_step
        dots = np.array(rasterize_shapes(self._build_shapes(), camera))
        column, row = camera.project_point(0, 0)
        stride = round(tick_spacing * camera.scale) // 2
        grid_dots = dots[row % stride :: stride, column % stride :: stride]
        grid_dots[grid_dots == Ink.PAPER] = Ink.FAINT
        cells.draw_dots(1, 1, dots)

        mass_count = len(self._drawing.body.masses)
        if mass_count <= _MAX_LABELED_MASSES:
            self._draw_mass_labels(cells)
        self._draw_cursor(cells)
        ticks = np.arange(camera.left // tick_spacing, camera.right / tick_spacing) * tick_spacing
        tick_labels = [(self._project_to_cell((x, 0))[0], f"{x:zg}") for x in ticks]
        draw_axis_labels(cells, tick_labels, cells.width - 1)
        if not mass_count:
            write_centered(cells, 2, " Space or a click puts down the first mass ", Ink.ACCENT)

    def _build_shapes(self) -> list[Shape]:
        """Return the ground, the links, the masses and the defect markers, back to front."""
        (body, anchor_mass), camera = self._drawing, self._camera
        masses = body.masses
        ground = min((y for _, y in masses), default=0.0) - 3 / camera.scale
        shapes: list[Shape] = [Line(Ink.GROUND, [(camera.left, ground), (camera.right, ground)])]
        shapes += [Line(Ink.BONE, [masses[a], masses[b]]) for a, b in body.bones]
        shapes += [
            Line(Ink.SLACK, _compute_spring_points(masses[a], masses[b], camera.scale))
            for a, b in body.springs
        ]
        if anchor_mass is not None:
            shapes.append(Line(Ink.ACCENT, [masses[anchor_mass], self._cursor]))
        for mass, (x, y) in enumerate(masses):
            ink = Ink.STAR if mass == anchor_mass else Ink.MASS
            shapes.append(Disc(ink, x, y, 2 / camera.scale))
        for a, b, c in self._defects.inverted_triangles:
            shapes.append(Line(Ink.STAR, [masses[corner] for corner in (a, b, c, a)]))
        for mass in self._defects.unconstrained_masses:
            shapes.append(Disc(Ink.STAR, *masses[mass], 3 / camera.scale))
        return shapes

    def _draw_mass_labels(self, cells: CellGrid) -> None:
        """Write each mass's index, unless it would touch another and read as one number."""
        occupied_cells = set[tuple[int, int]]()
        for mass, point in enumerate(self._drawing.body.masses):
            column, row = self._project_to_cell(point)
            label_cells = {(column + offset, row) for offset in range(len(str(mass)) + 1)}
            if not label_cells & occupied_cells:
                cells.write(column + 2, row - 1, str(mass), Ink.MUTED)
                occupied_cells |= label_cells

    def _draw_cursor(self, cells: CellGrid) -> None:
        """Draw the cursor, and the top border with its coordinates."""
        column, row = self._project_to_cell(self._cursor)
        mass = self._drawing.find_nearest_mass(self._cursor, self.grid_step / 2)
        cells.write(column - 1, row, "[+]" if mass is None else "[●]", Ink.ACCENT)
        position = ", ".join(f"{round(coordinate, 2):zg}" for coordinate in self._cursor)
        label = position if mass is None else f"mass {mass} at {position}"
        draw_border_labels(cells, 0, [("Drawing", Ink.TITLE)], [(label, Ink.TEXT)])

    def _fit_camera(self, width: int, height: int) -> Camera:
        """Return a camera of `width` × `height` dots that shows every mass and the cursor.

        The current camera is kept for as long as it fits, so that the view does not jump.
        """
        points, current = np.array([*self._drawing.body.masses, self._cursor]), self._camera
        low, high = points.min(axis=0), points.max(axis=0)
        max_scales = np.array([width, height]) / np.maximum((high - low) * 1.3, _MIN_VIEW_SIZE)
        scale = 2.0 ** math.floor(math.log2(max_scales.min()))
        dots = np.array([current.project_point(*low), current.project_point(*high)])
        is_visible = (dots >= DOT_ROWS).all() and (dots < (width - DOT_ROWS, height - 3)).all()
        if is_visible and (width, height) == current[3:] and scale <= 2 * current.scale:
            return current
        corner = ((low + high) / 2 * scale - (width / 2, height / 2)) // DOT_ROWS * DOT_ROWS - 1
        return Camera(corner[0] / scale, corner[1] / scale, scale, width, height)

    def _project_to_cell(self, point: Point) -> tuple[int, int]:
        column, row = self._camera.project_point(*point)
        return 1 + column // DOT_COLUMNS, 1 + row // DOT_ROWS

    def _post_gesture(self, event: events.MouseEvent, gesture: MouseGesture) -> None:
        camera = self._camera
        x = camera.left + ((event.x - 1) * DOT_COLUMNS + 1) / camera.scale
        y = camera.bottom + (camera.height - event.y * DOT_ROWS + 1) / camera.scale
        self.post_message(CanvasMouseEvent((x, y), gesture))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._post_gesture(
            event, MouseGesture.ERASE if event.button == _RIGHT_BUTTON else MouseGesture.PRESS
        )

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button == _LEFT_BUTTON:
            self._post_gesture(event, MouseGesture.DRAG)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        if event.button != _RIGHT_BUTTON:
            self._post_gesture(event, MouseGesture.RELEASE)


class Pen:
    """Tracks the cursor and the active tool, and applies their edits to `history`."""

    def __init__(self, history: EditHistory, canvas: Canvas) -> None:
        self._history, self._canvas = history, canvas
        self.cursor = _get_first_mass_position(self.drawing.body)
        self.draws_bones = self._has_dragged = False
        self.grabbed_mass: int | None = None  # index of the mass that follows the cursor

    @property
    def drawing(self) -> Drawing:
        """The current drawing."""
        return self._history.current.drawing

    def move_cursor(self, dx: int, dy: int) -> None:
        """Move the cursor `dx` grid steps right and `dy` down."""
        (x, y), grid_step = self.cursor, self._canvas.grid_step
        self._set_cursor((x + dx * grid_step, y - dy * grid_step))

    def move_to_next_mass(self) -> None:
        """Move the cursor to the next mass by index, or to mass 0 if it is on none."""
        if masses := self.drawing.body.masses:
            mass, self.grabbed_mass = self._find_mass_at_cursor(), None
            self._set_cursor(masses[0 if mass is None else (mass + 1) % len(masses)])

    def handle_mouse(self, event: CanvasMouseEvent) -> None:
        """Draw on a click, move a mass on a drag, and erase on a right click."""
        if event.gesture is MouseGesture.RELEASE:
            self.grabbed_mass = None
            if not self._has_dragged:
                self.draw()
        elif event.gesture is MouseGesture.DRAG:
            if self._canvas.snap_to_grid(event.point) != self._canvas.snap_to_grid(self.cursor):
                self._set_cursor(event.point)
        else:
            self.grabbed_mass = None
            self._set_cursor(event.point)
            if event.gesture is MouseGesture.ERASE:
                self.erase()
            else:
                self.toggle_grab()

    def draw(self) -> None:
        """Add or link a mass at the cursor. If a mass is grabbed, only release it."""
        drawn = self.drawing.draw_to(self.cursor, self._canvas.grid_step / 2, self.draws_bones)
        self._apply_edit(drawn if self.grabbed_mass is None else self.drawing)

    def toggle_grab(self) -> None:
        """Grab the mass at the cursor, or release the grabbed one."""
        self.grabbed_mass = self._find_mass_at_cursor() if self.grabbed_mass is None else None
        self._has_dragged = False

    def erase(self) -> None:
        """Erase the pen's link to the mass at the cursor or, without such a link, the mass."""
        if (mass := self._find_mass_at_cursor()) is not None:
            self._apply_edit(self.drawing.erase_at(mass))

    def toggle_link_type(self) -> None:
        """Switch between drawing springs and bones."""
        self.draws_bones = not self.draws_bones

    def mirror_drawing(self) -> None:
        """Add the drawing's reflection about the vertical line through the cursor."""
        self._apply_edit(self.drawing.add_reflection(self.cursor[0]))

    # These three can invalidate the index in `grabbed_mass`, so they clear it.

    def undo(self) -> None:
        """Undo the last edit."""
        self.grabbed_mass = None
        self._history.undo()

    def redo(self) -> None:
        """Redo the last undone edit."""
        self.grabbed_mass = None
        self._history.redo()

    def start_draft(self, body: Body) -> None:
        """Start a new draft from `body`, with the cursor on its first mass."""
        self.grabbed_mass, self.cursor = None, _get_first_mass_position(body)
        self._history.start_draft(body)

    def _apply_edit(self, drawing: Drawing) -> None:
        self.grabbed_mass = None
        self._history.apply_edit(drawing)

    def _set_cursor(self, point: Point) -> None:
        """Move the cursor and any grabbed mass to `point`, snapped to a mass or the grid."""
        mass = self.drawing.find_nearest_mass(point, self._canvas.grid_step * 0.6)
        self.cursor = self._canvas.snap_to_grid(point)
        if self.grabbed_mass is not None:
            is_first_move, self._has_dragged = not self._has_dragged, True
            self._history.apply_edit(
                self.drawing.move_mass(self.grabbed_mass, self.cursor), undoable=is_first_move
            )
        elif mass is not None:
            self.cursor = self.drawing.body.masses[mass]

    def _find_mass_at_cursor(self) -> int | None:
        return self.drawing.find_nearest_mass(self.cursor, self._canvas.grid_step / 2)


def _get_first_mass_position(body: Body) -> Point:
    return body.masses[0] if body.masses else (0.0, 0.0)
