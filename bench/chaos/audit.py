"""Checks the history of a fault run against the guarantees: no lost work, no quota granted twice, no moved pin."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from bench.chaos import command_audit
from bench.chaos.history import History
from bench.chaos.quotas import AFFORDABLE_CPU, METERED, NAMESPACE, PINNING, Tree, available
from bench.wire import Json

_GRANTS = ("QuotaReserved", "Admitted")
_RELEASES = ("QuotaReleased", "Evicted", "Finished")
_PREEMPTED = ("InClusterQueue", "InCohortReclamation")
_FROZEN_LOCKS_SECONDS = 15
"""A frozen process may block heartbeats this long, so a shorter lease is not promised to survive it."""
EXERCISES = (
    "workloads",
    "edits",
    "moves between cohorts",
    "grants",
    "grants that took the last cpu",
    "grants that borrowed",
    "grants that took the budget's last hour",
    "preemptions",
    "grace periods",
    "races across processes",
    "heartbeats",
    "dead runners",
)
"""Each of these must happen in a run, or the run has proved too little."""


class Verdict(NamedTuple):
    problems: list[str]
    counts: Counter[str]


def unexercised(history: History) -> list[str]:
    counts = audit(history).counts
    return [each for each in (*EXERCISES, *(command_audit.EXERCISES if history.commands else ())) if not counts[each]]


def audit(history: History) -> Verdict:
    counts = Counter({"workloads": len(history.acknowledged), "events": len(history.live)})
    problems = [*_feed(history), *_admissions(history)]
    if history.commands:
        problems += command_audit.command_problems(history, counts)
    # The other checks are about the work of the simulated runners.
    history = replace(history, live=[each for each in history.live if each["namespace"] == NAMESPACE])
    problems += [*_endings(history), *_quota(history, counts), *_pins(history, counts)]
    problems += [*_budget(history, counts), *_leases(history, counts)]
    counts["preemptions"] = sum(each["type"] == "Evicted" and each["reason"] in _PREEMPTED for each in history.live)
    counts["grace periods"] = sum(each["type"] == "Evicting" for each in history.live)
    return Verdict(problems, counts)


def _where(event: Json) -> str:
    return f"event {event['cursor']} ({event['type']} of {event['name']})"


def _flavor(event: Json) -> str:
    return str(event["podSets"]["main"]["flavors"]["cpu"])


def _feed(history: History) -> Iterator[str]:
    last = 0
    for event in history.live:
        if (position := int(event["cursor"])) != last + 1:
            yield f"The feed has a {'gap' if position > last else 'repeat'}: {_where(event)} follows {last}"
        last = position
    if history.live != history.stored:
        pairs = zip(history.live, history.stored, strict=False)
        first = next((_where(live) for live, stored in pairs if live != stored), "its end")
        yield f"The feed now differs from what was read live, from {first}"


def _endings(history: History) -> Iterator[str]:
    listed = {each["name"]: each for each in history.workloads}
    events_of = defaultdict(list)
    for event in history.live:
        events_of[event["name"]].append(event)
    for name, uid in history.acknowledged.items():
        if name not in listed or uid not in (None, listed[name]["uid"]):
            yield f"{name} was acknowledged, and is lost"
    for name in sorted(listed.keys() | events_of.keys()):
        types = [event["type"] for event in events_of[name]]
        if name not in history.sent:
            yield f"{name} was never submitted"
        if (told := (types.count("Submitted"), types.count("Finished"))) != (1, 1):
            yield f"{name} began {told[0]} times and ended {told[1]} times"
        elif (types[0], types[-1]) != ("Submitted", "Finished"):
            yield f"{name} has events outside its life: {', '.join(types)}"
        elif (state := listed.get(name, {}).get("state")) != "Finished":
            yield f"{name} ended in the feed, and is listed as {state}"
    for name, attempt in history.finishes:
        if not any((event["type"], event["attempt"]) == ("Finished", attempt) for event in events_of[name]):
            yield f"The finish of {name}, attempt {attempt}, was acknowledged, and is lost"


def _quota(history: History, counts: Counter[str]) -> Iterator[str]:
    """Checks each grant against the quotas in force at its place in the feed. Lowering quota evicts nobody."""
    tree: Tree = {}
    held = Counter[tuple[str, str]]()
    holdings: dict[int, tuple[str, str, int]] = {}
    owners: dict[int, str] = {}
    for event in history.live:
        name, kind, reservation = event["name"], event["type"], event.get("reservation")
        if kind == "Submitted" and (new := history.edits.get(name)):
            counts["edits"] += 1
            counts["moves between cohorts"] += any(node.parent != new[each].parent for each, node in tree.items())
            tree = new
        elif kind in _GRANTS and (reservation is None or owners.setdefault(reservation, name) != name):
            yield f"A grant has no reservation of its own: {_where(event)}"
        elif reservation is None or name not in history.sent:
            continue
        elif kind in _GRANTS and reservation not in holdings:
            (queue, cpu), flavor = history.sent[name], _flavor(event)
            if cpu > (room := available(tree, held, queue, flavor) if tree else 0):
                yield f"Quota was granted twice: {_where(event)} takes {cpu} cpu of {flavor}, and {room:g} were left"
            holdings[reservation] = queue, flavor, cpu
            held[queue, flavor] += cpu
            counts["grants"] += 1
            counts["grants that took the last cpu"] += cpu == room
            counts["grants that borrowed"] += cpu <= room and held[queue, flavor] > tree[queue].quotas[flavor].nominal
        elif kind in _RELEASES and reservation not in holdings:
            yield f"{_where(event)} releases quota that is not held"
        elif kind in _RELEASES:
            queue, flavor, cpu = holdings.pop(reservation)
            held[queue, flavor] -= cpu
    if holdings:
        yield f"Reservations {sorted(holdings)[:10]} were never released"


def _budget(history: History, counts: Counter[str]) -> Iterator[str]:
    """Checks the Budget. Each granted cpu holds an hour of it, less what earlier attempts have spent."""
    holdings: dict[int, int] = {}
    for event in (each for each in history.live if each.get("reservation") and each["name"] in history.sent):
        if event["type"] in _RELEASES:
            holdings.pop(event["reservation"], None)
        elif event["type"] in _GRANTS and _flavor(event) == METERED:
            holdings[event["reservation"]] = history.sent[event["name"]].cpu
            if (hours := sum(holdings.values())) > AFFORDABLE_CPU:
                yield f"The budget was overdrawn: with {_where(event)}, {hours} cpu-hours are promised"
            counts["grants that took the budget's last hour"] += hours == AFFORDABLE_CPU


def _admissions(history: History) -> Iterator[str]:
    running: set[str] = set()
    attempts = Counter[str]()
    for event in history.live:
        name = event["name"]
        if event["type"] == "Admitted":
            attempts[name] += 1
            if name in running or event["attempt"] != attempts[name]:
                yield f"{name} runs twice: {_where(event)} is attempt {event['attempt']}"
            running.add(name)
        elif event["type"] in ("Evicted", "Finished"):
            running.discard(name)


def _leases(history: History, counts: Counter[str]) -> Iterator[str]:
    counts["heartbeats"] = history.heartbeats
    for event in history.live:
        if (event["type"], event["reason"]) != ("Evicted", "LeaseExpired"):
            continue
        if (seconds := history.renewed_leases.get(event["name"])) is None:
            counts["dead runners"] += 1
        elif seconds <= _FROZEN_LOCKS_SECONDS and any(
            since <= datetime.fromisoformat(event["time"]) <= until for since, until in history.frozen_locks
        ):
            counts["short leases lost to frozen locks"] += 1
        else:
            yield f"A lease of {seconds} s expired although its runner kept trying: {_where(event)}"


def _pins(history: History, counts: Counter[str]) -> Iterator[str]:
    pins: dict[str, int] = {}
    flavors: dict[tuple[str, int], str] = {}
    admitted: set[int] = set()
    for event in (each for each in history.live if each["clusterQueue"] == PINNING):
        name, kind = event["name"], event["type"]
        is_on_another = name in pins and event.get("reservation") != pins[name]
        # Only the release of those that lost the race may follow the pin.
        if event["reason"] == "Migrated" or (is_on_another and kind not in ("QuotaReleased", "Updated")):
            yield f"A pin moved: {_where(event)}"
        if kind == "Admitted":
            pins[name], flavors[name, event["attempt"]] = event["reservation"], _flavor(event)
            admitted.add(event["reservation"])
        elif kind in ("Evicted", "Finished"):
            pins.pop(name, None)
    for name, attempt, shown in history.observed_pins:
        if shown != (flavor := flavors.get((name, attempt))):
            yield f"A pin moved: attempt {attempt} of {name} was admitted on {flavor}, and shown pinned to {shown}"
    for race in history.races:
        counts["races across processes"] += len({each.api for each in race}) > 1 and any(each.won for each in race)
        for report in race:
            # A Ready that won, but whose answer was lost, may be refused when it is repeated much later.
            if report.won != (report.reservation in admitted) and (report.won or not report.was_repeated):
                told = "won, and was not admitted" if report.won else "lost, and was admitted"
                yield f"Reservation {report.reservation} of {report.name} was told that it {told}"
