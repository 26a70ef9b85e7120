"""Math functions in plain Python that give the same bits on every machine, compiled or not.

They use only correctly rounded operations, and no call that would prevent vectorization.
"""

import math
from collections.abc import Iterable, Sequence
from math import sqrt as sqrt

import numpy as np
from numpy.typing import NDArray

Walls = NDArray[np.float64]  # shape (walls, 4): x1, y1, x2, y2

_ROUNDING_BIAS = 1.5 * 2**52  # adding and then subtracting it rounds to the nearest integer
# The high parts end in zero bits, so that their integer multiples are exact (Cody and Waite).
_PI_HIGH, _PI_LOW = 3.1415926534682512, 1.2154201013012384e-10
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_MIN_EXP_ARGUMENT, _MAX_EXP_ARGUMENT = -708.0, 709.0


def clamp(x: float, low: float, high: float) -> float:
    """Return `x` limited to [low, high]."""
    return low if x < low else high if x > high else x


def sin(x: float) -> float:
    """Return the sine of `x` radians."""
    r, is_odd = _reduce_angle(x)
    z = r * r
    z2 = z * z
    low = (-1 / 6 + z * (1 / 120)) + z2 * (-1 / 5040 + z * (1 / 362880))
    high = (-1 / 39916800 + z * (1 / 6227020800)) + z2 * (
        (-1 / 1307674368000 + z * (1 / 355687428096000)) + z2 * -8.1724e-18
    )
    sine = r + r * z * (low + z2 * z2 * high)
    return -sine if is_odd else sine


def cos(x: float) -> float:
    """Return the cosine of `x` radians."""
    r, is_odd = _reduce_angle(x)
    z = r * r
    z2 = z * z
    low = (-1 / 2 + z * (1 / 24)) + z2 * (-1 / 720 + z * (1 / 40320))
    high = (-1 / 3628800 + z * (1 / 479001600)) + z2 * (
        (-1 / 87178291200 + z * (1 / 20922789888000)) + z2 * -1.5518e-16
    )
    cosine = 1.0 + z * (low + z2 * z2 * high)
    return -cosine if is_odd else cosine


def _reduce_angle(x: float) -> tuple[float, bool]:
    """Return x - kπ for the nearest integer k, and whether k is odd."""
    k = (x * (1 / math.pi) + _ROUNDING_BIAS) - _ROUNDING_BIAS
    half_k = k * 0.5
    return (x - k * _PI_HIGH) - k * _PI_LOW, (half_k + _ROUNDING_BIAS) - _ROUNDING_BIAS != half_k


def exp(x: float) -> float:
    """Return e to the power `x`. The result is 0 below -708, and infinite above 709."""
    if not _MIN_EXP_ARGUMENT <= x <= _MAX_EXP_ARGUMENT:
        return 0.0 if x < 0 else x * math.inf
    k = (x * (1 / _LN2_HIGH) + _ROUNDING_BIAS) - _ROUNDING_BIAS
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    low = (1 / 2 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600 + r * (1 / 6227020800))
    return (1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))) * compute_power_of_two(k)


def atan(x: float) -> float:
    """Return the arc tangent of `x`, from -π/2 to π/2."""
    return atan2(x, 1.0)


def atan2(y: float, x: float) -> float:
    """Return the angle of the point (x, y), from -π to π."""
    abs_x, abs_y = abs(float(x)), abs(float(y))
    if abs_y > 2.414 * abs_x:
        base_angle, numerator, denominator = math.pi / 2, -abs_x, abs_y
    elif abs_y > 0.66 * abs_x:
        base_angle, numerator, denominator = math.pi / 4, abs_y - abs_x, abs_y + abs_x
    else:
        base_angle, numerator, denominator = 0.0, abs_y, abs_x if abs_x != 0 else 1.0
    t = numerator / denominator
    z = t * t  # Moshier's rational approximation, for t up to 0.66
    p = ((-0.8750608600031904 * z - 16.157537187333652) * z - 75.00855792314705) * z
    p = (p - 122.88666844901361) * z - 64.85021904942025
    q = ((z + 24.858464901423062) * z + 165.02700983169885) * z
    q = ((q + 432.88106049129027) * z + 485.3903996359137) * z + 194.5506571482614
    angle = base_angle + (t + t * z * p / q)
    return math.copysign(math.pi - angle if x < 0 else angle, y)


def walls_from(segments: Iterable[Sequence[float]]) -> Walls:
    """Return `segments`, each (x1, y1, x2, y2), as the array for `ray` and `distance_to`."""
    rows = [(x1, y1, x2, y2) for x1, y1, x2, y2 in segments]
    return np.array(rows, np.float64).reshape(-1, 4)


def ray(x: float, y: float, angle: float, walls: Walls, reach: float) -> float:
    """Return the distance from (x, y) to the first wall at `angle` radians, at most `reach`."""
    dx, dy, coordinates = cos(angle), sin(angle), walls.flat
    min_key = to_sort_key(float(reach))
    for wall in range(walls.size // 4):
        x1, y1 = coordinates[4 * wall] - x, coordinates[4 * wall + 1] - y
        x2, y2 = coordinates[4 * wall + 2] - x, coordinates[4 * wall + 3] - y
        # Adjacent walls compute the same side for a shared endpoint, so no ray passes between them.
        side1, side2 = dx * y1 - dy * x1, dx * y2 - dy * x2
        if side1 * side2 <= 0 and side1 != side2:
            distance = (x1 * y2 - y1 * x2) / (side2 - side1)
            if distance >= 0:
                min_key = min(min_key, to_sort_key(abs(distance)))
    return from_sort_key(min_key)


def distance_to(x: float, y: float, walls: Walls) -> float:
    """Return the distance from (x, y) to the nearest wall."""
    min_key, coordinates = to_sort_key(math.inf), walls.flat
    for wall in range(walls.size // 4):
        x1, y1 = coordinates[4 * wall], coordinates[4 * wall + 1]
        dx, dy = coordinates[4 * wall + 2] - x1, coordinates[4 * wall + 3] - y1
        squared_length = dx * dx + dy * dy
        dot_product = (x - x1) * dx + (y - y1) * dy
        fraction = clamp(dot_product / (squared_length if squared_length > 0 else 1.0), 0.0, 1.0)
        offset_x, offset_y = x1 + fraction * dx - x, y1 + fraction * dy - y
        min_key = min(min_key, to_sort_key(offset_x * offset_x + offset_y * offset_y))
    return sqrt(from_sort_key(min_key))


# In compiled code, `transpiler/backend.py` replaces the next three with operations on the bits.


def compute_power_of_two(exponent: float) -> float:
    """Return 2 to the power `exponent`, which has an integer value."""
    return math.ldexp(1.0, int(exponent))


def to_sort_key(value: float) -> float:
    """Return a key that sorts as the non-negative `value` does."""
    return value


def from_sort_key(key: float) -> float:
    """Return the value that `to_sort_key` converted to `key`."""
    return float(key)
