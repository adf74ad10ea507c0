"""Keeping the counters and histograms up to date, away from the transactions that admit and finish workloads."""

import threading
from weakref import WeakKeyDictionary

from queueing.model.tallies import PASS_DURATION, PASSES, WAKEUP_LAG, Tally
from queueing.service.context import Service
from queueing.service.sweeping import BATCH, told_before
from queueing.store import feed, tallies
from queueing.store.database import Transaction


class PassMeter:
    """What a worker has measured and not yet stored."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tally = Tally()

    def passed(self, result: str, seconds: float) -> None:
        with self._lock:
            self._tally.count(PASSES, result)
            self._tally.observe(PASS_DURATION, seconds, result)

    def lagged(self, seconds: float) -> None:
        with self._lock:
            self._tally.observe(WAKEUP_LAG, max(0, seconds))

    def take(self) -> Tally:
        with self._lock:
            taken, self._tally = self._tally, Tally()
        return taken

    def put_back(self, taken: Tally) -> None:
        with self._lock:
            for cell, sums in taken.cells.items():
                self._tally.add(cell, *sums)


_meters: WeakKeyDictionary[Service, PassMeter] = WeakKeyDictionary()


def meter_of(service: Service) -> PassMeter:
    return _meters.get(service) or _meters.setdefault(service, PassMeter())


def store_passes(service: Service) -> None:
    meter = meter_of(service)
    if (taken := meter.take()).cells:
        try:
            service.database.read(lambda transaction: tallies.add(transaction, taken))
        except Exception:
            meter.put_back(taken)
            raise


def count_events(service: Service, at_least: int = 0) -> None:
    """Number all that were committed before the call, and count them unless they are fewer than `at_least`."""
    head = service.database.statement(feed.publish).head
    if at_least and head - service.database.statement(tallies.position) < at_least:
        return
    while service.database.read(lambda transaction: tallies.count_events(transaction, head)):
        pass


def retire_counted_events(service: Service) -> int:
    """Drop a batch of old events, but none before the metrics have counted it."""

    def work(transaction: Transaction) -> int | None:
        dropped = feed.trim(transaction, told_before(transaction), BATCH)
        if dropped and feed.extent(transaction).trimmed > tallies.position(transaction):
            transaction.discard()
            return None
        return dropped

    if (dropped := service.database.read(work)) is None:
        count_events(service)
        dropped = service.database.read(work)
    return dropped or 0
