"""Reads files within a size limit, identifies their format, and parses and validates JSON."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import rapidjson

from tui_evo.errors import UserError, quote_value
from tui_evo.files.paths import PathLike, require_regular_file, resolve_input_path

MAX_FILE_BYTES = 8_000_000
EXPORT_MARKER = "A brain exported by tui-evo"  # the first words of an exported policy
DECIMAL_COMMA_HINT = "write decimals with a point, as in 0.5, not with a comma"

_PREFIX_BYTES = 4096
_MAX_DEPTH = 200
_MAX_EXACT_INTEGER = 2**53  # a float represents every integer up to this
_TOO_DEEP = f"the JSON is nested too deeply; the limit is {_MAX_DEPTH} levels"
# Each pattern is matched at the offset where the parser stopped, and may look behind it.
_HINT_BY_PATTERN = {
    r"(?i:[-+]?(nan|inf(inity)?))\b(?!\s*:)|(?<=-)(?i:inf)": (
        "every number must be finite, not NaN or Infinity"
    ),
    r"(?<=\d,)\d": DECIMAL_COMMA_HINT,
    r"['‘’“”„«]": 'put keys and text in straight double quotes, as in "name"',
    r"```": "remove the lines of ``` around it",
    r"#": "begin a comment with //, not #",
    r"[−–—]": "write a minus sign as a plain hyphen, -",
    r"[^\S \t\r\n]|[\u200b\ufeff]": "replace the special space here with a plain one",
    r";": "put commas between items, not semicolons",
    r"\(": "put a list in square brackets, as in [0, 1]",
    r"=": "put a colon after a key, not an equals sign",
    r"(True|False|None)\b": "write true, false and null in small letters",
    r"\.\d|\+\d|(?<=0)\d|(?<=\d\.)": "write numbers as in 5, 0.5 or -0.5",
    r"[^\W\d]\w*\s*:": 'put each key in double quotes, as in "name"',
    r",": "a value is missing before this comma",
}


def open_regular_file(path: PathLike) -> IO[bytes]:
    """Open `path` for reading, or if it does not exist, the same name with `.json` added.

    Raises:
        UserError: If it is a directory, or a pipe or device, which could block or never end.
    """
    resolved_path = resolve_input_path(path)
    require_regular_file(resolved_path)
    return resolved_path.open("rb")


def read_bytes(path: PathLike) -> bytes:
    """Return a regular file's content. Raise `UserError` if it is blank or too large."""
    with open_regular_file(path) as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"the file is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    if not content.strip():
        raise UserError("the file is empty")
    return content


class FileFormat(NamedTuple):
    """A format that this program writes, and a test of whether an existing file has it."""

    description: str  # as in "the file is not a champion"
    matches: Callable[[Path], bool]


def create_prefix_matcher(pattern: bytes) -> Callable[[Path], bool]:
    """Return a test of whether a file's first 4 kB match the regular expression `pattern`."""

    def has_prefix(path: Path) -> bool:
        with open_regular_file(path) as file:
            return re.match(pattern, file.read(_PREFIX_BYTES)) is not None

    return has_prefix


def _is_champion_file(path: Path) -> bool:
    try:
        document = parse_json(read_bytes(path))
    except UserError:
        return False
    return isinstance(document, dict) and document.get("format") == "tui-evo-champion"


CHAMPION_FILE = FileFormat("a champion", _is_champion_file)
# A run is a zip archive whose first member is run.json.
RUN_FILE = FileFormat("a run", create_prefix_matcher(rb"(?s)PK\x03\x04.{26}run\.json"))
GIF_FILE = FileFormat("a GIF", create_prefix_matcher(rb"GIF8[79]a"))
PYTHON_POLICY_FILE = FileFormat(
    "an exported brain", create_prefix_matcher(f'"""{EXPORT_MARKER}'.encode())
)
C_POLICY_FILE = FileFormat(
    "an exported brain", create_prefix_matcher(f"// {EXPORT_MARKER}".encode())
)


class _ObjectItems(list[tuple[str, Any]]):
    """A JSON object's keys and values in source order, including duplicate keys."""


class _Decoder(rapidjson.Decoder):
    def start_object(self) -> _ObjectItems:
        return _ObjectItems()


def parse_json(content: bytes) -> Any:
    """Return the normalized document in `content`, which may have comments and trailing commas.

    Raises:
        UserError: If `content` is invalid. A syntax error has a position and, if possible, a hint.
    """
    decode = _Decoder(
        parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS,
        number_mode=rapidjson.NM_NONE,  # no NaN or Infinity
    )
    try:
        text = content.decode(json.detect_encoding(content))
        document = decode(text)
    except UnicodeDecodeError:
        raise UserError("not text in UTF-8 or UTF-16") from None
    except rapidjson.JSONDecodeError as error:
        raise UserError(_describe_syntax_error(text, str(error))) from None
    except RecursionError:
        raise UserError(_TOO_DEEP) from None
    except ValueError:
        raise UserError("the JSON holds a number with too many digits") from None
    return normalize_json(document)


def normalize_json(value: Any, depth: int = 0) -> Any:
    """Return `value` with lower-case keys, integral floats as ints, and numpy's types as Python's.

    Raises:
        UserError: If a key appears twice, or the nesting, which starts at `depth`, is too deep.
    """
    if isinstance(value, float):
        is_integer = value.is_integer() and abs(value) < _MAX_EXACT_INTEGER
        return int(value) if is_integer else float(value)
    if isinstance(value, int | str):
        return value
    if depth >= _MAX_DEPTH:
        raise UserError(_TOO_DEEP)
    if isinstance(value, _ObjectItems):
        return _normalize_object(value, depth + 1)
    if isinstance(value, dict):
        return _normalize_object(value.items(), depth + 1)
    if isinstance(value, list | tuple):
        return [normalize_json(item, depth + 1) for item in value]
    return normalize_json(value.tolist(), depth + 1) if hasattr(value, "tolist") else value


def convert_document[T](document: object, schema: type[T]) -> T:
    """Return `document` as the msgspec type `schema`, or raise a `UserError` that names the key."""
    try:
        return msgspec.convert(document, schema)
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`").replace("Object contains ", "")
        if message.startswith(("Expected `float`, got `str`", "Expected `int`, got `str`")):
            message += "; write a number there, without quotes"
        raise UserError(message[:1].lower() + message[1:]) from None
    except UnicodeEncodeError:
        raise UserError("the JSON holds half of a Unicode character") from None


def require_format(document: object, format_name: str, max_version: int) -> None:
    """Raise `UserError` unless `format` is "tui-evo-`format_name`" and `version` is supported."""
    actual_format = document.get("format") if isinstance(document, dict) else None
    if not isinstance(document, dict) or actual_format != f"tui-evo-{format_name}":
        detail = f" (its format is {quote_value(actual_format)})" if actual_format else ""
        raise UserError(f"not a tui-evo {format_name} file{detail}")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise UserError(f"the version must be a whole number from 1, not {quote_value(version)}")
    if version > max_version:
        raise UserError(f"format version {quote_value(version)} needs a newer tui-evo")


def _normalize_object(pairs: Iterable[tuple[Any, Any]], depth: int) -> dict[str, Any]:
    items = [(str(key).strip().lower(), normalize_json(value, depth)) for key, value in pairs]
    mapping = dict(items)
    if len(mapping) < len(items):
        [(key, _)] = Counter(key for key, _ in items).most_common(1)
        raise UserError(f"the key {quote_value(key)} appears twice")
    return mapping


def _describe_syntax_error(text: str, parser_message: str) -> str:
    """Return one line for RapidJSON's message, which is `Parse error at offset BYTES: Cause.`"""
    location, _, cause = parser_message.partition(": ")
    byte_offset = int(location.rpartition(" ")[2])
    parsed_text = text.encode()[:byte_offset].decode(errors="ignore")
    offset = len(parsed_text)
    line, column = parsed_text.count("\n") + 1, offset - parsed_text.rfind("\n")
    position = f"(line {line}, column {column})"
    if not text[offset:].strip() or "closing quotation" in cause:
        return f"the JSON is cut off {position}"
    for pattern, hint in _HINT_BY_PATTERN.items():
        if re.compile(pattern).match(text, offset):
            return f"not valid JSON: {hint} {position}"
    return f"not valid JSON: {cause.lower().rstrip('.')} {position}"
