"""A pod that is larger than any node is explained with the resource and the largest node."""

import pytest

from queueing.service.scheduling.dry_run import preview_submission
from queueing.service.scheduling.explanations import explain
from tests.service.reporting.test_blockers import blockers, only
from tests.support.node_builders import HOST, node, placing_queue
from tests.support.quota_builders import HOLD, job, race
from tests.support.service import submissions
from tests.support.world import World

GPU = "nvidia.com/gpu"
QUOTA = {"std": {"cpu": 1000, GPU: 1000}}
TOO_LARGE = f"It can never fit on std: each pod of main needs 9 {GPU}, and the largest node, big, has 8."


def machine(name, gpus, cpu=16, **fields):
    return node(name, {"cpu": cpu, GPU: gpus}, **fields)


def test_explain_and_the_dry_run_say_so_until_a_larger_node_comes(service):
    service.apply([*placing_queue(quota=QUOTA), machine("a", 4), machine("big", 8)])
    service.submit("nine", queue="q", requests={"cpu": 1, GPU: 9})
    service.settle()

    told = explain(service, "default", "nine")
    (blocker,) = preview_submission(service, *submissions("tried", queue="q", requests={GPU: 9}))["blockers"]

    assert (told["summary"], told["noEstimate"].reason) == (TOO_LARGE, "NeverFits")
    assert (blocker.reason, blocker.message) == ("InsufficientNodes", TOO_LARGE)
    assert (blocker.resource, blocker.requested, blocker.maximum) == (GPU, "9", "8")
    service.apply([machine("larger", 16)])
    service.settle()
    assert service.states("nine") == ["Admitted"]


@pytest.mark.parametrize("policy", [{}, race(HOLD)], ids=["plain", "racing"])
def test_a_flavor_whose_nodes_are_only_busy_gives_the_summary(service, policy):
    flavors = {name: {"topologyName": "dc", "nodeLabels": {"pool": name}} for name in ("small", "large")}
    queue = placing_queue(quota=dict.fromkeys(flavors, QUOTA["std"]), flavors=flavors, **policy)
    service.apply([*queue, machine("s", 8, labels={"pool": "small"}), machine("l", 16, labels={"pool": "large"})])
    service.submit("runs", "waits", queue="q", requests={GPU: 9})
    service.settle()

    assert explain(service, "default", "waits")["summary"].startswith("It needs nodes of large")


def test_only_the_nodes_that_it_selects_count():
    world = World(placing_queue(quota=QUOTA), machine("big", 8, labels={"net": "ib"}), machine("other", 16))
    world.submit(job("w", {GPU: 9}, nodeSelector={"net": "ib"}))
    only(world, "w", "InsufficientNodes", "the largest node that it may use, big, has 8", maximum="8")


def test_a_larger_node_that_is_out_of_service_leaves_hope():
    world = World(placing_queue(quota=QUOTA), machine("big", 8), machine("other", 16, unschedulable=True))
    world.submit(job("w", {GPU: 9}))
    words = f"1 cordoned, 1 without room. Each pod of main needs 9 {GPU}, and the largest node that it may use, big,"
    only(world, "w", "InsufficientNodes", words, maximum=None)


def test_a_resource_that_no_node_has():
    world = World(placing_queue(quota=QUOTA), node("a", 16))
    world.submit(job("w", {"cpu": 1, GPU: 1}))
    only(world, "w", "InsufficientNodes", f"needs 1 {GPU}, and no node has any", resource=GPU, maximum="0")


def test_each_resource_fits_some_node_but_none_has_both():
    world = World(placing_queue(quota=QUOTA), machine("cores", 1, cpu=64), machine("cards", 8))
    world.submit(job("w", {"cpu": 32, GPU: 8}))
    only(world, "w", "InsufficientNodes", f"needs 8 {GPU}, and the largest node with enough cpu, cores, has 1")


def test_nine_pods_of_one_gpu_that_must_share_a_node():
    world = World(placing_queue(quota=QUOTA), machine("a", 8), machine("b", 8))
    world.submit(job("w", {"cpu": 1, GPU: 1}, count=9, topologyRequest={"required": HOST}))
    only(world, "w", "InsufficientNodes", f"Even with nothing running, the {GPU} there would hold only 8.")


def test_nodes_that_are_only_busy_are_not_called_too_small():
    world = World(placing_queue(quota=QUOTA), machine("a", 8))
    world.submit(job("runs", {GPU: 8}), job("w", {GPU: 8}))
    assert blockers(world, "w")[0]["message"].endswith("Nodes: 1 without room.")
