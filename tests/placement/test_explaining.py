"""What explain says of nodes."""

from tests.service.reporting.test_blockers import blockers, only
from tests.support.node_builders import group, node, nodes, placing_queue, pods, taint, term
from tests.support.quota_builders import HOLD, job, queue, race
from tests.support.world import World


def test_it_counts_the_nodes_that_fail_for_each_reason():
    good = {"availability": 1, "labels": {"disk": "ssd"}}
    world = World(
        placing_queue(),
        node("other", 9),
        node("down", 9, ready=False, **good),
        node("cordoned", 9, unschedulable=True, **good),
        node("tainted", 9, taints=[taint("gpu")], **good),
        node("flaky", 9, **good | {"availability": 0.5}),
        node("small", 1, **good),
        node("left", 2, "r1", **good),
        node("right", 2, "r2", **good),
    )
    world.submit(
        job("w", 2, count=2, nodeSelector={"disk": "ssd"}, minAvailability=0.9, topologyRequest={"required": "rack"})
    )
    reasons = ["NotSelected", "NotReady", "Cordoned", "UntoleratedTaint", "BelowMinAvailability", "InsufficientRoom"]
    counts = dict.fromkeys(reasons, 1) | {"HasRoom": 2}
    only(
        world,
        "w",
        "InsufficientNodes",
        "2 pods of main within one rack, and there is room for 1",
        nodes=counts,
        flavor="std",
    )


def test_a_flavor_without_nodes_says_so():
    world = World(placing_queue())
    world.submit(job("w"), job("named", nodeName="a"))
    only(world, "w", "InsufficientNodes", "Flavor std has no nodes")
    only(world, "named", "InsufficientNodes", "Node a does not exist")


def test_quota_and_nodes_may_both_be_short():
    world = World(placing_queue(quota=1), node("a"))
    world.submit(job("first"), job("w"))
    assert [each["reason"] for each in blockers(world, "w")] == ["InsufficientQuota", "InsufficientNodes"]


def test_it_names_the_unmet_terms():
    world = World(placing_queue(), nodes(a=9, b=9))
    world.submit(
        group("cycle", pods("a", needs=[term("b")]), pods("b", needs=[term("a")])),
        group("apart", pods("web", 1, 3, avoids=[term("web")])),
        group("db", pods("db", avoids=[term("ui", "rack")])),
        group("repelled", pods("ui")),
    )
    needs = ["it needs a pod with app=b in the same kubernetes.io/hostname"]
    only(world, "cycle", "UnmetAffinity", unmetTerms=needs, nodes={"Affinity": 2}, podSet="a")
    only(world, "apart", "UnmetAffinity", "2 ruled out by anti-affinity", nodes={"AntiAffinity": 2})
    only(world, "repelled", "UnmetAffinity", unmetTerms=["other pods avoid it"])


def test_pod_sets_that_fit_only_one_by_one():
    world = World(placing_queue(), nodes(a=3))
    world.submit(group("w", pods("big", 2), pods("small", 1, 2)))
    only(world, "w", "InsufficientNodes", "2 pods of small, and there is room for 1", podSet="small")


def test_room_that_is_kept_for_a_preemptor_counts_as_taken():
    world = World(placing_queue(within="LowerPriority"), placing_queue("other"), nodes(a=2))
    world.submit(job("low", grace=60), job("high", 2, priority=1), job("eager", 1, "other"))
    only(world, "high", "WaitingForVictims")
    only(world, "eager", "QuotaClaimed", "default/high")


def test_flavors_that_are_ruled_out():
    world = World(queue("plain", 9), queue("race", {"x": 9}, **race(HOLD)), placing_queue(quota={"fleet": 9}))
    world.submit(
        job("rack", 1, "plain", topologyRequest={"required": "rack"}),
        job("row", topologyRequest={"required": "row"}),
        job("sure", 1, "plain", minAvailability=0.9),
        job("racer", 1, "race", minAvailability=0.9),
    )
    only(world, "rack", "NoTopology")
    only(world, "row", "TopologyLevelNotFound", "has no level row")
    only(world, "sure", "BelowMinAvailability", "declares no availability")
    only(world, "racer", "BelowMinAvailability", "does not race", variant="x")


def test_a_queue_waits_for_its_topology():
    world = World(placing_queue()[1:], node("a"))
    world.submit(job("w"))
    assert blockers(world, "w")[0]["reason"] == "TopologyNotFound"
    world.apply(placing_queue())
    assert world.nodes("w") == {"a": 1}
