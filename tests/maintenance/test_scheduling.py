"""What windows do to admission and to running work, in the pure scheduler."""

import pytest

from queueing.scheduling.explain.workload import explain
from tests.maintenance.windows import at, window
from tests.rollouts.systems import Cluster, agent
from tests.support import quota_builders as build
from tests.support.node_builders import flavor, node, placing_queue
from tests.support.quota_builders import job, queue
from tests.support.world import World

STD = {"flavors": ["std"]}
RACKS = [node("a", 4, "r1"), node("b", 4, "r2")]


def blockers(world, name):
    snapshot = world.snapshot(world.catalog.scheduling_group_of(world[name].cluster_queue))
    return explain(snapshot, world[name], world.now).blockers


@pytest.fixture(params=["flavor", "nodes"])
def site(request):
    """Makes a world with 4 cpu in one place, and windows over that place."""

    def make(*periods, lead=None, **spec):
        on_nodes = request.param == "nodes"
        place = {"rack": "r1"} if on_nodes else STD
        windows = [window(*each, f"m{number}", lead=lead, **place) for number, each in enumerate(periods)]
        world = World([*placing_queue(**spec), RACKS[0]] if on_nodes else queue("q", 4, **spec), windows)
        world.close = lambda opens, ends: world.apply(window(opens, ends, "m0", lead=lead, **place))
        return world

    return make


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "Backfill"])
def test_only_work_that_ends_in_time_starts_and_the_rest_starts_at_the_end(site, strategy):
    world = site((100, 200), queueingStrategy=strategy)
    world.submit(job("endless"), job("long", limit=101), job("slow", limit=90, grace=11))
    world.submit(job("short", limit=90, grace=10))
    assert world.admitted == ["short"]
    world.wait(150)
    world.submit(job("during", limit=1))
    world.wait(49)
    assert (world.admitted, world.evictions()) == ([], [("short", "MaximumExecutionTimeExceeded")])
    world.wait(1)
    assert world.admitted == ["during", "endless", "long", "slow"]


def test_long_work_uses_other_flavors_and_nodes():
    world = World(queue("q", {"std": 4, "spare": 1}), window(100, 200, **STD))
    world.submit(job("long"), job("short", limit=10))
    assert (world.flavor("long"), world.flavor("short")) == ("spare", "std")

    world = World(placing_queue(), RACKS, window(100, 200, rack="r1"))
    world.submit(job("long", 4), job("short", 4, limit=10))
    assert (world.nodes("long"), world.nodes("short")) == ({"b": 1}, {"a": 1})


def test_a_selector_closes_a_flavor_without_nodes_whose_labels_match_it():
    labelled = [flavor(name, nodeLabels={"zone": name}) for name in ("east", "west")]
    world = World(queue("q", {"east": 4, "west": 4})[2:], labelled, window(100, 200, zone="east"))
    world.submit(job("long"))
    assert world.flavor("long") == "west"
    world.apply(window(-5, 200, "all"))
    assert (world.admitted, world.evictions()) == ([], [("long", "MaintenanceWindow")])


def test_what_remains_has_stopped_by_the_start_and_comes_back(site):
    world = site()
    world.submit(job("endless", grace=20), job("long", limit=500), job("short", limit=100))
    world.heartbeat("long")
    world.close(100, 200)
    world.wait(67)
    assert world.admitted == ["endless", "long", "short"]
    world.wait(1)
    assert world.names("Evicting") == ["long"]
    world.heartbeat("long")
    world.wait(31)
    assert sorted(world.evictions()) == [("endless", "MaintenanceWindow"), ("long", "MaintenanceWindow")]
    assert world["long"].message == "MaintenanceWindow m0 begins at 2030-01-01T00:01:40Z"
    world.wait(101)
    assert (world.admitted, world["long"].run.requeues) == (["endless", "long"], 0)


@pytest.mark.parametrize(("opens", "stopped_at"), [(10, 10), (-10, 30)])
def test_short_notice_cuts_the_grace_period(site, opens, stopped_at):
    world = site()
    world.submit(job("w", grace=600))
    world.close(opens, 200)
    assert world["w"].run.eviction.grace_ends_at == at(stopped_at)
    world.wait(stopped_at)
    assert world["w"].state == "Pending"


def test_a_grace_period_that_began_for_another_reason_ends_at_the_start_too(site):
    world = site((100, 200))
    world.submit(job("w", limit=95))
    world.heartbeat("w")
    world.wait(95)
    world.heartbeat("w")
    assert (world["w"].reason, world["w"].run.eviction.grace_ends_at) == ("MaximumExecutionTimeExceeded", at(100))


def test_a_silent_runner_keeps_its_quota_until_it_hears_and_has_had_a_moment(site):
    world = site()
    world.submit(job("w", grace=20, leaseSeconds=300))
    world.heartbeat("w")
    world.close(50, 400)
    world.wait(60)
    world.heartbeat("w")
    assert (world["w"].state, world["w"].run.eviction.grace_ends_at) == ("Evicting", at(65))


def test_a_lead_time_lets_work_without_a_limit_start_until_then(site):
    world = site((1000, 2000), lead=300)
    world.submit(job("early"), job("too-long", limit=1001))
    world.wait(700)
    world.submit(job("late"))
    assert world.admitted == ["early"]


def test_work_is_not_started_again_in_its_own_grace_period(site):
    world = site((1000, 2000), lead=0)
    world.submit(job("slow", grace=500))
    world.wait(499)
    world.release("slow")
    world.submit(job("quick", grace=5))
    assert (world.admitted, world["slow"].attempt) == (["quick"], 1)


def test_overlapping_and_successive_windows_each_count(site):
    world = site((100, 300), (200, 400), (500, 600))
    world.submit(job("between", limit=100, grace=0), job("after", limit=101))
    world.finish("between")
    world.wait(150)
    world.submit(job("gap", limit=100))
    world.wait(249)
    assert world.admitted == []
    world.wait(1)
    assert world.admitted == ["gap"]
    world.wait(200)
    assert world.admitted == ["after"]


def test_a_window_can_be_moved_shortened_and_deleted(site):
    world = site((100, 900))
    world.submit(job("w", limit=500))
    world.close(500, 900)
    assert world.admitted == ["w"]
    world.close(0, 900)
    world.close(0, 50)
    world.wait(50)
    assert (world.admitted, world["w"].attempt) == (["w"], 2)
    world.close(100, 900)
    world.remove("MaintenanceWindow", "m0")
    world.wait(200)
    assert (world.admitted, world["w"].attempt) == (["w"], 2)


def test_the_timer_outlives_the_workload_that_had_it(site):
    world = site((0, 100))
    world.submit_copies(job("w"), 3)
    world.delete("w-0")
    world.deactivate("w-1")
    world.wait(100)
    assert world.admitted == ["w-2"]


def test_nodes_join_and_leave_a_window_by_their_labels():
    world = World(placing_queue(), RACKS[1], window(0, 200, rack="r1"))
    world.submit(job("first", 4), job("second", 4))
    world.apply(RACKS[0])
    assert world.admitted == ["first"]
    world.apply(node("a", 4, "r2"))
    assert world.nodes("second") == {"a": 1}
    world.apply(node("b", 4, "r1"))
    assert (world.admitted, world.evictions()) == (["second"], [("first", "MaintenanceWindow")])


@pytest.mark.parametrize(("limit", "nodes"), [(150, {"a": 1}), (151, None), (None, None)])
def test_a_failed_node_is_replaced_only_by_one_that_stays_open_long_enough(limit, nodes):
    world = World(placing_queue(), RACKS[1])
    world.submit(job("w", limit=limit))
    world.wait(60)
    world.apply(RACKS[0], window(150, 200, rack="r1"))
    world.remove("Node", "b")
    assert world.nodes("w") == nodes


def test_a_reservation_is_released_once_it_is_too_late_to_start(site):
    world = site(checks={"c": None})
    world.apply(build.check("c"))
    world.close(100, 200)
    world.submit(job("w", limit=60))
    world.wait(40)
    assert world["w"].state == "QuotaReserved"
    world.wait(1)
    assert (world["w"].state, world["w"].reason) == ("Pending", "MaintenanceWindow")
    world.wait(159)
    assert world["w"].state == "QuotaReserved"


@pytest.mark.parametrize(("after_eviction", "during"), [("KeepFlavor", None), (None, "spare")])
def test_a_pinned_workload_waits_for_its_flavor_only_if_it_keeps_that(after_eviction, during):
    world = World(queue("q", {"std": 4, "spare": 4}, **build.race(build.HOLD, after_eviction=after_eviction)))
    world.submit(job("w"))
    world.apply(window(0, 100, **STD))
    assert world.flavor("w") == during
    world.wait(100)
    assert world.flavor("w") == (during or "std")


@pytest.mark.parametrize(("limit", "preempts"), [(60, True), (80, False), (None, False)])
def test_a_preemptor_evicts_only_if_it_fits_after_its_victims_grace_period(site, limit, preempts):
    world = site((100, 200), within="LowerPriority")
    world.submit(job("victim", 4, limit=70, grace=30), job("urgent", 4, limit=limit, priority=1))
    assert (world["victim"].state == "Evicting") is preempts
    assert ("MaintenanceWindow" in [each.reason for each in blockers(world, "urgent")]) is not preempts
    world.wait(30)
    assert world.admitted == ["urgent" if preempts else "victim"]


@pytest.mark.parametrize(("limit", "claimant"), [(300, "high"), (800, "preemptor")])
def test_a_higher_priority_takes_a_claim_only_if_it_fits_after_that_ones_victim(site, limit, claimant):
    world = site((1000, 5000), within="LowerPriority")
    world.submit(job("bystander", 2, priority=7, grace=600, limit=300), job("victim", 2, grace=600, limit=300))
    world.submit(job("preemptor", 2, priority=5, limit=100))

    world.submit(job("high", 2, priority=6, limit=limit))

    assert [each.workload_id for each in world.queues["q"].preemptors] == [world[claimant].id]


def test_a_preemptor_takes_its_victim_on_a_node_that_stays_open():
    world = World(placing_queue(within="LowerPriority"), RACKS, window(100, 200, rack="r1"))
    world.submit(job("on-b", 4, grace=30), job("on-a", 4, limit=70, grace=30), job("urgent", 4, limit=80, priority=1))
    assert world.names("Evicting") == ["on-b"]


def test_a_preemptor_that_waits_for_its_victim_takes_what_a_window_gives_back():
    world = World(queue("q", {"std": 4, "spare": 4}, within="LowerPriority"))
    world.apply(window(0, 100, **STD))
    world.submit(job("victim", 4, grace=600), job("urgent", 4, priority=1))
    world.wait(100)
    assert (world.flavor("urgent"), world["victim"].state) == ("std", "Evicting")


def test_under_strict_fifo_the_head_is_first_again_at_the_end(site):
    world = site((100, 200), queueingStrategy="StrictFIFO")
    world.submit(job("first", 4), job("second", 4, limit=50), job("third", 4, limit=60))
    world.wait(200)
    assert world.admitted == ["first"]


def test_backfill_reserves_for_the_end_and_keeps_the_open_nodes_for_then():
    world = World(placing_queue(queueingStrategy="Backfill"), RACKS, window(100, 200, rack="r1"))
    world.submit(job("wide", 4, count=2, limit=500), job("late", 4, limit=201), job("fits", 4, limit=200))
    assert (world.admitted, world.queues["q"].booking.at) == (["fits"], at(200))
    world.wait(200)
    assert world.admitted == ["wide"]


def test_backfill_finds_the_last_moment_before_a_window(site):
    world = site((100, 200), queueingStrategy="Backfill")
    world.submit(*(job(f"w{each}", "250m", limit=each) for each in (10, 20, 30, 40, 50, 60, 70, 80)))
    world.submit(job("head", "3250m", limit=50))
    assert world.queues["q"].booking.at == at(50)
    world.close(99, 200)
    assert world.queues["q"].booking.at == at(200)


def test_backfill_counts_on_the_eviction_of_work_without_a_limit(site):
    world = site(queueingStrategy="Backfill")
    world.submit(job("endless", 4), job("head", 4, limit=10))
    assert world.queues["q"].booking.at is None
    world.close(100, 200)
    assert world.queues["q"].booking.at == at(200)


def test_the_explanation_names_the_window_and_the_time_that_is_left(site):
    world = site((100, 200))
    world.submit(job("w", limit=3600))
    first = blockers(world, "w")[0]
    assert (first.reason, first.window, first.until, first.flavor) == ("MaintenanceWindow", "m0", at(200), "std")
    assert first.message.endswith("and it could run for 1:00:00. Only work that ends within 0:01:40 starts there.")
    world.wait(100)
    assert blockers(world, "w")[0].message.endswith("until 2030-01-01T00:03:20Z.")


def test_a_window_is_not_blamed_for_nodes_that_are_full_anyway():
    world = World(placing_queue(), RACKS, window(100, 200, rack="r1"))
    world.submit(job("on-b", 4), job("on-a", 4, limit=9), job("w", 4))
    (only,) = blockers(world, "w")
    assert (only.reason, only.nodes) == ("InsufficientNodes", {"MaintenanceWindow": 1, "InsufficientRoom": 1})


def test_instances_run_until_the_window_and_a_rollout_goes_on_without_its_nodes():
    world = Cluster([], RACKS, window(1000, 5000, rack="r1"))
    assert world.roll_out(agent("v1")).running() == {"v1": ["a", "b"]}
    world.wait(1000)
    assert world.running() == {"v1": ["b"]}
    assert world.roll_out(agent("v2")).running() == {"v2": ["b"]}
    world.wait(4000)
    assert world.running() == {"v2": ["a", "b"]}


def test_a_window_clears_a_flavor_that_has_left_its_queue():
    world = World(queue("q", 4))
    world.submit(job("w"))
    world.apply(queue("q", {"spare": 4}))
    world.apply(window(100, 200, **STD))
    world.wait(100)
    assert (world.flavor("w"), world.evictions()) == ("spare", [("w", "MaintenanceWindow")])


def test_a_window_rewrites_no_workload_of_other_flavors():
    world = World(queue("q", 4), queue("other", {"spare": 1}))
    world.submit_copies(job("w", queue="other"), 2)
    before = dict(world.workloads)
    world.apply(window(0, 100, **STD))
    assert world.workloads == before


def test_evicted_work_keeps_the_rest_of_its_time_limit(site):
    world = site()
    world.submit(job("w", limit=500))
    world.wait(100)
    world.close(0, 1000)
    world.wait(900)
    assert world.evictions() == [("w", "MaintenanceWindow")]
    assert (world.admitted, world["w"].run.execution_seconds, world["w"].run.must_end_by) == (["w"], 100, at(1400))
