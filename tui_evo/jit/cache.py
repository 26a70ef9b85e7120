"""The on-disk cache of compiled kernels, which asks the compiler process for missing entries.

It replaces numba's cache, which misses edits to a function's callees, raises on a truncated index
and needs a writable directory. Here an entry's name is a hash of everything that affects its code,
its content has a checksum, and an unusable entry is compiled again.
"""

import hashlib
import linecache
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize, types
from numba.core.compiler import CompileResult

from tui_evo.errors import FileError
from tui_evo.files.writing import open_atomic, prune_directory
from tui_evo.jit.compiler_process import (
    CompileRequest,
    compile_listeners,
    compiler_client,
    get_cache_directory,
)
from tui_evo.jit.lanes import ROWS_TYPE
from tui_evo.sources import compute_source_digest

MAX_ENTRIES = 256  # enough for several versions and CPUs that share a home directory
# The packages that contain compiled code. An edit in any of them invalidates every entry.
KERNEL_PACKAGES = "evolution", "genomes", "jit", "networks", "render", "strategies", "worlds"
_CHECKSUM_BYTES = 32


class KernelCache:
    """The part of numba's cache interface that its dispatcher calls.

    Args:
        function: The Python function that the dispatcher compiles.
        closure_digest: Identifies the function's closure, if its `repr` does not.
        request: How the compiler process can compile the function. A closure without one is
            compiled in this process.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        closure_digest: str = "",
        request: CompileRequest | None = None,
    ) -> None:
        self._function, self._closure_digest, self._request = function, closure_digest, request

    @property
    def cache_path(self) -> Path:
        """The directory of the entries."""
        return get_cache_directory()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled code for `signature`, or None if this process must compile it."""
        entry_path = self._get_entry_path(signature, context.codegen())
        if compiled := _read_entry(entry_path, context):
            return compiled
        for listener in compile_listeners:
            listener()
        function, request = self._function, self._request
        if not (request or function.__closure__):
            request = create_compile_request(compile_kernel, function, signature)
        if request:
            compiler_client.compile(function.__name__, request)
        return _read_entry(entry_path, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store the `compiled` code for `signature`, if the cache is writable."""
        if compiled.library.has_dynamic_globals:  # large arrays' addresses in this process
            return
        entry_path = self._get_entry_path(signature, compiled.codegen)
        code = serialize.dumps(compiled._reduce())
        with suppress(OSError, FileError):
            self.cache_path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open_atomic(entry_path, durable=False) as file:
                file.write(_compute_checksum(entry_path, code) + code)
            prune_directory(self.cache_path, MAX_ENTRIES)

    def _get_entry_path(self, signature: Any, codegen: Any) -> Path:
        toolchain = sys.version, numba.__version__, llvmlite.__version__
        function = self._function
        closure = self._closure_digest or [
            cell.cell_contents for cell in function.__closure__ or ()
        ]
        source_lines = linecache.getlines(function.__code__.co_filename)
        identity = function.__module__, function.__qualname__, source_lines, closure
        source_digest = compute_source_digest(*KERNEL_PACKAGES)
        key = repr((identity, source_digest, toolchain, codegen.magic_tuple(), signature))
        name = f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        return self.cache_path / name


def _read_entry(entry_path: Path, context: Any) -> Any:
    """Return the compiled code at `entry_path`, or None if it is missing or corrupt."""
    try:
        content = entry_path.read_bytes()
    except OSError:
        return None
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if checksum != _compute_checksum(entry_path, code):
        return None
    # This is numba's serialized form, and only this user's earlier compile can have written it.
    return CompileResult._rebuild(context, *pickle.loads(code))


def _compute_checksum(entry_path: Path, code: bytes) -> bytes:
    return hashlib.sha256(entry_path.name.encode() + code).digest()


def create_compile_request(
    compiler: Callable[[str, str, list[Any]], None],
    function: Callable[..., Any],
    signature: tuple[Any, ...],
) -> CompileRequest:
    """Return a request to call `compiler` with the module, name and `signature` of `function`."""
    arguments = function.__module__, function.__name__, [*map(_encode_type, signature)]
    return CompileRequest(compiler.__module__, compiler.__name__, arguments)


def compile_kernel(module: str, name: str, encoded_types: list[Any]) -> None:
    """Compile the kernel `name` of `module` for the argument types of `create_compile_request`."""
    getattr(import_module(module), name).compile(decode_signature(encoded_types))


def decode_signature(encoded_types: list[Any]) -> tuple[Any, ...]:
    """Return the numba types that `create_compile_request` encoded as JSON data."""
    return tuple(map(_decode_type, encoded_types))


def _encode_type(numba_type: Any) -> Any:
    if numba_type == ROWS_TYPE:
        return ["rows"]
    if isinstance(numba_type, types.CPointer):
        return ["pointer", numba_type.dtype.name]
    if isinstance(numba_type, types.Array):
        is_readonly = not numba_type.mutable
        return ["array", numba_type.dtype.name, numba_type.ndim, numba_type.layout, is_readonly]
    if isinstance(numba_type, types.BaseTuple):
        tuple_class = getattr(numba_type, "instance_class", tuple)
        items = [*map(_encode_type, numba_type)]
        return ["tuple", tuple_class.__module__, tuple_class.__name__, items]
    return numba_type.name


def _decode_type(encoded_type: Any) -> Any:
    match encoded_type:
        case ["rows"]:
            return ROWS_TYPE
        case ["pointer", dtype]:
            return types.CPointer(_decode_type(dtype))
        case ["array", dtype, ndim, layout, is_readonly]:
            return types.Array(_decode_type(dtype), ndim, layout, is_readonly)
        case ["tuple", module, name, items]:
            tuple_class = getattr(import_module(module), name)
            return types.BaseTuple.from_types([*map(_decode_type, items)], tuple_class)
    return getattr(types, encoded_type)
