"""`queueing events` prints the event feed or one workload's history, and can follow new events."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect, retry_outages
from queueing.cli.exits import Usage
from queueing.cli.kinds import ARRAYS
from queueing.cli.options import AllNamespaces, DocumentFormat, DocumentOutput, Namespace
from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.objects import EVENT_HEADINGS, event_row
from queueing.cli.output.terminal import Format, Table, note, print_document
from queueing.cli.targets import Target
from queueing.model.arrays import element_name, read_indexes
from queueing.model.errors import Forbidden, NotFound

if TYPE_CHECKING:
    from queueing.client import Client

_PAGE = 1000


def events(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]", autocompletion=completion.workloads, help="A workload or array; else all."),
    ] = None,
    namespace: Namespace = "default",
    all_namespaces: AllNamespaces = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", "--watch", "-w", help="Then print new events, until Ctrl-C.")
    ] = False,
    after: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Start after an event's cursor, or at `now`.")
    ] = None,
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Show what happened to workloads, oldest first."""
    if words and all_namespaces:
        raise Usage("A name needs its --namespace, not --all-namespaces.")
    target = targets.one_workload(words, namespace, or_array=True) if words else None
    count = 0
    with connect() as client:
        if target is None:
            names = ["namespace", "name"] if all_namespaces else ["name"]
            pages = event_pages(client, after, None if all_namespaces else namespace, follow)
        elif array := _array_named(client, target):
            names, pages = ["name"], _of_array(client, array, after, follow)
        else:
            names, pages = [], _of_workload(client, target, after, follow)
        table = Table(
            ["TIME", *map(str.upper, names), *EVENT_HEADINGS], least={"EVENT": 13, "VARIANT": 9} if follow else None
        )
        for page in pages:
            count += len(page)
            if output is DocumentFormat.TABLE:
                table.add(
                    [cells.clock(each["time"]), *(each[name] for name in names), *event_row(each)] for each in page
                )
            else:
                for each in page:
                    print_document(each, Format(output), streamed=True)
    if not count and output is DocumentFormat.TABLE:
        note("No events found.")


def event_pages(client: "Client", cursor: str | None, namespace: str | None, follow: bool) -> Iterator[Sequence[Item]]:
    """Yields the pages of events after `cursor`.

    After the first page, following survives restarts and skips nothing.
    """
    items, cursor = client.event_page(after=cursor, namespace=namespace, limit=_PAGE)
    yield items
    while follow or len(items) == _PAGE:
        read = partial(client.event_page, after=cursor, namespace=namespace, limit=_PAGE)
        items, cursor = retry_outages(partial(read, wait=30)) if follow else read()
        yield items


def _array_named(client: "Client", target: Target) -> Item | None:
    if target.kind is ARRAYS:
        return target.fetch(client)
    with suppress(NotFound, Forbidden):
        return target._replace(kind=ARRAYS).fetch(client)
    return None


def _of_array(client: "Client", array: Item, after: str | None, follow: bool) -> Iterator[Sequence[Item]]:
    """Events from before the array are those of earlier workloads that had the same names."""
    names = {element_name(array["name"], index) for index in read_indexes(array["array"]["indexes"])}
    since = datetime.fromisoformat(array["createdAt"])
    for page in event_pages(client, after, array["namespace"], follow):
        yield [each for each in page if each["name"] in names and datetime.fromisoformat(each["time"]) >= since]


def _of_workload(client: "Client", target: Target, after: str | None, follow: bool) -> Iterator[Sequence[Item]]:
    if after is None:
        history = client.history(target.name, namespace=target.namespace)
        yield history
        if not follow:
            return
        after = history[-1].cursor if history else None
    for page in event_pages(client, after, target.namespace, follow):
        yield [event for event in page if event["name"] == target.name]
