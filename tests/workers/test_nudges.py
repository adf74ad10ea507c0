"""Nudges are coalesced by a mark in Redis. No sweep runs here, so a nudge that is wrongly held back stays lost."""

import base64
import json
from types import SimpleNamespace

import pytest
from redis import Redis

from queueing.broker import ADMISSION_QUEUE, Nudger
from queueing.service import admitting
from tests.support.queues import whole_queue
from tests.support.service import service
from tests.support.waiting import wait_until
from workers import passes
from workers.passes import Passes

__all__ = ["service"]

DOMAIN = "queue/team"


@pytest.fixture
def nudger(redis):
    Redis.from_url(redis.url()).flushdb()
    return Nudger(redis.url())


@pytest.fixture
def published(redis, nudger):
    """The domains of the tasks so far. Nudges go out in order, so a last one shows that all before it have."""
    client = Redis.from_url(redis.url(), socket_timeout=60)

    def take(until=None):
        if until is None:
            nudger.unmark("end")
            nudger.domains(["end"])
        domains = []
        while domains[-1:] != [until or "end"]:
            message = json.loads(client.brpop(ADMISSION_QUEUE, 30)[1])
            domains += json.loads(base64.b64decode(message["body"]))[0]
        return [each for each in domains if each != "end"]

    return take


def test_a_domain_has_one_task_until_its_worker_is_done(nudger, published):
    nudger.domains(["a", "b"])
    assert published() == ["a", "b"]

    nudger.unmark("b")
    nudger.domains(["a", "b"])

    assert published() == ["b"]


def test_a_resting_domain_is_published_again_and_stays_marked(nudger, published):
    nudger.domains(["a"])
    assert published() == ["a"]

    nudger.again("a", 0.01)

    assert published(until="a") == ["a"]
    nudger.domains(["a"])
    assert published() == []


def test_a_nudge_held_back_during_a_pass_is_made_up_for(service, nudger, published, monkeypatch):
    service.apply(whole_queue("team", {"spot": 2}))
    nudger.domains([DOMAIN])
    assert published() == [DOMAIN]
    run = admitting.run

    def with_a_submission_meanwhile(*arguments):
        result = run(*arguments)
        service.submit("late")
        nudger.domains([DOMAIN])
        assert published() == []
        return result

    monkeypatch.setattr(admitting, "run", with_a_submission_meanwhile)
    Passes(service, nudger).for_task(DOMAIN)

    assert published() == [DOMAIN]


def test_a_mark_is_doubted_only_when_no_task_is_queued(redis, nudger, published):
    client = Redis.from_url(redis.url())
    nudger.domains(["a"])
    wait_until(lambda: client.llen(ADMISSION_QUEUE))
    nudger.doubt("a")
    nudger.domains(["b"])
    wait_until(lambda: client.exists("queueing:nudged:b"))
    assert published() == ["a", "b"]

    nudger.doubt("a")

    assert published(until="a") == ["a"]


def test_the_sweep_runs_a_late_pass_itself_although_tasks_are_flowing(service, nudger, published, monkeypatch):
    monkeypatch.setattr(passes, "_QUIET_SECONDS", 600)
    service.apply(whole_queue("team", {"spot": 2}))
    service.submit("waits")
    worker = Passes(service, nudger)
    worker.for_task("queue/another")

    worker.for_sweep(DOMAIN, waited=1)
    assert (service.states("waits"), published()) == (["Pending"], [DOMAIN])

    worker.for_sweep(DOMAIN, waited=3)
    assert service.states("waits") == ["Admitted"]


def test_only_a_worker_that_has_been_busy_lets_a_domain_rest(nudger, monkeypatch):
    clock, rested = SimpleNamespace(now=1000.0), []
    monkeypatch.setattr(passes, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def slow_and_crowded(*_):
        clock.now += 0.5
        return admitting.Result(had_domain=True, wakeups=100)

    monkeypatch.setattr(admitting, "run", slow_and_crowded)
    monkeypatch.setattr(admitting, "is_woken", lambda *_: False)
    monkeypatch.setattr(nudger, "again", lambda domain, _: rested.append(domain))
    worker = Passes(None, nudger)

    for domain, pause in (("first", 0), ("in-a-stream", 30), ("after-a-lull", 0)):
        worker.for_task(domain)
        clock.now += pause

    assert rested == ["in-a-stream"]
