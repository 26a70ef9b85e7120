"""Finds a function's syntax tree, and resolves the scopes of its names."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, count
from types import CodeType

from tui_evo.jit.transpiler.allowlist import MUTATING_METHODS

Function = ast.FunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.GeneratorExp

_MUTATING_METHODS = MUTATING_METHODS | {"setdefault", "update"}
_SCOPE_SUFFIX = re.compile(r"_kit\d+\b")


def parse_function(source: str, code: CodeType) -> ast.FunctionDef | None:
    """Return a new tree of the function in `source` that has this `code`, or None if absent.

    The names that a nested scope binds get a suffix, so that no two variables share a name.
    """
    candidates = _build_function_index(source).get((code.co_name, code.co_firstlineno), [])
    if len(candidates) > 1:  # lambdas on one line
        spans = set(code.co_positions())
        candidates = [node for node in candidates if _get_body_spans(node) & spans]
    if not candidates:
        return None
    tree = convert_to_definition(copy_tree(candidates[0]))
    suffixes = (f"_kit{index}" for index in count())
    for statement in tree.body:
        _rename_locals(statement, {}, suffixes)
    return tree


def copy_tree[T](node: T) -> T:
    """Return a deep copy of a tree that shares the values of its constants."""
    if isinstance(node, list):
        return [copy_tree(item) for item in node]  # type: ignore[return-value]
    if not isinstance(node, ast.AST) or isinstance(node, ast.Constant):
        return node
    return type(node)(**{name: copy_tree(value) for name, value in vars(node).items()})


def convert_to_definition(function: Function) -> ast.FunctionDef:
    """Return a lambda as a `def`, and a `def` as it is."""
    if isinstance(function, ast.FunctionDef):
        return function
    result = ast.copy_location(ast.Return(function.body), function.body)
    return ast.copy_location(ast.FunctionDef("lambda", function.args, [result]), function)


def format_source(node: ast.AST) -> str:
    """Return the first line of an untranslated node's source, with the user's own names."""
    return _SCOPE_SUFFIX.sub("", ast.unparse(node)).partition("\n")[0]


def get_bound_names(root: ast.AST) -> list[str]:
    """Return a name for each binding within `root`, nested scopes included."""
    return [name for node in ast.walk(root) if (name := _get_binding(node))]


def get_local_names(function: ast.FunctionDef) -> list[str]:
    """Return a name for each binding of a variable in a tree from `parse_function`."""
    return [name for node in (function.args, *function.body) for name in get_bound_names(node)]


def may_change_globals(source: str) -> bool:
    """Return whether a function in `source` declares a global, or changes a part of one."""
    for function in chain.from_iterable(_build_function_index(source).values()):
        local_names = {*get_bound_names(function)}
        for node in ast.walk(function):
            is_store = isinstance(getattr(node, "ctx", None), ast.Store)
            is_mutator = getattr(node, "attr", None) in _MUTATING_METHODS
            owner = node
            while isinstance(owner, ast.Attribute | ast.Subscript) and (is_store or is_mutator):
                owner = owner.value
            is_global_part = owner is not node and getattr(owner, "id", None) not in local_names
            if is_global_part or isinstance(node, ast.Global | ast.Nonlocal):
                return True
    return False


@cache
def _build_function_index(source: str) -> dict[tuple[str, int], list[Function]]:
    functions: dict[tuple[str, int], list[Function]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef):
            first_line = (node.decorator_list[0] if node.decorator_list else node).lineno
            functions.setdefault((node.name, first_line), []).append(node)
        elif isinstance(node, ast.Lambda):
            functions.setdefault(("<lambda>", node.lineno), []).append(node)
    return functions


def _get_body_spans(function: Function) -> set[tuple[int | None, ...]]:
    return {
        (node.lineno, node.end_lineno, node.col_offset, node.end_col_offset)
        for node in _iter_scope(function)
        if isinstance(node, ast.expr)
    }


def _get_binding(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
            return name
        case ast.MatchAs(name=capture):
            return capture
    return None


def _iter_scope(scope: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of a function, without nested functions' or comprehensions' variables."""
    for node in ast.iter_child_nodes(scope):
        if not (isinstance(scope, ast.comprehension) and node is scope.target):
            yield node
            if not isinstance(node, Function):
                yield from _iter_scope(node)


def _rename_locals(node: ast.AST, names: dict[str, str], suffixes: Iterator[str]) -> None:
    match node:
        case ast.Name():
            node.id = names.get(node.id, node.id)
        case ast.arg():
            node.arg = names.get(node.arg, node.arg)
        case ast.FunctionDef(name=str(name)) | ast.MatchAs(name=str(name)):
            node.name = names.get(name, name)

    bound: list[str | None] = []
    outer_nodes: list[ast.expr] = []  # evaluated in the enclosing scope
    if isinstance(node, Function):
        bound = [*map(_get_binding, _iter_scope(node))]
        outer_nodes = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    elif isinstance(node, Comprehension):
        bound = [name for loop in node.generators for name in get_bound_names(loop.target)]
        outer_nodes = [node.generators[0].iter]
    for outer_node in outer_nodes:
        _rename_locals(outer_node, names, suffixes)
    if bound:
        suffix = next(suffixes)
        names = names | {name: name + suffix for name in bound if name}
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.arguments | ast.comprehension):
            children = [each for each in ast.iter_child_nodes(child) if each not in outer_nodes]
        else:
            children = [child]
        for each in children:
            _rename_locals(each, names, suffixes)
