"""What a ClusterQueue lets submitters ask for. Admins are exempt."""

from queueing.model.access import Caller
from queueing.model.catalog import Catalog
from queueing.model.errors import Forbidden
from queueing.model.rules import ClusterQueue

_FLAGS = {"gracePeriodSeconds": " (with `queueing run`, by --grace-period)"}
"""For what a command asks for unbidden."""


def check_priority(caller: Caller, queue: ClusterQueue, subject: str, priority: int, field: str = "priority") -> None:
    _check(caller, queue, subject, field, "a priority", priority, queue.max_submitter_priority)


def check_served(caller: Caller, catalog: Catalog, queue: ClusterQueue, subject: str, namespace: str) -> None:
    """Such work could never start, and would take up the queue's room for pending workloads."""
    if not caller.is_admin and not catalog.serves(queue, namespace):
        raise Forbidden(
            f"{subject}: queue: ClusterQueue {queue.name} does not serve namespace {namespace}; use another queue, or "
            "ask an admin",
            field="queue",
        )


def check_grace_period(caller: Caller, queue: ClusterQueue, subject: str, seconds: int) -> None:
    """A victim keeps its quota for that long, so without a ceiling it can keep what it borrowed from the owner."""
    most = queue.max_submitter_grace_period_seconds
    _check(caller, queue, subject, "gracePeriodSeconds", "a grace period", seconds, most)


def _check(
    caller: Caller, queue: ClusterQueue, subject: str, field: str, what: str, asked: int, most: int | None
) -> None:
    if most is not None and asked > most and not caller.is_admin:
        raise Forbidden(
            f"{subject}: {field}: ClusterQueue {queue.name} allows submitters {what} of at most {most}, not {asked}; "
            f"ask for less{_FLAGS.get(field, '')}, or ask an admin",
            field=field,
        )
