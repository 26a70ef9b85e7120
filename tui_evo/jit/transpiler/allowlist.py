"""The syntax, functions and methods that compiled code may use. See docs/reference/kit.md."""

import ast
import math
from typing import Any

import numpy as np

from tui_evo.jit import exact_math


def _get_members(module: Any, names: str) -> frozenset[Any]:
    return frozenset(getattr(module, name) for name in names.split())


# Nodes that need no rewriting. Any other node needs a `visit_` method in a translator.
PLAIN_NODES = (
    ast.Break,
    ast.Constant,
    ast.Continue,
    ast.Expr,
    ast.Pass,
    ast.Return,
    ast.Slice,
    ast.boolop,
    ast.cmpop,
    ast.expr_context,
    ast.keyword,
    ast.operator,
    ast.unaryop,
)

BUILTINS = frozenset({abs, bool, enumerate, float, int, len, range, round, zip})
# Compiled without guards, since they contain no operation that could fail one.
KIT_FUNCTIONS = _get_members(exact_math, "atan atan2 clamp cos distance_to exp ray sin")

# These return an int, so their argument must be a float that holds one exactly.
INTEGER_CONVERSIONS = frozenset({int, round, math.ceil, math.floor, math.trunc})
# These never raise for a float.
TOTAL_MATH_FUNCTIONS = _get_members(math, "copysign fabs isfinite isinf isnan")
# Where these raise in CPython, the compiled result is not finite.
PARTIAL_MATH_FUNCTIONS = _get_members(
    math,
    "acos acosh asin asinh atan atan2 atanh cos cosh degrees erf erfc exp expm1 hypot log log10 "
    "log1p log2 pow radians sin sinh sqrt tan tanh",
)

LOGICAL_UFUNCS = _get_members(np, "logical_and logical_not logical_or logical_xor")
UFUNCS = LOGICAL_UFUNCS | _get_members(
    np,
    "abs add arccos arcsin arctan arctan2 ceil copysign cos cosh deg2rad degrees divide exp fabs "
    "floor fmod hypot isfinite isinf isnan log log10 log1p log2 maximum minimum mod multiply "
    "negative power rad2deg radians rint sign sin sinh sqrt square subtract tan tanh trunc",
)
# Each positional argument of these is converted to an array first, as numpy does.
ARRAY_FUNCTIONS = _get_members(
    np,
    "all any argmax argmin asarray copy count_nonzero cumsum diff interp max mean min prod roll "
    "round searchsorted sort std sum var where zeros_like ones_like",
) | {np.amax, np.amin}
ARRAY_CONSTRUCTORS = _get_members(
    np, "append arange array concatenate empty float64 full int64 linspace ones zeros"
)

MUTATING_METHODS = frozenset(
    {"append", "clear", "extend", "fill", "insert", "pop", "remove", "reverse", "sort"}
)
METHODS = MUTATING_METHODS | frozenset(
    {"all", "any", "argmax", "argmin", "astype", "copy", "count", "cumsum", "flatten", "index"}
    | {"item", "max", "mean", "min", "prod", "ravel", "reshape", "std", "sum", "var"}
)

# Calls that are compiled. Any other call into math or numpy is deferred to CPython.
COMPILED_FUNCTIONS = frozenset(
    BUILTINS
    | INTEGER_CONVERSIONS
    | TOTAL_MATH_FUNCTIONS
    | PARTIAL_MATH_FUNCTIONS
    | UFUNCS
    | ARRAY_FUNCTIONS
    | ARRAY_CONSTRUCTORS
)
