"""Explains why a workload's pods find no nodes, by counting the nodes that fail for each reason."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from queueing.model.agent_advice import agent_command
from queueing.model.config.rules import Machine
from queueing.model.matching import PodTerm, Requirement
from queueing.model.workload import Assignment, Workload
from queueing.placement.feasibility import Unfit, has_agent_for, is_selected, why_unfit
from queueing.placement.occupancy import Occupancy
from queueing.placement.placer import Placer
from queueing.placement.pools import capacity_of
from queueing.placement.request import PodSetRequest
from queueing.placement.snapshot import NodeSnapshot, NoPlacement
from queueing.placement.topology import Slots

_WORDS = {
    Unfit.NOT_SELECTED: "not selected",
    Unfit.NO_AGENT: "without an agent for its namespace",
    Unfit.NOT_READY: "not ready",
    Unfit.CORDONED: "cordoned",
    Unfit.TAINTED: "with a taint that is not tolerated",
    Unfit.UNRELIABLE: "below the minAvailability",
    Unfit.MAINTENANCE: "closed for maintenance",
    "InsufficientRoom": "without room",
    "Affinity": "ruled out by affinity",
    "AntiAffinity": "ruled out by anti-affinity",
    "HasRoom": "with room",
}
_SIGNS = {"In": "in", "NotIn": "notin"}


class Oversize(NamedTuple):
    """Says that one pod needs more of a resource than any of the compared nodes has."""

    resource: str
    needed: int
    largest_node: str
    capacity: int
    is_of_all_nodes: bool
    """No node of the flavor was left out of the comparison."""
    with_enough: tuple[str, ...]
    """If each resource alone fits some node, only the nodes with enough of these were compared."""


def oversize(request: PodSetRequest, machines: Sequence[Machine]) -> Oversize | None:
    """Returns None if one of the nodes could hold a pod when empty, or if there are no nodes."""
    if not machines:
        return None
    is_of_all_nodes = request.pod_set.node_name is None and len(machines) == len(request.pool.machines)
    enough = {
        resource: [capacity_of(each, resource) >= needed for each in machines]
        for resource, needed in request.pod.items()
    }
    left, passed = list(range(len(machines))), list[str]()
    # A resource that no node has enough of is the plainest cause, so it goes first.
    for resource in sorted(enough, key=lambda each: (any(enough[each]), each)):
        if not (fitting := [index for index in left if enough[resource][index]]):
            largest = max((machines[index] for index in left), key=lambda each: capacity_of(each, resource))
            capacity = capacity_of(largest, resource)
            return Oversize(resource, request.pod[resource], largest.name, capacity, is_of_all_nodes, tuple(passed))
        if len(fitting) < len(left):
            passed.append(resource)
        left = fitting
    return None


def scarcest(request: PodSetRequest) -> tuple[str, int]:
    """Returns the resource that allows the fewest pods on empty nodes within the required level, and that number."""
    empty = Occupancy({})
    most = {
        resource: empty.slots(request.pool, request.feasible, {resource: needed}).most(request.topology)
        for resource, needed in request.pod.items()
    }
    return min(most.items(), key=lambda each: each[1])


class Diagnosis(NamedTuple):
    pod_set: str
    flavor: str
    nodes: dict[str, int]
    """Each node of the flavor counts once, under the first reason that holds."""
    unmet_terms: list[str]
    message: str
    oversize: Oversize | None = None
    """It is set if none of the nodes that the pod set selects is large enough, so that no wait helps."""
    oversize_in_service: Oversize | None = None
    """It is set if only nodes that the pod set cannot use at present are large enough."""
    lacks_agent: bool = False
    """The pod set has a command, and none of the flavor's nodes has an agent that would run it."""


def why_unplaced(snapshot: NodeSnapshot, workload: Workload, assignment: Assignment) -> Diagnosis | None:
    """Returns None if the workload can be placed."""
    if not isinstance(refusal := snapshot.place(workload, assignment), NoPlacement):
        return None
    requests = snapshot.requests(workload, assignment)
    with snapshot.limited(), snapshot.placer(workload, requests) as placer:
        if (request := snapshot.first_short(requests)) is None:
            placer.run()
            request = next(iter(placer.left), requests[0])
        if snapshot.occupancy.is_exhausted or not placer.left:
            message = "Placing it takes more work than one workload may; give it fewer affinity terms or pod sets."
            return Diagnosis(request.pod_set.name, request.flavors[0].name, {}, [], message)
        found = _diagnose(placer, request)
    if refusal.is_cut_short:
        more = " The search for another arrangement reached its bound, so one may exist."
        return found._replace(message=found.message + more)
    return found


def _diagnose(placer: Placer, request: PodSetRequest) -> Diagnosis:
    if (
        not any(has_agent_for(each, request.pod_set) for each in request.pool.machines)
        and request.pod_set.agent_namespace
    ):
        return _without_agent(request)
    affinity, slots = placer.affinity[request], placer.slots(request).of_nodes
    reasons: list[str | None] = [
        why_unfit(machine, request.pod_set, request.flavors, request.closed) or (None if room else "InsufficientRoom")
        for machine, room in zip(request.pool.machines, slots, strict=True)
    ]
    unmet = []

    def rule_out(narrowed: list[int], reason: str, term: str) -> list[int]:
        if narrowed != slots:
            unmet.append(term)
        reasons[:] = [found or (None if room else reason) for found, room in zip(reasons, narrowed, strict=True)]
        return narrowed

    for state in affinity.own:
        if not state.term.weight:
            reason, verb = ("Affinity", "needs") if state.attracts else ("AntiAffinity", "avoids")
            slots = rule_out(state.narrow(request, slots), reason, f"it {verb} {_described(state.term)}")
    slots = rule_out(affinity.unbarred(slots), "AntiAffinity", "other pods avoid it")
    count = placer.left[request]
    most = 0 if request.lacks_level else Slots(request.pool, slots).most(request.topology)
    if most >= count:  # Only the terms between its own pods are left to blame.
        mutual = [state for state in affinity.own if state.is_mutual and not state.term.weight]
        unmet += [
            f"its pods must {'share' if state.attracts else 'differ in'} {state.term.topology_key}" for state in mutual
        ]
    counts = Counter(str(each or "HasRoom") for each in reasons)
    nodes = {str(reason): counts[reason] for reason in _WORDS if counts[reason]}
    diagnosis = Diagnosis(
        request.pod_set.name, request.flavors[0].name, nodes, unmet, _message(request, count, most, nodes, unmet)
    )
    return diagnosis if request.lacks_level else _with_sizes(diagnosis, request)


def _without_agent(request: PodSetRequest) -> Diagnosis:
    pod_set, flavor = request.pod_set, request.flavors[0]
    agent = f"No agent named {pod_set.node_name}" if pod_set.node_name else "No agent"
    command = agent_command(pod_set.agent_namespace, flavor.node_labels, pod_set.node_name)
    message = f"{agent} serves namespace {pod_set.agent_namespace} on flavor {flavor.name}. Start one with {command}."
    nodes = {str(Unfit.NO_AGENT): count} if (count := len(request.pool.machines)) else {}
    return Diagnosis(pod_set.name, flavor.name, nodes, [], message, lacks_agent=True)


def _with_sizes(diagnosis: Diagnosis, request: PodSetRequest) -> Diagnosis:
    machines = request.pool.machines
    if found := oversize(request, [each for each in machines if is_selected(each, request.pod_set, request.flavors)]):
        return diagnosis._replace(oversize=found)
    if found := oversize(request, list(compress(machines, request.feasible))):
        return diagnosis._replace(oversize_in_service=found)
    if any(request.feasible) and (scarce := scarcest(request))[1] < request.count:
        limit = "limit of pods" if scarce[0] == "pods" else scarce[0]
        more = f" Even with nothing running, the {limit} there would hold only {scarce[1]}."
        return diagnosis._replace(message=diagnosis.message + more)
    return diagnosis


def _message(request: PodSetRequest, count: int, most: int, nodes: dict[str, int], unmet: list[str]) -> str:
    flavor, pods = request.flavors[0].name, f"{count} pod{'s' * (count != 1)} of {request.pod_set.name}"
    if not nodes:
        if request.pod_set.node_name:
            return f"Node {request.pod_set.node_name} does not exist, or is not one of flavor {flavor}'s."
        return f"Flavor {flavor} has no nodes: none has its nodeLabels and every level of its topology."
    within = f" within one {request.topology.required}" if request.topology.required else ""
    room = f", and there is room for {most}" if most < count else ""
    counted = ", ".join(f"{number} {_WORDS[reason]}" for reason, number in nodes.items())
    terms = f" Unmet: {'; '.join(unmet)}." if unmet else ""
    if others := [each.name for each in request.flavors[1:] if each.node_labels]:
        flavor += f", with the labels of {' and '.join(others)},"
    return f"It needs nodes of {flavor} for {pods}{within}{room}. Nodes: {counted}.{terms}"


def _described(term: PodTerm) -> str:
    selector = ",".join(map(_written, term.selector))
    return f"{f'a pod with {selector}' if selector else 'any pod'} in the same {term.topology_key}"


def _written(requirement: Requirement) -> str:
    """As in a labelSelector."""
    key, operator, values = requirement.key, requirement.operator, requirement.values
    if operator not in _SIGNS:
        return key if operator == "Exists" else f"!{key}"
    if len(values) == 1:
        return f"{key}{'=' if operator == 'In' else '!='}{values[0]}"
    return f"{key} {_SIGNS[operator]} ({','.join(values)})"
