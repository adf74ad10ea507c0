"""Sums up the usage in a period of the ledger, for the SQL functions `usage_between` and `largest_charges`.

Attempts are kept apart by the day on which they began. So a report uses the sums of those that lie wholly inside its
own period, and reads only the others from the ledger.
"""

from queueing.store.reporting.race_sums import Period
from queueing.store.transaction import Transaction

LABEL_VALUES = 1000
"""A label with more values in a period is omitted from its sums, which would otherwise be as large as the ledger."""
_LARGEST_CHARGES = 50

_NOTE_OMITTED_LABELS = """
    UPDATE summed_periods SET omitted_labels = ARRAY(
        SELECT key FROM (
            SELECT DISTINCT labels FROM past_holdings WHERE ended_at >= :since AND ended_at < :until
        ) sets, jsonb_each_text(labels) GROUP BY key HAVING count(DISTINCT value) > :most
    ) WHERE until = :until RETURNING omitted_labels
"""
_ATTEMPTS = """
    (SELECT *, greatest(admitted_at, ended_at) AS held_until FROM past_holdings
     WHERE ended_at >= :since AND ended_at < :until AND admitted_at IS NOT NULL) attempts, parts_of(usage)
"""
_SUM = f"""
    INSERT INTO usage_sums
    SELECT :until, resource, first_day, last_day, namespace, owner, queue, cluster_queue, held_flavor,
           labels - CAST(:omitted AS text[]), sum(amount), sum(amount * first_hours), sum(amount * last_hours)
    FROM {_ATTEMPTS}, days_between(admitted_at, held_until) GROUP BY 2, 3, 4, 5, 6, 7, 8, 9, 10
"""
_KEEP_LARGEST = f"""
    INSERT INTO top_charges SELECT :until, resource, first_day, namespace, name, attempt, held_flavor, hours FROM (
        SELECT *, row_number() OVER (PARTITION BY first_day, namespace, resource ORDER BY hours DESC) AS place FROM (
            SELECT resource COLLATE "C", day_of(admitted_at) AS first_day, namespace, name, attempt, held_flavor,
                   amount * seconds_between(admitted_at, held_until) / 3600 AS hours
            FROM {_ATTEMPTS}
        ) charges
    ) ranked WHERE place <= {_LARGEST_CHARGES}
"""


def add(transaction: Transaction, period: Period) -> None:
    since, until = period
    omitted = transaction.value(_NOTE_OMITTED_LABELS, since=since, until=until, most=LABEL_VALUES)
    transaction.run(_SUM, since=since, until=until, omitted=omitted)
    transaction.run(_KEEP_LARGEST, since=since, until=until)
