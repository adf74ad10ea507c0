"""Digests what a manifest of work runs, since the service stores no image, command or environment."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from queueing.manifests.workloads.annotations import PREFIXES
from queueing.model.quantity import exact

_JOB_FIELDS = (
    "backoffLimit",
    "backoffLimitPerIndex",
    "completionMode",
    "completions",
    "maxFailedIndexes",
    "podFailurePolicy",
    "successPolicy",
    "activeDeadlineSeconds",
)
_NOT_THE_PROGRAM = frozenset(
    {
        # The short form holds these, in one spelling.
        *("affinity", "nodeSelector", "overhead", "terminationGracePeriodSeconds", "tolerations"),
        # A cluster sets these, so an export has them and the file that it came from does not.
        *("nodeName", "preemptionPolicy", "priority", "schedulingGates", "serviceAccount"),
    }
)
_DEFAULTS = {
    "backoffLimit": "6",
    "completionMode": "NonIndexed",
    "defaultMode": "420",
    "dnsPolicy": "ClusterFirst",
    "protocol": "TCP",
    "schedulerName": "default-scheduler",
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}
"""Kubernetes fills these in, so writing one changes nothing."""


def program_digest(manifest: Mapping[str, Any]) -> str:
    """Takes the manifest as it was written, once it is known to be valid."""
    spec = manifest["spec"]
    if manifest["kind"] == "Workload":
        program: object = [_template(each["template"]) for each in spec["podSets"]]
    else:
        job = _normal({field: spec.get(field) for field in _JOB_FIELDS})
        if job.get("completions") == "1":
            del job["completions"]
        program = [job, _template(spec["template"])]
    return _digest(program)


def digest_of_parts(fields: dict[str, Any], templates: Iterable[Mapping[str, Any]]) -> str:
    """For other kinds: the fields that say what it runs, and its valid pod templates."""
    return _digest([_normal(fields), [_template(each) for each in templates]])


def _digest(program: object) -> str:
    return hashlib.sha256(json.dumps(program, sort_keys=True).encode()).hexdigest()


def _template(template: Mapping[str, Any]) -> object:
    annotations = (template.get("metadata") or {}).get("annotations") or {}
    pod = {field: value for field, value in template["spec"].items() if field not in _NOT_THE_PROGRAM}
    for field in ("containers", "initContainers"):
        pod[field] = [_container(each) for each in pod.get(field) or ()]
    pod["resources"] = _amounts(pod.get("resources"))
    return _normal([pod, {key: value for key, value in annotations.items() if not str(key).startswith(PREFIXES)}])


def _container(container: Mapping[str, Any]) -> dict[str, Any]:
    fields = {**container, "resources": _amounts(container.get("resources"))}
    image = str(fields.get("image")).rpartition("/")[2]
    is_latest = ":" not in image or image.partition("@")[0].endswith(":latest")
    if fields.get("imagePullPolicy") == ("Always" if is_latest else "IfNotPresent"):
        del fields["imagePullPolicy"]
    return fields


def _amounts(resources: Mapping[str, Any] | None) -> dict[str, Any]:
    """Returns requests and limits, which the digest needs because the short form keeps only the pod's total."""
    requests, limits = (
        {name: exact(str(amount)) for name, amount in ((resources or {}).get(field) or {}).items()}
        for field in ("requests", "limits")
    )
    return {"requests": limits | requests, "limits": limits, "claims": (resources or {}).get("claims")}


def _normal(value: Any) -> Any:
    """Normalizes a value, so that quotes, empty fields and defaults make no difference."""
    if isinstance(value, dict):
        fields = ((str(key), _normal(item)) for key, item in value.items())
        return {key: item for key, item in fields if item not in (None, "", [], {}, _DEFAULTS.get(key))}
    if isinstance(value, list):
        return [_normal(item) for item in value]
    if value is None or isinstance(value, str):
        return value
    return str(value).lower() if isinstance(value, bool) else str(value)
