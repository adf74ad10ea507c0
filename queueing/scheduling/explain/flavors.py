"""Explains, with numbers, why a variant fits no flavor. It asks the scheduler's own code, and adds only the words."""

from collections.abc import Iterator
from itertools import chain, islice, product
from math import inf
from typing import NamedTuple

from queueing.model.amounts import Pair, pair, split
from queueing.model.config.rules import Flavor
from queueing.model.quantity import to_quantity
from queueing.model.submission import PodSet
from queueing.model.visibility import Visibility
from queueing.model.workload import PodSetAssignment
from queueing.scheduling.constraints.checking import ConstraintCheck
from queueing.scheduling.explain.blockers import Blocker, HeldBy, Limit, UsedBy, contrasted, readable, time_of
from queueing.scheduling.flavors.assignment import requests_by_group
from queueing.scheduling.flavors.combinations import Combinations, conflict
from queueing.scheduling.flavors.eligibility import exclusion
from queueing.scheduling.flavors.fit import FitMode
from queueing.scheduling.group_state import MAX_CLAIMS, MAX_STRIKES
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.plan import Plan, Refusal
from queueing.scheduling.preemption.candidates import Victim
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.quota.tree import QuotaNode

_SHOWN, _PLACED, _SEARCHED = 5, 16, 200


class _Share(NamedTuple):
    """What an earlier pod set takes from a flavor."""

    pod_set: str
    amount: int
    bound: bool
    """The pod set could never use another flavor."""


class _Obstacle(NamedTuple):
    blocker: Blocker
    is_permanent: bool


class _Group(NamedTuple):
    """One resource group, as one pod set finds it."""

    requests: dict[str, int]
    obstacles: dict[str, list[_Obstacle]]
    """By flavor."""

    @property
    def possible(self) -> list[str]:
        return [flavor for flavor, found in self.obstacles.items() if not any(each.is_permanent for each in found)]

    @property
    def free(self) -> list[str]:
        return [flavor for flavor, found in self.obstacles.items() if not found]


class FlavorExplainer:
    def __init__(self, state: PassState, visibility: Visibility, head: PendingVariant) -> None:
        self._state = state
        self._group = state.group
        self._check = ConstraintCheck(state.constraints, head)
        self._visibility = visibility
        self._head = head
        self._checker = state.fit_checker(head, state.group.held)
        self._queue = self._checker.candidates.queue
        self._rules = self._checker.candidates.rules
        self._earlier: dict[Pair, list[_Share]] = {}
        self.lasting: list[Blocker] = []
        """The blockers that leave some pod set without a flavor, however long it waits."""
        self.needing_victims: list[Blocker] = []
        """The constraints' blockers that preemption might lift."""

    def of(self, plan: Plan) -> Iterator[Blocker]:
        """Explains a plan that is not viable. It omits each resource group in which some flavor fits."""
        for pod_set in self._head.workload.pod_sets:
            for resource in pod_set.over_limit:
                message = f"Pod set {pod_set.name} requests more {resource} than its own limit allows; submit it anew."
                yield self._lasts(Blocker("RequestExceedsLimit", message, pod_set=pod_set.name, resource=resource))
            count = pod_set.count if pod_set.min_count is None else pod_set.min_count
            groups = []
            for resource_group, requests in requests_by_group(pod_set, count, self._rules).items():
                if resource_group is None:
                    yield from (self._lasts(self._uncovered(pod_set, *request)) for request in requests.items())
                    continue
                found = {flavor: list(self._on(flavor, pod_set, requests)) for flavor in self._flavors(resource_group)}
                groups.append(_Group(requests, found))
                yield from self._in_resource_group(plan, pod_set, groups[-1])
            if count and len(groups) > 1 and all(each.possible for each in groups):
                yield from self._across_resource_groups(pod_set, count, groups)

    def _in_resource_group(self, plan: Plan, pod_set: PodSet, group: _Group) -> Iterator[Blocker]:
        requests, found, possible = group.requests, group.obstacles, group.possible
        if not found:
            message = f"None of the flavors that it may use covers {', '.join(requests)}."
            yield self._lasts(Blocker("FlavorNotAllowed", message, pod_set=pod_set.name))
        if all(found.values()):
            for blocker, is_permanent in chain.from_iterable(found.values()):
                yield self._lasts(blocker) if not possible and is_permanent else blocker
        chosen, bound = plan.assignment.get(pod_set.name), len(possible) == 1
        if chosen or bound:
            for resource, amount in requests.items():
                each = pair(chosen.flavors[resource] if chosen else possible[0], resource)
                self._earlier.setdefault(each, []).append(_Share(pod_set.name, amount, bound))

    def _across_resource_groups(self, pod_set: PodSet, count: int, groups: list[_Group]) -> Iterator[Blocker]:
        """Explains why flavors that would each do by themselves cannot be used together."""
        possible = [list(map(self._group.catalog.flavor, each.possible)) for each in groups]
        free = [list(map(self._group.catalog.flavor, each.free)) for each in groups]
        search = Combinations(pod_set)
        if not (combinations := list(islice(search.of(possible), _SEARCHED))):
            if search.is_exhausted:
                yield _conflict(pod_set, "The search reached its bound before it found a matching flavor", possible)
            else:
                yield self._lasts(_conflict(pod_set, "It can never fit. No node can match a flavor", possible))
        elif all(free) and not (usable := list(islice(Combinations(pod_set).of(free), _SEARCHED))):
            for index, group in enumerate(groups):
                for flavor in dict.fromkeys(each[index].name for each in combinations):
                    yield from (each.blocker for each in group.obstacles[flavor])
            yield _conflict(pod_set, "No node can match a flavor with room", free)
        elif all(free) and not self._needs_siblings(pod_set):
            yield from self._on_shared_nodes(pod_set, count, groups, usable)

    def _on_shared_nodes(
        self, pod_set: PodSet, count: int, groups: list[_Group], combinations: list[tuple[Flavor, ...]]
    ) -> list[Blocker]:
        """Returns why the first few combinations have no nodes, or nothing if one of them has."""
        refusals: list[Refusal] = []
        for combination in combinations[:_PLACED]:
            chosen = zip(groups, combination, strict=True)
            flavors = {resource: flavor.name for group, flavor in chosen for resource in group.requests}
            if not (found := self._check.why_not({pod_set.name: PodSetAssignment(count, flavors)})):
                return []
            refusals += found
        return [self._described(each) for each in refusals]

    def _needs_siblings(self, pod_set: PodSet) -> bool:
        """Whether it may need its siblings beside it, so that it cannot be judged by itself."""
        return bool(pod_set.affinity) and len(self._head.workload.pod_sets) > 1

    def _lasts(self, blocker: Blocker) -> Blocker:
        self.lasting.append(blocker)
        return blocker

    def _flavors(self, resource_group: int) -> list[str]:
        allowed = self._head.variant.flavors
        return [flavor for flavor in self._rules.groups[resource_group].flavors if allowed is None or flavor in allowed]

    def _uncovered(self, pod_set: PodSet, resource: str, amount: int) -> Blocker:
        message = f"It can never fit: ClusterQueue {self._queue.name} has no quota for {resource}."
        requested = to_quantity(resource, amount)
        return Blocker(
            "ResourceNotCovered", message, pod_set=pod_set.name, resource=resource, requested=requested, available="0"
        )

    def _on(self, flavor: str, pod_set: PodSet, requests: dict[str, int]) -> Iterator[_Obstacle]:
        if excluded := exclusion(self._group.catalog, self._rules, flavor, pod_set):
            message = f"Flavor {flavor} is excluded: {excluded[1]}."
            yield _Obstacle(Blocker(excluded[0], message, pod_set=pod_set.name, flavor=flavor), True)
        for resource, amount in requests.items():
            each = pair(flavor, resource)
            shares = [share for share in self._earlier.get(each, ()) if share.amount]
            if (mode := self._checker.fit(each, amount + _total(shares)).mode) is not FitMode.FIT:
                blocker = self._shortfall(each, amount, shares, mode)
                blocker.pod_set = pod_set.name
                yield _Obstacle(blocker, blocker.reason == "NeverFits")
        if self._state.constraints and not excluded:
            yield from self._of_constraints(flavor, pod_set, requests)

    def _of_constraints(self, flavor: str, pod_set: PodSet, requests: dict[str, int]) -> Iterator[_Obstacle]:
        demand = {pair(flavor, resource): amount for resource, amount in requests.items()}
        refusal = self._check.refusal(demand, any(self._checker.fit(*each).height for each in demand.items()))
        if refusal and (not refusal.withholds_quota or self._group.held.fits(self._queue, demand)):
            blocker = self._described(refusal)
            blocker.pod_set, blocker.flavor = pod_set.name, flavor
            yield _Obstacle(blocker, refusal.is_permanent)
        if self._needs_siblings(pod_set):
            return
        count = pod_set.count if pod_set.min_count is None else pod_set.min_count
        for refusal in self._check.why_not({pod_set.name: PodSetAssignment(count, dict.fromkeys(requests, flavor))}):
            yield _Obstacle(self._described(refusal), refusal.is_permanent)

    def of_whole(self, plan: Plan) -> list[Blocker]:
        """Explains a plan whose pod sets would each fit by themselves."""
        return [self._described(each) for each in plan.refusals[:1] or self._check.why_not(plan.assignment)]

    def _described(self, refusal: Refusal) -> Blocker:
        blocker = refusal.describe(self._visibility)
        if refusal.victims_may_help:
            self.needing_victims.append(blocker)
        return blocker

    def _shortfall(self, pair: Pair, own: int, shares: list[_Share], mode: FitMode) -> Blocker:
        flavor, resource = split(pair)
        potential, free = self._queue.potential(pair), max(0, self._group.held.available(self._queue, pair))
        # An earlier pod set that has another flavor may yet go there, and leave this one room.
        bound = [share for share in shares if share.bound]
        if never := own + _total(bound) > potential:
            shares = bound
        amount = own + _total(shares)
        requested, available, maximum = (to_quantity(resource, each) for each in (amount, free, potential))
        blocker = Blocker(
            "", "", flavor=flavor, resource=resource, requested=requested, available=available, maximum=maximum
        )
        needs, has = contrasted(resource, amount, potential if never else free)
        needs += f" {resource}"
        parts = ", ".join(f"{readable(resource, share.amount)} for pod set {share.pod_set}" for share in shares)
        including = f" (including {parts})" if parts else ""
        if never:
            blocker.reason = "NeverFits"
            blocker.message = (
                f"It can never fit on {flavor}: it needs {needs}{including}, "
                f"and ClusterQueue {self._queue.name} can have {has} at most."
            )
            return blocker
        node, blocker.limit, limit = self._binding_limit(pair)
        blocker.preemption, preemption = self._why_no_victims(pair, amount, mode)
        blocker.used_by, blocker.used_by_others, blocker.holders = self._users(node, pair)
        blocker.reason = "InsufficientQuota"
        blocker.message = f"It needs {needs} on {flavor}{including}, and {has} is available: {limit}. {preemption}"
        return blocker

    def _binding_limit(self, pair: Pair) -> tuple[QuotaNode, Limit, str]:
        """Returns the quota node whose limit binds, that limit, and words for it."""
        usage, resource = self._group.held, split(pair)[1]
        for node in self._queue.path[:-1]:
            limit, quota = node.borrowing_limit.get(pair), node.subtree_quota.get(pair, 0)
            if limit is not None and usage.available(node, pair) == quota + limit - usage.of(node).get(pair, 0):
                amount = to_quantity(resource, limit)
                text = f"{node} has {readable(resource, quota)} and a borrowingLimit of {readable(resource, limit)}"
                return node, Limit("BorrowingLimit", _kind(node), node.name, amount), text
        root = self._queue.root
        total = root.subtree_quota.get(pair, 0)
        amount = to_quantity(resource, total)
        if root is self._queue:
            return (
                root,
                Limit("NominalQuota", "ClusterQueue", root.name, amount),
                f"{root} has a nominalQuota of {readable(resource, total)}",
            )
        withheld = sum(
            max(0, node.guaranteed.get(pair, 0) - usage.of(node).get(pair, 0))
            for node in self._group.forest.nodes
            if node.root is root and node not in self._queue.path
        )
        text = f"{root} shares {readable(resource, total)}"
        if withheld:
            text += f", and lendingLimits keep back an unused {readable(resource, withheld)}"
        return root, Limit("CohortQuota", "Cohort", root.name, amount), text

    def _why_no_victims(self, pair: Pair, amount: int, mode: FitMode) -> tuple[str, str]:
        policy, workload = self._rules.preemption, self._head.workload
        if not policy.is_on:
            return "Disabled", "Its queue does not preempt."
        if forbidden := self._state.why_no_preemption(self._head):
            return forbidden
        if self._group.has_too_many_claims(workload):
            return "TooManyPreemptors", f"{MAX_CLAIMS} preemptors of its queue are waiting for their victims already."
        if mode < FitMode.BLOCKED:
            return "NotEnough", "Preemption could free this, but not all else that it needs."
        if mode is FitMode.NO_FIT:
            return "WouldBorrow", "It needs more than its queue's nominalQuota, and may not preempt in order to borrow."
        if workload.has_preempting_variant:
            return "SiblingPreempted", "Another of its variants has preempted, and still waits for its checks."
        if self._group.strikes(workload) >= MAX_STRIKES:
            return (
                "OutOfStrikes",
                f"It has preempted {MAX_STRIKES} times in a row, and may again once something changes.",
            )
        unprotected = self._state.fit_checker(self._head, self._group.held)
        unprotected.candidates.spares_protected = False
        if victims := unprotected.victims({pair: amount}, (pair,)):
            return "MinimumRuntime", within_minimum_runtime(victims)
        fair = ", under fair sharing" if self._group.catalog.configuration.fair_strategies else ""
        return "TooFewVictims", (
            f"Those it may preempt at priority {workload.priority} hold too little "
            f"(withinClusterQueue {policy.within_queue}, reclaimWithinCohort {policy.reclaim}{fair})."
        )

    def _users(self, top: QuotaNode, pair: Pair) -> tuple[list[UsedBy], str | None, list[HeldBy]]:
        """Returns the queues that use the most, the total of those hidden from the caller, and some holders.

        The holders are the largest among those that would be preempted first.
        """
        usage, holders, resource = self._group.held, self._group.holders, split(pair)[1]
        queues = [each for each in self._group.forest.queues.values() if top in each.path and usage.of(each).get(pair)]
        seen = [each for each in queues if self._visibility.sees("ClusterQueue", each.name)]
        unseen = sum(usage.of(each)[pair] for each in queues) - sum(usage.of(each)[pair] for each in seen)
        queues = sorted(seen, key=lambda queue: -usage.of(queue)[pair])[:_SHOWN]
        found = [
            holder
            for queue in queues
            for holder in islice(chain(holders.leaving.get(queue, ()), holders.staying(queue, inf)), _SEARCHED)
            if holder.usage.get(pair) and self._visibility.caller.covers(holder.workload.namespace)
        ]
        return (
            [UsedBy(queue.name, to_quantity(resource, usage.of(queue)[pair])) for queue in queues],
            to_quantity(resource, unseen) if unseen else None,
            [
                HeldBy(
                    each.workload.namespace,
                    each.workload.name,
                    each.queue.name,
                    each.workload.priority,
                    to_quantity(resource, each.usage[pair]),
                )
                for each in sorted(found, key=lambda holder: -holder.usage[pair])[:_SHOWN]
            ],
        )


def within_minimum_runtime(victims: list[Victim]) -> str:
    until = max(filter(None, (each.holder.workload.run.protected_until for each in victims)), default=None)
    return f"Those it would preempt are within their minimum runtime until {time_of(until)}."


def _conflict(pod_set: PodSet, opening: str, groups: list[list[Flavor]]) -> Blocker:
    found = (conflict(pod_set, each) for each in islice(product(*groups), _SEARCHED))
    shown = "; ".join(islice(dict.fromkeys(filter(None, found)), _SHOWN))
    message = f"{opening} from each resource group that pod set {pod_set.name} uses: {shown}."
    return Blocker("FlavorConflict", message, pod_set=pod_set.name)


def _total(shares: list[_Share]) -> int:
    return sum(share.amount for share in shares)


def _kind(node: QuotaNode) -> str:
    return "ClusterQueue" if node.queue else "Cohort"
