"""Stores dependencies, and notes in each how its target has ended. Writers must hold the namespace's lock."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from queueing.model.dependencies import After, Dependency, Ending, Wanted
from queueing.model.states import DEACTIVATED_BY_SERVICE, Outcome
from queueing.model.workload import Workload
from queueing.store import locks
from queueing.store.database import Contended
from queueing.store.pipelines.arrays import worst_outcome
from queueing.store.pipelines.follow_ups import ARRAY_RANK, SINGLE_RANK, Action
from queueing.store.tables import IS_UNMET
from queueing.store.transaction import Transaction, as_json

NO_INDEX = -1
_FAILURES = ", ".join(f"'{each}'" for each in DEACTIVATED_BY_SERVICE)
_ENDED_AS = f"coalesce(w.outcome, CASE WHEN w.state = 'Inactive' AND w.reason IN ({_FAILURES}) THEN 'Failed' END)"
"""`Workload.ended_as`, of a row called `w`."""
_ARRAY_ENDED_AS = f"coalesce(a.outcome, CASE WHEN d.wanted = 'Succeeded' THEN ({worst_outcome('a.id')}) END)"
"""One element that has not succeeded is enough to rule out that its array will."""
_FIRST_UNMET = (
    f"SELECT * FROM dependencies WHERE dependant_id = {{}} AND ({IS_UNMET}) ORDER BY ended_as, number LIMIT 1"
)


class Target(NamedTuple):
    """What a name stands for."""

    id: int
    array_index: int
    """An element has the id of its array, and its own index."""
    ended_as: Outcome | None = None
    indexes: str | None = None
    """Those of an array, as they were submitted."""
    is_unmarked: bool = False
    """It is a workload that does not know yet that it has dependants."""


def targets(transaction: Transaction, namespace: str, names: Collection[str]) -> dict[str, Target]:
    named = "namespace = :namespace AND name = ANY(CAST(:names AS text[]))"
    rows = transaction.rows(
        f"""
        SELECT name, id, {NO_INDEX}, outcome, document->'array'->>'indexes', false FROM arrays WHERE {named}
        UNION ALL SELECT name, coalesce(array_id, id), coalesce(array_index, {NO_INDEX}), {_ENDED_AS}, NULL,
                         array_id IS NULL AND NOT has_dependants
        FROM workloads w WHERE {named}
        """,
        namespace=namespace,
        names=list(names),
    )
    return {row[0]: Target(row[1], row[2], row[3] and Outcome(row[3]), row[4], row[5]) for row in rows}


def mark_targets(transaction: Transaction, ids: Collection[int]) -> None:
    """Makes the workloads tell of their endings. Under their row locks, none can end unseen meanwhile."""
    if ids:
        if len(locks.lock_workloads(transaction, ids, locks.BRIEF_SECONDS)[0]) < len(ids):
            raise Contended
        transaction.run(
            "UPDATE workloads SET has_dependants = true, version = version + 1 WHERE id = ANY(CAST(:ids AS bigint[]))",
            ids=list(ids),
        )


def insert(transaction: Transaction, found: Sequence[tuple[int, int, After, Target]]) -> None:
    """Each is the id of a dependant, the place in its `after`, the entry there, and what that names."""
    rows = [
        {"dependant_id": id, "number": number, "name": after.name, "wanted": after.outcome}
        | {"target_id": target.id, "target_index": target.array_index, "ended_as": target.ended_as}
        for id, number, after, target in found
    ]
    if rows:
        transaction.run(
            "INSERT INTO dependencies SELECT * FROM json_populate_recordset(NULL::dependencies, CAST(:rows AS json))",
            rows=as_json(rows),
        )


def insert_elementwise(transaction: Transaction, array_id: int, number: int, after: After, target: Target) -> None:
    transaction.run(
        """
        INSERT INTO dependencies
        SELECT id, :number, :target, array_index, CAST(:name AS text) || '-' || array_index, :wanted,
               (SELECT outcome FROM element_outcomes o WHERE (o.array_id, o.array_index) = (:target, w.array_index)),
               array_id
        FROM workloads w WHERE array_id = :id
        """,
        id=array_id,
        number=number,
        target=target.id,
        name=after.name,
        wanted=str(after.outcome),
    )


def look_again(transaction: Transaction, dependants: Collection[int], *, are_new: bool = False) -> None:
    """Notes how the dependants' targets stand now. One that is gone keeps the outcome that it had.

    Unless `are_new`, one that waits is left to `note_endings`, or the other elements of its array would miss it.
    """
    transaction.run(
        f"""
        UPDATE dependencies d SET ended_as = CASE
            WHEN EXISTS (SELECT FROM workloads WHERE id = d.target_id)
                THEN (SELECT {_ENDED_AS} FROM workloads w WHERE id = d.target_id)
            WHEN NOT EXISTS (SELECT FROM arrays WHERE id = d.target_id) THEN ended_as
            WHEN target_index = {NO_INDEX} THEN (SELECT {_ARRAY_ENDED_AS} FROM arrays a WHERE id = d.target_id)
            ELSE (SELECT outcome FROM element_outcomes WHERE (array_id, array_index) = (d.target_id, d.target_index))
        END WHERE dependant_id = ANY(CAST(:ids AS bigint[])) AND (:are_new OR ended_as IS NOT NULL)
        """,
        are_new=are_new,
        ids=list(dependants),
    )


def note_endings(transaction: Transaction, endings: Sequence[Ending], array_ids: Collection[int]) -> list[int]:
    """Notes the endings, and how those arrays stand, where dependants wait for them. Returns those dependants."""
    first: dict[tuple[int, int], Outcome] = {}
    for each in endings:
        if each.outcome:
            index = NO_INDEX if each.array_index is None else each.array_index
            first.setdefault((each.array_id or each.workload_id, index), each.outcome)
    found: list[int] = transaction.value(
        f"""
        WITH single AS (
            UPDATE dependencies d SET ended_as = each->>2 FROM json_array_elements(CAST(:ended AS json)) each
            WHERE (target_id, target_index) = ((each->>0)::bigint, (each->>1)::integer) AND ended_as IS NULL
            RETURNING dependant_id
        ), decided AS MATERIALIZED (
            SELECT id, outcome FROM arrays a
            WHERE id = ANY(CAST(:arrays AS bigint[])) AND coalesce(outcome, ({worst_outcome("a.id")})) IS NOT NULL
        ), whole AS (
            UPDATE dependencies d SET ended_as = {_ARRAY_ENDED_AS} FROM decided a
            WHERE (target_id, target_index) = (a.id, {NO_INDEX}) AND ended_as IS NULL
              AND (a.outcome IS NOT NULL OR wanted = 'Succeeded')
            RETURNING dependant_id
        ) SELECT ARRAY(SELECT dependant_id FROM single UNION SELECT dependant_id FROM whole ORDER BY 1)
        """,
        ended=as_json([(*target, outcome) for target, outcome in first.items()]),
        arrays=list(array_ids),
    )
    return found


def request_checks(transaction: Transaction, namespace: str, dependants: Collection[int]) -> None:
    """Adds a follow-up for each dependant that need wait no longer. For an array, it adds one for each element."""
    transaction.run(
        f"""
        WITH decided AS MATERIALIZED (
            SELECT id FROM unnest(CAST(:ids AS bigint[])) id
            WHERE coalesce((SELECT ended_as IS NOT NULL FROM ({_FIRST_UNMET.format("id")}) unmet), true)
        ) INSERT INTO follow_ups (namespace, rank, action, workload_id)
        SELECT :namespace, rank, '{Action.CHECK}', id FROM (
            SELECT {SINGLE_RANK} AS rank, id FROM decided JOIN workloads USING (id)
            UNION ALL SELECT {ARRAY_RANK}, w.id FROM decided JOIN workloads w ON w.array_id = decided.id
            WHERE w.state IN ('Pending', 'Inactive') ORDER BY 2
        ) each
        """,
        ids=list(dependants),
        namespace=namespace,
    )


def request_element_checks(transaction: Transaction, array_id: int) -> None:
    """Adds a follow-up for each element of a new array that has an elementwise dependency which has ended."""
    transaction.run(
        f"""
        INSERT INTO follow_ups (namespace, rank, action, workload_id)
        SELECT namespace, {ARRAY_RANK}, '{Action.CHECK}', id FROM workloads w WHERE array_id = :id
          AND EXISTS (SELECT FROM dependencies WHERE dependant_id = w.id AND ended_as IS NOT NULL) ORDER BY id
        """,
        id=array_id,
    )


def first_unmet(transaction: Transaction, workloads: Collection[Workload]) -> dict[int, Dependency]:
    """Returns, by workload, a dependency of its own or its array's: one that cannot be met, or else one that waits."""
    if not (ids := {id for each in workloads for id in (each.id, each.array_id) if id}):
        return {}
    rows = transaction.rows(
        f"""
        SELECT id, name, wanted, ended_as
        FROM unnest(CAST(:ids AS bigint[])) id, LATERAL ({_FIRST_UNMET.format("id")}) unmet
        """,
        ids=list(ids),
    )
    unmet = {row[0]: _dependency(*row[1:]) for row in rows}
    own = ((each.id, [unmet[id] for id in (each.id, each.array_id) if id in unmet]) for each in workloads)
    return {id: min(found, key=lambda each: each.ended_as is None) for id, found in own if found}


def of(transaction: Transaction, workload: Workload) -> list[Dependency]:
    """Returns all its dependencies, with those of its array, in the order in which they were submitted."""
    rows = transaction.rows(
        """
        SELECT name, wanted, ended_as FROM dependencies
        WHERE dependant_id = ANY(CAST(:ids AS bigint[])) ORDER BY number
        """,
        ids=[workload.id, workload.array_id or workload.id],
    )
    return [_dependency(*row) for row in rows]


def target_kinds(transaction: Transaction, workload: Workload) -> list[str | None]:
    """Says for each dependency, in the order of `of`, whether it names a Workload, an Array, or one that is gone."""
    rows = transaction.rows(
        f"""
        SELECT coalesce(
            (SELECT 'Array' FROM arrays WHERE id = d.target_id AND d.target_index = {NO_INDEX}),
            (SELECT 'Workload' FROM workloads
             WHERE namespace = :namespace AND name = d.name AND coalesce(array_id, id) = d.target_id)
        ) FROM dependencies d WHERE dependant_id = ANY(CAST(:ids AS bigint[])) ORDER BY number
        """,
        ids=[workload.id, workload.array_id or workload.id],
        namespace=workload.namespace,
    )
    return [row[0] for row in rows]


def _dependency(name: str, wanted: str, ended_as: str | None) -> Dependency:
    return Dependency(name, Wanted(wanted), Outcome(ended_as) if ended_as else None)
