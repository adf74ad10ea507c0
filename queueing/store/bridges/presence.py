"""Stores when each bridge last called. What it serves, and whether it counts as silent, is in the catalog."""

from datetime import datetime

from queueing.store.transaction import Transaction


def note_seen(transaction: Transaction, name: str) -> None:
    transaction.run(
        """
        INSERT INTO bridges VALUES (:name, clock_timestamp())
        ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at
        """,
        name=name,
    )


def unseen_since(transaction: Transaction, since: datetime) -> dict[str, datetime]:
    rows = transaction.rows("SELECT name, seen_at FROM bridges WHERE seen_at < :since", since=since)
    return {row[0]: row[1] for row in rows}


def delete(transaction: Transaction, name: str) -> None:
    transaction.run("DELETE FROM bridges WHERE name = :name", name=name)
