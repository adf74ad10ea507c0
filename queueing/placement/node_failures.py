"""Nodes that fail under placed pods: who must stop, where they go, and when the whole workload must."""

from collections.abc import Iterator
from copy import copy
from datetime import datetime

from msgspec.structs import replace

from queueing.model.config.rules import Flavor, Machine
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.node_failures import move_pods, note_node_failures
from queueing.model.lifecycle.quota import evict
from queueing.model.matching import meets
from queueing.model.node_loads import Loads, add_loads, load_of
from queueing.model.states import Reason, State
from queueing.model.submission import PodSet
from queueing.model.workload import Assignment, Eviction, NodeFailure, Variant, Workload
from queueing.placement.feasibility import availability_of, untolerated
from queueing.placement.placed_pods import neighbours_under
from queueing.placement.request import Ask, asks_of, flavors_of
from queueing.placement.snapshot import Ration, Site
from queueing.placement.topology import UNCONSTRAINED

UNREADY_SECONDS = 30
"""A node that has lost contact may be back in a moment, with its pods still running."""
_WORDS = {
    Reason.NODE_DELETED: "was deleted",
    Reason.NODE_NOT_READY: "is not ready",
    Reason.NODE_TAINTED: "has a taint that is not tolerated",
    Reason.BELOW_MIN_AVAILABILITY: "no longer meets the minAvailability",
}


def tend(journal: Journal, site: Site, workload: Workload) -> None:
    """Look at every node that the workload has pods on. Safe to repeat."""
    for variant in workload.variants:
        if variant.state is State.QUOTA_RESERVED and (found := _ailments(journal, workload, variant)):
            evict(journal, workload, variant, _eviction(found))  # Nothing has started, so nothing need stop.
        elif variant.state is State.ADMITTED:
            note_node_failures(journal, workload, _ailments(journal, workload, variant))
            failed = {node: each for node, each in workload.run.failing_nodes.items() if each.stopped}
            if len(failed) > 1 or (failed and not _replace(journal, site, workload, variant, *failed.items())):
                evict(journal, workload, variant, _eviction(failed))
    reconcile(journal, workload)


def _eviction(failed: dict[str, NodeFailure]) -> Eviction:
    node, ailment = min(failed.items())
    more = f", and {len(failed) - 1} more failed" if len(failed) > 1 else ""
    return Eviction(Reason.NODE_FAILED, f"node {node} {_WORDS[ailment.reason]}{more}")


def _ailments(journal: Journal, workload: Workload, variant: Variant) -> dict[str, NodeFailure]:
    found: dict[str, list[tuple[str, Reason, datetime | None]]] = {}
    machines, grace = journal.catalog.fleet.machines, workload.grace_seconds
    for pod_set in workload.pod_sets:
        held = variant.assignment[pod_set.name]
        flavors = flavors_of(journal.catalog, held)
        for node in held.nodes:
            if trouble := _trouble(machines.get(node), pod_set, flavors, grace):
                stops_at = None if trouble[1] is None else journal.after(trouble[1])
                found.setdefault(node, []).append((pod_set.name, trouble[0], stops_at))
    ailments = {}
    for node, troubles in found.items():
        # Pods that a taint only keeps others from joining stay, when their siblings must leave.
        troubles = [each for each in troubles if each[2]] or troubles
        _, reason, stops_at = troubles[0]
        stopped = stops_at == journal.now
        ailments[node] = NodeFailure(
            reason, tuple(each[0] for each in troubles), None if stopped else stops_at, stopped
        )
    return ailments


def _trouble(
    machine: Machine | None, pod_set: PodSet, flavors: list[Flavor], grace: int
) -> tuple[Reason, int | None] | None:
    """With the seconds until the pods count as stopped, if they ever do without their runner's word."""
    if machine is None:
        return Reason.NODE_DELETED, 0
    if not machine.ready:
        return Reason.NODE_NOT_READY, max(grace, UNREADY_SECONDS)
    if not meets(availability_of(machine, flavors), pod_set.min_availability):
        return Reason.BELOW_MIN_AVAILABILITY, grace
    if taints := untolerated(machine, pod_set, flavors):
        return Reason.NODE_TAINTED, grace if any(each.effect == "NoExecute" for each in taints) else None
    return None


def _replace(
    journal: Journal, site: Site, workload: Workload, variant: Variant, failed: tuple[str, NodeFailure]
) -> bool:
    node, assignment = failed[0], variant.assignment
    leaving = {name: assignment[name] for name in failed[1].pod_sets if node in assignment[name].nodes}
    staying = assignment | {
        name: replace(held, nodes={other: pods for other, pods in held.nodes.items() if other != node})
        for name, held in leaving.items()
    }
    wanted = {name: replace(held, count=min(held.nodes[node], held.count)) for name, held in leaving.items()}
    asks = asks_of(site.catalog, workload, wanted)
    if len(asks) < len(wanted):
        return False  # Its flavor has lost its topology.
    old: Loads = {}
    for ask in asks:
        add_loads(old, {node: load_of(ask.pod_set, leaving[ask.pod_set.name].nodes[node])})
    site.occupancy.add(old, -1)  # The node may have recovered since the pods stopped.
    found = _new_nodes(site, workload, asks, staying)
    site.occupancy.add(old)
    if found is None:
        return False
    moved = {}
    for ask, (nodes, domain) in zip(asks, found, strict=True):
        held = staying[ask.pod_set.name]
        merged = {name: held.nodes.get(name, 0) + nodes.get(name, 0) for name in sorted({*held.nodes, *nodes})}
        moved[ask.pod_set.name] = replace(held, nodes=merged, domain=domain)
        site.settle({name: load_of(ask.pod_set, pods) for name, pods in nodes.items()}, 1)
    move_pods(journal, workload, node, moved)
    return True


def _new_nodes(
    site: Site, workload: Workload, asks: list[Ask], staying: Assignment
) -> list[tuple[dict[str, int], dict[str, str]]] | None:
    """For each ask, its nodes and the domain that its whole pod set is then in."""
    own, ration = list(neighbours_under(workload, 0, staying)), Ration()
    for domains in _widening(asks, staying):
        confined = [_confined(ask, domain) for ask, domain in zip(asks, domains, strict=True)]
        with site.rationed(ration), site.arrangement(workload, confined, own) as arrangement:
            if arrangement.run():
                return [(arrangement.nodes[ask], domain) for ask, domain in zip(confined, domains, strict=True)]
    return None


def _widening(asks: list[Ask], staying: Assignment) -> Iterator[list[dict[str, str]]]:
    """A required domain stays. A preferred one gives way a level at a time."""
    paths = [list(staying[ask.pod_set.name].domain.items()) for ask in asks]
    yielding = [0 if ask.request.required else len(path) for ask, path in zip(asks, paths, strict=True)]
    for dropped in range(max(yielding, default=0) + 1):
        yield [dict(path[: len(path) - min(dropped, most)]) for path, most in zip(paths, yielding, strict=True)]


def _confined(ask: Ask, domain: dict[str, str]) -> Ask:
    confined = copy(ask)
    confined.request = UNCONSTRAINED
    confined.feasible = ask.pool.within(ask.feasible, domain)
    return confined
