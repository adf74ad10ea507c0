"""What a shape's row says of its workloads, so that a pass need not read them to see that they cannot fit."""

from queueing.model.workload import Workload
from queueing.scheduling.snapshot import Outline


def least_needs(workload: Workload) -> dict[str, int]:
    """By resource, the most that one of its pod sets cannot do without."""
    needs: dict[str, int] = {}
    for pod_set in workload.pod_sets:
        count = pod_set.count if pod_set.min_count is None else pod_set.min_count
        for resource, each in pod_set.requests.items():
            needs[resource] = max(needs.get(resource, 0), each * count)
    return needs


def outline_of(workload: Workload, priority: int, first: int, local_queue: str | None) -> Outline:
    is_attracted = any(each.affinity for each in workload.pod_sets)
    return Outline(priority, first, least_needs(workload), is_attracted, local_queue, workload.hold_seconds)
