"""Reads the workloads that hold the flavors or nodes of a maintenance window."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from queueing.store.transaction import Transaction


class Occupants(NamedTuple):
    workloads: int
    to_evict: int
    first_to_evict: list[list[str]]
    """The namespace and the name of each."""


def occupants(
    transaction: Transaction,
    start: datetime,
    flavors: Collection[str],
    nodes: Collection[str],
    namespaces: Collection[str] | None,
    limit: int,
) -> Occupants:
    """Counts only those of the namespaces, unless that is None."""
    row = transaction.rows(
        """
        WITH holders AS (
            SELECT p.workload_id, p.variant
            FROM (
                SELECT workload_id, variant, array_agg(node) AS nodes FROM placements
                WHERE node = ANY(CAST(:nodes AS text[])) GROUP BY 1, 2
            ) p JOIN variants v ON (v.workload_id, v.name) = (p.workload_id, p.variant), LATERAL (
                SELECT run->'pods'->'places' AS places, (run->'pods'->'ended')::jsonb AS ended
                FROM workloads WHERE id = p.workload_id OFFSET 0
            ) w
            WHERE v.state = 'QuotaReserved' OR w.ended IS NULL OR EXISTS (
                SELECT FROM json_array_elements(w.places) WITH ORDINALITY pod (place, number)
                WHERE place->>1 = ANY(p.nodes) AND w.ended->(number - 1)::text IS NULL
            )
            UNION SELECT workload_id, name FROM variants
                  WHERE reservation IS NOT NULL AND cardinality(CAST(:flavors AS text[])) > 0 AND EXISTS (
                      SELECT FROM json_object_keys(usage) pair
                      WHERE split_part(pair, '/', 1) = ANY(CAST(:flavors AS text[]))
                  )
        ), there AS (
            SELECT w.id, w.namespace, w.name, bool_or(v.state = 'Admitted') AND coalesce(
                       (w.run->>'must_end_by')::timestamptz
                       + coalesce((w.terms->>'grace_period_seconds')::bigint, 0) * interval '1 second' > :start, true
                   ) AS outlasts
            FROM holders h JOIN variants v ON (v.workload_id, v.name) = (h.workload_id, h.variant)
                 JOIN workloads w ON w.id = h.workload_id
            WHERE CAST(:namespaces AS text[]) IS NULL OR w.namespace = ANY(CAST(:namespaces AS text[])) GROUP BY w.id
        )
        SELECT count(*), count(*) FILTER (WHERE outlasts),
               ARRAY(SELECT ARRAY[namespace, name] FROM there WHERE outlasts ORDER BY id LIMIT :limit)
        FROM there
        """,
        start=start,
        flavors=list(flavors),
        nodes=list(nodes),
        namespaces=None if namespaces is None else list(namespaces),
        limit=limit,
    )[0]
    return Occupants(*row)
