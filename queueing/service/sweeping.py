"""What no message announces: timers, wake-ups whose nudge was lost, and old rows. Each step is a small batch."""

from datetime import timedelta

from queueing.model.lifecycle import deadlines
from queueing.model.lifecycle.journal import Journal
from queueing.service.context import Service
from queueing.store import samples, saving, wakeups, workloads
from queueing.store.database import Transaction
from queueing.store.wakeups import Overdue

BATCH = 500


def overdue(service: Service, patience: float) -> Overdue:
    """A wake-up younger than `patience` seconds is left to its nudge."""
    return service.database.read(lambda each: wakeups.overdue(each, each.now - timedelta(seconds=patience)))


def fire_timers(service: Service) -> int:
    def work(transaction: Transaction, journal: Journal) -> int:
        due = workloads.lock_due(transaction, BATCH)
        journal.now = transaction.now
        for record in due:
            deadlines.meet_deadlines(journal, record.workload)
        saving.save(transaction, journal)
        return len(due)

    return service.write(work)


def expire_leases(service: Service) -> int:
    def work(transaction: Transaction, journal: Journal) -> int:
        expired = workloads.take_expired_leases(transaction, BATCH)
        journal.now = transaction.now
        for workload, attempt in expired:
            deadlines.expire_lease(journal, workload, attempt)
        saving.save(transaction, journal)
        return len(expired)

    return service.write(work)


def retire_workloads(service: Service) -> int:
    def work(transaction: Transaction) -> int:
        if (seconds := transaction.catalog.configuration.keep_finished_seconds) is None:
            return 0
        return workloads.delete_finished_before(transaction, transaction.now - timedelta(seconds=seconds), BATCH)

    return service.database.read(work)


def take_sample(service: Service) -> None:
    service.database.read(samples.take)
