"""A pod's flavors from different resource groups must be those of one node."""

import random
from itertools import product

import pytest

from queueing.model.errors import Invalid
from queueing.placement import NodeSnapshot
from queueing.scheduling.explain.workload import explain
from queueing.scheduling.flavors.assignment import MAX_ALTERNATIVES
from tests.service.reporting.test_blockers import blockers, only
from tests.support.node_builders import group, node, nodes, placing_queue, pods
from tests.support.quota_builders import HOLD, job, race
from tests.support.world import World

BOTH = {"cpu": 1, "gpu": 1}


def zoned(*, name="q", placing=(), quota=None, labels=None, options=None, **groups):
    """Each keyword is a resource, with its flavors. `gpu=["west"]` makes `gpu-west`, which is in zone west."""
    flavors = {
        f"{resource}-{zone}": {"nodeLabels": {"zone": zone}} | ({"topologyName": "dc"} if resource in placing else {})
        for resource, zones in groups.items()
        for zone in zones
    }
    for flavor, given in (labels or {}).items():
        flavors[flavor]["nodeLabels"] = given
    quotas = [
        {f"{resource}-{zone}": {resource: (quota or {}).get(f"{resource}-{zone}", 4)} for zone in zones}
        for resource, zones in groups.items()
    ]
    return placing_queue(name, quotas, flavors=flavors, **options or {})


def machine(name, **labels):
    return node(name, {"cpu": 4, "gpu": 4}, labels=labels)


def flavors(world, name="w", pod_set="main"):
    running = world[name].running
    return running and sorted(running.assignment[pod_set].flavors.values())


ZONES = [machine("e", zone="east"), machine("w", zone="west")]
PLACING = pytest.mark.parametrize("placing", [(), ("cpu",), ("gpu",), ("cpu", "gpu")])


@PLACING
def test_the_gpu_comes_from_the_zone_of_the_cpu(placing):
    world = World(zoned(cpu=["east"], gpu=["west", "east"], placing=placing), ZONES)
    world.submit(job("w", BOTH), job("alone", {"gpu": 1}))
    assert (flavors(world), world.nodes("w")) == (["cpu-east", "gpu-east"], {"e": 1} if placing else {})
    assert flavors(world, "alone") == ["gpu-west"]


def test_it_does_so_in_the_service(service):
    service.apply(zoned(name="team", cpu=["east"], gpu=["west", "east"]))
    service.submit("w", requests=BOTH)
    service.settle()
    given = service.get("w")["admission"]["podSets"]["main"]
    assert (given["flavors"], given["nodeLabels"]) == ({"cpu": "cpu-east", "gpu": "gpu-east"}, {"zone": "east"})


@PLACING
def test_the_first_group_gives_up_a_flavor_that_has_no_partner(placing):
    world = World(zoned(cpu=["north", "west", "east"], gpu=["east", "west"], placing=placing), ZONES)
    world.submit(job("w", BOTH))
    assert flavors(world) == ["cpu-west", "gpu-west"]


def test_the_last_of_three_groups_can_decide_for_the_first():
    world = World(zoned(cpu=["west", "east"], gpu=["west", "east"], disk=["north", "east"]))
    world.submit(job("w", BOTH | {"disk": 1}))
    assert flavors(world) == ["cpu-east", "disk-east", "gpu-east"]


def test_the_flavors_together_must_allow_a_term_of_the_node_affinity():
    labels = {"gpu-small": {"model": "small"}, "gpu-large": {"model": "large"}}
    world = World(zoned(cpu=["east"], gpu=["small", "large"], labels=labels))
    terms = [
        {"matchExpressions": [{"key": key, "operator": "In", "values": [value]} for key, value in each.items()]}
        for each in ({"zone": "west", "model": "small"}, {"zone": "east", "model": "large"})
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    world.submit(job("w", BOTH, affinity={"nodeAffinity": required}))
    assert flavors(world) == ["cpu-east", "gpu-large"]


@PLACING
def test_flavors_with_different_label_keys_need_a_node_that_has_both(placing):
    labels = {f"gpu-{model}": {"model": model} for model in "xyz"}
    fleet = [machine("a", zone="east", model="z"), machine("b", zone="west", model="y")]
    world = World(zoned(cpu=["east", "west"], gpu=[*"xyz"], labels=labels, placing=placing), fleet)
    world.submit(job("w", {"cpu": 3, "gpu": 3}), job("next", {"cpu": 3, "gpu": 3}))
    expected = ("gpu-z", "gpu-y") if placing else ("gpu-x", "gpu-y")
    assert (flavors(world), flavors(world, "next")) == (["cpu-east", expected[0]], ["cpu-west", expected[1]])


@PLACING
@pytest.mark.parametrize(("setting", "zone"), [("TryNextFlavor", "west"), ("MayStopSearch", "east")])
def test_a_combination_that_needs_victims_goes_by_the_flavor_fungibility(placing, setting, zone):
    options = {"within": "LowerPriority", "flavorFungibility": {"whenCanPreempt": setting}}
    world = World(zoned(cpu=["east", "west"], gpu=["west", "east"], placing=placing, options=options), ZONES)
    world.submit(job("low", {"gpu": 4}, nodeSelector={"zone": "east"}), job("w", BOTH, priority=1))
    assert (flavors(world), len(world.evictions())) == ([f"cpu-{zone}", f"gpu-{zone}"], zone == "east")


@PLACING
def test_victims_are_taken_only_on_the_flavor_that_goes_with_the_rest(placing):
    world = World(
        zoned(cpu=["east"], gpu=["west", "east"], placing=placing, options={"within": "LowerPriority"}), ZONES
    )
    world.submit(*(job(zone, {"gpu": 4}, grace=600) for zone in ("west", "east")), job("w", BOTH, priority=1))
    assert world.names("Evicting") == ["east"]
    world.finish("west")
    assert flavors(world) is None
    world.release("east")
    assert flavors(world) == ["cpu-east", "gpu-east"]


def test_flavors_cannot_conflict_in_a_race_since_it_has_one_resource_group():
    with pytest.raises(Invalid, match="exactly one group"):
        World(zoned(cpu=["east"], gpu=["west", "east"], options=race(HOLD)))


@PLACING
def test_explain_names_the_conflict_when_no_flavors_go_together(placing):
    world = World(zoned(cpu=["east"], gpu=["west", "north"], placing=placing), ZONES, machine("n", zone="north"))
    world.submit(job("w", BOTH))
    words = "cpu-east has zone=east and gpu-west has zone=west; cpu-east has zone=east and gpu-north has zone=north"
    only(world, "w", "FlavorConflict", words, podSet="main")
    assert explain(world.snapshot(world.catalog.scheduling_group_of("q")), world["w"], world.now).hopeless
    world.apply(zoned(cpu=["east"], gpu=["west", "north", "east"], placing=placing))
    assert flavors(world) == ["cpu-east", "gpu-east"]


def test_explain_names_the_full_flavor_when_the_free_one_conflicts():
    world = World(zoned(cpu=["east"], gpu=["west", "east"]))
    world.submit(job("first", {"cpu": 1, "gpu": 4}), job("w", BOTH))
    found = [(each["reason"], each.get("flavor")) for each in blockers(world, "w")]
    assert found == [("InsufficientQuota", "gpu-east"), ("FlavorConflict", None)]
    assert not explain(world.snapshot(world.catalog.scheduling_group_of("q")), world["w"], world.now).hopeless
    world.finish("first")
    assert flavors(world) == ["cpu-east", "gpu-east"]


def test_explain_names_both_flavors_when_no_node_has_the_labels_of_both():
    queue = zoned(cpu=["east"], gpu=["x"], labels={"gpu-x": {"model": "x"}}, placing=["cpu"])
    world = World(queue, machine("a", zone="east"), machine("b", zone="west", model="x"))
    world.submit(job("w", BOTH))
    only(world, "w", "InsufficientNodes", "nodes of cpu-east, with the labels of gpu-x,", nodes={"NotSelected": 1})


def test_an_early_pod_set_leaves_the_only_combination_that_a_later_one_may_use():
    world = World(zoned(cpu=["east", "west"], gpu=["west", "east"]))
    whole = {"cpu": 4, "gpu": 4}
    world.submit(group("w", pods("any", requests=whole), pods("picky", requests=whole, nodeSelector={"zone": "east"})))
    assert [flavors(world, pod_set=each) for each in ("any", "picky")] == [
        ["cpu-west", "gpu-west"],
        ["cpu-east", "gpu-east"],
    ]


@pytest.mark.parametrize("quota", [4, 99])
def test_an_early_pod_set_leaves_the_only_nodes_that_a_later_one_fits(quota):
    racks = {name: {"topologyName": "dc", "nodeLabels": {"rack": name}} for name in ("r1", "r2")}
    world = World(
        placing_queue(quota=dict.fromkeys(racks, quota), flavors=racks), nodes("r1", a=4), nodes("r2", b=2, c=2)
    )
    world.submit(group("w", pods("small", 2, 2), pods("large", 3)))
    assert (world.nodes("w", "small"), world.nodes("w", "large")) == ({"b": 1, "c": 1}, {"a": 1})


@pytest.mark.parametrize("seed", range(60))
def test_a_pod_is_admitted_exactly_when_some_combination_will_do(seed):
    draw = random.Random(seed)

    def some_labels(rate):
        return {key: draw.choice("12") for key in "abc" if draw.random() < rate}

    groups = {resource: [*"xyz"[: draw.randint(1, 3)]] for resource in ("cpu", "gpu", "disk")}
    names = [[f"{resource}-{each}" for each in zones] for resource, zones in groups.items()]
    labels = {name: some_labels(0.4) for each in names for name in each}
    quota = {name: draw.choice([0, 1, 1, 1, 1]) for name in labels}
    placing = draw.choice([(), ("cpu",), ("gpu", "disk")])
    hosts = (
        [some_labels(1) for _ in range(3)]
        if placing
        else [dict(zip("abc", each, strict=True)) for each in product("12", repeat=3)]
    )
    fleet = [node(f"n{number}", dict.fromkeys(groups, 1), labels=each) for number, each in enumerate(hosts)]
    world = World(zoned(labels=labels, quota=quota, placing=placing, **groups), fleet)
    world.submit(job("w", dict.fromkeys(groups, 1)))
    valid = [
        sorted(choice)
        for choice in product(*names)
        if any(all(quota[name] and labels[name].items() <= host.items() for name in choice) for host in hosts)
    ]
    assert flavors(world) in valid if valid else (flavors(world) is None and blockers(world, "w"))


@pytest.mark.parametrize("placing", [(), ("r0",)])
def test_the_largest_queue_with_no_combination_takes_a_bounded_number_of_tries(placing, monkeypatch):
    groups = {f"r{number}": [f"f{each}" for each in range(16)] for number in range(16)}
    labels = {f"{resource}-{each}": {resource: each} for resource, zones in groups.items() for each in zones}
    if not placing:  # The last two groups conflict whatever the others choose.
        labels |= {f"{resource}-{each}": {"zone": resource} for resource in ("r8", "r9") for each in groups[resource]}
    world = World(zoned(labels=labels, placing=placing, **groups), machine("a"))
    tries, place = [], NodeSnapshot.place
    monkeypatch.setattr(NodeSnapshot, "place", lambda *given: tries.append(1) or place(*given))
    world.submit(job("w", dict.fromkeys(groups, 1)))
    assert (flavors(world), len(tries) <= MAX_ALTERNATIVES + 16) == (None, True)
    assert blockers(world, "w")
