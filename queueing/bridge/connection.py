"""The bridge's calls to the service. Those of many Jobs share requests."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Generic, NamedTuple, TypeVar

from queueing.bridge.jobs import Job
from queueing.client import bridge_operations
from queueing.client.asynchronous import AsyncClient
from queueing.model.errors import Conflict, Gone, Invalid, NotFound, QueueingError, TooLarge, Unavailable
from queueing.model.kubernetes import MAX_ITEMS, Action
from queueing.schemas import Bridge, BridgeChanges, BridgeWorkload, ItemResult, Json, MirroredNodes

T = TypeVar("T")
_GATHER_SECONDS = 0.1
"""A request costs both sides as much as dozens of its items do, so a busy bridge lets them gather."""


class Key(NamedTuple):
    """A workload's namespace and name. Its Job is known by the same."""

    namespace: str
    name: str


class Stale(QueueingError):
    """The workload has changed since it was read."""


class _Batches(Generic[T]):
    """Sends one request at a time, with the items that have come since the last began."""

    def __init__(self, send: Callable[[list[Json]], Awaitable[list[T]]]) -> None:
        self._send = send
        self._waiting: list[tuple[Json, asyncio.Future[T]]] = []
        self._sender: asyncio.Task[None] | None = None

    async def __call__(self, item: Json) -> T:
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return await answer

    async def _send_all(self) -> None:
        while batch := self._waiting[:MAX_ITEMS]:
            del self._waiting[:MAX_ITEMS]
            await self._answer(batch)
            if 0 < len(self._waiting) < MAX_ITEMS // 4:
                await asyncio.sleep(_GATHER_SECONDS)

    async def _answer(self, batch: list[tuple[Json, asyncio.Future[T]]]) -> None:
        try:
            for (_, answer), result in zip(batch, await self._send([item for item, _ in batch]), strict=True):
                if not answer.done():
                    answer.set_result(result)
        except Exception as error:
            if isinstance(error, Invalid | TooLarge) and (half := len(batch) // 2):
                # One Job that the service cannot take must not hold up the others.
                await self._answer(batch[:half])
                await self._answer(batch[half:])
            for _, answer in batch:
                if not answer.done():
                    answer.set_exception(error)


class Connection:
    def __init__(self, client: AsyncClient, name: str, cluster: str) -> None:
        self._client, self.name, self.cluster = client, name, cluster
        self._lookups = _Batches(self._look_up_all)
        self._submissions = _Batches(lambda items: self._results("submissions", items))
        self._reports = _Batches(lambda items: self._results("reports", items))

    async def register(self, flavors: list[str], namespaces: list[str]) -> Bridge:
        return Bridge.of(await self._call("PUT", None, flavors=flavors, namespaces=namespaces))

    async def changes(self, after: str | None, wait: float) -> BridgeChanges:
        return BridgeChanges.of(await self._call("POST", "changes", after=after, wait=wait))

    async def look_up(self, key: Key) -> BridgeWorkload | None:
        """The answer is never older than this call."""
        return await self._lookups(key._asdict())

    async def submit(self, key: Key, job: Job) -> str | None:
        """Returns why it is refused, if it is. Raises `Gone` if the Job has had its workload, and that was deleted."""
        item = key._asdict() | {"job": job.ref, "digest": job.digest, "manifest": job.manifest()}
        item |= {"runtime": job.runtime} if job.runtime else {}
        try:
            error = (await self._submissions(item)).error
        except (Invalid, TooLarge) as refusal:
            return refusal.detail
        if error and error.status == Gone.status:
            raise Gone(error.detail)
        if error and error.status >= 500:
            raise Unavailable(error.detail)
        return error.detail if error else None

    async def report(self, workload: BridgeWorkload, action: Action, **fields: Any) -> None:
        """Raises `Stale` unless the workload's attempt is still live."""
        named = {field: workload[field] for field in ("namespace", "name", "uid", "attempt")}
        if error := (await self._reports(named | {"action": action} | fields)).error:
            raise (Stale if error.status in (Conflict.status, NotFound.status) else Unavailable)(error.detail)

    async def summary(self, key: Key) -> str:
        return str((await self._call("POST", "summary", **key._asdict()))["summary"])

    async def mirror(self, nodes: list[Json]) -> MirroredNodes:
        return MirroredNodes.of(await self._call("PUT", "nodes", items=nodes))

    async def _look_up_all(self, names: list[Json]) -> list[BridgeWorkload | None]:
        answer = await self._call("POST", "lookups", items=names)
        found = {(each["namespace"], each["name"]): BridgeWorkload.of(each) for each in answer["items"]}
        return [found.get((each["namespace"], each["name"])) for each in names]

    async def _results(self, route: str, items: list[Json]) -> list[ItemResult]:
        return [ItemResult.of(each) for each in (await self._call("POST", route, items=items))["results"]]

    async def _call(self, method: str, route: str | None, **body: Any) -> Json:
        operation = bridge_operations.call(method, self.name, route, {"cluster": self.cluster, **body})
        return await self._client._perform(operation)
