"""Rewrites a pod template as a pod set of the short form."""

from collections.abc import Iterator
from typing import Any

from queueing.manifests import fields
from queueing.manifests.problems import Problem, within
from queueing.manifests.strict import KubernetesPart, Note, Part, stored
from queueing.manifests.workloads.annotations import OF_PODS, PREFIXES, ignored_key_notes, pod_demands_in
from queueing.manifests.workloads.pods import PodSpec
from queueing.model.quantity import to_quantity

_JOB_NAMES = ("batch.kubernetes.io/job-name", "job-name")
_GENERATED = frozenset(
    {*_JOB_NAMES, "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-completion-index", "controller-uid"}
)
"""An export has these labels, and the file that it came from does not."""


class TemplateMetadata(KubernetesPart):
    dropped = frozenset({"creationTimestamp", "finalizers", "generateName", "name", "namespace", "ownerReferences"})

    # An invalid label value, such as a placeholder, gets a warning and does not fail the workload.
    labels: fields.Annotations | None = None
    annotations: fields.Annotations | None = None

    def pod_labels(self) -> dict[str, str]:
        return {
            key: value
            for key, value in (self.labels or {}).items()
            if key not in _GENERATED and not key.startswith(PREFIXES) and fields.is_label_value(value)
        }

    def notes(self) -> Iterator[Note]:
        yield from ignored_key_notes(self.labels, "labels")
        yield from ignored_key_notes(self.annotations, "annotations", read=OF_PODS)
        for key, value in (self.labels or {}).items():
            if not fields.is_label_value(value):
                yield ("labels", key), "is passed over: its value is not valid for a label, so no term matches it"


class PodTemplate(Part):
    metadata: TemplateMetadata | None = None
    spec: PodSpec


def pod_set_fields(template: PodTemplate, *path: str | int, job_name: str | None = None) -> dict[str, Any]:
    """Returns all fields but the name and the counts. `path` leads to what holds the template."""
    pod = template.spec
    with within(*path, "template", "spec"):
        requests = pod.requests()
        if len(requests) > fields.MAX_RESOURCES:
            raise Problem(f"requests too many resources; give at most {fields.MAX_RESOURCES}")
        limits = pod.broken_limits(requests)
    pod_set: dict[str, Any] = {
        "requests": {name: to_quantity(name, units) for name, units in requests.items()},
        "limits": {name: to_quantity(name, units) for name, units in limits.items()},
        "tolerations": stored(pod.tolerations),
        "nodeSelector": pod.node_selector,
        "affinity": stored(pod.affinity),
    }
    if template.metadata or pod.affinity:
        with within(*path, "template", "metadata"):
            pod_set |= annotated_demands(template)
            with within("labels"):
                pod_set["labels"] = fields.labels(_pod_labels(template, job_name))
    return pod_set


def annotated_demands(template: PodTemplate) -> dict[str, Any]:
    return pod_demands_in(template.metadata.annotations if template.metadata else None)


def named_job(template: PodTemplate) -> str | None:
    """Returns the Job that an exported Workload's template was taken from."""
    labels = (template.metadata and template.metadata.labels) or {}
    return next((labels[key] for key in _JOB_NAMES if key in labels), None)


def _pod_labels(template: PodTemplate, job_name: str | None) -> dict[str, str]:
    # A label of its own would give each Job a shape of its own, so only those that may need theirs get one.
    labels, affinity = template.metadata.pod_labels() if template.metadata else {}, template.spec.affinity
    if job_name and affinity and affinity.pod_terms() and fields.is_label_value(job_name):
        labels |= dict.fromkeys(_JOB_NAMES, job_name)
    return labels


def generated_label_notes(template: PodTemplate, *path: str | int, job_name: str | None) -> Iterator[Note]:
    """Warns of terms that count on a label which Kubernetes would add to the pods."""
    if not (affinity := template.spec.affinity):
        return
    own = _pod_labels(template, job_name)
    for part, term in affinity.pod_terms():
        requirements = term.label_selector.requirements() if term.label_selector else ()
        keys = {key for key in (*term.match_label_keys, *term.mismatch_label_keys) if key not in own}
        keys |= {each.key for each in requirements if each.values != (own.get(each.key),)}
        for key in sorted(keys & _GENERATED):
            who = "only the pods of named Jobs with pod affinity terms carry" if key in _JOB_NAMES else "no pod carries"
            yield (*path, "template", "spec", "affinity", *part), f"uses {key}, which {who}; give the pods a label"
