"""Stores arrays. Their elements are made, and named for a change, by single statements, since there may be 100,000."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import Table

from queueing.model.access import Namespaces
from queueing.model.arrays import ARRAY_LABEL
from queueing.model.record import Record
from queueing.model.states import Outcome
from queueing.store import tables
from queueing.store.database import Contended
from queueing.store.pipelines.follow_ups import ARRAY_RANK, Action
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads.records import Name, decode

_HOLDING = "'QuotaReserved', 'Admitted', 'Evicting'"
_RECORD = "template::text, document::text, labels::text"
_NAMED = """
    (a.namespace, a.name) IN (SELECT each->>0, each->>1 FROM json_array_elements(CAST(:names AS json)) each)"""
HAS_ENDED = "EXISTS (SELECT FROM element_outcomes o WHERE (o.array_id, o.array_index) = (w.array_id, w.array_index))"
# Every element of an array that is over has ended, so only the unsuccessful need counting.
_STATUS = f"""
    SELECT {_RECORD}, size, outcome, finished_at, deleting,
           (SELECT json_object_agg(outcome, count) FROM (
                SELECT outcome, count(*) FROM element_outcomes WHERE array_id = a.id AND outcome <> 'Succeeded'
                GROUP BY 1) unsuccessful)::text,
           CASE WHEN is_over THEN size ELSE (SELECT count(*) FROM element_outcomes WHERE array_id = a.id) END,
           (SELECT count(*) FROM workloads WHERE array_id = a.id AND state IN ({_HOLDING})),
           (SELECT count(*) FROM workloads w
            WHERE NOT is_over AND array_id = a.id AND state = 'Inactive' AND NOT {HAS_ENDED})
    FROM arrays a, LATERAL (
        SELECT a.outcome IS NOT NULL AND NOT EXISTS (
            SELECT FROM workloads WHERE array_id = a.id AND state IN ('Pending', 'Inactive', {_HOLDING})
        ) AS is_over OFFSET 0
    ) ending
"""


class Status(NamedTuple):
    record: Record
    """Its workload is the template of the elements, and has the array's id and name."""
    size: int
    outcome: Outcome | None
    finished_at: datetime | None
    is_being_deleted: bool
    ended: dict[str, int]
    """By outcome."""
    running: int
    inactive: int


def _copied(table: Table, source: str, own: dict[str, str]) -> str:
    return ", ".join(own.get(each.name, f"{source}.{each.name}") for each in table.c)


_OWN = {"id": "nextval('numbers')", "uid": "gen_random_uuid()", "name": "t.name || '-' || i", "array_index": "i"}
_INSERT_ELEMENTS = f"""
    WITH made AS (
        INSERT INTO workloads SELECT {_copied(tables.workloads, "t", _OWN)}
        FROM json_populate_record(NULL::workloads, CAST(:template AS json)) t, unnest(CAST(:indexes AS integer[])) i
        ON CONFLICT (namespace, name) DO NOTHING RETURNING id
    ), template_variants AS MATERIALIZED (
        SELECT * FROM json_populate_recordset(NULL::variants, CAST(:variants AS json))
    ), made_variants AS (
        INSERT INTO variants SELECT {_copied(tables.variants, "v", {"workload_id": "id", "queue_number": "id"})}
        FROM made, template_variants v
    ), shared AS MATERIALIZED (
        SELECT CAST(:document AS json) AS document, CAST(:labels AS jsonb) AS labels
    ), made_submissions AS (
        INSERT INTO submissions (workload_id, document, labels) SELECT id, document, labels FROM made, shared
    ) SELECT count(*) FROM made
"""


def insert(transaction: Transaction, record: Record, size: int) -> None:
    workload = record.workload
    row = msgspec.structs.asdict(workload) | {"template": replace(workload, variants=[]), "size": size}
    row |= {"document": record.document, "labels": record.labels, "deleting": False}
    row |= {"edits": None, "kept_elements": None}
    statement = "INSERT INTO arrays SELECT * FROM json_populate_record(NULL::arrays, CAST(:row AS json))"
    transaction.run(statement, row=as_json({each.name: row[each.name] for each in tables.arrays.c}))


def insert_elements(transaction: Transaction, record: Record, indexes: Sequence[int]) -> None:
    template, labels = record.workload, record.labels | {ARRAY_LABEL: record.workload.name}
    run = replace(template.run, labels=labels, is_unannounced=True)
    transaction.expect_new_rows(len(indexes))
    made = transaction.value(
        _INSERT_ELEMENTS,
        template=as_json(replace(template, run=run, variants=[])),
        variants=as_json(template.variants),
        indexes=f"{{{','.join(map(str, indexes))}}}",
        document=as_json({field: value for field, value in record.document.items() if field != "array"}),
        labels=as_json(labels),
    )
    if made < len(indexes):
        raise Contended  # One of the names has been taken since they were checked.


def taken_suffixes(transaction: Transaction, namespace: str, name: str) -> list[str]:
    """Returns what follows `NAME-` in the names of workloads and arrays, where that starts with a digit."""
    like = "WHERE namespace = :namespace AND name >= :name || '-0' AND name < :name || '-:'"
    names = transaction.value(
        f"SELECT ARRAY(SELECT name FROM workloads {like} UNION ALL SELECT name FROM arrays {like})",
        namespace=namespace,
        name=name,
    )
    return [each[len(name) + 1 :] for each in names]


def _record(row: Sequence[Any]) -> Record:
    return Record(decode(row[0], None), msgspec.json.decode(row[1]), msgspec.json.decode(row[2]))


def find(transaction: Transaction, names: Iterable[Name]) -> dict[Name, Record]:
    rows = transaction.rows(f"SELECT {_RECORD} FROM arrays a WHERE {_NAMED}", names=as_json(set(names)))
    return {(each.workload.namespace, each.workload.name): each for each in map(_record, rows)}


def _status(row: Sequence[Any]) -> Status:
    size, outcome, finished_at, deleting, unsuccessful, total, *counts = row[3:]
    ended = msgspec.json.decode(unsuccessful or "{}")
    ended[str(Outcome.SUCCEEDED)] = total - sum(ended.values())
    if total < size:  # An element is running again, and no worker has noted that yet.
        outcome = finished_at = None
    return Status(_record(row), size, outcome and Outcome(outcome), finished_at, deleting, ended, *counts)


def status(transaction: Transaction, name: Name) -> Status | None:
    rows = transaction.rows(f"{_STATUS} WHERE {_NAMED}", names=as_json([name]))
    return _status(rows[0]) if rows else None


def by_id(transaction: Transaction, ids: Collection[int]) -> list[Status]:
    return list(map(_status, transaction.rows(f"{_STATUS} WHERE id = ANY(CAST(:ids AS bigint[]))", ids=list(ids))))


def page(
    transaction: Transaction, namespaces: Namespaces, owner: str | None, are_open: bool, after: int, limit: int
) -> list[Status]:
    """Returns arrays in order of submission. With `are_open`, it leaves out those that have ended."""
    rows = transaction.rows(
        f"""
        {_STATUS} WHERE id > :after AND coalesce(namespace = ANY(CAST(:namespaces AS text[])), true)
          AND coalesce(owner = :owner, true) AND (outcome IS NULL OR NOT :are_open) ORDER BY id LIMIT :limit
        """,
        after=after,
        namespaces=None if namespaces is None else list(namespaces),
        owner=owner,
        are_open=are_open,
        limit=limit,
    )
    return list(map(_status, rows))


def holding_elements(transaction: Transaction, array_id: int) -> list[int]:
    statement = f"SELECT ARRAY(SELECT id FROM workloads WHERE array_id = :id AND state IN ({_HOLDING}))"
    return list(transaction.value(statement, id=array_id))


def cancel(transaction: Transaction, array_id: int, actor: str | None, *, deletes: bool) -> None:
    """Adds a follow-up for each element. Those that hold quota come first."""
    if deletes:
        transaction.run("UPDATE arrays SET deleting = true WHERE id = :id", id=array_id)
    transaction.run(
        f"""
        INSERT INTO follow_ups (namespace, rank, action, workload_id, array_id, actor)
        SELECT namespace, {ARRAY_RANK}, :action, id, array_id, :actor FROM workloads w
        WHERE array_id = :id AND (:deletes OR state <> 'Finished' OR NOT {HAS_ENDED})
        ORDER BY state NOT IN ({_HOLDING}), id
        """,
        action=str(Action.DELETE if deletes else Action.CANCEL),
        actor=actor,
        id=array_id,
        deletes=deletes,
    )


def reopen(
    transaction: Transaction, array_id: int, outcomes: Collection[Outcome], actor: str | None, is_admin: bool
) -> list[int]:
    """Adds a rerun for each element that has ended so and still exists. Returns their ids."""
    ids: list[int] = transaction.value(
        f"""
        WITH forgotten AS (
            DELETE FROM element_outcomes o USING workloads w
            WHERE w.array_id = :id AND (o.array_id, o.array_index) = (w.array_id, w.array_index)
              AND o.outcome = ANY(CAST(:outcomes AS text[])) AND (:is_admin OR w.run->'stopped_by' IS NULL)
            RETURNING w.namespace, w.id, o.*
        ), added AS (
            INSERT INTO follow_ups (namespace, rank, action, workload_id, array_id, array_index, outcome, actor)
            SELECT namespace, {ARRAY_RANK}, '{Action.RERUN}', id, array_id, array_index, outcome, :actor
            FROM forgotten ORDER BY id
        ), reopened AS (
            UPDATE arrays SET outcome = NULL, finished_at = NULL WHERE id = :id AND EXISTS (SELECT FROM forgotten)
        ) SELECT ARRAY(SELECT id FROM forgotten)
        """,
        id=array_id,
        outcomes=list(map(str, outcomes)),
        actor=actor,
        is_admin=is_admin,
    )
    return ids


def update_outcomes(transaction: Transaction, ids: Collection[int]) -> list[str]:
    """Gives each array the outcome that its elements call for. Returns the names of those that have ended.

    That includes one whose outcome stays: an element may have run again and failed again since the last look.
    """
    # The count reads every element's outcome, so it is taken only once none is pending or running.
    rows = transaction.rows(
        f"""
        WITH due AS MATERIALIZED (
            SELECT id, name, CASE
                WHEN EXISTS (SELECT FROM workloads WHERE array_id = a.id AND state IN ('Pending', {_HOLDING})) THEN NULL
                WHEN (SELECT count(*) FROM element_outcomes WHERE array_id = a.id) < size THEN NULL
                ELSE coalesce(({worst_outcome("a.id")}), 'Succeeded') END AS outcome
            FROM arrays a WHERE id = ANY(CAST(:ids AS bigint[]))
        ), changed AS (
            UPDATE arrays a SET outcome = due.outcome,
                                finished_at = CASE WHEN due.outcome IS NOT NULL THEN CAST(:now AS timestamptz) END
            FROM due WHERE a.id = due.id AND a.outcome IS DISTINCT FROM due.outcome
        ) SELECT name FROM due WHERE outcome IS NOT NULL
        """,
        ids=list(ids),
        now=transaction.now,
    )
    return [row[0] for row in rows]


def worst_outcome(array_id: str) -> str:
    """Returns a query for Failed if an element of the array has failed, or else for Cancelled if one was."""
    return f"SELECT max(outcome) FROM element_outcomes WHERE array_id = {array_id} AND outcome <> 'Succeeded'"


def remove_deleted(transaction: Transaction, ids: Collection[int]) -> list[str]:
    """Removes those of the arrays that are being deleted and have no elements left. Returns their names."""
    return _remove(transaction, "id = ANY(CAST(:ids AS bigint[])) AND deleting AND outcome IS NOT NULL", ids=list(ids))


def remove_finished_before(transaction: Transaction, moment: datetime) -> None:
    _remove(transaction, "finished_at < :moment", moment=moment)


def _remove(transaction: Transaction, condition: str, /, **parameters: object) -> list[str]:
    is_empty = "NOT EXISTS (SELECT FROM workloads WHERE array_id = a.id)"
    rows = transaction.rows(
        f"""
        WITH gone AS (
            DELETE FROM arrays WHERE id = ANY(ARRAY(
                SELECT id FROM arrays a WHERE {condition} AND {is_empty} LIMIT 100 FOR UPDATE SKIP LOCKED
            )) RETURNING id, name
        ), outcomes AS (
            DELETE FROM element_outcomes WHERE array_id = ANY(ARRAY(SELECT id FROM gone))
        ), own AS (
            DELETE FROM dependencies WHERE dependant_id = ANY(ARRAY(SELECT id FROM gone))
        ) SELECT name FROM gone
        """,
        **parameters,
    )
    return [row[0] for row in rows]
