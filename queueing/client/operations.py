"""The client's calls, written once as generators without I/O. Each public function is a method of both clients."""

import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from itertools import islice
from typing import Any, Unpack

from queueing.client.calls import OUTAGE_SECONDS, Call, Operation, given, path, riding_out
from queueing.client.errors import TimedOut, TooLarge
from queueing.client.results import EventPage, Submitted, WorkloadPage
from queueing.model.access import OWN_NAMESPACE
from queueing.schemas import (
    Applied,
    AttemptFence,
    Diff,
    DryRun,
    Event,
    Explanation,
    Fence,
    ItemResult,
    Json,
    NewToken,
    Token,
    Usage,
    Workload,
)

PAGE = 1000
"""The most that the service takes in a batch, or gives in a page."""
LONG_POLL_SECONDS = 30


def apply(
    files: Iterable[tuple[str, bytes]], *, dry_run: bool = False, prune: str | None = None, namespace: str | None = None
) -> Operation[Applied]:
    """Apply manifests, all or nothing. Each file is a name, for error messages, and YAML or JSON.

    `prune` is a label selector. Objects that match it, and that the files lack, are deleted.
    `namespace` is for objects that name none.
    """
    parts, query = (
        [("files", file) for file in files],
        given(dryRun=dry_run or None, namespace=namespace) | _pruning(prune),
    )
    answer = yield Call("POST", "/v1/apply", query, files=parts, idempotency_key=_new_key())
    return Applied.of(answer.json)


def diff(
    files: Iterable[tuple[str, bytes]], *, prune: str | None = None, namespace: str | None = None
) -> Operation[Diff]:
    """Returns what `apply` would change now, and whom that would evict. Nothing is stored."""
    query = given(namespace=namespace) | _pruning(prune)
    return Diff.of((yield Call("POST", "/v1/diff", query, files=[("files", file) for file in files])).json)


def _pruning(selector: str | None) -> Json:
    return {} if selector is None else {"prune": True, "labelSelector": selector}


def get_object(plural: str, name: str, *, namespace: str | None = None) -> Operation[Json]:
    """Returns a manifest with its status. `plural` is as in the route: "clusterqueues"."""
    return (yield Call("GET", path(namespace, plural, name))).json


def list_objects(plural: str, *, namespace: str | None = None) -> Operation[list[Json]]:
    return list((yield Call("GET", path(namespace, plural))).json["items"])


def delete_object(plural: str, name: str, *, namespace: str | None = None) -> Operation[Json]:
    """Raises `Conflict` while it is in use."""
    return (yield Call("DELETE", path(namespace, plural, name))).json


def stop_queue(name: str, *, namespace: str | None = None, drain: bool = False) -> Operation[Json]:
    """A ClusterQueue, or with `namespace` a LocalQueue, admits nothing more. `drain` also evicts what it runs."""
    return (yield Call("POST", _queue_path(name, namespace, "stop"), body={"drain": drain})).json


def resume_queue(name: str, *, namespace: str | None = None) -> Operation[Json]:
    """Undoes `stop_queue`."""
    return (yield Call("POST", _queue_path(name, namespace, "resume"), body={})).json


def submit(workload: Mapping[str, Any], *, idempotency_key: str | None = None) -> Operation[Submitted]:
    """Takes the short form, or a Workload or Job manifest. Give a key to repeat an unnamed submission yourself."""
    key = idempotency_key or _new_key()
    answer = yield Call("POST", "/v1/workloads", body=dict(workload), idempotency_key=key, rides_out=OUTAGE_SECONDS)
    submitted = Submitted.of(answer.json)
    submitted.created = answer.status == 201
    return submitted


def dry_run(workload: Mapping[str, Any], *, idempotency_key: str | None = None) -> Operation[DryRun]:
    """Returns what `submit` would lead to now. Nothing is stored."""
    call = Call("POST", "/v1/workloads", {"dryRun": True}, dict(workload), idempotency_key=idempotency_key)
    return DryRun.of((yield call).json)


def submit_many(
    workloads: Iterable[Mapping[str, Any]], *, idempotency_key: str | None = None
) -> Operation[list[ItemResult]]:
    """Submit any number of workloads, in queue order. Each has a result of its own, with an `error` if refused."""
    return _batches("/v1/workloads/batch", workloads, idempotency_key or _new_key())


def finish_many(items: Iterable[Mapping[str, Any]]) -> Operation[list[ItemResult]]:
    """Finish any number of workloads. Each item has a `name`, and any of the keywords of `finish`."""
    return _batches("/v1/workloads/finish", items, _new_key())


def get_workload(
    name: str,
    *,
    namespace: str = OWN_NAMESPACE,
    wait_for: str | None = None,
    attempt: int | None = None,
    timeout: float = LONG_POLL_SECONDS,
) -> Operation[Workload]:
    """With `wait_for`, returns when it is in that state, Finished or Inactive, `attempt` is not live, or time is up."""
    query, waits = (given(waitFor=wait_for, attempt=attempt, timeout=timeout), timeout) if wait_for else (None, 0.0)
    return Workload.of((yield Call("GET", path(namespace, "workloads", name), query, waits=waits)).json)


def wait(
    name: str, state: str = "Admitted", *, namespace: str = OWN_NAMESPACE, timeout: float | None = None
) -> Operation[Workload]:
    """Returns when the workload is in that state, Finished or Inactive. Raises `TimedOut` after `timeout` seconds."""
    deadline = float("inf") if timeout is None else time.monotonic() + timeout
    while True:
        left = max(0.0, deadline - time.monotonic())
        poll = get_workload(name, namespace=namespace, wait_for=state, timeout=min(left, LONG_POLL_SECONDS))
        workload = yield from riding_out(poll, left)
        if workload.state in (state, "Finished", "Inactive"):
            return workload
        if time.monotonic() >= deadline:
            raise TimedOut(f"Workload {namespace}/{name} is still {workload.state} after {timeout:g} s, not {state}.")


def workload_page(
    *,
    namespace: str | None = None,
    queue: str | None = None,
    cluster_queue: str | None = None,
    state: str | Iterable[str] | None = None,
    owner: str | None = None,
    label_selector: str | None = None,
    after: str | None = None,
    limit: int = PAGE,
) -> Operation[WorkloadPage]:
    """One page of `list_workloads`. `after` is the `next` of the page before. A `state` may also be an outcome."""
    query = given(
        namespace=namespace,
        queue=queue,
        clusterQueue=cluster_queue,
        state=state if state is None or isinstance(state, str) else list(state),
        owner=owner,
        labelSelector=label_selector,
        after=after,
        limit=limit,
    )
    page = (yield Call("GET", "/v1/workloads", query)).json
    return WorkloadPage([Workload.of(each) for each in page["items"]], page["next"])


def explain(name: str, *, namespace: str = OWN_NAMESPACE, estimate: bool = True) -> Operation[Explanation]:
    """Returns why the workload waits. With `estimate`, which costs the service more, it also says when it may start."""
    query = None if estimate else {"estimate": False}
    return Explanation.of((yield Call("GET", path(namespace, "workloads", name, "explain"), query)).json)


def pending(
    *,
    queue: str | None = None,
    namespace: str = OWN_NAMESPACE,
    cluster_queue: str | None = None,
    offset: int = 0,
    limit: int = PAGE,
) -> Operation[list[Json]]:
    """Returns the workloads that wait in a LocalQueue's or a ClusterQueue's line, in order."""
    if queue is not None and cluster_queue is None:
        where = path(namespace, "localqueues", queue, "pending")
    elif cluster_queue is not None and queue is None:
        where = path(None, "clusterqueues", cluster_queue, "pending")
    else:
        raise TypeError("give either queue or cluster_queue")
    return list((yield Call("GET", where, {"offset": offset, "limit": limit})).json["items"])


def finish(
    name: str,
    *,
    outcome: str | None = None,
    exit_code: int | None = None,
    ended_at: datetime | None = None,
    force: bool = False,
    **fence: Unpack[Fence],
) -> Operation[Workload]:
    """With `attempt`, its quota is free at once. Without, running work is first given its grace period.

    An attempt that has Failed may be retried, depending on its `exit_code`. The workload is then not Finished.
    `ended_at` is when the attempt's work ended, by the service's clock. An admin's `force` skips the grace period.
    """
    return _report_end(name, "finish", fence, ended_at, outcome=outcome, exitCode=exit_code, force=force or None)


def patch(
    name: str,
    *,
    priority: int | None = None,
    labels: Mapping[str, str | None] | None = None,
    reclaimable_pods: Mapping[str, int] | None = None,
    queue: str | None = None,
    count: int | None = None,
    requests: Mapping[str, str | float | None] | None = None,
    pod_sets: Iterable[Mapping[str, Any]] | None = None,
    maximum_execution_time_seconds: int | None = None,
    not_before: datetime | None = None,
    literal_requests: bool = False,
    **fence: Unpack[Fence],
) -> Operation[Workload]:
    """Labels and requests are merged, and None removes one. `reclaimable_pods` is how many in all are done, by pod set.

    `queue`, `count`, `requests`, `pod_sets` and `not_before` are for a workload that waits. Each of `pod_sets` has a
    `name`, and a `count` or `requests`.
    """
    edit = {
        "queue": queue,
        "count": count,
        "requests": requests,
        "podSets": None if pod_sets is None else [dict(each) for each in pod_sets],
        "maximumExecutionTimeSeconds": maximum_execution_time_seconds,
        "notBefore": not_before and not_before.isoformat(),
        "literalRequests": literal_requests or None,
    }
    return _change(
        "PATCH", name, [], fence, True, priority=priority, labels=labels, reclaimablePods=reclaimable_pods, **edit
    )


def activate(name: str, **fence: Unpack[Fence]) -> Operation[Workload]:
    """Put it back in its old place in the queue."""
    return _change("POST", name, ["activate"], fence)


def deactivate(name: str, *, force: bool = False, **fence: Unpack[Fence]) -> Operation[Workload]:
    """Take it out of the queue, evicting it if it runs."""
    return _change("POST", name, ["deactivate"], fence, force=force or None)


def delete(name: str, *, force: bool = False, **fence: Unpack[Fence]) -> Operation[Workload]:
    """Cancel it and forget it. Running work with a grace period stays, as Evicting, until it has stopped."""
    return _change("DELETE", name, [], fence, force=force or None)


def heartbeat(
    name: str,
    *,
    stopping: bool | None = None,
    sent_at: datetime | None = None,
    checkpointed_at: datetime | None = None,
    **fence: Unpack[AttemptFence],
) -> Operation[Workload]:
    """Renew the lease; the first one claims the attempt for its `runner`. If the answer is Evicting, stop."""
    sent, checkpointed = (each and each.isoformat() for each in (sent_at, checkpointed_at))
    return _change("POST", name, ["heartbeat"], fence, stopping=stopping, sentAt=sent, checkpointedAt=checkpointed)


def ready(name: str, **fence: Unpack[AttemptFence]) -> Operation[Workload]:
    """Report that the attempt has started."""
    return _change("POST", name, ["ready"], fence)


def release(name: str, *, ended_at: datetime | None = None, **fence: Unpack[AttemptFence]) -> Operation[Workload]:
    """Report that the attempt has stopped after an eviction."""
    return _report_end(name, "release", fence, ended_at)


def requeue(name: str, *, ended_at: datetime | None = None, **fence: Unpack[AttemptFence]) -> Operation[Workload]:
    """Report that the attempt has lost its machine. The workload waits again."""
    return _report_end(name, "requeue", fence, ended_at)


def abandon(name: str, *, ended_at: datetime | None = None, **fence: Unpack[Fence]) -> Operation[Workload]:
    """The `runner` is gone, and nothing of its work is left. The workload is treated as if its lease had expired."""
    return _report_end(name, "abandon", fence, ended_at)


def report_stopped(name: str, node: str, **fence: Unpack[AttemptFence]) -> Operation[Workload]:
    """The attempt's pods on a failing node have stopped. Raises `Conflict` if the node is no longer failing."""
    return _change("POST", name, ["stopped"], fence, node=node)


def report_check(
    name: str,
    check: str,
    state: str,
    *,
    variant: str | None = None,
    flavor: str | None = None,
    message: str | None = None,
    output: Mapping[str, Any] | None = None,
    retry_after_seconds: int | None = None,
    **fence: Unpack[Fence],
) -> Operation[Workload]:
    """`state` is Ready, Retry or Rejected. Without `reservation` it is never repeated: it could hit a newer one."""
    return _change(
        "POST",
        name,
        ["checks", check],
        fence,
        repeatable=fence.get("reservation") is not None,
        state=state,
        variant=variant,
        flavor=flavor,
        message=message,
        output=output,
        retryAfterSeconds=retry_after_seconds,
    )


def history(
    name: str, *, namespace: str = OWN_NAMESPACE, limit: int = PAGE, after: str | None = None, wait: float = 0
) -> Operation[list[Event]]:
    """The workload's newest events, oldest first. If none lies `after` the cursor, waits up to `wait` seconds."""
    query = given(limit=limit, after=after, wait=wait or None)
    answer = yield Call("GET", path(namespace, "workloads", name, "events"), query, waits=wait)
    return [Event.of(each) for each in answer.json["items"]]


def event_page(
    *, after: str | None = None, namespace: str | None = None, wait: float = 0, limit: int = PAGE
) -> Operation[EventPage]:
    """One page of `events`. If there is no event yet, waits up to `wait` seconds for one."""
    if after == "now":
        # The cursor is fixed first, so that a retry skips nothing.
        after = yield from cursor()
    query = given(after=after, namespace=namespace, wait=wait, limit=limit)
    page = (yield Call("GET", "/v1/events", query, waits=wait, rides_out=OUTAGE_SECONDS if wait else 0)).json
    return EventPage([Event.of(each) for each in page["items"]], page["cursor"])


def cursor() -> Operation[str]:
    """Returns the place in the event feed that lies after every event so far."""
    return str((yield Call("GET", "/v1/events", {"after": "now"})).json["cursor"])


def settled(*, namespace: str | None = None, timeout: float = 30) -> Operation[bool]:
    """Wait until the workers have acted on every change so far. False if time ran out."""
    answer = yield Call("GET", "/v1/settled", given(namespace=namespace, timeout=timeout), waits=timeout)
    return bool(answer.json["settled"])


def create_token(
    name: str,
    role: str,
    *,
    namespaces: Iterable[str] | None = None,
    checks: Iterable[str] | None = None,
    expires_in_seconds: int | None = None,
    flavors: Iterable[str] | None = None,
) -> Operation[NewToken]:
    """The secret is shown only this once, so the call is never repeated: revoke the name if its answer was lost."""
    if any(isinstance(each, str) for each in (namespaces, checks, flavors)):
        raise TypeError("namespaces, checks and flavors are lists of names")
    bound = None if checks is None else list(checks)
    scope = None if namespaces is None else list(namespaces)
    body = given(name=name, role=role, namespaces=scope, checks=bound, expiresInSeconds=expires_in_seconds)
    body |= given(flavors=None if flavors is None else list(flavors))
    return NewToken.of((yield Call("POST", "/v1/tokens", body=body, repeatable=False)).json)


def list_tokens() -> Operation[list[Token]]:
    return [Token.of(each) for each in (yield Call("GET", "/v1/tokens")).json["items"]]


def revoke_token(name: str) -> Operation[Token]:
    """Revoke a token. Every API process refuses it within 5 s."""
    return Token.of((yield Call("DELETE", path(None, "tokens", name))).json)


def whoami() -> Operation[Token]:
    """Returns this client's token, which says what it may do."""
    return Token.of((yield Call("GET", "/v1/whoami")).json)


def usage(
    *,
    by: str = "namespace",
    since: date | str | None = None,
    until: date | str | None = None,
    namespace: str | None = None,
    cluster_queue: str | None = None,
) -> Operation[Usage]:
    """Resource-hours by namespace, owner, queue, cluster-queue or label=KEY; of this month by default.

    A date or a time without a zone is in UTC, and `until` is left out.
    """
    start, end = (each.isoformat() if isinstance(each, date) else each for each in (since, until))
    query = given(by=by, since=start, until=end, namespace=namespace, clusterQueue=cluster_queue)
    return Usage.of((yield Call("GET", "/v1/usage", query)).json)


def _queue_path(name: str, namespace: str | None, verb: str) -> str:
    return path(namespace, "clusterqueues" if namespace is None else "localqueues", name, verb)


def _report_end(
    name: str, verb: str, fence: Mapping[str, Any], ended_at: datetime | None, **fields: Any
) -> Operation[Workload]:
    report = _change("POST", name, [verb], fence, endedAt=ended_at and ended_at.isoformat(), **fields)
    return riding_out(report, OUTAGE_SECONDS)


def _change(
    method: str, name: str, route: list[str], fence: Mapping[str, Any], repeatable: bool = True, **fields: Any
) -> Operation[Workload]:
    if unknown := fence.keys() - Fence.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    body = given(**fence, **fields)
    where = path(body.pop("namespace", OWN_NAMESPACE), "workloads", name, *route)
    return Workload.of((yield Call(method, where, body=body, repeatable=repeatable)).json)


def _batches(route: str, items: Iterable[Mapping[str, Any]], key: str) -> Operation[list[ItemResult]]:
    results: list[ItemResult] = []
    remaining: Iterator[Json] = map(dict, items)
    while batch := list(islice(remaining, PAGE)):
        results += yield from _batch(route, batch, key, len(results))
    return results


def _batch(route: str, items: list[Json], key: str, offset: int) -> Operation[list[ItemResult]]:
    try:
        answer = yield Call(
            "POST", route, body={"items": items}, idempotency_key=f"{key}/{offset}", rides_out=OUTAGE_SECONDS
        )
    except TooLarge:
        if (half := len(items) // 2) == 0:
            raise
        first = yield from _batch(route, items[:half], key, offset)
        return first + (yield from _batch(route, items[half:], key, offset + half))
    return [ItemResult.of(each) for each in answer.json["results"]]


def _new_key() -> str:
    return uuid.uuid4().hex
