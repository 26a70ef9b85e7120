"""Widgets that edit settings, and the help text for a setting."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from tui_evo.errors import UserError, escape_unprintable
from tui_evo.evolution.settings import POPULATION, SEED
from tui_evo.networks.base import NO_OBSERVATIONS, WITHOUT
from tui_evo.settings import ApplyTime, Choice, Number, Setting
from tui_evo.strategies import STRATEGY, get_unused_settings
from tui_evo.strategies.options import MUTATION
from tui_evo.ui.preferences import PACE
from tui_evo.ui.widgets.base import PlainText
from tui_evo.worlds.base import World
from tui_evo.worlds.objective import ObjectiveChoice

_MAX_TYPED_LENGTH = 10
_CONTROL_DESCRIPTIONS: dict[Setting, str] = {
    POPULATION: "Creatures in a generation",
    MUTATION: "Chance that a gene changes",
    SEED: "Fixes every random draw",
    PACE: "How fast generations pass",
    STRATEGY: "How parents are chosen",
}


def format_setting_help(setting: Setting, value: Any, world: World, width: int) -> Content:
    """Return the allowed values of `setting` in `world`, highlighting `value`.

    Choices are wrapped to `width` columns.
    """
    if setting is WITHOUT:
        return Content(
            f"{setting.help} Space types them.\nSenses: {_format_observation_names(world)}."
        )
    if not isinstance(setting, Choice):
        return Content(f"{setting.help}\nIt may be {setting.allowed_values}.")
    selected_name = setting.format_value(value)
    indent = " " * (max(map(len, setting.choices)) + 2)
    lines = [
        Content.styled(
            textwrap.fill(name.ljust(len(indent)) + meaning, width, subsequent_indent=indent),
            "$accent" if name == selected_name else "$ink-muted",
        )
        for name, meaning in setting.choices.items()
    ]
    if isinstance(setting, ObjectiveChoice):
        if selected_name not in setting.choices:
            lines = [Content.styled(selected_name, "$accent")]
        measures = ", ".join(
            name + _format_unit(measure.unit) for name, measure in setting.measures.items()
        )
        lines.append(Content(f"Space types a formula over {measures}."))
    return Content("\n").join(lines)


def format_entry_help(setting: Setting, world: World) -> Content:
    """Return the help text of the dialog in which a value for `setting` is typed."""
    if setting is WITHOUT:
        return Content(
            f"Senses to take away, with commas between them, or {NO_OBSERVATIONS}. "
            "A first word takes all that begin with it.\n\n"
            f"Senses: {_format_observation_names(world)}."
        )
    if not isinstance(setting, ObjectiveChoice):
        return Content(f"{setting.help}\nIt may be {setting.allowed_values}.")
    measures = (
        Content.assemble(
            (name, "$accent"), (f"{_format_unit(measure.unit)} ", "$ink-muted"), measure.meaning
        )
        for name, measure in setting.measures.items()
    )
    instruction = f"Type {setting.allowed_values} with + - * /, min, max and abs over:"
    return Content("\n").join([Content(instruction), *measures])


def _format_unit(unit: str) -> str:
    return f" ({unit})" if unit else ""


def _format_observation_names(world: World) -> str:
    """List the observations, abbreviating three or more with one first word to "first to last"."""
    entries = []
    for _, group in groupby(world.spaces.observation_names, lambda name: name.split()[0]):
        names = list(group)
        entries += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return ", ".join(entries)


@dataclass
class SettingChosen(Message):
    """Posted when the user applies `value` to `setting`."""

    setting: Setting
    value: Any


class Stepper(Widget, can_focus=True):
    """A control for one setting: the arrow keys step it, digits type a value, and Enter applies."""

    class Edited(Message):
        """Posted when the pending value is set or cleared."""

    ALLOW_SELECT = False
    BINDINGS = [
        Binding("left", "step(-1)", show=False),
        Binding("right", "step(1)", show=False),
        Binding("enter", "apply", show=False),
        Binding("backspace", "erase", show=False),
        Binding("escape", "cancel", show=False),
    ]

    def __init__(self, setting: Setting, hint: str | None = None, *, eager: bool = False) -> None:
        """Create a control at the default value of `setting`.

        Args:
            setting: The setting to edit.
            hint: The second line; by default, when a change applies. Empty for no second line.
            eager: Whether a step applies without Enter even if the setting needs a new run.
        """
        super().__init__(id=setting.name)
        self.setting = setting
        self.value: Any = setting.default
        self._hint = setting.applies.value if hint is None else hint
        self._applies_immediately = eager or setting.applies is not ApplyTime.NEW_RUN
        self._stepped_value: Any = None  # chosen with the arrow keys, but not yet applied
        self._typed_text = ""
        self._is_unused = False
        self._active_value: Any = None  # the run's, while `value` waits for a reset

    @property
    def has_pending_value(self) -> bool:
        """Whether a typed or stepped value is waiting for Enter."""
        return bool(self._typed_text) or self._stepped_value is not None

    @property
    def awaits_reset(self) -> bool:
        """Whether the current run uses another value than `value` until it is reset."""
        return self._active_value not in (None, self.value)

    @property
    def timing_hint(self) -> str:
        """The text that says when a change takes effect."""
        return (
            "not for this strategy" if self._is_unused else self._hint or self.setting.applies.value
        )

    def show(self, value: Any, is_unused: bool = False, active_value: Any = None) -> None:
        """Show `value`, dimmed if the setting `is_unused` by the current strategy.

        `active_value` is the current run's. It is shown too if it differs until the next reset.
        """
        if self.setting.applies is not ApplyTime.NEXT_RESET:
            active_value = None
        if (value, is_unused, active_value) != (self.value, self._is_unused, self._active_value):
            self.value, self._is_unused, self._active_value = value, is_unused, active_value
            if self._stepped_value == value:
                self._stepped_value = None
            self.refresh()

    def pop_pending_value(self) -> Any:
        """Return the value that waits for Enter, or None, and clear it.

        Raises `SettingError` if the typed text is invalid.
        """
        typed, stepped = self._typed_text, self._stepped_value
        self._set_pending()
        return self.setting.parse(typed) if typed else stepped

    def render(self) -> Content:
        label = self.setting.label
        value_text = self.setting.format_value(
            self.value if self._stepped_value is None else self._stepped_value
        )
        max_length = max(self.size.width - len(label) - 4, 2)
        if self.awaits_reset or (self._stepped_value is not None and not self.has_focus):
            active = self.setting.format_value(
                self._active_value if self.awaits_reset else self.value
            )
            value_text = (
                f"{active}→{value_text}"
                if len(active + value_text) < max_length
                else f"→{value_text}"
            )
        text = escape_unprintable(f"{self._typed_text}_" if self._typed_text else value_text)
        text = text if len(text) <= max_length else text[: max_length - 1] + "…"
        value = Content(f"‹ {text} ›" if len(text) < max_length else f"‹{text} ›")
        gap = " " * (self.size.width - len(label) - value.cell_length)
        style = (
            "$accent reverse"
            if self.has_focus
            else "$ink-faint"
            if self._is_unused
            else "$ink-title"
        )
        hint = (
            ("Enter applies", "bold $accent")
            if self.has_pending_value
            else (self.timing_hint, "$ink-muted")
        )
        line = Content.assemble(label, gap, value.stylize(style))
        return Content.assemble(line, "\n", hint) if self._hint else line

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave Enter and Escape to the screen unless a value is pending."""
        return self.has_pending_value or action not in ("apply", "cancel")

    def on_key(self, event: events.Key) -> None:
        if (
            not self._typed_text
            and event.key in self.screen.active_bindings
            and event.key == "minus"
        ):
            return  # the screen binds it to zoom out
        if isinstance(self.setting, Number) and event.character in list("0123456789.,-"):
            event.stop()
            self._set_pending(typed=f"{self._typed_text}{event.character}"[:_MAX_TYPED_LENGTH])

    def on_click(self, event: events.Click) -> None:
        if event.y == 0 and event.x > len(self.setting.label):
            self.action_step(1 if event.x >= self.size.width - 3 else -1)
        else:
            self.action_apply()

    def on_blur(self) -> None:
        """Apply the edit or, if it would start a new run, keep it pending."""
        if not (self.has_pending_value and self.app.app_focus and self.screen.is_active):
            return
        if self._applies_immediately:
            self.action_apply()
        elif (value := self._pop_valid_value()) not in (None, self.value):
            self._set_pending(stepped=value)

    def action_step(self, direction: int) -> None:
        start = self.value if self._stepped_value is None else self._stepped_value
        stepped = self.setting.step_value(start, direction)
        self._set_pending(stepped=None if stepped == self.value else stepped)
        if self._applies_immediately:
            self.action_apply()

    def action_apply(self) -> None:
        if (value := self._pop_valid_value()) is not None:
            self.post_message(SettingChosen(self.setting, value))

    def _pop_valid_value(self) -> Any:
        """Return `pop_pending_value()`, or show its error and return None."""
        try:
            return self.pop_pending_value()
        except UserError as error:
            self.notify(str(error), severity="error", markup=False)
            return None

    def action_erase(self) -> None:
        self._set_pending(typed=self._typed_text[:-1])

    def action_cancel(self) -> None:
        self._set_pending()

    def _set_pending(self, typed: str = "", stepped: Any = None) -> None:
        self._typed_text, self._stepped_value = typed, stepped
        self.post_message(self.Edited())
        self.refresh()


class Controls(Vertical):
    """The main screen's steppers, with a description of the focused one."""

    BORDER_TITLE = "Controls"
    BINDINGS = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
        Binding("enter", "apply_pending", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._steppers = [Stepper(setting, hint="") for setting in _CONTROL_DESCRIPTIONS]
        self._last_focused, self._description = self._steppers[0], PlainText(id="purpose")

    def compose(self) -> ComposeResult:
        yield from (*self._steppers, self._description)

    def show(self, values: Mapping[str, Any], active_values: Mapping[str, Any] = {}) -> None:
        """Show the chosen `values`, by name. `active_values` are those of the current run."""
        unused_settings = get_unused_settings(values[STRATEGY.name])
        for stepper in self._steppers:
            name = stepper.setting.name
            stepper.show(values[name], stepper.setting in unused_settings, active_values.get(name))
        self._update_hints()

    def pop_pending_values(self) -> dict[str, Any]:
        """Return and clear the values that wait for Enter, by name. May raise `SettingError`."""
        pending = [stepper for stepper in self._steppers if stepper.has_pending_value]
        return {stepper.setting.name: stepper.pop_pending_value() for stepper in pending}

    def action_apply_pending(self) -> None:
        for stepper in self._steppers:
            stepper.action_apply()

    def restore_focus(self) -> None:
        """Focus the stepper that last had the focus."""
        self._last_focused.focus()

    @on(events.DescendantFocus)
    @on(Stepper.Edited)
    def _update_hints(self) -> None:
        focused = next(
            (stepper for stepper in self._steppers if stepper.has_focus), self._last_focused
        )
        self._last_focused = focused
        self._description.show(_CONTROL_DESCRIPTIONS[focused.setting])
        subtitle = focused.timing_hint
        if any(stepper.has_pending_value for stepper in self._steppers):
            subtitle = "[b $accent]Enter applies[/]"
        elif any(stepper.awaits_reset for stepper in self._steppers):
            subtitle = "[b $accent]r applies the seed[/]"
        if subtitle != self.border_subtitle:
            self.border_subtitle = subtitle
