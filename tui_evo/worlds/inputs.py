"""Records the helper modules and data files that a user's world reads, and detects their edits."""

import ast
import hashlib
import os
import sys
import sysconfig
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple, cast

from platformdirs import user_cache_path

MAX_COPIED_BYTES = 16_000_000  # of all inputs together; a file beyond that has only a digest
BUILTINS_KEY = "__world_inputs__"  # in the builtins of a world's modules: its WorldInputs

_PACKAGE_DIRECTORY_NAMES = {"site-packages", "dist-packages"}
_LIBRARY_DIRECTORIES = (
    sysconfig.get_path("stdlib"),
    str(Path(__file__).parent.parent),
    *("/dev", "/etc", "/proc", "/sys", "/usr/share"),
)

FileDigests = Sequence[tuple[str, str]]  # (path relative to the world's directory, digest)


class InputFile(NamedTuple):
    """A file as it was when a world first read it."""

    path: Path
    digest: str
    content: bytes | None  # None if it would exceed MAX_COPIED_BYTES
    modified_ns: int

    def is_current(self) -> bool:
        """Return whether the file on disk is unchanged."""
        with suppress(OSError):
            if self.content is None:
                return self.path.stat().st_mtime_ns == self.modified_ns
            return self.path.read_bytes() == self.content
        return False


class WorldInputs:
    """The files that one loaded world has read so far, each as it was when first read."""

    def __init__(self, main_file: Path) -> None:
        self.main_file = main_file
        self.directories = [*dict.fromkeys([main_file.parent, main_file.resolve().parent])]
        self._files: dict[str, InputFile] = {}
        self._seen_paths: set[Path] = set()
        _install_audit_hook()

    @property
    def files(self) -> dict[str, InputFile]:
        """A snapshot, keyed by path relative to the world's directory."""
        return dict(sorted(self._files.copy().items()))

    @property
    def digests(self) -> FileDigests:
        """The name and the digest of each recorded file, sorted by name."""
        return [(name, file.digest) for name, file in self.files.items()]

    def record_reads[T](self, function: Callable[[], T]) -> T:
        """Call `function`, and record the files that it opens."""
        return function()  # `_find_reader` looks for this frame

    def record_file(self, path: Path) -> None:
        """Add `path`, unless it is known, ignored, part of a library or no regular file."""
        if path in self._seen_paths or not os.path.isfile(path):  # noqa: PTH113 (never raises)
            return
        self._seen_paths.add(path)
        if is_library_file(path) or path.is_relative_to(user_cache_path("tui-evo")):
            return
        with suppress(OSError):
            status = path.stat()
            copied_bytes = sum(len(file.content or b"") for file in self._files.copy().values())
            if path.suffix == ".py" or copied_bytes + status.st_size <= MAX_COPIED_BYTES:
                content = path.read_bytes()
                digest = hash_content(path.name, content)
            else:
                content, digest = None, _hash_file(path)
            self._files[self.get_name(path)] = InputFile(path, digest, content, status.st_mtime_ns)

    def ignore_file(self, path: Path) -> None:
        """Never count `path` as an input: it is the world's own source, or its output."""
        self._seen_paths.add(path)
        self._files.pop(self.get_name(path), None)

    def get_name(self, path: Path) -> str:
        """Return `path` relative to the world's directory, or to that of its symlink's target."""
        parents = (each for each in self.directories if path.is_relative_to(each))
        return os.path.relpath(path, max(parents, default=self.directories[0]))

    def find_stale_files(self) -> list[str]:
        """Return the names of the recorded files that are no longer on disk, byte for byte."""
        return [name for name, file in self.files.items() if not file.is_current()]

    def find_changed_file(self, expected: FileDigests, *, complete: bool) -> str | None:
        """Return the name of the first file that differs from `expected`, or None.

        A file that the world has not read yet is looked up on disk. With `complete`, the world has
        been constructed: such a file must then exist, and is recorded.
        """
        files, unread_paths = self.files, []
        for name, digest in expected:
            if actual := _find_digests(files, name):
                if digest not in actual:
                    return name
                continue
            paths = (Path(os.path.normpath(each / name)) for each in self.directories)
            path = next(filter(os.path.isfile, paths), None)
            if path is None or is_library_file(path):
                if complete:
                    return name
            elif _hash_file(path) == digest:
                unread_paths.append(path)
            else:
                return name
        for path in unread_paths if complete else ():
            self.record_file(path)
        return None


def _find_digests(files: dict[str, InputFile], name: str) -> set[str]:
    """Return the digests of the `files` that `name` may refer to.

    A file outside the world's directory is matched by its base name, because its relative path
    changes when the world is moved.
    """
    if name in files:
        return {files[name].digest}
    return {
        file.digest
        for other, file in files.items()
        if file.path.name == Path(name).name
        and os.pardir in (*Path(name).parts, *Path(other).parts)
    }


def is_library_file(path: Path) -> bool:
    """Return whether `path` belongs to Python, an installed package or the operating system."""
    return not _PACKAGE_DIRECTORY_NAMES.isdisjoint(path.parts) or any(
        map(path.is_relative_to, _LIBRARY_DIRECTORIES)
    )


def hash_content(name: str, content: bytes) -> str:
    """Return a SHA-256 digest of the file `name`: `hash_source` for Python, else of its bytes."""
    if name.lower().endswith(".py"):
        with suppress(SyntaxError, ValueError, RecursionError):
            return hash_source(content)
    return hashlib.sha256(content).hexdigest()


@lru_cache(maxsize=256)
def hash_source(source: str | bytes) -> str:
    """Return a digest of Python source that ignores comments, docstrings and formatting.

    Docstrings count in a module that mentions `__doc__`. Raises SyntaxError.
    """
    tree = ast.parse(source)
    if "'__doc__'" not in ast.dump(tree):
        for node in ast.walk(tree):
            for field, statements in ast.iter_fields(node):
                if field in ("body", "orelse", "finalbody") and isinstance(statements, list):
                    statements[:] = [each for each in statements if not _is_no_op(each)]
    return hashlib.sha256(ast.unparse(tree).encode(errors="surrogatepass")).hexdigest()


def _is_no_op(statement: ast.AST) -> bool:
    is_literal = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_literal or isinstance(statement, ast.Pass)


def _hash_file(path: Path) -> str:
    """Return the digest of `path`, or an empty string if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        if path.suffix == ".py":
            return hash_content(path.name, file.read())
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


@cache
def _install_audit_hook() -> None:
    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            _record_open(arguments[0], is_output=bool(arguments[2] & (os.O_WRONLY | os.O_CREAT)))
        elif event == "sqlite3.connect":
            _record_open(arguments[0], is_output=False)

    sys.addaudithook(handle_event)


def _record_open(file: object, *, is_output: bool) -> None:
    if not isinstance(file, str | bytes | os.PathLike):
        return
    if inputs := _find_reader(sys._getframe(1).f_back):
        with suppress(OSError, ValueError):
            name = os.path.abspath(os.fsdecode(file))  # noqa: PTH100 (also removes "..")
            if is_output:
                inputs.ignore_file(Path(name))
            else:
                inputs.record_file(Path(source_from_cache(name) if name.endswith(".pyc") else name))


def _find_reader(frame: FrameType | None) -> WorldInputs | None:
    """Return the inputs of the world whose code is nearest on the call stack.

    What a library reads while it is being imported, such as its configuration, is no input.
    """
    while frame:
        code = frame.f_code
        if BUILTINS_KEY in frame.f_builtins:
            return cast(WorldInputs, frame.f_builtins[BUILTINS_KEY])
        if code is WorldInputs.record_reads.__code__:
            return cast(WorldInputs, frame.f_locals["self"])
        if frame.f_globals is globals() or (
            code.co_name == "<module>" and is_library_file(Path(code.co_filename))
        ):
            return None
        frame = frame.f_back
    return None
