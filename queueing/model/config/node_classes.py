"""Sorts nodes into classes by who could use them. A fleet has few classes, so a new node seldom changes any group."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import NamedTuple

from queueing.model.config.rules import Flavor, Machine


def belongs(machine: Machine, flavor: Flavor, levels: Sequence[str]) -> bool:
    """A node belongs to a flavor if it has the flavor's labels, and a label for each level of its topology.

    A flavor without a topology has only the nodes of agents.
    """
    if not (flavor.topology or machine.agent):
        return False
    labels = machine.labels
    return flavor.node_labels.items() <= labels.items() and all(map(labels.__contains__, levels))


class NodeClass(NamedTuple):
    flavors: frozenset[str] = frozenset()
    namespaces: frozenset[str] = frozenset()
    """Those that the nodes' agents serve."""


class NodeClasses:
    """The class of each node, under one set of flavors. It never changes, as a catalog does not."""

    def __init__(self, flavors: Iterable[tuple[Flavor, Sequence[str]]] = ()) -> None:
        """Each flavor comes with the levels of its topology."""
        self.of_node: dict[str, NodeClass] = {}
        self.sizes = Counter[NodeClass]()
        self._by_label: dict[tuple[str, str] | None, list[tuple[Flavor, Sequence[str]]]] = {}
        """The flavors by one of their labels, so that a node is compared only with those that it may belong to."""
        for flavor, levels in flavors:
            self._by_label.setdefault(min(flavor.node_labels.items(), default=None), []).append((flavor, levels))

    def changed(self, nodes: Mapping[str, Machine | None]) -> "NodeClasses":
        """Looks only at these nodes. None deletes one."""
        if not nodes:
            return self
        later, same = copy(self), {each: each for each in self.sizes}
        later.of_node, sizes = self.of_node.copy(), self.sizes.copy()
        for name, machine in nodes.items():
            if (before := later.of_node.pop(name, None)) is not None:
                sizes[before] -= 1
            if machine is not None:
                found = self._class_of(machine)
                later.of_node[name] = same.setdefault(found, found)
                sizes[found] += 1
        later.sizes = +sizes
        return later

    def _class_of(self, machine: Machine) -> NodeClass:
        if machine.agent and machine.agent.dedication:  # No pass places anything on a provisioned machine.
            return NodeClass()
        likely = (each for label in (None, *machine.labels.items()) for each in self._by_label.get(label, ()))
        flavors = frozenset(flavor.name for flavor, levels in likely if belongs(machine, flavor, levels))
        return NodeClass(flavors, machine.agent.namespaces if machine.agent else frozenset())
