"""Plans anti-affinity repair: which workloads to evict when labels have changed under pods that are already placed.

Every pod is counted, and only a violator is checked for whether it may be evicted. So a pod that can never be evicted
still drives away those that avoid it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import Machine, RepairPolicy
from queueing.model.maintenance import Calendar
from queueing.model.node_loads import Loads
from queueing.model.states import Reason, State
from queueing.model.workload import Variant, Workload
from queueing.placement.placed_pods import Neighbour, neighbours_in
from queueing.placement.snapshot import NodeSnapshot, NoPlacement
from queueing.placement.violations import AntiAffinityConflict, PodIndex

CRITICAL_PRIORITY = 2_000_000_000

Mover = Callable[[Workload, Variant], bool]
"""Whether a holder has somewhere else to go. If so, that room is promised to it."""


class Obstacle(StrEnum):
    STOPPING = "Stopping"
    CRITICAL = "Critical"
    PROTECTED = "Protected"
    PER_NODE = "PerNode"
    RUN_LIMIT = "RunLimit"
    NAMESPACE_LIMIT = "NamespaceLimit"
    NODE_LIMIT = "NodeLimit"
    FITS_NOWHERE_ELSE = "FitsNowhereElse"


class Violation(NamedTuple):
    workload: Workload
    variant: Variant
    conflict: AntiAffinityConflict
    other: Workload
    obstacle: Obstacle | None = None
    """Why it is not evicted."""


class Plan(NamedTuple):
    evictions: list[Violation]
    unfixable: list[Violation]


class _Holder(NamedTuple):
    workload: Workload
    variant: Variant
    pod_sets: list[Neighbour]

    @property
    def reservation(self) -> int:
        return self.pod_sets[0].reservation

    @property
    def nodes(self) -> set[str]:
        return {node for each in self.pod_sets for node in each.nodes}


def plan(
    workloads: Iterable[Workload],
    machines: Mapping[str, Machine],
    policy: RepairPolicy,
    can_move: Mover | None = None,
    only: Container[int | None] | None = None,
) -> Plan:
    """Chooses the evictions. If `only` is given, just those reservations may be evicted, but all are counted."""
    by_id = {workload.id: workload for workload in workloads}
    holders = sorted((holder for workload in by_id.values() for holder in _holders_in(workload)), key=_eviction_order)
    pods: dict[str, list[Neighbour]] = defaultdict(list)
    for holder in reversed(holders):
        pods[holder.workload.namespace] += holder.pod_sets
    indexes = {namespace: PodIndex(neighbours, machines) for namespace, neighbours in pods.items()}

    def violation_of(holder: _Holder, obstacle: Obstacle | None = None) -> Violation | None:
        conflict = indexes[holder.workload.namespace].conflict_of(holder.pod_sets)
        return conflict and Violation(
            holder.workload, holder.variant, conflict, by_id[conflict.other.workload_id], obstacle
        )

    evictions, spared, caps = [], [], _Caps(policy)
    for holder in holders:
        if (only is not None and holder.reservation not in only) or not (violation := violation_of(holder)):
            continue
        obstacle = _exemption(holder) or caps.reached_by(holder)
        if not obstacle and can_move and not can_move(holder.workload, holder.variant):
            obstacle = Obstacle.FITS_NOWHERE_ELSE
        if obstacle:
            spared.append((holder, obstacle))
        else:
            evictions.append(violation)
            caps.count(holder)
            indexes[holder.workload.namespace].remove(holder.reservation)
    # A later eviction may have taken away what a spared pod avoids.
    return Plan(evictions, [left for holder, obstacle in spared if (left := violation_of(holder, obstacle))])


def _holders_in(workload: Workload) -> Iterable[_Holder]:
    neighbours = list(neighbours_in(workload))
    eviction = workload.run.eviction
    for variant in workload.variants:
        # An earlier repair's victim is skipped. Otherwise the other side of its pair would be evicted too.
        if variant.state is State.EVICTING and eviction and eviction.reason is Reason.ANTI_AFFINITY_VIOLATED:
            continue
        if pod_sets := [each for each in neighbours if each.reservation == variant.reservation]:
            yield _Holder(workload, variant, pod_sets)


def _eviction_order(holder: _Holder) -> tuple[int, str, str, int]:
    return holder.workload.priority, holder.workload.name, holder.workload.namespace, holder.variant.rank


def _exemption(holder: _Holder) -> Obstacle | None:
    workload = holder.workload
    if holder.variant.state is State.EVICTING:
        return Obstacle.STOPPING
    if workload.priority >= CRITICAL_PRIORITY:
        return Obstacle.CRITICAL
    if workload.terms.protected:
        return Obstacle.PROTECTED
    return Obstacle.PER_NODE if workload.terms.system_workload else None


class _Caps:
    """The limits on evictions. They count workloads, since one with more pods than a limit could never be repaired."""

    def __init__(self, policy: RepairPolicy) -> None:
        self._policy = policy
        self._total = 0
        self._namespaces: Counter[str] = Counter()
        self._nodes: Counter[str] = Counter()

    def reached_by(self, holder: _Holder) -> Obstacle | None:
        for obstacle, cap, evicted in (
            (Obstacle.RUN_LIMIT, self._policy.per_run, self._total),
            (Obstacle.NAMESPACE_LIMIT, self._policy.per_namespace, self._namespaces[holder.workload.namespace]),
            (Obstacle.NODE_LIMIT, self._policy.per_node, max(self._nodes[node] for node in holder.nodes)),
        ):
            if cap is not None and evicted >= cap:
                return obstacle
        return None

    def count(self, holder: _Holder) -> None:
        self._total += 1
        self._namespaces[holder.workload.namespace] += 1
        self._nodes.update(holder.nodes)


class Relocation:
    """Checks whether a holder would find nodes again if it were evicted, by the scheduler's own placement rules."""

    def __init__(self, catalog: Catalog, usage: Loads, workloads: Iterable[Workload], now: datetime) -> None:
        """`workloads` holds all that are placed in the namespaces that will be asked about."""
        self._usage = usage
        self._by_namespace: dict[str, list[Workload]] = defaultdict(list)
        for workload in workloads:
            self._by_namespace[workload.namespace].append(workload)
        self._snapshot = NodeSnapshot(catalog, self, Calendar(catalog, now))

    def move(self, workload: Workload, variant: Variant) -> bool:
        """Returns whether it has somewhere to go. If so, later holders find it there."""
        self._snapshot.remove_pods(workload, variant)
        placed = self._snapshot.place(workload, variant.assignment)
        if isinstance(placed, NoPlacement):
            self._snapshot.restore_pods(workload, variant)
            return False
        self._snapshot.take(workload, placed)
        return True

    def node_usage(self) -> Loads:
        return self._usage

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        return self._by_namespace[namespace]
