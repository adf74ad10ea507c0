"""Checks that the Pods of a group are all there and agree, and gives the group's metadata."""

from collections.abc import Sequence
from typing import Any

from queueing.manifests import fields
from queueing.manifests.job_kinds.cursor import Cursor
from queueing.manifests.job_kinds.table import JOB_KINDS
from queueing.manifests.problems import Problem, shown, within
from queueing.manifests.workloads.annotations import OF_PODS, PREFIXES, QUEUE
from queueing.model.states import Outcome

GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
TOTAL_COUNT = "kueue.x-k8s.io/pod-group-total-count"
FAST_ADMISSION = "kueue.x-k8s.io/pod-group-fast-admission"
ROLE = "kueue.x-k8s.io/role-hash"

Pod = dict[str, Any]


def entries_of(value: Any, field: str) -> dict[str, Any]:
    """Returns the labels or the annotations of an object that is not yet validated."""
    metadata = value.get("metadata") if isinstance(value, dict) else None
    entries = metadata.get(field) if isinstance(metadata, dict) else None
    return entries if isinstance(entries, dict) else {}


def group_of(value: Any) -> str | None:
    name = entries_of(value, "labels").get(GROUP_NAME)
    return str(name) if isinstance(name, str | int | float) and name != "" and value.get("kind") == "Pod" else None


def counted_pods(pods: Sequence[Pod]) -> list[tuple[Pod, int]]:
    """Returns the pods that need quota, each with how many it stands for."""
    first, path = pods[0], ("metadata", "annotations", TOTAL_COUNT)
    total = Cursor(entries_of(first, "annotations").get(TOTAL_COUNT), path).required().count(0)
    for field, key in (("labels", QUEUE), ("annotations", TOTAL_COUNT)):
        if len({str(entries_of(each, field).get(key)) for each in pods}) > 1:
            raise Problem("differs between the pods of the group; make them equal", "metadata", field, key)
    if total and len(pods) < total and str(entries_of(first, "annotations").get(FAST_ADMISSION)).lower() == "true":
        return [(first, total)]
    if len(pods) > total:  # An export has failed pods beside their replacements.
        pods = [each for each in pods if JOB_KINDS["Pod"].outcome(each) is not Outcome.FAILED] or pods
    if len(pods) != total:
        raise Problem(
            f"is {total}, and the input has {len(pods)} of the group {shown(group_of(first))}; "
            "put all its pods in one file, or correct the count",
            *path,
        )
    return [(each, 1) for each in pods]


def group_metadata(pods: Sequence[Pod]) -> dict[str, Any]:
    """Every pod carries the workload's labels and demands, so only those that hold for all are kept."""
    first = pods[0]
    with within("metadata", "labels", GROUP_NAME):
        name = fields.name(group_of(first))
    labels = {
        key: value
        for key, value in entries_of(first, "labels").items()
        if str(key).startswith(PREFIXES) or all(entries_of(each, "labels").get(key) == value for each in pods)
    }
    annotations = {key: value for key, value in entries_of(first, "annotations").items() if key not in OF_PODS}
    return {**first["metadata"], "name": name, "labels": labels, "annotations": annotations}
