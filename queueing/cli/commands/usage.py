"""`queueing usage` prints the resource-hours used by each namespace, owner, queue or label, for chargeback.

With `--measured` it prints how much of what they asked for commands on agents really used.
"""

import csv
import re
import sys
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated

import typer

from queueing.cli.connection import connect
from queueing.cli.exits import Usage
from queueing.cli.options import InClusterQueue, OfOwner, not_blank, seconds
from queueing.cli.output import cells, measured
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import Format, note, print_document, print_table
from queueing.escaping import escaped

_FIELDS = {
    "namespace": ["namespace"],
    "owner": ["owner"],
    "queue": ["namespace", "queue"],
    "cluster-queue": ["clusterQueue"],
}
_GROUPINGS = (*_FIELDS, "label=", "workload")
_MEASURED_FIELDS = _FIELDS | {"workload": ["namespace", "name", "owner"]}


class Resource(StrEnum):
    GPU = "gpu"
    CPU = "cpu"
    MEMORY = "memory"


class ReportFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    YAML = "yaml"


def _time(option: typer.CallbackParam, text: str | None) -> str | None:
    """Turns a month or a duration into a date or a time. The service parses every other form."""
    if (text := not_blank(text)) is None:
        return None
    if re.fullmatch(r"[0-9]{4}-[0-9]{2}", text := text.strip()):
        return f"{text}-01"
    if not re.fullmatch(r"([0-9.]+[smhd])+", text):
        return text
    try:
        return (datetime.now(UTC) - timedelta(seconds=seconds(text, f"--{option.name}"))).isoformat()
    except OverflowError:
        raise typer.BadParameter(f"{text} ago is before the calendar begins.") from None


def usage(
    by: Annotated[
        str,
        typer.Option(
            "--by",
            metavar="GROUPING",
            autocompletion=lambda: list(_GROUPINGS),
            help="namespace, owner, queue, cluster-queue or label=KEY. With --measured, workload in place of a label.",
        ),
    ] = "namespace",
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            callback=_time,
            show_default="the start of the month",
            help="2026-03, 2026-03-15 or 2026-03-15T09:30, in UTC; or how long ago, as in 7d.",
        ),
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", callback=_time, show_default="now", help="The first moment that is left out."),
    ] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", callback=not_blank, show_default="all", help="Only this one.")
    ] = None,
    cluster_queue: InClusterQueue = None,
    is_measured: Annotated[
        bool, typer.Option("--measured", help="Set what commands on agents asked for against what they really used.")
    ] = False,
    owner: OfOwner = None,
    sort: Annotated[
        Resource | None,
        typer.Option(
            case_sensitive=False,
            metavar="RESOURCE",
            show_default="gpu",
            help="By workload, first those that left most of it unused: gpu, cpu or memory.",
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=1000, show_default="100", help="By workload, how many to list.")
    ] = None,
    output: Annotated[
        ReportFormat,
        typer.Option("--output", "-o", case_sensitive=False, metavar="FORMAT", help="table, csv, json or yaml."),
    ] = ReportFormat.TABLE,
) -> None:
    """Print who used how many resource-hours.

    Work counts from admission until its quota is released, and running work until now.
    """
    if not is_measured and (by == "workload" or owner):
        raise Usage("--by workload and --owner go only with --measured.")
    if by != "workload" and (sort or limit):
        raise Usage("--sort and --limit go only with --measured --by workload.")
    if is_measured:
        with connect() as client:
            use = client.measured_usage(
                by=by,
                since=since,
                until=until,
                namespace=namespace,
                owner=owner,
                cluster_queue=cluster_queue,
                sort=sort,
                limit=limit,
            )
        _print_measured(use, _MEASURED_FIELDS[by], output)
        return
    with connect() as client:
        report = client.usage(by=by, since=since, until=until, namespace=namespace, cluster_queue=cluster_queue)
    fields = [*_FIELDS.get(by, ["label"]), "flavor", "resource"]
    if output is ReportFormat.TABLE:
        _print_table(report, fields)
    elif output is ReportFormat.CSV:
        print_csv(report, fields)
    else:
        print_document(report, Format(output))


def _print_table(report: Item, fields: list[str]) -> None:
    window = f"from {cells.clock(report['since'])} until {cells.clock(report['until'])}"
    note(f"Resource-hours {window}:" if report["items"] else f"Nothing was used {window}.")
    print_table(
        [*map(str.upper, fields), "HOURS"],
        ([*map(each.get, fields), cells.hours(each["resource"], each["hours"])] for each in report["items"]),
    )


def print_csv(report: Item, fields: list[str]) -> None:
    """Prints the report as CSV. Each row carries the time window, so that several months' files can be joined."""
    window = cells.clock(report["since"]), cells.clock(report["until"])
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*fields, "hours", "since", "until"])
    for each in report["items"]:
        writer.writerow([*(_csv_cell(each[field]) for field in fields), f"{each['hours']:.6f}", *window])
    sys.stdout.flush()


def _print_measured(report: Item, fields: list[str], output: ReportFormat) -> None:
    if output is ReportFormat.TABLE:
        measured.print_report(report, fields)
    elif output is ReportFormat.CSV:
        _print_measured_csv(report, fields)
    else:
        print_document(report, Format(output))


def _print_measured_csv(report: Item, fields: list[str]) -> None:
    """A cell is empty where nothing was measured."""
    paths = [(resource, each) for resource in measured.RESOURCES for each in ("askedHours", "usedHours")]
    figures = {f"{resource}{each[0].upper()}{each[1:]}": cells.at(resource, each) for resource, each in paths}
    others = ["unknownGpuHours", *(["askedMemoryBytes", "peakMemoryBytes"] if "name" in fields else [])]
    figures |= {each: cells.at(each) for each in others}
    window = cells.clock(report["since"]), cells.clock(report["until"])
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*fields, *figures, "since", "until"])
    for each in report["items"]:
        amounts = ("" if (amount := read(each)) is None else f"{amount:.6f}" for read in figures.values())
        writer.writerow([*(_csv_cell(each[field]) for field in fields), *amounts, *window])
    sys.stdout.flush()


def _csv_cell(text: str | None) -> str:
    """Escapes a cell so that no spreadsheet runs it as a formula. The service accepts no such name either."""
    cell = escaped(text or "")
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
