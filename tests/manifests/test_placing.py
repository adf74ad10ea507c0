"""What a pod set says about where its pods go."""

import json
from decimal import Decimal

import pytest

from queueing.manifests import read_submission
from queueing.model.matching import PodTerm, Requirement, Taint
from queueing.model.submission import TopologyRequest
from tests.manifests.builders import (
    HOSTNAME,
    PREFERRED,
    REQUIRED,
    avoiding,
    bundle,
    job,
    manifest,
    refusal,
    short,
    template,
    term,
    workload,
)

REQUIRES, PREFERS, UNCONSTRAINED = (
    f"kueue.x-k8s.io/podset-{each}-topology" for each in ("required", "preferred", "unconstrained")
)
MINIMUM = "queueing/min-availability"
JOB_NAME = "batch.kubernetes.io/job-name"
GENERATED = {JOB_NAME: "train", "job-name": "train", "controller-uid": "u1", "kueue.x-k8s.io/podset": "main"}
TERM = f"affinity.podAntiAffinity.{REQUIRED}[0]"
ANNOTATIONS = "spec.template.metadata.annotations"


def read(value):
    """What GET returns must submit again as the same content."""
    submission = read_submission(value)
    again = read_submission(json.loads(json.dumps(submission.document)))
    assert (again.document, again.pod_sets, again.terms) == (submission.document, submission.pod_sets, submission.terms)
    return submission


def pods(value):
    (pod_set,) = read(value).pod_sets
    return pod_set


def marked(annotations=None, labels=None, **pod):
    return template(**pod) | {"metadata": {"annotations": annotations, "labels": labels}}


def test_a_single_pod_set_can_say_it_all_at_the_top_level():
    near = {"podAffinity": {PREFERRED: [{"weight": 5, "podAffinityTerm": term("rack", app="db")}]}}
    fields = {"topologyRequest": {"required": "rack"}, "minAvailability": 0.99, "nodeName": "a"}
    fields["affinity"] = near | avoiding(term())
    top = read(short(**fields, labels={"app": "web"}, protected=True))
    (pod_set,) = top.pod_sets
    assert (pod_set.topology, pod_set.node_name) == (TopologyRequest(required="rack"), "a")
    assert (pod_set.min_availability, top.terms.protected) == (Decimal("0.99"), True)
    assert pod_set.affinity == (PodTerm((Requirement("app", "In", ("db",)),), "rack", 5),)
    assert pod_set.anti_affinity == (PodTerm((), HOSTNAME),)
    assert (top.labels, pod_set.labels, top.warnings) == ({"app": "web"}, {}, ())
    assert top == read(short(podSets=[{"requests": {"cpu": 1}, **fields}], labels={"app": "web"}, protected=True))


@pytest.mark.parametrize(
    "empty",
    [
        {"topologyRequest": {}},
        {"topologyRequest": {"unconstrained": False}},
        {"affinity": {"podAffinity": {}, "podAntiAffinity": {REQUIRED: []}, "nodeAffinity": {}}},
        {"protected": False, "nodeName": ""},
    ],
)
def test_asking_for_nothing_is_the_same_content(empty):
    assert read(short(**empty)) == read(short())


@pytest.mark.parametrize(
    ("annotation", "field", "expected"),
    [
        ({REQUIRES: "rack"}, {"required": "rack"}, TopologyRequest(required="rack")),
        ({PREFERS: "rack"}, {"preferred": "rack"}, TopologyRequest(preferred="rack")),
        ({UNCONSTRAINED: "true"}, {"unconstrained": True}, TopologyRequest()),
        ({UNCONSTRAINED: "false"}, {"podIndexLabel": "index"}, None),
    ],
)
def test_a_topology_request_is_read_wherever_it_is_written(annotation, field, expected):
    for value in (
        job(template=marked(annotation)),
        job(None, annotation),
        workload(podSets=[{"template": marked(annotation)}]),
        workload(podSets=[{"template": template(), "topologyRequest": field}]),
        workload(podSets=[{"template": marked(annotation), "topologyRequest": field}]),
    ):
        assert (pods(value).topology, read(value).warnings) == (expected, ())


def test_a_template_overrides_the_annotations_of_its_workload():
    value = workload(podSets=[{"template": marked({MINIMUM: "0.999"})}, {"name": "b", "template": template()}])
    value["metadata"]["annotations"] = {MINIMUM: "0.9", "queueing/protected": "true"}
    submission = read(value)
    assert [each.min_availability for each in submission.pod_sets] == [Decimal("0.999"), Decimal("0.9")]
    assert (submission.terms.protected, submission.warnings) == (True, ())


def test_label_keys_take_the_pods_own_values():
    keyed = term() | {"matchLabelKeys": ["app", "absent"], "mismatchLabelKeys": ["tenant"]}
    pod_set = {"requests": {"cpu": 1}, "labels": {"app": "web"}, "affinity": avoiding(keyed)}
    (only,) = pods(short(labels={"app": "all", "tenant": "a"}, podSets=[pod_set])).anti_affinity
    assert only.selector == (Requirement("app", "In", ("web",)), Requirement("tenant", "NotIn", ("a",)))


def test_no_selector_matches_nothing_and_an_empty_one_everything():
    both = avoiding({"topologyKey": "rack"}, {"topologyKey": "rack", "labelSelector": {}})
    for value in (short(affinity=both), job(pod={"affinity": both})):
        terms = pods(value).anti_affinity
        assert [[each.matches(labels) for labels in ({}, {"a": "b"})] for each in terms] == [[False] * 2, [True] * 2]


@pytest.mark.parametrize(("affinity", "named"), [(None, {}), (avoiding(term(**{"job-name": "train"})), GENERATED)])
def test_an_exported_template_has_the_labels_of_the_clean_one(affinity, named):
    clean = job(template=marked(labels={"app": "web"}, affinity=affinity))
    exported = marked(labels={"app": "web"} | GENERATED, affinity=affinity, nodeName="a")
    assert pods(clean).labels == {"app": "web"} | {key: named[key] for key in named if key.endswith("job-name")}
    assert read(job(template=exported)) == read(clean)
    assert pods(workload(podSets=[{"template": exported}])) == pods(clean)
    assert read(clean).warnings == ()


def unnamed(value):
    return value | {"metadata": value["metadata"] | {"name": None, "generateName": "train-"}}


@pytest.mark.parametrize(
    ("value", "warned"),
    [
        (short(affinity=avoiding(term() | {"namespaces": ["other"]})), f"{TERM}.namespaces is passed over"),
        (short(affinity=avoiding(term() | {"namespaceSelector": {}})), f"{TERM}.namespaceSelector is passed over"),
        (job(pod={"affinity": avoiding(term() | {"namespaces": ["other"]})}), "own namespace"),
        (short(affinity=avoiding({"topologyKey": "rack"})), "matches no pod"),
        (short(topologyRequest={"required": "rack", "podSetSliceSize": 2}), "not in slices"),
        (job(template=marked(labels={REQUIRES: "rack"})), "only as an annotation"),
        (job(template=marked(labels={"run": "${RUN}"})), "not valid for a label"),
        (job(pod={"affinity": avoiding(term(**{JOB_NAME: "other"}))}), "only the pods of named Jobs"),
        (unnamed(job(pod={"affinity": avoiding(term() | {"matchLabelKeys": [JOB_NAME]})})), "of named Jobs"),
        (job(pod={"affinity": avoiding(term() | {"matchLabelKeys": ["controller-uid"]})}), "no pod carries"),
        (workload(podSets=[{"template": marked({REQUIRES: "a"}), "topologyRequest": {"required": "b"}}]), "disagrees"),
    ],
)
def test_what_would_not_do_as_it_says_gets_a_warning(value, warned):
    assert [warned in warning for warning in read(value).warnings] == [True]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("topologyRequest.preferred", short(topologyRequest={"required": "a", "preferred": "b"})),
        ("topologyRequest.required", short(topologyRequest={"required": ""})),
        ("nodeName", short(nodeName="a", podSets=[{"requests": {"cpu": 1}, "nodeName": "b"}])),
        (f"{TERM}.topologyKey", short(affinity=avoiding({"labelSelector": {}}))),
        (f"{TERM}.labelSelector", short(affinity=avoiding({"topologyKey": "a", "matchLabelKeys": ["a"]}))),
        (
            f"{TERM}.mismatchLabelKeys[0]",
            short(affinity=avoiding(term() | {"matchLabelKeys": ["a"], "mismatchLabelKeys": ["a"]})),
        ),
        (
            f"affinity.podAffinity.{PREFERRED}[0].weight",
            short(affinity={"podAffinity": {PREFERRED: [{"weight": 0, "podAffinityTerm": term()}]}}),
        ),
        (f"{ANNOTATIONS}.{UNCONSTRAINED}", job(template=marked({REQUIRES: "a", UNCONSTRAINED: "true"}))),
        (f"{ANNOTATIONS}.{UNCONSTRAINED}", job(template=marked({UNCONSTRAINED: "rack"}))),
        (f"{ANNOTATIONS}.{MINIMUM}", job(template=marked({MINIMUM: "99.9"}))),
        (f"metadata.annotations.{MINIMUM}", job(None, {MINIMUM: "high"})),
        ("metadata.annotations.queueing/protected", job(None, {"queueing/protected": "very"})),
        ("spec.template.metadata.labels", job(template=marked(labels={f"k{n}": "v" for n in range(65)}))),
    ],
)
def test_what_breaks_a_rule_is_refused_at_the_field(field, value):
    assert refusal(read_submission, value).field == field


def above(value):
    return [{"key": "sla", "operator": "Gt", "value": value}]


@pytest.mark.parametrize("value", ["0950", "+5", "-0", "9.5", "", str(2**63)])
def test_a_numeric_toleration_takes_only_what_kubernetes_does(value):
    assert refusal(read_submission, short(tolerations=above(value))).field == "tolerations[0].value"
    assert refusal(bundle, manifest("ResourceFlavor", tolerations=above(value))).field == "spec.tolerations[0].value"


@pytest.mark.parametrize(("bound", "tolerates"), [(900, True), (0, True), ("-1", True), ("950", False)])
def test_a_numeric_toleration_is_a_strict_bound_on_the_taint(bound, tolerates):
    (toleration,) = pods(job(pod={"tolerations": above(bound)})).tolerations
    assert toleration.tolerates(Taint("sla", "NoSchedule", "950")) is tolerates
    assert not toleration.tolerates(Taint("sla", "NoSchedule", "high"))
