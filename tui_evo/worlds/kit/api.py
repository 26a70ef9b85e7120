"""The values that pass between a world file and the kit.

These are the classes that `tui_evo.kit` exports, and the fields of the hooks' `world` argument,
which are read-only in CPython and arrays in compiled code.
"""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tui_evo.arrays import RandomKey
from tui_evo.errors import SettingError, UserError, wrap_file_errors
from tui_evo.files.paths import resolve_input_path
from tui_evo.files.reading import read_bytes
from tui_evo.settings import Choice

READ_ONLY_MESSAGE = (
    "`world` and the globals that a step reads cannot be changed; "
    "keep all that changes in the State"
)


class Fixed(NamedTuple):
    """A camera that always shows this rectangle."""

    left: float
    bottom: float
    right: float
    top: float


class Following(NamedTuple):
    """A camera that shows `width` × `height` around `place(state)`."""

    width: float
    height: float


class Ending(NamedTuple):
    """The final state of an episode, its number of steps and its total reward."""

    state: Any
    steps: int
    reward: float


class Random:
    """An episode's random numbers, which are the same on every machine."""

    def __init__(self, key: RandomKey, episode: int, purpose: str = "start") -> None:
        self.episode = episode  # its index in the set of episodes
        self.draw_count = 0
        self._name = f"{key[0]} {key[1]} {episode} {purpose}"

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """Return a uniform sample between `low` and `high`."""
        self.draw_count += 1
        bits = hashlib.blake2b(f"{self._name} {self.draw_count}".encode(), digest_size=6).digest()
        return low + (high - low) * ((int.from_bytes(bits) + 0.5) / 2**48)

    def random(self) -> float:
        """Return a uniform sample between 0 and 1."""
        return self.uniform()

    def randint(self, low: int, high: int) -> int:
        """Return a uniform integer from `low` to `high`, inclusive."""
        return low + int(self.uniform() * (high - low + 1))

    def choice[T](self, items: Sequence[T]) -> T:
        """Return a uniformly chosen element of `items`."""
        return items[self.randint(0, len(items) - 1)]

    def normal(self, mean: float = 0.0, sd: float = 1.0) -> float:
        """Return a normal sample with the given `mean` and standard deviation `sd`."""
        # Rounding drops the last bits, in which machines' logarithms differ.
        return mean + sd * float(np.float32(NormalDist().inv_cdf(self.uniform())))


@dataclass(frozen=True)
class FileContent:
    """The value of a `File` setting that was given a path."""

    name: str
    text: str  # the parsed content, as JSON

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class File(Choice):
    """A setting that takes one of `choices` or a path. `setup` gets the name or `read(content)`."""

    read: Callable[[bytes], Any]

    @property
    def metavar(self) -> str:
        return "NAME|FILE"

    @property
    def allowed_values(self) -> str:
        return f"{', '.join(self.choices)} or a file"

    @property
    def accepts_text(self) -> bool:
        return True

    def is_path(self, value: Any) -> bool:
        return isinstance(value, str | Path) and self.find_name(value) is None

    def parse(self, value: Any) -> Any:
        if isinstance(value, FileContent):
            return value
        if not self.is_path(value):
            return super().parse(value)
        path = resolve_input_path(value)
        if not path.suffix and len(path.parts) <= 1 and not path.is_file():
            self.raise_invalid_value(value)
        with wrap_file_errors(value):
            content = read_bytes(path)
            try:
                return FileContent(path.stem, json.dumps(self.read(content), allow_nan=False))
            except ValueError as error:
                raise UserError(str(error)) from None
            except Exception:
                raise UserError(f"it cannot be read as a {self.label.lower()}") from None

    def step_value(self, value: Any, direction: int) -> Any:
        return super().step_value(value, direction) if value in self.choices else self.default

    def to_json(self, value: Any) -> Any:
        if isinstance(value, FileContent):
            return {"name": value.name, "content": json.loads(value.text)}
        return value

    def from_json(self, stored: Any) -> Any:
        """Return the value that `to_json` stored. A stored string is never treated as a path."""
        if not isinstance(stored, Mapping):
            return super().parse(stored)
        if stored.keys() != {"name", "content"} or not isinstance(stored["name"], str):
            raise SettingError(f"the stored {self.label.lower()} needs a name and a content")
        return FileContent(stored["name"], json.dumps(stored["content"]))


class _ArrayBacked:
    """A sequence that compiled code receives as an array."""

    @cached_property
    def array(self) -> Any:
        return _freeze_array(np.array(self))


class _ReadOnlyList(_ArrayBacked, list[Any]):
    def _reject(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(READ_ONLY_MESSAGE)

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _reject
    append = clear = extend = insert = pop = remove = reverse = sort = _reject


class _NestedTuple(_ArrayBacked, tuple[Any, ...]):
    pass


def freeze_field(value: Any) -> Any:
    """Return a read-only copy of a field of the result of `setup`.

    Raises:
        ValueError: `value` is not a number, an array of numbers, or sequences shaped like one.
    """
    is_flat = isinstance(value, tuple) and all(np.isscalar(item) for item in value)
    if isinstance(value, np.ndarray):
        value = _freeze_array(np.array(value, order="C"))
    elif isinstance(value, list | tuple | range) and not is_flat:
        items = map(_freeze_item, value)
        value = _ReadOnlyList(items) if isinstance(value, list) else _NestedTuple(items)
    compiled = to_compiled_value(value)
    for item in compiled if is_flat else [compiled]:
        dtype = np.asarray(item).dtype
        if dtype.kind not in "biuf" or (isinstance(item, int) and dtype.kind == "u"):
            raise ValueError(f"{item!r} is not numeric")
    return value


def to_compiled_value(value: Any) -> Any:
    """Return a result of `freeze_field` as the kernel takes it."""
    if isinstance(value, _ArrayBacked):
        return value.array
    return tuple(value) if isinstance(value, tuple) else value


def is_list_backed(value: Any) -> bool:
    """Return whether a result of `freeze_field` is an array only in compiled code."""
    return isinstance(value, _ArrayBacked)


def _freeze_item(item: Any) -> Any:
    if isinstance(item, list):
        return _ReadOnlyList(map(_freeze_item, item))
    return _freeze_array(item.copy()) if isinstance(item, np.ndarray) else item


def _freeze_array(array: Any) -> Any:
    array.flags.writeable = False
    return array
