"""Draws a recorded walker episode as shapes."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray
from tui_evo.bodies.body import Body
from tui_evo.shapes import Disc, Framing, Ink, Label, Line, Mesh, Scene, Shape, Tick
from tui_evo.worlds.replay import NO_SCORE, Replay
from tui_evo.worlds.walker.config import (
    CONTACT_DISTANCE,
    STEPS_PER_SECOND,
    SimulationConfig,
    get_mass_states,
    has_diverged,
)
from tui_evo.worlds.walker.objectives import Scorer
from tui_evo.worlds.walker.observations import CONTACT
from tui_evo.worlds.walker.topology import (
    ACTION_TENSION,
    COUPLING,
    GROUND,
    LINK_ROWS,
    LINK_STRIDE,
    TENSION,
    X,
    Y,
)

_SLACK_FORCE = 6  # a smaller force is drawn as slack
_MAX_HIGHLIGHTED_SPRINGS = 8  # on average per frame; more would be visual noise
_MAX_COORDINATE = 1e6
_GROUND_POINT_COUNT = 160
_MAX_LABELED_MASSES = 40  # a larger body labels only the selected masses
_CAMERA_STEPS = 31  # width of the camera's moving average
_MIN_MESH_LINKS = 100  # below this, drawing lines is faster than compiling mesh kernels
_INKS = tuple(Ink)  # indexed by value


def create_initial_trajectory(config: SimulationConfig) -> FloatArray:
    """Return a trajectory of shape (1, rows) that holds the initial state, without compiling."""
    trajectory = np.zeros((1, config.topology.layout.end), np.float32)
    get_mass_states(trajectory, config)[0] = config.initial_state
    trajectory[0, config.topology.get_sensor_rows(CONTACT)] = (
        config.initial_state[:, Y] - config.initial_state[:, GROUND] <= CONTACT_DISTANCE
    )
    return trajectory


class WalkerReplay(Replay):
    """A replay of one walker episode, with a camera that follows the body."""

    annotation_help = (
        "Masses are numbered: strain 0-1 and spring 0-1 lie between masses 0 and 1, and contact 2 "
        "is mass 2. The chosen one lights up. Below, a mark shows when each mass is on the ground."
    )

    def __init__(
        self, body: Body, config: SimulationConfig, trajectory: FloatArray, scorer: Scorer
    ) -> None:
        """Prepare `trajectory`, of shape (steps + 1, rows), which was simulated with `config`."""
        trajectory = trajectory[:: config.rate // STEPS_PER_SECOND]
        diverged = has_diverged(trajectory)
        if diverged.any():  # stop at the first diverged frame
            trajectory = trajectory[: max(int(diverged.argmax()), 2)].clip(
                -_MAX_COORDINATE, _MAX_COORDINATE
            )
            trajectory = np.nan_to_num(trajectory)
            self.description = "The body blows up, so it has no score."
        layout, frame_count = config.topology.layout, len(trajectory)
        self.seconds = (frame_count - 1) / STEPS_PER_SECOND
        self._body, self._config = body, config
        self._links = np.array([*body.bones, *body.springs], np.int64)
        self._scores = scorer(trajectory)
        self.result = math.nan if diverged.any() else float(self._scores[-1])
        # Copy, because a view would keep the whole trajectory alive, and a mosaic has 64 replays.
        self._points = get_mass_states(trajectory, config)[:, :, : Y + 1].copy()
        self._contacts = trajectory[:, config.topology.get_sensor_rows(CONTACT)].copy()
        links = trajectory[:, layout.links : layout.actions].reshape(frame_count, -1, LINK_ROWS)
        parameters = config.parameters[0]
        parameter_layout = config.topology.parameter_layout
        tensions = links[:, :, TENSION].copy()
        action_tensions = parameters[parameter_layout.links + ACTION_TENSION :: LINK_STRIDE][
            : len(body.springs)
        ]
        tensions[:, : len(action_tensions)] += (
            trajectory[:, layout.actions : layout.observations] * action_tensions
        )
        self._forces = tensions * (parameters[COUPLING] * config.rate**2)
        self._slack_force: float = _SLACK_FORCE
        if len(body.springs) > _MAX_HIGHLIGHTED_SPRINGS:
            magnitudes = np.nan_to_num(abs(self._forces[:, : len(body.springs)]))
            threshold = np.quantile(magnitudes, 1 - _MAX_HIGHLIGHTED_SPRINGS / len(body.springs))
            self._slack_force = max(float(threshold), _SLACK_FORCE)

        drawn = np.array(body.masses)
        self._width, self._height = np.ptp(drawn, axis=0)
        self._size = math.hypot(self._width, self._height)
        lengths = [math.dist(drawn[a], drawn[b]) for a, b in body.links]
        self._radius = min(
            0.07 * sorted(lengths)[len(lengths) // 2], 0.11 * self._size / math.sqrt(len(drawn))
        )
        self._centers = self._points.mean(axis=1)
        center_xs = self._centers[:, X]
        self._origin = float(center_xs[0])
        self._camera_x = _compute_moving_average(center_xs)
        tops = self._points[:, :, Y].max(axis=1)
        self._camera_top = np.maximum(_compute_moving_average(tops), tops)
        ground_heights = self._config.compute_ground_height(
            self._camera_x[:, None] + self._size * np.linspace(-0.8, 0.8, 9)
        )
        bottoms = self._points[:, :, Y].min(axis=1)
        self._camera_floor = np.minimum(
            _compute_moving_average(ground_heights.min(axis=1)), bottoms
        )
        # Use one scale throughout: it always fits the body, and the ground under most jumps.
        max_body_height = min(float((tops - bottoms).max()), 1.5 * self._size)
        typical_height = min(float(np.quantile(tops - self._camera_floor, 0.8)), 1.5 * self._size)
        required_height = max(max_body_height, typical_height, 1.2 * self._height, 0.2 * self._size)
        self._view_height = 1.1 * required_height + 2.5 * self._radius

    def get_framing(self, time: float) -> Framing:
        frame, height = self._get_frame_index(time), self._view_height
        floor = self._camera_floor[frame] - self._radius - 0.07 * height
        top = self._camera_top[frame] + 1.5 * self._radius
        return Framing(self._camera_x[frame], floor, top, 1.4 * self._size, height, headroom=1.15)

    def get_position(self, time: float) -> tuple[float, float]:
        x, y = self._centers[self._get_frame_index(time)].tolist()
        return x, y

    def get_running_score(self, time: float) -> float:
        if math.isnan(self.result):
            return math.nan
        # A formula may start at 0 / 0.
        return float(np.nan_to_num(self._scores[self._get_frame_index(time)]))

    def draw_annotations(self, time: float, selected_name: str) -> Scene:
        points = self._points[self._get_frame_index(time)]
        selected = self._config.topology.observations.find_masses(selected_name)
        ends = points[selected].tolist()
        shapes: list[Shape] = [Disc(Ink.STAR, x, y, self._radius) for x, y in ends]
        if len(ends) > 1:
            shapes.append(Line(Ink.STAR, ends))
        outward = points - points.mean(axis=0)
        outward /= np.maximum(np.hypot(*outward.T), self._radius)[:, None]
        label_positions = (points + 2.5 * self._radius * outward).tolist()
        others = range(len(points)) if len(points) <= _MAX_LABELED_MASSES else ()
        labels = []
        for mass in dict.fromkeys([*selected, *others]):
            x, y = label_positions[mass]
            labels.append(Label(Ink.STAR if mass in selected else Ink.TEXT, x, y, str(mass)))
        return Scene(shapes, labels=labels)

    def format_progress(self, time: float) -> str:
        if not self.seconds:
            return ""
        if math.isnan(self.result):
            return NO_SCORE
        return f"{self.get_running_score(time):z.2f} of {self.result:z.2f}"

    def _get_frame_index(self, time: float) -> int:
        return min(round(time * STEPS_PER_SECOND), len(self._points) - 1)

    def draw_scenery(self, time: float, left: float, right: float) -> Scene:
        spacing = next(
            (candidate for candidate in (1, 2, 5, 10, 20) if candidate > self._size / 2), 50
        )
        first, last = ((edge - self._origin) / spacing for edge in (left, right))
        ticks = [
            Tick(self._origin + count * spacing, str(count * spacing))
            for count in range(math.ceil(first), math.floor(last) + 1)
        ]
        xs = [left, right]
        if len(self._config.topology.waves):
            # Sample on a fixed grid, so that the outline does not flicker.
            step = 2.0 ** math.floor(math.log2((right - left) / _GROUND_POINT_COUNT))
            xs = (np.arange(left // step, right // step + 2) * step).tolist()
        # Masses are points, drawn as discs that rest on this line.
        ys = (
            self._config.compute_ground_height(np.array(xs + [x for x, _ in ticks])) - self._radius
        ).tolist()
        shapes: list[Shape] = [Line(Ink.GROUND, list(zip(xs, ys, strict=False)))]
        for (x, _), y in zip(ticks, ys[len(xs) :], strict=True):
            shapes.append(Line(Ink.GROUND, [(x, y), (x, y - right + left)]))
        return Scene(shapes, ticks)

    def draw_individual(self, time: float) -> list[Shape]:
        mesh = self._create_mesh(time)
        points = mesh.points.tolist()
        discs = [
            Disc(_INKS[ink], x, y, self._radius)
            for (x, y), ink in zip(points, mesh.point_inks.tolist(), strict=True)
        ]
        return [
            *_draw_links(points, mesh.links, mesh.link_inks),
            *discs,
            *self._draw_contact_marks(mesh),
        ]

    def draw_mesh_scene(self, time: float, left: float, right: float) -> Scene:
        if len(self._links) < _MIN_MESH_LINKS:
            return self.draw_scene(time, left, right)
        scenery, mesh = self.draw_scenery(time, left, right), self._create_mesh(time)
        dotted = mesh.link_inks == Ink.PUSH.value
        pushes = _draw_links(mesh.points.tolist(), mesh.links[dotted], mesh.link_inks[dotted])
        solid = mesh._replace(links=mesh.links[~dotted], link_inks=mesh.link_inks[~dotted])
        return Scene(
            [*scenery.shapes, *pushes, *self._draw_contact_marks(mesh)], scenery.ticks, mesh=solid
        )

    def _create_mesh(self, time: float) -> Mesh:
        frame = self._get_frame_index(time)
        point_inks, link_inks = self._point_inks[frame], self._link_inks[frame]
        return Mesh(self._points[frame], point_inks, self._radius, self._links, link_inks)

    @cached_property
    def _link_inks(self) -> NDArray[np.uint8]:
        """The ink of each link, of shape (frames, links), bones first."""
        forces = self._forces[:, : len(self._body.springs)].astype(float)
        bone_count = len(self._body.bones)
        inks = np.full((len(forces), len(self._links)), Ink.SLACK.value, np.uint8)
        inks[:, :bone_count] = Ink.BONE.value
        inks[:, bone_count:][forces > self._slack_force] = Ink.PULL.value
        inks[:, bone_count:][forces < -self._slack_force] = Ink.PUSH.value
        return inks

    @cached_property
    def _point_inks(self) -> NDArray[np.uint8]:
        """The ink of each mass, of shape (frames, masses).

        A displayed frame spans four steps, so a contact in any of the last four counts.
        """
        touching = self._contacts != 0
        for steps in (1, 2):
            touching[steps:] |= touching[:-steps]
        return np.where(touching, Ink.CONTACT.value, Ink.MASS.value).astype(np.uint8)

    def _draw_contact_marks(self, mesh: Mesh) -> list[Line]:
        y_offset, half_width = 0.6 * self._radius, 2 * self._radius
        return [
            Line(Ink.CONTACT, [(x - half_width, y - y_offset), (x + half_width, y - y_offset)])
            for (x, y), ink in zip(mesh.points.tolist(), mesh.point_inks.tolist(), strict=True)
            if ink == Ink.CONTACT
        ]


def _draw_links(
    points: list[tuple[float, float]], links: NDArray[np.int64], inks: NDArray[np.uint8]
) -> list[Line]:
    push = Ink.PUSH.value
    return [
        Line(_INKS[ink], [points[a], points[b]], ink == push)
        for (a, b), ink in zip(links.tolist(), inks.tolist(), strict=True)
    ]


def _compute_moving_average(values: FloatArray) -> FloatArray:
    padded = np.pad(values, _CAMERA_STEPS // 2, mode="reflect", reflect_type="odd")
    return np.convolve(padded, np.full(_CAMERA_STEPS, 1 / _CAMERA_STEPS), "valid")
