"""What the blocking and the async client share: the URL, the token, TLS settings, time-outs and retry limits."""

import copy
import inspect
import os
import ssl
from collections.abc import Callable
from functools import lru_cache, update_wrapper
from typing import Any, Self, get_args

import httpx2

from queueing.client.calls import RETRY_SECONDS, Call, Retries
from queueing.client.errors import Invalid

CA_FILE = "QUEUEING_CA_FILE"
"""Unlike SSL_CERT_FILE, it does not change whom the rest of the process, or the command that it runs, trusts."""
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Connection:
    def __init__(self, url: str, token: str, timeout: float, retry_seconds: float | None) -> None:
        base = _base_url(url)
        if not (token and token.isascii() and token.isprintable()):
            raise Invalid("The token is empty, or has characters that no token has. Copy it again.")
        self.url, self.token, self._base = url, token, base
        self._shown_url = str(base.copy_with(userinfo=b""))
        self._timeout, self._retry_seconds = timeout, retry_seconds
        self._has_answered = False
        self._http_options: dict[str, Any] = {
            "headers": {"Authorization": f"Bearer {token}"},
            # A proxy from the environment cannot reach this machine's loopback, and must not see its token.
            "trust_env": base.host not in _LOOPBACK,
            # Long polls must never keep a heartbeat waiting for a connection.
            "limits": httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            # Plain HTTP needs no certificates, and reading them takes longer than most calls.
            "verify": _trusted() if base.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        }

    def with_options(self, *, timeout: float | None = None, retry_seconds: float | None = None) -> Self:
        """Returns a client with other limits, on the same connections. Close only the original."""
        other = copy.copy(self)
        other._timeout = self._timeout if timeout is None else timeout
        other._retry_seconds = self._retry_seconds if retry_seconds is None else retry_seconds
        return other

    def _retries(self, call: Call) -> Retries:
        seconds = self._retry_seconds
        if seconds is None:
            # Before the first answer, a wrong URL is likelier than an outage.
            seconds = max(RETRY_SECONDS, call.rides_out if self._has_answered else 0)
        return Retries(call, self._shown_url, seconds)

    def _request(self, call: Call) -> dict[str, Any]:
        key = call.idempotency_key
        if key is not None and not (key.isascii() and key.isprintable() and key == key.strip()):
            raise Invalid(f"The idempotency key {key!r} must be printable ASCII, with no space at either end.")
        timeout = call.timeout or self._timeout
        return {
            "method": call.method,
            "url": _address(self._base, call.path),
            "params": call.query,
            "json": call.body,
            "files": call.files,
            "headers": {"Idempotency-Key": key} if key else None,
            "timeout": httpx2.Timeout(timeout + call.waits, connect=min(timeout, 10)),
        }


def describe_as(method: Callable[..., Any], operation: Callable[..., Any]) -> None:
    """Makes `help` show the operation's name, text and parameters for the method."""
    update_wrapper(method, operation)
    signature = inspect.signature(operation)
    this = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    vars(method)["__signature__"] = inspect.Signature(
        [this, *signature.parameters.values()], return_annotation=get_args(signature.return_annotation)[-1]
    )


@lru_cache(16)
def _address(base: httpx2.URL, path: str) -> httpx2.URL:
    """httpx would parse it three times for each request."""
    return base.copy_with(raw_path=base.raw_path.rstrip(b"/") + path.encode())


def _trusted() -> ssl.SSLContext:
    path = os.environ.get(CA_FILE, "").strip()
    try:
        return ssl.create_default_context(cafile=os.path.expanduser(path)) if path else httpx2.create_ssl_context()
    except OSError as error:
        name = f"{CA_FILE} ({path})" if path else "SSL_CERT_FILE"
        raise Invalid(f"{name} cannot be read: {error.strerror}. Name a PEM file of certificates.") from error


def _base_url(url: str) -> httpx2.URL:
    try:
        base = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise Invalid(f"{url!r} is not a URL: {error}.") from error
    if base.scheme not in ("http", "https") or not base.host:
        raise Invalid(f"{url!r} is not an HTTP URL. Write it like http://127.0.0.1:8080.")
    return base
