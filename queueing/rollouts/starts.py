"""Starts instances where none runs, and keeps count of the room and the quota that the rollout's instances take."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from queueing.rollouts.decisions import Decisions
from queueing.rollouts.nodes import LoadsOn, Room
from queueing.rollouts.quota import InstanceQuota
from queueing.rollouts.situation import Situation
from queueing.rollouts.state import Holding, Slot
from queueing.scheduling.quota.tree import forest_of

Holdings = Callable[[frozenset[str]], Iterable[Holding]]
"""Returns the quota that is held in those ClusterQueues. The rollout's instances that are stopping are left out."""


class Starts:
    def __init__(self, decisions: Decisions, loads_on: LoadsOn, holdings: Holdings) -> None:
        self.decisions, self._situation = decisions, decisions.situation
        self.room = _measure_room(self._situation, loads_on)
        self.quota = _measure_quota(self._situation, self.room, holdings)
        """It is None if there is no older version, and so nothing to decide by quota."""

    def fill_empty(self, slot: Slot, is_trusted: bool) -> None:
        """Starts the last good version if the newest is on trial, has failed, or could never start there."""
        situation, decisions = self._situation, self.decisions
        version = situation.older.last_good(slot.pod_set, slot.node)
        older = replace(slot, version=version or situation.rollout.version)
        if situation.is_current(older) or (is_trusted and not self.only_older_could_start(older)):
            self.fill(slot, may_start=slot.pod_set not in decisions.on_trial)
            return
        self.start_older(older)
        decisions.counts[slot.pod_set].outdated += 1
        decisions.counts[slot.pod_set].desired_total += 1

    def only_older_could_start(self, slot: Slot) -> bool:
        situation = self._situation

        def could_start(each: Slot) -> bool:
            return not situation.prospects.why_never(each) and (self.quota is None or self.quota.fits(each))

        return not could_start(situation.newest(slot)) and situation.older.may_start(slot) and could_start(slot)

    def start_older(self, slot: Slot) -> None:
        self.decisions.start(slot, replacing=False)
        if self.room.claim_if_fits(slot.node, self._situation.template(slot)) and self.quota:
            self.quota.take(slot)

    def fill(self, slot: Slot, may_start: bool) -> None:
        """Starts the newest version even on a full node, where it may preempt, or be the first to get room."""
        has_room = self.count_empty(slot)
        if may_start:
            self.decisions.counts[slot.pod_set].updated += has_room
            self.decisions.start(newest := self._situation.newest(slot), replacing=slot.replacing and has_room)
            if has_room and self.quota:
                self.quota.take(newest)

    def count_empty(self, slot: Slot) -> bool:
        """Claims room for the newest version. Returns False if the node is full."""
        if has_room := self.room.claim_if_fits(slot.node, self._situation.wanted[slot.pod_set]):
            self.decisions.counts[slot.pod_set].desired_total += 1
        else:
            self.decisions.counts[slot.pod_set].full_nodes.append(slot.node)
        return has_room


def _measure_room(situation: Situation, loads_on: LoadsOn) -> Room:
    """Only the nodes on which something may start are looked at."""
    holding = situation.holding
    undecided: set[str] = set()
    for name in situation.wanted:
        running = (slot for slot in situation.slots[name].values() if slot.workload_id in holding)
        undecided |= situation.prospects.feasible(situation.rollout.version, name).difference(
            slot.node for slot in running if situation.is_current(slot)
        )
    room = Room(situation.catalog, loads_on(undecided) if undecided else {})
    for slots in situation.slots.values():
        for node in undecided.intersection(slots):
            if (slot := slots[node]).workload_id and (slot.replacing or slot.workload_id in holding):
                room.claim(node, situation.template(slot))
    return room


def _measure_quota(situation: Situation, room: Room, holdings: Holdings) -> InstanceQuota | None:
    slots = [slot for each in situation.slots.values() for slot in each.values() if slot.workload_id]
    catalog, prospects, newest = situation.catalog, situation.prospects, situation.rollout.version
    versions = {newest, situation.rollout.stable or newest, *{each.version for each in slots}}
    if not situation.wanted or versions == {newest}:
        return None
    forest = forest_of(catalog, catalog.scheduling_group_of(situation.queue().name))
    queues = {queue.name for queue in map(prospects.queue, versions) if queue} & forest.queues.keys()
    in_their_trees = frozenset(each for name in queues for each in forest.trees[forest.queues[name].root])
    quota = InstanceQuota(catalog, prospects, holdings(in_their_trees))
    for slot in sorted(quota.hold(slots), key=lambda each: not each.replacing):
        if slot.workload_id in situation.holding:
            quota.assume_held(slot)
        elif slot.replacing:
            quota.take(slot, at_any_rate=True)
        elif room.fits(slot.node, situation.template(slot)):
            quota.take(slot)
    return quota
