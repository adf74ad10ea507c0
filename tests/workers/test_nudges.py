"""Nudges are coalesced by a mark in Redis. No sweep runs here, so a nudge that is wrongly held back stays lost."""

import base64
import json

import pytest
from redis import Redis

from queueing.broker import ADMISSION_QUEUE, Nudger
from queueing.service import admitting
from tests.support.queues import whole_queue
from tests.support.service import service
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


@pytest.fixture(autouse=True)
def _marks_do_not_expire(monkeypatch):
    monkeypatch.setattr("queueing.broker._MARK_MILLISECONDS", 600_000)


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
