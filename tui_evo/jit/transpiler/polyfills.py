"""Plain Python versions of functions that numba lacks, or defines differently from CPython.

They are transpiled like a user's code, so `raise` defers the call to CPython.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

_POWERS_OF_TEN = tuple(10.0**exponent for exponent in range(16))


def select_max(first: Any, second: Any) -> Any:
    """Return the greater argument, or `first` if neither is, as `max` does."""
    return second if second > first else first


def select_min(first: Any, second: Any) -> Any:
    """Return the lesser argument, or `first` if neither is, as `min` does."""
    return second if second < first else first


def round_to_digits(number: Any, ndigits: int) -> float:
    """Return `round(number, ndigits)`. Only CPython's exact decimal arithmetic can settle a tie."""
    scale = _POWERS_OF_TEN[abs(ndigits)]
    scaled = number * scale if ndigits >= 0 else number / scale
    nearest = round(scaled)
    if abs(scaled - nearest) >= 0.5 - 1e-15 * abs(scaled):
        raise ArithmeticError
    return math.copysign(nearest / scale if ndigits >= 0 else nearest * scale, number)


def sort_by_keys(items: Any, keys: Any, reverse: bool) -> list[Any]:
    """Return `items` in the order of their `keys`, by a stable insertion sort."""
    order = [index for index in range(len(keys))]  # noqa: C416 (`list` is rewritten to this)
    for end in range(1, len(keys)):
        if keys[end] != keys[end]:  # the position of a NaN depends on the algorithm
            raise ArithmeticError
        position = end
        while position > 0:
            previous = keys[order[position - 1]]
            if not (previous < keys[end] if reverse else keys[end] < previous):
                break
            order[position] = order[position - 1]
            position -= 1
        order[position] = end
    if len(keys) > 0 and keys[0] != keys[0]:
        raise ArithmeticError
    return [items[index] for index in order]


def reverse_range(numbers: range) -> range:
    """Return `numbers` in reverse order."""
    start, step = numbers.start, numbers.step
    return range(start + (len(numbers) - 1) * step, start - step, -step)


def compute_log(x: float, base: float) -> float:
    """Return `math.log(x, base)`."""
    return math.log(x) / math.log(base)


def is_integer(number: float) -> bool:
    """Return `number.is_integer()`."""
    return number == math.floor(number)


def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def _compute_distance(p: Any, q: Any) -> float:
    if len(p) != len(q):
        raise ValueError
    total = 0.0
    for index in range(len(p)):
        difference = float(p[index]) - float(q[index])
        total += difference * difference
    return math.sqrt(total)


def _compute_divmod(x: Any, y: Any) -> tuple[Any, Any]:
    return x // y, x % y


def _compute_fmod(x: float, y: float) -> float:
    return math.copysign(abs(float(x)) % abs(float(y)), x)


def _is_close(a: float, b: float, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError
    a_float, b_float = float(a), float(b)
    difference, size = abs(a_float - b_float), max(abs(a_float), abs(b_float))
    return a_float == b_float or (
        difference < math.inf and difference <= max(rel_tol * size, abs_tol)
    )


def _compute_norm(x: Any) -> Any:
    return np.sqrt(np.sum(np.square(np.multiply(x, 1.0))))


def _compute_power(base: Any, exp: Any) -> Any:
    return base**exp


POLYFILLS: dict[Any, Callable[..., Any]] = {
    divmod: _compute_divmod,
    pow: _compute_power,
    math.dist: _compute_distance,
    math.fmod: _compute_fmod,
    math.isclose: _is_close,
    np.clip: _clip,
    np.linalg.norm: _compute_norm,
}
