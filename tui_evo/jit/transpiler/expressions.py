"""Translates expressions other than calls, and evaluates those that depend only on globals.

A translated expression whose value is known is a `Static` node. It becomes a constant of the
program once it is clear that compiled code needs the value itself, rather than a part of it.
"""

import ast
import builtins
import operator
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np

from tui_evo.jit.transpiler import allowlist
from tui_evo.jit.transpiler.constants import GlobalRead, take_snapshot
from tui_evo.jit.transpiler.errors import UnsupportedConstructError
from tui_evo.jit.transpiler.program import Program
from tui_evo.jit.transpiler.scopes import copy_tree, format_source, get_local_names

KEEP_IN_STATE = "keep all that changes in the State"


class Static(ast.Constant):
    """A value that is known at compile time, with the `source` that gave it."""

    value: Any
    source = "this value"


class Translated(ast.expr):
    """Wraps an expression within new syntax, so that it is not translated twice."""

    _fields = ("expression",)

    def __init__(self, expression: ast.expr, **location: int) -> None:
        self.expression = expression


def create_static(value: object, location: ast.AST, source: str | None = None) -> Static:
    """Return a `Static` node at `location`."""
    node = ast.copy_location(Static(value), location)  # type: ignore[arg-type]
    node.source = source or Static.source
    return node


def call_primitive(name: str, *arguments: ast.expr) -> ast.Call:
    """Return a call of a function in `primitives.py`."""
    return ast.copy_location(ast.Call(ast.Name(f"_kit_{name}"), [*arguments], []), arguments[0])


class ExpressionTranslator(ast.NodeTransformer):
    """Translates the expressions of `function`, whose syntax is `tree`, into `program`."""

    def __init__(self, program: Program, function: FunctionType, tree: ast.FunctionDef) -> None:
        self.program, self.function, self.tree = program, function, tree
        self.file = function.__code__.co_filename
        self.local_names = get_local_names(tree)

    def reject(self, node: ast.AST, message: str | None = None) -> NoReturn:
        """Raise UnsupportedConstructError at `node`. The default `message` quotes its source."""
        message = message or f"`{format_source(node)}` cannot be compiled"
        raise UnsupportedConstructError(self.file, getattr(node, "lineno", None), message)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, allowlist.PLAIN_NODES):
            self.reject(node)
        return super().generic_visit(node)

    def visit_children[T: ast.AST](self, node: T) -> T:
        """Translate the children of `node` in place, without checking it against the allowlist."""
        super().generic_visit(node)
        return node

    def visit_Translated(self, node: Translated) -> ast.expr:
        return node.expression

    def visit_Static(self, node: Static) -> Static:
        return node

    def visit_Constant(self, node: ast.Constant) -> Static:
        return create_static(node.value, node, f"`{node.value!r}`")

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name, function = node.id, self.function
        if name in self.local_names or name.startswith("_kit_"):
            return node
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            return self._read_global(node, name, getattr, cells[name], "cell_contents")
        for namespace in (function.__globals__, vars(builtins)):
            if name in namespace:
                return self._read_global(node, name, operator.getitem, namespace, name)
        return self.reject(node, f"the name {name} is not defined")

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if isinstance(node.ctx, ast.Store):
            self.reject(node, f"`{format_source(node)}` cannot be assigned to; {KEEP_IN_STATE}")
        source = format_source(node)
        node.value = owner = self.visit(node.value)
        if not isinstance(owner, Static):
            return node
        if not hasattr(owner.value, node.attr):
            self.reject(node, f"{owner.source} has no attribute {node.attr}")
        if node.attr == "flat":
            return node
        return self._read_global(node, source, getattr, owner.value, node.attr)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        source = format_source(node)
        if isinstance(node.slice, ast.List):
            self.reject(node)
        node.value, node.slice = owner, index = self.visit(node.value), self.visit(node.slice)
        if isinstance(node.ctx, ast.Store):
            if isinstance(owner, Static):
                self.reject(node, f"a step cannot change {owner.source}; {KEEP_IN_STATE}")
            return node
        if isinstance(owner, Static) and isinstance(index, Static):
            with suppress(LookupError, TypeError):  # the line raises if it is ever reached
                return self._read_global(node, source, operator.getitem, owner.value, index.value)
        is_literal = isinstance(index, Static) and isinstance(index.value, int | tuple)
        if not is_literal and not isinstance(index, ast.Slice | ast.Tuple):
            node.value = call_primitive("homogenize", owner)
        return self.fold(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        folded = self.fold(self.visit_children(node))
        if folded is node and isinstance(node.op, ast.MatMult):
            self.program.uses_numpy = True
            return call_primitive("dot", node.left, node.right)
        return folded

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        return self.fold(self.visit_children(node))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        if len(node.ops) > 1 or not isinstance(node.ops[0], ast.In | ast.NotIn):
            return self.fold(self.visit_children(node))
        node.left, [container] = self.visit(node.left), node.comparators
        if isinstance(container, ast.Set):
            container = ast.copy_location(ast.Tuple(container.elts), container)
        node.comparators = [container := self.visit_sequence(container)]
        if isinstance(container, Static) and isinstance(container.value, set | frozenset):
            node.comparators = [create_static(tuple(sorted(container.value, key=repr)), container)]
        if (folded := self.fold(node)) is node:
            node.comparators = [call_primitive("homogenize", *node.comparators)]
        return folded

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        first = self.visit(node.values[0])
        if not isinstance(first, Static):
            node.values = [first, *map(self.visit, node.values[1:])]
            return node
        if self.get_truth(first) is isinstance(node.op, ast.Or):
            return first
        del node.values[0]
        result: ast.expr = self.visit(node if len(node.values) > 1 else node.values[0])
        return result

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        node.test = test = self.visit(node.test)
        if isinstance(test, Static):
            result: ast.expr = self.visit(node.body if self.get_truth(test) else node.orelse)
            return result
        node.body, node.orelse = self.visit(node.body), self.visit(node.orelse)
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        """numba loses the value of `:=` unless it comes from a conditional expression."""
        value = self.visit(node.value)
        node.value = ast.IfExp(ast.Name("_kit_true"), value, copy_tree(value))
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        if isinstance(node.ctx, ast.Store):
            self.reject(node)
        node.value = self.visit_sequence(node.value)
        return node

    def visit_Tuple(self, node: ast.Tuple) -> ast.expr:
        node.elts = self.visit_items(node.elts)
        return node if isinstance(node.ctx, ast.Store) else self.fold(node)

    def visit_List(self, node: ast.List) -> ast.expr:
        node.elts = self.visit_items(node.elts)
        if self.program.allocates or isinstance(node.ctx, ast.Store):
            return node
        self.program.has_lists_as_tuples = True
        return ast.copy_location(ast.Tuple(node.elts), node)

    def visit_items(self, nodes: Iterable[ast.expr]) -> list[ast.expr]:
        """Translate the items of a display or call, and splice in starred tuples."""
        items: list[ast.expr] = []
        for item in map(self.visit, nodes):
            match item:
                case ast.Starred(ast.Tuple(spliced)):
                    items += spliced
                case ast.Starred(Static(tuple(values))):
                    items += [create_static(value, item) for value in values]
                case _:
                    items.append(item)
        return items

    def visit_sequence(self, node: ast.expr) -> ast.expr:
        """Translate an expression that is only read in place, so that a tuple can replace it."""
        if isinstance(node, ast.List):
            node = ast.copy_location(ast.Tuple(node.elts), node)
        result: ast.expr = self.visit(node)
        if isinstance(result, Static) and isinstance(result.value, list):
            return create_static(tuple(result.value), result, result.source)
        return result

    def get_truth(self, node: Static) -> bool:
        """Return the truth value of the static `node`, and reject it if it is an array."""
        try:
            return bool(node.value)
        except ValueError:
            self.reject(node, f"{node.source} is an array, which is neither true nor false")

    def fold(self, node: ast.expr) -> ast.expr:
        """Return the value of an operation on static operands, or else the operation."""
        values: dict[str, Any] = {}

        def replace_operands(part: Any) -> Any:
            if isinstance(part, Static):
                values[name := f"value{len(values)}"] = part.value
                return ast.Name(name)
            if isinstance(part, list):
                return [*map(replace_operands, part)]
            if isinstance(part, ast.expr) and part is not node and not isinstance(part, ast.Slice):
                raise LookupError
            if isinstance(part, ast.AST):
                fields = ast.iter_fields(part)
                return type(part)(**{name: replace_operands(value) for name, value in fields})
            return part

        try:
            expression = ast.fix_missing_locations(ast.Expression(replace_operands(node)))
            with warnings.catch_warnings(action="ignore"):
                value = eval(compile(expression, self.file, "eval"), values)
        except Exception:  # an operand is not static, or the line raises if it is ever reached
            return node
        if isinstance(value, complex):  # CPython would fold it to a constant that numba rejects
            return call_primitive("defer", create_static(0.0, node))
        return create_static(value, node)

    def _read_global(
        self, node: ast.AST, source: str, get: Callable[[Any, Any], Any], owner: Any, key: Any
    ) -> Static:
        value = get(owner, key)
        if _is_random_source(value):
            self.reject(node, "only start and setup may use random numbers; draw them there")
        if not isinstance(owner, np.ndarray):  # which is read-only by now
            line, read = getattr(node, "lineno", 0), partial(get, owner, key)
            global_read = GlobalRead(self.file, line, source, read, take_snapshot(value))
            self.program.global_reads.setdefault((id(owner), repr(key)), global_read)
        return create_static(value, node, source)


def _is_random_source(value: Any) -> bool:
    """Return whether `value` is a random generator of Python or numpy, or a method of one."""
    owner = getattr(value, "__self__", value)
    module_name = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__
    names = module_name, getattr(value, "__module__", "")
    return any(f"{name}.".startswith(("random.", "numpy.random.")) for name in names)
