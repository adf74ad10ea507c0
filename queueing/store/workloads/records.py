"""Reads workloads with their variants from Postgres, and locks them first if they are to be changed."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec

from queueing.model.lifecycle.journal import Journal
from queueing.model.record import Record
from queueing.model.workload import Variant, Workload
from queueing.store import locks
from queueing.store.bridges import removed
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import outages

Name = tuple[str, str]
"""A namespace and a name."""

AGGREGATE = """
    row_to_json(w)::text, (SELECT json_agg(v ORDER BY v.rank) FROM variants v WHERE v.workload_id = w.id)::text
"""
"""The two columns that `decode` reads, for a `workloads` row called `w`."""
NOT_AMONG = "NOT IN (SELECT unnest(CAST(:without AS bigint[])))"
"""SQL that follows an id to exclude `:without`. Postgres hashes this list, but would search an array for every row."""
_RECORD = f"""
    SELECT {AGGREGATE}, s.document::text, s.labels::text,
           (SELECT expires_at FROM leases l WHERE l.workload_id = w.id AND l.attempt = w.attempt),
           (SELECT alive_at FROM leases l WHERE l.workload_id = w.id AND l.attempt = w.attempt),
           ({outages.RECENT})
    FROM workloads w JOIN submissions s ON s.workload_id = w.id
"""
_NAMED = """
    JOIN (SELECT each->>0 AS namespace, each->>1 AS name FROM json_array_elements(CAST(:names AS json)) each) wanted
      ON (w.namespace, w.name) = (wanted.namespace, wanted.name)
"""

_workload = msgspec.json.Decoder(Workload).decode
_variants = msgspec.json.Decoder(list[Variant]).decode


def decode(workload: str, variants: str | None) -> Workload:
    decoded = _workload(workload)
    decoded.variants = _variants(variants or "[]")
    return decoded


def changed_variants(workload: Workload, as_read: str | None) -> list[Variant]:
    """Returns the variants that differ from their rows, or all if those are unknown."""
    stored = {variant.name: variant for variant in _variants(as_read or "[]")}
    return [variant for variant in workload.variants if variant != stored.get(variant.name)]


def where(transaction: Transaction, condition: str, /, **parameters: object) -> list[Workload]:
    """The condition is on a `workloads` row called `w`, and may end in an order or a limit."""
    rows = transaction.rows(f"SELECT {AGGREGATE} FROM workloads w WHERE {condition}", **parameters)
    return [decode(*row) for row in rows]


def with_ids(transaction: Transaction, ids: Collection[int]) -> list[Workload]:
    return where(transaction, "w.id = ANY(CAST(:ids AS bigint[]))", ids=list(ids)) if ids else []


def _record(row: Sequence[Any]) -> Record:
    return Record(decode(row[0], row[1]), msgspec.json.decode(row[2]), msgspec.json.decode(row[3]), row[4])


def _named(records: Iterable[Record]) -> dict[Name, Record]:
    return {(record.workload.namespace, record.workload.name): record for record in records}


def find(transaction: Transaction, names: Iterable[Name]) -> dict[Name, Record]:
    return _named(map(_record, transaction.rows(_RECORD + _NAMED, names=as_json(set(names)))))


def by_id(transaction: Transaction, ids: Collection[int]) -> list[Record]:
    return [_record(row) for row in _rows_by_id(transaction, ids)]


def for_change(transaction: Transaction, journal: Journal, locked: Collection[int]) -> list[Record]:
    """Reads locked workloads, and gives the journal their last heartbeats, which limit backdating of late results."""
    rows = _rows_by_id(transaction, locked)
    records = [_record(row) for row in rows]
    journal.alive_at |= {each.workload.id: row[5] for each, row in zip(records, rows, strict=True) if row[5]}
    journal.variants_as_read |= {each.workload.id: row[1] for each, row in zip(records, rows, strict=True)}
    journal.outage_since = rows[0][6] if rows else journal.outage_since
    return records


def _rows_by_id(transaction: Transaction, ids: Collection[int]) -> Sequence[Sequence[Any]]:
    if not ids:
        return []
    return transaction.rows(_RECORD + "WHERE w.id = ANY(CAST(:ids AS bigint[])) ORDER BY w.id", ids=list(ids))


def try_lock(
    transaction: Transaction, journal: Journal, names: Iterable[Name]
) -> tuple[dict[Name, Record], dict[Name, int]]:
    """Locks and reads the workloads that are free. Also returns the ids of those that another transaction holds."""
    wanted = set(names)
    locked = locks.try_lock_workloads(transaction, _NAMED, names=as_json(wanted))
    records = _named(for_change(transaction, journal, locked))
    return records, _ids(transaction, wanted - records.keys())


def lock(transaction: Transaction, names: Iterable[Name]) -> dict[Name, Record]:
    """Locks and reads the workloads. It waits briefly for those that are locked, and then leaves them out."""
    locked, _ = locks.lock_workloads(transaction, _ids(transaction, set(names)).values(), locks.BRIEF_SECONDS)
    return _named(by_id(transaction, locked))


def wait_until_free(transaction: Transaction, names: Iterable[Name], seconds: float) -> None:
    """Call this in a transaction that does nothing else, so that the wait blocks nobody."""
    locks.wait_for_workloads(transaction, seconds, f"{_NAMED} ORDER BY w.id", names=as_json(set(names)))


def _ids(transaction: Transaction, names: set[Name]) -> dict[Name, int]:
    if not names:
        return {}
    rows = transaction.rows(f"SELECT w.namespace, w.name, w.id FROM workloads w {_NAMED}", names=as_json(names))
    return {(namespace, name): id for namespace, name, id in rows}


def lock_due(transaction: Transaction, limit: int, without: Collection[int]) -> list[int]:
    which = f"WHERE due_at <= :now AND id {NOT_AMONG} ORDER BY due_at LIMIT :limit"
    return list(locks.try_lock_workloads(transaction, which, now=transaction.now, limit=limit, without=list(without)))


def lock_with_expired_leases(transaction: Transaction, limit: int, without: Collection[int]) -> list[int]:
    which = f"""
        JOIN leases l ON l.workload_id = w.id WHERE l.expires_at <= :now AND l.workload_id {NOT_AMONG}
        ORDER BY l.expires_at LIMIT :limit
    """
    return list(locks.try_lock_workloads(transaction, which, now=transaction.now, limit=limit, without=list(without)))


def take_expired_leases(
    transaction: Transaction, journal: Journal, locked: Collection[int]
) -> list[tuple[Workload, int]]:
    """Deletes the expired leases. Returns each one's workload and attempt."""
    found = {record.workload.id: record.workload for record in for_change(transaction, journal, locked)}
    # A heartbeat may have come in before the lock, so the expiry is checked again.
    expired = transaction.rows(
        """
        DELETE FROM leases WHERE workload_id = ANY(CAST(:ids AS bigint[])) AND expires_at <= :now
        RETURNING workload_id, attempt
        """,
        ids=list(locked),
        now=transaction.now,
    )
    return [(found[id], attempt) for id, attempt in expired]


def delete_finished_before(transaction: Transaction, moment: datetime, limit: int) -> int:
    which = "WHERE finished_at < :moment ORDER BY finished_at LIMIT :limit"
    ids = list(locks.try_lock_workloads(transaction, which, moment=moment, limit=limit))
    removed.note(transaction, ids)
    return transaction.run(
        """
        WITH own AS (DELETE FROM dependencies WHERE dependant_id = ANY(CAST(:ids AS bigint[])))
        DELETE FROM workloads WHERE id = ANY(CAST(:ids AS bigint[]))
        """,
        ids=ids,
    )


def count_pending(transaction: Transaction, cluster_queue: str, local: tuple[str, str] | None, most: int) -> int:
    """Counts the Pending and Inactive workloads of a ClusterQueue, or of one of its LocalQueues, up to `most`.

    It includes the elements that workers have yet to run again.
    """
    # The concatenation keeps Postgres from using the namespace's index, where it would read more rows.
    own = "AND (namespace || '/' || queue) = :local" if local else ""
    counted = transaction.value(
        f"""
        SELECT count(*) FROM (
            SELECT FROM workloads WHERE cluster_queue = :queue AND state IN ('Pending', 'Inactive') {own}
            UNION ALL SELECT FROM follow_ups f WHERE action = 'Rerun' AND (
                SELECT cluster_queue = :queue AND state = 'Finished' {own} FROM workloads WHERE id = f.workload_id
            ) LIMIT :most
        ) waiting
        """,
        queue=cluster_queue,
        local=local and "/".join(local),
        most=most,
    )
    return int(counted)
