"""Nudges are coalesced by a mark in Redis. No sweep runs here, so a nudge that is wrongly held back stays lost."""

import base64
import json
import time
from types import SimpleNamespace

import pytest
from redis import Redis

from queueing.broker import ADMISSION_QUEUE, HOOK_CALLS, Nudger
from queueing.service.scheduling import admission
from queueing.workers import pacing
from queueing.workers.pacing import PassRunner
from tests.support.queues import whole_queue
from tests.support.service import service
from tests.support.waiting import wait_until

__all__ = ["service"]

GROUP = "queue/team"


@pytest.fixture
def nudger(redis):
    Redis.from_url(redis.url()).flushdb()
    return Nudger(redis.url())


@pytest.fixture
def tasks():
    """The id of the last task that `published` gave for each group."""
    return {}


@pytest.fixture
def published(redis, nudger, tasks):
    """The groups of the tasks so far. Nudges go out in order, so a last one shows that all before it have."""
    client = Redis.from_url(redis.url(), socket_timeout=60)

    def take(until=None):
        if until is None:
            client.delete("queueing:nudged:end")
            nudger.groups(["end"])
        groups = []
        while groups[-1:] != [until or "end"]:
            message = json.loads(client.brpop(ADMISSION_QUEUE, 30)[1])
            groups += json.loads(base64.b64decode(message["body"]))[0]
            tasks[groups[-1]] = message["headers"]["id"]
        return [each for each in groups if each != "end"]

    return take


def test_a_group_has_one_task_until_its_worker_is_done(nudger, published, tasks):
    nudger.groups(["a", "b"])
    assert published() == ["a", "b"]

    nudger.unmark("b", tasks["b"])
    nudger.groups(["a", "b"])

    assert published() == ["b"]


def test_a_resting_group_is_published_again_and_stays_marked(nudger, published, tasks):
    nudger.groups(["a"])
    assert published() == ["a"]

    nudger.publish_later("a", tasks["a"], 0.01)

    assert published(until="a") == ["a"]
    nudger.groups(["a"])
    assert published() == []


def test_a_nudge_held_back_during_a_pass_is_made_up_for(service, nudger, published, tasks, monkeypatch):
    service.apply(whole_queue("team", {"spot": 2}))
    nudger.groups([GROUP])
    assert published() == [GROUP]
    run = admission.run

    def with_a_submission_meanwhile(*arguments):
        result = run(*arguments)
        service.submit("late")
        nudger.groups([GROUP])
        assert published() == []
        return result

    monkeypatch.setattr(admission, "run", with_a_submission_meanwhile)
    PassRunner(service, nudger).for_task(GROUP, tasks[GROUP])

    assert published() == [GROUP]


@pytest.mark.parametrize("rests", [False, True])
@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1, 1)], ids=["older first", "older last", "delivered twice"])
def test_two_tasks_of_a_busy_group_have_one_successor(redis, nudger, published, tasks, monkeypatch, order, rests):
    queued = []
    for _ in range(2):
        Redis.from_url(redis.url()).delete(f"queueing:nudged:{GROUP}")  # As it lapses while no worker runs.
        nudger.groups([GROUP])
        assert published() == [GROUP]
        queued.append(tasks[GROUP])
    monkeypatch.setattr(admission, "run", lambda *_: admission.Result(had_lock=True, wakeups=100 * rests))
    monkeypatch.setattr(admission, "is_woken", lambda *_: True)
    for name, value in {"_BUSY_SHARE": 0, "_SMALL_PASS_SECONDS": -1, "_LONGEST_DELAY_SECONDS": 0}.items():
        monkeypatch.setattr(pacing, name, value)
    worker, successors = PassRunner(None, nudger), []

    for index in order:
        worker.for_task(GROUP, queued[index])
        successors += published()

    assert successors == [GROUP]


def test_a_stray_task_does_not_cancel_the_rest_of_the_marked_one(nudger, published, tasks):
    nudger.groups(["a"])
    assert published() == ["a"]

    nudger.publish_later("a", tasks["a"], 0.05)
    nudger.publish_later("a", "stray", 0)

    assert published(until="a") == ["a"]


def test_a_rest_ends_in_a_task_although_the_mark_is_gone(nudger, published):
    nudger.publish_later("a", "from before a flush", 0)

    assert published() == ["a"]


def test_a_worker_removes_the_marks_of_its_tasks(stack):
    client, marks = Redis.from_url(stack.redis_url), [f"queueing:nudged:{name}" for name in ("queue/none", HOOK_CALLS)]
    with client.monitor() as monitor:
        Nudger(stack.redis_url).groups(["queue/none", HOOK_CALLS])
        deadline = time.monotonic() + 30
        while marks and time.monotonic() < deadline:
            command = monitor.next_command()["command"]
            marks = [mark for mark in marks if command != f"DEL {mark}"]

    assert marks == []


def test_a_mark_is_doubted_only_when_no_task_is_queued(redis, nudger, published):
    client = Redis.from_url(redis.url())
    nudger.groups(["a"])
    wait_until(lambda: client.llen(ADMISSION_QUEUE))
    nudger.republish_if_lost("a")
    nudger.groups(["b"])
    wait_until(lambda: client.exists("queueing:nudged:b"))
    assert published() == ["a", "b"]

    nudger.republish_if_lost("a")

    assert published(until="a") == ["a"]


def test_the_sweep_runs_a_late_pass_itself_although_tasks_are_flowing(service, nudger, published, monkeypatch):
    monkeypatch.setattr(pacing, "_QUIET_SECONDS", 600)
    service.apply(whole_queue("team", {"spot": 2}))
    service.submit("waits")
    worker = PassRunner(service, nudger)
    worker.for_task("queue/another", "task")

    worker.for_sweep(GROUP, waited=1)
    assert (service.states("waits"), published()) == (["Pending"], [GROUP])

    worker.for_sweep(GROUP, waited=3)
    assert service.states("waits") == ["Admitted"]


def test_only_a_worker_that_has_been_busy_lets_a_group_rest(nudger, monkeypatch):
    clock, rested = SimpleNamespace(now=1000.0), []
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def slow_and_crowded(*_):
        clock.now += 0.5
        return admission.Result(had_lock=True, wakeups=100)

    monkeypatch.setattr(admission, "run", slow_and_crowded)
    monkeypatch.setattr(admission, "is_woken", lambda *_: False)
    monkeypatch.setattr(nudger, "publish_later", lambda group, *_: rested.append(group))
    worker = PassRunner(None, nudger)

    for group, pause in (("first", 0), ("in-a-stream", 30), ("after-a-lull", 0)):
        worker.for_task(group, "task")
        clock.now += pause

    assert rested == ["in-a-stream"]
