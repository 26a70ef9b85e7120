"""Compiles a translated program with numba, and links it to a kernel."""

import hashlib
import re
import traceback
import warnings
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from numba import typeof
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from tui_evo.jit import exact_math
from tui_evo.jit.compiler_process import CompileRequest
from tui_evo.jit.decorators import JIT_OPTIONS, InlineDispatcher, inline, kernel
from tui_evo.jit.transpiler import allowlist
from tui_evo.jit.transpiler.constants import describe, freeze
from tui_evo.jit.transpiler.errors import UnsupportedConstructError
from tui_evo.jit.transpiler.lowering import GuardedCompiler
from tui_evo.jit.transpiler.primitives import PRIMITIVES
from tui_evo.jit.transpiler.program import Program

_LOCATION = re.compile(r'File "([^"\n]+)", line (\d+)| at ([^\n]+?) \((\d+)[:)]')
_MAX_QUOTED_LENGTH = 60
# Advice for a compile error, by a phrase in numba's message. The last applies to any.
_ADVICE = {
    "readonly array": "a step cannot change an array of `world` or a global one",
    "nify": "give each variable, and each result of a function, one type",
    "": "compiled code takes numbers, tuples, lists, arrays, math and numpy's common functions",
}
_KERNELS: dict[str, Any] = {}  # by digest


def _define_bitcast(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(target))

    return intrinsic(lambda _, number: (target(source), emit))


_get_bits = _define_bitcast(types.float64, types.int64)
_from_bits = _define_bitcast(types.int64, types.float64)


def _try_call(typing_context: Any, function: Any, arguments: Any, fallback: Any) -> Any:
    """Return `(False, function(*arguments))`, or `(True, fallback)` if the call is deferred.

    Unlike `try`, this adds no exit from the caller's loop, so LLVM can still vectorize it.
    """
    signature = function.get_call_type(typing_context, tuple(arguments), {})
    result_type = types.Tuple([types.boolean, fallback])

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        callee = function.dispatcher.overloads[signature.args]
        context.add_linking_libs([callee.library])
        status, result = context.call_internal_no_propagate(
            builder, callee.fndesc, signature, cgutils.unpack_tuple(builder, values[1])
        )
        result = builder.select(status.is_error, values[2], result)
        return context.make_tuple(builder, result_type, [status.is_error, result])

    return result_type(function, arguments, fallback), emit


@cache
def _compile_kit_function(function: Any) -> Any:
    """Return a function of `exact_math`, with the functions that it calls, as an inline one."""
    # The minimum of ints can be found in any order, and so on vectors. That of floats cannot.
    if function in (exact_math.to_sort_key, exact_math.from_sort_key):
        return _get_bits if function is exact_math.to_sort_key else _from_bits
    if function is exact_math.compute_power_of_two:
        return inline(lambda exponent: _from_bits((int(exponent) + 1023) << 52))
    namespace = dict(vars(exact_math))
    for name in function.__code__.co_names:
        if isinstance(namespace.get(name), FunctionType):
            namespace[name] = _compile_kit_function(namespace[name])
    copy = FunctionType(function.__code__, namespace)
    vars(copy)["__wrapped__"] = function
    return inline(copy)


class Linker:
    """Joins a `program` and the adapter code that calls it into a kernel.

    Adapter code is trusted source without guards. It can call the program's functions, the
    primitives, `try_call`, `get_bits` and `from_bits`, and name the `classes` given here.
    """

    def __init__(self, program: Program, adapter_source: str, classes: dict[str, type]) -> None:
        facts = program.digest, adapter_source, [*map(describe, classes.values())]
        self._program, self._digest = program, hashlib.sha256(repr(facts).encode()).hexdigest()
        self._namespace: dict[str, Any] = {
            "__name__": __name__,  # a module that the cache can find again
            "_kit_program": program,
            **{f"_kit_{name}": primitive for name, primitive in PRIMITIVES.items()},
            "try_call": intrinsic(_try_call),
            "get_bits": _get_bits,
            "from_bits": _from_bits,
            "float64": np.float64,
            "_kit_state_class": program.state_class,
            **classes,
        }
        for name, constant in program.constants.items():
            is_kit_function = callable(constant) and constant in allowlist.KIT_FUNCTIONS
            self._namespace[name] = _compile_kit_function(constant) if is_kit_function else constant
        for name, (code, defaults) in program.functions.items():
            self._add(FunctionType(code, self._namespace, name, defaults), is_guarded=True)
        adapters: dict[str, Any] = {}
        exec(self._format_constructor() + adapter_source, self._namespace, adapters)
        state_defaults = tuple(vars(program.state_class)["_field_defaults"].values())
        adapters["_kit_create_state"].__defaults__ = freeze(state_defaults)
        for function in adapters.values():
            self._add(function, is_guarded=False)

    def get_adapter(self, name: str) -> Any:
        """Return the function `name` of the adapter source, for a kernel to close over."""
        return self._namespace[name]

    def compile_kernel(
        self,
        function: Callable[..., None],
        arguments: tuple[Any, ...],
        order: CompileRequest | None,
    ) -> Any:
        """Return `function` compiled for `arguments`, from the cache if it is there.

        Raises:
            UnsupportedConstructError: numba cannot type the program.
        """
        function.__qualname__ = name = f"{function.__name__}_{self._digest}"
        dispatcher: Any = _KERNELS.get(name) or kernel(function, name, order)
        if self._program.allocates:
            rtsys.initialize(cpu_target.target_context)
        try:
            with warnings.catch_warnings(action="ignore"):
                dispatcher.compile(tuple(map(typeof, arguments)))
        except Exception as error:  # numba raises many classes
            raise self._find_error_location(error) from error
        return _KERNELS.setdefault(name, dispatcher)

    def _add(self, function: FunctionType, is_guarded: bool) -> None:
        function.__qualname__ = f"{function.__name__}_{self._digest[:32]}"  # a unique symbol
        options = JIT_OPTIONS | {"_nrt": self._program.allocates, "boundscheck": is_guarded}
        if is_guarded:
            part = InlineDispatcher(function, options | {"error_model": "python"}, GuardedCompiler)
        else:
            part = InlineDispatcher(function, options)
        self._namespace[function.__name__] = part

    def _format_constructor(self) -> str:
        """Each field takes its declared type, so that all results of a function have one type."""
        fields = self._program.field_types
        values = (f"_kit_to_{field_type.__name__}({name})" for name, field_type in fields.items())
        return (
            f"def _kit_create_state({', '.join(fields)}):\n"
            f"    return _kit_state_class({', '.join(values)})\n"
        )

    def _find_error_location(self, error: Exception) -> UnsupportedConstructError:
        """numba's own errors name their lines. For a crash within it, its frames hold them."""
        frames = reversed([frame for frame, _ in traceback.walk_tb(error.__traceback__)])
        locations = (getattr(frame.f_locals.get("self"), "loc", "") for frame in frames)
        message = "\n".join([str(error), *(f" at {location}" for location in locations)])
        advice = next(advice for phrase, advice in _ADVICE.items() if phrase in message)
        sources = self._program.sources
        for match in _LOCATION.finditer(message):
            path, line = (match[1] or match[3]).rpartition("../")[2], int(match[2] or match[4])
            if file := next((file for file in sources if file.endswith(path)), None):
                text = sources[file].split("\n")[line - 1].strip()
                text = text if len(text) <= _MAX_QUOTED_LENGTH else f"{text[:_MAX_QUOTED_LENGTH]}…"
                return UnsupportedConstructError(
                    file, line, f"`{text}` cannot be compiled; {advice}"
                )
        return UnsupportedConstructError(None, None, f"this cannot be compiled; {advice}")
