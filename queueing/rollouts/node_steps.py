"""Decides what a rollout does on each node, and counts how far its newest version has come.

It decides from the present state alone, never from what has just happened, so planning again starts nothing more.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from queueing.manifests.compiler import system_workload
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.placement.feasibility import Unfit
from queueing.rollouts import nodes
from queueing.rollouts.state import Action, Counts, Phase, Rollout, Slot, Stage, Step
from queueing.rollouts.versions import Template, fields_of, strategy_of, templates_of

LONGEST_BACK_OFF_SECONDS = 300
BACK_OFF_RESETS_AFTER = timedelta(minutes=10)
_AGENT_IS_GONE = "its node no longer has an agent for its namespace"
_WHY_STOPPED = {
    Unfit.NOT_SELECTED: "its node no longer matches",
    Unfit.NOT_READY: "its node is not ready",
    Unfit.CORDONED: "its node is cordoned",
    Unfit.TAINTED: "its node has a taint that it does not tolerate",
    Unfit.UNRELIABLE: "its node is below its minAvailability",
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
        now: datetime,
    ) -> None:
        self._rollout, self._phases, self._catalog, self._now = rollout, phases, catalog, now
        spec = rollout.specs[rollout.version]
        self._needs, self._strategy = system_workload(fields_of(spec)), strategy_of(spec)
        self._templates = {version: templates_of(each) for version, each in rollout.specs.items()}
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
        self.restart_at: datetime | None = None
        self.blocked_by = None if rollout.deleted else nodes.why_blocked(catalog, rollout.namespace, self._needs)
        if self.blocked_by:
            self._only_count(slots)
            return
        self._fitness = {name: self._fitness_of(name, slots) for name in self._wanted}
        for slot in slots:
            self._keep_or_stop(slot)
        self._room = self._measure_room(loads_on)
        # Every pod set claims its room before any grows.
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
        local = self._catalog.local_queue(self._rollout.namespace, self._needs.queue)
        assert local is not None
        return self._catalog.queue(local.cluster_queue)

    def _fitness_of(self, name: str, slots: Iterable[Slot]) -> dict[str, Unfit | None]:
        with_runner = {each.node for each in slots if each.pod_set == name and each.workload_id and not each.on_agent}
        return nodes.fitness(self._catalog, self._queue(), self._rollout.namespace, self._wanted[name], with_runner)

    def _agent_runs(self, slot: Slot) -> bool:
        """Whether an instance that starts now is for the node's agent."""
        machine = self._catalog.fleet.machines.get(slot.node)
        return self._template(slot).is_for_agents and nodes.serves(machine, self._rollout.namespace)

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
        for slot in slots:
            if slot.workload_id and slot.on_agent and not self._agent_runs(slot):
                self._step(Action.STOP, slot, _AGENT_IS_GONE)  # The last agent may be what the queue now lacks.
            elif self._is_spent(slot):
                self._step(Action.FORGET, slot)
            elif slot.workload_id and (counts := self.counts.get(slot.pod_set)):
                is_current = self._is_current(slot)
                counts.desired_total += 1
                counts.updated += is_current
                counts.outdated += not is_current
                counts.healthy += is_current and self._phase(slot) is Phase.HEALTHY

    def _keep_or_stop(self, slot: Slot) -> None:
        if slot.workload_id is not None and (why := self._why_stop(slot)):
            self._step(Action.STOP, slot, why)
        elif self._is_spent(slot):
            self._step(Action.FORGET, slot)
        else:
            self._slots[slot.pod_set][slot.node] = slot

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
        # Whether a running instance may stay on a failing node is for the rules of node failure to say.
        had, has = self._template(slot).pod_set, self._wanted[slot.pod_set].pod_set
        needs_the_same = (had.tolerations, had.min_availability) == (has.tolerations, has.min_availability)
        stays = unfit is Unfit.NOT_READY or (self._is_current(slot) and (unfit is Unfit.CORDONED or needs_the_same))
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

    def _plan_pod_set(self, name: str) -> list[Slot]:
        """Plans every step that stops no running instance. Returns the outdated slots left on feasible nodes."""
        slots, fitness, counts = self._slots[name], self._fitness[name], self.counts[name]
        filled = {node: slot for node, slot in slots.items() if slot.workload_id}
        if not self._rollout.promoted and any(slot.canary or not self._is_current(slot) for slot in filled.values()):
            self.on_trial.add(name)
        may_spread = name not in self.on_trial
        outdated = []
        for node in sorted(fitness):
            if (slot := filled.get(node)) is None:
                if fitness[node] is None:
                    self._fill(slots.get(node) or Slot(node=node, pod_set=name, version=0), may_spread)
            elif self._is_current(slot):
                self._count_current(self._keep_running(slot, is_current=True))
            elif may_spread and self._rollout.stage is not Stage.FAILED and not self._phase(slot).holds_room:
                self._fill(slot, may_spread)
            else:
                counts.outdated += 1
                slot = self._keep_running(slot, is_current=False)
                outdated += [slot] if fitness[node] is None else []
        return outdated

    def _fill(self, slot: Slot, may_start: bool) -> None:
        """Starts an instance even on a full node, where it may preempt, or be the first to get room."""
        counts, has_room = self.counts[slot.pod_set], self._claim(slot)
        if has_room:
            counts.desired_total += 1
        else:
            counts.full_nodes.append(slot.node)
        if may_start:
            counts.updated += has_room
            self._start(slot, replacing=slot.replacing and has_room)

    def _claim(self, slot: Slot) -> bool:
        pod_set = self._wanted[slot.pod_set].pod_set
        if fits := self._room.fits(slot.node, pod_set):
            self._room.claim(slot.node, pod_set)
        return fits

    def _start(self, slot: Slot, *, replacing: bool, canary: bool = False) -> None:
        version = self._rollout.version
        fresh = replace(slot, version=version, canary=canary, replacing=replacing, proven=False, failures=0)
        self._step(Action.START, replace(fresh, on_agent=self._agent_runs(fresh)), f"version {version} replaces it")

    def _keep_running(self, slot: Slot, is_current: bool) -> Slot:
        """Keeps an instance going, in its own version unless the newest differs only in what can change in place."""
        phase, action, before = self._phase(slot), Action.NOTE, slot
        if not slot.on_agent and self._agent_runs(slot) and self._fitness[slot.pod_set][slot.node] is None:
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
        pod_set = self._wanted[name].pod_set
        usable = []
        for slot in outdated:
            if self._room.fits(slot.node, pod_set):
                usable.append(slot)
            else:
                counts.full_nodes.append(slot.node)
                self.awaited_nodes.add(slot.node)
        counts.desired_total += len(usable)
        if on_trial:
            share = -(-strategy.canary_percent * (len(usable) + counts.canaries) // 100)
            counts.desired_canaries = min(share, strategy.max_parallel)
            allowed = counts.desired_canaries - counts.canaries
        elif strategy.max_parallel:
            allowed = strategy.max_parallel - (counts.updated - counts.healthy)
        else:
            allowed = len(usable)
        if self._rollout.stage is Stage.FAILED:
            return
        # What a cancelled rollout left unhealthy goes first, so that the two do not add up.
        for slot in sorted(usable, key=lambda each: not each.replacing)[: max(0, allowed)]:
            self._room.claim(slot.node, pod_set)
            self._start(slot, replacing=True, canary=on_trial)
            counts.outdated -= 1
            counts.updated += 1
            counts.canaries += on_trial
