"""Reads which workloads and loads are on nodes, from the table `placements`, which is exact at every commit."""

from collections import defaultdict
from collections.abc import Collection

from queueing.model.access import Namespaces
from queueing.model.node_loads import Loads
from queueing.model.workload import Workload
from queueing.store.transaction import Transaction
from queueing.store.workloads import records

_SUMS = "SELECT node, key, sum(value::numeric) FROM placements, json_each_text(usage) {} GROUP BY 1, 2"


def loads(transaction: Transaction, node: str | None = None) -> Loads:
    """Returns the load of one node, or of all. Empty nodes are left out."""
    if node is None:
        transaction.allow_scans()
        rows = transaction.rows(_SUMS.format(""))
    else:
        rows = transaction.rows(_SUMS.format("WHERE node = :node"), node=node)
    found: Loads = defaultdict(dict)
    for name, resource, amount in rows:
        found[name][resource] = int(amount)
    return dict(found)


def being_vacated(transaction: Transaction, nodes: Collection[str]) -> set[str]:
    """Returns those of the nodes whose workloads are all Evicting. Instances of SystemWorkloads do not count."""
    rows = transaction.rows(
        """
        SELECT p.node FROM placements p JOIN workloads w ON w.id = p.workload_id
        WHERE p.node = ANY(CAST(:nodes AS text[])) AND w.terms->>'system_workload' IS NULL
        GROUP BY 1 HAVING bool_and(w.state = 'Evicting')
        """,
        nodes=list(nodes),
    )
    return {row[0] for row in rows}


def occupants(transaction: Transaction, node: str, namespaces: Namespaces, limit: int) -> list[Workload]:
    """Returns the oldest workloads that have pods on the node."""
    rows = transaction.rows(
        """
        SELECT DISTINCT workload_id FROM placements
        WHERE node = :node AND (CAST(:namespaces AS text[]) IS NULL OR namespace = ANY(CAST(:namespaces AS text[])))
        ORDER BY 1 LIMIT :limit
        """,
        node=node,
        namespaces=None if namespaces is None else sorted(namespaces),
        limit=limit,
    )
    return [record.workload for record in records.by_id(transaction, [row[0] for row in rows])]


def occupant_ids(transaction: Transaction, node: str, after: int, limit: int) -> list[int]:
    """Returns a page of the ids of the workloads that have pods on the node."""
    rows = transaction.rows(
        """
        SELECT DISTINCT workload_id FROM placements WHERE node = :node AND workload_id > :after
        ORDER BY 1 LIMIT :limit
        """,
        node=node,
        after=after,
        limit=limit,
    )
    return [row[0] for row in rows]
