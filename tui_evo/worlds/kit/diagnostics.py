"""Converts an error in a world file to a one-line message with the file's name and line."""

import math
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from tui_evo.errors import UserError
from tui_evo.parallel.tasks import Timeout, UserCodeTimeout
from tui_evo.sources import PACKAGE_DIRECTORY
from tui_evo.worlds.kit.api import READ_ONLY_MESSAGE, Random

TIMEOUT_SECONDS = 10.0  # for running a world file, probing its hooks, or one call to a hook
_LIBRARY_DIRECTORIES = (
    str(Path(sys.prefix, "lib")),
    str(Path(sys.base_prefix, "lib")),
    str(PACKAGE_DIRECTORY),
)


class WorldError(UserError):
    """An error in the code of a world file."""


def create_world_error(file: str, line: int | None, message: str) -> WorldError:
    """Return an error whose text is the name of `file`, then `line` if any, then `message`."""
    name = Path(file).name
    return WorldError(f"{name}, line {line}: {message}" if line else f"{name}: {message}")


def to_world_error(error: BaseException, file: str) -> WorldError:
    """Return `error` as a WorldError at the innermost line of user code in its traceback."""
    if isinstance(error, WorldError):
        return error
    if isinstance(error, SyntaxError):
        return create_world_error(
            error.filename or file, error.lineno, f"this is not Python: {error.msg}"
        )
    locations = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_user_frame(frame, file)
    ]
    if isinstance(error, SystemExit):
        message = "a world may not exit the program"
    elif isinstance(error, UserCodeTimeout):
        message = f"this was still running after {TIMEOUT_SECONDS:g} s; does the loop ever end?"
    elif isinstance(error, AttributeError) and isinstance(error.obj, Random):
        message = f"random has no {error.name}; it has uniform, normal, random, randint and choice"
    elif isinstance(error, AttributeError) and str(error) == "can't set attribute":
        message = "a State cannot be changed; make a new one, as with state._replace(x=1.0)"
    elif isinstance(error, ValueError) and "read-only" in str(error):
        message = READ_ONLY_MESSAGE
    else:
        detail = str(error).strip().partition("\n")[0]
        message = f"{detail} ({type(error).__name__})" if detail else type(error).__name__
    if not locations:
        return create_world_error(file, None, message)
    return create_world_error(*locations[-1], message)


@contextmanager
def guard_user_code(file: str) -> Iterator[None]:
    """Run the block with a timeout, and raise any error in it as a WorldError about `file`."""
    try:
        with Timeout(TIMEOUT_SECONDS):
            yield
    except (Exception, SystemExit, UserCodeTimeout) as error:
        raise to_world_error(error, file) from None


def locate_invalid_result(function: Any, call: Callable[[], object], message: str) -> WorldError:
    """Repeat `call`, which calls `function`, and return an error with `message` and a line.

    The line is the first that produces a NaN, or else the one that returns.
    """
    code = function.__code__
    location, nan_location = (code.co_filename, code.co_firstlineno), None

    def trace(frame: FrameType, event: str, result: Any) -> Any:
        nonlocal location, nan_location
        if not _is_user_frame(frame, code.co_filename):
            return None
        if not nan_location and any(map(_is_nan, (*frame.f_locals.values(), result))):
            nan_location = location
        location = frame.f_code.co_filename, frame.f_lineno
        return trace

    debugger_trace = sys.gettrace()
    sys.settrace(debugger_trace or trace)
    try:
        call()
    finally:
        sys.settrace(debugger_trace)
    return create_world_error(*(nan_location or location), message)


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _is_user_frame(frame: FrameType, file: str) -> bool:
    frame_file = frame.f_code.co_filename
    return frame_file == file or not frame_file.startswith((*_LIBRARY_DIRECTORIES, "<"))
