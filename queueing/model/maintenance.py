"""The times that maintenance windows set for a workload: from when it may not start, and when it must be evicted.

An attempt lasts for the rest of its time limit plus the grace period that it names. The default grace period does not
count, as for budgets, and is cut short at the window's start instead.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta

from queueing.model.config.catalog import Catalog
from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.states import State
from queueing.model.workload import DEFAULT_GRACE_SECONDS, Variant, Workload

MARGIN_SECONDS = 2
"""An eviction comes this much before its grace period must begin, for a timer to fire and a runner to hear of it."""

_ALWAYS, _AFTER_EVERY_WINDOW = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def latest_notice(window: MaintenanceWindow, grace_seconds: int | None) -> datetime:
    """Returns when work with that grace period must be told to stop."""
    seconds = DEFAULT_GRACE_SECONDS if grace_seconds is None else grace_seconds
    return window.start - timedelta(seconds=seconds + MARGIN_SECONDS)


def closes_at(window: MaintenanceWindow, workload: Workload) -> datetime:
    """Returns the first moment at which the workload may not start there. That lasts until the window's end."""
    if seconds := workload.hold_seconds:
        return window.start - timedelta(seconds=seconds) + timedelta.resolution
    latest = latest_notice(window, workload.terms.grace_period_seconds)
    if workload.terms.system_workload:  # It serves the node, and the short work there may need it.
        return latest
    return (
        _ALWAYS if window.lead_seconds is None else min(latest, window.start - timedelta(seconds=window.lead_seconds))
    )


def timing_of(workload: Workload) -> object:
    """Returns all that `closes_at` reads of a workload, which the workloads of a shape must agree in."""
    return workload.hold_seconds or (workload.terms.grace_period_seconds, bool(workload.terms.system_workload))


def _windows_ahead(catalog: Catalog, workload: Workload, now: datetime) -> list[MaintenanceWindow]:
    """Returns the windows of the workload's queue that have not ended, earliest first."""
    return [each for each in catalog.queue(workload.cluster_queue).windows if now < each.end]


def windows_over(catalog: Catalog, workload: Workload, holder: Variant, now: datetime) -> Iterator[MaintenanceWindow]:
    """Yields, earliest first, the windows that have not ended and close a flavor or node that the holder needs."""
    machines, held = catalog.fleet.machines, [each for each in holder.assignment.values() if each.count or each.nodes]
    for window in (each for each in catalog.windows.values() if now < each.end):
        if any(not window.flavors.isdisjoint(each.flavors.values()) for each in held) or any(
            node in machines and window.selects(machines[node].labels) and not workload.has_ended_on(node, holder)
            for each in held
            for node in each.nodes
        ):
            yield window


def runs_into(window: MaintenanceWindow, workload: Workload) -> bool:
    """Whether the admitted attempt could still be running at the window's start."""
    limit, grace = workload.run.must_end_by, workload.terms.grace_period_seconds or 0
    return limit is None or limit + timedelta(seconds=grace) > window.start


def next_eviction(
    catalog: Catalog, workload: Workload, holder: Variant, now: datetime
) -> tuple[datetime, MaintenanceWindow] | None:
    """Returns when a window evicts the holder, and which. A reservation goes once it is too late for it to start."""
    windows = windows_over(catalog, workload, holder, now)
    if holder.state is State.QUOTA_RESERVED:
        return min(((closes_at(each, workload), each) for each in windows), key=lambda each: each[0], default=None)
    if holder.state is State.ADMITTED and (first := next((w for w in windows if runs_into(w, workload)), None)):
        return latest_notice(first, workload.grace_seconds), first
    return None


class Calendar:
    """Tells a pass which windows keep a workload out. Workloads start now, except inside its contexts."""

    __slots__ = ("_catalog", "_earliest", "_latest")

    def __init__(self, catalog: Catalog, now: datetime) -> None:
        self._catalog = catalog
        self._earliest = self._latest = now

    def closed_to(self, workload: Workload) -> Sequence[MaintenanceWindow]:
        """Returns the windows on whose flavors and nodes its next attempt may not start."""
        if not self._catalog.windows:
            return ()
        ahead = _windows_ahead(self._catalog, workload, self._earliest)
        return [each for each in ahead if closes_at(each, workload) <= self._latest]

    def closed_to_running(self, workload: Workload) -> Sequence[MaintenanceWindow]:
        """Returns the windows to whose nodes the pods of its admitted attempt may not move."""
        if workload.run.must_end_by is None:
            return self.closed_to(workload)
        return [each for each in _windows_ahead(self._catalog, workload, self._earliest) if runs_into(each, workload)]

    def changes_for(self, workload: Workload) -> tuple[list[datetime], list[datetime]]:
        """Returns the moments to come at which windows close to the workload, and those at which they open again."""
        ahead = _windows_ahead(self._catalog, workload, self._earliest)
        closings = {at for each in ahead if (at := closes_at(each, workload)) > self._earliest}
        return sorted(closings), sorted({each.end for each in ahead})

    @contextmanager
    def starting(self, earliest: datetime | None = None, latest: datetime | None = None) -> Iterator[None]:
        """Takes workloads to start at any time between these. `latest` defaults to `earliest`, and that to now."""
        before = self._earliest, self._latest
        self._earliest = earliest or self._earliest
        self._latest = latest or self._earliest
        yield
        self._earliest, self._latest = before

    def ignored(self) -> AbstractContextManager[None]:
        return self.starting(_AFTER_EVERY_WINDOW)
