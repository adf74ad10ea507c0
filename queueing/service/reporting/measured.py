"""Reports what work on agents asked for against what it really used, and which work leaves its GPUs idle."""

from datetime import UTC, datetime, time, timedelta

from queueing import schemas
from queueing.manifests.usage_query import GROUPINGS, MAX_ROWS, Window, window_of
from queueing.model.errors import Invalid, NotFound
from queueing.model.measurements import KEEP_WORKLOADS_DAYS, STALE_SECONDS
from queueing.model.workload import Workload
from queueing.service.context import Service
from queueing.service.workloads.changes import no_such_workload
from queueing.store.agents.measurements import Pod
from queueing.store.reporting import measured
from queueing.store.reporting.measured import Filter, Sums
from queueing.store.scheduling import snapshots
from queueing.store.transaction import Transaction
from queueing.store.workloads import records

_LAST_DAY = datetime(9999, 12, 31, tzinfo=UTC)


def usage(
    service: Service,
    by: str,
    since: datetime | None,
    until: datetime | None,
    filter: Filter,
    sort: str = "gpu",
    limit: int = 100,
) -> schemas.MeasuredUsage:
    """`sort` and `limit` are for workloads. Other groups are all listed, by name."""
    if by != "workload" and by not in GROUPINGS:
        raise Invalid(f"Measured use cannot be grouped by {by!r}; write {', '.join(GROUPINGS)} or workload", field="by")
    most = limit if by == "workload" else MAX_ROWS

    def read(transaction: Transaction) -> tuple[Window, list[Sums]]:
        window = _whole_days(window_of(since, until, transaction.now))
        if by == "workload":
            return window, measured.by_workload(transaction, sort, window, filter, most + 1)
        return window, measured.by_group(transaction, GROUPINGS[by], window, filter, most + 1)

    window, found = service.database.transaction(read)
    if len(found) > MAX_ROWS:
        raise Invalid(f"Measured use by {by} has more than {MAX_ROWS:,} rows; ask for one namespace", field="by")
    items = [_group(each) for each in found[:most]]
    return schemas.MeasuredUsage(by=by, since=window.since, until=window.until, items=items, hasMore=len(found) > most)


def _whole_days(window: Window) -> Window:
    last = min(window.until, _LAST_DAY) - timedelta(microseconds=1)
    first_day, last_day = (datetime.combine(each.astimezone(UTC), time(), UTC) for each in (window.since, last))
    return Window(first_day, last_day + timedelta(days=1))


def _group(sums: Sums) -> schemas.MeasuredGroup:
    cpu, memory, gpu = (_hours(sums, each) for each in ("cpu", "memory", "gpu"))
    unknown = sums.hours["gpu_unknown_hours"]
    return schemas.MeasuredGroup(**sums.fields, cpu=cpu, memory=memory, gpu=gpu, unknownGpuHours=unknown)


def _hours(sums: Sums, resource: str) -> schemas.MeasuredHours | None:
    asked, used = sums.hours[f"{resource}_asked_hours"], sums.hours[f"{resource}_used_hours"]
    # A day in which a workload's sums did not move has zeros, which are no measurement.
    if asked is None or used is None or not (asked or used):
        return None
    return schemas.MeasuredHours(askedHours=asked, usedHours=used, share=used / asked if asked else None)


def idle_gpus(service: Service, seconds: float, filter: Filter) -> schemas.IdleGpus:
    found = service.database.transaction(lambda each: measured.idle_or_unknown_gpus(each, seconds, filter))
    items = [
        schemas.IdleWorkload(
            namespace=each.namespace,
            name=each.name,
            uid=each.uid,
            owner=each.owner,
            queue=each.queue,
            clusterQueue=each.cluster_queue,
            gpus=each.held,
            idleGpus=each.idle,
            idleSeconds=each.idle_seconds,
            nodes=each.nodes,
        )
        for each in found
        if each.idle
    ]
    return schemas.IdleGpus(items=items, unknownGpus=sum(each.unknown for each in found))


def of_workload(service: Service, namespace: str, name: str, attempt: int | None = None) -> schemas.Measurements:
    """The pods are those of one attempt, by default the latest."""

    def read(transaction: Transaction) -> schemas.Measurements:
        if (record := records.find(transaction, [(namespace, name)]).get((namespace, name))) is None:
            raise no_such_workload(namespace, name)
        workload = record.workload
        if (wanted := attempt or workload.attempt) > workload.attempt:
            raise NotFound(f"{workload} has no attempt {wanted}; it has had {workload.attempt}", field="attempt")
        total, pods = measured.of_workload(transaction, workload.id), measured.pods_of(transaction, workload.id, wanted)
        is_running = workload.running is not None and wanted == workload.attempt
        return schemas.Measurements(
            total=_group(total) if total else None,
            attempt=wanted or None,
            pods=[_pod(each, is_running and _is_current(each, transaction.now)) for each in pods],
            notMeasured=None if pods else _why_not(workload, is_running, transaction.now),
        )

    return service.database.transaction(read, snapshots.ISOLATION)


def _is_current(pod: Pod, now: datetime) -> bool:
    return not pod.has_ended and pod.measured_at > now - timedelta(seconds=STALE_SECONDS)


def _why_not(workload: Workload, is_running: bool, now: datetime) -> str:
    if not workload.runs_on_agents:
        return "only commands that agents run are measured"
    if not workload.attempt:
        return "it has not run"
    if is_running:
        return "its agents have not reported on it yet"
    if (workload.finished_at or now) < now - timedelta(days=KEEP_WORKLOADS_DAYS):
        return f"measurements are kept for {KEEP_WORKLOADS_DAYS} days"
    return "its command did not start, or its agents did not report on it"


def _pod(pod: Pod, is_current: bool) -> schemas.MeasuredPod:
    return schemas.MeasuredPod(
        rank=pod.rank,
        node=pod.node,
        hasEnded=pod.has_ended,
        measuredAt=pod.measured_at,
        seconds=pod.seconds,
        askedCores=pod.cpu_asked,
        meanCores=pod.cpu_seconds / pod.seconds if pod.seconds else None,
        askedMemoryBytes=pod.memory_asked,
        meanMemoryBytes=round(min(pod.memory_byte_seconds / pod.memory_seconds, 2**62)) if pod.memory_seconds else None,
        peakMemoryBytes=pod.memory_peak,
        gpus=[
            schemas.MeasuredGpu(
                index=each.index,
                utilisation=each.utilisation,
                peakMemoryBytes=each.memory_peak,
                idleSeconds=each.idle_seconds if is_current else None,
            )
            for each in pod.gpus or ()
        ],
    )
