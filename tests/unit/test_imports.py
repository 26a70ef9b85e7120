"""The package's import graph."""

from graphlib import TopologicalSorter

import grimp


def test_modules_have_no_import_cycle():
    """Lazy, local and `TYPE_CHECKING` imports count. `CycleError` lists the cycle's modules."""
    graph = grimp.build_graph("tui_evo", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert "tui_evo.run" in imports["tui_evo"]  # a lazy import, so grimp must parse those
    assert order.index("tui_evo.run") < order.index("tui_evo")
