"""Admission fair sharing: tracks each LocalQueue's use of its ClusterQueue, as an average that decays with a half-life.

A LocalQueue holds a constant amount between two changes. So the average at any moment follows from the last change, and
nothing needs sampling.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from math import inf, log2

from queueing.model.amounts import Amounts, add_amounts, split
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import UsagePolicy
from queueing.model.workload import Workload
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.snapshot import QueueState, Use

_YEAR_SECONDS = 366 * 86400


def _in_whole_units(amounts: Amounts) -> dict[str, float]:
    found: dict[str, float] = {}
    for pair, amount in amounts.items():
        resource = split(pair)[1]
        found[resource] = found.get(resource, 0) + (amount / 1000 if resource == "cpu" else amount)
    return found


def _decay(seconds: float, policy: UsagePolicy) -> float:
    return float(0.5 ** (max(0.0, seconds) / policy.half_life_seconds)) if policy.half_life_seconds else 0


def average_at(use: Use, now: datetime, policy: UsagePolicy) -> dict[str, float]:
    kept, held = _decay((now - use.at).total_seconds(), policy), _in_whole_units(use.held)
    return {name: use.average.get(name, 0) * kept + held.get(name, 0) * (1 - kept) for name in use.average | held}


def weighted(catalog: Catalog, local_queue: str, use: Use | None, now: datetime) -> float:
    """Returns the value by which LocalQueues are ordered. The lowest goes first."""
    policy, rules = catalog.configuration.usage, catalog.local_queue(*local_queue.split("/"))
    if rules is not None and not rules.weight:
        return inf
    average = average_at(use, now, policy) if use else {}
    return sum(each * policy.weights.get(name, 1) for name, each in sorted(average.items())) / (
        rules.weight if rules else 1
    )


class PastUse:
    def __init__(self, catalog: Catalog, queues: Iterable[QueueState], now: datetime) -> None:
        self._catalog = catalog
        self._now = now
        self.queues = {each.name: dict(each.past_use) for each in queues if catalog.queue(each.name).by_usage}
        """The queues that order by past use, each with the use of its LocalQueues."""
        self._weighted: dict[str, float] = {}

    def of(self, workload: Workload) -> float:
        if (uses := self.queues.get(workload.cluster_queue)) is None:
            return 0
        if (local := workload.local_queue) not in self._weighted:
            self._weighted[local] = weighted(self._catalog, local, uses.get(local), self._now)
        return self._weighted[local]

    def overtaken_after(self, head: PendingVariant, rivals: Iterable[PendingVariant]) -> float | None:
        """Returns the seconds until time alone puts a rival first, or None if it never does.

        Every average nears what is held at the same rate, so two averages cross at most once.
        """
        policy, half_lives = self._catalog.configuration.usage, []
        for rival in rivals if policy.half_life_seconds else ():
            own, theirs = self._long_run_use(head.workload), self._long_run_use(rival.workload)
            if theirs < own:
                half_lives.append(log2(1 + max(0, self.of(rival.workload) - self.of(head.workload)) / (own - theirs)))
        if not half_lives:
            return None
        return max(policy.sampling_seconds, min(min(half_lives) * policy.half_life_seconds, _YEAR_SECONDS))

    def _long_run_use(self, workload: Workload) -> float:
        use = self.queues[workload.cluster_queue].get(workload.local_queue)
        return weighted(
            self._catalog, workload.local_queue, use and Use(self._now, _in_whole_units(use.held)), self._now
        )

    def grant(self, workload: Workload, demand: Amounts) -> None:
        """Counts a grant at once as one sampling interval of use.

        Otherwise one LocalQueue could take all in a single pass.
        """
        if workload.cluster_queue in self.queues:
            policy = self._catalog.configuration.usage
            use, share = (
                self._advanced(workload.cluster_queue, workload.local_queue),
                1 - _decay(policy.sampling_seconds, policy),
            )
            add_amounts(use.held, demand)
            for resource, amount in _in_whole_units(demand).items():
                use.average[resource] = use.average.get(resource, 0) + amount * share

    def release(self, queue: str, local: str, amounts: Amounts) -> None:
        if queue in self.queues:
            held = self._advanced(queue, local).held
            for pair, amount in amounts.items():
                if (left := held.pop(pair, 0) - amount) > 0:
                    held[pair] = left

    def recount(self, queue: str, held: Mapping[str, Amounts]) -> None:
        for local in sorted({*self.queues[queue], *held}):
            rules = self._catalog.local_queue(*local.split("/"))
            if rules is None or rules.cluster_queue != queue:
                self.queues[queue].pop(local, None)
            else:
                use = self._advanced(queue, local)
                self.queues[queue][local] = Use(use.at, use.average, dict(held.get(local, {})))

    def stored(self, queue: str) -> dict[str, Use]:
        return self.queues.get(queue, {})

    def _advanced(self, queue: str, local: str) -> Use:
        """Replaces the record with a copy that is advanced to now, and returns it for the caller to change."""
        use = self.queues[queue].get(local) or Use(self._now)
        average = average_at(use, self._now, self._catalog.configuration.usage)
        self._weighted.pop(local, None)
        self.queues[queue][local] = Use(self._now, average, dict(use.held))
        return self.queues[queue][local]
