"""Decides which column of a table holds which field of a job. Where two could, it names both and asks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from queueing.manifests.problems import printable, shown, suggestion
from queueing.model.errors import Invalid
from queueing.simulation.tables.cells import BYTES, SECONDS

_HEADINGS = {
    "id": ("jobid jobidraw", "id job jobnumber jobno"),
    "submit": ("submit", "submittime submitted submittedat submission submissiontime subtime arrival arrivaltime"),
    "eligible": ("eligible", "eligibletime"),
    "start": ("start", "starttime started startedat"),
    "end": ("end", "endtime ended endedat finish finishtime finished finishedat"),
    "run": ("elapsedraw elapsed", "run runtime duration elapsedtime executiontime"),
    "limit": (
        "timelimit timelimitraw",
        "limit requestedtime reqtime requestedwalltime walltimelimit maximumexecutiontime",
    ),
    "state": ("state", "status jobstate"),
    "tres": ("alloctres reqtres", "tres"),
    "cpus": (
        "alloccpus ncpus reqcpus",
        "cpu cpus cores numcpu numcpus numcores cpunum cpucount procs nprocs processors allocatedprocessors "
        "numberofallocatedprocessors",
    ),
    "memory": ("reqmem", "mem memory"),
    "gpus": ("", "gpu gpus ngpus numgpu numgpus gpunum gpucount nvidiacomgpu amdcomgpu"),
    "nodes": ("allocnodes nnodes reqnodes", "nodes numnodes nodenum nodecount"),
    "count": ("", "count pods"),
    "priority": ("", "priority"),
    "priority-class": ("", "priorityclass"),
    "class": ("", "class"),
    "namespace": ("", "namespace"),
    "queue": ("", "queue queuename queuenumber"),
    "partition": ("partition", "partitionnumber"),
    "account": ("account", "project"),
    "qos": ("qos", ""),
    "user": ("user uid", "username userid owner"),
    "group": ("group gid", "groupid"),
    "cluster": ("cluster", ""),
}
"""By field, sacct's headings with the best first, and then other usual ones."""
_SACCT = {field: own.split() for field, (own, _) in _HEADINGS.items()}
_FIELDS = {heading: field for field, lists in _HEADINGS.items() for heading in " ".join(lists).split()}
_UNITS = {"run": SECONDS, "limit": SECONDS, "submit": SECONDS, "start": SECONDS, "end": SECONDS, "memory": BYTES}
_RUN_OR_LIMIT = ("time", "walltime", "wallclock")


class Column(NamedTuple):
    place: int
    heading: str
    unit: int | float | None = None
    """What a number without a unit is worth, in seconds or bytes."""


def plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def meaning(heading: str) -> tuple[str | None, int | float | None]:
    """Returns a heading's field and its unit, as in `runSeconds` or `Memory (GB)`."""
    if (word := plain(heading)) in _FIELDS:
        return _FIELDS[word], 60 if word == "timelimitraw" else None
    *words, last = re.findall(r"[A-Z]?[a-z]+(?:B\b)?|[A-Z]+|[0-9]+", heading[:100]) or [""]
    field = _FIELDS.get(plain("".join(words)), "")
    unit = _UNITS.get(field, {}).get(last.lower())
    return (field, unit) if unit else (None, None)


def read_choices(options: Iterable[str]) -> dict[str, str]:
    """Reads each `--column FIELD=HEADING[:UNIT]`."""
    choices = {}
    for option in options:
        field, equals, heading = option.partition("=")
        if not equals:
            raise Invalid(f"--column: {shown(option)} is not FIELD=HEADING; write it as in run=Duration")
        if field not in _HEADINGS:
            raise Invalid(f"--column: {shown(field)} is no field of a job; {suggestion(field, _HEADINGS)}")
        choices[field] = heading
    return choices


def is_header(cells: Sequence[str], choices: Mapping[str, str]) -> bool:
    chosen = {plain(each.partition(":")[0]) for each in choices.values()} - {""}
    return sum(bool(meaning(each)[0]) or plain(each) in chosen for each in cells) >= 2


def is_sacct(headings: Iterable[str]) -> bool:
    return any(each.lower() in _SACCT["id"] for each in headings)


def choose(headings: Sequence[str], choices: Mapping[str, str]) -> dict[str, Column]:
    chosen = {field: _named(field, text, headings) for field, text in choices.items() if text}
    taken = {each.place for each in chosen.values()}
    found: dict[str, list[Column]] = {}
    for place, heading in enumerate(headings):
        field, unit = meaning(heading)
        if field and field not in choices and place not in taken:
            found.setdefault(field, []).append(Column(place, heading, unit))
    if is_sacct(headings):
        found.pop("priority", None)  # Slurm's is mostly the job's age and its owner's share when it started.
    if any(plain(each.heading) == "alloctres" for each in found.get("tres", ())):
        found = {field: own for field, own in found.items() if field not in ("cpus", "memory", "nodes")}
    columns = {field: _best(field, own) for field, own in found.items()} | chosen
    _require_enough(columns, headings)
    return columns


def doubts(headings: Sequence[str], columns: Mapping[str, Column]) -> list[str]:
    """Returns a warning for each column that is left out, and may be the time limit."""
    places = {each.place for each in columns.values()}
    return [
        f"The column {shown(each)} is ignored. If it is the time limit, give --column {shown(f'limit={each}')}."
        for place, each in enumerate(headings)
        if plain(each) in _RUN_OR_LIMIT and place not in places and "limit" not in columns
    ]


def _named(field: str, text: str, headings: Sequence[str]) -> Column:
    heading, _, unit = (text, "", "") if text in headings else text.partition(":")
    units = _UNITS.get(field, {})
    if unit and unit.lower() not in units:
        raise Invalid(f"--column {field}: {shown(unit)} is no unit of it; {suggestion(unit, units)}")
    places = [place for place, each in enumerate(headings) if each == heading]
    places = places or [place for place, each in enumerate(headings) if plain(each) == plain(heading)]
    if not places:
        raise Invalid(f"--column {field}: there is no column {shown(heading)}; the header has {_listed(headings)}")
    if len(places) > 1:
        raise Invalid(f"--column {field}: {len(places)} columns are named {shown(heading)}; rename all but one")
    usual_field, usual_unit = meaning(heading := headings[places[0]])
    is_alike = _UNITS.get(usual_field or "") is units
    return Column(places[0], heading, units.get(unit.lower(), usual_unit if is_alike else None))


def _best(field: str, found: list[Column]) -> Column:
    order, words = _SACCT[field], [plain(each.heading) for each in found]
    if len(found) == 1:
        return found[0]
    if set(words) <= set(order) and len(set(words)) == len(words):
        return min(found, key=lambda each: order.index(plain(each.heading)))
    raise Invalid(
        f"the columns {_listed(each.heading for each in found)} could each be the field {field}; choose one, as in "
        f"--column {shown(f'{field}={found[0].heading}')}"
    )


def _require_enough(columns: Mapping[str, Column], headings: Sequence[str]) -> None:
    def lacking(what: str, field: str, sacct_field: str) -> Invalid:
        remedy = f"add {sacct_field} to sacct's --format, or " if is_sacct(headings) else ""
        return Invalid(
            f"no column gives {what}; {remedy}name one with --column {field}=HEADING. "
            f"The header has {_listed(headings)}"
        )

    if "submit" not in columns:
        raise lacking("the submit time", "submit", "Submit")
    if "run" not in columns and not {"start", "end"} <= columns.keys():
        if unclear := next((each for each in headings if plain(each) in _RUN_OR_LIMIT), None):
            raise Invalid(
                f"the column {shown(unclear)} could be the run time or the time limit; if it is the run time, give "
                f"--column {shown(f'run={unclear}')}"
            )
        raise lacking("the run time, nor the start and the end", "run", "Elapsed")
    if columns.keys().isdisjoint(("tres", "cpus", "memory", "gpus")):
        raise lacking("what a job asks for", "cpus", "AllocTRES")
    if {"count", "nodes"} <= columns.keys():
        raise Invalid(
            f"the columns {_listed((columns['nodes'].heading, columns['count'].heading))} could each be the number of "
            "pods; give --column count= if the amounts are the whole job's, or --column nodes= if they are one pod's"
        )


def _listed(headings: Iterable[str]) -> str:
    names = [printable(each) for each in headings if each]
    return ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
