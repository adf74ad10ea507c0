"""Decides up to when work is charged if its result arrives late, as it does after an outage.

The work is charged up to the end that its runner reports, but at least up to its last heartbeat. A finish may be
backdated that far, since the service cannot see every outage and a workload finishes only once. Other reports can be
repeated without limit, so they may be backdated only into an outage that the service has recorded.
"""

from datetime import datetime, timedelta

from queueing.model.config.budgets import BudgetCharge
from queueing.model.ledger import Correction
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import charge_budget
from queueing.model.workload import LostAttempt, Workload

LONGEST_SILENCE_SECONDS = 900
"""The most that an end is backdated under a longer lease. Otherwise a runner could stay silent, and run for free."""


def within_outage(journal: Journal, reported: datetime | None) -> datetime | None:
    """Clamps the reported time to the outage that has just ended. Returns None if there has been none."""
    if reported is None or journal.outage_since is None:
        return None
    return min(max(reported, journal.outage_since), journal.now)


def accepted_end(journal: Journal, workload: Workload, reported: datetime | None) -> datetime:
    """Returns the time up to which the current attempt is charged."""
    if reported is not None and workload.runs_on_agents:  # An agent gains nothing by an early end, so it is believed.
        return min(max(reported, workload.admitted_at or reported), journal.now)
    lease = workload.terms.lease_seconds
    if reported is None or not (lease and workload.run.claimed):
        return journal.now
    earliest = [workload.admitted_at, journal.alive_at.get(workload.id, journal.now)]
    if lease > LONGEST_SILENCE_SECONDS:
        earliest.append(journal.after(-LONGEST_SILENCE_SECONDS))
    return min(max(reported, *filter(None, earliest)), journal.now)


def note_lost(journal: Journal, workload: Workload, lost_at: datetime) -> None:
    """Remembers the attempt, in case its result arrives later. Call it before ending one whose runner is silent."""
    running, run, admitted_at = workload.running, workload.run, workload.admitted_at
    if not run.claimed:
        return
    assert running is not None and running.reservation is not None and admitted_at is not None
    budgeted_until = lost_at
    if running.hold_seconds is not None:
        budgeted_until = min(budgeted_until, admitted_at + timedelta(seconds=running.hold_seconds))
    run.lost = LostAttempt(
        attempt=workload.attempt,
        reservation=running.reservation,
        runner=run.runner,
        silent_since=accepted_end(journal, workload, admitted_at),
        lost_at=lost_at,
        usage=running.usage,
        budgeted_until=budgeted_until,
    )


def is_for_lost_attempt(workload: Workload, fence: Fence) -> bool:
    lost = workload.run.lost
    return (
        lost is not None
        and workload.run.ending is None
        and fence.attempt == lost.attempt
        and fence.reservation in (None, lost.reservation)
        and (fence.runner is None or lost.runner in (None, fence.runner))
    )


def correct_charges(journal: Journal, workload: Workload, reported: datetime) -> datetime:
    """Refunds what the lost attempt was charged after its work had ended. Returns that end."""
    lost = workload.run.lost
    assert lost is not None
    ended_at = min(max(reported, lost.silent_since), lost.lost_at)
    workload.run.execution_seconds -= (lost.lost_at - ended_at).total_seconds()
    journal.corrections.append(Correction(lost.reservation, lost.lost_at, ended_at))
    if ended_at < lost.budgeted_until:
        refund = {pair: -amount for pair, amount in lost.usage.items()}
        for budget in journal.catalog.budgets_of(workload.cluster_queue, workload.namespace):
            charge_budget(journal, BudgetCharge(budget.name, refund, None, ended_at, lost.budgeted_until))
    return ended_at
