"""The flavor assigner: it chooses a head's flavors and pod counts, and asks for victims where quota is short."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from queueing.model.amounts import Amounts, Pair, pair
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.model.submission import PodSet
from queueing.model.workload import Assignment, PodSetAssignment
from queueing.scheduling.flavors.combinations import Combinations, conflict
from queueing.scheduling.flavors.eligibility import exclusion
from queueing.scheduling.flavors.fit import NO_FIT, Fit, FitChecker, FitMode
from queueing.scheduling.plan import FlavorCursors, Plan
from queueing.scheduling.queues.shapes import PendingVariant

MAX_ALTERNATIVES = 256
"""How many other choices of flavors are tried for one head, when its first choices leave no room."""
_MAX_SUCCESSIVE_PLANS = 64


class FlavorRequest(Struct):
    """All that is needed to assign flavors to one head."""

    catalog: Catalog
    checker: FitChecker
    head: PendingVariant
    cursors: FlavorCursors
    chosen: Assignment | None
    """When the head is planned a second time in a round, the flavors that it must keep."""
    allows: Callable[[Amounts, bool], bool] | None
    """Whether the constraints allow a demand, given whether it borrows. None if there are no constraints."""


class _Choice(Struct):
    """A flavor for one pod set's resource group."""

    flavor: str
    requests: dict[str, int]
    fits: dict[Pair, Fit]
    amounts: Amounts
    """They include what earlier pod sets take of the same pairs."""
    height: int
    cursor: int | None = None


def requests_by_group(pod_set: PodSet, count: int, queue: ClusterQueue) -> dict[int | None, dict[str, int]]:
    """Returns what that many pods ask of each resource group. The key None holds what the queue does not cover."""
    grouped: dict[int | None, dict[str, int]] = {}
    for resource, each in pod_set.requests.items():
        if (resource_group := queue.group_of.get(resource)) is not None or each * count:
            grouped.setdefault(resource_group, {})[resource] = each * count
    if "pods" in queue.group_of:
        grouped.setdefault(queue.group_of["pods"], {})["pods"] = count
    if not grouped and queue.placing:  # Pods that ask for nothing still need a flavor, to get nodes.
        resource_group = next(
            index for index, each in enumerate(queue.groups) if not queue.placing.isdisjoint(each.flavors)
        )
        grouped[resource_group] = {queue.groups[resource_group].resources[0]: 0}
    elif not grouped and (pod_set.agent_namespace or pod_set.dispatch_namespace):
        grouped = {0: {queue.groups[0].resources[0]: 0}} if queue.groups else {None: {"pods": count}}
    return grouped


def flavors_in(plan: Plan, pod_set: str) -> frozenset[str]:
    return frozenset(plan.assignment[pod_set].flavors.values())


def successive_plans(plan_from: Callable[[FlavorCursors], Plan]) -> Iterator[Plan]:
    """Yields the plans that successive rounds would make for a head that stays in line."""
    tried: list[FlavorCursors] = [{}]
    while True:
        yield (plan := plan_from(tried[-1]))
        if plan.cursors in tried or len(tried) >= _MAX_SUCCESSIVE_PLANS:
            return
        tried.append(plan.cursors)


class FlavorAssigner:
    def __init__(self, request: FlavorRequest) -> None:
        self._catalog = request.catalog
        self._checker = request.checker
        self._rules = request.checker.candidates.rules
        self._head = request.head
        self._cursors = request.cursors
        self._chosen = request.chosen
        self._allows = request.allows
        self._barred: Container[tuple[str, str]] = ()
        """The flavors to skip, each with the pod set that must skip it."""
        self._has_combined = False
        """Some pod set's flavors did not go together when each resource group chose by itself."""

    def plan(self) -> Plan:
        droppable = 0
        for pod_set in self._head.workload.pod_sets:
            if pod_set.over_limit:
                return Plan(self._head, self._checker.candidates.queue, no_fit=True)
            if pod_set.min_count is not None:
                droppable += pod_set.count - pod_set.min_count
        best = self._plan(dropped=0)
        if not droppable or best.viable:
            return best
        # For partial admission, a bisection finds the fewest pods to drop.
        low, high = 0, droppable + 1
        while low < high and high > 1:
            middle = (low + high) // 2
            if (plan := self._plan(dropped=middle)).viable:
                best, high = plan, middle
            else:
                low = middle + 1
        return best

    def _plan(self, dropped: int) -> Plan:
        """Plans the head with that many pods dropped from its pod set that has a minCount."""
        plan = self._with_victims(self._with_flavors(dropped))
        if self._has_combined and not plan.viable:
            # A combination leaves no cursor, so no later round would move an early pod set out of the way.
            return next((each for each in map(self._with_victims, self._alternatives(dropped)) if each.viable), plan)
        return plan

    def _with_victims(self, plan: Plan) -> Plan:
        if plan.contested and not plan.no_fit:
            plan.victims = self._checker.victims(plan.needs, plan.contested)
        return plan

    def _with_flavors(self, dropped: int) -> Plan:
        plan = Plan(self._head, self._checker.candidates.queue)
        for pod_set in self._pod_sets():
            if not self._add(plan, pod_set, _count_of(pod_set, dropped)):
                plan.no_fit = True
                break
        return plan

    def _pod_sets(self) -> Sequence[PodSet]:
        return self._head.workload.pod_sets

    def _add(self, plan: Plan, pod_set: PodSet, count: int) -> bool:
        """Adds the pod set to the plan, whole or not at all."""
        choices, by_group = {}, requests_by_group(pod_set, count, self._rules)
        for resource_group, requests in by_group.items():
            if resource_group is None or (choice := self._choose(plan, pod_set, resource_group, requests)) is None:
                return False
            choices[resource_group] = choice
        if len(choices) > 1 and count and self._are_in_conflict(pod_set, choices.values()):
            self._has_combined = True
            if (found := next(self._combinations(plan, pod_set, count, FitMode.BLOCKED), None)) is None:
                return False
            _take(plan, pod_set, count, found)
            return True
        for resource_group, choice in choices.items():
            if choice.cursor is not None:
                plan.cursors[pod_set.name, resource_group] = choice.cursor
        _take(plan, pod_set, count, choices.values())
        return True

    def _are_in_conflict(self, pod_set: PodSet, choices: Iterable[_Choice]) -> bool:
        return conflict(pod_set, (self._catalog.flavor(each.flavor) for each in choices)) is not None

    def _combinations(self, plan: Plan, pod_set: PodSet, count: int, worst: FitMode) -> Iterator[list[_Choice]]:
        """Yields the flavors that go together, one for each resource group, in the order of flavorFungibility.

        A combination is as good as its worst flavor. Cursors are ignored, since they move in each group by itself.
        """
        choices, ranks, groups = {}, {}, []
        for resource_group, requests in requests_by_group(pod_set, count, self._rules).items():
            if resource_group is None:
                return
            usable = []
            for flavor in self._flavors(pod_set, resource_group, requests):
                choice = self._try(plan, pod_set, flavor, requests)
                if choice and (fit := max(choice.fits.values(), key=self._checker.sort_key)).mode <= worst:
                    choices[flavor], ranks[flavor] = (
                        choice,
                        () if self._stops_scan(fit) else self._checker.sort_key(fit),
                    )
                    usable.append(self._catalog.flavor(flavor))
            groups.append(sorted(usable, key=lambda each: ranks[each.name]))
        combinations = Combinations(pod_set)
        for rank in sorted(set(ranks.values())) or [()]:
            for found in combinations.of([[each for each in group if ranks[each.name] <= rank] for group in groups]):
                names = [each.name for each in found]
                if max(map(ranks.__getitem__, names), default=()) == rank:
                    yield [choices[name] for name in names]

    def _extensions(self, plan: Plan, pod_set: PodSet, dropped: int) -> Iterator[Plan]:
        """Yields copies of the plan, each with the pod set on other flavors whose quota it could have."""
        count = _count_of(pod_set, dropped)
        for choices in self._combinations(plan, pod_set, count, FitMode.PREEMPT):
            extended = replace(
                plan, assignment={**plan.assignment}, demand={**plan.demand}, contested=[*plan.contested]
            )
            _take(extended, pod_set, count, choices)
            yield extended

    def _alternatives(self, dropped: int) -> Iterator[Plan]:
        """Yields the choices of flavors for all pod sets together, up to a bound. It seeks no victims."""
        self._barred, pod_sets = (), self._pod_sets()
        empty, steps = Plan(self._head, self._checker.candidates.queue), iter(range(MAX_ALTERNATIVES))
        alone = {
            each.name: {
                flavors_in(plan, each.name): plan
                for plan in islice(self._extensions(empty, each, dropped), MAX_ALTERNATIVES)
            }
            for each in pod_sets
        }

        @cache
        def may_use(name: str, flavors: frozenset[str]) -> bool:
            return flavors in alone[name] and self._could_start(alone[name][flavors])

        has_choice = all(alone.values()) and any(len(each) > 1 for each in alone.values())
        if not (has_choice and all(any(may_use(name, each) for each in plans) for name, plans in alone.items())):
            return
        stack = [self._extensions(empty, pod_sets[0], dropped)]
        while stack:
            name = pod_sets[len(stack) - 1].name
            if (plan := next(stack[-1], None)) is None:
                stack.pop()
            elif may_use(name, flavors_in(plan, name)):
                if next(steps, None) is None:
                    return
                if len(stack) == len(pod_sets):
                    yield plan
                else:
                    stack.append(self._extensions(plan, pod_sets[len(stack)], dropped))

    def _could_start(self, alone: Plan) -> bool:
        """Whether a plan for one pod set, whose quota can be had, is worth trying with the other pod sets."""
        return True

    def _choose(self, plan: Plan, pod_set: PodSet, resource_group: int, requests: dict[str, int]) -> _Choice | None:
        """Scans the resource group's flavors from the cursor, as far as flavorFungibility says."""
        flavors = self._flavors(pod_set, resource_group, requests)
        best: tuple[tuple[int, int, int], _Choice] | None = None
        for index in range(self._cursors.get((pod_set.name, resource_group), 0), len(flavors)):
            if (choice := self._try(plan, pod_set, flavors[index], requests)) is None:
                continue
            if len(flavors) == 1:
                return choice
            worst = max(self._checker.together(choice.fits, choice.amounts).values(), key=self._checker.sort_key)
            if self._stops_scan(worst):
                choice.cursor = index + 1 if index + 1 < len(flavors) else None
                return choice
            if best is None or self._checker.sort_key(worst) < best[0]:
                best = self._checker.sort_key(worst), choice
        return best[1] if best else None

    def _try(self, plan: Plan, pod_set: PodSet, flavor: str, requests: dict[str, int]) -> _Choice | None:
        if (pod_set.name, flavor) in self._barred or exclusion(self._catalog, self._rules, flavor, pod_set):
            return None
        fits, amounts, height = {}, {}, plan.height
        for resource, amount in requests.items():
            each = pair(flavor, resource)
            total = amounts[each] = amount + plan.demand.get(each, 0)
            fit = fits[each] = self._checker.fit(each, total)
            if fit is NO_FIT:
                return None
            if fit.height > height:
                height = fit.height
        if self._allows is not None and not self._allows(plan.demand | amounts, height > 0):
            return None
        return _Choice(flavor, requests, fits, amounts, height)

    def _flavors(self, pod_set: PodSet, resource_group: int, requests: dict[str, int]) -> tuple[str, ...]:
        listed, allowed = self._rules.groups[resource_group].flavors, self._head.variant.flavors
        if self._chosen is not None:
            return (self._chosen[pod_set.name].flavors[next(iter(requests))],)
        return listed if allowed is None else tuple(flavor for flavor in listed if flavor in allowed)

    def _stops_scan(self, fit: Fit) -> bool:
        fungibility = self._rules.fungibility
        good_enough = fit.mode is FitMode.FIT or (fit.mode < FitMode.BLOCKED and fungibility.stops_when_preempting)
        return good_enough and (fit.height == 0 or fungibility.stops_when_borrowing)


def _count_of(pod_set: PodSet, dropped: int) -> int:
    return pod_set.count if pod_set.min_count is None else pod_set.count - dropped


def _take(plan: Plan, pod_set: PodSet, count: int, choices: Iterable[_Choice]) -> None:
    flavors: dict[str, str] = {}
    for choice in choices:
        flavors |= dict.fromkeys(choice.requests, choice.flavor)
        plan.demand |= choice.amounts
        plan.height = max(plan.height, choice.height)
        for each, fit in choice.fits.items():
            if fit.mode is not FitMode.FIT and each not in plan.contested:
                plan.contested.append(each)
    plan.assignment[pod_set.name] = PodSetAssignment(count, flavors)
