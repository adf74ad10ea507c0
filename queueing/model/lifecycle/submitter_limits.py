"""Enforces a ClusterQueue's limits on submitters: priority, grace period and namespace. Admins are exempt."""

from collections.abc import Iterator

from queueing.model.access import Caller
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import RECLAIM_SECONDS, ClusterQueue
from queueing.model.errors import Forbidden
from queueing.model.workload import Workload


def check_priority(caller: Caller, queue: ClusterQueue, subject: str, priority: int, field: str = "priority") -> None:
    most, remedy = queue.max_submitter_priority, "ask for less, or ask an admin"
    if most is None:
        most = queue.default_submitter_priority
        remedy += " for a higher WorkloadPriorityClass or a maxSubmitterPriority, since other teams share this quota"
    if most is None or priority <= most or caller.is_admin:
        return
    raise Forbidden(
        f"{subject}: {field}: ClusterQueue {queue.name} allows submitters a priority of at most {most}, not "
        f"{priority}; {remedy}",
        field=field,
    )


def check_served(caller: Caller, catalog: Catalog, queue: ClusterQueue, subject: str, namespace: str) -> None:
    """Refuses a namespace that the queue does not select. Its work could never start, but would fill the queue."""
    if not caller.is_admin and not catalog.serves(queue, namespace):
        raise Forbidden(
            f"{subject}: queue: ClusterQueue {queue.name} does not serve namespace {namespace}; use another queue, or "
            "ask an admin",
            field="queue",
        )


def check_grace_period(caller: Caller, queue: ClusterQueue, subject: str, seconds: int) -> None:
    most = queue.max_submitter_grace_period_seconds
    if most is not None and seconds > most and not caller.is_admin:
        raise Forbidden(
            f"{subject}: gracePeriodSeconds: ClusterQueue {queue.name} allows submitters a grace period of at most "
            f"{most}, not {seconds}; ask for less (by --grace-period, or a pod's terminationGracePeriodSeconds), "
            "or ask an admin",
            field="gracePeriodSeconds",
        )


def reclaim_warnings(catalog: Catalog, workload: Workload) -> Iterator[str]:
    """Warns of a grace period or lease that another team's preemption would cut short."""
    if not catalog.queue(workload.cluster_queue).is_shared:
        return
    terms = {"gracePeriodSeconds": workload.terms.grace_period_seconds, "leaseSeconds": workload.terms.lease_seconds}
    for field, seconds in terms.items():
        if seconds and seconds > RECLAIM_SECONDS:
            yield (
                f"{workload}: {field} is {seconds}, but another team that preempts it waits at most {RECLAIM_SECONDS} "
                "s for the quota, unless that team's ClusterQueue allows longer grace periods"
            )
