"""Follow-ups: what workers have yet to do to single workloads, because another has ended or for their whole array.

They are written with their cause. Only the holder of their namespace's lock takes them, so a dependant that is stored
under that lock misses no ending.
"""

from collections.abc import Collection
from enum import StrEnum

import msgspec
from msgspec import Struct

from queueing.model.dependencies import Ending, follow_up_group
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Outcome
from queueing.store.rollouts import wakeups
from queueing.store.transaction import Transaction, Writes

ENDING_RANK, SINGLE_RANK, ARRAY_RANK = range(3)
_ENDINGS = "json_populate_recordset(NULL::follow_ups, CAST(:{} AS json))"
_NOTE_ENDINGS = f"""
    INSERT INTO follow_ups (namespace, rank, action, workload_id, array_id, array_index, outcome)
    SELECT namespace, {ENDING_RANK}, 'Ended', workload_id, array_id, array_index, outcome
    FROM {_ENDINGS.format("endings")}"""
_NOTE_OUTCOMES = f"""
    INSERT INTO element_outcomes SELECT array_id, array_index, outcome FROM {_ENDINGS.format("ended_elements")}
    ON CONFLICT (array_id, array_index) DO UPDATE SET outcome = excluded.outcome"""
_FORGET_OUTCOMES = f"""
    DELETE FROM element_outcomes o USING {_ENDINGS.format("reopened_elements")} e
    WHERE (o.array_id, o.array_index) = (e.array_id, e.array_index)"""


class Action(StrEnum):
    CHECK = "Check"
    """One of its dependencies has ended."""
    CANCEL = "Cancel"
    DELETE = "Delete"
    RERUN = "Rerun"
    EDIT = "Edit"


class FollowUp(Struct, frozen=True):
    id: int
    action: Action
    workload_id: int
    array_id: int | None
    array_index: int | None
    outcome: Outcome | None
    """For a rerun, how the element had ended."""
    actor: str | None
    edit: int | None
    """For an edit, which of its array's."""


_follow_ups = msgspec.json.Decoder(list[FollowUp]).decode
_endings = msgspec.json.Decoder(list[Ending]).decode


def writes(transaction: Transaction, journal: Journal, origin: int | None) -> Writes:
    """Wakes the workers for the journal's endings. Returns the statements that store those, each with its rows."""
    endings = list(journal.endings.values())
    wake(transaction, journal, {each.namespace for each in endings}, origin)
    elements = [each for each in endings if each.array_id is not None]
    return {
        "endings": (_NOTE_ENDINGS, endings),
        "ended_elements": (_NOTE_OUTCOMES, [each for each in elements if each.outcome]),
        "reopened_elements": (_FORGET_OUTCOMES, [each for each in elements if not each.outcome]),
    }


def wake(transaction: Transaction, journal: Journal, namespaces: Collection[str], origin: int | None = None) -> None:
    groups = set(map(follow_up_group, namespaces))
    wakeups.wake(transaction, groups, origin)
    journal.rollouts |= groups


def take_endings(transaction: Transaction, namespace: str) -> list[Ending]:
    found = transaction.value(
        f"""
        WITH taken AS (DELETE FROM follow_ups WHERE namespace = :namespace AND rank = {ENDING_RANK} RETURNING *)
        SELECT json_agg(taken ORDER BY id)::text FROM taken
        """,
        namespace=namespace,
    )
    return _endings(found or "[]")


def first(transaction: Transaction, namespace: str, limit: int) -> list[FollowUp]:
    found = transaction.value(
        f"""
        SELECT json_agg(f ORDER BY rank, id)::text FROM (
            SELECT * FROM follow_ups WHERE namespace = :namespace AND rank > {ENDING_RANK}
            ORDER BY rank, id LIMIT :limit
        ) f
        """,
        namespace=namespace,
        limit=limit,
    )
    return _follow_ups(found or "[]")


def delete(transaction: Transaction, done: Collection[FollowUp]) -> None:
    if done:
        transaction.run("DELETE FROM follow_ups WHERE id = ANY(CAST(:ids AS bigint[]))", ids=[each.id for each in done])


def is_being_cancelled(transaction: Transaction, array_id: int) -> bool:
    statement = "SELECT true FROM follow_ups WHERE array_id = :id AND action IN ('Cancel', 'Delete') LIMIT 1"
    return bool(transaction.value(statement, id=array_id))
