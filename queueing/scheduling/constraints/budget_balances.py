"""The accounts of budgets during a pass, and the check that they can pay for a head."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from queueing.model.amounts import Amounts
from queueing.model.config.budgets import Account, Budget, Limit
from queueing.model.visibility import Visibility
from queueing.model.workload import Workload
from queueing.scheduling.constraints.base import Constraint, Promise
from queueing.scheduling.constraints.budget_claims import BudgetClaims
from queueing.scheduling.explain.blockers import Blocker, time_of
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.plan import Refusal
from queueing.scheduling.queues.shapes import PendingVariant

_MAX_UNSAVED_CHARGES = 32


class Accounts:
    def __init__(self, group: GroupState) -> None:
        self._group = group
        self._read: dict[str, Account] = {}
        self._changed: set[str] = set()

    def of(self, budget: Budget) -> Account:
        if budget.name not in self._read:
            self._read[budget.name], charges = self._group.snapshot.backlog.account(budget.name)
            self._read[budget.name].bring_up_to_date(budget, self._group.journal.now, charges)
            # Saving an account that other groups share makes their passes stale, so a few charges wait for a grant.
            if len(charges) > (_MAX_UNSAVED_CHARGES if budget.namespace else 0):
                self._changed.add(budget.name)
        return self._read[budget.name]

    def to_change(self, budget: Budget) -> Account:
        self._changed.add(budget.name)
        return self.of(budget)

    def changed(self) -> list[Account]:
        return [self._read[name] for name in sorted(self._changed)]


class Balances(Constraint):
    """Refuses what a budget cannot pay for. With `are_settled`, it counts all that running work holds as given back."""

    def __init__(self, group: GroupState, accounts: Accounts, claims: BudgetClaims, are_settled: bool) -> None:
        super().__init__(group)
        self._accounts = accounts
        self._claims = claims
        self._are_settled = are_settled
        self.refused: dict[PendingVariant, set[str]] = {}
        """The budgets that have refused each head."""

    def check(self, head: PendingVariant, demand: Amounts, promises: Sequence[Promise]) -> Refusal | None:
        workload = head.workload
        if workload.terms.system_workload:
            return None  # An instance has no end, and so no cost to hold. It is charged, but never waits.
        for budget in budgets_of(self.group, workload):
            for limit in budget.limits:
                if not (amount := limit.part_of(demand)):
                    continue
                promised = self._kept_from(head, budget, limit) + sum(
                    limit.part_of(each.demand) * (each.workload.hold_seconds or 0) * 1000
                    for each in promises
                    if budget in budgets_of(self.group, each.workload) and not self._claims.is_waiting(each.workload)
                )
                balance, seconds = self.balance(budget, limit) - promised, workload.hold_seconds
                if (cost := None if seconds is None else amount * seconds * 1000) is None or cost > balance:
                    self.refused.setdefault(head, set()).add(budget.name)
                    period_end = budget.period_at(self.group.journal.now)[1]
                    excess = self._beyond_a_whole_limit(workload, demand)
                    return Refusal(
                        excess or partial(_describe, budget, limit, cost, balance, promised, period_end),
                        retry_at=period_end,
                        is_permanent=cost is None or excess is not None,
                        leaves_line=bool(budget.namespace),
                    )
        return None

    def _beyond_a_whole_limit(self, workload: Workload, demand: Amounts) -> Callable[[Visibility], Blocker] | None:
        """Words a cost that no period can pay. It says more than a limit that is only used up for now."""
        for budget in budgets_of(self.group, workload):
            for limit in budget.limits:
                if (cost := limit.part_of(demand) * (workload.hold_seconds or 0) * 1000) > limit.cost:
                    return partial(self._describe_excess, budget, limit, cost)
        return None

    def _describe_excess(self, budget: Budget, limit: Limit, cost: int, _: Visibility) -> Blocker:
        hours = limit.hours(cost)
        message = (
            f"It can never start: its time limit costs {hours:g} hours of {limit}, and for Budget {budget.name} that "
            f"is more than its whole limit of {limit.hours(limit.cost):g}. Shorten its time limit, or ask for less."
        )
        blocker = Blocker("BudgetExceeded", message, budget=budget.name, resource=limit.resource)
        blocker.requested_hours, blocker.available_hours = hours, limit.hours(max(0, self.balance(budget, limit)))
        blocker.until = budget.period_at(self.group.journal.now)[1]
        return blocker

    def _kept_from(self, head: PendingVariant, budget: Budget, limit: Limit) -> int:
        kept = self._claims.kept_for_preemptors(budget, limit, head.variant.priority)
        if self.group.claim_of(head.workload):
            return kept
        return kept + self._claims.kept_for_waiting(budget, limit, head.variant.priority)

    def balance(self, budget: Budget, limit: Limit) -> int:
        account = self._accounts.of(budget)
        return account.balance(limit) + (limit.part_of(account.held) if self._are_settled else 0)


def budgets_of(group: GroupState, workload: Workload) -> Sequence[Budget]:
    return group.catalog.budgets_of(workload.cluster_queue, workload.namespace)


def _describe(
    budget: Budget, limit: Limit, cost: int | None, balance: int, promised: int, until: datetime | None, _: Visibility
) -> Blocker:
    """`cost` is None for a workload without a time limit. `balance` does not include `promised`."""
    blocker = Blocker("NoTimeLimit", "", budget=budget.name, resource=limit.resource)
    if cost is None:
        blocker.message = f"Budget {budget.name} needs a time limit to hold its cost; edit it to give it one."
        return blocker
    blocker.reason, blocker.until = "BudgetExceeded", until
    blocker.requested_hours, blocker.available_hours = limit.hours(cost), limit.hours(max(0, balance))
    blocker.reserved_hours = limit.hours(promised) or None
    besides = f", besides {blocker.reserved_hours:g} that are kept for workloads ahead of it" if promised else ""
    new_period = f", and a new period starts at {time_of(until)}" if until else ""
    blocker.message = (
        f"Its time limit costs {blocker.requested_hours:g} hours of {limit}, "
        f"and Budget {budget.name} has {blocker.available_hours:g} left{besides}. "
        f"Work that ends early gives some back{new_period}."
    )
    return blocker
