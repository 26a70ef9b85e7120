"""The table of hooks, and a world file's globals, validated as far as settings are not needed."""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

from tui_evo.errors import quote_value
from tui_evo.jit.transpiler.errors import UnsupportedConstructError
from tui_evo.jit.transpiler.scopes import may_change_globals
from tui_evo.parallel.tasks import UserCodeTimeout
from tui_evo.settings import Setting
from tui_evo.worlds.capabilities import Trait
from tui_evo.worlds.kit.diagnostics import create_world_error, to_world_error
from tui_evo.worlds.objective import Measure

MAX_DISPLAY_SAMPLE_SIZE = 256
_FIELD_TYPES: dict[object, type] = {"float": float, "int": int, "bool": bool}


class Caller(Enum):
    """What calls a hook."""

    KERNEL = auto()  # compiled, and cross-checked against the interpreter
    WORLD = auto()  # plain Python, through `Definition.call`
    RENDERER = auto()  # plain Python with a timeout; an error only disables drawing


class Hook(NamedTuple):
    """The declaration of one hook."""

    caller: Caller
    parameters: tuple[str, ...]  # passed by position
    optional_parameters: tuple[str, ...] = ("world", "settings")  # passed if the hook names them
    is_required: bool = False
    is_signature_checked: bool = True  # at load time; otherwise the call reports a mismatch
    # For a kernel hook that returns a tuple at the end of an episode: the constant that names the
    # values. They follow the fitness in the episode's result row, in the order of `HOOKS`.
    names_constant: str | None = None


HOOKS = frozendict(
    start=Hook(Caller.WORLD, ("random",), is_required=True),
    sense=Hook(Caller.KERNEL, ("state",), ("world",), is_required=True),
    step=Hook(Caller.KERNEL, ("state", "controls"), ("world",), is_required=True),
    fitness=Hook(Caller.KERNEL, ("state",), ("world", "earlier")),
    measure=Hook(Caller.KERNEL, ("state",), ("world",), names_constant="MEASURES"),
    behaviour=Hook(Caller.KERNEL, ("state",), ("world",), names_constant="BEHAVIOUR"),
    setup=Hook(Caller.WORLD, ("settings",), ("random",)),
    combine=Hook(Caller.WORLD, ("scores",)),
    solved=Hook(Caller.WORLD, ("trial",)),
    behaviour_area=Hook(Caller.WORLD, (), is_signature_checked=False),
    draw=Hook(Caller.RENDERER, ("state",), ("world", "settings", "brain")),
    place=Hook(Caller.RENDERER, ("state",)),
    marks=Hook(Caller.RENDERER, ("state",)),
    scenery=Hook(Caller.RENDERER, (), is_signature_checked=False),
    camera=Hook(Caller.RENDERER, (), is_signature_checked=False),
)


def select_hooks(caller: Caller) -> dict[str, Hook]:
    """Return the hooks that `caller` calls, by name."""
    return {name: hook for name, hook in HOOKS.items() if hook.caller is caller}


class Script:
    """The executed world file `module`. The constructor raises WorldError if it is incomplete.

    `file` is its path, and `sources` holds the text of it and its helpers, by path.
    """

    reload: Callable[[], Script] | None = None  # runs the same source again, as a new module

    def __init__(self, module: ModuleType, file: str, sources: Mapping[str, str]) -> None:
        self.module, self.file, self.sources = module, file, sources
        self._parameters: dict[str, tuple[str, ...]] = {}
        for name, hook in HOOKS.items():
            if hook.is_required and not self.has(name):
                self.raise_error_at(
                    name, f"a world needs `def {name}({', '.join(hook.parameters)}):`"
                )
            if hook.is_signature_checked and self.has(name):
                self._check_parameters(name)
        self.State = self.get("State")
        self.field_types = self._read_field_types()
        self.settings = self._read_declarations(
            "SETTINGS", Setting, "Number, Choice, Switch or File"
        )
        self.traits = self._read_declarations("BEHAVIOUR", Trait, "Trait(name, low, high)")
        self.measures: Mapping[str, Measure] = self.get("MEASURES", {})
        self._check_measures()
        self.counted_measure = self.get("TALLY")
        if self.counted_measure not in (None, *self.measures):
            self.raise_error_at("TALLY", "TALLY must be the name of one of MEASURES")
        self.display_sample_size = size = self.get("FLOCK", 0)
        if not isinstance(size, int) or not 0 <= size <= MAX_DISPLAY_SAMPLE_SIZE:
            self.raise_error_at(
                "FLOCK", f"FLOCK must be a whole number from 0 to {MAX_DISPLAY_SAMPLE_SIZE}"
            )
        # For each hook with a `names_constant` in use, the names of the values that it returns.
        self.result_names: dict[str, list[str]] = {}
        for name, hook in HOOKS.items():
            if (constant := hook.names_constant) and (items := self.get(constant)):
                if not self.has(name):
                    self.raise_error_at(constant, f"{constant} needs `def {name}(state):`")
                self.result_names[name] = [getattr(item, "name", item) for item in items]
        # (hook, name) of each value that follows the fitness in an episode's result row.
        self.result_columns = [
            (hook, name) for hook, names in self.result_names.items() for name in names
        ]

    def get(self, name: str, default: Any = None) -> Any:
        """Return the file's global `name`, or `default`."""
        return vars(self.module).get(name, default)

    def has(self, function: str) -> bool:
        """Return whether the file defines a function named `function`."""
        return isinstance(self.get(function), FunctionType)

    def get_parameters(self, function: str) -> tuple[str, ...]:
        """Return the parameter names of the file's `function`."""
        if function not in self._parameters:
            self._parameters[function] = tuple(inspect.signature(self.get(function)).parameters)
        return self._parameters[function]

    def call(self, function: str, /, *arguments: Any, **optional: Any) -> Any:
        """Call the file's `function` in CPython, with `arguments` and the `optional` ones it names.

        Raises:
            WorldError: The function raised, exited or timed out.
        """
        parameters = self.get_parameters(function)[len(arguments) :]
        try:
            return self.get(function)(
                *arguments, **{name: optional[name] for name in parameters if name in optional}
            )
        except (Exception, SystemExit, UserCodeTimeout) as error:
            raise to_world_error(error, self.file) from None

    def raise_error_at(self, name: str, message: str) -> NoReturn:
        """Raise WorldError with `message`, at the line that defines `name`."""
        raise create_world_error(
            self.file,
            self._definition_lines.get(name) or self._definition_lines.get(name.lower()),
            message,
        )

    @contextmanager
    def wrap_transpiler_errors(self) -> Iterator[None]:
        """Raise the transpiler's errors as WorldError."""
        try:
            yield
        except UnsupportedConstructError as error:
            line = error.line if error.file else self._definition_lines.get("step")
            raise create_world_error(error.file or self.file, line, error.message) from None

    @cached_property
    def may_change_globals(self) -> bool:
        """Whether a function in `sources` visibly assigns to, or mutates, a global."""
        return any(map(may_change_globals, [*self.sources.values()]))

    @cached_property
    def _definition_lines(self) -> dict[str, int]:
        lines = {}
        for node in ast.parse(self.sources[self.file]).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                lines[node.name] = node.lineno
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                for each in ast.walk(node):
                    if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                        lines[each.id] = node.lineno
        return lines

    def _check_parameters(self, name: str) -> None:
        arguments, optional = HOOKS[name].parameters, HOOKS[name].optional_parameters
        keywords = {
            each: None for each in self.get_parameters(name)[len(arguments) :] if each in optional
        }
        try:
            inspect.signature(self.get(name)).bind(*arguments, **keywords)
        except TypeError:
            self.raise_error_at(
                name,
                f"{name} must take ({', '.join(arguments)}), and may add {' or '.join(optional)}",
            )

    def _read_field_types(self) -> dict[str, type]:
        if not (inspect.isclass(self.get("State")) and getattr(self.State, "_fields", None)):
            self.raise_error_at(
                "State", "a world needs `class State(NamedTuple):` with a field or more"
            )
        field_types: dict[str, type] = dict.fromkeys(self.State._fields, float)
        for field, annotation in inspect.get_annotations(self.State).items():
            name = getattr(annotation, "__forward_arg__", None) or getattr(
                annotation, "__name__", annotation
            )
            if name not in _FIELD_TYPES:
                self.raise_error_at("State", f"the field {field} must be a float, an int or a bool")
            field_types[field] = _FIELD_TYPES[name]
        return field_types

    def _read_declarations(self, name: str, item_class: type, description: str) -> tuple[Any, ...]:
        items = self.get(name, ())
        if not isinstance(items, tuple | list) or not all(
            isinstance(each, item_class) for each in items
        ):
            self.raise_error_at(
                name, f"{name} must be a tuple of {description}; one alone needs a comma"
            )
        return tuple(items)

    def _check_measures(self) -> None:
        if not isinstance(self.measures, Mapping):
            self.raise_error_at(
                "MEASURES", 'MEASURES must be like {"name": Measure(unit, meaning)}'
            )
        for name, measure in self.measures.items():
            if not str(name).isidentifier() or name != name.lower() or name == "reward":
                self.raise_error_at(
                    "MEASURES", f"{quote_value(name)} must be one lower-case word, not reward"
                )
            if not isinstance(measure, Measure):
                self.raise_error_at("MEASURES", f"{name} must be a Measure(unit, meaning)")
