"""Sums up the races in the usage ledger, period by period, so that the view `races` need not read all of it.

A period is summed hours after its end, when no ordinary transaction can add to it. A late result can, and so leaves a
row in `late_holdings`. Readers then ignore the periods from there on, until a worker has summed them again.
`usage_sums` has the same periods.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from queueing.model.lifecycle.journal import Journal
from queueing.store.transaction import Transaction

HOLDINGS_AT_ONCE = 50_000
_LATE, _SETTLED = timedelta(hours=1), timedelta(hours=2)
NOTE_LATE = "INSERT INTO late_holdings VALUES ((CAST(:late AS json) #>> '{}')::timestamptz)"

# A period ends with its day, or sooner if it would be too large.
_NEXT_PERIOD = """
    SELECT since, least(
        date_bin('24 hours', first, 'epoch') + interval '24 hours',
        (SELECT ended_at FROM past_holdings WHERE ended_at > first ORDER BY 1 OFFSET :most LIMIT 1)
    ) FROM (SELECT coalesce((SELECT until FROM summed_periods ORDER BY 1 DESC LIMIT 1), 'epoch')) AS last (since),
           LATERAL (SELECT ended_at FROM past_holdings WHERE ended_at >= since ORDER BY 1 LIMIT 1) AS oldest (first)
    WHERE first < :settled
"""
_SUM = """
    INSERT INTO race_sums SELECT :until, entries.*, quota_seconds FROM (
        SELECT cluster_queue, flavor, count(*), count(to_ready), count(*) FILTER (WHERE has_lost),
               count(*) FILTER (WHERE has_migrated), array_agg(to_ready) FILTER (WHERE to_ready IS NOT NULL)
        FROM race_results WHERE ended_at >= :since AND ended_at < :until GROUP BY 1, 2
    ) entries LEFT JOIN (
        SELECT cluster_queue, flavor, jsonb_object_agg(resource, total) AS quota_seconds FROM (
            SELECT cluster_queue, flavor, resource, sum(quota_seconds) AS total FROM dashboard.race_losses
            WHERE time >= :since AND time < :until GROUP BY 1, 2, 3
        ) sums GROUP BY 1, 2
    ) losses USING (cluster_queue, flavor)
"""


class Period(NamedTuple):
    since: datetime
    until: datetime


def late_end(journal: Journal) -> datetime | None:
    """Returns the earliest time at which the journal changes the ledger, if that may have been summed already."""
    ends = [each.ended_at for each in journal.past_holdings] + [each.ended_at for each in journal.corrections]
    return min(ends) if ends and min(ends) < journal.now - _LATE else None


def drop_outdated(transaction: Transaction) -> None:
    transaction.run(
        """
        WITH late AS (DELETE FROM late_holdings RETURNING ended_at)
        DELETE FROM summed_periods WHERE until > (SELECT min(ended_at) FROM late)
        """
    )


def begin_next_period(transaction: Transaction) -> Period | None:
    """Records the period as summed, which the caller must then make true. Returns None if none is old enough."""
    settled = transaction.now - _SETTLED
    found = transaction.rows(_NEXT_PERIOD, most=HOLDINGS_AT_ONCE, settled=settled)
    if not found or (period := Period(*found[0])).until > settled:
        return None
    transaction.run("INSERT INTO summed_periods VALUES (:until)", until=period.until)
    return period


def add(transaction: Transaction, period: Period) -> None:
    transaction.run(_SUM, since=period.since, until=period.until)
