"""Planning a head: its flavors, its counts and its victims."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from queueing.model.amounts import Amounts, Pair, pair
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.model.submission import PodSet
from queueing.model.workload import Assignment, PodSetAssignment
from queueing.scheduling.flavors.eligibility import exclusion
from queueing.scheduling.flavors.fit import NO_FIT, Grade, Grader, Level
from queueing.scheduling.preemption.candidates import Victim
from queueing.scheduling.queues.shapes import Waiter
from queueing.scheduling.quota.tree import Node

if TYPE_CHECKING:
    from queueing.scheduling.constraints.base import Objection

Bookmarks = Mapping[tuple[str, int], int]
"""By pod set and resource group, the flavor at which the next round's scan starts."""
Restraint = Callable[[Amounts, bool], bool]
"""Whether the head may have a demand that quota would allow, given also whether it borrows."""

_MOST_BOOKMARKS = 64


class Plan(Struct):
    head: Waiter
    queue: Node
    assignment: Assignment = {}
    demand: Amounts = {}
    height: int = 0
    contested: list[Pair] = []
    victims: list[Victim] = []
    bookmarks: dict[tuple[str, int], int] = {}
    no_fit: bool = False
    is_on_nodes: bool = False
    """Its nodes are chosen when it is handled, since the plans before it may take those that it found."""
    is_repelled: bool = False
    """It was refused nodes while other pods' anti-affinity bore on it."""
    has_spared: bool = False
    """Its search passed over holders that are within their minimum runtime."""
    is_early: bool = False
    """Some of its victims are. It claims their quota, and evicts nobody yet."""
    objections: Sequence["Objection"] = ()
    """What budgets and bookings said against flavors that it tried."""

    @property
    def viable(self) -> bool:
        return not self.no_fit and (not self.contested or bool(self.victims))

    @property
    def needs(self) -> Amounts:
        return {each: amount for each, amount in self.demand.items() if amount}


class _Choice(Struct):
    flavor: str
    grades: dict[Pair, Grade]
    amounts: Amounts
    """With what earlier pod sets take of the same pairs."""
    height: int
    bookmark: int | None = None


def requests_by_group(pod_set: PodSet, count: int, queue: ClusterQueue) -> dict[int | None, dict[str, int]]:
    """What that many pods ask of each resource group. Under None are the requests that the queue does not cover."""
    grouped: dict[int | None, dict[str, int]] = {}
    for resource, each in pod_set.requests.items():
        if (group := queue.group_of.get(resource)) is not None or each * count:
            grouped.setdefault(group, {})[resource] = each * count
    if "pods" in queue.group_of:
        grouped.setdefault(queue.group_of["pods"], {})["pods"] = count
    if not grouped and queue.placing:  # Pods that ask for nothing still need a flavor, to get nodes.
        group = next(index for index, each in enumerate(queue.groups) if not queue.placing.isdisjoint(each.flavors))
        grouped[group] = {queue.groups[group].resources[0]: 0}
    return grouped


def following_bookmarks(plan_from: Callable[[Bookmarks], Plan]) -> Iterator[Plan]:
    """The plans that one round after another would make of a head that stays in line."""
    tried: list[Bookmarks] = [{}]
    while True:
        yield (plan := plan_from(tried[-1]))
        if plan.bookmarks in tried or len(tried) >= _MOST_BOOKMARKS:
            return
        tried.append(plan.bookmarks)


class Planner:
    def __init__(
        self,
        catalog: Catalog,
        grader: Grader,
        head: Waiter,
        bookmarks: Bookmarks,
        chosen: Assignment | None = None,
        allows: Restraint | None = None,
    ) -> None:
        self._allows = allows
        self._catalog = catalog
        self._grader = grader
        self._rules = grader.candidates.rules
        self._head = head
        self._bookmarks = bookmarks
        self._chosen = chosen
        """When replanning, the flavors to keep to."""
        self._barred: Container[tuple[str, str]] = ()
        """Pod sets, each with a flavor that it must pass over."""

    def plan(self) -> Plan:
        droppable = 0
        for pod_set in self._head.workload.pod_sets:
            if pod_set.over_limit:
                return Plan(self._head, self._grader.candidates.queue, no_fit=True)
            if pod_set.min_count is not None:
                droppable += pod_set.count - pod_set.min_count
        best = self._plan(dropped=0)
        if not droppable or best.viable:
            return best
        # Partial admission: bisect for the fewest pods dropped.
        low, high = 0, droppable + 1
        while low < high and high > 1:
            middle = (low + high) // 2
            if (plan := self._plan(dropped=middle)).viable:
                best, high = plan, middle
            else:
                low = middle + 1
        return best

    def _plan(self, dropped: int) -> Plan:
        plan = self._with_flavors(dropped)
        if plan.contested and not plan.no_fit:
            plan.victims = self._grader.victims(plan.needs, plan.contested)
        return plan

    def _with_flavors(self, dropped: int) -> Plan:
        plan = Plan(self._head, self._grader.candidates.queue)
        for pod_set in self._pod_sets():
            if not self._add(plan, pod_set, pod_set.count - (0 if pod_set.min_count is None else dropped)):
                plan.no_fit = True
                break
        return plan

    def _pod_sets(self) -> Sequence[PodSet]:
        return self._head.workload.pod_sets

    def _add(self, plan: Plan, pod_set: PodSet, count: int) -> bool:
        """Adds the pod set to the plan, whole or not at all."""
        choices = []
        for group, requests in requests_by_group(pod_set, count, self._rules).items():
            if group is None or (choice := self._choose(plan, pod_set, group, requests)) is None:
                return False
            choices.append((group, requests, choice))
        flavors: dict[str, str] = {}
        for group, requests, choice in choices:
            if choice.bookmark is not None:
                plan.bookmarks[pod_set.name, group] = choice.bookmark
            flavors |= dict.fromkeys(requests, choice.flavor)
            plan.demand |= choice.amounts
            plan.height = max(plan.height, choice.height)
            for each, grade in choice.grades.items():
                if grade.level is not Level.FIT and each not in plan.contested:
                    plan.contested.append(each)
        plan.assignment[pod_set.name] = PodSetAssignment(count, flavors)
        return True

    def _choose(self, plan: Plan, pod_set: PodSet, group: int, requests: dict[str, int]) -> _Choice | None:
        flavors = self._flavors(pod_set, group, requests)
        best: tuple[tuple[int, int, int], _Choice] | None = None
        for index in range(self._bookmarks.get((pod_set.name, group), 0), len(flavors)):
            if (choice := self._try(plan, pod_set, flavors[index], requests)) is None:
                continue
            if len(flavors) == 1:
                return choice
            worst = max(choice.grades.values(), key=self._grader.badness)
            if self._stops_scan(worst):
                choice.bookmark = index + 1 if index + 1 < len(flavors) else None
                return choice
            if best is None or self._grader.badness(worst) < best[0]:
                best = self._grader.badness(worst), choice
        return best[1] if best else None

    def _try(self, plan: Plan, pod_set: PodSet, flavor: str, requests: dict[str, int]) -> _Choice | None:
        if (pod_set.name, flavor) in self._barred or exclusion(self._catalog, self._rules, flavor, pod_set):
            return None
        grades, amounts, height = {}, {}, plan.height
        for resource, amount in requests.items():
            each = pair(flavor, resource)
            total = amounts[each] = amount + plan.demand.get(each, 0)
            grade = grades[each] = self._grader.grade(each, total)
            if grade is NO_FIT:
                return None
            if grade.height > height:
                height = grade.height
        if self._allows is not None and not self._allows(plan.demand | amounts, height > 0):
            return None
        return _Choice(flavor, grades, amounts, height)

    def _flavors(self, pod_set: PodSet, group: int, requests: dict[str, int]) -> tuple[str, ...]:
        listed, allowed = self._rules.groups[group].flavors, self._head.variant.flavors
        if self._chosen is not None:
            return (self._chosen[pod_set.name].flavors[next(iter(requests))],)
        return listed if allowed is None else tuple(flavor for flavor in listed if flavor in allowed)

    def _stops_scan(self, grade: Grade) -> bool:
        fungibility = self._rules.fungibility
        good_enough = grade.level is Level.FIT or (grade.level < Level.BLOCKED and fungibility.stops_when_preempting)
        return good_enough and (grade.height == 0 or fungibility.stops_when_borrowing)
