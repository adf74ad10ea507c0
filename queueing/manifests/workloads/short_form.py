"""Validates a workload in the short form. Manifests are rewritten into it, so every rule about workloads is here."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Literal

import msgspec
from pydantic import ConfigDict, Field

from queueing.manifests import fields
from queueing.manifests.availability import Probability
from queueing.manifests.problems import Problem, require_unique, within
from queueing.manifests.selectors import Toleration
from queueing.manifests.strict import Note, Strict, notes_in, stored
from queueing.manifests.workloads.affinity import Affinity
from queueing.manifests.workloads.commands import Program, written_program
from queueing.manifests.workloads.pipelines import PIPELINE_FIELDS, PipelineFields, with_pipeline_fields
from queueing.manifests.workloads.topology_requests import TopologyRequest
from queueing.model.errors import Invalid
from queueing.model.pods import MAX_PODS
from queueing.model.quantity import MAX_UNITS, to_quantity, to_units
from queueing.model.requests import amount_mistake
from queueing.model.submission import DEFAULT_QUEUE, PodSet, Submission, Terms

MAX_POD_SETS = 18
MAX_WORKLOAD_BYTES = 64 * 1024
"""It limits the canonical short form, because passes and lists read workloads by the thousand."""
_STATUS = (
    "admission admittedAt attempts checkpointedAt clusterQueue createdAt eviction evictions executionSeconds exitCode "
    "failure finishedAt graceEndsAt leaseExpiresAt message notice outcome pinnedFlavor pinnedVariant pods ready "
    "reason reclaimablePods requeueAt requeues runner retried state stoppedBy uid variants warnings "
    "awaitsDependencies bridge job counts deleting element failures"
)


class Pods(Strict):
    count: fields.Count = Field(1, description="How many pods, all alike.")
    requests: fields.Resources | None = Field(
        None, description="What one pod needs of each resource.", examples=[{"cpu": "2", "memory": "4Gi"}]
    )
    min_count: fields.PositiveCount | None = Field(
        None, description="The fewest pods worth starting, when quota is short. On one pod set at most."
    )
    limits: fields.Resources | None = Field(
        None, description="A limit without a request is the request. A request above its limit is never admitted."
    )
    tolerations: list[Toleration] | None = Field(None, max_length=64, description="The taints that it accepts.")
    node_selector: fields.Labels | None = Field(
        None, description="Labels that its nodes must have, and that a flavor must not contradict."
    )
    affinity: Affinity | None = Field(
        None, description="Required node affinity, pod affinity and anti-affinity, as in a Kubernetes pod."
    )
    topology_request: TopologyRequest | None = Field(None, description="How close together its pods must be.")
    min_availability: Probability | None = Field(
        None, description="From 0 to 1. It uses only nodes and flavors that declare at least this.", examples=["0.999"]
    )
    node_name: fields.OptionalName = Field(None, description="The only node that its pods may go on.")


class ShortPodSet(Program, Pods):
    """Pods that ask for the same things."""

    name: fields.ShortName = Field("main", description="Unique within the workload.")
    labels: fields.Labels | None = Field(None, description="Its pods carry these over the workload's labels.")


class ShortForm(PipelineFields, Program, Pods):
    """A workload. One pod set can be written at the top level; `podSets` gives several."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"name": "train-7", "queue": "team", "priority": 10, "count": 4, "requests": {"cpu": "2"}},
                {
                    "generateName": "train-",
                    "queue": "team",
                    "gracePeriodSeconds": 30,
                    "podSets": [
                        {"name": "driver", "requests": {"cpu": "500m"}},
                        {"name": "workers", "count": 8, "minCount": 4, "requests": {"cpu": "1"}},
                    ],
                },
            ]
        }
    )
    dropped = frozenset(_STATUS.split())

    namespace: fields.NamespaceName = Field(
        "default", description="That of the workload and its queue. A token with one namespace gets its own."
    )
    name: fields.OptionalName = Field(None, description="Makes the submission safe to repeat. Generated if absent.")
    owner: fields.OptionalName = Field(None, description="By default the token's name. Only an admin may name another.")
    generate_name: fields.NamePrefix = Field(None, description="The start of the generated name.")
    queue: fields.Name = Field(DEFAULT_QUEUE, description="The LocalQueue to wait in.", examples=["team"])
    priority: fields.Int32 | None = Field(None, description="Higher goes first. By default the class's value, or 0.")
    priority_class: fields.OptionalName = Field(
        None, description="A WorkloadPriorityClass. Without this and `priority`, the one named `default`, if it exists."
    )
    labels: fields.Labels | None = Field(
        None, description="For finding it with `labelSelector`. Its pods carry them too."
    )
    active: bool = Field(True, description="If false, it waits outside the queue until it is activated.")
    pod_sets: list[ShortPodSet] | None = Field(
        None, min_length=1, max_length=MAX_POD_SETS, fail_fast=True, description="Admitted all together or not at all."
    )
    grace_period_seconds: fields.Seconds | None = Field(
        None, description="How long it has to stop. By default 30 once a heartbeat has claimed it, and 0 before."
    )
    lease_seconds: fields.PositiveSeconds | None = Field(
        None, description="It is evicted after this long without a heartbeat. For a command, 660 by default."
    )
    on_lease_expiry: Literal["Deactivate", "Requeue"] | None = Field(
        None, description="What becomes of it when its lease expires. By default Deactivate, or Requeue for a command."
    )
    maximum_execution_time_seconds: fields.PositiveSeconds | None = Field(
        None, description="The longest it may be admitted, summed over its attempts."
    )
    allowed_flavors: list[fields.Name] | None = Field(
        None, min_length=1, max_length=256, description="The only flavors that it may use."
    )
    protected: bool = Field(False, description="If true, anti-affinity repair never evicts it.")
    program_digest: fields.Text | None = Field(
        None, description="Text that stands for what it runs. A repeat with other text is a conflict. Never shown."
    )
    literal_requests: bool = Field(
        False, description="If true, requests that look like mistakes, such as `memory: 4096`, are taken as written."
    )


_POD_FIELDS = frozenset(Pods.model_fields)
_PROGRAM_FIELDS = frozenset(Program.model_fields)
_PLACING_FIELDS = frozenset({"affinity", "min_availability", "node_name", "topology_request"})
_TERM_FIELDS = {
    name: ShortForm.model_fields[name].alias or name
    for name in Terms.__struct_fields__
    if name in ShortForm.model_fields and name not in PIPELINE_FIELDS
}
_USUAL_TERMS = Terms()


def submission_of(form: ShortForm) -> Submission:
    """Applies the rules that span fields. The result carries no warnings yet."""
    labels = form.labels or {}
    if form.pod_sets is None:
        pod_set, written = _pod_set(form, "main", labels, form.literal_requests)
        pod_sets, documents = [pod_set], [written]
    else:
        pod_sets, documents = _several(form, form.pod_sets, labels)
    if form.pod_sets or not _PROGRAM_FIELDS.isdisjoint(form.model_fields_set):
        pod_sets = _with_commands(form, pod_sets, documents)
    has_command = pod_sets[0].agent_namespace is not None
    document: dict[str, Any] = {"queue": form.queue, "labels": dict(labels)}
    if form.priority is not None:
        document["priority"] = form.priority
    if form.priority_class:
        document["priorityClass"] = form.priority_class
    if not form.active:
        document["active"] = False
    if len(pod_sets) == 1 and pod_sets[0].name == "main":
        document["count"], document["requests"] = pod_sets[0].count, dict(documents[0]["requests"])
    document["podSets"] = documents
    is_usual = form.model_fields_set.isdisjoint(_TERM_FIELDS) and not has_command
    terms = _USUAL_TERMS if is_usual else _terms(form, document, has_command)
    if (size := len(msgspec.json.encode(document))) > MAX_WORKLOAD_BYTES:
        raise Problem(
            f"would be stored as {size:,} bytes, and may take {MAX_WORKLOAD_BYTES >> 10} KiB; "
            "shorten its command, env, affinity, tolerations, labels or list of resources"
        )
    submission = Submission(
        namespace=form.namespace,
        names_namespace="namespace" in form.model_fields_set,
        owner=form.owner,
        name=form.name,
        generate_name=None if form.name else form.generate_name,
        queue=form.queue,
        priority=form.priority,
        priority_class=form.priority_class,
        labels=labels,
        active=form.active,
        pod_sets=tuple(pod_sets),
        terms=terms,
        program_digest=form.program_digest or None,
        literal_requests=form.literal_requests,
        document=document,
    )
    return (
        submission
        if PIPELINE_FIELDS.isdisjoint(form.model_fields_set)
        else with_pipeline_fields(form, submission, size)
    )


def short_form_notes(form: ShortForm) -> Iterable[Note]:
    pod_sets: list[Pods] = [form, *(form.pod_sets or ())]
    return notes_in(form) if any(each.affinity or each.topology_request for each in pod_sets) else ()


def limit_notes(submission: Submission) -> list[Note]:
    return [
        ((), f"will never be admitted: pod set {each.name} requests more {', '.join(each.over_limit)} than its limit")
        for each in submission.pod_sets
        if each.over_limit
    ]


def _with_commands(form: ShortForm, pod_sets: list[PodSet], documents: list[dict[str, Any]]) -> list[PodSet]:
    """Adds each pod set's command to its document, and marks the pod sets for agents if they have one."""
    for index, own in enumerate(form.pod_sets or [form]):
        with within(*(("podSets", index) if form.pod_sets and _PROGRAM_FIELDS & own.model_fields_set else ())):
            documents[index] |= written_program(own, form)
    lacking = [index for index, each in enumerate(documents) if "command" not in each]
    if len(lacking) == len(documents):
        return pod_sets
    if lacking:
        raise Problem("is required, since agents run all of a workload or none of it", "podSets", lacking[0], "command")
    if not 1 <= (count := sum(each.count for each in pod_sets)) <= MAX_PODS:
        raise Problem(f"gives {count:,} pods, and a workload with a command has 1 to {MAX_PODS:,}", "count")
    return [msgspec.structs.replace(each, agent_namespace=form.namespace) for each in pod_sets]


def _terms(form: ShortForm, document: dict[str, Any], has_command: bool) -> Terms:
    flavors = form.allowed_flavors and sorted(set(form.allowed_flavors))
    terms = Terms(
        form.grace_period_seconds,
        form.lease_seconds,
        form.on_lease_expiry or ("Requeue" if has_command else "Deactivate"),
        form.maximum_execution_time_seconds,
        tuple(flavors) if flavors else None,
        form.protected,
    )
    for name, alias in _TERM_FIELDS.items():
        if (value := getattr(terms, name)) != getattr(_USUAL_TERMS, name):
            document[alias] = list(value) if isinstance(value, tuple) else value
    if has_command:
        document["onLeaseExpiry"] = terms.on_lease_expiry
    return terms


def _several(
    form: ShortForm, given: list[ShortPodSet], labels: dict[str, str]
) -> tuple[list[PodSet], list[dict[str, Any]]]:
    require_unique(
        ((each.name, ("podSets", index, "name")) for index, each in enumerate(given)), "give each pod set its own name"
    )
    shrinking = [index for index, each in enumerate(given) if each.min_count is not None]
    if len(shrinking) > 1:
        raise Problem("is allowed on one pod set only; remove the others", "podSets", shrinking[1], "minCount")
    pod_sets, documents = [], []
    for index, each in enumerate(given):
        with within("podSets", index):
            pod_set, written = _pod_set(each, each.name, labels, form.literal_requests)
        pod_sets.append(pod_set)
        documents.append(written)
    for name in sorted(_POD_FIELDS & form.model_fields_set):
        alias = Pods.model_fields[name].alias or name
        if len(given) > 1 or given[0].name != "main":
            raise Problem("cannot be combined with podSets; move it into a pod set", alias)
        merged = given[0].model_copy(update={name: getattr(form, name)})
        if _pod_set(merged, "main", labels, form.literal_requests)[1] != documents[0]:
            raise Problem(f"disagrees with podSets[0].{alias}; make them equal, or keep one of them", alias)
    return pod_sets, documents


def _pod_set(pods: Pods, name: str, workload_labels: dict[str, str], literal: bool) -> tuple[PodSet, dict[str, Any]]:
    if pods.requests is None and pods.limits is None:
        raise Problem('is required; say what one pod needs, such as {"cpu": "1"}', "requests")
    count = pods.count
    requests = _units(pods.requests or {}, "requests", literal)
    limits = _units(pods.limits, "limits", literal) if pods.limits else {}
    if limits:
        requests = dict(sorted((limits | requests).items()))
        if len(requests) > fields.MAX_RESOURCES:
            raise Problem(f"and requests name too many resources; give at most {fields.MAX_RESOURCES}", "limits")
    for resource, units in requests.items():
        if units * count > MAX_UNITS:
            raise Problem(f"times the request for {resource} is too large to account in 64 bits; lower one", "count")
    document: dict[str, Any] = {"name": name, "count": count, "requests": _quantities(requests)}
    if pods.min_count is not None:
        if pods.min_count > count:
            raise Problem(f"exceeds the number of pods, {count}; lower it, or remove it", "minCount")
        document["minCount"] = pods.min_count
    if limits:
        document["limits"] = _quantities(limits)
    if pods.tolerations:
        document["tolerations"] = stored(pods.tolerations)
    if pods.node_selector:
        document["nodeSelector"] = dict(pods.node_selector)
    pod_set = PodSet(
        name,
        count,
        requests,
        pods.min_count,
        tuple(resource for resource, limit in limits.items() if requests[resource] > limit) if limits else (),
        tuple(each.toleration() for each in pods.tolerations) if pods.tolerations else (),
        pods.node_selector or {},
    )
    if not _PLACING_FIELDS.isdisjoint(pods.model_fields_set) or (type(pods) is ShortPodSet and pods.labels):
        pod_set = _with_placement(pod_set, document, pods, workload_labels)
    return pod_set, document


def _with_placement(pod_set: PodSet, document: dict[str, Any], pods: Pods, workload_labels: dict[str, str]) -> PodSet:
    """Returns the pod set with its placement fields, and adds those to `document`."""
    affinity, topology = pods.affinity or Affinity(), pods.topology_request
    # At the top level, `labels` are the workload's.
    labels = (pods.labels or {}) if type(pods) is ShortPodSet else {}
    written = {
        "affinity": stored(affinity),
        "topologyRequest": topology and topology.written(),
        "minAvailability": pods.min_availability,
        "nodeName": pods.node_name,
        "labels": dict(labels),
    }
    document.update((field, value) for field, value in written.items() if value)
    carried = workload_labels | labels
    return msgspec.structs.replace(
        pod_set,
        node_affinity=affinity.node_terms(),
        node_name=pods.node_name,
        min_availability=Decimal(pods.min_availability) if pods.min_availability else None,
        topology=topology.request() if topology else None,
        labels=labels,
        affinity=affinity.pod_affinity.terms(carried) if affinity.pod_affinity else (),
        anti_affinity=affinity.pod_anti_affinity.terms(carried) if affinity.pod_anti_affinity else (),
    )


def _units(amounts: dict[str, str], field: str, literal: bool) -> dict[str, int]:
    units = {}
    for resource, amount in amounts.items():
        try:
            units[resource] = to_units(resource, amount)
        except Invalid as error:
            raise Problem(error.detail, field, resource) from None
        if not literal and (mistake := amount_mistake(resource, amount)):
            raise Problem(mistake, field, resource)
    return units


def _quantities(amounts: dict[str, int]) -> dict[str, str]:
    return {resource: to_quantity(resource, units) for resource, units in amounts.items()}
