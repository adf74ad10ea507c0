"""Which cohort trees share a scheduling group, what that costs to know, and random histories of merges and splits."""

from collections import Counter
from contextlib import suppress
from itertools import combinations
from random import Random

import pytest

from queueing.manifests.agent_nodes import Registration, registered
from queueing.model.config import catalog as catalogs
from queueing.model.config import node_classes
from queueing.model.config.changes import affected_queues
from queueing.model.config.regrouping import nodes_concerned
from queueing.model.errors import Conflict
from tests.placement.histories import holdings, usage
from tests.support import quota_builders as build
from tests.support.node_builders import affinity, term
from tests.support.queues import configuration
from tests.support.teams import cluster_queue, flavor_on, on_site, team
from tests.support.world import World


def groups(catalog):
    return sorted("".join(queues) for queues in catalog.scheduling_groups.values())


def with_agent(catalog, node, *namespaces, **labels):
    fields = {"agent": "one", "namespaces": list(namespaces), "labels": labels, "allocatable": {"cpu": 1}}
    manifest = registered(node, Registration.model_validate(fields), None)
    return catalog.changed(catalog.revision + 1, {manifest.key: manifest})


@pytest.fixture
def world():
    return World(team("x"), team("y"), team("z"), on_site("a", "x"), on_site("b", "y"), on_site("c", "z"))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ([on_site("d", "x")], ["x", "y", "z"]),
        ([flavor_on("z", "y")], ["x", "yz"]),
        ([flavor_on("y", None)], ["xyz"]),
        ([flavor_on("y", "nowhere"), flavor_on("z", "nowhere")], ["x", "y", "z"]),
        ([flavor_on("of-nobody", None)], ["x", "y", "z"]),
        ([cluster_queue("z", ["x"])], ["xz", "y"]),
        ([build.local_queue("also", "z", "x")], ["xz", "y"]),
        ([cluster_queue(each, [each], cohort="both") for each in "xy"], ["xy", "z"]),
        ([flavor_on("y", "x"), build.local_queue("also", "z", "y")], ["xyz"]),
        ([configuration(waitForPodsReady={"timeout": "5m", "blockAdmission": True})], ["xyz"]),
    ],
)
def test_trees_share_a_group_for_a_common_node_or_namespace(world, change, expected):
    world.apply(*change)

    assert groups(world.catalog) == expected


def test_an_agent_joins_only_the_trees_that_can_use_it():
    catalog = World(team("x"), team("y"), team("z")).catalog
    plain = World(flavor_on("x", None, None), flavor_on("y", None, None), flavor_on("z", "z", None)).catalog
    catalog = catalog.changed(catalog.revision + 1, plain.of_kind("ResourceFlavor"))
    catalog = with_agent(with_agent(catalog, "a", "x", "z"), "b", "y")
    assert (groups(catalog), catalog.group_of_node("b")) == (["x", "y", "z"], "nodes/queue/y")

    assert groups(with_agent(catalog, "c", "y", "z", site="z")) == ["x", "yz"]
    assert groups(with_agent(catalog, "b", "x", "y")) == ["xy", "z"]


def test_a_thousand_agents_that_register_in_turn_each_cost_a_look_at_one_node(monkeypatch):
    catalog = World(*(team(name) for name in "wxyz")).catalog
    counts, belongs, grouping = Counter(), node_classes.belongs, catalogs.NodeGroups
    monkeypatch.setattr(node_classes, "belongs", lambda *given: counts.update(["belongs"]) or belongs(*given))
    monkeypatch.setattr(catalogs, "NodeGroups", lambda *given: counts.update(["groupings"]) or grouping(*given))

    for number in range(1000):
        site, node = "wxyz"[number % 4], f"node-{number}"
        before, catalog = catalog, with_agent(catalog, node, site, site=site, block="b", rack=f"r{number // 16}")
        changed = catalog.of_kind("Node").keys() - before.of_kind("Node").keys()
        assert affected_queues(before, catalog, changed) == {site}
        assert nodes_concerned(before, catalog, changed) == {node}

    assert counts == {"belongs": 1000, "groupings": 4}


def test_anti_affinity_holds_between_trees_of_one_namespace_that_share_only_a_rack(world):
    world.apply(build.local_queue("y", "y", "x"))
    common = {"namespace": "x", "requests": {"cpu": 1}, "labels": {"app": "db"}}
    world.submit(*(common | {"name": n, "queue": n, "affinity": affinity(avoids=[term("db", "rack")])} for n in "xy"))
    assert world["x/y"].state == "Pending"

    world.finish("x/x")
    assert world["x/y"].state == "Admitted"


def test_room_on_a_node_that_has_left_its_pods_flavor_is_offered_within_one_group_too(world):
    world.apply(build.local_queue("y", "y", "x"))
    world.submit({"name": "old", "namespace": "x", "queue": "x", "requests": {"cpu": 1}})
    world.apply(on_site("a", "y"))
    world.submit({"name": "new", "namespace": "y", "queue": "y", "requests": {"cpu": 1}, "count": 2})
    assert world["y/new"].state == "Pending"

    world.finish("x/old")
    assert world["y/new"].state == "Admitted"


class Shuffling:
    """Nodes, flavors and queues change sites at random, while work comes and goes and only some passes run."""

    TEAMS, NODES, CPUS = "wxyz", "abcde", 2

    def __init__(self, seed):
        self.random, self.submitted = Random(seed), 0
        self.world = World(*(team(name, within="LowerPriority") for name in self.TEAMS), *map(self._node, self.NODES))
        self.world.auto = False

    def _node(self, name):
        return on_site(name, self.random.choice([*self.TEAMS, "none"]), self.CPUS)

    def step(self):
        world, random = self.world, self.random
        name, other = random.choices(self.TEAMS, k=2)
        match random.choice(["submit"] * 4 + ["finish"] * 2 + ["node"] * 2 + ["flavor", "queue", "delete"]):
            case "submit":
                self.submitted += 1
                fields = {"requests": {"cpu": random.randint(1, 2)}, "priority": random.randint(0, 2)}
                world.submit({"name": f"w{self.submitted}", "namespace": name, "queue": name, **fields})
            case "finish" if running := [each for each in world.workloads.values() if each.running]:
                world.finish(random.choice([f"{each.namespace}/{each.name}" for each in running]))
            case "node":
                world.apply(self._node(random.choice(self.NODES)))
            case "flavor":
                world.apply(flavor_on(name, random.choice([name, other])))
            case "queue":
                world.apply(cluster_queue(name, [random.choice([name, other])], within="LowerPriority"))
            case "delete" if nodes := sorted(world.catalog.fleet.machines):
                world.remove("Node", random.choice(nodes))
        if world.wakeups and random.random() < 0.7:
            group = world.catalog.scheduling_group_of(random.choice(world.wakeups).cluster_queue)
            assert {world.catalog.group_of_node(each) for each in world.run_pass(group).node_usage} <= {group}
        assert all(each["cpu"] <= 1000 * self.CPUS for each in usage(holdings(world)).values())

    def usable_by(self, queue):
        catalog = self.world.catalog
        sites = {catalog.flavor(each).node_labels["site"] for each in catalog.queue(queue).flavors}
        return {node for node, each in catalog.fleet.machines.items() if each.labels["site"] in sites}

    def check_rest(self):
        self.world.settle()
        catalog, used = self.world.catalog, usage(holdings(self.world))
        counted = self.world.snapshot("nodes").backlog.node_usage()
        assert {node: +Counter(load) for node, load in counted.items() if load.get("pods")} == used
        assert used.keys() <= catalog.fleet.machines.keys()
        for one, other in combinations(self.TEAMS, 2):
            shares = (
                self.usable_by(one) & self.usable_by(other)
                or catalog.queue(one).flavors == catalog.queue(other).flavors
            )
            assert (catalog.scheduling_group_of(one) == catalog.scheduling_group_of(other)) == bool(shares)
        for waiting in (each for each in self.world.workloads.values() if each.state == "Pending"):
            free = [1000 * self.CPUS - used[node]["cpu"] for node in self.usable_by(waiting.cluster_queue)]
            assert max(free, default=0) < waiting.pod_sets[0].requests["cpu"], f"{waiting} has room, but waits"


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_no_node_is_overfilled_and_no_room_is_missed_while_groups_merge_and_split(first):
    for seed in range(first, first + 20):
        history = Shuffling(seed)
        for _ in range(8):
            for _ in range(8):
                with suppress(Conflict):
                    history.step()
            history.check_rest()
