"""A notification follows its commit, so that commits do not wait for each other."""

import psycopg
import pytest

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


def test_commits_that_write_events_wait_for_the_standby_together(service, session, threads):
    def waits():
        found = session.execute(
            "SELECT wait_event FROM pg_stat_activity WHERE datname = current_database() AND query = 'COMMIT' "
            "AND (wait_event = 'SyncRep' OR wait_event_type = 'Lock')"
        )
        return [event for (event,) in found]

    def commit_waits():
        """Postgres applies the setting a moment after the reload."""
        submission = threads.start(service.submit, f"w-{len(submissions)}")
        submissions.append(submission)
        before = len([each for each in submissions[:-1] if not each.done()])
        wait_until(lambda: submission.done() or len(waits()) > before)
        return not submission.done()

    submissions = []
    session.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
    try:
        session.execute("SELECT pg_reload_conf()")
        wait_until(commit_waits)
        wait_until(commit_waits)

        assert waits() == ["SyncRep", "SyncRep"]
    finally:
        session.execute("ALTER SYSTEM RESET synchronous_standby_names")
        session.execute("SELECT pg_reload_conf()")
    for each in submissions:
        each.result()
    assert len(heard(session)) == len(submissions)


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


def test_a_connection_that_is_lost_after_the_commit_does_not_fail_the_request(service, session, monkeypatch):
    def cut_and_send(driver, topics):
        monkeypatch.undo()
        session.execute("SELECT pg_terminate_backend(%s, 30000)", [driver.info.backend_pid])
        notifications.send(driver, topics)

    monkeypatch.setattr(notifications, "send", cut_and_send)
    service.submit("first")
    service.submit("second")

    assert [each["name"] for each in service.events()] == ["first", "second"]
