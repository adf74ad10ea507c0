"""Tracks what budgets keep for waiting workloads, in this group and in others that share a budget.

The claim of a preemptor binds every head but those of a higher priority. The claim of a workload that waits for the
budget itself binds only those of a lower priority, as its place in line would. It binds no preemptor, whose victims
would then have stopped for nothing.
"""

from collections import defaultdict

from queueing.model.amounts import Amounts, add_amounts
from queueing.model.config.budgets import Budget, Limit
from queueing.model.workload import Workload
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.snapshot import BudgetClaim


def claim_of(head: PendingVariant, demand: Amounts, is_of_preemptor: bool) -> BudgetClaim:
    workload, variant = head.workload, head.variant
    cost = _cost(workload, demand)
    return BudgetClaim(workload.id, variant.name, workload.namespace, variant.priority, cost, is_of_preemptor)


def _cost(workload: Workload, demand: Amounts) -> Amounts:
    return {pair: amount * (workload.hold_seconds or 0) * 1000 for pair, amount in demand.items()}


class BudgetClaims:
    def __init__(self, group: GroupState) -> None:
        self._group = group
        self._claims: dict[int, tuple[str, BudgetClaim]] = {}
        """By workload, the group's own claims, each with its queue."""
        self._waiting: dict[tuple[str, str], BudgetClaim] = {}
        """By queue and namespace, those that are not of a preemptor."""
        self._sums: dict[str, dict[tuple[int, bool], Amounts]] = defaultdict(lambda: defaultdict(dict))
        """By budget, then by priority and by whether they are of preemptors."""
        self._has_read_others: set[str] = set()
        self._stored = {
            each.workload_id: (queue.name, each) for queue in group.snapshot.queues for each in queue.budget_claims
        }
        self._unmet = dict(self._stored)
        """Every claim that the pass has seen, except those whose cost a grant now holds."""
        for queue, claim in self._stored.values():
            if not claim.is_of_preemptor:  # The others come back with their preemptors.
                self.add(queue, claim)

    def add(self, queue: str, claim: BudgetClaim) -> None:
        """Replaces any claim of the same workload and, unless it is a preemptor's, of its queue and namespace."""
        self.remove(claim.workload_id)
        if not claim.is_of_preemptor:
            if other := self._waiting.get((queue, claim.namespace)):
                self.remove(other.workload_id)
            self._waiting[queue, claim.namespace] = claim
        self._claims[claim.workload_id] = queue, claim
        self._unmet.setdefault(claim.workload_id, (queue, claim))
        self._count(queue, claim, 1)

    def remove(self, workload_id: int) -> None:
        if found := self._claims.pop(workload_id, None):
            queue, claim = found
            self._count(queue, claim, -1)
            if not claim.is_of_preemptor:
                del self._waiting[queue, claim.namespace]

    def note_grant(self, workload: Workload, demand: Amounts) -> None:
        self.remove(workload.id)
        if (found := self._unmet.get(workload.id)) and found[1].cost == _cost(workload, demand):
            del self._unmet[workload.id]

    def take_waiting(self) -> list[tuple[str, BudgetClaim]]:
        """Removes the claims that are not of a preemptor, and returns them with the highest priority first."""
        found = [(queue, claim) for (queue, _), claim in self._waiting.items()]
        for _, claim in found:
            self.remove(claim.workload_id)
        return sorted(found, key=lambda each: -each[1].priority)

    def is_waiting(self, workload: Workload) -> bool:
        claim = self._waiting.get((workload.cluster_queue, workload.namespace))
        return claim is not None and claim.workload_id == workload.id

    def is_first(self, queue: str, namespace: str, priority: int) -> bool:
        """Whether a head of that priority would outrank the one that waits for the budget there, if any."""
        claim = self._waiting.get((queue, namespace))
        return claim is None or priority > claim.priority

    def kept_for_preemptors(self, budget: Budget, limit: Limit, priority: float) -> int:
        """Returns the cost that their claims keep from a head of that priority."""
        sums = self._sums_of(budget).items()
        return sum(limit.part_of(cost) for (its, has_preempted), cost in sums if priority <= its and has_preempted)

    def kept_for_waiting(self, budget: Budget, limit: Limit, priority: float) -> int:
        sums = self._sums_of(budget).items()
        return sum(limit.part_of(cost) for (its, has_preempted), cost in sums if priority < its and not has_preempted)

    def of_queue(self, name: str) -> list[BudgetClaim]:
        return [claim for _, (queue, claim) in sorted(self._claims.items()) if queue == name] if self._claims else []

    def budgets_with_new_claims(self) -> list[str]:
        return self._budgets([each for id, each in self._claims.items() if self._stored.get(id) != each])

    def budgets_with_ended_claims(self) -> list[str]:
        """Returns the budgets that keep less than they did, for a reason other than a grant."""
        return self._budgets([each for id, each in self._unmet.items() if self._claims.get(id) != each])

    def _budgets(self, claims: list[tuple[str, BudgetClaim]]) -> list[str]:
        budgets_of = self._group.catalog.budgets_of
        return sorted({each.name for queue, claim in claims for each in budgets_of(queue, claim.namespace)})

    def _sums_of(self, budget: Budget) -> dict[tuple[int, bool], Amounts]:
        sums, group = self._sums[budget.name], self._group
        if budget.namespace and budget.name not in self._has_read_others:
            self._has_read_others.add(budget.name)
            others = group.catalog.queues_under(budget).difference(group.forest.queues)
            for claim in group.snapshot.backlog.budget_claims(others) if others else ():
                if claim.namespace == budget.namespace:
                    add_amounts(sums[claim.priority, claim.is_of_preemptor], claim.cost)
        return sums

    def _count(self, queue: str, claim: BudgetClaim, sign: int) -> None:
        for budget in self._group.catalog.budgets_of(queue, claim.namespace):
            add_amounts(self._sums[budget.name][claim.priority, claim.is_of_preemptor], claim.cost, sign)
