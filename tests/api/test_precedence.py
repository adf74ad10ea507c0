"""A backlog of changes goes before new submissions, but cannot stop them."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from queueing.api import batching, precedence
from queueing.api.batching import Batcher
from queueing.api.precedence import Precedence
from tests.support.in_process_api import api_on

CLIENTS = 10


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    async def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr(precedence, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(precedence, "asyncio", SimpleNamespace(sleep=sleep))
    return clock


def test_submissions_go_on_under_a_backlog_that_never_ends(clock):
    with (order := Precedence()).backlog():
        asyncio.run(order.give_way(1000))

    assert clock.now == pytest.approx(0.3, abs=0.003)


@pytest.mark.parametrize(("took", "wait"), [(0, 0), (0.2, 0.1), (60, 0.25)])
def test_after_a_backlog_they_wait_briefly_for_its_next_changes(clock, took, wait):
    with (order := Precedence()).backlog():
        clock.now += took

    asyncio.run(order.give_way(1000))

    assert clock.now - took == pytest.approx(wait, abs=0.003)


def test_a_full_batch_of_finishes_is_a_backlog_and_a_batch_of_submissions_gives_way(database_url, monkeypatch):
    calls, backlog, give_way = [], Precedence.backlog, Precedence.give_way
    monkeypatch.setattr(Precedence, "backlog", lambda own: calls.append("backlog") or backlog(own))
    monkeypatch.setattr(Precedence, "give_way", lambda own, count: calls.append(count) or give_way(own, count))

    with api_on(database_url) as http:
        for count in (999, 1000):
            http.post("/v1/workloads/finish", json={"items": [{"name": f"w{index}"} for index in range(count)]})
        http.post("/v1/workloads/batch", json={"items": [{"queue": "team", "requests": {"cpu": "1"}}] * 2})

    assert calls == ["backlog", 2]


@pytest.mark.parametrize(("submitters", "waits"), [(CLIENTS, True), (1, False)])
def test_many_submitters_wait_for_clients_that_keep_sending_changes(monkeypatch, submitters, waits):
    monkeypatch.setattr(precedence, "_SECONDS_A_SUBMISSION", 600)
    monkeypatch.setattr(batching, "_STUCK_SECONDS", 600)
    is_stuck, goes_on, done = threading.Event(), threading.Event(), []

    def change(rounds):
        if rounds[0] == 1:
            is_stuck.set()
            goes_on.wait(60)
            done.append("changes")
        return rounds

    def submit(rounds):
        if rounds[0] == 1:
            done.append("submissions")
        return rounds

    async def twice(batcher):
        return [await batcher(number) for number in range(2)]

    async def play(threads):
        order, give_way, is_waiting = Precedence(), Precedence.give_way, asyncio.Event()
        monkeypatch.setattr(Precedence, "give_way", lambda *given: is_waiting.set() or give_way(*given))
        changes, submissions = Batcher(change, threads, takes=order), Batcher(submit, threads, gives=order)
        changing = asyncio.gather(*(twice(changes) for _ in range(CLIENTS)))
        await asyncio.to_thread(is_stuck.wait, 60)
        submitting = asyncio.gather(*(twice(submissions) for _ in range(submitters)))
        await asyncio.wait_for(is_waiting.wait() if waits else submitting, 60)
        goes_on.set()
        await asyncio.gather(changing, submitting)

    with ThreadPoolExecutor(2) as threads:
        asyncio.run(play(threads))

    assert done == (["changes", "submissions"] if waits else ["submissions", "changes"])
