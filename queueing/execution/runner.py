"""The runner: it submits a workload, waits for admission, runs the command and reports the result.

After an eviction, or a failure that is retried, it waits and runs the command again. After a node failure it restarts
it. It guarantees that:

- The command starts only after a heartbeat has claimed the attempt.
- The command is killed before its lease or its grace period can have ended, even if the runner dies (see `guard`).
- Its quota is released only when all of its processes are gone.
- A report that the runner cannot send, because it is killed or the service is down, is sent by the `reporter`.
"""

import asyncio
import errno
import os
import shutil
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from math import inf
from typing import Any

from queueing.client.asynchronous import AsyncClient
from queueing.client.attempts import AsyncAttempt
from queueing.client.calls import RETRY_SECONDS, riding_out
from queueing.client.errors import Evicted, NotAdmitted, QueueingError, Retrying, Unavailable
from queueing.client.lease import now
from queueing.client.waiting import Wait, label, new_runner, withdraw
from queueing.execution.checkpoint_file import CHECKPOINT_FILE, CheckpointFile, new_path
from queueing.execution.command import Command
from queueing.execution.environment import environment_for
from queueing.execution.reporter import Reporter
from queueing.schemas import Workload

# 75 is EX_TEMPFAIL. The other exit codes are those of timeout(1) and the shells.
UNREACHABLE, TIMED_OUT, REFUSED, CANNOT_EXECUTE, NOT_FOUND = 75, 124, 125, 126, 127

_NODES_NAMED = 8
_POLL_SECONDS = 0.1
_LINGER_SECONDS = 1
"""How long the command's leftover processes, such as a `tee`, get to end by themselves."""


def run(url: str, token: str, workload: Mapping[str, Any], arguments: Sequence[str], say: Callable[[str], None]) -> int:
    """Returns the status to exit with. It takes over the process's signals, so call it from the main thread."""

    async def main() -> int:
        async with AsyncClient(url, token) as client:
            return await Runner(client, name, reporter, arguments, say).run(workload)

    name = new_runner()
    with closing(Reporter(url, token, name)) as reporter:
        return asyncio.run(main())


class Runner:
    def __init__(
        self, client: AsyncClient, name: str, reporter: Reporter, arguments: Sequence[str], say: Callable[[str], None]
    ) -> None:
        self._client, self._arguments, self._print = client, arguments, say
        self._name, self._reporter = name, reporter
        self._cancelled_by: int | None = None
        self._kill_now = False
        self._is_waiting = True
        self._restarts = 0
        self._command: Command | None = None

    async def run(self, workload: Mapping[str, Any]) -> int:
        # A missing program is reported now, not after hours in the queue.
        if shutil.which(program := self._arguments[0]) is None:
            return self._cannot_start(errno.EACCES if "/" in program and os.path.exists(program) else errno.ENOENT)
        loop, task = asyncio.get_running_loop(), asyncio.create_task(self._run_attempts(workload))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP.
                loop.add_signal_handler(number, self._cancel, number, task)
        try:
            return await task
        except asyncio.CancelledError:
            return 128 + (self._cancelled_by or signal.SIGINT)
        except QueueingError as error:
            self._say(f"error: {error.detail}")
            if not isinstance(error, Unavailable):
                self._reporter.clear()
            if isinstance(error, NotAdmitted) and error.workload.state != "Finished":
                await self._withdraw(error.workload, "Failed")
                return TIMED_OUT if error.workload.reason == "MaximumExecutionTimeExceeded" else REFUSED
            return UNREACHABLE if isinstance(error, Unavailable) else REFUSED

    def _cancel(self, number: int, task: asyncio.Task[int]) -> None:
        is_first = self._cancelled_by is None
        self._cancelled_by = self._cancelled_by or number
        # Only a second Ctrl-C kills at once, because supervisors send SIGTERM both to a process and to its group.
        self._kill_now |= not is_first and number == signal.SIGINT
        if self._command is None and (self._kill_now or (is_first and self._is_waiting)):
            task.cancel()
            self._say("interrupted")

    async def _run_attempts(self, wanted: Mapping[str, Any]) -> int:
        while True:
            wait = Wait(self._name, None, self._say, self._reporter.set_abandoned)
            try:
                async with self._client._admitted(wanted, wait, ready=False) as attempt:
                    self._is_waiting, wanted = False, attempt.workload
                    self._reporter.set_abandoned(wanted, attempt._lease)
                    status = await self._run_attempt(attempt)
                    if self._cancelled_by is not None:
                        await self._report(attempt, "Cancelled")
                        return 128 + self._cancelled_by
                    if status is not None:
                        await self._report(attempt, "Failed" if status else "Succeeded", status)
                        return status
                    has_expired = (await attempt.release()).reason == "LeaseExpired"
            except Retrying as retrying:
                workload, has_expired = retrying.workload, False
                self._reporter.set_abandoned(workload)
                used = f"{workload.failures or 0} of {workload['retries']} retries used"
                self._say(f"the command exited with {status}, and {label(workload)} will run again ({used})")
            if self._cancelled_by is not None:
                await self._withdraw(attempt.workload, "Cancelled")
                return 128 + self._cancelled_by
            if has_expired:
                self._reporter.clear()
                self._say(f"error: The lease of {label(attempt.workload)} expired, so the command was stopped.")
                return UNREACHABLE
            self._is_waiting = True

    async def _run_attempt(self, attempt: AsyncAttempt) -> int | None:
        """Runs the command for one attempt, and returns its status, or None if it was stopped.

        A running command cannot learn of new nodes, so it is restarted whenever its pods move.
        """
        flavors = ", ".join(attempt.admission.flavors) or "no flavor"
        self._say(f"{label(attempt.workload)} is admitted on {flavors} (attempt {attempt.admission.attempt})")
        while True:
            while attempt.failed_nodes:
                self._is_waiting = True
                goes_on = await attempt.replace_nodes()
                self._is_waiting = False
                if not goes_on:
                    self._say(f"{label(attempt.workload)} cannot go on ({_stop_reason(attempt)})")
                    return None
            if nodes := list(attempt.admission.nodes):
                more = f" and {len(nodes) - _NODES_NAMED:,} more" if len(nodes) > _NODES_NAMED else ""
                self._say(f"its pods are on {', '.join(nodes[:_NODES_NAMED])}{more}")
            with ExitStack() as files:
                try:
                    variables = files.enter_context(
                        environment_for(attempt.workload, attempt.admission, self._restarts)
                    )
                except OSError as error:
                    self._say(f"error: The list of nodes cannot be written: {error}. Set TMPDIR to another folder.")
                    return CANNOT_EXECUTE
                checkpoints = CheckpointFile(new_path())
                files.callback(checkpoints.remove)
                status = await self._run_command(attempt, variables | {CHECKPOINT_FILE: checkpoints.path}, checkpoints)
            self._restarts += 1
            # A failure while a node is known to be failing is blamed on the node, so the command runs again.
            if status == 0 or self._cancelled_by is not None or not attempt.failed_nodes:
                return status

    async def _run_command(
        self, attempt: AsyncAttempt, variables: Mapping[str, str], checkpoints: CheckpointFile
    ) -> int | None:
        """Runs the command once. Returns its status as a shell would, or None if it was stopped."""
        loop = asyncio.get_running_loop()
        try:
            command = Command(self._arguments, variables, attempt._lease.deadline, self._reporter)
        except OSError as error:
            return self._cannot_start(error.errno or 0)
        with command:
            self._command = command
            loop.add_signal_handler(
                signal.SIGTSTP, lambda: command.suspend_with_runner(attempt._lease.unattended_deadline)
            )
            try:
                was_stopped = await self._supervise(command, attempt, checkpoints)
            finally:
                loop.remove_signal_handler(signal.SIGTSTP)
                self._command = None
            if command.terminal.is_lent and command.status in (-signal.SIGINT, 128 + signal.SIGINT):
                self._cancelled_by = signal.SIGINT  # Ctrl-C went to the command alone.
        if command.was_killed:
            self._say("the command was killed")
        if was_stopped or command.was_killed:
            return None
        if command.errno is not None:
            return self._cannot_start(command.errno)
        if command.status is None:
            self._say("error: The process that guards the command died, so the command was killed.")
            return REFUSED
        if command.status < 0:
            self._say(f"the command was ended by signal {-command.status} ({signal.strsignal(-command.status)})")
            return 128 - command.status
        return command.status

    async def _supervise(self, command: Command, attempt: AsyncAttempt, checkpoints: CheckpointFile) -> bool:
        """Watches the command until all its processes are gone. Returns whether it was told to stop before it ended."""
        grace, was_stopped, has_asked = attempt.workload.grace_period_seconds, False, False
        kill_at = clean_up_at = inf
        has_warned = False
        ready: asyncio.Task[None] | None = None
        while not command.is_gone:
            if command.group is not None and ready is None:
                ready = asyncio.create_task(self._report_ready(attempt))
            if command.status is not None and clean_up_at == inf:
                clean_up_at = now() + (0 if was_stopped else _LINGER_SECONDS)
                kill_at = min(kill_at, clean_up_at + grace)
            stops = command.status is None and not was_stopped and bool(self._cancelled_by or attempt.should_stop)
            if stops:
                was_stopped, kill_at = True, now() + grace
            if stops or now() >= clean_up_at:
                command.terminate()
            command.kill_at(-inf if self._kill_now else min(kill_at, attempt._lease.deadline))
            if stops:
                why = _stop_reason(attempt)
                self._say(f"stopping the command ({'cancelled; Ctrl-C kills it' if self._cancelled_by else why})")
            await command.wait(_POLL_SECONDS)
            if (age := checkpoints.new_checkpoint_age()) is not None:
                attempt.checkpoint(age)
            if (refusal := attempt._lease.refusal) and not (has_warned or was_stopped):
                has_warned = True
                self._say(
                    f"warning: The lease cannot be renewed, so the command will be stopped within "
                    f"{attempt.seconds_left:.0f} s. {refusal}"
                )
            if command.wants_terminal and not has_asked:
                has_asked = True
                self._say("the command waits for the terminal; bring it to the foreground")
        if ready is not None:
            ready.cancel()
        return was_stopped

    async def _report_ready(self, attempt: AsyncAttempt) -> None:
        with suppress(QueueingError):  # The heartbeats get the same error, and handle it.
            await attempt.ready()

    async def _report(self, attempt: AsyncAttempt, outcome: str, status: int | None = None) -> None:
        """Reports the outcome. The runner exits with the command's status even if the report fails."""
        subject = label(attempt.workload)
        self._reporter.set_result(attempt._lease, outcome, status)
        self._is_waiting = True
        delay = f"the service is away, so {subject} is not yet reported as {outcome}; still trying"
        notice = asyncio.get_running_loop().call_later(RETRY_SECONDS, self._say, delay)
        try:
            # After a cancellation the user is waiting for us to exit, so the report gets a time limit.
            async with asyncio.timeout(RETRY_SECONDS if self._cancelled_by else None):
                await attempt.finish(outcome, status)
        except Evicted as evicted:
            if outcome == "Failed" and attempt.workload.get("retries"):
                raise Retrying(evicted.detail, attempt.workload) from None
            # It was evicted just as it ended. No runner is left for it, so it must not be admitted again.
            await self._withdraw(attempt.workload, outcome)
        except (TimeoutError, asyncio.CancelledError, Unavailable):
            self._say(f"a background process will report {subject} as {outcome} once the service is back")
        except QueueingError as error:
            self._say(f"warning: {subject} could not be reported as {outcome}. {error.detail}")
        else:
            self._reporter.clear()
        finally:
            notice.cancel()

    async def _withdraw(self, workload: Workload, outcome: str) -> None:
        try:
            await self._client._perform(riding_out(withdraw(workload, self._name, outcome), 0))
            self._reporter.clear()
        except QueueingError as error:
            self._say(f"warning: {label(workload)} could not be reported as {outcome}. {error.detail}")

    def _cannot_start(self, number: int) -> int:
        self._say(f"error: Cannot run {self._arguments[0]}: {os.strerror(number)}.")
        return NOT_FOUND if number == errno.ENOENT else CANNOT_EXECUTE

    def _say(self, text: str) -> None:
        with suppress(OSError):  # A closed pipe or terminal must not keep us from cleaning up.
            self._print(text)


def _stop_reason(attempt: AsyncAttempt) -> str:
    return ": ".join(filter(None, (attempt.reason, attempt.message)))
