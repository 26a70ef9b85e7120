"""The conversion of key presses to actions."""

import math

from tui_evo.worlds.keyboard import convert_presses_to_actions, create_default_key_map


def test_convert_presses_holds_repeated_key_and_lets_opposite_key_override():
    action_names = ("steer", "throttle")
    repeats = [(0.5 + count / 30, "up") for count in range(15)]
    presses = sorted([(0.0, "up"), *repeats, (0.0, "left"), (0.2, "right")])
    key_map = create_default_key_map(action_names)
    steer, throttle = convert_presses_to_actions(presses, key_map, action_names, 40, 20).T
    assert throttle.tolist() == [1] * 23 + [0] * 17
    assert steer.tolist() == [-1] * 4 + [1] * math.ceil(0.15 * 20) + [0] * 33
