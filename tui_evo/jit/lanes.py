"""The SIMD type: `Lanes` holds one float32 for each genome of a batch.

Kernels use it like a scalar, and a scalar operand is broadcast to every lane. Each operation is
correctly rounded, so no result depends on the lane count or on the CPU.

The functions here emit LLVM IR. Kernels call them without the leading `builder` or `_` parameter.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.core.typeconv import Conversion
from numba.core.typing import signature
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_HAS_FMA = "+fma" in _FEATURES or platform.machine() not in ("x86_64", "AMD64")
# Two registers wide: enough to hide latency, while several sums still fit in registers.
LANES = 32 if "+avx512f" in _FEATURES else 16
REGISTER_ROW_COUNT = LANES // 4  # rows that fill half of the processor's vector registers
ALIGNMENT = 4 * LANES  # bytes

# numba's decorator, annotated with the result that kernels see.
_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic
_rows_intrinsic: Callable[[Any], Callable[..., Rows]] = intrinsic

_INT32 = ir.IntType(32)
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_DOUBLE_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BIT_VECTOR = ir.VectorType(ir.IntType(1), LANES)
_INT32_VECTOR = ir.VectorType(_INT32, LANES)
_INT64_VECTOR = ir.VectorType(ir.IntType(64), LANES)

_DROPPED_BITS = 2**29 - 1  # the low bits of a float64 that a float32 lacks
_TIE_BITS = 2**28  # their value halfway between two float32s
_MIN_NORMAL_BITS = 2**23  # a smaller float32 is subnormal, and has its ties at other bits

Scalar = float | np.float32


class Mask(Protocol):
    """A boolean for each lane."""

    def __and__(self, other: Self) -> Self: ...
    def __or__(self, other: Self) -> Self: ...


class Lanes(Protocol):
    """A float32 for each lane."""

    def __add__(self, other: Self | Scalar) -> Self: ...
    def __sub__(self, other: Self | Scalar) -> Self: ...
    def __mul__(self, other: Self | Scalar) -> Self: ...
    def __truediv__(self, other: Self | Scalar) -> Self: ...
    def __floordiv__(self, other: Self | Scalar) -> Self: ...
    def __rsub__(self, other: Scalar) -> Self: ...
    def __rmul__(self, other: Scalar) -> Self: ...
    def __rtruediv__(self, other: Scalar) -> Self: ...
    def __neg__(self) -> Self: ...
    def __abs__(self) -> Self: ...
    def __lt__(self, other: Self | Scalar) -> Mask: ...
    def __le__(self, other: Self | Scalar) -> Mask: ...
    def __gt__(self, other: Self | Scalar) -> Mask: ...
    def __ge__(self, other: Self | Scalar) -> Mask: ...


class Rows(Protocol):
    """A pointer to consecutive `Lanes` in scratch memory. Indices are not checked."""

    def __getitem__(self, row: int) -> Lanes: ...
    def __setitem__(self, row: int, value: Lanes) -> None: ...


class _VectorType(types.Type):  # type: ignore[misc]
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if self == _LANES_TYPE and isinstance(other, types.Number) else None


_LANES_TYPE, _MASK_TYPE = _VectorType("Lanes"), _VectorType("Mask")
ROWS_TYPE = types.CPointer(_LANES_TYPE)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        llvm_type = _FLOAT_VECTOR if vector_type == _LANES_TYPE else _BIT_VECTOR
        super().__init__(manager, vector_type, llvm_type)


def _cast_scalar(context: Any, builder: Any, scalar_type: Any, _: Any, scalar: Any) -> Any:
    value = context.cast(builder, scalar, scalar_type, types.float32)
    vector = builder.insert_element(_FLOAT_VECTOR(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(vector, vector, _INT32_VECTOR(None))


lower_cast(types.Number, _VectorType)(_cast_scalar)


def _register_operation(
    operation: Any, result_type: Any, operand_types: tuple[Any, ...], emit: Callable[..., Any]
) -> None:
    """Define `operation(*operands)` for numba, with code from `emit(builder, *operands)`."""

    def is_convertible(actual: Any, expected: Any) -> bool:
        return actual == expected or (expected == _LANES_TYPE and isinstance(actual, types.Number))

    def infer_signature(a: Any, b: Any = None, c: Any = None) -> Any:
        actual_types = [actual for actual in (a, b, c) if actual is not None]
        are_scalars = all(isinstance(actual, types.Number) for actual in actual_types)
        if len(actual_types) != len(operand_types) or (are_scalars and operation is not emit):
            return None  # leave scalar arithmetic to numba
        is_match = all(map(is_convertible, actual_types, operand_types, strict=True))
        return signature(result_type, *operand_types) if is_match else None

    type_callable(operation)(lambda context: infer_signature)
    lower_builtin(operation, *operand_types)(
        lambda context, builder, _, operands: emit(builder, *operands)
    )


def _define_function(
    result_type: Any, *operand_types: Any
) -> Callable[[Callable[..., Any]], Callable[..., Lanes]]:
    """Return a decorator that makes an IR emitter callable from kernels."""

    def register(emit: Callable[..., Any]) -> Callable[..., Lanes]:
        _register_operation(emit, result_type, operand_types, emit)
        return emit

    return register


def _call_llvm_intrinsic(builder: Any, name: str, *operands: Any) -> Any:
    function_type = ir.FunctionType(_FLOAT_VECTOR, [_FLOAT_VECTOR] * len(operands))
    full_name = f"llvm.{name}.v{LANES}f32"
    function = cgutils.get_or_insert_function(builder.module, function_type, full_name)
    return builder.call(function, operands)


def _register_operators() -> None:
    unary, binary, masks = (_LANES_TYPE,), (_LANES_TYPE, _LANES_TYPE), (_MASK_TYPE, _MASK_TYPE)
    for name, opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for operation in (getattr(operator, name), getattr(operator, f"i{name}")):
            _register_operation(operation, _LANES_TYPE, binary, getattr(ir.IRBuilder, opcode))
    for name, predicate in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():

        def compare(builder: Any, a: Any, b: Any, predicate: str = predicate) -> Any:
            return builder.fcmp_ordered(predicate, a, b)

        _register_operation(getattr(operator, name), _MASK_TYPE, binary, compare)
    _register_operation(operator.and_, _MASK_TYPE, masks, ir.IRBuilder.and_)
    _register_operation(operator.or_, _MASK_TYPE, masks, ir.IRBuilder.or_)
    _register_operation(operator.neg, _LANES_TYPE, unary, ir.IRBuilder.fneg)
    _register_operation(
        operator.floordiv,
        _LANES_TYPE,
        binary,
        lambda builder, a, b: _call_llvm_intrinsic(builder, "floor", builder.fdiv(a, b)),
    )
    _register_operation(
        abs, _LANES_TYPE, unary, lambda builder, a: _call_llvm_intrinsic(builder, "fabs", a)
    )


_register_operators()


@_define_function(_LANES_TYPE, _LANES_TYPE)
def broadcast(builder: Any, scalar: Any) -> Any:
    """Return `scalar` in every lane."""
    return scalar


@_define_function(_LANES_TYPE, _LANES_TYPE, _LANES_TYPE, _LANES_TYPE)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a · b + c, rounded once."""
    if _HAS_FMA:
        return _call_llvm_intrinsic(builder, "fma", a, b, c)
    return _emit_software_fma(builder, a, b, c)


@_define_function(_LANES_TYPE, _LANES_TYPE)
def sqrt(builder: Any, a: Any) -> Any:
    """Return the square root of each lane."""
    return _call_llvm_intrinsic(builder, "sqrt", a)


@_define_function(_LANES_TYPE, _LANES_TYPE, _LANES_TYPE)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """Return the smaller value in each lane, or `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_define_function(_LANES_TYPE, _LANES_TYPE, _LANES_TYPE)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """Return the larger value in each lane, or `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_define_function(_LANES_TYPE, _LANES_TYPE, _LANES_TYPE, _LANES_TYPE)
def clamp(builder: Any, value: Any, low: Any, high: Any) -> Any:
    """Return `value` limited to [low, high]. NaN becomes `low`."""
    return minimum(builder, maximum(builder, value, low), high)


@_define_function(_LANES_TYPE, _MASK_TYPE, _LANES_TYPE, _LANES_TYPE)
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    """Return `a` in the lanes where `mask` is true, and `b` in the others."""
    return builder.select(mask, a, b)


@_define_function(types.boolean, _MASK_TYPE)
def is_any_lane_set(builder: Any, mask: Any) -> Any:
    """Return whether `mask` is true in any lane."""
    bits = builder.bitcast(mask, ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


@_rows_intrinsic
def get_aligned_rows(_: Any, scratch: Any) -> Any:
    """Return the rows that start at the first aligned address of the float32 array `scratch`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(scratch)(context, builder, values[0]).data
        address = builder.ptrtoint(data, cgutils.intp_t)
        address = builder.add(address, address.type(ALIGNMENT - 1))
        address = builder.and_(address, address.type(-ALIGNMENT))
        return builder.inttoptr(address, context.get_value_type(ROWS_TYPE))

    return ROWS_TYPE(scratch), emit


@_rows_intrinsic
def skip_rows(_: Any, rows: Any, count: Any) -> Any:
    """Return the pointer `rows`, advanced by `count` rows."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return ROWS_TYPE(ROWS_TYPE, types.intp), emit


@_rows_intrinsic
def allocate_registers(_: Any) -> Any:
    """Return `REGISTER_ROW_COUNT` local rows, which are registers if loops over them unroll."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, _FLOAT_VECTOR, REGISTER_ROW_COUNT)

    return ROWS_TYPE(), emit


def _define_pointer_cast(element_type: Any) -> Callable[..., Any]:
    pointer_type = types.CPointer(element_type)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(pointer_type))

    return _intrinsic(lambda _, rows: (pointer_type(ROWS_TYPE), emit))


# Each views rows as scalars, at the index row · LANES + lane.
as_floats, as_ints = _define_pointer_cast(types.float32), _define_pointer_cast(types.int32)


@_intrinsic
def fetch_add(_: Any, counter: Any, amount: Any) -> Any:
    """Atomically add `amount` to `counter[0]`, an int64, and return its previous value."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, values[1], "monotonic")

    return types.int64(counter, types.int64), emit


@_intrinsic
def insert_barrier(_: Any) -> Any:
    """Make LLVM reload rows after this point, where keeping them in registers would spill."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)
        return context.get_dummy_value()

    return types.none(), emit


def _emit_software_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Emit an exact, vectorized fused multiply-add for processors that lack the instruction.

    The product is exact in float64. Rounding the sum to float64 and then to float32 is wrong only
    if the first rounding gives a float32 tie. Then the sum is rounded to odd instead, which makes
    the second rounding correct (Boldo and Melquiond, 2008).
    """
    floats, doubles, ints = _FLOAT_VECTOR, _DOUBLE_VECTOR, _INT32_VECTOR
    product = builder.fmul(builder.fpext(a, doubles), builder.fpext(b, doubles))
    total = builder.fadd(product, builder.fpext(c, doubles))
    fast_result, fast_block = builder.fptrunc(total, floats), builder.block

    low_bits = builder.trunc(builder.bitcast(total, _INT64_VECTOR), ints)
    dropped_bits = builder.and_(low_bits, ints(_DROPPED_BITS))
    # The shift drops the sign, and the offset makes zero the largest value: one comparison.
    unsigned_bits = builder.shl(builder.bitcast(fast_result, ints), ints(1))
    magnitude = builder.add(unsigned_bits, ints(2**31 - 1))
    is_subnormal = builder.icmp_signed("<", magnitude, ints(2 * _MIN_NORMAL_BITS - 2**31))
    may_tie = builder.or_(builder.icmp_unsigned("==", dropped_bits, ints(_TIE_BITS)), is_subnormal)
    # Many observations are exactly 1. A sum of two float32s often ties, but rounds correctly.
    may_be_wrong = builder.and_(may_tie, builder.fcmp_unordered("!=", b, floats(1.0)))
    with builder.if_then(is_any_lane_set(builder, may_be_wrong), likely=False):
        slow_result = builder.call(_define_round_to_odd_fma(builder.module), [a, b, c])
        slow_block = builder.block
    result = builder.phi(floats)
    result.add_incoming(fast_result, fast_block)
    result.add_incoming(slow_result, slow_block)
    return result


def _define_round_to_odd_fma(module: Any) -> Any:
    """Return the LLVM function for the slow path, which is defined once in each `module`."""
    name, floats, doubles, longs = "round_to_odd_fma", _FLOAT_VECTOR, _DOUBLE_VECTOR, _INT64_VECTOR
    if name in module.globals:
        return module.globals[name]
    function = ir.Function(module, ir.FunctionType(floats, [floats] * 3), name)
    function.linkage = "linkonce_odr"
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block())
    a, b, c = (builder.fpext(argument, doubles) for argument in function.args)
    product = builder.fmul(a, b)
    total = builder.fadd(product, c)
    virtual_c = builder.fsub(total, product)  # Knuth's two-sum gives the exact rounding error
    product_error = builder.fsub(product, builder.fsub(total, virtual_c))
    error = builder.fadd(product_error, builder.fsub(c, virtual_c))
    is_inexact = builder.zext(builder.fcmp_ordered("!=", error, doubles(0.0)), longs)
    bits = builder.bitcast(total, longs)
    is_too_large = builder.lshr(builder.xor(bits, builder.bitcast(error, longs)), longs(63))
    odd_bits = builder.or_(builder.sub(bits, builder.and_(is_too_large, is_inexact)), is_inexact)
    builder.ret(builder.fptrunc(builder.bitcast(odd_bits, doubles), floats))
    return function
