"""Reports who used how many resource-hours, for chargeback."""

from datetime import datetime

from queueing import schemas
from queueing.manifests import usage_query
from queueing.model.access import Namespaces
from queueing.model.amounts import split
from queueing.model.config.budgets import cost_of_an_hour
from queueing.model.errors import Invalid
from queueing.service.context import Service
from queueing.store.reporting.ledger import Charge, charges
from queueing.store.transaction import Transaction


def usage(
    service: Service,
    by: str = "namespace",
    since: datetime | None = None,
    until: datetime | None = None,
    namespaces: Namespaces = None,
    cluster_queue: str | None = None,
) -> schemas.Usage:
    grouping = usage_query.read_grouping(by)

    def read(transaction: Transaction) -> tuple[usage_query.Window, list[Charge]]:
        window = usage_query.window_of(since, until, transaction.now)
        return window, charges(transaction, grouping, window, namespaces, cluster_queue, usage_query.MAX_ROWS + 1)

    window, found = service.database.transaction(read)
    if len(found) > usage_query.MAX_ROWS:
        raise Invalid(
            f"Usage by {by} has more than {usage_query.MAX_ROWS:,} rows; "
            "ask for a shorter window, one namespace or ClusterQueue, or a coarser grouping",
            field="by",
        )
    return schemas.Usage(by=by, since=window.since, until=window.until, items=[_item(grouping, each) for each in found])


def _item(grouping: usage_query.Grouping, charge: Charge) -> schemas.Charge:
    flavor, resource = split(charge.pair)
    hours = round(charge.unit_seconds * 1000 / cost_of_an_hour(resource), 9)
    group: schemas.Json = dict(zip(grouping.fields, charge.group, strict=True))
    return schemas.Charge(**group, flavor=flavor, resource=resource, hours=hours)
