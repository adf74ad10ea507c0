"""Records which workers are alive. Only `queueing doctor` reports it; no decision depends on it."""

from collections.abc import Sequence
from typing import NamedTuple

from queueing.store.tables import REVISION
from queueing.store.transaction import Transaction

REPORT_EVERY_SECONDS = 5


class WorkerStatus(NamedTuple):
    name: str
    queues: list[str]
    version: str
    seconds_ago: float


def report_alive(transaction: Transaction, name: str, queues: Sequence[str], version: str) -> None:
    """This runs as a single statement, so it checks the schema itself. A worker of another release writes nothing."""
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


def remove(transaction: Transaction, name: str) -> None:
    transaction.run("DELETE FROM workers WHERE name = :name", name=name)


def read_all(transaction: Transaction) -> list[WorkerStatus]:
    rows = transaction.rows(
        "SELECT name, queues, version, date_part('epoch', clock_timestamp() - seen_at) FROM workers ORDER BY name"
    )
    return [WorkerStatus(*row) for row in rows]
