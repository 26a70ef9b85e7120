"""The three ways to compile a function. None allocates or uses fastmath, so results are exact.

- A `kernel` is called from Python.
- An `inline` function is compiled into each kernel or routine that calls it.
- A `routine` is called from kernels by address, so that neither is compiled into the other.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from importlib import import_module
from types import FunctionType
from typing import Any, Protocol, cast

import numpy as np
from llvmlite import ir
from numba import njit
from numba.core import cgutils, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic, register_jitable

from tui_evo.jit.cache import KernelCache, create_compile_request, decode_signature
from tui_evo.jit.compiler_process import CompileRequest
from tui_evo.jit.lanes import ROWS_TYPE

JIT_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# A routine's parameter types. A caller's array arrives as a pointer to its first element.
INT_TYPE = types.int64
INT_POINTER_TYPE = types.CPointer(types.int64)
FLOAT_POINTER_TYPE = types.CPointer(types.float32)
ROW_POINTER_TYPE = ROWS_TYPE


def kernel[F: Callable[..., Any]](
    function: F, closure_digest: str = "", request: CompileRequest | None = None
) -> F:
    """Return `function` as an entry point that releases the GIL and is cached on disk.

    It is compiled at its first call. `KernelCache` describes `closure_digest` and `request`.
    """
    dispatcher = njit(function, nogil=True, **JIT_OPTIONS)
    dispatcher._cache = KernelCache(function, closure_digest, request)
    return cast(F, dispatcher)


def create_kernel_copy[F: Callable[..., Any]](
    function: F, helpers: Iterable[Callable[..., Any]], module: str
) -> F:
    """Return a kernel of the plain Python `function`, which may call the plain `helpers`.

    `module` must store the result under the function's name, for the compiler process to find.
    """
    for helper in helpers:
        register_jitable(**JIT_OPTIONS)(helper)
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__module__ = module
    return cast(F, kernel(copy))


def inline[F: Callable[..., Any]](function: F) -> F:
    """Return `function` for use in compiled code only. LLVM inlines it into each caller."""
    return cast(F, InlineDispatcher(function, JIT_OPTIONS))


class _InlineLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Leave optimization to the calling kernel."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class InlineCompiler(Compiler):  # type: ignore[misc]
    """A numba pipeline that stops at unoptimized LLVM IR.

    numba's own would optimize each inline function and emit machine code that nothing calls, and
    then repeat both inside every caller, which doubles the compile time.
    """

    def compile_extra(self, function: Any) -> Any:
        """Return the compile result for `function`, without machine code."""
        self.state.flags.no_compile = True
        self.state.library = _InlineLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class InlineDispatcher(CPUDispatcher):  # type: ignore[misc]
    """An inline function, compiled with numba's `options` by the pipeline class `compiler`."""

    def __init__(
        self, function: Any, options: dict[str, Any], compiler: type = InlineCompiler
    ) -> None:
        options = options | {"nopython": True, "forceinline": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=compiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Ignore literal types, or numba would recompile for each constant argument."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def add_overload(self, compiled: Any) -> None:
        """Register `compiled` under a dummy entry point, by which callers look it up."""
        entry_point = object()
        self.targetctx.insert_user_function(entry_point, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled._replace(entry_point=entry_point)


class IntPointer(Protocol):
    """The annotation for a parameter of `INT_POINTER_TYPE`."""

    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...


class FloatPointer(Protocol):
    """The annotation for a parameter of `FLOAT_POINTER_TYPE`."""

    def __getitem__(self, index: int) -> np.float32: ...


class Routine:
    """A compiled function without a result, which kernels call with `call_routine`.

    Args:
        function: The Python function.
        signature: The numba types of its parameters.
        request: For a closure, the call that compiles it. It also identifies the closure's values.
    """

    def __init__(
        self,
        function: Callable[..., None],
        signature: tuple[Any, ...],
        request: CompileRequest | None = None,
    ) -> None:
        options = JIT_OPTIONS | {"no_cpython_wrapper": True}
        self._dispatcher, self._signature = njit(function, **options), signature
        closure_digest = repr(request)
        if not function.__closure__:
            request = create_compile_request(compile_routine, function, signature)
        self._dispatcher._cache = KernelCache(function, closure_digest, request)

    def compile(self, signature: tuple[Any, ...]) -> Any:
        """Return numba's compile result for `signature`, from the cache if possible."""
        self._dispatcher.compile(signature)
        return self._dispatcher.overloads[signature]

    @cached_property
    def address(self) -> int:
        """The address of the machine code, which the first access loads or compiles."""
        compiled = self.compile(self._signature)
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def routine(signature: tuple[Any, ...]) -> Callable[[Callable[..., None]], Routine]:
    """Return a decorator that makes a `Routine` with the parameter types `signature`."""
    return lambda function: Routine(function, signature)


def compile_routine(module: str, name: str, encoded_types: list[Any]) -> None:
    """Compile `name` of `module`, a routine or a plain function, for the given argument types."""
    target, signature = getattr(import_module(module), name), decode_signature(encoded_types)
    (target if isinstance(target, Routine) else Routine(target, signature)).compile(signature)


def _call_routine(_: Any, address: Any, arguments: Any) -> Any:
    """Call the routine at `address` with `arguments`, a tuple of integers, rows and arrays."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # numba's calling convention starts with result and exception pointers, both unused here.
        operands = [cgutils.alloca_once(builder, cgutils.voidptr_t)] * 2
        argument_values = cgutils.unpack_tuple(builder, values[1])
        for numba_type, value in zip(arguments, argument_values, strict=True):
            is_array = isinstance(numba_type, types.Array)
            operands.append(
                context.make_array(numba_type)(context, builder, value).data if is_array else value
            )
        function_type = ir.FunctionType(ir.IntType(32), [operand.type for operand in operands])
        builder.call(builder.inttoptr(values[0], function_type.as_pointer()), operands)
        return context.get_dummy_value()

    return types.none(address, arguments), emit


call_routine: Callable[[int, tuple[Any, ...]], None] = intrinsic(_call_routine)
