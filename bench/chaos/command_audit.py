"""Checks what commands, the provisioner's scripts and the webhook noted: no double run, shared device or leak.

Two runs overlap only if one has a note after the other's start, so no overlap is ever inferred from a clock.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime

from bench.chaos.command_queues import AGENTS, GPUS_A_NODE, HOOKED, NAMESPACE
from bench.chaos.evidence import PodRun, pod_runs
from bench.chaos.history import History
from bench.wire import Json

EXERCISES = (
    "commands",
    "commands that ran again",
    "GPUs handed on",
    "gangs across nodes",
    "arrays at their limit",
    "rollouts",
    "instances replaced",
    "webhook releases",
    "machines that ran a command",
    "creates cut short",
)
"""Each of these must happen in a run with commands."""


def command_problems(history: History, counts: Counter[str]) -> Iterator[str]:
    runs = pod_runs(history.evidence)
    events = [each for each in history.live if each["namespace"] == NAMESPACE]
    counts["commands"], counts["rollouts"] = len(runs), history.rollouts
    yield from _double_runs(runs, counts)
    yield from _devices(history, runs, counts)
    yield from _arrays(history, runs, counts)
    yield from _admissions(history, runs, events)
    yield from _results(history, runs, events, counts)
    yield from _machines(history, runs, counts)
    yield from _webhook(history, runs, events, counts)


def _successions(runs: list[PodRun], keys: Callable[[PodRun], Iterable[Hashable]]) -> Iterator[tuple[PodRun, PodRun]]:
    """Yields each run with the earlier run of the same key that was seen last."""
    longest: dict[Hashable, PodRun] = {}
    for run in runs:
        for key in keys(run):
            if (earlier := longest.get(key)) is not None:
                yield earlier, run
            if earlier is None or run.last > earlier.last:
                longest[key] = run


def _double_runs(runs: list[PodRun], counts: Counter[str]) -> Iterator[str]:
    for _, run in _successions(runs, lambda run: [run.id]):
        yield f"A command was started twice: {run}"
    by_workload: dict[str, list[PodRun]] = defaultdict(list)
    for run in runs:
        others = [each for each in by_workload[run.workload] if each.attempt != run.attempt]
        counts["commands that ran again"] += bool(others)
        yield from (f"A command ran twice at once: {each} and {run}" for each in others if each.last > run.first)
        by_workload[run.workload].append(run)
    for earlier, run in _successions(runs, lambda run: [(run.rollout, run.node)] if run.rollout else []):
        counts["instances replaced"] += 1
        if earlier.last > run.first:
            yield f"Two instances ran at once: {earlier} and {run}"


def _devices(history: History, runs: list[PodRun], counts: Counter[str]) -> Iterator[str]:
    existing = set(map(str, range(GPUS_A_NODE)))
    for run in runs:
        asked = history.commands[run.workload].gpus if run.workload in history.commands else 0
        if not len(run.gpus) == len(existing.intersection(run.gpus)) == asked:
            yield f"The wrong GPUs were given: {run} asked for {asked}, and got {run.gpus}"
    for earlier, run in _successions(runs, lambda run: [(run.node, gpu) for gpu in run.gpus]):
        counts["GPUs handed on"] += 1
        if earlier.last > run.first:
            yield f"A GPU was shared: {earlier} had {earlier.gpus}, and {run} got {run.gpus}"


def _arrays(history: History, runs: list[PodRun], counts: Counter[str]) -> Iterator[str]:
    earlier: dict[str, list[PodRun]] = defaultdict(list)
    for run in runs:
        if (command := history.commands.get(run.workload)) and command.array:
            running = 1 + sum(each.last > run.first for each in earlier[command.array])
            earlier[command.array].append(run)
            counts["arrays at their limit"] += running == command.max_parallel
            if running > command.max_parallel:
                yield f"An array passed its limit: with {run}, {running} elements ran at once"


def _admissions(history: History, runs: list[PodRun], events: list[Json]) -> Iterator[str]:
    """The commands and the database share this machine's clock."""
    admitted = {(each["name"], each["attempt"]): each for each in events if each["type"] == "Admitted"}
    released: dict[tuple[str, int], Json] = {}
    for event in events:
        if event["type"] in ("Evicted", "Finished"):
            released.setdefault((event["name"], event["attempt"]), event)
    for run in runs:
        if (key := (run.workload, run.attempt)) not in admitted:
            yield f"A command ran without an admission: {run}"
        elif key not in released:
            yield f"An attempt never gave its quota back: {run}"
        elif (late := history.evidence[run.last].time - datetime.fromisoformat(released[key]["time"]).timestamp()) > 0:
            yield f"A command ran without quota: {run}, {late:.3f} s after event {released[key]['cursor']}"
        if run.workload in history.steady_commands and run.attempt > 1:
            yield f"A command within its lease was stopped and run again: {run}"


def _results(history: History, runs: list[PodRun], events: list[Json], counts: Counter[str]) -> Iterator[str]:
    finishes: dict[str, list[Json]] = defaultdict(list)
    for event in (each for each in events if each["type"] == "Finished"):
        finishes[event["name"]].append(event)
    succeeded: dict[tuple[str, int], list[PodRun]] = defaultdict(list)
    for run in (each for each in runs if each.has_succeeded):
        succeeded[run.workload, run.attempt].append(run)
    for name, command in history.commands.items():
        if (outcomes := [each["outcome"] for each in finishes[name]]) != ["Succeeded"]:
            yield f"{name} should have succeeded once, and its outcomes are {outcomes}"
            continue
        pods = succeeded[name, finishes[name][0]["attempt"]]
        counts["gangs across nodes"] += len({each.node for each in pods}) > 1
        if (ranks := sorted(each.rank for each in pods)) != list(range(command.pods)):
            yield f"{name} is said to have succeeded, and of its {command.pods} pods these did: {ranks}"


def _machines(history: History, runs: list[PodRun], counts: Counter[str]) -> Iterator[str]:
    actions: dict[str, list[str]] = defaultdict(list)
    destroyed_from: dict[str, int] = {}
    owners: dict[tuple[str, ...], str] = {}
    for index, note in enumerate(history.evidence):
        if note.action in ("create", "created", "destroy", "destroyed"):
            actions[note.subject].append(note.action)
        if note.action == "destroy":
            destroyed_from.setdefault(note.subject, index)
        elif note.action == "create" and owners.setdefault(note.details, note.subject) != note.subject:
            yield f"One pod got two machines: {owners[note.details]} and {note.subject}"
    for machine, steps in actions.items():
        counts["creates cut short"] += "create" in steps and "created" not in steps and "destroyed" in steps
        if steps.count("create") > 1:
            yield f"Machine {machine} was created twice"
        elif steps[-1] != "destroyed":
            yield f"A machine leaked: {machine} went through {', '.join(steps)}"
        elif {"create", "created"}.intersection(steps[steps.index("destroy") :]):
            yield f"Machine {machine} was destroyed before its create had ended"
    for run in (each for each in runs if each.node not in AGENTS):
        counts["machines that ran a command"] += 1
        if "create" not in actions.get(run.node, ()):
            yield f"A command ran on a machine that was never created: {run}"
        elif run.last > destroyed_from.get(run.node, run.last):
            yield f"A machine was destroyed under its command: {run}"
    yield from (f"A machine leaked: {each} is still in the cloud" for each in history.machines_left)
    yield from (f"A machine's Node was left: {each}" for each in history.nodes_left if each not in AGENTS)


def _webhook(history: History, runs: list[PodRun], events: list[Json], counts: Counter[str]) -> Iterator[str]:
    answers: dict[int, str] = {}
    released_at: dict[int, int] = {}
    for index, note in enumerate(history.evidence):
        if note.action == "provision":
            answers[int(note.subject)] = note.details[0]
        elif note.action == "release":
            released_at.setdefault(int(note.subject), index)
    counts["webhook releases"] = len(released_at)
    for reservation in sorted(answers.keys() - released_at.keys()):
        yield f"A machine leaked: the webhook got no release for reservation {reservation}"
    hooked = [each for each in events if (each["type"], each["clusterQueue"]) == ("Admitted", HOOKED)]
    for event in (each for each in hooked if answers.get(each["reservation"]) != "Ready"):
        yield f"{event['name']} was admitted, and the webhook never said Ready for reservation {event['reservation']}"
    reservations = {(each["name"], each["attempt"]): each["reservation"] for each in hooked}
    for run in runs:
        if run.last > released_at.get(reservations.get((run.workload, run.attempt), 0), run.last):
            yield f"The webhook got a release while the command ran: {run}"
