"""Compiles a function `probe(x, n)` by itself, and compares it with CPython."""

import math
import warnings
from itertools import count
from typing import NamedTuple

import numpy as np

from tui_evo.jit.transpiler.backend import Linker
from tui_evo.jit.transpiler.errors import UnsupportedConstructError
from tui_evo.jit.transpiler.program import Program
from tui_evo.jit.transpiler.statements import translate_function

DEFERRED = "deferred"
HEADER = "import math\nfrom enum import Enum\nfrom typing import NamedTuple\nimport numpy as np\n"
_ADAPTER = """
def call_probe(x, n):
    return (float64({name}(x, n)),)
def try_probe(x, n):
    return try_call(call_probe, (x, n), (0.0,))
"""
_file_numbers = count()


class State(NamedTuple):
    x: float
    n: int = 0
    is_done: bool = False


def compile_probe(source):
    """Return `probe` as it is, and a compiled version that returns a float or `DEFERRED`."""
    file, namespace = f"probe{next(_file_numbers)}.py", {"State": State}
    with warnings.catch_warnings(action="ignore"):
        exec(compile(HEADER + source, file, "exec"), namespace)
    try:
        kernel = _compile_kernel(namespace["probe"], {file: HEADER + source}, allocates=False)
    except UnsupportedConstructError:
        kernel = _compile_kernel(namespace["probe"], {file: HEADER + source}, allocates=True)

    def call_compiled(x, n):
        result = np.zeros(2)
        kernel(float(x), n, result)
        return DEFERRED if result[0] else float(result[1])

    return namespace["probe"], call_compiled


def call_interpreted(probe, x, n):
    """Return CPython's result as a float, or the class of the exception that it raises."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return float(probe(float(x), n))
    except Exception as error:
        return type(error)


def is_equivalent(actual, expected):
    """Return whether a compiled result is CPython's up to rounding, or leaves the call to it."""
    if actual is DEFERRED or not isinstance(expected, float):
        return actual is DEFERRED
    are_both_nan = math.isnan(actual) and math.isnan(expected)
    return are_both_nan or math.isclose(actual, expected, rel_tol=1e-9, abs_tol=1e-9)


def _compile_kernel(probe, sources, allocates):
    program = Program(
        translate_function, State, {"x": float, "n": int, "is_done": bool}, sources, allocates
    )
    linker = Linker(program, _ADAPTER.format(name=program.add_function(probe)), {})
    try_probe = linker.get_adapter("try_probe")

    def run_probe(x, n, result):
        result[0], (result[1],) = try_probe(x, n)

    return linker.compile_kernel(run_probe, (0.0, 0, np.zeros(2)), None)
