"""Objects, printed in the chosen format."""

from collections.abc import Iterable, Mapping
from itertools import chain, islice

from queueing.cli.kinds import Columns, Kind
from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import Format, Table, print_document, print_list, say
from queueing.cli.targets import Target

_ALIGNED_ROWS = 10_000
"""A longer table may widen its columns further down."""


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
    while lot := list(islice(rows, _ALIGNED_ROWS)):
        table.add(lot)


def print_names(kind: Kind, items: Iterable[Item]) -> None:
    """In full, so that any other command takes them, whatever its kind and namespace."""
    for item in items:
        say(str(Target.of(kind, item)))
