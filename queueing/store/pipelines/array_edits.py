"""Stores an edit of a whole array: the array's new values, and a follow-up for each element that has not ended.

The caller must hold the lock of the namespace's follow-ups.
"""

from collections.abc import Collection
from typing import Any

import msgspec
from msgspec import Struct

from queueing.model.access import Caller
from queueing.model.arrays import ArrayRules
from queueing.model.record import Record
from queueing.store.pipelines.arrays import HAS_ENDED, holding_elements
from queueing.store.pipelines.follow_ups import ARRAY_RANK, Action
from queueing.store.transaction import Transaction, as_json

_IS_BEING_EDITED = f"EXISTS (SELECT FROM follow_ups WHERE array_id = a.id AND action = '{Action.EDIT}')"


class StoredEdit(Struct, frozen=True):
    caller: Caller
    cluster_queue: str
    fields: dict[str, Any]
    """As in the request."""


_edits = msgspec.json.Decoder(list[StoredEdit]).decode


def save(transaction: Transaction, array: Record) -> None:
    transaction.run(
        "UPDATE arrays SET template = CAST(:template AS json), document = CAST(:document AS json) WHERE id = :id",
        id=array.workload.id,
        template=as_json(array.workload),
        document=as_json(array.document),
    )


def keep_running_elements(transaction: Transaction, array_id: int) -> None:
    """Notes the elements that may exceed a new maxParallel. The caller must hold the scheduling group's lock."""
    statement = "UPDATE arrays SET kept_elements = CAST(:kept AS bigint[]) WHERE id = :id"
    transaction.run(statement, id=array_id, kept=holding_elements(transaction, array_id))


def under_way(transaction: Transaction, array_ids: Collection[int]) -> dict[int, list[StoredEdit]]:
    """Returns the edits, oldest first, of the arrays that workers are still editing."""
    statement = f"SELECT id, edits::text FROM arrays a WHERE id = ANY(CAST(:ids AS bigint[])) AND {_IS_BEING_EDITED}"
    return {row[0]: _edits(row[1]) for row in transaction.rows(statement, ids=list(array_ids))} if array_ids else {}


def request(transaction: Transaction, array_id: int, edits: list[StoredEdit]) -> None:
    """Adds follow-ups for the last of the edits. Running elements come first, and then the others in their order."""
    transaction.run(
        f"""
        WITH noted AS (UPDATE arrays SET edits = CAST(:edits AS json) WHERE id = :id)
        INSERT INTO follow_ups (namespace, rank, action, workload_id, array_id, actor, edit)
        SELECT namespace, {ARRAY_RANK}, '{Action.EDIT}', id, array_id, :actor, :edit FROM workloads w
        WHERE array_id = :id AND NOT {HAS_ENDED} ORDER BY state NOT IN ('Admitted', 'Evicting'), id
        """,
        id=array_id,
        edits=as_json(edits),
        edit=len(edits) - 1,
        actor=edits[-1].caller.name,
    )


def rules(transaction: Transaction, array_id: int) -> ArrayRules | None:
    statement = f"SELECT (template->'terms'->>'max_parallel')::int, {_IS_BEING_EDITED} FROM arrays a WHERE id = :id"
    rows = transaction.rows(statement, id=array_id)
    return ArrayRules(*rows[0]) if rows else None
