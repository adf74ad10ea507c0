"""Reads traces in the Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job, -1 if unknown."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from math import ceil, isfinite

from msgspec.structs import replace

from queueing.manifests import read_submission
from queueing.manifests.problems import shown
from queueing.model.errors import Invalid
from queueing.model.submission import Submission
from queueing.simulation.routing import Routing
from queueing.simulation.tables.cells import with_decimal_point
from queueing.simulation.trace import MAX_RUN_SECONDS, MAX_SUBMIT_SECONDS, ORIGIN, Job, Trace, at_line

_FIELDS = 18
_NUMBER, _SUBMIT, _RUN, _ALLOCATED, _REQUESTED, _LIMIT, _STATUS = 0, 1, 3, 4, 7, 8, 10
_LABELS = {"user": 11, "group": 12, "queue": 14, "partition": 15}
_PARTIAL, _CANCELLED = (2, 3, 4), 5
_START = re.compile(r";\s*UnixStartTime:\s*([0-9]{1,10})\b")
_ORDER = ("", "sub|arriv", "wait", "run|dur|exec|elaps", "proc|cpu|core|node|alloc|size")
"""How people name the first columns. The format itself gives them no short names."""
_NUMERIC = re.compile(r"[-+]?[0-9.][0-9.,eE+-]*")


def is_job(line: str) -> bool:
    words = _words(line)[:_FIELDS]
    return len(words) == _FIELDS and all(map(_NUMERIC.fullmatch, words))


def has_standard_order(headings: Sequence[str]) -> bool:
    named = zip(_ORDER, headings, strict=False)
    return len(headings) >= _FIELDS and all(re.search(usual, each, re.IGNORECASE) for usual, each in named)


def read_swf(lines: Iterable[tuple[int, str]], source: str, routing: Routing, resource: str) -> Trace:
    """Each processor becomes a pod that asks for one of the resource."""
    routing.require(list(_LABELS))
    trace, start, width = Trace(), 0, 0
    titles: set[str] = set()
    summarised: set[float] = set()
    parts = defaultdict[float, list[tuple[int, list[float]]]](list)

    def add(fields: list[float]) -> None:
        if why := _why_skipped(fields):
            trace.skipped[why] += 1
        else:
            trace.add(_job(fields, start, routing, resource))

    for number, line in lines:
        if line.startswith(";"):
            start = int(found[1]) if not trace.jobs and (found := _START.match(line)) else start
            continue
        with at_line(source, number):
            words = _words(line)
            if line in titles or not any(words):
                continue
            if not width and _is_title(words):
                _check_header(words)
                titles.add(line)
                continue
            has_semicolons = line.count(";") >= _FIELDS - 1
            fields = _fields([*map(with_decimal_point, words[:_FIELDS])] if has_semicolons else words)
            if not width and (width := len(words)) > _FIELDS:
                trace.notes.append(f"Columns of {source}: the first {_FIELDS} of {width} are read as the standard's.")
            if len(words) != width and not trace.warnings:
                trace.warnings.append(
                    f"{source}, line {number}: it has {len(words)} columns, and the first job has {width}. "
                    f"The first {_FIELDS} of each line are read."
                )
            if fields[_STATUS] in _PARTIAL:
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
        with at_line(source, number):
            add(first)
    return trace


def _words(line: str) -> list[str]:
    """A spreadsheet saves the columns with commas or semicolons between them."""
    words = line.partition(";")[0].split()
    for delimiter in ";,":
        if line.count(delimiter) >= _FIELDS - 1 and (len(words) < _FIELDS or delimiter in words[0]):
            with suppress(csv.Error):
                return [each.strip() for each in next(csv.reader([line], delimiter=delimiter))]
    return words


def _is_title(words: list[str]) -> bool:
    """A header row may also number the columns."""
    if words in ([str(each) for each in range(first, first + max(_FIELDS, len(words)))] for first in (0, 1)):
        return True
    numbers = [bool(_NUMERIC.fullmatch(each)) for each in words[:_FIELDS] if each]
    return not numbers or (not numbers[0] and 2 * sum(numbers) <= len(numbers))


def _check_header(words: list[str]) -> None:
    """Names of several words cannot be matched with their columns, so only a header without any is checked."""
    if {"time", "number", "id"} & {each.lower() for each in words[1:]}:
        return
    for index, usual in ((_SUBMIT, "submit"), (_RUN, "run")):
        places = [place for place, each in enumerate(words) if each.lower().startswith(usual)]
        if len(words) >= _FIELDS and places and index not in places:
            raise Invalid(
                f"{shown(words[places[0]])} is column {places[0] + 1}, and the Standard Workload Format has the "
                f"{usual} time in column {index + 1}; save it as CSV, whose columns are read by name"
            )


def _fields(words: list[str]) -> list[float]:
    if len(words) < _FIELDS:
        raise Invalid(
            f"the Standard Workload Format has {_FIELDS} numbers a line, with spaces between them, and this has "
            f"{len(words)}; in JSON Lines, every line is one object"
        )
    fields = []
    for index, word in enumerate(words[:_FIELDS], 1):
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


def _job(fields: list[float], start: int, routing: Routing, resource: str) -> Job:
    for index, most in ((_SUBMIT, MAX_SUBMIT_SECONDS), (_RUN, MAX_RUN_SECONDS)):
        if fields[index] > most:
            raise Invalid(f"field {index + 1}: {fields[index]:g} is too large; give seconds, at most {most:,}")
    labels = {name: str(int(fields[index])) for name, index in _LABELS.items() if fields[index] >= 0}
    submission = _submission(
        *routing.queue_of(labels),
        resource,
        ceil(fields[_ALLOCATED] if fields[_ALLOCATED] > 0 else fields[_REQUESTED]),
        ceil(fields[_LIMIT]) if 0 < fields[_LIMIT] <= MAX_RUN_SECONDS else None,  # Some write a huge number for none.
    )
    submit_time = ORIGIN + timedelta(seconds=start + fields[_SUBMIT])
    return Job(f"job-{fields[_NUMBER]:.0f}", replace(submission, labels=labels), submit_time, fields[_RUN])


@lru_cache(maxsize=4096)
def _submission(namespace: str, queue: str, resource: str, count: int, limit: int | None) -> Submission:
    form = {"namespace": namespace, "queue": queue, "count": count, "requests": {resource: "1"}}
    return read_submission(form | ({"maximumExecutionTimeSeconds": limit} if limit else {}))
