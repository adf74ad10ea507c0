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
from queueing.rollouts.state import Action, Counts, Holding, Phase, Rollout, Slot, Stage, Step
from queueing.rollouts.versions import Template, strategy_of

Holdings = Callable[[], Iterable[Holding]]
"""Returns the quota that the instances of all SystemWorkloads hold. Those that are stopping are left out."""
LONGEST_BACK_OFF_SECONDS = 300
BACK_OFF_RESETS_AFTER = timedelta(minutes=10)
_AGENT_IS_GONE = "its node no longer has an agent for its namespace"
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
        self._rollout, self._phases, self._catalog, self._now = rollout, phases, catalog, now
        self._strategy = strategy_of(rollout.specs[rollout.version])
        self._prospects = prospects = Prospects(rollout, catalog, _with_runner(slots), now)
        self._older = OlderVersions(rollout, catalog, prospects, slots)
        self._templates = prospects.templates
        self._wanted = {} if rollout.deleted else self._templates[rollout.version]
        self._slots: dict[str, dict[str, Slot]] = defaultdict(dict)
        """The slots, by pod set and node."""
        self._taken_over: set[int | None] = set()
        """The instances that stop because an agent has come to their node. Their health no longer counts."""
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
        self._room = self._measure_room(loads_on)
        self._quota = self._measure_quota(holdings)
        # Every pod set claims its room and its quota before any grows.
        outdated = {name: self._plan_pod_set(name) for name in self._wanted}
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
        is_over = slot.workload_id in self._taken_over
        return Phase.ENDED if is_over else self._phases.get(slot.workload_id or 0, Phase.ENDED)

    def _is_leaving(self, slot: Slot) -> bool:
        return slot.leaving_id is not None and self._phases.get(slot.leaving_id, Phase.ENDED).holds_room

    def _template(self, slot: Slot) -> Template:
        return self._templates[slot.version][slot.pod_set]

    def _is_current(self, slot: Slot) -> bool:
        return self._template(slot).immutable == self._wanted[slot.pod_set].immutable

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
            if reason := self._why_kept(slot):
                self._keep_back(self._keep_running(slot, is_current=False), reason)
            else:
                self._step(Action.STOP, slot, why)
        elif self._is_spent(slot):
            self._step(Action.FORGET, slot)
        else:
            self._slots[slot.pod_set][slot.node] = slot

    def _why_kept(self, slot: Slot) -> str | None:
        """Returns why an older version's instance stays, although the newest version would stop it."""
        has_lost_agent = slot.on_agent and not self._agent_runs(slot)
        if has_lost_agent or not self._older.could_stay(slot, self._phase(slot).holds_room):
            return None
        has_failed = self._rollout.stage is Stage.FAILED
        return self._older.why_kept(slot) or ("a failed rollout stops no more" if has_failed else None)

    def _keep_back(self, slot: Slot, reason: str) -> None:
        self._slots[slot.pod_set][slot.node] = slot
        self.kept_back[slot.pod_set, slot.node] = reason
        if counts := self.counts.get(slot.pod_set):
            counts.desired_total += 1
            counts.outdated += 1

    def _empty_for_last_good(self) -> Iterator[Slot]:
        """Yields the slots without an instance in which the last good version may start, each with that version."""
        for name, node, version in self._older.last_good_places():
            slot, step = self._slots[name].get(node), self.steps.get((name, node))
            if not ((slot and slot.workload_id) or (step and step.action is Action.STOP)):
                yield replace(slot or Slot(node=node, pod_set=name, version=0), version=version)

    def _fill_left_out_nodes(self) -> None:
        """Starts the last good version on the nodes where it would be kept back."""
        for slot in self._empty_for_last_good():
            is_left_out = self._fitness.get(slot.pod_set, {}).get(slot.node, Unfit.NOT_SELECTED) is not None
            if is_left_out and (reason := self._older.why_kept(slot)):
                self._start(slot, replacing=False)
                self._keep_back(slot, reason)

    def _is_spent(self, slot: Slot) -> bool:
        """An ended instance stays even if its pod set has gone, since that is what a revert may do."""
        keeps = slot.ended_id in self._phases and slot.node in self._catalog.fleet.machines
        return slot.workload_id is None and not self._is_leaving(slot) and (self._rollout.deleted or not keeps)

    def _why_stop(self, slot: Slot) -> str | None:
        if slot.pod_set not in self._wanted:
            return "its SystemWorkload was deleted" if self._rollout.deleted else "its pod set was removed"
        if slot.on_agent and not self._agent_runs(slot):
            return _AGENT_IS_GONE
        if (unfit := self._fitness[slot.pod_set].get(slot.node, Unfit.NOT_SELECTED)) is None:
            return None
        if unfit is Unfit.NOT_SELECTED or not self._phase(slot).holds_room:
            return _WHY_STOPPED[unfit]
        # Whether a running instance may stay on a failing or closing node is for the rules of those to say.
        needs_the_same = self._older.needs_the_same(slot)
        is_left_to_timers = unfit in (Unfit.NOT_READY, Unfit.MAINTENANCE)
        stays = is_left_to_timers or (self._is_current(slot) and (unfit is Unfit.CORDONED or needs_the_same))
        return None if stays else _WHY_STOPPED[unfit]

    def _measure_room(self, loads_on: nodes.LoadsOn) -> nodes.Room:
        undecided = {
            node
            for name, fitness in self._fitness.items()
            for node, unfit in fitness.items()
            if unfit is None
            and not ((slot := self._slots[name].get(node)) and self._phase(slot).holds_room and self._is_current(slot))
        }
        room = nodes.Room(self._catalog, loads_on(undecided) if undecided else {})
        for slots in self._slots.values():
            for node in undecided.intersection(slots):
                if (slot := slots[node]).workload_id and (slot.replacing or self._phase(slot).holds_room):
                    room.claim(node, self._template(slot).pod_set)
        return room

    def _measure_quota(self, holdings: Holdings) -> InstanceQuota | None:
        """Returns None if there is no older version, and so nothing to decide by quota."""
        slots = [slot for each in self._slots.values() for slot in each.values() if slot.workload_id]
        version = self._rollout.version
        if not self._wanted or {self._rollout.stable or version, *(each.version for each in slots)} == {version}:
            return None
        quota = InstanceQuota(self._catalog, self._prospects, self._catalog.scheduling_group_of(self._queue().name))
        held: dict[int | None, list[Holding]] = defaultdict(list)
        for holding in holdings():
            held[holding.workload_id].append(holding)
        if not self._queue().preemption.is_on:  # Otherwise it may be able to take what they hold.
            quota.hold(None, held[None])
        for slot in slots:
            quota.hold(slot, held.get(slot.workload_id, ()))
        for slot in sorted(
            (each for each in slots if each.workload_id not in held), key=lambda each: not each.replacing
        ):
            if self._phase(slot).holds_room:
                quota.assume_held(slot)
            elif slot.replacing:
                quota.take(slot, at_any_rate=True)
            elif self._room.fits(slot.node, self._template(slot).pod_set):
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
            if (name, node) in self.kept_back:
                continue
            if (slot := filled.get(node)) is None:
                if fitness[node] is None:
                    self._fill_empty(slots.get(node) or Slot(node=node, pod_set=name, version=0), is_trusted)
            elif self._is_current(slot):
                self._count_current(self._keep_running(slot, is_current=True))
            elif is_trusted and not self._phase(slot).holds_room and not self._only_older_could_start(slot):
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
        self._start(older, replacing=False)
        self.counts[slot.pod_set].outdated += 1
        self.counts[slot.pod_set].desired_total += 1
        if self._room.fits(slot.node, pod_set := self._template(older).pod_set):
            self._room.claim(slot.node, pod_set)
            self._take_quota(older)

    def _fill(self, slot: Slot, may_start: bool) -> None:
        """Starts an instance even on a full node, where it may preempt, or be the first to get room."""
        counts, has_room = self.counts[slot.pod_set], self._claim(slot)
        if has_room:
            counts.desired_total += 1
        else:
            counts.full_nodes.append(slot.node)
        if may_start:
            counts.updated += has_room
            self._start(self._newest(slot), replacing=slot.replacing and has_room)
        if may_start and has_room:
            self._take_quota(self._newest(slot))

    def _take_quota(self, slot: Slot) -> None:
        if self._quota:
            self._quota.take(slot)

    def _claim(self, slot: Slot) -> bool:
        pod_set = self._wanted[slot.pod_set].pod_set
        if fits := self._room.fits(slot.node, pod_set):
            self._room.claim(slot.node, pod_set)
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
            self._taken_over.add(slot.workload_id)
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
            self._room.claim(slot.node, self._wanted[name].pod_set)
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
            elif self._room.fits(slot.node, self._template(slot).pod_set):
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
