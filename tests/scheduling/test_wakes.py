"""A release tries again only the parked work that it could help. The cost is counted in what a pass reads."""

from random import Random

import pytest

from queueing.placement import NodeSnapshot
from queueing.scheduling.constraints.node_ceiling import RoomCeiling
from queueing.scheduling.queues import pending
from queueing.scheduling.queues.pending import SHAPES_AT_ONCE
from tests.support.node_builders import flavor, group, node, placing_queue, pods
from tests.support.quota_builders import budget, configuration, job, queue
from tests.support.world import World

PARKED = 300
IN_A_RACK = {"topologyRequest": {"required": "rack"}}


def cost_of(world, action):
    before = world.shapes_read, world.rows_read
    action()
    return world.shapes_read - before[0], world.rows_read - before[1]


def pool(name, quota=10_000, **spec):
    spec = {"flavors": {name: {"topologyName": "dc", "nodeLabels": {"pool": name}}}, **spec}
    return placing_queue(name, {name: quota}, **spec)


def park(world, document):
    with world.at_once():
        world.submit(*map(document, range(PARKED)))
    assert len(world.names("Pending")) == PARKED


def full_nodes(**spec):
    world = World(pool("q", **spec), pool("other"), [node(f"n{n}", 8, labels={"pool": "q"}) for n in range(4)])
    world.submit_copies(job("running", 7), 4)
    park(world, lambda number: job(f"w{number}", f"{2000 + number}m"))
    return world


def test_a_finish_on_other_nodes_reads_nothing():
    world = full_nodes()
    world.apply(node("theirs", 1, labels={"pool": "other"}))
    world.submit(job("theirs", 1, "other"))
    assert cost_of(world, lambda: world.finish("theirs")) == (0, 0)


def test_a_grant_reads_no_parked_shapes():
    world = full_nodes()
    assert cost_of(world, lambda: world.submit(job("small"))) == (0, 1)


@pytest.mark.parametrize("spec", [{}, {"within": "LowerPriority"}], ids=["plain", "preempting"])
def test_a_finish_that_frees_too_little_room_plans_one_batch(spec):
    world = full_nodes(**spec)
    world.submit(job("small", priority=-1), job("smaller", "500m"))
    assert cost_of(world, lambda: world.finish("smaller"))[1] <= SHAPES_AT_ONCE + 10


def test_another_cohorts_finish_on_shared_nodes_admits_what_then_fits():
    world = full_nodes()
    world.apply(placing_queue("guest", {"q": 100}, flavors={"q": {"topologyName": "dc", "nodeLabels": {"pool": "q"}}}))
    world.submit(
        job("guest", 1, "guest"), job("guest-1", 1, "guest"), job("guest-2", 1, "guest"), job("guest-3", 1, "guest")
    )
    world.submit(job("last", 1))
    world.finish("guest")
    assert "last" in world.admitted


def test_pods_that_leave_other_nodes_of_a_rack_lift_anti_affinity():
    world = World(
        pool("q"), pool("other"), node("ours", labels={"pool": "q"}), node("theirs", labels={"pool": "other"})
    )
    avoids = [{"labelSelector": {"matchLabels": {"app": "noisy"}}, "topologyKey": "rack"}]
    world.submit(group("noisy", pods("noisy"), queue="other"), group("quiet", pods("quiet", avoids=avoids)))
    assert world.admitted == ["noisy"]
    world.finish("noisy")
    assert world.admitted == ["quiet"]


@pytest.mark.parametrize("priority", [0, 1], ids=["equal", "higher"])
@pytest.mark.parametrize("limit", [{}, {"flavor": "x"}], ids=["any flavor", "one flavor"])
def test_a_settlement_that_pays_for_too_little_plans_few(priority, limit):
    world = World(queue("q", {"x": 100, "y": 0}), queue("other", {"x": 100}))
    world.apply(budget("ours", 10, namespace="default", **limit))
    world.submit(job("long", 1, limit=9 * 3600), job("brief", 1, "other", limit=60))
    park(world, lambda number: job(f"w{number}", 1, limit=7200 + number, priority=priority))
    assert cost_of(world, lambda: world.finish("brief"))[1] <= SHAPES_AT_ONCE + 10


def test_work_that_the_prefilter_skipped_starts_in_a_later_period():
    world = World(queue("q", 1000), budget("ours", 10))
    with world.at_once():
        world.submit(*(job(f"w{number}", 1, limit=6 * 3600 + number) for number in range(8)))
    world.wait(8 * 24 * 3600)
    assert [each.attempt for each in world.workloads.values()] == [1] * 8


def test_the_end_of_a_long_line_is_reached_though_every_pass_has_a_finish_and_an_arrival():
    """No summary shows that these gangs lack a rack, since it goes by the largest pod set."""
    racks = [node(f"n{number}", 1, f"r{number}") for number in range(12)]
    world = World(placing_queue(), flavor("std", topologyName="dc"), racks, max_changes=3)
    world.submit(job("brief-0"))
    park(world, lambda n: group(f"w{n}", pods("gang", f"{600 + n}m", 2, **IN_A_RACK), pods("rest", "500m", 4)))
    world.auto = False
    for number in range(40):
        world.finish(f"brief-{number}")
        world.submit(job(f"brief-{number + 1}", priority=1), *[job("fits", "10m")][number:])
        world.run_pass("nodes")
    assert "fits" in world.admitted


@pytest.fixture
def placements(monkeypatch):
    """The names of the workloads that were tried on nodes, once for each try."""
    tried, place = [], NodeSnapshot.place
    monkeypatch.setattr(NodeSnapshot, "place", lambda *given: tried.append(given[1].name) or place(*given))
    return tried


def tried_after_a_finish(world, placements, document):
    world.submit(job("brief", "10m"))
    park(world, document)
    placements.clear()
    world.finish("brief")
    assert (len(world.names("Pending")), world.evictions()) == (PARKED, [])
    return placements


def test_gangs_that_lack_a_rack_are_not_tried(placements):
    """Each block has a rack of that name."""
    world = World(placing_queue(), [node(f"n{number}", 1, "r1", f"b{number}") for number in range(12)])
    tried = tried_after_a_finish(world, placements, lambda n: job(f"w{n}", f"{600 + n}m", count=2, **IN_A_RACK))
    assert len(tried) == 2


def test_many_victims_that_free_too_little_on_each_node_are_searched_for_few(placements):
    world = World(placing_queue(within="LowerPriority"), [node(f"n{number}", 4) for number in range(10)])
    world.submit_copies(job("high", 3, priority=9), 10)
    world.submit_copies(job("low", "30m", priority=-1), 300)
    assert len(tried_after_a_finish(world, placements, lambda n: job(f"w{n}", f"{2000 + n}m"))) == 2


@pytest.mark.parametrize("sharing", [{}, {"fairSharing": {}}], ids=["classical", "fair"])
@pytest.mark.parametrize("fields", [{}, {"count": 2, **IN_A_RACK}], ids=["pod", "gang"])
def test_no_domain_is_searched_for_more_than_a_borrower_can_lose(placements, sharing, fields):
    racks = [node(f"n{number}", 9, f"r{number // 2}") for number in range(20)]
    queues = placing_queue("q", 20, "all", reclaim="Any"), placing_queue("guest", 159, "all")
    world = World(configuration(**sharing), *queues, racks)
    world.submit_copies(job("guest", 4, "guest"), 40)
    tried = tried_after_a_finish(world, placements, lambda n: job(f"w{n}", f"{7000 + n}m", **fields))
    assert tried == [f"w{number}" for number in range(8)]


def test_the_largest_size_that_fits_is_found_at_the_end_of_a_long_line():
    world = World(placing_queue(), node("a", 3), node("b", 2), node("c", 4, "r2"))
    world.submit(job("brief", 3, nodeName="a"), job("stays", 1, nodeName="c"))
    park(world, lambda n: job(f"w{n}", f"{2299 - n}m", count=2, **IN_A_RACK))
    world.finish("brief")
    assert world.admitted == ["stays", "w299"]


def one_pod_borrowed():
    """The guest borrows less than one of its pods, so it can lose only one, which frees one node."""
    queues = placing_queue("q", 20, "all", reclaim="Any"), placing_queue("guest", 153, "all")
    world = World(*queues, [node(f"n{number}", 9, f"r{number // 2}") for number in range(20)])
    world.submit_copies(job("guest", 8, "guest"), 20)
    return world


def test_no_domain_is_searched_for_more_nodes_than_a_borrower_can_lose(placements):
    tried = tried_after_a_finish(
        one_pod_borrowed(), placements, lambda n: job(f"w{n}", f"{5000 + n}m", count=2, **IN_A_RACK)
    )
    assert tried == [f"w{number}" for number in range(8)]


def test_no_domain_is_searched_for_pod_sets_that_could_be_freed_only_one_at_a_time(placements):
    world = one_pod_borrowed()
    placements.clear()
    world.submit(group("both", pods("first", 6), pods("second", 5)))
    assert (len(placements), world.evictions()) == (3, [])


def test_work_behind_a_reservation_is_not_tried_on_full_nodes(placements):
    world = World(placing_queue(queueingStrategy="Backfill"), [node(f"n{number}", 8) for number in range(4)])
    world.submit_copies(job("running", 7, limit=3600), 4)
    tried = tried_after_a_finish(world, placements, lambda n: job(f"w{n}", f"{2000 + n}m", limit=60))
    assert set(tried) == {"w0", "w1", "w2"}


def crowded_site(seed):
    """Returns who runs once an owner has reclaimed what it can, at a wake, from two borrowers on a few racks."""
    random = Random(seed)

    def amounts(least, most):
        return {"cpu": random.randint(least, most), "gpu": random.randint(least, most)}

    def owner(reclaim):
        return placing_queue("q", {"std": {"cpu": 60, "gpu": 60}}, "all", reclaim=reclaim, within="LowerPriority")

    guests = [placing_queue(name, {"std": amounts(2, 14)}, "all") for name in "ab"]
    racks = [node(f"n{number}", amounts(3, 6), f"r{number % 2}", f"b{number % 3}") for number in range(9)]
    world = World(configuration(**random.choice([{}, {"fairSharing": {}}])), owner("Never"), *guests, racks)
    for number in range(25):
        count = random.choice([1, 1, 2])
        world.submit(job(f"old-{number}", amounts(0, 3), random.choice("aabbq"), grace=600, priority=1, count=count))
    for name in world.names("Pending"):
        world.delete(name)
    for number in range(8):
        level = random.choice([{}, IN_A_RACK, {"topologyRequest": {"required": "block"}}])
        sets = [pods(name, count=random.randint(1, 3), requests=amounts(1, 5), **level) for name in "xy"]
        world.submit(group(f"new-{number}", *sets[: random.choice([1, 1, 2])], priority=1 + number % 2))
    world.apply(owner("Any"))
    return world.admitted, world.evictions()


@pytest.mark.parametrize("seed", range(40))
def test_the_ceiling_on_room_changes_no_decision(seed, monkeypatch):
    monkeypatch.setattr(pending, "SHAPES_AT_ONCE", 1)
    with_ceiling = crowded_site(seed)
    monkeypatch.setattr(RoomCeiling, "holds", lambda *_: True)
    assert with_ceiling == crowded_site(seed)


@pytest.mark.parametrize("sharing", [{}, {"fairSharing": {}}], ids=["classical", "fair"])
def test_an_owner_is_tried_again_when_the_queue_on_its_only_rack_starts_to_borrow(sharing):
    queues = placing_queue("q", 2, "all", reclaim="Any"), placing_queue("guest", 2, "all")
    world = World(configuration(**sharing), *queues, node("a"), node("b"), node("c", 1, "r2"), node("d", 1, "r3"))
    world.submit(*(job(name, 1, "guest", nodeName=name) for name in "ab"), job("gang", count=2, **IN_A_RACK))
    world.submit(job("c", 1, "guest"))
    assert world.evictions() == []
    world.submit(job("d", 1, "guest"))
    assert world.admitted == ["c", "d", "gang"]
