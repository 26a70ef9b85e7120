"""The operations that translated code calls as `_kit_NAME`. They exist only in compiled code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import cgutils, errors, types
from numba.extending import intrinsic, overload

from tui_evo.jit.transpiler import guards
from tui_evo.jit.transpiler.guards import ALWAYS, FLOAT64, emit_guard

PRIMITIVES: dict[str, Any] = {"true": True}

_SCALAR = types.Number | types.Boolean


def _define_intrinsic(function: Callable[..., Any]) -> Any:
    PRIMITIVES[function.__name__] = intrinsic(prefer_literal=function.__name__ == "replace_fields")(
        function
    )
    return PRIMITIVES[function.__name__]


def _define_overload(function: Callable[..., Any]) -> Any:
    """`function` takes the types of the arguments, and returns the function to compile."""
    overload(function, jit_options={"forceinline": True}, strict=False)(function)
    PRIMITIVES[function.__name__] = function
    return function


def _unify(context: Any, item_types: list[Any]) -> Any:
    """Return a type for all of `item_types`, or None. numba does not unify named tuples."""
    first = types.unliteral(item_types[0])
    if not all(isinstance(each, types.BaseTuple) for each in item_types):
        return context.unify_types(*map(types.unliteral, item_types))
    shapes = {(len(each), getattr(each, "instance_class", None)) for each in item_types}
    columns = [_unify(context, [*column]) for column in zip(*item_types, strict=False)]
    if len(shapes) > 1 or None in columns:
        return None
    return types.BaseTuple.from_types(columns, getattr(first, "instance_class", None))


def _emit_exact_cast(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Return `value` as a `target`. The call is deferred if that would change it."""
    if isinstance(source, types.Optional) and not isinstance(target, types.Optional):
        value, source = context.cast(builder, value, source, source.type), source.type
    if source != target and isinstance(source, types.BaseTuple):
        items = zip(cgutils.unpack_tuple(builder, value), source, target, strict=True)
        converted = [_emit_exact_cast(context, builder, *item) for item in items]
        return context.make_tuple(builder, target, converted)
    result = context.cast(builder, value, source, target)
    if types.unliteral(source) == target:
        return result
    if isinstance(source, types.Literal):
        value, source = (
            context.cast(builder, value, source, source.literal_type),
            source.literal_type,
        )
    if guards.has_narrow_dtype(source):
        emit_guard(context, builder, ALWAYS)
    elif (source, target) == (types.int64, types.float64):
        emit_guard(context, builder, guards.check_inexact_int(builder, value))
    elif guards.is_lossy_cast(source, target):
        restored = context.cast(builder, result, target, source)
        if source == types.float64:
            emit_guard(context, builder, guards.check_inexact_float(builder, value))
        compare = builder.fcmp_unordered if source == types.float64 else builder.icmp_signed
        emit_guard(context, builder, compare("!=", restored, value))
    return result


def _define_conversion(name: str, target: Any) -> None:
    def convert(typing_context: Any, source: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _emit_exact_cast(context, builder, values[0], source, target)

        is_scalar = isinstance(getattr(source, "type", source), _SCALAR)
        return (target(source), emit) if is_scalar else None

    convert.__name__ = name
    _define_intrinsic(convert)


for _name, _target in {"bool": types.boolean, "int": types.int64, "float": types.float64}.items():
    _define_conversion(f"to_{_name}", _target)


@_define_intrinsic
def defer(typing_context: Any, placeholder: Any) -> Any:
    """Defer the call to CPython. The result has the type of `placeholder`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit_guard(context, builder, ALWAYS)
        return values[0]

    return placeholder(placeholder), emit


@_define_intrinsic
def require_bound(typing_context: Any, variable: Any) -> Any:
    """Return a variable's value, or defer if it is still None."""
    if isinstance(variable, types.NoneType):
        raise errors.TypingError("a variable is read before it is assigned")
    result_type = variable.type if isinstance(variable, types.Optional) else variable

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = context.cast(builder, values[0], variable, result_type)  # which raises for None
        _emit_incref(context, builder, result_type, result)
        return result

    return result_type(variable), emit


@_define_intrinsic
def homogenize(typing_context: Any, sequence: Any) -> Any:
    """Give the items of a tuple one type, so that it can be iterated over or indexed."""
    result_type = sequence
    if isinstance(sequence, types.BaseTuple) and len(sequence):
        item_type = _unify(typing_context, [*sequence])
        if item_type is not None and {*sequence} != {item_type}:
            result_type = types.UniTuple(item_type, len(sequence))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = _emit_exact_cast(context, builder, values[0], sequence, result_type)
        _emit_incref(context, builder, result_type, result)
        return result

    return result_type(sequence), emit


@_define_intrinsic
def replace_fields(
    typing_context: Any, record: Any, names: Any, items: Any, state_class: Any
) -> Any:
    """Return `record._replace(...)`. Spaces separate the field names in the literal `names`."""
    if not isinstance(record, types.BaseNamedTuple) or not isinstance(names, types.StringLiteral):
        return None
    indices = [record.fields.index(name) for name in names.literal_value.split()]
    field_types = [*record]
    for index, item_type in zip(indices, items, strict=True):
        fits = isinstance(item_type, _SCALAR) and not guards.is_lossy_cast(item_type, record[index])
        if not fits and record.instance_class is not state_class.instance_class:
            field_types[index] = types.unliteral(item_type)
    result_type = types.BaseTuple.from_types(field_types, record.instance_class)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = cgutils.unpack_tuple(builder, values[0])
        replacements = zip(indices, cgutils.unpack_tuple(builder, values[2]), items, strict=True)
        for index, value, item_type in replacements:
            fields[index] = _emit_exact_cast(context, builder, value, item_type, result_type[index])
        result = context.make_tuple(builder, result_type, fields)
        _emit_incref(context, builder, result_type, result)
        return result

    return result_type(record, names, items, state_class), emit


@_define_intrinsic
def compute_rounding_error(typing_context: Any, total: Any, item: Any) -> Any:
    """Return the finite rounding error of `total + item` for floats, and the int 0 otherwise."""
    if types.float64 not in (total, item):
        return types.int64(total, item), lambda *_: guards.INT64(0)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = values  # Knuth's two-sum, which gives the same exact error without a branch
        rounded = builder.fadd(left, right)
        right_part = builder.fsub(rounded, left)
        left_error = builder.fsub(left, builder.fsub(rounded, right_part))
        error = builder.fadd(left_error, builder.fsub(right, right_part))
        return builder.select(guards.check_not_finite(builder, error), FLOAT64(0), error)

    return types.float64(types.float64, types.float64), emit


@_define_overload
def to_array(value: Any) -> Any:
    """Convert a tuple or list to an array, and leave any other value."""
    if isinstance(value, types.BaseTuple | types.List):
        return lambda value: np.array(value)
    return lambda value: value


@_define_overload
def copy_if_array(value: Any) -> Any:
    """Return a copy of `value` if it is an array, and otherwise `value` itself."""
    return (lambda value: value.copy()) if isinstance(value, types.Array) else lambda value: value


@_define_overload
def copy_sequence(value: Any) -> Any:
    """Return the items of an iterable: as a plain tuple if it is a tuple, or else as a new list."""
    if isinstance(value, types.BaseTuple):
        return lambda value: value[:]
    return lambda value: list(value)


@_define_overload
def dot(left: Any, right: Any) -> Any:
    """Return `left @ right` for vectors and matrices. numba's own needs scipy, and only floats."""
    if not isinstance(left, types.Array) or not isinstance(right, types.Array):
        return None
    if guards.has_narrow_dtype(left, right) or left.dtype == right.dtype == types.boolean:
        return None

    def multiply_vectors(left: Any, right: Any) -> Any:
        if len(left) != len(right):
            raise ValueError
        total = 0
        for index in range(len(left)):
            total += left[index] * right[index]
        return total

    def multiply_matrix_by_vector(left: Any, right: Any) -> Any:
        return np.array([dot(row, right) for row in left])

    def multiply_vector_by_matrix(left: Any, right: Any) -> Any:
        return dot(right.T, left)

    def multiply_matrices(left: Any, right: Any) -> Any:
        columns = right.T
        products = np.array([dot(row, column) for row in left for column in columns])
        return products.reshape(len(left), len(columns))

    return {
        (1, 1): multiply_vectors,
        (2, 1): multiply_matrix_by_vector,
        (1, 2): multiply_vector_by_matrix,
        (2, 2): multiply_matrices,
    }.get((left.ndim, right.ndim))


def _emit_incref(context: Any, builder: Any, value_type: Any, value: Any) -> None:
    if context.enable_nrt:
        context.nrt.incref(builder, value_type, value)
