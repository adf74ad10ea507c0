"""Validates an edit of a workload, and works out the submission that the edited workload amounts to."""

from typing import Annotated, Any, Self

from msgspec.structs import replace
from pydantic import Field, PlainValidator, model_validator

from queueing.manifests import fields
from queueing.manifests.problems import Problem, require_unique, shown, suggestion, within
from queueing.manifests.strict import Strict, validated
from queueing.manifests.workloads.pipelines import Moment, in_utc, written_time
from queueing.manifests.workloads.short_form import MAX_POD_SETS, ShortForm, submission_of
from queueing.model.record import Record
from queueing.model.requests import amount_mistake
from queueing.model.submission import Submission

_LIMIT = "maximumExecutionTimeSeconds"


def _changes(value: object) -> dict[str, str | None]:
    amounts = fields.mapping(value, _amount, 2 * fields.MAX_RESOURCES)
    if "pods" in amounts:
        raise Problem("cannot be requested, since it is counted from the pod set's count; change that", "pods")
    return {resource: amount or None for resource, amount in amounts.items()}


def _amount(value: object) -> str:
    return "" if value is None else fields.checked_quantity(value)


ResourceChanges = Annotated[
    dict[str, str | None], PlainValidator(_changes, json_schema_input_type=dict[str, str | float | None])
]


class Size(Strict):
    count: fields.Count | None = Field(None, description="How many pods")
    requests: ResourceChanges | None = Field(None, description="Of one pod. Merged into the present ones; null removes")

    @property
    def resizes(self) -> bool:
        return self.count is not None or bool(self.requests)


class PodSetEdit(Size):
    name: fields.ShortName


class Edit(Size):
    queue: fields.Name | None = Field(None, description="Another LocalQueue of its namespace")
    pod_sets: list[PodSetEdit] | None = Field(
        None, max_length=MAX_POD_SETS, fail_fast=True, description="For several pod sets. Those not named stay"
    )
    maximum_execution_time_seconds: fields.PositiveSeconds | None = Field(
        None, description="The whole limit, including the time that it has run"
    )
    not_before: Moment | None = Field(None, description="It is not queued before then. A past time releases it")
    literal_requests: bool = Field(False, description="If true, requests that look like mistakes are taken as written")

    @model_validator(mode="after")
    def _names_each_pod_set_once(self) -> Self:
        if self.pod_sets and self.resizes:
            field = "requests" if self.count is None else "count"
            raise Problem("cannot be combined with podSets; move it into a pod set", field)
        require_unique((each.name, ("podSets", index, "name")) for index, each in enumerate(self.pod_sets or ()))
        return self

    @model_validator(mode="after")
    def _has_its_time_in_range(self) -> Self:
        if self.not_before:
            in_utc(self.not_before)
        return self

    @property
    def changes_size(self) -> bool:
        return self.resizes or bool(self.pod_sets)

    @property
    def edits_anything(self) -> bool:
        return self.changes_size or bool(self.queue or self.maximum_execution_time_seconds or self.not_before)


class ArrayEdit(Edit):
    max_parallel: fields.Count | None = Field(None, description="The most elements that run at once. 0 removes that")
    priority: fields.Int32 | None = None
    active: bool | None = Field(None, description="False deactivates its elements, and true activates them")

    @model_validator(mode="after")
    def _stays_in_its_queue(self) -> Self:
        if self.queue:
            raise Problem("cannot change, since an array stays in one queue; submit it anew", "queue")
        return self

    @property
    def changes_elements(self) -> bool:
        return self.edits_anything or self.priority is not None or self.active is not None


def edited_submission(record: Record, edit: Edit) -> Submission:
    """Returns what its owner would have submitted to get the edited workload. Its `document` is the one to store."""
    workload, document = record.workload, record.document
    try:
        written = _edited_pod_sets(document["podSets"], edit)
        resized = _read(record, written)
    except Problem as problem:
        raise problem.about(str(workload)) from None
    queue = edit.queue or workload.queue
    moves = queue != workload.queue
    # A limit that came from a queue's default gives way to the new queue's.
    present = document.get(_LIMIT) if moves else workload.terms.maximum_execution_time_seconds
    limit = edit.maximum_execution_time_seconds
    changed: dict[str, Any] = {
        field: resized.document[field] for field in ("count", "requests", "podSets") if field in document
    }
    terms = replace(workload.terms, maximum_execution_time_seconds=limit or present)
    if edit.not_before:
        terms, changed["notBefore"] = replace(terms, not_before=in_utc(edit.not_before)), written_time(edit.not_before)
    return replace(
        resized,
        queue=queue,
        priority=workload.priority,
        terms=terms,
        literal_requests=edit.literal_requests or not (moves or _resources(written) - _resources(document["podSets"])),
        document=document | changed | {"queue": queue} | ({_LIMIT: limit} if limit else {}),
    )


def _read(record: Record, pod_sets: list[dict[str, Any]]) -> Submission:
    # The amounts that the edit leaves alone were accepted before, however unlikely they look.
    form = {"namespace": record.workload.namespace, "labels": record.document["labels"], "literalRequests": True}
    try:
        return submission_of(validated(ShortForm, form | {"podSets": pod_sets}))
    except Problem as problem:
        if len(pod_sets) == 1 and problem.path[:1] == ("podSets",):
            raise Problem(problem.message, *problem.path[2:]) from None
        raise


def _resources(pod_sets: list[dict[str, Any]]) -> set[str]:
    return {resource for each in pod_sets for resource in each["requests"]}


def _edited_pod_sets(written: list[dict[str, Any]], edit: Edit) -> list[dict[str, Any]]:
    by_name = {each["name"]: each for each in written}
    if edit.resizes:
        if len(written) > 1:
            raise Problem(
                f"could be that of any of its pod sets ({', '.join(by_name)}); name one, in podSets or with --pod-set",
                "requests" if edit.count is None else "count",
            )
        return [_resized(written[0], edit, edit.literal_requests)]
    for index, each in enumerate(edit.pod_sets or ()):
        with within("podSets", index):
            if each.name not in by_name:
                raise Problem(f"{shown(each.name)} is none of its pod sets; {suggestion(each.name, by_name)}", "name")
            by_name[each.name] = _resized(by_name[each.name], each, edit.literal_requests)
    return list(by_name.values())


def _resized(pod_set: dict[str, Any], size: Size, literal: bool) -> dict[str, Any]:
    resized = dict(pod_set)
    if size.count is not None:
        resized["count"] = size.count
        if "minCount" in resized:
            resized["minCount"] = min(resized["minCount"], size.count) or None
    changes = {
        name: amount for name, amount in (size.requests or {}).items() if amount != pod_set["requests"].get(name)
    }
    for resource, amount in changes.items():
        if amount is not None and not literal and (mistake := amount_mistake(resource, amount)):
            raise Problem(mistake, "requests", resource)
    resized["requests"] = {name: each for name, each in (pod_set["requests"] | changes).items() if each is not None}
    if "limits" in resized:  # An old limit would keep a higher request waiting for ever, or undo a removal.
        resized["limits"] = {name: amount for name, amount in resized["limits"].items() if name not in changes}
    return resized
