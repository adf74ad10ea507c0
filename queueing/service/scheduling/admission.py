"""Runs one pass over a scheduling group: locks it, loads a snapshot, calls the scheduler and saves its decisions.

A pass is stored whole or not at all. If it conflicts with another transaction it runs again, and if it raises an error
the group backs off.
"""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from queueing.model.config.manifest import Key
from queueing.model.dependencies import namespace_of_follow_ups
from queueing.model.errors import Unavailable
from queueing.model.instances import rollout_of
from queueing.scheduling.scheduler import MAX_CHANGES, run_pass
from queueing.scheduling.snapshot import Decisions
from queueing.service.context import Service
from queueing.service.pipelines import follow_ups
from queueing.service.reporting.counting import meter_of
from queueing.service.rollouts import reconcile
from queueing.store.database import Contended, Disconnected, StatementFailed
from queueing.store.locks import Locked
from queueing.store.rollouts import wakeups as rollout_wakeups
from queueing.store.scheduling import snapshots, wakeups
from queueing.store.transaction import Transaction

log = logging.getLogger(__name__)

Scheduler = Callable[..., Decisions]
_ATTEMPTS = 6


class Result(NamedTuple):
    had_lock: bool
    """False if another worker holds the group's lock, or the group is backing off."""
    wakeups: int = 0
    cut_short: bool = False
    """True if the pass left a wake-up for its own group, because it has more to do."""


def admit(service: Service, group: str, scheduler: Scheduler = run_pass) -> bool:
    """Runs a pass, unless another worker holds the group. Returns true if the caller must arrange another pass."""
    return run(service, group, scheduler).had_lock and is_woken(service, group)


def is_woken(service: Service, group: str) -> bool:
    """Whether the group has wake-ups. Whoever held its lock must ask, since workers that found it locked have left."""
    return service.database.statement(lambda transaction: wakeups.has_wakeups(transaction, group))


def run(service: Service, group: str, scheduler: Scheduler = run_pass) -> Result:
    if rollout := rollout_of(group):
        return Result(had_lock=_reconcile_rollout(service, rollout, group))
    if namespace := namespace_of_follow_ups(group):
        return Result(had_lock=follow_ups.run(service, namespace))
    wanted, budgets, max_changes = service.dropped_passes.pop(group, ([], [], MAX_CHANGES))
    others: list[str] = []
    planned, had_accounts = False, False
    meter = meter_of(service)

    def work(transaction: Transaction) -> tuple[Result, bool]:
        nonlocal planned, had_accounts
        stored = snapshots.Pass(transaction, group)
        if not stored.lock():
            return Result(had_lock=False), False
        if group in service.passed_over:
            service.passed_over[group] = stored.pass_over(service.passed_over[group])
        if wanted or budgets:
            stored.lock_early(wanted, budgets)
        if (snapshot := stored.snapshot()) is None:
            return Result(had_lock=True), False
        planned = True
        meter.lagged(stored.lag_seconds)
        decisions = scheduler(snapshot, transaction.now, transaction.draw, max_changes)
        wanted[:] = decisions.journal.changed
        budgets[:] = (each.budget for each in decisions.accounts)
        try:
            stored.save(decisions)
        finally:
            had_accounts = stored.has_accounts
        woken = set(map(snapshot.catalog.scheduling_group_of, decisions.journal.wakeups))
        others[:] = decisions.journal.rollouts | (woken - {group})
        return Result(True, len(snapshot.wakeups), group in woken), bool(decisions.journal.calls)

    ended = 0
    for _ in range(_ATTEMPTS):
        began, planned, had_accounts = time.monotonic(), False, False
        try:
            result, calls_hooks = service.database.once(work, snapshots.ISOLATION)
        except snapshots.Blocked as error:
            meter.passed("stale", time.monotonic() - began)
            known = service.passed_over.get(group, set())
            if error.ids <= known:  # They were left out already, and that did not help.
                _back_off(service, group, error)
                return Result(had_lock=False)
            log.warning("Passes over %s leave out %d locked workloads", group, len(known | error.ids))
            service.passed_over[group] = known | error.ids
            wanted.clear()
            continue
        except Contended as error:
            if planned:
                meter.passed("stale", time.monotonic() - began)
                ended += (was_ended := isinstance(error, Disconnected))
                # Do less if a workload changed meanwhile, or the pass took so long that Postgres ended it. An account
                # goes stale whatever the size, and a group that did less each time would fall ever further behind.
                if had_accounts or was_ended:
                    max_changes = max(1, min(max_changes, len(wanted) or max_changes) // 2)
            continue
        except Exception as error:
            if isinstance(error, Unavailable) and not isinstance(error, StatementFailed):
                raise  # The group is not at fault.
            meter.passed("failed", time.monotonic() - began)
            _back_off(service, group, error)
            return Result(had_lock=False)
        if not result.had_lock and (wanted or budgets):
            # An apply that waited gets the group as soon as a pass is dropped. Frequent ones would undo every retry.
            service.dropped_passes[group] = wanted, budgets, max_changes
        if planned:
            meter.passed("ok", time.monotonic() - began)
        if others:
            service.nudges.groups(others)
        if calls_hooks:
            service.nudges.hooks()
        return result
    if ended == _ATTEMPTS:
        _back_off(service, group, TimeoutError(f"Postgres ended {ended} passes in a row, each smaller than the last"))
        return Result(had_lock=False)
    if planned:
        log.warning("%d passes over %s in a row were dropped", _ATTEMPTS, group, extra={"domain": group})
    return Result(had_lock=True)


def _reconcile_rollout(service: Service, rollout: Key, group: str) -> bool:
    try:
        return reconcile.reconcile_if_woken(service, rollout)
    except Locked:
        service.database.plain_transaction(lambda transaction: rollout_wakeups.postpone(transaction, group))
        return True


def _back_off(service: Service, group: str, error: Exception) -> None:
    log.error("The pass over %s failed", group, exc_info=error, extra={"domain": group})
    summary = f"{type(error).__name__}: {error}".split("\n")[0][:500]
    service.database.transaction(lambda transaction: snapshots.record_failure(transaction, group, summary))
