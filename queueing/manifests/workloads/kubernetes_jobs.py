"""Keeps the manifest of a Job that has the annotation `queueing/run: kubernetes`, for a bridge to create it from."""

from typing import Any

import msgspec
from msgspec.structs import replace

from queueing.manifests import fields
from queueing.manifests.formats.values import plain
from queueing.manifests.problems import Problem
from queueing.manifests.workloads.annotations import RUN
from queueing.manifests.workloads.short_form import MAX_WORKLOAD_BYTES
from queueing.model.kubernetes import BRIDGE_ANNOTATIONS, MANIFEST, POD_LABEL, KubernetesWork
from queueing.model.submission import PodSet, Submission

A_BRIDGE_RUNS_IT = f"A bridge creates each Job that has the annotation {RUN}: kubernetes, once it is admitted"

_SET_BY_A_CLUSTER = frozenset(
    {
        *("batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name", "controller-uid", "job-name"),
        *("batch.kubernetes.io/job-tracking", "kubectl.kubernetes.io/last-applied-configuration"),
        *(*BRIDGE_ANNOTATIONS, POD_LABEL),
    }
)
JOB_CONTROLLER = "kubernetes.io/job-controller"
_DROPPED = ("manualSelector", "selector", "suspend")
"""A selector of the submitter's could adopt other pods, and an export's is of no use in another Job."""


def with_manifest(submission: Submission, value: dict[str, Any]) -> Submission:
    """Takes the manifest as it was written, once it is known to be valid."""
    if value["kind"] != "Job":
        remedy = "create it in a cluster that has a bridge, or write it as a Job"
        raise Problem(f"can be kubernetes only for a Job; {remedy}", "metadata", "annotations", RUN)
    spec = {field: each for field, each in value["spec"].items() if field not in _DROPPED}
    if spec.pop("managedBy", None) not in (None, JOB_CONTROLLER):
        raise Problem("would leave the Job to a controller that the bridge cannot stop; remove it", "spec", "managedBy")
    if spec["template"]["spec"].get("nodeName"):
        raise Problem("would overrule the flavor; remove it", "spec", "template", "spec", "nodeName")
    spec["template"] = spec["template"] | {"metadata": _own_entries(spec["template"].get("metadata"))}
    metadata = _own_entries(value["metadata"]) | ({"name": submission.name} if submission.name else {})
    manifest = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": plain(spec)}
    # A repeat is compared with what was stored, so this must be what JSON makes of it.
    return _dispatched(submission, msgspec.json.decode(msgspec.json.encode(manifest)))


def with_manifest_of(submission: Submission, job: Submission) -> Submission:
    """Joins a short form and the Job that came in it. Quota is granted for the one, and the other runs."""
    if job.terms.kubernetes is None:
        raise Problem(f"must be a Job with the annotation {RUN}: kubernetes", MANIFEST)
    if len(submission.pod_sets) != 1 or not _covers(submission.pod_sets[0], job.pod_sets[0]):
        raise Problem(f"must be those of the Job in {MANIFEST}; change the Job, and submit that", "podSets")
    return _dispatched(replace(submission, program_digest=job.program_digest), job.document[MANIFEST])


def _covers(asked: PodSet, needed: PodSet) -> bool:
    """It may request more, since a LimitRange may have given it defaults."""
    is_enough = all(asked.requests.get(name, 0) >= amount for name, amount in needed.requests.items())
    return is_enough and replace(asked, requests=needed.requests, over_limit=needed.over_limit) == needed


def _dispatched(submission: Submission, manifest: dict[str, Any]) -> Submission:
    document = submission.document | {MANIFEST: manifest}
    if (size := len(msgspec.json.encode(document))) > MAX_WORKLOAD_BYTES:
        raise Problem(
            f"would be stored as {size:,} bytes, and may take {MAX_WORKLOAD_BYTES >> 10} KiB; "
            "move long scripts and values into a ConfigMap"
        )
    terms = replace(submission.terms, kubernetes=KubernetesWork())
    return replace(submission, terms=terms, document=document, notice=A_BRIDGE_RUNS_IT)


def _own_entries(metadata: dict[str, Any] | None) -> dict[str, Any]:
    return {
        field: {
            str(key): "" if each is None else fields.text(each)
            for key, each in ((metadata or {}).get(field) or {}).items()
            if key not in _SET_BY_A_CLUSTER
        }
        for field in ("labels", "annotations")
    }
