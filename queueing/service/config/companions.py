"""Gives the reader of manifests the PriorityClasses, LimitRanges and runtimes that were applied."""

from queueing.manifests.workloads.companions import Stored
from queueing.service.context import Service


def stored_companions(service: Service) -> Stored:
    """The result does no I/O, so that manifests can be read outside any transaction."""
    catalog = service.database.transaction(lambda transaction: transaction.catalog)
    return lambda kind, namespace: [
        each.body for key, each in catalog.of_kind(kind).items() if key.namespace == namespace
    ]
