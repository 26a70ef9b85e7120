"""Terrains: a constant grade plus periodic waves, so that height has a closed form."""

from typing import Any, NamedTuple

import numpy as np

from tui_evo.arrays import FloatArray

# height, wavelength, phase, rising fraction, roundness
Wave = tuple[float, float, float, float, float]
# Offsets within one wave of a wave table. RISE and FALL are the slopes of its two sides.
AMPLITUDE, FREQUENCY, PHASE, RISE, FALL, ROUNDNESS, _WAVE_STRIDE = range(7)


class Terrain(NamedTuple):
    """A ground profile. `grade` is its mean slope."""

    description: str
    grade: float = 0.0
    waves: tuple[Wave, ...] = ()

    def build_wave_table(self) -> FloatArray:
        """Return the waves as the flat float32 table that `compute_height` reads."""
        rows = [
            (
                amplitude,
                1 / wavelength,
                phase,
                0.5 / rising_fraction,
                0.5 / (1 - rising_fraction),
                roundness,
            )
            for amplitude, wavelength, phase, rising_fraction, roundness in self.waves
        ]
        return np.array(rows, np.float32).ravel()


TERRAINS = {
    "flat": Terrain("level ground"),
    "slope": Terrain("uphill, 15 in 100", 0.15),
    "hills": Terrain("rounded, 0.8 high and 8 apart", 0, ((0.8, 8, -0.0625, 0.5, 1),)),
    # The wave falls as fast as the grade rises, which makes each tread level.
    "steps": Terrain("a stair, 0.2 up every 2", 0.1, ((0.19375, 2, -0.75, 1 / 32, 0),)),
    "rough": Terrain(
        "bumps that never quite repeat",
        0,
        ((0.16, 2.3, 0.1, 0.5, 0), (0.09, 0.97, 0.4, 0.35, 0), (0.04, 0.41, 0.7, 0.6, 0)),
    ),
}


def compute_height(x: Any, grade: np.float32, waves: Any, offset: int, table_size: int) -> Any:
    """Return the ground height at `x`, which is a number, an array or SIMD lanes.

    The wave table is `waves[offset : offset + table_size]`.
    """
    total = x * grade
    for wave in range(offset, offset + table_size, _WAVE_STRIDE):
        cycles = x * waves[wave + FREQUENCY] + waves[wave + PHASE]
        phase = cycles - cycles // 1.0
        rise, fall = phase * waves[wave + RISE], (1.0 - phase) * waves[wave + FALL]
        level = rise + fall - abs(rise - fall)  # 2 · min(rise, fall): a triangle wave in [0, 1]
        if waves[wave + ROUNDNESS] > 0:
            level = level + (level * level * (3.0 - 2.0 * level) - level) * waves[wave + ROUNDNESS]
        total = total + level * waves[wave + AMPLITUDE]
    return total
