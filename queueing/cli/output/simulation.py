"""Prints the report of `queueing simulate`. Two configurations are shown side by side, as A and B."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from statistics import fmean

from rich.console import Console
from rich.progress import Progress

from queueing.cli.output.terminal import print_fields, print_section, say, say_wrapped
from queueing.simulation.report import Report, Result, Waits, class_names, duration

_BLOCKS, _PLAIN_BLOCKS = " ▁▂▃▄▅▆▇█", " .:-=+*#@"
_SLICES_PER_COLUMN = 2


@contextmanager
def progress(total: int) -> Iterator[Callable[..., None]]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("Replaying", total=total)
        yield lambda *_: bar.advance(task)


def print_report(report: Report) -> None:
    results = dict(zip("AB", report.results, strict=False))
    skipped = ", ".join(f"{count:,} ({why})" for why, count in report.skipped.items())
    names = {letter: each.name for letter, each in results.items()}
    print_fields({"Workloads": f"{report.workloads:,}", "Skipped": skipped, **names})
    print_section("Totals", ["MEASURE", *results], _totals(report.results, report.resource))
    headings = [f"{what} {letter}" for what in ("MEDIAN", "P95", "MAX") for letter in results]
    print_section(f"Waits by {report.by}", ["CLASS", "WORKLOADS", *headings], _waits(report.results))
    headings = [f"{what} {letter}" for what in ("SHARE", "UTILISATION") for letter in results]
    print_section("Flavor mix", ["RESOURCE", "FLAVOR", *headings], _flavors(report.results))
    _print_chart(f"Utilisation of {report.resource}", {k: v.timeline.utilisation for k, v in results.items()}, 1)
    _print_chart("Waiting workloads", {k: v.timeline.waiting for k, v in results.items()})
    for letter, result in results.items():
        if result.unfinished:
            say()
            say(f"Never finished under {letter}:")
        for each in result.unfinished:
            say_wrapped(f"{each.workloads:,} {each.reason}, such as {each.example}: {each.message}", "  ", "    ")


def _totals(results: list[Result], resource: str) -> Iterator[Sequence[object]]:
    yield "Finished", *(f"{each.finished:,}" for each in results)
    yield "Never started", *(f"{each.waits.workloads - each.waits.started:,}" for each in results)
    yield "Started, never finished", *(f"{each.waits.started - each.finished:,}" for each in results)
    yield "Makespan", *(duration(each.makespan_seconds) for each in results)
    for name in sorted({name for each in results for name in each.resources}):
        uses = [each.resources.get(name) for each in results]
        yield f"Utilisation of {name}", *(use and f"{use.utilisation:.1%}" for use in uses)
    yield "Evictions", *(f"{sum(each.evictions.values()):,}" for each in results)
    for reason in sorted({reason for each in results for reason in each.evictions}):
        yield f"  {reason}", *(f"{each.evictions.get(reason, 0):,}" for each in results)
    if any(each.evictions for each in results):
        uses = [each.resources.get(resource) for each in results]
        yield f"Lost {resource} hours", *(use and f"{use.lost_hours:,.1f} ({use.lost_share:.1%})" for use in uses)


def _waits(results: list[Result]) -> Iterator[Sequence[object]]:
    def row(alike: Sequence[Waits | None]) -> Sequence[object]:
        first = next(filter(None, alike))
        fields = "median_seconds", "p95_seconds", "max_seconds"
        cells = (each and duration(getattr(each, field)) for field in fields for each in alike)
        return first.name, f"{first.workloads:,}", *cells

    classes = [{each.name: each for each in result.classes} for result in results]
    yield from (row([each.get(name) for each in classes]) for name in class_names(results))
    yield row([each.waits for each in results])


def _flavors(results: list[Result]) -> Iterator[Sequence[object]]:
    uses = [
        {(resource, flavor): use for resource, whole in each.resources.items() for flavor, use in whole.flavors.items()}
        for each in results
    ]
    for pair in sorted({pair for each in uses for pair in each}):
        alike = [each.get(pair) for each in uses]
        yield (
            *pair,
            *(use and f"{use.share:.1%}" for use in alike),
            *(use and f"{use.utilisation:.1%}" for use in alike),
        )


def _print_chart(title: str, series: dict[str, list[float]], top: float | None = None) -> None:
    blocks = _BLOCKS if (sys.stdout.encoding or "utf").lower().startswith("utf") else _PLAIN_BLOCKS
    columns = {
        letter: [fmean(values[at : at + _SLICES_PER_COLUMN]) for at in range(0, len(values), _SLICES_PER_COLUMN)]
        for letter, values in series.items()
    }
    full = top or max(1, ceil(max(map(max, columns.values()))))
    say()
    say(f"{title} over time, from 0 to {'100%' if top else f'{full:,}'}:")
    for letter, values in columns.items():
        say(f"  {letter} |{''.join(blocks[min(8, ceil(8 * each / full))] for each in values)}|")
