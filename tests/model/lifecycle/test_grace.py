"""A victim keeps its quota for as long as its work may run, and another team waits 15 minutes at most."""

import pytest

from queueing.manifests import read_submission
from queueing.model.lifecycle import commands, runner_reports
from queueing.model.lifecycle.fencing import Fence
from tests.support.node_builders import node, nodes, placing_queue, taint
from tests.support.quota_builders import job, local_queue, queue
from tests.support.world import World

MONTH = 30 * 86400


def preempted(*, claimed=True, **terms):
    world = World(queue("q", 1, within="LowerPriority"))
    world.submit(job("victim", **terms))
    if claimed:
        world.heartbeat("victim")
    world.submit(job("urgent", priority=1))
    return world


def seconds_until_admitted(world, name, beating=None):
    start = world.now
    while world[name].state != "Admitted":
        assert (world.now - start).total_seconds() < 7200, "it waits for hours"
        if beating and world[beating].running:
            world.heartbeat(beating)
        world.wait(5)
    return (world[name].admitted_at - start).total_seconds()


@pytest.mark.parametrize(
    ("terms", "seconds"),
    [
        ({}, 900),
        ({"grace": 10}, 900),
        ({"grace": 0, "leaseSeconds": 600}, 0),
        ({"claimed": False}, 0),
        ({"claimed": False, "leaseSeconds": 600}, 0),
        ({"claimed": False, "leaseSeconds": 600, "grace": 10}, 10),
        ({"leaseSeconds": 600}, 600),
        ({"leaseSeconds": 600, "grace": 10}, 600),
        ({"leaseSeconds": 20}, 20),
    ],
)
def test_how_long_a_victim_that_says_nothing_keeps_its_quota(terms, seconds):
    assert seconds_until_admitted(preempted(**terms), "urgent") == seconds


@pytest.mark.parametrize(("grace", "seconds"), [(None, 30), (10, 10)])
def test_a_victim_whose_runner_has_heard_keeps_its_quota_for_the_grace_period(grace, seconds):
    assert seconds_until_admitted(preempted(grace=grace), "urgent", beating="victim") == seconds


def test_a_runner_that_hears_late_gets_a_whole_grace_period_and_no_more():
    world = preempted(leaseSeconds=600)
    world.wait(100)
    assert seconds_until_admitted(world, "urgent", beating="victim") == 30
    assert world["victim"].state == "Pending"


def test_a_heartbeat_whose_answer_may_be_lost_does_not_count_as_hearing():
    world = preempted(leaseSeconds=600)
    for _ in range(59):
        world.act("victim", runner_reports.heartbeat, Fence(attempt=1), False)
        world.wait(10)
    assert seconds_until_admitted(world, "urgent") == 10


def test_a_release_ends_the_wait_and_the_next_attempt_starts_unclaimed():
    world = preempted(leaseSeconds=600)
    world.release("victim")
    world.finish("urgent")
    world.submit(job("again", priority=1))
    assert (world.admitted, world["victim"].evictions) == (["again"], 2)


@pytest.mark.parametrize("end", [commands.finish, commands.delete, commands.deactivate])
def test_ending_claimed_work_waits_for_it_unless_forced(end):
    world = World(queue("q", 1))
    world.submit(job("w"), job("next"))
    world.heartbeat("w")
    world.act("w", end)
    assert (world["w"].state, world.admitted) == ("Evicting", [])
    world.act("w", lambda journal, workload: end(journal, workload, force=True))
    assert world.admitted == ["next"]


def test_a_queues_cap_on_grace_periods_bounds_the_default():
    world = World(queue("q", 1, within="LowerPriority", maxSubmitterGracePeriodSeconds=5))
    world.submit(job("victim"))
    world.heartbeat("victim")
    world.submit(job("urgent", priority=1))
    assert seconds_until_admitted(world, "urgent", beating="victim") == 5


@pytest.mark.parametrize(("beating", "seconds"), [("w", 105), (None, 130)])
def test_a_runner_that_is_out_of_touch_at_its_time_limit_does_not_know_the_cap(beating, seconds):
    world = World(queue("q", 1, maxSubmitterGracePeriodSeconds=5))
    world.submit(job("w", limit=100, leaseSeconds=600), job("next"))
    world.heartbeat("w")
    assert seconds_until_admitted(world, "next", beating) == seconds


def test_a_long_lease_is_no_way_past_the_time_limit():
    world = World(queue("q", 1))
    world.submit(job("w", limit=100, leaseSeconds=MONTH), job("next"))
    world.heartbeat("w")
    assert seconds_until_admitted(world, "next") == 130


@pytest.mark.parametrize("cancels", [False, True])
def test_in_a_shared_queue_a_long_grace_period_is_none_either(cancels):
    world = World(queue("q", 1, "all"))
    world.submit(job("w", limit=100, grace=MONTH), job("next"))
    if cancels:
        world.finish("w")
    assert seconds_until_admitted(world, "next") == 1000


def borrowing(cap=None, **terms):
    lender = queue("lender", 1, "all", reclaim="Any", maxSubmitterGracePeriodSeconds=cap)
    world = World(lender, queue("q", 0, "all"))
    world.submit(job("borrower", **terms))
    world.heartbeat("borrower")
    return world


@pytest.mark.parametrize("beating", [None, "borrower"])
@pytest.mark.parametrize("before", [None, World.finish, World.deactivate])
@pytest.mark.parametrize("terms", [{"grace": MONTH}, {"grace": MONTH, "leaseSeconds": MONTH}])
def test_no_grace_period_keeps_quota_from_its_owner_for_over_15_minutes(terms, before, beating):
    world = borrowing(**terms)
    if before:
        before(world, "borrower")
        world.heartbeat("borrower")
    world.submit(job("owner", queue="lender"))
    assert seconds_until_admitted(world, "owner", beating) == 900


@pytest.mark.parametrize(("silence", "lease"), [(0, MONTH), (890, MONTH), (880, 890)])
def test_neither_does_a_lease_or_hearing_at_the_last_moment(silence, lease):
    world = borrowing(leaseSeconds=lease)
    world.submit(job("owner", queue="lender"))
    world.wait(silence)
    assert silence + seconds_until_admitted(world, "owner", "borrower" if silence else None) == 900


@pytest.mark.parametrize(("cap", "beating", "seconds"), [(60, "borrower", 60), (60, None, 660), (3600, None, 3600)])
def test_the_lenders_cap_binds_a_borrower_but_does_not_cut_off_a_silent_one(cap, beating, seconds):
    world = borrowing(cap, grace=MONTH, leaseSeconds=660 if cap == 60 else None)
    world.submit(job("owner", queue="lender"))
    assert seconds_until_admitted(world, "owner", beating) == seconds


def test_in_a_shared_queue_the_limit_holds_between_namespaces_and_not_within_a_team():
    world = World(queue("q", 2, within="LowerPriority"), local_queue("q", "q", "other"))
    world.submit(job("first", grace=3600), job("second", grace=3600), job("own", priority=1))
    assert seconds_until_admitted(world, "own") == 3600
    world.submit(job("stranger", namespace="other", priority=1))
    assert seconds_until_admitted(world, "other/stranger") == 900


def test_a_slow_workload_that_the_lender_does_not_need_keeps_its_grace_period():
    world = World(queue("lender", 1, "all", reclaim="Any"), queue("q", 0, "all"), queue("third", 1, "all"))
    world.submit(job("slow", queue="third", grace=3600), job("borrower", grace=10))
    world.deactivate("slow")
    ends_at = world["slow"].run.eviction.quota_held_until
    world.submit(job("owner", queue="lender"))
    assert seconds_until_admitted(world, "owner") == 10
    assert world["slow"].run.eviction.quota_held_until == ends_at


@pytest.mark.parametrize(("hears_after", "moves_after"), [(None, 300), (100, 130)])
def test_pods_on_a_failing_node_keep_their_room_until_their_runner_has_heard(hears_after, moves_after):
    world = World(placing_queue(), nodes(a=1))
    world.submit(job("w", leaseSeconds=300, topologyRequest={"unconstrained": True}))
    world.heartbeat("w")
    world.apply(node("b", 1), node("a", 1, taints=[taint("broken", "NoExecute")]))
    if hears_after:
        world.wait(hears_after)
        world.heartbeat("w")
    world.wait(moves_after - (hears_after or 0) - 1)
    assert world.nodes("w") == {"a": 1}
    world.wait(1)
    assert world.nodes("w") == ({"b": 1} if hears_after else None)


def template(seconds):
    spec = {"containers": [{"resources": {"requests": {"cpu": 1}}}], "terminationGracePeriodSeconds": seconds}
    return {"spec": spec}


@pytest.mark.parametrize(
    ("seconds", "annotation", "grace"),
    [
        ([None], None, None),
        ([120], None, 120),
        ([0], None, 0),
        ([5, 90], None, 90),
        ([5, None], None, 30),
        ([9], "7", 7),
    ],
)
def test_a_pods_termination_grace_period_is_read(seconds, annotation, grace):
    metadata = {"name": "w", "annotations": {"queueing/grace-period-seconds": annotation} if annotation else {}}
    pod_sets = [{"name": f"p{index}", "template": template(each)} for index, each in enumerate(seconds)]
    spec = {"queueName": "q", "podSets": pod_sets}
    manifests = [{"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "metadata": metadata, "spec": spec}]
    if len(seconds) == 1:
        metadata = metadata | {"labels": {"kueue.x-k8s.io/queue-name": "q"}}
        spec = {"template": template(seconds[0])}
        manifests.append({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
    assert {read_submission(each).terms.grace_period_seconds for each in manifests} == {grace}
