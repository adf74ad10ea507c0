"""A queue or cohort gets back the quota that it has lent, whatever the tree looks like and whatever it is called."""

import pytest

from tests.support.node_builders import group, node, nodes, placing_queue, pods
from tests.support.quota_builders import cohort, configuration, job, queue
from tests.support.world import World

FAIR = configuration(fairSharing={})
RACK = {"topologyRequest": {"required": "rack"}}
both_policies = pytest.mark.parametrize("sharing", [configuration(), FAIR], ids=["classical", "fair"])


def victims(world):
    return sorted(name for name, _ in world.evictions())


def two_cohorts(p_parent="p", q_parent="q", **of_q):
    """The cohorts p and q own 2 of flavor a each. Their root owns 10 of b."""
    return [
        cohort("root", quota={"b": 10}),
        *(cohort(name, "root", {"a": 2}) for name in "pq"),
        *queue("in-p", {"a": 0, "b": 0}, p_parent, reclaim="Any"),
        *queue("in-q", {"a": 0, "b": 0}, q_parent, **of_q),
    ]


def lend_a_and_borrow_b(world):
    world.submit(job("large", 9, "in-p", allowedFlavors=["b"]))
    world.submit(*(job(f"small{number}", 1, "in-q", allowedFlavors=["a"]) for number in range(3)))
    world.submit(job("own", 2, "in-p", allowedFlavors=["a"]))


@both_policies
@pytest.mark.parametrize("reclaim", ["Never", "Any"])
def test_a_cohort_reclaims_one_flavor_while_it_borrows_much_of_another_and_keeps_it(sharing, reclaim):
    world = World(sharing, two_cohorts(reclaim=reclaim))
    lend_a_and_borrow_b(world)
    assert (world.flavor("own"), world.evictions()) == ("a", [("small2", "InCohortReclamation")])


@both_policies
def test_it_does_so_through_further_cohorts(sharing):
    deeper = cohort("p1", "p"), cohort("p2", "p1"), cohort("q1", "q")
    world = World(sharing, two_cohorts("p2", "q1", reclaim="Any"), *deeper)
    lend_a_and_borrow_b(world)
    assert (world.flavor("own"), victims(world)) == ("a", ["small2"])


@both_policies
def test_a_cohort_takes_back_no_more_than_it_owns(sharing):
    world = World(sharing, two_cohorts())
    lend_a_and_borrow_b(world)
    world.submit(job("more", 1, "in-p", allowedFlavors=["a"]))
    assert (world["more"].state, victims(world)) == ("Pending", ["small2"])


@both_policies
def test_a_cohort_reclaims_each_resource_from_whoever_borrows_it(sharing):
    def quota(each, b=0):
        return {"a": {"cpu": each, "example.com/gpu": each}, "b": {"cpu": b, "example.com/gpu": 0}}

    world = World(sharing, cohort("root", quota=quota(0, 20)), cohort("p", "root", quota(2)))
    world.apply(queue("in-p", quota(0), "p", reclaim="Any"), *(queue(name, quota(0), "root") for name in "xy"))
    world.submit(job("large", 20, "in-p"), job("cpus", 1, "x"), job("gpus", {"example.com/gpu": 1}, "y"))
    world.submit(job("own", {"cpu": 2, "example.com/gpu": 2}, "in-p"))
    assert (world.flavor("own"), victims(world)) == ("a", ["cpus", "gpus"])


def test_a_flavor_that_has_victims_only_for_each_resource_alone_does_not_hide_one_that_is_owned():
    def quota(a=(0, 0), b=(0, 0)):
        return {flavor: {"cpu": each[0], "example.com/gpu": each[1]} for flavor, each in {"a": a, "b": b}.items()}

    world = World(cohort("root", quota=quota(a=(0, 1))), cohort("p", "root", quota(a=(1, 0), b=(1, 1))))
    world.apply(queue("q", quota(), "p", reclaim="Any"), queue("guest", quota(), "root"))
    world.submit(*(job(f"on-{flavor}", 1, "guest", allowedFlavors=[flavor]) for flavor in "ab"))
    world.submit(job("own", {"cpu": 1, "example.com/gpu": 1}))
    assert (world.flavor("own"), victims(world)) == ("b", ["on-b"])


def test_a_high_share_of_one_flavor_does_not_cost_a_queue_what_it_owns_of_another():
    world = World(FAIR, cohort("all", quota={"b": 10}), queue("owner", {"a": 2, "b": 0}, "all"))
    world.apply(queue("guest", {"a": 0}, "all", reclaim="Any"), queue("lender", {"a": 1}, "all"))
    world.submit(job("large", 10, "owner"), *(job(f"small{number}", 1, "owner") for number in range(3)))
    world.submit(job("w", 2, "guest"))
    assert (world["w"].state, victims(world)) == ("Pending", [])


@both_policies
def test_a_borrower_cannot_keep_the_quota_by_stopping_its_queue(sharing):
    world = World(sharing, queue("q", 2, "all", reclaim="Any"), queue("guest", 1, "all"))
    world.submit(job("within", 1, "guest"), job("borrowed", 2, "guest"))
    world.apply(queue("guest", 1, "all", stopPolicy="Hold"))
    world.submit(job("own", 2))
    assert (world.admitted, victims(world)) == (["own", "within"], ["borrowed"])


def equal_borrowers(high, low, low_is_in_a_cohort=True):
    return [
        *queue("owner", 4, "root", reclaim="Any"),
        *(cohort(name, "root") for name in (high, low)),
        *queue("of-high", 0, high),
        *queue("of-low", 0, low if low_is_in_a_cohort else "root"),
    ]


@both_policies
@pytest.mark.parametrize("names", ["ab", "ba"])
@pytest.mark.parametrize("low_is_in_a_cohort", [True, False])
def test_between_equal_shares_the_lower_priority_goes(sharing, names, low_is_in_a_cohort):
    world = World(sharing, equal_borrowers(*names, low_is_in_a_cohort))
    world.submit(job("low", 2, "of-low", priority=1), job("high", 2, "of-high", priority=9), job("own", 2, "owner"))
    assert victims(world) == ["low"]


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_between_equal_shares_and_priorities_the_later_grant_goes(names):
    world = World(FAIR, equal_borrowers(*names))
    world.submit(job("older", 2, "of-low"), job("newer", 2, "of-high"), job("own", 2, "owner"))
    assert victims(world) == ["newer"]


def three_racks(guest_quota=4, **of_owner):
    return [
        *placing_queue("owner", 6 - guest_quota, "all", reclaim="Any", **of_owner),
        *placing_queue("guest", guest_quota, "all"),
        *(each for rack in "abc" for each in nodes(rack, **{f"{rack}1": 1, f"{rack}2": 1})),
    ]


def fill(world, names, queue="guest", **fields):
    """Each workload is named after its node."""
    world.submit(*(job(name, 1, queue, nodeName=name, **fields) for name in names))


SCATTERED = "a1", "b1", "c1", "a2", "b2", "c2"


@both_policies
@pytest.mark.parametrize("grace", [None, 600])
def test_the_owner_clears_one_rack_though_the_newest_borrowers_are_in_two(sharing, grace):
    world = World(sharing, three_racks())
    fill(world, SCATTERED, grace=grace)
    world.submit(job("gang", 1, "owner", count=2, **RACK))
    world.wait(600)
    assert (world.nodes("gang"), victims(world)) == ({"c1": 1, "c2": 1}, ["c1", "c2"])


@both_policies
def test_it_clears_the_rack_with_the_lowest_priorities(sharing):
    world = World(sharing, three_racks())
    for name, priority in {"a1": 0, "a2": 9, "b1": 2, "b2": 2, "c1": 1, "c2": 3}.items():
        fill(world, [name], priority=priority)
    world.submit(job("gang", 1, "owner", count=2, **RACK))
    assert victims(world) == ["b1", "b2"]


@both_policies
def test_it_clears_a_rack_of_borrowers_before_one_with_its_own_work(sharing):
    world = World(sharing, three_racks(3, within="LowerPriority"))
    fill(world, ["a1", "b1", "c1", "a2", "b2"])
    fill(world, ["c2"], "owner")
    world.set_priority("c1", -1)
    world.submit(job("gang", 1, "owner", count=2, priority=1, **RACK))
    assert (world["gang"].state, victims(world)) == ("Admitted", ["b1", "b2"])


@both_policies
def test_a_queue_that_has_stopped_borrowing_loses_no_more(sharing):
    world = World(sharing, three_racks())
    world.apply(placing_queue("guest", 5, "all"))
    fill(world, SCATTERED)
    world.submit(job("gang", 1, "owner", count=2, **RACK))
    assert (world["gang"].state, victims(world)) == ("Pending", [])


@both_policies
def test_it_finds_the_rack_in_which_each_borrower_loses_only_what_it_borrows(sharing):
    world = World(sharing, three_racks())
    world.apply(*(placing_queue(name, 2, "all") for name in ("guest", "other")))
    fill(world, ["a1", "b1", "b2"])
    fill(world, ["a2", "c1", "c2"], "other")
    world.submit(job("gang", 1, "owner", count=2, **RACK))
    assert victims(world) == ["a1", "a2"]


@both_policies
@pytest.mark.parametrize("count", [1, 2])
def test_large_pods_get_whole_nodes_from_small_borrowers(sharing, count):
    owner, guest = placing_queue("owner", 2 * count, "all", reclaim="Any"), placing_queue("guest", 8 - 2 * count, "all")
    world = World(sharing, owner, guest, nodes(a=2, b=2, c=2, d=2))
    world.submit(*(job(f"{name}{number}", 1, "guest", nodeName=name) for number in (1, 2) for name in "abcd"))
    world.submit(job("large", 2, "owner", count=count))
    assert (world["large"].state, victims(world)) == ("Admitted", ["c1", "c2", "d1", "d2"][-2 * count :])


@both_policies
def test_two_pod_sets_get_a_rack_each(sharing):
    world = World(sharing, three_racks(2))
    fill(world, SCATTERED)
    world.submit(group("two", pods("x", count=2, **RACK), pods("y", count=2, **RACK), queue="owner"))
    assert (world["two"].state, victims(world)) == ("Admitted", ["b1", "b2", "c1", "c2"])


@both_policies
def test_the_quota_that_the_rack_does_not_free_comes_from_elsewhere(sharing):
    owner, guest = placing_queue("owner", 2, "all", reclaim="Any"), placing_queue("guest", 2, "all")
    world = World(sharing, owner, guest, nodes("a", a1=1, a2=1), *(node(name, rack=name) for name in "xyz"))
    fill(world, ["a1", "x", "y", "z"])
    world.submit(job("gang", 1, "owner", count=2, **RACK))
    assert (world["gang"].state, victims(world)) == ("Admitted", ["a1", "z"])


@pytest.mark.parametrize(
    ("sharing", "reason"), [(configuration(), "InCohortReclaimWhileBorrowing"), (FAIR, "InCohortFairSharing")]
)
def test_a_borrower_that_may_preempt_clears_a_rack_too(sharing, reason):
    rival = placing_queue("rival", 0, "all", reclaim="Any", borrow={"policy": "LowerPriority"})
    world = World(sharing, three_racks(), rival)
    world.apply(placing_queue("guest", 4, "all", weight="0.1"))
    fill(world, SCATTERED)
    world.submit(job("gang", 1, "rival", count=2, priority=1, **RACK))
    assert world["gang"].state == "Admitted"
    assert sorted(world.evictions()) == [("c1", reason), ("c2", reason)]


@both_policies
def test_it_clears_one_of_many_racks(sharing):
    racks, size = 50, 8
    fleet = [node(f"n{rack}-{slot}", rack=f"r{rack}") for slot in range(size) for rack in range(racks)]
    owner, guest = placing_queue("owner", size, "all", reclaim="Any"), placing_queue("guest", len(fleet) - size, "all")
    world = World(sharing, owner, guest, fleet)
    with world.at_once():
        fill(world, [each["metadata"]["name"] for each in fleet])
    world.submit(job("gang", 1, "owner", count=size, **RACK))
    assert victims(world) == sorted(world.nodes("gang")) == [f"n{racks - 1}-{slot}" for slot in range(size)]


def stored_victims(service):
    return sorted(each["name"] for each in service.events(type="Evicted"))


def submit_in_turn(service, *names, **fields):
    for name in names:
        service.submit(name, **fields)
        service.settle()


def test_the_service_gives_a_cohort_its_flavor_back(service):
    service.apply([FAIR, *two_cohorts()])
    submit_in_turn(service, "large", queue="in-p", cpu=9, allowedFlavors=["b"])
    submit_in_turn(service, "small0", "small1", "small2", queue="in-q", allowedFlavors=["a"])
    submit_in_turn(service, "own", queue="in-p", cpu=2, allowedFlavors=["a"])
    assert (service.states("own"), stored_victims(service)) == (["Admitted"], ["small2"])


def test_the_service_clears_one_rack(service):
    service.apply([FAIR, *three_racks()])
    for name in SCATTERED:
        submit_in_turn(service, name, queue="guest", nodeName=name)
    submit_in_turn(service, "gang", queue="owner", count=2, **RACK)
    assert (service.states("gang"), stored_victims(service)) == (["Admitted"], ["c1", "c2"])


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_service_takes_the_lower_priority_between_equal_shares(service, names):
    service.apply([FAIR, *equal_borrowers(*names)])
    submit_in_turn(service, "low", queue="of-low", cpu=2, priority=1)
    submit_in_turn(service, "high", queue="of-high", cpu=2, priority=9)
    submit_in_turn(service, "own", queue="owner", cpu=2)
    assert stored_victims(service) == ["low"]
