"""Runs ANALYZE on tables that grow fast, so that Postgres does not keep plans that it made while they were small.

For a table that it takes to be nearly empty, Postgres picks any index and any order of joins, and a prepared statement
keeps that plan until the table is analyzed. Autovacuum may take a minute to do so, in which a table can gain 100,000
rows. ANALYZE makes every session plan anew, also behind a pooler.
"""

from typing import Any

import psycopg
from psycopg import sql

from queueing.store.tables import metadata

LEAST_BYTES, MOST_BYTES = 128 * 1024, 512 * 1024
"""A process checks the tables after sending this much: some 100 submissions while they grow, and otherwise 400."""
_LARGE_ROWS = 10_000
"""A plan that was made for this many rows also suits a larger table."""

# A table's size is exact at once. Its count of live rows comes late, and is slow to read in Postgres 14, but only that
# shows a table that has been filled again after it was emptied.
_OUTGROWN = f"""
    SELECT relname FROM unnest(%(tables)s::text[]) name JOIN pg_class ON oid = to_regclass(name)
    WHERE reltuples < {_LARGE_ROWS} AND pg_has_role(relowner, 'USAGE') AND (
        pg_relation_size(oid) / current_setting('block_size')::int > 2 * relpages + 8
        OR CASE WHEN %(counting)s THEN pg_stat_get_live_tuples(oid) > 2 * reltuples + 100 END
    )
"""


def analyze_outgrown(connection: psycopg.Connection[Any], *, counting: bool) -> bool:
    """Analyzes the tables that have doubled, in size or with `counting` also in rows. Returns whether any had."""
    if rows := connection.execute(_OUTGROWN, {"tables": list(metadata.tables), "counting": counting}).fetchall():
        names = sql.SQL(", ").join(sql.Identifier(row[0]) for row in rows)
        connection.execute(sql.SQL("ANALYZE (SKIP_LOCKED) {}").format(names), prepare=False)
    return bool(rows)
