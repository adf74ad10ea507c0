"""The scheduler's modules import each other in one direction, and only the registry names a constraint."""

from graphlib import TopologicalSorter

import grimp
import pytest

from queueing.scheduling.constraints.registry import CONSTRAINTS

PACKAGE = "queueing.scheduling"


@pytest.fixture(scope="module")
def imports():
    """By module, the modules that it imports, including those under TYPE_CHECKING or inside a function."""
    graph = grimp.build_graph("queueing", cache_dir=None)
    modules = graph.find_descendants(PACKAGE) | graph.find_descendants("queueing.placement")
    return {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}


def test_there_is_no_import_cycle(imports):
    order = list(TopologicalSorter(imports).static_order())  # It raises CycleError, which names the modules.

    assert order.index(f"{PACKAGE}.rounds") < order.index(f"{PACKAGE}.scheduler")


def test_only_the_registry_imports_a_constraint(imports):
    constraints = {each.__module__ for each in CONSTRAINTS}

    assert {module for module, used in imports.items() if used & constraints} == {f"{PACKAGE}.constraints.registry"}
