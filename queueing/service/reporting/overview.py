"""Reports each queue's quota, use and waiting workloads, now and over time, for the web page.

Amounts are in cores, bytes and devices, as in the dashboard views.
"""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Literal

from queueing import schemas
from queueing.model.access import SERVICE, Caller
from queueing.model.amounts import pair
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.visibility import Visibility
from queueing.service.config.apply import no_such_object
from queueing.service.context import Service
from queueing.store.config import objects
from queueing.store.reporting import overview
from queueing.store.reporting.overview import Depth, PastUse, Quota, WaitPoint, Window
from queueing.store.transaction import Transaction

Period = Literal["15m", "1h", "6h", "24h", "7d", "30d"]

_LENGTH_AND_STEP: dict[Period, tuple[timedelta, timedelta]] = {
    "15m": (timedelta(minutes=15), timedelta(seconds=15)),
    "1h": (timedelta(hours=1), timedelta(minutes=1)),
    "6h": (timedelta(hours=6), timedelta(minutes=5)),
    "24h": (timedelta(hours=24), timedelta(minutes=15)),
    "7d": (timedelta(days=7), timedelta(hours=2)),
    "30d": (timedelta(days=30), timedelta(hours=8)),
}
_EPOCH = datetime.fromtimestamp(0, UTC)
# Quotas and counts come from separate statements, and must agree.
_ONE_SNAPSHOT = "REPEATABLE READ"


def everything(service: Service, caller: Caller = SERVICE) -> schemas.Overview:
    """Returns the totals of every cohort, ClusterQueue and namespace that the caller sees."""

    def read(transaction: Transaction) -> schemas.Overview:
        catalog, visibility = transaction.catalog, Visibility(transaction.catalog, caller)
        names = sorted(key.name for key in catalog.of_kind("ClusterQueue") if visibility.sees(key.kind, key.name))
        with overview.reporting(transaction):
            depths = overview.depths(transaction, visibility.queues)
            queues = _queues(transaction, names, visibility.queues, depths)
            shared = [
                each for each in overview.cohort_quotas(transaction) if visibility.sees("ResourceFlavor", each.flavor)
            ]
        quotas = defaultdict(list)
        for quota in shared:
            quotas[quota.owner].append(schemas.CohortQuotaUse(**_use(quota), effectiveTotal=quota.total))
        named = [key.name for key in catalog.of_kind("Cohort") if visibility.sees(key.kind, key.name)]
        named += [each.cohort for each in queues if each.cohort]
        cohorts = sorted({cohort for name in set(named) for cohort in catalog.ancestors(name)[0]})
        return schemas.Overview(
            cohorts=[
                schemas.CohortFigures(name=name, parent=catalog.cohort(name).parent, quotas=quotas[name])
                for name in cohorts
            ],
            clusterQueues=queues,
            namespaces=[
                _namespace(name, list(members))
                for name, members in groupby(depths, lambda each: each.namespace)
                if caller.covers(name)
            ],
        )

    return service.database.transaction(read, _ONE_SNAPSHOT)


def of_queue(service: Service, name: str, caller: Caller = SERVICE) -> schemas.ClusterQueueOverview:
    def read(transaction: Transaction) -> schemas.ClusterQueueOverview:
        _refuse_unless_seen(transaction.catalog, caller, name)
        with overview.reporting(transaction):
            depths = overview.depths(transaction, [name])
            (queue,) = _queues(transaction, [name], [name], depths)
            uses = {(each.namespace, each.queue): each for each in overview.past_uses(transaction, name)}
        own = [each for each in depths if caller.covers(each.namespace)]
        local = [_local_queue(transaction.catalog, each, uses.get((each.namespace, each.queue))) for each in own]
        return schemas.ClusterQueueOverview(**queue, localQueues=local)

    return service.database.transaction(read, _ONE_SNAPSHOT)


def history(service: Service, period: Period, queue: str | None, caller: Caller = SERVICE) -> schemas.OverviewHistory:
    def read(transaction: Transaction) -> schemas.OverviewHistory:
        if queue is not None:
            _refuse_unless_seen(transaction.catalog, caller, queue)
        queues = Visibility(transaction.catalog, caller).queues if queue is None else [queue]
        length, step = _LENGTH_AND_STEP[period]
        # Steps start on round times, so that a chart's points stay put from one reading to the next.
        window = Window(queues, _EPOCH + (transaction.now - length - _EPOCH) // step * step, transaction.now, step)
        with overview.reporting(transaction):
            depth = overview.depth_history(transaction, window)
            usage = overview.usage_history(transaction, window)
            whole, *waits = overview.wait_history(transaction, window)
        points = [schemas.WaitPoint(time=each.time, **_percentiles(each)) for each in waits if each.time]
        return schemas.OverviewHistory(
            start=window.start,
            end=window.now,
            stepSeconds=int(step.total_seconds()),
            depth=[schemas.DepthPoint(**each._asdict()) for each in depth],
            utilisation=[
                schemas.UsageSeries(
                    flavor=flavor,
                    resource=resource,
                    points=[schemas.UsagePoint(time=each.time, nominal=each.nominal, used=each.used) for each in rows],
                )
                for (flavor, resource), rows in groupby(usage, lambda each: (each.flavor, each.resource))
            ],
            waits=schemas.Waits(**_percentiles(whole), points=points),
        )

    return service.database.transaction(read)


def _refuse_unless_seen(catalog: Catalog, caller: Caller, name: str) -> None:
    if not (catalog.has_queue(name) and Visibility(catalog, caller).sees("ClusterQueue", name)):
        raise no_such_object(Key("ClusterQueue", "", name))


def _queues(
    transaction: Transaction, names: list[str], only: list[str] | None, depths: list[Depth]
) -> list[schemas.ClusterQueueFigures]:
    catalog, failing = transaction.catalog, objects.failing_groups(transaction)
    quotas = defaultdict(list)
    for quota in overview.queue_quotas(transaction, only):
        quotas[quota.owner].append(schemas.QueueQuotaUse(**_use(quota), nominal=quota.total))
    members = defaultdict(list)
    for depth in depths:
        members[depth.cluster_queue].append(depth)

    def view(name: str) -> schemas.ClusterQueueFigures:
        queue = catalog.queue(name)
        problem = queue.inactive or _why_closed(catalog, name, transaction.now)
        if problem is None and (failure := failing.get(catalog.scheduling_group_of(name))):
            problem = "PassFailed", f"its last {failure[0]} passes failed, and it is being retried"
        # The order of a queue's flavors is its preference.
        rank = {each: index for index, each in enumerate(queue.quotas)}
        return schemas.ClusterQueueFigures(
            **_counts(name, queue.stop_policy, members[name]),
            cohort=queue.cohort,
            problem=problem and schemas.QueueProblem(reason=problem[0], message=f"It admits nothing: {problem[1]}."),
            quotas=sorted(quotas[name], key=lambda each: rank.get(pair(each.flavor, each.resource), len(rank))),
        )

    return [view(name) for name in names]


def _why_closed(catalog: Catalog, name: str, now: datetime) -> tuple[str, str] | None:
    """Returns the reason and the cause if no work can reach an active queue, or none can start on its flavors."""
    queue, keys = catalog.queue(name), catalog.users("ClusterQueue", name, "LocalQueue")
    served = [catalog.local_queue(key.namespace, key.name) for key in keys if catalog.serves(queue, key.namespace)]
    if keys and not served:
        return "NoNamespaceSelected", "its namespaceSelector leaves out the namespaces of all its LocalQueues"
    if served and all(each and each.stop_policy != "None" for each in served):
        return "LocalQueuesStopped", "every LocalQueue that it serves is stopped"
    closed = {flavor for each in queue.windows if each.start <= now < each.end for flavor in each.flavors}
    if closed and closed.issuperset(queue.flavors):
        return "UnderMaintenance", "all its flavors are closed for maintenance"
    return None


def _namespace(name: str, depths: list[Depth]) -> schemas.NamespaceFigures:
    waiting = [each for each in depths if each.oldest_pending_seconds is not None]
    longest = max(waiting, key=lambda each: each.oldest_pending_seconds or 0, default=None)
    return schemas.NamespaceFigures(
        name=name,
        workloads=_workloads(depths),
        oldestPendingSeconds=longest.oldest_pending_seconds if longest else None,
        oldestPendingIn=longest.cluster_queue if longest else None,
    )


def _local_queue(catalog: Catalog, depth: Depth, use: PastUse | None) -> schemas.LocalQueueFigures:
    local = catalog.local_queue(depth.namespace, depth.queue)
    return schemas.LocalQueueFigures(
        namespace=depth.namespace,
        **_counts(depth.queue, local.stop_policy if local else "None", [depth]),
        pastUse=use and schemas.PastUse(weight=use.weight, average=use.average, weightedUsage=use.weighted_usage),
    )


def _counts(name: str, stop_policy: str, depths: list[Depth]) -> schemas.QueueCounts:
    ages = [each.oldest_pending_seconds for each in depths if each.oldest_pending_seconds is not None]
    return schemas.QueueCounts(
        name=name,
        stopPolicy=stop_policy,
        workloads=_workloads(depths),
        oldestPendingSeconds=max(ages, default=None),
    )


def _workloads(depths: list[Depth]) -> schemas.WorkloadCounts:
    states = ("pending", "reserved", "admitted", "evicting", "inactive")
    return schemas.WorkloadCounts(**{state: sum(getattr(each, state) for each in depths) for state in states})


def _use(quota: Quota) -> schemas.QuotaUse:
    return schemas.QuotaUse(
        flavor=quota.flavor,
        resource=quota.resource,
        used=quota.used,
        reserved=quota.reserved,
        borrowed=quota.borrowed,
        borrowingLimit=quota.borrowing_limit,
        lendingLimit=quota.lending_limit,
    )


def _percentiles(point: WaitPoint) -> schemas.Percentiles:
    return schemas.Percentiles(workloads=point.workloads, p50Seconds=point.p50_seconds, p95Seconds=point.p95_seconds)
