"""The node constraint: a workload that needs nodes starts only if they have room for all its pods.

It needs them if it has a command, or on a flavor with a topology. The rules of placement are in `queueing.placement`.
This module joins them to the scheduler.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

from queueing.model.amounts import Pair, split
from queueing.model.lifecycle.journal import Journal
from queueing.model.node_loads import Loads
from queueing.model.quantity import to_quantity
from queueing.model.states import Reason
from queueing.model.visibility import Visibility
from queueing.model.workload import Assignment, Workload
from queueing.placement import Diagnosis, NodeSnapshot, NoPlacement, Oversize, handle_node_failures, why_unplaced
from queueing.scheduling.constraints.base import Constraint, Promise
from queueing.scheduling.constraints.node_assignment import NodeAssigner, without
from queueing.scheduling.constraints.node_claims import NodeClaims
from queueing.scheduling.constraints.node_wakes import queues_on_nodes_of, room_prefilter
from queueing.scheduling.explain.blockers import Blocker, contrasted
from queueing.scheduling.flavors.assignment import FlavorRequest
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.holders import Holder
from queueing.scheduling.plan import Plan, Refusal
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant, Prefilter
from queueing.scheduling.snapshot import Decisions

_NODES_A_PLAN = 200
"""Looking at this many nodes counts as planning one head."""
_CHANGES_A_NODE = 16
"""A pass rechecks one node for every so many changes that it may make."""


class NodeCapacity(Constraint):
    def __init__(self, group: GroupState, earlier: Sequence[Constraint] = ()) -> None:
        super().__init__(group)
        self._nodes = group.nodes
        self._claims = NodeClaims(self._nodes)
        self._idle: NodeCapacity | None = None
        self._unchecked: list[str] = []
        """The changed nodes that are left for the next pass."""

    @staticmethod
    def is_needed(group: GroupState) -> bool:
        return group.has_nodes

    def assign(self, request: FlavorRequest, promises: Sequence[Promise]) -> Plan | None:
        if not (request.checker.candidates.rules.placing or request.head.workload.runs_on_agents):
            return None
        with self._keeping(promises):
            return NodeAssigner(request, self._nodes).plan()

    def confirm(self, plan: Plan, promises: Sequence[Promise]) -> bool:
        """Chooses the plan's nodes, with its victims gone."""
        if plan.is_on_nodes:
            starting = self.group.calendar.starting(latest=plan.starts_by) if plan.starts_by else nullcontext()
            with starting, without(self._nodes, (each.holder for each in plan.victims)), self._keeping(promises):
                placed = self._nodes.place(plan.head.workload, plan.assignment)
            if isinstance(placed, NoPlacement):
                return False
            plan.assignment = placed
        return True

    def when_idle(self) -> Constraint:
        if self._idle is None:
            self._idle = NodeCapacity(self.group)
            self._idle._nodes = NodeSnapshot(self.group.catalog, _EmptyNodes(), self.group.calendar)
        return self._idle

    def take(self, plan: Plan, has_preempted: bool) -> None:
        if plan.is_on_nodes:
            self._nodes.take(plan.head.workload, plan.assignment)
            self.group.has_new_pods = True

    def track(self, workload: Workload) -> None:
        self._nodes.track(workload)

    def give_back(self, journal: Journal) -> None:
        """Room on another group's node stays in the journal, and is released as a request would release it."""
        if own := {node: load for node, load in journal.vacated.items() if self._owns(node)}:
            journal.vacated = {node: load for node, load in journal.vacated.items() if node not in own}
            self._nodes.commit(own, -1)

    def _owns(self, node: str) -> bool:
        return self.group.catalog.group_of_node(node) == self.group.snapshot.group

    def recheck(self, max_changes: int) -> Iterator[Workload]:
        """Moves or evicts the work on nodes that have failed."""
        group, most = self.group, max(1, max_changes // _CHANGES_A_NODE)
        names = self._unchecked = sorted({node for wakeup in group.snapshot.wakeups for node in wakeup.nodes})
        for stored in group.snapshot.backlog.placed_on(names[:most]) if names else ():
            if stored.cluster_queue not in group.forest.queues:  # Its own group has a wake-up for the node too.
                continue
            workload = group.workloads.current(stored)
            handle_node_failures(group.journal, self._nodes, workload)
            yield workload
        self._unchecked = names[most:]

    def save(self, decisions: Decisions) -> None:
        with self._claims.ignored():
            decisions.node_usage = self._nodes.changed_usage()
        assert all(map(self._owns, decisions.node_usage)), "a pass has changed the room on another group's node"
        if self._unchecked:
            decisions.journal.wake(decisions.queues[0].name, Reason.CONTINUED).nodes.update(self._unchecked)

    @property
    def effort(self) -> float:
        return (self._nodes.effort + (self._idle._nodes.effort if self._idle else 0)) // _NODES_A_PLAN

    def can_keep(self, claim: Claim) -> bool:
        return not claim.nodes or self._claims.has_room(claim.workload, claim.assignment, claim.awaited)

    def is_in_conflict(self, claim: Claim, workload: Workload, assignment: Assignment) -> bool:
        return self._nodes.repel((claim.workload, claim.assignment), (workload, assignment))

    def keep(self, claim: Claim) -> None:
        if claim.nodes:
            self._claims.keep(claim.workload, claim.assignment, claim.awaited)

    def withdraw(self, claim: Claim) -> None:
        if claim.nodes:
            self._claims.withdraw(claim.workload)

    @contextmanager
    def cleared(self, outgoing: Sequence[Holder]) -> Iterator[None]:
        with self._claims.in_full(), without(self._nodes, outgoing):
            yield

    def helped_by(self, pairs: Collection[Pair]) -> Collection[str]:
        flavors = {split(each)[0] for each in pairs}
        catalog, group = self.group.catalog, self.group.snapshot.group
        return {queue for flavor in flavors for queue in queues_on_nodes_of(catalog, group, flavor)}

    def prefilter_on(self, queue: str, pair: Pair, victims: Sequence[Holder] | None) -> Prefilter | None:
        if victims is None:
            return None
        return room_prefilter(self.group, queue, pair, victims, self._claims)

    def why_not(self, head: PendingVariant, assignment: Assignment, promises: Sequence[Promise]) -> Refusal | None:
        with self._keeping(promises):
            found = why_unplaced(self._nodes, head.workload, assignment)
        if found is None:
            return None
        is_permanent = found.oversize is not None and not found.unmet_terms
        return Refusal(partial(_describe, found), is_permanent=is_permanent, victims_may_help=True)

    @contextmanager
    def _keeping(self, promises: Sequence[Promise]) -> Iterator[None]:
        """Counts the promised room as taken."""
        kept = [(NodeClaims(self._nodes), each) for each in promises if each.placed]
        for claims, promise in kept:
            claims.keep(promise.workload, promise.placed, promise.outgoing)
        yield
        for claims, promise in kept:
            claims.withdraw(promise.workload)


class _EmptyNodes:
    def node_usage(self) -> Loads:
        return {}

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        return []


def _describe(diagnosis: Diagnosis, _: Visibility) -> Blocker:
    blocker = Blocker(
        "NoAgent" if diagnosis.lacks_agent else "UnmetAffinity" if diagnosis.unmet_terms else "InsufficientNodes",
        diagnosis.message,
        pod_set=diagnosis.pod_set,
        flavor=diagnosis.flavor,
        nodes=diagnosis.nodes,
        unmet_terms=diagnosis.unmet_terms,
    )
    if found := diagnosis.oversize:
        blocker.message = f"It can never fit on {diagnosis.flavor}: each {_too_large(diagnosis.pod_set, found)}."
        blocker.resource = found.resource
        blocker.requested = to_quantity(found.resource, found.needed)
        blocker.maximum = to_quantity(found.resource, found.capacity)
    elif found := diagnosis.oversize_in_service:
        blocker.message += f" Each {_too_large(diagnosis.pod_set, found)}."
    return blocker


def _too_large(pod_set: str, found: Oversize) -> str:
    needs, has = contrasted(found.resource, found.needed, found.capacity)
    node = "node" if found.is_of_all_nodes else "node that it may use"
    if found.with_enough:
        node += f" with enough {' and '.join(found.with_enough)}"
    largest = f"the largest {node}, {found.largest_node}, has {has}" if found.capacity else f"no {node} has any"
    return f"pod of {pod_set} needs {needs} {found.resource}, and {largest}"
