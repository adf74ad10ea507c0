"""The Budget constraint: a workload starts only if its budgets can pay for its whole time limit.

A grant holds that cost, and the end of the work charges what it really used. An account is read when a head under its
budget is first planned.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial

from queueing.model.amounts import Amounts
from queueing.model.config.budgets import Account, Budget, Limit
from queueing.model.lifecycle.journal import Journal
from queueing.model.visibility import Visibility
from queueing.model.workload import Workload
from queueing.scheduling.constraints.base import Constraint, Promise
from queueing.scheduling.explain.blockers import Blocker, time_of
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.plan import Plan, Refusal
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.snapshot import Decisions

_MAX_UNSAVED_CHARGES = 32


class Budgets(Constraint):
    def __init__(self, group: GroupState, earlier: Sequence[Constraint] = ()) -> None:
        super().__init__(group)
        self._accounts: dict[str, Account] = {}
        self._changed: set[str] = set()

    @staticmethod
    def is_needed(group: GroupState) -> bool:
        return bool(group.catalog.budgets)

    def check(self, head: PendingVariant, demand: Amounts, promises: Sequence[Promise]) -> Refusal | None:
        workload = head.workload
        if workload.terms.system_workload:
            return None  # An instance has no end, and so no cost to hold. It is charged, but never waits.
        for budget in self._budgets(workload):
            for limit in budget.limits:
                if not (amount := limit.part_of(demand)):
                    continue
                promised = sum(
                    limit.part_of(each.demand) * (each.workload.hold_seconds or 0) * 1000
                    for each in promises
                    if budget in self._budgets(each.workload)
                )
                balance, seconds = self._account(budget).balance(limit) - promised, workload.hold_seconds
                if (cost := None if seconds is None else amount * seconds * 1000) is None or cost > balance:
                    period_end = budget.period_at(self.group.journal.now)[1]
                    return Refusal(
                        partial(_describe, budget, limit, cost, balance, promised, period_end),
                        retry_at=period_end,
                        is_permanent=cost is None,
                        is_namespaced=bool(budget.namespace),
                    )
        return None

    def take(self, plan: Plan, has_preempted: bool) -> None:
        for budget in self._budgets(plan.head.workload):
            self._account(budget).hold(plan.demand, plan.head.workload.hold_seconds)
            self._changed.add(budget.name)

    def give_back(self, journal: Journal) -> None:
        while journal.charges:
            charge = journal.charges.pop()
            self._account(self.group.catalog.budgets[charge.budget]).charge(charge)
            self._changed.add(charge.budget)

    def save(self, decisions: Decisions) -> None:
        decisions.accounts = [self._accounts[name] for name in sorted(self._changed)]

    def _budgets(self, workload: Workload) -> Iterable[Budget]:
        return self.group.catalog.budgets_of(workload.cluster_queue, workload.namespace)

    def _account(self, budget: Budget) -> Account:
        if budget.name not in self._accounts:
            self._accounts[budget.name], charges = self.group.snapshot.backlog.account(budget.name)
            self._accounts[budget.name].bring_up_to_date(budget, self.group.journal.now, charges)
            # Saving an account that other groups share makes their passes stale, so a few charges wait for a grant.
            if len(charges) > (_MAX_UNSAVED_CHARGES if budget.namespace else 0):
                self._changed.add(budget.name)
        return self._accounts[budget.name]


def _describe(
    budget: Budget, limit: Limit, cost: int | None, balance: int, promised: int, until: datetime | None, _: Visibility
) -> Blocker:
    """`cost` is None for a workload without a time limit. `balance` does not include `promised`."""
    blocker = Blocker("NoTimeLimit", "", budget=budget.name, resource=limit.resource)
    if cost is None:
        blocker.message = f"Budget {budget.name} needs a time limit to hold its cost; submit it again with one."
        return blocker
    blocker.reason, blocker.until = "BudgetExceeded", until
    blocker.requested_hours, blocker.available_hours = limit.hours(cost), limit.hours(max(0, balance))
    blocker.reserved_hours = limit.hours(promised) or None
    besides = f", besides {blocker.reserved_hours:g} that are kept for a reservation" if promised else ""
    if cost > limit.cost:
        remedy = f"That is more than its whole limit of {limit.hours(limit.cost):g}."
    else:
        new_period = f", and a new period starts at {time_of(until)}" if until else ""
        remedy = f"Work that ends early gives some back{new_period}."
    blocker.message = (
        f"Its time limit costs {blocker.requested_hours:g} hours of {limit}, "
        f"and Budget {budget.name} has {blocker.available_hours:g} left{besides}. {remedy}"
    )
    return blocker
