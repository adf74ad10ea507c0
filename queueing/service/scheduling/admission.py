"""A pass over one domain."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from queueing.model.config.manifest import Key
from queueing.model.errors import Unavailable
from queueing.model.instances import rollout_of
from queueing.scheduling.scheduler import MAX_CHANGES, run_pass
from queueing.scheduling.snapshot import Decisions
from queueing.service.context import Service
from queueing.service.reporting.counting import meter_of
from queueing.service.rollouts import reconcile
from queueing.store.database import Contended, Disconnected, StatementFailed, Transaction
from queueing.store.locks import Locked
from queueing.store.rollouts import wakeups as rollout_wakeups
from queueing.store.scheduling import snapshots, wakeups

log = logging.getLogger(__name__)

Scheduler = Callable[..., Decisions]
_ATTEMPTS = 6


class Result(NamedTuple):
    had_domain: bool
    """False when someone else has it, or it is backing off."""
    wakeups: int = 0
    cut_short: bool = False


def admit(service: Service, domain: str, scheduler: Scheduler = run_pass) -> bool:
    """Run a pass, unless another worker has the domain. True when the caller must see to another."""
    return run(service, domain, scheduler).had_domain and is_woken(service, domain)


def is_woken(service: Service, domain: str) -> bool:
    """Whoever has had the domain must ask: a worker that found it taken has left, trusting this look."""
    return service.database.statement(lambda transaction: wakeups.has_wakeups(transaction, domain))


def run(service: Service, domain: str, scheduler: Scheduler = run_pass) -> Result:
    if rollout := rollout_of(domain):
        return Result(had_domain=_look_at(service, rollout, domain))
    wanted: list[int] = []
    budgets: list[str] = []
    others: list[str] = []
    max_changes, planned, had_accounts = MAX_CHANGES, False, False
    meter = meter_of(service)

    def work(transaction: Transaction) -> tuple[Result, bool]:
        nonlocal planned, had_accounts
        stored = snapshots.Pass(transaction, domain)
        if not stored.lock():
            return Result(had_domain=False), False
        if domain in service.passed_over:
            service.passed_over[domain] = stored.pass_over(service.passed_over[domain])
        if wanted or budgets:
            stored.lock_early(wanted, budgets)
        if (snapshot := stored.snapshot()) is None:
            return Result(had_domain=True), False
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
        others[:] = decisions.journal.rollouts | (woken - {domain})
        return Result(True, len(snapshot.wakeups), domain in woken), bool(decisions.journal.calls)

    ended = 0
    for _ in range(_ATTEMPTS):
        began, planned, had_accounts = time.monotonic(), False, False
        try:
            result, calls_hooks = service.database.once(work, snapshots.ISOLATION)
        except snapshots.Blocked as error:
            meter.passed("stale", time.monotonic() - began)
            known = service.passed_over.get(domain, set())
            if error.ids <= known:  # Not even passing them over has helped.
                _back_off(service, domain, error)
                return Result(had_domain=False)
            log.warning("Passes over %s leave out %d locked workloads", domain, len(known | error.ids))
            service.passed_over[domain] = known | error.ids
            wanted.clear()
            continue
        except Contended as error:
            if planned:
                meter.passed("stale", time.monotonic() - began)
                ended += (was_ended := isinstance(error, Disconnected))
                # Do less if a workload changed meanwhile, or the pass took so long that Postgres ended it. An account
                # goes stale whatever the size, and a domain that did less each time would fall ever further behind.
                if had_accounts or was_ended:
                    max_changes = max(1, min(max_changes, len(wanted) or max_changes) // 2)
            continue
        except Exception as error:
            if isinstance(error, Unavailable) and not isinstance(error, StatementFailed):
                raise  # No fault of this domain's.
            meter.passed("failed", time.monotonic() - began)
            _back_off(service, domain, error)
            return Result(had_domain=False)
        if planned:
            meter.passed("ok", time.monotonic() - began)
        if others:
            service.nudges.groups(others)
        if calls_hooks:
            service.nudges.hooks()
        return result
    if ended == _ATTEMPTS:
        _back_off(service, domain, TimeoutError(f"Postgres ended {ended} passes in a row, each smaller than the last"))
        return Result(had_domain=False)
    if planned:
        log.warning("%d passes over %s in a row were dropped", _ATTEMPTS, domain, extra={"domain": domain})
    return Result(had_domain=True)


def _look_at(service: Service, rollout: Key, domain: str) -> bool:
    try:
        return reconcile.look(service, rollout)
    except Locked:
        service.database.plain_transaction(partial(rollout_wakeups.postpone, domain=domain))
        return True


def _back_off(service: Service, domain: str, error: Exception) -> None:
    log.error("The pass over %s failed", domain, exc_info=error, extra={"domain": domain})
    summary = f"{type(error).__name__}: {error}".split("\n")[0][:500]
    service.database.transaction(lambda transaction: snapshots.record_failure(transaction, domain, summary))
