"""Detects whether a user's world may give other bits on another platform, and hashes this one."""

import ast
import hashlib
import math
import os
import platform
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from tui_evo.worlds.base import World
from tui_evo.worlds.world_file import FileWorld, is_world_file

_EXACT_MODULES = {
    *("__future__", "collections", "csv", "dataclasses", "enum", "functools", "itertools"),
    *("json", "math", "os", "pathlib", "sys", "tui_evo", "typing"),
}
_EXACT_MATH = {
    *("ceil", "comb", "copysign", "degrees", "e", "fabs", "factorial", "floor", "fmod", "fsum"),
    *("gcd", "inf", "isclose", "isfinite", "isinf", "isnan", "isqrt", "lcm", "nan", "pi", "prod"),
    *("radians", "sqrt", "tau", "trunc"),
}
_LIBM_NAMES = {name for name in dir(math) if not name.startswith("_")} - _EXACT_MATH
# Inputs that no digest covers: the environment, the date, other programs and directory listings.
_UNTRACKED_NAMES = {
    *("argv", "environ", "getenv", "datetime", "subprocess", "urlopen"),
    *("exists", "glob", "is_file", "isfile", "iterdir", "listdir", "rglob", "scandir"),
}
_VARIABLE_PREFIXES = "GLIBC_", "LD_", "MKL_", "NPY_", "NUMBA_CPU_", "OPENBLAS_CORETYPE"


def is_platform_dependent(world: World) -> bool:
    """Return whether a user's code in `world` may use libm, a library or an untracked input."""
    if not isinstance(world, FileWorld):
        return world.inputs is not None
    helper_names = {part for name in world.files for part in Path(name).with_suffix("").parts}
    nodes = _list_nodes(world)
    return any(_is_inexact(node, _EXACT_MODULES | helper_names) for node in nodes)


def get_provenance_platform(world: World) -> str | None:
    """Return the platform digest to store with a champion of `world`.

    Return None if `world` is portable, or has untracked inputs, so that a digest proves nothing.
    """
    if not (isinstance(world, FileWorld) and is_platform_dependent(world)):
        return None
    if any(_get_name(node) in _UNTRACKED_NAMES for node in _list_nodes(world)):
        return None
    return get_platform_digest()


def _list_nodes(world: FileWorld) -> list[ast.AST]:
    nodes: list[ast.AST] = []
    for name, content in world.files.items():
        if is_world_file(name):
            with suppress(SyntaxError, ValueError):  # it cannot have run
                nodes += ast.walk(ast.parse(content))
    return nodes


def _get_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.alias(name):
            return name
    return None


def _is_inexact(node: ast.AST, exact_modules: set[str]) -> bool:
    match node:
        case ast.Import(names):
            return any(each.name.partition(".")[0] not in exact_modules for each in names)
        case ast.ImportFrom(module=str(module), level=0):
            return module.partition(".")[0] not in exact_modules
    return isinstance(node, ast.Pow) or _get_name(node) in _LIBM_NAMES | _UNTRACKED_NAMES


@cache
def get_platform_digest() -> str:
    """Return a digest of the system, processor, packages and variables that select math code."""
    system = os.uname()
    parts = (
        (system.sysname, system.release, system.machine, platform.libc_ver(), sys.version),
        np.show_config(mode="dicts").get("SIMD Extensions"),
        sorted(each.name for each in Path(sysconfig.get_path("platlib")).glob("*.dist-info")),
        sorted(each for each in os.environ.items() if each[0].startswith(_VARIABLE_PREFIXES)),
    )
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
