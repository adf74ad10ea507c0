"""Finds placed pods that share a domain with a pod which their own required anti-affinity rules out.

No pod is compared with every other. A term is looked up by one of its labels and by domain, and each search resumes
where it stopped for the pod before.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from queueing.model.config.rules import Machine
from queueing.model.matching import PodTerm
from queueing.placement.placed_pods import Domain, Neighbour, domain_of

Label = tuple[str, str | None] | None
"""A key with a value, a key with any value, or None, which every pod has."""


class PodsOnNodes(NamedTuple):
    """The pods of one pod set in one domain."""

    pods: Neighbour
    nodes: list[str]


class AntiAffinityConflict(NamedTuple):
    pod_set: str
    node: str
    topology_key: str
    other: Neighbour
    other_node: str


class PodIndex:
    """Indexes the placed pods of one namespace. Those that will leave first should be given last."""

    def __init__(self, neighbours: Iterable[Neighbour], machines: Mapping[str, Machine]) -> None:
        self._machines = machines
        self._left: set[int] = set()
        self._labelled: dict[Label, list[Neighbour]] = defaultdict(list)
        for each in neighbours:
            for label in (None, *each.labels.items(), *((key, None) for key in each.labels)):
                self._labelled[label].append(each)
        self._located: dict[tuple[Label, str], dict[Domain, list[PodsOnNodes]]] = {}
        self._searches: dict[tuple[PodTerm, Domain], tuple[list[PodsOnNodes], Iterator[PodsOnNodes]]] = {}

    def remove(self, reservation: int) -> None:
        self._left.add(reservation)

    def conflict_of(self, pod_sets: Sequence[Neighbour]) -> AntiAffinityConflict | None:
        """Returns the first conflict of any of the pod sets."""
        for own in pod_sets:
            for term in own.avoids:
                for domain, nodes in self._domains_of(own, term.topology_key).items():
                    for other, other_nodes in self._matches(term, domain):
                        if other is own and (len(nodes) > 1 or own.nodes[nodes[0]] > 1):
                            return AntiAffinityConflict(own.pod_set, nodes[0], term.topology_key, own, nodes[-1])
                        if other is not own and not _are_siblings(own, other):
                            return AntiAffinityConflict(own.pod_set, nodes[0], term.topology_key, other, other_nodes[0])
        return None

    def _matches(self, term: PodTerm, domain: Domain) -> Iterator[PodsOnNodes]:
        if (term, domain) not in self._searches:
            candidates = (self._by_domain(label, term.topology_key).get(domain, ()) for label in self._rarest(term))
            matching = (each for each in chain.from_iterable(candidates) if term.matches(each.pods.labels))
            self._searches[term, domain] = [], matching
        found, rest = self._searches[term, domain]
        found[:] = [each for each in found if each.pods.reservation not in self._left]
        yield from found
        for each in rest:
            if each.pods.reservation not in self._left:
                found.append(each)
                yield each

    def _rarest(self, term: PodTerm) -> list[Label]:
        """Returns the rarest labels of which every pod that the term matches has one."""
        choices: list[list[Label]] = [[None]]
        for each in term.selector:
            if each.operator == "In":
                choices.append([(each.key, value) for value in each.values])
            elif each.operator == "Exists":
                choices.append([(each.key, None)])
        return min(choices, key=lambda labels: sum(len(self._labelled.get(label, ())) for label in labels))

    def _by_domain(self, label: Label, key: str) -> dict[Domain, list[PodsOnNodes]]:
        if (label, key) not in self._located:
            located = self._located[label, key] = {}
            for each in self._labelled.get(label, ()):
                for domain, nodes in self._domains_of(each, key).items():
                    located.setdefault(domain, []).append(PodsOnNodes(each, nodes))
        return self._located[label, key]

    def _domains_of(self, pods: Neighbour, key: str) -> dict[Domain, list[str]]:
        domains: dict[Domain, list[str]] = {}
        for node in sorted(pods.nodes):
            domains.setdefault(domain_of(self._machines, node, key), []).append(node)
        return domains


def _are_siblings(one: Neighbour, other: Neighbour) -> bool:
    """Whether they are variants of one workload, which never run together."""
    return one.workload_id == other.workload_id and one.reservation != other.reservation
