"""Waits for a workload in the triggerer. It submits nothing, so it may be started any number of times."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_provider_queueing.hooks import QueueingHook
from airflow_provider_queueing.output import Lines
from airflow_provider_queueing.task_instances import state_of
from queueing.client import AsyncClient, Conflict, NotFound, QueueingError, Workload
from queueing.client.calls import is_transient
from queueing.client.tracker import is_given_up

PAUSE_SECONDS = 5
"""Between two looks at a workload that a person has stopped, for which a long poll returns at once."""


class WorkloadTrigger(BaseTrigger):
    """Fires once the workload has ended or is gone. With `get_logs` it writes the output to the task's log."""

    def __init__(self, queueing_conn_id: str, namespace: str, name: str, get_logs: bool = True) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.queueing_conn_id, self.namespace, self.name, self.get_logs = queueing_conn_id, namespace, name, get_logs

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = ("queueing_conn_id", "namespace", "name", "get_logs")
        return f"{type(self).__module__}.{type(self).__qualname__}", {each: getattr(self, each) for each in arguments}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        lines = Lines()
        async with await QueueingHook(self.queueing_conn_id).aget_conn() as client:
            with suppress(NotFound):
                while not await self._has_ended(client, lines):
                    await asyncio.sleep(PAUSE_SECONDS)
        await self._show(lines.rest())
        yield TriggerEvent({"namespace": self.namespace, "name": self.name})

    async def on_kill(self) -> None:
        # Airflow also calls this when it has given the trigger to another triggerer.
        if await asyncio.to_thread(state_of, self.task_instance) == "deferred":
            return
        async with await QueueingHook(self.queueing_conn_id).aget_conn() as client:
            with suppress(NotFound, Conflict):
                await client.finish(self.name, namespace=self.namespace, outcome="Cancelled")
                self.log.info("Cancelled the workload %s/%s.", self.namespace, self.name)

    async def _has_ended(self, client: AsyncClient, lines: Lines) -> bool:
        try:
            workload = await self._await_end(client, lines)
        except QueueingError as error:
            if not is_transient(error):
                raise
            self.log.warning("%s Still trying.", error.detail)
            return False
        return workload.state == "Finished" or is_given_up(workload)

    async def _await_end(self, client: AsyncClient, lines: Lines) -> Workload:
        """Also returns when the workload has been stopped."""
        if not self.get_logs:
            return await client.wait(self.name, "Finished", namespace=self.namespace)
        async for log in client.follow_logs(self.name, namespace=self.namespace, on_wait=self.log.info):
            await self._show(lines.of(log))
        workload = await client.get_workload(self.name, namespace=self.namespace)
        if workload.attempts > lines.attempt:  # It may have been resumed since following ended.
            await self._show(lines.of(await client.logs(self.name, namespace=self.namespace)))
        return workload

    async def _show(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.log.info("%s", line)
            await asyncio.sleep(0)  # All triggers share the event loop.
