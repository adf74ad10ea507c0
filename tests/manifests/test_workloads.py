import pytest
from msgspec.structs import replace

from queueing.manifests import read_submission
from queueing.model.submission import Terms
from tests.manifests.builders import OLD_KUEUE, QUEUE_LABEL, bundle, container, job, refusal, short, template, workload

MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"
PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
MAX_TIME = "kueue.x-k8s.io/max-exec-time-seconds"
CLASS_REF = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": "high"}
POD = "spec.template.spec"


def read(value):
    """A manifest's submission, whose document must stand for the same workload."""
    submission = read_submission(value)
    again = read_submission(submission.document | {"literalRequests": True})
    assert (again.document, again.pod_sets, again.terms) == (submission.document, submission.pod_sets, submission.terms)
    return submission


PODS = {
    "containers add up": ({"containers": [container(cpu=1), container(cpu="500m", gpu=1)]}, {"cpu": 1500, "gpu": 1}),
    "a limit stands in for a request": (
        {"containers": [container({"cpu": 4, "gpu": 2}, cpu=1)], "initContainers": [container({"memory": 7})]},
        {"cpu": 1000, "gpu": 2, "memory": 7},
    ),
    "the largest init container counts": ({"initContainers": [container(cpu=3), container(cpu=2)]}, {"cpu": 3000}),
    "sidecars run with the containers": ({"initContainers": [container(sidecar=True, cpu=2)]}, {"cpu": 3000}),
    "only earlier sidecars run with an init container": (
        {"initContainers": [container(sidecar=True, cpu=1), container(cpu=10), container(sidecar=True, cpu=2)]},
        {"cpu": 11000},
    ),
    "pod-level resources replace cpu, memory and huge pages": (
        {
            "containers": [container(cpu=1, memory=1, gpu=1)],
            "resources": {"requests": {"cpu": 3, "gpu": 5}, "limits": {"hugepages-2Mi": 8}},
        },
        {"cpu": 3000, "memory": 1, "gpu": 1, "hugepages-2Mi": 8},
    ),
    "overhead comes on top": (
        {"resources": {"requests": {"cpu": 2}}, "overhead": {"cpu": "250m", "memory": 5}},
        {"cpu": 2250, "memory": 5},
    ),
    "rounding happens once": (
        {"containers": [container(cpu="300u", gpu=0.4)] * 2, "overhead": {"cpu": "400u"}},
        {"cpu": 1, "gpu": 1},
    ),
    "zeros are requests": ({"containers": [container({"gpu": 1}, gpu=0)]}, {"gpu": 0}),
    "nothing requested": ({"containers": [{"name": "c"}]}, {}),
}


@pytest.mark.parametrize("case", PODS)
def test_the_request_of_one_pod(case):
    pod, requests = PODS[case]
    assert read(workload(pod)).pod_sets[0].requests == requests


@pytest.mark.parametrize(
    "pod",
    [
        {"containers": [container({"cpu": 1}, cpu=2), container({"cpu": 9}, cpu=1)]},
        {"initContainers": [container({"cpu": "100u"}, cpu="200u")]},
        {"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}},
    ],
)
def test_any_request_above_its_limit_marks_the_pod_set(pod):
    submission = read(workload(pod))
    assert submission.pod_sets[0].over_limit == ("cpu",)
    assert "will never be admitted" in submission.warnings[0]


def test_a_workload_manifest_gives_the_same_submission_as_the_short_form():
    placement = {"tolerations": [{"operator": "Exists"}], "nodeSelector": {"zone": "a"}}
    pod_set = {"count": 3, "minCount": 2, "template": template(**placement)}
    shared = {"priority": 5, "active": False, "maximumExecutionTimeSeconds": 60}
    expected = read(short(name="train", count=3, minCount=2, priorityClass="high", **placement, **shared))
    new = read(workload(podSets=[pod_set], priorityClassRef=CLASS_REF, **shared))
    assert replace(new, program_digest=None, literal_requests=False) == expected
    source = "kueue.x-k8s.io/workloadpriorityclass"
    old = workload(None, OLD_KUEUE, podSets=[pod_set], priorityClassName="high", priorityClassSource=source, **shared)
    assert read(old) == new


def test_a_kubernetes_priority_class_leaves_only_its_value():
    reference = {"group": "scheduling.k8s.io", "kind": "PriorityClass", "name": "high"}
    old = {"priorityClassName": "high", "priorityClassSource": "scheduling.k8s.io/priorityclass"}
    for each in (workload(priority=7, priorityClassRef=reference), workload(None, OLD_KUEUE, priority=7, **old)):
        assert (read(each).priority, read(each).priority_class) == (7, None)


@pytest.mark.parametrize(
    ("spec", "count"),
    [({}, 1), ({"parallelism": 5}, 5), ({"parallelism": 5, "completions": 3}, 3), ({"completions": 9}, 1)],
)
def test_a_job_runs_as_many_pods_as_it_can_use(spec, count):
    assert read(job(**spec)).pod_sets[0].count == count


def test_a_job_speaks_through_labels_and_annotations():
    annotations = {
        MIN_PARALLELISM: "2",
        "queueing/grace-period-seconds": "30",
        "queueing/lease-seconds": 60,
        "queueing/on-lease-expiry": "Requeue",
        "queueing/allowed-flavors": "a, b",
    }
    submission = read(job({PRIORITY_CLASS: "high", MAX_TIME: "600"}, annotations, parallelism=4, suspend=True))
    assert (submission.queue, submission.priority_class, submission.active) == ("team", "high", True)
    assert submission.pod_sets[0].min_count == 2
    assert submission.terms == Terms(30, 60, "Requeue", 600, ("a", "b"))
    assert submission.warnings == ()
    assert "busybox" not in str(submission.document)


def test_a_minimum_above_the_completions_is_the_completions():
    assert read(job(None, {MIN_PARALLELISM: "4"}, parallelism=5, completions=3)).pod_sets[0].min_count == 3


def test_an_exported_job_reads_like_the_original():
    pod = {"dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler", "securityContext": {}}
    export = job({"controller-uid": "0b0e"}, pod=pod, backoffLimit=6, selector={"matchLabels": {"a": "b"}})
    export["spec"]["template"]["metadata"] = {"creationTimestamp": None, "labels": {"job-name": "train"}}
    export["metadata"] |= {"uid": "0b0e", "resourceVersion": "7"}
    assert read(export | {"status": {"active": 1}}) == read(job())


def marked_template(key):
    return template() | {"metadata": {"annotations": {key: "1"}}}


@pytest.mark.parametrize(
    ("value", "warned"),
    [
        (job(pod={"priorityClassName": "high"}), "so it gives no priority"),
        (workload({"priorityClassName": "high"}), "so it gives no priority"),
        (job(pod={"runtimeClassName": "kata"}), "overhead is not charged"),
        (job(pod={"resourceClaims": [{"name": "gpu"}]}), "charged to no quota"),
        (job(pod={"resources": {"requests": {"gpu": 1}}}), "passed over for gpu"),
        (job(pod={"containers": [{"requests": {"cpu": 1}}]}), "containers[0].requests is passed over"),
        (job(activeDeadlineSeconds=60), MAX_TIME),
        (job({"kueue.x-k8s.io/priority-clas": "high"}), f"did you mean {PRIORITY_CLASS}?"),
        (job({"queueing/lease-seconds": "5"}), "only among the annotations"),
        (job(template=marked_template(MIN_PARALLELISM)), "only in the metadata of a Job"),
        (job(template=marked_template("kueue.x-k8s.io/podset-slice-size")), "not in slices"),
        (workload(podSets=[{"template": template(), "topologyRequest": {"podSetGroupName": "a"}}]), "by itself"),
        (job(pod={"topologySpreadConstraints": [{"maxSkew": 1}]}), "packed, not spread"),
        (job() | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}, "submitted as new work"),
    ],
)
def test_what_would_have_changed_a_decision_gets_a_warning(value, warned):
    assert [warned in warning for warning in read(value).warnings] == [True]
    assert bundle(value).warnings == list(read(value).warnings)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (f"metadata.labels.{QUEUE_LABEL}", job() | {"metadata": {"labels": {"kueue.k8s.io/queue-name": "team"}}}),
        (f"metadata.labels.{QUEUE_LABEL}", job({QUEUE_LABEL: "Team"})),
        (f"metadata.labels.{MAX_TIME}", job({MAX_TIME: "1h"})),
        (f"metadata.annotations.{MIN_PARALLELISM}", job(None, {MIN_PARALLELISM: "2"})),
        (f"metadata.annotations.{MIN_PARALLELISM}", job(None, {MIN_PARALLELISM: "some"})),
        ("metadata.annotations.queueing/lease-seconds", job(None, {"queueing/lease-seconds": "0"})),
        ("metadata.annotations.queueing/lease-second", job(None, {"queueing/lease-second": "5"})),
        ("spec.paralelism", job(paralelism=2)),
        ("spec.parallelism", job(pod={"containers": [container(memory="1Ei")]}, parallelism=8)),
        (POD, job(pod={"containers": [container(memory="4Ei")] * 2})),
        (f"{POD}.nodeSelecter", job(pod={"nodeSelecter": {}})),
        (f"{POD}.containers", job(pod={"containers": []})),
        (f"{POD}.containers[0].resource", job(pod={"containers": [{"resource": {}}]})),
        (f"{POD}.containers[0].resources.request", job(pod={"containers": [{"resources": {"request": {}}}]})),
        (f"{POD}.containers[0].resources.requests.pods", job(pod={"containers": [container(pods=1)]})),
        ("spec.queueName", workload(queueName=None) | {"metadata": {"labels": {QUEUE_LABEL: "team"}}}),
        ("spec.priority", workload(priorityClassRef=CLASS_REF)),
        ("spec.priorityClassName", workload(priorityClassName="high")),
        ("spec.priorityClassRef.group", workload(priority=1, priorityClassRef=CLASS_REF | {"kind": "PriorityClass"})),
        ("spec.podSets[1].name", workload(podSets=[{"template": template()}] * 2)),
        ("spec.podSets[0].minCount", workload(podSets=[{"template": template(), "minCount": 2}])),
    ],
)
def test_a_manifest_is_refused_at_the_field_as_it_was_written(field, value):
    assert refusal(read_submission, value).field == field
    assert refusal(bundle, value).field == field
