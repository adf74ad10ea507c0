"""What `kubectl get -o yaml` holds beyond the specs."""

import pytest

from queueing.manifests import read_submission
from tests.manifests.builders import OLD_KUEUE, bundle, cluster_queue, job, manifest, template, workload

JOB_UID = "kueue.x-k8s.io/job-uid"


def having(value, **metadata):
    return value | {"metadata": value["metadata"] | metadata}


def owned(kind="Job", name="train", uid="u1"):
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": uid, "controller": True}]}


def its_workload(**metadata):
    return having(workload(priority=100), **{"name": "job-train", **metadata})


JOB = having(job(), uid="u1")
SAME_WORK = {
    "owner": (JOB, its_workload(**owned())),
    "uid label": (JOB, its_workload(labels={JOB_UID: "u1"})),
    "job stripped of its uid": (job(), its_workload(**owned())),
    "owner stripped of its uid": (JOB, its_workload(**owned(uid=None))),
    "default namespace spelt out": (JOB, its_workload(namespace="default", **owned())),
    "same name": (JOB, its_workload(name="train", **owned())),
    "job without a queue": (having(JOB, labels=None), its_workload(**owned())),
    "prebuilt": (job({"kueue.x-k8s.io/prebuilt-workload-name": "job-train"}), its_workload()),
    "same owner": (having(JOB, **owned("JobSet", "set", "u2")), its_workload(**owned("JobSet", "set", "u2"))),
    "variant": (having(workload(), **owned("Workload", "job-train", "u3")), its_workload(uid="u3")),
}


@pytest.mark.parametrize("case", SAME_WORK)
def test_work_that_is_described_twice_is_submitted_once(case):
    other, kept = SAME_WORK[case]
    for read in (bundle(other, kept), bundle(kept, other)):
        assert read.submissions == bundle(kept).submissions
        (warning,) = read.warnings
        assert warning.startswith(f"{other['kind']} train is passed over: Workload ")


@pytest.mark.parametrize(
    "metadata",
    [
        {},
        owned(uid="earlier"),
        owned(name="other", uid=None),
        owned(kind="RayJob", uid=None),
        owned() | {"namespace": "elsewhere"},
        {"labels": {JOB_UID: "u2"}},
        {"ownerReferences": [None, 7, {}, {"kind": [], "name": {}, "uid": []}]},
        {"ownerReferences": "train"},
    ],
)
def test_unrelated_work_is_all_submitted(metadata):
    read = bundle(JOB, its_workload(**metadata))
    assert ([each.name for each in read.submissions], read.warnings) == (["train", "job-train"], [])


def test_workloads_that_own_each_other_are_not_lost():
    pair = [its_workload(name=name, **owned("Workload", owner, None)) for name, owner in ("ab", "ba")]
    assert len(bundle(*pair).submissions) == 2


def test_terms_that_only_the_job_has_are_named():
    shared = {"queueing/grace-period-seconds": "5"}
    leased = having(JOB, annotations=shared | {"queueing/lease-seconds": "60"})
    (warning,) = bundle(leased, its_workload(annotations=shared, **owned())).warnings
    assert warning.endswith("to keep queueing/lease-seconds, annotate that Workload")


THREE = [{"count": 3, "template": template()}]
COMPLETE = [{"type": "Complete", "status": "True"}]


@pytest.mark.parametrize(
    ("value", "status", "warned"),
    [
        (workload(podSets=THREE), {"reclaimablePods": [{"name": "main", "count": 2}]}, "status.reclaimablePods"),
        (workload(None, OLD_KUEUE), {"reclaimablePods": [{"name": "main", "count": "1"}]}, "status.reclaimablePods"),
        (workload(podSets=THREE), {"reclaimablePods": {"main": 2}}, "status.reclaimablePods"),
        (workload(podSets=THREE), {"reclaimablePods": [{"name": "main", "count": 0}]}, None),
        (job(parallelism=3, completions=10), {"succeeded": 9}, "set spec.completions to 1 "),
        (job(parallelism=3, completions=10), {"succeeded": "8"}, "set spec.completions to 2 "),
        (job(parallelism=3), {"succeeded": 1}, "set spec.parallelism to 2 "),
        (job(parallelism=3, completions=10), {"succeeded": 7}, None),
        (job(parallelism=3), {"succeeded": []}, None),
        (job(parallelism=3), {"succeeded": 3, "conditions": COMPLETE}, "submitted as new work"),
    ],
)
def test_progress_leaves_the_workload_as_it_was_and_warns_if_it_lowers_the_demand(value, status, warned):
    submission = read_submission(value | {"status": status})
    assert submission.document == read_submission(value).document
    assert [warned in warning for warning in submission.warnings] == ([True] if warned else [])


@pytest.mark.parametrize(
    "value",
    [
        cluster_queue(),
        cluster_queue(OLD_KUEUE),
        manifest("ResourceFlavor"),
        manifest("Cohort"),
        manifest("LocalQueue", clusterQueue="research"),
        manifest("Namespace", version="v1"),
        job(),
        workload(),
    ],
)
def test_an_object_that_was_being_deleted_is_kept_with_a_warning(value):
    read, clean = bundle(having(value, deletionTimestamp="2025-01-01T00:00:00Z")), bundle(value)
    assert read.manifests == clean.manifests
    assert [each.document for each in read.submissions] == [each.document for each in clean.submissions]
    assert ["metadata.deletionTimestamp is passed over" in warning for warning in read.warnings] == [True]
    assert bundle(having(value, deletionTimestamp=None)) == clean
