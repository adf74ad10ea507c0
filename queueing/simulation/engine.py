"""The simulation engine: it drives the real transitions, timers and passes with a virtual clock.

It stands in for everyone outside the service. Checks answer Ready at once. Runners report ready at once, never miss a
heartbeat, and use their whole grace period unless the work ends within it. All that happens at one moment reaches the
same pass, and work that ends exactly at a deadline has ended in time.
"""

from collections import deque
from collections.abc import Callable
from datetime import datetime, timedelta
from heapq import heappop, heappush
from itertools import count

from queueing.model.config.budgets import BudgetCharge
from queueing.model.lifecycle import check_reports, commands, runner_reports, timers
from queueing.model.lifecycle.checkpoints import note_checkpoint
from queueing.model.lifecycle.fencing import UNFENCED, Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import charge_budget
from queueing.model.lifecycle.submit import submit
from queueing.model.states import CheckState, Outcome, State
from queueing.model.submission import Submission
from queueing.model.workload import Workload
from queueing.scheduling.scheduler import run_pass
from queueing.simulation.memory import MemoryStore

RunSeconds = Callable[[Workload], float | None]
"""Returns how long the attempt that began at `admitted_at` takes. None means until its limit or an eviction."""

_END, _CHECKPOINT, _CHARGE, _DEADLINE = range(4)


class Engine:
    def __init__(
        self,
        memory: MemoryStore,
        now: datetime,
        run_seconds: RunSeconds,
        watch: Callable[[Journal], None] = lambda journal: None,
        first_number: int = 1,
        checkpoint_seconds: Callable[[Workload], float | None] = lambda workload: None,
        fails: Callable[[Workload], bool] = lambda workload: False,
    ) -> None:
        """`watch` sees every journal. `first_number` must be above every id, queue number and reservation in use.

        `checkpoint_seconds` returns how often a workload's runner reports a checkpoint, or None if it never does.
        `fails` is asked when an attempt has run to its end.
        """
        self.memory = memory
        self.now = now
        self.passes = 0
        self._run_seconds = run_seconds
        self._checkpoint_seconds = checkpoint_seconds
        self._fails = fails
        self._watch = watch
        self._changes: deque[Callable[[Journal], None]] = deque()
        self._draw = count(first_number).__next__
        self._timers: list[tuple[datetime, int, int, int]] = []
        """Each has a moment, a kind, a workload and its attempt. One that no longer applies is dropped when reached."""
        self._attempts: dict[int, int] = {}
        """By workload, the latest attempt whose end has been asked for."""
        self._to_answer: dict[int, Workload] = {}
        self._expected: list[BudgetCharge] = []
        """The charges to come. Their timers hold an index into this list in place of a workload."""
        for workload in memory.workloads.values():
            self._follow(workload)

    def submit(self, submission: Submission, name: str, uid: str, array_id: int | None = None) -> Workload:
        """Raises the error that the service would refuse it with. No pass runs before the next `run`."""
        journal = self._journal()
        workload = submit(journal, submission, name, uid, array_id=array_id)
        self._save(journal)
        return workload

    def change(self, transition: Callable[[Journal], None]) -> None:
        """Has the transition made at the present moment, before the next pass."""
        self._changes.append(transition)

    def expect(self, charge: BudgetCharge) -> None:
        """Schedules a budget charge from work that is not simulated. It arrives when that work ends."""
        heappush(self._timers, (charge.ended_at, _CHARGE, len(self._expected), 0))
        self._expected.append(charge)

    def run(
        self, until: datetime | None = None, stop: Callable[[], bool] | None = None, max_passes: int | None = None
    ) -> bool:
        """Simulates all that comes before `until`, and moves the clock there. Without it, runs until nothing is left.

        Returns False if it was cut short by `max_passes`, or by `stop`, which is asked before every step.
        """
        last_pass = None if max_passes is None else self.passes + max_passes
        timers, wakeups = self._timers, self.memory.wakeups
        while until is None or self.now < until:
            if stop is not None and stop():
                return False
            if timers and timers[0][0] <= self.now:
                self._fire(*heappop(timers))
            elif self._changes:
                self._changes.popleft()(journal := self._journal())
                self._save(journal)
            elif self._to_answer:
                self._answer(self._to_answer.pop(next(iter(self._to_answer))))
            elif wakeups:
                if self.passes == last_pass:
                    return False
                self._pass(next(iter(wakeups)))
            elif timers and not self._applies(*timers[0]):
                heappop(timers)
            elif timers:
                self.now = timers[0][0] if until is None else min(timers[0][0], until)
            elif until is None:
                break
            else:
                self.now = until
        return True

    def _pass(self, group: str) -> None:
        self.passes += 1
        decisions = run_pass(self.memory.take_snapshot(group), self.now, self._draw)
        self.memory.save_pass(group, decisions)
        self._save(decisions.journal)

    def _applies(self, moment: datetime, kind: int, id: int, attempt: int) -> bool:
        if kind == _CHARGE:
            return True
        if (workload := self.memory.workloads.get(id)) is None:
            return False
        if kind == _DEADLINE:
            return workload.due_at == moment
        return workload.attempt == attempt and workload.running is not None

    def _fire(self, moment: datetime, kind: int, id: int, attempt: int) -> None:
        if not self._applies(moment, kind, id, attempt):
            return
        if kind == _CHECKPOINT:
            self._checkpoint(self.memory.workloads[id])
            return
        journal = self._journal()
        if kind == _END:
            self._finish(journal, self.memory.workloads[id])
        elif kind == _DEADLINE:
            timers.handle_deadlines(journal, self.memory.workloads[id])
        else:
            _charge(journal, self._expected[id])
        self._save(journal)

    def _finish(self, journal: Journal, workload: Workload) -> None:
        fence, retried_codes = Fence(attempt=workload.attempt), workload.terms.retry_on_exit_codes or (1,)
        if self._fails(workload):
            commands.finish(journal, workload, fence, Outcome.FAILED, exit_code=retried_codes[0])
        else:
            commands.finish(journal, workload, fence)

    def _checkpoint(self, workload: Workload) -> None:
        journal = self._journal()
        note_checkpoint(journal, workload, self.now)
        self.memory.save(journal)
        self._expect_checkpoint(workload)

    def _expect_checkpoint(self, workload: Workload) -> None:
        if (seconds := self._checkpoint_seconds(workload)) is not None:
            heappush(self._timers, (self.now + timedelta(seconds=seconds), _CHECKPOINT, workload.id, workload.attempt))

    def _answer(self, workload: Workload) -> None:
        """Gives one check's or runner's report. Saving it queues the workload again if it needs another."""
        journal = self._journal()
        if report := _next_report(workload):
            check_reports.report(journal, workload, report)
        elif workload.starting and workload.state is State.ADMITTED:
            runner_reports.ready(journal, workload, UNFENCED)
        self._save(journal)

    def _journal(self) -> Journal:
        return Journal(self.memory.catalog, self.now, self._draw)

    def _save(self, journal: Journal) -> None:
        self.memory.save(journal)
        self._watch(journal)  # It goes first, because how long an attempt takes may depend on the one that has ended.
        for workload in journal.changed.values():
            self._follow(workload)

    def _follow(self, workload: Workload) -> None:
        id = workload.id
        if workload.state is State.FINISHED:
            self._attempts.pop(id, None)
            return
        if workload.due_at is not None:
            heappush(self._timers, (workload.due_at, _DEADLINE, id, 0))
        if workload.state is State.PENDING:
            return
        if workload.admitted_at and workload.running and self._attempts.get(id) != workload.attempt:
            self._attempts[id] = workload.attempt
            self._expect_checkpoint(workload)
            if (seconds := self._run_seconds(workload)) is not None:
                heappush(self._timers, (workload.admitted_at + timedelta(seconds=seconds), _END, id, workload.attempt))
        if (workload.starting and workload.state is State.ADMITTED) or _next_report(workload):
            self._to_answer[id] = workload


def _charge(journal: Journal, ended: BudgetCharge) -> None:
    """Charges a budget.

    Work that uses all it held frees only what an earlier period saw, so mostly no pass is needed.
    """
    if ended.admitted_at and ended.admitted_at < journal.catalog.budgets[ended.budget].period_at(journal.now)[0]:
        charge_budget(journal, ended)
    else:
        journal.charges.append(ended)


def _next_report(workload: Workload) -> check_reports.Report | None:
    for variant in workload.variants:
        if variant.state is State.QUOTA_RESERVED:
            for name, check in variant.checks.items():
                if check.state is CheckState.PENDING:
                    return check_reports.Report(name, CheckState.READY, variant.name, is_simulated=True)
    return None
