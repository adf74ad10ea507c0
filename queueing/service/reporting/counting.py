"""Updates the stored counters and histograms, outside the transactions that admit and finish workloads."""

import threading
from weakref import WeakKeyDictionary

from queueing.model.counters import PASS_DURATION, PASSES, WAKEUP_LAG, Counts
from queueing.service.context import Service
from queueing.service.operations.upkeep import BATCH, told_before
from queueing.store.reporting import counters
from queueing.store.transaction import Transaction
from queueing.store.workloads import feed


class PassMeter:
    """The metrics of passes that a worker has measured and not yet stored."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts = Counts()

    def passed(self, result: str, seconds: float) -> None:
        with self._lock:
            self._counts.count(PASSES, result)
            self._counts.observe(PASS_DURATION, seconds, result)

    def lagged(self, seconds: float) -> None:
        with self._lock:
            self._counts.observe(WAKEUP_LAG, max(0, seconds))

    def take(self) -> Counts:
        with self._lock:
            taken, self._counts = self._counts, Counts()
        return taken

    def put_back(self, taken: Counts) -> None:
        with self._lock:
            for cell, sums in taken.cells.items():
                self._counts.add(cell, *sums)


_meters: WeakKeyDictionary[Service, PassMeter] = WeakKeyDictionary()


def meter_of(service: Service) -> PassMeter:
    return _meters.get(service) or _meters.setdefault(service, PassMeter())


def store_passes(service: Service) -> None:
    meter = meter_of(service)
    if (taken := meter.take()).cells:
        try:
            service.database.transaction(lambda transaction: counters.add(transaction, taken))
        except Exception:
            meter.put_back(taken)
            raise


def count_events(service: Service, at_least: int = 0) -> None:
    """Numbers the events committed before the call, and counts them unless fewer than `at_least` are new."""
    head = service.database.statement(feed.publish).head
    if at_least and head - service.database.statement(counters.position) < at_least:
        return
    while service.database.transaction(lambda transaction: counters.count_events(transaction, head)):
        pass


def retire_counted_events(service: Service) -> int:
    """Drop a batch of old events, but none before the metrics have counted it."""

    def work(transaction: Transaction) -> int | None:
        dropped = feed.trim(transaction, told_before(transaction), BATCH)
        if dropped and feed.extent(transaction).trimmed > counters.position(transaction):
            transaction.discard()
            return None
        return dropped

    if (dropped := service.database.transaction(work)) is None:
        count_events(service)
        dropped = service.database.transaction(work)
    return dropped or 0
