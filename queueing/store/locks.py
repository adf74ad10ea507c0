"""Every lock that a transaction may wait for, in the order in which they are taken. Each lasts until the commit.

1. The migration lock: one migration runs at a time.
2. The apply lock: each change of configuration is judged against all the rest.
3. Scheduling groups, by name: one writer has a group's quota counters, so quota is never granted twice.
4. The configuration gate: no workload changes while the rules do.
5. The status lock: nodes' statuses commit in the order of their versions, and never beside a change of configuration.
6. A rollout: no more than `maxParallel` replacements start. Or namespaces' follow-ups, by name: a new dependant misses
   no ending.
7. Capped queues: `maxPendingWorkloads` is exact.
8. Budget accounts, by name: no balance is spent twice.
9. Workloads: changes of one workload take turns. This is the lock behind HoldFirstAdmission's pin.
10. The event counters: each event is counted once. It is never held together with 1 to 9.
11. The sums of measurements: each is added to its day once. It is never waited for, nor held with another.
12. The reasons for waiting: one worker writes them at a time. Nobody waits for it, or holds another with it.
13. The sums of the ledger: each period is summed once. Nobody waits for it either, or holds another with it.

The feed has a lock of its own, which a SQL function takes to number new events. See `store.workloads.feed`.

Other modules only claim rows of their own tables with SKIP LOCKED, as the webhook outbox does, which waits for nobody.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from queueing.model.config.manifest import Key
from queueing.model.errors import Unavailable
from queueing.model.fingerprint import fingerprint
from queueing.store.transaction import Transaction

# Advisory locks are pairs of integers. The first spells "queu".
APPLY_LOCK, CONFIGURATION_GATE, MIGRATION_LOCK, STATUS_LOCK = (f"1903519093, {number}" for number in (1, 2, 3, 4))
# Capped queues share 256 locks, so that no apply can fill Postgres's lock table.
_CAPPED_QUEUE_CLASS, _CAPPED_QUEUE_LOCKS = 1903519094, 256
_FOLLOW_UPS_CLASS = 1903519095
_MEASURED_SUMS_LOCK = "1903519093, 11"
_REASONS_LOCK = "1903519093, 12"
_LEDGER_SUMS_LOCK = "1903519093, 13"

# 1. The migration lock. A migration has no Transaction, so it runs these statements itself.

TAKE_MIGRATION_LOCK = f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
STOP_THE_SERVICE = (
    f"SELECT pg_advisory_xact_lock({APPLY_LOCK})",
    # A pass whose snapshot has the old schema revision then cannot take its group.
    "UPDATE domains SET retry_at = NULL",
    "LOCK TABLE alembic_version IN ACCESS EXCLUSIVE MODE",
)

# 2. The apply lock


def lock_apply(transaction: Transaction) -> None:
    transaction.run(f"SELECT pg_advisory_xact_lock({APPLY_LOCK})")


# 3. Scheduling groups, which are stored as `domains`. Whoever takes one also updates its row, so that a pass with an
# older snapshot fails to take it.


def try_lock_group_for_pass(transaction: Transaction, group: str) -> int | None:
    """Returns the group's epoch, or None if it is taken or backing off. Must be the transaction's first statement."""
    epoch: int | None = transaction.value(
        """
        SELECT epoch FROM domains WHERE name = :group AND (retry_at IS NULL OR retry_at <= now())
        FOR NO KEY UPDATE SKIP LOCKED
        """,
        group=group,
    )
    return epoch


def try_lock_group(transaction: Transaction, group: str) -> bool:
    statement = """
        UPDATE domains SET epoch = epoch
        WHERE name = (SELECT name FROM domains WHERE name = :group FOR NO KEY UPDATE SKIP LOCKED)
    """
    return bool(transaction.run(statement, group=group))


def lock_groups(transaction: Transaction, groups: Iterable[str]) -> None:
    """Also creates those that are new, and ends any back-off."""
    transaction.run(
        """
        INSERT INTO domains (name) SELECT unnest(CAST(:names AS text[]))
        ON CONFLICT (name) DO UPDATE SET retry_at = NULL
        """,
        names=sorted(groups),
    )


# 4. The configuration gate

SHARE_CONFIGURATION_GATE = f"SELECT pg_advisory_xact_lock_shared({CONFIGURATION_GATE})"
"""`Database.workload_transaction` sends this together with BEGIN."""


def close_configuration_gate(transaction: Transaction) -> None:
    """For changes of configuration. Waits for the changes of workloads that are under way, and keeps new ones out."""
    transaction.run(f"SELECT pg_advisory_xact_lock({CONFIGURATION_GATE})")


# 5. The status lock. A change of a node's status takes no other. A change of configuration takes it only once it has
# the groups and the gate, so a status waits only for other statuses and for an apply.


def lock_node_statuses(transaction: Transaction) -> None:
    transaction.run(f"SELECT pg_advisory_xact_lock({STATUS_LOCK})")


# 6. A rollout, or namespaces' follow-ups


def lock_rollout(transaction: Transaction, key: Key, *, wait: bool) -> bool:
    """Returns false if there is no such rollout, or if it is taken and `wait` is false."""
    statement = f"""
        SELECT clock_timestamp() FROM (
            SELECT FROM rollouts WHERE namespace = :namespace AND name = :name
            FOR NO KEY UPDATE {"" if wait else "SKIP LOCKED"}
        ) locked
    """
    if now := transaction.value(statement, namespace=key.namespace, name=key.name):
        transaction.now = now
    return now is not None


def lock_follow_ups(transaction: Transaction, namespaces: Iterable[str]) -> None:
    transaction.run(
        f"SELECT pg_advisory_xact_lock({_FOLLOW_UPS_CLASS}, key) FROM unnest(CAST(:keys AS integer[])) key",
        keys=sorted({fingerprint(name) % 2**31 for name in namespaces}),
    )


def try_lock_follow_ups(transaction: Transaction, namespace: str) -> bool:
    statement = f"SELECT pg_try_advisory_xact_lock({_FOLLOW_UPS_CLASS}, CAST(:key AS integer))"
    return bool(transaction.value(statement, key=fingerprint(namespace) % 2**31))


# 7. Capped queues


def lock_capped_queues(transaction: Transaction, cluster_queues: Iterable[str]) -> None:
    transaction.run(
        f"SELECT pg_advisory_xact_lock({_CAPPED_QUEUE_CLASS}, key) FROM unnest(CAST(:keys AS integer[])) key",
        keys=sorted({fingerprint(name) % _CAPPED_QUEUE_LOCKS for name in cluster_queues}),
    )


# 8. Budget accounts


def lock_accounts(transaction: Transaction, budgets: Collection[str], *, wait: bool = True) -> None:
    """In a pass, this fails if another pass has changed one of them since the snapshot."""
    if budgets:
        transaction.run(
            f"""
            SELECT FROM accounts WHERE budget = ANY(CAST(:budgets AS text[]))
            ORDER BY budget FOR NO KEY UPDATE {"" if wait else "NOWAIT"}
            """,
            budgets=list(budgets),
        )


def try_lock_accounts(transaction: Transaction, condition: str, /, **parameters: Any) -> list[str]:
    """Locks the accounts that meet the condition and are free, and returns their budgets."""
    statement = f"SELECT budget FROM accounts WHERE {condition} FOR NO KEY UPDATE SKIP LOCKED"
    return [row[0] for row in transaction.rows(statement, **parameters)]


# 9. Workloads. A transaction that waits for one keeps its other locks, and through the gate can hold up every write.
# So transactions skip a locked workload, or wait for it only briefly.

BRIEF_SECONDS = 0.25
"""Long enough for a request that has the row to commit."""
# FOR UPDATE, because the change may delete the row, and must not wait for a weaker lock then.
_LOCK_WORKLOADS = "SELECT w.id, w.version FROM workloads w {which} FOR UPDATE OF w"
_WITH_IDS = "WHERE w.id = ANY(CAST(:ids AS bigint[])) ORDER BY w.id"


class Locked(Unavailable):
    """Another transaction holds the row of a workload that the work needs."""

    def __init__(self, detail: str, resume: Callable[[], Any] | None = None) -> None:
        super().__init__(detail)
        self.resume = resume
        """Does the rest of the work, if a part of it has been committed."""


def locked_error(namespace: str, name: str) -> Locked:
    return Locked(f"Workload {namespace}/{name} is locked by another transaction; nothing was changed, so try again")


def try_lock_workloads(transaction: Transaction, which: str, /, **parameters: Any) -> dict[int, int]:
    """Locks the selected workloads that are free, and returns the version of each by its id.

    `which` is the SQL that follows `FROM workloads w`. Read the workloads in a later statement, since a locking
    statement sees the newest state of the locked row only, and not of its variants.
    """
    statement = _LOCK_WORKLOADS.format(which=which)
    # The time is read again, so that no change is dated before one that had the workload first.
    ids, versions, transaction.now = transaction.rows(
        f"SELECT array_agg(id), array_agg(version), clock_timestamp() FROM ({statement} SKIP LOCKED) locked",
        **parameters,
    )[0]
    return dict(zip(ids or (), versions or (), strict=True))


def wait_for_workloads(transaction: Transaction, seconds: float, which: str, /, **parameters: Any) -> None:
    """Locks all the selected workloads, or none of them if that takes longer than `seconds`."""
    transaction.run_within(seconds, _LOCK_WORKLOADS.format(which=which), **parameters)


def lock_workloads(
    transaction: Transaction, ids: Collection[int], seconds: float = 0
) -> tuple[dict[int, int], set[int]]:
    """Returns the versions of those that it locked, and the ids that others still hold after `seconds`.

    A deleted workload is in neither.
    """
    versions = try_lock_workloads(transaction, _WITH_IDS, ids=list(ids)) if ids else {}
    if not (rest := [id for id in ids if id not in versions]):
        return versions, set()
    if seconds:
        wait_for_workloads(transaction, seconds, _WITH_IDS, ids=rest)
        versions |= try_lock_workloads(transaction, _WITH_IDS, ids=rest)
    existing = transaction.rows("SELECT id FROM workloads WHERE id = ANY(CAST(:ids AS bigint[]))", ids=rest)
    return versions, {row[0] for row in existing} - versions.keys()


def locked_together_with(transaction: Transaction, ids: Collection[int], group: str) -> set[int]:
    """Returns the group's other unfinished workloads that the transactions which hold these have locked."""
    # A row's xmax names whoever locked it last.
    rows = transaction.rows(
        """
        SELECT id FROM workloads
        WHERE cluster_queue = ANY(ARRAY(SELECT name FROM cluster_queues WHERE domain = :group))
          AND state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive')
          AND xmax = ANY(ARRAY(
              SELECT DISTINCT xmax FROM workloads WHERE id = ANY(CAST(:ids AS bigint[])) AND xmax <> '0'
          ))
        """,
        ids=list(ids),
        group=group,
    )
    return {row[0] for row in rows}


# 10. The event counters


def lock_event_counters(transaction: Transaction) -> int:
    """Returns the position of the last event that has been counted."""
    return int(transaction.value("SELECT position FROM tallying FOR NO KEY UPDATE"))


# 11. The sums of measurements


def try_lock_measured_sums(transaction: Transaction) -> bool:
    return bool(transaction.value(f"SELECT pg_try_advisory_xact_lock({_MEASURED_SUMS_LOCK})"))


# 12. The reasons for waiting


def try_lock_reasons(transaction: Transaction) -> bool:
    return bool(transaction.value(f"SELECT pg_try_advisory_xact_lock({_REASONS_LOCK})"))


# 13. The sums of the ledger


def try_lock_ledger_sums(transaction: Transaction) -> bool:
    return bool(transaction.value(f"SELECT pg_try_advisory_xact_lock({_LEDGER_SUMS_LOCK})"))
