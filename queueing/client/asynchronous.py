"""The asyncio client. It sends the calls that `operations` describes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx2

from queueing.client import logs, measurement_operations, node_operations, operations, pipeline_operations
from queueing.client.attempts import AsyncAttempt
from queueing.client.calls import NO_ANSWER, Answer, Call, Operation
from queueing.client.connection import Connection, describe_as
from queueing.client.results import Log
from queueing.client.waiting import Wait
from queueing.model.access import OWN_NAMESPACE
from queueing.schemas import Event, Workload

P = ParamSpec("P")
T = TypeVar("T")


def _method(operation: Callable[P, Operation[T]]) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._perform(operation(*args, **kwargs))

    describe_as(method, operation)
    return method


class AsyncClient(Connection):
    """`Client`, with every method awaited and every iterator async."""

    def __init__(self, url: str, token: str, *, timeout: float = 60, retry_seconds: float | None = None) -> None:
        super().__init__(url, token, timeout, retry_seconds)
        self._http = httpx2.AsyncClient(**self._http_options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    apply = _method(operations.apply)
    diff = _method(operations.diff)
    get_object = _method(operations.get_object)
    list_objects = _method(operations.list_objects)
    delete_object = _method(operations.delete_object)
    stop_queue = _method(operations.stop_queue)
    resume_queue = _method(operations.resume_queue)
    cordon = _method(node_operations.cordon)
    uncordon = _method(node_operations.uncordon)
    drain = _method(node_operations.drain)
    repair = _method(node_operations.repair)
    latest_repair = _method(node_operations.latest_repair)
    rollout_status = _method(node_operations.rollout_status)
    promote_rollout = _method(node_operations.promote_rollout)
    undo_rollout = _method(node_operations.undo_rollout)
    submit = _method(operations.submit)
    dry_run = _method(operations.dry_run)
    submit_many = _method(operations.submit_many)
    finish_many = _method(operations.finish_many)
    get_workload = _method(operations.get_workload)
    wait = _method(operations.wait)
    workload_page = _method(operations.workload_page)
    explain = _method(operations.explain)
    pending = _method(operations.pending)
    finish = _method(operations.finish)
    patch = _method(operations.patch)
    activate = _method(operations.activate)
    deactivate = _method(operations.deactivate)
    delete = _method(operations.delete)
    get_array = _method(pipeline_operations.get_array)
    wait_array = _method(pipeline_operations.wait_array)
    list_arrays = _method(pipeline_operations.list_arrays)
    patch_array = _method(pipeline_operations.patch_array)
    cancel_array = _method(pipeline_operations.cancel_array)
    delete_array = _method(pipeline_operations.delete_array)
    rerun = _method(pipeline_operations.rerun)
    rerun_array = _method(pipeline_operations.rerun_array)
    dependencies = _method(pipeline_operations.dependencies)
    heartbeat = _method(operations.heartbeat)
    ready = _method(operations.ready)
    release = _method(operations.release)
    requeue = _method(operations.requeue)
    abandon = _method(operations.abandon)
    report_stopped = _method(operations.report_stopped)
    report_check = _method(operations.report_check)
    logs = _method(logs.logs)
    history = _method(operations.history)
    event_page = _method(operations.event_page)
    cursor = _method(operations.cursor)
    settled = _method(operations.settled)
    usage = _method(operations.usage)
    measured_usage = _method(measurement_operations.measured_usage)
    measurements = _method(measurement_operations.measurements)
    idle_gpus = _method(measurement_operations.idle_gpus)
    create_token = _method(operations.create_token)
    list_tokens = _method(operations.list_tokens)
    revoke_token = _method(operations.revoke_token)
    whoami = _method(operations.whoami)

    async def list_workloads(
        self,
        *,
        namespace: str | None = None,
        queue: str | None = None,
        cluster_queue: str | None = None,
        state: str | Iterable[str] | None = None,
        owner: str | None = None,
        label_selector: str | None = None,
    ) -> AsyncIterator[Workload]:
        """Yields all workloads that match, in order of submission. It fetches a page at a time."""
        after, state = None, state if state is None or isinstance(state, str) else list(state)
        while True:
            items, after = await self.workload_page(
                namespace=namespace,
                queue=queue,
                cluster_queue=cluster_queue,
                state=state,
                owner=owner,
                label_selector=label_selector,
                after=after,
            )
            for item in items:
                yield item
            if after is None:
                return

    async def events(
        self, *, after: str | None = None, namespace: str | None = None, follow: bool = True
    ) -> AsyncIterator[Event]:
        """Yields the events after a cursor, or from the oldest one kept. With `follow` it never ends."""
        wait = operations.LONG_POLL_SECONDS if follow else 0
        while True:
            items, after = await self.event_page(after=after, namespace=namespace, wait=wait)
            for item in items:
                yield item
            if not follow and len(items) < operations.PAGE:
                return

    async def follow_logs(
        self,
        name: str,
        *,
        namespace: str = OWN_NAMESPACE,
        pod: int = 0,
        attempt: int | None = None,
        tail: int | None = None,
        on_wait: Callable[[str], None] | None = None,
    ) -> AsyncIterator[Log]:
        """Works as `Client.follow_logs` does."""
        follower = logs.Follower(name, namespace, pod, attempt, tail, on_wait)
        while log := await self._perform(follower.next_output()):
            yield log

    def admitted(
        self,
        workload: Mapping[str, Any],
        *,
        timeout: float | None = None,
        ready: bool = True,
        runner: str | None = None,
        on_wait: Callable[[str], None] | None = None,
    ) -> AbstractAsyncContextManager[AsyncAttempt]:
        """Works as `Client.admitted` does. Heartbeats run on the event loop, so the block must not hold that up."""
        return self._admitted(workload, Wait(runner, timeout, on_wait), ready)

    @asynccontextmanager
    async def _admitted(self, workload: Mapping[str, Any], wait: Wait, ready: bool) -> AsyncIterator[AsyncAttempt]:
        attempt = AsyncAttempt(await self._perform(wait.for_admission(workload)), self._perform)
        async with attempt._held():
            if ready:
                await attempt.ready()
            yield attempt

    async def _perform(self, operation: Operation[T]) -> T:
        try:
            step = next(operation)
            while True:
                answer = NO_ANSWER
                try:
                    if isinstance(step, Call):
                        answer = await self._send(step)
                    else:
                        await asyncio.sleep(step.seconds)
                except (
                    BaseException
                ) as error:  # This includes cancellation, since the operation may have something to undo.
                    step = operation.throw(error)
                else:
                    step = operation.send(answer)
        except StopIteration as end:
            result: T = end.value
            return result

    async def _send(self, call: Call) -> Answer:
        retries = self._retries(call)
        while True:
            try:
                outcome = retries.answered(await self._http.request(**self._request(call)))
            except (httpx2.RequestError, UnicodeEncodeError) as error:
                outcome = retries.failed(error)
            if isinstance(outcome, Answer):
                self._has_answered = True
                return outcome
            await asyncio.sleep(outcome)
