"""Joins the cohort trees that place pods into scheduling groups, and gives each node to exactly one group.

Trees share a group if they can place on a common node, since its lock protects that node's room. They also share one if
they have queues in a common namespace, since affinity is about all the pods of a namespace, on whatever nodes.

Only the configuration counts. A pod that is left on a node of another group keeps its room there, and that group is
woken when it ends.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from queueing.model.config import rules
from queueing.model.config.node_classes import NodeClass

if TYPE_CHECKING:
    from queueing.model.config.catalog import Catalog

EVERY_QUEUE = "all"
"""The only scheduling group under waitForPodsReady.blockAdmission, where every queue waits for every other."""
ON_NODES = "nodes"
"""The first group that places pods. Each further one is named after its first tree, as in `nodes/cohort/research`."""
UNUSED_NODES = "nodes/unused"
"""Where several groups place pods, this one has the nodes that none of them can use. It has no queues."""

_Member = tuple[str, str]
"""A tree, a flavor or a namespace, as a kind and a name."""


class NodeGroups:
    """It depends on the classes that there are, and not on which nodes are in them."""

    def __init__(self, catalog: "Catalog", classes: Iterable[NodeClass]) -> None:
        classes, pods_ready = list(classes), catalog.configuration.pods_ready
        served = {namespace for each in classes for namespace in each.namespaces}
        self.queues_with_agents = frozenset(chain.from_iterable(map(catalog.queues_serving, served)))
        placing = {name: _users(catalog, "ResourceFlavor", name) for name in _with_a_topology(catalog)}
        provisioning = (_users(catalog, "AdmissionCheck", name) for name in catalog.provisioner_checks)
        self.placing_queues = sorted(self.queues_with_agents.union(*placing.values(), *provisioning))
        """The ClusterQueues that have a flavor with a topology, a provisioner, or an agent for a namespace."""
        trees = {tree: catalog.queues_in(tree) for tree in sorted(set(map(catalog.tree_of, self.placing_queues)))}

        joined, users = _Joined(), {each: list(_users_of(catalog, placing, each)) for each in classes}
        for tree, queues in trees.items():
            local_queues = (key for queue in queues for key in catalog.users("ClusterQueue", queue, "LocalQueue"))
            joined.join([("tree", tree), *(("namespace", key.namespace) for key in local_queues)])
        for flavor, queues in placing.items():
            joined.join([("flavor", flavor), *(("tree", catalog.tree_of(each)) for each in queues)])
        for members in users.values():
            joined.join(members)

        self.has_every_queue = bool(pods_ready and pods_ready.blocks_admission)
        names: dict[_Member, str] = {}
        self.of_tree: dict[str, str] = {}
        self.queues: dict[str, list[str]] = {}
        """By group, the queues of its trees that place pods."""
        for tree, queues in trees.items():
            name = EVERY_QUEUE if self.has_every_queue else f"{ON_NODES}/{tree}" if names else ON_NODES
            group = self.of_tree[tree] = names.setdefault(joined.root(("tree", tree)), name)
            self.queues.setdefault(group, []).extend(queues)
        self.of_class = {each: names[joined.root(members[0])] for each, members in users.items() if members}
        """The group that can place on each class of nodes, if any can."""
        self.first_queue = {self.of_tree[catalog.tree_of(each)]: each for each in reversed(self.placing_queues)}
        """By group, the queue whose wake-ups carry news of nodes. One queue wakes its whole group."""
        self.are_several = len(self.queues) > 1
        self.of_other_nodes = EVERY_QUEUE if self.has_every_queue else UNUSED_NODES if self.are_several else ON_NODES
        """The group of the nodes that no group can place on, and of deleted ones."""


def _with_a_topology(catalog: "Catalog") -> list[str]:
    return [key.name for key, each in catalog.every(rules.Flavor).items() if each.topology]


def _users(catalog: "Catalog", kind: str, name: str) -> list[str]:
    return [key.name for key in catalog.users(kind, name, "ClusterQueue")]


def _users_of(catalog: "Catalog", placing: dict[str, list[str]], nodes: NodeClass) -> Iterator[_Member]:
    """A flavor with a topology stands for all its queues. Any other reaches only the agents of a queue's namespaces."""
    yield from (("flavor", name) for name in nodes.flavors if placing.get(name))
    for name in set(chain.from_iterable(map(catalog.queues_serving, nodes.namespaces))):
        if (queue := catalog.find(rules.ClusterQueue, name)) and not nodes.flavors.isdisjoint(queue.flavors):
            yield "tree", catalog.tree_of(name)


class _Joined:
    """Disjoint sets."""

    def __init__(self) -> None:
        self._parents: dict[_Member, _Member] = {}

    def root(self, member: _Member) -> _Member:
        parents = self._parents
        while (parent := parents.get(member, member)) != member:
            parents[member] = parents.get(parent, parent)
            member = parent
        return member

    def join(self, members: Sequence[_Member]) -> None:
        for member in members[1:]:
            self._parents[self.root(member)] = self.root(members[0])
