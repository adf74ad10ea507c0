"""A small keep-alive HTTP client for the service, light enough to share two cores with it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

LOOPBACK = {"127.0.0.1", "localhost", "::1"}
Json = dict[str, Any]
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class ServiceError(Exception):
    """The service gave an answer that the contract does not allow."""


class Service:
    """A client of one API address. Every write in the API is safe to repeat, so it retries through outages."""

    def __init__(self, address: str, token: str, connections: int = 32, timeout_seconds: float = 60) -> None:
        self.address, url = address, urlsplit(address)
        if url.hostname not in LOOPBACK:
            raise SystemExit("The service must be on a loopback address: these clients generate load")
        self.host, self.port = url.hostname, url.port or 80
        self.token = token
        self.timeout_seconds = timeout_seconds
        self.retries = 0
        self._slots = asyncio.Semaphore(connections)
        self._idle: list[Connection] = []

    def another(self, connections: int = 32) -> "Service":
        """Returns a client of the same service with its own connections."""
        return Service(self.address, self.token, connections, self.timeout_seconds)

    async def call(self, method: str, path: str, body: Any = None, ok: tuple[int, ...] = (200, 201)) -> Any:
        status, reply = await self.send(method, path, body)
        if status not in ok:
            raise ServiceError(f"{method} {path}: {status} {str(reply)[:400]}")
        return reply

    def _request(self, method: str, path: str, body: Any) -> bytes:
        data = b"" if body is None else json.dumps(body).encode()
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: {self.host}:{self.port}\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Length: {len(data)}\r\n\r\n"
        )
        return head.encode() + data

    async def send_once(self, method: str, path: str, body: Any, seconds: float) -> tuple[int, Any]:
        """For a client that retries by rules of its own."""
        async with asyncio.timeout(seconds):
            return await self._exchange(self._request(method, path, body))

    async def send(self, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        request = self._request(method, path, body)
        async with self._slots:
            deadline = time.monotonic() + self.timeout_seconds
            while True:
                reused = bool(self._idle)
                try:
                    status, reply = await asyncio.wait_for(self._exchange(request), self.timeout_seconds)
                    if status not in (429, 503):
                        return status, reply
                    failure = f"{status} {reply}"
                except (OSError, asyncio.IncompleteReadError, TimeoutError) as error:
                    if reused and time.monotonic() < deadline:
                        continue  # The server had closed this idle connection.
                    failure = repr(error)
                if time.monotonic() > deadline:
                    raise ServiceError(f"{method} {path}: no answer in {self.timeout_seconds:g} s: {failure}")
                self.retries += 1
                await asyncio.sleep(0.2)

    async def _exchange(self, request: bytes) -> tuple[int, Any]:
        reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection(self.host, self.port)
        try:
            writer.write(request)
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").lower().split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines if ": " in line)
            if headers.get("transfer-encoding") == "chunked":
                data = b""
                while size := int(await reader.readuntil(b"\r\n"), 16):
                    data += (await reader.readexactly(size + 2))[:-2]
                await reader.readexactly(2)
            else:
                data = await reader.readexactly(int(headers.get("content-length", 0)))
        except BaseException:
            writer.close()
            raise
        if headers.get("connection") == "close":
            writer.close()
        else:
            self._idle.append((reader, writer))
        if (status := int(first.split()[1])) == 503 and not headers.get("retry-after", "").isdecimal():
            raise ServiceError(f"A 503 came without Retry-After: {data[:400]!r}")
        is_json = data and "json" in headers.get("content-type", "")
        return status, json.loads(data) if is_json else data.decode(errors="replace")

    async def settle(self, namespace: str, timeout: int = 30) -> None:
        reply = await self.call("GET", f"/v1/settled?namespace={namespace}&timeout={timeout}")
        if not reply["settled"]:
            raise ServiceError(f"namespace {namespace} did not settle in {timeout} s")

    async def workloads(self, namespace: str) -> list[dict[str, Any]]:
        found, cursor = [], ""
        while True:
            page = await self.call("GET", f"/v1/workloads?namespace={namespace}&limit=1000{cursor}")
            found += page["items"]
            if not page["next"]:
                return found
            cursor = f"&after={page['next']}"

    async def batch(self, path: str, items: list[Json], ok: tuple[int, ...] = (200, 201)) -> None:
        results = (await self.call("POST", path, {"items": items}))["results"]
        if refused := [each for each in results if each["status"] not in ok]:
            raise ServiceError(f"{path}: {refused[0]}")

    async def feed_head(self) -> str:
        return str((await self.call("GET", "/v1/events?after=now"))["cursor"])

    async def feed(self, cursor: str, prefix: str, namespace: str = "") -> AsyncIterator[Json]:
        service = self.another(connections=1)  # Writes must never delay the feed.
        scope = f"&namespace={namespace}" if namespace else ""
        while True:
            page = await service.call("GET", f"/v1/events?after={cursor}&wait=5&limit=1000{scope}")
            cursor = page["cursor"]
            for event in page["items"]:
                if event["namespace"].startswith(prefix):
                    yield event


def workload_path(key: str) -> str:
    namespace, name = key.split("/")
    return f"/v1/namespaces/{namespace}/workloads/{name}"
