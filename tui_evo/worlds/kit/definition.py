"""A world file with fixed settings: its validated constants, and its episodes."""

import json
import math
from collections import namedtuple
from collections.abc import Iterable, Mapping
from numbers import Real
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tui_evo.arrays import RandomKey, ScoreArray
from tui_evo.errors import quote_value
from tui_evo.jit.seeds import STANDARD_SEED
from tui_evo.jit.transpiler.program import Program
from tui_evo.networks.spaces import SpaceSpec
from tui_evo.settings import Choice
from tui_evo.worlds.kit.api import (
    READ_ONLY_MESSAGE,
    FileContent,
    Random,
    freeze_field,
    is_list_backed,
)
from tui_evo.worlds.kit.diagnostics import create_world_error, locate_invalid_result
from tui_evo.worlds.kit.script import Caller, Script, select_hooks
lazy from tui_evo.jit.transpiler.statements import translate_function

MAX_STEPS, MAX_EPISODES, MAX_NAME_COUNT = 10_000_000, 1000, 256
MAX_LOOKBACK = 1000  # steps between the state `earlier`, a parameter of `fitness`, and the last
DEFAULT_EPISODE_COUNT = 4
# The minimum number of episodes that select a champion; fewer where each has its own `setup`.
MIN_STANDARD_EPISODES, MIN_STANDARD_GENERATED_EPISODES = 32, 16


class Episode(NamedTuple):
    """The initial conditions of one episode."""

    start: Any  # a State
    world: Any  # the hooks' `world` argument


class Definition:
    """Evaluates the constants of `script` for `settings`, and translates its compiled hooks.

    The constructor and the methods raise WorldError for an error in the file.
    """

    def __init__(self, script: Script, settings: Mapping[str, Any]) -> None:
        self.script, self.module = script, script.module
        self.has, self.get = script.has, script.get
        self.State, self.fields = script.State, tuple(script.field_types)
        self.state_dtype = np.dtype(
            [
                (name, np.float64 if field_type is float else np.int64)
                for name, field_type in script.field_types.items()
            ]
        )
        self._translation: tuple[Program, dict[str, str]] | None = None
        self.settings = SimpleNamespace(
            **{name: _decode_setting(each) for name, each in settings.items()}
        )

        # One entry for each value that `sense` returns; None marks a value that is dropped.
        self.observation_names = self._read_names("SENSES")
        observations = tuple(name for name in self.observation_names if name is not None)
        actions = tuple(name for name in self._read_names("CONTROLS") if name is not None)
        self.spaces = SpaceSpec(observations, actions, self._read_scales(len(observations)))
        self.max_steps = self._read_integer("STEPS", None, 1, MAX_STEPS)
        self.rate = self._read_integer("RATE", 30, 1, 100_000)
        has_lookback = self.has("fitness") and "earlier" in script.get_parameters("fitness")[1:]
        self.lookback = self._read_integer("LOOKBACK", 1, 1, MAX_LOOKBACK) if has_lookback else 0
        self.defaults = self.get_constant("DEFAULTS", {})
        if not isinstance(self.defaults, Mapping):
            script.raise_error_at("DEFAULTS", 'DEFAULTS must be like {"population": 150}')
        self.unit = str(self.get_constant("UNIT", "points"))
        self.reward_threshold = self.get_constant("SOLVED")
        if self.reward_threshold is not None and not isinstance(self.reward_threshold, Real):
            script.raise_error_at(
                "SOLVED", f"SOLVED must be a number, not {quote_value(self.reward_threshold)}"
            )
        self.has_solved_hook = self.has("solved") and not self._is_constant_function("solved")

        # A generated world calls `setup` for each episode.
        self.is_generated = self.has("setup") and "random" in script.get_parameters("setup")[1:]
        self._world = None if self.is_generated else self.create_world_argument(None)
        self.is_stochastic = False  # set by `_create_episode` if a hook draws a random number
        probe_count = self._read_integer("EPISODES", 1, 1, MAX_EPISODES)
        self.display_episode = self.create_episodes((STANDARD_SEED, 0), probe_count)[0]
        with script.wrap_transpiler_errors():
            self._translation = self.translate(allocates=False)
        default_count = DEFAULT_EPISODE_COUNT if self.is_stochastic else 1
        self.episode_count = self._read_integer("EPISODES", default_count, 1, MAX_EPISODES)

    def call(self, function: str, /, *arguments: Any, **optional: Any) -> Any:
        """Call the file's `function` as `Script.call` does, with `settings` among `optional`."""
        return self.script.call(function, *arguments, settings=self.settings, **optional)

    def get_constant(self, name: str, default: Any = None) -> Any:
        """Return the constant `name`, or the result of its lower-case function of the settings."""
        if self._is_constant_function(name.lower()):
            return self.call(name.lower(), self.settings)
        return self.get(name, default)

    def translate(self, allocates: bool) -> tuple[Program, dict[str, str]]:
        """Return the compiled hooks as a program, and each hook's name in it.

        Raises:
            UnsupportedConstructError: A hook is outside the allowlist.
        """
        if self._translation and not allocates:
            return self._translation
        self.require_unchanged_globals()
        script, world = self.script, self.display_episode.world
        program = Program(
            translate_function, self.State, script.field_types, script.sources, allocates
        )
        program.note_values(tuple(value for value in world if not is_list_backed(value)))
        program.has_lists_as_arrays = any(map(is_list_backed, world))
        hooks = {
            name: program.add_function(self.get(name))
            for name in select_hooks(Caller.KERNEL)
            if self.has(name)
        }
        return program, hooks

    def require_unchanged_globals(self) -> None:
        """Raise WorldError if a global that compiled code holds a copy of has been changed."""
        if self._translation and (read := self._translation[0].find_changed_global()):
            message = (
                f"{read.source} has changed since the file was loaded, but {READ_ONLY_MESSAGE}"
            )
            raise create_world_error(read.file, read.line, message)

    def create_state(self, values: Iterable[Any]) -> Any:
        """Return the State with the `values` of an item of `state_dtype`."""
        pairs = zip(values, self.script.field_types.values(), strict=True)
        return self.State._make(
            bool(value) if field_type is bool and value in (0, 1) else value
            for value, field_type in pairs
        )

    def decode_state(self, row: ScoreArray) -> Any:
        """Return the State that the kernel holds as `row`, of shape (fields,)."""
        return self.create_state(row.copy().view(self.state_dtype).item())

    def encode_states(self, states: Iterable[Any]) -> ScoreArray:
        """Return valid `states` as the kernel holds them, with shape (states, fields)."""
        items = np.array([*map(tuple, states)], self.state_dtype)
        return items.view(np.float64).reshape(-1, len(self.fields))

    def create_episodes(self, key: RandomKey, count: int) -> list[Episode]:
        """Return the first `count` episodes of the set `key`."""
        return [self._create_episode(key, index) for index in range(count)]

    def create_episode_sets(self, seed: int, first_index: int = 0) -> list[Episode]:
        """Return enough whole sets to select a champion, with keys from `(seed, first_index)`."""
        min_count = MIN_STANDARD_GENERATED_EPISODES if self.is_generated else MIN_STANDARD_EPISODES
        set_count = -(-min_count // self.episode_count) if self.is_stochastic else 1
        keys = [(seed, first_index + index) for index in range(set_count)]
        return [
            episode for key in keys for episode in self.create_episodes(key, self.episode_count)
        ]

    def find_state_error(self, state: Any) -> str | None:
        """Return a noun phrase that describes why `state` is invalid, or None if it is valid."""
        if not isinstance(state, self.State):
            return f"{quote_value(state)} in place of a State"
        for (field, field_type), value in zip(self.script.field_types.items(), state, strict=True):
            if problem := _find_field_error(field_type, value):
                return f"a State whose {field} is {quote_value(value)}, {problem}"
        return None

    def _create_episode(self, key: RandomKey, index: int) -> Episode:
        setup_random, start_random = Random(key, index, "setup"), Random(key, index)
        world = self.create_world_argument(setup_random) if self.is_generated else self._world
        start = self.call("start", start_random, world=world)
        if error := self.find_state_error(start):
            raise locate_invalid_result(
                self.get("start"),
                lambda: self.call("start", Random(key, index), world=world),
                f"start returned {error}",
            )
        self.require_unchanged_globals()
        self.is_stochastic = self.is_stochastic or bool(
            setup_random.draw_count or start_random.draw_count
        )
        return Episode(start, world)

    def create_world_argument(self, random: Random | None) -> Any:
        """Return the `world` argument: the frozen result of `setup`, or else the settings."""
        if not self.has("setup"):
            return self._create_settings_argument()
        world = self.call("setup", self.settings, random=random)
        if not hasattr(world, "_fields"):
            self.script.raise_error_at(
                "setup", f"setup must return a NamedTuple, not {quote_value(world)}"
            )
        return world._make(map(self._freeze_field, world._fields, world, strict=True))

    def _freeze_field(self, field: str, value: Any) -> Any:
        try:
            return freeze_field(value)
        except ValueError:
            self.script.raise_error_at(
                "setup", f"setup's {field} must be a number or an array of numbers"
            )

    def _create_settings_argument(self) -> Any:
        """Return the settings as a named tuple of numbers; a choice is given as its index."""
        values = {}
        for setting in self.script.settings:
            value = getattr(self.settings, setting.name)
            if isinstance(setting, Choice):
                names = list(setting.choices)
                value = names.index(value) if value in names else len(names)
            values[setting.name] = value
        return namedtuple("Settings", values)(**values)

    def _is_constant_function(self, function: str) -> bool:
        return self.has(function) and self.script.get_parameters(function)[:1] == ("settings",)

    def _read_names(self, constant: str) -> tuple[str | None, ...]:
        if (names := self.get_constant(constant)) is None:
            self.script.raise_error_at(
                constant, f'a world needs a line such as {constant} = ("one", "two")'
            )
        used_names = [each for each in names if each is not None] if is_sequence(names) else []
        if not used_names or not all(isinstance(each, str) and each.strip() for each in used_names):
            self.script.raise_error_at(
                constant, f'{constant} must be a tuple of names, such as ("one",) with its comma'
            )
        if not all(each.isprintable() for each in used_names) or len(set(used_names)) < len(
            used_names
        ):
            self.script.raise_error_at(
                constant, f"{constant} must be printable names that all differ"
            )
        if len(used_names) > MAX_NAME_COUNT:
            self.script.raise_error_at(
                constant, f"{constant} may have at most {MAX_NAME_COUNT} names"
            )
        return tuple(names)

    def _read_scales(self, count: int) -> tuple[float, ...]:
        scales = self.get_constant("SPANS", ())
        if is_sequence(scales) and len(scales) == len(self.observation_names):
            scales = [
                scale for scale, name in zip(scales, self.observation_names, strict=True) if name
            ]
        has_valid_length = is_sequence(scales) and len(scales) in (0, count)
        if not has_valid_length or not all(
            is_number(scale) and 0 < scale < math.inf for scale in scales
        ):
            self.script.raise_error_at("SPANS", "SPANS must hold a number above 0 for each sense")
        return tuple(map(float, scales))

    def _read_integer(self, name: str, default: int | None, low: int, high: int) -> int:
        if (value := self.get_constant(name, default)) is None:
            self.script.raise_error_at(name, f"a world needs a line such as {name} = 200")
        if not is_number(value) or not low <= value <= high or value != int(value):
            self.script.raise_error_at(
                name, f"{name} must be a whole number from {low} to {high:,}"
            )
        return int(value)


def is_number(value: object) -> bool:
    """Return whether `value` is a Python or NumPy real scalar, including a bool."""
    return isinstance(value, float | int | np.floating | np.integer | np.bool_)


def is_sequence(value: object) -> bool:
    """Return whether `value` is a tuple, a list or a one-dimensional array."""
    return isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim == 1)


def _find_field_error(field_type: type, value: Any) -> str | None:
    """Return a clause that says why a State field of `field_type` cannot hold `value`, or None."""
    if not is_number(value) or value != value:
        return "not a number"
    if field_type is float and isinstance(value, float):
        return None
    if not (-(2**63) <= value < 2**63) and isinstance(value, int | np.integer):
        return "which overflows 64 bits with a sign"
    if math.isinf(value) or (float if field_type is float else int)(value) != value:
        return f"but is declared as {field_type.__name__}"
    return None


def _decode_setting(value: Any) -> Any:
    return json.loads(value.text) if isinstance(value, FileContent) else value
