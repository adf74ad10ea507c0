"""A node in full."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from queueing.cli.kinds import NODES
from queueing.cli.output import cells, node_cells
from queueing.cli.output.cells import Item, assignments, at
from queueing.cli.output.terminal import print_fields, print_section, say
from queueing.model.quantity import to_quantity, to_units

if TYPE_CHECKING:
    from queueing.client import Client


def describe_node(client: "Client", node: Item) -> None:
    name = cells.identity(node)[1]
    if "workloads" not in node["status"] and node["status"]["pods"]:  # A list leaves them out.
        node = client.get_object(NODES.plural, name)
    status = node["status"]
    print_fields(
        {
            "Name": name,
            "Kind": NODES.name,
            "Labels": assignments(cells.labels(node)),
            "Status": node_cells.status(node),
            "Taints": cells.taints(at("spec", "taints")(node)),
            "Availability": node_cells.availability(node),
            "Flavors": ",".join(status["flavors"]) or "none, so nothing is placed on it",
            "Pods": node_cells.pods(node),
        }
    )
    print_section("Resources", ["RESOURCE", "ALLOCATABLE", "ALLOCATED", "FREE"], _resources(status))
    workloads = status.get("workloads", ())
    print_section(
        "Workloads",
        ["NAMESPACE", "NAME", "VARIANT", "STATE", "PRIORITY", "PODS", "ALLOCATED", "INSTANCE OF"],
        map(_occupant, workloads),
    )
    if others := status["pods"] - sum(sum(each["podSets"].values()) for each in workloads):
        say()
        say(f"Pods of workloads that are not listed: {others:,}")


def _resources(status: Item) -> Iterator[Sequence[object]]:
    allocatable = status.get("allocatable", {})
    for resource, allocated in status["allocated"].items():
        if resource != "pods" or resource in allocatable:
            has = allocatable.get(resource, "0")
            free = max(0, to_units(resource, has) - to_units(resource, allocated))
            yield [resource, has, allocated, to_quantity(resource, free)]


def _occupant(each: Item) -> Sequence[object]:
    return [
        each["namespace"],
        each["name"],
        None if each["variant"] == "default" else each["variant"],
        each["state"],
        each["priority"],
        assignments(each["podSets"]),
        assignments({resource: amount for resource, amount in each["allocated"].items() if resource != "pods"}),
        each["systemWorkload"],
    ]
