"""Runs a command as a workload.

A try first looks for the workloads of earlier tries, by their labels. So nothing needs to be saved between the
submission and a crash.
"""

import time
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

from airflow.sdk import BaseOperator, Context, conf
from airflow.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowSkipException,
    AirflowTaskTimeout,
    TaskDeferralError,
    TaskDeferralTimeout,
)

from airflow_provider_queueing.hooks import QueueingHook
from airflow_provider_queueing.output import Lines
from airflow_provider_queueing.task_instances import EXECUTION, INSTANCE, labels_of, state_of, will_retry, workload_name
from airflow_provider_queueing.triggers import PAUSE_SECONDS, WorkloadTrigger
from queueing.client import Client, Conflict, NotFound, QueueingError, Workload
from queueing.client.calls import given, is_transient
from queueing.client.tracker import cause_of, is_given_up

_ENDING_REASONS = ("Finished", "PodFailed", "MaximumExecutionTimeExceeded")
_STATES_OF_LIVE_TASKS = ("running", "up_for_retry", "scheduled", "queued", "deferred")
_SHOWN_LINES = 20


class QueueingOperator(BaseOperator):
    """Runs a command on an agent, and fails if that does. It returns the workload's `namespace` and `name`.

    :param command: The program and its arguments. No shell reads them.
    :param requests: What it needs, such as ``{"cpu": 4, "memory": "8Gi", "nvidia.com/gpu": 1}``.
    :param local_queue: The LocalQueue. ``queue`` is Airflow's own argument.
    :param namespace: By default the connection's, or else the token's.
    :param env: The command's variables, which viewers of the service cannot read.
    :param working_dir: The folder on the agent's machine.
    :param priority: The workload's priority.
    :param workload: Further fields of the short form, such as ``count`` or ``maximumExecutionTimeSeconds``.
    :param skip_on_exit_code: Exit codes that skip the task.
    :param get_logs: Whether the command's output goes to the task's log.
    :param deferrable: Whether the triggerer waits in place of a worker.
    :param queueing_conn_id: The connection to the service.
    """

    template_fields: Sequence[str] = (
        "command",
        "requests",
        "local_queue",
        "namespace",
        "env",
        "working_dir",
        "priority",
        "workload",
        "queueing_conn_id",
    )
    template_fields_renderers: ClassVar[dict[str, str]] = dict.fromkeys(("requests", "env", "workload"), "json")

    def __init__(
        self,
        *,
        command: Sequence[str],
        requests: Mapping[str, Any],
        local_queue: str | None = None,
        namespace: str | None = None,
        env: Mapping[str, str] | None = None,
        working_dir: str | None = None,
        priority: int | str | None = None,
        workload: Mapping[str, Any] | None = None,
        skip_on_exit_code: int | Container[int] = (),
        get_logs: bool = True,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        queueing_conn_id: str = QueueingHook.default_conn_name,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.command = command
        self.requests = requests
        self.local_queue = local_queue
        self.namespace = namespace
        self.env = env
        self.working_dir = working_dir
        self.priority = priority
        self.workload = workload
        self.skip_on_exit_code = (skip_on_exit_code,) if isinstance(skip_on_exit_code, int) else skip_on_exit_code
        self.get_logs = get_logs
        self.deferrable = deferrable
        self.queueing_conn_id = queueing_conn_id
        self._context: Context | None = None
        """Set while this process waits for a workload."""

    @cached_property
    def hook(self) -> QueueingHook:
        return QueueingHook(self.queueing_conn_id)

    def execute(self, context: Context) -> dict[str, str]:
        with self.hook.get_conn() as client:
            self.log.info("Using the service at %s.", self.hook.connection.host)
            self._context = context
            try:
                workload = self._take_up(client, context) or self._submit(client, context)
                if self.deferrable and workload.state != "Finished":
                    trigger = WorkloadTrigger(self.queueing_conn_id, workload.namespace, workload.name, self.get_logs)
                    self.defer(trigger=trigger, method_name="execute_complete", timeout=self.execution_timeout)
                return self._conclude(client, self._follow(client, workload))
            except AirflowTaskTimeout:
                self._cancel_all(context)
                raise
            finally:
                self._context = None

    def execute_complete(self, context: Context, event: dict[str, str]) -> dict[str, str]:
        with self.hook.get_conn() as client:
            return self._conclude(client, client.get_workload(event["name"], namespace=event["namespace"]))

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        try:
            return super().resume_execution(next_method, next_kwargs, context)
        except (TaskDeferralTimeout, TaskDeferralError) as error:
            # The trigger is told of neither.
            if isinstance(error, TaskDeferralTimeout) or not will_retry(context):
                self._cancel_all(context)
            raise

    def on_kill(self) -> None:
        """Airflow calls this on SIGTERM, which comes both when a person ends the task and when its worker stops."""
        if (context := self._context) is None:
            return
        if will_retry(context) and self._is_still_wanted(context):
            self.log.info("The worker is stopping. The workload goes on, and the next try takes it up.")
        else:
            self._cancel_all(context)
        # Airflow's handler of the signal would let the task go on waiting.
        raise SystemExit(1)

    def _is_still_wanted(self, context: Context) -> bool:
        try:
            return state_of(context["ti"]) in _STATES_OF_LIVE_TASKS
        except Exception:
            self.log.exception("Airflow did not tell the task's state.")
            return True

    def _chosen_namespace(self) -> str | None:
        return self.namespace or (self.workload or {}).get("namespace") or self.hook.namespace

    def _own_workloads(self, client: Client, context: Context) -> list[Workload]:
        selector, token = f"{INSTANCE}={labels_of(context)[INSTANCE]}", client.whoami()
        # Anyone in the namespace can copy a label, so only the token's own workloads count.
        owner = (self.workload or {}).get("owner", token.name)
        return list(client.list_workloads(namespace=self._chosen_namespace(), owner=owner, label_selector=selector))

    def _take_up(self, client: Client, context: Context) -> Workload | None:
        """Returns an earlier try's workload that has not failed. Those from before the task was cleared are ended."""
        execution, kept = labels_of(context)[EXECUTION], None
        for workload in self._own_workloads(client, context):
            if workload.labels.get(EXECUTION) == execution and not _has_failed(workload):
                self.log.info("Reattaching to the workload %s/%s.", workload.namespace, workload.name)
                kept = workload
            elif workload.state != "Finished":
                self._cancel(client, workload)
                # Two commands must not write the same files.
                with suppress(NotFound):
                    client.wait(workload.name, "Finished", namespace=workload.namespace)
        return kept

    def _submit(self, client: Client, context: Context) -> Workload:
        more = self.workload or {}
        if more.get("array") is not None:
            raise AirflowFailException("A task follows one workload. Remove array, and map the task with expand().")
        fields = given(
            name=workload_name(context),
            namespace=self._chosen_namespace(),
            queue=self.local_queue,
            command=self.command,
            requests=self.requests,
            env=self.env,
            workingDir=self.working_dir,
            priority=None if self.priority is None else int(self.priority),
            labels={**more.get("labels", {}), **labels_of(context)},
        )
        workload = client.submit({**more, **fields})
        self.log.info("Submitted the workload %s/%s.", workload.namespace, workload.name)
        for warning in workload.warnings:
            self.log.warning("%s", warning)
        return workload

    def _follow(self, client: Client, workload: Workload) -> Workload:
        lines = Lines()
        while True:
            try:
                workload = self._await_end(client, workload.name, workload.namespace, lines)
            except QueueingError as error:
                if not is_transient(error):
                    raise
                self.log.warning("%s Still trying.", error.detail)
            if workload.state == "Finished" or is_given_up(workload):
                self._say(*lines.rest())
                return workload
            time.sleep(PAUSE_SECONDS)

    def _await_end(self, client: Client, name: str, namespace: str, lines: Lines) -> Workload:
        """Also returns when the workload has been stopped."""
        if not self.get_logs:
            return client.wait(name, "Finished", namespace=namespace)
        for log in client.follow_logs(name, namespace=namespace, on_wait=self._say):
            self._say(*lines.of(log))
        workload = client.get_workload(name, namespace=namespace)
        if workload.attempts > lines.attempt:  # It may have been resumed since following ended.
            self._say(*lines.of(client.logs(name, namespace=namespace)))
        return workload

    def _conclude(self, client: Client, workload: Workload) -> dict[str, str]:
        text = f"Workload {workload.namespace}/{workload.name} {cause_of(workload).rstrip('.')}."
        if workload.outcome == "Succeeded":
            self._say(text)
            return {"namespace": workload.namespace, "name": workload.name}
        if workload.state != "Finished":
            client.finish(workload.name, namespace=workload.namespace, uid=workload.uid, outcome="Failed")
        elif workload.outcome == "Failed" and workload.exit_code in self.skip_on_exit_code:
            raise AirflowSkipException(text)
        if self.get_logs:
            rank = next((pod.rank for pod in workload.pods if pod.state != "Stopped" and pod.exit_code), 0)
            if log := client.logs(workload.name, namespace=workload.namespace, pod=rank, tail=_SHOWN_LINES).text:
                text += f" The output of pod {rank} ends:\n{log.rstrip()}"
        raise AirflowException(text)

    def _cancel_all(self, context: Context) -> None:
        # A signal may have interrupted the other client. Airflow kills the process 5 s after it.
        with self.hook.get_conn() as patient:
            client = patient.with_options(retry_seconds=3)
            try:
                for workload in self._own_workloads(client, context):
                    if workload.state != "Finished":
                        self._cancel(client, workload)
            except QueueingError as error:
                self.log.error("The workload could not be cancelled. %s", error.detail)

    def _cancel(self, client: Client, workload: Workload) -> None:
        with suppress(NotFound, Conflict):
            client.finish(workload.name, namespace=workload.namespace, uid=workload.uid, outcome="Cancelled")
            self.log.info("Cancelled the workload %s/%s.", workload.namespace, workload.name)

    def _say(self, *lines: str) -> None:
        for line in lines:
            self.log.info("%s", line)


def _has_failed(workload: Workload) -> bool:
    """True also while it is being stopped for good."""
    if workload.state == "Evicting":
        return workload.reason in _ENDING_REASONS
    return workload.outcome not in (None, "Succeeded") or is_given_up(workload)
