from decimal import Decimal

import pytest

from queueing.manifests import read_bundle, read_documents, read_submission, read_value
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import Machine
from queueing.model.matching import Taint
from tests.manifests.builders import HOSTNAME, KUEUE, OLD_KUEUE, body, bundle, manifest, node, refusal, short, topology

EXPORT = """\
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      example.com/last-scan: "TIME"
    creationTimestamp: "2030-01-01T00:00:00Z"
    labels:
      kubernetes.io/hostname: gpu-1
      node-role.kubernetes.io/worker: ""
    name: gpu-1.example.internal
    resourceVersion: "TIME"
    uid: 6f1c
  spec:
    podCIDR: 10.244.1.0/24
    podCIDRs: [10.244.1.0/24]
    providerID: cloud://zone/gpu-1
    taints:
    - {effect: NoSchedule, key: node.kubernetes.io/unschedulable, timeAdded: "TIME"}
    - {effect: NoSchedule, key: example.com/gpu, value: present}
    unschedulable: true
  status:
    addresses: [{address: 10.0.0.7, type: InternalIP}]
    allocatable: {cpu: 7910m, ephemeral-storage: "47093746742", hugepages-2Mi: "0", memory: 31457280Ki, pods: "110"}
    capacity: {cpu: "8", memory: 32Gi, pods: "110"}
    conditions:
    - {lastHeartbeatTime: "TIME", message: enough memory, reason: Sufficient, status: "False", type: MemoryPressure}
    - {lastHeartbeatTime: "TIME", lastTransitionTime: "TIME", reason: KubeletReady, status: "True", type: Ready}
    daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
    features: {supplementalGroupsPolicy: true}
    images: [{names: ["example.com/train:TIME"], sizeBytes: 1000}]
    nodeInfo: {bootID: "TIME", kubeletVersion: v1.34.0}
    runtimeHandlers: [{name: runc}]
    volumesInUse: [kubernetes.io/csi/TIME]
kind: List
metadata:
  resourceVersion: ""
"""
NO_SCHEDULE = {"key": "a", "effect": "NoSchedule"}


def exported(time):
    return read_bundle(read_documents(EXPORT.replace("TIME", time).encode()))


def machine(value):
    (stored,) = bundle(body(value)).manifests
    return Catalog().changed(1, {stored.key: stored}).fleet.machines[stored.key.name]


def conditions(*each):
    return {"allocatable": {"cpu": 1}, "conditions": [{"type": type, "status": status} for type, status in each]}


def test_an_export_is_read_without_warnings():
    read = exported("1")
    (stored,) = read.manifests
    assert read.warnings == []
    assert machine(stored.body) == Machine(
        name="gpu-1.example.internal",
        labels={HOSTNAME: "gpu-1", "node-role.kubernetes.io/worker": ""},
        taints=(Taint("example.com/gpu", "NoSchedule", "present"),),
        allocatable={
            "cpu": 7910,
            "ephemeral-storage": 47093746742,
            "hugepages-2Mi": 0,
            "memory": 30 << 30,
            "pods": 110,
        },
        ready=True,
        cordoned=True,
        availability=None,
    )


def test_a_later_export_is_the_same_node():
    assert exported("1") == exported("2")


def test_a_typed_list_needs_no_kind_in_its_items():
    item = {field: node()[field] for field in ("metadata", "status")}
    assert bundle({"apiVersion": "v1", "kind": "NodeList", "items": [item]}) == bundle(node())


def test_what_get_adds_is_dropped():
    stored = body(node())
    added = {"allocated": {"cpu": "1"}, "pods": 1, "flavors": ["spot"], "workloads": [{"name": "a"}]}
    assert bundle(stored | {"status": stored["status"] | added}) == bundle(stored)


def test_the_order_of_taints_and_the_spelling_of_amounts_do_not_matter():
    taints = [NO_SCHEDULE, {"key": "b", "effect": "NoExecute"}]
    one = node(taints=taints, status={"allocatable": {"cpu": "1e1", "memory": "1024Mi"}})
    assert body(one) == body(node(taints=taints[::-1], status={"allocatable": {"memory": "1Gi", "cpu": 10}}))
    assert body(one)["status"]["allocatable"] == {"cpu": "10", "memory": "1Gi"}


def test_capacity_stands_in_only_for_the_whole_of_allocatable():
    capacity = {"capacity": {"cpu": 8, "memory": 9}}
    assert machine(node(status=capacity)).allocatable == {"cpu": 8000, "memory": 9}
    assert machine(node(status=capacity | {"allocatable": {"cpu": 7}})).allocatable == {"cpu": 7000}


@pytest.mark.parametrize(
    ("given", "ready"),
    [
        ([], True),
        ([("Ready", True)], True),
        ([("DiskPressure", "True"), ("Ready", "True")], True),
        ([("Ready", "False")], False),
        ([("Ready", False)], False),
        ([("ready", "false")], False),
        ([("Ready", "Unknown")], False),
    ],
)
def test_only_the_ready_condition_counts(given, ready):
    assert machine(node(status=conditions(*given))).ready is ready


@pytest.mark.parametrize(
    ("value", "warned"),
    [
        (node(status={}), "status.allocatable is missing"),
        (manifest("Node", version="v1"), "status.allocatable is missing"),
        (node(status={"allocatable": {"cpu": 1}, "taints": [NO_SCHEDULE]}), "status.taints is passed over"),
    ],
)
def test_a_likely_slip_gets_a_warning(value, warned):
    assert [warned in warning for warning in bundle(value).warnings] == [True]


@pytest.mark.parametrize("version", [KUEUE, OLD_KUEUE, "kueue.x-k8s.io/v1alpha1"])
def test_a_topology_is_the_same_in_every_version(version):
    assert body(topology("rack", HOSTNAME, version=version)) == topology("rack", HOSTNAME)


def test_a_flavor_with_a_topology_needs_no_node_labels():
    flavor = bundle(manifest("ResourceFlavor", topologyName="racks", failureProbability=0.1)).manifests[0].rules
    assert (flavor.topology, flavor.availability) == ("racks", Decimal("0.9"))


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("0", "0"),
        ("1", "1"),
        ("1.0", "1"),
        ("0.9990", "0.999"),
        ("'0.999'", "0.999"),
        (".5", "0.5"),
        ("1e-7", "0.0000001"),
        ("0.999999999999999999999999", "0.999999999999999999999999"),
    ],
)
def test_a_probability_is_exact(written, stored):
    text = f"{{apiVersion: v1, kind: Node, metadata: {{name: one}}, spec: {{failureProbability: {written}}}}}"
    (read,) = read_bundle(read_documents(text.encode())).manifests
    assert read.body["spec"]["failureProbability"] == stored
    assert 1 - machine(read.body).availability == Decimal(stored)
    work = read_submission(read_value(f"{{queue: a, requests: {{}}, minAvailability: {written}}}".encode()))
    assert work.pod_sets[0].min_availability == Decimal(stored)


@pytest.mark.parametrize("given", [99.9, 2, "99%", "0,99", -0.1, True, "", "NaN", "1.00000000000000000001", [1]])
def test_what_is_no_probability_is_refused(given):
    assert "from 0 to 1" in refusal(bundle, node(availability=given)).detail
    assert refusal(read_submission, short(minAvailability=given)).field == "minAvailability"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("spec.failureProbability", node(availability=0, failureProbability=1)),
        ("spec.failureProbability", manifest("ResourceFlavor", availability=1, failureProbability=0)),
        ("spec.availability", node(availability="1e-25")),
        ("spec.availabilty", node(availabilty=0.9)),
        ("spec.taints[1]", node(taints=[NO_SCHEDULE] * 2)),
        ("status.allocatible", node(status={"allocatible": {"cpu": 1}})),
        ("status.allocatable.memory", node(status={"allocatable": {"memory": "16GB"}})),
        ("status.allocatable.cpu", node(status={"allocatable": {"cpu": "1e17"}})),
        ("status.conditions[0].status", node(status=conditions(("Ready", "maybe")))),
        ("status.conditions[1].type", node(status=conditions(("Ready", "True"), ("Ready", "False")))),
        ("spec.levels", topology()),
        ("spec.levels[1].nodeLabel", topology("rack", "rack")),
        ("spec.levels[0].nodeLabel", topology(HOSTNAME, "rack")),
        ("spec.levels[0].nodeLabel", topology("my rack")),
        ("apiVersion", manifest("ResourceFlavor", version="kueue.x-k8s.io/v1alpha1")),
    ],
)
def test_what_breaks_a_rule_is_refused_at_the_field(field, value):
    assert refusal(bundle, value).field == field
