"""Runs a world file's source, and creates a world class from what it defines.

Each loaded file gets private copies of its helpers: the pure-Python modules that it imports from
outside the installed libraries. A helper is in `sys.modules` only while its world is importing, so
two worlds may have helpers of the same name, and a reload sees an edit.
"""

import builtins
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from os.path import abspath
from pathlib import Path
from threading import RLock, get_ident
from types import ModuleType
from typing import Any

from tui_evo.errors import SettingError, escape_unprintable
from tui_evo.jit.compiler_process import CompileRequest
from tui_evo.worlds.inputs import BUILTINS_KEY, WorldInputs, hash_source, is_library_file
from tui_evo.worlds.kit.diagnostics import WorldError, guard_user_code
from tui_evo.worlds.kit.script import Script
from tui_evo.worlds.kit.world import KitWorld
from tui_evo.worlds.objective import FORMULA_UNIT, Measure, ObjectiveChoice

_IMPORT_LOCK = RLock()
_class_cache: dict[tuple[str, str], type[KitWorld]] = {}  # by file name and source


class WorldImporter:
    """A meta path finder for one world, and the `__import__` of that world's modules."""

    def __init__(self, module: ModuleType, source: str, inputs: WorldInputs) -> None:
        file = Path(module.__file__ or "")
        self.inputs = inputs
        self.sources = {module.__file__ or "": source}  # the world's and its helpers', by file
        self.modules = {module.__name__: module}
        self.builtins = vars(builtins) | {"__import__": self._import, BUILTINS_KEY: self.inputs}
        vars(module)["__builtins__"] = self.builtins
        directories = self.inputs.directories if len(file.parts) > 1 else []
        self._prepended_path, self._appended_path = list[str](), [*map(str, directories)]
        self._import_cache: dict[object, ModuleType] = {}
        self._active_thread: int | None = None

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Put the world's modules into `sys.modules`, and its directories into `sys.path`."""
        with _IMPORT_LOCK:
            if self._active_thread:
                yield
                return
            original_path, lazy_filter = sys.path[:], sys.get_lazy_imports_filter()
            shadowed = {name: sys.modules[name] for name in self.modules if name in sys.modules}
            sys.modules.update(self.modules)
            sys.path[:] = [*self._prepended_path, *original_path, *self._appended_path]
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            # A world's `lazy import` is resolved at once, since the compiler needs its source.
            sys.set_lazy_imports_filter(lambda importer, *_: importer not in self.modules)
            invalidate_caches()
            self._active_thread = get_ident()
            try:
                yield
            finally:
                self._active_thread = None
                sys.set_lazy_imports_filter(lazy_filter)
                sys.meta_path.remove(self)
                self._restore_path(original_path)
                installed = {name: sys.modules.pop(name, None) for name in self.modules}
                self.modules = {name: module for name, module in installed.items() if module}
                sys.modules.update(shadowed)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Return the spec of a helper, or None to leave `name` to the other finders."""
        package = name.rpartition(".")[0]
        if self._active_thread != get_ident() or (package and package not in self.modules):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is None:
            return None
        if spec.origin is None:  # a namespace package
            if not any(
                is_library_file(Path(each)) for each in spec.submodule_search_locations or ()
            ):
                self.modules[name] = ModuleType(name)  # replaced when the importer is deactivated
            return None
        if not spec.origin.endswith(".py") or is_library_file(Path(spec.origin)):
            return None
        spec.loader = _HelperLoader(name, spec.origin, self)
        return spec

    def _restore_path(self, original_path: list[str]) -> None:
        """Keep the entries that the world has added for its own later imports."""
        added = [each for each in dict.fromkeys(sys.path) if each not in original_path]
        prepended = sys.path[: sys.path.index(original_path[-1])] if original_path else []
        self._prepended_path = [each for each in added if each in prepended]
        self._appended_path = [
            each for each in dict.fromkeys([*self._appended_path, *added]) if each not in prepended
        ]
        sys.path[:] = [*original_path, *(each for each in added if is_library_file(Path(each)))]

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        key = name, tuple(fromlist or ()), level, level and (globals or {}).get("__package__")
        if key not in self._import_cache:
            with self.activate():
                module = self._import_cache[key] = __import__(
                    name, globals, locals, fromlist or (), level
                )
            if file := vars(module).get("__file__"):  # the program may have imported it first
                self.inputs.record_file(Path(abspath(file)))  # noqa: PTH100
        return self._import_cache[key]


class _HelperLoader(SourceFileLoader):
    """Runs a helper as it was recorded. Cached bytecode would miss an edit within one second."""

    def __init__(self, name: str, path: str, importer: WorldImporter) -> None:
        super().__init__(name, path)
        self._importer = importer

    def exec_module(self, module: ModuleType) -> None:
        importer, path = self._importer, Path(abspath(self.path))  # noqa: PTH100
        importer.inputs.record_file(path)
        recorded = importer.inputs.files.get(importer.inputs.get_name(path))
        content = recorded.content if recorded else None
        source = decode_source(path.read_bytes() if content is None else content)
        importer.sources[self.path] = source
        importer.modules[self.name] = module
        vars(module)["__builtins__"] = importer.builtins
        exec(compile(source, self.path, "exec", dont_inherit=True), vars(module))


def load_class_from_source(source: str, file_name: str) -> type[KitWorld]:
    """Run `source`, and return its world class. Raises WorldError for an error in it.

    The class is cached until an input changes. If `file_name` includes a directory, `source` may
    import from it.
    """
    key = file_name, source
    with _IMPORT_LOCK:
        inputs = _class_cache[key].inputs if key in _class_cache else None
        if inputs is None or inputs.find_stale_files():
            _class_cache[key] = _load_class(source, file_name)
        return _class_cache[key]


def hash_texts(texts: Iterable[str]) -> str:
    """Return the SHA-256 digest of `texts`, in order."""
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


@cache
def load_class_from_module(module: ModuleType) -> type[KitWorld]:
    """Return the world class of a built-in example, which is an imported `module`."""
    file = inspect.getfile(module)
    source = decode_source(Path(file).read_bytes())
    world_class = _create_class(Path(file).stem, Script(module, file, {file: source}))
    world_class.compile_request = CompileRequest(
        __name__, compile_module.__name__, (module.__name__,)
    )
    return world_class


def compile_module(name: str, stored: Mapping[str, Any]) -> None:
    """Serve a compile request for the example module `name` with `stored` settings."""
    world_class = load_class_from_module(import_module(name))
    world = world_class(
        **{each.name: each.from_json(stored[each.name]) for each in world_class.script.settings}
    )
    world.evaluate([[0.0] * world.genome_size])


def _load_class(source: str, file: str) -> type[KitWorld]:
    inputs = WorldInputs(Path(abspath(file)))  # noqa: PTH100 (also removes "..")
    inputs.ignore_file(inputs.main_file)
    world_class = _create_class(Path(file).stem, _run_script(source, file, inputs))
    world_class.inputs = inputs
    world_class.digest = hash_source(source)
    if digests := [digest for _, digest in inputs.digests]:
        world_class.digest = hash_texts([world_class.digest, *digests])
    return world_class


def _run_script(source: str, file: str, inputs: WorldInputs) -> Script:
    """Run `source` in a new module, with new modules of the helpers as `inputs` recorded them."""
    if stale := [name for name in inputs.find_stale_files() if not name.endswith(".py")]:
        raise WorldError(
            f"{stale[0]} has changed since {Path(file).name} was loaded; load it again"
        )
    module = ModuleType(f"tui_evo_world_{Path(file).stem}")
    module.__file__ = file
    importer = WorldImporter(module, source, inputs)
    with importer.activate(), guard_user_code(file):
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    script = Script(module, file, importer.sources)
    script.reload = partial(_run_script, source, file, inputs)
    return script


def _create_class(name: str, script: Script) -> type[KitWorld]:
    measures: Mapping[str, Measure] = {
        "reward": Measure(str(script.get("UNIT", FORMULA_UNIT)), "the world's own fitness"),
        "steps": Measure("steps", "how long an episode lasts"),
        **script.measures,
    }
    objective = ObjectiveChoice.create({"reward": "the world's own fitness"}, measures)
    for setting in script.settings:
        if not setting.name.isidentifier() or setting.name in ("objective", "world", "name"):
            script.raise_error_at("SETTINGS", f"a setting cannot be called {setting.name!r}")
        if setting.name != setting.name.lower():
            script.raise_error_at(
                "SETTINGS", f"a setting's name must be lower case, not {setting.name!r}"
            )
        try:
            if setting.default is not None:
                setting.parse(setting.default)
        except SettingError as error:
            script.raise_error_at("SETTINGS", f"the default of {error}")
    first_line = (script.module.__doc__ or "").strip().partition("\n")[0].rstrip(".")
    if not first_line[1:2].isupper():
        first_line = first_line[:1].lower() + first_line[1:]
    attributes = {
        "name": name,
        "summary": escape_unprintable(first_line) or "a world of your own",
        "script": script,
        "source": script.sources[script.file],
        "objective": objective,
        "SETTINGS": (*script.settings, objective),
        "display_sample_size": script.display_sample_size,
    }
    return type(name.title(), (KitWorld,), attributes)
