"""The Settings screen: the world, network and strategy settings, with a preview."""

from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.events import DescendantFocus, Key

from tui_evo.errors import UserError
from tui_evo.evolution.settings import RUN_SETTINGS, resolve_run_settings
from tui_evo.networks.base import NETWORK_SETTINGS, WITHOUT
from tui_evo.settings import ApplyTime, Setting
from tui_evo.shapes import Ink
from tui_evo.strategies import STRATEGIES, STRATEGY, get_unused_settings
from tui_evo.strategies.options import EVOLVE_BODY
from tui_evo.ui.bindings import create_binding
from tui_evo.ui.dialogs import TextEntryDialog
from tui_evo.ui.dialogs.body_picker import BodyPicker
from tui_evo.ui.screens.base import AnimatedScreen
from tui_evo.ui.session import Session
from tui_evo.ui.widgets.base import PlainText
from tui_evo.ui.widgets.key_bars import Footer
from tui_evo.ui.widgets.replay_view import LoopingReplayView
from tui_evo.ui.widgets.settings import (
    SettingChosen,
    Stepper,
    format_entry_help,
    format_setting_help,
)
from tui_evo.worlds.capabilities import HasBody, SupportsBodyEvolution, supports
from tui_evo.worlds.plotted import record_safely

_HELP_RESERVED_WIDTH = 36  # the setting list, and the help box's border and padding


class SettingsScreen(AnimatedScreen[None]):
    """Edits pending settings, which Enter applies to this run or to a new one."""

    AUTO_FOCUS = "Stepper"
    BINDINGS = [
        create_binding(
            "enter", "apply", "Apply", "Use these settings, in a new run if need be", footer=True
        ),
        create_binding(
            "k", "transfer_champion", "Carry over", "Breed on from the champion here", footer=True
        ),
        create_binding(
            "space", "edit_text", "Type", "Type a formula, or the senses to take away", footer=True
        ),
        create_binding(
            "b", "choose_body", "Bodies", "Choose a body from a list or a file", footer=True
        ),
        AnimatedScreen.HELP_BINDING,
        AnimatedScreen.BACK_BINDING,
    ]
    GUIDE = [
        (
            "Settings",
            "↑ and ↓ choose a setting, and ← and → or digits change it. The picture shows the "
            "present champion under the new settings. Enter applies them, by starting a new run "
            "unless all apply from the next breeding. k starts the new run from the champion, "
            "which also becomes its baseline, so you see it fail and then adapt. A champion whose "
            "body has evolved takes it along. The old run stays among the saved runs.",
        ),
        (
            "Typing",
            "Objective and Without also take words. Space edits the present text, and most other "
            "keys begin a new one. The brain's settings cannot change under a champion, so k "
            "refuses them.",
        ),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._world = session, session.run.world
        self._changes: dict[Setting, Any] = {}  # pending run settings; `_world` holds the world's
        world_settings = [*self._world.SETTINGS]
        if supports(self._world, SupportsBodyEvolution):
            world_settings.append(EVOLVE_BODY)
        self._groups = {
            "World": tuple(world_settings),
            "Brain": NETWORK_SETTINGS,
            "Search": tuple(
                setting
                for setting in RUN_SETTINGS
                if setting not in (*NETWORK_SETTINGS, EVOLVE_BODY)
            ),
        }
        self._steppers = {
            setting: Stepper(setting, "", eager=True)
            for group in self._groups.values()
            for setting in group
        }
        for stepper in self._steppers.values():
            stepper.value = self._get_value(stepper.setting)
        self._replay_view = LoopingReplayView()
        self._help_box = PlainText(" ", id="setting-help", classes="box")
        self._headline = PlainText(" ", classes="headline")
        self._error_message = PlainText(classes="error-message")

    def compose(self) -> ComposeResult:
        yield self._headline
        with Horizontal():
            with SettingList(classes="box", can_focus=False):
                for heading, group in self._groups.items():
                    yield PlainText(heading, classes="group")
                    yield from (self._steppers[setting] for setting in group)
            yield Vertical(self._replay_view, self._error_message, self._help_box)
        yield Footer()

    def on_mount(self) -> None:
        self._update_preview()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "edit_text":
            return self._focused_text_setting is not None
        return action != "choose_body" or supports(self._world, HasBody)

    def update_frame(self, seconds: float) -> bool:
        return self._replay_view.advance(seconds)

    def on_resize(self) -> None:
        self._show_values()

    def on_descendant_focus(self, _: DescendantFocus) -> None:
        self._show_values()
        if self.focused is next(iter(self._steppers.values())):
            self.query_one(SettingList).scroll_home(animate=False)  # reveals the first heading

    def on_key(self, event: Key) -> None:
        if (
            self._focused_text_setting
            and event.is_printable
            and event.key not in self.active_bindings
        ):
            event.stop()
            self._prompt_for_value(self._focused_text_setting, event.character or "")

    @property
    def _focused_text_setting(self) -> Setting | None:
        """The focused setting if it accepts text, or else None."""
        if isinstance(self.focused, Stepper) and self.focused.setting.accepts_text:
            return self.focused.setting
        return None

    def _prompt_for_value(self, setting: Setting, text: str) -> None:
        """Open a text entry dialog for `setting` that starts with `text`."""

        def submit_text(entered_text: str) -> None:
            value = setting.parse(entered_text)
            if setting in RUN_SETTINGS:
                # Raises UserError if the value is invalid in this world.
                resolve_run_settings(self._world, {setting.name: value})
            self._set_value(setting, value)

        self.app.push_screen(
            TextEntryDialog(
                setting.label, text, format_entry_help(setting, self._world), submit_text
            )
        )

    def on_setting_chosen(self, event: SettingChosen) -> None:
        with self.report_user_errors():
            self._set_value(event.setting, event.value)

    def _set_value(self, setting: Setting, value: Any) -> None:
        if setting in self._world.SETTINGS:
            self._world = self._world.replace_settings(**{setting.name: value})
            self._update_preview()
        else:
            self._changes[setting] = value
        self._show_values()

    def _get_value(self, setting: Setting) -> Any:
        if setting in self._world.SETTINGS:
            return self._world.get_setting_value(setting.name)
        return self._changes.get(setting, self._session.settings[setting.name])

    @property
    def _needs_new_run(self) -> bool:
        run = self._session.run
        return self._world != run.world or any(
            self._get_value(setting) != run.settings[setting.name]
            for setting in self._changes
            if setting.applies is not ApplyTime.NEXT_GENERATION
        )

    def _show_values(self) -> None:
        strategy = self._get_value(STRATEGY)
        network_settings = STRATEGIES[strategy].NETWORK_CLASS.SETTINGS
        unused_settings = get_unused_settings(strategy) + [
            setting for setting in NETWORK_SETTINGS if setting not in network_settings
        ]
        for stepper in self._steppers.values():
            active_value = self._session.run.settings.get(stepper.setting.name)
            stepper.show(
                self._get_value(stepper.setting), stepper.setting in unused_settings, active_value
            )
        conflict = self._find_conflict()
        self._error_message.show(conflict or "")
        will_restart = self._needs_new_run and not conflict
        self._headline.show("Settings · Enter starts a new run" if will_restart else "Settings")
        if isinstance(self.focused, Stepper):
            setting = self.focused.setting
            self._help_box.border_title = setting.label
            width = self.size.width - _HELP_RESERVED_WIDTH
            self._help_box.show(
                format_setting_help(setting, self._get_value(setting), self._world, width)
            )

    def _find_conflict(self) -> str | None:
        """Return the error message if the pending settings are invalid together, or else None."""
        try:
            resolve_run_settings(self._world, self._session.settings | self._get_changes_by_name())
        except UserError as error:
            return str(error)
        return None

    def _update_preview(self) -> None:
        """Show the pending world's initial state, then the champion in it if the spaces match."""
        world = self._session.adapt_world_to_champion(self._world)
        champion = self._session.run.champion
        self._replay_view.play(
            record_safely(world.get_initial_replay, world.spaces), [("Preview", Ink.TITLE)]
        )
        self.workers.cancel_group(self, "preview")
        if champion and champion.world.spaces == world.spaces:
            title = [("The champion here", Ink.TITLE), (f" · {world.unit}", Ink.MUTED)]
            self.start_computation(
                lambda: record_safely(lambda: world.record_replay(champion.batch), world.spaces),
                lambda replay: self._replay_view.play(replay, title),
                "preview",
            )

    def _get_changes_by_name(self) -> dict[str, Any]:
        """Return the pending run settings, always with `without`, so that it is revalidated."""
        return {setting.name: self._get_value(setting) for setting in (WITHOUT, *self._changes)}

    def action_apply(self) -> None:
        """Apply the pending settings, in a new run if any requires it, and close the screen."""
        if self._needs_new_run:
            self._session.restart(self._world, **self._get_changes_by_name())
        else:
            for setting, value in self._changes.items():
                if setting.applies.is_live:
                    self._session.apply_setting(setting, value)
        self.close(None)

    def action_transfer_champion(self) -> None:
        """Start a run from the champion with the pending settings, and close the screen."""

        async def transfer_champion() -> None:
            await self._session.transfer_champion(self._world, **self._get_changes_by_name())
            self.close(None)

        self.start_task(transfer_champion(), "transfer_champion")

    def action_edit_text(self) -> None:
        """Edit the focused setting's value as text."""
        if setting := self._focused_text_setting:
            self._prompt_for_value(setting, setting.format_value(self._get_value(setting)))

    def action_choose_body(self) -> None:
        """Set the pending world's body to one that the user picks."""

        def set_body(body: object) -> None:
            if body and supports(self._world, HasBody):
                with self.report_user_errors():
                    self._set_value(self._world.body_setting, body)

        self.app.push_screen(BodyPicker(self._world), set_body)


class SettingList(VerticalScroll):
    """The scrolling list of steppers. Up and down move the focus instead of scrolling."""

    BORDER_TITLE = "Settings"
    BINDINGS = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]
