"""What may keep a head from quota that is free: a budget, or the booking of a workload that goes before it."""

from collections.abc import Sequence

from queueing.model.amounts import Amounts
from queueing.scheduling.constraints.backfill_forecast import Forecast
from queueing.scheduling.constraints.budgets import BudgetBalances, Overspend
from queueing.scheduling.queues.shapes import Waiter

Objection = Overspend | Forecast


class Restraints:
    def __init__(self, purse: BudgetBalances, head: Waiter, booked: Sequence[Forecast]) -> None:
        self._purse = purse
        self._head = head
        self._booked = booked
        self.objections: list[Objection] = []

    def __call__(self, demand: Amounts, borrows: bool) -> bool:
        if objection := self.objection(demand, borrows):
            self.objections.append(objection)
        return objection is None

    def objection(self, demand: Amounts, borrows: bool) -> Objection | None:
        workload = self._head.workload
        # Another queue's own quota is its own, whoever has counted on borrowing it.
        booked = [each for each in self._booked if borrows or each.queue.name == workload.cluster_queue]
        if self._purse.covers(workload):
            promised = [(each.head.workload, each.demand) for each in booked]
            if found := self._purse.overspend(workload, demand, promised):
                return found
        for forecast in booked:
            if not forecast.leaves_room_for(workload, demand):
                return forecast
        return None
