"""The budgets' accounts as one pass sees them. Each is read when a head under it is first planned."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from queueing.model.amounts import Amounts
from queueing.model.config.budgets import Account, Budget, BudgetCharge, Limit
from queueing.model.config.catalog import Catalog
from queueing.model.workload import Workload
from queueing.scheduling.snapshot import Backlog

_LEFT_TO_THE_NEXT = 32


class Overspend(NamedTuple):
    budget: Budget
    limit: Limit
    cost: int | None
    """None for a workload without a time limit."""
    balance: int
    promised: int
    """To booked workloads. It is no part of the balance."""


class BudgetBalances:
    def __init__(self, catalog: Catalog, backlog: Backlog, now: datetime) -> None:
        self._catalog = catalog
        self._backlog = backlog
        self._now = now
        self._accounts: dict[str, Account] = {}
        self._changed: set[str] = set()

    def covers(self, workload: Workload) -> bool:
        """An instance of a SystemWorkload has no end to hold the cost of. It is charged, but never waits."""
        return bool(self._catalog.budgets and not workload.terms.system_workload and self._budgets(workload))

    def overspend(
        self, workload: Workload, demand: Amounts, promised: Iterable[tuple[Workload, Amounts]]
    ) -> Overspend | None:
        """For a workload that it covers. `promised` are the demands of others, whose cost must be left over."""
        seconds = workload.hold_seconds
        for budget in self._budgets(workload):
            for limit in budget.limits:
                if not (amount := limit.part_of(demand)):
                    continue
                kept = sum(
                    limit.part_of(theirs) * (other.hold_seconds or 0) * 1000
                    for other, theirs in promised
                    if budget in self._budgets(other)
                )
                balance = self._account(budget).balance(limit) - kept
                if (cost := None if seconds is None else amount * seconds * 1000) is None or cost > balance:
                    return Overspend(budget, limit, cost, balance, kept)
        return None

    def hold(self, workload: Workload, demand: Amounts) -> None:
        for budget in self._budgets(workload):
            self._account(budget).hold(demand, workload.hold_seconds)
            self._changed.add(budget.name)

    def settle(self, settlement: BudgetCharge) -> None:
        self._account(self._catalog.budgets[settlement.budget]).settle(settlement)
        self._changed.add(settlement.budget)

    def changed(self) -> list[Account]:
        return [self._accounts[name] for name in sorted(self._changed)]

    def _budgets(self, workload: Workload) -> Iterable[Budget]:
        return self._catalog.budgets_of(workload.cluster_queue, workload.namespace)

    def _account(self, budget: Budget) -> Account:
        if budget.name not in self._accounts:
            self._accounts[budget.name], settlements = self._backlog.account(budget.name)
            self._accounts[budget.name].bring_up_to_date(budget, self._now, settlements)
            # Writing an account that other domains share makes their passes stale, so it is left to the next grant.
            if len(settlements) > (_LEFT_TO_THE_NEXT if budget.namespace else 0):
                self._changed.add(budget.name)
        return self._accounts[budget.name]
