"""The store's part in regrouping: it finds whose pods are on nodes, and passes news of nodes on to their groups."""

from collections.abc import Collection, Iterable

from queueing.model.config import regrouping
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason
from queueing.model.wakeup import Wakeup
from queueing.store import locks
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import journals

# A provisioned machine counts before it has its pod, which a request may be binding to it just now.
_ON_NODES = """
    SELECT workload_id, node FROM placements WHERE node = ANY(CAST(:names AS text[]))
    UNION ALL SELECT workload_id, name FROM provisioned_machines WHERE name = ANY(CAST(:names AS text[]))
"""
_OF_FLAVORS = "SELECT workload_id, node FROM placements WHERE flavors && CAST(:names AS text[])"


def pods_by_queue(
    transaction: Transaction, nodes: Collection[str], flavors: Collection[str] = ()
) -> dict[str, set[str]]:
    """Returns where each ClusterQueue has pods: on those nodes, and on any node if they are of those flavors."""
    found: dict[str, set[str]] = {}
    for pods, names in ((_ON_NODES, nodes), (_OF_FLAVORS, flavors)):
        statement = f"""
            SELECT w.cluster_queue, array_agg(DISTINCT p.node)
            FROM ({pods}) p JOIN workloads w ON w.id = p.workload_id GROUP BY 1
        """
        for queue, used in transaction.rows(statement, names=list(names)) if names else ():
            found.setdefault(queue, set()).update(used)
    return found


def groups_to_lock(
    transaction: Transaction, after: Catalog, changed: Collection[Key], flavors: Collection[str]
) -> set[str]:
    """Returns the groups whose passes must not straddle the change, for the sake of nodes.

    A pass places only on its group's nodes, and tells a node's group when it frees room there. It is safe to look for
    pods before the locks, since only a node's own group can add any, and that is among these.
    """
    before = transaction.catalog
    nodes = regrouping.nodes_concerned(before, after, changed)
    with_pods = pods_by_queue(transaction, nodes, flavors) if before.node_groups.are_several else {}
    return regrouping.groups_of_nodes(before, after, nodes) | {
        before.scheduling_group_of(each) for each in with_pods if before.has_queue(each)
    }


def take_nodes_from_wakeups(transaction: Transaction, queues: list[str]) -> list[str]:
    """Removes and returns the nodes that these queues' wake-ups name, since another group may have to check them."""
    statement = """
        WITH carrying AS (
            SELECT id, nodes FROM wakeups WHERE cluster_queue = ANY(CAST(:queues AS text[])) AND nodes::text <> '[]'
        ), emptied AS (UPDATE wakeups SET nodes = '[]' WHERE id IN (SELECT id FROM carrying))
        SELECT DISTINCT json_array_elements_text(nodes) FROM carrying
    """
    return [row[0] for row in transaction.rows(statement, queues=queues)] if queues else []


def add_wakeups(journal: Journal, wakeups: Iterable[Wakeup]) -> set[str]:
    """Returns their groups."""
    groups = set()
    for wakeup in wakeups:
        for cause in wakeup.causes:
            journal.wake(wakeup.cluster_queue, cause).nodes.update(wakeup.nodes)
        groups.add(journal.catalog.scheduling_group_of(wakeup.cluster_queue))
    return groups


def regroup(transaction: Transaction) -> None:
    """For a migration: puts the queues where this release's rules have them. The service must be stopped."""
    catalog = transaction.catalog
    stored = {row[0]: row[1] for row in transaction.rows("SELECT name, domain FROM cluster_queues")}
    moved = {name: group for name in stored if (group := catalog.scheduling_group_of(name)) != stored[name]}
    if not moved:
        return
    locks.lock_groups(transaction, {*moved.values(), catalog.node_groups.of_other_nodes})
    transaction.run(
        """
        UPDATE cluster_queues q SET domain = moved.value
        FROM json_each_text(CAST(:moved AS json)) moved WHERE q.name = moved.key COLLATE "C"
        """,
        moved=as_json(moved),
    )
    journal, unchecked = transaction.journal(), take_nodes_from_wakeups(transaction, list(stored))
    # A queue that leaves may take with it a wake-up that was meant for its whole group.
    left = {stored[name] for name in moved}
    for name in (each for each in stored if stored[each] in left):
        journal.wake(name, Reason.RECONFIGURED)
    pods = pods_by_queue(transaction, unchecked)
    add_wakeups(journal, regrouping.wakeups_for_pods(catalog, [Reason.RECONFIGURED], pods))
    journals.save(transaction, journal)
