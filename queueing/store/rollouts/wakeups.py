"""The wake-ups of rollouts, which commit with their cause. Without SystemWorkloads, a change runs no SQL here."""

from collections.abc import Collection, Iterable

from queueing.model.config.manifest import Key
from queueing.model.instances import KIND, rollout_group
from queueing.model.lifecycle import instances
from queueing.model.lifecycle.journal import Journal
from queueing.store import locks
from queueing.store.scheduling import wakeups
from queueing.store.transaction import Transaction
from queueing.store.workloads import records

# One sequence numbers both kinds of wake-up, so that one horizon covers them.
_WAKE = """
    INSERT INTO rollout_wakeups (id, domain, origin)
    SELECT nextval('wakeups_id_seq'), domain, CAST(:origin AS bigint) FROM ({}) woken (domain) RETURNING domain
"""
_NAMED = "SELECT unnest(CAST(:groups AS text[]))"
_GROUP = "'system/' || namespace || '/' || name"


def wake(transaction: Transaction, groups: Collection[str], origin: int | None = None) -> None:
    transaction.run(_WAKE.format(_NAMED), groups=list(groups), origin=origin)


def follow(transaction: Transaction, journal: Journal, origin: int | None) -> None:
    """Wakes the rollouts that the journal concerns. Call it before the journal is saved, since it may add to it."""
    changed = [each for each in journal.changed.values() if each.terms.system_workload]
    vacated = list(journal.vacated) if journal.vacated and journal.catalog.of_kind(KIND) else []
    if not changed and not vacated:
        return
    if gone := [each.id for each in changed if each.id in journal.deleted]:
        _hand_over(transaction, journal, gone)
    woken = transaction.rows(
        _WAKE.format(f"{_NAMED} UNION SELECT {_GROUP} FROM rollouts WHERE awaited_nodes && CAST(:nodes AS text[])"),
        groups=list({rollout_group(each.namespace, each.terms.system_workload or "") for each in changed}),
        nodes=vacated,
        origin=origin,
    )
    journal.rollouts.update(row[0] for row in woken)


def _hand_over(transaction: Transaction, journal: Journal, gone: list[int]) -> None:
    """Activates a replacement as its room is freed, so that no pass gives the room away without having seen it.

    Waiting for its lock could deadlock. If it is taken, the rollout lets the replacement in a moment later.
    """
    which = "JOIN posts p ON p.workload_id = w.id WHERE p.leaving_id = ANY(CAST(:gone AS bigint[]))"
    locked = locks.try_lock_workloads(transaction, which, gone=gone)
    journal.actor = None
    for record in records.by_id(transaction, locked.keys() - journal.changed.keys()):
        instances.activate_replacement(journal, record.workload)


def reconfigured(transaction: Transaction, changed: Collection[Key]) -> set[str]:
    """Wakes the SystemWorkloads that changed, or all of them if anything else did. Returns their groups."""
    keys = {key for key in changed if key.kind == KIND}
    if any(key.kind != KIND for key in changed):
        keys.update(transaction.catalog.of_kind(KIND))
    return wake_all(transaction, keys)


def wake_all(transaction: Transaction, keys: Iterable[Key]) -> set[str]:
    if groups := {rollout_group(key.namespace, key.name) for key in keys}:
        wake(transaction, groups)
    return groups


def wake_due(transaction: Transaction) -> list[str]:
    """Turns timers into wake-ups. Returns their groups."""
    woken = transaction.rows(
        f"""
        WITH due AS (
            UPDATE rollouts SET due_at = NULL WHERE (namespace, name) IN (
                SELECT namespace, name FROM rollouts WHERE due_at <= :now FOR NO KEY UPDATE SKIP LOCKED
            ) RETURNING {_GROUP}
        ) {_WAKE.format("SELECT * FROM due")}
        """,
        now=transaction.now,
        origin=None,
    )
    return [row[0] for row in woken]


def postpone(transaction: Transaction, group: str) -> None:
    """Replaces the rollout's wake-ups with a later one, which `/v1/settled` does not wait for."""
    if consume(transaction, group) is not None:
        transaction.run(
            f"""
            INSERT INTO rollout_wakeups (id, domain, created_at)
            VALUES (nextval('wakeups_id_seq'), :group, {wakeups.POSTPONED})
            """,
            group=group,
        )


def consume(transaction: Transaction, group: str) -> int | None:
    """Deletes the rollout's wake-ups, and returns their oldest origin if there were any."""
    origin: int | None = transaction.value(
        """
        WITH consumed AS (DELETE FROM rollout_wakeups WHERE domain = :group RETURNING coalesce(origin, id) AS origin)
        SELECT min(origin) FROM consumed
        """,
        group=group,
    )
    return origin
