"""Computes a variant's shape: a hash of all that the scheduler reads of it, so variants of one shape fit alike."""

from functools import lru_cache

from msgspec.structs import replace

from queueing.model.config.rules import ClusterQueue
from queueing.model.fingerprint import fingerprint
from queueing.model.maintenance import timing_of
from queueing.model.workload import Variant, Workload

_Known = dict[tuple[str, tuple[str, ...] | None], int]
"""Shapes, by the name and the flavors of the variant."""


class ShapeKeys:
    """The shapes of one workload's variants, if they wait with that priority. What they share is worked out once."""

    __slots__ = ("_after", "_before", "_known")

    def __init__(self, workload: Workload, queue: ClusterQueue, priority: int) -> None:
        pod_sets, labels = workload.pod_sets, workload.run.labels
        # Labels are often unique, and with a shape for each workload every pass would read the whole queue.
        if not (workload.run.repelled or any(each.affinity or each.anti_affinity for each in pod_sets)):
            pod_sets, labels = tuple(replace(each, labels={}) if each.labels else each for each in pod_sets), {}
        timing = timing_of(workload) if queue.windows else workload.hold_seconds if queue.is_timed else None
        line = workload.cluster_queue, workload.namespace, workload.queue
        self._before = (*line, workload.priority, priority, timing, pod_sets, labels)
        self._after: tuple[object, ...] = (
            workload.has_preempting_variant,
            *(_place_in_array(workload) if workload.array_id else ()),
        )
        if queue.is_timed and workload.terms.system_workload:
            self._after += ("instance",)  # It waits for no budget.
        self._known = _known_for(fingerprint((self._before, self._after))) if len(workload.variants) > 1 else {}

    def of(self, variant: Variant) -> int:
        if (key := (variant.name, variant.flavors)) not in self._known:
            self._known[key] = fingerprint((*self._before, *key, *self._after))
        return self._known[key]


@lru_cache(maxsize=1024)
def _known_for(shared: int) -> _Known:
    """Each step of a race needs the shapes of all its waiting variants, so they are kept by what they share."""
    return {}


def _place_in_array(workload: Workload) -> tuple[int | None, bool]:
    """An element that holds quota already is within its array's maxParallel, whatever holds for the others."""
    return workload.array_id, any(each.holds_quota for each in workload.variants)
