"""Takes what agents measure of their pods, keeps its sums up to date, and deletes it when it is old."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from queueing.manifests.measurements import GpuMeasurement, Measurement, PodMeasurement
from queueing.model.access import Caller
from queueing.model.measurements import KEEP_DAYS, KEEP_WORKLOADS_DAYS
from queueing.model.pods import GPU, pod_id
from queueing.model.workload import Workload
from queueing.service.agents.registration import require_agent
from queueing.service.context import Service
from queueing.store import locks
from queueing.store.agents import measurements, pods, presence
from queueing.store.transaction import Transaction

_SUMMED_AT_ONCE, _DELETED_AT_ONCE = 500, 5000


def take(service: Service, node: str, agent: str, items: Sequence[PodMeasurement], caller: Caller) -> None:
    """It locks no workload. What is said of a pod that does not run on the node is dropped."""

    def work(transaction: Transaction) -> None:
        require_agent(presence.of_nodes(transaction, [node]).get(node), node, agent, caller)
        given = {each.id: each for each in items}
        rows = [
            row_for(workload, rank, measured, transaction.now, has_ended=False)
            for workload in pods.running_on(transaction, [node])
            if workload.run.pods is not None
            for rank in workload.run.pods.live_on(node)
            if (measured := given.get(pod_id(workload.uid, workload.attempt, rank)))
        ]
        measurements.save(transaction, rows)

    service.database.transaction(work)


def row_for(workload: Workload, rank: int, measured: Measurement, at: datetime, *, has_ended: bool) -> measurements.Pod:
    """The pod is of the latest attempt. What it asked for is the service's word, and not the agent's."""
    assert workload.run.pods is not None
    place = workload.run.pods.places[rank]
    requests = next((each.requests for each in workload.pod_sets if each.name == place.pod_set), {})
    gpus = measured.gpus[: requests.get(GPU, 0)]
    return measurements.Pod(
        workload_id=workload.id,
        attempt=workload.attempt,
        rank=rank,
        uid=workload.uid,
        namespace=workload.namespace,
        name=workload.name,
        owner=workload.owner,
        queue=workload.queue,
        cluster_queue=workload.cluster_queue,
        node=place.node,
        has_ended=has_ended,
        measured_at=at,
        seconds=measured.seconds,
        cpu_asked=requests.get("cpu", 0) / 1000,
        cpu_seconds=measured.cpu_seconds,
        memory_asked=requests.get("memory", 0),
        memory_seconds=measured.memory_seconds,
        memory_byte_seconds=measured.memory_byte_seconds,
        memory_peak=measured.peak_memory_bytes,
        gpus_asked=requests.get(GPU, 0),
        gpu_seconds=sum(each.seconds for each in gpus),
        gpu_busy_seconds=sum(min(each.busy_seconds, each.seconds) for each in gpus),
        gpus=[_gpu(each) for each in gpus] or None,
    )


def _gpu(measured: GpuMeasurement) -> measurements.Gpu:
    if not measured.seconds:
        return measurements.Gpu(measured.index, None, measured.peak_memory_bytes, None)
    utilisation = round(min(1, measured.busy_seconds / measured.seconds), 4)
    return measurements.Gpu(measured.index, utilisation, measured.peak_memory_bytes, measured.idle_seconds)


def sum_changes(service: Service) -> bool:
    """Workers call this regularly. Returns whether more may be left."""

    def work(transaction: Transaction) -> bool:
        is_ours = locks.try_lock_measured_sums(transaction)
        return is_ours and measurements.sum_changes(transaction, _SUMMED_AT_ONCE) == _SUMMED_AT_ONCE

    return service.database.statement(measurements.has_changes) and service.database.transaction(work)


def retire(service: Service) -> bool:
    """Deletes a batch of old measurements. Returns whether more may be left."""

    def work(transaction: Transaction) -> bool:
        moment, day = (transaction.now - timedelta(days=each) for each in (KEEP_WORKLOADS_DAYS, KEEP_DAYS))
        is_ours = locks.try_lock_measured_sums(transaction)
        deleted = is_ours and measurements.delete_before(transaction, moment, day.date(), _DELETED_AT_ONCE)
        return deleted == _DELETED_AT_ONCE

    return service.database.transaction(work)
