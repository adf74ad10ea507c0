"""Matches nodes to the flavors that place pods on them."""

from collections.abc import Iterable, Sequence

from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import Flavor, Machine


def belongs(machine: Machine, flavor: Flavor, levels: Sequence[str]) -> bool:
    """A node belongs to a flavor if it has the flavor's labels, and a label for each level of its topology.

    A flavor without a topology has only the nodes of agents.
    """
    if not (flavor.topology or machine.agent):
        return False
    labels = machine.labels
    return flavor.node_labels.items() <= labels.items() and all(map(labels.__contains__, levels))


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
