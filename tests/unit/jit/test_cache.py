import runpy
from pathlib import Path

import pytest

from tui_evo.jit import cache
from tui_evo.jit.compiler_process import get_cache_directory
from tui_evo.jit.decorators import kernel
from tui_evo.sources import PACKAGE_DIRECTORY


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def multiply_by_two(value):
    return 2 * value


def count_cache_hits():
    """Call a new kernel of the same function, and return 1 if it was cached, or else 0."""
    compiled = kernel(multiply_by_two)
    assert compiled(21) == 42
    return sum(compiled.stats.cache_hits.values())


def test_corrupt_entry_is_recompiled():
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]
    [entry_path] = get_cache_directory().iterdir()
    content = entry_path.read_bytes()
    truncated, edited = content[: len(content) // 2], content[:900] + b"\0\1" + content[902:]
    for corrupt_content in (b"", truncated, edited):
        entry_path.write_bytes(corrupt_content)
        assert [count_cache_hits(), count_cache_hits()] == [0, 1]


def test_source_change_misses_cache_and_old_entries_are_pruned(monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    for digest in "abc":
        monkeypatch.setattr(cache, "compute_source_digest", lambda *_, digest=digest: digest)
        assert count_cache_hits() == 0
    assert len(list(get_cache_directory().iterdir())) == 2


def test_kernel_compiles_when_cache_is_unwritable(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    assert [count_cache_hits(), count_cache_hits()] == [0, 0]


def test_same_function_name_in_two_modules_has_two_entries():
    results = []
    for name, factor in (("first", 2), ("second", 3)):
        Path(f"{name}.py").write_text(f"def simulate(value):\n    return {factor} * value\n")
        results.append(kernel(runpy.run_path(f"{name}.py", run_name=name)["simulate"])(7))
    assert results == [14, 21]


def test_kernel_packages_are_those_that_use_the_decorators():
    packages = {
        path.relative_to(PACKAGE_DIRECTORY).parts[0]
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if "tui_evo.jit.decorators" in path.read_text()
    }
    assert packages == set(cache.KERNEL_PACKAGES)
