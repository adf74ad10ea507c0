"""Predicts whom a change of configuration would evict.

It copies the scheduling groups that the change would wake into memory, and runs the scheduler on those after the
transaction has ended. So it takes no lock, and holds up no work.
"""

import time
from collections.abc import Callable, Collection, Mapping

from queueing.model.config.budgets import Account, BudgetCharge, needs_new_account
from queueing.model.config.catalog import Catalog
from queueing.model.config.changes import affected_queues, changed_health
from queueing.model.config.manifest import Key
from queueing.model.config.regrouping import status_wakeups, wakeups_for_pods
from queueing.model.config.rules import NodeStatus
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason
from queueing.model.wakeup import Wakeup
from queueing.simulation.memory import MemoryStore
from queueing.simulation.reconfiguration import Victims, victims_of_change
from queueing.store.config.node_groups import pods_by_queue
from queueing.store.scheduling import budget_accounts, node_usage, queue_states
from queueing.store.transaction import Transaction
from queueing.store.workloads import positions, records

MAX_HOLDERS = 20_000
MAX_WAITING = 20_000
"""Each counts over all groups together."""
MAX_WAITING_A_QUEUE = 2000
MAX_CPU_SECONDS = 10.0


def prepare(
    transaction: Transaction, arrivals: Journal, changed: Collection[Key], statuses: Mapping[str, NodeStatus]
) -> Callable[[], Victims]:
    """Reads what the prediction needs. The function that it returns needs no database.

    `arrivals` has the new catalog, and the workloads that come with the change.
    """
    before, after, now = transaction.catalog, arrivals.catalog, transaction.now
    woken: dict[str, list[Wakeup]] = {}
    for wakeup in (*_wakeups(transaction, after, changed, statuses), *arrivals.wakeups.values()):
        woken.setdefault(after.scheduling_group_of(wakeup.cluster_queue), []).append(wakeup)
    reader = _Reader(transaction, arrivals)
    memories = {group: found for group in sorted(woken) if (found := reader.copy(group, woken[group]))}

    def predict() -> Victims:
        deadline = time.thread_time() + MAX_CPU_SECONDS
        results = [
            victims_of_change(memory, before, group, now, arrivals.draw, lambda: time.thread_time() > deadline)
            for group, memory in memories.items()
        ]
        is_complete = reader.is_complete and all(each.is_complete for each in results)
        return Victims([victim for each in results for victim in each.found], is_complete)

    return predict


def _wakeups(
    transaction: Transaction, after: Catalog, changed: Collection[Key], statuses: Mapping[str, NodeStatus]
) -> list[Wakeup]:
    before = transaction.catalog
    queues = sorted(filter(after.has_queue, affected_queues(before, after, changed)))
    suspect = pods_by_queue(transaction, *changed_health(before, after, changed))
    return [
        *(Wakeup(name, {Reason.RECONFIGURED}) for name in queues),
        *wakeups_for_pods(after, [Reason.RECONFIGURED], suspect),
        *status_wakeups(after, statuses, pods_by_queue(transaction, statuses)),
    ]


class _Reader:
    """Copies groups, as the new catalog forms them, within the limits on workloads."""

    def __init__(self, transaction: Transaction, arrivals: Journal) -> None:
        self._transaction, self._arrivals, self._after = transaction, arrivals, arrivals.catalog
        self._holders_left, self._waiting_left = MAX_HOLDERS, MAX_WAITING
        self.is_complete = True

    def copy(self, group: str, woken: list[Wakeup]) -> MemoryStore | None:
        """Returns None for a group in which nothing holds quota."""
        transaction, queues = self._transaction, self._after.queues_of(group)
        holders = self._within(queue_states.holders(transaction, queues, self._holders_left + 1), self._holders_left)
        if not holders:
            return None
        self._holders_left -= len(holders)
        states, wakeups = queue_states.read(transaction, queues)
        claimed = {id for each in states for id in each.workload_ids()}
        stored = records.with_ids(transaction, {*holders, *claimed, *self._waiting(queues)})
        workloads = [each for each in (*stored, *self._arrivals.changed.values()) if each.cluster_queue in queues]
        places = self._after.places_pods(group)
        memory = MemoryStore(self._after, transaction.now)
        memory.seed(
            group,
            queues=states,
            workloads=workloads,
            wakeups=[*wakeups, *woken],
            node_usage=node_usage.read(transaction, self._after.nodes_of(group)).loads if places else {},
            accounts=self._accounts({(each.cluster_queue, each.namespace) for each in workloads}),
        )
        return memory

    def _waiting(self, queues: list[str]) -> list[int]:
        """Returns the front of each line, unless nothing in the group can preempt or migrate."""
        if not any(each.preemption.is_on or each.race for each in map(self._after.queue, queues)):
            return []
        found = []
        for queue in filter(self._transaction.catalog.has_queue, queues):
            most = min(MAX_WAITING_A_QUEUE, self._waiting_left)
            front = self._within(
                [each.id for each in positions.pending(self._transaction, queue, None, None, 0, most + 1)], most
            )
            self._waiting_left -= len(front)
            found += front
        return found

    def _within(self, ids: list[int], most: int) -> list[int]:
        self.is_complete &= len(ids) <= most
        return ids[:most]

    def _accounts(self, scopes: set[tuple[str, str]]) -> list[tuple[Account, list[BudgetCharge]]]:
        transaction = self._transaction
        budgets = {each.name: each for scope in scopes for each in self._after.budgets_of(*scope)}
        new = {name for name, each in budgets.items() if needs_new_account(transaction.catalog.budgets.get(name), each)}
        kept = budget_accounts.read(transaction, budgets.keys() - new) if budgets else {}
        return [*kept.values(), *((budget_accounts.as_if_opened(transaction, budgets[name]), []) for name in new)]
