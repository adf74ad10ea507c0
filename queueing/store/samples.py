"""Samples of every queue's depth and usage, for charts over time."""

from queueing.store.database import Transaction

EVERY, THINNED_EVERY = "15 seconds", "5 minutes"
THIN_AFTER, DROP_AFTER = "6 hours", "90 days"


def take(transaction: Transaction) -> bool:
    """Unless another worker has taken this interval's. True when this one did."""
    time = transaction.value(
        f"""
        UPDATE sampling SET sampled_at = date_bin('{EVERY}', :now, 'epoch')
        WHERE ctid = (SELECT ctid FROM sampling WHERE sampled_at < date_bin('{EVERY}', :now, 'epoch')
                      FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING sampled_at
        """,
        now=transaction.now,
    )
    if time is None:
        return False
    transaction.allow_scans()
    transaction.run(
        """
        INSERT INTO samples
        SELECT :time, q.name, depth.*, coalesce(pairs, '{}'), coalesce(nominal, '{}'), coalesce(used, '{}')
        FROM cluster_queues q LEFT JOIN (
            SELECT cluster_queue, array_agg(flavor || '/' || resource) AS pairs, array_agg(nominal) AS nominal,
                   array_agg(used) AS used
            FROM dashboard.quota_usage GROUP BY cluster_queue
        ) quota ON quota.cluster_queue = q.name, LATERAL (
            SELECT count(*) FILTER (WHERE state = 'Pending'), count(*) FILTER (WHERE state = 'QuotaReserved'),
                   count(*) FILTER (WHERE state IN ('Admitted', 'Evicting'))
            FROM workloads
            WHERE cluster_queue = q.name AND state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting')
        ) depth
        ON CONFLICT DO NOTHING
        """,
        time=time,
    )
    transaction.run(
        f"""
        WITH thinned AS (
            DELETE FROM samples WHERE time >= (SELECT thinned_until FROM sampling)
            AND time < :time - interval '{THIN_AFTER}' AND time <> date_bin('{THINNED_EVERY}', time, 'epoch')
        ), dropped AS (DELETE FROM samples WHERE time < :time - interval '{DROP_AFTER}')
        UPDATE sampling SET thinned_until = :time - interval '{THIN_AFTER}'
        """,
        time=time,
    )
    return True
