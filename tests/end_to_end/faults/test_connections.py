"""Connections that die, and statements that Postgres refuses."""

from contextlib import ExitStack

import psycopg
import pytest

from queueing.model.errors import Unavailable
from queueing.service.operations import upkeep
from queueing.store.operations import statistics
from tests.support.queues import whole_queue
from tests.support.waiting import wait_until

OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'queueing'"
END_OWN_SESSION = "SELECT pg_terminate_backend(pg_backend_pid())"


def one(transaction):
    return transaction.value("SELECT 1")


def test_a_pool_full_of_dead_connections_costs_no_request(service, caplog):
    database = service.database
    for enter in (
        database.statement,
        database.workload_transaction,
        lambda work: database.transaction(work, "REPEATABLE READ"),
    ):
        with ExitStack() as held:
            for _ in range(database.engine.pool.size()):
                held.enter_context(database.engine.connect())
        assert len(service.sql(f"SELECT pg_terminate_backend(pid) {OTHERS}")) == database.engine.pool.size()

        assert enter(one) == 1

    assert database.transaction(lambda transaction: transaction.value("SHOW transaction_isolation")) == "read committed"
    assert caplog.records == []


def test_a_commit_whose_answer_is_lost_is_not_run_again_and_may_be_repeated(service, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    commit, commits = psycopg.Connection.commit, []

    def unheard(connection):
        commits.append(commit(connection))
        connection.execute(END_OWN_SESSION)

    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="may or may not be stored"):
        patch.setattr(psycopg.Connection, "commit", unheard)
        service.submit("a")

    assert len(commits) == 1
    service.submit("a")
    assert len(service.events("a", "Submitted")) == 1


def test_connections_that_keep_dying_are_not_blamed_on_a_lock(service):
    with pytest.raises(Unavailable, match="Postgres is not reachable"):
        service.database.workload_transaction(lambda transaction: transaction.run(END_OWN_SESSION))


def test_after_a_failover_the_connections_to_the_old_primary_are_given_up(service):
    service.apply(whole_queue("team", {"spot": 1}))
    service.database.statement(lambda transaction: transaction.run("SET default_transaction_read_only = on"))

    with pytest.raises(Unavailable, match="read-only"):
        service.submit("a")

    service.submit("a")
    assert service.states("a") == ["Pending"]


def test_a_limit_of_postgres_is_no_outage_to_wait_out(service):
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        service.database.transaction(lambda transaction: transaction.run("SELECT repeat('x', 2000000000)"))


@pytest.mark.parametrize("setting", ["deadlock_timeout", "lock_timeout"])
def test_a_deadlock_or_a_lock_time_out_is_retried(service, threads, setting):
    def lock(transaction, number):
        transaction.run(f"SELECT pg_advisory_xact_lock({number})")

    def patient(transaction):
        transaction.run("SET LOCAL deadlock_timeout = '1min'")
        lock(transaction, 1)
        first_has_one()
        lock(transaction, 2)

    def hasty(transaction):
        tries.append(transaction)
        lock(transaction, 2)
        if len(tries) == 1:
            first_has_one.resume()
            wait_until(lambda: service.sql(f"SELECT pid {OTHERS} AND wait_event_type = 'Lock'"))
            transaction.run(f"SET LOCAL {setting} = '10ms'")
        lock(transaction, 1)

    tries, first_has_one = [], threads.pause(lambda: None)
    first = threads.start(service.database.workload_transaction, patient, until=first_has_one)

    service.database.workload_transaction(hasty)

    first.result()
    assert len(tries) == 2


def test_the_workers_statistics_go_on_over_a_connection_that_was_cut(service, monkeypatch):
    analyze, calls = statistics.analyze_outgrown, []

    def cut_once(connection, counting):
        calls.append(counting)
        if len(calls) == 1:
            connection.execute(END_OWN_SESSION)
        analyze(connection, counting=counting)

    monkeypatch.setattr(statistics, "analyze_outgrown", cut_once)
    upkeep.refresh_statistics(service)

    assert calls == [True, True]


def test_a_transaction_that_fails_stores_nothing_and_keeps_the_prepared_statements(service):
    def prepared(transaction):
        return set(transaction.value("SELECT ARRAY(SELECT name FROM pg_prepared_statements)"))

    def refuse(transaction):
        transaction.run("INSERT INTO domains (name) VALUES ('unwanted')")
        raise Unavailable("refused")

    before = [service.database.transaction(prepared) for _ in range(10)][-1]
    with pytest.raises(Unavailable, match="refused"):
        service.database.transaction(refuse)

    assert before and before <= service.database.transaction(prepared)
    assert service.sql("SELECT name FROM domains WHERE name = 'unwanted'") == []
