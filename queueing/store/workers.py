"""The workers' signs of life. Nothing is decided by them; they only tell an operator who is there."""

from collections.abc import Sequence

from queueing.store.database import Transaction

SIGN_EVERY_SECONDS = 5


def sign(transaction: Transaction, name: str, queues: Sequence[str], version: str) -> None:
    transaction.run(
        """
        WITH forgotten AS (DELETE FROM workers WHERE name IN (
            SELECT name FROM workers WHERE seen_at < now() - interval '1 hour' AND name <> :name FOR UPDATE SKIP LOCKED
        ))
        INSERT INTO workers VALUES (:name, CAST(:queues AS text[]), :version, now(), now())
        ON CONFLICT (name) DO UPDATE SET seen_at = now(), queues = excluded.queues, version = excluded.version
        """,
        name=name,
        queues=list(queues),
        version=version,
    )


def sign_off(transaction: Transaction, name: str) -> None:
    transaction.run("DELETE FROM workers WHERE name = :name", name=name)
