"""The feed has no gaps and no repeats, whatever the order of commits."""

import pytest

from queueing.model.errors import Gone
from queueing.service.reporting import counting
from queueing.service.workloads import events
from queueing.store.workloads import feed, journals
from tests.support.queues import configuration, whole_queue
from tests.support.service import finish


@pytest.fixture(autouse=True)
def _queue(service):
    service.apply(whole_queue("team", {"spot": 1}))


def read(service, after):
    head = events.catch_up(service, None, 0)[0].head
    return [(entry.position, entry.name) for entry in events.between(service, after, head, 100, None)]


def test_an_event_that_commits_late_is_neither_skipped_nor_waited_for(service, threads, monkeypatch):
    monkeypatch.setattr(journals, "save", uncommitted := threads.pause(journals.save))
    slow = threads.start(service.submit, "slow", until=uncommitted)
    service.submit("quick")

    assert read(service, after=0) == [(1, "quick")]
    uncommitted.resume()
    slow.result()

    assert read(service, after=1) == [(2, "slow")]


def test_two_readers_number_each_event_once(service, threads):
    service.submit("a", "b")
    uncommitted = threads.pause(feed.publish)
    first = threads.start(service.database.plain_transaction, uncommitted, until=uncommitted)
    service.submit("c")

    second = threads.as_far_as_it_gets(read, service, 0)
    uncommitted.resume()

    assert first.result().head == 2
    assert second.result() == [(1, "a"), (2, "b"), (3, "c")]


def test_a_backlog_is_numbered_in_causal_order_however_many_steps_that_takes(service, monkeypatch):
    monkeypatch.setattr(feed, "_AT_ONCE", 2)
    service.submit("a", "b")
    service.settle()
    service.change("a", finish)
    service.settle()

    assert [(each["type"], each["name"]) for each in service.events()] == [
        ("Submitted", "a"),
        ("Submitted", "b"),
        ("Admitted", "a"),
        ("Finished", "a"),
        ("Admitted", "b"),
    ]


def test_trimming_stops_at_the_first_young_event_and_refuses_older_cursors(service):
    service.apply(configuration(objectRetentionPolicies={"events": {"after": "1h"}}))
    service.submit("a", "b", "c", "d")
    counting.count_events(service)
    service.sql("UPDATE events SET time = time - interval '2 hours' WHERE position <> 3")

    assert counting.retire_counted_events(service) == 2

    assert read(service, after=2) == [(3, "c"), (4, "d")]
    with pytest.raises(Gone, match="after=now"):
        read(service, after=1)
