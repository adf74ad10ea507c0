"""Prints objects as a table, JSON, YAML or names, and builds the table rows of events and pending workloads."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice

from queueing.cli.kinds import Columns, Kind
from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import Format, Table, print_document, print_list, say
from queueing.cli.targets import Target

PENDING_HEADINGS = ("POSITION", "NAMESPACE", "NAME", "QUEUE", "PRIORITY", "AGE", "STATE")
EVENT_HEADINGS = ("EVENT", "VARIANT", "ACTOR", "DETAIL")
_ALIGNED_ROWS = 10_000
"""Rows are aligned this many at a time, so a longer table may widen its columns further down."""


def columns(kind: Kind, form: Format, *, with_namespace: bool = False, with_kind: bool = False) -> Columns:
    prefix = f"{kind.singular}/" if with_kind else ""
    namespace: Columns = {"NAMESPACE": lambda item: cells.identity(item)[0]}
    wide: Columns = {**kind.wide_columns, "LABELS": lambda item: cells.assignments(cells.labels(item))}
    return {
        **(namespace if with_namespace and kind.namespaced else {}),
        "NAME": lambda item: prefix + cells.identity(item)[1],
        **kind.columns,
        **(wide if form is Format.WIDE else {}),
    }


def print_one(kind: Kind, item: Item, form: Format) -> None:
    if form in (Format.JSON, Format.YAML):
        print_document(item, form)
    else:
        print_many({kind: [item]}, form)


def print_many(found: Mapping[Kind, Iterable[Item]], form: Format, *, with_namespace: bool = False) -> bool:
    """Prints as the items arrive, so that a list of any length takes little memory. Returns whether there were any."""
    if form in (Format.JSON, Format.YAML):
        return print_list(chain.from_iterable(found.values()), form)
    printed = False
    for kind, items in found.items():
        if (first := next(remaining := iter(items), None)) is None:
            continue
        items = chain([first], remaining)
        if form is Format.NAME:
            print_names(kind, items)
        else:
            if printed:
                say()
            _print_rows(columns(kind, form, with_namespace=with_namespace, with_kind=len(found) > 1), items)
        printed = True
    return printed


def _print_rows(shown: Columns, items: Iterable[Item]) -> None:
    table, rows = Table(list(shown)), ([read(item) for read in shown.values()] for item in items)
    while batch := list(islice(rows, _ALIGNED_ROWS)):
        table.add(batch)


def print_names(kind: Kind, items: Iterable[Item]) -> None:
    """Prints each object as KIND/NAMESPACE/NAME, which any other command accepts whatever its default namespace."""
    for item in items:
        say(str(Target.of(kind, item)))


def pending_row(workload: Item) -> Sequence[object]:
    fields = ("position", "namespace", "name", "queue")
    aged = workload.get("agedPriority")
    priority = workload["priority"] if aged is None else f"{aged} (from {workload['priority']})"
    return [*(workload[field] for field in fields), priority, cells.age(workload["createdAt"]), workload["state"]]


def event_row(event: Item) -> Sequence[object]:
    kind, variant, preemptor = event["type"], event.get("variant"), event.get("preemptor")
    reason = None if event["reason"] == kind else event["reason"]
    if kind == "CheckReported":
        reason = f"{event['check']} answered {event['reason'].removeprefix('Check')}"
    elif kind == "Admitted":
        flavors = cells.flavors(event)
        reason = f"attempt {event['attempt']}{f' on {flavors}' if flavors not in ('', variant) else ''}"
        if nodes := cells.nodes(event):
            reason += f", placed on {nodes}"
    elif kind == "Replaced":
        reason = f"pods of node {event['node']}, now placed on {cells.nodes(event)}"
    elif event.get("node"):
        reason = f"{reason}: node {event['node']}"
    message = event.get("message") or (preemptor and f"by {'/'.join(cells.identity(preemptor))}")
    detail = ": ".join(filter(None, (event.get("outcome"), reason, message)))
    return [kind, None if variant == "default" else variant, event.get("actor"), detail]
