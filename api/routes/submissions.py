"""Submitting and finishing, singly and in batches."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from queueing.api import schemas
from queueing.api.auth.permissions import caller_of, needs
from queueing.api.backend import backend_of, call, change_all
from queueing.api.bodies import MAX_BATCH, Batch, NamedFinish
from queueing.api.errors import problem
from queueing.api.receiving import parsed
from queueing.api.routes.explanations import Blocker
from queueing.api.wire import IDEMPOTENCY_KEY, json_response, takes
from queueing.manifests import ShortForm, read_model, read_submission, read_value
from queueing.model.access import Right
from queueing.model.errors import QueueingError, TooLarge
from queueing.model.views import workload_view
from queueing.model.visibility import workload_for
from queueing.service.scheduling import dry_run as rehearsing
from queueing.service.workloads import changes, submissions

T = TypeVar("T")
R = TypeVar("R")

router = APIRouter(tags=["Workloads"])

_SHORT = {"name": "train-7", "queue": "team", "priority": 10, "count": 4, "requests": {"cpu": "2"}}
_POD_SETS = {
    "queue": "team",
    "podSets": [
        {"name": "driver", "requests": {"cpu": "1"}},
        {"name": "workers", "count": 4, "requests": {"cpu": "2", "memory": "4Gi"}},
    ],
}


class Victim(schemas.Answer):
    namespace: str
    name: str


class WhatIf(schemas.Answer):
    namespace: str
    name: str
    exists: bool = Field(description="It was submitted before, with the same content")
    would_admit: bool = Field(description="It would get quota now, or as soon as its victims have left")
    waits_for: list[str] = Field(description="What would still stand before its start: Victims, Checks")
    pod_sets: dict[str, schemas.AdmittedPodSet] | None
    would_evict: list[Victim]
    would_evict_others: int = Field(description="How many more, in namespaces that the token may not see")
    blockers: list[Blocker] = Field(description="Why it would wait")
    warnings: list[str] = Field([])
    failure: str | None = Field(None, description="Set if it exists, and has failed or will not run")


@router.post(
    "/v1/workloads",
    status_code=201,
    response_model=schemas.WorkloadStatus,
    responses={
        200: {
            "model": schemas.WorkloadStatus | WhatIf,
            "description": "It exists already, with the same content; or the answer of a dry run",
        }
    },
    openapi_extra=takes(ShortForm, {"One pod set": _SHORT, "Several pod sets": _POD_SETS}) | IDEMPOTENCY_KEY,
)
@needs(Right.SUBMIT)
async def submit(request: Request, dry_run: Annotated[bool, Query(alias="dryRun")] = False) -> Response:
    """Submit the short form, a Workload manifest or a Job, as JSON or YAML. A dry run only says what would happen."""
    submission = await parsed(request, lambda data: read_submission(read_value(data)))
    caller, key = caller_of(request), request.headers.get("idempotency-key")
    item = submissions.named(submission, key, caller)
    if dry_run:
        return json_response(await call(request, rehearsing.preview_submission, item))
    result = await backend_of(request).submit(item)
    view = workload_for(caller, workload_view(result.record, result.catalog))
    return json_response(view | _remarks(item, result), 201 if result.created else 200)


@router.post(
    "/v1/workloads/batch",
    response_model=schemas.BatchResults,
    openapi_extra=takes(Batch, {"Two workloads": {"items": [_SHORT, _POD_SETS]}}) | IDEMPOTENCY_KEY,
)
@needs(Right.SUBMIT)
async def submit_batch(request: Request) -> Response:
    """Each item has a result of its own. Queue order is item order."""
    caller, key = caller_of(request), request.headers.get("idempotency-key")

    def read(index: int, item: Any) -> submissions.Named:
        return submissions.named(read_submission(item), key and f"{key}/{index}", caller)

    def describe(item: submissions.Named, result: submissions.Submitted | QueueingError) -> dict[str, Any]:
        described: dict[str, Any] = {"namespace": item.submission.namespace, "name": item.name}
        if isinstance(result, QueueingError):
            return _refusal(result) | described
        described |= _remarks(item, result)
        return {"status": 201 if result.created else 200, "uid": result.record.workload.uid} | described

    return await _batch(request, read, lambda items: call(request, submissions.submit, items), describe)


@router.post(
    "/v1/workloads/finish",
    response_model=schemas.BatchResults,
    openapi_extra=takes(Batch, {"One": {"items": [{"namespace": "default", "name": "train-7", "attempt": 1}]}}),
)
@needs(Right.SUBMIT)
async def finish_batch(request: Request) -> Response:
    """Each item is the body of a single finish, with a namespace and a name."""
    caller = caller_of(request)

    def read(index: int, item: Any) -> changes.Change:
        body = read_model(NamedFinish, item, f"items[{index}]")
        namespace = body.namespace if "namespace" in body.model_fields_set else caller.default_namespace
        return changes.Change(namespace, body.name, body.transition(caller), wants_view=False, caller=caller)

    def describe(item: changes.Change, result: object) -> dict[str, Any]:
        outcome = _refusal(result) if isinstance(result, QueueingError) else {"status": 200}
        return outcome | {"namespace": item.namespace, "name": item.name}

    return await _batch(request, read, partial(change_all, request), describe)


async def _batch(
    request: Request,
    read: Callable[[int, Any], T],
    run: Callable[[list[T]], Awaitable[Sequence[R]]],
    describe: Callable[[T, R], dict[str, Any]],
) -> Response:
    def read_all(data: bytes) -> tuple[dict[int, T], dict[int, dict[str, Any]]]:
        items = read_model(Batch, read_value(data), "The batch").items
        if len(items) > MAX_BATCH:
            raise TooLarge(f"The batch has {len(items):,} items; send at most {MAX_BATCH:,} at a time", field="items")
        accepted, refused = {}, {}
        for index, item in enumerate(items):
            try:
                accepted[index] = read(index, item)
            except QueueingError as error:
                refused[index] = _refusal(error) | _claimed_name(item, caller_of(request).default_namespace)
        return accepted, refused

    accepted, results = await parsed(request, read_all)
    if accepted:
        outcomes = await run(list(accepted.values()))
        results |= {index: describe(accepted[index], each) for index, each in zip(accepted, outcomes, strict=True)}
    return json_response({"results": [results[index] for index in sorted(results)]})


def _remarks(item: submissions.Named, result: submissions.Submitted) -> dict[str, Any]:
    remarks = {"warnings": submissions.warnings_for(item, result), "failure": result.failure, "retried": result.retried}
    return {field: value for field, value in remarks.items() if value}


def _refusal(error: QueueingError) -> dict[str, Any]:
    return {"status": error.status, "error": problem(error)}


def _claimed_name(item: Any, namespace: str) -> dict[str, str | None]:
    """What an invalid item calls itself, if anything."""
    fields = item.get("metadata", item) if isinstance(item, dict) else None
    fields = {"namespace": namespace} | fields if isinstance(fields, dict) else {}
    return {key: value[:253] if isinstance(value := fields.get(key), str) else None for key in ("namespace", "name")}
