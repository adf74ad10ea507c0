"""The workers' signs of life. Nothing is decided by them; they only tell an operator who is there."""

from collections.abc import Sequence
from typing import NamedTuple

from queueing.store.database import Transaction
from queueing.store.tables import REVISION

SIGN_EVERY_SECONDS = 5


class Sign(NamedTuple):
    name: str
    queues: list[str]
    version: str
    seconds_ago: float


def sign(transaction: Transaction, name: str, queues: Sequence[str], version: str) -> None:
    """It runs as a single statement, so it checks the schema itself. A worker of another release stays silent."""
    transaction.run(
        """
        WITH ours AS (SELECT FROM alembic_version WHERE version_num = :revision),
        forgotten AS (DELETE FROM workers USING ours WHERE name IN (
            SELECT name FROM workers WHERE seen_at < now() - interval '1 hour' AND name <> :name FOR UPDATE SKIP LOCKED
        ))
        INSERT INTO workers SELECT :name, CAST(:queues AS text[]), :version, now(), now() FROM ours
        ON CONFLICT (name) DO UPDATE SET seen_at = now(), queues = excluded.queues, version = excluded.version
        """,
        revision=REVISION,
        name=name,
        queues=list(queues),
        version=version,
    )


def sign_off(transaction: Transaction, name: str) -> None:
    transaction.run("DELETE FROM workers WHERE name = :name", name=name)


def signs(transaction: Transaction) -> list[Sign]:
    rows = transaction.rows(
        "SELECT name, queues, version, date_part('epoch', clock_timestamp() - seen_at) FROM workers ORDER BY name"
    )
    return [Sign(*row) for row in rows]
