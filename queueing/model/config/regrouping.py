"""What a change of configuration or of status means for the groups that place pods: whom to lock, and whom to tell."""

from collections.abc import Collection, Iterable, Mapping

from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.config.rules import NodeStatus
from queueing.model.states import Reason
from queueing.model.wakeup import Wakeup

NodesByQueue = Mapping[str, Collection[str]]
"""The nodes that each ClusterQueue has pods on."""


def changing_groups(before: Catalog, after: Catalog) -> set[str]:
    """Returns the ClusterQueues that join or leave a group that places pods, or go from one to another."""
    if before.node_groups is after.node_groups:
        return set()
    old, new = (
        {(queue, group) for group, queues in each.node_groups.queues.items() for queue in queues}
        for each in (before, after)
    )
    return {queue for queue, _ in old ^ new}


def of_shrinking_groups(before: Catalog, after: Catalog) -> list[str]:
    """Returns the queues of each group that loses any. Their wake-ups may name nodes for the sake of those."""
    moving = changing_groups(before, after)
    return [queue for queues in before.node_groups.queues.values() if not moving.isdisjoint(queues) for queue in queues]


def leaving_the_nodes(before: Catalog, after: Catalog) -> list[str]:
    """Returns the ClusterQueues that were in a cohort tree that places pods, and no longer are."""
    moving = changing_groups(before, after)
    return sorted(moving.difference(*after.node_groups.queues.values()))


def nodes_concerned(before: Catalog, after: Catalog, changed: Collection[Key]) -> set[str]:
    """Returns the nodes that have changed, that go to another group, or whose group is woken through another queue."""

    def keeper(catalog: Catalog, node: str) -> tuple[str, str | None]:
        return catalog.group_of_node(node), catalog.queue_to_wake_for(node)

    nodes = {key.name for key in changed if key.kind == "Node"}
    if before.node_groups is not after.node_groups:
        nodes.update(node for node in before.fleet.machines if keeper(before, node) != keeper(after, node))
    return nodes


def groups_of_nodes(before: Catalog, after: Catalog, nodes: Collection[str]) -> set[str]:
    """Returns the groups that have these nodes before the change or after it, and any that gain or lose unused ones."""
    if not (before.placing_queues or after.placing_queues):
        return set()
    of_others = {each.node_groups.of_other_nodes for each in (before, after)}
    found = {each.group_of_node(node) for each in (before, after) for node in nodes}
    return found | of_others if len(of_others) > 1 else found


def wakeups_for_pods(catalog: Catalog, causes: Iterable[Reason], pods: NodesByQueue) -> list[Wakeup]:
    """Returns a wake-up for each group of these queues, which has it check its pods on their nodes."""
    found: dict[str, Wakeup] = {}
    for queue, nodes in pods.items():
        if first := catalog.node_groups.first_queue.get(catalog.scheduling_group_of(queue)):
            found.setdefault(first, Wakeup(first, set(causes))).nodes.update(nodes)
    return [found[each] for each in sorted(found)]


def status_wakeups(catalog: Catalog, statuses: Mapping[str, NodeStatus], pods: NodesByQueue) -> list[Wakeup]:
    """A node's own group is told even if it has no pods there, since a pass may be placing some."""
    told = {queue: set(nodes) for queue, nodes in pods.items()}
    for node in statuses:
        if first := catalog.node_groups.first_queue.get(catalog.group_of_node(node)):
            told.setdefault(first, set()).add(node)
    causes = {Reason.NODE_RECOVERED if each.ready else Reason.NODE_NOT_READY for each in statuses.values()}
    return wakeups_for_pods(catalog, causes, told)
