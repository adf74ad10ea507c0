"""Pairs the pod sets that the newest version has removed with those that it has added, node by node.

Nothing says which added pod set stands in for which removed one. So on each node, all of the one kind take the place of
all of the other, or none does.
"""

from collections import defaultdict
from collections.abc import Iterator

from queueing.rollouts.situation import Situation
from queueing.rollouts.state import Rename, Slot


class Renames:
    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self._removed: dict[str, list[Slot]] = defaultdict(list)
        """By node."""

    def add(self, slot: Slot) -> None:
        """Notes a slot of a removed pod set that has successors. If it is empty, it has the last good version."""
        if slot.workload_id or not self._situation.prospects.why_never(slot):
            self._removed[slot.node].append(slot)

    def find(self) -> Iterator[Rename]:
        """Call it once `Situation.slots` is complete."""
        situation, newest = self._situation, self._situation.rollout.version
        feasible = {name: situation.prospects.feasible(newest, name) for name in situation.wanted}
        for node in sorted(self._removed):
            old, successors = self._together(self._removed[node])
            new, has_successor = [], False
            for name in successors:
                slot = situation.slots[name].get(node)
                if slot and slot.workload_id is not None:
                    has_successor = True
                elif node in feasible[name]:
                    new.append(situation.newest(slot) if slot else Slot(node=node, pod_set=name, version=newest))
            instances = [each.workload_id for each in old]
            if not has_successor or any(instances):
                yield Rename(node, old, new, not situation.holding.isdisjoint(instances))

    def _together(self, removed: list[Slot]) -> tuple[list[Slot], list[str]]:
        """Returns those of a node's slots that count, and the pod sets that stand in for them."""
        successors = self._situation.older.successors
        if len(removed) == 1:
            return removed, successors(removed[0])
        first = min(removed, key=lambda each: (each.workload_id is None, each.version))
        # Several versions may have a pod set to fall back on, and only one of them may start on a node.
        old = [each for each in removed if each.workload_id or each.version == first.version]
        return old, list(dict.fromkeys(name for each in old for name in successors(each)))
