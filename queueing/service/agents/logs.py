"""Reads what a pod has printed, and deletes output that is past its retention."""

from datetime import timedelta
from typing import NamedTuple

from queueing.model.errors import Conflict, NotFound
from queueing.model.states import State
from queueing.model.workload import Workload
from queueing.service.context import Service
from queueing.service.workloads.changes import no_such_workload
from queueing.store.agents import logs
from queueing.store.scheduling import snapshots
from queueing.store.transaction import Transaction
from queueing.store.workloads import records

_DELETED_AT_ONCE = 5000


class Query(NamedTuple):
    attempt: int | None = None
    """None means the latest."""
    rank: int = 0
    after: int = 0
    tail: int | None = None


class Log(NamedTuple):
    text: bytes
    attempt: int
    """It is 1 before the first attempt."""
    offset: int
    """Where the next read goes on."""
    is_complete: bool
    """The pod will print no more."""
    uid: str


def read(service: Service, namespace: str, name: str, query: Query) -> Log:
    def work(transaction: Transaction) -> Log:
        if (record := records.find(transaction, [(namespace, name)]).get((namespace, name))) is None:
            raise no_such_workload(namespace, name)
        workload = record.workload
        attempt = query.attempt or max(1, workload.attempt)
        _check(workload, attempt, query.rank)
        pods = workload.run.pods if attempt == workload.attempt else None
        end = pods.ended.get(query.rank) if pods else None
        pieces = logs.read(transaction, workload.id, attempt, query.rank, query.after)
        text, offset = _joined([*pieces, logs.Piece(end.output_bytes if end else 0, b"")], query.after)
        if attempt > workload.attempt:
            is_complete = workload.state in (State.FINISHED, State.INACTIVE)
        else:
            is_complete = pods is None or end is not None or workload.running is None
        text = text if query.tail is None else _last_lines(text, query.tail)
        return Log(text, attempt, offset, is_complete, workload.uid)

    # One snapshot, so that a log is never called complete without its end.
    return service.database.transaction(work, snapshots.ISOLATION)


def _check(workload: Workload, attempt: int, rank: int) -> None:
    if not workload.runs_on_agents:
        raise Conflict(f"{workload} has no command for an agent, so its output stays with whoever runs it")
    if attempt > workload.attempt + 1 or (attempt > max(1, workload.attempt) and workload.state is State.FINISHED):
        raise NotFound(f"{workload} has no attempt {attempt}; its latest is {workload.attempt}", field="attempt")
    if rank >= (count := sum(each.count for each in workload.pod_sets)):
        raise NotFound(f"{workload} has no pod {rank}; its pods count from 0 to {count - 1}", field="pod")


def _joined(pieces: list[logs.Piece], offset: int) -> tuple[bytes, int]:
    """Returns the text from the offset on, with a line in place of each gap, and the offset of its end."""
    parts: list[bytes] = []
    for start, data in pieces:
        if start > offset:
            line_break = b"\n" if parts and not parts[-1].endswith(b"\n") else b""
            parts.append(line_break + f"[queueing: {start - offset:,} bytes of output were not kept]\n".encode())
        parts.append(data[max(0, offset - start) :])
        offset = max(offset, start + len(data))
    return b"".join(parts), offset


def _last_lines(text: bytes, count: int) -> bytes:
    start = len(text) - text.endswith(b"\n")
    for _ in range(count):
        if (start := text.rfind(b"\n", 0, start)) < 0:
            break
    return text[start + 1 :] if count else b""


def retire(service: Service) -> bool:
    """Deletes a batch of old output. Returns whether more may be left."""

    def work(transaction: Transaction) -> bool:
        limits = transaction.catalog.configuration
        moment = transaction.now - timedelta(seconds=limits.keep_logs_seconds)
        old = logs.delete_before(transaction, moment, _DELETED_AT_ONCE)
        return max(old, logs.delete_excess(transaction, limits.max_log_bytes, _DELETED_AT_ONCE)) >= _DELETED_AT_ONCE

    return service.database.transaction(work)
