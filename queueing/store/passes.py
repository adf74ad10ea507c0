"""The store's side of a pass: lock the domain, read its snapshot, write its decisions.

A pass runs at REPEATABLE READ, so what the scheduler reads on demand agrees with the counters that it began with. Every
pass and every apply updates the domain's row, so a snapshot older than either cannot take the lock. Locking a workload
that has changed since the snapshot fails too, and the pass is then dropped whole.
"""

from collections.abc import Collection

import msgspec

from queueing.model.states import Reason
from queueing.model.wakeup import Wakeup
from queueing.scheduling.snapshot import Decisions, QueueState, Snapshot
from queueing.store import accounts, saving, workloads
from queueing.store.backlog import StoredBacklog, decode_shapes
from queueing.store.database import SET_UP, Contended, Transaction

ISOLATION = "REPEATABLE READ"
RECONCILE_AT_ONCE = 2000

_OF_DOMAIN = "FROM wakeups WHERE cluster_queue = ANY(ARRAY(SELECT name FROM queues))"
_WAKEUP = """
    cluster_queue, causes, shapes, left_shapes, released, released_by, nodes, coalesce(origin, id) AS origin, created_at
"""
_STATE = """
    WITH queues AS (SELECT name, usage, preemptor, booking, past_use FROM cluster_queues WHERE domain = :domain),
         consumed AS ({})
    SELECT (SELECT min(origin) FROM consumed),
           (SELECT date_part('epoch', clock_timestamp() - min(created_at)) FROM consumed),
           (SELECT json_agg(consumed) FROM consumed)::text,
           (SELECT json_agg(queues ORDER BY name) FROM queues)::text,
           (SELECT json_agg(s) FROM queues q
            JOIN shapes s ON s.cluster_queue = q.name AND NOT s.parked)::text,
           ARRAY(SELECT id FROM workloads
                 WHERE cluster_queue = ANY(ARRAY(SELECT name FROM queues)) AND (starting OR state = 'Evicting'))
"""
_CONSUME = _STATE.format(f"DELETE {_OF_DOMAIN} RETURNING {_WAKEUP}")
_PREVIEW = _STATE.format(f"SELECT {_WAKEUP} {_OF_DOMAIN}")
_SAVE_DOMAIN = """
    UPDATE domains d SET epoch = new.epoch, failures = 0, error = NULL, retry_at = NULL
    FROM json_populate_record(NULL::domains, CAST(:domain AS json)) new WHERE d.name = new.name"""
_SAVE_QUEUES = """
    UPDATE cluster_queues q SET usage = new.usage, preemptor = new.preemptor, booking = new.booking,
                                past_use = new.past_use
    FROM json_populate_recordset(NULL::cluster_queues, CAST(:queues AS json)) new WHERE q.name = new.name"""
_SAVE_SHAPES = """
    INSERT INTO shapes SELECT * FROM json_populate_recordset(NULL::shapes, CAST(:shapes AS json))
    ON CONFLICT (key) DO UPDATE SET parked = excluded.parked, outline = excluded.outline"""
_DROP_SHAPES = """
    DELETE FROM shapes WHERE key = ANY(ARRAY(SELECT json_array_elements_text(CAST(:emptied AS json))::bigint))"""
_SAVE_NODES = """
    INSERT INTO node_usage SELECT * FROM json_each(CAST(:used_nodes AS json))
    ON CONFLICT (node) DO UPDATE SET usage = excluded.usage"""
_DROP_NODES = (
    "DELETE FROM node_usage WHERE node = ANY(ARRAY(SELECT json_array_elements_text(CAST(:empty_nodes AS json))))"
)
_DROP_VACANCIES = """
    DELETE FROM vacancies WHERE id = ANY(ARRAY(SELECT json_array_elements_text(CAST(:folded AS json))::bigint))"""

_wakeups = msgspec.json.Decoder(list[Wakeup]).decode
_queues = msgspec.json.Decoder(list[QueueState]).decode


class Pass:
    def __init__(self, transaction: Transaction, domain: str) -> None:
        self._transaction = transaction
        self._domain = domain
        self._backlog = StoredBacklog(transaction, domain)
        self._origin: int | None = None
        self._epoch = 0
        self._locked_early = False
        self.has_accounts = False
        """Saving got past the accounts, which another domain's pass may have changed."""
        self.lag_seconds = 0.0
        """How long the oldest wake-up that it consumed had waited."""

    def lock(self) -> bool:
        """False when someone else has the domain, who will look for wake-ups again when done, or it is backing off."""
        self._epoch = self._transaction.value(
            f"""
            SELECT (SELECT epoch FROM domains WHERE name = :domain AND (retry_at IS NULL OR retry_at <= now())
                    FOR NO KEY UPDATE SKIP LOCKED), {SET_UP}
            """,
            domain=self._domain,
        )
        return self._epoch is not None

    def lock_early(self, ids: Collection[int], budgets: Collection[str] = ()) -> None:
        """Hold still what a dropped pass wanted, so that this one is unlikely to go stale too."""
        self._locked_early = True
        accounts.lock(self._transaction, budgets)
        self._lock_workloads(ids, "")

    def snapshot(self) -> Snapshot | None:
        """Consumes the domain's wake-ups. None when there are none."""
        self._origin, self.lag_seconds, *state = self._transaction.rows(_CONSUME, domain=self._domain)[0]
        if self._origin is None:
            return None
        self._transaction.observe(numbers=8)
        snapshot = self._snapshot(*state)
        if reconfigured := {each.cluster_queue for each in snapshot.wakeups if Reason.RECONFIGURED in each.causes}:
            self._find_affected(snapshot, reconfigured)
        return snapshot

    def preview(self) -> Snapshot:
        """What a pass would see now. It locks and consumes nothing."""
        self._epoch = self._transaction.value("SELECT epoch FROM domains WHERE name = :domain", domain=self._domain)
        return self._snapshot(*self._transaction.rows(_PREVIEW, domain=self._domain)[0][2:])

    def _snapshot(self, woken: str | None, queues: str, open_shapes: str | None, in_transit: list[int]) -> Snapshot:
        transaction = self._transaction
        states = _queues(queues)
        wanted = [
            *in_transit,
            *(first.workload_id for each in states for first in (each.preemptor, each.booking) if first),
        ]
        return Snapshot(
            catalog=transaction.catalog,
            domain=self._domain,
            epoch=self._epoch,
            queues=states,
            wakeups=_wakeups(woken or "[]"),
            open_shapes=decode_shapes(open_shapes or "[]"),
            workloads=workloads.with_ids(transaction, wanted),
            backlog=self._backlog,
        )

    def save(self, decisions: Decisions) -> None:
        changed, budgets = decisions.journal.changed, [each.budget for each in decisions.accounts]
        # Locks taken early broke the order by id, so waiting for more could deadlock.
        patience = "NOWAIT" if self._locked_early else ""
        accounts.lock(self._transaction, budgets, patience)
        self.has_accounts = True
        versions = self._lock_workloads(changed, patience)
        if any(versions.get(id) != workload.version - 1 for id, workload in changed.items()):
            raise Contended
        nodes = self._backlog.folded_usage | decisions.node_usage
        also = {
            "domain": (_SAVE_DOMAIN, {"name": self._domain, "epoch": decisions.epoch}),
            "queues": (_SAVE_QUEUES, decisions.queues),
            "shapes": (_SAVE_SHAPES, decisions.shapes),
            "emptied": (_DROP_SHAPES, decisions.emptied_shapes),
            "used_nodes": (_SAVE_NODES, {node: load for node, load in nodes.items() if load.get("pods")}),
            "empty_nodes": (_DROP_NODES, [node for node, load in nodes.items() if not load.get("pods")]),
            "folded": (_DROP_VACANCIES, self._backlog.vacancies),
            "accounts": (accounts.SAVE, decisions.accounts),
            "entered": (accounts.DROP_SETTLEMENTS, budgets),
        }
        saving.save(self._transaction, decisions.journal, origin=self._origin, also=also)

    def _lock_workloads(self, ids: Collection[int], patience: str) -> dict[int, int]:
        if not ids:
            return {}
        rows = self._transaction.rows(
            f"""
            SELECT id, version FROM workloads WHERE id = ANY(CAST(:ids AS bigint[]))
            ORDER BY id FOR NO KEY UPDATE {patience}
            """,
            ids=list(ids),
        )
        return {row[0]: row[1] for row in rows}

    def _find_affected(self, snapshot: Snapshot, queues: set[str]) -> None:
        """Every reservation, and a share of those to be drained or to gain or lose variants."""
        catalog = snapshot.catalog
        snapshot.to_reconcile = workloads.where(
            self._transaction,
            """
            w.id IN (SELECT workload_id FROM variants WHERE reservation IS NOT NULL AND state = 'QuotaReserved'
                     AND cluster_queue = ANY(CAST(:queues AS text[]))) ORDER BY w.id
            """,
            queues=list(queues),
        )
        rows = self._transaction.rows(
            "SELECT name, layout FROM cluster_queues WHERE domain = :domain", domain=self._domain
        )
        for name, layout in rows:
            if name not in queues:
                continue
            rules = catalog.queue(name)
            if layout != rules.layout and not self._add_share(
                snapshot,
                name,
                "w.state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive') AND w.layout <> :layout",
                layout=rules.layout,
            ):
                self._transaction.run(
                    "UPDATE cluster_queues SET layout = :layout WHERE name = :name", layout=rules.layout, name=name
                )
            if rules.stop_policy == "HoldAndDrain":
                self._add_share(snapshot, name, "w.state = 'Admitted'")
            elif draining := catalog.draining_local_queues(name):
                self._add_share(
                    snapshot,
                    name,
                    "w.state = 'Admitted' AND w.namespace || '/' || w.queue = ANY(CAST(:draining AS text[]))",
                    draining=draining,
                )

    def _add_share(self, snapshot: Snapshot, queue: str, condition: str, **parameters: object) -> bool:
        """True when there may be more than this pass takes."""
        found = workloads.where(
            self._transaction,
            f"w.cluster_queue = :queue AND {condition} LIMIT :limit",
            queue=queue,
            limit=RECONCILE_AT_ONCE,
            **parameters,
        )
        snapshot.to_reconcile += found
        if more := len(found) == RECONCILE_AT_ONCE:
            snapshot.behind.add(queue)
        return more


def record_failure(transaction: Transaction, domain: str, error: str) -> None:
    """Back off, from a second to a minute, so that a pass that keeps failing leaves the workers to other domains."""
    transaction.run(
        """
        UPDATE domains SET failures = failures + 1, error = :error,
                           retry_at = now() + least(2 ^ least(failures, 6), 60) * interval '1 second'
        WHERE name = :domain
        """,
        domain=domain,
        error=error,
    )
