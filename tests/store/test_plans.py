"""No statement keeps a plan that Postgres made while the tables were small."""

from collections import Counter
from contextlib import contextmanager

import psycopg
import pytest

from queueing.service.operations import upkeep
from queueing.store import tables
from tests.store import every_use
from tests.support.queues import whole_queue
from tests.support.waiting import wait_until

_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)), sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')
"""
# A pod with anti-affinity needs its namespace's pods, and a change of a node the holders of the queues that place.
_READ_THE_HOLDERS = ("FROM placements WHERE namespace = $1)", "state = 'QuotaReserved' AND cluster_queue = ANY")


@contextmanager
def reading(counter=_READ):
    """Prepares every statement at once. Gives the most rows and pages that one run of each has read."""
    most, execute = Counter(), psycopg.Cursor.execute

    def read(connection):
        return sum(execute(connection.cursor(), counter, prepare=True).fetchone())

    def counting(cursor, statement, *arguments, **options):
        connection = cursor.connection
        connection.prepare_threshold, connection.prepared_max = 0, 1000
        is_outside = connection.info.transaction_status.name == "IDLE" or "COMMIT;" in str(statement)
        if is_outside or "ANALYZE" in str(statement):
            return execute(cursor, statement, *arguments, **options)
        before = read(connection)
        execute(cursor, statement, *arguments, **options)
        text = " ".join((statement.decode() if isinstance(statement, bytes) else statement).split())
        most[text] = max(most[text], read(connection) - before)
        return cursor

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(psycopg.Cursor, "execute", counting)
        yield most


def turn_autovacuum_off(service):
    service.sql("; ".join(f"ALTER TABLE {name} SET (autovacuum_enabled = off)" for name in tables.metadata.tables))


@pytest.mark.parametrize("was_analyzed", [False, True], ids=["new", "analyzed while empty"])
def test_a_backlog_that_came_after_the_plans_is_not_read(service, was_analyzed):
    turn_autovacuum_off(service)
    every_use.configure(service)
    if was_analyzed:
        every_use.work(service, day=0)
        service.sql("VACUUM (ANALYZE, TRUNCATE false)")
    with reading():
        every_use.work(service, day=1)
        every_use.report(service)

    every_use.add_backlog(service)
    every_use.work(service, day=2)  # The first scan of an index also reads its dead entries.
    with reading() as at_work:
        every_use.work(service, day=3)
    with reading() as reports:
        every_use.report(service)

    assert len(at_work) > 100
    costly = {text: read for text, read in at_work.items() if read > every_use.BACKLOG / 2}
    assert {text: read for text, read in costly.items() if not any(each in text for each in _READ_THE_HOLDERS)} == {}
    assert {text: read for text, read in (at_work | reports).items() if read > 50 * every_use.BACKLOG} == {}


def test_a_worker_notices_a_table_that_was_filled_again_without_growing(service):
    def estimate():
        return service.sql("SELECT reltuples FROM pg_class WHERE relname = 'vacancies'")[0][0]

    turn_autovacuum_off(service)
    fill = "INSERT INTO vacancies (node, load) SELECT 'a', '{}' FROM generate_series(1, 1000)"
    for statement in (fill, "DELETE FROM vacancies", "VACUUM (ANALYZE, TRUNCATE false) vacancies", fill):
        service.sql(statement)
    assert estimate() == 0

    wait_until(lambda: upkeep.refresh_statistics(service) or estimate() == 1000)


@pytest.mark.parametrize(
    "submit",
    [
        lambda service: service.submit("sweep", array={"indexes": "1-1500"}),
        lambda service: service.submit(*(f"w-{index}" for index in range(1500))),
    ],
    ids=["an array", "as in an apply"],
)
def test_the_foreign_keys_of_a_large_first_submission_are_checked_by_the_primary_key(service, submit):
    turn_autovacuum_off(service)
    service.apply(whole_queue("team", {"a": 1}))
    service.submit("first")
    service.sql("VACUUM ANALYZE")
    service.submit("second")

    with reading("SELECT pg_stat_get_xact_numscans('workloads_pkey'::regclass)") as lookups:
        submit(service)

    assert max(lookups.values()) >= 2 * 1500  # One for each variant, and one for each submission.
