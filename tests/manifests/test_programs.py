"""What counts as a change to what a Job runs, and which kinds count as work."""

import pytest

from queueing.manifests import read_submission
from tests.manifests.builders import QUEUE_LABEL, bundle, container, job, manifest, refusal, template, workload

MAIN = container(cpu=1) | {"image": "train:1", "command": ["train", "1"], "env": [{"name": "A", "value": "x"}]}


def with_main(spec=None, pod=None, **fields):
    return job(pod={"containers": [MAIN | fields], **(pod or {})}, **(spec or {}))


EDITS = {
    "command": with_main(command=["train", "2"]),
    "args": with_main(args=[""]),
    "image": with_main(image="train:2"),
    "env": with_main(env=[{"name": "A", "value": "y"}]),
    "a limit": with_main(resources={"requests": {"cpu": 1}, "limits": {"cpu": 2}}),
    "a field of the future": with_main(sandbox="on"),
    "a volume": with_main(pod={"volumes": [{"name": "data", "hostPath": {"path": "/b"}}]}),
    "an init container": with_main(pod={"initContainers": [{"image": "fetch"}]}),
    "completions": with_main({"completions": 5}),
    "retries": with_main({"backoffLimit": 0}),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_that_the_short_form_does_not_show_is_another_program(edit):
    assert read_submission(EDITS[edit]).document == read_submission(with_main()).document
    assert "defined, differently" in refusal(bundle, with_main(), EDITS[edit]).detail


def test_what_a_cluster_fills_in_and_how_values_are_spelled_make_no_other_program():
    exported = with_main(
        {"backoffLimit": 6, "completions": 1, "completionMode": "NonIndexed", "suspend": True, "selector": {"a": "b"}},
        {"dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler", "securityContext": {}},
        imagePullPolicy="IfNotPresent",
        terminationMessagePolicy="File",
        command=["train", 1],
        resources={"requests": {"cpu": "1000m"}},
    )
    assert len(bundle(with_main(), exported).submissions) == 1


def other(kind, version="example.com/v1", metadata=None, **spec):
    return manifest(kind, version=version, **spec) | {"metadata": {"name": "one", **(metadata or {})}}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (other("RayJob", "ray.io/v1"), "rayClusterSpec is required"),
        (other("RayService", "ray.io/v1"), "would never run"),
        (other("TuningJob"), "would never run"),
        (other("SparkApplication"), "would never run"),
        (other("DaemonSet", "apps/v1", template=template()), "would never run"),
        (other("Training", roles=[{"template": template()}]), "would never run"),
        (other("Training", metadata={"labels": {QUEUE_LABEL: "team"}}), "would never run"),
        ({"apiVersion": "v1", "kind": "list", "items": [job()]}, "did you mean List?"),
        ({"apiVersion": "batch/v1", "kind": "Joblist", "items": [job()]}, "did you mean List?"),
        ({"apiVersion": "v1", "kind": "List", "item": [job()]}, "items must be a list"),
        ({"apiVersion": "batch/v1", "kind": "JobList", "items": job()}, "items must be a list"),
    ],
)
def test_work_is_never_passed_over(value, words):
    assert words in refusal(bundle, job(), value).detail


def test_other_kinds_are_passed_over_if_a_workload_stands_for_them_or_they_are_kueue_itself():
    owned = workload() | {"metadata": {"name": "w", "ownerReferences": [{"kind": "RayJob", "name": "one"}]}}
    controller = other("Deployment", "apps/v1", {"namespace": "kueue-system"}, template=template())

    read = bundle(other("RayJob", "ray.io/v1"), owned, controller)

    assert [each.name for each in read.submissions] == ["w"]
    assert ["stands for the same work" in each for each in read.warnings] == [True, False]
