"""Converts key presses to a world's actions, for playing by keyboard."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from tui_evo.arrays import FloatArray

KeyMap = Mapping[str, Mapping[str, float]]  # key: {action name: value while the key is down}

KEY_PAIRS = ("left", "right"), ("down", "up"), ("a", "d"), ("z", "x")  # -1 and 1 of each action
# Terminals send no key release, so each press holds its action for a fixed time. The first hold is
# longer, to bridge the delay before auto-repeat starts.
HOLD_SECONDS = 0.15
FIRST_HOLD_SECONDS = 0.5
_RELEASE_SECONDS = 0.7  # a press after this much idle time counts as a first press


def create_default_key_map(action_names: Sequence[str]) -> KeyMap:
    """Return a map that assigns `KEY_PAIRS` to the first four of `action_names`."""
    return {
        key: {name: value}
        for name, keys in zip(action_names, KEY_PAIRS, strict=False)
        for key, value in zip(keys, (-1.0, 1.0), strict=True)
    }


def is_key_map(value: object, action_names: Sequence[str]) -> bool:
    """Return whether `value` is a `KeyMap` that sets only `action_names`, within [-1, 1]."""
    return isinstance(value, Mapping) and all(
        isinstance(key, str)
        and isinstance(levels, Mapping)
        and all(
            name in action_names and isinstance(level, Real) and abs(float(level)) <= 1
            for name, level in levels.items()
        )
        for key, levels in value.items()
    )


def describe_keys(key_map: KeyMap) -> dict[str, str]:
    """Return the effect of each key as text, such as {"left": "push -1"}."""
    return {
        key: ", ".join(f"{name} {value:+g}" for name, value in levels.items())
        for key, levels in key_map.items()
    }


def convert_presses_to_actions(
    presses: Sequence[tuple[float, str]],
    key_map: KeyMap,
    action_names: Sequence[str],
    step_count: int,
    rate: float,
    first_hold_seconds: float = FIRST_HOLD_SECONDS,
) -> FloatArray:
    """Return the actions that `presses` produce, with shape (step_count, len(action_names)).

    `presses` holds (seconds, key) in chronological order, and `rate` is in steps per second.
    A press cancels any earlier one on the same action.
    """
    actions = np.zeros((step_count, len(action_names)), np.float32)
    press_times = dict.fromkeys(action_names, -math.inf)
    for time, key in presses:
        start = math.ceil(time * rate)
        for name, value in key_map[key].items():
            is_first = time - press_times[name] > _RELEASE_SECONDS
            hold_seconds = first_hold_seconds if is_first else HOLD_SECONDS
            column, press_times[name] = action_names.index(name), time
            actions[start:, column] = 0
            actions[start : start + math.ceil(hold_seconds * rate), column] = value
    return actions
