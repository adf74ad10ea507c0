"""A backlog of changes goes before new submissions, but cannot stop them."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from queueing.api import batching, precedence
from queueing.api.batching import Batcher
from queueing.api.precedence import Precedence

CLIENTS = 10


def test_submissions_go_on_under_a_backlog_that_never_ends():
    async def play():
        with (order := Precedence()).backlog():
            await asyncio.wait_for(order.give_way(CLIENTS), 60)
            return order._running

    assert asyncio.run(play()) == 1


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
        await (is_waiting.wait() if waits else submitting)
        goes_on.set()
        await asyncio.gather(changing, submitting)

    with ThreadPoolExecutor(2) as threads:
        asyncio.run(play(threads))

    assert done == (["changes", "submissions"] if waits else ["submissions", "changes"])
