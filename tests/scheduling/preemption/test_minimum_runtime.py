"""A workload is nobody's victim until it has run for its queue's minimum."""

from tests.service.reporting.test_blockers import only
from tests.support.node_builders import node, placing_queue
from tests.support.quota_builders import check, job, queue
from tests.support.world import World


def test_the_preemptor_waits_and_is_woken_when_the_time_is_up():
    world = World(queue("q", 1, within="LowerPriority", minimum=60))
    world.submit(job("low"), job("high", priority=1))
    world.wait(59)
    only(world, "high", "InsufficientQuota", "until 2030-01-01T00:01:00Z", preemption="MinimumRuntime")
    world.wait(1)
    assert (world.admitted, world.evictions()) == (["high"], [("low", "InClusterQueue")])


def test_an_older_victim_is_taken_instead():
    world = World(queue("q", 2, within="LowerPriority", minimum=60))
    world.submit(job("old", priority=1))
    world.wait(60)
    world.submit(job("young"), job("high", priority=2))
    assert world.admitted == ["high", "young"]


def test_the_victims_queue_sets_it_and_each_attempt_has_it_anew():
    world = World(queue("lender", 1, "team", reclaim="Any"), queue("borrower", 0, "team", minimum=60))
    world.submit(job("borrowed", 1, "borrower"))
    for attempt in (1, 2):
        world.submit(job(f"owner-{attempt}", 1, "lender"))
        assert (world.admitted, world["borrowed"].attempt) == (["borrowed"], attempt)
        world.wait(60)
        assert world.admitted == [f"owner-{attempt}"]
        world.finish(f"owner-{attempt}")


def test_a_reservation_has_not_run_and_has_nothing_to_lose():
    world = World(check("c"), queue("q", 1, within="LowerPriority", minimum=60, checks={"c": None}))
    world.submit(job("low"), job("high", priority=1))
    assert world.names("QuotaReserved") == ["high"]


def test_workloads_that_evict_each_other_still_come_to_rest():
    world = World(*(queue(name, 2, "team", reclaim="Any", minimum=10) for name in "ab"))
    world.submit(*(job(name, 1, name, count=4, minCount=1) for name in "ab"))
    world.wait(1000)
    assert 0 < len(world.evictions()) <= 7
    assert [each.due_at for each in world.workloads.values()] == [None, None]


def test_a_stream_of_protected_borrowers_does_not_starve_the_lender():
    world = World(queue("lender", 4, "team", reclaim="Any"), queue("borrower", 0, "team", minimum=100))
    world.submit(job("first", 1, "borrower"))
    world.wait(45)
    world.submit(job("second", 1, "borrower"), job("owner", 4, "lender"))
    for number in range(2):
        world.wait(45)
        world.submit(job(f"later-{number}", 1, "borrower"))
    assert (world.admitted, world.evictions()) == (["first", "second"], [])
    world.wait(10)
    assert world.admitted == ["owner"]


def test_explain_names_the_minimum_runtime_when_only_nodes_are_lacking():
    world = World(placing_queue("q", {"a": 8}, within="LowerPriority", minimum=60), node("n", {"cpu": 2}, "rack"))
    world.submit(job("young", 2), job("high", 2, priority=1))
    only(world, "high", "InsufficientNodes", "until 2030-01-01T00:01:00Z", preemption="MinimumRuntime")


def test_claims_that_share_a_protected_victim_evict_it_although_another_is_leaving_by_then():
    world = World(placing_queue(within="LowerPriority", minimum=60), [node("a", 3), node("b", 3)])
    world.submit(job("slow", 3, grace=600))
    world.wait(10)
    world.submit(job("quick", 3))
    world.submit(*(job(f"p{number}", priority=priority) for number, priority in enumerate([3, 3, 6, 1])))

    world.wait(60)

    assert (world.admitted, world.names("Evicting")) == (["p0", "p1", "p2"], ["slow"])
