"""Turns a workload's pod sets and the nodes that have room into the tables that the search reads.

Nodes are numbered in the order in which the search visits them. A domain is named by the number of its last node, so
the search can tell when it has left a domain behind.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress
from typing import NamedTuple

from queueing.model.config.rules import Machine
from queueing.placement.occupancy import Occupancy
from queueing.placement.placed_pods import domain_on
from queueing.placement.pod_affinity import PodAffinity, TermState
from queueing.placement.request import PodSetRequest


class Conditions(NamedTuple):
    """What the search must meet for one pod set."""

    level: int | None
    """The level at which all its pods share a domain."""
    terms: tuple[TermState, ...]


class Need(NamedTuple):
    """An affinity term that other pod sets of the workload can meet."""

    key: str
    providers: tuple[int, ...]
    """The numbers of those pod sets."""
    is_met: list[bool]
    """By node, whether a pod that is already placed meets it."""
    is_mutual: bool
    may_go_first: bool


class Total(NamedTuple):
    """A sum over the pods that are left, which must not exceed what the remaining nodes offer."""

    weights: list[int]
    """What one pod of each pod set counts for."""
    offered: list[int]
    """By node, what it and all later nodes offer."""


class Member:
    """One pod set. Its lists have an entry for each node, and one more that stands for no node."""

    def __init__(self, request: PodSetRequest, pod: list[int], slots: list[int], homes: list[int]) -> None:
        """`homes` has each node's domain among those of which the pod set must stay within one."""
        end = len(slots)
        self.request, self.pod, self.slots = request, pod, slots
        self.has_one_home = len(set(compress(homes, slots))) <= 1
        self.following = [end] * (end + 1)
        """The next node of the same home that has a slot."""
        self.ahead = [0] * (end + 1)
        """The slots of this node and of all that follow it."""
        self.opening = [end] * (end + 1)
        """The first node from this one on at which the whole pod set could begin."""
        latest: dict[int, int] = {}
        for node in reversed(range(end)):
            if slots[node]:
                self.following[node] = latest.get(homes[node], end)
                self.ahead[node] = slots[node] + self.ahead[self.following[node]]
                latest[homes[node]] = node
            self.opening[node] = node if self.ahead[node] >= request.count else self.opening[node + 1]
        self.needs: list[Need] = []
        self.avoids: set[tuple[int, str]] = set()
        """The pod sets, which may include itself, with which it may not share a domain of that key."""
        self.keys: set[str] = set()
        """The keys under which its own terms or its siblings' ask where its pods are."""
        self.has_affinity = False
        """It needs a sibling, or a sibling needs it."""


class SearchSpace:
    def __init__(
        self,
        occupancy: Occupancy,
        affinity: Mapping[PodSetRequest, PodAffinity],
        asked: Mapping[PodSetRequest, Conditions],
    ) -> None:
        self._occupancy, self._asked, self._requests = occupancy, asked, list(asked)
        usable = [self._slots_by_name(each, affinity[each]) for each in asked]
        by_name = {
            name: each.pool.machines[each.pool.index[name]]
            for each, slots in zip(asked, usable, strict=True)
            for name in slots
        }
        self.machines = self._in_visiting_order(by_name.values())
        resources = sorted({resource for each in asked for resource in each.pod})
        self.free = [occupancy.free(self.machines, resource) for resource in resources]
        """By resource, then by node."""
        self.domains: dict[str, list[int]] = {}
        """By topology key, each node's domain."""
        self.members = [
            Member(
                request,
                [request.pod.get(resource, 0) for resource in resources],
                [slots.get(each.name, 0) for each in self.machines],
                self._homes(request),
            )
            for request, slots in zip(asked, usable, strict=True)
        ]
        for number in range(len(self.members)):
            self._tie(number)
        occupancy.effort += len(self.machines) * (len(resources) + 2 * len(asked) + len(self.domains))
        self.totals = list(self._totals())

    def _matching(self, state: TermState, request: PodSetRequest) -> tuple[int, ...]:
        """Returns the numbers of the other pod sets that the term matches."""
        others = ((number, each) for number, each in enumerate(self._requests) if each is not request)
        return tuple(number for number, each in others if state.term.matches(each.labels))

    def _slots_by_name(self, request: PodSetRequest, affinity: PodAffinity) -> dict[str, int]:
        """Returns the slots that are left by all conditions which do not depend on where its siblings go."""
        terms = self._asked[request].terms
        self._occupancy.effort += len(request.feasible) * (1 + 4 * len(terms)) // 8
        slots = affinity.unbarred(self._occupancy.slots(request.pool, request.feasible, request.pod).of_nodes)
        for state in terms:
            if state.attracts and self._matching(state, request):
                domains = request.pool.domains(state.term.topology_key)
                slots = [each if domain[0] else 0 for each, domain in zip(slots, domains, strict=True)]
            else:
                slots = state.narrow(request, slots)
            if state.is_mutual and not state.attracts:
                slots = [min(each, 1) for each in slots]
        return dict(compress(zip(request.pool.names, slots, strict=True), slots))

    def _in_visiting_order(self, machines: Iterable[Machine]) -> list[Machine]:
        """The search remembers less when the nodes of a domain are next to each other."""
        pool = max((each.pool for each in self._requests), key=lambda each: len(each.names))
        return sorted(machines, key=lambda each: pool.index.get(each.name, len(pool.names)))

    def _homes(self, request: PodSetRequest) -> list[int]:
        level, terms = self._asked[request]
        keys = [] if level is None else list(request.pool.levels[: level + 1])
        keys += [each.term.topology_key for each in terms if each.is_first_match and not self._matching(each, request)]
        if not keys:
            return [0] * len(self.machines)
        return _by_last_node([tuple(map(each.labels.get, keys)) for each in self.machines])

    def _tie(self, number: int) -> None:
        """Notes the terms between this pod set and its siblings, on both sides."""
        member = self.members[number]
        for state in self._asked[member.request].terms:
            key, others = state.term.topology_key, self._matching(state, member.request)
            if not state.attracts and state.is_mutual:
                others += (number,)
            if not others:
                continue
            if key not in self.domains:
                self.domains[key] = _by_last_node([domain_on(each, key) for each in self.machines])
            for each in (number, *others):
                self.members[each].keys.add(key)
                self.members[each].has_affinity |= state.attracts
            if state.attracts:
                self._occupancy.effort += len(self.machines) // 2
                is_met = [domain_on(each, key) in state.domains for each in self.machines]
                member.needs.append(Need(key, others, is_met, state.is_mutual, state.is_first_match))
            for each in () if state.attracts else others:
                member.avoids.add((each, key))
                self.members[each].avoids.add((number, key))

    def _totals(self) -> Iterator[Total]:
        """Yields a total for each resource, each size of pod, and each set of pods that all avoid each other."""
        members = self.members
        for resource, free in enumerate(self.free):
            yield from self._total([each.pod[resource] for each in members], free)
        for pod in sorted({tuple(each.pod) for each in members}):
            asked = [(resource, amount) for resource, amount in enumerate(pod) if amount]
            weights = [min(each.pod[resource] // amount for resource, amount in asked) for each in members]
            columns = ([each // amount for each in self.free[resource]] for resource, amount in asked)
            yield from self._total(weights, map(min, zip(*columns, strict=True)))
        for key, domains in self.domains.items():
            for apart in self._all_apart(key):
                used = {each for number in apart for each in compress(domains, members[number].slots)}
                ends = [int(node in used) for node in range(len(domains))]
                yield Total([int(number in apart) for number in range(len(members))], _from_each_on(ends))

    def _total(self, weights: list[int], offered: Iterable[int]) -> Iterator[Total]:
        counted = [each.slots for each in compress(self.members, weights)]
        if len(counted) > 1 and not self._occupancy.is_exhausted:  # Its slots already bound a single pod set.
            self._occupancy.effort += len(self.machines)
            is_used = map(any, zip(*counted, strict=True))
            yield Total(weights, _from_each_on([each * used for each, used in zip(offered, is_used, strict=True)]))

    def _all_apart(self, key: str) -> set[frozenset[int]]:
        """Returns sets of pod sets among whose pods no two may share a domain."""
        spread = [number for number, each in enumerate(self.members) if (number, key) in each.avoids]
        found = set()
        for first in spread:
            apart = [first]
            for number in spread:
                if all((each, key) in self.members[number].avoids for each in apart):
                    apart.append(number)
            found.add(frozenset(apart))
        return found


def _by_last_node(values: Sequence[Hashable]) -> list[int]:
    last = {value: node for node, value in enumerate(values)}
    return [last[value] for value in values]


def _from_each_on(amounts: list[int]) -> list[int]:
    return list(accumulate(reversed(amounts)))[::-1]
