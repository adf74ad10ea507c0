"""Takes regular samples of queues' depth and of queues' and cohorts' usage, for charts, and thins out old ones."""

from datetime import datetime

from sqlalchemy import Table

from queueing.store import tables
from queueing.store.transaction import Transaction

EVERY, THINNED_EVERY = "15 seconds", "5 minutes"
THIN_AFTER, DROP_AFTER = "6 hours", "90 days"

# Cohorts are added up from the queues' samples, so that the holders and the queues' quotas are read only once.
_SAMPLE = """
    WITH taken AS (
        INSERT INTO samples (time, cluster_queue, pending, reserved, admitted, evicting, pairs, nominal, used)
        SELECT :time, q.name, depth.*, coalesce(pairs, '{}'), coalesce(nominal, '{}'), coalesce(used, '{}')
        FROM cluster_queues q LEFT JOIN (
            SELECT cluster_queue, array_agg(flavor || '/' || resource) AS pairs, array_agg(nominal) AS nominal,
                   array_agg(used) AS used
            FROM dashboard.quota_usage GROUP BY cluster_queue
        ) quota ON quota.cluster_queue = q.name, LATERAL (
            SELECT count(*) FILTER (WHERE state = 'Pending'), count(*) FILTER (WHERE state = 'QuotaReserved'),
                   count(*) FILTER (WHERE state = 'Admitted'), count(*) FILTER (WHERE state = 'Evicting')
            FROM workloads
            WHERE cluster_queue = q.name AND state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting')
        ) depth
        ON CONFLICT DO NOTHING RETURNING cluster_queue, pairs, nominal, used
    ), totals AS (
        SELECT cohort, pair, sum(nominal) AS total, sum(used) AS used
        FROM cohort_members JOIN (
            SELECT kind, name, pair, nominal, 0 AS used FROM quotas WHERE kind = 'Cohort'
            UNION ALL SELECT 'ClusterQueue', cluster_queue, each.*
            FROM taken, unnest(pairs, nominal, used) AS each (pair, nominal, used)
        ) parts USING (kind, name) GROUP BY cohort, pair
    )
    INSERT INTO cohort_samples (time, cohort, pairs, effective_total, used)
    SELECT :time, cohort, array_agg(pair), array_agg(total), array_agg(used) FROM totals GROUP BY cohort
    ON CONFLICT DO NOTHING
"""
# An array is submitted without an event.
_BEGIN = f"""
    UPDATE sampling taken SET sampled_at = date_bin('{EVERY}', :now, 'epoch'), saw = (
        SELECT ARRAY[revision, head, (SELECT coalesce(sum(id), 0)::bigint FROM arrays)]
        FROM catalog, feed WHERE (SELECT min(id) FROM new_events) IS NULL
    )
    FROM (SELECT ctid, * FROM sampling WHERE sampled_at < date_bin('{EVERY}', :now, 'epoch')
          FOR NO KEY UPDATE SKIP LOCKED) last
    WHERE taken.ctid = last.ctid RETURNING taken.sampled_at, CASE WHEN taken.saw = last.saw THEN last.sampled_at END
"""


def take(transaction: Transaction) -> bool:
    """Takes this interval's sample, unless another worker has. Returns whether it did."""
    if not (begun := transaction.rows(_BEGIN, now=transaction.now)):
        return False
    time, same_as = begun[0]
    if same_as is None:
        transaction.allow_scans()
        transaction.run(_SAMPLE, time=time)
    for table in (tables.samples, tables.cohort_samples):
        if same_as is not None:
            _repeat(transaction, table, same_as, time)
        _thin(transaction, table, time)
    transaction.run(f"UPDATE sampling SET thinned_until = :time - interval '{THIN_AFTER}'", time=time)
    return True


def _repeat(transaction: Transaction, table: Table, same_as: datetime, time: datetime) -> None:
    """Copies the previous sample. Without a new event, array or revision, nothing has changed."""
    columns = ", ".join(each.name for each in table.c if each.name != "time")
    transaction.run(
        f"""
        INSERT INTO {table.name} (time, {columns}) SELECT :time, {columns} FROM {table.name} WHERE time = :same_as
        ON CONFLICT DO NOTHING
        """,
        time=time,
        same_as=same_as,
    )


def _thin(transaction: Transaction, table: Table, time: datetime) -> None:
    transaction.run(
        f"""
        WITH thinned AS (
            DELETE FROM {table.name} WHERE time >= (SELECT thinned_until FROM sampling)
            AND time < :time - interval '{THIN_AFTER}' AND time <> date_bin('{THINNED_EVERY}', time, 'epoch')
        ) DELETE FROM {table.name} WHERE time < :time - interval '{DROP_AFTER}'
        """,
        time=time,
    )
