"""Prints what work asked for against what it really used. What was not measured is `unknown`, and never 0."""

from collections.abc import Sequence

from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import note, print_section, print_table, say

UNKNOWN = "unknown"
RESOURCES = ("cpu", "memory", "gpu")
POD_HEADINGS = (
    *("RANK", "NODE", "MEASURED FOR", "CPU ASKED", "CPU MEAN", "MEMORY ASKED", "MEMORY MEAN", "MEMORY PEAK"),
    *("GPU USE", "GPU MEMORY PEAK", "IDLE GPUS"),
)


def print_report(report: Item, fields: Sequence[str]) -> None:
    window = f"from {cells.clock(report['since'])} until {cells.clock(report['until'])}"
    if not report["items"]:
        note(f"Nothing was measured {window}. Only commands that agents run are.")
        return
    note(f"Resource-hours that commands on agents asked for and used, {window}:")
    is_by_workload = "name" in fields
    headings = [f"{resource}-{each}".upper() for resource in RESOURCES for each in ("asked", "used", "share")]
    print_table(
        [*map(str.upper, fields), *headings, "GPU-UNKNOWN", *["MEMORY-PEAK"] * is_by_workload],
        (
            [
                *map(each.get, fields),
                *(cell for resource in RESOURCES for cell in _hours(each, resource)),
                None if each["unknownGpuHours"] is None else cells.hours("gpu", each["unknownGpuHours"]),
                *[_bytes(each.get("peakMemoryBytes"))] * is_by_workload,
            ]
            for each in report["items"]
        ),
    )
    if report["hasMore"]:
        note(f"These {len(report['items'])} left most unused. Raise --limit to see more.")


def print_idle(idle: Item, seconds: float, namespace: str | None) -> None:
    print_table(
        ["NAMESPACE", "NAME", "OWNER", "QUEUE", "GPUS", "IDLE", "FOR", "NODES"],
        (
            [
                *(each[field] for field in ("namespace", "name", "owner", "queue", "gpus", "idleGpus")),
                cells.span(each["idleSeconds"]),
                ",".join(each["nodes"]),
            ]
            for each in idle["items"]
        ),
    )
    if not idle["items"]:
        where = "" if namespace is None else f" in namespace {namespace}"
        note(f"No measured GPU{where} has been idle for {cells.span(seconds)}.")
    if idle["unknownGpus"]:
        note(f"GPUs that are held, and whose use is unknown: {idle['unknownGpus']}.")


def describe_measurements(measured: Item) -> None:
    """Prints the sections of `queueing describe`."""
    if total := measured["total"]:
        rows = ([each, *_hours(total, each)] for each in RESOURCES)
        print_section(
            "Resource-hours, in all attempts", ["RESOURCE", "ASKED", "USED", "SHARE"], (row for row in rows if row[1])
        )
    print_section(f"Measured in attempt {measured['attempt']}", POD_HEADINGS, map(pod_row, measured["pods"]))
    if measured["notMeasured"]:
        say()
        say(f"{'Its latest attempt is not' if total else 'Not'} measured: {measured['notMeasured']}.")


def pod_row(pod: Item) -> Sequence[object]:
    gpus = pod["gpus"]
    idle = [f"{each['index']}={cells.span(each['idleSeconds'])}" for each in gpus if each["idleSeconds"]]
    return [
        pod["rank"],
        pod["node"],
        cells.span(pod["seconds"]) if pod["seconds"] >= 1 else "<1s",
        f"{pod['askedCores']:g}" if pod["askedCores"] else None,
        UNKNOWN if pod["meanCores"] is None else cells.hours("cpu", pod["meanCores"]),
        _bytes(pod["askedMemoryBytes"]) if pod["askedMemoryBytes"] else None,
        _bytes(pod["meanMemoryBytes"]),
        _bytes(pod["peakMemoryBytes"]),
        ",".join(f"{each['index']}={_percent(each['utilisation'])}" for each in gpus),
        ",".join(f"{each['index']}={_bytes(each['peakMemoryBytes'])}" for each in gpus),
        ",".join(idle),
    ]


def _hours(group: Item, resource: str) -> list[str | None]:
    """Returns what was asked for, what was used, and the share."""
    if (hours := group[resource]) is None:
        return [None if resource == "gpu" and group["unknownGpuHours"] is None else UNKNOWN] * 3
    share = None if hours["share"] is None else _percent(hours["share"])
    return [cells.hours(resource, hours["askedHours"]), cells.hours(resource, hours["usedHours"]), share]


def _bytes(amount: int | None) -> str:
    return UNKNOWN if amount is None else cells.hours("memory", amount)


def _percent(share: float | None) -> str:
    return UNKNOWN if share is None else "<1%" if 0 < share < 0.01 else f"{share:.0%}"
