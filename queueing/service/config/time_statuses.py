"""Builds three parts of statuses: a Budget's balance, a Backfill reservation, and a LocalQueue's past use."""

from collections.abc import Mapping
from math import isfinite

from queueing import schemas
from queueing.model.access import Caller
from queueing.model.config.manifest import Body, Key
from queueing.model.config.rules import LocalQueue
from queueing.model.quantity import to_quantity
from queueing.scheduling.quota import past_use
from queueing.store.reporting import statuses
from queueing.store.scheduling import budget_accounts
from queueing.store.transaction import Transaction


def of_budgets(transaction: Transaction, keys: list[Key]) -> dict[Key, schemas.BudgetStatus]:
    stored, found = budget_accounts.read(transaction, [key.name for key in keys]), {}
    for key in keys:
        budget, (account, charges) = transaction.catalog.budgets[key.name], stored[key.name]
        account.bring_up_to_date(budget, transaction.now, charges)
        start, end = budget.period_at(transaction.now)
        limits = [
            schemas.LimitStatus(
                resource=limit.resource,
                flavor=limit.flavor,
                hours=limit.hours(limit.cost),
                spentHours=limit.hours(limit.part_of(account.spent)),
                heldHours=limit.hours(limit.part_of(account.held)),
                leftHours=limit.hours(max(0, account.balance(limit))),
            )
            for limit in budget.limits
        ]
        found[key] = schemas.BudgetStatus(periodStart=start if end else None, periodEnd=end, limits=limits)
    return found


def reservations(transaction: Transaction, caller: Caller, queues: list[str]) -> dict[str, Body]:
    """Returns the Backfill reservation of each ClusterQueue that has one. Another tenant's workload is not named."""
    parts = {}
    for queue, each in statuses.backfill_reservations(transaction, queues).items():
        who = {"namespace": each.namespace, "name": each.name, "variant": each.variant}
        shown = who if caller.covers(each.namespace) else dict.fromkeys(who)
        parts[queue] = {"reservation": {**shown, "startsBy": each.at}}
    return parts


def fair_sharing(transaction: Transaction, local_queues: Mapping[Key, LocalQueue]) -> dict[Key, Body]:
    """Returns the past use of each LocalQueue that is ordered by it."""
    catalog, now = transaction.catalog, transaction.now
    leads_to = {key: each.cluster_queue for key, each in local_queues.items()}
    ordered = {key: name for key, name in leads_to.items() if catalog.has_queue(name) and catalog.queue(name).by_usage}
    stored = statuses.past_use(transaction, list(set(ordered.values()))) if ordered else {}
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
    """Rounds to a thousandth whatever the resource, since an average of whole devices is rarely whole."""
    thousandths = round(amount * 1000)
    if resource == "cpu" or (thousandths % 1000 and amount < 1000):
        return to_quantity("cpu", thousandths)
    return to_quantity(resource, round(amount))
