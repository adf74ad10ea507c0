"""Stores what nodes report about themselves: whether they are ready, and what they can hold.

A status is not configuration. Writing one takes only the status lock, makes no revision, and holds up no request and
no pass. So a pass under way may still place pods on a node that has just failed. The wake-up that commits with the
status names the node, and the next pass over the placing group, which sees both, handles those pods like any others.
"""

from collections.abc import Mapping

import msgspec

from queueing.model.config.changes import status_wakeup
from queueing.model.config.rules import NodeStatus
from queueing.model.instances import KIND
from queueing.store import locks
from queueing.store.rollouts import wakeups
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import journals


def begin(transaction: Transaction) -> None:
    """Takes the status lock and reads the catalog, which then cannot change until the transaction ends."""
    locks.lock_node_statuses(transaction)
    transaction.observe()


def change(transaction: Transaction, statuses: Mapping[str, NodeStatus]) -> set[str]:
    """Stores new statuses of registered nodes, and returns the scheduling groups that it woke.

    The transaction must have begun with `begin` or `objects.begin`, so that the wake-up goes to a queue that exists.
    """
    save(transaction, statuses)
    catalog = transaction.catalog = transaction.catalog.with_statuses(transaction.catalog.status_version, statuses)
    woken = wakeups.wake_all(transaction, catalog.of_kind(KIND))
    if wakeup := status_wakeup(catalog, statuses):
        journal = transaction.journal()
        journal.wakeups[wakeup.cluster_queue] = wakeup
        journals.save(transaction, journal)
        woken.add(catalog.placing_group)
    return woken


def save(transaction: Transaction, statuses: Mapping[str, NodeStatus | None]) -> None:
    """Writes the rows under the next version. None is for a deleted node."""
    locks.lock_node_statuses(transaction)
    transaction.run(
        """
        INSERT INTO node_statuses
        SELECT node, status, (SELECT coalesce(max(version), 0) + 1 FROM node_statuses)
        FROM json_populate_recordset(NULL::node_statuses, CAST(:statuses AS json))
        ON CONFLICT (node) DO UPDATE SET status = excluded.status, version = excluded.version
        """,
        statuses=as_json(
            [{"node": name, "status": each and msgspec.Raw(each.json)} for name, each in statuses.items()]
        ),
    )
