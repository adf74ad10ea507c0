"""Stores what agents measure of their pods, and adds that up by workload and by day.

A pod's row holds its totals so far, so a report that is repeated or late changes nothing. A report writes only the rows
of its own pods, and notes their workloads. A worker then sums each of those anew, and adds the difference to the day.
"""

from collections.abc import Sequence
from datetime import date, datetime

from msgspec import Struct

from queueing.store import tables
from queueing.store.transaction import Transaction, Writes

_TOTALS = (
    *("has_ended", "measured_at", "seconds", "cpu_seconds", "memory_seconds", "memory_byte_seconds", "memory_peak"),
    *("gpu_seconds", "gpu_busy_seconds", "gpus"),
)
# An agent's two kinds of report may arrive together, so both take the rows in the same order.
_SAVE = f"""
    INSERT INTO pod_measurements AS m
    SELECT * FROM json_populate_recordset(NULL::pod_measurements, CAST(:measured AS json)) ORDER BY 1, 2, 3
    ON CONFLICT (workload_id, attempt, rank) DO UPDATE SET {", ".join(f"{each} = excluded.{each}" for each in _TOTALS)}
    WHERE NOT m.has_ended AND (excluded.seconds, excluded.has_ended) > (m.seconds, false)
    RETURNING workload_id"""
_NOTE = """
    INSERT INTO measurement_changes (workload_ids)
    SELECT array_agg(workload_id) FROM write_measured HAVING count(*) > 0"""
WORKLOAD_FROM_PODS = """
    SELECT workload_id, uid, namespace, name, owner, queue, cluster_queue, sums.* FROM (
        SELECT * FROM pod_measurements WHERE workload_id = wanted.id ORDER BY attempt DESC, rank DESC LIMIT 1
    ) latest, (
        SELECT min(measured_at - seconds * interval '1 second') AS started_at, max(measured_at) AS measured_at,
               max(memory_asked) AS memory_asked, max(memory_peak) AS memory_peak,
               sum(cpu_asked * seconds) / 3600 AS cpu_asked_hours, sum(cpu_seconds) / 3600 AS cpu_used_hours,
               sum(memory_asked * memory_seconds) FILTER (WHERE memory_seconds > 0) / 3600 AS memory_asked_hours,
               sum(memory_byte_seconds) FILTER (WHERE memory_seconds > 0) / 3600 AS memory_used_hours,
               sum(gpu_seconds) FILTER (WHERE gpu_seconds > 0) / 3600 AS gpu_asked_hours,
               sum(gpu_busy_seconds) FILTER (WHERE gpu_seconds > 0) / 3600 AS gpu_used_hours,
               sum(greatest(gpus_asked * seconds - gpu_seconds, 0)) FILTER (WHERE gpus_asked > 0) / 3600
                   AS gpu_unknown_hours
        FROM pod_measurements WHERE workload_id = wanted.id
    ) sums
"""
"""The row of `workload_measurements` that the pods of `wanted.id` add up to, if there are any."""
_SUM = f"""
    WITH taken AS (
        DELETE FROM measurement_changes
        WHERE id = ANY(ARRAY(SELECT id FROM measurement_changes ORDER BY id LIMIT :limit)) RETURNING workload_ids
    ), new AS (
        SELECT summed.*
        FROM (SELECT DISTINCT unnest(workload_ids) AS id FROM taken) wanted, LATERAL ({WORKLOAD_FROM_PODS}) summed
    ), days AS (
        INSERT INTO daily_measurements AS d
        SELECT new.measured_at::date, new.namespace, new.owner, new.queue, new.cluster_queue,
               {", ".join(f"sum(new.{each} - coalesce(old.{each}, 0))" for each in tables.MEASURED_HOURS)}
        FROM new LEFT JOIN LATERAL (
            SELECT * FROM workload_measurements WHERE workload_id = new.workload_id OFFSET 0
        ) old ON true GROUP BY 1, 2, 3, 4, 5
        ON CONFLICT (day, namespace, owner, queue, cluster_queue) DO UPDATE
        SET {", ".join(f"{c} = coalesce(d.{c} + excluded.{c}, d.{c}, excluded.{c})" for c in tables.MEASURED_HOURS)}
    ), workloads AS (
        INSERT INTO workload_measurements SELECT * FROM new ON CONFLICT (workload_id) DO UPDATE
        SET {", ".join(f"{each.name} = excluded.{each.name}" for each in tables.workload_measurements.c)}
    )
    SELECT count(*) FROM taken
"""
# A pod that has been reported since the last sum stays, and is then summed as all of its workload.
_DELETE = """
    WITH old AS (
        DELETE FROM workload_measurements WHERE workload_id = ANY(ARRAY(
            SELECT workload_id FROM workload_measurements WHERE measured_at < :moment ORDER BY measured_at LIMIT :limit
        )) RETURNING workload_id
    ), pods AS (
        DELETE FROM pod_measurements WHERE workload_id = ANY(ARRAY(SELECT * FROM old)) AND measured_at < :moment
    ), days AS (DELETE FROM daily_measurements WHERE day < :day)
    SELECT count(*) FROM old
"""


class Gpu(Struct):
    index: int
    utilisation: float | None
    memory_peak: int | None
    idle_seconds: float | None


class Pod(Struct, kw_only=True):
    """A row of `pod_measurements`."""

    workload_id: int
    attempt: int
    rank: int
    uid: str
    namespace: str
    name: str
    owner: str
    queue: str
    cluster_queue: str
    node: str
    has_ended: bool
    measured_at: datetime
    seconds: float
    cpu_asked: float
    cpu_seconds: float
    memory_asked: int
    memory_seconds: float
    memory_byte_seconds: float
    memory_peak: int | None
    gpus_asked: int
    gpu_seconds: float
    gpu_busy_seconds: float
    gpus: list[Gpu] | None


def writes(pods: Sequence[Pod]) -> Writes:
    """Of several for one pod, the last counts."""
    distinct = list({(each.workload_id, each.attempt, each.rank): each for each in pods}.values())
    return {"measured": (_SAVE, distinct), "measurement_changes": (_NOTE, bool(distinct))}


def has_changes(transaction: Transaction) -> bool:
    return transaction.value("SELECT id FROM measurement_changes ORDER BY id LIMIT 1") is not None


def sum_changes(transaction: Transaction, limit: int) -> int:
    """Returns how many reports it has dealt with. The caller holds the lock on the sums."""
    return int(transaction.value(_SUM, limit=limit))


def delete_before(transaction: Transaction, moment: datetime, day: date, limit: int) -> int:
    """Returns the number of workloads. The caller holds the lock on the sums."""
    return int(transaction.value(_DELETE, moment=moment, day=day, limit=limit))
