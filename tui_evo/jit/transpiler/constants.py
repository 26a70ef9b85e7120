"""The global values that compiled code holds a copy of, and the check that they stay unchanged."""

from collections.abc import Callable, Hashable, Iterable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

INT64_RANGE = range(-(2**63), 2**63)


class GlobalRead(NamedTuple):
    """A read of a global, or of an attribute or item of one, that was resolved at compile time."""

    file: str
    line: int
    source: str
    read: Callable[[], object]
    snapshot: object

    def has_changed(self) -> bool:
        """Return whether the read would now give another value."""
        try:
            return [self.read()] != [self.snapshot]  # lists compare their items by identity first
        except LookupError, AttributeError, ValueError:  # deleted, or another array
            return True


def take_snapshot(value: Any) -> Any:
    """Return a copy of the containers in `value`. Its arrays are made read-only, not copied."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, list):
        return [*map(take_snapshot, value)]
    elif isinstance(value, tuple):
        return tuple(map(take_snapshot, value))
    elif isinstance(value, dict):
        return {key: take_snapshot(item) for key, item in value.items()}
    elif isinstance(value, set):
        return set(value)
    return value


def is_named_tuple_class(value: object) -> bool:
    """Return whether `value` is a class that `NamedTuple` or `namedtuple` made, not a subclass."""
    return isinstance(value, type) and issubclass(value, tuple) and "_fields" in vars(value)


def freeze(value: Any) -> Any:
    """Return `value` as a constant that numba accepts, with its lists as tuples.

    Raises:
        TypeError: It has no such form. The message describes the part that has none.
    """
    if isinstance(value, int) and int(value) not in INT64_RANGE:
        raise TypeError("an int of more than 64 bits")
    if value is None or type(value) in (bool, int, float, str):
        return value
    for base_type in (int, float, str):  # as in IntEnum and numpy.float64
        if isinstance(value, base_type):
            return base_type(value)
    if isinstance(value, np.int64 | np.bool_):
        return value.item()
    if isinstance(value, np.generic) or type(value) is np.ndarray:
        if value.dtype.kind not in "biuf":
            raise TypeError(f"an array of dtype {value.dtype}")
        return value.copy()
    if is_named_tuple_class(type(value)):
        return value._make(map(freeze, value))
    if isinstance(value, list | range) or type(value) is tuple:
        return tuple(map(freeze, value))
    if isinstance(value, Enum):
        return value
    raise TypeError(f"a {type(value).__name__}")


def describe(value: Any) -> Hashable:
    """Return everything about a frozen constant that can affect the code compiled with it."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value).__name__, value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return describe(type(value)), *map(describe, value)
    if is_named_tuple_class(value):
        defaults = value._field_defaults.values()
        return value.__qualname__, value._fields, *map(describe, map(freeze, defaults))
    if isinstance(value, Enum):
        members = ((member.name, describe(freeze(member.value))) for member in type(value))
        return type(value).__qualname__, value.name, *members
    if callable(value):
        return getattr(value, "__module__", None), value.__name__
    return repr(value)


def iter_items(value: Any) -> Iterable[Any]:
    """Yield `value` and, if it is a tuple or a list, all that it contains."""
    yield value
    if isinstance(value, tuple | list):
        for item in value:
            yield from iter_items(item)
