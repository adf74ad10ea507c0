"""Computes the figures of a replay: waits, utilisation and evictions. `queueing simulate -o json` prints them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from queueing.model.amounts import Amounts, add_amounts, split
from queueing.model.config.catalog import Catalog
from queueing.simulation.replay import Replay
from queueing.simulation.trace import Classifier, Job

SLICES = 120
EVERY_CLASS = "(all)"


class Waits(Struct, rename="camel"):
    """The times from joining the queue to first admission, of the workloads that started."""

    name: str
    workloads: int
    started: int
    median_seconds: float | None
    p95_seconds: float | None
    max_seconds: float | None


class FlavorUse(Struct, rename="camel"):
    share: float
    """Its part of all use of the resource."""
    utilisation: float


class ResourceUse(Struct, rename="camel"):
    utilisation: float
    flavors: dict[str, FlavorUse]
    lost_hours: float
    """What evicted attempts had used since their last checkpoints, in hours of one core, byte or device."""
    lost_share: float
    """That, as a part of all use of the resource."""


class Unfinished(Struct, rename="camel"):
    reason: str
    workloads: int
    example: str
    message: str


class Timeline(Struct, rename="camel"):
    """Averages over equal slices of time."""

    slice_seconds: float
    utilisation: list[float]
    waiting: list[float]


class Result(Struct, rename="camel"):
    name: str
    finished: int
    makespan_seconds: float
    waits: Waits
    classes: list[Waits]
    resources: dict[str, ResourceUse]
    evictions: dict[str, int]
    unfinished: list[Unfinished]
    timeline: Timeline


class Report(Struct, rename="camel"):
    workloads: int
    skipped: dict[str, int]
    by: str
    resource: str
    """The resource in which sizes and timelines are measured."""
    results: list[Result]


class _Span(NamedTuple):
    start: float
    end: float
    height: float


def quota_of(catalog: Catalog) -> Amounts:
    """Returns all nominal quota, of queues and of cohorts."""
    total: Amounts = {}
    owners = [catalog.queue(key.name).quotas for key in catalog.of_kind("ClusterQueue")]
    for quotas in owners + [catalog.cohort(key.name).quotas for key in catalog.of_kind("Cohort")]:
        add_amounts(total, {pair: quota.nominal for pair, quota in quotas.items()})
    return total


def resources_of(catalog: Catalog) -> list[str]:
    return sorted({split(pair)[1] for pair in quota_of(catalog)})


def class_names(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(each.name for result in results for each in result.classes))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, size, least in (("d", 86400, 3), ("h", 3600, 1), ("m", 60, 1)):
        if seconds >= size * least:
            return f"{seconds / size:.1f}{unit}"
    return f"{round(seconds, 1):g}s"


def scarcest_resource(catalog: Catalog, jobs: Iterable[Job]) -> str:
    """Returns the resource of which the trace asks most, relative to its quota."""
    quota, asked = Counter[str](), defaultdict[str, float](float)
    for pair, amount in quota_of(catalog).items():
        quota[split(pair)[1]] += amount
    for job in jobs:
        for pod_set in job.submission.pod_sets:
            for resource, amount in (*pod_set.requests.items(), ("pods", 1)):
                asked[resource] += amount * pod_set.count * job.run_seconds
    return max(sorted(+quota), key=lambda resource: asked[resource] / quota[resource], default="cpu")


def percentile(ordered: Sequence[float], fraction: float) -> float | None:
    """Uses the nearest rank, so that the result is a value that occurred."""
    return ordered[max(0, ceil(fraction * len(ordered)) - 1)] if ordered else None


def results_of(replays: dict[str, Replay], classify: Classifier, resource: str) -> list[Result]:
    """Returns a result for each replay. Their timelines share one scale."""
    longest = max(map(_makespan, replays.values()))
    return [
        Result(
            name,
            replay.finished,
            _makespan(replay),
            _waits(EVERY_CLASS, replay, range(len(replay.jobs))),
            _classes(replay, classify),
            _resources(replay),
            dict(replay.evictions.most_common()),
            _unfinished(replay),
            _timeline(replay, resource, longest or 1),
        )
        for name, replay in replays.items()
    ]


def _makespan(replay: Replay) -> float:
    return (max((each.end for each in replay.holdings), default=replay.start) - replay.start).total_seconds()


def _waits(name: str, replay: Replay, jobs: Sequence[int]) -> Waits:
    waits = sorted(replay.waits[job] for job in jobs if job in replay.waits)
    return Waits(name, len(jobs), len(waits), percentile(waits, 0.5), percentile(waits, 0.95), percentile(waits, 1))


def _classes(replay: Replay, classify: Classifier) -> list[Waits]:
    members = defaultdict(list)
    for index, job in enumerate(replay.jobs):
        members[classify(job, replay.priorities.get(index), replay.catalog)].append(index)
    return [_waits(name, replay, jobs) for (_, name), jobs in sorted(members.items())]


def _resources(replay: Replay) -> dict[str, ResourceUse]:
    def ratio(part: float, whole: float) -> float:
        return round(part / whole, 6) if whole else 0

    used, seconds = defaultdict[str, float](float), _makespan(replay)
    for start, end, usage in replay.holdings:
        for pair, amount in usage.items():
            used[pair] += amount * (end - start).total_seconds()
    quota, pairs = quota_of(replay.catalog), defaultdict(list)
    for pair in quota:
        pairs[split(pair)[1]].append(pair)
    found = {}
    for resource, own in sorted(pairs.items()):
        total = sum(used[each] for each in own)
        flavors = {
            split(each)[0]: FlavorUse(ratio(used[each], total), ratio(used[each], quota[each] * seconds))
            for each in own
        }
        lost = sum(replay.lost_work.get(each, 0) for each in own)
        lost_hours = ratio(lost, 3600 * (1000 if resource == "cpu" else 1))
        utilisation = ratio(total, sum(quota[each] for each in own) * seconds)
        found[resource] = ResourceUse(utilisation, flavors, lost_hours, ratio(lost, total))
    return found


def _unfinished(replay: Replay) -> list[Unfinished]:
    found: dict[str, Unfinished] = {}
    for index, reason, message in replay.leftovers:
        job = replay.jobs[index]
        first = Unfinished(str(reason), 0, f"{job.submission.namespace}/{job.name}", message)
        found.setdefault(reason, first).workloads += 1
    return sorted(found.values(), key=lambda each: -each.workloads)


def _timeline(replay: Replay, resource: str, seconds: float) -> Timeline:
    quota = {pair: amount for pair, amount in quota_of(replay.catalog).items() if split(pair)[1] == resource}
    whole, origin = sum(quota.values()) or 1, replay.start
    held = (
        _Span((start - origin).total_seconds(), (end - origin).total_seconds(), amount / whole)
        for start, end, usage in replay.holdings
        for pair, amount in usage.items()
        if pair in quota
    )
    waiting = (
        _Span(start := (queued_at - origin).total_seconds(), start + replay.waits.get(job, seconds), 1)
        for job, queued_at in replay.queued_at.items()
    )
    return Timeline(seconds / SLICES, _averages(held, seconds), _averages(waiting, seconds))


def _averages(spans: Iterable[_Span], seconds: float) -> list[float]:
    """Averages the spans over each slice. A step counts in part for its own slice, and wholly for later ones."""
    steps = [0.0] * (SLICES + 2)
    for start, end, height in spans:
        for moment, change in ((start, height), (end, -height)):
            index, part = divmod(min(moment / seconds, 1) * SLICES, 1)
            steps[int(index)] += change * (1 - part)
            steps[int(index) + 1] += change * part
    return [max(0.0, round(each, 4)) for each in accumulate(steps[:SLICES])]
