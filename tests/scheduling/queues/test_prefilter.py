"""The prefilter skips shapes that cannot fit, without reading them. That must change no decision."""

import random

import msgspec
import pytest

from queueing.scheduling.pass_state import PassState
from queueing.scheduling.queues import parked, pending
from queueing.scheduling.snapshot import ShapeSummary
from tests.support import quota_builders as build
from tests.support.queues import whole_queue
from tests.support.world import World


def history(seed, strategy):
    chance = random.Random(seed)
    world = World(
        whole_queue(
            "team",
            {"a": 10, "b": 6},
            queueingStrategy=strategy,
            preemption={"withinClusterQueue": chance.choice(["Never", "LowerPriority", "LowerOrNewerEqualPriority"])},
        )
    )
    for index in range(60):
        world.auto = chance.random() < 0.6  # Otherwise the action shares a pass with the next.
        if index > 25 and world.admitted and chance.random() < 0.6:
            world.finish(chance.choice(world.admitted))
            world.wait(chance.randint(0, 8))
            continue
        count = chance.randint(1, 3)
        size = {
            "count": count,
            "minCount": chance.randint(1, count),
            "requests": {"cpu": f"{chance.randint(300, 5000)}m"},
            "maximumExecutionTimeSeconds": chance.choice([20, 40, 41, 80, 160, None]),
        }
        world.submit({"name": f"w-{index}", "queue": "team", "priority": chance.randint(0, 3), **size})
    world.settle()
    return [(each.type, each.name, each.pod_sets) for each in world.events], world.rows_read


@pytest.mark.parametrize("seed", range(18))
def test_passing_over_shapes_changes_no_decision(seed, monkeypatch):
    strategy = ["BestEffortFIFO", "Backfill", "BestEffortFIFO", "Backfill", "StrictFIFO"][seed % 5]
    with monkeypatch.context() as patch:
        patch.setattr(PassState, "prefilter", lambda *_: None)
        events, rows_read = history(seed, strategy)
    events_filtered, _ = history(seed, strategy)
    monkeypatch.setattr(pending, "SHAPES_AT_ONCE", 2)

    events_in_batches, rows_read_in_batches = history(seed, strategy)
    monkeypatch.setattr(parked, "FIRST_PAGE", 1 + seed % 3)
    events_in_pages, _ = history(seed, strategy)

    assert events_filtered == events_in_batches == events_in_pages == events
    assert rows_read_in_batches < rows_read


@pytest.mark.parametrize("seed", range(9))
def test_reading_ahead_changes_no_decision(seed, monkeypatch):
    strategy, snapshot = ["BestEffortFIFO", "Backfill", "StrictFIFO"][seed % 3], World.snapshot
    events, rows_read = history(seed, strategy)
    monkeypatch.setattr(World, "snapshot", lambda *given: msgspec.structs.replace(snapshot(*given), reads_ahead=False))

    events_one_by_one, rows_read_one_by_one = history(seed, strategy)

    assert events_one_by_one == events
    assert rows_read_one_by_one < rows_read


@pytest.mark.parametrize(("cpu", "limit", "starts"), [(4, 100, True), (4, 101, False), (2, None, True), (5, 1, False)])
def test_a_wake_reads_work_behind_a_reservation_only_if_it_can_start(cpu, limit, starts):
    def rows_read_at_a_finish(*behind):
        world = World(build.queue("q", {"a": 10}, queueingStrategy="Backfill"))
        world.submit(build.job("long", 6, limit=100), build.job("short", 4, limit=50), build.job("large", 8), *behind)
        before = world.rows_read
        world.finish("short")
        return world, world.rows_read - before

    world, rows_read = rows_read_at_a_finish(build.job("later", cpu, limit=limit))

    assert ("later" in world.admitted) == starts
    assert rows_read - rows_read_at_a_finish()[1] == starts


def test_what_a_victim_frees_beyond_its_preemptors_need_goes_to_the_first_behind_the_reservation():
    world = World(build.queue("q", 10, within="LowerPriority", queueingStrategy="Backfill"))
    world.submit(build.job("long", 4, limit=100, priority=5), build.job("short", 1, limit=50, priority=5))
    world.submit(build.job("victim", 5, limit=50), build.job("booked", 10, priority=3))
    world.submit(build.job("middle", 3, limit=10, priority=2))

    with world.at_once():
        world.finish("short")
        world.submit(build.job("high", 2, limit=10, priority=4), build.job("low", 3, limit=10, priority=1))

    assert world.admitted == ["high", "long", "middle"]


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "Backfill", "StrictFIFO"])
@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_shape_that_never_fitted_goes_with_its_last_workload(strategy, is_stopped):
    world = World(build.queue("q", 10, queueingStrategy=strategy))
    world.submit(*(build.job(f"w{cpu}", cpu) for cpu in range(11, 20)), build.job("twin", 11))
    if is_stopped:
        world.apply(build.queue("q", 10, queueingStrategy=strategy, stopPolicy="Hold"))

    for cpu in range(11, 19):
        (world.delete if cpu % 2 else world.deactivate)(f"w{cpu}")
    world.set_priority("w19", 1)

    assert set(world.shapes) <= {world[name].variants[0].shape for name in ("twin", "w19")}
    world.apply(build.queue("q", 30, queueingStrategy=strategy))
    assert world.admitted == ["twin", "w19"]


def test_the_shapes_that_a_new_strategy_empties_go():
    world = World(build.queue("q", 10, queueingStrategy="Backfill"))
    world.submit(*(build.job(f"w{cpu}-{twin}", cpu, limit=100) for cpu in range(11, 20) for twin in range(9)))

    world.apply(build.queue("q", 10, queueingStrategy="BestEffortFIFO"))

    assert set(world.shapes) == {each.variants[0].shape for each in world.workloads.values()}


def test_a_summary_stored_without_a_time_limit_does_not_keep_brief_work_parked():
    world = World(build.queue("q", 10, queueingStrategy="Backfill"))
    world.submit(build.job("long", 6, limit=100), build.job("short", 4, limit=50), build.job("large", 8))
    world.submit(build.job("brief", 4, limit=10))
    for key, shape in world.shapes.items():
        older = msgspec.convert(msgspec.to_builtins(shape.summary)[:5], ShapeSummary)
        world.shapes[key] = msgspec.structs.replace(shape, summary=older)

    world.finish("short")

    assert world.admitted == ["brief", "long"]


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


def test_what_another_local_queues_victim_frees_goes_to_the_first_in_line(monkeypatch):
    monkeypatch.setattr(pending, "SHAPES_AT_ONCE", 1)
    by_use = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
    world = World(build.queue("q", 9, within="LowerPriority", **by_use), *(build.local_queue(n, "q") for n in "abc"))
    world.submit(build.job("victim", 7, "c"), build.job("short", 1, "a"), build.job("filler", 1, "c"))
    world.submit(build.job("small", 2, "b"), build.job("first", 3, "b"))

    with world.at_once():
        world.finish("short")
        world.finish("filler")
        world.submit(build.job("high", 4, "a", priority=1), build.job("later", 1, "b"))

    assert world.admitted == ["first", "high", "small"]


@pytest.mark.parametrize("page", [1, 128])
def test_a_pass_that_stops_early_leaves_no_shape_parked_that_may_take_the_reservation(page, monkeypatch):
    monkeypatch.setattr(parked, "FIRST_PAGE", page)
    world = World(build.queue("q", 10, queueingStrategy="Backfill"), max_changes=1)
    world.submit(build.job("long", 6, limit=100), build.job("booked", 8))
    world.submit(build.job("huge", 100, priority=9), build.job("large", 12, priority=5))

    with world.at_once():
        world.apply(build.queue("q", 12, queueingStrategy="Backfill"))
        world.submit(build.job("brief", 1, limit=10))

    assert world.queues["q"].booking.workload_id == world["large"].id
