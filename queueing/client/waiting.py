"""Submits a workload, waits for its admission, and claims the attempt with a first heartbeat.

This module does no I/O, so the blocking and the async client share it.
"""

import os
import secrets
import socket
from asyncio import CancelledError
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from typing import Any

from queueing.client import operations
from queueing.client.calls import Operation, Pause, is_transient, once, riding_out
from queueing.client.errors import Conflict, Invalid, NotAdmitted, NotFound, QueueingError, TimedOut
from queueing.client.lease import GRACE_PERIOD_SECONDS, LEASE_SECONDS, Lease, now
from queueing.schemas import Workload

INTERRUPTIONS = (KeyboardInterrupt, SystemExit, CancelledError)
_FINAL_REASONS = ("MaximumExecutionTimeExceeded", "CheckRejected", "RequeuingLimitExceeded")
"""The reasons for which the service itself deactivates a workload. One that a person stopped may be resumed."""
_TIMEOUT_SECONDS = 10


def new_runner() -> str:
    return f"{socket.gethostname()[:200]}/{os.getpid()}/{secrets.token_hex(4)}"


class Wait:
    def __init__(
        self,
        runner: str | None,
        timeout: float | None,
        on_wait: Callable[[str], None] | None,
        on_own: Callable[[Workload], None] | None = None,
    ) -> None:
        """`on_own` is told when this caller becomes the one who must run the workload, or end it."""
        self._on_own = on_own
        self._runner = runner or new_runner()
        self._timeout = timeout
        self._deadline = inf if timeout is None else now() + timeout
        self._on_wait = on_wait
        self._said = ""
        self._is_ours = True
        """False if the submission found the workload there already, since somebody else may be waiting for it."""

    def for_admission(self, wanted: Mapping[str, Any]) -> Operation[Lease]:
        """Returns the lease of the claimed attempt.

        A caller who stops waiting cancels its own workload, or that would be admitted with nobody to run it.
        """
        if _is_for_agents(wanted):
            raise Invalid(
                "This workload has a command, so an agent runs it, and the caller cannot. Use `submit`, and then "
                "`wait` or `follow_logs`; or leave the command out, to do the work in this process.",
                field="command",
            )
        if wanted.get("array") and not wanted.get("element"):
            raise Invalid(
                "This is an array, and a block runs one workload. `submit` the array, and then pass each element, as "
                "`get_workload` or `list_workloads` returns it.",
                field="array",
            )
        workload = wanted if isinstance(wanted, Workload) else (yield from self._submit(wanted))
        try:
            return (yield from self._wait(workload))
        except (TimedOut, *INTERRUPTIONS):
            yield from self._cancel(workload)
            raise

    def _submit(self, wanted: Mapping[str, Any]) -> Operation[Workload]:
        wanted, key = _with_lease(wanted), secrets.token_hex(16)
        try:
            return (yield from riding_out(self._send(wanted, key), self._deadline - now()))
        except INTERRUPTIONS:
            # It may have arrived. Only the answer to a repeat can say under which name.
            with suppress(QueueingError):
                yield from self._cancel((yield from once(self._send(wanted, key), 2)))
            raise

    def _send(self, wanted: Mapping[str, Any], key: str) -> Operation[Workload]:
        workload = yield from operations.submit(wanted, idempotency_key=key)
        # A generated name is ours even when this is the answer to a repeat.
        self._is_ours = False
        if workload.created or not (wanted.get("metadata") or wanted).get("name"):
            self._own(workload)
        for warning in workload.warnings:
            self._say(f"warning: {warning}")
        return workload

    def _own(self, workload: Workload) -> None:
        self._is_ours = True
        if self._on_own is not None:
            self._on_own(workload)

    def _cancel(self, workload: Workload) -> Operation[None]:
        try:
            if not self._is_ours:
                # A claim may have arrived without its answer.
                latest = yield from operations.get_workload(workload.name, namespace=workload.namespace)
                if latest.runner != self._runner:
                    self._say(f"{label(workload)} was there already, so it is not cancelled")
                    return
            yield from riding_out(withdraw(workload, self._runner, "Cancelled"), 0)
        except QueueingError as error:
            self._say(f"{label(workload)} could not be cancelled. {error.detail}")

    def _wait(self, workload: Workload) -> Operation[Lease]:
        seconds = 0.5
        while True:
            try:
                if lease := (yield from self._poll(workload, max(0, min(seconds, self._deadline - now())))):
                    return lease
                # An explanation costs the service a snapshot, so a long wait asks less often.
                seconds = min(2 * seconds, 15)
            except NotFound:
                raise NotFound(f"Workload {label(workload)} was deleted.") from None
            except QueueingError as error:
                if not is_transient(error):
                    raise
                self._say(f"{label(workload)} keeps trying. {error.detail}")
                yield Pause(1)
            if now() >= self._deadline:
                raise TimedOut(f"Workload {label(workload)} was not admitted within {self._timeout:g} s.")

    def _poll(self, ours: Workload, seconds: float) -> Operation[Lease | None]:
        poll = operations.get_workload(ours.name, namespace=ours.namespace, wait_for="Admitted", timeout=seconds)
        workload = yield from once(poll, _TIMEOUT_SECONDS)
        if workload.uid != ours.uid:
            raise NotFound("Another workload has its name now.")
        if workload.reason == "DependencyNotMet":
            raise NotAdmitted(f"Workload {label(ours)} was cancelled: {workload.message}.", workload)
        if workload.state == "Finished":
            raise NotAdmitted(
                f"Workload {label(ours)} has finished as {workload.outcome}. Rerun it first, or delete or rename it.",
                workload,
            )
        if workload.admission is not None:
            return (yield from self._claim(workload))
        if workload.state == "Inactive":
            yield from self._wait_while_inactive(workload)
        elif _is_rejected(workload):
            why = f" ({workload.message})" if workload.message else ""
            raise NotAdmitted(f"Workload {label(ours)} was rejected on every variant that it may use{why}.", workload)
        elif self._on_wait is not None:
            yield from self._explain(workload)
        return None

    def _claim(self, workload: Workload) -> Operation[Lease | None]:
        fence, sent = workload.fence(self._runner), now()
        try:
            claimed = yield from once(operations.heartbeat(workload.name, **fence), _TIMEOUT_SECONDS)
            self._own(claimed)
            if claimed.state == "Evicting":
                yield from operations.release(workload.name, **fence)
                return None
        except Conflict as error:
            if error.field == "runner":
                raise
            return None
        lease = Lease(claimed, sent, self._runner)
        return None if lease.is_running_out else lease

    def _wait_while_inactive(self, workload: Workload) -> Operation[None]:
        if workload.reason in _FINAL_REASONS:
            why = ": ".join(filter(None, (workload.reason, workload.message)))
            raise NotAdmitted(f"Workload {label(workload)} was deactivated ({why}).", workload)
        if workload.reason == "LeaseExpired" and not workload.stopped_by:
            # It left the queue because nobody was there to run it. Now somebody is.
            with suppress(Conflict):
                yield from operations.activate(workload.name, namespace=workload.namespace, uid=workload.uid)
                self._own(workload)
            return
        self._say(f"{label(workload)} is deactivated, and waits to be resumed")
        yield Pause(1)  # A long poll returns at once for an Inactive workload.

    def _explain(self, workload: Workload) -> Operation[None]:
        try:
            why = yield from once(operations.explain(workload.name, namespace=workload.namespace, estimate=False), 2)
        except QueueingError:
            if not self._said:
                self._say(f"{label(workload)} is waiting")
            return
        if why.get("state") not in ("Admitted", "Finished"):
            place = f" at position {why.position}" if why.position else ""
            self._say(f"{label(workload)} is waiting{place}: {why.summary}")

    def _say(self, text: str) -> None:
        if self._on_wait is not None and text != self._said:
            self._said = text
            self._on_wait(text)


def _is_for_agents(wanted: Mapping[str, Any]) -> bool:
    if "kind" in wanted:
        return ((wanted.get("metadata") or {}).get("annotations") or {}).get("queueing/run") == "agent"
    pod_sets = wanted.get("podSets")
    parts = [wanted, *(pod_sets if isinstance(pod_sets, list | tuple) else ())]
    return any(isinstance(each, Mapping) and each.get("command") for each in parts)


def _with_lease(wanted: Mapping[str, Any]) -> Mapping[str, Any]:
    if "kind" not in wanted:
        return {"leaseSeconds": LEASE_SECONDS, "gracePeriodSeconds": GRACE_PERIOD_SECONDS, **wanted}
    metadata = wanted.get("metadata") or {}
    annotations = {"queueing/lease-seconds": str(LEASE_SECONDS), **(metadata.get("annotations") or {})}
    return {**wanted, "metadata": {**metadata, "annotations": annotations}}


def _is_rejected(workload: Workload) -> bool:
    """True if every usable variant is rejected.

    Such a workload stays Pending. A pin that outlasts eviction leaves only one variant usable.
    """
    usable = [each for each in workload.variants if workload.pinned_variant in (None, each.name)]
    return bool(usable) and all(each.rejected for each in usable)


def withdraw(ours: Workload, runner: str, outcome: str) -> Operation[None]:
    """Finish a workload of which this runner runs nothing, unless another runner has taken it up."""
    with suppress(NotFound, Conflict):
        workload = yield from operations.get_workload(ours.name, namespace=ours.namespace)
        if workload.runner not in (None, runner):
            return
        workload = yield from operations.finish(ours.name, namespace=ours.namespace, uid=ours.uid, outcome=outcome)
        if workload.state == "Evicting":
            # It had just been admitted. The claim proves that nobody runs it, so it needs no grace period.
            yield from operations.heartbeat(ours.name, **workload.fence(runner))
            yield from operations.release(ours.name, **workload.fence(runner))


def label(workload: Workload) -> str:
    return f"{workload.namespace}/{workload.name}"
