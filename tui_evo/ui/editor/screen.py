"""The editor screen, which draws, tests and saves a body, and starts a run with it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from tui_evo.bodies.body import MAX_STIFFNESS, MIN_STIFFNESS, RANDOM_BODY_NAME, Body
from tui_evo.bodies.drawing import BLANK_BODY, DRAWING_NAME, Drawing
from tui_evo.bodies.rigidity import NO_DEFECTS, RigidityDefects
from tui_evo.errors import UserError
from tui_evo.files.writing import write_json
from tui_evo.settings import Number
from tui_evo.shapes import Ink
from tui_evo.strategies import STRATEGIES, STRATEGY
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.ui.bindings import create_arrow_bindings, create_binding
from tui_evo.ui.dialogs.body_picker import BodyPicker
from tui_evo.ui.dialogs.save_as import save_as
from tui_evo.ui.editor import guide
from tui_evo.ui.editor.canvas import Canvas, CanvasMouseEvent, Pen
from tui_evo.ui.editor.drafts import EditHistory, load_recent_drafts
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.session import Session
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.replay_view import ReplayView
from tui_evo.worlds.base import World
from tui_evo.worlds.capabilities import HasBody, ShakeResult
from tui_evo.worlds.replay import Replay

_STIFFNESS_STEPS = 50, 100, 200, 400, 800, 1200, 1600, 2000, 3000, 4000
_STIFFNESS = Number("stiffness", 200, "", MIN_STIFFNESS, MAX_STIFFNESS, _STIFFNESS_STEPS)
_MAX_LISTED_DRAFTS = 200


class EditorScreen(AnimatedScreen[None]):
    """Edits the newest draft, or the run's body. The session keeps its undo history."""

    BINDINGS = [
        create_binding(
            "enter",
            "evolve_network",
            "Evolve",
            "Evolve a brain for this body as drawn",
            footer=True,
        ),
        create_binding(
            "i", "evolve_body", "Improve", "Evolve this body along with its brain", footer=True
        ),
        create_binding(
            "d", "toggle_test", "Test", "Drop and shake the body, and mark weak spots", footer=True
        ),
        create_binding("n", "new_draft", "New", "Begin on an empty sheet", footer=True),
        create_binding(
            "o", "open", "Open", "Open an earlier drawing, a built-in body or a file", footer=True
        ),
        create_binding("s", "save", "Save", "Save the body as a JSON file", footer=True),
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
        *guide.TOOL_BINDINGS,
        *create_arrow_bindings("Move the cursor"),
        *guide.STRIDE_BINDINGS,
    ]
    GUIDE = guide.GUIDE

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        if EditorScreen not in session.screen_states:
            drafts = load_recent_drafts(1)
            body = drafts[0].body if drafts else self._get_run_body()
            session.screen_states[EditorScreen] = EditHistory.from_body(body)
        self._history: EditHistory = session.screen_states[EditorScreen]
        self._notices: dict[Body, str] = {}  # shown instead of the default hint
        self._import_evolved_body()
        self._defects: dict[Body, RigidityDefects] = {}
        self._test_replays: list[tuple[str, Replay]] = []  # (title, replay); index 0 is playing
        self._replay_time = 0.0
        self._canvas, self._replay_view = Canvas(), ReplayView()
        self._pen = Pen(self._history, self._canvas)
        self._headline = PlainText(" ", classes="headline")
        self._notice = PlainText(" ", id="notice")

    def compose(self) -> ComposeResult:
        key_labels = [("←↑↓→", "move the cursor"), ("shift", "with ←↑↓→, stride")]
        key_labels += [
            (self.app.get_key_display(binding), binding.description)
            for binding in guide.TOOL_BINDINGS
        ]
        lines = (Content.assemble((f"{name:>5} ", "$accent"), text) for name, text in key_labels)
        tools = self._tools = PlainText(Content("\n").join(lines), id="tools", classes="box")
        yield from (
            self._headline,
            Horizontal(self._canvas, self._replay_view, tools),
            self._notice,
        )
        yield Footer()

    def on_mount(self) -> None:
        self._update_widgets()

    def update_frame(self, seconds: float) -> bool:
        if not self._replay_view.display:
            return False
        self._replay_time += seconds
        if self._replay_time >= self._test_replays[0][1].seconds:
            self._test_replays.reverse()
            self._replay_time = 0.0
        title, replay = self._test_replays[0]
        spans = [(title, Ink.TITLE), (" · d goes back", Ink.MUTED)]
        self._replay_view.show(replay, self._replay_time, spans)
        return True

    @property
    def _drawing(self) -> Drawing:
        return self._history.current.drawing

    def _get_run_body(self) -> Body:
        """Return the champion's body, or the run's initial body if there is no champion."""
        run = self._session.run
        return cast(HasBody, (run.champion or run).world).body

    def _import_evolved_body(self) -> None:
        """Start a draft from an evolved body, once per body, so that reopening keeps the edits."""
        body, screen_states = self._get_run_body(), self._session.screen_states
        if self._session.run.settings[EVOLVE_BODY.name] and screen_states.get(Body) != body:
            screen_states[Body] = body
            with suppress(UserError):  # A write error recurs, and is reported, on the next edit.
                self._history.start_draft(body)
                self._notices = {body: guide.CHAMPION_BODY_NOTICE}

    def _update_widgets(self, *, show_test: bool = False) -> None:
        body = self._drawing.body
        self._replay_view.display, self._tools.display = show_test, not show_test
        self._canvas.show(self._drawing, self._pen.cursor, self._defects.get(body, NO_DEFECTS))
        self._tools.border_title = f"Tools · {guide.describe_active_tool(self._pen)}"
        self._headline.show(guide.format_headline(self._drawing))
        self._notice.show(self._notices.get(body) or guide.format_hint(body))

    def _apply_edit(self, edit: Callable[[], None]) -> None:
        """Call `edit`, report any `UserError`, and redraw."""
        with self.report_user_errors():
            edit()
        self._update_widgets()

    def on_canvas_mouse_event(self, event: CanvasMouseEvent) -> None:
        self._apply_edit(lambda: self._pen.handle_mouse(event))

    def action_move(self, dx: int, dy: int) -> None:
        """Move the cursor `dx` grid steps right and `dy` down."""
        self._apply_edit(lambda: self._pen.move_cursor(dx, dy))

    def action_use_pen(self, method_name: str) -> None:
        """Call the `Pen` method `method_name`, which takes no arguments."""
        self._apply_edit(getattr(self._pen, method_name))

    def action_step_stiffness(self, direction: int) -> None:
        """Set the next higher (`direction` 1) or lower (-1) stiffness."""
        stiffness = float(_STIFFNESS.step_value(round(self._drawing.body.stiffness), direction))
        self._apply_edit(lambda: self._history.apply_edit(self._drawing.set_stiffness(stiffness)))

    def action_toggle_solid(self) -> None:
        """Toggle whether the body's triangles resist inversion."""
        self._apply_edit(lambda: self._history.apply_edit(self._drawing.toggle_solid()))

    def _start_draft(self, body: Body | None) -> None:
        if body:
            self._apply_edit(lambda: self._pen.start_draft(body))

    def action_new_draft(self) -> None:
        """Start an empty draft."""
        self._start_draft(BLANK_BODY)

    def action_copy_run_body(self) -> None:
        """Start a draft from the run's body."""
        self._start_draft(self._get_run_body())

    def action_open(self) -> None:
        """Start a draft from a body that the user picks."""
        picker = BodyPicker(self._session.run.world, load_recent_drafts(_MAX_LISTED_DRAFTS))
        self.app.push_screen(picker, self._start_draft)

    def _compute_with_body[T](
        self, compute: Callable[[World], T], on_result: Callable[[T], None]
    ) -> None:
        """Call `compute` in a thread on a world with the drawn body, then `on_result`.

        The drawing receives any automatic stiffness. The result is discarded if the body was edited
        in the meantime.
        """
        drawing, world = self._drawing, self._session.run.world
        needs_generic_name = (
            self._history.undo_stack
            or drawing.has_automatic_stiffness
            or drawing.body.name == RANDOM_BODY_NAME
        )
        name = DRAWING_NAME if needs_generic_name else drawing.body.name

        def build_and_compute() -> tuple[Body, T]:
            body = _build_body(world, drawing)
            return body, compute(world.replace_settings(body=replace(body, name=name)))

        def apply_result(outcome: tuple[Body, T]) -> None:
            body, result = outcome
            if self._drawing.body == drawing.body:
                built_drawing = self._drawing._replace(body=body)
                self._apply_edit(lambda: self._history.apply_edit(built_drawing, undoable=False))
                on_result(result)

        self.start_computation(build_and_compute, apply_result, "test")

    def action_toggle_test(self) -> None:
        """Run and show the drop and shake tests, or hide them if they are visible."""

        def run_tests(world: World) -> tuple[Replay, ShakeResult]:
            body_world = cast(HasBody, world)
            return body_world.run_drop_test(), body_world.run_shake_test()

        def show_results(result: tuple[Replay, ShakeResult]) -> None:
            (drop_replay, shake_result), body = result, self._drawing.body
            self._defects = {body: shake_result.weak_spots}
            self._notices = {body: guide.describe_shake_result(body, shake_result)}
            self._test_replays = [("Drop test", drop_replay), ("Shake test", shake_result.replay)]
            self._replay_time = 0.0
            self._update_widgets(show_test=True)

        if self._replay_view.display:
            self._update_widgets()
        else:
            self._compute_with_body(run_tests, show_results)

    def action_evolve_network(self) -> None:
        """Start a run that evolves a network for the fixed body."""
        self._start_run({EVOLVE_BODY.name: False})

    def action_evolve_body(self) -> None:
        """Start a run that evolves the body too, with the default strategy if necessary."""
        changes: dict[str, Any] = {EVOLVE_BODY.name: True}
        if not STRATEGIES[self._session.settings[STRATEGY.name]].supports_body_evolution:
            changes[STRATEGY.name] = STRATEGY.default
        self._start_run(changes)

    def _start_run(self, changes: dict[str, Any]) -> None:
        """Start a run with the drawn body and the setting `changes`, and close the editor."""

        def restart_session(world: World) -> None:
            self._session.restart(world, **changes)
            self._session.worker.set_running(True)
            self.close(None)

        self._compute_with_body(lambda world: world, restart_session)

    def action_save(self) -> None:
        """Validate the body, and save it to a JSON file that the user picks."""
        drawing, world = self._drawing, self._session.run.world

        def write_body(path: Path) -> None:
            body = _build_body(world, drawing)
            world.replace_settings(body=body)  # raises if the simulation is unstable
            write_json(path, replace(body, name=path.stem).to_json())

        drawing.body.validate()
        self.start_task(save_as(self, "Save the body", "body.json", write_body))


def _build_body(world: World, drawing: Drawing) -> Body:
    """Return the drawn body with any automatic stiffness set; raise SettingError if invalid."""
    body = drawing.body
    body.validate()
    if drawing.has_automatic_stiffness:
        return replace(body, stiffness=cast(HasBody, world).find_stiffness(body))
    return body
