"""Finds the duplicates in a cluster's export, which has a Job and its Workload. Only the Workload is submitted.

Without a Workload, it is the object that owns the others, such as a JobSet and not its Jobs or their Pods.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from queueing.manifests.job_kinds.table import JOB_KINDS
from queueing.manifests.workloads.annotations import OF_WORKLOADS
from queueing.manifests.workloads.submissions import title

_JOB_UID = "kueue.x-k8s.io/job-uid"
_PREBUILT = "kueue.x-k8s.io/prebuilt-workload-name"
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
"""Kubernetes makes the ends of generated names from these."""
_NAMED_AFTER_DEPLOYMENT = {
    "ReplicaSet": re.compile(f"(.+)-{_RANDOM}{{6,10}}"),
    "Pod": re.compile(f"(.+)-{_RANDOM}{{6,10}}-{_RANDOM}{{5}}"),
}


class _Reference(NamedTuple):
    """A reference to an object. Parts may be empty: exports are often stripped of their uids."""

    namespace: str
    kind: str
    name: str
    uid: str

    def known_as(self) -> Iterator[tuple[str, ...]]:
        if self.uid:
            yield self.namespace, self.uid
        if self.name:
            yield self.namespace, self.kind, self.name, self.uid
            yield self.namespace, self.kind, self.name

    def sought_as(self) -> Iterator[tuple[str, ...]]:
        """The same name with another uid is an earlier object."""
        if self.uid:
            yield self.namespace, self.uid
            yield self.namespace, self.kind, self.name, ""
        else:
            yield self.namespace, self.kind, self.name


class ExportedWorkloads:
    """An index of the Workloads by their owners. Objects are not yet validated, so a malformed field is ignored."""

    def __init__(self, values: list[Any]) -> None:
        self._workloads: dict[tuple[str, ...], dict[str, Any]] = {}
        self._owners: dict[tuple[str, ...], dict[str, Any]] = {}
        for value in values:
            if isinstance(kind := _mapping(value).get("kind"), str) and kind in JOB_KINDS:
                self._owners |= dict.fromkeys(_references(value)[0].known_as(), value)
            if _mapping(value).get("kind") == "Workload":
                itself, owners = _references(value)
                # A variant stands for nothing, so two Workloads can never displace each other.
                if all(owner.kind != "Workload" for owner in owners):
                    job = _Reference(itself.namespace, "Job", "", _text(_metadata(value, "labels"), _JOB_UID))
                    for reference in (itself, job, *owners):
                        for key in reference.known_as():
                            self._workloads.setdefault(key, value)

    def why_passed_over(self, value: dict[str, Any]) -> str | None:
        """Returns a warning if another Workload stands for this work, whatever its kind."""
        itself, owners = _references(value)
        if itself.kind != "Workload":
            prebuilt = _text(_metadata(value, "labels"), _PREBUILT) or _text(_metadata(value, "annotations"), _PREBUILT)
            # The Jobs of a JobSet, for one, share their owner with its Workload.
            sought = [itself, _Reference(itself.namespace, "Workload", prebuilt, ""), *owners]
        else:
            sought = [owner for owner in owners if owner.kind == "Workload"]
        keys = (key for reference in sought for key in reference.sought_as())
        if (kept := next((self._workloads[key] for key in keys if key in self._workloads), None)) is None:
            return self._why_left_to_owner(itself, owners)
        message = f"is passed over: {title(kept, 'Workload')} stands for the same work, and is submitted instead"
        own, others = _metadata(value, "annotations"), _metadata(kept, "annotations")
        if lost := [key for key in OF_WORKLOADS if key in own and _text(own, key) != _text(others, key)]:
            message += f"; to keep {', '.join(lost)}, annotate that Workload"
        return message

    def _why_left_to_owner(self, itself: _Reference, owners: list[_Reference]) -> str | None:
        for key in (key for owner in owners if itself.kind != "Workload" for key in owner.sought_as()):
            # Only an owner that is higher up counts, so two objects can never displace each other.
            if (owner := self._owners.get(key)) and _depth(owner["kind"]) < _depth(itself.kind):
                return f"is passed over: {title(owner, 'its owner')} owns it, and stands for the same work"
        return None


def _depth(kind: str) -> int:
    depths = {"AppWrapper": 0, "JobSet": 2, "RayCluster": 2, "Job": 3, "ReplicaSet": 3, "Pod": 4}
    return depths.get(kind, 1)


def _references(value: dict[str, Any]) -> tuple[_Reference, list[_Reference]]:
    """Returns references to the object and to its owners."""
    metadata = _mapping(value.get("metadata"))
    namespace = _text(metadata, "namespace") or "default"

    def reference(entry: dict[str, Any]) -> _Reference:
        return _Reference(namespace, _text(entry, "kind"), _text(entry, "name"), _text(entry, "uid"))

    owners = listed if isinstance(listed := metadata.get("ownerReferences"), list) else []
    references = [reference(_mapping(owner)) for owner in owners]
    # A Deployment owns its pods through a ReplicaSet, which an export may lack.
    deployments = [
        _Reference(namespace, "Deployment", match[1], "")
        for each in references
        if (pattern := _NAMED_AFTER_DEPLOYMENT.get(each.kind)) and (match := pattern.fullmatch(each.name[:253]))
    ]
    return reference(metadata | {"kind": value["kind"]}), references + deployments


def _metadata(value: dict[str, Any], field: str) -> dict[str, Any]:
    return _mapping(_mapping(value.get("metadata")).get(field))


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(entries: dict[str, Any], key: str) -> str:
    return str(value) if isinstance(value := entries.get(key), str | int | float) else ""
