"""Keyboard play in Gymnasium environments: key mapping, and replays rendered on demand."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_evo.errors import UserError, escape_unprintable
from tui_evo.networks.spaces import DiscreteActionSpace
from tui_evo.shapes import Framing
from tui_evo.worlds.gym.inspection import EnvironmentInfo, get_action_keys
from tui_evo.worlds.gym.replay import Frames, RenderedEpisode, SilhouetteReplay, render_episode
from tui_evo.worlds.keyboard import (
    FIRST_HOLD_SECONDS,
    HOLD_SECONDS,
    KEY_PAIRS,
    convert_presses_to_actions,
    create_default_key_map,
    describe_keys,
)
from tui_evo.worlds.replay import StepReplay

_MAX_ACTIONS = 10  # a no-op, and the keys 1 to 9
_TAPPING_RATE = 10  # steps per second without a no-op, where a held key would end the episode

_CALIBRATION_STEPS, _CALIBRATION_FRAMES = 120, 12
_CALIBRATION_HOLD_STEPS = 30  # per action


def is_playable(info: EnvironmentInfo) -> bool:
    """Return whether the environment renders, has few enough actions, and runs in real time.

    One with discrete observations is taken to be turn-based.
    """
    max_actions = _MAX_ACTIONS if info.spaces.is_discrete_action else len(KEY_PAIRS)
    is_real_time = info.can_render and info.spaces.discrete_observation_start is None
    return (
        is_real_time
        and len(info.spaces.action_names) <= max_actions
        and info.step_seconds * info.rate < 0.25
    )


class KeyMap:
    """Converts key presses to an environment's actions.

    Attributes:
        descriptions: The name of each key's action.
        rate: Steps per second during keyboard play.
    """

    def __init__(self, info: EnvironmentInfo) -> None:
        self._info, names = info, info.spaces.action_names
        self.rate, self._first_hold_seconds = info.rate, FIRST_HOLD_SECONDS
        if not info.spaces.is_discrete_action:
            self._keys, self._action_names = create_default_key_map(names), names
            self.descriptions = describe_keys(self._keys)
            return
        keys = get_action_keys(info.spec, len(names))
        self._keys = {key: {"action": number} for number, key in enumerate(keys, 1) if key}
        self._action_names = ("action",)  # 1-based, since 0 means no key
        self.descriptions = {key: name for key, name in zip(keys, names, strict=True) if key}
        self._idle_actions = [keys.index("")] if "" in keys else [*range(len(keys))]  # cycled
        if "" not in keys:
            self.rate, self._first_hold_seconds = _TAPPING_RATE, HOLD_SECONDS

    def compute_actions(self, presses: Sequence[tuple[float, str]]) -> NDArray[Any]:
        """Return an action for each step up to the time limit, from (time, key) `presses`."""
        action_space, max_steps = self._info.spaces.action_space, self._info.spec.max_episode_steps
        assert action_space and max_steps
        held = convert_presses_to_actions(
            presses, self._keys, self._action_names, max_steps, self.rate, self._first_hold_seconds
        )
        if not isinstance(action_space, DiscreteActionSpace):
            return action_space.decode_batch(held)
        action_numbers = held[:, 0].astype(int)
        return (
            np.where(action_numbers, action_numbers - 1, np.resize(self._idle_actions, max_steps))
            + action_space.start
        )


def render_calibration_frames(info: EnvironmentInfo, seed: int) -> Frames:
    """Return frames with each output at its extremes in turn, to tell motion from scenery."""
    assert info.spaces.action_space
    extremes = np.eye(len(info.spaces.action_names), dtype=np.float32)
    outputs = np.concatenate([extremes, -extremes]).repeat(_CALIBRATION_HOLD_STEPS, axis=0)
    actions = info.spaces.action_space.decode_batch(
        np.resize(outputs, (_CALIBRATION_STEPS, len(extremes)))
    )
    return render_episode(info, seed, actions, _CALIBRATION_FRAMES)[1]


class LiveReplay(SilhouetteReplay):
    """A replay that renders frames on demand, as a whole episode is too slow for each key.

    `seconds` and `result` are final once it has been played to its end.
    """

    is_moving = False  # a label would cover the silhouette

    def __init__(
        self,
        episode: RenderedEpisode,
        calibration_frames: Frames,
        actions: NDArray[Any],
        rate: int,
        compute_score: Callable[[float, int], float],
        format_score: Callable[[float], str],
    ) -> None:
        """`compute_score` takes the total reward and the step count so far."""
        super().__init__([0], calibration_frames, rate, [compute_score(0.0, 0)], format_score)
        del self._silhouettes[1:]
        self._episode, self._actions, self._compute_score = episode, actions, compute_score
        self._reward = 0.0
        self._error: str | None = None
        self.last_step, self.seconds = len(actions), len(actions) / rate
        rows, columns = calibration_frames.shape[1:3]
        self._framing = Framing(columns / 2, 0, 0, columns, rows)

    @property
    def world_error(self) -> str | None:
        return self._error

    def replace_actions(self, actions: NDArray[Any]) -> bool:
        """Continue with `actions` and return true, unless they differ in a step already taken."""
        step_count = len(self._scores) - 1
        if is_consistent := np.array_equal(actions[:step_count], self._actions[:step_count]):
            self._actions = actions
        return is_consistent

    def get_step(self, time: float) -> int:
        """Advance the episode to `time` if necessary, and return the step to show."""
        target_step = min(StepReplay.count_steps(self, time), len(self._actions))
        try:
            self._advance_to(target_step)
        except UserError as error:
            self._error, self._episode.is_done = escape_unprintable(str(error)), True
            with suppress(UserError):
                self._episode.close()
        if self._episode.is_done:
            self.seconds, self.result = (len(self._scores) - 1) / self.rate, self._scores[-1]
        return min(max(target_step, 0), len(self._scores) - 1)

    def _advance_to(self, target_step: int) -> None:
        while (step_count := len(self._scores) - 1) < target_step and not self._episode.is_done:
            self._reward += self._episode.step(self._actions[step_count])
            self._scores.append(self._compute_score(self._reward, step_count + 1))
        if step_count > self._steps[-1] and not self._error:
            self._silhouettes.append(
                self._extract_silhouette(self._episode.render(self._background_frame.shape))
            )
            self._steps.append(step_count)
            if self._episode.is_done:
                self._episode.close()
