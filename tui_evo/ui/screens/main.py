"""The main screen, and the loading screen that precedes it while a kernel compiles."""

from functools import partial

from textual.app import ComposeResult
from textual.events import Paste

from tui_evo.run import Run
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.ui import open_files
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.preferences import PACE
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.screens.dashboard import QUIT_BINDING, REPLAY_BINDINGS, SAVE_BINDING, Dashboard
from tui_evo.ui.screens.registry import SCREENS
from tui_evo.ui.session import Session
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.settings import Controls, SettingChosen
from tui_evo.ui.widgets.status import format_notice, format_resume_hint, format_start_hint
from tui_evo.ui.worker import RunStatus
from tui_evo.worlds.capabilities import SupportsCurriculum, supports
from tui_evo.worlds.world_file import FileWorld
lazy from tui_evo.ui.dialogs.lesson_picker import choose_lesson
lazy from tui_evo.ui.dialogs.world_picker import WorldPicker

_SCREEN_BINDINGS = [entry.binding for entry in SCREENS.values()]
_EXTRA_BINDINGS = [
    create_binding("y", "choose_lesson", "Lessons", "Choose a lesson of the course, ready to run"),
    *REPLAY_BINDINGS,
    create_binding(
        "k",
        "increase_difficulty",
        "Harder",
        "Carry the champion over to a harder form of this world",
    ),
    create_binding(
        "ctrl+r", "reload", "Reload", "Run the edited world file, and carry the champion over"
    ),
]


class MainScreen(Dashboard):
    """The dashboard of the session's run, with its controls and the keys to all other screens."""

    AUTO_FOCUS = "Stepper"
    BINDINGS = [
        create_binding("space", "start", "Start", "Start evolving", footer=True),
        create_binding("space", "pause", "Pause", "Pause evolution", footer=True),
        create_binding("n", "step", "Step", "Evolve one generation", footer=True),
        create_binding(
            "r", "reset", "Reset", "Begin a new run; this one stays among the runs", footer=True
        ),
        SAVE_BINDING,
        create_binding(
            "o", "open", "Open", "Open a champion, a body, a world file or an example", footer=True
        ),
        create_binding(
            "w", "choose_world", "World", "Choose another world; no run is lost", footer=True
        ),
        AnimatedScreen.HELP_BINDING,
        QUIT_BINDING,
        *_SCREEN_BINDINGS,
        *_EXTRA_BINDINGS,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(_SCREEN_BINDINGS, "New here? y lists the lessons.")
        self._session, self._worker = session, session.worker
        self._controls = Controls()
        self._run: Run = session.run
        self._resume_hint = ""

    def compose(self) -> ComposeResult:
        yield from (*self.compose_panels(self._controls), Footer(_EXTRA_BINDINGS))

    def on_mount(self) -> None:
        self.notify_import_notes(self._run.world.notes)
        if not self._run.champion:
            set_hint = partial(setattr, self, "_resume_hint")
            self.call_after_refresh(self.start_computation, format_resume_hint, set_hint, "hint")

    def get_status(self) -> RunStatus:
        return self._worker.get_status()

    def has_error(self, status: RunStatus) -> bool:
        return bool(status.error_message or self._session.autosave.failure)

    def build_notice(self, status: RunStatus) -> str:
        state, save_error, hint = status.state, self._session.autosave.failure, self._replays.remark
        if not state.generation and not status.running:
            hint = "\n".join(filter(None, (format_start_hint(state), self._resume_hint)))
        if status.error_message and not save_error and isinstance(state.world, FileWorld):
            return f"{status.error_message.rstrip('.')}. ^r reloads."
        if status.unresponsive_seconds and not save_error:
            seconds = status.unresponsive_seconds
            return f"The world is busy ({seconds:.0f} s). If it never ends, q saves and quits."
        return format_notice(status, save_error, hint)

    def update_frame(self, seconds: float) -> bool:
        session, status = self._session, self.get_status()
        if session.run is not self._run:
            self._run, self._resume_hint, self._last_chart_time = session.run, "", -1.0
            self.clear_run()
            self._navigation_bar.refresh(layout=True)
            self.refresh_bindings()
        values = session.settings | {PACE.name: self._worker.pace}
        self._controls.show(values, session.run.settings)
        compile_hint = "Compiling the kernel" if status.compiling else ""
        hint = compile_hint if status.running else "Press space to start"
        return self.show_status(status, seconds, session.autosave.get_name(self._run) or "", hint)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        world, is_running = self._session.run.world, self.get_status().running
        if action == "reload":
            return isinstance(world, FileWorld)
        if action == "open_screen":
            return SCREENS[str(parameters[0])].is_available(world)
        is_enabled = {
            "start": not is_running,
            "pause": is_running,
            "increase_difficulty": supports(world, SupportsCurriculum),
        }
        return is_enabled.get(action, True)

    def action_start(self) -> None:
        """Start or resume evolution."""
        self._worker.set_running(True)

    def action_pause(self) -> None:
        """Pause evolution."""
        self._worker.set_running(False)

    def action_toggle_full_screen(self) -> None:
        super().action_toggle_full_screen()
        if self._replays.shows_champion_only:
            self.set_focus(None)  # A hidden control must not receive key presses.
        else:
            self._controls.restore_focus()

    def action_step(self) -> None:
        """Advance the run by one generation."""
        self._worker.request_step()

    def action_reset(self) -> None:
        """Start a new run, applying the controls' pending values."""
        self._session.restart(**self._controls.pop_pending_values())

    def action_open(self) -> None:
        """Open a file that the user picks."""
        self.start_task(open_files.open_into_session(self._session, self, None))

    def action_choose_world(self) -> None:
        """Switch to a world that the user picks."""
        self.start_task(self._choose_world())

    async def _choose_world(self) -> None:
        picker = WorldPicker(self._session.open_runs, self._session.run)
        if world_class := await self.show_dialog(picker):
            self._session.switch_world(world_class)

    def action_choose_lesson(self) -> None:
        """Open a lesson that the user picks."""
        self.start_task(choose_lesson(self._session, self))

    def action_reload(self) -> None:
        """Reload the world file, and transfer the champion to it."""
        self.start_task(open_files.reload_world_file(self._session, self), "reload")

    def action_open_screen(self, name: str) -> None:
        """Open the screen that is registered as `name`."""
        self.app.push_screen(SCREENS[name].get_screen_class()(self._session))

    def action_increase_difficulty(self) -> None:
        """Transfer the champion to the next level of the world's curriculum."""
        world = self._session.run.world
        if supports(world, SupportsCurriculum) and (harder_world := world.create_harder_world()):
            self.start_task(self._session.transfer_champion(harder_world), "transfer")
        else:
            self.services.notify_error("This is as hard as it gets.")

    def on_paste(self, event: Paste) -> None:
        with self.report_user_errors():
            path = open_files.parse_pasted_path(event.text)
            self.start_task(open_files.open_into_session(self._session, self, path))

    def on_setting_chosen(self, event: SettingChosen) -> None:
        was_evolving_body = self._session.run.settings[EVOLVE_BODY.name]
        with self.report_user_errors():
            self._session.apply_setting(event.setting, event.value)
        if was_evolving_body and not self._session.run.settings[EVOLVE_BODY.name]:
            self.notify_info(
                f"{event.value} cannot evolve a body, so Evolve body (in u) is now off."
            )
        self.request_frame()


class LoadingScreen(AnimatedScreen[None]):
    """The first screen while the file or run `name` waits for the compiler.

    `is_start_requested` records whether to start evolution once it has loaded.
    """

    # Inline, because Textual ignores CSS_PATH on the app's default screen.
    DEFAULT_CSS = """
    LoadingScreen #loading { height: 1fr; padding-top: 9; text-align: center; }
    """
    BINDINGS = [
        create_binding("space", "start", "Start", "Start as soon as it is open", footer=True),
        AnimatedScreen.HELP_BINDING,
        QUIT_BINDING,
    ]
    GUIDE = [
        (
            "Compiling",
            "The simulation is compiled to machine code for this processor. That takes a few "
            "seconds the first time, and the result is kept.",
        )
    ]

    def __init__(self, name: str) -> None:
        super().__init__()
        self.is_start_requested = False
        self._message = f"Opening {name}\n\nCompiling the kernel, which is needed only once"
        self._label = PlainText(self._message, id="loading")

    def compose(self) -> ComposeResult:
        yield from (self._label, Footer())

    def action_start(self) -> None:
        """Request that evolution starts once loading has finished."""
        self.is_start_requested = True
        self._label.show(f"{self._message}; then it starts")
