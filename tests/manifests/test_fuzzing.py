"""Whatever the input, reading gives a storable result that reads back as itself, or a QueueingError."""

import copy
import json
from contextlib import suppress

import msgspec
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from queueing.manifests import read_bundle, read_documents, read_label_selector, read_submission, read_value
from queueing.model.errors import QueueingError
from queueing.model.quantity import MAX_UNITS, to_quantity, to_units
from tests.manifests import builders as make

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
resources = st.sampled_from(["cpu", "memory", "example.com/gpu"])

PLACEMENT = {
    "tolerations": [{"key": "a", "operator": "Equal", "value": "b", "effect": "NoSchedule"}],
    "nodeSelector": {"a": "b"},
    "affinity": {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "Gt", "values": ["1"]}]}]
            }
        },
        "podAffinity": {make.PREFERRED: [{"weight": 1, "podAffinityTerm": make.term(a="b")}]},
        **make.avoiding(make.term() | {"matchLabelKeys": ["job-name"], "namespaces": ["a"]}),
    },
}
DEMANDS = {"queueing/min-availability": "0.9", "kueue.x-k8s.io/podset-required-topology": "a"}
MARKED = make.template() | {"metadata": {"labels": {"a": "b", "job-name": "a"}, "annotations": DEMANDS}}
READY = {"capacity": {"cpu": 1}, "conditions": [{"type": "Ready", "status": "False"}]}
POD = PLACEMENT | {"initContainers": [make.container({"cpu": 1}, cpu=2)], "overhead": {"cpu": 1}}
MIGRATION = {"mode": "TryPreferredFlavors", "constraints": {"lastAcceptableFlavorName": "spot"}}
SAMPLES = [
    make.cluster_queue(concurrentAdmissionPolicy={"migration": MIGRATION}, fairSharing={"weight": 2}),
    make.cluster_queue(
        make.OLD_KUEUE, cohort="a", admissionChecks=["a"], flavorFungibility={"whenCanBorrow": "Borrow"}
    ),
    make.manifest("ResourceFlavor", nodeLabels={"a": "b"}, nodeTaints=[{"key": "a", "effect": "NoExecute"}]),
    make.manifest(
        "AdmissionCheck", controllerName="queueing/webhook", webhook={"url": "http://a", "secret": make.SECRET}
    ),
    make.configuration("v1beta1", waitForPodsReady={"enable": True, "timeout": "1m"}, fairSharing={"enable": True}),
    make.workload(POD, priority=1, priorityClassRef={"name": "a"}) | {"status": {"conditions": [{"type": "Finished"}]}},
    make.job(None, {"kueue.x-k8s.io/job-min-parallelism": "1", "queueing/allowed-flavors": "a"}, POD, parallelism=2),
    make.short(name="a", count=1, labels={"a": "b"}, leaseSeconds=1, podSets=[{"requests": {"cpu": 1}, **PLACEMENT}]),
    make.short(topologyRequest={"required": "a"}, minAvailability=0.9, nodeName="a", protected=True),
    make.workload(podSets=[{"template": MARKED, "topologyRequest": {"preferred": "a"}}]),
    make.node("a", {"a": "b"}, READY, availability=0.9, taints=[{"key": "a", "effect": "NoExecute"}]),
    make.topology("a", "b"),
    make.configuration(antiAffinityRepair={"interval": "1m", "maxEvictionsPerRun": 1}),
    {"kind": "CohortList", "apiVersion": make.KUEUE, "items": [make.manifest("Cohort")]},
]
AWKWARD = [None, True, 0, -1, 2**63, 1.5, 1e300, "", "a", "\x1b", "7Ei", "1e-99", [], [None], [[]], {}, {"a": {}}]
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=5), inner, max_size=2),
    max_leaves=4,
)


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from paths(item, (*path, step))


def replaced(value, path, new):
    if not path:
        return new
    changed = copy.copy(value)
    changed[path[0]] = replaced(value[path[0]], path[1:], new)
    return changed


def attempt(read):
    try:
        return read()
    except QueueingError as error:
        assert 400 <= error.status < 500
        assert error.detail.isprintable()
        return None


def check(data):
    if bundle := attempt(lambda: read_bundle(read_documents(data))):
        for manifest in bundle.manifests:
            assert read_bundle(read_documents(msgspec.json.encode(manifest.body))).manifests == [manifest]
    if submission := attempt(lambda: read_submission(read_value(data))):
        again = read_submission(read_value(msgspec.json.encode(submission.document | {"literalRequests": True})))
        assert (again.document, again.pod_sets) == (submission.document, submission.pod_sets)


PLACES = [(sample, path) for sample in SAMPLES for path in paths(sample)]


def test_every_field_with_every_awkward_value():
    for sample, path in PLACES:
        for value in AWKWARD:
            check(json.dumps(replaced(sample, path, value)).encode())


@seeded
@given(st.sampled_from(PLACES), anything)
def test_any_field_with_any_value(place, value):
    check(json.dumps(replaced(*place, value)).encode())


@seeded
@given(
    st.sampled_from([dump(sample).encode() for sample in SAMPLES for dump in (yaml.safe_dump, json.dumps)]),
    st.integers(0, 1000),
    st.integers(0, 5),
    st.binary(max_size=4) | st.text("&*!<>|:-?[]{},#%@`'\"\\\n\t a1.", max_size=6).map(str.encode),
)
def test_damaged_files(data, position, removed, inserted):
    position %= len(data)
    check(data[:position] + inserted + data[position + removed :])


@seeded
@given(resources, st.text("0123456789.+-eEinumkKMG, _", max_size=12) | st.text() | st.floats() | st.integers())
def test_any_quantity(resource, written):
    with suppress(QueueingError):
        assert 0 <= to_units(resource, written) <= MAX_UNITS


@seeded
@given(
    resources, st.integers(0, MAX_UNITS) | st.builds(int.__mul__, st.integers(0, 999), st.sampled_from([10**9, 2**30]))
)
def test_a_canonical_quantity_reads_back_exactly(resource, units):
    assert to_units(resource, to_quantity(resource, units)) == units


@seeded
@given(st.text("ab1 ,=!<>()in/.\0", max_size=16))
def test_any_label_selector(text):
    assert all(requirement.key for requirement in attempt(lambda: read_label_selector(text)) or ())
