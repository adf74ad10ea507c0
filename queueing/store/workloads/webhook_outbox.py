"""The outbox of webhook calls. A call is written with the transition that causes it, and stays until it is delivered.

The calls for one reservation and check go in order, so a release never overtakes its provision.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from queueing.store.transaction import Transaction, as_json

_SAME = "(other.reservation, other.check_name) = (call.reservation, call.check_name)"


class Claimed(NamedTuple):
    id: int
    attempts: int
    created_at: datetime
    body: str


def claim(transaction: Transaction, seconds: Mapping[str, int], busy: Collection[str], limit: int) -> list[Claimed]:
    """Claims calls that are due, each for its check's number of seconds. After that, another worker may claim it."""
    # Once a reservation has ended, it is too late to provision for it.
    transaction.run(
        f"""
        DELETE FROM hook_calls WHERE id = ANY(ARRAY(
            SELECT call.id FROM hook_calls other JOIN hook_calls call ON {_SAME} AND call.id < other.id
            WHERE other.due_at <= :now AND other.body->>'action' = 'release' AND call.body->>'action' = 'provision'
              AND (NOT call.in_flight OR call.due_at <= :now)
            FOR UPDATE OF call SKIP LOCKED
        ))
        """,
        now=transaction.now,
    )
    rows = transaction.rows(
        f"""
        UPDATE hook_calls SET in_flight = true, attempts = attempts + 1,
            due_at = :now + coalesce((CAST(:seconds AS jsonb)->>check_name)::int, 60) * interval '1 second'
        WHERE id = ANY(ARRAY(
            SELECT id FROM hook_calls call
            WHERE due_at <= :now AND check_name <> ALL(CAST(:busy AS text[]))
              AND NOT EXISTS (SELECT FROM hook_calls other WHERE {_SAME} AND other.id < call.id)
            ORDER BY due_at LIMIT :limit FOR UPDATE SKIP LOCKED
        ))
        RETURNING id, attempts, created_at, body::text
        """,
        now=transaction.now,
        seconds=as_json(seconds),
        busy=list(busy),
        limit=limit,
    )
    return [Claimed(*row) for row in rows]


def complete(transaction: Transaction, call: Claimed) -> None:
    transaction.run("DELETE FROM hook_calls WHERE id = :id", id=call.id)


def postpone(transaction: Transaction, call: Claimed, until: datetime, error: str) -> None:
    """Schedules the next try, unless another worker has claimed the call since."""
    transaction.run(
        """
        UPDATE hook_calls SET in_flight = false, due_at = :until, error = :error WHERE id = :id AND attempts = :attempts
        """,
        id=call.id,
        attempts=call.attempts,
        until=until,
        error=error,
    )


def hand_back(transaction: Transaction, reservation: int, check: str, output: dict[str, Any]) -> None:
    """Adds the output of a verdict that came too late to the release call that follows it."""
    transaction.run(
        """
        UPDATE hook_calls SET body = (body::jsonb || jsonb_build_object('output', CAST(:output AS jsonb)))::json
        WHERE reservation = :reservation AND check_name = :check AND body->>'action' = 'release' AND attempts = 0
        """,
        reservation=reservation,
        check=check,
        output=as_json(output),
    )
