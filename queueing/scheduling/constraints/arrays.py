"""The array constraint: at most `maxParallel` elements hold quota at once, and none starts while it is changed."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from queueing.model.amounts import Amounts
from queueing.model.arrays import ArrayRules
from queueing.model.visibility import Visibility
from queueing.model.workload import Workload
from queueing.scheduling.constraints.base import Constraint, Promise
from queueing.scheduling.explain.blockers import Blocker
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.plan import Plan, Refusal
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant


class ArrayLimits(Constraint):
    def __init__(self, group: GroupState, earlier: Sequence[Constraint] = ()) -> None:
        super().__init__(group)
        self._holders: dict[int, set[int]] = {}
        """By array with a maxParallel, the elements that hold quota."""
        self._claimants: dict[int, set[int]] = defaultdict(set)
        self._cancelled: dict[int, bool] = {}
        self._rules: dict[int, ArrayRules] = {}

    @staticmethod
    def is_needed(group: GroupState) -> bool:
        return group.snapshot.has_arrays

    def check(self, head: PendingVariant, demand: Amounts, promises: Sequence[Promise]) -> Refusal | None:
        workload = head.workload
        if (array := workload.array_id) is None:
            return None
        if array not in self._cancelled:
            backlog = self.group.snapshot.backlog
            self._cancelled[array] = backlog.is_being_cancelled(array)
            self._rules[array] = backlog.array_rules(array) or ArrayRules(workload.terms.max_parallel)
        if self._cancelled[array]:
            return Refusal(_describe_cancelled, leaves_line=True)
        if self._rules[array].is_being_edited:
            return Refusal(_describe_edited, leaves_line=True)
        if (most := self._rules[array].max_parallel) is None or workload.id in (holders := self._holders_of(array)):
            return None
        if len(holders) + len(self._claimants[array] - holders) < most:
            return None
        return Refusal(partial(_describe, most), leaves_line=True)

    def take(self, plan: Plan, has_preempted: bool) -> None:
        if (array := plan.head.workload.array_id) in self._holders:
            self._holders[array].add(plan.head.workload.id)

    def track(self, workload: Workload) -> None:
        if (array := workload.array_id) in self._holders:
            holds_quota = any(each.holds_quota for each in workload.variants)
            (self._holders[array].add if holds_quota else self._holders[array].discard)(workload.id)

    def can_keep(self, claim: Claim) -> bool:
        return self.check(claim.head, claim.demand, ()) is None

    def keep(self, claim: Claim) -> None:
        if (array := claim.workload.array_id) is not None:
            self._claimants[array].add(claim.workload.id)

    def withdraw(self, claim: Claim) -> None:
        if (array := claim.workload.array_id) is not None:
            self._claimants[array].discard(claim.workload.id)

    def _holders_of(self, array: int) -> set[int]:
        if array not in self._holders:
            self._holders[array] = set(self.group.snapshot.backlog.holding_elements(array))
            for workload in self.group.workloads.values():  # The pass may have changed some already.
                if workload.array_id == array:
                    self.track(workload)
        return self._holders[array]


def _describe(most: int, _: Visibility) -> Blocker:
    return Blocker("MaxParallel", f"Its array has a maxParallel of {most}, and that many elements have started.")


def _describe_cancelled(_: Visibility) -> Blocker:
    return Blocker("ArrayCancelled", "Its array is being cancelled.")


def _describe_edited(_: Visibility) -> Blocker:
    return Blocker("ArrayEdited", "Its array is being edited.")
