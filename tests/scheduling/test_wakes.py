"""A release tries again only the parked work that it could help. The cost is counted in what a pass reads."""

import pytest

from queueing.scheduling.queues.pending import SHAPES_AT_ONCE
from tests.support.node_builders import flavor, group, node, placing_queue, pods
from tests.support.quota_builders import budget, job, queue
from tests.support.world import World

PARKED = 300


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
    """No summary shows that these gangs lack a rack."""
    racks = [node(f"n{number}", 1, f"r{number}") for number in range(12)]
    world = World(placing_queue(), flavor("std", topologyName="dc"), racks, max_changes=3)
    world.submit(job("brief-0"))
    park(world, lambda number: job(f"w{number}", f"{600 + number}m", count=2, topologyRequest={"required": "rack"}))
    world.auto = False
    for number in range(40):
        world.finish(f"brief-{number}")
        world.submit(job(f"brief-{number + 1}", priority=1), *[job("fits", "10m")][number:])
        world.run_pass("nodes")
    assert "fits" in world.admitted
