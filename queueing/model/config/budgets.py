"""Budgets and their accounts. A cost is in accounting units times milliseconds, so that sums are exact.

A grant holds the cost of its whole time limit, and only if the balance covers that. When it ends, the hold is released
and the real use is charged, which is never more. A new period forgets what was spent and keeps what is held. So spent
and held together never pass the limit.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Literal

from msgspec import Struct

from queueing.model.amounts import Amounts, Pair, add_amounts, split

_MILLISECOND = timedelta(milliseconds=1)
_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)


def cost_of_an_hour(resource: str) -> int:
    """Returns the cost of using one core, byte or device for an hour."""
    return 3_600_000 * (1000 if resource == "cpu" else 1)


class Limit(Struct, frozen=True):
    resource: str
    flavor: str | None
    cost: int

    def __str__(self) -> str:
        return f"{self.resource} on {self.flavor}" if self.flavor else self.resource

    def covers(self, pair: Pair) -> bool:
        flavor, resource = split(pair)
        return resource == self.resource and self.flavor in (None, flavor)

    def part_of(self, amounts: Amounts) -> int:
        return sum(amount for pair, amount in amounts.items() if self.covers(pair))

    def hours(self, cost: int) -> float:
        return cost / cost_of_an_hour(self.resource)


class Budget(Struct, frozen=True):
    kind: ClassVar = "Budget"

    name: str
    cluster_queue: str | None
    namespace: str | None
    period: Literal["Day", "Week", "Month", "Total"]
    limits: tuple[Limit, ...]

    def period_at(self, moment: datetime) -> tuple[datetime, datetime | None]:
        """Returns the start and the end of the period, by the calendar in UTC. A week starts on Monday."""
        day = moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        match self.period:
            case "Day":
                return day, day + timedelta(days=1)
            case "Week":
                monday = day - timedelta(days=day.weekday())
                return monday, monday + timedelta(days=7)
            case "Month":
                return day.replace(day=1), (day.replace(day=1) + timedelta(days=32)).replace(day=1)
            case "Total":
                return _BEGINNING, None


def needs_new_account(before: Budget | None, after: Budget | None) -> bool:
    """An account counts every flavor and resource, so only a new scope or period needs a new one."""
    terms = [each and (each.cluster_queue, each.namespace, each.period) for each in (before, after)]
    return terms[0] != terms[1]


class BudgetCharge(Struct, frozen=True):
    """Quota that a workload has released, and that is yet to be charged to a budget."""

    budget: str
    usage: Amounts
    hold_seconds: int | None
    admitted_at: datetime | None
    ended_at: datetime


class Account(Struct):
    budget: str
    period_start: datetime
    spent: Amounts = {}
    held: Amounts = {}

    def bring_up_to_date(self, budget: Budget, now: datetime, charges: Iterable[BudgetCharge]) -> None:
        if (start := budget.period_at(now)[0]) > self.period_start:
            self.period_start, self.spent = start, {}
        for each in charges:
            self.charge(each)

    def balance(self, limit: Limit) -> int:
        """It is negative when the limit was set below what is already used."""
        return limit.cost - limit.part_of(self.spent) - limit.part_of(self.held)

    def hold(self, usage: Amounts, seconds: int | None) -> None:
        if seconds:
            add_amounts(self.held, usage, seconds * 1000)

    def charge(self, ended: BudgetCharge) -> None:
        self.hold(ended.usage, -(ended.hold_seconds or 0))
        if ended.admitted_at is None:
            return
        end = ended.ended_at
        if ended.hold_seconds is not None:  # A workload does not pay for a timer that fires late.
            end = min(end, ended.admitted_at + timedelta(seconds=ended.hold_seconds))
        if (milliseconds := (end - max(ended.admitted_at, self.period_start)) // _MILLISECOND) > 0:
            add_amounts(self.spent, ended.usage, milliseconds)
