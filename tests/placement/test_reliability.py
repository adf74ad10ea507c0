"""Declared availability, and numeric tolerations."""

import pytest

from tests.support.node_builders import flavor, node, placing_queue, taint
from tests.support.quota_builders import HOLD, check, job, race
from tests.support.world import World

CLOUD = {"spot": {"failureProbability": 0.1}, "on-demand": {"availability": 0.999}, "unknown": {}}


def landed(fleet, flavor_spec=None, **fields):
    world = World(placing_queue(flavors={"std": {"topologyName": "dc", **(flavor_spec or {})}}), fleet)
    world.submit(job("w", **fields))
    return world.nodes("w")


@pytest.mark.parametrize(("minimum", "expected"), [(0.99, {"second": 1}), (0.999, None), (0, {"first": 1})])
def test_a_minimum_filters_nodes(minimum, expected):
    fleet = [node("first", availability=0.90), node("second", availability=0.99), node("a-third")]
    assert landed(fleet, minAvailability=minimum) == expected


def test_decimals_are_exact():
    assert 1 - 0.07 < 0.93
    assert landed([node("a", failureProbability=0.07)], minAvailability=0.93) == {"a": 1}


def test_a_nodes_own_figure_goes_before_its_flavors():
    fleet = [node("a", availability=0.5), node("b")]
    assert landed(fleet, {"availability": 0.99}, minAvailability=0.9) == {"b": 1}
    assert landed(fleet, {"availability": 0.1}, minAvailability=0.5) == {"a": 1}


@pytest.mark.parametrize(
    ("value", "operator", "bound", "tolerated"),
    [
        ("950", "Gt", "900", True),
        ("950", "Gt", "950", False),
        ("high", "Gt", "900", False),
        ("high", "Gt", "950", False),
        ("950", "Lt", "951", True),
        ("950", "Lt", "950", False),
        ("0950", "Gt", "900", False),
    ],
)
def test_a_numeric_toleration_compares_the_taints_value(value, operator, bound, tolerated):
    tolerations = [{"key": "sla", "operator": operator, "value": bound}]
    assert landed([node("a", taints=[taint("sla", value=value)])], tolerations=tolerations) == (
        {"a": 1} if tolerated else None
    )


def test_a_node_without_taints_takes_everyone():
    assert landed([node("a")], tolerations=[{"key": "sla", "operator": "Gt", "value": "999"}]) == {"a": 1}


@pytest.mark.parametrize("change", [node("a", availability=0.5), flavor("std", topologyName="dc", availability=0.5)])
def test_pods_leave_a_node_that_drops_below_their_minimum(change):
    queues = placing_queue(flavors={"std": {"topologyName": "dc", "availability": 0.99}})
    world = World(queues, node("a", 2), node("b", 9, availability=0.95))
    world.submit(job("w", minAvailability=0.9), job("careless"))
    world.apply(change)
    assert (world.nodes("w"), world.nodes("careless"), world.evictions()) == ({"b": 1}, {"a": 1}, [])


def test_a_minimum_filters_flavors_without_nodes():
    world = World(placing_queue(quota={"unknown": 9, "spot": 9, "on-demand": 9}, flavors=CLOUD))
    world.submit(job("any"), *(job(f"w{each}", minAvailability=each) for each in (0.9, 0.91, 0.9991)))
    assert [world.flavor(each) for each in ("any", "w0.9", "w0.91", "w0.9991")] == [
        "unknown",
        "spot",
        "on-demand",
        None,
    ]


def test_a_workload_races_only_the_variants_that_meet_its_minimum():
    queues = placing_queue(quota=dict.fromkeys(CLOUD, 9), flavors=CLOUD, checks={"c": None}, **race(HOLD))
    world = World(check("c"), queues)
    world.submit(job("w", minAvailability=0.99))
    assert world.variants("w") == {"spot": "Inactive", "on-demand": "QuotaReserved", "unknown": "Inactive"}
    world.apply(flavor("spot", availability=0.99), flavor("on-demand"))
    assert world.variants("w") == {"spot": "QuotaReserved", "on-demand": "Inactive", "unknown": "Inactive"}


@pytest.mark.parametrize("policy", [{}, race(HOLD)])
def test_a_workload_leaves_a_flavor_that_drops_below_its_minimum(policy):
    world = World(placing_queue(quota=dict.fromkeys(CLOUD, 9), flavors=CLOUD, **policy))
    world.submit(job("w", minAvailability=0.9), job("careless"))
    world.apply(flavor("spot", availability=0.8))
    assert (world.flavor("w"), world.flavor("careless")) == ("on-demand", "spot")
    assert world.evictions() == [("w", "BelowMinAvailability")]
