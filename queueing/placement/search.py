"""Searches all arrangements of a workload's pods, for when greedy placement has found none.

It visits the nodes in order, tries each mix of pods on each, and remembers the states that led nowhere. Unless the
occupancy's effort runs out, it finds an arrangement whenever there is one.
"""

from collections.abc import Iterator, Mapping
from operator import mul
from typing import NamedTuple

from queueing.placement.occupancy import Occupancy
from queueing.placement.pod_affinity import PodAffinity
from queueing.placement.pod_order import PodOrder
from queueing.placement.request import PodSetRequest
from queueing.placement.search_space import Conditions, SearchSpace
from queueing.placement.topology import levels_to_try

NodesOf = dict[PodSetRequest, dict[str, int]]
"""For each request, the number of its pods on each node."""
_Mix = dict[int, int]
"""How many pods of each pod set go on one node. Pod sets that have none there are left out."""
_Presence = tuple[int, str, int]
"""A pod set, a topology key, and a domain in which it has pods."""


class Arrangement(NamedTuple):
    nodes: NodesOf
    domains: dict[PodSetRequest, dict[str, str]]


class _State(NamedTuple):
    left: tuple[int, ...]
    next_nodes: tuple[int, ...]
    """The next node that each pod set may use."""
    presence: frozenset[_Presence]
    """It omits the domains that have no more nodes."""


def search(occupancy: Occupancy, affinity: Mapping[PodSetRequest, PodAffinity]) -> Arrangement | None:
    """Meets what is required first, and then adds each preference that can be met as well."""
    asked = {request: _required(request, each) for request, each in affinity.items()}

    def solve(conditions: dict[PodSetRequest, Conditions]) -> NodesOf | None:
        if occupancy.is_exhausted:
            return None
        return _Search(SearchSpace(occupancy, affinity, conditions), occupancy).run()

    if (nodes := solve(asked)) is None:
        return None
    for request in affinity:
        preferences = (each for each in affinity[request].own if each.term.weight)
        for state in sorted(preferences, key=lambda each: -each.term.weight):
            stricter = asked | {request: asked[request]._replace(terms=(*asked[request].terms, state))}
            if better := solve(stricter):
                nodes, asked = better, stricter
        for level in levels_to_try(request.pool, request.topology)[:-1]:
            stricter = asked | {request: asked[request]._replace(level=level)}
            if better := solve(stricter):
                nodes, asked = better, stricter
                break
    return Arrangement(nodes, {request: _domain(request, each) for request, each in nodes.items()})


def _required(request: PodSetRequest, affinity: PodAffinity) -> Conditions:
    widest = levels_to_try(request.pool, request.topology)[-1]
    return Conditions(widest, tuple(each for each in affinity.own if not each.term.weight))


def _domain(request: PodSetRequest, nodes: dict[str, int]) -> dict[str, str]:
    """Returns the narrowest domain that it asked for and that has all its pods."""
    pool = request.pool
    for level in levels_to_try(pool, request.topology):
        if level is not None and len(owners := {pool.owners[level][pool.index[name]] for name in nodes}) == 1:
            return pool.path(level, owners.pop())
    return {}


class _Search:
    def __init__(self, space: SearchSpace, occupancy: Occupancy) -> None:
        self._space, self._members, self._occupancy = space, space.members, occupancy
        self._end = len(space.machines)

    def run(self) -> NodesOf | None:
        members = self._members
        start = _State(
            tuple(each.request.count for each in members), tuple(each.opening[0] for each in members), frozenset()
        )
        if self._end in start.next_nodes or not self._has_enough(start):
            return None
        # A fleet may have more nodes than Python allows nested calls.
        stack, path = [(start, self._mixes(start), 0)], list[tuple[int, _Mix]]()
        failed, misordered = set[_State](), 0
        while stack and not self._occupancy.is_exhausted:
            state, mixes, misordered_before = stack[-1]
            del path[len(stack) - 1 :]
            if (mix := next(mixes, None)) is None:
                stack.pop()
                if misordered == misordered_before:  # Otherwise it may have failed for how it was reached.
                    failed.add(state)
                continue
            path.append((min(state.next_nodes), mix))
            if (after := self._after(state, mix)) is None or after in failed:
                continue
            if any(after.left):
                if self._has_enough(after):
                    stack.append((after, self._mixes(after), misordered))
            elif self._has_order(path):
                return self._nodes_of(path)
            else:
                misordered += 1
        return None

    def _has_enough(self, state: _State) -> bool:
        node = min(state.next_nodes)
        self._occupancy.effort += len(self._space.totals)
        return all(sum(map(mul, weights, state.left)) <= offered[node] for weights, offered in self._space.totals)

    def _mixes(self, state: _State) -> Iterator[_Mix]:
        """Yields what the state's next node could take, with the most of the largest pods first."""
        node, domains = min(state.next_nodes), self._space.domains
        here = [number for number, each in enumerate(state.next_nodes) if each == node]
        self._occupancy.effort += 4 + sum(len(self._members[number].avoids) for number in here)
        barred = {
            number
            for number in here
            if any((other, key, domains[key][node]) in state.presence for other, key in self._members[number].avoids)
        }

        def extend(mix: _Mix, free: list[int], position: int) -> Iterator[_Mix]:
            self._occupancy.effort += 3 + len(free) // 2
            if position == len(here):
                if not any(self._could_take_more(state, number, mix, free) for number in here):
                    yield mix
                return
            member = self._members[number := here[position]]
            most = 0
            if number not in barred and not any(other in mix for other, _ in member.avoids):
                most = min(state.left[number], member.slots[node], _room(free, member.pod))
            least = state.left[number] - member.ahead[member.following[node]]
            for pods in range(most, max(least, 1) - 1, -1):
                if self._occupancy.is_exhausted:
                    return
                rest = [has - pods * each for has, each in zip(free, member.pod, strict=True)]
                yield from extend(mix | {number: pods}, rest, position + 1)
            if least <= 0 or (state.left[number] == member.request.count and member.opening[node + 1] < self._end):
                yield from extend(mix, free, position + 1)

        return extend({}, [each[node] for each in self._space.free], 0)

    def _could_take_more(self, state: _State, number: int, mix: _Mix, free: list[int]) -> bool:
        """Whether a pod from a later node could always come here instead, so that the mix need not be tried."""
        member, pods = self._members[number], mix.get(number, 0)
        if member.has_affinity or pods == min(state.left[number], member.slots[state.next_nodes[number]]):
            return False
        is_at_home = member.has_one_home or state.left[number] < member.request.count
        return bool(pods or (is_at_home and not member.avoids)) and _room(free, member.pod) > 0

    def _after(self, state: _State, mix: _Mix) -> _State | None:
        """Returns None if the search would leave a domain in which a pod lacks one that it needs."""
        node, left, next_nodes = min(state.next_nodes), list(state.left), list(state.next_nodes)
        self._occupancy.effort += 4 + len(left) + len(state.presence) // 2
        for number, member in enumerate(self._members):
            if next_nodes[number] == node:
                left[number] -= mix.get(number, 0)
                if left[number] == member.request.count:
                    next_nodes[number] = member.opening[node + 1]
                else:
                    next_nodes[number] = member.following[node] if left[number] else self._end
        domains, following = self._space.domains, min(next_nodes)
        presence = state.presence.union(
            (number, key, domains[key][node]) for number in mix for key in self._members[number].keys
        )
        passed = [each for each in presence if each[2] < following]
        if any(self._lacks_neighbour(each, presence) for each in passed):
            return None
        return _State(tuple(left), tuple(next_nodes), presence.difference(passed))

    def _lacks_neighbour(self, pods: _Presence, presence: frozenset[_Presence]) -> bool:
        number, key, domain = pods
        return any(
            not any((other, key, domain) in presence for other in need.providers)
            for need in self._members[number].needs
            if need.key == key and not (need.is_met[domain] or need.may_go_first)
        )

    def _has_order(self, path: list[tuple[int, _Mix]]) -> bool:
        pods = [(number, node) for node, mix in path for number in mix if self._members[number].has_affinity]
        self._occupancy.effort += len(path)
        return PodOrder(self._space, self._occupancy).exists(pods)

    def _nodes_of(self, path: list[tuple[int, _Mix]]) -> NodesOf:
        return {
            member.request: {self._space.machines[node].name: mix[number] for node, mix in path if number in mix}
            for number, member in enumerate(self._members)
        }


def _room(free: list[int], pod: list[int]) -> int:
    return min(has // each for has, each in zip(free, pod, strict=True) if each)
