"""What a pass has read must be freed when it ends. Left to the garbage collector, it slows passes by a third."""

import gc
from collections import Counter

import pytest

from tests.scheduling.constraints.histories import TimedHistory
from tests.scheduling.histories import History
from tests.support import node_builders as fleet
from tests.support import quota_builders as build
from tests.support.world import World

_OF_A_PASS = ("queueing.scheduling", "queueing.placement.snapshot", "queueing.model.workload")


@pytest.fixture
def left_in_cycles():
    def found():
        gc.collect()
        kinds = (type(each) for each in gc.garbage)
        # The quota tree lasts as long as its configuration.
        return Counter(
            each for each in kinds if each.__module__.startswith(_OF_A_PASS) and each.__name__ != "QuotaNode"
        )

    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    yield found
    gc.set_debug(0)
    gc.garbage.clear()


@pytest.mark.parametrize(("kind", "seed"), [(History, 1), (History, 2), (TimedHistory, 1), (TimedHistory, 2)])
def test_passes_leave_no_cycles(kind, seed, left_in_cycles):
    history = kind(seed)
    history.play()

    assert history.world.events
    assert left_in_cycles() == {}


def test_passes_on_nodes_leave_no_cycles(left_in_cycles):
    queue = fleet.placing_queue("q", {"a": 8}, queueingStrategy="Backfill", within="LowerPriority")
    world = World(queue, [fleet.node(f"n{number}", {"cpu": 4}, "rack") for number in range(2)])
    world.submit(build.job("first", 3, limit=100, grace=10), build.job("large", 4, count=2))
    world.submit(build.job("brief", 1, limit=10), build.job("urgent", 4, count=2, priority=1))
    world.wait(10)

    assert world.admitted == ["urgent"]
    assert left_in_cycles() == {}
