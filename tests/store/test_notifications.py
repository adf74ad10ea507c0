"""A notification follows its commit, so that commits do not wait for each other."""

import os
import socket
from contextlib import contextmanager
from itertools import count

import psycopg
import pytest

from queueing.model.errors import Unavailable
from queueing.store.database import conninfo_for
from queueing.store.postgres import notifications
from tests.support.queues import whole_queue
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def _queue(service):
    service.apply(whole_queue("team", {"spot": 1}))


@pytest.fixture
def session(service):
    with psycopg.connect(conninfo_for(service.database.url), autocommit=True) as connection:
        connection.execute(f"LISTEN {notifications.CHANNEL}")
        yield connection


def heard(session):
    """Notifications arrive in order, so one of our own marks the end."""
    session.execute(f"NOTIFY {notifications.CHANNEL}, 'end'")
    topics = []
    for each in session.notifies(timeout=30):
        if each.payload == "end":
            return topics
        topics.append(set(each.payload.split()))
    raise AssertionError("the last notification did not arrive")


def commits_waiting(session):
    found = session.execute(
        "SELECT wait_event FROM pg_stat_activity WHERE datname = current_database() AND starts_with(query, 'COMMIT') "
        "AND (wait_event = 'SyncRep' OR wait_event_type = 'Lock')"
    )
    return [event for (event,) in found]


@contextmanager
def absent_standby(service, session, threads):
    """Gives a function that submits a workload, and returns its future once the commit waits."""
    numbers = count()

    def try_submitting():
        before = len(commits_waiting(session))
        submission = threads.start(service.submit, f"w-{next(numbers)}")
        wait_until(lambda: submission.done() or len(commits_waiting(session)) > before)
        return None if submission.done() else submission

    session.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
    try:
        session.execute("SELECT pg_reload_conf()")
        yield lambda: wait_until(try_submitting)  # Postgres applies the setting a moment after the reload.
    finally:
        session.execute("ALTER SYSTEM RESET synchronous_standby_names")
        session.execute("SELECT pg_reload_conf()")


def test_commits_that_write_events_wait_for_the_standby_together(service, session, threads):
    with absent_standby(service, session, threads) as submit:
        submissions = [submit(), submit()]

        assert commits_waiting(session) == ["SyncRep", "SyncRep"]
    for each in submissions:
        each.result()
    assert len(heard(session)) == len(service.events())


def test_postgres_notifies_although_the_process_is_gone_during_its_commit(
    service, session, threads, monkeypatch, caplog
):
    drivers, commit = [], notifications.commit_and_notify
    monkeypatch.setattr(notifications, "commit_and_notify", lambda *given: (drivers.append(given[0]), commit(*given)))

    with absent_standby(service, session, threads) as submit:
        submission = submit()
        heard(session)
        with socket.socket(fileno=os.dup(drivers[-1].fileno())) as connection:
            connection.shutdown(socket.SHUT_RDWR)
        with pytest.raises(Unavailable, match="may or may not be stored"):
            submission.result()

    wait_until(lambda: heard(session))
    assert caplog.records == []


def test_a_transaction_sends_one_notification_with_all_its_topics(service, session):
    service.database.transaction(lambda transaction: (transaction.notify(["a"]), transaction.notify(["b"])))

    assert heard(session) == [{"a", "b"}]


def test_too_many_topics_wake_everyone(service, session):
    service.database.transaction(lambda transaction: transaction.notify(f"node/{each}" for each in range(1000)))

    assert heard(session) == [{"*"}]


def test_a_transaction_that_stores_nothing_notifies_nobody(service, session):
    service.database.transaction(lambda transaction: (transaction.notify(["a"]), transaction.discard()))
    with pytest.raises(ZeroDivisionError):
        service.database.transaction(lambda transaction: (transaction.notify(["a"]), 1 / 0))

    assert heard(session) == []


def test_a_topic_stays_text(service, session):
    service.database.transaction(lambda transaction: transaction.notify(["');--", "%s\\{}"]))

    assert heard(session) == [{"');--", "%s\\{}"}]


def test_a_change_whose_notification_fails_is_not_run_again(service, monkeypatch):
    runs = []

    def work(transaction):
        runs.append(transaction.notify())

    failing = "COMMIT; DO $$ BEGIN RAISE lock_not_available; END $$"
    monkeypatch.setattr(notifications, "commit_and_notify", lambda driver, _: driver.execute(failing))
    with pytest.raises(Unavailable, match="may or may not be stored"):
        service.database.transaction(work)

    assert len(runs) == 1
