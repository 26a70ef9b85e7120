"""One episode in an environment that renders, with its frames as small RGB arrays."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray
lazy from gymnasium.envs.registration import EnvSpec
lazy from PIL import Image

from tui_evo.errors import SettingError, quote_value
from tui_evo.worlds.gym.environments import EnvironmentBatch, StepRows, wrap_environment_errors
from tui_evo.worlds.gym.global_random import seed_global_random

_MAX_FRAME_SIZE = 200  # pixels, along the longer side
_TRANSPARENT_GRAY = 128  # behind an RGBA frame; it contrasts with both black and white
_HEADLESS_VARIABLES = {
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    "SDL_VIDEODRIVER": "offscreen",  # some environments draw nothing under "dummy"
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
}
_pygame_lock = Lock()
_open_environments: WeakSet[RenderingEnvironment] = WeakSet()


class RenderingEnvironment(EnvironmentBatch):
    """An `EnvironmentBatch` of one episode, which can be rendered until `close`."""

    def __init__(self, spec: EnvSpec) -> None:
        super().__init__(spec, isolate_random=True, render_mode="rgb_array")

    def reset(self, seeds: Sequence[int]) -> StepRows:
        with _run_headless():
            rows = super().reset(seeds)
            _open_environments.add(self)
        self._environment = self._active[0]
        return rows

    def step(self, actions: NDArray[Any]) -> StepRows:
        with _run_headless():
            return super().step(actions)

    def render(self) -> NDArray[np.uint8]:
        """Return a (rows, columns, 3) frame. Raises SettingError if there is none."""
        # Draws in `render` must not advance the episode's streams, or the replay would diverge.
        with _run_headless(), wrap_environment_errors(self._spec.id), seed_global_random(0):
            return _reduce_frame(self._convert_to_rgb(self._environment.render()))

    def close(self) -> None:
        """Close the environment only if it is the last, since that shuts down pygame for all."""
        with _run_headless(), wrap_environment_errors(self._spec.id), seed_global_random(0):
            if self in _open_environments:
                _open_environments.remove(self)
                if not _open_environments:
                    self._environment.close()

    def _finish_episode(self, episode: int) -> None:
        del self._active[episode]

    def _convert_to_rgb(self, frame: Any) -> NDArray[np.uint8]:
        """Accept grayscale, RGB or RGBA, as integers in 0..255, or floats or booleans in 0..1."""
        pixels = np.asarray(frame)
        if pixels.ndim == 2:
            pixels = pixels[..., None]
        is_image = pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4) and pixels.size
        if not is_image or pixels.dtype.kind not in "buif":
            actual = f"an array of shape {np.shape(frame)}" if pixels.ndim else quote_value(frame)
            raise SettingError(
                f"gym:{self._spec.id}: render() returned {actual}; "
                "expected an array of shape (height, width, 3)"
            )
        if pixels.dtype != np.uint8:
            values = np.nan_to_num(pixels.astype(float))
            scale = 255 if pixels.dtype.kind in "bf" and values.max() <= 1 else 1
            pixels = (values * scale).clip(0, 255).astype(np.uint8)
        if pixels.shape[2] == 4:
            alpha = pixels[..., 3:] / 255
            pixels = (pixels[..., :3] * alpha + _TRANSPARENT_GRAY * (1 - alpha)).astype(np.uint8)
        return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels


def _reduce_frame(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    factor = math.ceil(max(pixels.shape[:2]) / _MAX_FRAME_SIZE)
    if pixels.flags.c_contiguous:
        return np.asarray(Image.fromarray(pixels).reduce(factor))
    # pygame's frames are column-major, and transposing a whole one takes longer than drawing it.
    return np.asarray(Image.fromarray(pixels.swapaxes(0, 1)).reduce(factor)).swapaxes(0, 1)


@contextmanager
def _run_headless() -> Iterator[None]:
    """Suppress pygame's window, sound and banner, and restore `os.environ` on exit."""
    with _pygame_lock:
        previous = {name: os.environ[name] for name in _HEADLESS_VARIABLES if name in os.environ}
        os.environ.update(_HEADLESS_VARIABLES)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        finally:
            for name in _HEADLESS_VARIABLES:
                os.environ.pop(name, None)
            os.environ.update(previous)
