"""Preemption frees room on nodes as well as quota."""

import pytest

from tests.support.node_builders import group, node, nodes, placing_queue, pods, term
from tests.support.quota_builders import configuration, job
from tests.support.world import World


@pytest.fixture(params=["classical", "fair"])
def new_world(request):
    sharing = configuration(**({"fairSharing": {}} if request.param == "fair" else {}))
    return lambda *manifests: World(sharing, *manifests)


def victims(world):
    return sorted(name for name, _ in world.evictions())


def test_with_quota_to_spare_it_evicts_only_for_the_node_that_it_needs(new_world):
    world = new_world(placing_queue(within="LowerPriority"), nodes(a=2, b=2, c=1))
    world.submit(*(job(f"{each}{n}", nodeName=each) for n in (1, 2) for each in "ab"), job("c1"))
    world.submit(job("high", 2, priority=1))
    assert (victims(world), world.nodes("high")) == (["b1", "b2"], {"b": 1})


def test_victims_that_free_the_quota_but_no_node_are_not_enough(new_world):
    world = new_world(placing_queue(quota=4, within="LowerPriority"), nodes(a=2, b=2))
    world.submit(*(job(f"{each}{n}", nodeName=each, priority=n) for n in (1, 2) for each in "ab"))
    world.submit(job("high", 2, priority=2))
    assert victims(world) == []
    world.submit(job("higher", 2, priority=3))
    assert (victims(world), world.nodes("higher")) == (["b1", "b2"], {"b": 1})


def test_it_clears_one_rack(new_world):
    world = new_world(placing_queue(within="LowerPriority"), nodes("r1", a=1, b=1), nodes("r2", c=1, d=1))
    world.submit(job("fixed", nodeName="a", priority=5), job("loose", nodeName="c"))
    world.submit(job("high", count=2, priority=1, topologyRequest={"required": "rack"}))
    assert (victims(world), world.nodes("high")) == (["loose"], {"c": 1, "d": 1})


def test_nobody_is_evicted_for_pods_that_no_node_could_hold(new_world):
    world = new_world(placing_queue(quota=4, within="LowerPriority"), nodes(a=2, b=2))
    world.submit(job("low", count=4), job("high", 3, priority=1))
    assert (victims(world), world.admitted) == ([], ["low"])


def test_a_lender_takes_its_nodes_back_from_a_borrower_but_not_from_another_cohort(new_world):
    lender, borrower = placing_queue("lender", 4, "team", reclaim="Any"), placing_queue("borrower", 0, "team")
    world = new_world(lender, borrower, placing_queue("stranger", 9), nodes(a=2, b=2))
    world.submit(job("borrowed", 2, "borrower"), job("foreign", 2, "stranger"))
    world.submit(job("one", 2, "lender"), job("two", 2, "lender"))
    assert (victims(world), world.admitted, world.nodes("one")) == (["borrowed"], ["foreign", "one"], {"a": 1})


def test_it_evicts_its_own_queues_pods_whatever_their_flavor(new_world):
    world = new_world(placing_queue(quota={"one": 9, "two": 9}, within="LowerPriority"), nodes(a=2))
    world.submit(job("low", 2, allowedFlavors=["two"]), job("high", 2, priority=1, allowedFlavors=["one"]))
    assert (victims(world), world.nodes("high")) == (["low"], {"a": 1})


@pytest.mark.parametrize(
    ("policy", "flavor", "evicted"), [("TryNextFlavor", "cloud", []), ("MayStopSearch", "own", ["low"])]
)
def test_a_free_flavor_goes_before_victims_unless_the_queue_says_otherwise(policy, flavor, evicted):
    spec = {"flavors": {"cloud": {}}, "within": "LowerPriority", "flavorFungibility": {"whenCanPreempt": policy}}
    world = World(placing_queue(quota={"own": 9, "cloud": 9}, **spec), node("a"))
    world.submit(job("low"), job("high", priority=1))
    assert (world.flavor("high"), victims(world)) == (flavor, evicted)


def test_room_that_victims_free_one_by_one_is_kept_from_other_cohorts(new_world):
    world = new_world(placing_queue(within="LowerPriority"), placing_queue("other"), nodes(a=3))
    world.submit(job("slow", grace=60), job("quick", grace=60), job("high", 3, priority=1))
    world.submit(job("eager", 1, "other", priority=1))
    world.release("quick")
    assert (world.admitted, world["slow"].state) == ([], "Evicting")
    world.release("slow")
    assert (world.admitted, world.nodes("high"), victims(world)) == (["high"], {"a": 1}, ["quick", "slow"])


@pytest.mark.parametrize("avoider", ["high", "eager"])
def test_no_pod_that_would_keep_the_preemptor_out_is_placed_while_it_waits(avoider):
    world = World(placing_queue(within="LowerPriority"), placing_queue("other"), nodes(a=2, b=1))
    avoids = {avoider: [term("eager" if avoider == "high" else "high", "rack")]}
    world.submit(job("low", 2, grace=60), group("high", pods("high", 2, avoids=avoids.get("high", ())), priority=1))
    world.submit(group("eager", pods("eager", avoids=avoids.get("eager", ())), queue="other"))
    world.release("low")
    assert world.admitted == ["high"]


def test_what_is_kept_is_free_again_when_the_preemptor_is_cancelled():
    world = World(placing_queue(within="LowerPriority"), placing_queue("other"), nodes(a=2))
    world.submit(job("low", grace=60), job("high", 2, priority=1), job("eager", 1, "other"))
    assert world.admitted == []
    world.finish("high")
    assert world.nodes("eager") == {"a": 1}


def test_a_preemptor_takes_a_node_that_comes_free_while_it_waits():
    world = World(placing_queue(within="LowerPriority"), nodes(a=1))
    world.submit(job("low", grace=60), job("high", priority=1))
    world.apply(node("b"))
    assert (world.nodes("high"), world["low"].state) == ({"b": 1}, "Evicting")


def test_two_preemptors_do_not_count_on_the_same_room():
    queues = [placing_queue(name, 2, "team", reclaim="Any") for name in ("x", "y")]
    world = World(*queues, placing_queue("borrower", 0, "team"), nodes(a=1, b=1))
    world.submit(job("one", 1, "borrower", grace=60), job("two", 1, "borrower", grace=60))
    with world.at_once():
        world.submit(job("x", 1, "x"), job("y", 1, "y"))
    assert world.names("Evicting") == ["one", "two"]
    world.wait(60)
    assert world.admitted == ["x", "y"]


@pytest.mark.parametrize("grace", [None, 60])
def test_it_evicts_a_pod_that_it_must_avoid(new_world, grace):
    world = new_world(placing_queue(within="LowerPriority"), nodes(a=9))
    world.submit(group("noisy", pods("noisy"), gracePeriodSeconds=grace or 0), job("quiet"))
    world.submit(group("high", pods("db", avoids=[term("noisy")]), priority=1))
    world.wait(60)
    assert (victims(world), world.admitted) == (["noisy"], ["high", "quiet"])


def test_it_spares_the_pod_that_it_needs(new_world):
    world = new_world(placing_queue(within="LowerPriority"), nodes(a=2))
    world.submit(group("db", pods("db")), job("filler"), group("high", pods("web", needs=[term("db")]), priority=1))
    assert (victims(world), world.admitted) == (["filler"], ["db", "high"])


def test_it_spares_that_pod_whichever_was_admitted_last(new_world):
    world = new_world(placing_queue(within="LowerPriority"), nodes(a=2))
    world.submit(job("filler"), group("db", pods("db")), group("high", pods("web", needs=[term("db")]), priority=1))
    assert (victims(world), world.admitted) == (["filler"], ["db", "high"])


def test_it_claims_its_own_victims_room_and_not_that_of_a_stranger_who_is_leaving():
    world = World(placing_queue(within="LowerPriority"), placing_queue("other"), nodes(a=2, b=2))
    world.submit(job("stranger", 2, "other", grace=3600), job("one", grace=60), job("two", grace=60))
    world.deactivate("stranger")
    world.submit(job("high", 2, priority=1), job("eager", 1, "other"))
    world.release("one")
    world.release("two")
    assert (world.admitted, world.nodes("high")) == (["high"], {"b": 1})


def test_one_preemptor_does_not_go_early_on_the_room_of_another():
    world = World(*(placing_queue(name, within="LowerPriority") for name in "xy"), nodes(a=2, b=2))
    world.submit(job("slow", 2, "x", grace=60), job("quick", 2, "y", grace=60))
    world.submit(job("first", 2, "x", priority=9), job("second", 2, "y", priority=1))
    world.release("quick")
    assert world.admitted == ["second"]


def test_a_preemptor_whose_node_is_cordoned_looks_for_other_victims():
    world = World(placing_queue(within="LowerPriority"), nodes(a=1, b=1))
    world.submit(job("older"), job("newer", grace=60), job("high", priority=1))
    world.apply(node("b", unschedulable=True))
    assert world.nodes("high") == {"a": 1}


@pytest.mark.parametrize("repels", ["low", "high"])
def test_a_pod_on_the_nodes_of_another_flavor_is_a_victim_if_anti_affinity_reaches_that_far(new_world, repels):
    racks = {name: {"topologyName": "dc", "nodeLabels": {"rack": name}} for name in ("r1", "r2")}
    queue = placing_queue(quota={"r1": 9, "r2": 9}, flavors=racks, within="LowerPriority")
    world = new_world(queue, nodes("r1", a=2), nodes("r2", b=2))
    for name, other, flavor, priority in (("low", "high", "r1", 0), ("high", "low", "r2", 1)):
        avoids = [term(other, "block")] if name == repels else []
        world.submit(group(name, pods(name, avoids=avoids), allowedFlavors=[flavor], priority=priority))
    assert (victims(world), world.admitted) == (["low"], ["high"])
