"""Describes one HTTP request, and decides when it may be sent again.

This module does no I/O, so the blocking and the async client share it.
"""

import random
import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx2

from queueing.client.errors import Invalid, QueueingError, Unavailable, Unreachable, refusal
from queueing.schemas import Json

T = TypeVar("T")

RETRY_SECONDS, OUTAGE_SECONDS = 5, 600
"""By default a call is retried for the first. Calls that no running work depends on are retried for the second."""
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: Mapping[str, Any] | None = None
    body: Mapping[str, Any] | None = None
    files: list[tuple[str, tuple[str, bytes]]] | None = None
    idempotency_key: str | None = None
    waits: float = 0
    """How long the service may hold the answer back on purpose, in seconds."""
    repeatable: bool = True
    rides_out: float = 0
    """The longest outage that it waits out by default, once the client has had an answer."""
    timeout: float | None = None
    """If set, the call is tried once, for this many seconds beyond `waits`. The operation does its own retrying."""
    marked_by: str | None = None
    """If set, the answer is not JSON, and this header tells it from the page of a proxy."""


class Pause(NamedTuple):
    seconds: float


class Answer(NamedTuple):
    json: Json
    status: int
    content: bytes = b""
    headers: Mapping[str, str] = {}
    """These two are filled only for a call with `marked_by`."""


Operation = Generator[Call | Pause, Answer, T]
"""A generator that yields calls, is sent their answers or errors, and returns a result. A client drives it."""

NO_ANSWER = Answer({}, 0)
"""What an operation is sent after a `Pause`."""


class Retries:
    """Decides what follows each try of one call: it returns the answer or the seconds to pause, or raises."""

    def __init__(self, call: Call, url: str, retry_seconds: float) -> None:
        self._call, self._url = call, url
        self._retry_seconds = retry_seconds if call.timeout is None else 0
        self._give_up_at: float | None = None
        self._backoff = 0.1

    def answered(self, response: httpx2.Response) -> Answer | float:
        mark = self._call.marked_by
        if response.is_success and mark and mark in response.headers:
            return Answer({}, response.status_code, response.content, response.headers)
        with suppress(ValueError):
            if response.is_success and not mark and isinstance(json := response.json(), dict):
                return Answer(json, response.status_code)
        error, asked = refusal(response), response.headers.get("retry-after", "")
        if not (isinstance(error, Unavailable) and self._call.repeatable):
            raise error
        return self._pause(error, float(asked) if asked.isdecimal() else 0)

    def failed(self, cause: httpx2.RequestError | UnicodeEncodeError) -> float:
        if isinstance(cause, UnicodeEncodeError):
            raise Invalid(f"{cause.object[cause.start : cause.end]!r} is not valid text. Use UTF-8.") from cause
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):  # Trying again would not help.
            raise Unreachable(
                f"The certificate of {self._url} is not trusted: {cause}. "
                "Check the host name, and for a private CA set QUEUEING_CA_FILE to its PEM file."
            ) from cause
        error = Unreachable(
            f"No answer from {self._url}: {str(cause).rstrip('.') or type(cause).__name__}. "
            "Check the URL, and that the service is running."
        )
        error.__cause__ = cause
        if not (self._call.repeatable or isinstance(cause, _NEVER_SENT)):
            raise error
        return self._pause(error, 0)

    def _pause(self, error: QueueingError, at_least: float) -> float:
        now = time.monotonic()
        if self._give_up_at is None:
            self._give_up_at = now + self._retry_seconds
        # Jitter keeps a fleet of clients from coming back all at once.
        pause = at_least + self._backoff * random.uniform(0.5, 1)
        self._backoff = min(2 * self._backoff, 2)
        if now + pause > self._give_up_at:
            raise error
        return pause


def once(operation: Operation[T], timeout: float) -> Operation[T]:
    """Returns the same operation, with one short try for each of its calls."""
    return _with_calls(operation, timeout=timeout)


def riding_out(operation: Operation[T], seconds: float) -> Operation[T]:
    """Returns the same operation, with calls that wait out an outage of at most that length."""
    return _with_calls(operation, rides_out=min(seconds, OUTAGE_SECONDS))


def _with_calls(operation: Operation[T], **changes: Any) -> Operation[T]:
    try:
        step = next(operation)
        while True:
            try:
                answer = yield replace(step, **changes) if isinstance(step, Call) else step
            except QueueingError as error:
                step = operation.throw(error)
            else:
                step = operation.send(answer)
    except StopIteration as end:
        result: T = end.value
        return result


def is_transient(error: QueueingError) -> bool:
    """True if the error is about the service and not about the request, so that a later try may succeed."""
    return isinstance(error, Unavailable) or error.status >= 500


def path(namespace: str | None, *segments: str) -> str:
    if namespace is not None:
        segments = ("namespaces", namespace, *segments)
    for segment in segments:
        # Even when escaped, these would lead to another route.
        if segment in ("", ".", "..") or "/" in segment or not segment.isprintable():
            raise Invalid(f"{segment!r} is not a valid name.")
    return "/v1/" + "/".join(quote(segment, safe="") for segment in segments)


def given(**values: Any) -> Json:
    """Returns the keywords that are not None."""
    return {name: value for name, value in values.items() if value is not None}
