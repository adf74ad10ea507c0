"""Planning a head in a queue that has flavors with a topology: a flavor counts only if its nodes can take the pods."""

from collections.abc import Iterator, Sequence

from queueing.model.amounts import Pair, split
from queueing.model.config.catalog import Catalog
from queueing.model.submission import PodSet
from queueing.model.workload import Assignment
from queueing.placement import Clearing, Ration, Refusal, Site, in_order
from queueing.scheduling.flavors.assignment import Bookmarks, Plan, Planner, Restraint
from queueing.scheduling.flavors.fit import Grader
from queueing.scheduling.preemption.candidates import Victim
from queueing.scheduling.preemption.node_room import RoomOnNodes, without
from queueing.scheduling.queues.shapes import Waiter


def plan_head(
    catalog: Catalog,
    site: Site | None,
    grader: Grader,
    head: Waiter,
    bookmarks: Bookmarks,
    chosen: Assignment | None,
    allows: Restraint | None,
) -> Plan:
    """Without a site, quota alone decides."""
    if site is None:
        return Planner(catalog, grader, head, bookmarks, chosen, allows).plan()
    return NodePlanner(site, grader, head, bookmarks, chosen, allows).plan()


class NodePlanner(Planner):
    def __init__(
        self,
        site: Site,
        grader: Grader,
        head: Waiter,
        bookmarks: Bookmarks,
        chosen: Assignment | None,
        allows: Restraint | None,
    ) -> None:
        super().__init__(site.catalog, grader, head, bookmarks, chosen, allows)
        self._site = site
        self._is_repelled = False
        # Apart, so that a search that was too long leaves the effort to place fewer pods, or on another flavor.
        self._placing_ration, self._search_ration = Ration(), Ration()

    def plan(self) -> Plan:
        plan = super().plan()
        plan.is_repelled = self._is_repelled
        return plan

    def _plan(self, dropped: int) -> Plan:
        """Victims for the sake of nodes alone are a last resort, unless the queue stops at the first such flavor."""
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
        """Each passes over a flavor whose nodes refused: first for one pod set, then for all, as they may be tied."""
        pod_sets = [each.name for each in self._head.workload.pod_sets]
        for for_all in (False, True)[: len(pod_sets)]:
            barred = self._barred = set[tuple[str, str]]()
            while True:
                plan = self._with_flavors(dropped)
                placing, lacks_quota = self._placing(plan), bool(plan.contested)
                refused = None if plan.no_fit else self._seek_room(plan, placing)
                yield plan, lacks_quota
                if not refused:
                    break
                barred.update((name, flavor) for own, flavor in refused for name in (pod_sets if for_all else [own]))

    def _placing(self, plan: Plan) -> set[tuple[str, str]]:
        return {
            (name, flavor)
            for name, held in plan.assignment.items()
            for flavor in held.flavors.values()
            if held.count and flavor in self._rules.placing
        }

    def _seek_room(self, plan: Plan, placing: set[tuple[str, str]]) -> set[tuple[str, str]]:
        """Completes the plan. Returns the pod sets, with their flavors, that have no room without victims."""
        if not placing:
            plan.victims = self._grader.victims(plan.needs, plan.contested) if plan.contested else []
            return set()
        plan.is_on_nodes, workload = True, self._head.workload
        if plan.contested and not self._grader.may_preempt:
            return placing
        with self._site.rationed(self._placing_ration):
            outcome = self._site.place(workload, plan.assignment)
        contested = plan.contested
        if isinstance(outcome, Refusal):
            self._is_repelled |= outcome.is_repelled
            flavors = {flavor for _, flavor in placing}
            contested = [each for each in plan.demand if each in contested or split(each)[0] in flavors]
            placing = {each for each in placing if each[0] == outcome.pod_set} or placing
        if contested and self._grader.may_preempt and not (isinstance(outcome, Refusal) and outcome.is_final):
            plan.victims = self._victims(plan, contested)
        if isinstance(outcome, Refusal) and not plan.victims:
            plan.no_fit, plan.bookmarks = True, {}
        return placing if contested else set()

    def _victims(self, plan: Plan, contested: list[Pair]) -> list[Victim]:
        """First without the pods that it needs beside it, since a search never puts one back to try again."""
        workload = self._head.workload
        for spares_company in (True, False) if any(each.affinity for each in workload.pod_sets) else (False,):
            clearing = Clearing(self._site, workload, plan.assignment, spares_company)
            with self._site.rationed(self._search_ration):
                victims = self._grader.victims_on_nodes(plan.needs, contested, RoomOnNodes(clearing))
            self._is_repelled |= clearing.is_repelled
            if victims and self._is_confirmed(plan, victims):
                return victims
        return []

    def _is_confirmed(self, plan: Plan, victims: list[Victim]) -> bool:
        """Placing is greedy, and may not find again what it found with more victims gone."""
        with without(self._site, (each.holder for each in victims)):
            return not isinstance(self._site.place(self._head.workload, plan.assignment), Refusal)

    def _pod_sets(self) -> Sequence[PodSet]:
        """Where pod sets are tied to each other, the order in which they are written must not decide their flavors."""
        pod_sets = self._head.workload.pod_sets
        return in_order(pod_sets) if any(each.affinity or each.anti_affinity for each in pod_sets) else pod_sets
