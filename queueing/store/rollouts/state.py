"""Reads and writes rollouts and their slots. Writers hold the rollout's lock, or the configuration gate alone."""

from collections.abc import Collection
from datetime import datetime

import msgspec
from msgspec.structs import replace

from queueing.model.config.manifest import Body, Key
from queueing.model.lifecycle.journal import Journal
from queueing.model.node_loads import Loads
from queueing.model.workload import Workload
from queueing.rollouts.planner import Plan
from queueing.rollouts.state import Holding, Phase, Rollout, Slot, phase_of
from queueing.rollouts.steps import StepExecutor
from queueing.store import locks, tables
from queueing.store.database import Contended
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import journals, records

_OURS = "namespace = :namespace AND name = :name"
_SLOTS = "json_populate_recordset(NULL::posts, CAST(:{} AS json))"
_SAVE_SLOTS = f"""
    INSERT INTO posts SELECT * FROM {_SLOTS.format("slots")} ON CONFLICT (namespace, name, node, pod_set)
    DO UPDATE SET {", ".join(f"{each.name} = excluded.{each.name}" for each in tables.posts.c if not each.primary_key)}
"""
_FORGET_SLOTS = f"""
    DELETE FROM posts p USING {_SLOTS.format("forgotten")} gone
    WHERE (p.namespace, p.name, p.node, p.pod_set) = (gone.namespace, gone.name, gone.node, gone.pod_set)
"""
# No other workload's terms or document ever change, so `journals.save` leaves them alone.
_REVISE = """
    WITH new AS (SELECT * FROM json_to_recordset(CAST(:revised AS json)) new (id bigint, terms json, document json)),
    rewritten AS (UPDATE submissions s SET document = new.document FROM new WHERE s.workload_id = new.id),
    unleased AS (DELETE FROM leases l USING new WHERE l.workload_id = new.id AND new.terms->>'lease_seconds' IS NULL)
    UPDATE workloads w SET terms = new.terms FROM new WHERE w.id = new.id
"""

_rollout = msgspec.json.Decoder(Rollout).decode
_slots = msgspec.json.Decoder(list[Slot]).decode


def _named(key: Key | Rollout) -> dict[str, str]:
    return {"namespace": key.namespace, "name": key.name}


def find(transaction: Transaction, key: Key) -> Rollout | None:
    found = transaction.value(f"SELECT rollout::text FROM rollouts WHERE {_OURS}", **_named(key))
    return found and _rollout(found)


def statuses(transaction: Transaction, keys: Collection[Key]) -> dict[Key, tuple[Rollout, Body]]:
    """Returns each rollout with its status."""
    rows = transaction.rows(
        """
        SELECT namespace, name, rollout::text, status::text FROM rollouts
        JOIN json_to_recordset(CAST(:keys AS json)) wanted (namespace text, name text) USING (namespace, name)
        WHERE status IS NOT NULL
        """,
        keys=as_json([_named(key) for key in keys]),
    )
    found = {(row[0], row[1]): (_rollout(row[2]), msgspec.json.decode(row[3])) for row in rows}
    return {key: both for key in keys if (both := found.get((key.namespace, key.name)))}


def slots_of(transaction: Transaction, key: Key) -> tuple[list[Slot], dict[int, Phase]]:
    """Returns the rollout's slots, and the phases of their instances."""
    slots, instances = transaction.rows(
        f"""
        WITH ours AS (SELECT * FROM posts WHERE {_OURS})
        SELECT (SELECT json_agg(ours) FROM ours)::text,
               (SELECT json_agg(json_build_array(id, state, reason, run->>'ready' IS NOT NULL)) FROM workloads
                WHERE id = ANY(ARRAY(SELECT unnest(ARRAY[workload_id, leaving_id, ended_id]) FROM ours)))::text
        """,
        **_named(key),
    )[0]
    return _slots(slots or "[]"), {id: phase_of(*rest) for id, *rest in msgspec.json.decode(instances or "[]")}


def loads_of_others(transaction: Transaction, key: Key, nodes: Collection[str]) -> Loads:
    rows = transaction.rows(
        f"""
        SELECT node, key, sum(value::numeric) FROM placements, json_each_text(usage)
        WHERE node = ANY(CAST(:nodes AS text[])) AND workload_id NOT IN (
            SELECT id FROM posts, unnest(ARRAY[workload_id, leaving_id]) id WHERE {_OURS} AND id IS NOT NULL
        ) GROUP BY 1, 2
        """,
        nodes=list(nodes),
        **_named(key),
    )
    loads: Loads = {}
    for node, resource, amount in rows:
        loads.setdefault(node, {})[resource] = int(amount)
    return loads


def holdings(transaction: Transaction, key: Key, queues: Collection[str]) -> list[Holding]:
    """Returns the quota that is held in those ClusterQueues, except by the rollout's instances that are stopping."""
    rows = transaction.rows(
        f"""
        WITH ours AS (SELECT workload_id, leaving_id FROM posts WHERE {_OURS})
        SELECT cluster_queue, priority, usage::text, count(*), array_agg(workload_id) FILTER (WHERE is_ours) FROM (
            SELECT cluster_queue, priority, usage, workload_id,
                   workload_id IN (SELECT workload_id FROM ours WHERE workload_id IS NOT NULL) AS is_ours
            FROM variants WHERE reservation IS NOT NULL AND cluster_queue = ANY(CAST(:queues AS text[]))
              AND workload_id NOT IN (SELECT leaving_id FROM ours WHERE leaving_id IS NOT NULL)
        ) held GROUP BY 1, 2, 3, is_ours
        """,
        queues=list(queues),
        **_named(key),
    )
    return [
        Holding(queue, priority, msgspec.json.decode(usage), count, tuple(instances or ()))
        for queue, priority, usage, count, instances in rows
    ]


def lock_instances(transaction: Transaction, ids: Collection[int]) -> dict[int, Workload]:
    """Locks all or none, since an instance that is left out would count as gone."""
    locked, held = locks.lock_workloads(transaction, ids, locks.BRIEF_SECONDS)
    if blocked := records.with_ids(transaction, held):
        raise locks.locked_error(blocked[0].namespace, blocked[0].name)
    return {record.workload.id: record.workload for record in records.by_id(transaction, locked)}


def save_steps(
    transaction: Transaction, key: Key, executor: StepExecutor, journal: Journal, arrivals: Journal, origin: int | None
) -> None:
    # The slots go first, since saving an instance that has gone looks there for its replacement.
    for parameter, statement, slots in (
        ("slots", _SAVE_SLOTS, executor.slots),
        ("forgotten", _FORGET_SLOTS, executor.forgotten),
    ):
        if slots:
            rows = as_json([msgspec.structs.asdict(each) | _named(key) for each in slots])
            transaction.run(statement, **{parameter: rows})
    if executor.revised:
        revised = [
            {"id": each.workload.id, "terms": each.workload.terms, "document": each.document}
            for each in executor.revised
        ]
        transaction.run(_REVISE, revised=as_json(revised))
    journals.save(transaction, journal, executor.revised, origin=origin)
    if executor.started:
        if len(journals.insert_workloads(transaction, arrivals)) < len(executor.started):
            raise Contended  # A random name was taken. The next try draws others.
        journals.save(transaction, arrivals, executor.started, inserted=True, origin=origin)


def save(transaction: Transaction, plan: Plan) -> None:
    """Stores the rollout and its status, and notifies those who wait for `/v1/settled`."""
    transaction.run(
        """
        INSERT INTO rollouts VALUES (
            :namespace, :name, CAST(:rollout AS json), CAST(:status AS json), CAST(:nodes AS text[]), :due_at
        ) ON CONFLICT (namespace, name) DO UPDATE
        SET rollout = excluded.rollout, status = excluded.status, awaited_nodes = excluded.awaited_nodes,
            due_at = excluded.due_at
        """,
        rollout=as_json(plan.rollout),
        status=plan.status and as_json(plan.status),
        nodes=plan.awaited_nodes,
        due_at=plan.due_at,
        **_named(plan.rollout),
    )
    transaction.notify()


def delete(transaction: Transaction, key: Key) -> None:
    transaction.run(f"DELETE FROM rollouts WHERE {_OURS}", **_named(key))
    transaction.notify()


def postpone(transaction: Transaction, key: Key, until: datetime, message: str) -> None:
    transaction.run(
        f"""
        UPDATE rollouts SET due_at = :until,
                            status = (status::jsonb || jsonb_build_object('message', CAST(:message AS text)))::json
        WHERE {_OURS}
        """,
        until=until,
        message=message,
        **_named(key),
    )


def forget(transaction: Transaction, key: Key) -> None:
    """Forgets the spec that was undone. The rollout is read under its lock, because a worker may be advancing it."""
    locks.lock_rollout(transaction, key, wait=True)
    if rollout := find(transaction, key):
        transaction.run(
            "UPDATE rollouts SET rollout = CAST(:rollout AS json) WHERE namespace = :namespace AND name = :name",
            rollout=as_json(replace(rollout, applied=None, undone=False)),
            namespace=key.namespace,
            name=key.name,
        )
