"""Nodes in the views, the metrics and the web page's figures. `fleet.play` has the story behind them."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import msgspec
import pytest

from queueing.manifests.agent_nodes import Registration
from queueing.manifests.selectors import read_label_selector
from queueing.model.access import ADMIN, Caller, Role
from queueing.model.config.manifest import Key
from queueing.model.errors import NotFound
from queueing.model.lifecycle import runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.schemas import NodesOverview
from queueing.service.agents import registration
from queueing.service.config import apply as applying
from queueing.service.config import describe
from queueing.service.operations import upkeep
from queueing.service.reporting import metrics, node_overview
from queueing.service.rollouts import commands
from tests.service.reporting.fleet import GPUS, agent, placing_queue
from tests.service.reporting.history import GPU, START, apply, at
from tests.service.reporting.test_metrics import Scraped, scrape
from tests.support import quota_builders as build
from tests.support.node_builders import HOST, flavor, node, nodes, topology
from tests.support.service import finish, ready
from tests.support.tenant import conforming

GIB = 2**30
TEAM = Caller("team", Role.VIEWER, frozenset({"default"}))


def test_nodes(placed):
    assert placed(
        "SELECT node, state, ready, cordoned, availability, flavors, pods, workloads FROM nodes ORDER BY 1"
    ) == [
        ("a1", "Ready", True, False, Decimal("0.99"), ["any", "gpus"], 2, 1),
        ("a2", "Cordoned", True, True, None, ["any", "gpus"], 1, 1),
        ("b1", "NotReady", False, True, Decimal("0.95"), ["any", "gpus"], 1, 1),
        ("c1", "Ready", True, False, None, ["any"], 1, 1),
        ("stray", "Ready", True, False, None, [], 0, 0),
    ]
    assert placed("SELECT labels, taints FROM nodes WHERE node IN ('c1', 'stray') ORDER BY node") == [
        ({"block": "b1", "rack": "c", HOST: "c1"}, [{"key": "old", "value": "yes", "effect": "NoSchedule"}]),
        ({"pool": "gpu", HOST: "stray"}, []),
    ]


def test_node_resources(placed):
    assert placed("SELECT * FROM node_resources WHERE node IN ('a1', 'b1', 'c1') ORDER BY node, resource") == [
        ("a1", "cpu", 8, 3, 5),
        ("a1", GPU, 4, 4, 0),
        ("a1", "memory", 32 * GIB, 2 * GIB, 30 * GIB),
        ("a1", "pods", 110, 2, 108),
        ("b1", "cpu", 2.5, 2, 0.5),
        ("c1", "cpu", 4, 1, 3),
    ]


def test_placements(placed):
    columns = "node, workload, priority, state, pod_set, pods, flavors, amounts, failing"
    assert placed(f"SELECT {columns} FROM placements WHERE system_workload IS NULL ORDER BY node") == [
        ("a1", "train", 7, "Admitted", "main", 2, ["gpus"], {"cpu": 3, "memory": 2 * GIB, GPU: 4}, None),
        ("a2", "train", 7, "Admitted", "main", 1, ["gpus"], {"cpu": 1.5, "memory": GIB, GPU: 2}, None),
        ("b1", "serve", 0, "Admitted", "main", 1, ["gpus"], {"cpu": 2}, "NodeNotReady"),
    ]
    assert placed("SELECT node, namespace, cluster_queue FROM placements WHERE system_workload = 'agent'") == [
        ("c1", "elsewhere", "others")
    ]


def test_rollouts(service, dashboard):
    def report_ready():
        for (name,) in dashboard("SELECT workload FROM placements"):
            service.change(name, partial(runner_reports.ready, fence=Fence()))
        service.settle()

    versions = "SELECT state, version, stable_version, reverted_from, deadline_at IS NULL, finished_at IS NULL"
    counts = (
        "SELECT desired_total, updated, healthy, outdated, desired_canaries, canaries, healthy_canaries, full_nodes"
    )
    apply(service, topology(), placing_queue("team", "any", {"block": "b1"}), nodes(a=1, b=1, c=1, d=1, small="500m"))
    apply(service, agent("default", "team"))
    assert dashboard(f"{versions} FROM rollouts") == [("Progressing", 1, None, None, False, True)]
    report_ready()
    assert dashboard(f"{versions} FROM rollouts") == [("Succeeded", 1, 1, None, True, False)]

    apply(service, agent("default", "team", "agent:2", {"canaryPercent": 25}))
    # The instance that waits for room on the small node is outdated too.
    assert dashboard(f"{counts} FROM rollouts") == [(4, 1, 0, 4, 1, 1, 0, 1)]
    report_ready()
    assert dashboard(f"{counts} FROM rollouts") == [(4, 1, 1, 4, 1, 1, 1, 1)]
    assert dashboard("SELECT state, promoted_at FROM rollouts") == [("AwaitingPromotion", None)]
    commands.promote(service, "default", "agent")
    assert dashboard("SELECT promoted_at > started_at FROM rollouts") == [(True,)]

    commands.undo(service, "default", "agent")
    reverts = "SELECT version, reverted_from, reverted_to, reverted_by FROM rollouts"
    assert dashboard(reverts) == [(3, 2, 1, "Undo")]
    apply(service, agent("default", "team"))  # What was applied now runs.
    assert dashboard(reverts) == [(3, 2, 1, None)]
    apply(service, agent("default", "team", "agent:4", {"autoRevert": True}))
    with at((datetime.now(UTC) - START).total_seconds() + 3600):
        upkeep.wake_rollouts(service)
        service.settle()
    assert dashboard(reverts) == [(5, 4, 1, "AutoRevert")]
    applying.delete(service, Key("SystemWorkload", "default", "agent"))
    assert dashboard("SELECT * FROM rollouts") == []


def test_room_is_held_from_reservation_to_release_even_on_a_node_that_shrinks_or_goes(service, dashboard):
    def seen():
        resources = dashboard("SELECT resource, allocatable, allocated, free FROM node_resources ORDER BY 1")
        return dashboard("SELECT state FROM placements"), resources

    apply(
        service,
        topology(),
        build.check("capacity"),
        placing_queue("team", "gpus", GPUS, checks={"capacity": None}),
        node("a", {"cpu": 4, GPU: 1}, labels=GPUS),
    )
    service.submit("train", requests={"cpu": 3, GPU: 1})
    service.settle()
    assert seen() == ([("QuotaReserved",)], [("cpu", 4, 3, 1), (GPU, 1, 1, 0)])

    service.change("train", ready())
    service.apply([node("a", 2, labels=GPUS)])
    assert seen() == ([("Admitted",)], [("cpu", 2, 3, 0), (GPU, 0, 1, 0)])

    applying.delete(service, Key("Node", "", "a"))
    assert seen() == ([("Admitted",)], [])
    assert dashboard("SELECT * FROM nodes") == []

    service.change("train", finish)
    assert seen() == ([], [])


def test_the_gauges_add_up_by_flavor_and_state(fleet_played):
    scraped = scrape(fleet_played)

    assert scraped("nodes", "state") == {"Ready": 3, "Cordoned": 1, "NotReady": 1}
    assert scraped("flavor_nodes", "flavor", state="Ready") == {"any": 2, "gpus": 1}
    cores = {"flavor": "any", "resource": "cpu"}
    assert scraped("flavor_nodes_allocatable", "state", **cores) == {"Ready": 12, "Cordoned": 8, "NotReady": 2.5}
    assert scraped("flavor_nodes_allocated", "state", **cores) == {"Ready": 4, "Cordoned": 1.5, "NotReady": 2}
    assert scraped("flavor_nodes_allocated", flavor="gpus", resource=GPU, state="NotReady") == 0


def test_a_rollout_that_waits_for_a_worker_counts_in_the_age_of_wakeups(service):
    apply(service, topology(), placing_queue("team", "gpus", GPUS))
    service.apply([agent("default", "team")])
    service.sql("UPDATE rollout_wakeups SET created_at = created_at - interval '1 hour'")

    assert scrape(service)("oldest_wakeup_age_seconds") >= 3600
    service.settle()
    assert scrape(service)("oldest_wakeup_age_seconds") == 0


def test_a_team_gets_the_gauges_of_its_own_flavors_alone(fleet_played):
    samples = Scraped(metrics.scrape(fleet_played, TEAM).decode()).samples

    assert {each.labels.get("flavor") for each in samples if "nodes" in each.name} == {"gpus"}


def test_the_figures_agree_with_the_views(fleet_played, placed):
    found = node_overview.of_nodes(fleet_played)

    conforming(msgspec.to_builtins(found), NodesOverview)
    assert [(each.name, each.levels) for each in found.topologies] == [("dc", ["block", "rack", HOST])]
    assert [(each.name, each.state, each.cordoned, each.flavors, each.pods) for each in found.nodes] == placed(
        "SELECT node, state, cordoned, flavors, pods FROM nodes ORDER BY node"
    )
    assert {
        (each.name, resource, amount, each.allocated.get(resource, 0))
        for each in found.nodes
        for resource, amount in each.allocatable.items()
    } == set(placed("SELECT node, resource, allocatable, allocated FROM node_resources"))
    one = node_overview.of_node(fleet_played, "b1")
    assert (one.domain, one.allocated) == ({"block": "b1", "rack": "b", HOST: "b1"}, {"cpu": 2, "pods": 1})


def test_the_figures_are_narrowed_by_labels_and_by_what_the_token_sees(fleet_played):
    def names(selector="", caller=TEAM):
        return [
            each.name for each in node_overview.of_nodes(fleet_played, read_label_selector(selector), caller)["nodes"]
        ]

    assert names("pool=gpu,rack!=a", Caller("all", Role.VIEWER)) == ["b1", "stray"]
    assert names() == ["a1", "a2", "b1"]
    assert node_overview.counts(fleet_played) == {"nodes": 5, "systemWorkloads": 1}
    assert node_overview.counts(fleet_played, TEAM) == {"nodes": 3, "systemWorkloads": 0}
    assert node_overview.of_node(fleet_played, "a1", TEAM).flavors == ["gpus"]
    with pytest.raises(NotFound):
        node_overview.of_node(fleet_played, "c1", TEAM)


def test_a_flavor_without_a_topology_has_the_nodes_of_agents_everywhere(service):
    flavors = [flavor("all"), flavor("gpus", nodeLabels={"pool": "gpu"}), flavor("racks", topologyName="dc")]
    service.apply([topology(), *flavors, flavor("gone"), flavor("orphan", topologyName="missing"), node("plain")])
    applying.delete(service, Key("ResourceFlavor", "", "gone"))
    for name, labels in (("cpu", {}), ("gpu", {"pool": "gpu", "block": "b1", "rack": "r1"})):
        fields = Registration(agent="one", namespaces=["default"], labels=labels, allocatable={"cpu": 1})
        registration.register(service, name, fields, ADMIN)

    expected = {"cpu": ["all"], "gpu": ["all", "gpus", "racks"], "plain": ["racks"]}
    assert dict(service.sql("SELECT node, flavors FROM dashboard.nodes")) == expected
    for name, listed in expected.items():
        assert describe.describe(service, Key("Node", "", name))["status"]["flavors"] == listed
        assert node_overview.of_node(service, name, ADMIN)["flavors"] == listed
