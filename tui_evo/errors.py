"""Errors that a user can fix. Each message is one line: the subject, the cause and the remedy."""

import reprlib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

# Control characters, lone surrogates, line breaks, and format marks such as direction overrides.
_UNPRINTABLE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp", "Cf"}
_MAX_MESSAGE_LENGTH = 1000


class UserError(ValueError):
    """The base class of errors that are shown without a traceback, truncated and escaped."""

    def __init__(self, message: str) -> None:
        super().__init__(escape_unprintable(message[:_MAX_MESSAGE_LENGTH]))


class SettingError(UserError):
    """A setting or argument is invalid."""


class FileError(UserError):
    """A file or run cannot be used. The message is `reason`, after the path or name `source`."""

    def __init__(self, reason: str, source: object = None) -> None:
        super().__init__(reason if source is None else f"{source}: {reason}")
        self.reason = escape_unprintable(reason)


@contextmanager
def wrap_file_errors(source: object) -> Iterator[None]:
    """Convert a `UserError` or `OSError` in the block to a `FileError` that names `source`."""
    try:
        yield
    except UserError as error:
        raise FileError(str(error), source) from None
    except OSError as error:
        cause = error.strerror or str(error)
        raise FileError(cause[:1].lower() + cause[1:], source) from None


def describe_error(error: BaseException) -> str:
    """Return a printable message for `error`, with its class name unless it is a `UserError`."""
    message = error if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return escape_unprintable(message)


def escape_unprintable(text: object) -> str:
    """Return `str(text)` with an escape sequence for each character that a terminal interprets."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _UNPRINTABLE_CATEGORIES else char
        for char in str(text)
    )


def quote_value(value: object) -> str:
    """Return the `repr` of a user's `value` for a message, abbreviated if it is long or deep."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return reprlib.repr(value)
