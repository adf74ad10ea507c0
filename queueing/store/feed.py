"""The event log.

Transactions write to `new_events`, whose ids are causal but become visible out of order. One holder of the feed's lock
at a time moves the committed ones to `events`, in id order, numbering them without gaps. A late commit is numbered
late, but never after an event that rests on it, because that event's transaction had already seen it committed.
"""

from datetime import datetime
from typing import NamedTuple

from queueing.store.database import Transaction

_AT_ONCE = 10_000
_ENTRY = "SELECT position, namespace, body->>'name', body::text FROM events"


class Entry(NamedTuple):
    position: int
    namespace: str
    name: str
    json: str


class Extent(NamedTuple):
    head: int
    trimmed: int


def publish(transaction: Transaction) -> Extent:
    """Number every event committed so far."""
    head, trimmed, waiting = transaction.rows("SELECT head, trimmed, (SELECT min(id) FROM new_events) FROM feed")[0]
    if waiting is None:
        return Extent(head, trimmed)
    head = transaction.value("SELECT head FROM feed FOR NO KEY UPDATE")
    while True:
        before, head = (
            head,
            transaction.value(
                """
            WITH moved AS (
                DELETE FROM new_events WHERE id = ANY(ARRAY(SELECT id FROM new_events ORDER BY id LIMIT :limit))
                RETURNING *
            ), numbered AS (
                INSERT INTO events SELECT :head + row_number() OVER (ORDER BY id), namespace, uid, time, body FROM moved
            )
            UPDATE feed SET head = head + (SELECT count(*) FROM moved) RETURNING head
            """,
                head=head,
                limit=_AT_ONCE,
            ),
        )
        if head - before < _AT_ONCE:
            return Extent(head, trimmed)


def extent(transaction: Transaction) -> Extent:
    return Extent(*transaction.rows("SELECT head, trimmed FROM feed")[0])


def between(transaction: Transaction, after: int, until: int, limit: int, namespace: str | None = None) -> list[Entry]:
    scope = "" if namespace is None else "namespace = :namespace AND"
    rows = transaction.rows(
        f"{_ENTRY} WHERE {scope} position > :after AND position <= :until ORDER BY position LIMIT :limit",
        after=after,
        until=until,
        limit=limit,
        namespace=namespace,
    )
    return [Entry(*row) for row in rows]


def history(transaction: Transaction, uid: str, limit: int) -> list[Entry]:
    """A workload's newest events, oldest first."""
    rows = transaction.rows(
        f"SELECT * FROM ({_ENTRY} WHERE uid = CAST(:uid AS uuid) OFFSET 0) own ORDER BY position DESC LIMIT :limit",
        uid=uid,
        limit=limit,
    )
    return [Entry(*row) for row in reversed(rows)]


def trim(transaction: Transaction, before: datetime, limit: int) -> int:
    """Drop the oldest events up to the first that is too young, so that what is kept has no gaps."""
    until = transaction.value(
        """
        WITH oldest AS (SELECT position, time FROM events WHERE position > (SELECT trimmed FROM feed)
                        ORDER BY position LIMIT :limit)
        SELECT coalesce(min(position) FILTER (WHERE time >= :before) - 1, max(position)) FROM oldest
        """,
        before=before,
        limit=limit,
    )
    if until is None or not transaction.run("UPDATE feed SET trimmed = :until WHERE trimmed < :until", until=until):
        return 0
    return transaction.run("DELETE FROM events WHERE position <= :until", until=until)
