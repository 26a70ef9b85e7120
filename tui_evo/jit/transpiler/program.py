"""A set of translated functions with their constants: the input of the back end."""

import ast
import dis
import hashlib
import linecache
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from tui_evo.jit import exact_math
from tui_evo.jit.transpiler import allowlist
from tui_evo.jit.transpiler.constants import GlobalRead, describe, freeze, iter_items
from tui_evo.jit.transpiler.errors import UnsupportedConstructError
from tui_evo.jit.transpiler.scopes import parse_function

MAX_CALL_DEPTH = 40


class TranslatedFunction(NamedTuple):
    """A translated function's code object and its parameters' default values."""

    code: CodeType
    defaults: tuple[Any, ...]


@dataclass(eq=False)
class Program:
    """Translates functions on demand, with every function and global that they use.

    Attributes:
        translate: Adds one function, given with its syntax tree, and returns its translated name.
        state_class: The named tuple whose fields are converted to `field_types` on construction.
        sources: The text of each file as it was when it ran, by file name.
        allocates: Whether lists and new arrays may be made, which is far slower. If not, a list
            display is compiled as a tuple.
        uses_numpy: Whether a value may be a numpy scalar, which numba types as a Python number.
        has_lists_as_tuples: Whether a compiled tuple may be a list in CPython.
        has_lists_as_arrays: Whether a compiled read-only array may be a list or tuple in CPython.
    """

    translate: Callable[[Program, FunctionType, ast.FunctionDef], str]
    state_class: type
    field_types: Mapping[str, type]
    sources: Mapping[str, str]
    allocates: bool = False
    uses_numpy: bool = False
    has_lists_as_tuples: bool = False
    has_lists_as_arrays: bool = False
    functions: dict[str, TranslatedFunction] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    global_reads: dict[Hashable, GlobalRead] = field(default_factory=dict)
    _descriptions: list[Hashable] = field(default_factory=list)
    _names: dict[int, tuple[str, object]] = field(default_factory=dict)  # by `id` of the object
    _call_stack: list[Callable[..., Any]] = field(default_factory=list)

    @property
    def digest(self) -> str:
        """A hash of all that the back end reads, apart from line numbers."""
        flags = self.allocates, self.uses_numpy, self.has_lists_as_tuples, self.has_lists_as_arrays
        facts = flags, describe(self.state_class), [*self.field_types.items()], self._descriptions
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def add_function(self, function: FunctionType) -> str:
        """Translate `function`, unless that is done, and return its name in `functions`.

        Raises:
            UnsupportedConstructError: It, or a function that it calls, is outside the allowlist.
        """
        if function in allowlist.KIT_FUNCTIONS:
            self.uses_numpy |= function in (exact_math.ray, exact_math.distance_to)
            return self.add_constant(function)
        if id(function) in self._names:
            return self._names[id(function)][0]
        file, name = function.__code__.co_filename, function.__name__
        if function in self._call_stack or len(self._call_stack) > MAX_CALL_DEPTH:
            message = f"the recursive or deeply nested call of {name} cannot be compiled"
            raise UnsupportedConstructError(None, None, message)
        source = self.sources.get(file) or "".join(linecache.getlines(file))
        if not (tree := parse_function(source, function.__code__)):
            raise UnsupportedConstructError(None, None, f"{name} has no source to compile")
        self._call_stack.append(function)
        translated_name = self.translate(self, function, tree)
        self._call_stack.pop()
        self._names[id(function)] = translated_name, function
        return translated_name

    def add_definition(self, tree: ast.FunctionDef, file: str, defaults: tuple[Any, ...]) -> str:
        """Add a translated `tree`, whose last parameters have `defaults`, and return its name."""
        tree.name = f"_kit_function_{len(self.functions)}"
        code = _compile_definition(tree, file)
        instructions = dis.get_instructions(code)
        if unbound := {each.argval for each in instructions if each.opname == "LOAD_FAST_CHECK"}:
            code = _compile_definition(_BoundCheckInserter(unbound).visit(tree), file)
        self.note_values(defaults)
        defaults = freeze(defaults)
        self.functions[tree.name] = TranslatedFunction(code, defaults)
        self._descriptions.append((ast.dump(tree), describe(defaults)))
        return tree.name

    def add_constant(self, value: Any) -> str:
        """Return the name in `constants` of a callable, or of a frozen copy of any other value.

        Raises:
            TypeError: `value` cannot be frozen.
        """
        if id(value) not in self._names:
            name = f"_kit_constant_{len(self.constants)}"
            self.constants[name] = constant = value if callable(value) else freeze(value)
            self._descriptions.append((name, describe(constant)))
            self._names[id(value)] = name, value  # which keeps its `id` from being reused
        return self._names[id(value)][0]

    def note_values(self, value: object) -> None:
        """Record which of the types that compiled code cannot tell apart occur in `value`."""
        for item in iter_items(value):
            self.uses_numpy |= isinstance(item, np.ndarray | np.generic)
            self.has_lists_as_tuples |= isinstance(item, list | range)

    def find_changed_global(self) -> GlobalRead | None:
        """Return a read whose value has changed since it was translated, if there is one."""
        return next(filter(GlobalRead.has_changed, self.global_reads.values()), None)


def _compile_definition(tree: ast.FunctionDef, file: str) -> CodeType:
    module = ast.fix_missing_locations(ast.Module([tree], []))
    for node in ast.walk(module):  # rewriting mixes locations, and only the first line matters
        if isinstance(node, ast.expr | ast.stmt | ast.arg | ast.keyword):
            node.end_lineno, node.end_col_offset = node.lineno, node.col_offset
    constants = compile(module, file, "exec", dont_inherit=True).co_consts
    return next(constant for constant in constants if isinstance(constant, CodeType))


class _BoundCheckInserter(ast.NodeTransformer):
    """Starts variables that may be read before assignment at None, and guards their reads."""

    def __init__(self, names: set[str]) -> None:
        self._names = names

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        self.generic_visit(node)
        targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in sorted(self._names)]
        node.body.insert(0, ast.Assign(targets, ast.Constant(None)))
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self._names or isinstance(node.ctx, ast.Store):
            return node
        return ast.copy_location(ast.Call(ast.Name("_kit_require_bound"), [node], []), node)
