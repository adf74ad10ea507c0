"""The first in line gets a reservation, and later work starts only where it cannot delay that."""

from datetime import timedelta

import pytest

from queueing.scheduling.constraints import backfill_forecast, checking
from tests.service.reporting.test_blockers import blockers, only
from tests.support.node_builders import node, nodes, placing_queue
from tests.support.quota_builders import budget, check, job, local_queue, queue
from tests.support.world import World

BACKFILL = {"queueingStrategy": "Backfill"}


def due_in(world, name="q"):
    """Returns who has the reservation, and in how many seconds it is due."""
    booking = world.queues[name].booking
    return booking and (
        world.workloads[booking.workload_id].name,
        booking.at and (booking.at - world.now).total_seconds(),
    )


def with_large_waiting(*more, **spec):
    """Of 10, 6 run for 100 s. A workload of 8 waits, so 4 are free now and 2 to spare then."""
    world = World(*more, queue("q", 10, **BACKFILL | spec))
    world.submit(job("running", 6, limit=100), job("large", 8, limit=500))
    return world


def test_the_reservation_is_at_the_earliest_time_that_limits_guarantee():
    world = World(queue("q", 10, **BACKFILL))
    world.submit(job("a", 3, limit=300), job("b", 3, limit=100, grace=20), job("c", 3, limit=50), job("large", 7))
    assert due_in(world) == ("large", 120)
    assert blockers(world, "large")[0]["reason"] == "Reservation"
    world.finish("a", attempt=1)
    assert due_in(world) == ("large", 50)
    world.wait(50)
    assert (world["large"].state, due_in(world)) == ("Admitted", None)


@pytest.mark.parametrize(
    ("later", "starts"),
    [
        (job("w", 4, limit=100), True),
        (job("w", 4, limit=101), False),
        (job("w", 4, limit=90, grace=11), False),
        (job("w", 2), True),
        (job("w", 3), False),
        (job("w", 5, limit=1), False),
    ],
)
def test_later_work_must_end_in_time_or_use_what_is_spare(later, starts):
    world = with_large_waiting()
    world.submit(later)
    assert (world["w"].state == "Admitted") == starts
    world.wait(100)
    assert world["large"].state == "Admitted"


def test_what_is_spare_is_used_once():
    world = with_large_waiting()
    world.submit_copies(job("w"), 4)
    assert world.admitted == ["running", "w-0", "w-1"]
    only(
        world, "w-2", "BehindReservation", "reserved for workload default/large at 2030-01-01T00:01:40Z, and it has no"
    )


def test_a_short_workload_passes_a_long_one_of_the_same_size():
    world = with_large_waiting()
    with world.at_once():
        world.submit(job("long", 4, limit=200), job("short", 4, limit=60))
    assert world.admitted == ["running", "short"]


def test_the_next_in_line_gets_the_reservation_once_the_first_has_started_or_gone():
    world = with_large_waiting()
    world.submit(job("second", 9, limit=10), job("third", 3))
    world.wait(100)
    assert due_in(world) == ("second", 500)
    world.finish("second")
    assert due_in(world) == ("third", 500)


def test_a_higher_priority_takes_the_reservation_over():
    world = with_large_waiting()
    world.submit(job("waits", 3), job("urgent", 5, priority=1))
    assert (due_in(world), world["waits"].state) == (("urgent", 100), "Admitted")


def test_what_can_never_fit_gets_none():
    world = World(queue("q", 10, **BACKFILL))
    world.submit(job("running", 6, limit=100), job("absurd", 11), job("large", 8))
    assert due_in(world) == ("large", 100)


def test_behind_work_without_a_limit_only_work_with_one_passes():
    world = World(queue("q", 10, **BACKFILL))
    world.submit(job("endless", 6), job("large", 8), job("unlimited", 1), job("limited", 3, limit=9999))
    assert (due_in(world), world.admitted) == (("large", None), ["endless", "limited"])
    world.finish("endless")
    assert due_in(world) == ("large", 9999)


def test_a_long_workload_takes_another_flavor():
    world = World(queue("q", {"best": 10, "other": 4}, **BACKFILL))
    world.submit(job("running", 6, limit=100), job("large", 8), job("long", 4), job("short", 4, limit=9))
    assert (world.flavor("long"), world.flavor("short")) == ("other", "best")


def test_work_that_must_pass_checks_counts_as_endless():
    world = World(check("c"), queue("q", 10, checks={"c": None}, **BACKFILL))
    world.submit(job("running", 6, limit=100))
    world.report("running", "c", "Ready")
    world.submit(job("large", 8), job("short", 4, limit=1))
    only(world, "short", "BehindReservation", "its checks")


def test_the_first_preempts_if_it_can_and_those_behind_it_do_not():
    world = World(queue("q", 10, within="LowerPriority", **BACKFILL))
    world.submit(job("top", 6, limit=100, priority=9), job("low", 4, limit=100), job("large", 8, priority=5))
    world.submit(job("behind", 4, limit=1, priority=4))
    only(world, "behind", "InsufficientQuota", preemption="Backfilling")
    world.finish("top")
    assert (world.admitted, world.evictions()) == (["large"], [("low", "InClusterQueue")])


def test_other_queues_do_not_borrow_what_is_reserved_but_keep_their_own():
    world = with_large_waiting(queue("other", 1, "team"), cohort="team")
    world.submit(job("long", 4, "other"), job("own", 1, "other"), job("short", 4, "other", limit=100))
    assert world.admitted == ["own", "running", "short"]
    world.wait(100)
    assert world.admitted == ["large", "own"]


def test_two_reservations_on_the_same_borrowed_quota_do_not_block_each_other():
    world = World(queue("x", 5, "team", **BACKFILL), queue("y", 5, "team", **BACKFILL))
    world.submit(job("running", 5, "x", limit=100), job("first", 8, "x", limit=50), job("second", 8, "y", limit=50))
    world.wait(100)
    assert world.admitted == ["first"]
    world.wait(50)
    assert world.admitted == ["second"]


def test_the_reserved_nodes_are_kept_too():
    world = World(placing_queue(**BACKFILL), nodes(a=4, b=2))
    world.submit(job("running", 3, limit=100), job("large", 4), job("long"), job("short", limit=100, nodeName="a"))
    assert (due_in(world), world.nodes("long"), world.nodes("short")) == (("large", 100), {"b": 1}, {"a": 1})
    world.wait(100)
    assert world.nodes("large") == {"a": 1}


def test_pods_that_no_node_could_hold_get_no_reservation():
    world = World(placing_queue(**BACKFILL), node("a", 4))
    world.submit(job("absurd", 5), job("w", 4))
    assert (due_in(world), world.admitted) == (None, ["w"])


def test_later_work_leaves_the_reserved_workload_its_budget():
    world = with_large_waiting(budget("b", "1.3"))
    world.submit(job("dear", 2, limit=1000))
    only(world, "dear", "BudgetExceeded")
    world.wait(100)
    assert world["large"].state == "Admitted"


def test_leaving_the_strategy_ends_the_reservation():
    world = with_large_waiting()
    world.submit(job("w", 4))
    world.apply(queue("q", 10))
    assert (due_in(world), world["w"].state) == (None, "Admitted")


def test_deep_in_a_line_of_many_shapes_the_first_that_fails_is_still_read():
    world = World(queue("q", 100, stopPolicy="Hold", **BACKFILL))
    world.apply(queue("q", 0, **BACKFILL))
    world.submit(*(job(f"small-{n}", 1, limit=100 + n) for n in range(20)), job("large", 100), job("later"))
    world.apply(queue("q", 100, **BACKFILL))
    assert (due_in(world), world["later"].state) == (("large", 119), "Pending")


AGEING = {"priorityAgeing": {"intervalSeconds": 60, "step": 5, "maxPriority": 12}}


def test_a_waiting_workload_ages_up_to_the_cap_and_runs_at_its_own_priority():
    world = World(queue("q", 1, within="LowerPriority", **AGEING))
    world.submit(job("running", priority=1), job("old"), job("above", 2, priority=20))
    seen = []
    for _ in range(4):
        world.wait(60)
        seen.append(world["old"].variants[0].priority)
    assert (seen, world["old"].due_at, world["above"].due_at, world.evictions()) == ([5, 10, 12, 12], None, None, [])
    world.submit(job("new", priority=1))
    world.finish("running")
    assert (world.events[-3].name, world.events[-3].type) == ("old", "Admitted")


def test_work_that_is_resumed_after_its_time_limit_loses_its_age():
    world = World(queue("q", 1, **AGEING))
    world.submit(job("resumed", limit=100))
    world.wait(90)
    world.submit(job("running"), job("waiting"))
    world.wait(40)
    world.activate("resumed")
    world.finish("running")
    assert world.admitted == ["waiting"]


def test_ageing_reaches_work_that_already_waits_and_ends_when_it_is_removed():
    world = World(queue("q", 0))
    world.submit(job("w"))
    world.wait(70)
    world.apply(queue("q", 0, **AGEING))
    assert (world["w"].variants[0].priority, world["w"].due_at) == (5, world.now + timedelta(seconds=50))
    world.apply(queue("q", 0))
    assert (world["w"].variants[0].priority, world["w"].due_at) == (0, None)


@pytest.mark.parametrize(
    ("spec", "starts"), [({}, False), (AGEING, False), (BACKFILL, False), (BACKFILL | AGEING, True)]
)
def test_only_backfill_with_ageing_ends_starvation_by_a_stream_of_higher_priority(spec, starts):
    world = World(queue("q", 4, **spec))
    for number in range(60):
        world.submit(job(f"small-{number}", 1, limit=25, priority=10))
        if not number:
            world.submit(job("large", 4, limit=25))
        world.wait(10)
    assert ("Admitted" in world.history("large")) == starts


def test_two_borrowers_in_one_round_do_not_both_take_what_is_spare():
    world = with_large_waiting(queue("x", 0, "team"), queue("y", 0, "team"), cohort="team")
    with world.at_once():
        world.submit(job("x", 2, "x"), job("y", 2, "y"))
    assert world.admitted == ["running", "x"]


def test_beyond_its_sight_a_reservation_names_no_time_but_still_binds(monkeypatch):
    monkeypatch.setattr(backfill_forecast, "MAX_ENDINGS", 2)
    world = World(queue("q", 5, **BACKFILL))
    world.submit(*(job(f"r{number}", limit=10 * number) for number in (1, 2, 3, 4)), job("large", 5))
    world.submit(job("long", limit=21), job("short", limit=20))
    assert (due_in(world), world["long"].state, world["short"].state) == (("large", None), "Pending", "Admitted")
    world.wait(40)
    assert world.admitted == ["large"]


def test_a_workload_that_fits_only_past_a_bookmark_is_booked_too():
    world = World(queue("q", {"a": 8, "b": 2}, **BACKFILL))
    pod_sets = [{"name": "driver", "requests": {"cpu": 2}}, {"name": "workers", "count": 7, "requests": {"cpu": 1}}]
    world.submit(job("running", 2, limit=100), {"name": "large", "queue": "q", "podSets": pod_sets})
    assert due_in(world) == ("large", 100)


def test_a_reservation_does_not_count_on_a_neighbour_giving_up_its_own_quota():
    world = World(queue("q", 4, "team", **BACKFILL), queue("other", 4, "team"))
    world.submit(job("theirs", 1, "other", limit=60), job("everything", 8), job("w", 1, limit=3600))
    assert (due_in(world), world["w"].state) == (("everything", None), "Admitted")


def test_past_use_does_not_take_a_reservation_over():
    by_usage = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
    world = with_large_waiting(local_queue("light", "q"), **by_usage)
    world.submit(job("w", 4, "light", limit=500))
    world.submit(job("next", 4, limit=500))
    world.wait(100)
    assert (world.admitted, due_in(world)) == (["large"], ("w", 500))


def test_on_nodes_the_time_is_found_with_few_placements(monkeypatch):
    world = World(placing_queue(**BACKFILL), [node(f"n{number}") for number in range(64)])
    world.submit(*(job(f"r{number}", limit=100 + number) for number in range(64)))
    plans, successive = [], checking.successive_plans
    monkeypatch.setattr(checking, "successive_plans", lambda plan: successive(lambda at: plans.append(1) or plan(at)))
    world.submit(job("large", count=50))
    assert (due_in(world), 0 < len(plans) <= 14) == (("large", 149), True)


def test_a_pass_counts_the_work_of_its_forecasts():
    world = World(queue("q", 200, **BACKFILL), max_changes=2)
    world.submit(*(job(f"r{number}", limit=100 + number) for number in range(199)), job("large", 200))
    world.auto = False
    world.submit(*(job(f"w{number}", 1, limit=1000 + number) for number in range(3)))
    world.run_pass("queue/q")
    assert world.wakeups


def test_time_limits_make_shapes_only_where_they_matter():
    world = World(queue("q", 0, "team"))
    world.submit(job("short", limit=1), job("long", limit=2))
    for change in (budget("b", 1, namespace="default"), queue("other", 0, "team", **BACKFILL)):
        assert world["short"].variants[0].shape == world["long"].variants[0].shape
        world.apply(change)
        assert world["short"].variants[0].shape != world["long"].variants[0].shape
        world.remove("Budget", "b")
