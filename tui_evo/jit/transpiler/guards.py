"""The conditions under which a typed operation could differ from CPython's, as LLVM IR."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

INT64, FLOAT64 = ir.IntType(64), ir.DoubleType()
ALWAYS = cgutils.true_bit
MAX_EXACT_INTEGER = 2**53  # a float holds every integer up to this one

_MIN_INT64 = INT64(-(2**63))
_SAFE_MAGNITUDE = 2.0**63 * (1 - 1e-12)  # for a floating-point estimate of an int64 result


def emit_guard(context: Any, builder: Any, condition: Any) -> None:
    """Return from the current function with an error status if `condition` is true."""
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, RuntimeError, ())


def iter_scalar_types(value_type: Any) -> Iterator[Any]:
    """Yield the types of the numbers that a value holds."""
    value_type = types.unliteral(value_type)
    if isinstance(value_type, types.BaseTuple):
        for item_type in value_type:
            yield from iter_scalar_types(item_type)
    elif isinstance(value_type, types.Optional):
        yield from iter_scalar_types(value_type.type)
    elif isinstance(value_type, types.Array | types.List):
        yield from iter_scalar_types(value_type.dtype)
    elif isinstance(value_type, types.Number | types.Boolean):
        yield value_type


def has_narrow_dtype(*value_types: Any) -> bool:
    """Return whether any holds a dtype such as uint8, which numba and numpy promote differently."""
    scalar_types = {scalar for each in value_types for scalar in iter_scalar_types(each)}
    return not scalar_types <= {types.boolean, types.int64, types.float64}


def is_lossy_cast(source: Any, target: Any) -> bool:
    """Return whether numba's implicit cast from `source` to `target` can change a value."""
    if isinstance(source, types.BaseTuple) and isinstance(target, types.BaseTuple):
        return any(map(is_lossy_cast, source, target, strict=False))
    source_rank, target_rank = (
        max(map(_get_rank, iter_scalar_types(each)), default=-1) for each in (source, target)
    )
    return source_rank > target_rank >= 0


def check_inexact_float(builder: Any, value: Any) -> Any:
    """Return whether a float is NaN, or so large that an int in its position could differ."""
    return builder.fcmp_unordered(">=", _emit_abs(builder, value), FLOAT64(MAX_EXACT_INTEGER))


def check_inexact_int(builder: Any, value: Any) -> Any:
    """Return whether an int64 may change on conversion to a float."""
    shifted = builder.add(value, INT64(MAX_EXACT_INTEGER))
    return builder.icmp_unsigned(">", shifted, INT64(2 * MAX_EXACT_INTEGER))


def check_not_finite(builder: Any, value: Any) -> Any:
    """Return IR that is true if the float `value` is infinite or NaN."""
    return builder.fcmp_unordered("==", _emit_abs(builder, value), FLOAT64(float("inf")))


def check_negation(builder: Any, value: Any) -> Any:
    """Return IR that is true if negating the int64 `value` overflows."""
    return builder.icmp_signed("==", value, _MIN_INT64)


def _check_add(builder: Any, left: Any, right: Any) -> Any:
    total = builder.add(left, right)
    signs = builder.and_(builder.xor(left, total), builder.xor(right, total))
    return builder.icmp_signed("<", signs, INT64(0))


def _check_subtract(builder: Any, left: Any, right: Any) -> Any:
    signs = builder.and_(builder.xor(left, right), builder.xor(left, builder.sub(left, right)))
    return builder.icmp_signed("<", signs, INT64(0))


def _check_multiply(builder: Any, left: Any, right: Any) -> Any:
    estimate = builder.fmul(builder.sitofp(left, FLOAT64), builder.sitofp(right, FLOAT64))
    return builder.fcmp_unordered(">=", _emit_abs(builder, estimate), FLOAT64(_SAFE_MAGNITUDE))


def _check_divide(builder: Any, left: Any, right: Any) -> Any:
    return check_negation(builder, left)  # numba itself raises for a divisor of 0


def _check_power(builder: Any, base: Any, exponent: Any) -> Any:
    power = builder.module.declare_intrinsic("llvm.pow", [FLOAT64])
    estimate = builder.call(power, [builder.sitofp(each, FLOAT64) for each in (base, exponent)])
    return builder.or_(
        builder.icmp_unsigned(">", exponent, INT64(64)),  # or negative
        builder.fcmp_unordered(">=", _emit_abs(builder, estimate), FLOAT64(_SAFE_MAGNITUDE)),
    )


def _check_left_shift(builder: Any, value: Any, count: Any) -> Any:
    valid_count = builder.and_(count, INT64(63))
    restored = builder.ashr(builder.shl(value, valid_count), valid_count)
    overflows = builder.icmp_signed("!=", restored, value)
    return builder.or_(_check_right_shift(builder, value, count), overflows)


def _check_right_shift(builder: Any, value: Any, count: Any) -> Any:
    return builder.icmp_unsigned(">", count, INT64(63))  # or negative


INTEGER_CHECKS: dict[Any, Callable[[Any, Any, Any], Any]] = {
    operator.add: _check_add,
    operator.sub: _check_subtract,
    operator.mul: _check_multiply,
    operator.floordiv: _check_divide,
    operator.mod: _check_divide,
    operator.pow: _check_power,
    operator.lshift: _check_left_shift,
    operator.rshift: _check_right_shift,
}


def _emit_abs(builder: Any, value: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic("llvm.fabs", [FLOAT64]), [value])


def _get_rank(scalar_type: Any) -> int:
    if isinstance(scalar_type, types.Boolean):
        return 0
    return 1 if isinstance(scalar_type, types.Integer) else 2
