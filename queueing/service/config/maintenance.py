"""Builds the status of maintenance windows: their phase, what they close, and what is still there."""

from collections.abc import Iterable

from queueing import schemas
from queueing.model.config.manifest import Key
from queueing.model.visibility import Visibility
from queueing.store.reporting import maintenance
from queueing.store.transaction import Transaction

MOST_LISTED = 100


def statuses(
    transaction: Transaction, visibility: Visibility, keys: Iterable[Key], in_full: bool
) -> dict[Key, schemas.MaintenanceWindowStatus]:
    """It counts only the flavors, nodes and workloads that the caller may see."""
    catalog, found = transaction.catalog, {}
    for key in keys:
        window, machines = catalog.all_windows[key.name], catalog.fleet.machines.values()
        flavors = sorted(each for each in window.flavors if visibility.sees("ResourceFlavor", each))
        nodes = sorted(each.name for each in machines if window.selects(each.labels))
        nodes = [each for each in nodes if visibility.sees("Node", each)]
        phase, there = window.phase_at(transaction.now), maintenance.Occupants(0, 0, [])
        if phase != "Ended":
            namespaces, limit = visibility.caller.namespaces, MOST_LISTED * in_full
            there = maintenance.occupants(transaction, window.start, flavors, nodes, namespaces, limit)
        found[key] = status = schemas.MaintenanceWindowStatus(
            phase=phase, flavors=flavors, nodes=len(nodes), workloads=there.workloads, toEvict=there.to_evict
        )
        if in_full:
            status.node_names = nodes[:MOST_LISTED]
            status.first_to_evict = [
                schemas.WindowOccupant(namespace=namespace, name=name) for namespace, name in there.first_to_evict
            ]
    return found
