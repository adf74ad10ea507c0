"""Reads the labels and annotations that set, on a Job or a Workload manifest, what has no field there."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from queueing.manifests.availability import probability
from queueing.manifests.problems import Path, Problem, nearest, shown, suggestion, within
from queueing.manifests.strict import Note, validated
from queueing.manifests.workloads.topology_requests import NO_GROUPS, NO_SLICES, TopologyRequest

PREFIXES = ("kueue.x-k8s.io/", "queueing/")
QUEUE = "kueue.x-k8s.io/queue-name"
PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"
MAX_EXECUTION_TIME = "kueue.x-k8s.io/max-exec-time-seconds"
OF_JOBS = (QUEUE, PRIORITY_CLASS, MIN_PARALLELISM, MAX_EXECUTION_TIME)

TERMS = {
    "queueing/allowed-flavors": "allowedFlavors",
    "queueing/grace-period-seconds": "gracePeriodSeconds",
    "queueing/lease-seconds": "leaseSeconds",
    "queueing/on-lease-expiry": "onLeaseExpiry",
    "queueing/protected": "protected",
}
"""Each annotation, with the field of the short form that it stands for."""

RUN = "queueing/run"
_RUNNERS = ("agent", "kubernetes")
MIN_AVAILABILITY = "queueing/min-availability"
_TOPOLOGY = {field: f"kueue.x-k8s.io/podset-{field}-topology" for field in ("required", "preferred", "unconstrained")}
OF_PODS = (MIN_AVAILABILITY, *_TOPOLOGY.values())
"""The annotations of a pod template. On the Job or Workload itself, they hold for each template that lacks them."""
OF_WORKLOADS = (*TERMS, RUN, *OF_PODS)

_BY_WORD = {key.rpartition("/")[2]: key for key in (*OF_JOBS, *OF_WORKLOADS)}
_HARMLESS = {
    f"kueue.x-k8s.io/{name}"
    for name in (
        "cluster-queue-name",
        "job-completions-equal-parallelism",
        "job-owner-gvk",
        "job-owner-name",
        "local-queue-name",
        "managed",
        "podset",
        "tas",
        "workload",
    )
}

Found = dict[str, tuple[Any, Path]]
"""Fields of the short form, each with its value and where it was written."""


def terms_in(annotations: dict[str, str]) -> Found:
    found: Found = {}
    for key, value in annotations.items():
        if key in TERMS:
            written = [name.strip() for name in value.split(",")] if TERMS[key] == "allowedFlavors" else value
            found[TERMS[key]] = written, ("metadata", "annotations", key)
        elif key.startswith("queueing/") and key not in (RUN, MIN_AVAILABILITY):
            remedy = suggestion(key, [*TERMS, RUN, MIN_AVAILABILITY])
            raise Problem(f"is not a known annotation; {remedy}", "metadata", "annotations", key)
    return found


def runner_in(annotations: dict[str, str] | None) -> str | None:
    """Returns who is asked to run the work. None leaves it to the user."""
    if (runner := (annotations or {}).get(RUN)) is None or runner in _RUNNERS:
        return runner
    remedy = f"write {' or '.join(_RUNNERS)}, or remove it to start the work yourself"
    raise Problem(f"cannot be {shown(runner)}; {remedy}", "metadata", "annotations", RUN)


def pod_demands_in(annotations: dict[str, str] | None) -> dict[str, Any]:
    """Returns the fields that the annotations give a pod set in the short form."""
    demands: dict[str, Any] = {}
    if not annotations:
        return demands
    if MIN_AVAILABILITY in annotations:
        with within("annotations", MIN_AVAILABILITY):
            demands["minAvailability"] = probability(annotations[MIN_AVAILABILITY])
    if given := {field: annotations[key] for field, key in _TOPOLOGY.items() if key in annotations}:
        try:
            demands["topologyRequest"] = validated(TopologyRequest, given).written()
        except Problem as problem:
            raise Problem(problem.message, "annotations", _TOPOLOGY[str(problem.path[0])]) from None
    return demands


def ignored_key_notes(entries: dict[str, str] | None, *path: str, read: Collection[str] = ()) -> Iterator[Note]:
    """Warns of labels or annotations that look as if they set something, but are not among those `read`."""
    for key in entries or ():
        if key not in read and key not in _HARMLESS and (effect := _effect(key)):
            yield (*path, key), f"is passed over: {effect}"


def queue_key_in(*places: dict[str, str] | None) -> str | None:
    """Returns the first key that is the queue label, or a misspelling of it."""
    keys = (key for entries in places for key in entries or () if key not in _HARMLESS)
    return next((key for key in keys if key == QUEUE or _meant(*key.rpartition("/")[::2]) == QUEUE), None)


@lru_cache(maxsize=4096)
def _effect(key: str) -> str | None:
    prefix, _, word = key.rpartition("/")
    if key in TERMS or key == RUN:
        return "it counts only among the annotations of the Job or Workload itself"
    if key in OF_JOBS:
        return "it counts only in the metadata of a Job itself"
    if prefix == "provreq.kueue.x-k8s.io":
        return "no ProvisioningRequest is made"
    if key in OF_PODS:
        return "it counts only as an annotation"
    if key.startswith("kueue.x-k8s.io/podset-slice-"):
        return NO_SLICES
    if key == "kueue.x-k8s.io/podset-group-name":
        return NO_GROUPS
    if meant := _meant(prefix, word):
        return f"it is not known; did you mean {meant}?"
    if prefix == "queueing" or "kueue" in prefix:
        return "the workload is admitted as it would be without it"
    return None


def _meant(prefix: str, word: str) -> str | None:
    """Returns the known key that this one misspells. Under another project's prefix, a word is that project's own."""
    if not prefix:
        # The prefix was left out, or its slash was mistyped.
        if word.lower() == "run":  # A common label, which `kubectl run` sets.
            return None
        near = word.lower() if word.lower() in _BY_WORD else nearest(word, _BY_WORD.values(), cutoff=0.9)
    elif any(nearest(part, ("kueue", "queueing"), cutoff=0.75) for part in prefix.replace("-", ".").split(".")[:3]):
        near = nearest(word, _BY_WORD, cutoff=0.8)
    else:
        return None
    return near and _BY_WORD.get(near, near)
