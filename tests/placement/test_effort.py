"""No workload can make a pass run without bound. Effort is a count, so nothing here is timed."""

import pytest

from queueing.placement import snapshot
from queueing.scheduling import group_state
from tests.service.reporting.test_blockers import only
from tests.support.node_builders import group, node, placing_queue, pods, term
from tests.support.quota_builders import configuration, job
from tests.support.world import World

NODES = 150


@pytest.fixture
def snapshots(monkeypatch):
    """Those of all passes from now on."""
    made = []
    monkeypatch.setattr(
        group_state, "NodeSnapshot", lambda *given: made.append(snapshot.NodeSnapshot(*given)) or made[-1]
    )
    return made


def full_fleet(*more, **options):
    fleet = [node(f"n{number:03}", 4, f"r{number % 3}") for number in range(NODES)]
    world = World(placing_queue(quota=10**6, within="LowerPriority"), fleet, *more, **options)
    world.submit_copies(job("low", 2, labels={"app": "low"}), 2 * NODES)
    return world


@pytest.mark.parametrize(
    "hopeless", [pods("web", 1, 64, needs=[term("db")], minCount=1), pods("large", 5, 64, minCount=1)]
)
def test_no_victims_are_sought_for_what_none_could_help(hopeless):
    world = full_fleet()
    before = world.rows_read
    world.submit(group("w", hopeless, priority=1))
    assert (world["w"].state, world.rows_read - before) == ("Pending", 1)


@pytest.mark.parametrize("sharing", [{}, {"fairSharing": {}}])
def test_a_search_that_needs_many_placements_takes_few_and_spares_all_it_can(snapshots, sharing):
    world = full_fleet(configuration(**sharing))
    snapshots.clear()
    world.submit(group("w", pods("web", 1, NODES, avoids=[term("web")]), priority=1))
    assert (len(world.nodes("w", "web")), len(world.evictions())) == (NODES, NODES)
    assert sum(each.effort for each in snapshots) < 2 * snapshot.MAX_EFFORT


def test_a_workload_that_takes_too_much_work_waits_and_is_told_so(snapshots, monkeypatch):
    world = full_fleet(node("spare", 9))
    monkeypatch.setattr(snapshot, "MAX_EFFORT", 2000)
    snapshots.clear()
    wishes = [term("low", key=f"key{number}", weight=1) for number in range(16)]
    with world.at_once():
        world.submit(group("w", pods("web", 1, 9, avoids=wishes, minCount=1), priority=1), job("plain"))
    assert (world["w"].state, world.nodes("plain")) == ("Pending", {"spare": 1})
    assert sum(each.effort for each in snapshots) < 5 * 2000
    only(world, "w", "InsufficientNodes", "more work than one workload may")


def test_a_pass_stops_when_its_heads_have_looked_at_enough_nodes():
    world = full_fleet()
    world.auto, world.max_changes = False, 1
    world.submit(
        *(group(f"w{number}", pods(f"p{number}", needs=[term("low")], avoids=[term("low")])) for number in range(9))
    )
    decisions = world.run_pass("nodes")
    assert (sum(each.parked for each in decisions.shapes) < 9, bool(world.wakeups)) == (True, True)


def test_replacing_stops_too_and_goes_on_in_the_next_pass():
    world = World(placing_queue(), node("failing", 40))
    world.submit_copies(job("w", topologyRequest={"preferred": "rack"}), 40)
    world.apply([node(f"n{number}") for number in range(NODES)])
    world.auto, world.max_changes = False, 1
    world.remove("Node", "failing")
    assert 0 < len(world.run_pass("nodes").journal.changed) < 40
    world.settle()
    assert (len(world.admitted), world.evictions()) == (40, [])
    assert not any("failing" in world.nodes(name) for name in world.admitted)


def test_a_plan_is_placed_again_only_if_the_nodes_have_changed_since(monkeypatch):
    world, placed = World(placing_queue(), placing_queue("other"), node("a"), node("b"), node("c")), []
    place = snapshot.NodeSnapshot._place
    monkeypatch.setattr(snapshot.NodeSnapshot, "_place", lambda *given: placed.append(given[1].name) or place(*given))
    world.submit(job("alone"))
    assert placed == ["alone"]
    with world.at_once():
        world.submit(job("first"), job("second", queue="other"))
    assert sorted(name for each in world.admitted for name in world.nodes(each)) == ["a", "b", "c"]
