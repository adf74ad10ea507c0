"""A queue's line, in order."""

from collections.abc import Sequence

from queueing.cli.connection import connect
from queueing.cli.kinds import WORKLOADS
from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.objects import print_names
from queueing.cli.output.terminal import Format, note, print_document, print_table

HEADINGS = ("POSITION", "NAMESPACE", "NAME", "QUEUE", "PRIORITY", "AGE")
_PAGE = 1000


def row(waiter: Item) -> Sequence[object]:
    fields = ("position", "namespace", "name", "queue")
    aged = waiter.get("agedPriority")
    priority = waiter["priority"] if aged is None else f"{aged} (from {waiter['priority']})"
    return [*(waiter[field] for field in fields), priority, cells.age(waiter["createdAt"])]


def print_pending(namespace: str, queue: str | None, cluster_queue: str | None, form: Format) -> None:
    line: list[Item] = []
    with connect() as client:
        while True:
            page = client.pending(
                queue=queue, namespace=namespace, cluster_queue=cluster_queue, offset=len(line), limit=_PAGE
            )
            line += page
            if len(page) < _PAGE:
                break
    if form is Format.NAME:
        print_names(WORKLOADS, line)
    elif not form.is_table:
        print_document({"items": line}, form)
    elif line:
        print_table(HEADINGS, map(row, line))
    else:
        note(f"Nothing waits in {cluster_queue or queue}.")
