"""`queueing events` prints the event feed or one workload's history, and can follow new events."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect, retry_outages
from queueing.cli.exits import Usage
from queueing.cli.options import AllNamespaces, DocumentFormat, DocumentOutput, Namespace
from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.objects import EVENT_HEADINGS, event_row
from queueing.cli.output.terminal import Format, Table, note, print_document
from queueing.cli.targets import Target

if TYPE_CHECKING:
    from queueing.client import Client

_PAGE = 1000


def events(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]", autocompletion=completion.workloads, help="One workload; otherwise all."),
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
    target = targets.one_workload(words, namespace) if words else None
    names = [] if target else ["namespace", "name"] if all_namespaces else ["name"]
    table = Table(
        ["TIME", *map(str.upper, names), *EVENT_HEADINGS], least={"EVENT": 13, "VARIANT": 9} if follow else None
    )
    count = 0
    with connect() as client:
        scope = None if all_namespaces else namespace
        pages = _of_workload(client, target, after, follow) if target else event_pages(client, after, scope, follow)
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


def _of_workload(client: "Client", target: Target, after: str | None, follow: bool) -> Iterator[Sequence[Item]]:
    if after is None:
        history = client.history(target.name, namespace=target.namespace)
        yield history
        if not follow:
            return
        after = history[-1].cursor if history else None
    for page in event_pages(client, after, target.namespace, follow):
        yield [event for event in page if event["name"] == target.name]
