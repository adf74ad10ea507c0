"""What to send for each operation. No I/O, so that any transport can share it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from queueing.model.errors import Invalid

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: Mapping[str, Any] | None = None
    body: Mapping[str, Any] | None = None
    files: list[tuple[str, tuple[str, bytes]]] | None = None
    waits: float = 0
    """How long the service may hold the answer back on purpose, in seconds."""


def apply(files: Iterable[tuple[str, bytes]], dry_run: bool) -> Call:
    return Call("POST", "/v1/apply", _given(dryRun=dry_run or None), files=[("files", file) for file in files])


def get_object(plural: str, name: str, namespace: str | None) -> Call:
    return Call("GET", _path(namespace, plural, name))


def list_objects(plural: str, namespace: str | None) -> Call:
    return Call("GET", _path(namespace, plural))


def submit(workload: Mapping[str, Any]) -> Call:
    return Call("POST", "/v1/workloads", body=workload)


def get_workload(name: str, namespace: str, wait_for: str | None, timeout: float) -> Call:
    path = _path(namespace, "workloads", name)
    return (
        Call("GET", path, _given(waitFor=wait_for, timeout=timeout), waits=timeout) if wait_for else Call("GET", path)
    )


def list_workloads(
    namespace: str | None, queue: str | None, state: str | None, label_selector: str | None, after: str | None
) -> Call:
    query = _given(namespace=namespace, queue=queue, state=state, labelSelector=label_selector, after=after, limit=1000)
    return Call("GET", "/v1/workloads", query)


def finish(name: str, namespace: str, outcome: str | None, attempt: int | None) -> Call:
    return Call("POST", _path(namespace, "workloads", name, "finish"), body=_given(outcome=outcome, attempt=attempt))


def report_check(name: str, namespace: str, check: str, state: str, **details: Any) -> Call:
    return Call("POST", _path(namespace, "workloads", name, "checks", check), body=_given(state=state, **details))


def settled(timeout: float) -> Call:
    return Call("GET", "/v1/settled", {"timeout": timeout}, waits=timeout)


def _path(namespace: str | None, *segments: str) -> str:
    if namespace is not None:
        segments = ("namespaces", namespace, *segments)
    for segment in segments:
        # Even when escaped, these would lead to another route.
        if segment in ("", ".", "..") or "/" in segment or not segment.isprintable():
            raise Invalid(f"{segment!r} is not a valid name.")
    return "/v1/" + "/".join(quote(segment, safe="") for segment in segments)


def _given(**values: Any) -> Json:
    return {name: value for name, value in values.items() if value is not None}
