"""The blocking client."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

import httpx2

from queueing.client import calls
from queueing.client.calls import Call, Json
from queueing.client.errors import Invalid, Unreachable, refusal

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Client:
    """Methods return the API's JSON, and raise a `QueueingError` whose `detail` says what was wrong."""

    def __init__(self, url: str, token: str, *, timeout: float = 60) -> None:
        base = _base_url(url)
        if not (token and token.isascii() and token.isprintable()):
            raise Invalid("The token is empty, or has characters that no token has. Copy it again.")
        self._shown_url = str(base.copy_with(userinfo=b""))
        self._timeout = timeout
        # A proxy from the environment cannot reach this machine's loopback, and must not see its token.
        self._http = httpx2.Client(
            base_url=base, headers={"Authorization": f"Bearer {token}"}, trust_env=base.host not in _LOOPBACK
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def apply(self, files: Iterable[tuple[str, bytes]], *, dry_run: bool = False) -> Json:
        """Apply manifests, all or nothing. Each file is a name, for error messages, and YAML or JSON."""
        return self._send(calls.apply(files, dry_run))

    def get_object(self, plural: str, name: str, *, namespace: str | None = None) -> Json:
        return self._send(calls.get_object(plural, name, namespace))

    def list_objects(self, plural: str, *, namespace: str | None = None) -> list[Json]:
        return list(self._send(calls.list_objects(plural, namespace))["items"])

    def submit(self, workload: Mapping[str, Any]) -> Json:
        """Takes the short form, or a Workload or Job manifest."""
        return self._send(calls.submit(workload))

    def get_workload(
        self, name: str, *, namespace: str = "default", wait_for: str | None = None, timeout: float = 30
    ) -> Json:
        """With `wait_for`, returns when the workload is in that state, Finished or Inactive, or time is up."""
        return self._send(calls.get_workload(name, namespace, wait_for, timeout))

    def list_workloads(
        self,
        *,
        namespace: str | None = None,
        queue: str | None = None,
        state: str | None = None,
        label_selector: str | None = None,
    ) -> Iterator[Json]:
        after = None
        while True:
            page = self._send(calls.list_workloads(namespace, queue, state, label_selector, after))
            yield from page["items"]
            if not (after := page["next"]):
                return

    def finish(
        self, name: str, *, namespace: str = "default", outcome: str | None = None, attempt: int | None = None
    ) -> Json:
        return self._send(calls.finish(name, namespace, outcome, attempt))

    def report_check(
        self,
        name: str,
        check: str,
        state: str,
        *,
        namespace: str = "default",
        variant: str | None = None,
        reservation: int | None = None,
        message: str | None = None,
        output: Mapping[str, Any] | None = None,
    ) -> Json:
        details = {"variant": variant, "reservation": reservation, "message": message, "output": output}
        return self._send(calls.report_check(name, namespace, check, state, **details))

    def settled(self, *, timeout: float = 30) -> bool:
        """Wait until the workers have acted on every change so far. False if time ran out."""
        return bool(self._send(calls.settled(timeout))["settled"])

    def _send(self, call: Call) -> Json:
        try:
            response = self._http.request(
                call.method,
                call.path,
                params=call.query,
                json=call.body,
                files=call.files,
                timeout=httpx2.Timeout(self._timeout + call.waits, connect=10),
            )
        except httpx2.RequestError as error:
            raise Unreachable(
                f"No answer from {self._shown_url}: {str(error).rstrip('.') or type(error).__name__}. "
                "Check the URL, and that the service is running."
            ) from error
        except UnicodeEncodeError as error:
            raise Invalid(f"{error.object[error.start : error.end]!r} is not valid text. Use UTF-8.") from error
        with suppress(ValueError):
            if response.is_success and isinstance(answer := response.json(), dict):
                return answer
        raise refusal(response)


def _base_url(url: str) -> httpx2.URL:
    try:
        base = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise Invalid(f"{url!r} is not a URL: {error}.") from error
    if base.scheme not in ("http", "https") or not base.host:
        raise Invalid(f"{url!r} is not an HTTP URL. Write it like http://127.0.0.1:8080.")
    return base
