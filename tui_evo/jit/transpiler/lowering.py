"""Extends numba's lowering with a guard on each operation that could differ from CPython's."""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba.core import errors, ir, lowering, types
from numba.core.compiler import DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import BaseNativeLowering, NativeLowering, NopythonRewrites
from numba.np.arrayobj import make_array_flat_cls

from tui_evo.jit.decorators import InlineCompiler
from tui_evo.jit.transpiler import allowlist, guards
from tui_evo.jit.transpiler.guards import ALWAYS, has_narrow_dtype, is_lossy_cast
from tui_evo.jit.transpiler.program import Program

_COMPARISONS = operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge
_BITWISE = operator.and_, operator.or_, operator.xor
_SEQUENCE = types.BaseTuple | types.List
_SUCCESS_CODES = 0, -2  # of numba's calling convention: a value, and None


class GuardedLower(lowering.Lower):  # type: ignore[misc]
    """Lowers a function whose globals hold its `Program` as `_kit_program`."""

    @property
    def _program(self) -> Program:
        program: Program = self.func_ir.func_id.func.__globals__["_kit_program"]
        return program

    @property
    def _disable_sroa_like_opt(self) -> bool:
        return self._program.allocates  # so that `post_lower` finds every variable

    def post_lower(self) -> None:
        """Release the variables at each error return, where numba would leak them."""
        for block in self.function.blocks if self._program.allocates else ():
            status = getattr(block.terminator, "return_value", None)
            if status is not None and getattr(status, "constant", None) not in _SUCCESS_CODES:
                builder = llvm.IRBuilder()
                builder.position_before(block.terminator)
                for name, pointer in self.varmap.items():
                    self.context.nrt.decref(builder, self.typeof(name), builder.load(pointer))
        super().post_lower()

    def lower_inst(self, instruction: Any) -> Any:
        """Emit `instruction`, after guards on the values that it assigns."""
        if isinstance(instruction, ir.SetItem | ir.StaticSetItem):
            self._check_assignment(instruction)
        elif isinstance(instruction, ir.Assign):
            source = instruction.value
            if isinstance(source, ir.Expr) and source.op == "cast":
                source = source.value
            if isinstance(source, ir.Var):
                self._check_unification(source, self.typeof(instruction.target.name))
        return super().lower_inst(instruction)

    def lower_expr(self, result_type: Any, expression: Any) -> Any:
        """Emit `expression` with its guards, and return its value."""
        match expression.op:
            case "binop" | "inplace_binop":
                return self._emit_binary(result_type, expression)
            case "call":
                return self._emit_library_call(result_type, expression)
            case "unary":
                self._check_unary(expression.fn, expression.value)
            case "getitem" | "static_getitem":
                index = expression.index if expression.op == "getitem" else expression.index_var
                self._check_index(expression.value, index)
            case "build_list":
                for item in expression.items:
                    self._check_unification(item, getattr(result_type, "dtype", result_type))
        return super().lower_expr(result_type, expression)

    def _emit_guard(self, condition: Any) -> None:
        guards.emit_guard(self.context, self.builder, condition)

    def _get_type(self, variable: Any) -> Any:
        variable_type = types.unliteral(self.typeof(variable.name))
        return variable_type.type if isinstance(variable_type, types.Optional) else variable_type

    def _load(self, variable: Any, target_type: Any) -> Any:
        value, source_type = self.loadvar(variable.name), self.typeof(variable.name)
        return self.context.cast(self.builder, value, source_type, target_type)

    def _reject_write(self) -> None:
        raise errors.TypingError("write to a readonly array", self.loc)

    def _can_be_list(self, value_type: Any) -> bool:
        is_constant_array = isinstance(value_type, types.Array) and not value_type.mutable
        return self._program.has_lists_as_arrays and is_constant_array

    def _check_unification(self, variable: Any, target_type: Any) -> None:
        source_type = self.typeof(variable.name)
        if isinstance(target_type, types.Optional):
            target_type = target_type.type
        if has_narrow_dtype(source_type) and self._get_type(variable) != target_type:
            self._emit_guard(ALWAYS)
        elif (source_type, target_type) == (types.int64, types.float64):
            self._emit_guard(guards.check_inexact_int(self.builder, self.loadvar(variable.name)))

    def _check_assignment(self, instruction: Any) -> None:
        target_type, value_type = map(self._get_type, (instruction.target, instruction.value))
        target_type = getattr(target_type, "array_type", target_type)  # of `flat`
        if not target_type.mutable:
            self._reject_write()
        if has_narrow_dtype(target_type, value_type) or is_lossy_cast(value_type, target_type):
            self._emit_guard(ALWAYS)
        is_static = isinstance(instruction, ir.StaticSetItem)
        self._check_index(
            instruction.target, instruction.index_var if is_static else instruction.index
        )

    def _check_index(self, owner: Any, index: Any) -> None:
        if index is None:
            return
        owner_type, index_type = self._get_type(owner), self._get_type(index)
        scalar_types = {*guards.iter_scalar_types(index_type)}
        is_mask = isinstance(index_type, types.Array) and index_type.dtype == types.boolean
        if any(isinstance(each, types.Float) for each in scalar_types) or (
            isinstance(owner_type, types.Array) and types.boolean in scalar_types and not is_mask
        ):
            self._emit_guard(ALWAYS)
        elif isinstance(owner_type, types.Array) and isinstance(index_type, types.Array):
            self._check_index_array(owner, index, is_mask)
        elif isinstance(owner_type, types.NumpyFlatType):  # numba neither wraps nor checks these
            context, builder = self.context, self.builder
            flat = make_array_flat_cls(owner_type)(context, builder, self._load(owner, owner_type))
            size = context.make_array(owner_type.array_type)(context, builder, flat.array).nitems
            self._emit_guard(builder.icmp_unsigned(">=", self._load(index, types.int64), size))

    def _check_index_array(self, owner: Any, index: Any, is_mask: bool) -> None:
        """numba does not check an index that is an array."""

        def is_invalid_mask(array: Any, mask: Any) -> bool:
            return bool(mask.ndim != 1 or len(mask) != len(array))

        def is_out_of_range(array: Any, indices: Any) -> bool:
            return bool(
                indices.size and not -len(array) <= indices.min() <= indices.max() < len(array)
            )

        argument_types = self._get_type(owner), self._get_type(index)
        values = [*map(self._load, (owner, index), argument_types, strict=True)]
        check, signature = (
            is_invalid_mask if is_mask else is_out_of_range,
            types.boolean(*argument_types),
        )
        self._emit_guard(self.context.compile_internal(self.builder, check, signature, values))

    def _check_unary(self, function: Any, operand: Any) -> None:
        operand_type = self._get_type(operand)
        if function is operator.not_:
            is_ambiguous = self._can_be_list(operand_type)
        elif operand_type == types.boolean:
            is_ambiguous = function is operator.invert or self._program.uses_numpy
        else:
            is_boolean_array = getattr(operand_type, "dtype", None) == types.boolean
            is_ambiguous = has_narrow_dtype(operand_type) or self._can_be_list(operand_type)
            is_ambiguous |= is_boolean_array and function is not operator.invert
        if is_ambiguous:
            self._emit_guard(ALWAYS)
        elif operand_type == types.int64 and function in (operator.neg, abs):
            self._emit_guard(guards.check_negation(self.builder, self._load(operand, types.int64)))

    def _emit_binary(self, result_type: Any, expression: Any) -> Any:
        is_augmented = expression.op == "inplace_binop"
        function = expression.immutable_fn if is_augmented else expression.fn
        operands = expression.lhs, expression.rhs
        left, right = operand_types = [*map(self._get_type, operands)]
        signature = self.fndesc.calltypes[expression]
        if any(map(is_lossy_cast, operand_types, signature.args, strict=True)):
            self._emit_guard(ALWAYS)
        elif function in (operator.is_, operator.is_not):
            has_identity = any(
                isinstance(each, types.NoneType | types.EnumMember) for each in operand_types
            )
            if not has_identity and (self._program.uses_numpy or {left, right} != {types.boolean}):
                self._emit_guard(ALWAYS)
        elif isinstance(left, types.Array) or isinstance(right, types.Array):
            self._check_array_operation(function, left, right, is_augmented)
        elif has_narrow_dtype(left, right):
            scalar_types = {*guards.iter_scalar_types(left), *guards.iter_scalar_types(right)}
            is_comparison = function in (*_COMPARISONS, operator.contains)
            if not is_comparison or scalar_types & {types.float32, types.uint64}:
                self._emit_guard(ALWAYS)
        elif isinstance(left, _SEQUENCE):
            if is_augmented and self._program.has_lists_as_tuples:
                if not self._program.allocates:
                    raise errors.TypingError("this may change a list", self.loc)
                self._emit_guard(ALWAYS)
        elif all(isinstance(each, types.Number | types.Boolean) for each in operand_types):
            self._check_scalar_operation(function, *operands)

        result = super().lower_expr(result_type, expression)
        if function is operator.pow and result_type == types.float64:
            self._emit_guard(guards.check_not_finite(self.builder, result))
        elif isinstance(right, _SEQUENCE) and result_type == types.boolean:
            may_differ = self._program.has_lists_as_tuples or self._program.has_lists_as_arrays
            if may_differ and function in (operator.eq, operator.contains):  # [1] is not (1,)
                self._emit_guard(result)
            elif may_differ and function is operator.ne:
                self._emit_guard(self.builder.not_(result))
        return result

    def _check_scalar_operation(self, function: Any, left: Any, right: Any) -> None:
        builder, operand_types = self.builder, {self._get_type(left), self._get_type(right)}
        if operand_types == {types.boolean} and self._program.uses_numpy:
            # The result for numpy's bool is a bool, an int8 or an error.
            if function in (operator.add, operator.mul):
                self._emit_guard(
                    builder.and_(*(self._load(each, types.boolean) for each in (left, right)))
                )
            elif function not in (*_COMPARISONS, *_BITWISE):
                self._emit_guard(ALWAYS)
        if types.float64 not in operand_types:
            if check := guards.INTEGER_CHECKS.get(function):
                self._emit_guard(
                    check(builder, self._load(left, types.int64), self._load(right, types.int64))
                )
        elif function in (operator.mod, operator.floordiv):
            self._emit_guard(guards.check_inexact_float(builder, self._load(left, types.float64)))
        elif function in _COMPARISONS and types.int64 in operand_types:
            integer = left if self._get_type(left) == types.int64 else right
            self._emit_guard(guards.check_inexact_int(builder, self._load(integer, types.int64)))

    def _check_array_operation(
        self, function: Any, left: Any, right: Any, is_augmented: bool
    ) -> None:
        if is_augmented and isinstance(left, types.Array) and not left.mutable:
            self._reject_write()
        scalar_types = {*guards.iter_scalar_types(left), *guards.iter_scalar_types(right)}
        is_search = function is operator.contains and isinstance(right, types.Number)
        if (
            has_narrow_dtype(left, right)
            or (not is_search and (self._can_be_list(left) or self._can_be_list(right)))
            or function in (operator.lshift, operator.rshift)
            or (function is operator.pow and types.float64 not in scalar_types)
            or (scalar_types == {types.boolean} and function not in (*_COMPARISONS, *_BITWISE))
            or (
                is_augmented
                and is_lossy_cast(types.float64 if function is operator.truediv else right, left)
            )
        ):
            self._emit_guard(ALWAYS)

    def _emit_library_call(self, result_type: Any, expression: Any) -> Any:
        callee_type = self.typeof(expression.func.name)
        if isinstance(callee_type, types.NamedTupleClass) or _is_translated(callee_type):
            return super().lower_expr(result_type, expression)
        variables = [*expression.args, *(value for _, value in expression.kws)]
        variables += [expression.vararg] if expression.vararg else []
        argument_types = [*map(self._get_type, variables)]
        function = _get_function(callee_type)
        signature = self.fndesc.calltypes[expression]
        is_compiled = (
            function in allowlist.COMPILED_FUNCTIONS or function in allowlist.KIT_FUNCTIONS
        )
        if isinstance(callee_type, types.BoundFunction):
            name = self.func_ir.get_definition(expression.func).attr
            if name in allowlist.MUTATING_METHODS and not callee_type.this.mutable:
                self._reject_write()
            is_compiled = name in allowlist.METHODS and not has_narrow_dtype(callee_type.this)
        if function in (bool, len, enumerate, zip, slice):
            is_compiled = function is not bool or not self._can_be_list(argument_types[0])
        elif has_narrow_dtype(*argument_types, signature.return_type):
            is_compiled = function in (int, float) and types.uint64 not in argument_types
        elif not expression.kws and not expression.vararg:
            is_compiled &= not any(map(is_lossy_cast, argument_types, signature.args, strict=False))
        if function in allowlist.UFUNCS:
            scalar_types = {*guards.iter_scalar_types(types.Tuple(argument_types))}
            is_compiled &= len(variables) == function.nin
            is_compiled &= scalar_types != {types.boolean} or function in allowlist.LOGICAL_UFUNCS
            is_compiled &= function is not np.power or types.float64 in scalar_types
        if expression.vararg and function in (abs, *allowlist.INTEGER_CONVERSIONS):
            is_compiled = False

        if not is_compiled:
            self._emit_guard(ALWAYS)
        elif function is abs:
            self._check_unary(abs, variables[0])
        elif (
            function in (np.int64, *allowlist.INTEGER_CONVERSIONS)
            and variables
            and (function is not int or isinstance(argument_types[0], types.Float))
        ):
            value = self._load(variables[0], types.float64)
            self._emit_guard(guards.check_inexact_float(self.builder, value))
        result = super().lower_expr(result_type, expression)
        if function in allowlist.PARTIAL_MATH_FUNCTIONS and function is not math.atan2:
            self._emit_guard(guards.check_not_finite(self.builder, result))
        return result


def _get_function(callee_type: Any) -> Any:
    """Return the Python object that a callee's type stands for."""
    if isinstance(callee_type, types.Dispatcher):
        return callee_type.dispatcher.py_func.__wrapped__
    if isinstance(callee_type, types.NumberClass):
        return getattr(np, callee_type.instance_type.name, None)
    return None if isinstance(callee_type, types.BoundFunction) else callee_type.typing_key


def _is_translated(callee_type: Any) -> bool:
    """Return whether a callee has its own guards: a translated function or a primitive."""
    if isinstance(callee_type, types.Dispatcher):
        return not hasattr(callee_type.dispatcher.py_func, "__wrapped__")
    module_name = getattr(getattr(callee_type, "typing_key", None), "__module__", "")
    return str(module_name).startswith(f"{__package__}.")


@register_pass(mutates_CFG=True, analysis_only=False)
class _GuardedLowering(BaseNativeLowering):  # type: ignore[misc]
    _name = "tui_evo_guarded_lowering"
    lowering_class = GuardedLower


class GuardedCompiler(InlineCompiler):
    """numba's pipeline with `GuardedLower`, less the fusion that would hide array operations."""

    def define_pipelines(self) -> list[Any]:
        """Return numba's nopython pipeline with guarded lowering, and without its rewrites."""
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_GuardedLowering if stage is NativeLowering else stage, description)
            for stage, description in pipeline.passes
            if stage is not NopythonRewrites
        ]
        pipeline.finalize()
        return [pipeline]
