"""A load balancer: it spreads requests over the API processes, and retries unanswered ones on another."""

import asyncio
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from bench.wire import Service, ServiceError

_TIMEOUT_SECONDS = 12


class NoAnswer(Exception):
    """The request may have been carried out, or may yet be."""


class Answer(NamedTuple):
    status: int
    body: Any
    api: int
    was_repeated: bool


class _OneTry(Service):
    async def _exchange(self, request: bytes) -> tuple[int, Any]:
        try:
            status, body = await super()._exchange(request)
        except (OSError, asyncio.IncompleteReadError) as error:
            self.close()
            raise NoAnswer from error
        if status == 503:
            raise NoAnswer
        return status, body

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()


class Balancer:
    def __init__(self, addresses: Sequence[str], token: str) -> None:
        self.apis = [_OneTry(address, token, connections=256) for address in addresses]
        self.frozen: set[int] = set()
        """The indexes of frozen processes. They get no new requests, as if a health check had removed them."""
        self._turns = itertools.count()

    async def once(
        self, method: str, path: str, body: Any = None, *, api: int | None = None, timeout: float = _TIMEOUT_SECONDS
    ) -> Answer:
        usable = [index for index in range(len(self.apis)) if index not in self.frozen]
        chosen = usable[(next(self._turns) if api is None else api) % len(usable)]
        try:
            async with asyncio.timeout(timeout):
                status, reply = await self.apis[chosen].send(method, path, body)
        except TimeoutError:
            raise NoAnswer from None
        # A request that comes too late gets 409. A repeated delete gets 404. No fault may lead to any other refusal.
        if status not in (200, 201, 409) and (method, status) != ("DELETE", 404):
            raise ServiceError(f"{method} {path}: {status} {str(reply)[:400]}")
        return Answer(status, reply, chosen, False)

    async def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        api: int | None = None,
        timeout: float = _TIMEOUT_SECONDS,
        pause: float = 0.5,
    ) -> Answer:
        """Repeats the request until it is answered, with a pause after each process has been tried."""
        first = next(self._turns) if api is None else api
        for tries in itertools.count():
            try:
                answer = await self.once(method, path, body, api=first + tries, timeout=timeout)
            except NoAnswer:
                await asyncio.sleep(0 if (tries + 1) % len(self.apis) else pause)
            else:
                break
        return answer._replace(was_repeated=tries > 0)

    def close(self) -> None:
        for api in self.apis:
            api.close()
