"""Reads the event feed, and the history of one workload."""

from queueing.model.access import Namespaces
from queueing.model.errors import Gone
from queueing.service.context import Service
from queueing.service.workloads.changes import no_such_workload
from queueing.store.transaction import Transaction
from queueing.store.workloads import feed, records
from queueing.store.workloads.feed import Entry, Extent


def catch_up(service: Service, known: int | None, limit: int) -> tuple[Extent, list[Entry] | None]:
    """Number all committed events. Returns those after the known position, unless there are more than the limit."""
    return service.database.statement(lambda transaction: feed.publish_and_read(transaction, known, limit))


def between(service: Service, after: int, until: int, limit: int, namespaces: Namespaces) -> list[Entry]:
    def work(transaction: Transaction) -> list[Entry]:
        entries = feed.between(transaction, after, until, limit, namespaces)
        # This is checked afterwards, so that a trim in between cannot leave a silent gap.
        refuse_if_trimmed(after, feed.extent(transaction))
        return entries

    return service.database.plain_transaction(work)


def refuse_if_trimmed(after: int, extent: Extent) -> None:
    if not extent.trimmed <= after <= extent.head:
        raise Gone(
            f"after: cursor {after} is outside the events kept ({extent.trimmed} to {extent.head}); "
            "take a new one with after=now, then list the workloads again",
            field="after",
        )


def history(service: Service, namespace: str, name: str, limit: int) -> list[Entry]:
    service.database.statement(feed.publish)

    def work(transaction: Transaction) -> list[Entry]:
        if (record := records.find(transaction, [(namespace, name)]).get((namespace, name))) is None:
            raise no_such_workload(namespace, name)
        return feed.history(transaction, record.workload.uid, limit)

    return service.database.transaction(work)
