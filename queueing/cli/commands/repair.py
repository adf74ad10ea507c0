"""`queueing repair` evicts workloads whose pods violate their anti-affinity, or shows the latest such report."""

from collections.abc import Sequence
from typing import Annotated

import typer

from queueing.cli.connection import connect
from queueing.cli.exits import Usage
from queueing.cli.options import DocumentFormat, DocumentOutput
from queueing.cli.output.cells import Item, moment
from queueing.cli.output.terminal import Format, print_document, print_section, say

_HEADINGS = ("NAMESPACE", "NAME", "POD SET", "NODE", "AVOIDS", "ON NODE", "BY")


def repair(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say who would be evicted, and evict nobody.")] = False,
    latest: Annotated[bool, typer.Option("--latest", help="Only show the report of the latest periodic run.")] = False,
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Evict workloads whose pods violate their own anti-affinity."""
    if dry_run and latest:
        raise Usage("Give --dry-run or --latest, not both.")
    with connect() as client:
        report = client.latest_repair() if latest else client.repair(dry_run=dry_run)
    if output is not DocumentFormat.TABLE:
        print_document(report, Format(output))
        return
    evicted = "would be evicted" if report.dry_run else "evicted"
    found = f"{len(report.evicted):,} {evicted}, {len(report.unfixable):,} left as they are"
    when = f" at {moment(report['ranAt'])}" if latest else ""
    what = found if report.evicted or report.unfixable else "no pod violates its anti-affinity"
    say(f"{'Dry run' if report.dry_run else 'Repair'}{when}: {what}.")
    print_section(evicted.capitalize(), _HEADINGS, map(_row, report.evicted))
    print_section("Left", [*_HEADINGS, "REASON"], ([*_row(each), each.reason] for each in report.unfixable))


def _row(violation: Item) -> Sequence[object]:
    avoids = violation["avoids"]
    own = (violation[field] for field in ("namespace", "name", "podSet", "node"))
    return [*own, f"{avoids['name']}/{avoids['podSet']}", avoids["node"], violation["topologyKey"]]
