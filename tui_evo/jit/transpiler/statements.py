"""Translates statements, and assembles them into the functions of a program."""

import ast
from types import FunctionType
from typing import Any

from tui_evo.jit.transpiler import templates
from tui_evo.jit.transpiler.calls import CallTranslator
from tui_evo.jit.transpiler.constants import INT64_RANGE
from tui_evo.jit.transpiler.expressions import (
    KEEP_IN_STATE,
    Static,
    Translated,
    call_primitive,
    create_static,
)
from tui_evo.jit.transpiler.program import Program
from tui_evo.jit.transpiler.scopes import format_source, get_bound_names

MAX_WHILE_ITERATIONS = 10_000_000  # after which CPython runs the call, under a timeout

_COUNT_ITERATIONS = f"""
{{0}} = 0
{{0}} += 1
if {{0}} > {MAX_WHILE_ITERATIONS}:
    raise TimeoutError
"""


def translate_function(program: Program, function: FunctionType, tree: ast.FunctionDef) -> str:
    """Add `function`, whose syntax tree is `tree`, to `program`, and return its name there.

    Raises:
        UnsupportedConstructError: The function is outside the allowlist.
    """
    return StatementTranslator(program, function, tree).translate()


class StatementTranslator(CallTranslator):
    """Translates a whole function. Every exception defers the call, so handlers are dropped."""

    def translate(self) -> str:
        """Add the function to the program, and return its name there."""
        arguments, function = self.tree.args, self.function
        keyword_defaults = function.__kwdefaults__ or {}
        keyword_only = [argument.arg for argument in arguments.kwonlyargs]
        has_gap = function.__defaults__ and len(keyword_defaults) < len(keyword_only)
        if arguments.kwarg or has_gap or (arguments.vararg and keyword_only):
            self.reject(self.tree, f"the parameters of {function.__name__} cannot be compiled")
        keyword_only.sort(key=keyword_defaults.__contains__)
        parameters = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
        parameters += [f"*{arguments.vararg.arg}"] if arguments.vararg else keyword_only
        defaults = *(function.__defaults__ or ()), *keyword_defaults.values()
        return self.define(parameters, self.tree.body, defaults)

    def define(self, parameters: list[str], body: list[ast.stmt], defaults: tuple[Any, ...]) -> str:
        """Translate a function's `body`, add it to the program, and return its generated name."""
        arguments = ast.arguments(args=[ast.arg(name) for name in parameters if name[0] != "*"])
        arguments.vararg = next((ast.arg(name[1:]) for name in parameters if name[0] == "*"), None)
        location = body[0]
        tree = ast.FunctionDef("", arguments, self._visit_block(body) or [ast.Pass()])
        unassigned = {*self.local_names} - {*get_bound_names(tree)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in unassigned:
                self.reject(node, f"{format_source(node)} is read before it is assigned")
        _ConstantEmitter(self).visit(ast.copy_location(tree, location))
        try:
            return self.program.add_definition(tree, self.file, defaults)
        except TypeError as error:
            self.reject(location, f"a default that is {error} cannot be compiled")

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        if self.local_names.count(node.name) > 1:
            self.reject(node, f"the inner function {node.name} must be the only use of its name")
        self.closures[node.name] = self.translate_inner_function(node)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt | None:
        match node:
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                if self.local_names.count(name) == 1:
                    self.closures[name] = self.translate_inner_function(function)
                    return None
            case ast.Assign([ast.Tuple() | ast.List()]):
                node.value = Translated(self.visit_sequence(node.value))
        return self.visit_children(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt | None:
        if node.value is None:
            return None
        return self.visit_Assign(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if isinstance(node.op, ast.MatMult):
            self.reject(node)
        self.visit_children(node)
        if self.program.allocates:  # numpy copies an operand that overlaps the target
            node.value = call_primitive("copy_if_array", node.value)
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.stmt | None:
        return None if isinstance(self.visit_children(node).value, Static) else node

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        node.test = test = self.visit(node.test)
        if isinstance(test, Static):
            return self._visit_block(node.body if self.get_truth(test) else node.orelse)
        return [self._visit_branches(node)]

    def visit_For(self, node: ast.For) -> ast.stmt:
        node.iter, node.target = self.visit_iterable(node.iter), self.visit(node.target)
        if isinstance(node.iter, Static):
            node.iter = call_primitive("homogenize", node.iter)
        return self._visit_branches(node)

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        template = _COUNT_ITERATIONS.format(self.create_variable())
        initialization, *counting = templates.expand_template(template, node, {})
        node.test, node.body = self.visit(node.test), [*counting, *node.body]
        return [initialization, self._visit_branches(node)]

    def visit_Match(self, node: ast.Match) -> list[ast.stmt]:
        subject = ast.copy_location(ast.Name(self.create_variable()), node)
        branches: list[ast.stmt] = []
        for case in reversed(node.cases):
            test = self._convert_pattern(case.pattern, subject)
            test = ast.BoolOp(ast.And(), [test, case.guard]) if case.guard else test
            branches = [ast.copy_location(ast.If(test, case.body, branches), case.pattern)]
        binding = ast.Assign([ast.Name(subject.id, ast.Store())], node.subject)
        return self._visit_block([ast.copy_location(binding, node), *branches])

    def visit_Try(self, node: ast.Try) -> list[ast.stmt]:
        if node.finalbody:
            self.reject(node.finalbody[0], "`finally` cannot be compiled")
        return self._visit_block([*node.body, *node.orelse])

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        return ast.copy_location(ast.Raise(ast.Name("RuntimeError")), node)

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        test = ast.copy_location(ast.UnaryOp(ast.Not(), node.test), node)
        failure = ast.copy_location(ast.Raise(), node)
        return self.visit_If(ast.copy_location(ast.If(test, [failure], []), node))

    def visit_Global(self, node: ast.Global) -> None:
        original_names = {name.partition("_kit")[0] for name in self.local_names}
        if assigned := [name for name in node.names if name in original_names]:
            self.reject(node, f"a step cannot change the global {assigned[0]}; {KEEP_IN_STATE}")

    def _visit_block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return self.visit_children(ast.Module(statements, [])).body

    def _visit_branches(self, node: ast.If | ast.For | ast.While) -> ast.stmt:
        node.body = self._visit_block(node.body) or [ast.Pass()]
        node.orelse = self._visit_block(node.orelse)
        return node

    def _convert_pattern(self, pattern: ast.pattern, subject: ast.Name) -> ast.expr:
        test: ast.expr
        match pattern:
            case ast.MatchValue(value):
                test = ast.Compare(subject, [ast.Eq()], [value])
            case ast.MatchSingleton(singleton):
                test = ast.Compare(subject, [ast.Is()], [create_static(singleton, pattern)])
            case ast.MatchOr(alternatives):
                tests = [self._convert_pattern(each, subject) for each in alternatives]
                test = ast.BoolOp(ast.Or(), tests)
            case ast.MatchAs(None, None):
                test = create_static(True, pattern)
            case _:
                self.reject(pattern)
        return ast.copy_location(test, pattern)


class _ConstantEmitter(ast.NodeTransformer):
    """Replaces each `Static` node by a literal, or by the name of a constant of the program."""

    def __init__(self, translator: StatementTranslator) -> None:
        self._translator, self._program = translator, translator.program

    def visit_Static(self, node: Static) -> ast.expr:
        return ast.copy_location(self._emit(node), node)

    def _emit(self, node: Static) -> ast.expr:
        value = node.value
        if isinstance(value, range):
            limits = [create_static(each, node) for each in (value.start, value.stop, value.step)]
            callee = ast.Name(self._program.add_constant(range))
            return ast.Call(callee, [*map(self._emit, limits)], [])
        if type(value) is self._program.state_class:
            fields = [self._emit(create_static(item, node, node.source)) for item in node.value]
            return ast.Call(ast.Name("_kit_create_state"), fields, [])
        if type(value) is int and value not in INT64_RANGE:
            return call_primitive("defer", ast.Constant(1))
        if value is None or type(value) in (bool, int, float, str):
            return ast.Constant(value)
        try:
            if callable(value):
                return ast.Name(self._translator.resolve_callable(node))
            self._program.note_values(value)
            return ast.Name(self._program.add_constant(value))
        except TypeError as error:
            self._translator.reject(
                node, f"{node.source} is or holds {error}, which cannot be compiled"
            )
