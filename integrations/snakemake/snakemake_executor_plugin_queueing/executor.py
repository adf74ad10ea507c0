"""Runs each job as a workload. Snakemake submits from its main thread, and checks from another."""

import os
import re
import secrets
import shlex
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import count
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.jobs import JobExecutorInterface
from snakemake_interface_executor_plugins.settings import SharedFSUsage
from snakemake_interface_executor_plugins.utils import format_cli_arg

from queueing.cli.connection import NAMESPACE, connect
from queueing.client import QueueingError
from queueing.client.calls import is_transient
from queueing.client.tracker import Ending, Tracker
from snakemake_executor_plugin_queueing.resources import fields_for

RUN_LABEL, RULE_LABEL = "snakemake/run", "snakemake/rule"
_JOB_VARIABLE = "SNAKEMAKE_QUEUEING_JOB"
"""Holds the job's command line. That has the values of `--config`, and viewers can read a `command`."""
_RUN = f'[ -w "$HOME" ] || export XDG_CACHE_HOME="${{XDG_CACHE_HOME:-$PWD/.snakemake/cache}}"; eval "${_JOB_VARIABLE}"'
"""Snakemake needs a cache, and an account such as nobody has no home."""
_ENTER_OWN_FOLDER = """own=$(mktemp -d) && cd "$own" || exit; trap 'rm -rf "$own"' EXIT; trap 'exit 143' TERM"""
"""Without a shared folder a job unpacks its sources and inputs, which must not mix with another's."""
_EXPLAIN_SECONDS = 30
_CANCEL_SECONDS = 30


class Executor(RemoteExecutor):
    logger: Any
    """It is a `logging.Logger`, though the interface declares no `warning`."""

    def __post_init__(self) -> None:
        if self.workflow.remote_execution_settings.immediate_submit:
            raise WorkflowError("The queueing executor does not support --immediate-submit. Leave it out.")
        self._run, self._numbers = secrets.token_hex(4), count(1)
        self._endings: dict[str, Ending] = {}
        self._is_away = False
        self._last_news, self._explanation = time.monotonic(), ""
        namespace = self.executor_settings.namespace or os.environ.get(NAMESPACE)
        try:
            self._tracker = Tracker(connect(), namespace, self.logger.warning)
        except QueueingError as error:
            raise WorkflowError(error.detail) from None
        self.logger.info(f"The workloads of this run have the label {RUN_LABEL}={self._run}.")

    def additional_general_args(self) -> str:
        # The job's banner would print its command line to the log.
        return "--quiet host"

    def format_job_exec(self, job: JobExecutorInterface) -> str:
        """Only a job that can use this process's cache of sources is given it. It is private to the user."""
        flag = "--runtime-source-cache-path"
        cache = self.workflow.sourcecache.runtime_cache_path  # type: ignore[attr-defined]
        command = super().format_job_exec(job).replace(format_cli_arg(flag, cache), f'${{sources:+{flag} "$sources"}}')
        return f'sources={shlex.quote(str(cache))}; [ -w "$sources" ] || sources=; {command}'

    def run_job(self, job: JobExecutorInterface) -> None:
        self.run_jobs([job])

    def run_jobs(self, jobs: list[JobExecutorInterface]) -> None:
        workloads = [self._workload_for(job) for job in jobs]
        for job, workload in zip(jobs, workloads, strict=True):
            self.run_job_pre(job)
            self.logger.info(f"Job {job.jobid} is the workload {self._tracker.namespace}/{workload['name']}.")
            # This marks its output as incomplete, which must happen before the job can end.
            self.report_job_submission(SubmittedJobInfo(job, external_jobid=workload["name"]))
            self._tracker.add(workload)
        if not self._is_away:
            self._exchange(poll=False)

    async def check_active_jobs(self, active_jobs: list[SubmittedJobInfo]) -> AsyncIterator[SubmittedJobInfo]:  # type: ignore[override]
        if active_jobs:
            self._exchange(poll=True)
        for info in active_jobs:
            if (ending := self._endings.pop(str(info.external_jobid), None)) is None:
                yield info
            elif ending.outcome == "Succeeded":
                self.report_job_success(info)
            elif info.job.is_group():
                # Snakemake drops the message of a group's error.
                self.logger.error(self._failure(ending))
                self.report_job_error(info)
            else:
                self.report_job_error(info, msg=self._failure(ending))

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        """Snakemake's list lacks the jobs that it is checking just then, so this goes by the tracker's."""
        deadline = time.monotonic() + _CANCEL_SECONDS
        while names := self._tracker.names():
            try:
                self.logger.info(f"Cancelled {len(self._tracker.cancel(names))} workloads.")
            except QueueingError as error:
                if is_transient(error) and time.monotonic() < deadline:
                    time.sleep(1)
                    continue
                self._tracker.drop(names)
                command = f"queueing cancel -n {self._tracker.namespace} -l {RUN_LABEL}={self._run}"
                self.logger.error(f"{error.detail} To cancel this run's workloads later: {command}")

    def shutdown(self) -> None:
        # After an error in a status check, Snakemake shuts down without cancelling.
        self.cancel_jobs([])
        super().shutdown()  # type: ignore[no-untyped-call]

    def _workload_for(self, job: JobExecutorInterface) -> dict[str, Any]:
        rule = re.sub(r"[^A-Za-z0-9_]+", "-", job.name)[:40].strip("-_") or "job"
        variables = {**self.envvars(), _JOB_VARIABLE: self.format_job_exec(job)}
        shared = self.workflow.storage_settings.shared_fs_usage
        if SharedFSUsage.SOFTWARE_DEPLOYMENT in shared:
            variables.setdefault("PATH", os.environ.get("PATH", os.defpath))
        workload = fields_for(job, self.executor_settings) | {
            "name": f"{rule.lower().replace('_', '-')}-{self._run}-{next(self._numbers)}",
            "labels": {RUN_LABEL: self._run, RULE_LABEL: rule},
            "env": variables,
        }
        if self.workflow.storage_settings.assume_common_workdir:
            return workload | {"command": ["sh", "-c", _RUN], "workingDir": os.getcwd()}
        return workload | {"command": ["sh", "-c", f"{_ENTER_OWN_FOLDER}; {_RUN}"]}

    def _exchange(self, *, poll: bool) -> None:
        """Submits what waits to be submitted, and reads the news. During an outage both wait for the next check."""
        try:
            is_put_off = False
            while self._tracker.has_unsent and not is_put_off:
                refusals, is_put_off = self._tracker.send()
                self._endings.update({each.name: each for each in refusals})
            if poll:
                self._read_news()
        except QueueingError as error:
            if not is_transient(error):
                raise WorkflowError(error.detail) from None
            if not self._is_away:
                self.logger.warning(f"{error.detail.rstrip('.')}. Still trying; running jobs go on.")
            self._is_away = True
        else:
            self._is_away = False

    def _read_news(self) -> None:
        started, ended = self._tracker.poll()
        self._endings.update({each.name: each for each in ended})
        if started or ended:
            self._last_news = time.monotonic()
        elif time.monotonic() > self._last_news + _EXPLAIN_SECONDS and (waiting := self._tracker.waiting()):
            self._last_news = time.monotonic()
            with suppress(QueueingError):
                why = self._tracker.client.explain(waiting[0], namespace=self._tracker.namespace, estimate=False)
                if why.summary != self._explanation:
                    self._explanation = why.summary
                    self.logger.info(f"Workload {waiting[0]} is waiting: {why.summary}")

    def _failure(self, ending: Ending) -> str:
        namespace, lines = self._tracker.namespace, self.executor_settings.log_lines
        text = f"Workload {namespace}/{ending.name} {ending.cause.rstrip('.')}.\n"
        if ending.outcome in ("Refused", "Deleted"):
            return text
        with suppress(QueueingError):
            if lines > 0 and (log := self._tracker.client.logs(ending.name, namespace=namespace, tail=lines).text):
                text += f"Its output ends:\n{log.rstrip()}\n"
        return f"{text}For all of its output: queueing logs -n {namespace} {ending.name}\n"
