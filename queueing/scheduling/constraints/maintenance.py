"""The maintenance constraint: a workload starts on a window's flavors or nodes only if it would end before the window.

It refuses flavors itself. Placement leaves out the nodes, by the same calendar. Work that is there already is evicted
by its own timer, in `lifecycle.maintenance`.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

from queueing.model.amounts import Amounts, split
from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.maintenance import MARGIN_SECONDS
from queueing.model.states import Reason
from queueing.model.visibility import Visibility
from queueing.model.workload import Assignment, Workload
from queueing.placement import windows_in_the_way
from queueing.scheduling.constraints.base import Constraint, Promise, Wait
from queueing.scheduling.explain.blockers import Blocker, time_of
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.plan import Plan, Refusal
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant


class Maintenance(Constraint):
    def __init__(self, group: GroupState, earlier: Sequence[Constraint] = ()) -> None:
        super().__init__(group)
        self._calendar = group.calendar
        self._has_refreshed = False
        self._too_late: dict[PendingVariant, tuple[MaintenanceWindow, datetime]] = {}
        """The heads that could preempt but for a window, each with the time by which its victims would have left."""

    @staticmethod
    def is_needed(group: GroupState) -> bool:
        catalog, now = group.catalog, group.journal.now
        return bool(catalog.windows) and any(
            # A pass that a window's end has caused must still put the line in order.
            now < window.end or queue.strict_fifo
            for queue in map(catalog.queue, group.forest.queues)
            for window in queue.windows
        )

    def check(self, head: PendingVariant, demand: Amounts, promises: Sequence[Promise]) -> Refusal | None:
        for window in self._calendar.closed_to(head.workload):
            if flavor := next((name for name, _ in map(split, demand) if name in window.flavors), None):
                return Refusal(partial(self._describe, window, head.workload, f"flavor {flavor}", None, flavor))
        return None

    def allow_for_victims(self, plan: Plan, plan_again: Callable[[], Plan]) -> Plan:
        """A preemptor starts once its victims have left, so it may count only on what is still open then."""
        head, calendar, latest = plan.head, self._calendar, self.group.journal.now
        closed = calendar.closed_to(head.workload)
        while plan.victims:
            latest = max(latest, *(self._gone_by(each.holder.workload) for each in plan.victims))
            with calendar.starting(latest=latest):
                if not (closing := [each for each in calendar.closed_to(head.workload) if each not in closed]):
                    break
                closed, plan = [*closed, *closing], plan_again()
            if not plan.viable:
                self._too_late[head] = closing[0], latest
        plan.starts_by = latest
        return plan

    def refresh(self) -> bool:
        """When a window ends, the heads that it parked go before the rest of a StrictFIFO line again."""
        group, is_first, self._has_refreshed = self.group, not self._has_refreshed, True
        return (
            is_first
            and any(Reason.TIME_PASSED in each.causes for each in group.snapshot.wakeups)
            and any(each.strict_fifo and each.windows for each in map(group.catalog.queue, group.forest.queues))
        )

    def can_keep(self, claim: Claim) -> bool:
        return self.check(claim.head, claim.demand, ()) is None

    def wait_of(self, head: PendingVariant) -> Wait | None:
        closings, ends = self._calendar.changes_for(head.workload)
        # A StrictFIFO line is free to pass its head from when a window closes to that.
        is_strict = self.group.catalog.queue(head.workload.cluster_queue).strict_fifo
        moments = closings + ends if is_strict else ends
        return Wait(min(moments), lets_others_pass=bool(self._calendar.closed_to(head.workload))) if ends else None

    def why_not(self, head: PendingVariant, assignment: Assignment, promises: Sequence[Promise]) -> Refusal | None:
        if not self.group.has_nodes or not (found := windows_in_the_way(self.group.nodes, head.workload, assignment)):
            return None
        window, request, count = found
        flavor = request.flavors[0].name
        if flavor in window.flavors:
            return None  # `check` has said so.
        what = f"{count:,} node{'s' * (count != 1)} of {flavor} that it needs"
        return Refusal(partial(self._describe, window, head.workload, what, request.pod_set.name, flavor))

    def notes(self, head: PendingVariant) -> Iterator[Blocker]:
        if head in self._too_late:
            window, gone_by = self._too_late[head]
            message = (
                f"It preempts nobody: its victims could take until {time_of(gone_by)} to stop, which is too late for "
                f"MaintenanceWindow {window.name}, from {time_of(window.start)} to {time_of(window.end)}."
            )
            yield Blocker("MaintenanceWindow", message, window=window.name, until=window.end)

    def _gone_by(self, victim: Workload) -> datetime:
        run, now = victim.run, self.group.journal.now
        if run.eviction and run.eviction.grace_ends_at:
            return max(now, run.eviction.grace_ends_at)
        if victim.running is None:
            return now
        needs_time = victim.grace_seconds or victim.runs_on_agents
        stopping = timedelta(seconds=victim.grace_seconds + MARGIN_SECONDS if needs_time else 0)
        return max(now, run.protected_until or now) + stopping

    def _describe(
        self, window: MaintenanceWindow, workload: Workload, what: str, pod_set: str | None, flavor: str, _: Visibility
    ) -> Blocker:
        now, message = self.group.journal.now, f"MaintenanceWindow {window.name} closes {what}"
        if window.start <= now:
            message += f" until {time_of(window.end)}."
        else:
            seconds, left = workload.hold_seconds, timedelta(seconds=int((window.start - now).total_seconds()))
            why = f"it could run for {timedelta(seconds=seconds)}" if seconds else "it has no time limit"
            message += f" from {time_of(window.start)} to {time_of(window.end)}, and {why}."
            message += f" Only work that ends within {left} starts there."
        return Blocker(
            "MaintenanceWindow", message, pod_set=pod_set, flavor=flavor, window=window.name, until=window.end
        )
