"""Matches nodes to the flavors that place pods on them."""

from collections.abc import Iterable

from queueing.model.config.catalog import Catalog
from queueing.model.config.node_classes import belongs


def flavors_by_node(
    catalog: Catalog, flavors: Iterable[str] | None = None, nodes: Iterable[str] | None = None
) -> dict[str, list[str]]:
    """Returns the flavors of each node that has any. `flavors` and `nodes` narrow the search."""
    fleet = catalog.fleet.machines
    machines = fleet.values() if nodes is None else [fleet[name] for name in nodes if name in fleet]
    names = (key.name for key in catalog.of_kind("ResourceFlavor")) if flavors is None else flavors
    agents = [each for each in machines if each.agent]
    found: dict[str, list[str]] = {}
    for flavor in map(catalog.flavor, sorted(names)):
        if levels := catalog.levels_of(flavor):
            for machine in machines if flavor.topology else agents:
                if belongs(machine, flavor, levels):
                    found.setdefault(machine.name, []).append(flavor.name)
    return found
