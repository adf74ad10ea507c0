"""Tells a victim search whether a workload's pods would fit on the nodes, as victims are removed and put back."""

from collections.abc import Collection, Iterator
from functools import cached_property

from queueing.model.node_loads import Loads, loads_of
from queueing.model.workload import Assignment, Variant, Workload
from queueing.placement.placed_pods import Neighbour, neighbours_under, required
from queueing.placement.pools import Pool
from queueing.placement.snapshot import NodeSnapshot, NoPlacement

_TRIES_BEFORE_BACKOFF = 4
"""A placement with affinity may examine every node. After this many fail, the gap between tries doubles."""


class PreemptionTrial:
    def __init__(self, snapshot: NodeSnapshot, workload: Workload, assignment: Assignment, spares_needed: bool) -> None:
        self._snapshot = snapshot
        self._workload = workload
        self._assignment = assignment
        self.requests = snapshot.requests(workload, assignment)
        self._needs = (
            [term for request in self.requests for term in required(request.pod_set.affinity)] if spares_needed else []
        )
        self._repels = any(each.anti_affinity for each in workload.pod_sets)
        self._failures = self._skipped = 0
        self._found: Loads | None = None
        """The latest placement. Once there is one, the search only puts victims back."""
        self._restored: tuple[Workload, Variant] | None = None
        self.is_repelled = False

    def restart(self) -> None:
        """Forgets the placements so far, before another choice of victims is tried."""
        self._failures = self._skipped = 0
        self._found = self._restored = None

    def domains_of(self, variant: Variant) -> list[tuple[int, int, int]]:
        """Returns the holder's domains, at each level at which a pod set must find its room within one."""
        nodes = [node for held in variant.assignment.values() for node in held.nodes]
        found = {
            (number, level, pool.owners[level][pool.index[node]])
            for number, (pool, level) in enumerate(self._confined)
            for node in nodes
            if node in pool.index
        }
        return sorted(found)

    @cached_property
    def _confined(self) -> list[tuple[Pool, int]]:
        """The pools and levels of the pod sets that have a required level. A single pod's level is that of nodes."""
        found = []
        for request in self.requests:
            levels, level = request.pool.levels, request.topology.required
            if request.count == 1:
                found.append((request.pool, len(levels)))
            elif level in levels:
                found.append((request.pool, levels.index(level)))
        return list(dict.fromkeys(found))

    def remove_pods(self, workload: Workload, variant: Variant) -> None:
        self._snapshot.remove_pods(workload, variant)

    def restore_pods(self, workload: Workload, variant: Variant) -> None:
        self._snapshot.restore_pods(workload, variant)
        self._restored = workload, variant

    def suffices(self) -> bool:
        """Whether the workload can be placed now. While it backs off, it says False without trying."""
        if self._found is not None and self._restored and not self._is_in_the_way(*self._restored, self._found):
            return True
        if self._snapshot.first_short(self.requests):
            return False
        if self._found is None and self._skipped < 2 ** max(0, self._failures - _TRIES_BEFORE_BACKOFF) - 1:
            self._skipped += 1
            return False
        self._skipped = 0
        if isinstance(outcome := self._snapshot.place(self._workload, self._assignment), NoPlacement):
            self.is_repelled |= outcome.is_repelled
            self._failures += 1
            return False
        self._found = loads_of(self._workload.pod_sets, outcome)
        return True

    def needs_pods_of(self, workload: Workload, variant: Variant) -> bool:
        """Whether the holder has pods that the workload's affinity needs, and that are to be spared."""
        return bool(self._needs) and any(
            term.matches(each.labels) for each in _pods(workload, variant) for term in self._needs
        )

    def may_be_blocked_by(self, workload: Workload, variant: Variant) -> bool:
        """Whether the holder has pods on nodes that the workload could use, or anti-affinity may keep the two apart."""
        for held in variant.assignment.values():
            if self._may_use_any(held.nodes):
                return True
        may_repel = self._repels or any(each.anti_affinity for each in workload.pod_sets)
        return may_repel and variant.is_placed and workload.namespace == self._workload.namespace

    def may_be_blocked_on(self, nodes: Collection[str]) -> bool:
        """Whether pods on those nodes may be in the way, even if they have no anti-affinity."""
        return self._repels or self._may_use_any(nodes)

    def gives_up(self) -> bool:
        return self._snapshot.occupancy.is_exhausted

    def needs_last_check(self) -> bool:
        """Whether `suffices` skipped its try after the last victim. If so, the next call makes it."""
        owes, self._skipped, self._failures = self._skipped > 0, 0, 0
        return owes

    def _may_use_any(self, nodes: Collection[str]) -> bool:
        for request in self.requests:  # noqa: SIM110 (a search may ask it of every holder)
            if not request.pool.index.keys().isdisjoint(nodes):
                return True
        return False

    def _is_in_the_way(self, workload: Workload, variant: Variant, found: Loads) -> bool:
        machines, occupancy = self._snapshot.catalog.fleet.machines, self._snapshot.occupancy
        for pods in _pods(workload, variant):
            if any(node in found and not occupancy.room(machines[node], found[node]) for node in pods.nodes):
                return True
            for request in self.requests if workload.namespace == self._workload.namespace else ():
                if any(term.matches(request.labels) for term in pods.avoids):
                    return True
                if any(term.matches(pods.labels) for term in required(request.pod_set.anti_affinity)):
                    return True
        return False


def _pods(workload: Workload, variant: Variant) -> Iterator[Neighbour]:
    assert variant.reservation is not None
    return neighbours_under(workload, variant.reservation, variant.assignment)
