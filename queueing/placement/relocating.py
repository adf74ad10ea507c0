"""Whether a holder would find nodes again if it were evicted, by the rules that the scheduler places it with."""

from collections import defaultdict
from collections.abc import Iterable

from queueing.model.catalog import Catalog
from queueing.model.loads import Loads
from queueing.model.workload import Variant, Workload
from queueing.placement.site import Refusal, Site


class Relocation:
    def __init__(self, catalog: Catalog, usage: Loads, workloads: Iterable[Workload]) -> None:
        """`workloads` are all that are placed in the namespaces of those that will be asked about."""
        self._usage = usage
        self._by_namespace: dict[str, list[Workload]] = defaultdict(list)
        for workload in workloads:
            self._by_namespace[workload.namespace].append(workload)
        self._site = Site(catalog, self)

    def move(self, workload: Workload, variant: Variant) -> bool:
        """If it has somewhere to go, later holders find it there."""
        self._site.lift(workload, variant)
        placed = self._site.place(workload, variant.assignment)
        if isinstance(placed, Refusal):
            self._site.lower(workload, variant)
            return False
        self._site.take(workload, placed)
        return True

    def node_usage(self) -> Loads:
        return self._usage

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        return self._by_namespace[namespace]
