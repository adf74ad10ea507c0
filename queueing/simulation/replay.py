"""Replays one trace against one configuration, and records what happened."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from queueing.model.amounts import Amounts, Pair
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Invalid, QueueingError
from queueing.model.events import EventType
from queueing.model.ledger import PastHolding
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason
from queueing.model.submission import Submission
from queueing.model.workload import DEFAULT_GRACE_SECONDS, Workload
from queueing.scheduling.explain.workload import explain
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
        )
        self.priorities: dict[int, int] = {}
        """The priority of each job that was accepted."""
        self.waits: dict[int, float] = {}
        """The seconds from each job's submission to its first admission."""
        self.holdings: list[Holding] = []
        self.evictions = Counter[str]()
        self.lost_work: dict[Pair, float] = defaultdict(float)
        """What evicted attempts held, times the seconds for which they had not saved their work."""
        self.leftovers: list[Leftover] = []
        self.finished = 0
        self._resumes = resumes
        self._saved_seconds: dict[int, float] = {}

    def play(self, after_submitting: Callable[[int, Workload], None] = lambda job, workload: None) -> "Replay":
        try:
            for index in sorted(range(len(self.jobs)), key=lambda index: self.jobs[index].submit_time):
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
        try:
            workload = self.engine.submit(_without_agents(job.submission, self.catalog), job.name, str(index))
        except QueueingError as error:
            self.leftovers.append(Leftover(index, "Refused", error.detail))
            return None
        self.priorities[index] = workload.priority
        return workload

    def _drain(self) -> None:
        engine = self.engine
        quiet_period = _QUIET_PERIOD + timedelta(seconds=max(job.run_seconds for job in self.jobs))
        left = None
        windows = self.catalog.windows.values()
        engine.run(until=max((each.end for each in windows), default=engine.now))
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
            if past.admitted_at and past.reason not in (Reason.FINISHED, Reason.MAXIMUM_EXECUTION_TIME_EXCEEDED):
                self._note_eviction(past, past.ended_at - past.admitted_at)
        for event in journal.events:
            if event.wait_seconds is not None:
                self.waits[int(event.uid)] = event.wait_seconds
            elif event.type is EventType.FINISHED:
                self.finished += 1
            elif event.type is EventType.EVICTED:
                if event.reason is Reason.MAXIMUM_EXECUTION_TIME_EXCEEDED:
                    self.leftovers.append(Leftover(int(event.uid), event.reason, event.message or ""))
                else:
                    self.evictions[event.reason] += 1

    def _explain_the_rest(self) -> None:
        memory, known = self.engine.memory, {each.job for each in self.leftovers}
        answers: dict[object, list[tuple[str, str]]] = {}
        for workload in memory.workloads.values():
            if (job := int(workload.uid)) in known:
                continue
            # The first of a shape may be what the others wait behind. The second stands for all the rest.
            shape = workload.state, workload.reason, *(each.shape for each in workload.variants)
            if len(alike := answers.setdefault(shape, [])) < 2:
                alike.append(self._why(workload))
            self.leftovers.append(Leftover(job, *alike[-1]))

    def _why(self, workload: Workload) -> tuple[str, str]:
        if not workload.active and workload.message:
            return workload.reason, workload.message
        snapshot = self.engine.memory.take_snapshot(self.catalog.scheduling_group_of(workload.cluster_queue))
        if workload.running or not (blockers := explain(snapshot, workload, self.engine.now).blockers):
            return "KeptRestarting", f"It was evicted {workload.evictions:,} times, and never ran to its end."
        return blockers[0].reason, blockers[0].message
