"""Source templates for the loops that comprehensions and reductions become.

In a template, a name in capitals is a placeholder. `LOOP` is the comprehension's `for` and `if`
clauses around the body of its `with` statement, and `ITEM` is the comprehension's element.
"""

import ast
import math
from collections.abc import Mapping, Sequence
from typing import Any

from tui_evo.jit.transpiler.scopes import copy_tree

LIST = """
_kit_items = EMPTY_LIST
with LOOP:
    _kit_items.append(ITEM)
return _kit_items
"""

# CPython's `sum` compensates for the rounding of floats, by Neumaier's algorithm.
_SUM = """
_kit_total, _kit_error = START, 0
with LOOP:
    _kit_item = ITEM
    _kit_error = _kit_error + ROUNDING_ERROR(_kit_total, _kit_item)
    _kit_total = _kit_total + _kit_item
return _kit_total + _kit_error
"""

_PRODUCT = """
_kit_total = START
with LOOP:
    _kit_total = _kit_total * ITEM
return _kit_total
"""

_ANY = """
with LOOP:
    if ITEM:
        return True
return False
"""

_ALL = """
with LOOP:
    if not ITEM:
        return False
return True
"""

_EXTREMUM = """
_kit_found = False
with LOOP:
    _kit_item = ITEM
    _kit_key = KEY(_kit_item)
    if not _kit_found or _kit_key {} _kit_best_key:
        _kit_found, _kit_best, _kit_best_key = True, _kit_item, _kit_key
if HAS_DEFAULT:
    if not _kit_found:
        return DEFAULT
return _kit_best
"""

# For each function: its template, and the default of each argument after the iterable.
REDUCTIONS: dict[Any, tuple[str, dict[str, Any]]] = {
    sum: (_SUM, {"start": 0}),
    math.prod: (_PRODUCT, {"start": 1}),
    any: (_ANY, {}),
    all: (_ALL, {}),
    min: (_EXTREMUM.format("<"), {"key": None, "default": None}),
    max: (_EXTREMUM.format(">"), {"key": None, "default": None}),
}


def expand_template(
    template: str,
    location: ast.AST,
    placeholders: Mapping[str, ast.expr],
    loops: Sequence[ast.comprehension] = (),
) -> list[ast.stmt]:
    """Return the statements of `template` at `location`, with its placeholders filled in.

    Where `KEY` is the constant None, `KEY(item)` becomes `item`.
    """
    module = ast.parse(template)
    for node in ast.walk(module):
        ast.copy_location(node, location)
    _Expander(placeholders, loops).visit(module)
    return module.body


class _Expander(ast.NodeTransformer):
    def __init__(
        self, placeholders: Mapping[str, ast.expr], loops: Sequence[ast.comprehension]
    ) -> None:
        self._placeholders, self._loops = placeholders, loops

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy_tree(self._placeholders.get(node.id, node))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        has_no_key = isinstance(node.func, ast.Constant) and node.func.value is None
        return node.args[0] if has_no_key else node

    def visit_With(self, node: ast.With) -> list[ast.stmt]:
        self.generic_visit(node)
        body = node.body
        for loop in reversed(self._loops):
            for condition in reversed(loop.ifs):
                body = [ast.copy_location(ast.If(condition, body, []), condition)]
            body = [ast.copy_location(ast.For(loop.target, loop.iter, body, []), loop.target)]
        return body
