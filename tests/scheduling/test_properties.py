"""The guarantees in `invariants`, over random histories. For a longer hunt, set SCHEDULING_SEEDS."""

import os

import pytest

from queueing.scheduling.queues import parked, pending
from tests.scheduling.histories import History

SEEDS = int(os.environ.get("SCHEDULING_SEEDS", "80"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_guarantees_hold_whatever_happens(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(pending, "SHAPES_AT_ONCE", 1)  # So that even these short lines count as deep.
        monkeypatch.setattr(parked, "FIRST_PAGE", 1)
    history = History(seed)
    world = history.world
    history.play()
    assert {each.state for each in world.workloads.values()} <= {"Finished"}
    assert [each for each in world.queues.values() if each.usage or each.preemptors] == []
