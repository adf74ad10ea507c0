"""The background jobs that workers poll for: timers, expired leases, samples and old rows. Each does a small batch."""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from queueing.model.config.manifest import Key, Manifest
from queueing.model.lifecycle import timers
from queueing.model.lifecycle.journal import Journal
from queueing.service.context import Service
from queueing.service.operations.due_work import DueWork
from queueing.store import locks
from queueing.store.bridges import removed
from queueing.store.config import objects
from queueing.store.operations.overdue import Overdue, find
from queueing.store.pipelines import arrays
from queueing.store.reporting import race_sums, samples, usage_sums
from queueing.store.rollouts import wakeups as rollout_wakeups
from queueing.store.scheduling import leftovers, wakeups
from queueing.store.transaction import Transaction
from queueing.store.workloads import outages, records

log = logging.getLogger(__name__)

BATCH = 500
COUNT_EVENTS_AT = 50_000
"""A scrape of the metrics counts events itself. Workers only keep its share small, so their batches can be large."""
_KEEP_EVENTS_SECONDS = 30 * 24 * 3600
_CHARGES_WAIT = timedelta(minutes=1)
_KEEP_REMOVED_GATED = timedelta(days=30)


def overdue(service: Service, patience: float) -> Overdue:
    """Finds the work that is due. A wake-up younger than `patience` seconds is left to its Celery task."""

    def work(transaction: Transaction) -> Overdue:
        woken_before = transaction.now - timedelta(seconds=patience)
        return find(transaction, woken_before, _finished_before(transaction), told_before(transaction), COUNT_EVENTS_AT)

    return service.database.transaction(work)


def told_before(transaction: Transaction) -> datetime:
    """Returns the time before which events are no longer kept."""
    seconds = transaction.catalog.configuration.keep_events_seconds
    return transaction.now - timedelta(seconds=_KEEP_EVENTS_SECONDS if seconds is None else seconds)


def _finished_before(transaction: Transaction) -> datetime | None:
    seconds = transaction.catalog.configuration.keep_finished_seconds
    return None if seconds is None else transaction.now - timedelta(seconds=seconds)


def free_frozen_locks(service: Service) -> None:
    service.database.end_frozen_sessions()


def fire_timers(service: Service) -> int:
    def fire(transaction: Transaction, journal: Journal, ids: Collection[int]) -> int:
        for record in records.for_change(transaction, journal, ids):
            workload = record.workload
            # The lease ended first. Were the eviction's timer to overtake it, `onLeaseExpiry` would not apply.
            ended_at = timers.lease_ended_unheard(workload, record.lease_expires_at, journal.now)
            if ended_at and not outages.is_under_way(transaction):
                timers.expire_lease(journal, workload, workload.attempt, ended_at)
            timers.handle_deadlines(journal, workload)
        return len(ids)

    return DueWork(service, "timer", service.failed_timers, fire).run(records.lock_due, BATCH)


def wake_rollouts(service: Service) -> None:
    """Wakes the rollouts whose deadline has passed, or that have an instance to start again."""
    service.nudges.groups(service.database.transaction(rollout_wakeups.wake_due))


def note_reachable(service: Service) -> None:
    """API processes call this regularly, so that an outage can be detected."""
    if service.database.has_met_full_disk:
        service.database.has_met_full_disk = False
        log.warning("Postgres's disk is full. Until it has room, writes may fail, and no lease expires")
        service.database.workload_transaction(outages.note_full_disk)
    elif outage := service.database.workload_transaction(outages.note_reachable):
        log.warning("No heartbeat could be stored for %.0f s, which leases get back", outage.total_seconds())


def expire_leases(service: Service) -> int:
    def lock(transaction: Transaction, limit: int, without: Collection[int]) -> list[int]:
        if outages.is_under_way(transaction):
            return []
        return records.lock_with_expired_leases(transaction, limit, without)

    def expire(transaction: Transaction, journal: Journal, ids: Collection[int]) -> int:
        if outages.is_under_way(transaction):
            return 0
        expired = records.take_expired_leases(transaction, journal, ids)
        for workload, attempt in expired:
            timers.expire_lease(journal, workload, attempt)
        return len(expired)

    return DueWork(service, "expired lease", service.failed_leases, expire).run(lock, BATCH)


def retire_workloads(service: Service) -> int:
    def work(transaction: Transaction) -> int:
        if (moment := _finished_before(transaction)) is None:
            return 0
        retired = records.delete_finished_before(transaction, moment, BATCH)
        arrays.remove_finished_before(transaction, moment)
        return retired

    return service.database.transaction(work)


def end_windows(service: Service) -> None:
    """Marks the maintenance windows whose end has passed, so that their queues are scheduled as if they were gone."""

    def passed(transaction: Transaction) -> dict[Key, Manifest]:
        catalog = transaction.catalog
        return {
            key: replace(each, has_ended=True)
            for key, each in catalog.of_kind("MaintenanceWindow").items()
            if not each.has_ended and catalog.windows[key.name].end <= transaction.now
        }

    def mark(transaction: Transaction) -> set[str]:
        objects.begin(transaction)  # They are read again under the apply lock, since one may have been extended.
        return objects.change(transaction, changes) if (changes := passed(transaction)) else set()

    if service.database.transaction(passed):
        service.nudges.groups(service.database.plain_transaction(mark))


def clear_leftovers(service: Service) -> None:
    for group in service.database.transaction(leftovers.groups_with_leftovers):
        service.database.workload_transaction(partial(leftovers.clear_group, group=group))
        # A worker that found the group locked has left, and relies on this check.
        if service.database.statement(partial(wakeups.has_wakeups, group=group)):
            service.nudges.groups([group])
    service.database.workload_transaction(lambda each: leftovers.apply_charges(each, each.now - _CHARGES_WAIT))
    service.database.transaction(lambda each: removed.forget_before(each, each.now - _KEEP_REMOVED_GATED))


def refresh_statistics(service: Service) -> None:
    service.database.refresh_statistics(counting=True)


def take_sample(service: Service) -> None:
    service.database.transaction(samples.take)


def sum_ledger(service: Service) -> bool:
    """Sums one period of the ledger. Returns True if it did, since there may be more."""

    def work(transaction: Transaction) -> bool:
        if not locks.try_lock_ledger_sums(transaction):
            return False
        race_sums.drop_outdated(transaction)
        if period := race_sums.begin_next_period(transaction):
            transaction.allow_scans()
            race_sums.add(transaction, period)
            usage_sums.add(transaction, period)
        return period is not None

    return service.database.transaction(work)
