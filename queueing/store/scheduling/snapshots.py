"""The store's side of a pass: it locks the scheduling group, reads its snapshot, and writes the decisions.

A pass runs at REPEATABLE READ, so what the scheduler reads on demand agrees with the counters that it began with. Every
pass and every apply updates the group's row, so a snapshot older than either cannot take the lock. Locking a workload
that has changed since the snapshot fails too, and the pass is then dropped whole.

A workload that another transaction keeps locked is passed over: the scheduler does not see it in line or among the
victims, and a postponed wake-up brings it back. The quota and the room that it holds still count.
"""

from collections.abc import Collection

import msgspec

from queueing.model.amounts import split
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason, State
from queueing.model.wakeup import Wakeup
from queueing.model.workload import Workload
from queueing.scheduling.snapshot import Decisions, QueueState, Snapshot
from queueing.store import locks
from queueing.store.database import Contended
from queueing.store.scheduling import budget_accounts, node_usage, wakeups
from queueing.store.scheduling.backlog import StoredBacklog
from queueing.store.scheduling.parked_shapes import decode_shapes
from queueing.store.transaction import Transaction, Writes
from queueing.store.workloads import journals, records
from queueing.store.workloads.records import NOT_AMONG

ISOLATION = "REPEATABLE READ"
RECONCILE_AT_ONCE = 2000
LOCK_WAIT_SECONDS = 1.0
"""A pass waits this long for a locked workload, so that an ordinary request does not cost it its place in line."""

_OF_GROUP = f"FROM wakeups WHERE cluster_queue = ANY(ARRAY(SELECT name FROM queues)) AND NOT ({wakeups.IS_FOR_LATER})"
_WAKEUP = """
    cluster_queue, causes, shapes, left_shapes, released, released_by, nodes, coalesce(origin, id) AS origin, created_at
"""
_STATE = """
    WITH queues AS (
        SELECT name, usage, preemptors, budget_claims, booking, past_use FROM cluster_queues WHERE domain = :group
    ), consumed AS ({})
    SELECT (SELECT min(origin) FROM consumed),
           (SELECT date_part('epoch', clock_timestamp() - min(created_at)) FROM consumed),
           (SELECT json_agg(consumed) FROM consumed)::text,
           (SELECT json_agg(queues ORDER BY name) FROM queues)::text,
           (SELECT json_agg(s) FROM queues q
            JOIN shapes s ON s.cluster_queue = q.name AND NOT s.parked)::text,
           ARRAY(SELECT id FROM workloads
                 WHERE cluster_queue = ANY(ARRAY(SELECT name FROM queues)) AND (starting OR state = 'Evicting')),
           EXISTS (SELECT FROM arrays WHERE cluster_queue = ANY(ARRAY(SELECT name FROM queues)))
"""
_CONSUME = _STATE.format(f"DELETE {_OF_GROUP} RETURNING {_WAKEUP}")
_PREVIEW = _STATE.format(f"SELECT {_WAKEUP} {_OF_GROUP}")
_SAVE_GROUP = """
    UPDATE domains d SET epoch = new.epoch, failures = 0, error = NULL, retry_at = NULL
    FROM json_populate_record(NULL::domains, CAST(:domain AS json)) new WHERE d.name = new.name"""
_SAVE_QUEUES = """
    UPDATE cluster_queues q SET usage = new.usage, preemptors = new.preemptors, budget_claims = new.budget_claims,
                                booking = new.booking, past_use = new.past_use
    FROM json_populate_recordset(NULL::cluster_queues, CAST(:queues AS json)) new WHERE q.name = new.name"""
_SAVE_SHAPES = """
    INSERT INTO shapes SELECT * FROM json_populate_recordset(NULL::shapes, CAST(:shapes AS json))
    ON CONFLICT (key) DO UPDATE SET parked = excluded.parked, outline = excluded.outline"""
_DROP_SHAPES = """
    DELETE FROM shapes WHERE key = ANY(ARRAY(SELECT json_array_elements_text(CAST(:emptied AS json))::bigint))"""
_POSTPONE = f"""
    INSERT INTO wakeups (cluster_queue, causes, shapes, released, nodes, created_at)
    SELECT cluster_queue,
           json_build_array(CASE WHEN cluster_queue = ANY(CAST(:reconfigured AS text[]))
                            THEN '{Reason.RECONFIGURED}' ELSE '{Reason.TIME_PASSED}' END),
           coalesce(json_agg(DISTINCT shape) FILTER (WHERE shape IS NOT NULL), '[]'), '{{}}',
           coalesce(json_agg(DISTINCT node) FILTER (WHERE node = ANY(CAST(:nodes AS text[]))), '[]'),
           {wakeups.POSTPONED}
    FROM variants v LEFT JOIN placements p ON (p.workload_id, p.variant) = (v.workload_id, v.name)
    WHERE v.workload_id = ANY(CAST(:ids AS bigint[])) AND state <> 'Finished'
      AND cluster_queue = ANY(CAST(:queues AS text[]))
    GROUP BY cluster_queue
"""

_wakeups = msgspec.json.Decoder(list[Wakeup]).decode
_queues = msgspec.json.Decoder(list[QueueState]).decode


class Blocked(Exception):
    """Another transaction keeps workloads locked that the pass would change."""

    def __init__(self, ids: set[int]) -> None:
        super().__init__("another transaction keeps a workload locked that the pass must change")
        self.ids = ids


class Pass:
    """The reads and writes of one pass, in one transaction."""

    def __init__(self, transaction: Transaction, group: str) -> None:
        self._transaction = transaction
        self._group = group
        self._backlog = StoredBacklog(transaction, group)
        self._origin: int | None = None
        self._epoch = 0
        self._queues: list[QueueState] = []
        self._locked_early = False
        self._leaving: dict[int, object] = {}
        self.has_accounts = False
        """`save` has locked the budget accounts, which another group's pass may have changed."""
        self.lag_seconds = 0.0
        """How long the oldest wake-up that it consumed had waited."""

    def lock(self) -> bool:
        """Returns False if the group is backing off, or another worker has it, which checks for wake-ups when done."""
        epoch = locks.try_lock_group_for_pass(self._transaction, self._group)
        self._epoch = epoch or 0
        return epoch is not None

    def lock_early(self, ids: Collection[int], budgets: Collection[str] = ()) -> None:
        """Locks what a dropped pass wanted, so that this one is unlikely to go stale too."""
        self._locked_early = True
        locks.lock_accounts(self._transaction, budgets)
        self._lock_workloads(set(ids).difference(self._backlog.passed_over))

    def pass_over(self, ids: Collection[int]) -> set[int]:
        """Leaves out the workloads that blocked an earlier pass and are still locked, and returns them.

        Call it before `snapshot`.
        """
        _, held = locks.lock_workloads(self._transaction, ids)
        self._backlog.passed_over = list(held)
        return held

    def snapshot(self) -> Snapshot | None:
        """Consumes the group's wake-ups. Returns None when there are none."""
        self._origin, self.lag_seconds, *state = self._transaction.rows(_CONSUME, group=self._group)[0]
        if self._origin is None:
            return None
        self._transaction.observe(numbers=16)
        snapshot = self._snapshot(*state)
        self._drop_empty_nodes(snapshot.wakeups)
        if reconfigured := {each.cluster_queue for each in snapshot.wakeups if Reason.RECONFIGURED in each.causes}:
            self._find_affected(snapshot, reconfigured)
        if passed_over := self._backlog.passed_over:
            snapshot.locked = set(passed_over)
            snapshot.workloads = _without(snapshot.locked, snapshot)
            self._leaving = {
                each.id: _variant_states(each) for each in snapshot.workloads if each.state is State.EVICTING
            }
            self._transaction.run(
                _POSTPONE,
                ids=passed_over,
                queues=[each.name for each in snapshot.queues],
                reconfigured=list(reconfigured),
                nodes=[node for each in snapshot.wakeups for node in each.nodes],
            )
        return snapshot

    def _drop_empty_nodes(self, woken: list[Wakeup]) -> None:
        """A pass checks only so many nodes before it admits, so those without pods must not take up that number."""
        if named := [node for each in woken for node in each.nodes]:
            statement = "SELECT ARRAY(SELECT DISTINCT node FROM placements WHERE node = ANY(CAST(:named AS text[])))"
            occupied = set(self._transaction.value(statement, named=named))
            for each in woken:
                each.nodes &= occupied

    def preview(self) -> Snapshot:
        """Returns what a pass would see now. It locks and consumes nothing."""
        self._epoch = self._transaction.value("SELECT epoch FROM domains WHERE name = :group", group=self._group)
        return self._snapshot(*self._transaction.rows(_PREVIEW, group=self._group)[0][2:])

    def _snapshot(
        self, woken: str | None, queues: str, open_shapes: str | None, in_transit: list[int], has_arrays: bool
    ) -> Snapshot:
        transaction = self._transaction
        states = self._queues = _queues(queues)
        wanted = records.with_ids(transaction, {*in_transit, *(id for each in states for id in each.workload_ids())})
        names = {each.name for each in states}
        return Snapshot(
            catalog=transaction.catalog,
            group=self._group,
            epoch=self._epoch,
            queues=states,
            wakeups=_wakeups(woken or "[]"),
            open_shapes=decode_shapes(open_shapes or "[]"),
            workloads=[each for each in wanted if each.cluster_queue in names],
            backlog=self._backlog,
            has_arrays=has_arrays,
        )

    def save(self, decisions: Decisions) -> None:
        self._put_off_new_deadlines(decisions.journal)
        changed, budgets = decisions.journal.changed, [each.budget for each in decisions.accounts]
        # Locks taken early broke the order of locks, so waiting for more accounts could deadlock.
        locks.lock_accounts(self._transaction, budgets, wait=not self._locked_early)
        self.has_accounts = True
        versions = self._lock_workloads(changed)
        if any(versions.get(id) != workload.version - 1 for id, workload in changed.items()):
            raise Contended
        also: Writes = {
            "domain": (_SAVE_GROUP, {"name": self._group, "epoch": decisions.epoch}),
            "queues": (_SAVE_QUEUES, decisions.queues),
            "shapes": (_SAVE_SHAPES, decisions.shapes),
            "emptied": (_DROP_SHAPES, decisions.emptied_shapes),
            **wakeups.for_brief_runs(self._queues, decisions.queues, self._origin),
            **node_usage.writes(self._backlog.folded_usage | decisions.node_usage, self._backlog.vacancies),
            "accounts": (budget_accounts.SAVE, decisions.accounts),
            "entered": (budget_accounts.DROP_SETTLEMENTS, budgets),
        }
        decisions.journal.variants_as_read = self._backlog.variants_as_read
        journals.save(self._transaction, decisions.journal, origin=self._origin, also=also)

    def _put_off_new_deadlines(self, journal: Journal) -> None:
        """No other decision rests on a victim's shorter grace period, so a locked victim gets it from a later pass."""
        for id in self._leaving.keys() & self._backlog.passed_over & journal.changed.keys():
            workload = journal.changed[id]
            if _variant_states(workload) == self._leaving[id] and all(
                each.uid != workload.uid for each in journal.events
            ):
                del journal.changed[id]

    def _lock_workloads(self, ids: Collection[int]) -> dict[int, int]:
        """Returns the versions of the workloads, or raises `Blocked`."""
        transaction = self._transaction
        versions, held = locks.lock_workloads(transaction, ids)
        if known := held.intersection(self._backlog.passed_over):
            raise Blocked(known)
        late, held = locks.lock_workloads(transaction, held, LOCK_WAIT_SECONDS)
        if held:
            # All that the holder has are passed over at once, or each of them would cost a wait of its own.
            raise Blocked(held | locks.locked_together_with(transaction, held, self._group))
        return versions | late

    def _find_affected(self, snapshot: Snapshot, queues: set[str]) -> None:
        """Finds the workloads to reconcile: every reservation, and a batch of those to drain or with other variants."""
        catalog = snapshot.catalog
        snapshot.to_reconcile = records.where(
            self._transaction,
            f"""
            w.id IN (SELECT workload_id FROM variants WHERE reservation IS NOT NULL AND state = 'QuotaReserved'
                     AND cluster_queue = ANY(CAST(:queues AS text[])) AND workload_id {NOT_AMONG}) ORDER BY w.id
            """,
            queues=list(queues),
            without=self._backlog.passed_over,
        )
        rows = self._transaction.rows(
            "SELECT name, layout FROM cluster_queues WHERE domain = :group", group=self._group
        )
        for name, layout in rows:
            if name not in queues:
                continue
            rules = catalog.queue(name)
            if layout != rules.layout:
                has_more = self._add_batch(
                    snapshot,
                    name,
                    "w.state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive')"
                    " AND w.layout <> :layout",
                    layout=rules.layout,
                )
                if not (has_more or self._backlog.passed_over):
                    self._transaction.run(
                        "UPDATE cluster_queues SET layout = :layout WHERE name = :name", layout=rules.layout, name=name
                    )
            if catalog.windows:
                self._add_holders_of_removed_flavors(snapshot, name)
            if rules.stop_policy == "HoldAndDrain":
                self._add_batch(snapshot, name, "w.state = 'Admitted'")
            elif draining := catalog.draining_local_queues(name):
                self._add_batch(
                    snapshot,
                    name,
                    "w.state = 'Admitted' AND w.namespace || '/' || w.queue = ANY(CAST(:draining AS text[]))",
                    draining=draining,
                )

    def _add_holders_of_removed_flavors(self, snapshot: Snapshot, queue: str) -> None:
        """A window may close those, and the queue's layout covers only the flavors that it offers."""
        (state,), offered = (
            (each for each in snapshot.queues if each.name == queue),
            snapshot.catalog.queue(queue).flavors,
        )
        if removed := [pair for pair in state.usage if split(pair)[0] not in offered]:
            snapshot.to_reconcile += records.where(
                self._transaction,
                f"""
                w.id IN (SELECT workload_id FROM variants WHERE reservation IS NOT NULL AND cluster_queue = :queue
                         AND usage::jsonb ?| CAST(:pairs AS text[]) AND workload_id {NOT_AMONG}) ORDER BY w.id
                """,
                queue=queue,
                pairs=removed,
                without=self._backlog.passed_over,
            )

    def _add_batch(self, snapshot: Snapshot, queue: str, condition: str, **parameters: object) -> bool:
        """Returns True when there may be more than this pass takes."""
        found = records.where(
            self._transaction,
            f"w.cluster_queue = :queue AND {condition} AND w.id {NOT_AMONG} LIMIT :limit",
            without=self._backlog.passed_over,
            queue=queue,
            limit=RECONCILE_AT_ONCE,
            **parameters,
        )
        snapshot.to_reconcile += found
        if more := len(found) == RECONCILE_AT_ONCE:
            snapshot.behind.add(queue)
        return more


def _variant_states(workload: Workload) -> object:
    return [(each.name, each.state, each.reservation, each.shape, sorted(each.checks)) for each in workload.variants]


def _without(passed_over: set[int], snapshot: Snapshot) -> list[Workload]:
    """Drops locked workloads, except preemptors and those that others wait for: victims, and one that is starting."""
    policy = snapshot.catalog.configuration.pods_ready
    blocks = bool(policy and policy.blocks_admission)
    left_out = passed_over - {each.workload_id for queue in snapshot.queues for each in queue.preemptors}
    return [
        each
        for each in snapshot.workloads
        if each.id not in left_out or each.state is State.EVICTING or (blocks and each.starting)
    ]


def record_failure(transaction: Transaction, group: str, error: str) -> None:
    """Backs off, from a second to a minute, so that a pass that keeps failing leaves the workers to other groups."""
    transaction.run(
        """
        UPDATE domains SET failures = failures + 1, error = :error,
                           retry_at = now() + least(2 ^ least(failures, 6), 60) * interval '1 second'
        WHERE name = :group
        """,
        group=group,
        error=error,
    )
