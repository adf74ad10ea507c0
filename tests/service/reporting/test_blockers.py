"""Each kind of blocker, from the scheduler's own code."""

import re

import msgspec
import pytest

from queueing.model.access import Caller, Role
from queueing.model.visibility import Visibility
from queueing.scheduling import group_state
from queueing.scheduling.explain.workload import explain
from queueing.scheduling.group_state import MAX_STRIKES
from tests.scheduling.histories import History
from tests.support import quota_builders as build
from tests.support.commands import ROOT
from tests.support.quota_builders import Quota, job, queue
from tests.support.recordings import FAMILIES, perform, scenarios, set_up
from tests.support.world import World

PAGE = (ROOT / "docs/reference/blockers.md").read_text()


def blockers(world, name):
    workload = world[name]
    found = explain(
        world.snapshot(world.catalog.scheduling_group_of(workload.cluster_queue)), workload, world.now
    ).blockers
    assert all(f"`{word}`" in PAGE for each in found for word in (each.reason, each.preemption) if word)
    return msgspec.to_builtins(found)


def only(world, name, reason, words="", **fields):
    (blocker,) = blockers(world, name)
    assert blocker["reason"] == reason
    assert words in blocker["message"]
    assert {field: blocker.get(field) for field in fields} == fields
    # To someone who may see none of these workloads, the same blocker names none.
    workload, visibility = (
        world[name],
        Visibility(world.catalog, Caller("outsider", Role.VIEWER, frozenset({"elsewhere"}))),
    )
    (told,) = explain(
        world.snapshot(world.catalog.scheduling_group_of(workload.cluster_queue)), workload, world.now, visibility
    ).blockers
    assert (told.reason, told.holders, told.used_by) == (reason, [], [])
    assert not re.search(r"workload \S+/", told.message)


def reasons(world, name):
    return [(each.get("flavor"), each["reason"]) for each in blockers(world, name)]


def flavor(name, **spec):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": {"name": name}, "spec": spec}


def limit(type, kind, name, amount):
    return {"type": type, "kind": kind, "name": name, "amount": amount}


def test_too_little_quota_comes_with_the_numbers_and_the_holders():
    world = World(queue("q", 4))
    world.submit(job("small", "500m"), job("large", 3, priority=2), job("w", 1, count=2))

    assert blockers(world, "w") == [
        {
            "reason": "InsufficientQuota",
            "message": "It needs 2 cpu on std, and 500m is available: ClusterQueue q has a nominalQuota of 4. "
            "Its queue does not preempt.",
            "podSet": "main",
            "flavor": "std",
            "resource": "cpu",
            "requested": "2",
            "available": "500m",
            "maximum": "4",
            "limit": limit("NominalQuota", "ClusterQueue", "q", "4"),
            "preemption": "Disabled",
            "usedBy": [{"clusterQueue": "q", "amount": "3500m"}],
            "holders": [
                {"namespace": "default", "name": "large", "clusterQueue": "q", "priority": 2, "amount": "3"},
                {"namespace": "default", "name": "small", "clusterQueue": "q", "priority": 0, "amount": "500m"},
            ],
        }
    ]
    assert blockers(world, "large") == []


@pytest.mark.parametrize(
    ("own", "left", "lender", "binds", "words"),
    [
        (Quota(1, borrow=2), 0, 9, limit("BorrowingLimit", "ClusterQueue", "q", "2"), "q has 1 and"),
        (1, Quota(0, borrow=2), 9, limit("BorrowingLimit", "Cohort", "left", "2"), "left has 1 and"),
        (1, 0, 2, limit("CohortQuota", "Cohort", "root", "3"), "root shares 3."),
        (1, 0, Quota(9, lend=2), limit("CohortQuota", "Cohort", "root", "3"), "keep back an unused 7"),
    ],
)
def test_the_limit_that_binds(own, left, lender, binds, words):
    world = World(build.cohort("left", "root", left), queue("q", own, "left"), queue("lender", lender, "root"))
    world.submit(job("first", 2), job("w", 2))

    only(world, "w", "InsufficientQuota", words, requested="2", available="1", maximum="3", limit=binds)


def test_why_it_does_not_preempt():
    quota = {"std": {"cpu": 4, "memory": "4Gi"}}
    world = World(queue("q", quota, "all", within="LowerPriority"), queue("other", 2, "all"))
    world.submit(job("low", 4), job("high", {"memory": "4Gi"}, priority=9), job("busy", 2, "other"))
    world.submit(job("equal", 1), job("big", 5, priority=5), job("both", {"cpu": 1, "memory": "1Gi"}, priority=5))

    only(world, "equal", "InsufficientQuota", "at priority 0", preemption="TooFewVictims")
    only(world, "big", "InsufficientQuota", preemption="WouldBorrow", requested="5", maximum="6")
    assert [(each["requested"], each["preemption"]) for each in blockers(world, "both")] == [
        ("1", "NotEnough"),
        ("1Gi", "TooFewVictims"),
    ]


def test_what_can_never_fit():
    world = World(queue("q", 4))
    world.submit(job("huge", 5), job("odd", {"example.com/gpu": 2}), job("partly", 1, count=9, minCount=6))

    only(world, "huge", "NeverFits", requested="5", available="4", maximum="4")
    only(world, "odd", "ResourceNotCovered", resource="example.com/gpu", requested="2", available="0")
    only(world, "partly", "NeverFits", requested="6")


def test_later_pod_sets_count_what_earlier_ones_take():
    world = World(queue("q", 4))
    pod_sets = [{"name": "driver", "requests": {"cpu": 2}}, {"name": "workers", "count": 3, "requests": {"cpu": 1}}]
    world.submit({"name": "w", "queue": "q", "podSets": pod_sets})

    only(world, "w", "NeverFits", podSet="workers", requested="5")


def driver_and_workers(**driver):
    pod_sets = [{"name": "driver", "requests": {"cpu": 4}, **driver}, {"name": "workers", "requests": {"cpu": 8}}]
    return {"name": "w", "queue": "q", "podSets": pod_sets}


def test_an_earlier_pod_set_that_may_go_elsewhere_rules_nothing_out():
    world = World(queue("q", {"small": 4, "big": 10}))
    world.submit(job("first", 4), driver_and_workers())

    assert reasons(world, "w") == [("small", "NeverFits"), ("big", "InsufficientQuota")]
    assert "12 cpu on big (including 4 for pod set driver)" in blockers(world, "w")[1]["message"]
    world.finish("first")
    assert world["w"].state == "Admitted"


def test_an_earlier_pod_set_with_one_possible_flavor_counts_for_good():
    world = World(queue("q", {"small": 3, "big": 10}))
    world.submit(driver_and_workers())

    assert reasons(world, "w") == [("small", "NeverFits"), ("big", "NeverFits")]


def test_messages_round_long_amounts_unless_that_hides_the_difference():
    world = World(queue("q", {"std": {"memory": "256Gi"}}))
    world.submit(job("first", {"memory": 2**38 - 247608103168}))
    world.submit(job("w", {"memory": "240Gi"}), job("close", {"memory": 247608103169}))

    only(world, "w", "InsufficientQuota", "240Gi memory on std, and about 230.6Gi is", available="247608103168")
    only(world, "close", "InsufficientQuota", "247608103169 memory on std, and 247608103168 is")


def test_a_workload_out_of_strikes():
    world = World(queue("q", 1))
    world.submit(job("low"), job("w", priority=5))
    world.apply(queue("q", 1, within="LowerPriority", stopPolicy="Hold"))  # Held, so that it has yet to preempt.
    assert reasons(world, "w") == [(None, "ClusterQueueStopped")]

    world["w"].strikes, world["w"].strike_epoch = (
        MAX_STRIKES,
        world.snapshot(world.catalog.scheduling_group_of("q")).epoch,
    )

    blocker = blockers(world, "w")[-1]
    assert (blocker["reason"], blocker["preemption"]) == ("InsufficientQuota", "OutOfStrikes")
    assert "preempted 3 times in a row" in blocker["message"]


def test_a_request_above_its_own_limit():
    world = World(queue("q", 4))
    container = {"name": "c", "resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}
    spec = {"queueName": "q", "podSets": [{"name": "main", "template": {"spec": {"containers": [container]}}}]}
    world.submit({**flavor("w", **spec), "kind": "Workload"})

    only(world, "w", "RequestExceedsLimit", resource="cpu")


def test_every_flavor_has_its_own_blocker():
    world = World(queue("q", {"tainted": 4, "arm": 4, "small": 1}))
    taint = {"key": "spot", "value": "true", "effect": "NoSchedule"}
    world.apply(flavor("tainted", nodeTaints=[taint]), flavor("arm", nodeLabels={"arch": "arm"}))
    world.submit(job("w", 2, nodeSelector={"arch": "x86"}))

    assert reasons(world, "w") == [
        ("tainted", "UntoleratedTaint"),
        ("arm", "NodeSelectorMismatch"),
        ("small", "NeverFits"),
    ]
    assert "spot=true" in blockers(world, "w")[0]["message"]
    assert "arch=arm does not match nodeSelector arch=x86" in blockers(world, "w")[1]["message"]


@pytest.mark.parametrize("race", [{}, build.race(build.HOLD)])
def test_its_allowed_flavors_have_left_the_queue(race):
    world = World(queue("q", {"old": 0, "new": 4}, **race))
    with world.at_once():
        world.submit(job("w", allowedFlavors=["old"]))
        world.apply(queue("q", {"new": 4}, **race))

    only(world, "w", "FlavorNotAllowed")


@pytest.mark.parametrize(
    ("manifests", "reason", "words"),
    [
        (queue("q", 4, stopPolicy="Hold"), "ClusterQueueStopped", "stopPolicy is Hold"),
        ([*queue("q", 4)[:-1], build.local_queue("q", "q", stopPolicy="Hold")], "LocalQueueStopped", "Hold"),
        (queue("q", 4)[1:], "FlavorNotFound", "ResourceFlavor std"),
        (queue("q", 4, checks={"absent": None}), "AdmissionCheckNotFound", "absent"),
        ([*queue("q", 4, "x"), build.cohort("x", "y"), build.cohort("y", "x")], "CohortCycle", "x -> y -> x"),
        (queue("q", 4, namespaceSelector={"matchLabels": {"a": "b"}}), "NamespaceNotSelected", "default"),
    ],
)
def test_a_queue_that_does_not_serve_it(manifests, reason, words):
    world = World(manifests)
    world.submit(job("w"))

    only(world, "w", reason, words)


@pytest.mark.parametrize(("strategy", "reasons"), [("BestEffortFIFO", []), ("StrictFIFO", ["BehindPreemptor"])])
def test_preemption_with_a_grace_period(strategy, reasons):
    world = World(queue("q", 4, "all", within="LowerPriority", queueingStrategy=strategy), queue("other", 0, "all"))
    world.submit(job("victim", 3, grace=60), job("urgent", 4, priority=5), job("next"), job("outsider", 1, "other"))

    only(world, "victim", "Evicting", "preempted by workload default/urgent")
    only(world, "urgent", "WaitingForVictims", "default/victim to stop after an eviction, by 2030-01-01T00:01:00Z")
    only(world, "outsider", "QuotaClaimed", "default/urgent")
    found = blockers(world, "next")
    assert [each["reason"] for each in found] == [*reasons, "QuotaClaimed"]
    assert all("default/urgent" in each["message"] for each in found)


def test_a_queue_with_too_many_preemptors(monkeypatch):
    monkeypatch.setattr(group_state, "MAX_CLAIMS", 1)
    world = World(queue("q", 2, within="LowerPriority"))
    world.submit(job("a", grace=60), job("b", grace=60), job("first", priority=1), job("second", priority=1))

    only(world, "second", "InsufficientQuota", preemption="TooManyPreemptors")


def test_the_head_of_a_strict_queue_holds_back_its_own_line_and_borrowers():
    world = World(queue("q", 4, "all", queueingStrategy="StrictFIFO"), queue("other", 0, "all"))
    world.submit(job("early", 2, "other"), job("head", 4), job("behind"), job("late", 1, "other"))

    only(world, "behind", "BehindInLine", "default/head")
    only(world, "late", "QuotaHeldBack", "default/head, which is first in line in ClusterQueue q and needs 4")


def test_a_race():
    quota = {"a": 1, "b": 1, "c": 1}
    world = World(build.check("capacity"), queue("q", quota, checks={"capacity": None}, **build.race(build.HOLD)))
    world.submit(job("w"))
    world.report("w", "capacity", "Rejected", "a")
    world.report("w", "capacity", "Retry", "b", retry_after_seconds=30)

    assert [(each["variant"], each["reason"], each.get("check")) for each in blockers(world, "w")] == [
        ("a", "Rejected", None),
        ("b", "Delayed", None),
        ("c", "WaitingForCheck", "capacity"),
    ]
    assert "00:00:30Z" in blockers(world, "w")[1]["message"]


def test_a_cap_on_reservations():
    race = build.race(build.HOLD, cap=1)
    world = World(build.check("capacity"), queue("q", {"a": 1, "b": 1}, checks={"capacity": None}, **race))
    world.submit(job("w"))

    assert reasons(world, "w") == [("a", "WaitingForCheck"), ("b", "MaxReservedVariants")]


def test_a_pin_that_outlasts_an_eviction():
    race = build.race(build.HOLD, after_eviction="KeepFlavor")
    world = World(queue("q", {"a": 1, "b": 1}, within="LowerPriority", **race))
    world.submit(job("w"), job("urgent", priority=5, allowedFlavors=["a"]))

    assert reasons(world, "w") == [("a", "InsufficientQuota"), ("b", "Pinned")]


def test_an_admitted_workload_learns_what_keeps_it_from_a_better_flavor():
    world = World(queue("q", {"a": 1, "b": 1}, **build.race(build.MIGRATE)))
    world.submit(job("first"), job("w"))
    assert reasons(world, "w") == [("a", "InsufficientQuota")]

    world.apply(queue("q", {"a": 2, "b": 1}, stopPolicy="Hold", **build.race(build.MIGRATE)))
    only(world, "w", "ClusterQueueStopped")


def test_waiting_for_pods_to_be_ready():
    world = World(build.pods_ready(60, block=True, backoffBaseSeconds=30), queue("q", 4))
    world.submit(job("slow"), job("w"), job("off", active=False))
    only(world, "w", "AdmissionBlocked", "default/slow")
    only(world, "off", "Inactive")

    world.wait(60)
    world.ready("w")
    only(world, "slow", "BackingOff", "00:01:30Z")


def explains_all_that_wait(world, place):
    for key in world.ids:
        if world.ids[key] in world.workloads and world[key].state not in ("Admitted", "Finished"):
            found = blockers(world, key)
            assert found, (place, key)
            assert all(re.fullmatch(r"[A-Z].*\.", each["message"]) for each in found)


@pytest.mark.parametrize("family", FAMILIES)
def test_whatever_stays_pending_in_the_recordings_has_a_blocker(family):
    # These end with quota held back by another queue's head.
    hard = {"borrowing-0068", "borrowing-0312", "fairsharing-1035", "fungibility-0143", "preemption-1300"}
    for number, scenario in enumerate(scenarios(family)):
        if number % 40 == 0 or scenario["id"] in hard:
            world = World()
            set_up(world, scenario)
            for step in scenario["steps"]:
                perform(world, step)
                explains_all_that_wait(world, scenario["id"])


@pytest.mark.parametrize("seed", [2, 13, 32, 80, 108, 116, 147])
def test_whatever_stays_pending_in_a_random_history_has_a_blocker(seed):
    history = History(seed)
    for step in range(18):
        history.step()
        history.world.settle()
        explains_all_that_wait(history.world, step)


def test_a_namespace_that_a_queue_leaves_out_is_told_none_of_its_amounts():
    world = World(queue("q", 1, namespaceSelector={"matchLabels": {"team": "other"}}))
    world.submit(job("w", 2))
    visibility = Visibility(world.catalog, Caller("tenant", Role.VIEWER, frozenset({"default"})))
    told = explain(world.snapshot("queue/q"), world["w"], world.now, visibility).blockers
    assert [each.reason for each in told] == ["NamespaceNotSelected"]
    assert [each["reason"] for each in blockers(world, "w")] == ["NeverFits", "NamespaceNotSelected"]
