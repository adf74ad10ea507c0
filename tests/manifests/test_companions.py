"""PriorityClasses, LimitRanges and runtimes complete the work beside them, or any work once they are stored."""

import json

import pytest

from queueing.manifests import Companions, read_bundle, read_documents, read_submission
from tests.manifests.builders import body, bundle, container, job, manifest, refusal, workload
from tests.manifests.test_job_kind_table import sample

URGENT = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 700}
NAMES_IT = {"priorityClassName": "urgent"}


def limit_range(name="one", **fields):
    return manifest("LimitRange", name, "v1", limits=[{"type": "Container", **fields}])


def storing(*values):
    bodies = [body(each) for each in values]
    return Companions(
        lambda kind, namespace: [
            each for each in bodies if (each["kind"], each["metadata"].get("namespace", "")) == (kind, namespace)
        ]
    )


def test_a_pods_priority_class_gives_the_priority_unless_the_work_has_its_own():
    def priority(value):
        submission = read_submission(value, storing(URGENT))
        assert (submission.warnings, submission.document.get("priority")) == ((), submission.priority)
        return submission.priority

    assert [priority(job(pod=NAMES_IT)), priority(workload(NAMES_IT)), priority(job())] == [700, 700, None]
    assert priority(job({"kueue.x-k8s.io/priority-class": "low"}, pod=NAMES_IT)) is None
    assert priority(workload(NAMES_IT, priority=3)) == 3
    (pytorch,) = sample("pytorchjob")
    pytorch["spec"]["runPolicy"] = {"schedulingPolicy": {"priorityClass": "urgent"}}
    assert priority(pytorch) == 700


def test_a_class_in_the_input_counts_over_a_stored_one():
    documents = read_documents(json.dumps([job(pod=NAMES_IT), URGENT | {"value": 5}]).encode())
    assert read_bundle(documents, None, storing(URGENT)).submissions[0].priority == 5


@pytest.mark.parametrize(
    ("ranges", "containers", "millicpus"),
    [
        ([limit_range(defaultRequest={"cpu": "250m"}, default={"cpu": 4})], [container(), container()], 500),
        ([limit_range(defaultRequest={"cpu": "250m"})], [container(cpu=2)], 2000),
        ([limit_range(defaultRequest={"cpu": "250m"})], [container({"cpu": 3})], 3000),
        ([limit_range(default={"cpu": 4})], [container()], 4000),
        ([limit_range(max={"cpu": 8}, min={"cpu": 1})], [container()], 8000),
        ([limit_range(min={"cpu": 1})], [container()], 1000),
        ([limit_range("b", default={"cpu": 2}), limit_range("a", default={"cpu": 1})], [container()], 1000),
        ([limit_range(type="Pod", max={"cpu": 8})], [container()], None),
        ([limit_range(default={"cpu": 1}) | {"metadata": {"name": "a", "namespace": "other"}}], [container()], None),
    ],
)
def test_a_limit_range_gives_each_container_the_requests_that_it_lacks(ranges, containers, millicpus):
    value = job(pod={"containers": containers})
    for submission in (bundle(value, *ranges).submissions[0], read_submission(value, storing(*ranges))):
        assert submission.pod_sets[0].requests.get("cpu") == millicpus


def test_a_request_above_the_default_limit_is_never_admitted_as_in_kubernetes():
    read = bundle(job(pod={"containers": [container(cpu=2)]}), limit_range(default={"cpu": 1}))
    assert ["will never be admitted" in each for each in read.warnings] == [True]


def test_a_stored_runtime_has_no_program_and_gives_the_same_workload():
    train_job, runtime = sample("trainjob")
    assert "example.com/train" not in json.dumps(body(runtime))
    assert read_submission(train_job, storing(runtime)) == bundle(train_job, runtime).submissions[0]


def test_a_training_runtime_serves_only_its_namespace():
    train_job, runtime = sample("trainjob")
    train_job["spec"]["runtimeRef"]["kind"] = runtime["kind"] = "TrainingRuntime"
    assert len(bundle(train_job, runtime).submissions) == 1
    runtime["metadata"]["namespace"] = "other"
    assert "is no known TrainingRuntime" in refusal(bundle, train_job, runtime).detail


def test_many_short_train_jobs_cannot_stand_for_a_huge_input():
    train_job, runtime = sample("trainjob")
    for each in runtime["spec"]["template"]["spec"]["replicatedJobs"]:
        each["template"]["spec"]["template"]["spec"]["runtimeClassName"] = "x" * 2**20
    assert len(bundle(runtime, *[train_job] * 7).submissions) == 1
    assert "past 16 MiB" in refusal(bundle, runtime, *[train_job] * 8).detail
