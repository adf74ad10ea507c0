"""The routes that submit one workload, and that submit or finish a batch of them."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import caller_of, needs
from queueing.api.backend import backend_of, call, change_all
from queueing.api.bodies import MAX_BATCH, Batch, NamedFinish
from queueing.api.errors import problem
from queueing.api.openapi import IDEMPOTENCY_KEY, returns, takes
from queueing.api.receiving import parsed
from queueing.api.wire import json_response
from queueing.manifests import Companions, ShortForm, read_model, read_submission, read_value
from queueing.model.access import Right
from queueing.model.errors import QueueingError, TooLarge
from queueing.model.submission import Submission
from queueing.service.config.companions import stored_companions
from queueing.service.pipelines import arrays, submitting
from queueing.service.scheduling.dry_run import preview_submission
from queueing.service.workloads import changes, submissions
from queueing.service.workloads.views import workload_for, workload_view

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


class _Reader:
    """Reads the submissions of one request. Only manifests need the configuration, so the short form costs no query."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._companions: Companions | None = None

    async def prepare(self, data: bytes) -> None:
        if b"apiVersion" in data or b"\0" in data:  # UTF-16 and UTF-32 have zero bytes.
            stored = await call(self._request, stored_companions)
            self._companions = Companions(stored, caller_of(self._request).default_namespace)

    def read(self, value: Any) -> Submission:
        return read_submission(value, self._companions)


@router.post(
    "/v1/workloads",
    status_code=201,
    responses=returns(schemas.Workload, 201)
    | returns(
        schemas.Workload | schemas.DryRun,
        200,
        "It exists already, with the same content; or the answer of a dry run",
    ),
    openapi_extra=takes(ShortForm, {"One pod set": _SHORT, "Several pod sets": _POD_SETS}) | IDEMPOTENCY_KEY,
)
@needs(Right.SUBMIT)
async def submit(request: Request, dry_run: Annotated[bool, Query(alias="dryRun")] = False) -> Response:
    """Submit the short form, or a manifest such as a Job, as JSON or YAML. A dry run only says what would happen."""
    reader = _Reader(request)
    submission = await parsed(request, lambda data: reader.read(read_value(data)), reader.prepare)
    caller, key = caller_of(request), request.headers.get("idempotency-key")
    item = submissions.named(submission, key, caller)
    if dry_run:
        return json_response(await call(request, preview_submission, item))
    result = await (_submit_alone(request, item) if submission.is_in_a_pipeline else backend_of(request).submit(item))
    view = workload_for(caller, workload_view(result.record, result.catalog))
    if submission.indexes:
        await call(request, arrays.add_status, view, caller, result.created)
    _add_remarks(view, item, result)
    return json_response(view, 201 if result.created else 200)


@router.post(
    "/v1/workloads/batch",
    responses=returns(schemas.BatchResults),
    openapi_extra=takes(Batch, {"Two workloads": {"items": [_SHORT, _POD_SETS]}}) | IDEMPOTENCY_KEY,
)
@needs(Right.SUBMIT)
async def submit_batch(request: Request) -> Response:
    """Each item has a result of its own. Queue order is item order."""
    caller, key = caller_of(request), request.headers.get("idempotency-key")
    reader = _Reader(request)

    def read(index: int, item: Any) -> submissions.Named:
        return submissions.named(reader.read(item), key and f"{key}/{index}", caller)

    def describe(item: submissions.Named, result: submissions.Submitted | QueueingError) -> schemas.ItemResult:
        namespace = item.submission.namespace
        if isinstance(result, QueueingError):
            return _refusal(result, namespace, item.name)
        described = schemas.ItemResult(status=201 if result.created else 200, namespace=namespace, name=item.name)
        described.uid = result.record.workload.uid
        _add_remarks(described, item, result)
        return described

    async def run(items: list[submissions.Named]) -> Sequence[submissions.Submitted | QueueingError]:
        await backend_of(request).precedence.give_way(len(items))
        return await call(request, submitting.submit, items)

    return await _batch(request, read, run, describe, reader.prepare)


@router.post(
    "/v1/workloads/finish",
    responses=returns(schemas.BatchResults),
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

    def describe(item: changes.Change, result: object) -> schemas.ItemResult:
        if isinstance(result, QueueingError):
            return _refusal(result, item.namespace, item.name)
        return schemas.ItemResult(status=200, namespace=item.namespace, name=item.name)

    return await _batch(request, read, partial(change_all, request), describe)


async def _submit_alone(request: Request, item: submissions.Named) -> submissions.Submitted:
    """It may take seconds, or wait for a lock, so it shares no transaction with other requests."""
    (result,) = await call(request, submitting.submit, [item])
    if isinstance(result, QueueingError):
        raise result
    return result


async def _batch(
    request: Request,
    read: Callable[[int, Any], T],
    run: Callable[[list[T]], Awaitable[Sequence[R]]],
    describe: Callable[[T, R], schemas.ItemResult],
    prepare: Callable[[bytes], Awaitable[None]] | None = None,
) -> Response:
    def read_all(data: bytes) -> tuple[dict[int, T], dict[int, schemas.ItemResult]]:
        items = read_model(Batch, read_value(data), "The batch").items
        if len(items) > MAX_BATCH:
            raise TooLarge(f"The batch has {len(items):,} items; send at most {MAX_BATCH:,} at a time", field="items")
        accepted, refused = {}, {}
        for index, item in enumerate(items):
            try:
                accepted[index] = read(index, item)
            except QueueingError as error:
                refused[index] = _refusal(error, *_claimed_name(item, caller_of(request).default_namespace))
        return accepted, refused

    accepted, results = await parsed(request, read_all, prepare)
    if accepted:
        outcomes = await run(list(accepted.values()))
        results |= {index: describe(accepted[index], each) for index, each in zip(accepted, outcomes, strict=True)}
    return json_response(schemas.BatchResults(results=[results[index] for index in sorted(results)]))


def _add_remarks(
    view: schemas.Workload | schemas.ItemResult, item: submissions.Named, result: submissions.Submitted
) -> None:
    if warnings := submissions.warnings_for(item, result):
        view.warnings = list(warnings)
    if notice := item.submission.notice:
        view.notice = notice
    if failure := result.failure:
        view.failure = failure
    if result.retried:
        view.retried = True


def _refusal(error: QueueingError, namespace: str | None, name: str | None) -> schemas.ItemResult:
    refused = schemas.ItemResult(status=error.status, namespace=namespace, name=name)
    refused.error = problem(error)
    return refused


def _claimed_name(item: Any, namespace: str) -> list[str | None]:
    """Returns the namespace and the name that an invalid item gives, as far as they can be read."""
    fields = item.get("metadata", item) if isinstance(item, dict) else None
    fields = {"namespace": namespace} | fields if isinstance(fields, dict) else {}
    return [value[:253] if isinstance(value := fields.get(key), str) else None for key in ("namespace", "name")]
