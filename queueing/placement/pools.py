"""A pool holds a flavor's nodes, sorted by their topology labels, so that each domain is a contiguous range.

A pool is kept for as long as no node changes. Values for all its nodes are held in lists, which Python scans many times
faster than objects.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import TypeVar
from weakref import WeakKeyDictionary

from queueing.model.config.catalog import Catalog, Fleet
from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.config.node_classes import belongs
from queueing.model.config.rules import Flavor, Machine
from queueing.model.fingerprint import fingerprint
from queueing.model.submission import PodSet
from queueing.placement.feasibility import why_unfit
from queueing.placement.placed_pods import Domain, domain_on

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ANY_NUMBER_OF_PODS = 2**62
_MAX_CACHED = 64


def cached_value(cache: dict[K, V], key: K, make: Callable[[], V]) -> V:
    """Returns the cached value, or makes it. Keys come from submitters, so a cache is cleared before it grows large."""
    if (value := cache.get(key)) is None:
        if len(cache) >= _MAX_CACHED:
            cache.clear()
        value = cache[key] = make()
    return value


class Pool:
    def __init__(self, machines: Iterable[Machine], levels: tuple[str, ...]) -> None:
        by_path = {(*[each.labels[level] for level in levels], each.name): each for each in machines}
        paths = sorted(by_path)
        self.levels = levels
        self.machines = [by_path[path] for path in paths]
        self.names = [path[-1] for path in paths]
        self.index = {name: index for index, name in enumerate(self.names)}
        self.spans: list[list[tuple[int, int]]] = []
        """By level, the start and end of each domain. The nodes themselves are one more level."""
        self.owners: list[list[int]] = []
        """By level, each node's domain."""
        opens = [index == 0 for index in range(len(paths))]
        for level in range(len(levels) + 1):
            for index in range(1, len(paths)):
                opens[index] |= paths[index][level] != paths[index - 1][level]
            self.spans.append(list(pairwise([*(index for index, each in enumerate(opens) if each), len(paths)])))
            self.owners.append(list(accumulate(opens, initial=-1))[1:])
        self._capacities: dict[str, list[int]] = {}
        self._domains: dict[str, list[Domain]] = {}
        self._feasible: dict[int, list[bool]] = {}

    def children(self, level: int, domain: int) -> range:
        start, end = self.spans[level][domain]
        return range(self.owners[level + 1][start], self.owners[level + 1][end - 1] + 1)

    def path(self, level: int, domain: int) -> dict[str, str]:
        labels = self.machines[self.spans[level][domain][0]].labels
        return {key: labels[key] for key in self.levels[: level + 1]}

    def capacity(self, resource: str) -> list[int]:
        return cached_value(self._capacities, resource, lambda: [capacity_of(each, resource) for each in self.machines])

    def domains(self, key: str) -> list[Domain]:
        return cached_value(self._domains, key, lambda: [domain_on(each, key) for each in self.machines])

    def within(self, feasible: list[bool], domain: dict[str, str]) -> list[bool]:
        if not domain:
            return feasible
        return [
            fits and domain.items() <= each.labels.items() for fits, each in zip(feasible, self.machines, strict=True)
        ]

    def feasible(
        self, pod_set: PodSet, flavors: Sequence[Flavor], closed: Sequence[MaintenanceWindow] = ()
    ) -> list[bool]:
        """Returns whether the pod set may use each node. It is the same list for as long as it is cached."""
        asked = pod_set.tolerations, pod_set.node_selector, pod_set.node_affinity, pod_set.min_availability
        return cached_value(
            self._feasible,
            fingerprint((*asked, pod_set.agent_namespace, flavors, [each.selector for each in closed])),
            lambda: [why_unfit(each, pod_set, flavors, closed) is None for each in self.machines],
        )


def capacity_of(machine: Machine, resource: str) -> int:
    return machine.allocatable.get(resource, _ANY_NUMBER_OF_PODS if resource == "pods" else 0)


_pools: WeakKeyDictionary[Fleet, dict[Hashable, Pool]] = WeakKeyDictionary()


def pool_of(catalog: Catalog, flavor: Flavor, node_name: str | None = None) -> Pool:
    """Returns the flavor's pool, or a pool of the one node that is named."""
    machines, levels = catalog.fleet.machines, catalog.levels_of(flavor)

    def gather(among: Iterable[Machine]) -> Pool:
        return Pool((each for each in among if belongs(each, flavor, levels)), levels)

    if node_name is not None:
        return gather([machines[node_name]] if node_name in machines else [])
    pools = _pools.setdefault(catalog.fleet, {})
    key = flavor.topology is None, levels, *flavor.node_labels.items()
    return cached_value(pools, key, lambda: gather(machines.values()))
