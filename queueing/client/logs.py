"""Reads and follows what the commands of agents print.

This module does no I/O, so the blocking and the async client share it.
"""

from collections.abc import Callable

from queueing.client import operations
from queueing.client.calls import Call, Operation, Pause, given, is_transient, once, path
from queueing.client.errors import NotFound, QueueingError
from queueing.client.results import Log
from queueing.client.waiting import label
from queueing.model.access import OWN_NAMESPACE
from queueing.schemas import Workload

_TIMEOUT_SECONDS = 30
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 15
_ENDS = ("Finished", "Inactive")


def logs(
    name: str,
    *,
    namespace: str = OWN_NAMESPACE,
    pod: int = 0,
    attempt: int | None = None,
    tail: int | None = None,
    after: int = 0,
    wait: float = 0,
) -> Operation[Log]:
    """Returns what the pod of that rank has printed, by default in the latest attempt. `tail` counts lines.

    `after` is the `offset` of an earlier result. If nothing follows it yet, waits up to `wait` seconds.
    """
    query = given(pod=pod, attempt=attempt, tail=tail, after=after, wait=wait or None)
    where = path(namespace, "workloads", name, "logs")
    answer = yield Call("GET", where, query, waits=wait, marked_by="queueing-offset")
    headers = answer.headers
    return Log(
        answer.content,
        int(headers["queueing-attempt"]),
        int(headers["queueing-offset"]),
        headers["queueing-complete"] == "true",
        headers["queueing-uid"],
    )


class Follower:
    """Follows one rank through a workload's attempts. Its place moves only with an answer, so no byte comes twice."""

    def __init__(
        self,
        name: str,
        namespace: str,
        pod: int,
        attempt: int | None,
        tail: int | None,
        on_wait: Callable[[str], None] | None,
    ) -> None:
        self._name, self._namespace, self._pod, self._tail = name, namespace, pod, tail
        self._only_attempt, self._on_wait = attempt, on_wait
        self._last: Log | None = None
        """The latest answer. Its attempt may not have started."""
        self._has_started = False
        self._said = ""

    def next_output(self) -> Operation[Log | None]:
        """Returns the next output, or None when there will be no more."""
        if self._last is None:
            self._last = yield from logs(
                self._name, namespace=self._namespace, pod=self._pod, attempt=self._only_attempt, tail=self._tail
            )
            self._has_started = self._last.offset > 0
            if self._last.data:
                return self._last
        while True:
            try:
                if not (yield from self._advance(self._last)):
                    return None
            except QueueingError as error:
                if not is_transient(error):
                    raise
                self._say(f"{error.detail.rstrip('.')}. Still trying.")
                yield Pause(1)
            else:
                if self._last.data:
                    return self._last

    def _advance(self, last: Log) -> Operation[bool]:
        """Takes one step, and returns whether more may come."""
        attempt, offset = last.attempt, last.offset
        if self._has_started and last.is_complete:
            if self._only_attempt is not None:
                return False
            attempt, offset = attempt + 1, 0
        if (attempt > last.attempt or not self._has_started) and not (yield from self._await_start(attempt, last)):
            return False
        wait = operations.LONG_POLL_SECONDS
        read = logs(self._name, namespace=self._namespace, pod=self._pod, attempt=attempt, after=offset, wait=wait)
        log = yield from once(read, _TIMEOUT_SECONDS)
        self._require_same(log.uid, last.uid)
        self._last, self._has_started, self._said = log, True, ""
        return True

    def _await_start(self, attempt: int, last: Log) -> Operation[bool]:
        """Returns False if the workload ends without that attempt."""
        uid, seconds = last.uid, _FIRST_WAIT_SECONDS
        workload = yield from self._poll(uid)
        while workload.attempts < attempt:
            if workload.state in _ENDS:
                return False
            if workload.admission is not None:  # Other pods of the attempt before still run.
                workload = yield from self._poll(uid, "Finished", workload.attempts)
                continue
            workload = yield from self._poll(uid, "Admitted", seconds=seconds)
            if workload.attempts < attempt and workload.state not in _ENDS:
                yield from self._explain(workload)
                # An explanation costs the service a snapshot, so a long wait asks less often.
                seconds = min(2 * seconds, _LONGEST_WAIT_SECONDS)
        if attempt > last.attempt:
            self._say(f"{label(workload)} goes on with attempt {attempt}")
        elif seconds > _FIRST_WAIT_SECONDS:
            self._say(f"{label(workload)} has been admitted")
        return True

    def _poll(
        self,
        uid: str,
        state: str | None = None,
        attempt: int | None = None,
        seconds: float = operations.LONG_POLL_SECONDS,
    ) -> Operation[Workload]:
        poll = operations.get_workload(
            self._name, namespace=self._namespace, wait_for=state, attempt=attempt, timeout=seconds
        )
        workload = yield from once(poll, _TIMEOUT_SECONDS)
        self._require_same(workload.uid, uid)
        return workload

    def _explain(self, workload: Workload) -> Operation[None]:
        if self._on_wait is None:
            return
        evicted = f" again ({workload.reason})" if workload.attempts else ""
        text = f"{label(workload)} is waiting{evicted}"
        try:
            why = yield from once(operations.explain(self._name, namespace=self._namespace, estimate=False), 2)
        except QueueingError:
            self._say(self._said or text)
            return
        if why.get("state") not in ("Admitted", "Finished"):
            self._say(f"{text}{f' at position {why.position}' if why.position else ''}: {why.summary}")

    def _require_same(self, uid: str, followed: str) -> None:
        if uid != followed:
            raise NotFound(f"Workload {self._name} was deleted, and another has its name now.")

    def _say(self, text: str) -> None:
        if self._on_wait is not None and text != self._said:
            self._said = text
            self._on_wait(text)
