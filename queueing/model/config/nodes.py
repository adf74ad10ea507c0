"""Which nodes are a flavor's."""

from collections.abc import Iterable, Sequence

from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import Flavor, Machine


def belongs(machine: Machine, flavor: Flavor, levels: Sequence[str]) -> bool:
    """Whether it is one of the flavor's nodes, given the levels of the flavor's topology."""
    labels = machine.labels
    return flavor.node_labels.items() <= labels.items() and all(level in labels for level in levels)


def flavors_by_node(
    catalog: Catalog, flavors: Iterable[str] | None = None, nodes: Iterable[str] | None = None
) -> dict[str, list[str]]:
    """Among these flavors and nodes, or among all. A node of no flavor is left out."""
    fleet = catalog.fleet.machines
    machines = fleet.values() if nodes is None else [fleet[name] for name in nodes if name in fleet]
    names = (key.name for key in catalog.of_kind("ResourceFlavor")) if flavors is None else flavors
    found: dict[str, list[str]] = {}
    for flavor in map(catalog.flavor, sorted(names)):
        if flavor.topology and (levels := catalog.levels(flavor.topology)):
            for machine in machines:
                if belongs(machine, flavor, levels):
                    found.setdefault(machine.name, []).append(flavor.name)
    return found
