"""Sends one signed request to an admission check's webhook, and interprets the response."""

import asyncio
import base64
import hmac
import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

from queueing.manifests import read_model, read_value
from queueing.manifests.check_reports import HookVerdict, Verdict
from queueing.model.errors import QueueingError
from queueing.service.workloads.webhooks import Delivery, Failure

MAX_ANSWER_BYTES = 64 * 1024


def new_client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        # A redirect would carry the signed call to a host that the operator never named.
        follow_redirects=False,
        # All checks share the client, so a cookie from one call would reach other calls, and other hooks on its host.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        timeout=None,
        limits=httpx2.Limits(max_connections=None),
    )


async def deliver(client: httpx2.AsyncClient, delivery: Delivery) -> Verdict | Failure | None:
    """Returns None if the webhook accepted the call without giving a verdict."""
    body = delivery.claimed.body.encode()
    try:
        # One time-out covers the whole exchange, so that a response that trickles in cannot outlast it.
        async with (
            asyncio.timeout(delivery.timeout_seconds),
            client.stream("POST", delivery.url, content=body, headers=_headers(delivery, body)) as response,
        ):
            if delivery.call.action == "release" and (response.is_success or response.status_code == 410):
                return None
            if not response.is_success:
                return Failure(f"answered {response.status_code}", _retry_after(response))
            return None if response.status_code in (202, 204) else await _verdict(response)
    except TimeoutError:
        return Failure(f"did not answer within {delivery.timeout_seconds} s")
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        # This names only the error's type, because its text can hold the URL, and submitters see this message.
        return Failure(f"could not be called ({type(error).__name__})")


def _retry_after(response: httpx2.Response) -> timedelta | datetime | None:
    """RFC 9110 allows a number of seconds or a date. Anything else is ignored."""
    value = response.headers.get("retry-after", "")
    try:
        if value.isdecimal():
            return timedelta(seconds=int(value))
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


async def _verdict(response: httpx2.Response) -> Verdict | Failure:
    data = bytearray()
    async for chunk in response.aiter_raw():
        data += chunk
        if len(data) > MAX_ANSWER_BYTES:
            return Failure(f"answered with more than {MAX_ANSWER_BYTES >> 10} KiB")
    try:
        return read_model(HookVerdict, read_value(bytes(data)), "the answer")
    except QueueingError as error:
        return Failure(f"gave no verdict ({error.detail[:300]})")


def _headers(delivery: Delivery, body: bytes) -> dict[str, str]:
    """Follows the Standard Webhooks specification. The id is the same on every try."""
    id, timestamp = f"msg_{delivery.call.uid}_{delivery.claimed.id}", str(int(time.time()))
    signed = f"{id}.{timestamp}.".encode() + body
    return {
        "content-type": "application/json",
        "accept-encoding": "identity",
        "user-agent": "queueing",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(_signature(secret, signed) for secret in delivery.secrets),
    }


def _signature(secret: str, signed: bytes) -> str:
    key = base64.b64decode(secret.removeprefix("whsec_") + "==")
    return f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
