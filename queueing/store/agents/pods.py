"""Reads the running workloads that have pods on given nodes, for their agents."""

from collections.abc import Collection

import msgspec

from queueing.model.config.manifest import Body
from queueing.model.workload import Workload
from queueing.store.transaction import Transaction
from queueing.store.workloads import records


def running_on(transaction: Transaction, nodes: Collection[str]) -> list[Workload]:
    """Returns those that agents run, oldest first."""
    found = records.where(
        transaction,
        """
        w.id = ANY(ARRAY(SELECT workload_id FROM placements WHERE node = ANY(CAST(:nodes AS text[]))))
        AND w.state || '' IN ('Admitted', 'Evicting') ORDER BY w.id
        """,
        nodes=list(nodes),
    )
    return [each for each in found if each.runs_on_agents]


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
