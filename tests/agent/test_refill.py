"""When an agent holds a report back for the pods that replace earlier ones."""

import asyncio
from types import SimpleNamespace

import pytest

from queueing.agent import refill


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(refill, "now", lambda: clock.now)
    return clock


def test_a_report_waits_until_all_the_pods_of_the_last_one_are_replaced(clock, monkeypatch):
    monkeypatch.setattr(refill, "_WAIT_SECONDS", 600)

    async def play():
        node = refill.Refill()
        node.note_started(8)
        assert not node.is_awaited
        node.note_ended(8)
        waiting = asyncio.create_task(node.wait())

        node.note_started(5)
        await asyncio.sleep(0)
        assert not waiting.done()

        node.note_started(3)
        await waiting

    asyncio.run(play())


def test_with_no_work_left_the_wait_ends(clock):
    node = refill.Refill()
    node.note_ended(8)
    asyncio.run(node.wait())

    clock.now += 0.05

    assert not node.is_awaited


def test_late_pods_are_awaited_again_and_those_that_never_come_are_given_up(clock):
    node, waits = refill.Refill(), []
    node.note_ended(4)

    for _ in range(4):
        node.note_ended(4)
        node.note_started(4)
        waits.append(node.is_awaited)

    assert waits == [True, True, False, False]
