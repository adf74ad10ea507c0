"""The part of a pass's snapshot that is read on demand."""

from collections.abc import Sequence

import msgspec

from queueing.model.loads import Loads, add_loads
from queueing.model.workload import Workload
from queueing.scheduling.snapshot import Found, HolderPage, ShapePage, StoredShape
from queueing.store.database import Transaction, as_json
from queueing.store.workloads import AGGREGATE, decode

_PAGES = "json_array_elements(CAST(:pages AS json)) WITH ORDINALITY AS page (value, number)"

decode_shapes = msgspec.json.Decoder(list[StoredShape]).decode
_decode_loads = msgspec.json.Decoder(Loads).decode
_decode_vacancies = msgspec.json.Decoder(dict[int, Loads]).decode


class StoredBacklog:
    def __init__(self, transaction: Transaction, domain: str) -> None:
        self._transaction = transaction
        self._domain = domain
        self.folded_usage: Loads = {}
        """Of the nodes that the vacancies name, once they are taken off."""
        self.vacancies: list[int] = []

    def parked_shapes(self) -> list[StoredShape]:
        found = self._transaction.value(
            """
            SELECT json_agg(s)::text FROM cluster_queues q JOIN shapes s ON s.cluster_queue = q.name AND s.parked
            WHERE q.domain = :domain
            """,
            domain=self._domain,
        )
        return decode_shapes(found or "[]")

    def waiting(self, pages: Sequence[ShapePage]) -> Found:
        return self._read(
            f"""
            SELECT page.number, found.name, {AGGREGATE}
            FROM {_PAGES}, LATERAL (
                SELECT workload_id, name, queue_number FROM variants
                WHERE shape = (page.value->>0)::bigint AND queue_number > (page.value->>1)::bigint
                ORDER BY queue_number LIMIT (page.value->>2)::int
            ) found JOIN workloads w ON w.id = found.workload_id
            ORDER BY page.number, found.queue_number
            """,
            pages,
        )

    def holding(self, pages: Sequence[HolderPage]) -> Found:
        return self._read(
            f"""
            SELECT page.number, found.name, {AGGREGATE}
            FROM {_PAGES}, LATERAL (
                SELECT workload_id, name, priority, reservation FROM variants
                WHERE reservation IS NOT NULL AND cluster_queue = page.value->>0
                  AND (priority, - reservation) > ((page.value->1->>0)::int, (page.value->1->>1)::bigint)
                  AND priority <= (page.value->>3)::int
                ORDER BY priority, - reservation LIMIT (page.value->>2)::int
            ) found JOIN workloads w ON w.id = found.workload_id
            ORDER BY page.number, found.priority, - found.reservation
            """,
            pages,
        )

    def node_usage(self) -> Loads:
        counted, vacancies = self._transaction.rows(
            """
            SELECT (SELECT json_object_agg(node, usage ORDER BY node)::text FROM node_usage),
                   (SELECT json_object_agg(id, loads ORDER BY id)::text FROM vacancies)
            """
        )[0]
        usage = _decode_loads(counted or "{}")
        for id, loads in _decode_vacancies(vacancies or "{}").items():
            add_loads(usage, loads, -1)
            self.vacancies.append(id)
            self.folded_usage |= {node: usage[node] for node in loads}
        return usage

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        return self._placed(f"namespace = :namespace{' AND repels' * only_repelling}", namespace=namespace)

    def placed_on(self, nodes: Sequence[str]) -> list[Workload]:
        return self._placed("node = ANY(CAST(:nodes AS text[]))", nodes=list(nodes))

    def _placed(self, condition: str, **parameters: object) -> list[Workload]:
        rows = self._transaction.rows(
            f"""
            SELECT {AGGREGATE} FROM workloads w
            WHERE w.id = ANY(ARRAY(SELECT DISTINCT workload_id FROM placements WHERE {condition}))
            ORDER BY w.priority DESC, w.id
            """,
            **parameters,
        )
        return [decode(*row) for row in rows]

    def _read(self, statement: str, pages: Sequence[ShapePage | HolderPage]) -> Found:
        found: Found = [[] for _ in pages]
        for number, variant, workload, variants in self._transaction.rows(statement, pages=as_json(pages)):
            found[number - 1].append((decode(workload, variants), variant))
        return found
