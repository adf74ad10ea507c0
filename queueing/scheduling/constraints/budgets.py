"""The Budget constraint: a workload starts only if its budgets can pay for its whole time limit.

A grant holds that cost, and the end of the work charges what it really used. An account is read when a head under its
budget is first planned.

A budget keeps the cost of each preemptor. It also keeps that of the first in each queue and namespace that it could pay
for once running work is settled, or a stream of small workloads would keep the balance held for ever.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf

from queueing.model.amounts import Amounts, Pair, split
from queueing.model.config.budgets import Budget
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason
from queueing.model.workload import Workload
from queueing.scheduling.constraints.base import Constraint, Promise
from queueing.scheduling.constraints.budget_balances import Accounts, Balances, budgets_of
from queueing.scheduling.constraints.budget_claims import BudgetClaims, claim_of
from queueing.scheduling.constraints.checking import IdleGroup
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.holders import Holder
from queueing.scheduling.plan import Plan, Refusal
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant, Prefilter
from queueing.scheduling.snapshot import Decisions, ShapeSummary


class Budgets(Constraint):
    def __init__(self, group: GroupState, earlier: Sequence[Constraint] = ()) -> None:
        super().__init__(group)
        self._accounts = Accounts(group)
        self._claims = BudgetClaims(group)
        self._today = Balances(group, self._accounts, self._claims, are_settled=False)
        self._settled = Balances(group, self._accounts, self._claims, are_settled=True)
        self._when_settled = IdleGroup(group, [*earlier, self._settled])
        self._has_timer: set[str] = set()
        """The budgets for whose next period a waiting head has set a timer in this pass."""
        self._is_current = self._has_taken = False

    @staticmethod
    def is_needed(group: GroupState) -> bool:
        return bool(group.catalog.budgets)

    def check(self, head: PendingVariant, demand: Amounts, promises: Sequence[Promise]) -> Refusal | None:
        return self._today.check(head, demand, promises)

    def take(self, plan: Plan, has_preempted: bool) -> None:
        for budget in budgets_of(self.group, plan.head.workload):
            self._accounts.to_change(budget).hold(plan.demand, plan.head.workload.hold_seconds)
            self._has_taken = True
        self._claims.note_grant(plan.head.workload, plan.demand)

    def track(self, workload: Workload) -> None:
        if self._claims.is_waiting(workload):
            self._is_current = False

    def give_back(self, journal: Journal) -> None:
        while journal.charges:
            charge, self._is_current = journal.charges.pop(), False
            self._accounts.to_change(self.group.catalog.budgets[charge.budget]).charge(charge)

    def invalidate(self) -> None:
        self._is_current = False

    def refresh(self) -> bool:
        """Ends the claim of a workload that has stopped waiting, or that the budget can no longer pay for."""
        if not self._is_current:
            self._is_current = True
            for queue, claim in self._claims.take_waiting():
                head = self.group.pending.find(claim.workload_id, claim.variant)
                if head is None or head.workload.cluster_queue != queue:  # An edit may have moved it.
                    continue
                if queue in self.group.admitting and not self.group.claim_of(head.workload):
                    self._claim_for(head)
        return False

    def save(self, decisions: Decisions) -> None:
        catalog = self.group.catalog
        for queue in decisions.queues:
            queue.budget_claims = self._claims.of_queue(queue.name)
        for name in (new := self._claims.budgets_with_new_claims()):
            self._accounts.to_change(catalog.budgets[name])  # A pass of another group that missed it goes stale.
        for name in self._claims.budgets_with_ended_claims():
            for under in sorted(catalog.queues_under(catalog.budgets[name])):
                decisions.journal.wake(under, Reason.BUDGET_SETTLED)
        for account in self._accounts.changed() if self._has_taken or new else ():
            if self._is_overcommitted(budget := catalog.budgets[account.budget]):
                # A higher priority has taken what was kept. Each group's next pass ends the claims that are unpaid.
                for under in sorted(catalog.queues_under(budget)):
                    decisions.journal.wake(under, Reason.CONTINUED)
        decisions.accounts = self._accounts.changed()

    @property
    def effort(self) -> float:
        return self._when_settled.effort

    def can_keep(self, claim: Claim) -> bool:
        return self.check(claim.head, claim.demand, ()) is None

    @contextmanager
    def kept_from_owner(self, claim: Claim) -> Iterator[None]:
        self.keep(claim)
        yield
        self.withdraw(claim)

    def keep(self, claim: Claim) -> None:
        if claim.workload.hold_seconds and budgets_of(self.group, claim.workload):
            self._claims.add(claim.queue.name, claim_of(claim.head, claim.demand, is_of_preemptor=True))

    def withdraw(self, claim: Claim) -> None:
        self._claims.remove(claim.workload.id)

    def note_waiting(self, head: PendingVariant) -> None:
        if refusing := self._today.refused.get(head):
            self._has_timer |= refusing
            if self._claims.is_first(head.workload.cluster_queue, head.workload.namespace, head.variant.priority):
                self._is_current &= not self._claim_for(head)  # The claims of lower priorities may no longer fit.

    def prefilter_on(self, queue: str, pair: Pair, victims: Sequence[Holder] | None) -> Prefilter | None:
        resource, known = split(pair)[1], dict[tuple[str, int], float]()

        def rules_out(summary: ShapeSummary) -> bool:
            if summary.is_instance:
                return False
            if (most := known.get(key := (summary.namespace, summary.priority))) is None:
                most = known[key] = self._most_to_try(queue, pair, *key)
            return summary.needs[resource] * (summary.hold_seconds or 0) * 1000 > most

        return rules_out

    def _is_overcommitted(self, budget: Budget) -> bool:
        for limit in budget.limits:
            preemptors = self._claims.kept_for_preemptors(budget, limit, -inf)
            waiting = self._claims.kept_for_waiting(budget, limit, -inf)
            if preemptors > max(0, self._today.balance(budget, limit)):
                return True
            if waiting and waiting + preemptors > self._settled.balance(budget, limit):
                return True
        return False

    def _most_to_try(self, queue: str, pair: Pair, namespace: str, priority: int) -> float:
        """Returns the highest cost with which such a head could start, claim a budget, or set a missing timer."""
        balances = self._settled if self._claims.is_first(queue, namespace, priority) else self._today
        return min(
            (
                max(0, balances.balance(budget, limit) - self._claims.kept_for_waiting(budget, limit, priority))
                for budget in self.group.catalog.budgets_of(queue, namespace)
                for limit in budget.limits
                if limit.covers(pair) and budget.name in self._has_timer
            ),
            default=inf,
        )

    def _claim_for(self, head: PendingVariant) -> bool:
        """Returns False if the head could not start even once all running work is settled."""
        if not (head.workload.hold_seconds and (plan := self._when_settled.plan(head))):
            return False
        self._claims.add(head.workload.cluster_queue, claim_of(head, plan.demand, is_of_preemptor=False))
        return True
