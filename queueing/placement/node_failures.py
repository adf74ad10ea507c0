"""Handles nodes that fail under placed pods: it moves those pods to other nodes, or evicts the whole workload.

Pods are placed again only after they have stopped, so that none runs twice. Pods that agents run never move by
themselves, since their peers could not find them. Nor do a Job's, whose nodes are fixed while it runs.
"""

from collections.abc import Iterator
from copy import copy
from datetime import datetime

from msgspec.structs import replace

from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import Flavor, Machine
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.grace import pods_stopped_by
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.new_admissions import can_take_back, take_back
from queueing.model.lifecycle.node_failures import move_pods, note_node_failures
from queueing.model.lifecycle.pod_reports import lose_pods
from queueing.model.lifecycle.quota import evict, release_admission
from queueing.model.matching import meets
from queueing.model.node_loads import Loads, add_loads, load_of
from queueing.model.states import Reason, State
from queueing.model.submission import PodSet
from queueing.model.workload import Assignment, Eviction, NodeFailure, Variant, Workload
from queueing.placement.feasibility import availability_of, untolerated
from queueing.placement.placed_pods import neighbours_under
from queueing.placement.request import PodSetRequest, flavors_of, requests_of
from queueing.placement.snapshot import EffortLimit, NodeSnapshot, NoPlacement
from queueing.placement.topology import UNCONSTRAINED

UNREADY_SECONDS = 30
"""A node that has lost contact may be back in a moment, with its pods still running."""
_WORDS = {
    Reason.NODE_DELETED: "was deleted",
    Reason.NODE_NOT_READY: "is not ready",
    Reason.NODE_TAINTED: "has a taint that is not tolerated",
    Reason.BELOW_MIN_AVAILABILITY: "no longer meets the minAvailability",
}


def handle_node_failures(journal: Journal, snapshot: NodeSnapshot, workload: Workload) -> None:
    """Checks every node that the workload has pods on. It is safe to repeat."""
    for variant in workload.variants:
        if can_take_back(journal, workload, variant) and _failures(journal, workload, variant):
            take_back(journal, workload, variant)
        if variant.state is State.QUOTA_RESERVED and (found := _failures(journal, workload, variant)):
            evict(journal, workload, variant, _eviction(found))  # Nothing has started, so nothing need stop.
        elif variant.state is State.ADMITTED and workload.runs_on_agents:
            _check_agents(journal, workload, variant)
        elif variant.state is State.ADMITTED:
            note_node_failures(journal, workload, _failures(journal, workload, variant))
            failed = {node: each for node, each in workload.run.failing_nodes.items() if each.stopped}
            may_move = len(failed) == 1 and not workload.runs_in_kubernetes
            if failed and not (may_move and _replace(journal, snapshot, workload, variant, *failed.items())):
                evict(journal, workload, variant, _eviction(failed))
        if variant.state is State.EVICTING and not workload.awaits_bridge:
            _stop_waiting_for_deleted_nodes(journal, workload, variant)
    reconcile(journal, workload)


def _stop_waiting_for_deleted_nodes(journal: Journal, workload: Workload, variant: Variant) -> None:
    """Pods on a deleted node have stopped, and nobody is left there to say so."""
    pods, machines = workload.run.pods, journal.catalog.fleet.machines
    nodes = set(pods.live_nodes) if pods else {node for each in variant.assignment.values() for node in each.nodes}
    deleted = {node: NodeFailure(Reason.NODE_DELETED, ()) for node in sorted(nodes) if node not in machines}
    if pods:
        for node in deleted:
            lose_pods(journal, workload, node, _eviction(deleted))
    elif len(deleted) == len(nodes) and all(each.nodes or not each.count for each in variant.assignment.values()):
        release_admission(journal, workload, variant, journal.now)


def _check_agents(journal: Journal, workload: Workload, variant: Variant) -> None:
    """Waits out the lease of pods whose agent is silent. An agent that answers can stop its pods itself."""
    assert workload.run.pods is not None
    live = workload.run.pods.live_nodes
    found = {node: each for node, each in _failures(journal, workload, variant).items() if node in live}
    silent = {
        node: replace(each, stops_at=pods_stopped_by(journal, workload, node))
        for node, each in found.items()
        if each.reason is Reason.NODE_NOT_READY
    }
    deleted = {node: each for node, each in found.items() if each.reason is Reason.NODE_DELETED}
    note_node_failures(journal, workload, silent | deleted)
    if lost := {node: each for node, each in workload.run.failing_nodes.items() if each.stopped}:
        for node in lost:
            lose_pods(journal, workload, node, _eviction(lost))
    elif unfit := {
        node: each for node, each in found.items() if node not in silent and (each.stops_at or each.stopped)
    }:
        evict(journal, workload, variant, _eviction(unfit))


def _eviction(failed: dict[str, NodeFailure]) -> Eviction:
    node, failure = min(failed.items())
    more = f", and {len(failed) - 1} more failed" if len(failed) > 1 else ""
    return Eviction(Reason.NODE_FAILED, f"node {node} {_WORDS[failure.reason]}{more}")


def _failures(journal: Journal, workload: Workload, variant: Variant) -> dict[str, NodeFailure]:
    found: dict[str, list[tuple[str, Reason, datetime | None]]] = {}
    machines, grace = journal.catalog.fleet.machines, workload.grace_seconds
    for pod_set in workload.pod_sets:
        held = variant.assignment[pod_set.name]
        flavors = flavors_of(journal.catalog, held)
        for node in held.nodes:
            if cause := _failure_of(machines.get(node), pod_set, flavors, grace, variant.state is State.ADMITTED):
                stops_at = None if cause[1] is None else journal.after(cause[1])
                found.setdefault(node, []).append((pod_set.name, cause[0], stops_at))
    failures = {}
    for node, causes in found.items():
        # If some pods must leave, those that are only under a NoSchedule taint stay.
        causes = [each for each in causes if each[2]] or causes
        _, reason, stops_at = causes[0]
        stopped = stops_at == journal.now
        failures[node] = NodeFailure(reason, tuple(each[0] for each in causes), None if stopped else stops_at, stopped)
    return failures


def _failure_of(
    machine: Machine | None, pod_set: PodSet, flavors: list[Flavor], grace: int, is_admitted: bool
) -> tuple[Reason, int | None] | None:
    """Returns why the node fails the pods, and the seconds until they count as stopped.

    The seconds are None if only their runner's report can say so.
    """
    if machine is None:
        return Reason.NODE_DELETED, 0
    # An agent with a problem still looks after the pods that run, and itself gives back those that it cannot start.
    if not (machine.ready or (machine.problem and is_admitted)):
        return Reason.NODE_NOT_READY, max(grace, UNREADY_SECONDS)
    if not meets(availability_of(machine, flavors), pod_set.min_availability):
        return Reason.BELOW_MIN_AVAILABILITY, grace
    if taints := untolerated(machine, pod_set, flavors):
        return Reason.NODE_TAINTED, grace if any(each.effect == "NoExecute" for each in taints) else None
    return None


def _replace(
    journal: Journal, snapshot: NodeSnapshot, workload: Workload, variant: Variant, failed: tuple[str, NodeFailure]
) -> bool:
    """Moves the pods of one failed node. Returns False if there is no room for them."""
    node, assignment = failed[0], variant.assignment
    leaving = {name: assignment[name] for name in failed[1].pod_sets if node in assignment[name].nodes}
    staying = assignment | {
        name: replace(held, nodes={other: pods for other, pods in held.nodes.items() if other != node})
        for name, held in leaving.items()
    }
    wanted = {name: replace(held, count=min(held.nodes[node], held.count)) for name, held in leaving.items()}
    closed = snapshot.calendar.closed_to_running(workload) if snapshot.calendar else ()
    requests = requests_of(snapshot.catalog, workload, wanted, closed)
    if len(requests) < len(wanted):
        return False  # Its flavor has lost its topology.
    old: Loads = {}
    for request in requests:
        _keep_to_own_nodes(journal.catalog, workload, request)
        add_loads(old, {node: load_of(request.pod_set, leaving[request.pod_set.name].nodes[node])})
    snapshot.occupancy.add(old, -1)  # The node may have recovered since the pods stopped.
    found = _new_nodes(snapshot, workload, requests, staying)
    snapshot.occupancy.add(old)
    if found is None:
        return False
    moved = {}
    for request, (nodes, domain) in zip(requests, found, strict=True):
        held = staying[request.pod_set.name]
        merged = {name: held.nodes.get(name, 0) + nodes.get(name, 0) for name in sorted({*held.nodes, *nodes})}
        moved[request.pod_set.name] = replace(held, nodes=merged, domain=domain)
        snapshot.commit({name: load_of(request.pod_set, pods) for name, pods in nodes.items()}, 1)
    move_pods(journal, workload, node, moved)
    return True


def _keep_to_own_nodes(catalog: Catalog, workload: Workload, request: PodSetRequest) -> None:
    """Its queue may no longer offer the flavor, whose nodes may then be another group's."""
    group, nodes = catalog.scheduling_group_of(workload.cluster_queue), request.pool.names
    if catalog.node_groups.are_several and request.flavors[0].name not in catalog.queue(workload.cluster_queue).flavors:
        owned = (catalog.group_of_node(each) == group for each in nodes)
        request.feasible = [fits and is_own for fits, is_own in zip(request.feasible, owned, strict=True)]


def _new_nodes(
    snapshot: NodeSnapshot, workload: Workload, requests: list[PodSetRequest], staying: Assignment
) -> list[tuple[dict[str, int], dict[str, str]]] | None:
    """Returns, for each request, its new nodes and the domain that its whole pod set is then in."""
    own, limit = list(neighbours_under(workload, 0, staying)), EffortLimit()
    for domains in _widening(requests, staying):
        confined = [_confined(request, domain) for request, domain in zip(requests, domains, strict=True)]
        with snapshot.limited(limit):
            found = snapshot.arrange(workload, confined, own)
        if not isinstance(found, NoPlacement):
            return [(found.nodes[request], domain) for request, domain in zip(confined, domains, strict=True)]
    return None


def _widening(requests: list[PodSetRequest], staying: Assignment) -> Iterator[list[dict[str, str]]]:
    """Yields the domains to try. A required domain stays, and a preferred one widens a level at a time."""
    paths = [list(staying[request.pod_set.name].domain.items()) for request in requests]
    yielding = [0 if request.topology.required else len(path) for request, path in zip(requests, paths, strict=True)]
    for dropped in range(max(yielding, default=0) + 1):
        yield [dict(path[: len(path) - min(dropped, most)]) for path, most in zip(paths, yielding, strict=True)]


def _confined(request: PodSetRequest, domain: dict[str, str]) -> PodSetRequest:
    confined = copy(request)
    confined.topology = UNCONSTRAINED
    confined.feasible = request.pool.within(request.feasible, domain)
    return confined
