"""Decides what a rollout does on each node, and counts how far its newest version has come.

It decides from the present state alone, never from what has just happened, so planning again starts nothing more.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.placement.feasibility import Unfit
from queueing.rollouts import nodes
from queueing.rollouts.older_versions import OlderVersions
from queueing.rollouts.prospects import Prospects
from queueing.rollouts.quota import InstanceQuota
from queueing.rollouts.renames import Renames
from queueing.rollouts.state import Action, Counts, Holding, Phase, Rename, Rollout, Slot, Stage, Step
from queueing.rollouts.versions import Template, strategy_of
from queueing.scheduling.quota.tree import forest_of

Holdings = Callable[[frozenset[str]], Iterable[Holding]]
"""Returns the quota that is held in those ClusterQueues. The rollout's instances that are stopping are left out."""
LONGEST_BACK_OFF_SECONDS = 300
BACK_OFF_RESETS_AFTER = timedelta(minutes=10)
_AGENT_IS_GONE = "its node no longer has an agent for its namespace"
_POD_SET_IS_GONE = "its pod set was removed"
_WHY_STOPPED = {
    Unfit.NOT_SELECTED: "its node no longer matches",
    Unfit.NOT_READY: "its node is not ready",
    Unfit.CORDONED: "its node is cordoned",
    Unfit.TAINTED: "its node has a taint that it does not tolerate",
    Unfit.UNRELIABLE: "its node is below its minAvailability",
    Unfit.MAINTENANCE: "its node is closed for maintenance",
}


class NodeSteps:
    """The steps and the counts for one state of a rollout. The constructor works them out."""

    def __init__(
        self,
        rollout: Rollout,
        slots: Sequence[Slot],
        phases: Mapping[int, Phase],
        catalog: Catalog,
        loads_on: nodes.LoadsOn,
        holdings: Holdings,
        now: datetime,
    ) -> None:
        self._rollout, self._phases, self._catalog, self._now = rollout, dict(phases), catalog, now
        self._holding: set[int | None] = {id for id, phase in phases.items() if phase.holds_room}
        """The instances that hold room."""
        self._strategy = strategy_of(rollout.specs[rollout.version])
        self._prospects = prospects = Prospects(rollout, catalog, _with_runner(slots), now)
        self._older = OlderVersions(rollout, catalog, prospects, slots)
        self._templates = prospects.templates
        self._wanted = {} if rollout.deleted else self._templates[rollout.version]
        self._current = {
            (version, name)
            for version, templates in self._templates.items()
            for name, each in templates.items()
            if name in self._wanted and each.immutable == self._wanted[name].immutable
        }
        """The versions of each pod set whose instances need not be replaced."""
        self._slots: dict[str, dict[str, Slot]] = defaultdict(dict)
        """The slots, by pod set and node."""
        self._renames = Renames(prospects, self._older)
        self.steps: dict[tuple[str, str], Step] = {}
        self.counts = {name: Counts() for name in self._wanted}
        self.on_trial: set[str] = set()
        """The pod sets that wait for promotion."""
        self.in_line = 0
        """The number of current instances that are pending, although their nodes have room."""
        self.progressed = False
        self.awaited_nodes: set[str] = set()
        self.awaits_quota = False
        self.kept_back: dict[tuple[str, str], str] = {}
        """By pod set and node, why the newest version does not take the place of an older one."""
        self.restart_at: datetime | None = None
        self.blocked_by = None if rollout.deleted else prospects.why_blocked(rollout.version)
        if self.blocked_by:
            self._only_count(slots)
            return
        self._fitness = {name: prospects.fitness(rollout.version, name) for name in self._wanted}
        for slot in slots:
            self._keep_or_stop(slot)
        self._fill_left_out_nodes()
        renames = list(self._renames.find(self._slots, self._holding))
        self._settled = {(slot.pod_set, slot.node) for each in renames for slot in each.new} | self.kept_back.keys()
        """The pod sets and nodes that `_plan_pod_set` leaves alone."""
        self._room = self._measure_room(loads_on)
        self._quota = self._measure_quota(holdings)
        # Every pod set claims its room and its quota before any grows.
        outdated = {name: self._plan_pod_set(name) for name in self._wanted}
        self._rename_some([each for each in renames if not each.is_running])
        self._rename_some([each for each in renames if each.is_running])
        for name, candidates in outdated.items():
            self._replace_some(name, candidates)

    def has_unready_nodes(self, pod_set: str) -> bool:
        return Unfit.NOT_READY in self._fitness[pod_set].values()

    def quota_shortage(self) -> str | None:
        """Returns why quota is short, but only while instances wait for it."""
        if not self.in_line:
            return None
        namespace = self._rollout.namespace if self._queue().has_agents else None
        wanted = [
            (
                replace(each.pod_set, agent_namespace=namespace if each.is_for_agents else None),
                self.counts[name].desired_total,
            )
            for name, each in self._wanted.items()
        ]
        return nodes.quota_shortage(self._catalog, self._queue(), wanted)

    def _queue(self) -> ClusterQueue:
        queue = self._prospects.queue(self._rollout.version)
        assert queue is not None
        return queue

    def _agent_runs(self, slot: Slot) -> bool:
        return self._prospects.agent_runs(slot)

    def _newest(self, slot: Slot) -> Slot:
        return replace(slot, version=self._rollout.version)

    def _phase(self, slot: Slot) -> Phase:
        return self._phases.get(slot.workload_id or 0) or Phase.ENDED

    def _holds_room(self, slot: Slot) -> bool:
        return slot.workload_id in self._holding

    def _is_leaving(self, slot: Slot) -> bool:
        return slot.leaving_id in self._holding

    def _template(self, slot: Slot) -> Template:
        return self._templates[slot.version][slot.pod_set]

    def _is_current(self, slot: Slot) -> bool:
        return (slot.version, slot.pod_set) in self._current

    def _step(self, action: Action, slot: Slot, why: str = "") -> None:
        self.steps[slot.pod_set, slot.node] = Step(action, slot, why)

    def _only_count(self, slots: Iterable[Slot]) -> None:
        """Plans for a version that no queue admits. Older versions that have a queue are still kept running."""
        for slot in slots:
            if slot.workload_id and slot.on_agent and not self._agent_runs(slot):
                self._step(Action.STOP, slot, _AGENT_IS_GONE)  # The last agent may be what the queue now lacks.
                continue
            if self._is_spent(slot):
                self._step(Action.FORGET, slot)
                continue
            self._slots[slot.pod_set][slot.node] = slot
            if slot.workload_id and self._older.may_start(slot):
                self._keep_running(slot, is_current=False)
            if slot.workload_id and (counts := self.counts.get(slot.pod_set)):
                is_current = self._is_current(slot)
                counts.desired_total += 1
                counts.updated += is_current
                counts.outdated += not is_current
                counts.healthy += is_current and self._phase(slot) is Phase.HEALTHY
        for slot in self._empty_for_last_good():
            self._start(slot, replacing=False)

    def _keep_or_stop(self, slot: Slot) -> None:
        if slot.workload_id is not None and (why := self._why_stop(slot)):
            has_lost_agent = slot.on_agent and not self._agent_runs(slot)
            if has_lost_agent or not self._older.could_stay(slot, self._holds_room(slot)):
                self._step(Action.STOP, slot, why)
            elif self._older.successors(slot):
                self._slots[slot.pod_set][slot.node] = slot
                self._renames.add(slot)
            elif reason := self._older.why_kept(slot) or self._why_halted():
                self._keep_back(self._keep_running(slot, is_current=False), reason)
            else:
                self._step(Action.STOP, slot, why)
        elif self._is_spent(slot):
            self._step(Action.FORGET, slot)
        else:
            self._slots[slot.pod_set][slot.node] = slot

    def _why_halted(self) -> str | None:
        return "a failed rollout stops no more" if self._rollout.stage is Stage.FAILED else None

    def _keep_back(self, slot: Slot, reason: str) -> None:
        self._slots[slot.pod_set][slot.node] = slot
        self.kept_back[slot.pod_set, slot.node] = reason
        if counts := self.counts.get(slot.pod_set):
            counts.desired_total += 1
            counts.outdated += 1

    def _empty_for_last_good(self) -> Iterator[Slot]:
        """Yields the slots without an instance in which the last good version may start, each with that version."""

        def filled(name: str) -> set[str]:
            return {node for node, slot in self._slots[name].items() if slot.workload_id}

        for name, node, version in self._older.last_good_places(filled):
            if not ((step := self.steps.get((name, node))) and step.action is Action.STOP):
                yield replace(self._slots[name].get(node) or Slot(node=node, pod_set=name, version=0), version=version)

    def _fill_left_out_nodes(self) -> None:
        """Starts the last good version on the nodes where it would be kept back."""
        for slot in self._empty_for_last_good():
            is_left_out = self._fitness.get(slot.pod_set, {}).get(slot.node, Unfit.NOT_SELECTED) is not None
            if self._older.successors(slot):
                self._renames.add(slot)
            elif is_left_out and (reason := self._older.why_kept(slot)):
                self._start(slot, replacing=False)
                self._keep_back(slot, reason)

    def _is_spent(self, slot: Slot) -> bool:
        """An ended instance stays even if its pod set has gone, since that is what a revert may do."""
        keeps = slot.ended_id in self._phases and slot.node in self._catalog.fleet.machines
        return slot.workload_id is None and not self._is_leaving(slot) and (self._rollout.deleted or not keeps)

    def _why_stop(self, slot: Slot) -> str | None:
        if slot.pod_set not in self._wanted:
            return "its SystemWorkload was deleted" if self._rollout.deleted else _POD_SET_IS_GONE
        if slot.on_agent and not self._agent_runs(slot):
            return _AGENT_IS_GONE
        if (unfit := self._fitness[slot.pod_set].get(slot.node, Unfit.NOT_SELECTED)) is None:
            return None
        if unfit is Unfit.NOT_SELECTED or not self._holds_room(slot):
            return _WHY_STOPPED[unfit]
        # Whether a running instance may stay on a failing or closing node is for the rules of those to say.
        needs_the_same = self._older.needs_the_same(slot)
        is_left_to_timers = unfit in (Unfit.NOT_READY, Unfit.MAINTENANCE)
        stays = is_left_to_timers or (self._is_current(slot) and (unfit is Unfit.CORDONED or needs_the_same))
        return None if stays else _WHY_STOPPED[unfit]

    def _measure_room(self, loads_on: nodes.LoadsOn) -> nodes.Room:
        undecided: set[str] = set()
        for name in self._wanted:
            undecided |= self._prospects.feasible(self._rollout.version, name).difference(
                node for node, slot in self._slots[name].items() if self._is_current(slot) and self._holds_room(slot)
            )
        room = nodes.Room(self._catalog, loads_on(undecided) if undecided else {})
        for slots in self._slots.values():
            for node in undecided.intersection(slots):
                if (slot := slots[node]).workload_id and (slot.replacing or self._holds_room(slot)):
                    room.claim(node, self._template(slot))
        return room

    def _measure_quota(self, holdings: Holdings) -> InstanceQuota | None:
        """Returns None if there is no older version, and so nothing to decide by quota."""
        slots = [slot for each in self._slots.values() for slot in each.values() if slot.workload_id]
        newest = self._rollout.version
        versions = {newest, self._rollout.stable or newest, *{each.version for each in slots}}
        if not self._wanted or versions == {newest}:
            return None
        forest = forest_of(self._catalog, self._catalog.scheduling_group_of(self._queue().name))
        queues = {queue.name for queue in map(self._prospects.queue, versions) if queue} & forest.queues.keys()
        in_their_trees = frozenset(each for name in queues for each in forest.trees[forest.queues[name].root])
        quota = InstanceQuota(self._catalog, self._prospects, holdings(in_their_trees))
        for slot in sorted(quota.hold(slots), key=lambda each: not each.replacing):
            if self._holds_room(slot):
                quota.assume_held(slot)
            elif slot.replacing:
                quota.take(slot, at_any_rate=True)
            elif self._room.fits(slot.node, self._template(slot)):
                quota.take(slot)
        return quota

    def _plan_pod_set(self, name: str) -> list[Slot]:
        """Plans every step that stops no running instance. Returns the outdated slots left on feasible nodes."""
        slots, fitness, counts = self._slots[name], self._fitness[name], self.counts[name]
        filled = {node: slot for node, slot in slots.items() if slot.workload_id}
        if not self._rollout.promoted and any(slot.canary or not self._is_current(slot) for slot in filled.values()):
            self.on_trial.add(name)
        is_trusted = name not in self.on_trial and self._rollout.stage is not Stage.FAILED
        outdated = []
        for node in sorted(fitness):
            if (name, node) in self._settled:
                continue
            if (slot := filled.get(node)) is None:
                if fitness[node] is None:
                    self._fill_empty(slots.get(node) or Slot(node=node, pod_set=name, version=0), is_trusted)
            elif self._is_current(slot):
                self._count_current(self._keep_running(slot, is_current=True))
            elif is_trusted and not self._holds_room(slot) and not self._only_older_could_start(slot):
                self._fill(slot, may_start=True)
            else:
                counts.outdated += 1
                slot = self._keep_running(slot, is_current=False)
                outdated += [slot] if fitness[node] is None else []
        return outdated

    def _only_older_could_start(self, slot: Slot) -> bool:
        def could_start(each: Slot) -> bool:
            return not self._prospects.why_never(each) and (self._quota is None or self._quota.fits(each))

        return not could_start(self._newest(slot)) and self._older.may_start(slot) and could_start(slot)

    def _fill_empty(self, slot: Slot, is_trusted: bool) -> None:
        """Starts the last good version if the newest is on trial, has failed, or could never start there."""
        version = self._older.last_good(slot.pod_set, slot.node)
        older = replace(slot, version=version or self._rollout.version)
        if self._is_current(older) or (is_trusted and not self._only_older_could_start(older)):
            self._fill(slot, may_start=slot.pod_set not in self.on_trial)
            return
        self._start_older(older)
        self.counts[slot.pod_set].outdated += 1
        self.counts[slot.pod_set].desired_total += 1

    def _start_older(self, slot: Slot) -> None:
        self._start(slot, replacing=False)
        if self._room.fits(slot.node, template := self._template(slot)):
            self._room.claim(slot.node, template)
            self._take_quota(slot)

    def _fill(self, slot: Slot, may_start: bool) -> None:
        """Starts an instance even on a full node, where it may preempt, or be the first to get room."""
        has_room = self._count_empty(slot)
        if may_start:
            self.counts[slot.pod_set].updated += has_room
            self._start(self._newest(slot), replacing=slot.replacing and has_room)
        if may_start and has_room:
            self._take_quota(self._newest(slot))

    def _count_empty(self, slot: Slot) -> bool:
        """Claims room for the newest version. Returns False if the node is full."""
        if has_room := self._claim(slot):
            self.counts[slot.pod_set].desired_total += 1
        else:
            self.counts[slot.pod_set].full_nodes.append(slot.node)
        return has_room

    def _take_quota(self, slot: Slot) -> None:
        if self._quota:
            self._quota.take(slot)

    def _claim(self, slot: Slot) -> bool:
        if fits := self._room.fits(slot.node, template := self._wanted[slot.pod_set]):
            self._room.claim(slot.node, template)
        return fits

    def _start(self, slot: Slot, *, replacing: bool, canary: bool = False) -> None:
        fresh = replace(slot, canary=canary, replacing=replacing, proven=False, failures=0)
        self._step(
            Action.START, replace(fresh, on_agent=self._agent_runs(fresh)), f"version {slot.version} replaces it"
        )

    def _keep_running(self, slot: Slot, is_current: bool) -> Slot:
        """Keeps an instance going, in its own version unless the newest differs only in what can change in place."""
        phase, action, before = self._phase(slot), Action.NOTE, slot
        if not slot.on_agent and self._agent_runs(slot) and self._may_restart(slot, is_current):
            slot = replace(slot, version=self._rollout.version if is_current else slot.version, on_agent=True)
            self._step(Action.START, slot, "the node's agent takes it over")
            self._phases[slot.workload_id or 0] = Phase.ENDED  # Its health no longer counts.
            self._holding.discard(slot.workload_id)
            return slot
        if slot.canary and self._rollout.promoted:
            slot = replace(slot, canary=False)
        if phase is Phase.HEALTHY and not slot.proven:
            slot = replace(slot, proven=True, replacing=False)
            self.progressed |= is_current
        if is_current and slot.version != self._rollout.version:
            slot, action = replace(slot, version=self._rollout.version), Action.REVISE
        if phase is Phase.ENDED:
            slot = slot if slot.restart_at else self._back_off(slot)
            assert slot.restart_at is not None
            if slot.restart_at <= self._now:
                action = Action.START
            else:
                self.restart_at = min(self.restart_at or slot.restart_at, slot.restart_at)
        elif slot.restart_at:
            slot = replace(slot, restart_at=None)
        elif phase is Phase.HELD and action is Action.NOTE and not self._is_leaving(slot):
            action = Action.LET_IN
        if action is not Action.NOTE or slot is not before:
            self._step(action, slot, "it is started again")
        return slot

    def _may_restart(self, slot: Slot, is_current: bool) -> bool:
        return self._older.may_start(self._newest(slot) if is_current else slot)

    def _back_off(self, slot: Slot) -> Slot:
        failures = 0 if slot.started_at and self._now - slot.started_at > BACK_OFF_RESETS_AFTER else slot.failures
        seconds = min(2 ** min(failures, 16), LONGEST_BACK_OFF_SECONDS)
        return replace(slot, failures=failures + 1, restart_at=self._now + timedelta(seconds=seconds))

    def _count_current(self, slot: Slot) -> None:
        counts, phase = self.counts[slot.pod_set], self._phase(slot)
        if not (phase.holds_room or self._claim(slot)):
            counts.full_nodes.append(slot.node)
            # A replacement that has lost its room goes on counting, or the rollout would lose one node after another.
            if not (slot.replacing or slot.canary):
                return
        else:
            self.in_line += phase is Phase.WAITING
        counts.desired_total += 1
        counts.updated += 1
        counts.healthy += phase is Phase.HEALTHY
        counts.canaries += slot.canary
        counts.healthy_canaries += slot.canary and phase is Phase.HEALTHY

    def _rename_some(self, renames: list[Rename]) -> None:
        """Makes all the renames that can be made, whatever maxParallel is."""
        possible = []
        for each in renames:
            if reason := self._renames.why_not(each, self.on_trial, self._why_halted()):
                self._put_off(each, reason)
            elif self._renames.lacks_room(each, self._room):
                self._put_off(each, None)
            else:
                possible.append(each)
        refused = self._quota.take_renames(possible) if self._quota and possible else {}
        self.awaits_quota |= bool(refused)
        for each in possible:
            if each.node in refused and each.new:
                self._put_off(each, refused[each.node])
            else:
                self._rename(each)

    def _put_off(self, rename: Rename, reason: str | None) -> None:
        """Keeps the old pod sets running on the node. Without a reason, it is full."""
        for slot in rename.old:
            if slot.workload_id:
                self._keep_running(slot, is_current=False)
            else:
                self._start_older(slot)
            if reason:
                self.kept_back[slot.pod_set, slot.node] = reason
        for slot in rename.new:
            counts = self.counts[slot.pod_set]
            counts.outdated += 1
            if reason:
                counts.desired_total += 1
            else:
                counts.full_nodes.append(slot.node)
                self.awaited_nodes.add(slot.node)

    def _rename(self, rename: Rename) -> None:
        """The new instances come first, so that the node is not left empty if only some steps are taken."""
        for slot in rename.old:
            self._room.release(slot.node, slot.pod_set)
        for slot in rename.new:
            self.counts[slot.pod_set].updated += self._count_empty(slot)
            self._start(slot, replacing=rename.is_running)
        for slot in rename.old:
            if slot.workload_id:
                self._step(Action.STOP, slot, _POD_SET_IS_GONE)

    def _replace_some(self, name: str, outdated: list[Slot]) -> None:
        counts, strategy, on_trial = self.counts[name], self._strategy, name in self.on_trial
        # What a cancelled rollout left unhealthy goes first, so that the two do not add up.
        usable = self._with_room(sorted(outdated, key=lambda each: not each.replacing))
        allowed = strategy.max_parallel - (counts.updated - counts.healthy) if strategy.max_parallel else len(usable)
        usable = self._with_quota(usable, all_at_once=not on_trial and allowed >= len(usable))
        counts.desired_total += len(usable)
        if on_trial:
            share = -(-strategy.canary_percent * (len(usable) + counts.canaries) // 100)
            counts.desired_canaries = min(share, strategy.max_parallel)
            allowed = counts.desired_canaries - counts.canaries
        if self._rollout.stage is Stage.FAILED or not self._quota:
            return
        for slot in self._quota.take_together(usable[: max(0, allowed)]):
            self._room.claim(slot.node, self._wanted[name])
            self._start(slot, replacing=True, canary=on_trial)
            counts.outdated -= 1
            counts.updated += 1
            counts.canaries += on_trial

    def _with_room(self, outdated: list[Slot]) -> list[Slot]:
        """Returns the slots whose nodes have room for the newest version, each with that version."""
        usable = []
        for slot in map(self._newest, outdated):
            if reason := self._prospects.why_no_quota(slot):
                self._lacks_quota(slot, reason)
            elif self._room.fits(slot.node, self._wanted[slot.pod_set]):
                usable.append(slot)
            else:
                self.counts[slot.pod_set].full_nodes.append(slot.node)
                self.awaited_nodes.add(slot.node)
        return usable

    def _with_quota(self, slots: list[Slot], all_at_once: bool) -> list[Slot]:
        """Returns the slots that could each have quota, once those before them have been replaced."""
        if not (slots and self._quota):
            return slots
        usable, refused, reason = self._quota.affordable(slots, all_at_once)
        for slot in refused:
            self._lacks_quota(slot, reason)
        self.awaits_quota |= bool(refused)
        return usable

    def _lacks_quota(self, slot: Slot, reason: str) -> None:
        self.kept_back[slot.pod_set, slot.node] = reason
        self.counts[slot.pod_set].desired_total += 1


def _with_runner(slots: Iterable[Slot]) -> dict[str, set[str]]:
    """Returns, by pod set, the nodes on which the user's own runner has an instance."""
    found = defaultdict(set)
    for slot in slots:
        if slot.workload_id and not slot.on_agent:
            found[slot.pod_set].add(slot.node)
    return found
