"""Clears the flavors and nodes of maintenance windows in time. Each holder has a timer of its own for that."""

from datetime import datetime

from queueing.model.lifecycle.grace import stop_by
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import evict
from queueing.model.maintenance import next_eviction, windows_over
from queueing.model.states import Reason, State
from queueing.model.workload import DEFAULT_GRACE_SECONDS, Eviction, Workload


def leave_windows(journal: Journal, workload: Workload) -> None:
    """Evicts the holders whose time has come, and ends any grace period at the start of the window."""
    catalog, now = journal.catalog, journal.now
    for holder in [each for each in workload.variants if each.holds_quota]:
        if (due := next_eviction(catalog, workload, holder, now)) and due[0] <= now:
            window = due[1]
            when = f"{'begins' if now < window.start else 'began'} at {window.start:%Y-%m-%dT%H:%M:%SZ}"
            evict(journal, workload, holder, Eviction(Reason.MAINTENANCE, f"MaintenanceWindow {window.name} {when}"))
        if holder.state is State.EVICTING and (first := next(windows_over(catalog, workload, holder, now), None)):
            # It is too late for a window that has begun, so the work may as well have a moment to save itself.
            stop_by(journal, workload, first.start if now < first.start else journal.after(DEFAULT_GRACE_SECONDS))


def eviction_times(journal: Journal, workload: Workload) -> tuple[datetime | None, datetime | None]:
    """Returns when a window next evicts one of its holders, and the start of one that ends its admitted attempt."""
    due_at = gone_by = None
    for holder in workload.variants:
        if holder.holds_quota and (due := next_eviction(journal.catalog, workload, holder, journal.now)):
            due_at = min(due[0], due_at or due[0])
            gone_by = due[1].start if holder.state is State.ADMITTED else gone_by
    return due_at, gone_by
