"""Reads what a pass asks for as it goes: pending workloads, possible victims, node usage and budget accounts.

These are read on demand, and workloads a page at a time, so that the cost of a pass does not grow with the backlog.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec

from queueing.model.amounts import Amounts
from queueing.model.arrays import ArrayRules
from queueing.model.config.budgets import Account, BudgetCharge
from queueing.model.node_loads import Loads
from queueing.model.workload import Workload
from queueing.scheduling.snapshot import BudgetClaim, Ceiling, Found, HolderPage, ShapePage, ShapePlace, StoredShape
from queueing.store.pipelines import array_edits, arrays, follow_ups
from queueing.store.scheduling import budget_accounts, node_usage, parked_shapes
from queueing.store.tables import UNSAVED_SINCE
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import records
from queueing.store.workloads.records import AGGREGATE, NOT_AMONG, decode

_PAGES = "json_array_elements(CAST(:pages AS json)) WITH ORDINALITY AS page (value, number)"

_decode_claims = msgspec.json.Decoder(list[BudgetClaim]).decode
_decode_places = msgspec.json.Decoder(list[tuple[int, str]]).decode


class StoredBacklog:
    """The scheduler's `Backlog` for one scheduling group, read from Postgres in the pass's transaction."""

    def __init__(self, transaction: Transaction, group: str) -> None:
        self._transaction = transaction
        self._group = group
        self.folded_usage: Loads = {}
        """The usage of the nodes that `vacancies` name, after subtracting what was released there."""
        self.vacancies: list[int] = []
        """The ids of the released room that `node_usage` has subtracted. Saving the pass deletes those rows."""
        self.passed_over: list[int] = []
        """Ids of workloads that another transaction has locked. The pass gets them neither as heads nor as victims."""
        self.variants_as_read: dict[int, str | None] = {}
        """For `Journal.variants_as_read`."""

    def parked_shapes(self, queues: Collection[str], limit: int) -> list[StoredShape]:
        return parked_shapes.first(self._transaction, queues, limit)

    def parked_after(self, queue: str, after: ShapePlace, ceiling: Ceiling | None, limit: int) -> list[StoredShape]:
        return parked_shapes.after(self._transaction, queue, after, ceiling, limit)

    def parked_with_affinity(self) -> list[StoredShape]:
        return parked_shapes.with_affinity(self._transaction, self._group)

    def waiting(self, pages: Sequence[ShapePage]) -> Found:
        return self._read(
            f"""
            SELECT workload_id, name FROM variants
            WHERE shape = (page.value->>0)::bigint AND queue_number > (page.value->>1)::bigint
              AND workload_id {NOT_AMONG}
            ORDER BY queue_number LIMIT (page.value->>2)::int
            """,
            pages,
            attrgetter("queue_number"),
        )

    def holding(self, pages: Sequence[HolderPage]) -> Found:
        return self._read(
            f"""
            SELECT workload_id, name FROM variants
            WHERE reservation IS NOT NULL AND cluster_queue = page.value->>0
              AND (priority, {UNSAVED_SINCE}, - reservation) > (
                  (page.value->1->>0)::int, (page.value->1->>1)::bigint * interval '1 microsecond',
                  (page.value->1->>2)::bigint
              )
              AND priority <= (page.value->>3)::int AND workload_id {NOT_AMONG}
              AND (page.value->>4 IS NULL OR EXISTS (
                  SELECT FROM json_object_keys(usage) pair
                  WHERE split_part(pair, '/', 1) = ANY(ARRAY(SELECT json_array_elements_text(page.value->4)))
              ))
            ORDER BY priority, {UNSAVED_SINCE}, - reservation LIMIT (page.value->>2)::int
            """,
            pages,
            attrgetter("victim_order"),
        )

    def node_usage(self) -> Loads:
        nodes = self._transaction.catalog.nodes_of(self._group)
        usage, self.folded_usage, self.vacancies = node_usage.read(self._transaction, nodes)
        return usage

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        return self._placed(f"namespace = :namespace{' AND repels' * only_repelling}", namespace=namespace)

    def placed_on(self, nodes: Sequence[str]) -> list[Workload]:
        condition = f"node = ANY(CAST(:nodes AS text[])) AND workload_id {NOT_AMONG}"
        return self._placed(condition, nodes=list(nodes), without=self.passed_over)

    def ending(self, after: tuple[datetime, int], limit: int) -> list[tuple[Workload, str]]:
        rows = self._transaction.rows(
            f"""
            SELECT found.name, {AGGREGATE} FROM (
                SELECT own.* FROM cluster_queues q, LATERAL (
                    SELECT workload_id, name, ends_by, reservation FROM variants
                    WHERE cluster_queue = q.name AND ends_by IS NOT NULL AND (ends_by, reservation) > (:moment, :number)
                    ORDER BY ends_by, reservation LIMIT :limit
                ) own WHERE q.domain = :group ORDER BY ends_by, reservation LIMIT :limit
            ) found JOIN workloads w ON w.id = found.workload_id ORDER BY found.ends_by, found.reservation
            """,
            group=self._group,
            moment=after[0],
            number=after[1],
            limit=limit,
        )
        return [(decode(workload, variants), name) for name, workload, variants in rows]

    def held_by_local_queue(self, cluster_queue: str) -> dict[str, Amounts]:
        held: dict[str, Amounts] = {}
        for local, pair, amount in self._transaction.rows(
            """
            SELECT w.namespace || '/' || w.queue, key, sum(value::numeric)
            FROM variants v JOIN workloads w ON w.id = v.workload_id, json_each_text(v.usage)
            WHERE v.reservation IS NOT NULL AND v.cluster_queue = :queue GROUP BY 1, 2
            """,
            queue=cluster_queue,
        ):
            held.setdefault(local, {})[pair] = int(amount)
        return held

    def account(self, budget: str) -> tuple[Account, list[BudgetCharge]]:
        return budget_accounts.read(self._transaction, [budget])[budget]

    def holding_elements(self, array_id: int) -> list[int]:
        return arrays.holding_elements(self._transaction, array_id)

    def array_rules(self, array_id: int) -> ArrayRules | None:
        return array_edits.rules(self._transaction, array_id)

    def is_being_cancelled(self, array_id: int) -> bool:
        return follow_ups.is_being_cancelled(self._transaction, array_id)

    def budget_claims(self, queues: Collection[str]) -> list[BudgetClaim]:
        found = self._transaction.value(
            """
            SELECT json_agg(claim)::text FROM cluster_queues, jsonb_array_elements(budget_claims) claim
            WHERE name = ANY(CAST(:queues AS text[]))
            """,
            queues=list(queues),
        )
        return _decode_claims(found or "[]")

    def _placed(self, condition: str, **parameters: object) -> list[Workload]:
        placed = f"w.id = ANY(ARRAY(SELECT DISTINCT workload_id FROM placements WHERE {condition}))"
        return records.where(self._transaction, f"{placed} ORDER BY w.priority DESC, w.id", **parameters)

    def _read(self, select: str, pages: Sequence[ShapePage | HolderPage], order: Callable[[Any], Any]) -> Found:
        """`select` finds the variants of one `page`, and `order` is the sort key of a variant.

        A racing workload may be on a page for each of its variants, but is read only once.
        """
        rows = self._transaction.rows(
            f"""
            SELECT places, {AGGREGATE} FROM (
                SELECT workload_id, json_agg(json_build_array(page.number, name))::text AS places
                FROM {_PAGES}, LATERAL ({select}) each GROUP BY workload_id
            ) found JOIN workloads w ON w.id = found.workload_id
            """,
            pages=as_json(pages),
            without=self.passed_over,
        )
        found: Found = [[] for _ in pages]
        for places, row, variants in rows:
            workload = decode(row, variants)
            self.variants_as_read[workload.id] = variants
            for number, name in _decode_places(places):
                found[number - 1].append((workload, name))
        for page in found:
            page.sort(key=lambda each: order(each[0].variant(each[1])))
        return found
