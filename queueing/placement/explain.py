"""Why a workload's pods find no nodes, counted node by node."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from queueing.model.config.rules import Machine
from queueing.model.matching import PodTerm, Requirement
from queueing.model.workload import Assignment, Workload
from queueing.placement.feasibility import Unfit, is_selected, why_unfit
from queueing.placement.occupancy import Occupancy
from queueing.placement.placer import Arrangement
from queueing.placement.pools import capacity_of
from queueing.placement.request import Ask, asks_of
from queueing.placement.snapshot import Refusal, Site
from queueing.placement.topology import Slots

_WORDS = {
    Unfit.NOT_SELECTED: "not selected",
    Unfit.NOT_READY: "not ready",
    Unfit.CORDONED: "cordoned",
    Unfit.TAINTED: "with a taint that is not tolerated",
    Unfit.UNRELIABLE: "below the minAvailability",
    "InsufficientRoom": "without room",
    "Affinity": "ruled out by affinity",
    "AntiAffinity": "ruled out by anti-affinity",
    "HasRoom": "with room",
}
_SIGNS = {"In": "in", "NotIn": "notin"}


# MERGED: What a pod set lacks even on nodes with nothing on them.


class Oversize(NamedTuple):
    """One pod needs more of a resource than any of some nodes has."""

    resource: str
    needed: int
    largest_node: str
    capacity: int
    is_of_all_nodes: bool
    """No node of the flavor was left out of the comparison."""
    with_enough: tuple[str, ...]
    """If each resource alone fits some node, only the nodes with enough of these were compared."""


def oversize(ask: Ask, machines: Sequence[Machine]) -> Oversize | None:
    """None if one of the nodes could hold a pod, or if there are none."""
    if not machines:
        return None
    is_of_all_nodes = ask.pod_set.node_name is None and len(machines) == len(ask.pool.machines)
    enough = {
        resource: [capacity_of(each, resource) >= needed for each in machines] for resource, needed in ask.pod.items()
    }
    left, passed = list(range(len(machines))), list[str]()
    # A resource that no node has enough of is the plainest cause, so it goes first.
    for resource in sorted(enough, key=lambda each: (any(enough[each]), each)):
        if not (fitting := [index for index in left if enough[resource][index]]):
            largest = max((machines[index] for index in left), key=lambda each: capacity_of(each, resource))
            capacity = capacity_of(largest, resource)
            return Oversize(resource, ask.pod[resource], largest.name, capacity, is_of_all_nodes, tuple(passed))
        if len(fitting) < len(left):
            passed.append(resource)
        left = fitting
    return None


def scarcest(ask: Ask) -> tuple[str, int]:
    """The resource that allows the fewest pods on empty feasible nodes, within the required level, and how many."""
    empty = Occupancy({})
    most = {
        resource: empty.slots(ask.pool, ask.feasible, {resource: needed}).most(ask.request)
        for resource, needed in ask.pod.items()
    }
    return min(most.items(), key=lambda each: each[1])


class Verdict(NamedTuple):
    pod_set: str
    flavor: str
    nodes: dict[str, int]
    """Each node of the flavor counts once, under the first reason that holds."""
    unmet_terms: list[str]
    message: str
    oversize: Oversize | None = None
    """Set if none of the nodes that it selects is large enough, so that no wait helps."""
    oversize_in_service: Oversize | None = None
    """Set if only nodes that it cannot use at present are large enough."""


def why_unplaced(site: Site, workload: Workload, assignment: Assignment) -> Verdict | None:
    """None when it can be placed."""
    if not isinstance(site.place(workload, assignment), Refusal):
        return None
    asks = asks_of(site.catalog, workload, assignment)
    with site.rationed(), site.arrangement(workload, asks) as arrangement:
        if (ask := site.first_short(asks)) is None:
            arrangement.run()
            ask = next(iter(arrangement.left), asks[0])
        if site.occupancy.is_exhausted or not arrangement.left:
            message = "Placing it takes more work than one workload may; give it fewer affinity terms or pod sets."
            return Verdict(ask.pod_set.name, ask.flavors[0].name, {}, [], message)
        return _verdict(arrangement, ask)


def _verdict(arrangement: Arrangement, ask: Ask) -> Verdict:
    ties, slots = arrangement.ties[ask], arrangement.slots(ask).of_nodes
    reasons: list[str | None] = [
        why_unfit(machine, ask.pod_set, ask.flavors) or (None if room else "InsufficientRoom")
        for machine, room in zip(ask.pool.machines, slots, strict=True)
    ]
    unmet = []

    def rule_out(narrowed: list[int], reason: str, term: str) -> list[int]:
        if narrowed != slots:
            unmet.append(term)
        reasons[:] = [found or (None if room else reason) for found, room in zip(reasons, narrowed, strict=True)]
        return narrowed

    for tie in ties.own:
        if not tie.term.weight:
            reason, verb = ("Affinity", "needs") if tie.attracts else ("AntiAffinity", "avoids")
            slots = rule_out(tie.narrow(ask, slots), reason, f"it {verb} {_described(tie.term)}")
    slots = rule_out(ties.unbarred(slots), "AntiAffinity", "other pods avoid it")
    count = arrangement.left[ask]
    most = 0 if ask.lacks_level else Slots(ask.pool, slots).most(ask.request)
    if most >= count:  # Only the terms between its own pods are left to blame.
        mutual = [tie for tie in ties.own if tie.is_mutual and not tie.term.weight]
        unmet += [f"its pods must {'share' if tie.attracts else 'differ in'} {tie.term.topology_key}" for tie in mutual]
    counts = Counter(str(each or "HasRoom") for each in reasons)
    nodes = {str(reason): counts[reason] for reason in _WORDS if counts[reason]}
    verdict = Verdict(ask.pod_set.name, ask.flavors[0].name, nodes, unmet, _message(ask, count, most, nodes, unmet))
    return verdict if ask.lacks_level else _with_sizes(verdict, ask)


def _with_sizes(verdict: Verdict, ask: Ask) -> Verdict:
    machines = ask.pool.machines
    if found := oversize(ask, [each for each in machines if is_selected(each, ask.pod_set, ask.flavors)]):
        return verdict._replace(oversize=found)
    if found := oversize(ask, list(compress(machines, ask.feasible))):
        return verdict._replace(oversize_in_service=found)
    if any(ask.feasible) and (scarce := scarcest(ask))[1] < ask.count:
        limit = "limit of pods" if scarce[0] == "pods" else scarce[0]
        more = f" Even with nothing running, the {limit} there would hold only {scarce[1]}."
        return verdict._replace(message=verdict.message + more)
    return verdict


def _message(ask: Ask, count: int, most: int, nodes: dict[str, int], unmet: list[str]) -> str:
    flavor, pods = ask.flavors[0].name, f"{count} pod{'s' * (count != 1)} of {ask.pod_set.name}"
    if not nodes:
        if ask.pod_set.node_name:
            return f"Node {ask.pod_set.node_name} does not exist, or is not one of flavor {flavor}'s."
        return f"Flavor {flavor} has no nodes: none has its nodeLabels and every level of its topology."
    within = f" within one {ask.request.required}" if ask.request.required else ""
    room = f", and there is room for {most}" if most < count else ""
    counted = ", ".join(f"{number} {_WORDS[reason]}" for reason, number in nodes.items())
    terms = f" Unmet: {'; '.join(unmet)}." if unmet else ""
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
