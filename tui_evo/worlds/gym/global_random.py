"""Gives each episode its own state of the global `random` and `numpy.random` generators."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, NamedTuple, Self

import numpy as np

_lock = RLock()  # held while the global generators hold an episode's state


class GlobalRandomSnapshot(NamedTuple):
    """The complete state of both global generators."""

    python_state: tuple[Any, ...]
    bit_generator: np.random.BitGenerator
    numpy_state: dict[str, Any]

    @classmethod
    def capture(cls) -> Self:
        """Return the current state."""
        with _lock:
            numpy_state = np.random.get_state(legacy=False)
            return cls(random.getstate(), np.random.get_bit_generator(), numpy_state)

    def is_current(self) -> bool:
        """Return whether neither generator has been used since the capture."""
        current = self.capture()
        return self.python_state == current.python_state and _is_equal(
            self.numpy_state, current.numpy_state
        )

    def restore(self) -> None:
        """Put both generators back into the captured state."""
        with _lock:
            random.setstate(self.python_state)
            np.random.set_bit_generator(self.bit_generator)
            np.random.set_state(self.numpy_state)


class EpisodeRandomState:
    """A context in which the global generators continue one episode's streams from `seed`.

    Enter it only inside `preserve_global_random`.
    """

    def __init__(self, seed: int) -> None:
        self._python_state = random.Random(seed).getstate()
        self._bit_generator = np.random.MT19937(seed)

    def __enter__(self) -> None:
        random.setstate(self._python_state)
        np.random.set_bit_generator(self._bit_generator)

    def __exit__(self, *_: object) -> None:
        self._python_state = random.getstate()


@contextmanager
def preserve_global_random() -> Iterator[None]:
    """Restore both global generators on exit. Other threads wait to enter."""
    with _lock:
        snapshot = GlobalRandomSnapshot.capture()
        try:
            yield
        finally:
            snapshot.restore()


@contextmanager
def seed_global_random(seed: int) -> Iterator[None]:
    """Seed both global generators with `seed`, and restore them on exit."""
    with preserve_global_random(), EpisodeRandomState(seed):
        yield


def _is_equal(first: Any, second: Any) -> bool:
    """Compare nested dictionaries whose values may be arrays."""
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(_is_equal(first[k], second[k]) for k in first)
    return np.array_equal(first, second)
