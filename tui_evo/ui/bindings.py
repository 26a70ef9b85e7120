"""Helpers for key bindings, whose tooltips are the text of the help dialog and the palette."""

from dataclasses import replace
from typing import Any

from textual import actions
from textual.binding import Binding
from textual.dom import DOMNode
from textual.events import Key
from textual.screen import Screen


def create_binding(
    keys: str, action: str, label: str, help_text: str, *, footer: bool = False
) -> Binding:
    """Return a binding that the help dialog and the command palette list.

    Args:
        keys: Textual key names, separated by commas.
        action: The Textual action to run.
        label: A short name.
        help_text: A description of the action.
        footer: Whether the footer shows `label`.
    """
    return Binding(keys, action, label, show=footer, tooltip=help_text)


def create_arrow_bindings(help_text: str) -> list[Binding]:
    """Return arrow-key bindings that call `action_move(dx, dy)` and share one help entry."""
    moves = {"right": "1, 0", "left": "-1, 0", "up": "0, -1", "down": "0, 1"}
    first, *others = (Binding(key, f"move({move})", show=False) for key, move in moves.items())
    return [replace(first, description="Move", key_display="←↑↓→", tooltip=help_text), *others]


def normalize_caps_lock(event: Key, screen: Screen[Any]) -> Key:
    """Return `event` in lowercase, unless the capital is bound or is being typed as text."""
    if len(event.key) > 1 or not event.key.isupper() or event.key in screen.active_bindings:
        return event
    if screen.focused and screen.focused.check_consume_key(event.key, event.character):
        return event
    return Key(event.key.lower(), event.key.lower())


def is_binding_enabled(owner: DOMNode, binding: Binding) -> bool:
    """Return whether `owner` currently allows the action of `binding`."""
    _, action, parameters = actions.parse(binding.action)
    return bool(owner.check_action(action, parameters))
