"""Tells which parked work is worth trying again for room on nodes, without placing any pod."""

from collections.abc import Sequence
from functools import cache, partial
from weakref import WeakKeyDictionary

from queueing.model.amounts import Pair, split
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.placement import pool_of
from queueing.scheduling.constraints.node_ceiling import Reach, RoomCeiling
from queueing.scheduling.constraints.node_claims import NodeClaims
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.holders import Holder
from queueing.scheduling.queues.shapes import Prefilter
from queueing.scheduling.snapshot import ShapeSummary

_sharing: WeakKeyDictionary[Catalog, dict[tuple[str, str], frozenset[str]]] = WeakKeyDictionary()


def queues_on_nodes_of(catalog: Catalog, group: str, flavor: str) -> frozenset[str]:
    """Returns the group's queues that may place pods on some node of the flavor."""
    known = _sharing.setdefault(catalog, {})
    if (group, flavor) not in known:
        nodes = pool_of(catalog, catalog.flavor(flavor)).index.keys()
        overlaps = cache(lambda other: not nodes.isdisjoint(pool_of(catalog, catalog.flavor(other)).index.keys()))
        queues = map(catalog.queue, catalog.node_groups.queues[group] if nodes else ())
        known[group, flavor] = frozenset(
            each.name for each in queues if any(map(overlaps, each.flavors if each.has_agents else each.placing))
        )
    return known[group, flavor]


def room_prefilter(
    group: GroupState, queue: str, pair: Pair, victims: Sequence[Holder], claims: NodeClaims
) -> Prefilter | None:
    """Rules out the shapes whose pods need more of the resource than the flavor's nodes could have free."""
    (name, resource), catalog = split(pair), group.catalog
    rules = catalog.queue(queue)
    if rules.provisioned or not (name in rules.placing or rules.has_agents):
        return None
    labels = catalog.flavor(name).node_labels.items()
    levels_down_to = cache(partial(_levels_down_to, catalog, rules))

    @cache
    def ceiling() -> RoomCeiling:
        """What claims keep counts as free, since a higher priority may take it."""
        fleet, own = catalog.fleet.machines, catalog.nodes_of(group.snapshot.group)
        machines = fleet.values() if own is None else map(fleet.__getitem__, own)
        usable = [each for each in machines if each.ready and not each.cordoned and labels <= each.labels.items()]
        unlimited: list[Holder] = []
        borrowers: list[Holder] = []
        for each in victims:
            (unlimited if each.queue.name == queue or group.quota.is_outgoing(each) else borrowers).append(each)
        with claims.ignored():
            return RoomCeiling(
                group.nodes, usable, resource, Reach(unlimited, borrowers, group.quota.with_whole_claims())
            )

    def rules_out(summary: ShapeSummary) -> bool:
        if not (pod := summary.per_pod.get(resource)) or not (name in rules.placing or summary.runs_on_agents):
            return False
        pods = summary.needs[resource] // pod
        return pods > 0 and not ceiling().holds(pods, pod, levels_down_to(summary.within.get(resource)))

    return rules_out


def _levels_down_to(catalog: Catalog, rules: ClusterQueue, level: str | None) -> tuple[str, ...]:
    """Returns the labels in which the nodes of a domain at that level agree, whichever flavor places the pods."""
    topologies = (catalog.levels_of(catalog.flavor(each)) for each in rules.placing)
    paths = [set(levels[: levels.index(level) + 1]) for levels in topologies if level and level in levels]
    return tuple(sorted(set.intersection(*paths))) if paths else ()
