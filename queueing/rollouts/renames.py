"""Pairs the pod sets that the newest version has removed with those that it has added, node by node.

Nothing says which added pod set stands in for which removed one. So on each node, all of the one kind take the place of
all of the other, or none does.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping

from msgspec.structs import replace

from queueing.rollouts.nodes import Room
from queueing.rollouts.older_versions import OlderVersions
from queueing.rollouts.prospects import Prospects
from queueing.rollouts.state import Rename, Slot


class Renames:
    def __init__(self, prospects: Prospects, older: OlderVersions) -> None:
        self._prospects, self._older = prospects, older
        self._removed: dict[str, list[Slot]] = defaultdict(list)
        """By node."""

    def add(self, slot: Slot) -> None:
        """Notes a slot of a removed pod set that has successors. If it is empty, it has the last good version."""
        if slot.workload_id or not self._prospects.why_never(slot):
            self._removed[slot.node].append(slot)

    def find(self, slots: Mapping[str, Mapping[str, Slot]], holding: Container[int | None]) -> Iterator[Rename]:
        """`slots` has all of the rollout's, by pod set and node. `holding` has the instances that hold room."""
        newest = self._prospects.newest
        for node, old in sorted(self._removed.items()):
            first = min(old, key=lambda each: (each.workload_id is None, each.version))
            # Several versions may have a pod set to fall back on, and only one of them may start on a node.
            old = [each for each in old if each.workload_id or each.version == first.version]
            new, has_successor = [], False
            for name in dict.fromkeys(name for each in old for name in self._older.successors(each)):
                slot = slots[name].get(node) or Slot(node=node, pod_set=name, version=newest)
                has_successor |= slot.workload_id is not None
                if slot.workload_id is None and node in self._prospects.feasible(newest, name):
                    new.append(replace(slot, version=newest))
            if first.workload_id or not has_successor:
                yield Rename(node, old, new, any(each.workload_id in holding for each in old))

    def why_not(self, rename: Rename, on_trial: Container[str], why_halted: str | None) -> str | None:
        """Returns why the old pod sets stay, whatever room and quota are free."""
        for slot in rename.old:
            if why := self._older.why_kept(slot) or (why_halted if slot.workload_id or rename.new else None):
                return why
        for slot in rename.new:
            if slot.pod_set in on_trial:
                return f"pod set {slot.pod_set} has yet to be promoted"
            if why := self._prospects.why_no_quota(slot):
                return why
        return None

    def lacks_room(self, rename: Rename, room: Room) -> bool:
        """Where nothing runs, the new instances may wait on a full node, unless that is too small for them."""
        templates = self._prospects.templates[self._prospects.newest]
        new = [templates[each.pod_set] for each in rename.new]
        if room.fit_instead(rename.node, new, [each.pod_set for each in rename.old]):
            return False
        return rename.is_running or any(map(self._prospects.why_never, rename.new))
