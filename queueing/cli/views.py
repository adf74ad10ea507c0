"""The kinds that commands can name, and how each is printed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import typer

from queueing.cli.output import Format, print_document, print_table, say

Item = Mapping[str, Any]


@dataclass(frozen=True)
class Kind:
    singular: str
    plural: str
    short_names: tuple[str, ...] = ()
    namespaced: bool = False
    columns: Mapping[str, Callable[[Item], object]] = field(default_factory=dict)


def _at(*path: str) -> Callable[[Item], Any]:
    def read(item: Any) -> Any:
        for key in path:
            item = (item or {}).get(key)
        return item

    return read


def _held_flavors(workload: Item) -> str:
    """Those it runs on, or else those it has reserved."""
    holders = [workload["admission"]] if workload["admission"] else workload["variants"]
    pod_sets = [pod_set for holder in holders for pod_set in holder["podSets"].values()]
    return ",".join(dict.fromkeys(flavor for pod_set in pod_sets for flavor in pod_set["flavors"].values()))


def _age(workload: Item) -> str:
    seconds = max(0, int((datetime.now(UTC) - datetime.fromisoformat(workload["createdAt"])).total_seconds()))
    size, unit = next((size, unit) for size, unit in _UNITS if seconds >= 2 * size or size == 1)
    return f"{seconds // size}{unit}"


def _queue_flavors(queue: Item) -> str:
    groups = _at("spec", "resourceGroups")(queue) or ()
    return ",".join(flavor["name"] for group in groups for flavor in group["flavors"])


def _node_labels(flavor: Item) -> str:
    return ",".join(f"{key}={value}" for key, value in (_at("spec", "nodeLabels")(flavor) or {}).items())


_UNITS = ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))
_COUNTS = {"PENDING": _at("status", "pendingWorkloads"), "ADMITTED": _at("status", "admittedWorkloads")}

WORKLOADS = Kind(
    "workload",
    "workloads",
    ("wl",),
    namespaced=True,
    columns={
        "QUEUE": _at("queue"),
        "PRIORITY": lambda workload: workload.get("priority", 0),
        "STATE": _at("state"),
        "FLAVORS": _held_flavors,
        "PINNED": _at("pinnedVariant"),
        "AGE": _age,
    },
)
KINDS = (
    WORKLOADS,
    Kind(
        "clusterqueue",
        "clusterqueues",
        ("cq",),
        columns={
            "STRATEGY": _at("spec", "queueingStrategy"),
            "FLAVORS": _queue_flavors,
            "MIGRATION": _at("spec", "concurrentAdmissionPolicy", "migration", "mode"),
            **_COUNTS,
        },
    ),
    Kind("localqueue", "localqueues", ("lq",), True, {"CLUSTERQUEUE": _at("spec", "clusterQueue"), **_COUNTS}),
    Kind("resourceflavor", "resourceflavors", ("rf", "flavor", "flavors"), columns={"NODELABELS": _node_labels}),
    Kind("admissioncheck", "admissionchecks", ("ac",), columns={"CONTROLLER": _at("spec", "controllerName")}),
    Kind("workloadpriorityclass", "workloadpriorityclasses", ("wpc",), columns={"VALUE": _at("value")}),
    Kind("configuration", "configurations"),
)


def kind_named(text: str) -> Kind:
    for kind in KINDS:
        if text.lower() in (kind.singular, kind.plural, *kind.short_names):
            return kind
    raise typer.BadParameter(f"{text!r} is not one of {', '.join(kind.plural for kind in KINDS)}.", param_hint="KIND")


def print_one(kind: Kind, item: Item, form: Format) -> None:
    if form in (Format.JSON, Format.YAML):
        print_document(item, form)
    else:
        print_many(kind, [item], form)


def print_many(kind: Kind, items: Sequence[Item], form: Format, *, with_namespace: bool = False) -> None:
    if form is Format.NAME:
        for item in items:
            say(_identity("name")(item))
    elif form is Format.TABLE:
        columns = {"NAME": _identity("name"), **kind.columns}
        if with_namespace:
            columns = {"NAMESPACE": _identity("namespace"), **columns}
        print_table(list(columns), ([read(item) for read in columns.values()] for item in items))
    else:
        # A List of manifests can be applied again. Workloads are in the short form, as a batch takes them.
        head = {} if kind is WORKLOADS else {"apiVersion": "v1", "kind": "List"}
        print_document({**head, "items": items}, form)


def _identity(part: str) -> Callable[[Item], str]:
    return lambda item: str(item.get("metadata", item).get(part, "default"))
