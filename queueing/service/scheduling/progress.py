"""Tells whether the workers have acted on all changes up to some moment, which is what `/v1/settled` waits for."""

from typing import NamedTuple

from queueing.model.config.catalog import Catalog
from queueing.model.config.node_groups import EVERY_QUEUE
from queueing.model.dependencies import follow_up_group
from queueing.model.instances import rollout_of
from queueing.service.context import Service
from queueing.store.scheduling import snapshots, wakeups

_MANY_GROUPS, _PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 50, 0.0002, 0.5


class Progress(NamedTuple):
    outstanding: wakeups.Outstanding
    catalog: Catalog

    @property
    def horizon(self) -> int:
        """The newest wake-up's id. Every committed change has a wake-up at or below it, or has been acted on."""
        return self.outstanding.newest

    @property
    def rest_seconds(self) -> float:
        """The pause before asking again. With many woken groups the query is costly, and each pass prompts it."""
        beyond = max(0, len(self.outstanding.oldest_by_domain) - _MANY_GROUPS)
        return min(beyond * _PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)

    def has_passed(self, horizon: int, namespace: str | None) -> bool:
        """Whether all wake-ups up to the horizon have been handled, or all those that can affect the namespace."""
        behind = {group for group, origin in self.outstanding.oldest_by_domain.items() if origin <= horizon}
        if not behind or namespace is None:
            return not behind
        groups = set(map(self.catalog.scheduling_group_of, self.catalog.queues_serving(namespace)))
        shares_room = EVERY_QUEUE in groups or any(map(self.catalog.places_pods, groups))
        groups.add(follow_up_group(namespace))
        for key in filter(None, map(rollout_of, behind)):
            # Any rollout's instances may take or free room that the namespace's workloads want.
            if key.namespace == namespace or shares_room:
                return False
        return behind.isdisjoint(groups)


def progress(service: Service) -> Progress:
    # Both are read in one snapshot, since both name scheduling groups, and an apply can rename those.
    return service.database.transaction(
        lambda each: Progress(wakeups.outstanding(each), each.catalog), snapshots.ISOLATION
    )
