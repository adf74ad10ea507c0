"""Writes a journal to Postgres, mostly in a single statement however many workloads it holds.

The caller must hold those workloads' row locks.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import msgspec
from sqlalchemy import Table

from queueing.model.config.rules import PLAIN_LAYOUT
from queueing.model.lifecycle.journal import Journal
from queueing.model.node_loads import load_of
from queueing.model.record import Record
from queueing.model.states import RUNNING
from queueing.model.workload import Variant, Workload
from queueing.store import tables
from queueing.store.bridges import removed
from queueing.store.pipelines import follow_ups
from queueing.store.reporting import race_sums
from queueing.store.rollouts import wakeups
from queueing.store.transaction import Transaction, Writes, as_json
from queueing.store.workloads import feed
from queueing.store.workloads.records import changed_variants
from queueing.store.workloads.rows import Columns


def _rows(table: Table, parameter: str) -> str:
    return f"json_populate_recordset(NULL::{table.name}, CAST(:{parameter} AS json))"


_FIXED = ("uid", "namespace", "name", "owner", "queue", "cluster_queue", "terms", "created_at")
_WORKLOAD, _CHANGED_WORKLOAD = Columns(tables.workloads), Columns(tables.workloads, without=_FIXED)
_VARIANT, _CHANGED_VARIANT = Columns(tables.variants), Columns(tables.variants, without=["cluster_queue"])
_SUBMISSION, _HOLDING = Columns(tables.submissions), Columns(tables.past_holdings, without=["labels"])
_PAST = ", ".join("s.labels" if each.name == "labels" else f"past.{each.name}" for each in tables.past_holdings.c)
_WRITES = {
    "workloads": f"""
        UPDATE workloads w SET {_CHANGED_WORKLOAD.assignments("new", ["id"])}
        FROM {_CHANGED_WORKLOAD.rows("workloads")} new WHERE w.id = new.id""",
    # An upsert costs about twice as much as either of these, so it is kept for races, whose variants come and go.
    "new_variants": f"INSERT INTO variants SELECT * FROM {_VARIANT.rows('new_variants')}",
    "plain_variants": f"""
        UPDATE variants v SET {_CHANGED_VARIANT.assignments("new", ["workload_id", "name"])}
        FROM {_CHANGED_VARIANT.rows("plain_variants")} new
        WHERE (v.workload_id, v.name) = (new.workload_id, new.name)""",
    "variants": f"""
        INSERT INTO variants SELECT * FROM {_VARIANT.rows("variants")}
        ON CONFLICT (workload_id, name)
        DO UPDATE SET {_VARIANT.assignments("excluded", ["workload_id", "name"])}""",
    "dropped_variants": f"""
        DELETE FROM variants v USING {_rows(tables.variants, "dropped_variants")} gone
        WHERE (v.workload_id, v.name) = (gone.workload_id, gone.name)""",
    "new_submissions": f"INSERT INTO submissions SELECT * FROM {_SUBMISSION.rows('new_submissions')}",
    "submissions": f"""
        INSERT INTO submissions SELECT * FROM {_SUBMISSION.rows("submissions")}
        ON CONFLICT (workload_id) DO UPDATE SET labels = excluded.labels""",
    "deleted": """
        DELETE FROM workloads WHERE id = ANY(ARRAY(SELECT json_array_elements_text(CAST(:deleted AS json))::bigint))""",
    "deleted_dependants": """
        DELETE FROM dependencies
        WHERE dependant_id = ANY(ARRAY(SELECT json_array_elements_text(CAST(:deleted_dependants AS json))::bigint))""",
    "leases": f"""
        INSERT INTO leases SELECT * FROM {_rows(tables.leases, "leases")}
        ON CONFLICT (workload_id, attempt) DO UPDATE SET expires_at = excluded.expires_at,
                      alive_at = greatest(leases.alive_at, excluded.alive_at)""",
    "past_holdings": f"""
        INSERT INTO past_holdings
        SELECT {_PAST}
        FROM {_HOLDING.rows("past_holdings")} past JOIN submissions s USING (workload_id)""",
    "corrections": """
        UPDATE past_holdings p
        SET ended_at = new.ended_at, reason = 'Finished', preemptor_namespace = NULL, preemptor_name = NULL
        FROM json_to_recordset(CAST(:corrections AS json))
             new (reservation bigint, lost_at timestamptz, ended_at timestamptz)
        WHERE p.ended_at = new.lost_at AND p.reservation = new.reservation""",
    "late": race_sums.NOTE_LATE,
    "wakeups": f"""
        INSERT INTO wakeups (cluster_queue, origin, causes, shapes, left_shapes, released, released_by, nodes)
        SELECT cluster_queue, origin, causes, shapes, left_shapes, released, released_by, nodes
        FROM {_rows(tables.wakeups, "wakeups")}""",
    "moved": """
        DELETE FROM placements
        WHERE workload_id = ANY(ARRAY(SELECT json_array_elements_text(CAST(:moved AS json))::bigint)) RETURNING 1""",
    # Counting the old rows makes Postgres delete them first.
    "placements": f"""
        INSERT INTO placements SELECT * FROM {_rows(tables.placements, "placements")}
        WHERE (SELECT count(*) FROM write_moved) >= 0""",
    "vacated": "INSERT INTO vacancies (node, load) SELECT * FROM json_each(CAST(:vacated AS json))",
    "settlements": f"""
        INSERT INTO settlements (budget, usage, hold_seconds, admitted_at, ended_at)
        SELECT budget, usage, hold_seconds, admitted_at, ended_at FROM {_rows(tables.settlements, "settlements")}""",
    "calls": f"""
        INSERT INTO hook_calls (reservation, check_name, body)
        SELECT reservation, check_name, body FROM {_rows(tables.hook_calls, "calls")}""",
    # Its id is drawn here, after every lock and read, which is what makes the feed's order causal.
    "events": "INSERT INTO new_events (lines) VALUES (:events)",
}


def insert_workloads(transaction: Transaction, journal: Journal) -> set[int]:
    """Inserts the journal's new workloads. Returns the ids of those whose names were free."""
    transaction.expect_new_rows(len(journal.changed))
    # ON CONFLICT alone would wait for whoever is updating the workload of that name.
    inserted = transaction.rows(
        f"""
        INSERT INTO workloads SELECT * FROM {_WORKLOAD.rows("workloads")} new
        WHERE (SELECT id FROM workloads w WHERE (w.namespace, w.name) = (new.namespace, new.name)) IS NULL
          AND (SELECT id FROM arrays a WHERE (a.namespace, a.name) = (new.namespace, new.name)) IS NULL
        ORDER BY namespace, name, id
        ON CONFLICT (namespace, name) DO NOTHING RETURNING id
        """,
        workloads=_WORKLOAD.of(journal.changed.values()),
    )
    return {row[0] for row in inserted}


def _placements(workload: Workload) -> Iterator[dict[str, Any]]:
    for variant, pod_set in product(workload.variants, workload.pod_sets):
        if held := variant.assignment.get(pod_set.name):
            shared = {
                "workload_id": workload.id,
                "variant": variant.name,
                "pod_set": pod_set.name,
                "flavors": sorted(set(held.flavors.values())),
                "namespace": workload.namespace,
                "repels": any(not term.weight for term in pod_set.anti_affinity),
            }
            for node, pods in held.nodes.items():
                yield shared | {"node": node, "pods": pods, "usage": load_of(pod_set, pods)}


def _variant_rows(journal: Journal, workloads: list[Workload], inserted: bool) -> dict[str, str]:
    """Returns the variants to write, by the name of the statement."""
    rows: dict[str, list[Variant]] = {"new_variants": [], "plain_variants": [], "variants": []}
    # When a queue stops racing, its workloads drop their variants and gain a plain one, which has no row yet.
    replaced = {id for id, _ in journal.dropped_variants}
    for workload in workloads:
        as_read = journal.variants_as_read.pop(workload.id, None)
        if inserted:
            rows["new_variants"] += workload.variants
        elif workload.id in replaced:
            rows["variants"] += workload.variants
        elif workload.layout == PLAIN_LAYOUT:
            rows["plain_variants"] += workload.variants
        else:
            rows["variants"] += changed_variants(workload, as_read)
    # The unique index is checked row by row, so a migration's old variant must leave before the new one enters.
    rows["variants"].sort(key=lambda variant: variant.state in RUNNING)
    return {name: (_CHANGED_VARIANT if name == "plain_variants" else _VARIANT).of(rows[name]) for name in rows}


def save(
    transaction: Transaction,
    journal: Journal,
    records: Sequence[Record] = (),
    *,
    inserted: bool = False,
    origin: int | None = None,
    also: Writes | None = None,
) -> None:
    """Writes all that the journal holds.

    `records` are the submissions that are new or relabelled. `inserted` says that `insert_workloads` has written the
    workloads' rows. `origin` is given to the wake-ups. `also` adds statements.
    """
    wakeups.follow(transaction, journal, origin)
    kept = [workload for workload in journal.changed.values() if workload.id not in journal.deleted]
    dropped = [{"workload_id": id, "name": name} for id, name in journal.dropped_variants if id not in journal.deleted]
    if dropped:
        transaction.run(_WRITES["dropped_variants"], dropped_variants=as_json(dropped))
    if in_kubernetes := [id for id in journal.deleted if journal.changed[id].terms.kubernetes]:
        removed.note(transaction, in_kubernetes)
    rows: dict[str, Any] = {
        "workloads": "" if inserted else _CHANGED_WORKLOAD.of(kept),
        **_variant_rows(journal, kept, inserted),
        "new_submissions" if inserted else "submissions": _SUBMISSION.of(
            each for each in records if each.workload.id not in journal.deleted
        ),
        "deleted": journal.deleted,
        "deleted_dependants": [id for id in journal.deleted if journal.changed[id].terms.after],
        "moved": journal.moved,
        "placements": [row for each in kept if each.id in journal.moved for row in _placements(each)],
        "settlements": journal.charges,
        "vacated": journal.vacated,
        "past_holdings": _HOLDING.of(journal.past_holdings),
        "corrections": journal.corrections,
        "late": race_sums.late_end(journal),
        "leases": [lease for id, lease in journal.leases.items() if id not in journal.deleted],
        "wakeups": [msgspec.structs.asdict(each) | {"origin": origin} for each in journal.wakeups.values()],
        "calls": [{"reservation": each.reservation, "check_name": each.check, "body": each} for each in journal.calls],
        "events": feed.lines(journal.events),
    }
    writes = {name: (_WRITES[name], value) for name, value in rows.items()} | (also or {})
    if journal.endings:
        writes |= follow_ups.writes(transaction, journal, origin)
    transaction.write(writes)
    # Nobody waits for a mere heartbeat.
    if journal.events or journal.notices or (origin is not None and any(value for _, value in writes.values())):
        transaction.notify(journal.notices)
