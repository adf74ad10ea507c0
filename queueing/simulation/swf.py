"""Reads traces in the Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job, -1 if unknown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from math import ceil, isfinite

from msgspec.structs import replace

from queueing.manifests import read_submission
from queueing.manifests.problems import shown
from queueing.model.errors import Invalid, QueueingError
from queueing.model.submission import Submission
from queueing.simulation.trace import MAX_RUN_SECONDS, MAX_SUBMIT_SECONDS, ORIGIN, Job, Trace

_FIELDS = 18
_NUMBER, _SUBMIT, _RUN, _ALLOCATED, _REQUESTED, _LIMIT, _STATUS = 0, 1, 3, 4, 7, 8, 10
_LABELS = {"user": 11, "group": 12, "queue": 14, "partition": 15}
_PARTIAL, _CANCELLED = (2, 3, 4), 5
_START = re.compile(r";\s*UnixStartTime:\s*([0-9]{1,10})\b")
_PLACEHOLDER = re.compile(rf"\{{({'|'.join(_LABELS)})\}}")


def read_swf(lines: Iterable[tuple[int, str]], source: str, queue: str | None, resource: str) -> Trace:
    """Each processor becomes a pod that asks for one of the resource. `queue` is `[NAMESPACE/]NAME`."""
    trace, start = Trace(), 0
    summarised: set[float] = set()
    parts = defaultdict[float, list[tuple[int, list[float]]]](list)

    def add(fields: list[float]) -> None:
        if queue is None:
            raise Invalid("the manifests do not have exactly one LocalQueue; name the jobs' with --swf-queue")
        if why := _why_skipped(fields):
            trace.skipped[why] += 1
        else:
            trace.add(_job(fields, start, queue, resource))

    for number, line in lines:
        if line.startswith(";"):
            start = int(found[1]) if not trace.jobs and (found := _START.match(line)) else start
            continue
        with _at(source, number):
            if (fields := _fields(line))[_STATUS] in _PARTIAL:
                parts[fields[_NUMBER]].append((number, fields))
            else:
                summarised.add(fields[_NUMBER])
                add(fields)
    # A log may give a job's partial executions beside a line for the whole job, or instead of one.
    for job, own in parts.items():
        if job in summarised:
            trace.skipped["part of a job that has its own line"] += len(own)
            continue
        (number, first), runs = own[0], [fields[_RUN] for _, fields in own]
        first[_RUN] = sum(runs) if min(runs) >= 0 else -1
        with _at(source, number):
            add(first)
    return trace


@contextmanager
def _at(source: str, number: int) -> Iterator[None]:
    try:
        yield
    except QueueingError as error:
        raise type(error)(f"{source}, line {number}: {error.detail}") from None


def _fields(line: str) -> list[float]:
    if len(words := line.partition(";")[0].split()) != _FIELDS:
        raise Invalid(
            f"the Standard Workload Format has {_FIELDS} numbers a line, with spaces between them, and this has "
            f"{len(words)}; in JSON Lines, every line is one object"
        )
    fields = []
    for index, word in enumerate(words, 1):
        try:
            fields.append(float(word))
            if not isfinite(fields[-1]):
                raise ValueError
        except ValueError:
            raise Invalid(f"field {index}: {shown(word)} is not a number; write -1 for what is unknown") from None
    return fields


def _why_skipped(fields: list[float]) -> str | None:
    if fields[_STATUS] == _CANCELLED and fields[_RUN] <= 0:
        return "cancelled before it started"
    if fields[_SUBMIT] < 0:
        return "no submit time"
    if fields[_RUN] < 0:
        return "no run time"
    return "no processors" if max(fields[_ALLOCATED], fields[_REQUESTED]) <= 0 else None


def _job(fields: list[float], start: int, queue: str, resource: str) -> Job:
    for index, most in ((_SUBMIT, MAX_SUBMIT_SECONDS), (_RUN, MAX_RUN_SECONDS)):
        if fields[index] > most:
            raise Invalid(f"field {index + 1}: {fields[index]:g} is too large; give seconds, at most {most:,}")
    labels = {name: str(int(fields[index])) for name, index in _LABELS.items() if fields[index] >= 0}
    submission = _submission(
        _PLACEHOLDER.sub(lambda found: labels.get(found[1], "unknown"), queue),
        resource,
        ceil(fields[_ALLOCATED] if fields[_ALLOCATED] > 0 else fields[_REQUESTED]),
        ceil(fields[_LIMIT]) if 0 < fields[_LIMIT] <= MAX_RUN_SECONDS else None,  # Some write a huge number for none.
    )
    submit_time = ORIGIN + timedelta(seconds=start + fields[_SUBMIT])
    return Job(f"job-{fields[_NUMBER]:.0f}", replace(submission, labels=labels), submit_time, fields[_RUN])


@lru_cache(maxsize=4096)
def _submission(queue: str, resource: str, count: int, limit: int | None) -> Submission:
    namespace, _, name = queue.rpartition("/")
    form = {"namespace": namespace or "default", "queue": name, "count": count, "requests": {resource: "1"}}
    return read_submission(form | ({"maximumExecutionTimeSeconds": limit} if limit else {}))
