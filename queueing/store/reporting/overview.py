"""Reads the web page's figures from the `dashboard` views. Where `queues` is None, it means every ClusterQueue."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from psycopg.errors import QueryCanceled

from queueing.model.errors import Unavailable
from queueing.store.transaction import Transaction

T = TypeVar("T")

TIMEOUT_SECONDS = 5
_OF_QUEUES = "(CAST(:queues AS text[]) IS NULL OR cluster_queue = ANY(CAST(:queues AS text[])))"
# This reads one sample per step, so the cost grows with the number of points and not with the length of the period.
_SAMPLED = """
    time = ANY(ARRAY(
        SELECT (SELECT max(time) FROM dashboard.queue_depth_history WHERE time >= tick AND time < tick + :step)
        FROM generate_series(CAST(:start AS timestamptz), :now, :step) tick
    ))
"""


class Quota(NamedTuple):
    owner: str
    flavor: str
    resource: str
    total: float
    """A queue's nominal quota, or a cohort's effective total."""
    used: float
    reserved: float
    borrowed: float
    borrowing_limit: float | None
    lending_limit: float | None


class Depth(NamedTuple):
    cluster_queue: str
    namespace: str
    queue: str
    pending: int
    reserved: int
    admitted: int
    evicting: int
    inactive: int
    oldest_pending_seconds: float | None


class PastUse(NamedTuple):
    namespace: str
    queue: str
    weight: float
    average: dict[str, float]
    weighted_usage: float | None
    """None at weight 0."""


class Window(NamedTuple):
    queues: list[str] | None
    start: datetime
    now: datetime
    step: timedelta


class DepthPoint(NamedTuple):
    time: datetime
    pending: int
    reserved: int
    admitted: int
    evicting: int


class UsagePoint(NamedTuple):
    flavor: str
    resource: str
    time: datetime
    nominal: float
    used: float


class WaitPoint(NamedTuple):
    time: datetime | None
    """The start of the step. None for the whole window."""
    workloads: int
    p50_seconds: float | None
    p95_seconds: float | None


@contextmanager
def reporting(transaction: Transaction) -> Iterator[None]:
    """Allows scans, with a short time-out, because an old snapshot keeps vacuum from cleaning the busiest tables."""
    transaction.allow_scans()
    transaction.run("SELECT set_config('statement_timeout', :limit, true)", limit=f"{TIMEOUT_SECONDS}s")
    try:
        yield
    except QueryCanceled:
        raise Unavailable(
            f"The figures took more than {TIMEOUT_SECONDS} s to read; try again, or ask for a shorter period"
        ) from None


def queue_quotas(transaction: Transaction, queues: list[str] | None) -> list[Quota]:
    statement = f"""
        SELECT cluster_queue, flavor, resource, nominal, used, reserved, borrowed, borrowing_limit, lending_limit
        FROM dashboard.quota_usage WHERE {_OF_QUEUES} ORDER BY flavor, resource
    """
    return _read(transaction, Quota, statement, queues=queues)


def cohort_quotas(transaction: Transaction) -> list[Quota]:
    statement = """
        SELECT cohort, flavor, resource, effective_total, used, reserved, borrowed, borrowing_limit, lending_limit
        FROM dashboard.cohort_usage ORDER BY flavor, resource
    """
    return _read(transaction, Quota, statement)


def depths(transaction: Transaction, queues: list[str] | None) -> list[Depth]:
    statement = f"""
        SELECT {", ".join(Depth._fields)} FROM dashboard.queue_depth WHERE {_OF_QUEUES} ORDER BY namespace, queue
    """
    return _read(transaction, Depth, statement, queues=queues)


def past_uses(transaction: Transaction, queue: str) -> list[PastUse]:
    statement = """
        SELECT namespace, queue, weight, average, nullif(weighted_usage, 'Infinity')
        FROM dashboard.local_queue_usage WHERE cluster_queue = :queue
    """
    return _read(transaction, PastUse, statement, queue=queue)


def depth_history(transaction: Transaction, window: Window) -> list[DepthPoint]:
    statement = f"""
        SELECT time, sum(pending), sum(reserved), sum(admitted), sum(evicting) FROM dashboard.queue_depth_history
        WHERE {_SAMPLED} AND {_OF_QUEUES} GROUP BY time ORDER BY time
    """
    return _read(transaction, DepthPoint, statement, **window._asdict())


def usage_history(transaction: Transaction, window: Window) -> list[UsagePoint]:
    statement = f"""
        SELECT flavor, resource, time, sum(nominal), sum(used) FROM dashboard.utilisation
        WHERE {_SAMPLED} AND {_OF_QUEUES} GROUP BY flavor, resource, time ORDER BY flavor, resource, time
    """
    return _read(transaction, UsagePoint, statement, **window._asdict())


def wait_history(transaction: Transaction, window: Window) -> list[WaitPoint]:
    """Returns the waits of the whole window first, and then those of each step that had a first admission."""
    # The condition on `ended` changes no result, but that is the column with an index.
    statement = f"""
        SELECT tick, count(*), percentile_cont(0.5) WITHIN GROUP (ORDER BY wait_seconds),
               percentile_cont(0.95) WITHIN GROUP (ORDER BY wait_seconds)
        FROM (
            SELECT date_bin(:step, time, 'epoch') AS tick, wait_seconds FROM dashboard.admissions
            WHERE attempt = 1 AND time BETWEEN :start AND :now AND (ended IS NULL OR ended >= :start) AND {_OF_QUEUES}
        ) waits GROUP BY ROLLUP (tick) ORDER BY tick NULLS FIRST
    """
    return _read(transaction, WaitPoint, statement, **window._asdict())


def _read(transaction: Transaction, make: Callable[..., T], statement: str, /, **parameters: Any) -> list[T]:
    return [make(*row) for row in transaction.rows(statement, **parameters)]
