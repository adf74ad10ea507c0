"""Handles a batch of workloads whose timers or leases are due. One that raises an error does not stop the others."""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from queueing.model.errors import Unavailable
from queueing.model.lifecycle.journal import Journal
from queueing.service.context import Service
from queueing.store import locks
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals

log = logging.getLogger(__name__)

RETRY_SECONDS = 30.0


@dataclass
class DueWork:
    service: Service
    kind: str
    """What is due, for the log."""
    failed: dict[int, float]
    """By workload, when to retry after an error. Until then it is left out of batches."""
    act: Callable[[Transaction, Journal, Collection[int]], int]
    """Gets the ids of locked workloads, must check that each is still due, and returns how many it acted on."""

    def run(self, lock_due: Callable[[Transaction, int, Collection[int]], list[int]], limit: int) -> int:
        for id in [id for id, retry_at in self.failed.items() if retry_at <= time.monotonic()]:
            del self.failed[id]
        batch: list[int] = []

        def work(transaction: Transaction, journal: Journal) -> int:
            batch[:] = dict.fromkeys(lock_due(transaction, limit, self.failed))
            return self._act_and_save(transaction, journal, batch)

        return self._attempt(work, batch)

    def _attempt(self, work: Callable[[Transaction, Journal], int], ids: list[int]) -> int:
        """After an error, each half of the batch is tried by itself."""
        try:
            return self.service.workload_transaction(work)
        except Exception as error:
            if isinstance(error, Unavailable) or not ids:
                raise  # No workload is at fault.
            if len(ids) == 1:
                message = "The %s of the workload with id %d failed, and is tried again in %g s"
                log.exception(message, self.kind, ids[0], RETRY_SECONDS)
                self.failed[ids[0]] = time.monotonic() + RETRY_SECONDS
                return 0
        halves = ids[: len(ids) // 2], ids[len(ids) // 2 :]
        return sum(self._attempt(partial(self._lock_and_act, half), half) for half in halves)

    def _lock_and_act(self, ids: list[int], transaction: Transaction, journal: Journal) -> int:
        locked, _ = locks.lock_workloads(transaction, ids)
        return self._act_and_save(transaction, journal, locked)

    def _act_and_save(self, transaction: Transaction, journal: Journal, locked: Collection[int]) -> int:
        if not locked:
            return 0
        journal.now = transaction.now
        count = self.act(transaction, journal, locked)
        journals.save(transaction, journal)
        return count
