"""The event feed: numbers committed events without gaps, reads them, and deletes the oldest.

Each transaction writes one row to `new_events`. Those ids follow cause and effect, but become visible out of order.
Whoever holds the feed's lock moves the committed rows to `events` in id order, and gives each event its position. A
late commit gets a late position, but never after an event that depends on it, since that event's transaction had
already seen it committed.
"""

from datetime import datetime
from typing import NamedTuple

import msgspec

from queueing.model.access import Namespaces
from queueing.model.events import Event
from queueing.store.postgres.session_settings import LIMIT_UNREAD_ANSWERS
from queueing.store.transaction import Transaction, as_json

_AT_ONCE = 100
"""How many rows of `new_events` are moved in one step."""
_ENTRY = "SELECT position, body::text FROM events"


class _Subject(msgspec.Struct):
    namespace: str
    name: str


_subject = msgspec.json.Decoder(_Subject).decode


class Entry(NamedTuple):
    position: int
    namespace: str
    name: str
    json: str


class Extent(NamedTuple):
    """The feed holds the positions after `trimmed`, up to and including `head`."""

    head: int
    trimmed: int


def lines(events: list[Event]) -> str:
    """Encodes events for `new_events`. Neither a namespace nor compact JSON can contain a tab or a line break."""
    times = {time: time.isoformat() for time in {each.time for each in events}}
    return "\n".join([f"{each.namespace}\t{each.uid}\t{times[each.time]}\t{as_json(each)}" for each in events])


def publish(transaction: Transaction) -> Extent:
    """Gives a position to every event that has been committed so far."""
    return publish_and_read(transaction, None, 0)[0]


def publish_and_read(transaction: Transaction, known: int | None, most: int) -> tuple[Extent, list[Entry] | None]:
    """Publishes, and reads the events after `known` in the same statement.

    The events are None if there are more than `most`, or if some have been trimmed.
    """
    head, trimmed, news = transaction.rows(
        # The setting frees the lock if this process freezes while the answer is being sent.
        f"""
        SELECT head, trimmed, news, {LIMIT_UNREAD_ANSWERS}
        FROM publish_events(CAST(:step AS integer), CAST(:known AS bigint), CAST(:most AS integer))
        """,
        step=_AT_ONCE,
        known=known,
        most=most,
    )[0][:3]
    if news is None or known is None:
        return Extent(head, trimmed), None
    return Extent(head, trimmed), [_entry(*each) for each in enumerate(news.split("\n") if news else (), known + 1)]


def _entry(position: int, json: str) -> Entry:
    subject = _subject(json)
    return Entry(position, subject.namespace, subject.name, json)


def extent(transaction: Transaction) -> Extent:
    return Extent(*transaction.rows("SELECT head, trimmed FROM feed")[0])


def between(transaction: Transaction, after: int, until: int, limit: int, namespaces: Namespaces = None) -> list[Entry]:
    statement = f"{_ENTRY} WHERE position > :after AND position <= :until ORDER BY position LIMIT :limit"
    if namespaces is not None:
        # This reads each namespace's first events from its index, so other namespaces' events cost nothing. With a
        # plain `namespace = wanted`, the planner may walk the whole feed instead.
        statement = f"""
            {_ENTRY} WHERE position = ANY(ARRAY(
                SELECT position FROM unnest(CAST(:namespaces AS text[])) wanted, LATERAL (
                    SELECT position FROM events
                    WHERE (namespace, position) > (wanted, :after) AND namespace <= wanted AND position <= :until
                    ORDER BY namespace, position LIMIT :limit
                ) own ORDER BY position LIMIT :limit
            )) ORDER BY position
        """
    rows = transaction.rows(statement, after=after, until=until, limit=limit, namespaces=list(namespaces or ()))
    return [_entry(*row) for row in rows]


def history(transaction: Transaction, uid: str, limit: int) -> list[Entry]:
    """Returns a workload's newest events, oldest first."""
    rows = transaction.rows(
        f"SELECT * FROM ({_ENTRY} WHERE uid = CAST(:uid AS uuid) OFFSET 0) own ORDER BY position DESC LIMIT :limit",
        uid=uid,
        limit=limit,
    )
    return [_entry(*row) for row in reversed(rows)]


def trim(transaction: Transaction, before: datetime, limit: int) -> int:
    """Deletes the oldest events, up to the first that is too recent, so that what is kept has no gaps."""
    until = transaction.value(
        """
        WITH oldest AS (
            SELECT position, time FROM feed, generate_series(trimmed + 1, least(head, trimmed + :limit)) next,
                                       LATERAL (SELECT position, time FROM events WHERE position = next) event
            WHERE (SELECT time FROM events WHERE position = trimmed + 1) < :before
        )
        SELECT coalesce(min(position) FILTER (WHERE time >= :before) - 1, max(position)) FROM oldest
        """,
        before=before,
        limit=limit,
    )
    if until is None or not transaction.run("UPDATE feed SET trimmed = :until WHERE trimmed < :until", until=until):
        return 0
    return transaction.run("DELETE FROM events WHERE position <= :until", until=until)
