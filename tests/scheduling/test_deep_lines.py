"""Past the first batch of shapes, those that cannot fit are passed over unread. That must change no decision."""

import random

import pytest

from queueing.scheduling import line
from tests.support.queues import whole_queue
from tests.support.world import World


def history(seed):
    chance = random.Random(seed)
    world = World(
        whole_queue(
            "team",
            {"a": 10, "b": 6},
            queueingStrategy=chance.choice(["BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"]),
            preemption={"withinClusterQueue": chance.choice(["Never", "LowerPriority", "LowerOrNewerEqualPriority"])},
        )
    )
    for index in range(60):
        if index > 25 and world.admitted and chance.random() < 0.6:
            world.finish(chance.choice(world.admitted))
            continue
        count = chance.randint(1, 3)
        size = {
            "count": count,
            "minCount": chance.randint(1, count),
            "requests": {"cpu": f"{chance.randint(300, 5000)}m"},
        }
        world.submit({"name": f"w-{index}", "queue": "team", "priority": chance.randint(0, 3), **size})
    return [(each.type, each.name, each.pod_sets) for each in world.events], world.rows_read


@pytest.mark.parametrize("seed", range(12))
def test_passing_over_shapes_changes_no_decision(seed, monkeypatch):
    events, rows_read = history(seed)
    monkeypatch.setattr(line, "SHAPES_AT_ONCE", 2)

    events_in_batches, rows_read_in_batches = history(seed)

    assert events_in_batches == events
    assert rows_read_in_batches < rows_read


def test_heads_that_are_planned_again_and_again_count_towards_the_bound_on_work():
    blocked = [f"strict-{index}" for index in range(100)]
    world = World(
        *(whole_queue(name, {"a": 1}, cohortName="all", queueingStrategy="StrictFIFO") for name in blocked),
        whole_queue("team", {"b": 20}, cohortName="all"),
        max_changes=20,
    )
    world.auto = False
    for name in blocked:
        world.submit({"name": name, "queue": name, "requests": {"cpu": 1000}})
    for index in range(20):
        world.submit({"name": f"w-{index}", "queue": "team", "requests": {"cpu": 1}})

    world.run_pass("cohort/all")
    assert len(world.admitted) == 2

    world.settle()
    assert len(world.admitted) == 20
