"""Validates Workload and Job manifests, and rewrites them into the short form."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from queueing.manifests import fields
from queueing.manifests.metadata import Envelope, WorkloadMetadata
from queueing.manifests.problems import Path, Problem, within
from queueing.manifests.strict import KubernetesPart, Note, Part, validated
from queueing.manifests.workloads import agent_jobs, annotations
from queueing.manifests.workloads.annotations import Found, ignored_key_notes
from queueing.manifests.workloads.digest import program_digest
from queueing.manifests.workloads.short_form import MAX_POD_SETS, ShortForm, submission_of
from queueing.manifests.workloads.templates import (
    PodTemplate,
    TemplateMetadata,
    annotated_demands,
    generated_label_notes,
    named_job,
    pod_set_fields,
)
from queueing.manifests.workloads.topology_requests import TopologyRequest
from queueing.model.submission import Submission
from queueing.model.workload import DEFAULT_GRACE_SECONDS

HAD_FINISHED = "is passed over: this had finished, and is submitted as new work"
_NO_PROGRESS = "is passed over: quota is requested also for the pods that are no longer needed"


class Submitted(Envelope):
    dropped = frozenset({"apiVersion", "kind"})

    metadata: WorkloadMetadata = Field(default_factory=WorkloadMetadata)
    status: dict[str, Any] | None = None

    @abstractmethod
    def submission(self, written: dict[str, Any]) -> Submission:
        """`written` is the spec as it was written. The models leave out what runs, which only agents need."""

    @abstractmethod
    def agent_notes(self, written: dict[str, Any]) -> Iterator[Note]:
        """Warns of what agents do without."""

    @abstractmethod
    def templates(self) -> list[tuple[Path | None, PodTemplate]]:
        """Returns its pod templates, each with its path if it is written in this object."""

    def digest(self, value: dict[str, Any]) -> str:
        return program_digest(value)

    def namespace_or(self, default: str) -> str:
        return self.metadata.namespace if "namespace" in self.metadata.model_fields_set else default

    def named_priority_class(self) -> tuple[str, Path] | None:
        """Returns the first PriorityClass that its pods name, and where."""
        for path, template in self.templates():
            if name := template.spec.priority_class_name:
                return name, ("spec",) if path is None else (*path, "spec", "priorityClassName")
        return None

    @property
    def is_for_agents(self) -> bool:
        return annotations.runner_in(self.metadata.annotations) == "agent"

    def notice(self) -> str | None:
        """Says who will run it."""
        return agent_jobs.AGENTS_RUN_IT if self.is_for_agents else None

    @abstractmethod
    def _progress_notes(self, status: dict[str, Any]) -> Iterator[Note]:
        """Warns that progress is ignored. Otherwise a later export of the same work would conflict with the first."""

    def notes(self) -> Iterator[Note]:
        conditions = (self.status or {}).get("conditions")
        for each in conditions if isinstance(conditions, list) else ():
            ended = isinstance(each, dict) and each.get("type") in ("Finished", "Complete", "Failed")
            if ended and each.get("status") in ("True", True):
                yield ("status",), HAD_FINISHED
                return
        yield from self._progress_notes(self.status or {})

    def _queueing_fields(self) -> Found:
        """Reads Kueue's labels, which all kinds but a Workload have."""
        found = self._from_metadata(queue=annotations.QUEUE, priorityClass=annotations.PRIORITY_CLASS)
        found |= self._from_metadata(maximumExecutionTimeSeconds=annotations.MAX_EXECUTION_TIME)
        if "queue" not in found:
            self._refuse_stray_queue()
        elif not found["queue"][0]:  # Kueue takes an empty label for an absent one.
            del found["queue"]
        return found

    def _refuse_stray_queue(self) -> None:
        """Work that tries to name its queue must not end up in the default one."""
        holders: list[WorkloadMetadata | TemplateMetadata | None] = [
            self.metadata,
            *(template.metadata for _, template in self.templates()),
        ]
        places = [entries for each in holders if each for entries in (each.labels, each.annotations)]
        if key := annotations.queue_key_in(*places):
            where = "the pod template's is not read" if key == annotations.QUEUE else f"{key} is not read"
            raise Problem(f"is required to name a queue, and {where}; add it", "metadata", "labels", annotations.QUEUE)

    def _from_metadata(self, **keys: str) -> Found:
        """Reads each key from the labels or the annotations, since people mix them up. The label wins."""
        places = (("annotations", self.metadata.annotations or {}), ("labels", self.metadata.labels or {}))
        return {
            field: (entries[key], ("metadata", place, key))
            for place, entries in places
            for field, key in keys.items()
            if key in entries
        }

    def _grace_period(self) -> Found:
        """Returns the longest grace period, since a workload has stopped only when its slowest pod has."""
        templates = self.templates()
        given = [
            (seconds, ("spec",) if path is None else (*path, "spec", "terminationGracePeriodSeconds"))
            for path, template in templates
            if (seconds := template.spec.termination_grace_period_seconds) is not None
        ]
        if not given:
            return {}
        seconds, where = max(given, key=lambda each: each[0])
        if len(given) < len(templates):  # Kubernetes gives the default to a pod that names none.
            seconds = max(seconds, DEFAULT_GRACE_SECONDS)
        return {"gracePeriodSeconds": (seconds, where)}

    def _rewritten(self, found: Found, pod_sets: list[dict[str, Any]], paths: dict[Path, Path]) -> Submission:
        """Reads the short form, and reports its problems at the places where the manifest has those fields."""
        found = found | annotations.terms_in(self.metadata.annotations or {})
        if self.metadata.annotations:
            with within("metadata"):
                demands = annotations.pod_demands_in(self.metadata.annotations)
            pod_sets = [demands | each for each in pod_sets]
        form = {field: value for field, (value, _) in found.items()} | {
            "namespace": self.metadata.namespace if "namespace" in self.metadata.model_fields_set else None,
            "name": self.metadata.name,
            "generateName": self.metadata.generate_name,
            "labels": self.metadata.labels,
            "podSets": pod_sets,
            "literalRequests": True,
        }
        try:
            return submission_of(validated(ShortForm, form))
        except Problem as problem:
            if not problem.path:
                raise
            places: dict[Path, Path] = {(field,): path for field, (_, path) in found.items()} | paths
            written = places.get(problem.path) or places.get(problem.path[:1]) or ("spec", *problem.path)
            raise Problem(problem.message, *written) from None


def _pods(value: Any) -> int:
    """Reads a count in a status, which is never a reason to refuse the object."""
    try:
        return fields.whole(value)
    except Problem:
        return 0


class WorkloadPodSet(Part):
    name: fields.ShortName = "main"
    count: fields.Count = 1
    min_count: fields.PositiveCount | None = None
    template: PodTemplate
    topology_request: TopologyRequest | None = None

    def short_form(self, *path: str | int) -> dict[str, Any]:
        pod_set = pod_set_fields(self.template, *path, job_name=named_job(self.template))
        if self.topology_request and (request := self.topology_request.written()):
            pod_set["topologyRequest"] = request
        return pod_set | {"name": self.name, "count": self.count, "minCount": self.min_count}

    def notes(self) -> Iterator[Note]:
        yield from generated_label_notes(self.template, job_name=named_job(self.template))
        if self.topology_request and (request := self.topology_request.written()):
            annotated = annotated_demands(self.template).get("topologyRequest", request)
            if annotated != request:
                yield ("topologyRequest",), "counts, and the template's annotation that disagrees is passed over"


class PriorityClassRef(Part):
    group: Literal["kueue.x-k8s.io", "scheduling.k8s.io"] | None = None
    kind: Literal["WorkloadPriorityClass", "PriorityClass"] = "WorkloadPriorityClass"
    name: fields.Name

    @model_validator(mode="after")
    def _kind_is_of_the_group(self) -> Self:
        group = "kueue.x-k8s.io" if self.kind == "WorkloadPriorityClass" else "scheduling.k8s.io"
        if self.group not in (None, group):
            raise Problem(f"must be {group} for the kind {self.kind}", "group")
        return self


class WorkloadSpec(Part):
    passed_over: ClassVar = {"preemptionGates": "the workload may preempt as soon as its queue allows"}

    queue_name: fields.OptionalName = None
    pod_sets: list[WorkloadPodSet] = Field(min_length=1, max_length=MAX_POD_SETS, fail_fast=True)
    priority: fields.Int32 | None = None
    priority_class_ref: PriorityClassRef | None = None
    active: bool = True
    maximum_execution_time_seconds: fields.PositiveSeconds | None = None

    @model_validator(mode="after")
    def _reference_needs_a_priority(self) -> Self:
        if self.priority_class_ref and self.priority is None:
            raise Problem("is required with priorityClassRef; add the class's value", "priority")
        return self

    def priority_class(self) -> str | None:
        reference = self.priority_class_ref
        return reference.name if reference and reference.kind == "WorkloadPriorityClass" else None


class WorkloadSpecV1beta1(WorkloadSpec):
    priority_class_name: fields.OptionalName = None
    priority_class_source: Literal["kueue.x-k8s.io/workloadpriorityclass", "scheduling.k8s.io/priorityclass", ""] = ""

    @model_validator(mode="after")
    def _one_class(self) -> Self:
        if self.priority_class_name and self.priority_class_ref:
            raise Problem("cannot be combined with priorityClassRef; keep one of them", "priorityClassName")
        if self.priority_class_name and not self.priority_class() and self.priority is None:
            raise Problem("is required with a Kubernetes PriorityClass; add the class's value", "priority")
        return self

    def priority_class(self) -> str | None:
        if self.priority_class_source == "scheduling.k8s.io/priorityclass":
            return None
        return self.priority_class_name or super().priority_class()


class Workload(Submitted):
    spec: WorkloadSpec

    def submission(self, written: dict[str, Any]) -> Submission:
        spec = self.spec
        if not spec.queue_name and annotations.queue_key_in(self.metadata.labels, self.metadata.annotations):
            raise Problem("is required, since a Workload's queue is not read from a label; add it", "spec", "queueName")
        given = {
            "queue": spec.queue_name,
            "priority": spec.priority,
            "priorityClass": spec.priority_class(),
            "active": spec.active,
            "maximumExecutionTimeSeconds": spec.maximum_execution_time_seconds,
        }
        pod_sets = [each.short_form("spec", "podSets", index) for index, each in enumerate(spec.pod_sets)]
        paths: dict[Path, Path] = {}
        if self.is_for_agents:
            for index, each in enumerate(written["podSets"]):
                pod_sets[index] |= agent_jobs.pod_set_fields(each, "spec", "podSets", index)
            paths["count",] = ("spec", "podSets")
        found: Found = {field: (value, ("spec", field)) for field, value in given.items()}
        return self._rewritten(found | self._grace_period(), pod_sets, paths)

    def templates(self) -> list[tuple[Path | None, PodTemplate]]:
        return [
            (("spec", "podSets", index, "template"), each.template) for index, each in enumerate(self.spec.pod_sets)
        ]

    def agent_notes(self, written: dict[str, Any]) -> Iterator[Note]:
        for index, each in enumerate(written["podSets"]):
            yield from agent_jobs.template_notes(each, "spec", "podSets", index)

    def _progress_notes(self, status: dict[str, Any]) -> Iterator[Note]:
        entries = status.get("reclaimablePods") or []
        if not isinstance(entries, list) or any(
            not isinstance(each, dict) or _pods(each.get("count")) for each in entries
        ):
            yield ("status", "reclaimablePods"), f"{_NO_PROGRESS}; lower the counts, or PATCH reclaimablePods"

    def notes(self) -> Iterator[Note]:
        yield from super().notes()
        # A queue label copied from the owning Job says nothing that spec.queueName does not.
        yield from ignored_key_notes(self.metadata.labels, "metadata", "labels", read=[annotations.QUEUE])
        yield from ignored_key_notes(
            self.metadata.annotations, "metadata", "annotations", read=annotations.OF_WORKLOADS
        )


class WorkloadV1beta1(Workload):
    spec: WorkloadSpecV1beta1


class JobSpec(KubernetesPart):
    dropped = frozenset(
        {
            "backoffLimit",
            "backoffLimitPerIndex",
            "completionMode",
            "managedBy",
            "manualSelector",
            "maxFailedIndexes",
            "podFailurePolicy",
            "podReplacementPolicy",
            "selector",
            "successPolicy",
            "suspend",
            "ttlSecondsAfterFinished",
        }
    )
    passed_over: ClassVar = {
        "activeDeadlineSeconds": f"the workload keeps its quota past it; use the label {annotations.MAX_EXECUTION_TIME}"
    }

    parallelism: fields.Count = 1
    completions: fields.Count | None = None
    template: PodTemplate

    def count(self, succeeded: int = 0) -> int:
        """Returns how many pods can run at once."""
        wanted = self.parallelism if self.completions is None else self.completions
        return max(0, min(self.parallelism, wanted - succeeded))


class Job(Submitted):
    spec: JobSpec

    def submission(self, written: dict[str, Any]) -> Submission:
        found, spec = self._queueing_fields(), self.spec
        count = spec.count()
        fewest, where = self._from_metadata(minCount=annotations.MIN_PARALLELISM).get("minCount", (None, ()))
        with within(*where):
            # Fewer completions than the minimum parallelism leave nothing to shrink.
            if fewest is not None and 0 < count < fields.whole(fewest) <= spec.parallelism:
                fewest = count
        pod_set = pod_set_fields(spec.template, "spec", job_name=self.metadata.name)
        pod_set |= {"count": count, "minCount": fewest}
        paths: dict[Path, Path] = {("podSets", 0, "minCount"): where, ("podSets", 0, "count"): ("spec", "parallelism")}
        if self.is_for_agents:
            agent_jobs.check_job(written, spec.parallelism, spec.completions)
            if spec.completions is not None and fewest is not None and fields.whole(fewest) < count:
                raise Problem("would let agents run fewer pods than spec.completions; remove one of them", *where)
            pod_set |= agent_jobs.pod_set_fields(written, "spec")
            if written.get("backoffLimit") is not None:
                found["retries"] = written["backoffLimit"], ("spec", "backoffLimit")
            paths["count",] = ("spec", "parallelism" if count == spec.parallelism else "completions")
        return self._rewritten(found | self._grace_period(), [pod_set], paths)

    def templates(self) -> list[tuple[Path | None, PodTemplate]]:
        return [(("spec", "template"), self.spec.template)]

    def agent_notes(self, written: dict[str, Any]) -> Iterator[Note]:
        return agent_jobs.job_notes(written)

    def notice(self) -> str:
        return super().notice() or agent_jobs.NOTHING_STARTS_IT

    def _progress_notes(self, status: dict[str, Any]) -> Iterator[Note]:
        needed, count = self.spec.count(_pods(status.get("succeeded"))), self.spec.count()
        if needed < count:
            field = "parallelism" if self.spec.completions is None else "completions"
            yield ("status", "succeeded"), f"{_NO_PROGRESS}; set spec.{field} to {needed} to ask for the rest only"

    def notes(self) -> Iterator[Note]:
        yield from super().notes()
        yield from ignored_key_notes(self.metadata.labels, "metadata", "labels", read=annotations.OF_JOBS)
        read = [*annotations.OF_JOBS, *annotations.OF_WORKLOADS]
        yield from ignored_key_notes(self.metadata.annotations, "metadata", "annotations", read=read)
        yield from generated_label_notes(self.spec.template, "spec", job_name=self.metadata.name)
