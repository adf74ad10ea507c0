"""Whether the workers have caught up."""

from typing import NamedTuple

from queueing.model.config.catalog import Catalog
from queueing.model.instances import rollout_of
from queueing.service.context import Service
from queueing.store.scheduling import snapshots, wakeups

_CROWD, _REST_SECONDS, _LONGEST_REST_SECONDS = 50, 0.0002, 0.5


class Progress(NamedTuple):
    outstanding: wakeups.Outstanding
    catalog: Catalog

    @property
    def horizon(self) -> int:
        """Every change committed so far has a wake-up at or below it, or has been acted on."""
        return self.outstanding.newest

    @property
    def rest_seconds(self) -> float:
        """Before the next look, whose cost grows with the woken domains. Each of their passes would prompt one."""
        return min(max(0, len(self.outstanding.oldest_by_domain) - _CROWD) * _REST_SECONDS, _LONGEST_REST_SECONDS)

    def has_passed(self, horizon: int, namespace: str | None) -> bool:
        behind = {domain for domain, origin in self.outstanding.oldest_by_domain.items() if origin <= horizon}
        if not behind or namespace is None:
            return not behind
        domains = set(map(self.catalog.scheduling_group_of, self.catalog.queues_serving(namespace)))
        for key in filter(None, map(rollout_of, behind)):
            # Any rollout's instances may take or free room that the namespace's workloads want.
            if key.namespace == namespace or self.catalog.placing_group in domains:
                return False
        return behind.isdisjoint(domains)


def progress(service: Service) -> Progress:
    # One snapshot, since both name domains, and an apply can rename them.
    return service.database.transaction(
        lambda each: Progress(wakeups.outstanding(each), each.catalog), snapshots.ISOLATION
    )
