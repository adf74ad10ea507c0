"""Stores which agent has each node, and when it was last answered.

Whoever changes `silent` must hold the status lock, and change the Node's status with it.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from queueing.store.transaction import Transaction, as_json


class Presence(NamedTuple):
    node: str
    id: str
    token: str | None
    seen_at: datetime
    silent: bool


def of_nodes(transaction: Transaction, nodes: Collection[str]) -> dict[str, Presence]:
    rows = transaction.rows("SELECT * FROM agents WHERE node = ANY(CAST(:nodes AS text[]))", nodes=list(nodes))
    return {row[0]: Presence(*row) for row in rows}


def nodes_of(transaction: Transaction, tokens: Collection[str]) -> dict[str, str]:
    """Returns the node of each token that has one."""
    statement = "SELECT token, node FROM agents WHERE token = ANY(CAST(:tokens AS text[]))"
    return {row[0]: row[1] for row in transaction.rows(statement, tokens=list(tokens))} if tokens else {}


def save(transaction: Transaction, agents: Iterable[tuple[str, str, str | None]]) -> None:
    """Takes each agent's node, id and token."""
    transaction.run(
        """
        INSERT INTO agents
        SELECT each->>0, each->>1, each->>2, clock_timestamp(), false FROM json_array_elements(CAST(:rows AS json)) each
        ON CONFLICT (node) DO UPDATE
        SET id = excluded.id, token = excluded.token, seen_at = excluded.seen_at, silent = false
        """,
        rows=as_json(list(agents)),
    )


def delete(transaction: Transaction, nodes: Collection[str]) -> None:
    transaction.run("DELETE FROM agents WHERE node = ANY(CAST(:nodes AS text[]))", nodes=list(nodes))


def note_answered(transaction: Transaction, ids: Mapping[str, str]) -> set[str]:
    """Takes the agents' ids by node, and returns the nodes that may be answered. Call it after reading their pods."""
    rows = transaction.rows(
        """
        UPDATE agents a SET seen_at = clock_timestamp() FROM json_each_text(CAST(:ids AS json)) asking
        WHERE (a.node, a.id) = (asking.key COLLATE "C", asking.value COLLATE "C") AND NOT silent RETURNING node
        """,
        ids=as_json(ids),
    )
    return {row[0] for row in rows}


def any_unseen(transaction: Transaction, since: datetime) -> bool:
    return bool(transaction.value("SELECT true FROM agents WHERE NOT silent AND seen_at < :since LIMIT 1", since=since))


def mark_silent(
    transaction: Transaction, unseen_since: datetime | None, node: str | None = None
) -> dict[str, datetime]:
    """Marks the agents that were last answered before that time, or the one node. Returns when each last was."""
    rows = transaction.rows(
        """
        UPDATE agents SET silent = true
        WHERE NOT silent AND (seen_at < CAST(:since AS timestamptz) OR node = CAST(:node AS text))
        RETURNING node, seen_at
        """,
        since=unseen_since,
        node=node,
    )
    return {row[0]: row[1] for row in rows}
