"""Quota that other workloads hold counts for a new version only if it may preempt them."""

import random

import pytest

from queueing.model.lifecycle import commands
from queueing.service.operations import upkeep
from tests.rollouts.systems import Cluster, agent, machines
from tests.rollouts.test_impossible_versions import NODES, finish, four, uids
from tests.support.node_builders import placing_queue
from tests.support.quota_builders import cohort, configuration, job

LOWER = "LowerPriority"
WHY = "can have 1 at most beside the other instances and the workloads that it cannot preempt"
SHARED = {"quota": 8, "cohort": "all"}
BORROWING = {"quota": 4, "cohort": "all", "reclaim": "Any"}

# Each has the options of the instances' queue, and the queue and the priority of a workload that takes what is left.
OBSTACLES = {
    "no preemption": ({"quota": 8}, "q", 0),
    "a higher priority": ({"quota": 8, "within": LOWER}, "q", 9),
    "an equal priority": ({"quota": 8, "within": LOWER}, "q", 5),
    "only reclaim, and its own queue": (SHARED | {"reclaim": "Any"}, "q", 0),
    "a borrower, and no reclaim": (SHARED | {"within": LOWER}, "other", 0),
    "a borrower of a higher priority": (SHARED | {"reclaim": LOWER}, "other", 9),
    "a borrower, and it would borrow too": (BORROWING, "other", 0),
    "above the threshold": (BORROWING | {"borrow": {"policy": LOWER, "maxPriorityThreshold": 1}}, "other", 2),
    "it is larger than its own quota": ({"quota": 1, "cohort": "all", "within": LOWER}, "q", 0),
}
VICTIMS = {
    "a lower priority": ({"quota": 8, "within": LOWER}, "q", 4),
    "a borrower": (SHARED | {"reclaim": "Any"}, "other", 9),
    "a borrower of a lower priority": (SHARED | {"reclaim": LOWER}, "other", 4),
    "borrowing within the cohort": (BORROWING | {"borrow": {"policy": LOWER}}, "other", 4),
}


def crowded(options, queue, priority):
    """Of a quota of 8 in all, four instances of priority 5 hold 1 each, and a workload holds the rest."""
    others = placing_queue("other", 0, "all"), cohort("all", quota=8 - options["quota"])
    cluster = four(*others, first=agent(spec={"priority": 5}), **options)
    cluster.submit(job("held", 4, queue, priority=priority))
    assert "held" in cluster.admitted
    return cluster


@pytest.mark.parametrize("name", ["main", "renamed"])
@pytest.mark.parametrize("case", OBSTACLES)
def test_no_instance_stops_until_work_that_it_cannot_preempt_has_ended(case, name):
    before = uids(cluster := crowded(*OBSTACLES[case]))
    cluster.apply(agent("v2", 2, pods={"name": name}, spec={"priority": 5}))
    assert uids(cluster) == before
    assert "4 keep an older version" in cluster.status["message"] and cluster.status["message"].endswith(WHY)
    cluster.finish("held")
    finish(cluster)
    assert (cluster.running(name), cluster.status["state"]) == ({"v2": NODES}, "Succeeded")


@pytest.mark.parametrize("case", VICTIMS)
def test_work_that_it_may_preempt_is_no_obstacle(case):
    cluster = crowded(*VICTIMS[case]).roll_out(agent("v2", 2, spec={"priority": 5}))
    assert (cluster.running(), cluster["held"].state) == ({"v2": NODES}, "Pending")


def test_a_version_of_the_same_size_needs_no_more_quota():
    cluster = crowded(*OBSTACLES["no preemption"]).roll_out(agent("v2"))
    assert (cluster.running(), cluster["held"].state) == ({"v2": NODES}, "Admitted")


def test_a_higher_priority_counts_on_no_victim_that_would_go_after_the_instances_that_must_stay():
    cluster = crowded({"quota": 8, "within": LOWER}, "q", 6)
    before = uids(cluster)
    cluster.apply(agent("v2", 3, spec={"priority": 9}))
    assert uids(cluster) == before
    assert cluster.roll_out(agent("v2", 2, spec={"priority": 9})).running() == {"v2": NODES}


def test_a_queue_within_its_own_quota_loses_nothing_whatever_its_priorities():
    cluster = four(placing_queue("owner", 4, "all"), placing_queue("other", 0, "all"), reclaim=LOWER, **SHARED)
    cluster.submit(job("low", 4, "owner", priority=-1), job("high", 4, "other", priority=9))
    before = uids(cluster)
    cluster.apply(agent("v2", 2))
    assert uids(cluster) == before


def test_the_quota_of_its_own_cohort_can_be_had_back():
    tree = cohort("all"), cohort("ours", "all", 8), placing_queue("other", 0, "all")
    cluster = four(*tree, quota=0, cohort="ours", reclaim="Any")
    cluster.submit(job("held", 4, "other"))
    assert cluster.roll_out(agent("v2", 2)).running() == {"v2": NODES}


def test_but_not_if_it_must_first_preempt_in_its_own_queue_to_be_within_that():
    tree = cohort("all", quota=4), cohort("ours", "all", 5), placing_queue("other", 0, "all")
    cluster = four(*tree, quota=0, cohort="ours", reclaim="Any", within=LOWER, borrow={"policy": LOWER})
    cluster.submit(job("low", 1, priority=-1), job("held", 4, "other"))
    cluster.apply(cohort("all", quota=3), agent("v2", 2))
    assert cluster.running() == {"v1": NODES}


def test_the_service_counts_it_and_goes_on_once_it_is_free(site, service):
    site.apply(*placing_queue(quota=6, within=LOWER), *machines("a", "b", "c", cpu=16))
    site.roll_out(agent())
    service.submit("high", queue="q", cpu=2, priority=1)
    service.submit("low", queue="q", priority=-1)
    service.settle()
    site.apply(agent("v2", 2, maxParallel=3))
    assert site.running() == {"a": "v2", "b": "v1", "c": "v1"}
    assert site.shows("message")[0].endswith(WHY)

    service.change("high", commands.delete)
    service.sql("UPDATE rollouts SET due_at = now() WHERE due_at < now() + interval '31 s'")
    upkeep.wake_rollouts(service)
    service.settle()
    assert site.running() == dict.fromkeys("abc", "v2")


@pytest.mark.parametrize("seed", range(100))
def test_the_scheduler_admits_every_replacement_that_the_rollout_starts(seed):
    draw = random.Random(seed)
    policies = {
        "within": draw.choice([None, LOWER, "LowerOrNewerEqualPriority"]),
        "reclaim": (reclaim := draw.choice([None, LOWER, "Any"])),
        "borrow": draw.choice([None, {"policy": LOWER}]) if reclaim else None,
    }
    tree = [cohort("all", quota=4), cohort("left", "all", draw.randint(0, 3)), cohort("right", "all")]
    tree += [placing_queue(name, draw.randint(0, 4), draw.choice(["left", "right"])) for name in "xy"]
    tree += [configuration(fairSharing={})] if draw.random() < 0.3 else []
    cluster = Cluster([], machines(*NODES, cpu=99), *tree, quota=draw.randint(0, 9), cohort="left", **policies)
    cluster.roll_out(agent(spec={"priority": 9}))
    for number in range(8):
        cluster.submit(job(f"w{number}", draw.randint(1, 3), draw.choice("qxy"), priority=draw.randint(0, 4)))
    for name in cluster.names("Pending"):
        cluster.delete(name)
    cluster.apply(agent(spec={"priority": 2}))
    cluster.apply(agent("v2", draw.randint(2, 4), spec={"priority": draw.choice([2, 4])}, maxParallel=seed % 3))
    finish(cluster)
    # A victim that waits for its turn may take the quota that an instance frees, like any waiting work.
    has_come_back = any(each.attempt > 1 for each in cluster.workloads.values() if not each.terms.system_workload)
    assert has_come_back or sorted(each for nodes in cluster.running().values() for each in nodes) == NODES
