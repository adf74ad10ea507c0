"""Stores what nodes report about themselves: whether they are ready, and what they can hold.

A status is not configuration. Writing one takes only the status lock, makes no revision, and holds up no request and
no pass. So a pass under way may still place pods on a node that has just failed. The wake-up that commits with the
status names the node, and the next pass over the node's group, which sees both, handles those pods like any others.
"""

from collections.abc import Mapping

import msgspec

from queueing.model.config.regrouping import status_wakeups
from queueing.model.config.rules import NodeStatus
from queueing.model.instances import KIND
from queueing.store import locks
from queueing.store.config import node_groups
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
    # Pods may be left on a node that has gone to another group since.
    pods = node_groups.pods_by_queue(transaction, statuses) if catalog.node_groups.are_several else {}
    woken |= node_groups.add_wakeups(journal := transaction.journal(), status_wakeups(catalog, statuses, pods))
    journals.save(transaction, journal)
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
