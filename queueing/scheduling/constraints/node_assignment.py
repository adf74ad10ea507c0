"""Flavor assignment for the node constraint: a flavor counts only if its nodes can take the pods."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, compress

from queueing.model.amounts import Pair, split
from queueing.model.submission import PodSet
from queueing.placement import EffortLimit, NodeSnapshot, NoPlacement, PreemptionTrial, in_order
from queueing.scheduling.constraints.node_ceiling import Reach, RoomCeiling
from queueing.scheduling.flavors.assignment import FlavorAssigner, FlavorRequest, flavors_in
from queueing.scheduling.holders import Holder, HolderGroup
from queueing.scheduling.plan import Plan
from queueing.scheduling.preemption.candidates import Room, Victim
from queueing.scheduling.quota.usage import Usage


@contextmanager
def without(nodes: NodeSnapshot, holders: Iterable[Holder]) -> Iterator[None]:
    """Counts the holders' pods as gone."""
    placed = [each for each in holders if each.variant.is_placed]
    for holder in placed:
        nodes.remove_pods(holder.workload, holder.variant)
    yield
    for holder in placed:
        nodes.restore_pods(holder.workload, holder.variant)


class NodeAssigner(FlavorAssigner):
    def __init__(self, request: FlavorRequest, nodes: NodeSnapshot) -> None:
        super().__init__(request)
        self._nodes = nodes
        self._is_repelled = False
        # With separate limits, a long victim search leaves effort to place fewer pods, or to try another flavor.
        self._placing_limit, self._search_limit = EffortLimit(), EffortLimit()

    def plan(self) -> Plan:
        plan = super().plan()
        plan.needs_own_shape = self._is_repelled
        return plan

    def _plan(self, dropped: int) -> Plan:
        """Preempting only for room on nodes is a last resort, unless the queue stops at the first such flavor."""
        first = preempting = None
        for plan, lacks_quota in self._plans(dropped):
            first = first or plan
            if not plan.viable:
                continue
            if not plan.victims:
                return plan
            preempting = preempting or plan
            if lacks_quota or self._rules.fungibility.stops_when_preempting:
                break
        assert first is not None
        return preempting or first

    def _plans(self, dropped: int) -> Iterator[tuple[Plan, bool]]:
        """Yields the plans for different choices of flavors, best first, and whether each lacks quota."""
        refusals: dict[Hashable, set[tuple[str, str]]] = {}
        self._barred = ()
        first = self._with_flavors(dropped)
        skipping = self._skipping(first, dropped, refusals)
        if any(len(flavors_in(first, name)) > 1 for name in first.assignment):
            # Skipping a flavor would also pass over its other combinations, so that comes last.
            others = chain(self._alternatives(dropped), skipping)
        elif len(self._head.workload.pod_sets) > 1:
            others = chain(skipping, self._alternatives(dropped))
        else:
            others = chain(skipping)
        for plan in chain([first], others):
            if (key := _flavors_chosen(plan)) not in refusals:
                lacks_quota = bool(plan.contested)
                refusals[key] = set() if plan.no_fit else self._seek_room(plan, self._placing(plan))
                yield plan, lacks_quota

    def _skipping(self, first: Plan, dropped: int, refusals: Mapping[Hashable, set[tuple[str, str]]]) -> Iterator[Plan]:
        """Yields plans, each skipping one more flavor that lacked room. The caller adds each to `refusals`.

        It skips a flavor first for the one pod set, and then for all, since affinity may keep them together.
        """
        pod_sets = [each.name for each in self._head.workload.pod_sets]
        for for_all in (False, True)[: len(pod_sets)]:
            plan, barred = first, set[tuple[str, str]]()
            while refused := refusals[_flavors_chosen(plan)]:
                barred.update((name, flavor) for own, flavor in refused for name in (pod_sets if for_all else [own]))
                self._barred = barred
                yield (plan := self._with_flavors(dropped))

    def _could_start(self, alone: Plan) -> bool:
        if any(each.affinity for each in self._head.workload.pod_sets if each.name in alone.assignment):
            return True  # It may need its siblings beside it, so it cannot be judged by itself.
        self._seek_room(alone, self._placing(alone))
        return alone.viable

    def _placing(self, plan: Plan) -> set[tuple[str, str]]:
        """Returns the pod sets that need nodes, each with its flavor."""
        rules, has_command = self._rules, self._head.workload.runs_on_agents
        return {
            (name, flavor)
            for name, held in plan.assignment.items()
            if held.count and (not has_command or rules.provisioned.isdisjoint(held.flavors.values()))
            for flavor in held.flavors.values()
            if has_command or flavor in rules.placing
        }

    def _seek_room(self, plan: Plan, placing: set[tuple[str, str]]) -> set[tuple[str, str]]:
        """Completes the plan. Returns the pod sets, with their flavors, that have no room without victims."""
        if not placing:
            plan.victims = self._checker.victims(plan.needs, plan.contested) if plan.contested else []
            return set()
        plan.is_on_nodes, workload = True, self._head.workload
        if plan.contested and not self._checker.may_preempt:
            return placing
        with self._nodes.limited(self._placing_limit):
            outcome = self._nodes.place(workload, plan.assignment)
        contested = plan.contested
        if isinstance(outcome, NoPlacement):
            self._is_repelled |= outcome.is_repelled
            flavors = {flavor for _, flavor in placing}
            contested = [each for each in plan.demand if each in contested or split(each)[0] in flavors]
            placing = {each for each in placing if each[0] == outcome.pod_set} or placing
        if contested and self._checker.may_preempt and not (isinstance(outcome, NoPlacement) and outcome.is_final):
            plan.victims = self._victims(plan, contested)
        if isinstance(outcome, NoPlacement) and not plan.victims:
            plan.no_fit, plan.cursors = True, {}
        return placing if contested else set()

    def _victims(self, plan: Plan, contested: list[Pair]) -> list[Victim]:
        """The first search spares the pods that the head's affinity needs, since a search never backtracks."""
        workload = self._head.workload
        for spares_needed in (True, False) if any(each.affinity for each in workload.pod_sets) else (False,):
            trial = PreemptionTrial(self._nodes, workload, plan.assignment, spares_needed)
            with self._nodes.limited(self._search_limit):
                victims = self._checker.victims_with_room(plan.needs, contested, _RoomOnNodes(self._nodes, trial))
            self._is_repelled |= trial.is_repelled
            if victims and self._is_confirmed(plan, victims):
                return victims
        return []

    def _is_confirmed(self, plan: Plan, victims: list[Victim]) -> bool:
        """Placement is bounded, so it may not find again what it found while more victims were gone."""
        with without(self._nodes, (each.holder for each in victims)):
            return not isinstance(self._nodes.place(self._head.workload, plan.assignment), NoPlacement)

    def _pod_sets(self) -> Sequence[PodSet]:
        """Where pod sets have affinity terms, the order in which they are written must not decide their flavors."""
        pod_sets = self._head.workload.pod_sets
        return in_order(pod_sets) if any(each.affinity or each.anti_affinity for each in pod_sets) else pod_sets


def _flavors_chosen(plan: Plan) -> Hashable:
    return tuple((name, flavors_in(plan, name)) for name in plan.assignment)


class _RoomOnNodes(Room):
    is_on_nodes = True

    def __init__(self, nodes: NodeSnapshot, trial: PreemptionTrial) -> None:
        self._nodes = nodes
        self._trial = trial

    def remove_pods(self, holder: Holder) -> None:
        self._trial.remove_pods(holder.workload, holder.variant)

    def restore_pods(self, holder: Holder) -> None:
        self._trial.restore_pods(holder.workload, holder.variant)

    def suffices(self) -> bool:
        return self._trial.suffices()

    def spares(self, holder: Holder) -> bool:
        return self._trial.needs_pods_of(holder.workload, holder.variant)

    def is_taken_by(self, holder: Holder) -> bool:
        return self._trial.may_be_blocked_by(holder.workload, holder.variant)

    def is_taken_by_any(self, group: HolderGroup) -> bool:
        return group.has_anti_affinity or self._trial.may_be_blocked_on(group.nodes)

    def gives_up(self) -> bool:
        return self._trial.gives_up()

    def needs_last_check(self) -> bool:
        return self._trial.needs_last_check()

    def restart(self) -> None:
        self._trial.restart()

    def domains_of(self, holder: Holder) -> Iterable[tuple[int, ...]]:
        return self._trial.domains_of(holder.variant)

    def is_beyond(self, unlimited: Sequence[Holder], borrowers: Sequence[Holder], usage: Usage) -> bool:
        reach, requests = Reach(unlimited, borrowers, usage), self._trial.requests
        for resource in sorted({name for each in requests for name in each.pod} - {"pods"}):
            needing = [each for each in requests if resource in each.pod]
            usable = {node.name: node for each in needing for node in compress(each.pool.machines, each.feasible)}
            ceiling = RoomCeiling(self._nodes, list(usable.values()), resource, reach)
            for request in needing:
                pod = request.pod[resource]
                as_large = sum(each.count for each in needing if each.pod[resource] >= pod)
                if not (
                    ceiling.holds(request.count, pod, request.required_levels) and ceiling.holds(as_large, pod, ())
                ):
                    return True
        return False
