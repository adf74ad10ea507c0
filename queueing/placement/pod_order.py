"""Checks that the pods of an arrangement could be placed one after another, each beside a pod that it needs.

Two pods that need only each other have no such order. A pod that matches its own term may go first, but only while no
other pod matches it, so the order matters there.
"""

from collections.abc import Collection

from queueing.placement.occupancy import Occupancy
from queueing.placement.search_space import Need, SearchSpace

Pods = tuple[int, int]
"""The pods of one pod set on one node, by the numbers of both."""


class PodOrder:
    def __init__(self, space: SearchSpace, occupancy: Occupancy) -> None:
        self._space, self._occupancy = space, occupancy

    def exists(self, waiting: Collection[Pods], placed: Collection[Pods] = ()) -> bool:
        waiting, placed = set(waiting), set(placed)
        while waiting and not self._occupancy.is_exhausted:
            ready = self._ready(waiting, placed)
            unmatched = [
                (number, need)
                for number in {number for number, _ in waiting}
                for need in self._space.members[number].needs
                if self._may_go_first(number, need, placed)
            ]
            harmless = {each for each in ready if not any(self._matches(*term, each) for term in unmatched)}
            if not harmless:
                return any(self.exists(waiting - {each}, placed | {each}) for each in sorted(ready))
            waiting -= harmless
            placed |= harmless
        return not waiting

    def _ready(self, waiting: set[Pods], placed: set[Pods]) -> set[Pods]:
        ready = set(waiting)
        for number, member in enumerate(self._space.members):
            for need in member.needs:
                self._occupancy.effort += 2 + len(waiting) + len(placed)
                if not self._may_go_first(number, need, placed):
                    domains = self._space.domains[need.key]
                    met = {domains[each[1]] for each in placed if self._matches(number, need, each)}
                    unmet = (node for each, node in waiting if each == number and not need.is_met[node])
                    ready -= {(number, node) for node in unmet if domains[node] not in met}
        return ready

    def _may_go_first(self, number: int, need: Need, placed: set[Pods]) -> bool:
        return need.may_go_first and not any(self._matches(number, need, each) for each in placed)

    def _matches(self, number: int, need: Need, pods: Pods) -> bool:
        is_selected = need.is_mutual if pods[0] == number else pods[0] in need.providers
        return is_selected and need.key in self._space.machines[pods[1]].labels
