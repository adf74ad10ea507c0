"""The flags of `submit` and `run` that describe a workload, and their translation into a submission's fields."""

from typing import Annotated

import typer

from queueing.cli.commands import completion
from queueing.cli.exits import Usage
from queueing.cli.options import comma_separated, not_blank, pairs, whole_seconds

# This is not an annotated type, because `run` requires it and `submit` does not.
REQUEST = typer.Option("--request", "-r", metavar="NAME=AMOUNT", help="Of each pod, as cpu=2. Repeatable.")

Queue = Annotated[
    str | None,
    typer.Option(
        "--queue",
        "-q",
        callback=not_blank,
        autocompletion=completion.local_queues,
        help="The LocalQueue; the one named default unless given.",
    ),
]
Name = Annotated[str | None, typer.Option(help="Generated, unless given.")]
Owner = Annotated[
    str | None, typer.Option(metavar="NAME", callback=not_blank, help="For admins: who owns it, if not this token.")
]
Priority = Annotated[int | None, typer.Option(help="Higher goes first.")]
PriorityClass = Annotated[
    str | None, typer.Option(help="A WorkloadPriorityClass; the one named default, if any, unless given.")
]
Labels = Annotated[list[str] | None, typer.Option("--label", "-l", metavar="KEY=VALUE", help="Repeatable.")]
MaxTime = Annotated[str | None, typer.Option(metavar="DURATION", help="The longest it may run, summed over attempts.")]
AllowedFlavors = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Use no other flavors. Repeatable.")]
RequireTopology = Annotated[
    str | None,
    typer.Option(
        metavar="LABEL",
        callback=not_blank,
        autocompletion=completion.levels,
        help="Put all pods in one domain of this level, such as one rack.",
    ),
]
PreferTopology = Annotated[
    str | None,
    typer.Option(
        metavar="LABEL",
        callback=not_blank,
        autocompletion=completion.levels,
        help="The same if they fit, and otherwise as close together as they can be.",
    ),
]
UnconstrainedTopology = Annotated[
    bool, typer.Option("--unconstrained-topology", help="Put the pods on nodes, wherever there is room.")
]
NodeName = Annotated[
    str | None,
    typer.Option(
        "--node", metavar="NAME", callback=not_blank, autocompletion=completion.nodes, help="Use only this node."
    ),
]
MinAvailability = Annotated[
    str | None,
    typer.Option(
        metavar="FRACTION", callback=not_blank, help="Use only nodes and flavors that declare this much, as 0.99."
    ),
]


def fields(
    name: str | None,
    owner: str | None,
    queue: str | None,
    request: list[str] | None,
    count: int | None,
    priority: int | None,
    priority_class: str | None,
    label: list[str] | None,
    max_time: str | None,
) -> dict[str, object]:
    """Returns the fields of the short form. A field whose flag was not given is None."""
    return {
        "name": name,
        "owner": owner,
        "queue": queue,
        "requests": pairs(request, "--request", "cpu=2") if request else None,
        "count": count,
        "priority": priority,
        "priorityClass": priority_class,
        "labels": pairs(label, "--label", "team=vision") if label else None,
        "maximumExecutionTimeSeconds": None if max_time is None else whole_seconds(max_time, "--max-time", least=1),
    }


def running_fields(flavors: list[str] | None, lease: str | None, grace_period: str | None) -> dict[str, object]:
    """Returns the fields that say on which flavors the work may run, and how it is stopped."""
    return {
        "allowedFlavors": comma_separated(flavors),
        "leaseSeconds": None if lease is None else whole_seconds(lease, "--lease", least=1),
        "gracePeriodSeconds": None if grace_period is None else whole_seconds(grace_period, "--grace-period", least=0),
    }


def placement_fields(
    required: str | None, preferred: str | None, unconstrained: bool, node: str | None, min_availability: str | None
) -> dict[str, object]:
    """Returns the fields that say where pods may be placed."""
    choices = {"required": required, "preferred": preferred, "unconstrained": unconstrained}
    request = {field: value for field, value in choices.items() if value}
    if len(request) > 1:
        raise Usage("Give only one of --require-topology, --prefer-topology and --unconstrained-topology.")
    return {"topologyRequest": request or None, "nodeName": node, "minAvailability": min_availability}
