"""Translates nested scopes. Each becomes a top-level function of the variables that it reads."""

import ast
import math
from collections.abc import Iterable, Mapping
from itertools import islice
from types import FunctionType
from typing import Any, NamedTuple

from tui_evo.jit.transpiler import polyfills, templates
from tui_evo.jit.transpiler.expressions import (
    ExpressionTranslator,
    Static,
    Translated,
    call_primitive,
    create_static,
)
from tui_evo.jit.transpiler.program import Program
from tui_evo.jit.transpiler.scopes import Comprehension, copy_tree, get_bound_names

MAX_UNROLLED_ITEMS = 64


class Closure(NamedTuple):
    """A nested scope as a function of the program, which takes `captured` before `parameters`."""

    name: str
    captured: list[str]
    parameters: list[str]

    def create_call(self, location: ast.AST, arguments: Iterable[ast.expr]) -> ast.Call:
        """Return a call with translated `arguments`."""
        captured = map(ast.Name, self.captured)
        call = ast.Call(ast.Name(self.name), [*captured, *arguments], [])
        return ast.copy_location(call, location)


class ComprehensionTranslator(ExpressionTranslator):
    """Adds comprehensions, iterables and reductions such as `sum`."""

    def __init__(self, program: Program, function: FunctionType, tree: ast.FunctionDef) -> None:
        super().__init__(program, function, tree)
        self.closures: dict[str, Closure] = {}  # by the name of the inner function
        self._name_counts = _count_names(tree)
        self._variable_count = 0

    def define(self, parameters: list[str], body: list[ast.stmt], defaults: tuple[Any, ...]) -> str:
        """Translate `body` as a function of the program, and return its name."""
        raise NotImplementedError

    def create_variable(self) -> str:
        """Return an unused name."""
        self._variable_count += 1
        self.local_names.append(name := f"_kit_variable_{self._variable_count}")
        return name

    def create_closure(
        self, parameters: list[str], body: list[ast.stmt], defaults: tuple[Any, ...] = ()
    ) -> Closure:
        """Translate the untranslated `body` of a nested scope."""
        module = ast.Module(body, [])
        own_names = {*parameters, *get_bound_names(module)}
        used_names = _count_names(module).keys()
        captured = {name for name in used_names if name in self.local_names}
        for name in captured & self.closures.keys():
            captured = captured - {name} | {*self.closures[name].captured}
        names = sorted(captured - own_names)
        return Closure(self.define([*names, *parameters], body, defaults), names, parameters)

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        items = self._visit_comprehension(node)
        if isinstance(items, ast.Tuple):
            return self.visit_List(
                ast.copy_location(ast.List([*map(Translated, items.elts)]), node)
            )
        return items

    def visit_sequence(self, node: ast.expr) -> ast.expr:
        if isinstance(node, Comprehension):
            return self._visit_comprehension(node)
        return super().visit_sequence(node)

    def visit_iterable(self, node: ast.expr) -> ast.expr:
        """Translate an expression that is iterated over once, in place."""
        function = self._resolve_iterator_function(node)
        if function is None:
            if isinstance(node, ast.GeneratorExp):  # it is evaluated eagerly, so must not mutate
                node = ast.copy_location(ast.ListComp(node.elt, node.generators), node)
            sequence = self.visit_sequence(node)
            return (
                sequence if isinstance(sequence, Static) else call_primitive("homogenize", sequence)
            )
        assert isinstance(node, ast.Call)
        iterable_count = len(node.args) if function is zip else 1
        iterables = [*map(self.visit_iterable, node.args[:iterable_count])]
        others = self.visit_items(node.args[iterable_count:])
        keywords = [*map(self.visit, node.keywords)]
        callee = create_static(function, node)
        call = ast.copy_location(ast.Call(callee, [*iterables, *others], keywords), node)
        if isinstance(folded := self.fold(call), Static):
            return create_static(tuple(folded.value), node)
        if function is not reversed:
            call.args[:iterable_count] = [call_primitive("homogenize", each) for each in iterables]
            return call
        match iterables[0]:
            case ast.Call(args=[ast.Call(Static(callee)) as numbers]) if callee is range:
                return self.call_polyfill(polyfills.reverse_range, numbers)
        return ast.Subscript(iterables[0], ast.Slice(step=create_static(-1, node)))

    def call_polyfill(self, function: Any, *arguments: ast.expr) -> ast.Call:
        """Return a call of a function in `polyfills.py` with translated `arguments`."""
        call = ast.Call(ast.Name(self.program.add_function(function)), [*arguments], [])
        return ast.copy_location(call, arguments[0])

    def visit_reduction(self, function: Any, node: ast.Call) -> ast.expr:
        """Translate a call of one of `templates.REDUCTIONS`."""
        template, defaults = templates.REDUCTIONS[function]
        options = {keyword.arg: keyword.value for keyword in node.keywords}
        match node.args:
            case [iterable] if not isinstance(iterable, ast.Starred):
                pass
            case [iterable, start] if function is sum:
                options["start"] = start
            case [_, *_] if function in (min, max) and "default" not in options:
                iterable = ast.copy_location(ast.Tuple(node.args), node)
                if len(node.args) > 1 and not options and not _has_starred(node.args):
                    return self._select_extremum(function, node)
            case _:
                self.reject(node)
        if options.keys() - defaults.keys():
            self.reject(node)
        placeholders: dict[str, ast.expr] = {
            name.upper(): create_static(value, node) for name, value in defaults.items()
        }
        placeholders["HAS_DEFAULT"] = create_static("default" in options, node)
        placeholders["ROUNDING_ERROR"] = ast.Name("_kit_compute_rounding_error")
        if key := options.pop("key", None):
            placeholders["KEY"] = key
        values = {str(name).upper(): self.visit(value) for name, value in options.items()}
        return self._expand_loops(template, self._to_comprehension(iterable), placeholders, values)

    def visit_as_list(self, iterable: ast.expr, key: ast.expr | None = None) -> ast.expr:
        """Translate `[key(item) for item in iterable]` to a list, or its items without `key`."""
        comprehension = self._to_comprehension(iterable)
        if key:
            comprehension.elt = ast.copy_location(ast.Call(key, [comprehension.elt], []), key)
        empty_list = Translated(ast.copy_location(ast.List([]), iterable))
        return self._expand_loops(templates.LIST, comprehension, {"EMPTY_LIST": empty_list}, {})

    def _select_extremum(self, function: Any, node: ast.Call) -> ast.expr:
        node.args = best, *others = self.visit_items(node.args)
        node.func = create_static(function, node)
        if isinstance(folded := self.fold(node), Static):
            return folded
        for other in others:
            polyfill = polyfills.select_min if function is min else polyfills.select_max
            best = self.call_polyfill(polyfill, best, other)
        return best

    def _resolve_iterator_function(self, node: ast.expr) -> Any:
        """Return the callee if `node` is a plain call of `enumerate`, `reversed` or `zip`."""
        match node:
            case ast.Call(ast.Name(name) as callee, [_, *_]) if name not in self.local_names:
                function = self.visit(callee).value
                is_iterator = any(function is each for each in (enumerate, reversed, zip))
                return function if is_iterator and not _has_starred(node.args) else None
        return None

    def _to_comprehension(self, iterable: ast.expr) -> Comprehension:
        if isinstance(iterable, ast.GeneratorExp):
            return iterable
        name = self.create_variable()
        loop = ast.comprehension(ast.Name(name, ast.Store()), iterable, [], 0)
        ast.copy_location(loop.target, iterable)
        item = ast.copy_location(ast.Name(name), iterable)
        return ast.copy_location(ast.GeneratorExp(item, [loop]), iterable)

    def _visit_comprehension(self, node: Comprehension) -> ast.expr:
        """Return a tuple if there are few, static items to loop over, or else a list."""
        loop = node.generators[0]
        iterable = self.visit_iterable(loop.iter)
        if isinstance(iterable, Static) and len(node.generators) == 1 and not loop.ifs:
            values = [*islice(self._iterate(iterable), MAX_UNROLLED_ITEMS + 1)]
            if len(values) <= MAX_UNROLLED_ITEMS:
                self._check_comprehension(node)
                name = self.create_variable()
                binding = ast.copy_location(ast.Assign([loop.target], ast.Name(name)), node)
                result = ast.copy_location(ast.Return(node.elt), node.elt)
                closure = self.create_closure([name], [ast.fix_missing_locations(binding), result])
                items = [closure.create_call(node, [create_static(each, node)]) for each in values]
                return ast.copy_location(ast.Tuple([*items]), node)
        loop.iter = Translated(iterable)
        return self.visit_as_list(
            ast.copy_location(ast.GeneratorExp(node.elt, node.generators), node)
        )

    def _iterate(self, node: Static) -> Any:
        try:
            return iter(node.value)
        except TypeError:
            self.reject(node, f"{node.source} cannot be iterated over")

    def _expand_loops(
        self,
        template: str,
        node: Comprehension,
        placeholders: dict[str, ast.expr],
        arguments: Mapping[str, ast.expr],
    ) -> ast.expr:
        """Return a call of `template` as a function. It takes the translated `arguments`."""
        self._check_comprehension(node)
        loops = node.generators
        iterable = self.visit_iterable(loops[0].iter)
        arguments = {**arguments} if isinstance(iterable, Static) else {"": iterable, **arguments}
        parameters = {key: self.create_variable() for key in arguments}
        names = {key: ast.copy_location(ast.Name(name), node) for key, name in parameters.items()}
        loops[0].iter = names.get("", iterable)
        placeholders = placeholders | names | {"ITEM": node.elt}
        body = templates.expand_template(template, node, placeholders, copy_tree(loops))
        closure = self.create_closure([*parameters.values()], body)
        return closure.create_call(node, arguments.values())

    def _check_comprehension(self, node: Comprehension) -> None:
        counts = _count_names(node)
        for child in ast.walk(node):
            if isinstance(child, ast.comprehension) and child.is_async:
                self.reject(node)
            if isinstance(child, ast.NamedExpr):
                name = child.target.id
                if counts[name] < self._name_counts.get(name, math.inf):
                    self.reject(child, "`:=` in a comprehension cannot set a variable outside it")


def _has_starred(nodes: Iterable[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)


def _count_names(root: ast.AST) -> dict[str, int]:
    counts: dict[str, int] = {}
    for node in ast.walk(root):
        if isinstance(node, ast.Name):
            counts[node.id] = counts.get(node.id, 0) + 1
    return counts
