"""The rules of the package's layout that `lint-imports` does not check."""

import graphlib
from collections import Counter

import grimp
from scenarios import ROOT

MAX_MODULES = 25


def test_no_modules_import_each_other():
    """Directly or through others, and even if only for type annotations."""
    graph = grimp.build_graph("bm_sensors", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # raises CycleError
    assert order.index("bm_sensors.core.errors") < order.index("bm_sensors.simulation")


def test_no_folder_has_too_many_modules():
    modules = [path for path in (ROOT / "bm_sensors").rglob("*.py") if path.stem != "__init__"]
    [(folder, count)] = Counter(path.parent for path in modules).most_common(1)
    assert count <= MAX_MODULES, folder
