"""Tells which parked work is worth trying again for room on nodes, without placing any pod."""

from collections.abc import Sequence
from functools import cache
from weakref import WeakKeyDictionary

from queueing.model.amounts import Pair, split
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.placement import NodeSnapshot, pool_of
from queueing.scheduling.constraints.node_assignment import without
from queueing.scheduling.constraints.node_claims import NodeClaims
from queueing.scheduling.holders import Holder
from queueing.scheduling.queues.shapes import Prefilter
from queueing.scheduling.snapshot import ShapeSummary

_sharing: WeakKeyDictionary[Catalog, dict[str, frozenset[str]]] = WeakKeyDictionary()


def queues_on_nodes_of(catalog: Catalog, flavor: str) -> frozenset[str]:
    """Returns the queues that may place pods on some node of the flavor."""
    known = _sharing.setdefault(catalog, {})
    if flavor not in known:
        nodes = pool_of(catalog, catalog.flavor(flavor)).index.keys()
        overlaps = cache(lambda other: not nodes.isdisjoint(pool_of(catalog, catalog.flavor(other)).index.keys()))
        queues = map(catalog.queue, catalog.placing_queues if nodes else ())
        known[flavor] = frozenset(
            each.name for each in queues if any(map(overlaps, each.flavors if each.has_agents else each.placing))
        )
    return known[flavor]


def room_prefilter(
    nodes: NodeSnapshot, rules: ClusterQueue, pair: Pair, victims: Sequence[Holder], claims: NodeClaims
) -> Prefilter | None:
    """Rules out the shapes whose pods need more of the resource than the flavor's nodes have free, pod by pod."""
    name, resource = split(pair)
    if rules.provisioned or not (name in rules.placing or rules.has_agents):
        return None
    labels = nodes.catalog.flavor(name).node_labels.items()

    @cache
    def free() -> list[int]:
        """The roomiest node comes first. What claims keep counts as free, since a higher priority may take it."""
        occupancy, machines = nodes.occupancy, nodes.catalog.fleet.machines.values()
        with claims.ignored(), without(nodes, victims):
            usable = (each for each in machines if each.ready and not each.cordoned and labels <= each.labels.items())
            found = [occupancy.room(each, {resource: 1}) for each in usable]
        return sorted(found, reverse=True)

    def rules_out(summary: ShapeSummary) -> bool:
        if not (pod := summary.per_pod.get(resource)) or not (name in rules.placing or summary.runs_on_agents):
            return False
        pods = summary.needs[resource] // pod
        for amount in free():
            if amount < pod or (pods := pods - amount // pod) <= 0:
                break
        return pods > 0

    return rules_out
