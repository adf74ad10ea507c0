"""Reads what work on agents asked for and really used. Where `namespaces` is None, it means all of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from queueing.manifests.usage_query import Window
from queueing.model.access import Namespaces
from queueing.store.agents.measurements import WORKLOAD_FROM_PODS, Pod
from queueing.store.reporting.overview import reporting
from queueing.store.tables import MEASURED_HOURS
from queueing.store.transaction import Transaction

_COLUMNS = {
    "namespace": "namespace",
    "owner": "owner",
    "queue": "queue",
    "clusterQueue": "cluster_queue",
    "name": "name",
    "uid": "uid::text",
    "askedMemoryBytes": "memory_asked",
    "peakMemoryBytes": "memory_peak",
}
"""By the field of the response. A workload has them all."""
_OF_A_WORKLOAD = ", ".join([*_COLUMNS.values(), *MEASURED_HOURS])
_IS_WANTED = """
    (CAST(:namespaces AS text[]) IS NULL OR namespace = ANY(CAST(:namespaces AS text[])))
    AND (CAST(:owner AS text) IS NULL OR owner = CAST(:owner AS text))
    AND (CAST(:queue AS text) IS NULL OR cluster_queue = CAST(:queue AS text))
"""
_IDLE = f"""
    SELECT namespace, workload, uid::text, owner, queue, cluster_queue, count(*), count(*) FILTER (WHERE is_idle),
           min(idle_seconds) FILTER (WHERE is_idle), array_agg(DISTINCT node) FILTER (WHERE is_idle),
           count(*) FILTER (WHERE idle_seconds IS NULL)
    FROM dashboard.measured_gpus, LATERAL (SELECT idle_seconds > 0 AND idle_seconds >= :seconds AS is_idle) verdict
    WHERE {_IS_WANTED} GROUP BY 1, 2, 3, 4, 5, 6 HAVING bool_or(is_idle IS NOT false)
    ORDER BY sum(idle_seconds) FILTER (WHERE is_idle) DESC, 1, 2
"""


class Filter(NamedTuple):
    namespaces: Namespaces = None
    owner: str | None = None
    cluster_queue: str | None = None


class Sums(NamedTuple):
    fields: dict[str, Any]
    """What says whose they are, by the field of the response."""
    hours: dict[str, float | None]
    """By their column."""


class HeldGpus(NamedTuple):
    namespace: str
    name: str
    uid: str
    owner: str
    queue: str
    cluster_queue: str
    held: int
    idle: int
    idle_seconds: float
    nodes: list[str]
    """These two are None if none is idle."""
    unknown: int


def by_group(transaction: Transaction, fields: Sequence[str], window: Window, filter: Filter, most: int) -> list[Sums]:
    """The window is of whole days."""
    columns = ", ".join(_COLUMNS[each] for each in fields)
    statement = f"""
        SELECT {columns}, {", ".join(f"sum({each})" for each in MEASURED_HOURS)} FROM dashboard.measured_usage
        WHERE day >= :since AND day < :until AND {_IS_WANTED} GROUP BY {columns} ORDER BY {columns} LIMIT :most
    """
    rows = _report(transaction, statement, filter, since=window.since.date(), until=window.until.date(), most=most)
    return [_sums(fields, row) for row in rows]


def by_workload(transaction: Transaction, resource: str, window: Window, filter: Filter, most: int) -> list[Sums]:
    """Returns those that ran in the window, and left most of that resource unused. Ties go by the other resources."""
    resources = sorted(("gpu", "cpu", "memory"), key=lambda each: each != resource)
    order = ", ".join(f"{each}_asked_hours - {each}_used_hours DESC NULLS LAST" for each in resources)
    statement = f"""
        SELECT {_OF_A_WORKLOAD} FROM (
            SELECT * FROM dashboard.measured_workloads
            WHERE measured_at >= :since AND started_at < :until AND {_IS_WANTED} ORDER BY {order}, uid LIMIT :most
        ) first ORDER BY {order}, first.uid
    """
    rows = _report(transaction, statement, filter, since=window.since, until=window.until, most=most)
    return [_sums(list(_COLUMNS), row) for row in rows]


def idle_or_unknown_gpus(transaction: Transaction, seconds: float, filter: Filter) -> list[HeldGpus]:
    return [HeldGpus(*row) for row in _report(transaction, _IDLE, filter, seconds=seconds)]


def of_workload(transaction: Transaction, id: int) -> Sums | None:
    """It sums the pods itself, so that it is as new as they are."""
    rows = transaction.rows(
        f"SELECT {_OF_A_WORKLOAD} FROM (SELECT CAST(:id AS bigint) AS id) wanted, LATERAL ({WORKLOAD_FROM_PODS}) sums",
        id=id,
    )
    return _sums(list(_COLUMNS), rows[0]) if rows else None


def pods_of(transaction: Transaction, id: int, attempt: int) -> list[Pod]:
    rows = transaction.rows(
        "SELECT to_json(m)::text FROM pod_measurements m WHERE (workload_id, attempt) = (:id, :attempt) ORDER BY rank",
        id=id,
        attempt=attempt,
    )
    return [msgspec.json.decode(row[0], type=Pod) for row in rows]


def _report(transaction: Transaction, statement: str, filter: Filter, **parameters: object) -> Sequence[Sequence[Any]]:
    namespaces = None if filter.namespaces is None else sorted(filter.namespaces)
    with reporting(transaction):
        return transaction.rows(
            statement, namespaces=namespaces, owner=filter.owner, queue=filter.cluster_queue, **parameters
        )


def _sums(fields: Sequence[str], row: Sequence[Any]) -> Sums:
    return Sums(dict(zip(fields, row, strict=False)), dict(zip(MEASURED_HOURS, row[len(fields) :], strict=True)))
