"""Reads and writes traces as JSON Lines. Each line has one workload, with its submit time and its run time."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Any

from msgspec.structs import replace

from queueing.manifests import ShortForm, read_submission
from queueing.manifests.formats.decoding import require_decoded
from queueing.manifests.formats.json_text import read_json
from queueing.manifests.formats.values import Spent
from queueing.manifests.problems import shown
from queueing.model.arrays import ARRAY_LABEL
from queueing.model.errors import Invalid, QueueingError
from queueing.model.requests import amount_mistake
from queueing.model.submission import Submission
from queueing.simulation.trace import MAX_CHECKPOINTS, MAX_RUN_SECONDS, MAX_SUBMIT_SECONDS, ORIGIN, Job, Trace

_MAX_WARNINGS = 10
_MAX_CLASS_LENGTH = 63
_MAX_KNOWN = 4096
_SHORT_FORM = frozenset(each.alias or name for name, each in ShortForm.model_fields.items())


def read_json_lines(lines: Iterable[tuple[int, str]], source: str) -> Trace:
    """Reads lines that come with their numbers and are not blank."""
    trace, kinds_of_time, known = Trace(), set(), dict[str, Submission]()
    for number, line in lines:
        place = f"{source}, line {number}"
        require_decoded(line, source, number)
        value = _object(line, place)
        try:
            kinds_of_time.add(isinstance(value.get("submitTime"), str))
            job = _job(value, number, known)
            if len(kinds_of_time) > 1:
                raise Invalid("submitTime: the trace mixes seconds and dates; write all times in one way")
            trace.add(job)
        except QueueingError as error:
            raise type(error)(f"{place}: {error.detail}") from None
        if job.submission.warnings and len(trace.warnings) < _MAX_WARNINGS:
            trace.warnings += (f"{place}: {text}" for text in job.submission.warnings)
    return trace


def line_of(
    view: Mapping[str, Any], priorities: Mapping[str, int], *, all_attempts: bool = False
) -> dict[str, Any] | None:
    """Makes a trace line of a workload as the API shows it, or returns None unless it has run and is done.

    `priorities` holds the values of the priority classes.
    """
    out_of_time = view["state"] == "Inactive" and view["reason"] == "MaximumExecutionTimeExceeded"
    if not view["admittedAt"] or not (view["state"] == "Finished" or out_of_time):
        return None
    seconds = view["executionSeconds"]
    if view["evictions"] and view["finishedAt"] and not all_attempts:
        last = datetime.fromisoformat(view["finishedAt"]) - datetime.fromisoformat(view["admittedAt"])
        seconds = min(seconds, round(last.total_seconds(), 3))
    form = {key: value for key, value in view.items() if key in _SHORT_FORM and key != "active" and value != {}}
    if priorities.get(form.get("priorityClass", "")) == form["priority"]:
        del form["priority"]  # It would overrule the class, whose value a replay may be meant to change.
    form["podSets"] = [_without_secrets(each) for each in view["podSets"]]
    amounts = (each.get(field, {}) for each in view["podSets"] for field in ("requests", "limits"))
    if any(amount_mistake(*request) for each in amounts for request in each.items()):
        form["literalRequests"] = True
    _add_pipeline_fields(form, view)
    return {"submitTime": view["createdAt"], "runSeconds": seconds, **form}


def _add_pipeline_fields(form: dict[str, Any], view: Mapping[str, Any]) -> None:
    if element := view.get("element"):
        limit = {"maxParallel": element["maxParallel"]} if "maxParallel" in element else {}
        form["name"], form["array"] = element["array"], {"indexes": str(element["index"]), **limit}
        form["labels"] = {key: value for key, value in form["labels"].items() if key != ARRAY_LABEL}
    retried, has_failed = view.get("failures", 0), view["outcome"] == "Failed"
    if retried or has_failed:
        form["failures"] = retried + has_failed
    if has_failed and "retries" in form:  # Its last exit code may have been one that is not retried.
        form["retries"] = retried


def _without_secrets(pod_set: Mapping[str, Any]) -> dict[str, Any]:
    """Traces get passed around, so of a command only its program stays."""
    kept = {key: value for key, value in pod_set.items() if key not in ("env", "workingDir")}
    return kept | {"command": kept["command"][:1]} if "command" in kept else kept


def _object(line: str, place: str) -> dict[str, Any]:
    if line.startswith("["):
        raise Invalid(f"{place}: write one object a line; `jq -c '.[]'` makes that of an array")
    try:
        found = read_json(line, place, Spent())
    except json.JSONDecodeError as error:
        raise Invalid(
            f"{place}, column {error.pos + 1}: not valid JSON ({error.msg}); write one whole object a line"
        ) from None
    if len(found) != 1 or not isinstance(value := found[0][0], dict):
        raise Invalid(f"{place}: write one object a line")
    return value


def _failures(value: Any) -> int:
    """A table in which only some rows have failures is exported with nulls, and with 1.0 for 1."""
    if value is None:
        return 0
    if type(value) not in (int, float) or value < 0 or value % 1:
        raise Invalid(f"failures: {shown(value)} is not a count; give the number of attempts that fail")
    return int(value)


def _job(value: dict[str, Any], number: int, known: dict[str, Submission]) -> Job:
    """Parses one line. `known` caches submissions, since parsing them is most of the work and traces repeat a few."""
    submit_time = _moment(value.pop("submitTime", None))
    run_seconds = _seconds(value.pop("runSeconds", None), "runSeconds", MAX_RUN_SECONDS)
    interval = _checkpoint_seconds(value.pop("checkpointSeconds", None), run_seconds)
    failures = _failures(value.pop("failures", None))
    name = value.pop("class", None)
    if name is not None and not (isinstance(name, str) and name.isprintable() and len(name) <= _MAX_CLASS_LENGTH):
        raise Invalid(f"class: must be printable text of at most {_MAX_CLASS_LENGTH} characters, in quotes")
    if (submission := known.get(form := repr(value))) is None:
        submission = replace(read_submission(value), document={})
        if submission.name is None and len(known) < _MAX_KNOWN:
            known[form] = submission
    return Job(submission.name or f"line-{number}", submission, submit_time, run_seconds, name, interval, failures)


def _checkpoint_seconds(value: object, run_seconds: float) -> float | None:
    if value is None:
        return None
    seconds, least = _seconds(value, "checkpointSeconds", MAX_RUN_SECONDS), max(1, run_seconds / MAX_CHECKPOINTS)
    if seconds < least:
        raise Invalid(
            f"checkpointSeconds: {shown(value)} is too short; give at least {ceil(least):,}, since a workload may "
            f"checkpoint once a second, and {MAX_CHECKPOINTS:,} times in all"
        )
    return seconds


def _moment(value: object) -> datetime:
    if not isinstance(value, str):
        return ORIGIN + timedelta(seconds=_seconds(value, "submitTime", MAX_SUBMIT_SECONDS))
    with suppress(ValueError):
        moment = datetime.fromisoformat(value)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        if "-" in value and 0 <= (moment - ORIGIN).total_seconds() <= MAX_SUBMIT_SECONDS:
            return moment.astimezone(UTC)
    raise Invalid(
        f"submitTime: {shown(value)} is not a time from 1970 to 2285; write it as 2030-01-31T09:00:00Z, or as a "
        "number of seconds without quotes"
    )


def _seconds(value: Any, field: str, most: int) -> float:
    if value is None:
        raise Invalid(f"{field}: is required; give a number of seconds")
    if isinstance(value, bool | str | list | dict):
        raise Invalid(f"{field}: {shown(value)} is not a number; give seconds, without quotes or a unit")
    if not 0 <= value <= most:
        raise Invalid(f"{field}: {shown(value)} is out of range; give seconds, from 0 to {most:,}")
    return float(value)
