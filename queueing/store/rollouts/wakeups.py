"""Waking rollouts, in the transaction of whatever concerns them. Without SystemWorkloads, nothing here runs any SQL."""

from collections.abc import Collection

from queueing.model.config.manifest import Key
from queueing.model.instances import KIND, rollout_group
from queueing.model.lifecycle import instances
from queueing.model.lifecycle.journal import Journal
from queueing.store import locks
from queueing.store.database import Transaction
from queueing.store.scheduling import wakeups
from queueing.store.workloads import records

# One sequence numbers both kinds of wake-up, so that one horizon covers them.
_WAKE = """
    INSERT INTO rollout_wakeups (id, domain, origin)
    SELECT nextval('wakeups_id_seq'), domain, CAST(:origin AS bigint) FROM ({}) woken (domain) RETURNING domain
"""
_NAMED = "SELECT unnest(CAST(:domains AS text[]))"
_DOMAIN = "'system/' || namespace || '/' || name"


def wake(transaction: Transaction, domains: Collection[str], origin: int | None = None) -> None:
    transaction.run(_WAKE.format(_NAMED), domains=list(domains), origin=origin)


def follow(transaction: Transaction, journal: Journal, origin: int | None) -> None:
    """Call before the journal is saved, since this may add to it."""
    changed = [each for each in journal.changed.values() if each.terms.system_workload]
    vacated = list(journal.vacated) if journal.vacated and journal.catalog.of_kind(KIND) else []
    if not changed and not vacated:
        return
    if gone := [each.id for each in changed if each.id in journal.deleted]:
        _hand_over(transaction, journal, gone)
    woken = transaction.rows(
        _WAKE.format(f"{_NAMED} UNION SELECT {_DOMAIN} FROM rollouts WHERE awaited_nodes && CAST(:nodes AS text[])"),
        domains=list({rollout_group(each.namespace, each.terms.system_workload or "") for each in changed}),
        nodes=vacated,
        origin=origin,
    )
    journal.rollouts.update(row[0] for row in woken)


def _hand_over(transaction: Transaction, journal: Journal, gone: list[int]) -> None:
    """A replacement joins the line as its room is freed, so that no pass gives that away without having seen it.

    Waiting for its lock could deadlock. If it is taken, the rollout lets the replacement in a moment later.
    """
    which = "JOIN posts p ON p.workload_id = w.id WHERE p.leaving_id = ANY(CAST(:gone AS bigint[]))"
    locked = locks.try_lock_workloads(transaction, which, gone=gone)
    journal.actor = None
    for record in records.by_id(transaction, locked.keys() - journal.changed.keys()):
        instances.let_in(journal, record.workload)


def reconfigured(transaction: Transaction, changed: Collection[Key]) -> set[str]:
    """Returns the domains of the rollouts that it woke."""
    keys = {key for key in changed if key.kind == KIND}
    if any(key.kind != KIND for key in changed):
        keys.update(transaction.catalog.of_kind(KIND))
    if domains := {rollout_group(key.namespace, key.name) for key in keys}:
        wake(transaction, domains)
    return domains


def wake_due(transaction: Transaction) -> list[str]:
    """Turns timers into wake-ups. Returns their domains."""
    woken = transaction.rows(
        f"""
        WITH due AS (
            UPDATE rollouts SET due_at = NULL WHERE (namespace, name) IN (
                SELECT namespace, name FROM rollouts WHERE due_at <= :now FOR NO KEY UPDATE SKIP LOCKED
            ) RETURNING {_DOMAIN}
        ) {_WAKE.format("SELECT * FROM due")}
        """,
        now=transaction.now,
        origin=None,
    )
    return [row[0] for row in woken]


def postpone(transaction: Transaction, domain: str) -> None:
    """Its wake-ups give way to one new one, which whoever waits for the workers to catch up does not wait for."""
    if consume(transaction, domain) is not None:
        transaction.run(
            f"""
            INSERT INTO rollout_wakeups (id, domain, created_at)
            VALUES (nextval('wakeups_id_seq'), :domain, {wakeups.POSTPONED})
            """,
            domain=domain,
        )


def consume(transaction: Transaction, domain: str) -> int | None:
    """Returns their oldest origin, if there were any."""
    origin: int | None = transaction.value(
        """
        WITH consumed AS (DELETE FROM rollout_wakeups WHERE domain = :domain RETURNING coalesce(origin, id) AS origin)
        SELECT min(origin) FROM consumed
        """,
        domain=domain,
    )
    return origin
