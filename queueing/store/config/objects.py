"""Stores changes of configuration, and reads the workloads and quota that depend on an object."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from queueing.model.config import regrouping
from queueing.model.config.catalog import Catalog
from queueing.model.config.changes import affected_queues, changed_health
from queueing.model.config.manifest import Key, Manifest
from queueing.model.errors import Conflict
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason
from queueing.store import locks
from queueing.store.agents import presence
from queueing.store.config import node_groups, node_statuses
from queueing.store.rollouts import wakeups
from queueing.store.scheduling import budget_accounts
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import journals

_UNFINISHED = "w.state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive')"
_WORKLOAD = "'workload ' || w.namespace || '/' || w.name"


def begin(transaction: Transaction) -> None:
    """Takes the apply lock and reads the catalog. Changes take turns, because each is judged against all the rest."""
    locks.lock_apply(transaction)
    transaction.observe()


def change(transaction: Transaction, changes: Mapping[Key, Manifest | None]) -> set[str]:
    """Stores a new revision, makes it the transaction's catalog, and returns the scheduling groups that it woke.

    A Node's status is stored here only when the Node is new. `node_statuses.change` stores any later one.
    """
    before = transaction.catalog
    after = before.changed(before.revision + 1, changes)
    affected = affected_queues(before, after, changes)
    kept = sorted(name for name in affected if after.has_queue(name))
    woken = {after.scheduling_group_of(name) for name in kept}
    nodes, flavors = changed_health(before, after, changes)
    for_nodes = node_groups.groups_to_lock(transaction, after, changes, flavors)
    left = {before.scheduling_group_of(name) for name in affected if before.has_queue(name)}
    locks.lock_groups(transaction, woken | left | for_nodes)
    woken.update(filter(after.places_pods, for_nodes))  # A worker that finds one of them locked leaves it to us.
    # Nobody may be halfway through a transition under the old rules, or the pass that follows would miss its result.
    locks.close_configuration_gate(transaction)
    # A change of status picks the queue for its wake-up by the catalog, which must not change under it.
    locks.lock_node_statuses(transaction)
    transaction.run(
        """
        WITH revised AS (UPDATE catalog SET revision = :revision),
        stored AS (
            INSERT INTO objects SELECT * FROM json_populate_recordset(NULL::objects, CAST(:objects AS json))
            ON CONFLICT (kind, namespace, name) DO UPDATE
                SET body = excluded.body, revision = excluded.revision, has_ended = excluded.has_ended
        )
        INSERT INTO cluster_queues (name, domain, layout)
        SELECT name, domain, layout FROM json_populate_recordset(NULL::cluster_queues, CAST(:queues AS json))
        ON CONFLICT (name) DO UPDATE SET domain = excluded.domain,
            -- Workloads may come to have either layout, so going back to the stored one must not look like no change.
            layout = CASE WHEN cluster_queues.layout = excluded.layout THEN excluded.layout ELSE 0 END
        """,
        revision=after.revision,
        objects=as_json(
            [
                key._asdict()
                | {
                    "body": each and msgspec.Raw(each.json),
                    "revision": after.revision,
                    "has_ended": each and each.has_ended,
                }
                for key, each in changes.items()
            ]
        ),
        queues=as_json(
            [
                {"name": name, "domain": after.scheduling_group_of(name), "layout": after.queue(name).layout}
                for name in kept
            ]
        ),
    )
    if added_or_deleted := {
        key.name: each.status if each else None
        for key, each in changes.items()
        if key.kind == "Node" and not (each and key.name in before.fleet.machines)
    }:
        node_statuses.save(transaction, added_or_deleted)
        presence.delete(transaction, [name for name, status in added_or_deleted.items() if status is None])
    nodes += node_groups.take_nodes_from_wakeups(transaction, regrouping.of_shrinking_groups(before, after))
    if removed := list(affected.difference(kept)):
        transaction.run(
            """
            WITH forgotten AS (DELETE FROM wakeups WHERE cluster_queue = ANY(CAST(:names AS text[]))),
                 emptied AS (DELETE FROM shapes WHERE cluster_queue = ANY(CAST(:names AS text[])))
            DELETE FROM cluster_queues WHERE name = ANY(CAST(:names AS text[]))
            """,
            names=removed,
        )
    transaction.catalog = after
    for name in sorted(key.name for key in changes if key.kind == "Budget"):
        budget_accounts.reconfigure(transaction, name, before.budgets.get(name), after.budgets.get(name))
    journal = Journal(after, transaction.now, transaction.draw)
    for name in kept:
        journal.wake(name, Reason.RECONFIGURED)
    if before.placing_queues:
        refuse_to_strand(transaction, regrouping.leaving_the_nodes(before, after))
        pods = node_groups.pods_by_queue(transaction, nodes, flavors)
        woken |= node_groups.add_wakeups(journal, regrouping.wakeups_for_pods(after, [Reason.RECONFIGURED], pods))
    journals.save(transaction, journal)
    return woken | wakeups.reconfigured(transaction, changes)


def refuse_to_strand(transaction: Transaction, queues: list[str]) -> None:
    """Only a group that places pods looks after them, so a queue with pods on nodes must stay in one."""
    if found := transaction.rows(
        f"""
        SELECT w.cluster_queue, {_WORKLOAD} FROM variants v JOIN workloads w ON w.id = v.workload_id
        WHERE v.reservation IS NOT NULL AND v.cluster_queue = ANY(CAST(:queues AS text[]))
          AND EXISTS (SELECT FROM placements WHERE workload_id = w.id) LIMIT 1
        """,
        queues=queues,
    ):
        raise Conflict(
            f"ClusterQueue {found[0][0]} would have no agent, no provisioner and no flavor with a topology, but "
            f"{found[0][1]} is still on nodes; let such work finish first, or set the stopPolicy to HoldAndDrain"
        )


def stored_user(transaction: Transaction, key: Key, catalog: Catalog) -> str | None:
    """Describes a workload, a webhook call or a provisioned machine that depends on the object, if there is one."""
    holders = (
        f"SELECT {_WORKLOAD} FROM variants v JOIN workloads w ON w.id = v.workload_id WHERE reservation IS NOT NULL"
    )
    match key.kind:
        case "LocalQueue":
            local = catalog.local_queue(key.namespace, key.name)
            user = transaction.value(
                f"""
                SELECT {_WORKLOAD} FROM workloads w WHERE cluster_queue = :cluster_queue AND {_UNFINISHED}
                AND namespace = :namespace AND queue = :name LIMIT 1
                """,
                cluster_queue=local and local.cluster_queue,
                namespace=key.namespace,
                name=key.name,
            )
        case "ResourceFlavor":
            user = transaction.value(
                f"""
                {holders} AND EXISTS (SELECT FROM json_object_keys(v.usage) pair WHERE starts_with(pair, :prefix))
                LIMIT 1
                """,
                prefix=f"{key.name}/",
            )
        case "AdmissionCheck":
            user = transaction.value(
                f"""
                ({holders} AND v.checks->CAST(:name AS text)->>'called' IS NOT NULL LIMIT 1) UNION ALL
                (SELECT 'an undelivered ' || (body->>'action') || ' call for workload ' || (body->>'namespace') || '/'
                        || (body->>'name') FROM hook_calls WHERE check_name = :name LIMIT 1) UNION ALL
                (SELECT 'machine ' || name || ', which its provisioner has yet to destroy' FROM provisioned_machines
                 WHERE check_name = :name LIMIT 1)
                """,
                name=key.name,
            )
        case _:
            user = None
    return None if user is None else str(user)


def workload_on(transaction: Transaction, node: str) -> str | None:
    """Describes a workload that has pods on the node, if there is one."""
    found: str | None = transaction.value(
        f"SELECT {_WORKLOAD} FROM placements p JOIN workloads w ON w.id = p.workload_id WHERE p.node = :node LIMIT 1",
        node=node,
    )
    return found


class Census(NamedTuple):
    """The number of unfinished workloads of one LocalQueue in one state."""

    cluster_queue: str
    namespace: str
    queue: str
    state: str
    workloads: int


def census(transaction: Transaction, queues: list[str]) -> list[Census]:
    rows = transaction.rows(
        f"""
        SELECT cluster_queue, namespace, queue, state, count(*) FROM workloads w
        WHERE cluster_queue = ANY(CAST(:queues AS text[])) AND {_UNFINISHED} GROUP BY 1, 2, 3, 4
        """,
        queues=queues,
    )
    return [Census(*row) for row in rows]


class Holding(NamedTuple):
    cluster_queue: str
    pair: str
    reserved: int
    """It includes what is admitted."""
    admitted: int


def holdings(transaction: Transaction, queues: list[str]) -> list[Holding]:
    rows = transaction.rows(
        """
        SELECT cluster_queue, key, sum(value::numeric),
               coalesce(sum(value::numeric) FILTER (WHERE state <> 'QuotaReserved'), 0)
        FROM variants, json_each_text(usage)
        WHERE reservation IS NOT NULL AND cluster_queue = ANY(CAST(:queues AS text[])) GROUP BY 1, 2
        """,
        queues=queues,
    )
    return [Holding(row[0], row[1], int(row[2]), int(row[3])) for row in rows]


def failing_groups(transaction: Transaction) -> dict[str, tuple[int, str]]:
    """Returns the scheduling groups whose passes fail, each with the number of failures and the latest error."""
    rows = transaction.rows("SELECT name, failures, error FROM domains WHERE failures > 0")
    return {row[0]: (row[1], row[2]) for row in rows}


class Dependant(NamedTuple):
    """A workload that depends on its queue's concurrentAdmissionPolicy."""

    cluster_queue: str
    namespace: str
    name: str
    holds_quota: bool
    """Otherwise it is pinned."""


def first_dependant(transaction: Transaction, queues: list[str]) -> Dependant | None:
    rows = transaction.rows(
        """
        SELECT cluster_queue, namespace, name, state NOT IN ('Pending', 'Inactive') FROM workloads
        WHERE cluster_queue = ANY(CAST(:queues AS text[])) AND (
            state IN ('QuotaReserved', 'Admitted', 'Evicting')
            OR (state IN ('Pending', 'Inactive') AND pinned_variant IS NOT NULL)
        ) LIMIT 1
        """,
        queues=queues,
    )
    return Dependant(*rows[0]) if rows else None
