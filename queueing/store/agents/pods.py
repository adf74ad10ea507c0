"""Reads the running workloads that have pods on given nodes, for their agents."""

from collections.abc import Collection, Iterator, Sequence

import msgspec

from queueing.model.config.manifest import Body
from queueing.model.workload import Workload
from queueing.store.transaction import Transaction
from queueing.store.workloads import records

_READ_AT_ONCE = 250
_decode_versions = msgspec.json.Decoder(dict[str, dict[int, str]]).decode


def running_on(transaction: Transaction, nodes: Collection[str]) -> list[Workload]:
    """Returns those that have a pod there which has not ended, oldest first."""
    found = records.where(
        transaction,
        """
        w.id = ANY(ARRAY(SELECT workload_id FROM placements WHERE node = ANY(CAST(:nodes AS text[]))))
        AND w.state || '' IN ('Admitted', 'Evicting') ORDER BY w.id
        """,
        nodes=list(nodes),
    )
    return [each for each in found if each.run.pods and not each.run.pods.live_nodes.isdisjoint(nodes)]


def row_versions_on(transaction: Transaction, nodes: Collection[str]) -> dict[str, dict[int, str]]:
    """Returns the ids of each node's running workloads, oldest first, each with a text that changes with its row."""
    # A row's xmin names whoever wrote it last. It can come again after a failover, so the version goes with it.
    found = transaction.value(
        """
        SELECT json_object_agg(asked.node, (
            SELECT coalesce(json_object_agg(w.id, w.version || ' ' || w.xmin ORDER BY w.id), '{}')
            FROM placements p JOIN workloads w ON w.id = p.workload_id
            WHERE p.node = asked.node COLLATE "C" AND w.state || '' IN ('Admitted', 'Evicting')
        ))::text FROM unnest(CAST(:nodes AS text[])) asked (node)
        """,
        nodes=list(nodes),
    )
    return _decode_versions(found or "{}")


def running(transaction: Transaction, ids: Sequence[int]) -> Iterator[Workload]:
    """Yields those of the workloads that agents run. After a restart, a whole fleet's are asked for at once."""
    for start in range(0, len(ids), _READ_AT_ONCE):
        found = records.with_ids(transaction, ids[start : start + _READ_AT_ONCE])
        yield from (each for each in found if each.running and each.runs_on_agents)


def written_pod_sets(transaction: Transaction, ids: Collection[int]) -> dict[int, dict[str, Body]]:
    """Returns each workload's pod sets as they were submitted, by name."""
    if not ids:
        return {}
    rows = transaction.rows(
        """
        SELECT workload_id, (document->'podSets')::text FROM submissions WHERE workload_id = ANY(CAST(:ids AS bigint[]))
        """,
        ids=list(ids),
    )
    return {id: {each["name"]: each for each in msgspec.json.decode(json)} for id, json in rows}
