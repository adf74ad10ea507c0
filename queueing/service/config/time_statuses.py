"""The parts of statuses that are about time: a Budget's balance, a reservation, and a LocalQueue's past use."""

from collections.abc import Mapping
from math import isfinite

from queueing.model.access import Caller
from queueing.model.config.catalog import Body
from queueing.model.config.manifest import Key
from queueing.model.quantity import to_quantity
from queueing.scheduling.quota import past_use
from queueing.store.database import Transaction
from queueing.store.reporting import statuses as standings
from queueing.store.scheduling import budget_accounts


def of_budgets(transaction: Transaction, keys: list[Key]) -> dict[Key, Body]:
    stored, statuses = budget_accounts.read(transaction, [key.name for key in keys]), {}
    for key in keys:
        budget, (account, settlements) = transaction.catalog.budgets[key.name], stored[key.name]
        account.bring_up_to_date(budget, transaction.now, settlements)
        start, end = budget.period_at(transaction.now)
        limits = [
            {
                "resource": limit.resource,
                "flavor": limit.flavor,
                "hours": limit.hours(limit.cost),
                "spentHours": limit.hours(limit.part_of(account.spent)),
                "heldHours": limit.hours(limit.part_of(account.held)),
                "leftHours": limit.hours(max(0, account.balance(limit))),
            }
            for limit in budget.limits
        ]
        statuses[key] = {"periodStart": start if end else None, "periodEnd": end, "limits": limits}
    return statuses


def reservations(transaction: Transaction, caller: Caller, queues: list[str]) -> dict[str, Body]:
    """What each ClusterQueue that has one adds to its status. Another tenant's workload is not named."""
    parts = {}
    for queue, each in standings.booked(transaction, queues).items():
        who = {"namespace": each.namespace, "name": each.name, "variant": each.variant}
        shown = who if caller.covers(each.namespace) else dict.fromkeys(who)
        parts[queue] = {"reservation": {**shown, "startsBy": each.at}}
    return parts


def fair_sharing(transaction: Transaction, local_queues: Mapping[Key, Body]) -> dict[Key, Body]:
    """What each LocalQueue that is ordered by its past use adds to its status."""
    catalog, now = transaction.catalog, transaction.now
    leads_to = {key: body["spec"]["clusterQueue"] for key, body in local_queues.items()}
    ordered = {key: name for key, name in leads_to.items() if catalog.has_queue(name) and catalog.queue(name).by_usage}
    stored = standings.past_use(transaction, list(set(ordered.values()))) if ordered else {}
    parts = {}
    for key, queue in ordered.items():
        local = f"{key.namespace}/{key.name}"
        use = stored.get(queue, {}).get(local)
        average = past_use.average_at(use, now, catalog.configuration.usage) if use else {}
        weighted = past_use.weighted(catalog, local, use, now)
        status = {
            "consumedResources": {resource: _quantity(resource, each) for resource, each in sorted(average.items())},
            "weightedUsage": weighted if isfinite(weighted) else None,
            "lastUpdate": now,
        }
        parts[key] = {"fairSharing": {"admissionFairSharingStatus": status}}
    return parts


def _quantity(resource: str, amount: float) -> str:
    """To a thousandth whatever the resource, since an average of whole devices is rarely whole."""
    thousandths = round(amount * 1000)
    if resource == "cpu" or (thousandths % 1000 and amount < 1000):
        return to_quantity("cpu", thousandths)
    return to_quantity(resource, round(amount))
