"""A world's observation and action spaces, which determine a network's inputs and outputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_evo.arrays import FloatArray, IndexArray
from tui_evo.errors import SettingError, quote_value


@dataclass(frozen=True)
class DiscreteActionSpace:
    """The action is `start` plus the index of the largest output. The first of a tie wins."""

    start: int = 0

    def __call__(self, outputs: FloatArray) -> int:
        """Return the action for one network's `outputs`."""
        return int(self.decode_batch(outputs[None])[0])

    def decode_batch(self, outputs: FloatArray) -> IndexArray:
        """Return actions of shape (n,) for `outputs` of shape (n, output_count)."""
        return np.asarray(outputs.argmax(axis=1) + int(self.start))


@dataclass(frozen=True)
class BoxActionSpace:
    """The action is an array of `shape`, with each output scaled from [-1, 1] to its bounds.

    Raises:
        SettingError: If a bound is missing or not finite.
    """

    low: tuple[float, ...]  # in row-major order
    high: tuple[float, ...]
    shape: tuple[int, ...]
    dtype: str = "float32"  # or float16 or float64; it represents the bounds exactly

    def __post_init__(self) -> None:
        if not len(self.low) == len(self.high) == math.prod(self.shape):
            raise SettingError(f"actions of shape {self.shape} need a low and a high bound each")
        if not all(
            math.isfinite(high - low) for low, high in zip(self.low, self.high, strict=True)
        ):
            raise SettingError("actions need finite bounds")

    def __call__(self, outputs: FloatArray) -> NDArray[Any]:
        """Return the action for one network's `outputs`."""
        return self.decode_batch(outputs[None]).reshape(self.shape)

    def decode_batch(self, outputs: FloatArray) -> NDArray[Any]:
        """Return actions of shape (n, *shape) for `outputs` of shape (n, output_count)."""
        low, high = np.array(self.low, float), np.array(self.high, float)
        scaled = low + (outputs.astype(float) + 1) / 2 * (high - low)
        actions: NDArray[Any] = np.minimum(np.maximum(scaled, low), high).astype(self.dtype)
        return actions.reshape(len(outputs), *self.shape)


ActionSpace = DiscreteActionSpace | BoxActionSpace


@dataclass(frozen=True)
class SpaceNames:
    """A network's observation and action names, in order. The fields are keys in saved files."""

    senses: tuple[str, ...]
    controls: tuple[str, ...]

    def apply_to(self, spaces: SpaceSpec) -> SpaceSpec:
        """Return `spaces` with its names in this order.

        Raises:
            SettingError: If either has a name that the other lacks.
        """
        for label, names, expected_names in (
            ("sense", self.senses, spaces.observation_names),
            ("control", self.controls, spaces.action_names),
        ):
            is_permutation = len(names) == len({*names}) and sorted(names) == sorted(expected_names)
            if not is_permutation:
                _require_same_names(label, names, expected_names)
        return replace(spaces, observation_names=self.senses, action_names=self.controls)


@dataclass(frozen=True)
class SpaceSpec:
    """What a world requires of a network.

    Attributes:
        observation_names: One for each input, in order.
        action_names: One for each output, in order.
        observation_scales: The typical magnitude of each observation. Empty means 1 for all.
        is_discrete_action: Whether the largest output is the action. Outputs then have no tanh.
        uses_sigmoid: Whether an MLP's hidden units use a sigmoid instead of tanh.
        action_space: How a policy converts outputs to an action. None returns them unchanged.
        discrete_observation_start: If set, an observation is a state number, counted from this.
    """

    observation_names: tuple[str, ...]
    action_names: tuple[str, ...]
    observation_scales: tuple[float, ...] = ()
    is_discrete_action: bool = False
    uses_sigmoid: bool = False
    action_space: ActionSpace | None = None
    discrete_observation_start: int | None = None

    @property
    def names(self) -> SpaceNames:
        """The observation and action names, as saved files hold them."""
        return SpaceNames(self.observation_names, self.action_names)

    def encode_observations(self, observations: NDArray[Any]) -> FloatArray:
        """Return inputs of shape (n, input_count). Discrete ones, of shape (n, 1), go one-hot."""
        if self.discrete_observation_start is None:
            return observations.astype(np.float32)
        states = self.discrete_observation_start + np.arange(len(self.observation_names))
        return np.asarray(observations == states, np.float32)

    def get_observation_scale(self, index: int) -> float:
        """Return the typical magnitude of the observation at `index`."""
        return self.observation_scales[index] if self.observation_scales else 1.0

    def find_observations(self, prefix: str) -> list[int]:
        """Return the indices of the observations whose names start with the whole words `prefix`.

        Raises:
            SettingError: If there are none. `prefix` must be in lower case.
        """
        indices = [
            index
            for index, name in enumerate(self.observation_names)
            if f"{name.lower()} ".startswith(f"{prefix} ")
        ]
        if not indices:
            known = ", ".join(dict.fromkeys(name.split()[0] for name in self.observation_names))
            raise SettingError(f"there is no sense {quote_value(prefix)}; this world has {known}")
        return indices

    def require_compatible(self, expected: SpaceSpec) -> None:
        """Raise `SettingError` unless `expected` has the same names in the same order."""
        _require_same_names("sense", self.observation_names, expected.observation_names)
        _require_same_names("control", self.action_names, expected.action_names)


def _require_same_names(label: str, names: Sequence[str], expected_names: Sequence[str]) -> None:
    if names == expected_names:
        return
    if missing := [name for name in expected_names if name not in names]:
        cause = f"it lacks the {label} {missing[0]!r}, which this world needs"
    elif extra := [name for name in names if name not in expected_names]:
        cause = f"it has the {label} {extra[0]!r}, which this world lacks"
    else:
        pairs = zip_longest(names, expected_names)
        moved = next(name or expected for name, expected in pairs if name != expected)
        cause = f"it has the {label} {moved!r} in another place"
    raise SettingError(f"the champion's brain does not fit: {cause}")
