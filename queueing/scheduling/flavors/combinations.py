"""Decides which flavors of different resource groups go together: one node must be able to have the labels of all."""

from collections.abc import Iterable, Iterator, Sequence

from queueing.model.config.rules import Flavor
from queueing.model.kubernetes import BRIDGE_LABEL
from queueing.model.submission import PodSet
from queueing.scheduling.flavors.eligibility import allows_labels

MAX_COMPARISONS = 20_000
"""The bound on one enumeration. There can be 64 flavors in each of 16 groups."""


def conflict(pod_set: PodSet, flavors: Iterable[Flavor]) -> str | None:
    """Returns why no pod of the pod set could use all these flavors."""
    setters: dict[str, Flavor] = {}
    for flavor in flavors:
        for key, value in _labels(pod_set, flavor).items():
            if (others := _labels(pod_set, other := setters.setdefault(key, flavor))[key]) != value:
                return f"{other.name} has {key}={others} and {flavor.name} has {key}={value}"
    labels = {key: _labels(pod_set, flavor)[key] for key, flavor in setters.items()}
    if allows_labels(pod_set, labels):
        return None
    names = " and ".join(dict.fromkeys(each.name for each in setters.values()))
    shown = ", ".join(f"{key}={value}" for key, value in labels.items())
    return f"{names} have {shown}, which satisfy no term of the required node affinity"


def _labels(pod_set: PodSet, flavor: Flavor) -> dict[str, str]:
    """A dispatched Job goes to one cluster, so its flavors must agree on their bridge too."""
    if pod_set.dispatch_namespace and flavor.bridge:
        return flavor.node_labels | {BRIDGE_LABEL: flavor.bridge}
    return flavor.node_labels


class Combinations:
    """Enumerates the combinations without a conflict. All its enumerations share one bound."""

    def __init__(self, pod_set: PodSet) -> None:
        self._pod_set = pod_set
        self._comparisons = 0

    @property
    def is_exhausted(self) -> bool:
        return self._comparisons > MAX_COMPARISONS

    def of(self, groups: Sequence[Sequence[Flavor]]) -> Iterator[tuple[Flavor, ...]]:
        """Yields a flavor of each group. Earlier groups keep their earlier flavors for longest."""
        return self._extend((), {}, groups, set())

    def _extend(
        self,
        chosen: tuple[Flavor, ...],
        labels: dict[str, str],
        groups: Sequence[Sequence[Flavor]],
        failed: set[tuple[int, frozenset[tuple[str, str]]]],
    ) -> Iterator[tuple[Flavor, ...]]:
        if not groups:
            yield chosen
            return
        if (state := (len(groups), frozenset(labels.items()))) in failed:
            return
        self._comparisons += sum(map(len, groups))
        groups = [[each for each in group if self._suits(labels, each)] for group in groups]
        is_found = False
        for flavor in groups[0] if all(groups) else ():
            if self.is_exhausted:
                return
            joined = labels | _labels(self._pod_set, flavor)
            for combination in self._extend((*chosen, flavor), joined, groups[1:], failed):
                is_found = True
                yield combination
        if not is_found:
            failed.add(state)

    def _suits(self, labels: dict[str, str], flavor: Flavor) -> bool:
        if any(labels.get(key, value) != value for key, value in _labels(self._pod_set, flavor).items()):
            return False
        self._comparisons += len(self._pod_set.node_affinity)
        return allows_labels(self._pod_set, labels | flavor.node_labels)
