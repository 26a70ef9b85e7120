"""The dialog that selects a lesson, and the screen that runs a lesson's experiment."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import OptionList

from tui_evo.classroom.lessons import LESSONS, ROCKET_FILE_NAME, Lesson, LessonExperiment
from tui_evo.parallel.tasks import run_in_background
from tui_evo.run import create_run
from tui_evo.ui import open_files
from tui_evo.ui.screens.base import BaseScreen, Dialog
from tui_evo.ui.screens.compare import CompareScreen, CompareState
from tui_evo.ui.session import Session
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.experiment import ExperimentQuery
from tui_evo.worlds.base import Guide
from tui_evo.worlds.registry import WORLD
from tui_evo.worlds.world_file import write_template


class LessonPicker(Dialog[Lesson | None]):
    """Returns the selected lesson, or None if canceled. It starts on `current_lesson`."""

    CSS = """
    LessonPicker.-short .dialog, LessonPicker.-tall .dialog, LessonPicker.-taller .dialog {
        width: 96%; max-width: 100; height: 17; padding: 1 1;
    }
    LessonPicker .dialog OptionList { width: 28; height: 100%; margin-right: 2; }
    LessonPicker .dialog PlainText { width: 1fr; height: 100%; }
    """
    BINDINGS = [
        Binding("escape", "dismiss(None)", "Cancel"),
        Binding("y", "highlight_next", "Next"),
        *(Binding(str(index + 1), f"highlight({index})") for index in range(len(LESSONS))),
    ]

    def __init__(self, current_lesson: Lesson) -> None:
        super().__init__()
        titles = (f"{number} {lesson.title}" for number, lesson in enumerate(LESSONS, 1))
        self._options = OptionList(*titles, compact=True)
        self._description = PlainText(_format_description(current_lesson))
        self._options.highlighted = LESSONS.index(current_lesson)

    def compose(self) -> ComposeResult:
        with Horizontal(classes="dialog") as box:
            box.border_title = "Lessons"
            box.border_subtitle = "↑↓ 1-9 read · enter begin; your run stays saved · esc cancel"
            yield from (self._options, self._description)

    def action_highlight_next(self) -> None:
        """Highlight the next lesson."""
        self._options.action_cursor_down()

    def action_highlight(self, index: int) -> None:
        """Highlight the lesson at `index`."""
        self._options.highlighted = index

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        self._description.show(_format_description(LESSONS[event.option_index]))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close(LESSONS[event.option_index])


class LessonCompareScreen(CompareScreen):
    """The Compare screen for a lesson's `experiment`. The session keeps each lesson's results."""

    def __init__(self, session: Session, lesson: Lesson, experiment: LessonExperiment) -> None:
        query = ExperimentQuery(experiment.vary, experiment.seeds, experiment.trials)
        states = session.screen_states.setdefault(LessonCompareScreen, {})
        initial_state = CompareState(query, experiment.until_solved)
        super().__init__(session, states.setdefault(lesson.question, initial_state))
        self._lesson = lesson

    def on_mount(self) -> None:
        self._verdict.show(f"{self._lesson.question} Press space; ? has the lesson.")

    async def action_dismiss(self, result: Any = None) -> None:
        """Close, and copy the results to the Compare screen unless it has the user's experiment."""
        if self._state.experiment and self.is_active:
            screen_states = self._session.screen_states
            current_experiment = screen_states.get(CompareScreen, CompareState()).experiment
            lesson_experiments = [
                state.experiment for state in screen_states[LessonCompareScreen].values()
            ]
            if current_experiment is None or current_experiment in lesson_experiments:
                screen_states[CompareScreen] = replace(self._state)
                self.notify_info("The results are kept: v shows them.")
            else:
                self.notify_info("The results are kept: y opens this lesson again.")
        self.close(None)

    def build_guide(self) -> Guide:
        lesson = self._lesson
        return [
            (lesson.question, f"{lesson.instructions}\nLook for: {lesson.observation_hint}"),
            *super().build_guide(),
        ]


async def choose_lesson(session: Session, screen: BaseScreen[Any]) -> None:
    """Show the lesson picker over `screen`, and open the selected lesson in `session`."""
    lesson = await screen.show_dialog(
        LessonPicker(session.screen_states.get(LessonPicker, LESSONS[0]))
    )
    if lesson is None:
        return
    session.screen_states[LessonPicker] = lesson
    screen.app.clear_notifications()
    if lesson.settings.get(WORLD.name) == ROCKET_FILE_NAME:
        await _open_rocket_world(session, screen)
    else:
        threads = session.run.threads
        session.switch_run(
            await run_in_background(lambda: create_run(lesson.settings, threads=threads))
        )
        if lesson.experiment:
            screen.app.push_screen(LessonCompareScreen(session, lesson, lesson.experiment))
        else:
            screen.notify_info(f"{lesson.question} Press space; y has the lesson.")


async def _open_rocket_world(session: Session, screen: BaseScreen[Any]) -> None:
    """Write and open the template. An existing file is untrusted, so it needs confirmation."""
    if os.path.lexists(ROCKET_FILE_NAME):
        await open_files.confirm_and_open_world(session, screen, Path(ROCKET_FILE_NAME))
    else:
        write_template(ROCKET_FILE_NAME)
        await open_files.open_world_file(session, Path(ROCKET_FILE_NAME))
        screen.notify_info(f"Wrote {ROCKET_FILE_NAME}. Press space; y has the lesson.")


def _format_description(lesson: Lesson) -> Content:
    return Content.assemble(
        (lesson.question, "bold $ink-title"),
        ("\n\nDo\n", "bold $accent"),
        lesson.instructions,
        ("\n\nLook for\n", "bold $accent"),
        lesson.observation_hint,
    )
