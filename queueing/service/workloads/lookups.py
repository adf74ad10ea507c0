"""Gets workloads by name, and lists them a page at a time."""

from collections.abc import Sequence

from queueing import schemas
from queueing.model.errors import NotFound, QueueingError
from queueing.service.context import Service
from queueing.service.workloads.changes import no_such_workload
from queueing.service.workloads.views import workload_view
from queueing.store.pipelines import arrays, dependencies
from queueing.store.transaction import Transaction
from queueing.store.workloads import listing, records
from queueing.store.workloads.listing import Filter
from queueing.store.workloads.records import Name


def get(service: Service, names: Sequence[Name]) -> list[schemas.Workload | QueueingError]:
    def read(transaction: Transaction) -> list[schemas.Workload | QueueingError]:
        found = records.find(transaction, names)
        return [
            workload_view(found[name], transaction.catalog) if name in found else no_such_workload(*name)
            for name in names
        ]

    return service.database.transaction(read)


def page(service: Service, filter: Filter, after: int, limit: int) -> tuple[list[schemas.Workload], int | None]:
    """Returns the page's workloads, and where the next page starts if there is one."""

    def read(transaction: Transaction) -> tuple[list[schemas.Workload], int | None]:
        found, last = listing.page(transaction, filter, after, limit)
        return [workload_view(record, transaction.catalog) for record in found], last

    return service.database.transaction(read)


def dependencies_of(service: Service, name: Name, is_array: bool) -> schemas.Dependencies:
    def read(transaction: Transaction) -> schemas.Dependencies:
        if (record := (arrays if is_array else records).find(transaction, [name]).get(name)) is None:
            raise NotFound(f"There is no {'array' if is_array else 'workload'} {name[0]}/{name[1]}")
        found = dependencies.of(transaction, record.workload)
        kinds = dependencies.target_kinds(transaction, record.workload)
        return schemas.Dependencies(
            items=[
                schemas.Dependency(
                    name=each.name, kind=kind, outcome=each.wanted, endedAs=each.ended_as, state=each.state
                )
                for each, kind in zip(found, kinds, strict=False)
            ]
        )

    return service.database.transaction(read)
