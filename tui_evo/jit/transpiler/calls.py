"""Translates calls: of users' functions, of allowlisted library functions, and of methods."""

import ast
import math
from collections.abc import Hashable
from enum import Enum, EnumType
from types import FunctionType
from typing import Any

import numpy as np

from tui_evo.jit.transpiler import allowlist, polyfills, templates
from tui_evo.jit.transpiler.comprehensions import Closure, ComprehensionTranslator
from tui_evo.jit.transpiler.constants import is_named_tuple_class
from tui_evo.jit.transpiler.errors import UnsupportedConstructError
from tui_evo.jit.transpiler.expressions import (
    KEEP_IN_STATE,
    Static,
    Translated,
    call_primitive,
    create_static,
)
from tui_evo.jit.transpiler.scopes import Function, convert_to_definition, format_source

_CONTAINERS = dict, list, set, str, tuple, np.ndarray, np.generic, int, float
_INERT_NODES = ast.Attribute, ast.Constant, ast.FormattedValue, ast.JoinedStr, ast.Load, ast.Name


class CallTranslator(ComprehensionTranslator):
    """Adds calls and inner functions."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if closure := self.closures.get(node.id):
            return self._get_closure_as_value(node, closure)
        return super().visit_Name(node)

    def visit_sequence(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Call(ast.Name("map") as callee, [function, iterable], []):
                if getattr(self.visit(callee), "value", None) is map:
                    return self.visit_as_list(iterable, key=function)
        return super().visit_sequence(node)

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        return self._get_closure_as_value(node, self.translate_inner_function(node))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        source = format_source(node.func)
        if any(keyword.arg in (None, "out") for keyword in node.keywords):
            self.reject(node)
        match node.func:
            case ast.Lambda():
                return self._call_closure(node, self.translate_inner_function(node.func))
            case ast.Name(name) if name in self.closures:
                return self._call_closure(node, self.closures[name])
            case ast.Attribute() as attribute:
                owner = self.visit(attribute.value)
                if not isinstance(owner, Static) or isinstance(owner.value, _CONTAINERS):
                    return self._call_method(node, owner, attribute.attr)
                attribute.value = owner
        node.func = callee = self.visit(node.func)
        if not isinstance(callee, Static):
            return self._visit_arguments(node)
        callee.source = source
        if isinstance(callee.value, Hashable) and (
            result := self._call_special(node, callee.value)
        ):
            return result
        self._visit_arguments(node)
        if _is_library_function(callee.value) or isinstance(callee.value, EnumType):
            folded = self.fold(node)
            if isinstance(folded, Static) and isinstance(folded.value, int | float | range | Enum):
                return folded
        return node

    def translate_inner_function(self, function: Function) -> Closure:
        """Translate a nested `def` or a lambda, whose defaults must be static."""
        definition, arguments = convert_to_definition(function), function.args
        if definition.decorator_list or arguments.vararg or arguments.kwarg or arguments.kwonlyargs:
            self.reject(function)
        defaults = [*map(self.visit, arguments.defaults)]
        if not all(isinstance(default, Static) for default in defaults):
            self.reject(function, "the default of an inner function must be a constant")
        parameters = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
        values = tuple(default.value for default in defaults)
        return self.create_closure(parameters, definition.body, values)

    def resolve_callable(self, node: Static) -> str:
        """Return the name that a function or class has in the program."""
        function, program = getattr(node.value, "py_func", node.value), self.program  # of `njit`
        if function is program.state_class:
            return "_kit_create_state"
        if isinstance(function, Hashable):
            function = polyfills.POLYFILLS.get(function, function)
            if _is_library_function(function):
                program.uses_numpy |= _get_package(function) == "numpy"
                return program.add_constant(function)
        if is_named_tuple_class(function):
            # numba omits the fields that are left to their defaults, so a function fills them in.
            fields = [ast.Name(name) for name in function._fields]
            call = Translated(ast.Call(ast.Name(program.add_constant(function)), [*fields], []))
            body: list[ast.stmt] = [ast.copy_location(ast.Return(call), node)]
            return self.define([*function._fields], body, tuple(function._field_defaults.values()))
        if not isinstance(function, FunctionType):
            self.reject(node, f"the call of {node.source} cannot be compiled")
        try:
            return program.add_function(function)
        except UnsupportedConstructError as error:
            if error.file in program.sources:
                raise
            is_users = function.__code__.co_filename in program.sources
            self.reject(node, error.message if is_users else f"{node.source} cannot be compiled")

    def _get_closure_as_value(self, node: ast.expr, closure: Closure) -> ast.expr:
        if closure.captured:
            self.reject(node, "an inner function that reads outer variables can only be called")
        return ast.copy_location(ast.Name(closure.name), node)

    def _visit_arguments(self, node: ast.Call) -> ast.Call:
        node.args, node.keywords = self.visit_items(node.args), [*map(self.visit, node.keywords)]
        return node

    def _call_closure(self, node: ast.Call, closure: Closure) -> ast.expr:
        self._visit_arguments(node)
        renamed = {name.rpartition("_kit")[0]: name for name in closure.parameters}
        call = closure.create_call(node, node.args)
        for keyword in node.keywords:
            keyword.arg = renamed.get(keyword.arg or "", keyword.arg)
            call.keywords.append(keyword)
        return call

    def _call_method(self, node: ast.Call, owner: ast.expr, name: str) -> ast.expr:
        self._visit_arguments(node)
        if name == "_replace" and not node.args:
            fields = create_static(" ".join(each.arg or "" for each in node.keywords), node)
            values = ast.Tuple([keyword.value for keyword in node.keywords])
            return call_primitive(
                "replace_fields", owner, fields, values, ast.Name("_kit_state_class")
            )
        if isinstance(owner, Static):
            if name in allowlist.MUTATING_METHODS:
                self.reject(node, f"a step cannot change {owner.source}; {KEEP_IN_STATE}")
            if isinstance(owner.value, dict) and name in ("get", "items", "keys", "values"):
                node.func = create_static(getattr(owner.value, name), node)
                if isinstance(folded := self.fold(node), Static):
                    return folded if name == "get" else create_static(tuple(folded.value), node)
        if name == "is_integer":
            return self.call_polyfill(polyfills.is_integer, owner, *node.args)
        if name in ("clip", "dot"):
            node.func = create_static(getattr(np, name), node, name)
            node.args = [*map(Translated, [owner, *node.args])]
            for keyword in node.keywords:
                keyword.value = Translated(keyword.value)
            return self.visit_Call(node)
        if isinstance(getattr(self.program.state_class, name, None), FunctionType):
            self.reject(node, f"State.{name} cannot be compiled; make it a function of the state")
        node.func = ast.copy_location(ast.Attribute(owner, name), node)
        return node

    def _call_special(self, node: ast.Call, function: Any) -> ast.expr | None:
        """Translate a call that needs more than its arguments translated."""
        arguments, options = node.args, {each.arg: each.value for each in node.keywords}
        if function in templates.REDUCTIONS:
            return self.visit_reduction(function, node)
        if function is print:
            parts = (part for root in (*arguments, *options.values()) for part in ast.walk(root))
            is_inert = all(isinstance(part, _INERT_NODES) for part in parts)
            none = create_static(None, node)
            return none if is_inert else call_primitive("defer", none)
        if function in (list, tuple) and len(arguments) == 1 and not options:
            return self._convert_sequence(node, function)
        if function is sorted and len(arguments) == 1 and options.keys() <= {"key", "reverse"}:
            name = ast.copy_location(ast.Name(self.create_variable()), node)
            items = ast.NamedExpr(ast.Name(name.id, ast.Store()), self.visit_as_list(arguments[0]))
            keys = self.visit_as_list(name, options.get("key"))
            reverse = self.visit(options.get("reverse", create_static(False, node)))
            items.value = Translated(items.value)
            items = self.visit(ast.copy_location(items, node))
            return self.call_polyfill(polyfills.sort_by_keys, items, keys, reverse)
        if function is round and len(arguments) + len(options) == 2:
            node.func = create_static(polyfills.round_to_digits, node, "round")
        elif function is math.log and len(arguments) == 2:
            node.func = create_static(polyfills.compute_log, node, "math.log")
        elif function in (np.dot, np.matmul) and len(arguments) == 2 and not options:
            self.program.uses_numpy = True
            return call_primitive("dot", *map(self._visit_array, arguments))
        elif function in allowlist.UFUNCS or function in allowlist.ARRAY_FUNCTIONS:
            node.args = [Translated(self._visit_array(argument)) for argument in arguments]
        elif function is np.array and arguments:
            node.args[0] = Translated(self._visit_nested_sequence(arguments[0]))
        elif function in (len, math.dist):
            node.args = [Translated(self.visit_sequence(argument)) for argument in arguments]
        return None

    def _convert_sequence(self, node: ast.Call, sequence_type: type) -> ast.expr:
        [iterable] = node.args
        self.program.has_lists_as_tuples = True
        if self.program.allocates and sequence_type is list:
            return self.visit_as_list(iterable)
        return call_primitive("copy_sequence", self.visit_sequence(iterable))

    def _visit_array(self, node: ast.expr) -> ast.expr:
        value = self._visit_nested_sequence(node)
        return value if isinstance(value, Static) else call_primitive("to_array", value)

    def _visit_nested_sequence(self, node: ast.expr) -> ast.expr:
        """Translate an argument of numpy, with its nested list displays as tuples of one type."""
        if isinstance(node, ast.List | ast.Tuple):
            node.elts = [
                Translated(self._visit_nested_sequence(item))
                if isinstance(item, ast.List)
                else item
                for item in node.elts
            ]
        value = self.visit_sequence(node)
        is_scalar_or_array = isinstance(value, Static) and not isinstance(value.value, tuple)
        return value if is_scalar_or_array else call_primitive("homogenize", value)


def _get_package(function: Any) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]


def _is_library_function(function: Any) -> bool:
    is_builtin = isinstance(function, Hashable) and function in allowlist.BUILTINS
    return is_builtin or _get_package(function) in ("math", "numpy")
