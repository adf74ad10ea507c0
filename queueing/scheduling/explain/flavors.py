"""Why no flavor takes a variant, with numbers. Every verdict is the scheduler's own; this only puts it in words."""

from collections.abc import Iterator
from itertools import chain, islice
from math import inf
from typing import NamedTuple

from queueing.model.amounts import Pair, pair, split
from queueing.model.quantity import to_quantity
from queueing.model.submission import PodSet
from queueing.model.visibility import Visibility
from queueing.model.workload import Assignment, PodSetAssignment
from queueing.placement import Oversize, why_unplaced
from queueing.scheduling.constraints.base import Objection
from queueing.scheduling.constraints.budgets import Overspend
from queueing.scheduling.explain.blockers import Blocker, HeldBy, Limit, UsedBy, contrasted, readable, time_of
from queueing.scheduling.explain.constraints import of_objection
from queueing.scheduling.flavors.assignment import Plan, requests_by_group
from queueing.scheduling.flavors.eligibility import exclusion
from queueing.scheduling.flavors.fit import Level
from queueing.scheduling.pass_state import MAX_STRIKES, PassState
from queueing.scheduling.preemption.candidates import Victim
from queueing.scheduling.queues.shapes import Waiter
from queueing.scheduling.quota.tree import Node

_SHOWN, _SEARCHED = 5, 200


class _Share(NamedTuple):
    """What an earlier pod set takes from a flavor."""

    pod_set: str
    amount: int
    bound: bool
    """It could never use another flavor."""


class Shortfalls:
    def __init__(self, domain: PassState, visibility: Visibility, head: Waiter) -> None:
        self._domain = domain
        self._visibility = visibility
        self._head = head
        self._grader = domain.grader(head, domain.held)
        self._queue = self._grader.candidates.queue
        self._rules = self._grader.candidates.rules
        self._earlier: dict[Pair, list[_Share]] = {}
        self.lasting: list[Blocker] = []
        """Those of the blockers found that leave some pod set no flavor, however long it waits."""

    def of(self, plan: Plan) -> Iterator[Blocker]:
        """For a plan that is not viable. A resource group in which some flavor fits is no obstacle, and is left out."""
        for pod_set in self._head.workload.pod_sets:
            for resource in pod_set.over_limit:
                message = f"Pod set {pod_set.name} requests more {resource} than its own limit allows; submit it anew."
                yield self._lasts(Blocker("RequestExceedsLimit", message, pod_set=pod_set.name, resource=resource))
            count = pod_set.count if pod_set.min_count is None else pod_set.min_count
            for group, requests in requests_by_group(pod_set, count, self._rules).items():
                if group is None:
                    yield from (self._lasts(self._uncovered(pod_set, *request)) for request in requests.items())
                else:
                    yield from self._in_group(plan, pod_set, group, requests)

    def _in_group(self, plan: Plan, pod_set: PodSet, group: int, requests: dict[str, int]) -> Iterator[Blocker]:
        found = {flavor: list(self._on(flavor, pod_set, requests)) for flavor in self._flavors(group)}
        possible = [flavor for flavor, blockers in found.items() if not any(map(_closes_flavor, blockers))]
        if not found:
            message = f"None of the flavors that it may use covers {', '.join(requests)}."
            yield self._lasts(Blocker("FlavorNotAllowed", message, pod_set=pod_set.name))
        if all(found.values()):
            for blocker in chain.from_iterable(found.values()):
                yield self._lasts(blocker) if not possible and _closes_flavor(blocker) else blocker
        chosen, bound = plan.assignment.get(pod_set.name), len(possible) == 1
        if chosen or bound:
            for resource, amount in requests.items():
                each = pair(chosen.flavors[resource] if chosen else possible[0], resource)
                self._earlier.setdefault(each, []).append(_Share(pod_set.name, amount, bound))

    def _lasts(self, blocker: Blocker) -> Blocker:
        self.lasting.append(blocker)
        return blocker

    def _flavors(self, group: int) -> list[str]:
        allowed = self._head.variant.flavors
        return [flavor for flavor in self._rules.groups[group].flavors if allowed is None or flavor in allowed]

    def _uncovered(self, pod_set: PodSet, resource: str, amount: int) -> Blocker:
        message = f"It can never fit: ClusterQueue {self._queue.name} has no quota for {resource}."
        requested = to_quantity(resource, amount)
        return Blocker(
            "ResourceNotCovered", message, pod_set=pod_set.name, resource=resource, requested=requested, available="0"
        )

    def _on(self, flavor: str, pod_set: PodSet, requests: dict[str, int]) -> Iterator[Blocker]:
        if excluded := exclusion(self._domain.catalog, self._rules, flavor, pod_set):
            yield Blocker(
                excluded[0], f"Flavor {flavor} is excluded: {excluded[1]}.", pod_set=pod_set.name, flavor=flavor
            )
        for resource, amount in requests.items():
            each = pair(flavor, resource)
            shares = [share for share in self._earlier.get(each, ()) if share.amount]
            if (level := self._grader.grade(each, amount + _total(shares)).level) is not Level.FIT:
                blocker = self._shortfall(each, amount, shares, level)
                blocker.pod_set = pod_set.name
                yield blocker
        if not excluded and (restraints := self._domain.restraints(self._head)):
            demand = {pair(flavor, resource): amount for resource, amount in requests.items()}
            borrows = any(self._grader.grade(*each).height for each in demand.items())
            objection = restraints.objection(demand, borrows)
            # What does not fit anyway is not held up by a booking.
            if objection and (isinstance(objection, Overspend) or self._domain.held.fits(self._queue, demand)):
                blocker = self._worded(objection)
                blocker.pod_set, blocker.flavor = pod_set.name, flavor
                yield blocker
        # A pod set that needs its siblings cannot be judged by itself.
        is_judged_alone = len(self._head.workload.pod_sets) == 1 or not pod_set.affinity
        if flavor in self._rules.placing and is_judged_alone and not excluded:
            count = pod_set.count if pod_set.min_count is None else pod_set.min_count
            yield from self._on_nodes({pod_set.name: PodSetAssignment(count, dict.fromkeys(requests, flavor))})

    def of_whole(self, plan: Plan) -> Iterator[Blocker]:
        """For a plan whose pod sets would each do by themselves."""
        if plan.objections:
            yield self._worded(plan.objections[0])
        else:
            yield from self._on_nodes(plan.assignment)

    def _worded(self, objection: Objection) -> Blocker:
        return of_objection(
            objection, self._head.workload, bool(self._rules.checks), self._visibility, self._domain.journal.now
        )

    def _on_nodes(self, assignment: Assignment) -> Iterator[Blocker]:
        with self._domain.bookings.keeping_nodes(self._head):
            verdict = why_unplaced(self._domain.site, self._head.workload, assignment)
        if verdict is None:
            return
        blocker = Blocker(
            "UnmetAffinity" if verdict.unmet_terms else "InsufficientNodes",
            verdict.message,
            pod_set=verdict.pod_set,
            flavor=verdict.flavor,
            nodes=verdict.nodes,
            unmet_terms=verdict.unmet_terms,
        )
        if found := verdict.oversize:
            blocker.message = f"It can never fit on {verdict.flavor}: each {_too_large(verdict.pod_set, found)}."
            blocker.resource = found.resource
            blocker.requested = to_quantity(found.resource, found.needed)
            blocker.maximum = to_quantity(found.resource, found.capacity)
        elif found := verdict.oversize_in_service:
            blocker.message += f" Each {_too_large(verdict.pod_set, found)}."
        yield blocker

    def _shortfall(self, pair: Pair, own: int, shares: list[_Share], level: Level) -> Blocker:
        flavor, resource = split(pair)
        potential, free = self._queue.potential(pair), max(0, self._domain.held.available(self._queue, pair))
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
        blocker.preemption, preemption = self._why_no_victims(pair, amount, level)
        blocker.used_by, blocker.used_by_others, blocker.holders = self._users(node, pair)
        blocker.reason = "InsufficientQuota"
        blocker.message = f"It needs {needs} on {flavor}{including}, and {has} is available: {limit}. {preemption}"
        return blocker

    def _binding_limit(self, pair: Pair) -> tuple[Node, Limit, str]:
        usage, resource = self._domain.held, split(pair)[1]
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
            for node in self._domain.forest.nodes
            if node.root is root and node not in self._queue.path
        )
        text = f"{root} shares {readable(resource, total)}"
        if withheld:
            text += f", and lendingLimits keep back an unused {readable(resource, withheld)}"
        return root, Limit("CohortQuota", "Cohort", root.name, amount), text

    def _why_no_victims(self, pair: Pair, amount: int, level: Level) -> tuple[str, str]:
        policy, workload = self._rules.preemption, self._head.workload
        if not policy.is_on:
            return "Disabled", "Its queue does not preempt."
        if not self._grader.may_preempt:
            return "Backfilling", "It stands behind a reservation, and so preempts nobody."
        if level < Level.BLOCKED:
            return "NotEnough", "Preemption could free this, but not all else that it needs."
        if level is Level.NO_FIT:
            return "WouldBorrow", "It needs more than its queue's nominalQuota, and may not preempt in order to borrow."
        if workload.barred:
            return "SiblingPreempted", "Another of its variants has preempted, and still waits for its checks."
        if self._domain.strikes(workload) >= MAX_STRIKES:
            return (
                "OutOfStrikes",
                f"It has preempted {MAX_STRIKES} times in a row, and may again once something changes.",
            )
        ruthless = self._domain.grader(self._head, self._domain.held)
        ruthless.candidates.spares_protected = False
        if victims := ruthless.victims({pair: amount}, (pair,)):
            return "MinimumRuntime", within_minimum_runtime(victims)
        fair = ", under fair sharing" if self._domain.catalog.configuration.fair_strategies else ""
        return "TooFewVictims", (
            f"Those it may preempt at priority {workload.priority} hold too little "
            f"(withinClusterQueue {policy.within_queue}, reclaimWithinCohort {policy.reclaim}{fair})."
        )

    def _users(self, top: Node, pair: Pair) -> tuple[list[UsedBy], str | None, list[HeldBy]]:
        """The queues that use the most, what those out of sight use, and the largest of the least protected holders."""
        usage, holders, resource = self._domain.held, self._domain.holders, split(pair)[1]
        queues = [each for each in self._domain.forest.queues.values() if top in each.path and usage.of(each).get(pair)]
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


def _too_large(pod_set: str, found: Oversize) -> str:
    needs, has = contrasted(found.resource, found.needed, found.capacity)
    node = "node" if found.is_of_all_nodes else "node that it may use"
    if found.with_enough:
        node += f" with enough {' and '.join(found.with_enough)}"
    largest = f"the largest {node}, {found.largest_node}, has {has}" if found.capacity else f"no {node} has any"
    return f"pod of {pod_set} needs {needs} {found.resource}, and {largest}"


def _total(shares: list[_Share]) -> int:
    return sum(share.amount for share in shares)


def _closes_flavor(blocker: Blocker) -> bool:
    return blocker.exceeds_every_node or blocker.reason not in (
        "InsufficientQuota",
        "InsufficientNodes",
        "UnmetAffinity",
        "BudgetExceeded",
        "BehindReservation",
    )


def _kind(node: Node) -> str:
    return "ClusterQueue" if node.queue else "Cohort"
