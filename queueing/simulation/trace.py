"""A trace lists jobs: what was submitted, when, and how long it ran. A classifier groups them for the report."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from queueing.model.arrays import ARRAY_LABEL, element_name
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Invalid, QueueingError, TooLarge
from queueing.model.submission import Submission

MAX_WORKLOADS = 1_000_000
MAX_DEPENDENCIES = 2_000_000
MAX_RUN_SECONDS = 10 * 365 * 86400
MAX_CHECKPOINTS = 10_000
MAX_SUBMIT_SECONDS = 10**10
"""It is low enough to catch a Unix time in milliseconds."""
ORIGIN = datetime(1970, 1, 1, tzinfo=UTC)
"""Times that are given in seconds count from here."""
MAX_OVERRUN_SECONDS = 120
"""A log's run time includes what its scheduler took to notice the limit, and what the job then took to stop."""
COMMENTS = ("#", "//")


class Job(Struct, frozen=True):
    name: str
    submission: Submission
    submit_time: datetime
    run_seconds: float
    class_name: str | None = None
    checkpoint_seconds: float | None = None
    """How often an attempt saves its work. The next attempt goes on from there."""
    failures: int = 0
    """How many attempts fail, each after the whole run time."""
    array: str | None = None
    index: int = 0


@dataclass
class Trace:
    jobs: list[Job] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """The number of lines that hold no work to replay, by reason."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ended_at_limit: int = 0
    """How many jobs had their run time cut to their limit."""
    _dependencies: int = 0

    def add(self, job: Job, *, has_timed_out: bool = False) -> None:
        """A job that stands for an array is added as its elements. One that its limit ended runs up to that."""
        indexes, limit = job.submission.indexes, job.submission.terms.maximum_execution_time_seconds
        if limit and job.run_seconds > limit:
            overrun = job.run_seconds - limit
            if has_timed_out or (overrun <= MAX_OVERRUN_SECONDS and overrun < limit):
                job = replace(job, run_seconds=float(limit))
                self.ended_at_limit += len(indexes) or 1
        self._dependencies += len(job.submission.after) * (len(indexes) or 1)
        if self._dependencies > MAX_DEPENDENCIES:
            raise TooLarge(
                f"the trace's workloads have more than {MAX_DEPENDENCIES:,} dependencies; replay a part of it"
            )
        if not indexes:
            self._append(job)
            return
        each = replace(job.submission, indexes=(), labels=job.submission.labels | {ARRAY_LABEL: job.name})
        for index in indexes:
            self._append(replace(job, name=element_name(job.name, index), submission=each, array=job.name, index=index))

    def _append(self, job: Job) -> None:
        if len(self.jobs) == MAX_WORKLOADS:
            raise TooLarge(f"the trace has more than {MAX_WORKLOADS:,} workloads; replay a part of it")
        self.jobs.append(job)


@contextmanager
def at_line(source: str, number: int) -> Iterator[None]:
    """Puts the place before the message of any error that does not have it."""
    try:
        yield
    except QueueingError as error:
        place = f"{source}, line {number}: "
        raise type(error)(place + error.detail.removeprefix(place)) from None


Classifier = Callable[[Job, int | None, Catalog], tuple[int, str]]
"""Returns a job's class, as a rank to sort by and a name. The priority is None if the job was refused."""

_NO_CLASS = "(none)"


def classifier(by: str, resource: str) -> Classifier:
    """Returns the classifier that `by` names. Sizes are measured in `resource`."""
    kind, _, key = by.partition("=")
    match kind, key:
        case "class", "":
            return lambda job, *_: (0, job.class_name or _NO_CLASS)
        case "queue", "":
            return lambda job, *_: (0, f"{job.submission.namespace}/{job.submission.queue}")
        case "cluster-queue", "":
            return lambda job, _, catalog: (0, _cluster_queue(job, catalog))
        case "namespace", "":
            return lambda job, *_: (0, job.submission.namespace)
        case "priority", "":
            return lambda _, priority, catalog: (0, _NO_CLASS) if priority is None else (-priority, str(priority))
        case "size", "":
            return lambda job, *_: _size_class(job, resource)
        case "label", str() if key:
            return lambda job, *_: (0, job.submission.labels.get(key) or _NO_CLASS)
    raise Invalid(
        f"{by!r} is no way to class workloads; give class, namespace, queue, cluster-queue, priority, size or label=KEY"
    )


def _cluster_queue(job: Job, catalog: Catalog) -> str:
    local = catalog.local_queue(job.submission.namespace, job.submission.queue)
    return local.cluster_queue if local else _NO_CLASS


def _size_class(job: Job, resource: str) -> tuple[int, str]:
    """Classes sizes by powers of four."""
    units = sum(each.count * (each.requests | {"pods": 1}).get(resource, 0) for each in job.submission.pod_sets)
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    unit, suffix = (2**30, "Gi") if is_bytes else (1000 if resource == "cpu" else 1, "")
    top = 1 if units else 0
    while top * unit < units:
        top *= 4
    return top, f"{top // 4 + 1}-{top}{suffix}" if top > 1 else f"{top}{suffix}"
