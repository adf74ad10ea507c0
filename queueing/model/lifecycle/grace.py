"""Grace periods: how long an evicted attempt keeps its quota so that its work can stop.

Quota must not move while the work may still run. So the grace period of a claimed attempt counts from when its runner
hears of the eviction. A runner that never hears must stop when its lease ends, and keeps the quota until then.
The time limit bounds both, and so does another team that waits for the quota.

An attempt that agents run keeps its quota until they report its pods' ends, or until those pods must have stopped.
For one that a bridge has claimed, these times are only estimates: it keeps its quota until the bridge releases it.
"""

from datetime import datetime, timedelta

from msgspec.structs import replace

from queueing.model.config.rules import RECLAIM_SECONDS
from queueing.model.lifecycle.journal import Journal
from queueing.model.workload import Eviction, Workload

_MARGIN_SECONDS = 5
"""It covers the way from an agent's deadline to the end of the pod's last process."""


def start_grace_period(
    journal: Journal, workload: Workload, eviction: Eviction, time_is_up: datetime | None
) -> Eviction:
    """Returns the eviction with its deadlines set. `time_is_up` is the end of the attempt's time limit, if any."""
    seconds, queue = workload.grace_seconds, journal.catalog.queue(workload.cluster_queue)
    cap = queue.max_submitter_grace_period_seconds
    if workload.terms.grace_period_seconds is None and cap is not None:
        seconds = min(seconds, cap)
    ends_at, unheard_until, cutoff = journal.after(seconds), stopped_unheard_by(journal, workload, seconds), None
    if time_is_up is not None:
        # The runner knows this time, unless an edit has just moved it up, and budgets and Backfill count on it.
        # It learns of the queue's cap on the default only with the eviction.
        known = workload.grace_seconds
        overrun = min(known, max(RECLAIM_SECONDS, cap or 0)) if queue.is_shared else known
        cutoff = max(time_is_up, journal.now) + timedelta(seconds=overrun)
        cutoff = max(cutoff, workload.run.old_limit_until or cutoff)
        ends_at, unheard_until = min(ends_at, cutoff), unheard_until and min(unheard_until, cutoff)
    return replace(eviction, grace_seconds=seconds, grace_ends_at=ends_at, unheard_until=unheard_until, cutoff=cutoff)


def stopped_unheard_by(journal: Journal, workload: Workload, grace_seconds: int) -> datetime | None:
    """Returns when the work counts as stopped if its runner hears nothing more, or None if it has no runner."""
    if not workload.run.claimed or workload.runs_in_kubernetes:
        return None
    if pods := workload.run.pods:
        ends = (pods_stopped_by(journal, workload, node) for node in pods.live_nodes)
        return max([journal.after(grace_seconds + _MARGIN_SECONDS), *ends])
    # A runner counts its lease from its last answered heartbeat, so the time that an outage gives back adds nothing.
    return journal.after(max(grace_seconds, workload.terms.lease_seconds or RECLAIM_SECONDS))


def pods_stopped_by(journal: Journal, workload: Workload, node: str) -> datetime:
    """Returns when the pods on the node must have stopped, if their agent gets no further answer."""
    assert workload.run.pods is not None and workload.admitted_at is not None
    status = journal.catalog.fleet.statuses.get(node)
    answered_at = (status and status.silent_since) or journal.now
    may_run = answered_at >= workload.admitted_at and workload.run.pods.may_start
    lease_ends_at = answered_at + timedelta(seconds=workload.pod_lease_seconds if may_run else 0)
    return max(lease_ends_at, journal.now) + timedelta(seconds=_MARGIN_SECONDS)


def note_heard(journal: Journal, workload: Workload) -> bool:
    """Starts the grace period when the runner first hears of its eviction. Returns whether this is the first time."""
    eviction = workload.run.eviction
    if eviction is None or eviction.unheard_until is None:
        return False
    # A window's cutoff may have passed unheard, and the runner needs a moment to end its work.
    soonest = min(journal.after(_MARGIN_SECONDS), eviction.unheard_until)
    ends_at, cutoff = journal.after(eviction.grace_seconds), eviction.cutoff
    if cutoff and cutoff <= journal.now:
        cutoff = max(cutoff, soonest)
    journal.touch(workload)
    workload.run.eviction = replace(eviction, grace_ends_at=min(ends_at, cutoff or ends_at), unheard_until=None)
    return True


def stop_by(journal: Journal, workload: Workload, deadline: datetime) -> None:
    """Ends the grace period of an Evicting workload by then. A runner that has not heard still keeps the quota."""
    eviction = workload.run.eviction
    assert eviction is not None and eviction.grace_ends_at is not None
    seconds = int((deadline - journal.now).total_seconds())
    if eviction.cutoff and eviction.cutoff <= deadline:
        return
    if eviction.unheard_until is None and eviction.grace_ends_at <= deadline:
        return
    # A runner that has heard goes by the old period until it hears of the shorter one.
    unheard_until = eviction.unheard_until or (eviction.grace_ends_at if workload.run.claimed else None)
    journal.touch(workload)
    journal.tell_agents(workload)
    workload.run.eviction = replace(
        eviction,
        grace_seconds=min(eviction.grace_seconds, seconds),
        grace_ends_at=min(eviction.grace_ends_at, deadline),
        unheard_until=unheard_until,
        cutoff=deadline,
    )


def could_outlast(journal: Journal, eviction: Eviction, grace_seconds: int, wait_seconds: int) -> bool:
    """Whether the eviction could exceed these limits, so that `shorten` would change it."""
    latest = eviction.quota_held_until
    assert latest is not None
    if eviction.unheard_until is not None:
        # The runner may hear at the last moment, and only then start its grace period.
        latest += timedelta(seconds=eviction.grace_seconds)
    latest = min(latest, eviction.cutoff or latest)
    return eviction.grace_seconds > grace_seconds or latest > journal.after(wait_seconds)


def shorten(journal: Journal, workload: Workload, grace_seconds: int, wait_seconds: int) -> None:
    """Limits the grace period of an Evicting workload, and the time for which it keeps its quota from now on."""
    eviction = workload.run.eviction
    assert eviction is not None and eviction.grace_ends_at is not None and eviction.quota_held_until is not None
    seconds = min(eviction.grace_seconds, grace_seconds)
    cutoff = min(filter(None, (eviction.cutoff, journal.after(wait_seconds))))
    ends_at = min(eviction.grace_ends_at, journal.after(seconds), cutoff)
    # The runner goes by the old period until it hears of the shorter one.
    unheard_until = stopped_unheard_by(journal, workload, seconds)
    if unheard_until is not None:
        unheard_until = min(unheard_until, eviction.quota_held_until, cutoff)
        if eviction.unheard_until is None:
            cutoff = min(cutoff, eviction.grace_ends_at)
    journal.touch(workload)
    journal.tell_agents(workload)
    workload.run.eviction = replace(
        eviction, grace_seconds=seconds, grace_ends_at=ends_at, unheard_until=unheard_until, cutoff=cutoff
    )
