import json

import pytest
from msgspec.structs import replace

from queueing.manifests import ShortForm, read_submission
from queueing.model.matching import Requirement, Toleration
from queueing.model.submission import PodSet, Terms
from tests.manifests.builders import cluster_queue, refusal, short


def affinity(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}}


def pod_sets(*each, **fields):
    return {"queue": "team", "podSets": [{"requests": {"cpu": 1}, **pod_set} for pod_set in each], **fields}


FULL = short(
    namespace="ml",
    name="train",
    priority=0,
    priorityClass="low",
    labels={"team": "ml"},
    active=False,
    count=4,
    minCount=2,
    limits={"cpu": "500m", "memory": "1024Mi"},
    tolerations=[{"key": "sla", "operator": "Gt", "value": 900}],
    nodeSelector={"zone": "a"},
    affinity=affinity({"matchExpressions": [{"key": "tier", "operator": "In", "values": ["spot"]}]}, {}),
    gracePeriodSeconds=30,
    leaseSeconds=60,
    onLeaseExpiry="Requeue",
    maximumExecutionTimeSeconds=3600,
    allowedFlavors=["spot", "reserved"],
)


def test_only_queue_and_requests_are_needed():
    submission = read_submission(short(requests={"cpu": 0.5}))
    assert (submission.namespace, submission.name, submission.priority) == ("default", None, None)
    assert submission.pod_sets == (PodSet("main", 1, {"cpu": 500}),)
    pods = {"count": 1, "requests": {"cpu": "500m"}}
    assert submission.document == {"queue": "team", "labels": {}, **pods, "podSets": [{"name": "main", **pods}]}


def test_every_field_is_read():
    submission = read_submission(FULL)
    assert (submission.priority, submission.priority_class, submission.active) == (0, "low", False)
    assert submission.terms == Terms(30, 60, "Requeue", 3600, ("reserved", "spot"))
    assert submission.pod_sets == (
        PodSet(
            name="main",
            count=4,
            requests={"cpu": 1000, "memory": 2**30},
            min_count=2,
            over_limit=("cpu",),
            tolerations=(Toleration("sla", "Gt", "900"),),
            node_selector={"zone": "a"},
            node_affinity=((Requirement("tier", "In", ("spot",)),), ()),
        ),
    )
    assert submission.warnings == (
        "Workload ml/train will never be admitted: pod set main requests more cpu than its limit",
    )


def test_a_returned_workload_can_be_submitted_again():
    first = read_submission(FULL)
    status = {"uid": "u", "state": "Admitted", "outcome": None, "variants": [{}], "warnings": [], "requeues": 1}
    returned = json.loads(json.dumps(first.document | status | {"namespace": "ml", "name": "train"}))
    assert read_submission(returned) == replace(first, literal_requests=True)


def test_spellings_of_the_same_content_give_the_same_document():
    plain = read_submission(short()).document
    assert read_submission(short(requests={"cpu": "1000m"}, count="1", protected=False, labels=None)).document == plain
    assert read_submission(pod_sets({})).document == plain
    assert read_submission(pod_sets({}, count=1, requests={"cpu": "1000m"})).document == plain


def test_several_pod_sets_have_no_top_level_count():
    document = read_submission(pod_sets({"name": "driver"}, {"name": "workers", "count": 0})).document
    assert document.keys() == {"queue", "labels", "podSets"}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("queue", {"queue": "", "requests": {}}),
        ("requests", {"queue": "team"}),
        ("requests", short(requests=["cpu"])),
        ("requests", short(requests={"two words": 1})),
        ("requests", short(requests={f"r{number}": 1 for number in range(65)})),
        ("requests.cpu", short(requests={"cpu": None})),
        ("requests.cpu", short(requests={"cpu": "1E"})),
        ("requests.pods", short(requests={"pods": 1})),
        ("limits.pods", short(limits={"pods": 1})),
        ("count", short(count=-1)),
        ("count", short(count=8, requests={"memory": "1Ei"})),
        ("minCount", short(minCount=0)),
        ("minCount", short(minCount=2)),
        ("name", short(name="Train")),
        ("generateName", short(generateName="-a")),
        ("namespace", short(namespace="a.b")),
        ("priority", short(priority=-(2**31) - 1)),
        ("priority", short(priority=True)),
        ("priorty", short(priorty=1)),
        ("labels", short(labels={f"k{number}": "" for number in range(65)})),
        ("labels.a", short(labels={"a": "x" * 64})),
        ("leaseSeconds", short(leaseSeconds=0)),
        ("gracePeriodSeconds", short(gracePeriodSeconds=10**9)),
        ("onLeaseExpiry", short(onLeaseExpiry="Retry")),
        ("allowedFlavors", short(allowedFlavors=[])),
        ("podSets", pod_sets()),
        ("podSets", pod_sets(*({"name": f"p{number}"} for number in range(19)))),
        ("podSets[0].name", pod_sets({"name": "a.b"})),
        ("podSets[0].requests", pod_sets({"requests": None})),
        ("podSets[1].name", pod_sets({}, {})),
        ("podSets[1].minCount", pod_sets({"minCount": 1}, {"name": "b", "minCount": 1})),
        ("count", pod_sets({}, count=2)),
        ("requests", pod_sets({}, requests={"cpu": 2})),
        ("nodeSelector", pod_sets({}, nodeSelector={"a": "b"})),
        ("count", pod_sets({"name": "other"}, count=1)),
        ("kind", cluster_queue()),
        (None, ["a list"]),
    ],
)
def test_a_submission_that_breaks_a_rule_is_refused_at_the_field(field, value):
    refused = refusal(read_submission, value)
    assert (refused.status, refused.field) == (422, field)


def test_the_schema_describes_every_field_and_its_examples_are_valid():
    schema = ShortForm.model_json_schema()
    assert all(field["description"] for field in schema["properties"].values())
    assert [read_submission(example).queue for example in schema["examples"]] == ["team", "team"]
