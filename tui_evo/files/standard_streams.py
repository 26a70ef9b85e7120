"""Reserves the process's stdout for results, because a world's code may write to it at any time."""

import fcntl
import os
import sys
from typing import TextIO

_STDOUT, _STDERR = 1, 2
_MIN_DUPLICATE_DESCRIPTOR = 100  # above those that a user may name, as in /dev/fd/3

_reserved_stdout: TextIO | None = None
_muted_stderr_descriptor: int | None = None


def reserve_stdout() -> None:
    """Send `sys.stdout` and descriptor 1 to stderr until the process exits.

    Afterwards only `get_stdout()` reaches the original stdout. Child processes, C libraries and
    exit handlers do not. This has no effect if the caller has replaced `sys.stdout`.
    """
    global _reserved_stdout
    if _reserved_stdout or not sys.__stdout__ or sys.stdout is not sys.__stdout__:
        return
    sys.__stdout__.reconfigure(line_buffering=True, errors="backslashreplace")  # also flushes
    _reserved_stdout = os.fdopen(
        _duplicate_descriptor(_STDOUT), "w", encoding=sys.stdout.encoding, errors="backslashreplace"
    )
    if sys.stderr:
        os.dup2(_STDERR, _STDOUT)
    else:
        _discard_writes(_STDOUT)


def get_stdout() -> TextIO:
    """Return the stream for results: the reserved stdout, or else `sys.stdout`."""
    return _reserved_stdout or sys.stdout


def resolve_descriptor(descriptor: int) -> int:
    """Return the descriptor that now holds what the parent process passed as `descriptor`."""
    return _reserved_stdout.fileno() if _reserved_stdout and descriptor == _STDOUT else descriptor


def mute_output() -> None:
    """Discard writes to descriptors 1 and 2 until `unmute_output`, if stdout is reserved."""
    global _muted_stderr_descriptor
    if _reserved_stdout and sys.__stderr__ and _muted_stderr_descriptor is None:
        _muted_stderr_descriptor = _duplicate_descriptor(_STDERR)
        _discard_writes(_STDOUT)
        _discard_writes(_STDERR)


def unmute_output() -> None:
    """Send descriptors 1 and 2 to the original stderr again."""
    global _muted_stderr_descriptor
    descriptor, _muted_stderr_descriptor = _muted_stderr_descriptor, None
    if descriptor is not None:
        os.dup2(descriptor, _STDOUT)
        os.dup2(descriptor, _STDERR)
        os.close(descriptor)


def _duplicate_descriptor(descriptor: int) -> int:
    return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _MIN_DUPLICATE_DESCRIPTOR)


def _discard_writes(descriptor: int) -> None:
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null_descriptor, descriptor)
    os.close(null_descriptor)
