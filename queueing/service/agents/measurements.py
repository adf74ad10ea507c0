"""Takes what agents measure of their pods, keeps its sums up to date, and deletes it when it is old."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import inf
from operator import attrgetter
from typing import NamedTuple

from queueing.manifests.measurements import GpuMeasurement, Measurement, PodMeasurement
from queueing.model.access import Caller
from queueing.model.errors import QueueingError
from queueing.model.measurements import KEEP_DAYS, KEEP_WORKLOADS_DAYS
from queueing.service.agents.node_pods import PlacedPod
from queueing.service.agents.registration import require_agent
from queueing.service.context import Service
from queueing.store import locks
from queueing.store.agents import measurements, presence
from queueing.store.transaction import Transaction

_SUMMED_AT_ONCE, _DELETED_AT_ONCE = 500, 5000


class Report(NamedTuple):
    node: str
    agent: str
    items: Sequence[PodMeasurement]
    caller: Caller


def take(service: Service, node: str, agent: str, items: Sequence[PodMeasurement], caller: Caller) -> None:
    if refusal := take_many(service, [Report(node, agent, items, caller)])[0]:
        raise refusal


def take_many(service: Service, reports: Sequence[Report]) -> list[QueueingError | None]:
    """It locks no workload. What is said of a pod that does not run on the node is dropped."""

    def work(transaction: Transaction) -> list[QueueingError | None]:
        present = presence.of_nodes(transaction, [each.node for each in reports])
        results: list[QueueingError | None] = []
        given: dict[str, dict[str, PodMeasurement]] = {}
        for node, agent, items, caller in reports:
            try:
                require_agent(present.get(node), node, agent, caller)
            except QueueingError as error:
                results.append(error)
                continue
            results.append(None)
            latest = given.setdefault(node, {})
            for id, each in {each.id: each for each in items}.items():
                latest[id] = max(latest.get(id, each), each, key=attrgetter("seconds"))
        rows = [
            row_for(pod.placed, measured, transaction.now, has_ended=False)
            for node, live in service.node_pods.read(transaction, given).on_node.items()
            for pod in live
            if (measured := given[node].get(pod.id))
        ]
        transaction.write(measurements.writes(rows))
        return results

    return service.database.transaction(work)


def row_for(pod: PlacedPod, measured: Measurement, at: datetime, *, has_ended: bool) -> measurements.Pod:
    """What the pod asked for is the service's word, and not the agent's."""
    gpus, peak = measured.gpus[: pod.gpus], measured.peak_memory_bytes
    # The seconds are rounded, which could put the mean of a steady pod above its peak.
    byte_seconds = min(measured.memory_byte_seconds, peak * measured.memory_seconds if peak else inf)
    return measurements.Pod(
        workload_id=pod.workload_id,
        attempt=pod.attempt,
        rank=pod.rank,
        uid=pod.uid,
        namespace=pod.namespace,
        name=pod.name,
        owner=pod.owner,
        queue=pod.queue,
        cluster_queue=pod.cluster_queue,
        node=pod.node,
        has_ended=has_ended,
        measured_at=at,
        seconds=measured.seconds,
        cpu_asked=pod.cpu / 1000,
        cpu_seconds=measured.cpu_seconds,
        memory_asked=pod.memory,
        memory_seconds=measured.memory_seconds,
        memory_byte_seconds=byte_seconds,
        memory_peak=peak,
        gpus_asked=pod.gpus,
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
