"""What a runner does during an attempt: it sends heartbeats, watches for an eviction, and reports the end.

This module does no I/O. `attempts` runs its operations in threads or in asyncio tasks.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from math import inf
from subprocess import CalledProcessError

from queueing.client import operations
from queueing.client.calls import OUTAGE_SECONDS, Operation, Pause, is_transient, once
from queueing.client.errors import Conflict, Evicted, Invalid, NotFound, QueueingError, Retrying
from queueing.client.lease import Lease, now
from queueing.client.waiting import INTERRUPTIONS, label
from queueing.schemas import Admission, AttemptFence, Workload

_RETRY_SECONDS = 0.5


class AttemptState:
    """What `Attempt` and `AsyncAttempt` share."""

    def __init__(self, lease: Lease, on_stop: Callable[[], None]) -> None:
        self._lease, self._on_stop = lease, on_stop
        self._name = lease.workload.name
        self._saw_stop = self._has_left = self._is_over = False
        self._retried: Workload | None = None
        """The workload, if the attempt's failure has put it back in line."""
        self._began = now()
        self._checkpoint = self._reported_checkpoint = -inf

    @property
    def admission(self) -> Admission:
        """The flavors and nodes that the work runs on. Only `replace_nodes` changes them. `ends_at` follows edits."""
        return self._lease.placement.admission

    @property
    def failed_nodes(self) -> dict[str, str]:
        """The nodes that the work must leave, each with the reason."""
        return {node: each.reason for node, each in self._lease.placement.failed.items()}

    @property
    def workload(self) -> Workload:
        """The workload as the service last showed it during this attempt."""
        return self._lease.workload

    @property
    def fence(self) -> AttemptFence:
        """The keywords for calls of your own: `client.patch(name, reclaimable_pods=..., **attempt.fence)`."""
        return self._lease.fence.copy()

    @property
    def should_stop(self) -> bool:
        """True if the workload is being evicted, has lost its quota or a node, or cannot renew its lease."""
        # Finishing makes the attempt stale, and that is no reason to stop.
        if not (self._saw_stop or self._has_left):
            self._saw_stop = self._lease.must_stop() or bool(self._lease.placement.failed)
        return self._saw_stop

    @property
    def reason(self) -> str | None:
        """Why it should stop: the service's reason for the eviction or the node's failure, or Lost, or Unreachable."""
        return (self._lease.reason or next(iter(self.failed_nodes.values()), None)) if self.should_stop else None

    @property
    def message(self) -> str:
        if not self.should_stop:
            return ""
        return self._lease.message if self._lease.reason else f"it must leave node {', '.join(self.failed_nodes)}"

    @property
    def seconds_left(self) -> float:
        """The time until the work must be gone, unless the lease is renewed."""
        return max(0, self._lease.deadline - now())

    def checkpoint(self, seconds_ago: float = 0) -> None:
        """Notes that the work has been saved. It does not wait: the next heartbeat, or the release, reports it."""
        if (moment := now() - max(0, seconds_ago)) >= self._began:
            self._checkpoint = max(self._checkpoint, moment)

    def _background_operations(self) -> list[Operation[None]]:
        return [self._send_heartbeats(), self._watch_for_eviction()]

    def _send_heartbeats(self) -> Operation[None]:
        lease = self._lease
        yield Pause(max(0, lease.next_heartbeat(now()) - now()))
        while not self._is_over:
            if self._has_left:
                # A heartbeat that overtook the report of the end would show that the work still ran.
                yield Pause(_RETRY_SECONDS)
                continue
            sent = now()
            try:
                lease.renew((yield from self._heartbeat(sent)), sent)
            except (Conflict, NotFound) as error:
                lease.lose(error.detail)
                self._on_stop()
                return
            except QueueingError as error:
                lease.note_failure(error)
                yield Pause(min(lease.interval, _RETRY_SECONDS))
                continue
            if lease.reason is not None:
                self._on_stop()
            yield Pause(max(0, lease.next_heartbeat(sent) - now()))

    def _heartbeat(self, sent: float) -> Operation[Workload]:
        lease, checkpoint, checkpointed_at = self._lease, self._checkpoint, None
        if checkpoint > self._reported_checkpoint:
            by_our_clock = datetime.now(UTC) - timedelta(seconds=now() - checkpoint)
            checkpointed_at = lease.on_service_clock(checkpoint) or by_our_clock
        heartbeat = operations.heartbeat(
            self._name,
            stopping=lease.reason is not None,
            sent_at=lease.on_service_clock(sent),
            checkpointed_at=checkpointed_at,
            **lease.fence,
        )
        workload = yield from once(heartbeat, lease.timeout)
        self._reported_checkpoint = checkpoint
        return workload

    def _watch_for_eviction(self) -> Operation[None]:
        lease = self._lease
        namespace, attempt = self.workload.namespace, self.admission.attempt
        is_placed, cursor = bool(self.admission.nodes), None
        while not self._is_over and lease.reason is None:
            try:
                if is_placed:
                    # A node's failure changes no state, so the workload is read again after any event.
                    wait = operations.LONG_POLL_SECONDS if cursor else 0
                    history = operations.history(self._name, namespace=namespace, limit=1, after=cursor, wait=wait)
                    events = yield from once(history, lease.timeout)
                    yield from self._poll()
                    cursor = events[-1].cursor if events else cursor or "0"
                else:
                    # Without a grace period there is no Evicting: the attempt just ends.
                    yield from self._poll(wait_for="Evicting", attempt=attempt)
            except NotFound:
                lease.lose("the workload was deleted")
            except QueueingError as error:
                lease.note_failure(error)
            if lease.reason is None:
                yield Pause(_RETRY_SECONDS)
        self._on_stop()

    def _poll(self, wait_for: str | None = None, attempt: int | None = None) -> Operation[Workload]:
        poll = operations.get_workload(
            self._name, namespace=self.workload.namespace, wait_for=wait_for, attempt=attempt
        )
        sent = now()
        workload = yield from once(poll, self._lease.timeout)
        self._lease.observe(workload, sent)
        return workload

    def _replace_nodes(self, stopped: Collection[str] | None) -> Operation[bool]:
        if isinstance(stopped, str):
            raise TypeError("stopped is a list of names")
        lease, pause = self._lease, 0.05
        while not (self._has_left or lease.must_stop()):
            try:
                if (yield from self._have_moved(stopped)):
                    self._saw_stop = False
                    return True
            except NotFound:
                lease.lose("the workload was deleted")
            except QueueingError as error:
                if not is_transient(error):
                    raise
            yield Pause(pause)
            pause = min(2 * pause, _RETRY_SECONDS)
        self._saw_stop = True
        return False

    def _have_moved(self, stopped: Collection[str] | None) -> Operation[bool]:
        """Reports the stopped nodes that the service still waits for.

        If there are none, it adopts the new placement and returns True.
        """
        lease, latest = self._lease, (yield from self._poll()).admission
        if latest is None or lease.reason is not None:
            return False
        left = [node for node in self.failed_nodes if stopped is None or node in stopped]
        if not (awaited := [node for node in left if node in latest.failing_nodes]):
            lease.placement.adopt(latest, left, now())
            return True
        for node in awaited:
            with suppress(Conflict):  # The node has recovered, or the attempt is over, as the next poll will show.
                yield from once(operations.report_stopped(self._name, node, **lease.fence), lease.timeout)
        return False

    def _ready(self) -> Operation[None]:
        # An attempt that is no longer live hears so from its heartbeats.
        with suppress(Conflict, NotFound):
            yield from self._retry_until(operations.ready, self._end_of_lease())

    def _finish(self, outcome: str, exit_code: int | None = None) -> Operation[Workload]:
        finish = partial(operations.finish, outcome=outcome, exit_code=exit_code)
        try:
            workload = yield from self._report_end(finish, now() + OUTAGE_SECONDS)
        except (Conflict, NotFound) as error:
            raise Evicted(error.detail, self.workload) from error
        if outcome == "Failed" and workload.get("retries") and workload.state != "Finished":
            self._retried = workload
        return workload

    def _release(self) -> Operation[Workload]:
        if self._checkpoint > self._reported_checkpoint:
            with suppress(QueueingError):  # Giving the quota back matters more.
                yield from self._heartbeat(now())
        try:
            told = self.workload.state == "Evicting"
            return (yield from self._report_end(operations.release if told else operations.requeue))
        except Conflict:
            return (yield from operations.get_workload(self._name, namespace=self.workload.namespace))
        except NotFound:
            return self.workload

    def _conclude(self, error: BaseException | None) -> Operation[None]:
        """Reports the end of the `admitted` block, which raised this error or none."""
        if not self._has_left:
            yield from self._leave(error)
        if self._retried is not None and not isinstance(error, INTERRUPTIONS):
            detail = f"Attempt {self.admission.attempt} of {label(self._retried)} failed, and it waits to run again."
            raise Retrying(detail, self._retried) from error

    def _leave(self, error: BaseException | None) -> Operation[None]:
        if error is None and not self._saw_stop:
            yield from self._finish("Succeeded", 0)
        elif error is None:
            yield from self._release()
            raise Evicted(f"Workload {label(self.workload)} had to stop: {self.reason}.", self.workload)
        else:
            try:
                if isinstance(error, INTERRUPTIONS):
                    yield from self._finish("Cancelled")
                else:
                    yield from self._release() if self._saw_stop else self._finish("Failed", _exit_code(error))
            except QueueingError as failure:
                error.add_note(f"The end of {label(self.workload)} could not be reported: {failure.detail}")

    def _report_end(
        self, call: Callable[..., Operation[Workload]], at_least_until: float = -inf
    ) -> Operation[Workload]:
        """Reports that the attempt has ended.

        It retries until the lease ends, or until `at_least_until` if that is later, since a result is worth delivering
        even late.
        """
        self._has_left = True
        call = partial(call, ended_at=self._lease.on_service_clock(now()))
        try:
            workload = yield from self._retry_until(call, max(self._end_of_lease(), at_least_until))
        except Invalid:  # An unknown outcome is one cause. The attempt goes on.
            self._has_left = False
            raise
        self._is_over = True
        return workload

    def _end_of_lease(self) -> float:
        return now() + OUTAGE_SECONDS if self._lease.ends_at == inf else self._lease.ends_at

    def _retry_until(self, call: Callable[..., Operation[Workload]], give_up_at: float) -> Operation[Workload]:
        lease = self._lease
        while True:
            try:
                return (yield from once(call(self._name, **lease.fence), lease.timeout))
            except QueueingError as error:
                if not is_transient(error) or now() >= give_up_at:
                    raise
            yield Pause(_RETRY_SECONDS)


def _exit_code(error: BaseException) -> int:
    """That of the subprocess which failed, as a shell gives it, or else the one that Python would exit with."""
    if not isinstance(error, CalledProcessError):
        return 1
    return error.returncode if error.returncode >= 0 else 128 - error.returncode
