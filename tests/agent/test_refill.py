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


def test_a_report_waits_until_all_the_pods_of_earlier_ones_are_replaced(clock, monkeypatch):
    monkeypatch.setattr(refill, "_WAIT_SECONDS", 600)

    async def play():
        node = refill.Refill()
        node.note_started(8)
        assert not node.is_awaited
        node.note_ended(3)
        node.note_ended(5)
        waiting = asyncio.create_task(node.wait())

        node.note_started(5)
        await asyncio.sleep(0)
        assert not waiting.done()

        node.note_started(3)
        await waiting

    asyncio.run(play())


def test_with_no_work_left_the_wait_ends_and_the_free_room_is_forgotten(clock):
    node = refill.Refill()
    node.note_ended(8)
    asyncio.run(node.wait())

    clock.now += 0.05
    assert not node.is_awaited

    clock.now += 1
    node.note_ended(1)
    assert node.is_awaited
    node.note_started(1)
    assert not node.is_awaited
