"""Replays one trace against one configuration, and records what happened."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from queueing.model.amounts import Amounts, Pair
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Invalid, QueueingError
from queueing.model.events import EventType
from queueing.model.ledger import PastHolding
from queueing.model.lifecycle import dependants
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Outcome, Reason
from queueing.model.submission import Submission
from queueing.model.workload import DEFAULT_GRACE_SECONDS, Workload
from queueing.scheduling.explain.workload import explain
from queueing.simulation.dependencies import Dependencies
from queueing.simulation.engine import Engine
from queueing.simulation.memory import MemoryStore
from queueing.simulation.trace import Job

_QUIET_PERIOD = timedelta(days=32)
"""Some timers recur for ever, so a replay ends once nothing has ended for this long. It exceeds any budget's period."""


class Holding(NamedTuple):
    start: datetime
    end: datetime
    usage: Amounts


class Leftover(NamedTuple):
    """A job that did not run to its end."""

    job: int
    reason: str
    message: str


def _without_agents(submission: Submission, catalog: Catalog) -> Submission:
    """No manifest gives a node an agent, so a command is replayed as work that its own runner starts.

    If its queue places no pods, what it asked of the agents' nodes is dropped too.
    """
    if submission.pod_sets[0].agent_namespace is None:
        return submission
    local = catalog.local_queue(submission.namespace, submission.queue)
    places = local is not None and local.cluster_queue in catalog.placing_queues
    dropped = {} if places else {"node_name": None, "topology": None, "min_availability": None}
    terms = submission.terms
    if terms.grace_period_seconds is None:
        terms = replace(terms, grace_period_seconds=DEFAULT_GRACE_SECONDS)
    pod_sets = tuple(replace(each, agent_namespace=None, **dropped) for each in submission.pod_sets)
    return replace(submission, pod_sets=pod_sets, terms=terms)


class Replay:
    """Jobs are known by their index. An evicted job goes on from its last checkpoint, or else starts over.

    With `resumes`, a job that has no checkpoint interval keeps all its progress. Without `reports_checkpoints`, jobs
    save their work as before, but the scheduler is not told.
    """

    def __init__(
        self, catalog: Catalog, jobs: Sequence[Job], *, resumes: bool = False, reports_checkpoints: bool = True
    ) -> None:
        self.catalog = catalog
        self.jobs = jobs
        self.start = min(job.submit_time for job in jobs)
        self.engine = Engine(
            MemoryStore(catalog, self.start),
            self.start,
            self._run_seconds,
            self._watch,
            checkpoint_seconds=lambda each: jobs[int(each.uid)].checkpoint_seconds if reports_checkpoints else None,
            fails=lambda each: each.run.failures < jobs[int(each.uid)].failures,
        )
        self.priorities: dict[int, int] = {}
        """The priority of each job that was accepted."""
        self.queued_at: dict[int, datetime] = {}
        """When each job was submitted or, if later, when its dependencies and its notBefore let it into its queue."""
        self.waits: dict[int, float] = {}
        """The seconds from then to each job's first admission."""
        self.holdings: list[Holding] = []
        self.evictions = Counter[str]()
        self.lost_work: dict[Pair, float] = defaultdict(float)
        """What evicted attempts held, times the seconds for which they had not saved their work."""
        self.leftovers: list[Leftover] = []
        self.finished = 0
        self._resumes = resumes
        self._saved_seconds: dict[int, float] = {}
        self._in_order = sorted(range(len(jobs)), key=lambda index: jobs[index].submit_time)
        self._dependencies = Dependencies(jobs, self._in_order)
        self._dependants: dict[int, Workload] = {}
        """The jobs that have been submitted and await their dependencies."""
        self._array_ids: dict[tuple[str, str, datetime], int] = {}

    def play(self, after_submitting: Callable[[int, Workload], None] = lambda job, workload: None) -> "Replay":
        try:
            for index in self._in_order:
                if workload := self._submit(index):
                    after_submitting(index, workload)
            self._drain()
        except OverflowError:
            raise Invalid("the replay runs past the year 9999; check that the trace's times are in seconds") from None
        self._explain_the_rest()
        return self

    def _submit(self, index: int) -> Workload | None:
        job = self.jobs[index]
        self.engine.run(until=job.submit_time)
        submission, array_id = _without_agents(job.submission, self.catalog), None
        if job.array is not None:
            array_id = self._array_ids.setdefault((submission.namespace, job.array, job.submit_time), index + 1)
        try:
            workload = self.engine.submit(submission, job.name, str(index), array_id)
        except QueueingError as error:
            self.leftovers.append(Leftover(index, "Refused", error.detail))
            self._note_ending(index, Outcome.CANCELLED)
            return None
        self.priorities[index] = workload.priority
        workload.has_dependants = True  # Journals then note its ending.
        if not submission.after:
            self._note_queued(index)
            return workload
        self._dependants[index] = workload
        if self._dependencies.is_decided(index):
            self._follow(index)
        return workload

    def _note_queued(self, index: int) -> None:
        now = self.engine.now
        self.queued_at[index] = max(now, self.jobs[index].submission.terms.not_before or now)

    def _note_ending(self, index: int, outcome: Outcome) -> None:
        for dependant in self._dependencies.note_ending(index, outcome):
            if dependant in self._dependants:
                self._follow(dependant)

    def _follow(self, index: int) -> None:
        if not_met := self._dependencies.not_met.get(index):
            self.leftovers.append(Leftover(index, Reason.DEPENDENCY_NOT_MET, not_met.cause))
        else:
            self._note_queued(index)
        self.engine.change(partial(dependants.follow, workload=self._dependants.pop(index), unmet=not_met))

    def _drain(self) -> None:
        engine = self.engine
        quiet_period = _QUIET_PERIOD + timedelta(seconds=max(job.run_seconds for job in self.jobs))
        left = None
        windows, starts = self.catalog.windows.values(), (each.submission.terms.not_before for each in self.jobs)
        engine.run(until=max((engine.now, *(each.end for each in windows), *filter(None, starts))))
        while left != (left := (len(engine.memory.workloads), len(self.leftovers))):
            engine.run(until=engine.now + quiet_period)

    def _run_seconds(self, workload: Workload) -> float:
        job = int(workload.uid)
        return max(0, self.jobs[job].run_seconds - self._saved_seconds.get(job, 0))

    def _note_eviction(self, past: PastHolding, ran: timedelta) -> None:
        job = int(past.uid)
        if interval := self.jobs[job].checkpoint_seconds:
            lost = ran % timedelta(seconds=interval)
        else:
            lost = timedelta() if self._resumes else ran
        self._saved_seconds[job] = self._saved_seconds.get(job, 0) + (ran - lost).total_seconds()
        for pair, amount in past.usage.items():
            self.lost_work[pair] += amount * lost.total_seconds()

    def _watch(self, journal: Journal) -> None:
        for past in journal.past_holdings:
            self.holdings.append(Holding(past.reserved_at or past.ended_at, past.ended_at, past.usage))
            if past.reason == Reason.RETRYING:
                self._saved_seconds.pop(int(past.uid), None)
            elif past.admitted_at and past.reason not in (Reason.FINISHED, Reason.MAXIMUM_EXECUTION_TIME_EXCEEDED):
                self._note_eviction(past, past.ended_at - past.admitted_at)
        for event in journal.events:
            if event.wait_seconds is not None:
                self.waits[int(event.uid)] = event.wait_seconds
            elif event.type is EventType.FINISHED:
                self.finished += int(event.uid) in self.waits
            elif event.type is EventType.EVICTED:
                if event.reason is Reason.MAXIMUM_EXECUTION_TIME_EXCEEDED:
                    self.leftovers.append(Leftover(int(event.uid), event.reason, event.message or ""))
                elif event.reason is not Reason.RETRYING:
                    self.evictions[event.reason] += 1
        for ending in journal.endings.values():
            if ending.outcome is not None:
                self._note_ending(int(journal.changed[ending.workload_id].uid), ending.outcome)

    def _explain_the_rest(self) -> None:
        memory, known = self.engine.memory, {each.job for each in self.leftovers}
        answers: dict[object, list[tuple[str, str]]] = {}
        for workload in memory.workloads.values():
            if (job := int(workload.uid)) in known:
                continue
            # The first of a shape may be what the others wait behind. The second stands for all the rest.
            shape = (
                workload.state,
                workload.reason,
                workload.run.awaits_dependencies,
                *(each.shape for each in workload.variants),
            )
            if len(alike := answers.setdefault(shape, [])) < 2:
                alike.append(self._why(workload))
            self.leftovers.append(Leftover(job, *alike[-1]))

    def _why(self, workload: Workload) -> tuple[str, str]:
        if workload.run.awaits_dependencies:
            return "WaitingForDependency", "What it depends on never ended."
        if not workload.active and workload.message:
            return workload.reason, workload.message
        snapshot = self.engine.memory.take_snapshot(self.catalog.scheduling_group_of(workload.cluster_queue))
        if workload.running or not (blockers := explain(snapshot, workload, self.engine.now).blockers):
            return "KeptRestarting", f"It was evicted {workload.evictions:,} times, and never ran to its end."
        return blockers[0].reason, blockers[0].message
