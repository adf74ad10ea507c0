"""Renders the metrics in Prometheus' text format, under Kueue's names where it has them.

All are read from Postgres, so every API process gives the same.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, product
from math import inf

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from queueing.model.access import SERVICE, Caller
from queueing.model.amounts import Amounts, split
from queueing.model.config.catalog import Catalog
from queueing.model.counters import METRICS, PASS_RESULTS, Counts, Metric, published_labels
from queueing.model.states import HOLDING, RUNNING, Outcome, State
from queueing.model.visibility import Visibility
from queueing.scheduling.quota.fair_share import share
from queueing.scheduling.quota.tree import forest_of
from queueing.scheduling.quota.usage import Usage
from queueing.service.context import Service
from queueing.service.reporting import agent_states, counting, node_overview
from queueing.store.config import objects
from queueing.store.reporting import counters, gauges
from queueing.store.scheduling import occupancy, snapshots
from queueing.store.transaction import Transaction

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_PREFIX = "queueing_"

Labels = tuple[str, ...]


class _Scrape(Collector):
    def __init__(self, families: list[Family]) -> None:
        self._families = families

    def collect(self) -> Iterable[Family]:
        return self._families


def scrape(service: Service, caller: Caller = SERVICE) -> bytes:
    def read(transaction: Transaction) -> list[Family]:
        transaction.allow_scans()
        queues = sorted(key.name for key in transaction.catalog.of_kind("ClusterQueue"))
        stored, visibility = counters.read(transaction), Visibility(transaction.catalog, caller)
        families = [
            *_workloads(transaction, queues),
            *_quotas(transaction, queues),
            *_budgets(transaction),
            *_nodes(transaction, visibility),
            _agents(transaction),
            *_health(transaction, queues),
            *(_counter_family(metric, stored, queues) for metric in METRICS),
        ]
        return families if visibility.is_whole else list(_only_visible(families, visibility))

    counting.count_events(service)
    return generate_latest(_Scrape(service.database.transaction(read, snapshots.ISOLATION)))


def _only_visible(families: list[Family], visibility: Visibility) -> Iterator[Family]:
    """Keeps only the series about a Budget, a ClusterQueue, a cohort or a flavor that the caller may see."""

    def is_seen(labels: Mapping[str, str]) -> bool:
        if budget := labels.get("budget"):
            return visibility.sees("Budget", budget)
        if queue := labels.get("cluster_queue") or labels.get("preempting_cluster_queue"):
            return visibility.sees("ClusterQueue", queue)
        if flavor := labels.get("flavor"):
            return visibility.sees("ResourceFlavor", flavor)
        return visibility.sees("Cohort", labels.get("cohort", ""))

    for family in families:
        family.samples = [sample for sample in family.samples if is_seen(sample.labels)]
        if family.samples:
            yield family


def _gauge(name: str, about: str, labels: Labels, values: Mapping[Labels, float]) -> Family:
    family = GaugeMetricFamily(_PREFIX + name, about, labels=labels)
    for each, value in values.items():
        family.add_metric(each, value)
    return family


def _workloads(transaction: Transaction, queues: list[str]) -> Iterator[Family]:
    unparked, deferred = gauges.unparked(transaction), Counter(gauges.deferred(transaction))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    active: Counter[str] = Counter()
    for row in objects.census(transaction, queues):
        counts[row.cluster_queue][row.state] += row.workloads
        if row.state == State.PENDING and _is_served(transaction.catalog, row):
            active[row.cluster_queue] += unparked.get((row.namespace, row.queue), 0)
    pending: dict[Labels, float] = {}
    for name in queues:
        in_line = counts[name][State.PENDING] - deferred[name]
        pending |= {(name, "active"): active[name], (name, "inadmissible"): in_line - active[name]}
    yield _gauge("pending_workloads", "Workloads that wait for quota", ("cluster_queue", "status"), pending)
    about = "Workloads that wait for dependencies, their notBefore or a retry"
    yield _gauge("deferred_workloads", about, ("cluster_queue",), {(name,): deferred[name] for name in queues})
    for metric, about, states in (
        ("reserving_active_workloads", "Workloads that hold quota, admitted ones included", HOLDING),
        ("admitted_active_workloads", "Workloads that are Admitted or Evicting", RUNNING),
    ):
        yield _gauge(
            metric, about, ("cluster_queue",), {(name,): sum(counts[name][each] for each in states) for name in queues}
        )


def _is_served(catalog: Catalog, row: objects.Census) -> bool:
    queue, local = catalog.queue(row.cluster_queue), catalog.local_queue(row.namespace, row.queue)
    return not queue.inactive and bool(local and local.stop_policy == "None") and catalog.serves(queue, row.namespace)


def _quotas(transaction: Transaction, queues: list[str]) -> Iterator[Family]:
    catalog = transaction.catalog
    rules = [catalog.queue(name) for name in queues]
    reserved = {each.name: dict.fromkeys(each.quotas, 0) for each in rules}
    admitted = {each.name: dict.fromkeys(each.quotas, 0) for each in rules}
    for holding in objects.holdings(transaction, queues):
        reserved[holding.cluster_queue][holding.pair] = holding.reserved
        admitted[holding.cluster_queue][holding.pair] = holding.admitted

    def by_pair(metric: str, about: str, amounts: Mapping[str, Mapping[str, int | None]]) -> Family:
        values: dict[Labels, float] = {
            (queue.cohort or "", queue.name, *split(pair)): units / (1000 if split(pair)[1] == "cpu" else 1)
            for queue in rules
            for pair, units in amounts[queue.name].items()
            if units is not None
        }
        return _gauge(f"cluster_queue_{metric}", about, ("cohort", "cluster_queue", "flavor", "resource"), values)

    for metric, field in (("nominal_quota", "nominal"), ("borrowing_limit",) * 2, ("lending_limit",) * 2):
        stated = {each.name: {pair: getattr(quota, field) for pair, quota in each.quotas.items()} for each in rules}
        yield by_pair(metric, f"The {metric.replace('_', ' ')}, in cores, bytes or devices", stated)
    yield by_pair("resource_reservation", "Held by all workloads, admitted ones included", reserved)
    yield by_pair("resource_usage", "Held by admitted workloads", admitted)
    yield from _shares(catalog, reserved)


def _shares(catalog: Catalog, reserved: dict[str, Amounts]) -> Iterator[Family]:
    of_queues: dict[Labels, float] = {}
    of_cohorts: dict[Labels, float] = {}
    for group in catalog.scheduling_groups:
        forest = forest_of(catalog, group)
        usage = Usage.empty(forest.nodes)
        for name, node in forest.queues.items():
            usage.add(node, reserved[name])
        for node in forest.nodes:
            weightless, value = share(usage, node)
            if node.queue:
                of_queues[node.name, node.queue.cohort or ""] = inf if weightless else value
            else:
                of_cohorts[node.name,] = inf if weightless else value
    about = "Thousandths of the lendable quota that it borrows, over its weight"
    yield _gauge("cluster_queue_weighted_share", about, ("cluster_queue", "cohort"), of_queues)
    yield _gauge("cohort_weighted_share", about, ("cohort",), of_cohorts)


def _budgets(transaction: Transaction) -> Iterator[Family]:
    limits = gauges.budget_limits(transaction) if transaction.catalog.budgets else []
    for metric, field, about in (
        ("budget_limit_seconds", "hours", "The limit of a period, in seconds of one core, byte or device"),
        ("budget_spent_seconds", "spent_hours", "Used in this period by attempts that have ended"),
        ("budget_held_seconds", "held_hours", "Held for work that has quota now"),
    ):
        values: dict[Labels, float] = {
            (each.budget, each.resource, each.flavor): getattr(each, field) * 3600 for each in limits
        }
        yield _gauge(metric, about, ("budget", "resource", "flavor"), values)


def _nodes(transaction: Transaction, visibility: Visibility) -> Iterator[Family]:
    catalog, states = transaction.catalog, node_overview.NODE_STATES
    names, flavors = list(catalog.fleet.machines), node_overview.placing_flavors(catalog, visibility)
    nodes: dict[Labels, float] = {(state,): 0 for state in states}
    members: dict[Labels, float] = dict.fromkeys(product(flavors, states), 0)
    allocatable: dict[Labels, float] = defaultdict(float)
    allocated: dict[Labels, float] = defaultdict(float)
    for node in node_overview.figures(catalog, visibility, names, occupancy.loads(transaction) if names else {}):
        nodes[node.state,] += 1
        for flavor in node.flavors:
            members[flavor, node.state] += 1
            for resource, amount in node.allocatable.items():
                allocatable[flavor, resource, node.state] += amount
                allocated[flavor, resource, node.state] += node.allocated.get(resource, 0)
    # No series comes and goes as nodes change their state.
    series = sorted({(flavor, resource, state) for flavor, resource, _ in allocatable for state in states})
    yield _gauge("nodes", "Registered nodes", ("state",), nodes)
    yield _gauge("flavor_nodes", "The nodes that a flavor places pods on", ("flavor", "state"), members)
    for metric, about, sums in (
        ("flavor_nodes_allocatable", "What a flavor's nodes can hold, in cores, bytes or devices", allocatable),
        ("flavor_nodes_allocated", "What is placed on a flavor's nodes, through any flavor", allocated),
    ):
        yield _gauge(metric, about, ("flavor", "resource", "state"), {each: sums[each] for each in series})


def _agents(transaction: Transaction) -> Family:
    counts = Counter((each.state, str(each.limits_enforced).lower()) for each in agent_states.of(transaction.catalog))
    values: dict[Labels, float] = {each: counts[each] for each in product(agent_states.STATES, ("true", "false"))}
    return _gauge("agents", "Nodes that have an agent", ("state", "limits_enforced"), values)


def _health(transaction: Transaction, queues: list[str]) -> Iterator[Family]:
    statuses: dict[Labels, float] = {}
    for name in queues:
        admits = transaction.catalog.queue(name).inactive is None
        # A ClusterQueue is deleted at once or not at all, so it never has Kueue's third status.
        statuses |= {(name, "active"): admits, (name, "pending"): not admits, (name, "terminating"): 0}
    yield _gauge("cluster_queue_status", "1 for the status that it has", ("cluster_queue", "status"), statuses)
    arrears = gauges.arrears(transaction)
    for name, about, value in (
        ("oldest_wakeup_age_seconds", "How long the oldest change has waited for a pass", arrears.wakeup_seconds),
        ("oldest_hook_call_age_seconds", "The age of the oldest undelivered webhook call", arrears.hook_call_seconds),
        ("undelivered_hook_calls", "Webhook calls that are not yet delivered", arrears.hook_calls),
    ):
        yield _gauge(name, about, (), {(): value})


def _counter_family(metric: Metric, stored: Counts, queues: list[str]) -> Family:
    # A series that starts at 0 lets `increase` see its first event.
    from_the_start: dict[Labels, list[Labels]] = {
        (): [()],
        ("result",): [(result,) for result in PASS_RESULTS],
        ("cluster_queue",): [(name,) for name in queues],
        ("cluster_queue", "outcome"): [(name, outcome) for name in queues for outcome in Outcome],
    }
    series: dict[Labels, dict[float, tuple[int, float]]] = {each: {} for each in from_the_start.get(metric.labels, ())}
    by_queue, known = bool(metric.labels) and metric.labels[0].endswith("cluster_queue"), {"", *queues}
    for cell, sums in stored.cells.items():
        if cell.metric == metric.name and (not by_queue or cell.labels[0] in known):
            cells = series.setdefault(published_labels(metric, cell.labels), {})
            count, total = cells.get(cell.bound, (0, 0))
            cells[cell.bound] = count + sums[0], total + sums[1]
    if not metric.bounds:
        counter = CounterMetricFamily(_PREFIX + metric.name, metric.about, labels=metric.labels)
        for labels, cells in sorted(series.items()):
            counter.add_metric(labels, sum(count for count, _ in cells.values()))
        return counter
    histogram = HistogramMetricFamily(_PREFIX + metric.name, metric.about, labels=metric.labels)
    bounds = (*metric.bounds, inf)
    names = list(map(floatToGoString, bounds))
    for labels, cells in sorted(series.items()):
        counts = accumulate(cells.get(bound, (0, 0))[0] for bound in bounds)
        histogram.add_metric(labels, list(zip(names, counts, strict=True)), sum(total for _, total in cells.values()))
    return histogram
