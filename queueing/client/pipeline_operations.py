"""The client's calls for arrays, dependencies and reruns. As in `operations`, each is a method of both clients."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from queueing.client.calls import Call, Operation, given, path, riding_out
from queueing.client.errors import NotFound, TimedOut
from queueing.client.operations import LONG_POLL_SECONDS
from queueing.model.access import OWN_NAMESPACE
from queueing.schemas import Array, Dependency, Workload


def get_array(
    name: str, *, namespace: str = OWN_NAMESPACE, wait_for: str | None = None, timeout: float = LONG_POLL_SECONDS
) -> Operation[Array]:
    """With `wait_for="Finished"`, returns when all its elements have ended, or when time is up."""
    query, waits = ({"waitFor": wait_for, "timeout": timeout}, timeout) if wait_for else (None, 0.0)
    return Array.of((yield Call("GET", path(namespace, "arrays", name), query, waits=waits)).json)


def wait_array(name: str, *, namespace: str = OWN_NAMESPACE, timeout: float | None = None) -> Operation[Array]:
    """Returns when all its elements have ended, in whichever way. Raises `TimedOut` after `timeout` seconds."""
    deadline = float("inf") if timeout is None else time.monotonic() + timeout
    while True:
        left = max(0.0, deadline - time.monotonic())
        poll = get_array(name, namespace=namespace, wait_for="Finished", timeout=min(left, LONG_POLL_SECONDS))
        array = yield from riding_out(poll, left)
        if array.outcome is not None:
            return array
        if time.monotonic() >= deadline:
            raise TimedOut(f"Array {array.namespace}/{name} is still {array.state} after {timeout:g} s, not Finished.")


def list_arrays(
    *, namespace: str | None = None, owner: str | None = None, unfinished: bool = False
) -> Operation[list[Array]]:
    """Returns all that match, in order of submission."""
    arrays, after = list[Array](), None
    while True:
        query = given(namespace=namespace, owner=owner, unfinished=unfinished or None, after=after)
        page = (yield Call("GET", "/v1/arrays", query)).json
        arrays += map(Array.of, page["items"])
        if (after := page["next"]) is None:
            return arrays


def patch_array(
    name: str,
    *,
    namespace: str = OWN_NAMESPACE,
    uid: str | None = None,
    max_parallel: int | None = None,
    active: bool | None = None,
    priority: int | None = None,
    count: int | None = None,
    requests: Mapping[str, str | float | None] | None = None,
    pod_sets: Iterable[Mapping[str, Any]] | None = None,
    maximum_execution_time_seconds: int | None = None,
    not_before: datetime | None = None,
    literal_requests: bool = False,
) -> Operation[Array]:
    """A `max_parallel` of 0 removes that limit. The rest changes each element that has not ended, as `patch` would."""
    body = given(
        uid=uid,
        maxParallel=max_parallel,
        active=active,
        priority=priority,
        count=count,
        requests=requests,
        podSets=None if pod_sets is None else [dict(each) for each in pod_sets],
        maximumExecutionTimeSeconds=maximum_execution_time_seconds,
        notBefore=not_before and not_before.isoformat(),
        literalRequests=literal_requests or None,
    )
    return Array.of((yield Call("PATCH", path(namespace, "arrays", name), body=body)).json)


def cancel_array(name: str, *, namespace: str = OWN_NAMESPACE, uid: str | None = None) -> Operation[Array]:
    """Cancel every element that has not finished. Running ones are first given their grace period."""
    return Array.of((yield Call("POST", path(namespace, "arrays", name, "cancel"), body=given(uid=uid))).json)


def delete_array(name: str, *, namespace: str = OWN_NAMESPACE, uid: str | None = None) -> Operation[Array]:
    """Cancel its elements and forget them. The array stays, as `deleting`, until the last is gone."""
    return Array.of((yield Call("DELETE", path(namespace, "arrays", name), given(uid=uid))).json)


def rerun(
    name: str, *, namespace: str = OWN_NAMESPACE, uid: str | None = None, attempt: int | None = None
) -> Operation[Workload]:
    """Put an ended workload back in line. Without its last `attempt` this is never repeated: it could run twice."""
    where, body = path(namespace, "workloads", name, "rerun"), given(uid=uid, attempt=attempt)
    return Workload.of((yield Call("POST", where, body=body, repeatable=attempt is not None)).json)


def rerun_array(
    name: str, *, namespace: str = OWN_NAMESPACE, outcomes: str | Iterable[str] = "Failed", uid: str | None = None
) -> Operation[Array]:
    """Run the elements that ended so again. The result's `rerun` says how many. It is never repeated."""
    body = given(outcomes=[outcomes] if isinstance(outcomes, str) else list(outcomes), uid=uid)
    return Array.of((yield Call("POST", path(namespace, "arrays", name, "rerun"), body=body, repeatable=False)).json)


def dependencies(name: str, *, namespace: str = OWN_NAMESPACE) -> Operation[list[Dependency]]:
    """Returns what a workload or an array comes after, and how each of those stands."""
    try:
        answer = yield Call("GET", path(namespace, "workloads", name, "dependencies"))
    except NotFound as no_workload:
        try:
            answer = yield Call("GET", path(namespace, "arrays", name, "dependencies"))
        except NotFound:
            raise no_workload from None
    return [Dependency.of(each) for each in answer.json["items"]]
