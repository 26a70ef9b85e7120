"""Only `internals` uses libraries' private names, and those names still exist."""

import ast
import asyncio
from pathlib import Path

from textual._styles_cache import StylesCache
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers._writer_thread import WriterThread
from textual.drivers.linux_driver import LinuxDriver
from textual.screen import Screen

import tui_evo.ui
from tui_evo.ui.terminal import internals

INTERNALS_PATH = Path(internals.__file__)
NAMED_TUPLE_MEMBERS = {"_replace", "_asdict", "_fields", "_make"}  # public despite the underscore


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in NAMED_TUPLE_MEMBERS


def find_private_names(path):
    """Return the private names that the module at `path` imports or accesses on other objects."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    names = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute)
        and ast.unparse(node.value) not in ("self", "super()", "os")
    }
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and path != INTERNALS_PATH:
            names |= {*node.module.split("."), *(alias.name for alias in node.names)}
    return set(filter(is_private, names))


def test_no_other_module_uses_private_library_names():
    modules = set(Path(tui_evo.ui.__file__).parent.rglob("*.py")) - {INTERNALS_PATH}
    assert {path.name: names for path in modules if (names := find_private_names(path))} == {}


async def test_every_private_name_exists_in_installed_libraries(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # a driver would take over job control
    app = App()
    owners = [app, Screen(), LinuxDriver(app), WriterThread(None), XTermParser()]
    known = {name for owner in (*owners, asyncio.get_running_loop()) for name in dir(owner)}
    assert "_display" in find_private_names(INTERNALS_PATH)
    assert find_private_names(INTERNALS_PATH) <= known
    assert StylesCache.get_inner_outer.cache_clear
